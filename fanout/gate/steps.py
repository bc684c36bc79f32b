"""A step is anything that costs money or has an effect. An attempt is the steps of one task."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from budgets import Share, Usage
from fanout.journal import RunLog, SqlRow, calls
from fanout.records.errors import FanoutError
from fanout.records.messages import Failure, Fault
from fanout.records.settings import Role
from fanout.records.text import digest

T = TypeVar("T")

_NO_USAGE = Usage()
# The others are not the call's own doing.
_FAILURES = frozenset(Fault) - {Fault.NOT_RUN, Fault.FATAL}


@dataclass(slots=True)
class Outcome(Generic[T]):
    """What came of one attempt.

    `cost` is None when it cannot be known, and the hold is then booked whole. `result` is what a
    replay is given; without one, the step is tried anew. `barren` means that it gave nothing.
    `saved` is what caching took off its cost.
    """

    value: T
    label: str
    cost: int | None
    usd: int = 0
    result: str | None = None
    usage: Usage | None = None
    barren: bool = False
    error: str | None = None
    first_token: float | None = None
    request_id: str | None = None
    status: int | None = None
    saved: int = 0

    @property
    def state(self) -> str:
        if self.cost is None:
            return "uncertain"
        return "settled" if self.cost or self.usage or self.result is not None else "void"


def journal_outcome(
    log: RunLog,
    task: str,
    number: int,
    outcome: Outcome[T],
    hold: int,
    hold_usd: int,
    seconds: float | None,
) -> int:
    """Returns what is booked. Nobody waits for the row: what builds on it is written after it."""
    cost, usd = (hold, hold_usd) if outcome.cost is None else (outcome.cost, outcome.usd)
    usage = outcome.usage or _NO_USAGE
    log.writer.write(
        calls.OUTCOME,
        *(log.run, task, number, outcome.state, outcome.label, outcome.barren),
        *(cost, usd, usage.input, usage.output, usage.cached, usage.cache_write),
        *(usage.reasoning, seconds, outcome.first_token, outcome.error, outcome.result),
        *(outcome.request_id, outcome.status, outcome.saved),
    )
    return cost


@dataclass(slots=True, kw_only=True)
class Step(abc.ABC, Generic[T]):
    """`worst` is the hold that it would like, and `least` the smallest that it can work with.

    A `patient` step waits for other workers to hand back money that replaces its lost holds. One
    that `waits_for_others` while it runs is outside the limit on money in flight, or they might
    wait for it in turn.
    """

    key: str
    parent: str
    role: Role
    kind: Literal["model", "tool", "check"]
    name: str
    worst: int
    least: int
    effect: bool = False
    retry: int = 0
    continuation: bool = False
    patient: bool = True
    waits_for_others: bool = False

    def fit(self, money: int) -> tuple[int, int]:
        """Shrink to `money`, which is at least `least`. Returns the hold, and it in dollars."""
        return self.worst, self.worst

    async def enter(self) -> None:
        """Wait for permission to leave. If this returns, `leave` is called."""
        return

    def leave(self) -> None:
        return

    def details(self, content: bool) -> dict[str, Any]:
        """What watchers are told of the step, beyond its name."""
        return {}

    @abc.abstractmethod
    async def send(self) -> Outcome[T]: ...

    @abc.abstractmethod
    def revive(self, result: str) -> T: ...


class Attempt:
    """One attempt at one task, with the share that pays and the steps already taken.

    `worker` is False for the coordinator's own steps. `past` is what the journal holds. `model`
    wrote the latest reply.
    """

    def __init__(
        self,
        stage: str,
        task: str,
        number: int,
        share: Share,
        *,
        worker: bool,
        past: Iterable[SqlRow],
    ) -> None:
        self.stage = stage
        self.task = task
        self.number = number
        self.share = share
        self.worker = worker
        self.model: str | None = None
        self._models: set[str] = set()
        self._halt: FanoutError | None = None
        self._asked: dict[str, int] = {}
        self._past: dict[str, SqlRow] = {}
        self._parents: dict[str, str] = {}  # of every step that was tried, finished or not
        self._replayed: set[str] = set()
        self._failures: dict[str, list[Failure]] = {}
        for row in past:
            self._parents[row["key"]] = row["parent"]
            if row["result"] is not None:
                self._past[row["key"]] = row
            elif row["outcome"] in _FAILURES:
                failure = Failure(Fault(row["outcome"]), row["error"] or "")
                self._failures.setdefault(row["key"], []).append(failure)

    @property
    def halt(self) -> FanoutError | None:
        return self._halt

    @property
    def took_a_step(self) -> bool:
        return bool(self._asked)

    def halt_with(self, error: FanoutError) -> None:
        """Remember that it was told to stop or wait, in case users' code swallows that."""
        self._halt = error

    def raise_halt(self) -> None:
        if self._halt is not None:
            raise self._halt

    def heard_from(self, model: str) -> None:
        self.model = model
        self._models.add(model)

    def heard_from_another(self, model: str) -> bool:
        return bool(self._models - {model})

    def key(self, parent: str, *content: str) -> str:
        """Name the next step by what it is, never by its position, which timing can change."""
        name = digest(str(self.worker), self.task, str(self.number), parent, *content)
        occurrence = self._asked[name] = self._asked.get(name, 0) + 1
        return f"{name}.{occurrence}"

    def finished(self, key: str) -> bool:
        return key in self._past

    def failed_before(self, key: str) -> bool:
        return self.number > 1 or key in self._parents

    def failures(self, key: str) -> Sequence[Failure]:
        """How a step's tries failed in earlier sittings."""
        return self._failures.get(key, ())

    def recall(self, key: str) -> str | None:
        if (row := self._past.pop(key, None)) is None:
            return None
        self._replayed.add(key)
        return str(row["result"])

    def missed(self, key: str) -> bool:
        """Whether an earlier step is yet to be asked for, itself or in one replayed whole."""
        name, _, occurrence = key.rpartition(".")
        if int(occurrence) <= self._asked.get(name, 0):
            return False
        while key := self._parents.get(key, ""):
            if key in self._replayed:
                return False
        return True

    def unasked(self) -> list[str]:
        """Finished steps that the replay never asked for: a sign that the code has changed."""
        return [
            f"{row['kind']} {row['name']}" for key, row in self._past.items() if self.missed(key)
        ]
