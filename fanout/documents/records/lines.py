"""The lines of a text file of any size, whatever its encoding."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from fanout.documents import encodings, limits
from fanout.documents.records.record import Note
from fanout.records.text import counted

_BLOCK = limits.MB // 4


def lines_of(path: Path, note: Note) -> Iterator[str]:
    """Each ends in LF, but perhaps the last."""
    return chain.from_iterable(_blocks(path, note))


def _blocks(path: Path, note: Note) -> Iterator[list[str]]:
    codec = encodings.detect(_telling(path))
    if not codec.startswith("utf"):
        note(f"it is not UTF-8, and was read as {codec}; save it as UTF-8 if letters look wrong")
    mixed, unknown = False, 0
    with path.open(
        encoding=codec, errors="surrogateescape" if codec == "utf-8" else "replace"
    ) as f:
        while lines := f.readlines(_BLOCK):
            text = "".join(lines)
            if not text.isascii() and (mended := encodings.without_strays(text)) != text:
                mixed, text, lines = True, mended, list(map(encodings.without_strays, lines))
            if any(mark in text for mark in "\0\x1a\ufeff"):  # files that were joined have several
                lines = [each.replace("\0", "").lstrip("\ufeff").rstrip("\x1a") for each in lines]
            unknown += text.count("\ufffd")
            yield lines
    if mixed:
        note("some of its bytes are not UTF-8, and were read as cp1252")
    if unknown:
        note(f"{counted(unknown, 'character')} could not be decoded, and stand as \ufffd")


def _telling(path: Path) -> bytes:
    """The first stretch of the file that can tell one encoding from another."""
    with path.open("rb") as file:
        before = b""
        while block := file.read(_BLOCK):
            if not (block.isascii() and encodings.plain(block)):
                return before + block + file.readline(_BLOCK)
            before = block
    return b""
