"""The text taken from a file, and what could not be taken."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fanout.documents import limits
from fanout.documents.places import Place, compact
from fanout.records.spelling import either

Gap = tuple[str, str]

EMBEDDED = "a file inside a document; save it separately"
WITH_OCR = f"read it with {either('ocr')}"
PAGE_BREAK = "\n\f\n"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unreadable(ValueError):
    """A file gives no text. The message is one line: the cause, then the way out."""


class Empty(Unreadable):
    """It gives none because it holds none, so nothing is missed."""


@dataclass(frozen=True, slots=True)
class Extracted:
    """One document: a whole file, or one record of it."""

    suffix: str
    """Added to the file's name: empty, "#12" for a record, or "/lease.pdf" within an archive."""
    text: str
    pages: tuple[int, ...] = ()
    """The offset at which each page or slide starts."""
    gaps: tuple[Gap, ...] = ()
    """What the text lacks, and why."""
    places: tuple[Place, ...] = ()
    """Where each heading, clause, page, row or the like starts, in order. See `places.label`."""
    ocr: tuple[tuple[int, int], ...] = ()
    """The spans that were recognised in a picture, in order."""
    delimiter: str = ""
    """What parts the cells, if the whole text is a table such as CSV. `parts` needs it."""
    problem: str = ""
    """Why there is no text, if this is a file in an archive that could not be read."""


class Builder:
    """An extract in the making, which keeps the offsets straight as text is added."""

    def __init__(self) -> None:
        self.gaps: list[Gap] = []
        self.length = 0
        self.place = ""
        """The label of whatever is added next."""
        self._pieces: list[str] = []
        self._pages: list[int] = []
        self._places: list[Place] = []
        self._ocr: list[tuple[int, int]] = []

    def add(self, text: str, place: str | None = None, *, tight: bool = False) -> int:
        """Add a paragraph, or a line if `tight`. Gives the offset at which it starts."""
        if place is not None:
            self.place = place
        text = clean(text).strip("\n")
        if not text or text.isspace():
            return self.length
        if self.length > (self._pages[-1] if self._pages else 0):
            self._write("\n" if tight else "\n\n")
        start = self.length
        self._mark(start, self.place)
        self._write(text)
        return start

    def add_recognised(self, text: str, place: str | None = None, *, tight: bool = False) -> None:
        """Add text that came from OCR."""
        before = self.length
        start = self.add(text, place, tight=tight)
        if self.length == before:
            return
        if self._ocr and self._ocr[-1][1] == before:
            start = self._ocr.pop()[0]
        self._ocr.append((start, self.length))

    def turn_page(self, place: str) -> None:
        if self._pages:
            self._write(PAGE_BREAK)
        self._pages.append(self.length)
        self.place = place

    def include(self, inner: Extracted, place: str) -> None:
        """Add another document, such as an attachment, whose places and gaps lie within `place`."""
        if inner.problem:
            self.gaps.append((place, inner.problem))
            return
        self.gaps += [(within(place, what), why) for what, why in inner.gaps]
        start = self.add(inner.text.rstrip(), place)
        shift = start - (len(inner.text) - len(inner.text.lstrip("\n")))
        for offset, label in inner.places:
            self._mark(min(max(offset + shift, start), self.length), within(place, label))
        self._ocr += [(begin + shift, end + shift) for begin, end in inner.ocr]

    def extract(self) -> Extracted:
        gaps = tuple(dict.fromkeys(self.gaps))
        text, places = "".join(self._pieces), compact(self._places)
        return Extracted("", text, tuple(self._pages), gaps, places, tuple(self._ocr))

    def _write(self, text: str) -> None:
        self._pieces.append(text)
        self.length += len(text)
        check_length(self.length)

    def _mark(self, offset: int, label: str) -> None:
        if self._places and self._places[-1][0] == offset:
            self._places.pop()
        if label != (self._places[-1][1] if self._places else ""):
            self._places.append((offset, label))


def whole(text: str, gaps: Iterable[Gap] = ()) -> Extracted:
    return Extracted("", clean(text), (), tuple(gaps))


def paged(pages: Iterable[str], gaps: Iterable[Gap] = (), noun: str = "page") -> Extracted:
    built = Builder()
    built.gaps += gaps
    for number, page in enumerate(pages, 1):
        built.turn_page(f"{noun} {number}")
        built.add(page.strip())
    return built.extract()


def within(*labels: str) -> str:
    """One label from several, outermost first."""
    return ", ".join(filter(None, labels))


def clean(text: str) -> str:
    """Text that can be stored and sent anywhere. Text that already can is left as it is."""
    text = text.replace("\0", "").lstrip("\ufeff")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def line(text: str) -> str:
    return " ".join(clean(text).split())


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """Ascending numbers as people write them: "page 3", "pages 3-4, 9"."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    listed = ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in runs)
    return f"{noun}{'s' if len(numbers) > 1 else ''} {listed}"


def check_length(characters: int) -> None:
    if characters > limits.MAX_TEXT_CHARACTERS:
        raise Unreadable(
            f"more than {limits.MAX_TEXT_CHARACTERS:,} characters of text; split the file"
        )
