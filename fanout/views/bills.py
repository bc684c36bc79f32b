"""A run's calls, added up. Amounts here are in the ledger's whole units until they are a `Bill`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from typing import get_args

from budgets import Unit
from fanout.journal import Journal, SqlRow
from fanout.records.settings import Role
from fanout.records.tasks import TRUSTED
from fanout.views.report import Bill


def exact(unit: str, amount: int) -> Decimal:
    return Decimal(Unit(unit).exact(amount))


def waste_test(journal: Journal, run: int) -> Callable[[SqlRow], bool]:
    """Tells whether a call gave nothing, or was made by an attempt that ended untrusted."""
    sql = (
        "SELECT id, iif(verdict != ?, attempt, attempt - 1) AS lost FROM tasks"
        " WHERE run = ? AND lost > 0"
    )
    last_lost = {task["id"]: task["lost"] for task in journal.rows(sql, TRUSTED, run)}

    def wasted(call: SqlRow) -> bool:
        lost = call["role"] == "work" and call["attempt"] <= last_lost.get(call["task"], 0)
        return bool(lost or call["barren"])

    return wasted


class Tally:
    """One pass over a run's calls. A call in flight has cost nothing yet."""

    def __init__(self, journal: Journal, run: SqlRow) -> None:
        self._run = run
        self.by_task = Counter[str]()
        self.by_stage = Counter[str]()
        self._by_role = Counter[str]()
        self._sums = sums = Counter[str]()
        wasted = waste_test(journal, run["id"])
        for call in journal.rows(
            "SELECT stage, task, attempt, role, kind, state, barren, hold, cost, input, output,"
            " cached, saved FROM calls WHERE run = ?",
            run["id"],
        ):
            cost = call["cost"]
            self._by_role[call["role"]] += cost
            self.by_stage[call["stage"]] += cost
            if call["role"] == "work":
                self.by_task[call["task"]] += cost
            sums["calls"] += call["kind"] == "model"
            sums["input"] += call["input"]
            sums["output"] += call["output"]
            sums["cached"] += call["cached"]
            sums["saved"] += call["saved"]
            sums["overrun"] += max(cost - call["hold"], 0)
            if call["state"] == "uncertain":
                sums["uncertain"] += cost
            if wasted(call):
                sums["wasted"] += cost
                sums["wasted_tokens"] += call["input"] + call["output"]
        self.total = self._by_role.total()
        sql = "SELECT ifnull(sum(portion), 0) FROM tasks WHERE run = ? AND verdict != ?"
        (of_packs,) = next(journal.rows(sql, run["id"], TRUSTED))
        sums["wasted"] = min(sums["wasted"] + of_packs, self.total)
        # The dashboard's figure comes from this same view.
        share = journal.row("SELECT coordination_share FROM bills WHERE run = ?", run["id"])
        self.coordination_share: float = share[0] if share else 0.0

    @property
    def wasted_share(self) -> float:
        """Counted in tokens where the bill is zero."""
        sums = self._sums
        if self.total:
            return sums["wasted"] / self.total
        return sums["wasted_tokens"] / max(sums["input"] + sums["output"], 1)

    def bill(self) -> Bill:
        unit, budget, sums = self._run["unit"], self._run["budget"], self._sums
        return Bill(
            unit=unit,
            budget=None if budget is None else exact(unit, budget),
            total=exact(unit, self.total),
            work=exact(unit, self._by_role["work"]),
            coordination=exact(unit, self.total - self._by_role["work"]),
            uncertain=exact(unit, sums["uncertain"]),
            overrun=exact(unit, sums["overrun"]),
            wasted=exact(unit, sums["wasted"]),
            by_role={role: exact(unit, self._by_role[role]) for role in get_args(Role)},
            calls=sums["calls"],
            input_tokens=sums["input"],
            output_tokens=sums["output"],
            cached_tokens=sums["cached"],
            cache_saved=exact(unit, abs(sums["saved"])).copy_sign(sums["saved"]),
        )
