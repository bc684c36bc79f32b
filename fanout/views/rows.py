"""Every row that a run was given, whether or not it is in the answer, with its cells' evidence."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from budgets.division import apportion
from fanout.journal import Journal, SqlRow
from fanout.journal.table import table_of
from fanout.records.errors import InputError
from fanout.rows.cells import NOT_CHECKED, Cell
from fanout.rows.codebooks import HEADER
from fanout.rows.counts import SAMPLING_ONLY, name_of
from fanout.rows.table import Row
from fanout.views.bills import exact
from fanout.views.places import Places
from fanout.views.sheets import write_sheet
from merge import Quote

_BEFORE = ("file", "status", "reason", "note")
_AFTER = ("disagreements", "findings", "cost", "id", "filtered_by")
_EVIDENCE = ("evidence", "quote", "place")


class ExportedRows:
    """Cells keep their names. One of our own columns that clashes gives way, and so does an input.

    A row with items is written once for each, and its cost is divided among them.
    """

    def __init__(self, journal: Journal, run: SqlRow) -> None:
        self.table = table = table_of(journal, run)
        if not len(table):
            raise InputError(
                f"run {run['name']!r} was given no files, so it has no rows; "
                "the JSON report lists its tasks"
            )
        self._unit, self._places = run["unit"], Places(journal, run["id"])
        self._cells = [each.name for each in table.columns]
        self._evident = [each.name for each in table.columns if each.has_evidence]
        self._has_items = any(each.of_item for each in table.columns)
        self._inputs = [name for name in table.inputs if not name == table.id_column == "id"]
        taken = {name.strip().lower() for name in self._cells}

        def free(names: Sequence[str], prefix: str) -> list[str]:
            chosen = []
            for name in names:
                while name.strip().lower() in taken:
                    name = prefix + name
                taken.add(name.strip().lower())
                chosen.append(name)
            return chosen

        before = free(_BEFORE, "fanout_")
        after = free([*_AFTER, *["parent"] * self._has_items], "fanout_")
        evidence = free([f"{name}_{of}" for name in self._evident for of in _EVIDENCE], "fanout_")
        inputs, last = free(self._inputs, "input_"), free(["model"], "fanout_")
        self.header = [*before, *self._cells, *after, *inputs, *evidence, *last]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.header, line, strict=True)) for line in self._lines())

    def write_csv(self, file: TextIO) -> None:
        write_sheet(file, self._for_a_sheet(header=True))

    def write_json_lines(self, file: TextIO) -> None:
        for row in self:
            file.write(json.dumps(row, default=lambda cost: f"{cost:f}") + "\n")

    def write_workbook(self, path: Path) -> list[str]:
        """With a sheet of the counts. Returns what a workbook could not hold as it was."""
        from fanout.views.workbooks import write_workbook

        sheets: dict[str, Any] = {"rows": (self.header, self._for_a_sheet(header=False))}
        counts: list[Sequence[Any]] = [
            [
                ", ".join(each.by),
                name_of(g.key),
                g.count,
                g.low,
                g.high,
                each.read,
                each.of,
                g.sums or None,
            ]
            for each in self.table.counts()
            for g in each.groups
        ]
        if counts:
            counts += [[SAMPLING_ONLY]] * any(line[3] != line[4] for line in counts)
            sheets["counts"] = (
                ("by", "group", "count", "low", "high", "read", "of", "sums"),
                counts,
            )
        return write_workbook(path, sheets)

    def place_of(self, row: Row, quote: Quote) -> str:
        """Where a reader of the row's file finds a quote."""
        if row.line is not None:
            return f"row {row.line}"
        return self._places.of(replace(quote, source=row.file))

    def _for_a_sheet(self, *, header: bool) -> Iterator[Sequence[Any]]:
        if header:
            yield self.header
        at = len(_BEFORE) + len(self._cells)
        for line in self._lines():
            line[at : at + 2] = _in_words(line[at]), "\n".join(line[at + 1])
            yield line

    def _lines(self) -> Iterator[list[Any]]:
        for row in self.table.in_input_order():
            items = list(row.each_item()) or [(row.id, {})]
            for (id, item), cost in zip(items, apportion(row.cost, [1] * len(items)), strict=True):
                yield self._line(row, id, row.cells | dict(item) if item else row.cells, cost)

    def _line(self, row: Row, id: str, cells: Mapping[str, Cell], cost: int) -> list[Any]:
        table, evidence = self.table, []
        missing = Cell(None, "not_stated") if row.state == "finished" else NOT_CHECKED
        for name in self._evident:
            cell = cells.get(name, missing)
            quote = table.quote_of(row, cell)
            evidence += [cell.evidence, quote and quote.text, quote and self.place_of(row, quote)]
        disagreements = {
            name: [{"part": part, "value": value} for part, value in cell.said]
            for name, cell in cells.items()
            if cell.said
        }
        findings = [
            claim
            for result in table.results_of(row)
            if not result.nothing
            for claim in [each.claim for each in result.findings] or [result.text]
        ]
        models = dict.fromkeys(cell.model for cell in cells.values() if cell.model)
        return [
            *(row.file or None, table.status_of(row), row.reason, row.note),
            *(cells.get(name, missing).value for name in self._cells),
            *(disagreements, list(dict.fromkeys(findings)), exact(self._unit, cost), id),
            table.stages[row.passed] if row.state == "filtered" else None,
            *[row.id if row.items else None] * self._has_items,
            *map(row.input.get, self._inputs),
            *evidence,
            ", ".join(models or table.models_of(row)) or None,
        ]


def rows_of(path: Path, name: str) -> list[dict[str, Any]]:
    with Journal(path) as journal, journal.snapshot():
        return list(ExportedRows(journal, journal.run(name)))


def write_codebook(journal: Journal, run: SqlRow, file: TextIO) -> list[str]:
    """Returns what there is to say of it."""
    codebooks = table_of(journal, run).codebooks()
    if not codebooks:
        raise InputError(f"run {run['name']!r} has found no themes, so it has no codebook")
    first, *others = codebooks
    write_sheet(file, [HEADER, *codebooks[first].items()])
    return [f"this is the codebook of stage {first}; the JSON report has them all"] * bool(others)


def _in_words(disagreements: dict[str, Any]) -> str:
    def quoted(said: dict[str, Any]) -> str:
        return f"{json.dumps(said['value'], ensure_ascii=False)} in part {said['part']}"

    return "\n".join(
        f"{field}: {', '.join(map(quoted, said))}" for field, said in disagreements.items()
    )
