"""From the rows of a text file or a sheet to records, with a note on each that is left out."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from fanout.documents.records import margins
from fanout.documents.records.margins import Head, Row, texts
from fanout.documents.records.record import Note, Record, distinct, unnamed

_SHOWN = 60  # characters of a row, in a note


class Tally:
    """Rows of which one thing is to be said, once, however many they are."""

    def __init__(self) -> None:
        self._first: list[int] = []
        self._count = 0

    def add(self, number: int) -> None:
        self._count += 1
        if self._count <= 3:
            self._first.append(number)

    def tell(self, note: Note, what: str, noun: str) -> None:
        if self._count:
            more = f" and {self._count - 3:,} more" if self._count > 3 else ""
            listed = ", ".join(map(str, self._first))
            note(f"{what} ({noun}{'s' * (self._count > 1)} {listed}{more})")


def records(
    rows: Iterable[Row], note: Note, *, delimited: bool = False, sheet: str | None = None
) -> Iterator[Record]:
    """In `delimited` text, a row with too many cells has probably slipped, and is not trusted."""
    rows, noun = margins.filled(rows), "line" if delimited else "row"
    head = margins.head_of(rows)
    if not head.body:
        return
    _tell_of(head, noun, note, delimited=delimited)
    columns = _Columns(head, note, empty="" if delimited else None)
    width = len(columns.names)
    header = head.header[1] if head.header and width > 1 else None
    short, repeats = Tally(), Tally()
    for number, cells in _without_foot(chain(head.body, rows), width, noun, note):
        if cells == header:
            repeats.add(number)
            continue
        problem = None
        if delimited and len(cells) != width:
            if len(cells) < columns.last_named:
                short.add(number)
            elif "".join(cells[width:]).strip():
                problem = (
                    f"it has {len(cells)} cells under a header of {width}; "
                    "put quotation marks around any cell that holds the separator"
                )
            cells = cells[:width]
        yield Record(number, columns.values(cells), sheet, problem)
    if columns.made_up and head.header:
        note(f"cells under no name in the header were read as {', '.join(columns.made_up)}")
    short.tell(note, "rows with too few cells were filled up with empty ones", noun)
    repeats.tell(note, "repeats of the header were skipped", noun)


class _Columns:
    """A column with no name is only in the records that have something in it."""

    def __init__(self, head: Head, note: Note, *, empty: str | None) -> None:
        given, widths = head.names, [len(cells) for _, cells in head.body]
        if not given:
            given = [""] * max(widths)
        elif len(widths) > 1:  # what every row has is a column, whatever the header says
            given += [""] * (min(widths) - len(given))
        self.names = distinct((name or unnamed(place) for place, name in enumerate(given)), note)
        self.last_named = max((place for place, name in enumerate(given, 1) if name), default=0)
        self.made_up: dict[str, None] = {}
        """The names that were needed for columns that have none."""
        self._nameless = [name for name, text in zip(self.names, given, strict=True) if not text]
        self._empty = empty

    def values(self, cells: Sequence[Any]) -> dict[str, Any]:
        if len(cells) > len(self.names):
            known = len(self.names)
            self.names = distinct([*self.names, *map(unnamed, range(known, len(cells)))])
            self._nameless += self.names[known:]
        values = dict(zip(self.names, cells, strict=False))
        if len(cells) < len(self.names):
            values |= dict.fromkeys(self.names[len(cells) :], self._empty)
        for name in self._nameless:
            if values[name] in (None, ""):
                del values[name]
            else:
                self.made_up[name] = None
        return values


def _without_foot(rows: Iterable[Row], width: int, noun: str, note: Note) -> Iterator[Row]:
    held: deque[Row] = deque()
    for row in rows:
        held.append(row)
        if len(held) > margins.CLOSING_ROWS:
            yield held.popleft()
    closing = list(held)
    end = len(closing) - margins.foot_of(closing, width)
    yield from closing[:end]
    _tell_of_skipped(closing[end:], "what stands below the table", noun, note)
    if margins.is_total(texts(last := closing[end - 1])):
        note(f"{noun} {last[0]} looks like a total, but was read as a record; delete it if it is")


def _tell_of(head: Head, noun: str, note: Note, *, delimited: bool) -> None:
    _tell_of_skipped(head.titles, "what stands above the table", noun, note)
    if head.header is None:
        note(f"it seems to have no header, so its columns are {unnamed(0)} and so on")
        return
    if head.reads_like_a_record:
        note(f"{noun} {head.header[0]} was taken for the header; if it is a record, add a header")
    if delimited and all(any(texts(row)[len(head.names) :]) for row in head.body):
        note(
            "its rows have more cells than its header has names, and the last were left without; "
            "if it is the first column that has no name, give it one"
        )
    if head.units:
        _tell_of_skipped([head.units], "a row of units or dashes", noun, note)
    elif head.goes_on:
        what = f"{noun} {head.body[0][0]} looks like more of the header"
        note(f"{what}, but was read as a record; delete it if it is")


def _tell_of_skipped(rows: Sequence[Row], what: str, noun: str, note: Note) -> None:
    if rows:
        skipped = Tally()
        for number, _ in rows:
            skipped.add(number)
        words = " ".join(filter(None, texts(rows[0])))
        shown = words if len(words) <= _SHOWN else f"{words[:_SHOWN]}…"
        skipped.tell(note, f"{what} was skipped: {shown!r}", noun)
