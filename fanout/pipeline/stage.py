"""A stage that each row goes through. `Blocks` knows it only by what is declared here."""

from __future__ import annotations

import abc
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from fanout.gate import Terms
from fanout.pipeline.texts import Texts
from fanout.records.documents import Part
from fanout.records.stages import StageSpec
from fanout.records.text import digest
from fanout.rows.table import Column, Row
from fanout.run.stage import Cost, Results
from fanout.workers import Brief, Caller
from merge import Result, Trusted, Verdict

if TYPE_CHECKING:
    from fanout.run.run import Run

Codebooks = Mapping[str, Mapping[str, Any]]
"""The run's notes of them, by stage."""


class Question(NamedTuple):
    """What one task asks about a row. Equal keys ask the same, in any run."""

    row: Row
    part: Part
    key: int


class Known(NamedTuple):
    """The trusted result of a question, from the `task` at this `position` of this run."""

    result: Result
    model: str | None
    task: str
    position: int


class RowStage(abc.ABC):
    """One with no `terms` asks no model. `mark` is all but the text that shapes its results."""

    terms: Terms | None = None
    mark = ""
    room = 0
    filters = False

    def __init__(self, spec: StageSpec) -> None:
        self.spec = spec
        self.name = spec.name

    def columns(self, stages: int) -> list[Column]:
        """Those that it adds, as the last of this many `stages`."""
        return []

    def given(self, codebooks: Codebooks) -> RowStage:
        """This stage, with what the run has found out for it."""
        return self

    def on(self, terms: Terms) -> Self:
        """This stage as another model would do it. It asks the same questions."""
        twin = copy.copy(self)
        twin.terms = terms
        return twin

    def escalated(self) -> Self | None:
        return self.on(self.terms.escalation) if self.terms and self.terms.escalation else None

    def setup(self, questions: Sequence[Question]) -> list[Cost]:
        """The calls that `prepare` would make."""
        return []

    async def prepare(self, run: Run, rows: Sequence[Row], texts: Texts) -> RowStage:
        """Find out what it needs from the first rows that reach it."""
        return self

    def questions(self, row: Row, texts: Texts) -> list[Question]:
        if self.terms is None:
            return []
        return [
            Question(row, part, key_of(self.mark, part.hash, f"{part.start}:{part.end}"))
            for part in texts.parts(row, self.room)
        ]

    def packs(self, questions: Sequence[Question]) -> Iterator[Sequence[Question]]:
        """The questions of each worker, in their order."""
        return ((each,) for each in questions)

    def cost(self, pack: Sequence[Question]) -> Cost:
        raise NotImplementedError

    async def work(
        self, run: Run, caller: Caller, pack: Sequence[Question], briefs: Sequence[Brief]
    ) -> Sequence[Verdict]:
        raise NotImplementedError

    def size(self, trusted: Trusted) -> tuple[int, int]:
        """The tokens and bytes that a result gives a merge to read."""
        return 0, 0

    def results(self, asked: Sequence[Question], scale: float) -> Results | None:
        """What `scale` times these questions should give a merge to read."""
        return None

    def foresees(self, row: Row) -> bool:
        """Whether `settle` may be tried on a row that earlier stages have yet to see."""
        return True

    @abc.abstractmethod
    def settle(
        self, row: Row, known: Sequence[Known | None], parts: Sequence[Part], source: str
    ) -> bool:
        """Give a row what is `known` of its `parts`, and say if it is kept. Raises `Excluded`."""

    def remarks(self, rows: Sequence[Row]) -> Iterator[str]:
        """Warnings about rows that are about to go through it."""
        return iter(())


def key_of(*parts: str) -> int:
    return int(digest(*parts)[:15], 16)
