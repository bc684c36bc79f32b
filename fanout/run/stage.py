"""A stage: one phase of a job. A run knows its stages only by what is declared here."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

from fanout.gate import Terms
from fanout.records import tokens
from fanout.records.fences import fence
from fanout.records.tasks import TaskState
from merge import Piece, Trusted

if TYPE_CHECKING:
    from fanout.run.loads import Workload
    from fanout.run.run import Run

BYTES_A_TOKEN = 5  # of prose that is not written yet, to be on the safe side
USUAL_REPLY = 200  # tokens; a guess for estimates, on which no hold or share rests
SHORT_REPLY = 256  # tokens; when money is short, an output cap is lowered as far as this


class Extent(NamedTuple):
    """About how many tokens all of a table's rows come to, and in how many groups at most."""

    tokens: int
    groups: int


@dataclass(frozen=True, slots=True)
class Results:
    """How much there is for a merge to read. `unknown` more results are still to come.

    An answer that is written from a table goes by its `extent`, where that is known.
    """

    count: int = 0
    tokens: int = 0
    bytes: int = 0
    largest: int = 0
    unknown: int = 0
    extent: Extent | None = None

    @classmethod
    def of(cls, sizes: Iterable[tuple[int, int]], extent: Extent | None = None) -> Results:
        """From the tokens and bytes of each. One that has none takes no room."""
        count = total = size = largest = 0
        for tokens_, bytes_ in sizes:
            count, total, size = count + bool(tokens_), total + tokens_, size + bytes_
            largest = max(largest, tokens_)
        return cls(count, total, size, largest, 0, extent)

    def plus(self, count: int, tokens: int, bytes: int) -> Results:
        """With `count` more results, each of this size."""
        return Results(
            *(self.count + count, self.tokens + count * tokens, self.bytes + count * bytes),
            *(max(self.largest, tokens if count else 0), self.unknown, self.extent),
        )

    def assuming(self, tokens: int, bytes: int) -> Results:
        """With the unknown results taken to be of this size."""
        return self.plus(self.unknown, tokens, bytes).awaiting(-self.unknown)

    @property
    def reply(self) -> int:
        """The least output cap worth giving to a call that writes something like these."""
        return max(SHORT_REPLY, self.tokens * 5 // (4 * self.count or 1))

    def awaiting(self, more: int) -> Results:
        return replace(self, unknown=self.unknown + more)


def fenced(piece: Piece) -> str:
    return fence("result", piece.text, piece.name) + "\n\n"


def size_of(piece: Piece) -> tuple[int, int]:
    """A piece's tokens and bytes in a prompt."""
    text = fenced(piece)
    return tokens.estimate(text), tokens.bound(text)


def measure(trusted: Trusted) -> tuple[int, int]:
    """A result's size in a merge's prompt. One with nothing to report takes no room there."""
    return (0, 0) if trusted.result.nothing else size_of(Piece.of(trusted))


@dataclass(frozen=True, slots=True)
class Cost:
    """What one task, or a whole stage, should cost and could cost.

    With `need` it can start, and `ample` should see it to its end. `worst` has every step at its
    worst. A worker's cost is `expected` of so many `calls`, with this `input` and `output` in all.
    """

    need: int = 0
    expected: int = 0
    ample: int = 0
    worst: int = 0
    calls: int = 1
    input: int = 0
    output: int = 0


def whole_need(costs: Sequence[Cost]) -> int:
    """What it takes to do these one after another: the cost of all but one, and that one's hold."""
    dearest = max(costs, key=lambda each: each.need - each.expected)
    others = sum(each.expected for each in costs) - dearest.expected
    return others * 11 // 10 + dearest.need


@dataclass(frozen=True, slots=True)
class Forecast:
    """What a stage should cost, and the `results` that it leaves for those after it.

    `assumed` tasks stand in for those that a model has yet to write.
    """

    cost: Cost
    results: Results
    assumed: int = 0
    loads: Sequence[Workload] = ()


@dataclass(frozen=True, slots=True)
class Owed:
    """What a stage has left undone: the `money` to finish it, and the `results` there would be.

    Some tasks go on only with a `retry`, and some only with a `top_up`, whatever money is left.
    """

    money: int
    results: Results
    retry: bool = False
    top_up: bool = False


class Named(Protocol):
    """What calls are booked to."""

    name: str


class Stage(abc.ABC):
    """A stage is made once for a job and holds nothing of a run, whose state is in its journal.

    So `run` is called on every resume, and must skip or replay what has been done.
    """

    name: str
    models: Sequence[Terms] = ()
    assumes = ""  # what its forecast takes for granted

    @abc.abstractmethod
    async def run(self, run: Run) -> None:
        """Do the stage. Raises `Stopped` if the run cannot go on."""

    def pending(self, run: Run) -> bool:
        """Whether it may yet spend anything."""
        return True

    def reserve(self, results: Results) -> int:
        """What it would like the stages before it to leave, which their shares allow for."""
        return 0

    def least_reserve(self, results: Results) -> int:
        """What they must leave, when money is short."""
        return self.reserve(results)

    def forecast(self, tasks: Sequence[TaskState], results: Results) -> Forecast:
        """`tasks` are those that the run has so far."""
        return Forecast(Cost(), results)

    def leaves_out(self, run: Run) -> bool:
        """Whether something is missing that no task stands for, and that no resume would bring."""
        return False

    def owed(self, run: Run, results: Results) -> Owed | None:
        """Asked when the run has ended. None if the stage is done."""
        return None
