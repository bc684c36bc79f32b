"""A pipeline's rows in the journal."""

from __future__ import annotations

import bisect
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from typing import Any

import pydantic_core

from fanout.journal.journal import Journal
from fanout.journal.writer import Write
from fanout.rows.cells import Cell, EvidenceKind
from fanout.rows.table import Row
from merge import Quote

ADD = Write(0, "INSERT INTO rows VALUES {rows}")
ADVANCE = Write(
    7,
    "UPDATE rows SET (state, stage, reason, note, cost, made)"
    " = (column3, column4, column5, column6, column7, column8)"
    " FROM (VALUES {rows}) WHERE run = column1 AND rank = column2",
)

_OPEN = "(state IS NULL OR state = 'excluded' AND reason != 'unreadable')"
_dump = json.JSONEncoder(separators=(",", ":")).encode


def stored(row: Row) -> tuple[Any, ...]:
    """The table's columns, from its position on."""
    return row.position, row.id, row.file, row.line, _dump(row.input), *_moved(row)


def advanced(run: int, row: Row) -> tuple[Any, ...]:
    return run, row.rank, *_moved(row)


def in_seeded_order(journal: Journal, run: int) -> Iterator[Row]:
    return _rows(journal, "ORDER BY rank", run)


def in_input_order(journal: Journal, run: int) -> Iterator[Row]:
    return _rows(journal, "ORDER BY position", run)


def at(journal: Journal, run: int, rank: int) -> Row:
    (row,) = _rows(journal, "AND rank = ?", run, rank)
    return row


def open_rows(journal: Journal, run: int, ranks: range, most: int, text: int) -> list[Row]:
    """The first of these ranks that are not done with: at `most`, with about this much `text`."""
    where = f"AND rank >= ? AND rank < ? AND {_OPEN} ORDER BY rank LIMIT ?"
    sql, among = f"SELECT length(input) FROM rows WHERE run = ? {where}", (ranks.start, ranks.stop)
    sizes = list(itertools.accumulate(size for (size,) in journal.rows(sql, run, *among, most)))
    return list(_rows(journal, where, run, *among, min(bisect.bisect(sizes, text) + 1, most)))


def files_of(journal: Journal, run: int, ids: Iterable[str]) -> dict[str, str]:
    sql = "SELECT id, file FROM rows WHERE run = ? AND id IN (SELECT value FROM json_each(?))"
    return {row[0]: row[1] for row in journal.rows(sql, run, _dump(list(ids)))}


def reasons(journal: Journal, run: int) -> set[str]:
    """Why rows were excluded."""
    sql = "SELECT DISTINCT reason FROM rows WHERE run = ? AND state = 'excluded'"
    return {reason for (reason,) in journal.rows(sql, run)}


def excluded_at(journal: Journal, run: int, passed: int, most: int) -> list[Row]:
    """The first that were read, and were excluded by the stage after this many."""
    where = f"AND stage = ? AND state = 'excluded' AND {_OPEN} ORDER BY position LIMIT ?"
    return list(_rows(journal, where, run, passed, most))


def count_open(journal: Journal, run: int, ranks: range) -> int:
    sql = f"SELECT count(*) FROM rows WHERE run = ? AND rank >= ? AND rank < ? AND {_OPEN}"
    return int(next(journal.rows(sql, run, ranks.start, ranks.stop))[0])


def with_evidence(journal: Journal, run: int, evidence: EvidenceKind) -> Iterator[str]:
    """The ids of the rows that have such a cell."""
    sql = "SELECT id FROM rows WHERE run = ? AND instr(made, ?) ORDER BY rank"
    return (id for (id,) in journal.rows(sql, run, f',"{evidence}",'))


def count(journal: Journal, run: int) -> int:
    rows = journal.rows("SELECT ifnull(max(rank) + 1, 0) FROM rows WHERE run = ?", run)
    return int(next(rows)[0])


def standings(journal: Journal, run: int, end: int = 2**62) -> dict[tuple[int, str | None], int]:
    """How many rows of a rank before the `end` have passed each number of stages, in each state."""
    sql = "SELECT stage, state, count(*) FROM rows WHERE run = ? AND rank < ? GROUP BY 1, 2"
    return {(passed, state): rows for passed, state, rows in journal.rows(sql, run, end)}


def loaded(columns: Any) -> Row:
    """From the table's columns, but for the run."""
    rank, position, id, file, line, input, state, passed, reason, note, cost, made = columns
    row = Row(rank, position, id, file, line, _load(input), state, passed, reason, note, cost)
    if made is not None:
        cells, items, row.findings = _load(made)
        row.cells, row.items = _cells(cells), items and list(map(_cells, items))
    return row


def _load(text: str) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError:  # a lone surrogate or deep nesting, which only the slower decoder takes
        return json.loads(text)


def _rows(journal: Journal, rest: str, *parameters: int) -> Iterator[Row]:
    sql = (
        "SELECT rank, position, id, file, line, input, state, stage, reason, note, cost, made"
        f" FROM rows WHERE run = ? {rest}"
    )
    return map(loaded, journal.rows(sql, *parameters))


def _moved(row: Row) -> tuple[Any, ...]:
    made = None
    if row.cells or row.findings or row.items is not None:
        made = _dump([_data(row.cells), row.items and list(map(_data, row.items)), row.findings])
    return row.state, row.passed, row.reason, row.note, row.cost, made


def _data(cells: Mapping[str, Cell]) -> dict[str, Any]:
    return {
        name: (*cell[:3], cell.quote and astuple(cell.quote), cell.said)
        for name, cell in cells.items()
    }


def _cells(data: Mapping[str, Any]) -> dict[str, Cell]:
    return {
        name: Cell(value, evidence, model, quote and Quote(*quote), said)
        for name, (value, evidence, model, quote, said) in data.items()
    }
