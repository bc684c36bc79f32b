"""Excel's format until 2007."""

from __future__ import annotations

import io
import struct
from collections import defaultdict
from itertools import pairwise
from typing import Any

import xlrd

from fanout.documents.extracts import Builder, Extracted, Gap, Unreadable, within
from fanout.documents.formats.compound import LOCKED
from fanout.documents.markup import figures, inline, symbols
from fanout.documents.markup.inline import Span, Style
from fanout.documents.markup.paint import WHITE, Paint, mixed
from fanout.documents.markup.sheets import UNAPPLIED, Sheet, margin

# The records' numbers, from Microsoft's [MS-XLS].
_END, _HEADER, _FOOTER, _NOTE, _PASSWORD = 0x000A, 0x0014, 0x0015, 0x001C, 0x002F
_RULE, _TEXT_OBJECT, _BEGIN, _CHART = 0x01B1, 0x01B6, 0x0809, 0x1002
_WORKSHEET = b"\x10\0"
_SHIFTS = {1: 1, 2: -1}
_AS_XLSX = "not read in .xls; save it as XLSX"

_Records = defaultdict[int, list[bytes]]


def read(stream: bytes) -> Extracted:
    others, sheets = _records(stream)
    if others[_PASSWORD]:
        raise Unreadable(LOCKED)
    book = xlrd.open_workbook(
        file_contents=stream, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    built = Builder()
    for number, source in enumerate(book.sheets()):
        records = sheets[number]
        sheet = _sheet(book, source, "" if records[_RULE] else WHITE)
        for printed in (*records[_HEADER], *records[_FOOTER]):
            sheet.drawn += margin(_string(book, printed))
        sheet.write(built)
        built.gaps += [(within(f"sheet {sheet.name}", what), why) for what, why in _gaps(records)]
    built.gaps += _gaps(others)
    return built.extract()


def _records(stream: bytes) -> tuple[_Records, defaultdict[int, _Records]]:
    """Those that xlrd passes over: outside the worksheets, and in each one by its number."""
    others: _Records = defaultdict(list)
    sheets = defaultdict[int, _Records](lambda: defaultdict(list))
    current, depth, at = others, 0, 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        body, at = stream[at + 4 : at + 4 + size], at + 4 + size
        if kind == _BEGIN and not depth:
            current = sheets[len(sheets)] if body[2:4] == _WORKSHEET else others
        depth += (kind == _BEGIN) - (kind == _END)
        if kind in (_HEADER, _FOOTER, _NOTE, _PASSWORD, _RULE, _TEXT_OBJECT, _CHART):
            current[kind].append(body)
    return others, sheets


def _string(book: Any, record: bytes) -> str:
    if not record or book.biff_version < 80:
        return record[1:].decode(book.encoding, "replace")
    return record[3:].decode("utf-16-le" if record[2:3] == b"\1" else "latin-1", "replace")


def _gaps(records: _Records) -> list[Gap]:
    gaps = [UNAPPLIED] * any(map(_is_telling, records[_RULE]))
    gaps += [("charts", _AS_XLSX)] * bool(records[_CHART])
    boxes = len(records[_TEXT_OBJECT]) > len(records[_NOTE])
    return gaps + [("text boxes and controls", _AS_XLSX)] * boxes


def _is_telling(rule: bytes) -> bool:
    """Whether a conditional format sets a number format, or a font that is struck out."""
    sets = int.from_bytes(rule[6:10], "little")
    return bool(sets & 1 << 25 or (sets & 1 << 26 and rule[80] & 0x80 and not rule[100] & 0x80))


def _sheet(book: Any, source: Any, paper: str) -> Sheet:
    sheet = Sheet(source.name, bool(source.visibility))
    for row in range(source.nrows):
        for column, cell in enumerate(source.row(row)):
            if cell.ctype not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                runs = source.rich_text_runlist_map.get((row, column), [])
                sheet.put(row + 1, column + 1, _text(book, cell, runs, paper))
    sheet.hidden_rows = {n + 1 for n, row in source.rowinfo_map.items() if row.hidden}
    sheet.hidden_columns = {n + 1 for n, column in source.colinfo_map.items() if column.hidden}
    sheet.merges = [
        (top + 1, left + 1, low, right) for top, low, left, right in source.merged_cells
    ]
    sheet.links = [
        ((link.frowx + 1, link.fcolx + 1, link.lrowx + 1, link.lcolx + 1), link.url_or_path)
        for link in source.hyperlink_list
        if isinstance(link.url_or_path, str)
    ]
    sheet.comments = [(xlrd.cellname(*at), note.text) for at, note in source.cell_note_map.items()]
    return sheet


def _text(book: Any, cell: Any, runs: list[tuple[int, int]], paper: str) -> str:
    """The `paper` is not known where a rule may colour it."""
    format = book.xf_list[cell.xf_index]
    pattern, fill = format.background.fill_pattern, format.background.pattern_colour_index
    ground = paper and {0: paper, 1: _colour(book, fill)}.get(pattern, "")
    stored = book.format_map.get(format.format_key)
    code = (stored and stored.format_str) or figures.BUILT_IN.get(format.format_key, "")
    if cell.ctype == xlrd.XL_CELL_TEXT:
        starts = [(0, format.font_index), *runs, (len(cell.value), 0)]
        spans = (
            _span(book, cell.value[a:b], font, ground) for (a, font), (b, _) in pairwise(starts)
        )
        return figures.text(inline.render(spans), code)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        text = "TRUE" if cell.value else "FALSE"
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        text = xlrd.error_text_from_code.get(cell.value, "#N/A")
    else:
        text = figures.number(cell.value, code, from_1904=bool(book.datemode))
    return inline.render([_span(book, text, format.font_index, ground)])


def _span(book: Any, text: str, index: int, ground: str) -> Span:
    font = book.font_list[index]
    paint = Paint(_colour(book, font.colour_index), ground, font.height / 20)
    style = Style(paint.hides, bool(font.struck_out), shift=_SHIFTS.get(font.escapement, 0))
    return symbols.shown(text, font.name), style


def _colour(book: Any, index: int) -> str:
    shades = book.colour_map.get(index)
    return mixed(*shades) if shades else ""
