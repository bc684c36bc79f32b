"""CSV and its kin, with whatever separator, and with quotation marks that may be wrong.

Left to itself, a CSV parser lets one stray quotation mark swallow the rows after it. So it is made
strict here, and a row that it refuses is read again by looser rules, which reach no further than
they must.
"""

from __future__ import annotations

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from fanout.documents import limits
from fanout.documents.extracts import Unreadable
from fanout.documents.records import grids, margins
from fanout.documents.records.lines import lines_of
from fanout.documents.records.record import Note, Record

_SEPARATORS = ",\t;|"
_NONE = "\0"  # no line holds one
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.I)
_MARKUP = re.compile(r"\s*<(?:\?xml|!doctype|html|table|meta)\b", re.I)
_OPENING_LINES = 1000
_LONGEST_MENDED = 200  # lines


def read(path: Path, note: Note) -> Iterator[Record]:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_TEXT_CHARACTERS))
    lines = lines_of(path, note)
    opening = list(islice(lines, _OPENING_LINES))
    if opening and _MARKUP.match(opening[0]):
        raise Unreadable("it is a web page or XML; open it in a spreadsheet, and save it as XLSX")
    usual = "\t" if path.suffix.lower() in (".tsv", ".tab") else ","
    if opening and (declared := _DECLARED.fullmatch(opening[0])):
        separator, opening[0] = declared[1], "\n"
    else:
        separator = _separator(opening, usual)
    header = _head(opening, separator).header
    padded = header is not None and _is_padded(header[1])
    rows = _Rows(chain(opening, lines), separator, padded=padded)
    yield from grids.records(rows, note, delimited=True)
    what = "quotation marks that do not pair up were read as part of the text"
    rows.mended.tell(note, what, "line")
    what = "lines that look like rows were read as one, since quotation marks join them"
    rows.joined.tell(note, what, "line")


def _head(opening: list[str], separator: str) -> margins.Head:
    return margins.head_of(margins.filled(_Rows(opening, separator)))


def _is_padded(cells: Iterable[str]) -> bool:
    """Whether a space follows each separator."""
    later = list(cells)[1:]
    return bool(later) and all(cell.startswith(" ") for cell in later)


def _separator(opening: list[str], usual: str) -> str:
    """The one that gives the header and the rows under it the same number of cells."""
    fits = {each: _fit(_head(opening, each)) for each in usual + _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] else _NONE


def _fit(head: margins.Head) -> tuple[float, ...]:
    """How much like a table the rows are, as a key to sort by. Empty if they have one column."""
    first, *below = [cells for _, cells in filter(None, [head.header, *head.body])] or [[]]
    if len(first) < 2:
        return ()
    widths = Counter(map(len, below or [first]))
    width, count = widths.most_common(1)[0]
    even = count / widths.total() * (1 if width == len(first) else 0.5 if width > 1 else 0.1)
    prose = _is_padded(first)
    if head.titles and prose and any(cell.strip().count(" ") > 3 for cell in first):
        return ()  # a single column's name, and then sentences with commas in them
    if head.titles and len(head.titles[0][1]) == 1:
        if even < 0.6 or (prose and not head.has_figures):
            return ()
        if head.header is None:  # more likely, what was taken for a title is the header
            even /= 2
    elif width == 1 and prose:  # a title with a comma in it, over a single column
        return ()
    return round(even, 1), not prose, -len(head.titles), len(first)


class _Rows:
    """Each row with the line that it starts on."""

    def __init__(self, lines: Iterable[str], separator: str, *, padded: bool = False) -> None:
        self.mended, self.joined = grids.Tally(), grids.Tally()
        self._lines, self._separator, self._padded = iter(lines), separator, padded
        self._taken: list[str] = []
        self._returned: deque[str] = deque()
        edge = re.escape(separator)
        self._cell = re.compile(
            rf' *"((?>""|\\"(?!{edge}|\Z)|.)*?)" *(?={edge}|\Z)|[^{edge}\n]*', re.S
        )

    def __iter__(self) -> Iterator[margins.Row]:
        number, width, taken = 1, 0, self._taken
        while True:
            reader = csv.reader(
                self._feed(), delimiter=self._separator, skipinitialspace=self._padded, strict=True
            )
            try:
                for cells in reader:
                    if len(taken) > 1 and self._could_be_rows(len(cells)):
                        self.joined.add(number)
                    yield number, cells
                    number += len(taken)
                    width = len(cells) or width
                    taken.clear()
                return
            except csv.Error:
                cells, count = self._loosely(width)
                self.mended.add(number)
                yield number, cells
                number += count
                self._returned.extendleft(reversed(taken[count:]))
                taken.clear()

    def _could_be_rows(self, width: int) -> bool:
        """Many programs write tabs between cells and never quote, so a mark may be mere text."""
        tabs = (line.count("\t") for line in self._taken if not line.startswith("\t"))
        return self._separator == "\t" and list(tabs) == [width - 1] * len(self._taken)

    def _feed(self) -> Iterator[str]:
        while self._returned:
            self._taken.append(self._returned.popleft())
            yield self._taken[-1]
        for line in self._lines:
            self._taken.append(line)
            yield line

    def _loosely(self, width: int) -> tuple[list[str], int]:
        """The cells of a row with wrong quotation marks, and how many lines it takes."""
        taken = self._taken
        deque(islice(self._feed(), max(0, _LONGEST_MENDED - len(taken))), maxlen=0)
        alone, still_open = self._split(taken[0])
        if still_open:
            for count in range(2, min(len(taken), _LONGEST_MENDED) + 1):
                if len(alone) == width == len(self._split(taken[count - 1])[0]):
                    break  # both are rows as they stand
                cells, still_open = self._split("".join(taken[:count]))
                if not still_open and len(cells) == width:
                    return cells, count
        elif len(alone) != width == len(bare := taken[0].rstrip("\n").split(self._separator)):
            return bare, 1
        return alone, 1

    def _split(self, text: str) -> tuple[list[str], bool]:
        """A quoted cell ends only at a mark before a separator. Also says if one never does."""
        text, cells, at, still_open = text.removesuffix("\n"), [], 0, False
        while at <= len(text) and (cell := self._cell.match(text, at)):
            if cell[1] is None:
                still_open |= cell[0].startswith('"') and cell[0].count('"') % 2 == 1
            cells.append(cell[0] if cell[1] is None else re.sub(r'["\\]"', '"', cell[1]))
            at = cell.end() + 1
        return cells, still_open
