"""What a page is taken apart into, and how those pieces make paragraphs and tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from fanout.documents.markup import inline
from fanout.documents.markup.blocks import Block, Cell, Paragraph, Table, flat
from fanout.documents.markup.inline import Span

KEPT_SPACE = "\x03"

_LAYOUT_CELL = 1000  # a cell longer than this, in paragraphs, is a page laid out by a table
_INNER_TABLE = 200
_SPACES = re.compile(r" *\n *| +")


@dataclass(slots=True)
class Break:
    """The end of a line or a paragraph. It may say what the next one is."""

    paragraph: bool = False
    heading: int = 0
    marker: str = ""
    depth: int = 0


Piece = Span | Break | Paragraph | Table


@dataclass(slots=True)
class Box:
    """A table's cell."""

    pieces: list[Piece]
    across: int
    down: int


@dataclass(slots=True)
class Grid:
    """A table that is still open."""

    rows: list[list[Box]] = field(default_factory=list)
    footer: list[list[Box]] = field(default_factory=list)
    group: int = 0
    """The first row of the head, body or foot that is open."""

    def end_group(self, *, footer: bool) -> None:
        """No cell reaches beyond its group, and the foot is shown last wherever it is written."""
        rows = self.rows[self.group :]
        for above, row in enumerate(rows):
            for box in row:
                box.down = min(box.down or len(rows), len(rows) - above)
        if footer:
            self.footer += rows
            del self.rows[self.group :]
        self.group = len(self.rows)

    def pieces(self) -> Iterator[Piece]:
        """Tables also lay pages out. Those rows are given as the paragraphs that they hold."""
        self.end_group(footer=False)
        rows = [[(box, list(blocks(box.pieces))) for box in row] for row in self.rows + self.footer]
        widths = {len(row) for row in rows if not any(_lays_out(held) for _, held in row)}

        def is_layout(row: list[tuple[Box, list[Block]]]) -> bool:
            """A small table in a cell is data, if rows of data have as many cells as its own."""
            cells = [held for _, held in row if _lays_out(held)]
            small = all(len(flat(held)) <= _INNER_TABLE and not _is_scan(held) for held in cells)
            return bool(cells) and not (small and len(row) in widths - {1})

        for lays_out, run in groupby(rows, is_layout):
            alike = list(run)
            if lays_out or all(len(row) < 2 for row in alike):
                yield from (p for row in alike for box, _ in row for p in (Break(), *box.pieces))
            else:
                yield Table(
                    [Cell(flat(held), box.across, box.down) for box, held in row] for row in alike
                )


def _lays_out(held: list[Block]) -> bool:
    if _is_scan(held) or any(isinstance(block, Table) for block in held):
        return True
    return len(held) > 1 and len(flat(held)) > _LAYOUT_CELL


def _is_scan(held: list[Block]) -> bool:
    return any(isinstance(block, Paragraph) and block.recognised for block in held)


def has_words(pieces: Iterable[Piece]) -> bool:
    return any(p[0].strip() if isinstance(p, tuple) else not isinstance(p, Break) for p in pieces)


def blocks(pieces: Iterable[Piece]) -> Iterator[Block]:
    ahead = Break(paragraph=True)
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, tuple)):
        alike = list(run)
        if is_text:
            if text := _text([piece for piece in alike if isinstance(piece, tuple)]):
                tight = not ahead.paragraph
                yield Paragraph(text, ahead.heading, ahead.marker, ahead.depth, tight)
                ahead = Break()
            continue
        for piece in alike:
            if isinstance(piece, Break):
                paragraph = ahead.paragraph or piece.paragraph
                listed = piece if piece.marker else ahead
                ahead = Break(
                    paragraph, piece.heading or ahead.heading, listed.marker, listed.depth
                )
            elif not isinstance(piece, tuple):
                yield piece
                ahead = Break(paragraph=True)


def _text(spans: list[Span]) -> str:
    text = _SPACES.sub(lambda gap: gap[0].strip(" ") or " ", inline.render(spans)).strip()
    return re.sub(r"\n{3,}", "\n\n", text).replace(KEPT_SPACE, " ").rstrip()
