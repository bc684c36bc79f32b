"""From rows of cells to records: which row names the columns, and which rows are no records."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any

from fanout.documents.extracts import line
from fanout.documents.records.record import Note, Record, distinct, unnamed

Row = tuple[int, Sequence[Any]]
"""Its number, and its cells."""

OPENING_ROWS = 50
_FIGURE = re.compile(r"[-+($£€ ]*\d[\d\W]*(?:T[\d\W]+Z?)?")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d)?")  # these can name a column
_TOTAL = re.compile(r"(?:grand |sub)?totals?\b:?|sum(?:me)?:?|gesamt:?", re.I)
_LONGEST_NAME = 80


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


@dataclass(frozen=True, slots=True)
class Header:
    titles: Sequence[Row]
    row: Row | None
    """None if the table starts with a record."""

    @property
    def names(self) -> list[str]:
        return list(map(_text, self.row[1])) if self.row else []

    @property
    def height(self) -> int:
        return len(self.titles) + bool(self.row)


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        for cell in row[1]:
            if cell is not None and (not isinstance(cell, str) or cell.strip()):
                yield row
                break


def header_of(opening: Sequence[Row]) -> Header:
    """Given the first rows that are not empty."""
    texts = [list(map(_text, cells)) for _, cells in opening]
    if not texts:
        return Header((), None)
    # The fullest row may be a ragged one.
    usual = sorted(map(_count, texts))[-2:][0]
    gaps = [below[0] - above[0] > 1 for above, below in pairwise(opening)]
    place = 0
    while place < len(texts) - 1:
        apart = gaps[place] and not all(gaps[place:][:4])
        if not _is_title(texts[place], texts[place + 1], usual, apart):
            break
        place += 1
    if place and not _could_be_names(texts[place], texts[place + 1 :]):
        # A header with few names is more likely than a table with none.
        place = next((n for n in reversed(range(place)) if _count(texts[n]) > 1), place)
    named = not _is_record(texts[place], texts[place + 1 :])
    return Header(opening[:place], opening[place] if named else None)


def _is_title(row: list[str], following: list[str], usual: int, apart: bool) -> bool:
    count, first = _count(row), next(filter(None, row), "")
    if first.startswith(("# ", "##", "//")) and not first.startswith("# of"):
        return count < usual or len(row) != len(following) or following[0].startswith("#")
    if usual <= 1:
        return count == 1 and apart and " " in first and " " not in "".join(following)
    if count >= usual:
        return apart and first.endswith(":")
    if not row[0] and following[0] and count == usual - 1:  # over an index, which has no name
        return False
    labelled = first.endswith(":") or any(map(_is_figure, row))
    return count * 2 <= usual or labelled or (apart and _count(following) > count)


def _could_be_names(row: list[str], below: list[list[str]]) -> bool:
    return not _is_record(row, below) and min(map(len, filter(None, row))) <= _LONGEST_NAME


def _is_record(row: list[str], below: list[list[str]]) -> bool:
    """Whether it has figures where the rows below do, and no word over any column of them."""
    over_figures = []
    for place, cell in enumerate(row):
        column = [each[place] for each in below if place < len(each) and each[place]]
        if cell and sum(map(_is_figure, column)) * 2 > len(column):
            over_figures.append(cell)
    if row == [str(place) for place in range(len(row))] and len(row) > 1:  # a frame's own labels
        return False
    return all(map(_is_figure, over_figures)) and not all(map(_PERIOD.fullmatch, over_figures))


def _is_figure(text: str) -> bool:
    return len(text) < 40 and bool(_FIGURE.fullmatch(text))


def _count(row: list[str]) -> int:
    return sum(map(bool, row))


def _text(cell: Any) -> str:
    return "" if cell is None else line(str(cell))


def records(
    rows: Iterable[Row], note: Note, *, delimited: bool = False, sheet: str | None = None
) -> Iterator[Record]:
    """A column with no name is only in the records that have something in it.

    In `delimited` text, a row with too many cells has probably slipped, and is not trusted.
    """
    rows = filled(rows)
    opening = list(islice(rows, OPENING_ROWS))
    header = header_of(opening)
    noun, empty = ("line", "") if delimited else ("row", None)
    body = opening[header.height :]
    if not body:
        return
    _tell_of(header, noun, note)
    widths = [len(cells) for _, cells in body]
    given = header.names
    width = max(len(given), min(widths) if len(widths) > 1 else 0) if given else max(widths)
    given += [""] * (width - len(given))
    names = distinct((name or unnamed(place) for place, name in enumerate(given)), note)
    nameless = [name for name, text in zip(names, given, strict=True) if not text]
    needed = max((place + 1 for place, text in enumerate(given) if text), default=0)
    heading = header.row[1] if header.row and len(names) > 1 else None
    used, short, repeats = dict[str, None](), Tally(), Tally()
    for number, cells in chain(body, rows):
        if cells == heading:
            repeats.add(number)
            continue
        values, problem = dict(zip(names, cells, strict=False)), None
        if len(cells) < width:
            values |= dict.fromkeys(names[len(cells) :], empty)
            if delimited and len(cells) < needed:
                short.add(number)
        elif len(cells) > width:
            beyond = enumerate(cells[width:], width)
            extra = {unnamed(place): cell for place, cell in beyond if _text(cell)}
            if extra and delimited:
                problem = (
                    f"it has {len(cells)} cells under a header of {width}; "
                    "put quotation marks around any cell that holds the separator"
                )
            elif extra:
                extra = dict(zip(distinct([*names, *extra])[width:], extra.values(), strict=True))
                values |= extra
                used |= dict.fromkeys(extra)
        for name in nameless:
            if values[name] in (None, ""):
                del values[name]
            else:
                used[name] = None
        yield Record(number, values, sheet, problem)
    if used and header.row:
        note(f"cells under no name in the header were read as {', '.join(used)}")
    short.tell(note, "rows with too few cells were filled up with empty ones", noun)
    repeats.tell(note, "repeats of the header were skipped", noun)
    if _TOTAL.fullmatch(next(filter(None, map(_text, cells)), "")):
        note(
            f"{noun} {number} looks like a total, and was read as a record; delete it if it is one"
        )


def _tell_of(header: Header, noun: str, note: Note) -> None:
    titles = Tally()
    for number, _ in header.titles:
        titles.add(number)
    if header.titles:
        title = " ".join(filter(None, map(_text, header.titles[0][1])))
        titles.tell(note, f"what stands above the table was skipped: {title[:60]!r}", noun)
    if header.row is None:
        note(f"it seems to have no header, so its columns are {unnamed(0)} and so on")
