"""One record of a table, with values that JSON can hold and names that differ."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import enum
import math
from collections.abc import Callable, Iterable, Mapping, Set
from decimal import Decimal
from typing import Any, NamedTuple

from fanout.records.text import storable

Note = Callable[[str], None]
"""Is told, in a line, of each thing that was guessed or skipped."""


class Record(NamedTuple):
    number: int
    """The line or row at which a user finds it, or else its place, counted from 1."""
    values: dict[str, Any]
    sheet: str | None = None
    """Only if the workbook has several."""
    problem: str | None = None
    """Why it cannot be trusted, and the way out. Its values are then partial at best."""


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def distinct(names: Iterable[str], note: Note | None = None) -> list[str]:
    """The names, with a number after each that repeats an earlier one."""
    given = list(names)
    taken, found = set(given), dict[str, None]()
    for name in given:
        free, count = name, 1
        while free in found or (count > 1 and free in taken):
            count += 1
            free = f"{name}_{count}"
        found[free] = None
        if note and free != name:
            note(f"more than one column is named {name!r}, so a later one is read as {free!r}")
    return list(found)


def fields(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    found = {storable(str(key)): plain(value) for key, value in mapping.items()}
    if len(found) == len(mapping):
        return found
    names = distinct(storable(str(key)) for key in mapping)  # such as 1 and "1"
    return dict(zip(names, map(plain, mapping.values()), strict=True))


def plain(value: Any) -> Any:
    """A value as JSON can hold it. Whatever stands for a missing one becomes None."""
    kind = type(value)
    if kind is str:
        return storable(value)
    if value is None or kind is int or kind is bool:
        return value
    if isinstance(value, float):
        return None if math.isnan(value) else float(value) if math.isfinite(value) else str(value)
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if kind.__module__ == "numpy":
        return _from_numpy(value)
    match value:
        case enum.Enum():
            return plain(value.value)
        case datetime.date() | datetime.time():
            return value.isoformat().removesuffix("T00:00:00")
        case Decimal():  # as text, since a float would change it
            return None if value.is_nan() else f"{value:f}"
        case Mapping():
            return fields(value)
        case list() | tuple():
            return [plain(item) for item in value]
        case Set():
            return sorted(map(plain, value), key=str)
        case bytes() | bytearray():
            return _from_bytes(bytes(value))
    if dataclasses.is_dataclass(kind):
        return fields(dataclasses.asdict(value))
    if hasattr(kind, "model_dump"):
        return plain(value.model_dump())
    return storable(str(value))


def _from_numpy(value: Any) -> Any:
    if value.ndim:
        return [plain(item) for item in value]
    if value.dtype.kind in "Mm":  # nanoseconds would come out as a bare number
        return plain(value.astype(f"{value.dtype.kind}8[us]").item())
    return plain(float(str(value)) if value.dtype.kind == "f" else value.item())


def _from_bytes(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
