"""Rows, and the columns that they have."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from fanout.records.text import storable
from fanout.rows.cells import Cell

State = Literal["finished", "filtered", "excluded"]


@dataclass(frozen=True, slots=True)
class Column:
    """A column that stages made exists once a row has passed this many `stages`.

    One that is `counted` has few values, so it is counted without being asked. One that `screens`
    is also known of the rows that its stage took out. `of_item` is for a row's items.
    """

    name: str
    stages: int = 0
    counted: bool = False
    screens: bool = False
    of_item: bool = False
    has_evidence: bool = True


@dataclass(slots=True, eq=False)
class Row:
    """One file, or the record on a `line` of one. `rank` is its place in the seeded order.

    It has `passed` some of the stages. The next one is where it was filtered or excluded, or where
    it waits, with no `state`. `items` are None unless a stage listed them. `findings` are the
    positions of the tasks whose results hold its findings.
    """

    rank: int
    position: int
    id: str
    file: str
    line: int | None = None
    input: dict[str, Any] = field(default_factory=dict)
    state: State | None = None
    passed: int = 0
    reason: str | None = None
    note: str | None = None
    cost: int = 0
    cells: dict[str, Cell] = field(default_factory=dict)
    items: list[dict[str, Cell]] | None = None
    findings: list[int] = field(default_factory=list)

    def value(self, column: str, item: Mapping[str, Cell] | None = None) -> Any:
        cell = (item or {}).get(column) or self.cells.get(column)
        if cell is not None:
            return cell.value
        if column in self.input:
            return self.input[column]
        return self.id if column == "id" else self.file if column == "file" else None

    def values(self, item: Mapping[str, Cell] | None = None) -> dict[str, Any]:
        """As users' functions see it."""
        made = {name: cell.value for name, cell in {**self.cells, **(item or {})}.items()}
        return {"id": self.id, "file": self.file, **self.input, **made}

    def is_document(self, text_columns: Sequence[str]) -> bool:
        """Whether models read its file, and not its columns."""
        return self.line is None and not any(name in self.cells for name in text_columns)

    def text(self, columns: Sequence[str]) -> str:
        """What models read of a record. One column needs no name."""
        if len(columns) == 1:
            return as_text(self.value(columns[0]))
        named = ((name, as_text(self.value(name))) for name in columns)
        return "\n".join(f"{name}: {text}" for name, text in named if text)

    def end(self, state: State | None, reason: str | None = None, note: str | None = None) -> None:
        self.state, self.reason, self.note = state, reason, note

    def each_item(self) -> Iterator[tuple[str, Mapping[str, Cell]]]:
        return ((f"{self.id}/{number}", item) for number, item in enumerate(self.items or (), 1))


def as_text(value: Any) -> str:
    if value is None:
        return ""
    text = value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return storable(text)


def no_column(name: str, known: Sequence[str], hint: str | None = None) -> str:
    """What to say of a name that is not `known`. A likely misspelling comes before any `hint`."""
    if near := difflib.get_close_matches(name, known, 1):
        hint = f"did you mean {near[0]!r}?"
    listed = f"the columns are {', '.join(known[:30])}" if known else "no stage before makes it"
    return f"there is no column {name!r}; {hint or listed}"
