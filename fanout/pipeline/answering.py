"""The stages that end a pipeline with an answer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from budgets import Share
from fanout.gate import Terms
from fanout.journal import SqlRow, notes, tasks
from fanout.journal.runs import answer_of
from fanout.journal.table import table_of
from fanout.pipeline.basis import Allowance, Rows
from fanout.pipeline.groups import Groups
from fanout.pipeline.recall import reused_runs
from fanout.records.answers import FinalAnswer
from fanout.records.errors import InputError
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
        self._briefing, self._terms = Briefing(settings, briefing.terms, briefing.tools), terms
        self._by = () if settings.outline or settings.also else spec.by
        self._groups = _groups_of(settings, self._by) if self._by else 0
        self.name = spec.name
        self._writers = {(self._groups, False): self._new_writer(self._groups, False)}
        self.models = self._writer(self._groups).models
        was_read = any(each.kind == "read" for each in settings.stages or ())
        self._evidence = _FOR_A_GROUP if self._by else None if was_read else _FOR_ALL
        if self._groups:
            self.assumes = f"a section for each of at most {counted(self._groups, 'group')}"
        elif self._evidence:
            self.assumes = f"up to about {self._evidence.usual:,} tokens of rows are shown"

    def reserve(self, results: Results) -> int:
        writer, sizes = self._foreseen(results, "usual")
        return writer.reserve(sizes)

    def least_reserve(self, results: Results) -> int:
        writer, sizes = self._foreseen(results, "least")
        return writer.least_reserve(sizes)

    def forecast(self, tasks: Sequence[TaskState], results: Results) -> Forecast:
        """The worst case does not rest on the extent, which is a guess."""
        least, usual, most = (
            writer.forecast(tasks, sizes).cost
            for writer, sizes in (
                self._foreseen(results, "least"),
                self._foreseen(results, "usual"),
                self._foreseen(replace(results, extent=None), "most"),
            )
        )
        return Forecast(Cost(least.need, usual.expected, usual.ample, most.worst), results)

    async def run(self, run: Run) -> None:
        """With no row to write about, the counts are the answer."""
        await super().run(run)
        answer = run.log.answer
        if answer is None or not answer.mark:
            await Tallying().run(run)

    def basis(self, run: Run) -> Rows:
        """How much is shown follows the money, so it is kept: a resume must show the same rows."""
        if self._evidence is None:
            return self._rows(run, None)
        key = f"rows:{tasks.count_trusted(run.log.journal, run.log.run)}"
        if (tokens := run.log.notes("layout").get(key)) is None:
            tokens = self._as_before(run, key) or self._affordable(run, self._evidence)
            run.log.note("layout", key, tokens)
        return self._rows(run, tokens)

    async def answer(self, run: Run, answers: Answers, share: Share) -> FinalAnswer:
        assert isinstance(answers.basis, Rows)
        written = self._mark(answers.basis)
        writer = self._writer(min(max(len(answers.basis.samples), 1), self._groups))
        answer = _reused(run, written) or await writer.answer(run, answers, share)
        return replace(answer, results=answers.trusted, mark=written)

    def is_current(self, answer: FinalAnswer, basis: Basis) -> bool:
        """A filter that is mended lets rows through without any new result."""
        return super().is_current(answer, basis) and answer.mark == self._mark(basis)

    def _mark(self, basis: Basis) -> str:
        assert isinstance(basis, Rows)
        writing = {k: v for k, v in Marks.of(self._settings).whole.items() if k in _WRITING}
        return mark([basis.mark(), writing, shaping(self.models[0].endpoint.stored)])

    def _new_writer(self, groups: int, on_average: bool) -> Merge:
        """Only the opening is shown the counts, so `on_average` a text has far less of them."""
        if not groups:
            writer = writer_of(self._briefing, self._terms, Code(), _FACTS)
        else:
            words, texts = self._settings.words, groups + 1
            form = AnswerForm(words or _SECTION_WORDS * texts, stated=texts, exact=bool(words))
            facts = _FACTS // 2 // (texts if on_average else 1)
            writer = Groups(merge_budget_of(self._briefing, self._terms, Code(), form, facts), form)
        writer.name = self.name
        return writer

    def _writer(self, groups: int, *, on_average: bool = False) -> Merge:
        if (key := (groups, on_average)) not in self._writers:
            try:
                self._writers[key] = self._new_writer(*key)
            except InputError:  # so few sections would each be too long for the model
                self._writers[key] = self._writers[self._groups, False]
        return self._writers[key]

    def _foreseen(self, results: Results, amount: str) -> tuple[Merge, Results]:
        """What would write the answer, and what it would read."""
        if self._evidence is None:
            return self._writer(0), results
        tokens = self._fitted(getattr(self._evidence, amount))
        if (extent := results.extent) is None:
            return self._writer(self._groups), _sizes(tokens * (self._groups + 1))
        groups = min(self._groups, extent.groups)
        return self._writer(groups, on_average=True), _shown(extent.tokens, tokens, groups)

    def _fitted(self, tokens: int) -> int:
        """A group's section is written in one call."""
        return (
            min(tokens, self._writer(self._groups).budget.layout.room) if self._groups else tokens
        )

    def _rows(self, run: Run, tokens: int | None) -> Rows:
        allowance = Allowance(self._evidence.rows, tokens) if self._evidence and tokens else None
        return Rows(run.log, self._settings, allowance, self._by, self._groups)

    def _as_before(self, run: Run, key: str) -> int | None:
        """What a reused run's writers were shown, if its answer can then be taken over."""
        for earlier, answer in _earlier_answers(run):
            tokens: int | None = notes.get(run.log.journal, earlier["id"], "layout").get(key)
            if tokens and answer.mark == self._mark(self._rows(run, tokens)):
                return tokens
        return None

    def _affordable(self, run: Run, evidence: _Evidence) -> int:
        """The most tokens for each text that the money pays for, going by the real rows."""
        tokens, money = self._fitted(evidence.most), run.funds.left()
        if self._writer(self._groups).least_reserve(_sizes(tokens * (self._groups + 1))) <= money:
            return tokens
        sizes = [each.tokens for each in self._rows(run, tokens).samples.values()]
        groups = min(max(len(sizes), 1), self._groups)
        writer = self._writer(groups, on_average=True)
        while tokens > evidence.least:
            total = sum(min(each, tokens) for each in sizes)
            if writer.least_reserve(_shown(total, tokens, groups)) <= money:
                break
            tokens = max(tokens * 2 // 3, evidence.least)
        return tokens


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


def _shown(total: int, most: int, groups: int) -> Results:
    """Of rows with this `total` of tokens, where a text has at `most` so many.

    An opening is shown some again, which a long answer's reserve allows for.
    """
    return _sizes(min(total, most * (groups + 1)))


def _sizes(tokens: int) -> Results:
    return Results(-(-tokens // _USUAL_ROW), tokens, tokens * 9 // 2, min(_USUAL_ROW, tokens))


def _earlier_answers(run: Run) -> Iterator[tuple[SqlRow, FinalAnswer]]:
    name = run.log.notes("reused").get("", run.job.settings.reuse)
    for earlier in reused_runs(run.log.journal, name):
        if answer := answer_of(earlier):
            yield earlier, answer


def _reused(run: Run, written: str) -> FinalAnswer | None:
    """The answer of a reused run, if it was written from the same rows in the same way."""
    for earlier, answer in _earlier_answers(run):
        if answer.mark == written:
            note = f"nothing has changed since run {earlier['name']}, so its answer is taken over"
            run.log.note("warning", note)
            return answer
    return None
