"""Excel's format until 2007."""

from __future__ import annotations

import io
import struct
from collections import Counter
from itertools import pairwise
from typing import Any

import xlrd

from fanout.documents.extracts import Builder, Extract, Unreadable
from fanout.documents.formats.compound import LOCKED
from fanout.documents.markup import figures, inline, symbols
from fanout.documents.markup.inline import Span, Style
from fanout.documents.markup.sheets import Sheet

_PASSWORD, _TEXT_OBJECT, _NOTE = 0x002F, 0x01B6, 0x001C
_SHIFTS = {1: 1, 2: -1}


def read(stream: bytes) -> Extract:
    records = _records(stream)
    if records[_PASSWORD]:
        raise Unreadable(LOCKED)
    book = xlrd.open_workbook(
        file_contents=stream, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    built = Builder()
    for source in book.sheets():
        _sheet(book, source).write(built)
    if records[_TEXT_OBJECT] > records[_NOTE]:
        built.gaps.append(("text boxes and controls", "not read in .xls; save it as XLSX"))
    return built.extract()


def _records(stream: bytes) -> Counter[int]:
    """How many there are of each kind. xlrd passes over those that it does not know."""
    counts, at = Counter[int](), 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        counts[kind] += 1
        at += 4 + size
    return counts


def _sheet(book: Any, source: Any) -> Sheet:
    sheet = Sheet(source.name, bool(source.visibility))
    for row in range(source.nrows):
        for column, cell in enumerate(source.row(row)):
            if cell.ctype not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                runs = source.rich_text_runlist_map.get((row, column), [])
                sheet.put(row + 1, column + 1, _text(book, cell, runs))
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


def _text(book: Any, cell: Any, runs: list[tuple[int, int]]) -> str:
    format = book.xf_list[cell.xf_index]
    stored = book.format_map.get(format.format_key)
    code = (stored and stored.format_str) or figures.BUILT_IN.get(format.format_key, "")
    if cell.ctype == xlrd.XL_CELL_TEXT:
        starts = [(0, format.font_index), *runs, (len(cell.value), 0)]
        spans = (_span(book, cell.value[a:b], font) for (a, font), (b, _) in pairwise(starts))
        return figures.text(inline.render(spans), code)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        text = "TRUE" if cell.value else "FALSE"
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        text = xlrd.error_text_from_code.get(cell.value, "#N/A")
    else:
        text = figures.number(cell.value, code, from_1904=bool(book.datemode))
    return inline.render([_span(book, text, format.font_index)])


def _span(book: Any, text: str, index: int) -> Span:
    font = book.font_list[index]
    style = Style(struck=bool(font.struck_out), shift=_SHIFTS.get(font.escapement, 0))
    return symbols.shown(text, font.name), style
