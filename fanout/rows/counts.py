"""Counts and sums, by code, with the bounds that a part of the rows puts on the whole."""

from __future__ import annotations

import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from fanout.rows.cells import Cell
from fanout.rows.intervals import interval
from fanout.rows.table import Row

_MARKS = re.compile(r"[\\|\[\]*`~]|<(?=[A-Za-z/!?]|\S*@)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|#$")

Key = tuple[Any, ...]
SAMPLING_ONLY = "The 95% intervals are for sampling alone. They do not cover the model's mistakes."


@dataclass(frozen=True, slots=True)
class Group:
    """`count` is what was seen. `low` and `high` bound the true number, with 95% confidence.

    They are None for the items of rows that were not all read, whose number is unknown.
    """

    key: list[Any]
    count: int
    low: int | None
    high: int | None
    sums: dict[str, int | float]


@dataclass(frozen=True, slots=True)
class Counts:
    """The rows `by` these columns, largest group first.

    `read` of all `of` the rows were judged, and those of them that were `filtered` are in no group.
    """

    by: list[str]
    of: int
    read: int
    groups: list[Group]
    filtered: int = 0


@dataclass(slots=True)
class Counting:
    """Counts the rows that passed this many `stages`. It is shown every row, in the seeded order.

    With `screened`, those that the last of the stages took out are counted too.
    """

    by: Sequence[str]
    stages: int
    screened: bool = False
    of_items: bool = False
    _seen: Counter[Key] = field(default_factory=Counter)
    _sums: defaultdict[Key, dict[str, Decimal]] = field(default_factory=lambda: defaultdict(dict))
    _rows: int = 0
    _read: int = 0
    _filtered: int = 0
    _failed: int = 0
    # Only an unbroken start of the order is a fair sample: its length, and what was seen in it.
    _start: tuple[int, Counter[Key]] | None = None

    def add(self, row: Row) -> None:
        taken_out = row.state == "filtered"
        if row.passed >= self.stages - (self.screened and taken_out):
            self._read += 1
            for item in (row.items or ()) if self.of_items else (None,):
                self._count(row, item)
        elif taken_out:
            self._read += 1
            self._filtered += 1
        elif self._start is None and row.state == "excluded":
            self._failed += 1
        elif self._start is None:
            self._start = self._rows, self._seen.copy()
        self._rows += 1

    def counts(self) -> Counts:
        drawn, fair = self._start or (self._rows, self._seen)
        groups = []
        for key, count in sorted(self._seen.items(), key=lambda e: (-e[1], repr(e[0]))):
            bounds: tuple[int | None, int | None] = (count, count)
            if self._read < self._rows and self.of_items:
                bounds = (None, None)
            elif self._read < self._rows:
                bounds = interval(of=self._rows, read=drawn, yes=fair[key], failed=self._failed)
            sums = {name: _number(total) for name, total in self._sums.get(key, {}).items()}
            groups.append(Group([value for _, value in key], count, *bounds, sums))
        return Counts(list(self.by), self._rows, self._read, groups, self._filtered)

    def _count(self, row: Row, item: Mapping[str, Cell] | None) -> None:
        numbers = [
            (name, Decimal(str(cell.value)))
            for name, cell in (row.cells if item is None else item).items()
            if type(cell.value) in (int, float) and name not in self.by and not self.screened
        ]
        # With its kind, since Python takes true for 1.
        values = (
            [(v is True or v is False, v) for v in groups_of(row.value(c, item))] for c in self.by
        )
        for key in itertools.product(*values):
            self._seen[key] += 1
            for name, number in numbers:
                self._sums[key][name] = self._sums[key].get(name, 0) + number


def groups_of(value: Any) -> list[Any]:
    """The groups that a cell counts under. An empty one is in the group None."""
    if not isinstance(value, list):
        return [_label(value)]
    return list(dict.fromkeys(map(_label, value))) or [None]


def count(rows: Iterable[Row], countings: Sequence[Counting]) -> list[Counts]:
    for row in rows if countings else ():
        for each in countings:
            each.add(row)
    return [each.counts() for each in countings]


def name_of(key: Sequence[Any]) -> str:
    words = ("(empty)" if v is None else v if isinstance(v, str) else json.dumps(v) for v in key)
    return ", ".join(" ".join(each.split()) for each in words) or "all"


def in_words(counts: Sequence[Counts], most: int = 100) -> str:
    """As Markdown tables, each of its `most` largest groups."""
    parts = ["\n".join(_table(each, most)) for each in counts]
    if any(g.low != g.high for each in counts for g in each.groups):
        parts.append(SAMPLING_ONLY)
    return "\n\n".join(parts)


def _table(counts: Counts, most: int) -> Iterator[str]:
    whole, shown = counts.read == counts.of, counts.groups[:most]
    rows = f"all {counts.of:,}" if whole else f"{counts.read:,} of {counts.of:,}"
    by = ", ".join(counts.by)
    less = f", without the {counts.filtered:,} filtered out" if counts.filtered else ""
    yield f"{f'By {in_markdown(by)}, from' if by else 'From'} {rows} rows{less}:\n"
    if not shown:
        yield "No row is left to count."
        return
    summed = list(dict.fromkeys(name for group in shown for name in group.sums))
    bounded = not whole and shown[0].low is not None
    heads = [by or "rows", "count" if whole else "seen", *[f"in all {counts.of:,}"] * bounded]
    table = [[*heads, *(f"sum of {name}{'' if whole else ' seen'}" for name in summed)]]
    for group in shown:
        bounds = [f"{group.low:,} to {group.high:,}"] if bounded else []
        sums = (f"{group.sums[name]:,}" if name in group.sums else "" for name in summed)
        table.append([name_of(group.key), f"{group.count:,}", *bounds, *sums])
    table = [list(map(in_markdown, line)) for line in table]
    first, *widths = (min(max(3, *map(len, column)), 60) for column in zip(*table, strict=True))
    table.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    for label, *figures in table:
        yield f"| {' | '.join([label.ljust(first), *map(str.rjust, figures, widths)])} |"
    if rest := counts.groups[most:]:
        total = sum(group.count for group in rest)
        yield f"\nAnother {len(rest):,} groups hold {total:,}. The JSON report lists them."


def in_markdown(text: str) -> str:
    """Users' text stays text, and cannot pass for a citation. A terminal shows the escapes too."""
    return _MARKS.sub(r"\\\g<0>", " ".join(text.split()))


def _label(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip() or None
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _number(total: Decimal) -> int | float:
    return int(total) if total == total.to_integral_value() else float(total)
