"""Stages in which a model fills columns: extracting, keeping, and reading for an answer."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import trio

from fanout.gate import Terms
from fanout.pipeline.stage import Known, Question, RowStage
from fanout.records.documents import Part
from fanout.records.errors import Excluded
from fanout.records.settings import Settings
from fanout.records.stages import StageSpec
from fanout.records.text import storable
from fanout.rows import schemas
from fanout.rows.cells import NOT_CHECKED, Cell, PartCells, combine, readings_of
from fanout.rows.table import Column, Row
from fanout.run.job import Marks, mark
from fanout.run.stage import Cost
from fanout.workers import Brief, Caller
from fanout.workers.forms import Form
from fanout.workers.packs import OWN_EVIDENCE, Instructions, PackWorker, RowOutcome
from fanout.workers.prompts import prompts_of
from merge import Reason, Untrusted, Verdict, judge

if TYPE_CHECKING:
    from fanout.run.run import Run

PACK = 64  # rows; a model's attention to each falls as a list grows

_LONGEST_PACKED = 1500  # tokens of one row
_LARGEST_PACK = 8000  # tokens of all
_FENCE_TOKENS, _FENCE_BYTES = 8, 28
_ANSWERS = ("yes", "unsure", "no")  # in the order in which a long text's parts prevail


class Filling(RowStage):
    """Its workers are told `what` they do, and see their `question` but not the goal."""

    terms: Terms

    def __init__(
        self,
        spec: StageSpec,
        terms: Terms,
        settings: Settings,
        form: Form,
        what: str,
        question: str,
    ) -> None:
        super().__init__(spec)
        self.terms, self.form, self.settings = terms, form, settings
        self._instruct = functools.partial(
            Instructions, form, what, question, prompts_of(settings), quotes=settings.quotes
        )
        self._take(terms)
        self.room = self._instructions.room
        self.mark = mark_of(spec, terms, settings, question, form.shown, form.lists)
        self._most = settings.pack or PACK

    def on(self, terms: Terms) -> Self:
        twin = super().on(terms)
        twin._take(terms)
        return twin

    def _take(self, terms: Terms) -> None:
        self._instructions = self._instruct(terms)
        self._sizes = {
            (packed, quotes): self._instructions.size(packed=packed, quotes=quotes)
            for packed in (False, True)
            for quotes in (False, True)
        }

    def columns(self, stages: int) -> list[Column]:
        form = self.form
        return [
            Column(
                name,
                stages,
                schemas.has_few_values(each),
                self.filters,
                form.lists,
                name in form.quoted,
            )
            for name, each in form.columns.items()
        ]

    def packs(self, questions: Sequence[Question]) -> Iterator[Sequence[Question]]:
        """A long row goes alone, and the short ones around it still share a pack."""
        pack: list[Question] = []
        alone: list[Sequence[Question]] = []
        size = reply = 0
        room, longest = (
            min(self._instructions.room, _LARGEST_PACK),
            self._instructions.longest_reply,
        )
        for each in questions:
            if not self.is_packed(each.part):
                alone.append((each,))
                continue
            more, says = each.part.tokens + _FENCE_TOKENS, self._reply(each.part)
            if len(pack) == self._most or (pack and (size + more > room or reply + says > longest)):
                yield pack
                pack, size, reply = [], 0, 0
            if not pack:
                yield from alone
                alone = []
            pack.append(each)
            size, reply = size + more, reply + says
        yield from [pack, *alone] if pack else alone

    def is_packed(self, part: Part) -> bool:
        return part.of == 1 and part.tokens <= _LONGEST_PACKED

    def cost(self, pack: Sequence[Question]) -> Cost:
        parts = [each.part for each in pack]
        packed = self.is_packed(parts[0])
        count, size = self._sizes[packed, not all(map(is_short, parts))]
        count += sum(part.tokens for part in parts) + _FENCE_TOKENS * len(parts)
        # The margin covers a document's name, and the escapes that keep a text inside its fence.
        size += sum(part.bytes for part in parts) * 101 // 100 + _FENCE_BYTES * len(parts)
        size += 0 if packed else 6 * len(pack[0].row.id)
        reply = sum(map(self._reply, parts))
        first = self.terms.price.worst(size, self._instructions.cap_for(reply, packed=packed))
        expected = self.terms.usual(count, reply)
        return Cost(first, expected, first + 3 * expected, first, 1, count, reply)

    async def work(
        self, run: Run, caller: Caller, pack: Sequence[Question], briefs: Sequence[Brief]
    ) -> Sequence[Verdict]:
        worker = PackWorker(self._instructions, caller)
        late = Excluded(Reason.TIMED_OUT, "the run's deadline passed while it worked")
        outcomes: Sequence[RowOutcome] = [late] * len(briefs)
        with trio.CancelScope(deadline=run.deadline):
            if self.is_packed(pack[0].part):
                outcomes = await worker.fill_pack(briefs)
            else:
                outcomes = [await worker.fill_one(briefs[0])]
        within = not caller.attempt.share.exceeded
        removed, verdicts = tuple(caller.removed), list[Verdict]()
        for brief, each in zip(briefs, outcomes, strict=True):
            name = brief.task.id
            if isinstance(each, Excluded):
                note, said = storable(each.note), each.output and storable(each.output)
                verdicts.append(
                    Untrusted(name, each.reason, note, said, removed=removed, limit=each.limit)
                )
            else:
                result = replace(each, removed=removed + each.removed) if removed else each
                verdicts.append(judge(name, result, within_share=within))
            removed = ()  # what was taken off the pack's replies is listed once
        return verdicts

    def settle(
        self, row: Row, known: Sequence[Known | None], parts: Sequence[Part], source: str
    ) -> bool:
        readings, model = [], None
        for part, each in zip(parts, known, strict=True):
            if each is not None:
                own, model = is_short(part), each.model
                readings += readings_of(each.result, part.number, model, own=own, source=source)
        whole = None not in known
        if self.form.lists:
            row.items = [self._cells([each], True, model) for each in readings if each.cells]
        else:
            row.cells = row.cells | self._cells(self.prevailing(readings), whole, model)
        return True

    def prevailing(self, readings: Sequence[PartCells]) -> Sequence[PartCells]:
        """Those of a long text's parts that decide its cells."""
        return readings

    def _cells(
        self, readings: Sequence[PartCells], whole: bool, model: str | None
    ) -> dict[str, Cell]:
        return {
            name: cell
            for name, column in self.form.columns.items()
            if (cell := combine(name, readings, column.get("x-combine"), whole=whole, model=model))
            is not NOT_CHECKED
        }

    def _reply(self, part: Part) -> int:
        quotes = self._instructions.quotes and not is_short(part)
        return self.form.reply_tokens(part.tokens, quotes=quotes)


def extracting(spec: StageSpec, terms: Terms, settings: Settings) -> Filling:
    assert spec.fields is not None
    return Filling(spec, terms, settings, Form(spec.fields), prompts_of(settings).extract, "")


class Keeping(Filling):
    filters = True

    def __init__(self, spec: StageSpec, terms: Terms, settings: Settings) -> None:
        assert spec.column and spec.question
        self._column = spec.column
        columns = {
            spec.column: {"enum": ["yes", "no", "unsure"]},
            f"{spec.column}_why": {"type": "string"},
        }
        form = Form({"properties": columns}, needed=[spec.column], quoted=[spec.column])
        super().__init__(spec, terms, settings, form, prompts_of(settings).keep, spec.question)

    def settle(
        self, row: Row, known: Sequence[Known | None], parts: Sequence[Part], source: str
    ) -> bool:
        super().settle(row, known, parts, source)
        return bool(row.value(self._column) != "no")

    def prevailing(self, readings: Sequence[PartCells]) -> Sequence[PartCells]:
        """One yes is enough. A part whose quote was refused is as good as unsure."""

        def rank(reading: PartCells) -> int:
            return _ANSWERS.index(reading.cells.get(self._column, NOT_CHECKED).value or "unsure")

        return sorted(readings, key=rank)[:1]


def mark_of(spec: StageSpec, terms: Terms, settings: Settings, *asked: object) -> str:
    """Like `Marks.reading`, but with the stage's own model and question in place of the goal."""
    own = settings.model_copy(update={"model": terms.endpoint.stored})
    reading = {name: each for name, each in Marks.of(own).reading.items() if name != "goal"}
    return mark([spec.kind, reading, json.dumps(asked)])


def is_short(part: Part) -> bool:
    return part.of == 1 and part.end - part.start <= OWN_EVIDENCE
