"""The cells of XLSX, XLS and ODS sheets, as values.

A number stays one unless its format says more than its digits do. Then it is the text that the
sheet shows: a date, a code with leading zeros, an amount with its currency.
"""

from __future__ import annotations

import functools
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fanout.documents.extracts import Unreadable, clean
from fanout.documents.formats.compound import LOCKED, require_readable
from fanout.documents.formats.office import xlsx
from fanout.documents.formats.office.package import Part, reference
from fanout.documents.markup import figures
from fanout.documents.markup.sheets import Area
from fanout.documents.records.grids import Tally
from fanout.documents.records.margins import Row
from fanout.documents.records.record import Note
from fanout.documents.trees import Element, attributes, integer, name, outermost, value, words
from fanout.documents.zips import Zip

_NO_WORKBOOK = "it is not a workbook; save the table as XLSX or CSV"
_ON = ("1", "true")
_COLUMNS, _ROWS = 16384, 1 << 20
_VALUE = re.compile(rb"</(?:\w+:)?(?:v|is)>")
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")
_DATED = re.compile(r"^(\d{4}-\d\d-\d\d) ")


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    hidden: bool
    size: int
    """About how many cells are filled."""
    merges: Sequence[Area]
    rows: Callable[[Note], Iterator[Row]]


def of(data: bytes) -> Iterator[Sheet]:
    if not data.startswith(b"PK"):
        return _xls(data)
    archive = Zip(data)
    if "content.xml" in archive:
        return _ods(archive)
    main = Part(archive).first("officeDocument")
    if main is None or main.name.endswith(".bin") or name(main.root) != "workbook":
        raise Unreadable(_NO_WORKBOOK)
    return _xlsx(main)


def _number(number: float, code: str, from_1904: bool) -> object:
    if isinstance(number, float):
        number = float(f"{number:.15g}")  # all that a spreadsheet shows: 0.1 + 0.2 is 0.3 there
        number = int(number) if number.is_integer() and abs(number) < 1e15 else number
    if code in ("", "General"):
        return number
    shown = figures.number(number, code, from_1904=from_1904)
    bare = shown in (str(number), f"{number:.15g}") or shown.startswith("[")
    return number if bare else _DATED.sub(r"\1T", shown)


def _tell_of_hidden(rows: Tally, note: Note) -> None:
    rows.tell(note, "rows that are hidden or filtered out were read like the rest", "row")


def _xlsx(main: Part) -> Iterator[Sheet]:
    book = xlsx.Book(main)
    for entry in main.root.iterfind("{*}sheets/{*}sheet"):
        title, part = entry.get("name", ""), main.target(reference(entry))
        if part is None:
            raise Unreadable(f"sheet {title!r} is damaged; save the file again from its source")
        hidden = entry.get("state", "visible") != "visible"
        yield Sheet(title, hidden, *_survey(part), functools.partial(_xlsx_rows, book, part))


def _survey(part: Part) -> tuple[int, list[Area]]:
    """Merges are listed after the rows, and a search finds them far sooner than a parser would."""
    size, merges, tail = 0, set(), b""
    with part.archive.open(part.name) as stream:
        while block := stream.read(1 << 20):
            size += len(_VALUE.findall(block))
            if b"mergeCell" in (text := tail + block):
                merges |= {m.groups() for m in _MERGE.finditer(text) if m.end() < len(text)}
            tail = block[-100:]
    column = xlsx.column_number
    return size, [(int(t), column(a.decode()), int(b), column(z.decode())) for a, t, z, b in merges]


def _xlsx_rows(book: xlsx.Book, part: Part, note: Note) -> Iterator[Row]:
    number, hidden, uncomputed = 0, Tally(), Tally()
    for row in xlsx.streamed(part, "row"):
        number = integer(row.get("r"), number + 1)
        cells: list[object] = []
        column, lacking = 0, False
        for cell in row:
            at = cell.get("r")
            column = xlsx.column_number(at.rstrip("0123456789")) if at else column + 1
            if not len(cell):
                continue
            if (found := _xlsx_value(book, cell)) is None:
                lacking |= cell[0].tag.endswith("f") and cell.get("t", "n") == "n"
            elif column <= _COLUMNS:
                cells += [None] * (column - len(cells))
                cells[column - 1] = found
        if lacking:
            uncomputed.add(number)
        if cells and row.get("hidden") in _ON:
            hidden.add(number)
        yield number, cells
    _tell_of_hidden(hidden, note)
    what = "formulas with no saved value were read as empty; open the workbook and save it again"
    uncomputed.tell(note, what, "row")


def _xlsx_value(book: xlsx.Book, cell: Element) -> object:
    kind, stored = cell.get("t", "n"), ""
    for part in cell:
        if part.tag.endswith("v"):
            stored = part.text or ""
        elif part.tag.endswith("is"):
            return _joined(xlsx.runs_of(part))
    if not stored:
        return None
    match kind:
        case "s":
            return _joined(book.strings[int(stored)])
        case "b":
            return stored in _ON
        case "d":
            return stored.removesuffix("Z").removesuffix("T00:00:00")
        case "n":
            code = book.formats.get(cell.get("s"), ("",))[0]
            whole = stored.removeprefix("-").isdigit()
            return _number(int(stored) if whole else float(stored), code, book.from_1904)
    return _joined(xlsx.unescaped(stored))


def _joined(runs: str | Sequence[tuple[str, object]]) -> str | None:
    return clean(runs if isinstance(runs, str) else "".join(text for text, _ in runs)) or None


def _xls(data: bytes) -> Iterator[Sheet]:
    require_readable(data)
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except xlrd.XLRDError as error:
        raise Unreadable(LOCKED if "encrypted" in str(error) else _NO_WORKBOOK) from None

    def read(cell: Any) -> object:
        match cell.ctype:
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code.get(cell.value, "#N/A")
            case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
                key = book.xf_list[cell.xf_index].format_key
                stored = book.format_map.get(key)
                code = (stored and stored.format_str) or figures.BUILT_IN.get(key, "")
                return _number(cell.value, code, bool(book.datemode))
        return _joined(cell.value)

    def rows(source: Any, note: Note) -> Iterator[Row]:
        hidden = Tally()
        for index in range(source.nrows):
            if getattr(source.rowinfo_map.get(index), "hidden", False):
                hidden.add(index + 1)
            yield index + 1, list(map(read, source.row(index)))
        _tell_of_hidden(hidden, note)

    for source in book.sheets():
        size = sum(cell != "" for n in range(source.nrows) for cell in source.row_values(n))
        merges = [(top + 1, left + 1, low, right) for top, low, left, right in source.merged_cells]
        hidden = bool(source.visibility)
        yield Sheet(source.name, hidden, size, merges, functools.partial(rows, source))


def _ods(archive: Zip) -> Iterator[Sheet]:
    manifest = "META-INF/manifest.xml"
    if manifest in archive and b"encryption-data" in archive.read(manifest):
        raise Unreadable(LOCKED)
    root = archive.xml("content.xml")
    body = root.find("{*}body/{*}spreadsheet")
    if body is None:
        raise Unreadable(_NO_WORKBOOK)
    unseen = {
        value(style, "", "name")
        for style in root.iterfind("{*}automatic-styles/{*}style")
        if value(style, "table-properties", "display") == "false"
    }
    for table in body.iterchildren("{*}table"):
        yield _ods_sheet(table, value(table, "", "style-name") in unseen)


def _ods_sheet(table: Element, unseen: bool) -> Sheet:
    found: list[Row] = []
    merges: list[Area] = []
    number, hidden = 1, Tally()
    for row in outermost(table, {"table-row"}, {"shapes"}):
        cells: list[object] = []
        column = 1
        for cell in row:
            given = attributes(cell)
            count = min(integer(given.get("number-columns-repeated"), 1), _COLUMNS - column + 1)
            down, across = (
                integer(given.get(f"number-{a}-spanned"), 1) for a in ("rows", "columns")
            )
            if down > 1 or across > 1:
                merges.append((number, column, number + down - 1, column + across - 1))
            if (content := _ods_value(cell, given)) is not None:
                cells += [None] * (column - 1 - len(cells)) + [content] * count
            column += count
        count = min(integer(value(row, "", "number-rows-repeated"), 1), _ROWS - number + 1)
        for each in range(number, number + count) if cells else ():
            found.append((each, cells))
            if value(row, "", "visibility") not in (None, "visible"):
                hidden.add(each)
        number += count

    def rows(note: Note) -> Iterator[Row]:
        yield from found
        _tell_of_hidden(hidden, note)

    size = sum(len(cells) for _, cells in found)
    return Sheet(value(table, "", "name") or "", unseen, size, merges, rows)


def _ods_value(cell: Element, given: dict[str, str]) -> object:
    shown = "\n".join(map(_ods_text, cell.iterchildren("{*}p")))
    if "date-value" in given:
        return given["date-value"].removesuffix("T00:00:00")
    if "boolean-value" in given:
        return given["boolean-value"] == "true"
    if shown in ("TRUE", "FALSE") and given.get("value") in ("0", "1"):  # a formula's result
        return shown == "TRUE"
    if given.get("value-type") == "float" and not re.match(r"0\d|.*[^-+\d\s.,'E()]", shown):
        return _number(float(given["value"]), "", False)
    return _joined(shown)


def _ods_text(element: Element) -> str:
    match name(element):
        case "s":
            return " " * min(integer(value(element, "", "c"), 1), _COLUMNS)
        case "tab":
            return "\t"
        case "line-break":
            return "\n"
    if not len(element):
        return words(element)
    return (element.text or "") + "".join(_ods_text(each) + (each.tail or "") for each in element)
