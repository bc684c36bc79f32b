"""Running text: paragraphs, headings, lists and tables, and the place that each one makes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fanout.documents.extracts import Builder, Extracted, line, within
from fanout.documents.markup.inline import PICTURE
from fanout.documents.markup.numerals import ordinal

_WIDEST = 1000  # columns that one cell may span
_TITLE = 80  # characters
_TYPED_CLAUSE = re.compile(r"(\d{1,3}(?:\.\d{1,3})+)\.?\s+[A-Z“\"(]")
_CLAUSE = re.compile(r".*\w[.-]\w.*|.*[^\W\d]{4}.*\s.*|§.*|第.*")
_DIGITS_OVER_LINES = re.compile(r"(?<=\d)[^\S\n]*\n\s*(?=\d)")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()\s]*\)")


@dataclass(slots=True)
class Paragraph:
    text: str
    heading: int = 0
    marker: str = ""
    """A bullet, or a number as it is printed."""
    depth: int = 0
    tight: bool = False
    """Whether it follows on the next line, with no blank one between."""
    recognised: bool = False

    def __post_init__(self) -> None:
        if PICTURE in self.text and not any(map(str.isalnum, self.text.replace(PICTURE, ""))):
            self.text = ""  # it takes the place of no word

    def __str__(self) -> str:
        lead = "#" * min(self.heading, 6) + " " if self.heading else "  " * min(self.depth, 9)
        return f"{lead}{self.marker} {self.text}" if self.marker else lead + self.text


class Cell(NamedTuple):
    text: str
    across: int = 1
    down: int = 1
    continues: bool = False
    """Whether it is the lower part of the cell above, as Word stores a merged one."""


class Table:
    """A cell merged downwards is repeated, so that each row is right by itself."""

    def __init__(self, rows: Iterable[Iterable[Cell]]) -> None:
        self.rows: list[str] = []
        above: list[str] = []
        hanging: dict[int, Cell] = {}
        for cells in rows:
            above, hanging = _lay(cells, above, hanging)
            self.rows.append(row(above))

    def __str__(self) -> str:
        return "\n".join(filter(None, self.rows))


Block = Paragraph | Table | Extracted


def _lay(
    cells: Iterable[Cell], above: Sequence[str], hanging: dict[int, Cell]
) -> tuple[list[str], dict[int, Cell]]:
    """One row's texts, and the cells that reach down into the next row, by their columns."""
    texts: list[str] = []
    below: dict[int, Cell] = {}
    waiting = list(cells)[::-1]
    while waiting or hanging:
        column = len(texts)
        cell = hanging.pop(column, None) or (waiting.pop() if waiting else Cell(""))
        if cell.down > 1:
            below[column] = cell._replace(down=cell.down - 1)
        inherits = cell.continues and not cell.text and column < len(above)
        texts += [above[column] if inherits else cell.text, *[""] * (min(cell.across, _WIDEST) - 1)]
        for overlapped in range(column + 1, len(texts)):
            hanging.pop(overlapped, None)
    return texts, below


def row(cells: Iterable[str]) -> str:
    """A table's row, as Markdown writes one. Empty if no cell holds anything."""
    texts = [_cell(cell) if cell else "" for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return f"| {' | '.join(texts)} |" if texts else ""


def _cell(text: str) -> str:
    if "\n" in text:  # "12" over "500" must not read as 12 500
        text = _DIGITS_OVER_LINES.sub("; ", text)
    return line(text).replace("|", "\\|")


def flat(blocks: Iterable[Block]) -> str:
    """For a cell or a note, where nothing has a place of its own."""
    texts = (block.text if isinstance(block, Extracted) else str(block) for block in blocks)
    return "\n".join(filter(None, texts))


class Flow:
    """Adds blocks to an extract, each under the heading, clause or paragraph that leads to it."""

    def __init__(self, built: Builder, outer: str = "", *, counted: bool = True) -> None:
        """Where no heading or clause leads to a paragraph, it is `counted` from the start."""
        self._built, self._outer, self._counted = built, outer, counted
        self._heading = self._clause = ""
        self._numbers: dict[int, str] = {}
        self._paragraphs = self._tables = 0

    def add(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if isinstance(block, Extracted):
                self._built.include(block, self._place())
            elif isinstance(block, Table):
                self._table(block)
            elif block.recognised:
                self._built.add_recognised(block.text, self._place("picture"))
            elif block.text.strip():
                self._built.add(str(block), self._placed(block), tight=block.tight)

    def _place(self, detail: str = "") -> str:
        return within(self._outer, self._clause or self._heading, detail)

    def _table(self, table: Table) -> None:
        self._tables += 1
        name = "table row" if self._tables == 1 else f"{ordinal(self._tables)} table, row"
        rows = [(number, text) for number, text in enumerate(table.rows, 1) if text]
        for number, text in rows:
            self._built.add(text, self._place(f"{name} {number}"), tight=number > rows[0][0])

    def _placed(self, paragraph: Paragraph) -> str:
        self._paragraphs += 1
        number = paragraph.marker.rstrip(".:") if re.search(r"\w", paragraph.marker) else ""
        if not number and (typed := _TYPED_CLAUSE.match(paragraph.text)):
            number = typed[1]
        if paragraph.heading and not (number and len(paragraph.text) > _TITLE):
            words = _LINK.sub(r"\1", line(f"{paragraph.marker} {paragraph.text}"))
            title = words if len(words) <= _TITLE else words[:_TITLE].rsplit(" ", 1)[0] + "…"
            self._heading, self._clause, self._numbers = f'heading "{title}"', "", {}
            self._tables = 0
        elif number and (paragraph.heading or _CLAUSE.fullmatch(number)):
            self._clause = f"clause {number}" if number[0].isdigit() else number
            self._numbers, self._tables = {}, 0
        elif number:
            return self._item(number, paragraph.depth)
        lost = self._counted and not (self._clause or self._heading)
        return self._place(f"paragraph {self._paragraphs}" if lost else "")

    def _item(self, number: str, depth: int) -> str:
        """A number such as "(a)" finds nothing without those above it."""
        if depth == 0 and number.isdigit():
            self._clause = ""
        self._numbers = {d: n for d, n in self._numbers.items() if d < depth} | {depth: number}
        first, *deeper = self._numbers.values()
        path = "".join(f"({each.strip('()')})" for each in deeper)
        if self._clause:
            return f"{self._place()}({first.strip('()')}){path}"
        return self._place(f"item {first}{path}")
