"""Spend across runs and journals, in exact amounts. Deleted runs still count."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from budgets import Unit
from fanout.journal import Journal, SqlRow, spend
from fanout.records.errors import InputError
from fanout.views.bills import exact

_COLUMNS = ("pipeline", "model", "role", "day", "month")

_Values = tuple[str | None, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Spend:
    """What one `group` has spent. `usd` includes the two other amounts, which may overlap.

    A group has None for a tag or an account that its runs lack.
    """

    group: dict[str, str | None]
    usd: Decimal
    coordination_usd: Decimal
    uncertain_usd: Decimal
    calls: int
    input_tokens: int
    output_tokens: int

    def to_json(self) -> dict[str, Any]:
        amounts = ("usd", "coordination_usd", "uncertain_usd")
        return {
            **({"group": self.group} if self.group else {}),
            **{name: f"{getattr(self, name):f}" for name in amounts},
            **{name: getattr(self, name) for name in ("calls", "input_tokens", "output_tokens")},
        }


def read_spend(
    journals: Iterable[str | os.PathLike[str]], by: Sequence[str], month: str | None = None
) -> tuple[list[Spend], Spend]:
    """The spend of each group, by date and then the dearest first, and the spend of all."""
    require_month(month)
    rows: list[SqlRow] = []
    for path in journals:
        with Journal(path) as journal:
            rows += spend.by_day(journal, month)
    rows, groups = distinct(rows), defaultdict[_Values, list[SqlRow]](list)
    for row in rows:
        groups[tuple(_value(row, key) for key in by)].append(row)

    def order(each: Spend) -> tuple[object, ...]:
        dates = [each.group[key] for key in by if key in ("day", "month")]
        return dates, -each.usd, [value or "" for value in each.group.values()]

    sums = (_sum(dict(zip(by, values, strict=True)), own) for values, own in groups.items())
    return sorted(sums, key=order), _sum({}, rows)


def require_month(month: str | None) -> None:
    if month is not None and not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", month):
        raise InputError(f"{month!r} is not a month; write it like 2026-11")


def distinct(rows: Iterable[SqlRow]) -> list[SqlRow]:
    """A run that is in several journals, as in a backup, counts as far as it got in any."""
    kept: dict[tuple[object, ...], SqlRow] = {}
    for row in rows:
        key = tuple(row[name] for name in ("run", "started", "day", "model", "role"))
        if key not in kept or kept[key]["calls"] < row["calls"]:
            kept[key] = row
    return list(kept.values())


def _sum(group: dict[str, str | None], rows: Sequence[SqlRow]) -> Spend:
    return Spend(
        group=group,
        usd=exact(Unit.USD, sum(row["usd"] for row in rows)),
        coordination_usd=exact(Unit.USD, sum(row["usd"] for row in rows if row["role"] != "work")),
        uncertain_usd=exact(Unit.USD, sum(row["uncertain_usd"] for row in rows)),
        calls=sum(row["calls"] for row in rows if row["model"] != "tool"),
        input_tokens=sum(row["input"] for row in rows),
        output_tokens=sum(row["output"] for row in rows),
    )


def _value(row: SqlRow, key: str) -> str | None:
    """`tag:` reaches a tag that is named like a column. A run on no account may have the tag."""
    if key == "month":
        return str(row["day"][:7])
    if key in _COLUMNS or (key == "account" and row[key] is not None):
        return str(row[key])
    tags: dict[str, str] = json.loads(row["tags"])
    return tags.get(key, tags.get(key.removeprefix("tag:")))
