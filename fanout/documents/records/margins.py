"""What surrounds a table's records: titles and a header above, a total and remarks below.

These are guesses from a few rows, and each errs towards keeping a row.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from fanout.documents.extracts import line

Row = tuple[int, Sequence[Any]]
"""Its number, and its cells."""

OPENING_ROWS, CLOSING_ROWS = 50, 8

_FIGURE = re.compile(r"[-+($£€ ]*\d[\d\W]*(?:T[\d\W]+Z?)?|[A-Z]{1,5}[-_]?\d{3,}")
_PERIOD = re.compile(r"(?:FY)?(?:19|20)\d\d(?:[-/]\d\d)?")  # these can name a column
_WORD = re.compile(r"[^\W\d]+")
_NAME = re.compile(r"\S{1,30}(?: \S{1,30}){0,2}")
_UNIT = re.compile(r"[$£¥€%]|[(\[][^\d]{1,12}[)\]]")
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|summe|sum|gesamt|totaal|合計|合计):?", re.I)
_MISSING = re.compile(r"#?n/?a|nan|none|null|unknown|tbd|\W+", re.I)
_RULE = re.compile(r":?-{2,}:?")
_MOST_TITLES = 20


@dataclass(frozen=True, slots=True)
class Head:
    titles: Sequence[Row]
    header: Row | None
    """None if the table starts with a record."""
    units: Row | None
    """A row of units or of dashes, under the header."""
    body: Sequence[Row]
    """The first records."""

    @property
    def names(self) -> list[str]:
        """With accents joined to their letters, as they are when a user types a name."""
        given = texts(self.header) if self.header else []
        return [unicodedata.normalize("NFC", name) for name in given]

    @property
    def reads_like_a_record(self) -> bool:
        return any(name.count(" ") > 3 for name in self.names) and not any(
            map(_WORD.fullmatch, self.names)
        )

    @property
    def has_figures(self) -> bool:
        return any(_is_figure(text) for row in self.body[:1] for text in texts(row))

    @property
    def goes_on(self) -> bool:
        """Whether the first record has words in each column in which the next have figures."""
        first, *below = map(texts, self.body)
        return len(below) > 1 and _has_words_over_figures(first, below)


def texts(row: Row) -> list[str]:
    return ["" if cell is None else line(str(cell)) for cell in row[1]]


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        for cell in row[1]:
            if cell is not None and (not isinstance(cell, str) or cell.strip()):
                yield row
                break


def head_of(rows: Iterable[Row]) -> Head:
    """Takes the first few of these rows, none of which may be empty."""
    opening = list(islice(rows, OPENING_ROWS))
    if not opening:
        return Head((), None, None, ())
    cells = list(map(texts, opening))
    start = _start(cells, [_apart(*pair) for pair in pairwise(opening)])
    if _is_record(cells[start], cells[start + 1 :]):
        return Head(opening[:start], None, None, opening[start:])
    header, *body = opening[start:]
    units = len(body) > 1 and _is_units(cells[start + 1], cells[start + 2 :])
    return Head(opening[:start], header, body[0] if units else None, body[units:])


def foot_of(closing: Sequence[Row], columns: int) -> int:
    """How many of a table's last rows are remarks or a total."""
    cells = list(map(texts, closing))
    last = max((n for n, row in enumerate(cells) if any(row[1:]) or not row[0]), default=-1)
    gaps = [_apart(*pair) for pair in pairwise(closing)]
    end = len(cells)
    if columns > 1 and 0 <= last < end - 1:  # the rows after it have a first cell and no other
        set_off = gaps[last] and sum(gaps[:last]) * 2 <= last
        if set_off or not any(map(str.isalnum, "".join(row[0] for row in cells[last + 1 :]))):
            end = last + 1
    if end > 1 and is_total(cells[end - 1]) and _count(cells[end - 1]) < _count(cells[end - 2]):
        end -= 1
    return len(cells) - end


def is_total(row: list[str]) -> bool:
    label, *rest = [*filter(None, row)] or [""]
    return bool(_TOTAL.fullmatch(label) and rest) and all(map(_is_figure, rest))


def _apart(above: Row, below: Row) -> bool:
    """Whether an empty row lies between. In a text file, one row can take several lines."""
    return below[0] - above[0] > 1 + sum(str(cell).count("\n") for cell in above[1])


def _start(rows: list[list[str]], gaps: list[bool]) -> int:
    """The place of the first row that is no title."""
    # The fullest row may be a ragged one, so it sets the standard only if it could be the header.
    fullest = max(rows, key=_count)
    named = all(_NAME.fullmatch(cell) and not _is_figure(cell) for cell in fullest)
    usual = _count(fullest) if named else sorted(map(_count, rows))[-2:][0]
    if usual == 1:
        return _start_of_column(rows, gaps)
    full = next(n for n, row in enumerate(rows) if _count(row) >= usual)
    if 0 < full <= _MOST_TITLES and _is_plainly_names(rows[full], rows[full + 1 :]):
        return full
    place = 0
    while place < len(rows) - 1:
        apart = gaps[place] and not all(gaps[place:][:4])
        if not _is_title(rows[place], rows[place + 1], usual, apart):
            break
        place += 1
    if place > _MOST_TITLES:
        return 0
    if place and _is_record(rows[place], rows[place + 1 :]):
        # A header with few names is more likely than a table with none.
        return next((n for n in reversed(range(place)) if _count(rows[n]) > 1), place)
    return place


def _start_of_column(rows: list[list[str]], gaps: list[bool]) -> int:
    """A single column's name is the one bare word near the top, or the word under the one gap."""
    words = [n for n, row in enumerate(rows) if _WORD.fullmatch(" ".join(row).strip())]
    early = [n for n in words if n < min(4, len(rows) - 1)]
    under_gap = [n for n in early if n and gaps[n - 1]]
    if under_gap and sum(gaps) == 1 and (words[0] or len(words) == 2):
        return under_gap[0]
    return early[0] if early and len(words) == 1 else 0


def _is_title(row: list[str], following: list[str], usual: int, apart: bool) -> bool:
    count, first = _count(row), next(filter(None, row), "")
    if first.startswith(("# ", "##", "//")) and not first.startswith("# of"):
        return count < usual or len(row) != len(following) or following[0].startswith("#")
    figures = any(_is_figure(cell) and not _PERIOD.fullmatch(cell) for cell in row)
    if count >= usual:
        return apart and (first.endswith(":") or (figures and not any(map(_is_figure, following))))
    if not row[0] and following[0] and count == usual - 1:  # over an index, which has no name
        return False
    fuller = _count(following) > count
    return count * 2 <= usual or first.endswith(":") or figures or (apart and fuller)


def _is_plainly_names(row: list[str], below: list[list[str]]) -> bool:
    """Whether it is all short names, one of them over a column of figures."""
    names = all(_NAME.fullmatch(cell) and _WORD.match(cell) for cell in row if cell)
    return names and len(below) > 1 and _has_words_over_figures(row, below)


def _has_words_over_figures(row: list[str], below: list[list[str]]) -> bool:
    cells = [cell for cell in _over_figures(row, below) if not _MISSING.fullmatch(cell)]
    return bool(cells) and not any(map(_is_figure, row))


def _is_record(row: list[str], below: list[list[str]]) -> bool:
    """Whether it has figures where the rows below do, and no word over any column of them."""
    if len(row) > 1 and row == [str(place) for place in range(len(row))]:  # a data frame's names
        return False
    cells = _over_figures(row, below)
    return all(map(_is_figure, cells)) and not all(map(_PERIOD.fullmatch, cells))


def _is_units(row: list[str], below: list[list[str]]) -> bool:
    if all(map(_RULE.fullmatch, filter(None, row))):
        return True
    return len(_over_figures(row, below)) == _count(row) and all(
        map(_UNIT.fullmatch, filter(None, row))
    )


def _over_figures(row: list[str], below: list[list[str]]) -> list[str]:
    """The row's cells in the columns that mostly hold figures."""
    columns = ([each[n] for each in below if n < len(each) and each[n]] for n in range(len(row)))
    return [
        cell
        for cell, column in zip(row, columns, strict=True)
        if cell and sum(map(_is_figure, column)) * 2 > len(column)
    ]


def _is_figure(text: str) -> bool:
    """A number, a date or a code."""
    return len(text) < 40 and bool(_FIGURE.fullmatch(text))


def _count(row: list[str]) -> int:
    return sum(map(bool, row))
