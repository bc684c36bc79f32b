"""RTF's tables. There is no table as such: only rows, each with the right edges of its cells."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from fanout.documents.formats.rtf.syntax import Control
from fanout.documents.markup.blocks import Cell, Table

_NEAR = 30  # twentieths of a point


class _Shape(NamedTuple):
    right: int
    continues: bool


class Rows:
    def __init__(self) -> None:
        self.cells: list[str] = []
        """Those of the row that is open."""
        self._shapes: list[_Shape] = []
        self._continues = False
        self._rows: list[tuple[list[str], list[_Shape]]] = []

    def follow(self, control: Control) -> None:
        match control.word:
            case "trowd":
                self._shapes = []
            case "clvmrg":
                self._continues = True
            case "cellx":
                self._shapes.append(_Shape(control.number or 0, self._continues))
                self._continues = False
            case "row" | "nestrow":
                self._rows.append((self.cells, list(self._shapes)))
                self.cells = []

    def take(self) -> list[Table]:
        if self.cells:
            self.follow(Control("row"))
        rows, self._rows = self._rows, []
        edges: list[int] = []
        # Rows with as many cells as any have no merged one, wherever their edges are.
        most = max((len(cells) for cells, _ in rows), default=0)
        for right in sorted(shape.right for _, shapes in rows for shape in shapes):
            if not edges or right - edges[-1] > _NEAR:
                edges.append(right)
        even = all(len(cells) == most for cells, _ in rows)
        return [Table(_cells(*row, [] if even else edges) for row in rows)] if rows else []


def _cells(texts: list[str], shapes: list[_Shape], edges: list[int]) -> Iterator[Cell]:
    column = 0
    for index, text in enumerate(texts):
        shape = shapes[index] if index < len(shapes) else _Shape(0, False)
        across = max(bisect_left(edges, shape.right - _NEAR) + 1 - column, 1)
        column += across
        yield Cell(text, across, continues=shape.continues)
