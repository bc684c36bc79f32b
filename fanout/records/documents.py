"""A file's text as the journal keeps it, and the stretch of it that one task reads."""

from __future__ import annotations

from dataclasses import dataclass

from merge import Gap


@dataclass(frozen=True, slots=True)
class Document:
    """A file's extracted text, by the `hash` under which the journal keeps it.

    `places`, `ocr` and `delimiter` are as its reader gave them. `content` is the hash of its bytes.
    """

    name: str
    hash: str
    length: int
    tokens: int
    bytes: int
    pages: tuple[int, ...] = ()
    gaps: tuple[Gap, ...] = ()
    places: tuple[tuple[int, str], ...] = ()
    ocr: tuple[tuple[int, int], ...] = ()
    delimiter: str = ""
    content: str = ""


@dataclass(frozen=True, slots=True)
class Part:
    """The stretch of a document that one task reads. It starts on `line`, and is `number` `of`.

    One that starts inside a table is shown the span of that table's `header` first.
    """

    hash: str
    start: int
    end: int
    line: int
    tokens: int
    bytes: int
    pages: tuple[int, ...] = ()
    number: int = 1
    of: int = 1
    header: tuple[int, int] | None = None

    @property
    def which(self) -> str:
        return f"part {self.number} of {self.of}" if self.of > 1 else ""

    @property
    def text(self) -> tuple[str, int, int]:
        """What is equal for two parts that hold the same text."""
        return self.hash, self.start, self.end
