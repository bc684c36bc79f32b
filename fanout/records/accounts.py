"""An account: a budget in dollars that many runs share, for a UTC day, a month or all time."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

Per = Literal["day", "month", "total"]

PERIODS: dict[Per, str] = {"day": "a day", "month": "a month", "total": "in all"}


@dataclass(frozen=True, slots=True)
class Account:
    """The amounts are those of the present period, which `renews` when that UTC day begins.

    `held` is for calls in flight. `remaining` is the budget less `spent` and `held`, and `drawn` is
    the part of it that live runs have set aside.
    """

    name: str
    budget: Decimal
    per: Per
    spent: Decimal
    held: Decimal
    drawn: Decimal
    remaining: Decimal
    renews: date | None

    def to_json(self) -> dict[str, Any]:
        amounts = ("budget", "spent", "held", "drawn", "remaining")
        return {
            "name": self.name,
            "per": self.per,
            **{name: f"{getattr(self, name):f}" for name in amounts},
            "renews": self.renews and self.renews.isoformat(),
        }


def day_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


def period_of(per: Per, today: date) -> tuple[date, date | None]:
    """The first day of the period that has this day, and of the next if there is one."""
    if per == "day":
        return today, today + timedelta(days=1)
    if per == "month":
        first = today.replace(day=1)
        return first, (first + timedelta(days=31)).replace(day=1)
    return date.min, None
