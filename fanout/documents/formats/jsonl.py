"""JSON Lines: one document, or one for each record."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator

from fanout.documents import limits
from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extracted, Unreadable, clean
from fanout.documents.formats import json as as_text
from fanout.documents.formats.text import without_data

# Numbers stay as they were written: 1.10 is not always 1.1.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
_VISIBLE = re.compile(r"\S")


def read(data: bytes, context: ReadContext) -> Extracted | tuple[Extracted, ...]:
    if not context.per_record:
        return as_text.read(data, context)
    text = decode(data)
    try:
        records = list(_values(text))
    except (ValueError, RecursionError):
        records = list(_lines(text))
    if len(records) == 1 and isinstance(array := records[0][1], list):
        records = list(enumerate(array, 1))
    if len(records) > limits.MAX_TASKS:
        raise Unreadable(f"more than {limits.MAX_TASKS:,} records; split the file")
    return tuple(_record(number, value) for number, value in records)


def _record(number: int, value: object) -> Extracted:
    text, gaps = without_data(clean("\n".join(_fields("", value))))
    return Extracted(f"#{number}", text, gaps=tuple(gaps))


def _values(text: str) -> Iterator[tuple[int, object]]:
    """Each record with the line that it starts on. Indented records take several lines."""
    number, start, end = 1, 0, 0
    while opening := _VISIBLE.search(text, end):
        number, start = number + text.count("\n", start, opening.start()), opening.start()
        value, end = _DECODER.raw_decode(text, start)
        yield number, value


def _lines(text: str) -> Iterator[tuple[int, object]]:
    """For a file with mistakes in it. A line that is not JSON is kept as it stands."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            value = line
            with contextlib.suppress(ValueError, RecursionError):
                value = _DECODER.decode(line)
            yield number, value


def _fields(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _fields(f"{path}.{key}" if path else key, item)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _fields(f"{path}[{index}]", item)
    else:
        text = value if isinstance(value, str) and value.strip() else json.dumps(value)
        yield f"{path}: {text}" if path else text
