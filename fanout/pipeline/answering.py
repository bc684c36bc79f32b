"""The stages that end a pipeline with an answer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from budgets import Share
from fanout.gate import Terms
from fanout.journal import codec, tasks
from fanout.journal.table import table_of
from fanout.pipeline.basis import Allowance, Rows
from fanout.pipeline.groups import Groups
from fanout.pipeline.recall import reused_runs
from fanout.records.answers import FinalAnswer
from fanout.records.settings import Settings
from fanout.records.stages import StageSpec
from fanout.records.tasks import TaskState
from fanout.records.text import counted
from fanout.rows import schemas
from fanout.rows.counts import in_words
from fanout.run.answers import Answers
from fanout.run.basis import Basis
from fanout.run.job import Code, Marks, mark, shaping
from fanout.run.merging import Answering, Merge
from fanout.run.sections import AnswerForm
from fanout.run.stage import Cost, Forecast, Results, Stage
from fanout.run.writers import merge_budget_of, writer_of
from fanout.workers import Briefing

if TYPE_CHECKING:
    from fanout.run.run import Run

_SECTIONS = 8  # groups that get one, unless a length is asked for
_MOST_SECTIONS = 20
_SECTION_WORDS = 200
_FACTS = 2000  # tokens of counts
_USUAL_ROW = 200  # tokens
_WRITING = ("goal", "also", "words", "outline", "coordinator_prompts", "quotes", "seed")


class _Evidence(NamedTuple):
    """The rows that one text is shown, and their tokens: at least, as a rule, and at most."""

    rows: int
    least: int
    usual: int
    most: int


_FOR_A_GROUP = _Evidence(100, 800, 4000, 24_000)
_FOR_ALL = _Evidence(400, 2500, 15_000, 100_000)


class FromRows(Answering):
    """A model writes the answer from the counts, and from as many rows as the money allows.

    What a model found when it read the rows for the goal is all merged, unless it goes by groups.
    """

    def __init__(self, spec: StageSpec, terms: Terms, briefing: Briefing) -> None:
        """`terms` are those of the model that answers, and `briefing` is of the run's workers."""
        asked = {"goal": spec.question or briefing.settings.goal}
        self._settings = settings = briefing.settings.model_copy(update=asked)
        briefing = Briefing(settings, briefing.terms, briefing.tools)
        self._by = () if settings.outline or settings.also else spec.by
        self._groups = _groups_of(settings, self._by) if self._by else 0
        self._writer: Merge
        if self._groups:
            words = settings.words or _SECTION_WORDS * (self._groups + 1)
            form = AnswerForm(words, stated=self._groups + 1, exact=settings.words is not None)
            self._writer = Groups(merge_budget_of(briefing, terms, Code(), form, _FACTS // 2), form)
        else:
            self._writer = writer_of(briefing, terms, Code(), _FACTS)
        self.name = self._writer.name = spec.name
        self.models = self._writer.models
        was_read = any(each.kind == "read" for each in settings.stages or ())
        self._evidence = _FOR_A_GROUP if self._by else None if was_read else _FOR_ALL
        if self._groups:
            self.assumes = f"a section for each of at most {counted(self._groups, 'group')}"
        elif self._evidence:
            self.assumes = f"about {self._evidence.usual:,} tokens of rows are shown"

    def reserve(self, results: Results) -> int:
        return self._writer.reserve(self._sizes(results, "usual"))

    def least_reserve(self, results: Results) -> int:
        return self._writer.least_reserve(self._sizes(results, "least"))

    def forecast(self, tasks: Sequence[TaskState], results: Results) -> Forecast:
        least, usual, most = (
            self._writer.forecast(tasks, self._sizes(results, each)).cost
            for each in ("least", "usual", "most")
        )
        return Forecast(Cost(least.need, usual.expected, usual.ample, most.worst), results)

    async def run(self, run: Run) -> None:
        """With no row to write about, the counts are the answer."""
        await super().run(run)
        answer = run.log.answer
        if answer is None or not answer.mark:
            await Tallying().run(run)

    def basis(self, run: Run) -> Rows:
        return Rows(run.log, self._settings, self._allowance(run), self._by, self._groups)

    async def answer(self, run: Run, answers: Answers, share: Share) -> FinalAnswer:
        written = self._mark(answers.basis)
        answer = _reused(run, written) or await self._writer.answer(run, answers, share)
        return replace(answer, results=answers.trusted, mark=written)

    def is_current(self, answer: FinalAnswer, basis: Basis) -> bool:
        """A filter that is mended lets rows through without any new result."""
        return super().is_current(answer, basis) and answer.mark == self._mark(basis)

    def _mark(self, basis: Basis) -> str:
        assert isinstance(basis, Rows)
        writing = {k: v for k, v in Marks.of(self._settings).whole.items() if k in _WRITING}
        return mark([basis.mark(), writing, shaping(self.models[0].endpoint.stored)])

    def _sizes(self, results: Results, amount: str) -> Results:
        return results if self._evidence is None else self._of(getattr(self._evidence, amount))

    def _of(self, tokens: int) -> Results:
        """With this many tokens of rows for each text."""
        total = self._fitted(tokens) * (self._groups + 1)
        return Results(-(-total // _USUAL_ROW), total, total * 9 // 2, _USUAL_ROW)

    def _fitted(self, tokens: int) -> int:
        """A group's section is written in one call."""
        return min(tokens, self._writer.budget.layout.room) if self._groups else tokens

    def _allowance(self, run: Run) -> Allowance | None:
        """It follows the money, so it is kept: a resume must show the same rows."""
        if (evidence := self._evidence) is None:
            return None
        key = f"rows:{tasks.count_trusted(run.log.journal, run.log.run)}"
        if (tokens := run.log.notes("layout").get(key)) is None:
            tokens, money = evidence.most, run.funds.left()
            while tokens > evidence.least and self._writer.least_reserve(self._of(tokens)) > money:
                tokens = max(tokens * 2 // 3, evidence.least)
            tokens = self._fitted(tokens)
            run.log.note("layout", key, tokens)
        return Allowance(evidence.rows, tokens)


class Tallying(Stage):
    """Code writes the counts as the answer."""

    name = "count"

    async def run(self, run: Run) -> None:
        log = run.log
        table = table_of(log.journal, log.journal.run(log.name))
        funnel = table.funnel()
        kept, of = funnel[-1].rows_out, funnel[0].rows_in
        trusted = tasks.count_trusted(log.journal, log.run)
        if not (kept or trusted or any(each.filtered for each in funnel)):
            return
        lead = f"{kept:,} of {counted(of, 'row')} went through every stage."
        text = "\n\n".join(filter(None, [lead if kept < of else "", in_words(table.counts())]))
        log.deliver(FinalAnswer(text or lead, trusted))


def _groups_of(settings: Settings, by: Sequence[str]) -> int:
    """A column that has only a few values is not reserved for more."""
    most = min(max(round(settings.words / 350), 2), _MOST_SECTIONS) if settings.words else _SECTIONS
    known = schemas.of_stages(settings.stages or ())
    values = (
        3 if each.get("type") == "boolean" else len(schemas.choices_of(each) or range(most)) + 1
        for each in (known.get(column, {}) for column in by)
    )
    return min(most, math.prod(values))


def _reused(run: Run, written: str) -> FinalAnswer | None:
    """The answer of a reused run, if it was written from the same rows in the same way."""
    journal = run.log.journal
    for earlier in reused_runs(journal, run.log.notes("reused").get("", run.job.settings.reuse)):
        answer: FinalAnswer | None = earlier["answer"] and codec.load(
            FinalAnswer, earlier["answer"]
        )
        if answer and answer.mark == written:
            note = f"nothing has changed since run {earlier['name']}, so its answer is taken over"
            run.log.note("warning", note)
            return answer
    return None
