"""Records that are already in memory: a list of mappings, or a data frame.

No library of data frames is imported. A user who has such a frame has imported its library.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fanout.documents.records.record import Note, Record, distinct, fields, plain, unnamed
from fanout.records.errors import InputError

BATCH = 4096
_NAMELESS_INDEX = "__index_level_"  # how Arrow stores an index of pandas


def is_records(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, Mapping) for item in value)
    return _library(value) is not None


def records_in(value: object) -> Iterator[Record]:
    """Numbered by their place. InputError if there are none."""
    if not is_records(value):
        raise InputError("these are not records; give a list of mappings, or a data frame")
    number = 0
    for number, values in enumerate(_values(value), 1):
        yield Record(number, values)
    if not number:
        raise InputError("the data frame has no records; give one with at least one row")


def _library(value: object) -> str | None:
    kinds = {"pandas": ["DataFrame"], "polars": ["DataFrame"], "pyarrow": ["Table", "RecordBatch"]}
    for library, names in kinds.items():
        if any(isinstance(value, getattr(sys.modules.get(library), name, ())) for name in names):
            return library
    return None


def _values(table: Any) -> Iterator[dict[str, Any]]:
    match _library(table):
        case "pandas":
            return _from_pandas(table)
        case "polars":
            return _named(table.columns, table.iter_rows())
        case "pyarrow":
            batches = (table.slice(start, BATCH) for start in range(0, len(table), BATCH))
            return from_arrow(table.schema, batches, len(table))
    return map(fields, table)


def _named(
    names: Iterable[str], rows: Iterable[Iterable[Any]], note: Note | None = None
) -> Iterator[dict[str, Any]]:
    columns = distinct((name or unnamed(index) for index, name in enumerate(names)), note)
    return (dict(zip(columns, map(plain, row), strict=True)) for row in rows)


def _from_pandas(frame: Any) -> Iterator[dict[str, Any]]:
    """A nameless index of whole numbers only counts rows, and is left out."""
    levels = map(frame.index.get_level_values, range(frame.index.nlevels))
    index = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    own = list(map(_label, frame.columns))
    labels = ["index" if level.name is None else _label(level.name) for level in index]
    # An index that is also a column gives way, so that the column keeps its name.
    labels = distinct([*own, *labels])[len(own) :]
    columns = [frame.iloc[:, place] for place in range(len(own))]
    return _named([*labels, *own], zip(*index, *columns, strict=True))


def _label(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in map(plain, parts) if part not in (None, ""))


def from_arrow(
    schema: Any, batches: Iterable[Any], length: int, note: Note | None = None
) -> Iterator[dict[str, Any]]:
    """The same values as from the pandas frame that the table was made of, if it was."""
    counters = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index.get("name") is not None:  # stored as its two ends
            counter = range(index["start"], index["stop"], index["step"])
            if len(counter) == length and index["name"] not in schema.names:
                counters[str(index["name"])] = counter
    kept = {
        place: "index" if column.name.startswith(_NAMELESS_INDEX) else column.name
        for place, column in enumerate(schema)
        if not (column.name.startswith(_NAMELESS_INDEX) and "int" in str(column.type))
    }
    rows = (
        row
        for batch in batches
        for row in zip(*(_cells(batch.column(place)) for place in kept), strict=True)
    )
    for counter in counters.values():
        rows = ((label, *row) for label, row in zip(counter, rows, strict=True))
    return _named([*counters, *kept.values()], rows, note)


def _cells(column: Any) -> Any:
    kind = str(column.type)
    if kind.startswith("timestamp[ns"):  # which Python's dates cannot hold
        column = column.cast(sys.modules["pyarrow"].timestamp("us", column.type.tz), safe=False)
    elif kind == "float":  # by way of its digits, or 0.1 would become 0.10000000149
        column = column.cast("string").cast("double")
    cells = column.to_pylist()
    return [cell and dict(cell) for cell in cells] if kind.startswith("map<") else cells
