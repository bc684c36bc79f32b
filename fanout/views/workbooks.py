"""XLSX for spreadsheets, in which text stays text and nothing is lost to Excel's limits."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from fanout.records.errors import InputError
from fanout.records.text import counted
from fanout.views.files import replacing

# Excel's limits.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_MAX_TITLE = 31
_MAX_DIGITS = 15

_PIECE = 32_000  # of a long cell, which leaves room to say where it goes on
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # a spreadsheet would show "_x0041_" as "A"
_NOT_IN_TITLE = re.compile(r"[][\\/*?:\x00-\x1f\ud800-\udfff\ufffe\uffff]|^'|'$")
_BOLD = Font(name="Calibri", size=11, bold=True)


def write_workbook(
    path: Path, sheets: Mapping[str, tuple[Sequence[str], Iterable[Sequence[Any]]]]
) -> list[str]:
    """Write each sheet's header and rows. Gives a note for each thing that had to change for Excel.

    Rows are written as they come, and the file takes its name only once it is complete.
    """
    with replacing(path) as file, contextlib.closing(_Book(list(sheets))) as book:
        for name, (header, rows) in sheets.items():
            book.add(name, header, rows)
        return book.save(file.buffer)


class _Table:
    """A header and its rows, on as many sheets as they need."""

    def __init__(self, name: str, header: Sequence[str]) -> None:
        self.name, self.header = name, header
        self.sheets: list[Any] = []
        self.row = _MAX_ROWS
        """The last that was written, on the last sheet."""


class _Book:
    def __init__(self, names: Sequence[str]) -> None:
        self._book = Workbook(write_only=True)
        self._wanted = {name.lower() for name in names}
        self._tables: list[_Table] = []
        self._rest = _Table("long cells", ["sheet", "cell", "part", "text"])
        self._long = self._illegal = 0

    def add(self, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        if len(header) > _MAX_COLUMNS:
            raise InputError(f"a sheet holds at most {_MAX_COLUMNS:,} columns; write JSON Lines")
        table = _Table(name, header)
        self._tables.append(table)
        self._turn(table)
        for row in rows:
            self._append(table, row)

    def save(self, file: Any) -> list[str]:
        for sheet in self._rest.sheets:
            self._book.move_sheet(sheet.title, len(self._book.sheetnames))
        self._book.save(file)
        return list(self._notes())

    def close(self) -> None:
        """Finish the sheets that an error left open."""
        for sheet in self._book.worksheets:
            if not sheet.closed:
                sheet.close()

    def _notes(self) -> Iterator[str]:
        for table in self._tables:
            first, *later = (repr(sheet.title) for sheet in table.sheets)
            if first != repr(table.name):
                yield f"the sheet {table.name!r} is named {first}, as Excel refuses that name"
            if later:
                yield f"{first} has more rows than a sheet holds; they go on in {', '.join(later)}"
        if self._long:
            yield (
                f"{counted(self._long, 'cell')} held more than Excel's {_MAX_CHARACTERS:,} "
                f"characters; the rest is in the sheet {self._rest.sheets[0].title!r}"
            )
        if self._illegal:
            yield (
                f"{counted(self._illegal, 'cell')} held characters that a workbook cannot; "
                "they are written out as escapes, such as \\x1b"
            )

    def _turn(self, table: _Table) -> None:
        """Start the table's next sheet."""
        sheet = self._book.create_sheet(self._title(table))
        sheet.freeze_panes = "A2"
        for column, name in enumerate(table.header, 1):
            sheet.column_dimensions[get_column_letter(column)].width = min(len(name), 40) + 10
        table.sheets.append(sheet)
        table.row = 0
        self._append(table, table.header)

    def _title(self, table: _Table) -> str:
        taken = {"history", *map(str.lower, self._book.sheetnames)}  # Excel keeps that one
        if table.sheets or table is self._rest:
            taken |= self._wanted
        ends = (f" {number}" * (number > 1) for number in count(1))
        name = table.name or "sheet"
        titles = (_NOT_IN_TITLE.sub("_", name[: _MAX_TITLE - len(end)] + end) for end in ends)
        return next(title for title in titles if title.lower() not in taken)

    def _append(self, table: _Table, row: Sequence[Any]) -> None:
        if table.row == _MAX_ROWS:
            self._turn(table)
        table.row += 1
        cells = [self._cell(table, column, value) for column, value in enumerate(row, 1)]
        table.sheets[-1].append(cells)

    def _cell(self, table: _Table, column: int, value: Any) -> Any:
        if value is None or isinstance(value, bool) or _is_held_exactly(value):
            return value
        text, illegal = _ILLEGAL.subn(lambda found: ascii(found[0])[1:-1], _text(value))
        self._illegal += bool(illegal)
        if _length(text) > _MAX_CHARACTERS:
            text = self._spill(text, table.sheets[-1].title, get_column_letter(column), table.row)
        cell = WriteOnlyCell(table.sheets[-1], _escaped(text))
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        if text.startswith(("=", "+", "-", "@")):
            cell.quotePrefix = True  # so that editing the cell does not make it one either
        if table.row == 1:
            cell.font = _BOLD
        return cell if text else None

    def _spill(self, text: str, sheet: str, column: str, row: int) -> str:
        """The start of a long text. The rest goes to a sheet of its own."""
        first, *rest = _pieces(text)
        for part, piece in enumerate(rest, 2):
            self._append(self._rest, [sheet, f"{column}{row}", part, piece])
        self._long += 1
        return f"{first}\n[goes on in the sheet {self._rest.sheets[0].title!r}]"


def _is_held_exactly(value: object) -> bool:
    """Whether it is a number that a spreadsheet will not round, as it would a long id."""
    if isinstance(value, float):
        return abs(value) < 1e308
    if not isinstance(value, int | Decimal):
        return False
    number = Decimal(value)
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    return number.is_finite() and len(digits) <= _MAX_DIGITS and -300 < number.adjusted() < 15


def _text(value: object) -> str:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _escaped(text: str) -> str:
    return _ESCAPE.sub("_x005F_", text) if "_x" in text else text


def _length(text: str) -> int:
    """As it is stored, and as Excel counts: an emoji is two characters."""
    return len(_escaped(text).encode("utf-16-le")) // 2


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        size = _PIECE
        while _length(text[start : start + size]) > _PIECE:
            size //= 2
        yield text[start : start + size]
        start += size
