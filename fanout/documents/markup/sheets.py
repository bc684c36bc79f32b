"""A spreadsheet's sheet as a table, with each row placed by the number that the sheet gives it."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from fanout.documents.extracts import Builder, check_length, line
from fanout.documents.markup.blocks import Block, Flow, Paragraph, row
from fanout.documents.markup.inline import hidden, linked
from fanout.documents.tables import has_figures

Area = tuple[int, int, int, int]
"""The first row and column, then the last. All count from 1."""

UNAPPLIED = (
    "conditional formats",
    "rules that strike cells out or change their units are not applied; save the sheet as PDF",
)

_FIELD = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[^&])')


def margin(code: str) -> list[Paragraph]:
    """The words of a printed header or footer, if it says more than the page's number."""
    text = line(_FIELD.sub(" ", code.replace("&&", "\1")).replace("\1", "&"))
    paging = re.search("&[PN]", code) and len(text.split()) <= 2
    return [Paragraph(text)] if text and not paging else []


@dataclass(slots=True)
class Sheet:
    name: str
    hidden: bool = False
    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merges: list[Area] = field(default_factory=list)
    links: list[tuple[Area, str]] = field(default_factory=list)
    comments: list[tuple[str, str]] = field(default_factory=list)
    """Each with its cell's name."""
    drawn: list[Block] = field(default_factory=list)
    """What lies over the cells, such as text boxes."""
    uncomputed: int = 0
    _length: int = 0

    def put(self, number: int, column: int, text: str) -> None:
        if text and not text.isspace():
            self.rows.setdefault(number, {})[column] = text
            self._length += len(text) + 3
            check_length(self._length)

    def write(self, built: Builder) -> None:
        if not (self.rows or self.comments or self.drawn):
            return
        title = line(self.name) + " (hidden)" * self.hidden
        place = f"sheet {title}"
        built.add(f"## Sheet: {title}", place)
        self._link()
        self._merge()
        for number, cells, opens in self._lines():
            built.add(row(cells), f"{place}, row {number}", tight=not opens)
        for cell, text in self.comments:
            built.add(f"Comment on {cell}: {line(text)}", f"{place}, cell {cell}", tight=True)
        Flow(built, place, counted=False).add(self.drawn)
        if self.uncomputed:
            what = f"{self.uncomputed} formula{'s' * (self.uncomputed > 1)} in sheet {self.name}"
            built.gaps.append((what, "no saved value; open the workbook and save it again"))

    def _link(self) -> None:
        numbers = sorted(self.rows)
        for (top, left, bottom, right), address in self.links:
            for cells in self._between(numbers, top, bottom):
                for column in (c for c in cells if left <= c <= right):
                    cells[column] = linked(cells[column], address)

    def _merge(self) -> None:
        """Each row gets a merged cell's value, unless nothing else is in that row."""
        numbers = sorted(self.rows)
        for top, left, bottom, right in self.merges:
            text = self.rows.get(top, {}).get(left, "")
            for cells in self._between(numbers, top, bottom):
                for covered in [column for column in cells if left <= column <= right]:
                    del cells[covered]
                if text:
                    cells[left] = text

    def _between(self, numbers: list[int], top: int, bottom: int) -> Iterator[dict[int, str]]:
        found = numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
        return (self.rows[number] for number in found)

    def _lines(self) -> Iterator[tuple[int, list[str], bool]]:
        """Each row with its number, and whether it opens another table on the same sheet."""
        columns = sorted({column for cells in self.rows.values() for column in cells})
        numbers, figured = sorted(self.rows), False
        for index, number in enumerate(numbers):
            cells = self.rows[number]
            apart = figured and number - 1 not in self.rows
            opens = apart and self._heads([self.rows[n] for n in numbers[index : index + 3]])
            figured = not opens and (figured or (len(cells) > 1 and has_figures(cells.values())))
            texts = [cells.get(column, "") for column in columns]
            if number in self.hidden_rows or self.hidden_columns:
                texts = [self._veiled(number, *each) for each in zip(columns, texts, strict=True)]
            yield number, texts, opens

    def _veiled(self, number: int, column: int, text: str) -> str:
        unseen = number in self.hidden_rows or column in self.hidden_columns
        return hidden(line(text)) if unseen and not text.startswith("[hidden: ") else text

    @staticmethod
    def _heads(rows: list[dict[int, str]]) -> bool:
        """Whether these are a header, perhaps under a title, and then figures under its words."""
        rows = [*rows[len(rows[0]) == 1 :], {}, {}]
        header, first = rows[:2]
        under = [text for column, text in first.items() if column in header]
        return len(header) > 1 and not has_figures(header.values()) and has_figures(under)


def cell_name(number: int, column: int) -> str:
    letters = ""
    while column:
        column, index = divmod(column - 1, 26)
        letters = chr(ord("A") + index) + letters
    return f"{letters}{number}"
