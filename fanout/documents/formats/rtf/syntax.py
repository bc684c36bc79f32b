"""RTF's groups, control words and text, as a tree."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from fanout.documents.extracts import Gap

_BLANKED = bytes(8)
_TOKEN = re.compile(
    rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|[\r\n]+|([^\\{}\r\n]+)", re.S
)


class Control(NamedTuple):
    word: str
    number: int | None = None


class Group:
    """Its `kind` is its first control word. Text is bytes, since its font gives the encoding."""

    __slots__ = ("items", "optional")

    def __init__(self) -> None:
        self.items: list[Group | Control | bytearray] = []
        self.optional = False
        """Whether a reader that does not know its kind is to pass over it."""

    @property
    def kind(self) -> str:
        return self.items[0].word if self.items and isinstance(self.items[0], Control) else ""

    def groups(self) -> Iterator[Group]:
        return (item for item in self.items if isinstance(item, Group))

    def find(self, kind: str) -> Iterator[Group]:
        """The outermost groups of this kind."""
        for group in self.groups():
            yield from [group] if group.kind == kind else group.find(kind)

    def controls(self) -> dict[str, int | None]:
        return dict(item for item in self.items if isinstance(item, Control))

    def binary(self) -> bytes:
        """The data that its text spells in hexadecimal."""
        digits = b"".join(item for item in self.items if isinstance(item, bytearray))
        return bytes.fromhex(digits.decode())


def parse(data: bytes) -> tuple[Group, list[Gap]]:
    """The document, and what of it is plainly lost."""
    gaps: list[Gap] = []
    opened, at = [Group()], data.index(b"{") + 1
    while token := _TOKEN.match(data, at):
        word, number, code, symbol, brace, text = token.groups()
        items, at = opened[-1].items, token.end()
        if brace == b"{":
            opened.append(Group())
            items.append(opened[-1])
        elif brace and len(opened) > 1:
            opened.pop()
        elif brace and b"}" not in data[at : at + 10_000]:  # else it is one brace too many
            return opened[0], gaps
        elif word == b"bin":
            size = max(int(number or 0), 0)
            items.append(bytearray(data[at : at + size].hex().encode()))
            at += size
        elif word:
            items.append(Control(word.decode(), int(number) if number else None))
        elif symbol == b"*":
            opened[-1].optional = opened[-1].optional or not items
        elif symbol and symbol not in b"\\{}":
            items.append(Control("par" if symbol in b"\r\n" else symbol.decode("latin-1")))
        elif text or symbol or code:
            if text and _BLANKED in text:
                gaps.append(("a stretch of it", "damaged: overwritten with zeros; get it again"))
            if not (items and isinstance(items[-1], bytearray)):
                items.append(bytearray())
            items[-1] += text or symbol or bytes.fromhex(code.decode())  # type: ignore[operator]
    return opened[0], [*gaps, ("the end", "damaged: the file is cut short; get it again")]
