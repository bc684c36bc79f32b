"""The stage that reads rows for the goal, where an answer has no cells to be written from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from fanout.gate import Terms
from fanout.pipeline.filling import Filling, is_short
from fanout.pipeline.stage import Known, Question
from fanout.records.documents import Part
from fanout.records.plan import Task
from fanout.records.stages import StageSpec
from fanout.records.tasks import TaskState
from fanout.rows.table import Column, Row
from fanout.run.stage import Cost, Results, measure
from fanout.run.working import Work
from fanout.workers import Brief, Briefing, Caller, Worker
from fanout.workers.forms import Form
from merge import Finding, Quote, Removal, Result, Trusted, Verdict
from merge.citations import defuse
from merge.findings import render

if TYPE_CHECKING:
    from fanout.run.run import Run

_FINDING = "finding"
_FINDING_TOKENS = 50
_ANY_TASK = Task("_", "_")


class Reading(Filling):
    """Short rows are packed, and give one finding each. Any other is read as a document is."""

    def __init__(self, spec: StageSpec, briefing: Briefing) -> None:
        settings, terms = briefing.settings, briefing.terms
        form = Form({"properties": {_FINDING: {"type": "string"}}})
        super().__init__(spec, terms, settings, form, briefing.prompts.read, settings.goal)
        self._work = Work(briefing)
        self.room = briefing.part_room
        self._packs = not (terms.endpoint.builtin or briefing.tools or settings.pack == 1)

    def on(self, terms: Terms) -> Self:
        twin = super().on(terms)
        twin._work = Work(self._work.briefing.on(terms))
        return twin

    def columns(self, stages: int) -> list[Column]:
        return []

    def is_packed(self, part: Part) -> bool:
        return self._packs and is_short(part)

    def cost(self, pack: Sequence[Question]) -> Cost:
        if self.is_packed(pack[0].part):
            return super().cost(pack)
        row, part, _ = pack[0]
        return self._work.cost(TaskState(0, replace(_ANY_TASK, id=row.id), row.file, part))

    async def work(
        self, run: Run, caller: Caller, pack: Sequence[Question], briefs: Sequence[Brief]
    ) -> Sequence[Verdict]:
        if not self.is_packed(pack[0].part):
            worker = Worker(self._work.briefing, caller, run.dispatch)
            return [await worker.work(briefs[0], run.deadline)]
        verdicts = await super().work(run, caller, pack, briefs)
        return [
            replace(each, result=self._found(each.result, brief))
            if isinstance(each, Trusted)
            else each
            for each, brief in zip(verdicts, briefs, strict=True)
        ]

    def size(self, trusted: Trusted) -> tuple[int, int]:
        return measure(trusted)

    def results(self, asked: Sequence[Question], scale: float) -> Results:
        packed = [each.part for each in asked if self.is_packed(each.part)]
        size = _FINDING_TOKENS + sum(part.tokens for part in packed) // (len(packed) or 1)
        results = Results().plus(round(scale * len(packed)), size, size * 9 // 2)
        return results.awaiting(round(scale * (len(asked) - len(packed))))

    def settle(
        self, row: Row, known: Sequence[Known | None], parts: Sequence[Part], source: str
    ) -> bool:
        row.findings = [each.position for each in known if each is not None]
        return True

    def _found(self, filled: Result, brief: Brief) -> Result:
        removed: tuple[Removal, ...] = filled.removed
        claim, source = " ".join(filled.value.get(_FINDING, "").split()), brief.document
        if not claim or source is None:
            return Result("NOTHING RELEVANT", nothing=True, removed=removed)
        if not self.settings.quotes:
            return Result(claim, removed=removed)
        quote = Quote(source.address, source.text, 0, len(source.text), 1)
        findings = (Finding(f"{brief.prefix}.1", defuse(claim), (quote,)),)
        return Result(render(findings), findings, removed=removed)
