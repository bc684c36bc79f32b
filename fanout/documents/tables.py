"""Finding the tables in a text, and the rows that head each one."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

_DELIMITERS = "\t;,|"
_OPENING_ROWS = 30
_OPENING_CHARACTERS = 16384
_CAPTION = 200  # characters

_RULE = r" *\|? *:?-+:? *(?:\| *:?-+:? *)*\|? *"
_PIPED = re.compile(
    rf"^(?: {{0,3}}\|.*+(?:\n {{0,3}}\|.*+)++|(?=.*\|).*+\n(?=.*\|){_RULE}(?:\n(?=.*\|).*+)++)\n?",
    re.M,
)
_PIPE = re.compile(r"(?<!\\)\|")
_FIGURE = re.compile(r"[^\d]{0,4}\d[\d\W]*\w{0,3}\W?")
_PERIOD = re.compile(r"\D{0,4}(?:(?:19|20)\d\d\b.*)|[^\W\d].*")  # "2024", "Q1": these can head
_NAMED = re.compile(r"#|(?:Table|Tab\.|Tabelle|Tableau|Tabla|Exhibit|Schedule) ")

Row = Sequence[str]


@dataclass(frozen=True, slots=True)
class Table:
    """Offsets in the text. Rows of data run from `body` to `end`."""

    start: int
    """Of the caption and any title rows."""
    header: int
    """Of the row that names the columns. Equal to `body` if there is none."""
    body: int
    end: int


def sniff(text: str, *, declared: bool) -> str:
    """The delimiter of a table such as CSV, or "". Unless it is `declared` one, doubt says no."""
    best, most = "," if declared else "", (0.0, 0)
    for delimiter in _DELIMITERS:
        if not (declared or _opens_with_names(text, delimiter)):
            continue
        lines = one_line_each(text[:_OPENING_CHARACTERS], delimiter).split("\n", _OPENING_ROWS)
        widths = [len(_cells(line, delimiter)) for line in lines[:-1] if line]
        width = max(widths, key=widths.count, default=0)
        if width < 2:
            continue
        even = widths.count(width) / len(widths)
        if (declared or (even == 1 and len(widths) > 4)) and (round(even, 1), width) > most:
            best, most = delimiter, (round(even, 1), width)
    return best


def _opens_with_names(text: str, delimiter: str) -> bool:
    """Prose puts a space after its commas, and a log has no names over its columns."""
    names = text[: text.find("\n", 0, _OPENING_CHARACTERS) + 1].split(delimiter)
    return len(names) > 1 and all(n[:1].strip() and not _FIGURE.fullmatch(n) for n in names)


def one_line_each(text: str, delimiter: str) -> str:
    """The text with the line ends inside quoted cells disguised, so that each row is one line."""
    if not delimiter or '"' not in text:
        return text
    between = re.escape(delimiter)
    quoted = rf'(?:^|(?<={between})) ?"(?:[^"]++|"")*+" *(?={between}|$)'
    return re.sub(quoted, lambda cell: cell[0].replace("\n", "\r"), text, flags=re.M)


def find(text: str, delimiter: str) -> Iterator[Table]:
    """The tables in a text that has one line for each row."""
    if delimiter:
        yield _table(text, 0, 0, len(text), delimiter)
        return
    floor = 0
    for match in _PIPED.finditer(text) if "|" in text else ():
        yield _table(text, _caption(text, floor, match.start()), *match.span(), "")
        floor = match.end()


def names_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is a header. It is taken for one unless it holds figures as those below do."""
    figures = [n for n, cell in enumerate(row) if _FIGURE.fullmatch(cell.strip())]
    if all(_PERIOD.fullmatch(row[n].strip()) for n in figures) and len(figures) != 1:
        return True
    counted = _figure_columns(below)
    worded = [n for n, cell in enumerate(row) if cell.strip() and n not in figures]
    return bool(counted.intersection(worded)) or not counted.intersection(figures)


def has_figures(row: Iterable[str]) -> bool:
    return any(_FIGURE.fullmatch(cell.strip()) for cell in row)


def _figure_columns(rows: Sequence[Row]) -> set[int]:
    balance: dict[int, int] = {}
    for row in rows:
        for n, cell in enumerate(map(str.strip, row)):
            if cell:
                balance[n] = balance.get(n, 0) + (1 if _FIGURE.fullmatch(cell) else -1)
    return {n for n, surplus in balance.items() if surplus > 0}


def _table(text: str, caption: int, start: int, end: int, delimiter: str) -> Table:
    lines = [m[0] for m in islice(re.compile(".*\n?").finditer(text, start, end), _OPENING_ROWS)]
    offsets = list(accumulate(map(len, lines), initial=start))
    first, last = _header_rows([_cells(line.rstrip("\n"), delimiter) for line in lines])
    return Table(caption, offsets[first], offsets[last], end)


def _header_rows(rows: Sequence[Row]) -> tuple[int, int]:
    """The range of rows that name the columns. Sparser rows above them are titles."""
    if len(rows) > 1 and rows[1] and all(re.fullmatch(" *:?-+:? *", cell) for cell in rows[1]):
        return 0, 2
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    first = next((n for n, count in enumerate(filled) if count * 2 > max(filled)), 0)
    below = rows[first + 1 :]
    if not names_columns(rows[first], below):
        return first, first
    # Under a header with merged cells, further rows tell their columns apart.
    last, width = first + 1, max(map(len, rows))
    while last < len(rows) and filled[last - 1] < width and filled[last] > 1:
        if has_figures(rows[last]) or not _figure_columns(rows[last + 1 :]):
            break
        last += 1
    return first, last


def _cells(line: str, delimiter: str) -> Row:
    if not delimiter:
        return [cell.strip() for cell in _PIPE.split(line.strip().removeprefix("|").rstrip("|"))]
    return next(csv.reader([line[:_OPENING_CHARACTERS].replace("\r", " ")], delimiter=delimiter))


def _caption(text: str, floor: int, start: int) -> int:
    """Where the line just above a table starts, if it names the table. Otherwise `start`."""
    reach = max(floor, start - _CAPTION)
    above = text[reach:start].removesuffix("\n").removesuffix("\n")
    line = above.rpartition("\n")[2]
    begin = reach + len(above) - len(line)
    whole = begin == floor or text[begin - 1] == "\n"
    names = _NAMED.match(line) or not line.endswith((".", "!", "?", "。"))
    return begin if whole and names and line.strip() else start
