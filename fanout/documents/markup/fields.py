"""Word's field codes, which RTF shares. Most fields store what they show, but these do not."""

from __future__ import annotations

import re

from fanout.documents.markup import equations, symbols
from fanout.documents.markup.inline import APART

_LINK = re.compile(r'\s*HYPERLINK\s+(?:\\[ot]\s+"[^"]*"\s+)*(?:"([^"]*)"|([^\s"\\]\S*))', re.I)
_ANCHOR = re.compile(r'\\l\s+"([^"]*)"')
_SYMBOL = re.compile(
    r'\s*SYMBOL\s+(\d{1,5}|0x[\da-f]{1,4})\b(?:.*?\\f\s*(?:"([^"]*)"|(\S+)))?', re.I
)
_FRACTION = re.compile(r"\\f\s*\(([^(),;]*)[,;]([^()]*)\)", re.I)
_LITERAL = re.compile(r"\s*(?:EQ|MACROBUTTON\s+\S+)\s(.*)", re.I | re.S)
_UNSTORED = re.compile(r"\s*(?:AUTONUM\w*|LISTNUM|FORMCHECKBOX)\b", re.I)


def link(code: str) -> str:
    found, anchor = _LINK.match(code), _ANCHOR.search(code)
    address = (found[1] or found[2] or "").replace("\\\\", "\\") if found else ""
    return f"{address}#{anchor[1]}" if address and anchor else address


def shown(code: str) -> str:
    """What a field shows that has no stored result."""
    if symbol := _SYMBOL.match(code):
        number = int(symbol[1], 16 if "x" in symbol[1].lower() else 10)
        return symbols.character(number, symbol[2] or symbol[3])
    if literal := _LITERAL.match(code):
        return _FRACTION.sub(
            lambda f: APART + equations.fraction(f[1], f[2]) + APART, literal[1].strip()
        )
    return symbols.UNKNOWN if _UNSTORED.match(code) else ""
