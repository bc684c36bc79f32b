"""CSV for spreadsheets, in which no cell runs as a formula."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import TextIO

from fanout.records.text import clip, printable

_LONGEST = 32_000  # Excel spills a cell of over 32,767 characters into the next row
_NEGATIVE = re.compile(r"-[0-9]+(?:\.[0-9]+)?")
# Where the list separator is a semicolon or a tab, a spreadsheet also starts a cell after one of
# those, and after a line break, whatever the quotation marks say.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\n]))(?=(?:[^\S\t\n]|["\u200b\ufeff])*[-=+@－＝＋＠])""")
_HARMLESS = re.compile(r"[0-9A-Za-z/][ -:<-~]*")


def write_sheet(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """The first row is the header. Excel needs the byte order mark to read the rest as UTF-8."""
    file.write("\ufeff")
    csv.writer(file).writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    if value is None or value == "":
        return ""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, int | float):
        return json.dumps(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if _NEGATIVE.fullmatch(text):
        return text
    if len(text) <= _LONGEST and _HARMLESS.fullmatch(text):  # most are, and it is quick to see
        return text
    return clip(_FORMULA.sub("'", printable(text)), _LONGEST)
