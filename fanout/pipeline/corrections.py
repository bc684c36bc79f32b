"""Corrections: the cells that a person changed in an exported table, and what follows from them."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jsonschema
from referencing import Registry
from referencing.exceptions import Unresolvable

from fanout.documents.records import Record, records_of
from fanout.journal import Journal, SqlRow
from fanout.journal.table import table_of
from fanout.pipeline.functions import Filtering
from fanout.records.errors import InputError
from fanout.records.settings import Settings
from fanout.records.stages import Correction, StageSpec
from fanout.records.tasks import WORK
from fanout.records.text import printable
from fanout.rows import schemas
from fanout.rows.cells import NOT_CHECKED, Cell
from fanout.rows.conditions import number_of
from fanout.rows.table import Row, as_text
from fanout.run.reuse import settings_of

_GUARD = re.compile(r"""(?:^|(?<=[;\t\n]))'(?=[\s"]*[-=+@－＝＋＠])""")  # against formulas
_CUT = re.compile(r"\s*\[cut: [0-9,]+ of [0-9,]+ characters not shown\]$")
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
        """Where a file differs from the table, and the input's columns in which it does too.

        Those are not corrected, since spreadsheets rewrite dates and numbers unasked. Rows and
        columns that the file lacks stay as they are.
        """
        path, columns = Path(path).expanduser(), [each.name for each in self.table.columns]
        # The export's own column gives way to a cell of the same name.
        id_name = "fanout_id" if "id" in (name.strip().lower() for name in columns) else "id"
        edited, known = _by_id(path, id_name, columns), self._schemas(self._run)
        found: dict[tuple[str, str], Correction] = {}
        mistakes, differ = [], dict[str, None]()
        for row in self.table.in_input_order():
            for id, item in list(row.each_item()) or [(row.id, {})]:
                record = edited.pop(_plain(id), None) or Record(0, {})
                differ |= dict.fromkeys(_edited_inputs(row, record))
                for column in (name for name in columns if name in record.values):
                    given, was = record.values[column], row.value(column, item)
                    key = (id if column in self._of_items else row.id, column)
                    try:
                        if _unchanged(given, was):
                            continue
                        now = _valid(given, known.get(column) or _like(was))
                        if column in self._of_items and not row.items:
                            raise ValueError("that row has no items, so this cell is of none")
                        new = Correction(*key, was, now)
                        if not _same(now, was) and found.setdefault(key, new) != new:
                            raise ValueError(f"another item of {row.id} gives it another value")
                    except ValueError as error:
                        mistakes.append(f"row {record.number}, {column}: {error}")
        mistakes += [f"row {e.number}: no row has the id {id!r}" for id, e in edited.items()]
        if mistakes[_LISTED:]:
            mistakes[_LISTED:] = [f"and {len(mistakes) - _LISTED:,} more"]
        if mistakes:
            raise InputError(f"the corrections {path}: {'; '.join(mistakes)}; mend that")
        if not found:
            can = f"only these columns can be corrected: {', '.join(columns)}"
            raise InputError(f"the corrections {path} change nothing; {can}")
        return list(found.values()), list(differ)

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


def _edited_inputs(row: Row, record: Record) -> Iterator[str]:
    """The export gives an input's column another name where it has one of its own."""
    for name, was in row.input.items():
        shown = f"input_{name}" if f"input_{name}" in record.values else name
        if shown in record.values and not _unchanged(record.values[shown], was):
            yield name


def _by_id(path: Path, id_name: str, columns: Sequence[str]) -> dict[str, Record]:
    if not columns:
        raise InputError("that run filled no columns, so it has no cells to correct")
    records: dict[str, Record] = {}
    sheets: list[str | None] = []
    for record in records_of(path, lambda _: None):
        sheets = sheets or [record.sheet]
        if record.sheet != sheets[0] and id_name not in record.values:  # the sheet of counts
            continue
        id = _plain(record.values.get(id_name))
        problem = record.problem or (not id and f"it has no {id_name}")
        if problem := problem or (id in records and f"row {records[id].number} has the same id"):
            raise InputError(f"the corrections {path}, row {record.number}: {problem}; mend that")
        records[id] = record
    return records


def _text(given: Any) -> str:
    """Without what a spreadsheet, or the export for one, adds."""
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    return _GUARD.sub("", as_text(given))


def _plain(given: Any) -> str:
    return " ".join(printable(_text(given)).split())


def _unchanged(given: Any, was: Any) -> bool:
    now, before = _plain(given), _plain(was)
    if cut := _CUT.search(now):
        return before.startswith(now[: cut.start()])
    if isinstance(was, str) and not isinstance(given, str | None):  # a spreadsheet saw a number
        return now.lower() == before.lower() or number_of(given) == number_of(was) is not None
    return now == before


def _same(now: Any, was: Any) -> bool:
    return bool(now == was) and isinstance(now, bool) == isinstance(was, bool)


def _like(value: Any) -> schemas.Schema:
    """For a column whose schema is not known."""
    return {"type": _KINDS.get(type(value), "string")} if value is not None else {}


def _valid(given: Any, schema: Mapping[str, Any]) -> Any:
    """An empty cell takes the value out."""
    if not (text := _text(given)):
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
