"""Corrections: the cells that a person changed in an exported table, and what follows from them."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jsonschema
from referencing import Registry
from referencing.exceptions import Unresolvable

from fanout.journal import Journal, SqlRow
from fanout.journal.runs import settings_of
from fanout.journal.table import table_of
from fanout.pipeline.edited import EditedTable, typed
from fanout.pipeline.functions import Filtering
from fanout.records.errors import InputError
from fanout.records.settings import Settings
from fanout.records.stages import Correction, StageSpec
from fanout.records.tasks import WORK
from fanout.rows import schemas
from fanout.rows.cells import NOT_CHECKED, Cell
from fanout.rows.conditions import number_of
from fanout.rows.table import Row, as_text

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_LISTED = 5  # mistakes in one message
BROUGHT_BACK = "a correction brought it back, and later stages have not seen it"


class Corrections:
    """Of the table of the run with this `name`."""

    def __init__(self, journal: Journal, name: str) -> None:
        self._journal, run = journal, journal.run(name)
        self.table = table_of(journal, run)
        self.specs = specs_of(settings_of(run))
        self._run = run
        self._of_items = {each.name for each in self.table.columns if each.of_item}

    def read(self, path: str | os.PathLike[str]) -> tuple[list[Correction], list[str]]:
        """The cells that were edited in a file, and warnings of what else differs there.

        Rows and columns that the file lacks stay as they are.
        """
        path, columns = Path(path).expanduser(), [each.name for each in self.table.columns]
        if not columns:
            raise InputError("that run filled no columns, so it has no cells to correct")
        ids = (id for row in self.table.in_input_order() for id, _ in _lines(row))
        edited, known = EditedTable(path, columns, ids), self._schemas(self._run)
        found: dict[tuple[str, str], Correction] = {}
        mistakes = []
        for row in self.table.in_input_order():
            for id, item in _lines(row):
                if (record := edited.take(id)) is None:
                    continue
                edited.compare_inputs(record, row.input)
                for column in columns:
                    was = row.value(column, item)
                    if not edited.differs(record, column, was, self.table.status_of(row)):
                        continue
                    key = (id if column in self._of_items else row.id, column)
                    try:
                        now = _valid(typed(record.values[column]), known.get(column) or _like(was))
                        if column in self._of_items and not row.items:
                            raise ValueError("that row has no items, so this cell is of none")
                        new = Correction(*key, was, now)
                        if not _same(now, was) and found.setdefault(key, new) != new:
                            raise ValueError(f"another item of {row.id} gives it another value")
                    except ValueError as error:
                        mistakes.append(f"row {record.number}, {column}: {error}")
        mistakes += edited.unmatched()
        if mistakes[_LISTED:]:
            mistakes[_LISTED:] = [f"and {len(mistakes) - _LISTED:,} more"]
        if mistakes:
            raise InputError(f"the corrections {path}: {'; '.join(mistakes)}; mend that")
        if not found:
            can = f"only these columns can be corrected: {', '.join(columns)}"
            said = "; ".join([can, *edited.warnings()])
            raise InputError(f"the corrections {path} change nothing; {said}")
        return list(found.values()), list(edited.warnings())

    def applied(self, rows: Iterable[Row], corrections: Sequence[Correction]) -> Iterator[Row]:
        """The rows with these cells, each where the table's filters now leave it."""
        by_id: dict[str, dict[str, Cell]] = {}
        for each in corrections:
            by_id.setdefault(each.id, {})[each.column] = Cell(each.now, "corrected")
        for row in rows:
            ids = [id for id, _ in row.each_item()]
            row.cells |= by_id.get(row.id, {})
            for id, item in zip(ids, row.items or (), strict=True):
                item |= by_id.get(id, {})
            yield self._filtered_anew(row) if by_id.keys() & {row.id, *ids} else row

    def _filtered_anew(self, row: Row) -> Row:
        """Only code runs again. A person's cells stand in for a stage that the row never passed."""
        index, note = -1, None if row.note == BROUGHT_BACK else row.note
        for index, spec in enumerate(each for each in self.specs if each.for_each_row):
            own = [each.name for each in self.table.columns if each.stages == index + 1]
            by_hand = any(row.cells.get(name, NOT_CHECKED).evidence == "corrected" for name in own)
            if spec.condition is not None:
                passes = Filtering(spec, None).settle(row, (), (), "")
            elif index < row.passed or by_hand:
                row.cells = (
                    dict.fromkeys(own if index >= row.passed else (), NOT_CHECKED) | row.cells
                )
                passes = spec.kind != "keep" or row.value(spec.column or "") != "no"
            elif index == row.passed:
                return row
            else:
                return replace(row, passed=index, state=None, reason=None, note=BROUGHT_BACK)
            if not passes:
                return replace(row, passed=index, state="filtered", reason=None, note=note)
        return replace(row, passed=index + 1, state="finished", reason=None, note=note)

    def _schemas(self, run: SqlRow) -> dict[str, schemas.Schema]:
        """With those of the runs that it took its rows from, as long as they are kept."""
        journal, settings = self._journal, settings_of(run)
        known = schemas.of_stages(specs_of(settings), table_of(journal, run).codebooks())
        for earlier in filter(None, map(journal.find, settings.from_run)):
            known = (self._schemas(earlier) if earlier["id"] < run["id"] else {}) | known
        return known


def specs_of(settings: Settings) -> Sequence[StageSpec]:
    """A run that is no pipeline has one stage, which reads its files and fills its fields."""
    return settings.stages or [StageSpec(kind="read", name=WORK, fields=settings.fields)]


def _lines(row: Row) -> list[tuple[str, Mapping[str, Cell]]]:
    """As it is exported: once for each item, or once."""
    return list(row.each_item()) or [(row.id, {})]


def _same(now: Any, was: Any) -> bool:
    return bool(now == was) and isinstance(now, bool) == isinstance(was, bool)


def _like(value: Any) -> schemas.Schema:
    """For a column whose schema is not known."""
    return {"type": _KINDS.get(type(value), "string")} if value is not None else {}


def _valid(text: str, schema: Mapping[str, Any]) -> Any:
    """An empty cell takes the value out."""
    if not text:
        return None
    value = _as(text, schema)
    # A column's own schema has no definitions, so what its parts refer to is not checked.
    with contextlib.suppress(Unresolvable):
        for error in jsonschema.Draft202012Validator(schema, registry=Registry()).iter_errors(
            value
        ):
            raise ValueError(error.message[:300])
    return value


def _as(text: str, schema: Mapping[str, Any]) -> Any:
    """The text as its column's type, or as it is where it cannot be read so."""
    kind = schema.get("type")
    if "enum" in schema:
        alike = (each for each in schema["enum"] if as_text(each).casefold() == text.casefold())
        return next(alike, text) if text not in schema["enum"] else text
    if kind == "boolean":
        return _TRUTHS.get(text.lower(), text)
    if kind in ("integer", "number") and (number := number_of(text)) is not None:
        return int(number) if number == number.to_integral_value() else float(number)
    if kind == "array" and not text.startswith("["):
        return [_as(each.strip(), schema.get("items", {})) for each in text.split(";")]
    try:
        return text if kind == "string" else json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
