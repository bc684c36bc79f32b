"""The list of a journal's runs, each in a few facts."""

from __future__ import annotations

import itertools
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from budgets import Unit
from fanout.journal import Journal, SqlRow, spend
from fanout.records.errors import InputError
from fanout.records.events import Status
from fanout.records.spelling import option
from fanout.views.bills import exact


@dataclass(frozen=True, slots=True, kw_only=True)
class RunSummary:
    """`budget` and `cost` are in its `unit`, and `usd` is what it cost in dollars."""

    run: str
    status: Status
    pipeline: str
    account: str | None
    tags: dict[str, str]
    goal: str
    started: datetime
    ended: datetime | None
    unit: str
    budget: Decimal | None
    cost: Decimal
    usd: Decimal
    coordination_share: float

    def to_json(self) -> dict[str, Any]:
        named = ("run", "status", "pipeline", "account", "tags", "goal")
        return {
            **{name: getattr(self, name) for name in named},
            "started": self.started.isoformat(timespec="seconds"),
            "ended": self.ended and self.ended.isoformat(timespec="seconds"),
            "cost": {
                "unit": self.unit,
                "budget": None if self.budget is None else f"{self.budget:f}",
                "total": f"{self.cost:f}",
                "usd": f"{self.usd:f}",
            },
            "coordination_share": self.coordination_share,
        }


def require_range(since: date | None, until: date | None, limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise InputError(f"{option('limit')} must be at least 1")
    if since and until and since > until:
        raise InputError(f"{option('since')} is after {option('until')}; swap them")


def read_runs(
    journal: Journal,
    *,
    pipeline: str | None,
    account: str | None,
    status: str | None,
    since: date | None,
    until: date | None,
    limit: int | None,
) -> list[RunSummary]:
    rows = spend.by_run(
        journal, pipeline=pipeline, account=account, status=status, since=since, until=until
    )
    return [_summary(row) for row in itertools.islice(rows, limit)]


def _summary(row: SqlRow) -> RunSummary:
    unit = row["unit"]
    return RunSummary(
        run=row["name"],
        status=row["status"],
        pipeline=row["pipeline"],
        account=row["account"],
        tags=json.loads(row["tags"]),
        goal=row["goal"],
        started=datetime.fromtimestamp(row["started"], UTC),
        ended=row["ended"] and datetime.fromtimestamp(row["ended"], UTC),
        unit=unit,
        budget=None if row["budget"] is None else exact(unit, row["budget"]),
        cost=exact(unit, row["cost"]),
        usd=exact(Unit.USD, row["usd"]),
        coordination_share=row["coordination_share"],
    )
