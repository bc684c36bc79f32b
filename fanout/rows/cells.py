"""Cells: a value with its evidence, put together from what the parts of a row's text said."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from merge import Quote, Result

EvidenceKind = Literal[
    "quoted", "unquoted", "not_stated", "disputed", "rejected", "not_checked", "corrected"
]
COMBINATIONS = ("any", "all", "first", "last")


class Cell(NamedTuple):
    """A `quoted` cell with no `quote` is of a short record, which is its own evidence.

    `said` has what each part of a `disputed` row gave, after the part's number.
    """

    value: Any
    evidence: EvidenceKind
    model: str | None = None
    quote: Quote | None = None
    said: Sequence[Sequence[Any]] = ()


NOT_CHECKED = Cell(None, "not_checked")


class PartCells(NamedTuple):
    """What the part with this number gave: the cells of its row, or of one item."""

    part: int
    cells: Mapping[str, Cell]


def readings_of(
    result: Result, part: int, model: str | None, *, own: bool, source: str
) -> list[PartCells]:
    """One for each item, or for each half of a text that did not fit.

    A text that is its `own` evidence needs no quotes. The result may be of a copy of this `source`.
    """
    entries = result.value if isinstance(result.value, list) else [result.value]
    evidence: EvidenceKind = "quoted" if own else "unquoted"
    filled = [
        {k: Cell(v, evidence, model) for k, v in entry.items() if v not in (None, "")}
        for entry in entries
        if isinstance(entry, dict)
    ]
    for each in result.field_quotes:
        cells = filled[each.entry]
        if each.quote is None:
            cells[each.column] = Cell(None, "rejected", model)
        elif each.column in cells:
            quote = replace(each.quote, source=source)
            cells[each.column] = Cell(cells[each.column].value, "quoted", model, quote)
    return [PartCells(part, cells) for cells in filled]


def combine(
    column: str, readings: Sequence[PartCells], how: str | None, *, whole: bool, model: str | None
) -> Cell:
    """Something is absent from a row only if the `whole` of it was read, and no part found it."""
    found = [(each.part, each.cells[column]) for each in readings if column in each.cells]
    said = [(part, cell) for part, cell in found if cell.value is not None]
    if not said:
        return found[0][1] if found else Cell(None, "not_stated", model) if whole else NOT_CHECKED
    if len(said) == 1 and whole:
        return said[0][1]
    cells = [cell for _, cell in said]
    if how in ("first", "last"):
        return cells[0 if how == "first" else -1]
    if how is not None:
        deciding = [cell for cell in cells if bool(cell.value) is (how == "any")]
        return _best(deciding or cells) if deciding or whole else NOT_CHECKED
    if all(isinstance(cell.value, list) for cell in cells):
        items = {json.dumps(item, sort_keys=True): item for c in cells for item in c.value}
        return _best(cells)._replace(value=list(items.values()))
    # Models write false for what their part is silent on, and have no quote for that.
    if any(cell.value is True and cell.quote for cell in cells):
        cells = [cell for cell in cells if cell.value is not False or cell.quote]
    if all(cell.value == cells[0].value for cell in cells):
        return _best(cells)
    return _best(cells)._replace(evidence="disputed", said=[(n, c.value) for n, c in said])


def _best(cells: Sequence[Cell]) -> Cell:
    return next((cell for cell in cells if cell.quote), cells[0])
