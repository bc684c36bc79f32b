"""An estimate: a run's tasks, shares and costs, before it spends anything."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Literal

from budgets import Unit
from fanout.records.plan import Task
from fanout.records.strategies import Strategy

Way = Literal["live", "flex", "batch", "fallback", "escalation"]


@dataclass(frozen=True, slots=True)
class Alternative:
    """What the workers should cost, in the ledger's whole units, if all their calls go this way."""

    way: Way
    model: str
    expected: int


@dataclass(frozen=True, slots=True)
class PlannedTask:
    """`skipped` says why it needs no worker: "copy", "reused" or "unreadable".

    Its amounts are in the ledger's whole units.
    """

    task: Task
    source: str | None
    skipped: str | None
    note: str | None
    share: int | None
    expected: int
    worst_case: int


@dataclass(frozen=True, slots=True)
class PlannedStage:
    """A pipeline's stage: about how many `rows` and `calls`, and what it `assumes` of them."""

    name: str
    model: str | None
    rows: int | None
    calls: int | None
    expected: int
    assumes: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    """The expected cost is a guess. The worst case takes every call at its dearest, with no retry
    or continuation. Neither is a promise: the budget is.

    `assumed_tasks` stand in for those that a model has yet to write. `run` is set if one did.
    `waves` are those of batches that it should take, if no call has to be made again.
    A pipeline lists its `stages` in place of its tasks, which are too many.
    """

    goal: str
    model: str
    strategy: Strategy
    unit: Unit
    tasks: tuple[PlannedTask, ...]
    assumed_tasks: int
    longest_chain: int
    warnings: tuple[str, ...]
    amounts: Mapping[str, int | None]
    run: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    waves: int = 0
    rows: int | None = None
    stages: tuple[PlannedStage, ...] = ()

    @property
    def expected(self) -> Decimal:
        return Decimal(self.unit.exact(self.amounts["expected"] or 0))

    @property
    def worst_case(self) -> Decimal:
        return Decimal(self.unit.exact(self.amounts["worst_case"] or 0))

    @property
    def enough(self) -> Decimal:
        """The budget that should finish the job, if replies are of the usual length."""
        return Decimal(self.unit.exact(self.amounts["enough"] or 0))

    def summary(self) -> dict[str, Any]:
        """All but the list of tasks, ready for JSON."""
        return {
            "goal": self.goal,
            "model": self.model,
            "strategy": asdict(self.strategy) | {"guardrails": list(self.strategy.guardrails)},
            "task_count": len(self.tasks),
            "assumed_tasks": self.assumed_tasks,
            "longest_chain": self.longest_chain,
            "rows": self.rows,
            "stages": [asdict(e) | {"expected": self._text(e.expected)} for e in self.stages],
            "cost": {"unit": self.unit.value} | {k: self._text(v) for k, v in self.amounts.items()},
            "alternatives": [
                asdict(each) | {"expected": self._text(each.expected)} for each in self.alternatives
            ],
            "waves": self.waves,
            "warnings": list(self.warnings),
        }

    def to_json(self) -> dict[str, Any]:
        tasks = [self._task_json(each) for each in self.tasks]
        return {"run": self.run, **self.summary(), "tasks": tasks}

    def _task_json(self, planned: PlannedTask) -> dict[str, Any]:
        return planned.task.stored() | {
            "source": planned.source,
            "skipped": planned.skipped,
            "note": planned.note,
            "share": self._text(planned.share),
            "expected": self._text(planned.expected),
            "worst_case": self._text(planned.worst_case),
        }

    def _text(self, amount: int | None) -> str | None:
        return None if amount is None else self.unit.exact(amount)
