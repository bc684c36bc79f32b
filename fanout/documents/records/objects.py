"""JSON's records: a line for each, an array of them, or an object that holds such an array."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fanout.documents.extracts import Unreadable
from fanout.documents.files import check_size
from fanout.documents.records.lines import lines_of
from fanout.documents.records.record import Note, Record, distinct, plain

_OPENING_LINES = 50
_BETWEEN = re.compile(r"[^\s,]")
_UNFIT = re.compile(r"\\u[dD][89a-fA-F]|\d[eE]\+?\d{3,}[\s,\]}]")  # half an emoji, or infinity
_SHAPE = 'save it as an array of objects, like [{"text": "..."}], or as JSON Lines'


def read(path: Path, note: Note) -> Iterator[Record]:
    lines, decoder = lines_of(path, note), _Decoder(note)
    opening = list(islice(lines, _OPENING_LINES))
    lines = chain(opening, lines)
    if _one_to_a_line(opening, named_so=path.suffix.lower() != ".json"):
        return _from_lines(lines, decoder)
    check_size(path.stat().st_size)
    return _from_document("".join(lines), decoder, note)


class _Decoder(json.JSONDecoder):
    """Keeps both values of a repeated key, and gives none that JSON cannot hold."""

    def __init__(self, note: Note) -> None:
        super().__init__(
            strict=False, object_pairs_hook=self._object, parse_constant=lambda c: plain(float(c))
        )
        self._note, self._told = note, set[str]()

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) == len(pairs):
            return found
        names = distinct((name for name, _ in pairs), self._once)
        return {name: value for name, (_, value) in zip(names, pairs, strict=True)}

    def _once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._note(text)


def _one_to_a_line(opening: list[str], *, named_so: bool) -> bool:
    """An indented object's lines are not whole, and an array's open with a bracket."""
    filled = [each.rstrip() for each in opening if not each.isspace()]
    if not filled or filled[0].lstrip() == "{" or filled[0].lstrip().startswith("["):
        return False
    whole = sum(each.lstrip()[0] == "{" and each.endswith(("}", "},")) for each in filled)
    if named_so:
        return whole * 2 >= len(filled)
    return whole > 1 and filled[0].endswith("}") and not filled[1][0].isspace()


def _from_lines(lines: Iterable[str], decoder: _Decoder) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if text := line.strip().removesuffix(","):
            try:
                value = decoder.decode(text)
            except (ValueError, RecursionError) as error:
                yield Record(number, {}, None, f"not valid JSON ({_cause(error)}); mend the line")
            else:
                yield _record(number, plain(value) if _UNFIT.search(text) else value)


def _from_document(text: str, decoder: _Decoder, note: Note) -> Iterator[Record]:
    values = list(_values(text, decoder))
    if len(values) == 1:
        values = list(enumerate(_array(values[0][1], note), 1))
    if values and not any(isinstance(value, dict) for _, value in values):
        raise Unreadable(f"it has no records, only bare values or lists; {_SHAPE}")
    mend = _UNFIT.search(text)
    return (_record(number, plain(value) if mend else value) for number, value in values)


def _values(text: str, decoder: _Decoder) -> Iterator[tuple[int, Any]]:
    """Each with the line that it starts on."""
    number, start, end = 1, 0, 0
    while opening := _BETWEEN.search(text, end):
        number, start = number + text.count("\n", start, opening.start()), opening.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "lineno", number)
            raise Unreadable(f"line {at} is not valid JSON ({_cause(error)}); mend it") from None
        yield number, value


def _array(value: Any, note: Note) -> list[Any]:
    if isinstance(value, list):
        return value
    arrays = dict(_arrays(value, ""))
    if not arrays:
        raise Unreadable(f"it has no records, since it holds no array of objects; {_SHAPE}")
    if len(arrays) > 1:
        names = ", ".join(map(repr, islice(arrays, 5)))
        raise Unreadable(f"it holds several arrays of objects ({names}); save one on its own")
    [(name, array)] = arrays.items()
    note(f"the records are those under {name!r}, and nothing else in it was read")
    return array


def _arrays(value: Any, path: str) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _arrays(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield path, value


def _record(number: int, value: Any) -> Record:
    if isinstance(value, dict):
        return Record(number, value)
    return Record(number, {}, None, 'not a JSON object; write it like {"text": "..."}')


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return "nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
