"""The characters of an RTF file: each font has its own encoding, and Unicode has stand-ins."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

from fanout.documents.encodings import decode, plain
from fanout.documents.formats.rtf.syntax import Control, Group

_CODE_PAGES = {
    77: "mac_roman",
    128: "cp932",
    129: "cp949",
    134: "gbk",
    136: "cp950",
    161: "cp1253",
    162: "cp1254",
    163: "cp1258",
    177: "cp1255",
    178: "cp1256",
    186: "cp1257",
    204: "cp1251",
    0: "cp1252",
    2: "latin-1",
    222: "cp874",
    238: "cp1250",
}
_CHARACTERS = {
    "line": "\n",
    "tab": "\t",
    "~": "\xa0",
    "_": "-",
    "emdash": "—",
    "endash": "–",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
    "bullet": "•",
    "emspace": " ",
    "enspace": " ",
    "qmspace": " ",
    "zwj": "\u200d",
    "zwnj": "\u200c",
}


class Fonts:
    def __init__(self, document: Group) -> None:
        settings = document.controls()
        usual = "mac_roman" if "mac" in settings else "cp437" if "pc" in settings else "cp1252"
        self._usual = _known(f"cp{settings.get('ansicpg')}") or usual
        self.default = settings.get("deff") or 0
        self.names: dict[int, str] = {}
        self._codecs: dict[int, str] = {}
        for table in document.find("fonttbl"):
            for entries in (table, *table.groups()):
                self._add(entries)

    def items(self, group: Group, stand_ins: int) -> Iterator[Group | Control | bytes | str]:
        """A group's items, with characters spelled out and the stand-ins after them left out."""
        skipped, high = 0, ""
        for item in group.items:
            if isinstance(item, bytearray):
                yield bytes(item[skipped:])
                skipped = max(skipped - len(item), 0)
            elif isinstance(item, Group):
                skipped = 0
                yield item
            elif item.word == "u":
                skipped, half = stand_ins, chr((item.number or 0) % 0x10000)
                if "\ud800" <= half < "\udc00":
                    high = half
                    continue
                yield (
                    (high + half)
                    .encode("utf-16-le", "surrogatepass")
                    .decode("utf-16-le", "replace")
                )
                high = ""
            elif item.word in _CHARACTERS:
                yield "" if skipped else _CHARACTERS[item.word]
                skipped = max(skipped - 1, 0)
            else:
                stand_ins = max(item.number or 0, 0) if item.word == "uc" else stand_ins
                yield item

    def decode(self, data: bytes, font: int) -> str:
        codec = self._codecs.get(font, self._usual)
        # RTF has no UTF-8, but programs that fill in templates write it all the same.
        if codec == "cp1252" and plain(data):
            return decode(data)
        return data.decode(codec, "replace")

    def words(self, group: Group, stand_ins: int = 1) -> str:
        """All the text in a group, with no regard for its looks."""
        pieces, font = [], self.default
        for item in self.items(group, stand_ins):
            if isinstance(item, Control):
                font = (item.number or 0) if item.word == "f" else font
                pieces.append("\n" * (item.word == "par"))
            elif isinstance(item, Group):
                pieces.append("" if item.optional else self.words(item, stand_ins))
            else:
                pieces.append(item if isinstance(item, str) else self.decode(item, font))
        return "".join(pieces)

    def _add(self, entries: Group) -> None:
        font = -1
        for item in entries.items:
            if isinstance(item, bytearray):
                self.names.setdefault(font, item.decode("latin-1").partition(";")[0].strip())
            elif isinstance(item, Control) and item.word == "f":
                font = item.number or 0
            elif (
                isinstance(item, Control) and item.word == "fcharset" and item.number in _CODE_PAGES
            ):
                self._codecs[font] = _CODE_PAGES[item.number]


def _known(codec: str) -> str | None:
    try:
        return codecs.lookup(codec).name
    except LookupError:
        return None
