"""What a PDF page draws besides its letters: rules, fills and pictures."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from fanout.documents.formats.pdf.characters import Turn
from fanout.documents.layout.words import Box
from fanout.documents.markup.paint import WHITE, mixed

_THIN = 3.5  # points
_MOST_SEGMENTS = 20_000  # a page with more is a map or a plot
_DEEPEST = 12

_Matrix = tuple[float, float, float, float, float, float]


class Text(NamedTuple):
    address: int
    handle: Any
    matrices: tuple[_Matrix, ...]
    colour: str
    invisible: bool


@dataclass(frozen=True, slots=True)
class Shape:
    box: Box
    after: int
    """How many texts were drawn before it."""
    stroked: bool
    filled: bool
    colour: str
    opaque: bool
    points: int

    @property
    def pale(self) -> bool:
        return self.colour == WHITE


class Drawing:
    def __init__(self, page: pdfium.PdfPage, turn: Turn) -> None:
        self.texts: list[Text] = []
        self.rules: list[Box] = []
        self.shapes: list[Shape] = []
        self.pictures: list[tuple[Box, int]] = []
        """Each with the length of its data, by which a background is known on the next page."""
        self._turn, self._segments = turn, 0
        self._floats = [ctypes.c_float() for _ in range(4)]
        self._colour = [ctypes.c_uint() for _ in range(4)]
        count = raw.FPDFPage_CountObjects(page.raw)
        self._add((raw.FPDFPage_GetObject(page.raw, n) for n in range(count)), ())

    def box(self, handle: Any, matrices: tuple[_Matrix, ...]) -> Box:
        raw.FPDFPageObj_GetBounds(handle, *self._floats)
        left, bottom, right, top = (each.value for each in self._floats)
        return self._span((left, bottom), (right, top), matrices)

    def _add(self, objects: Iterator[Any], matrices: tuple[_Matrix, ...]) -> None:
        for handle in objects:
            kind = raw.FPDFPageObj_GetType(handle)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                invisible = (
                    raw.FPDFTextObj_GetTextRenderMode(handle) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
                )
                address = ctypes.addressof(handle.contents)
                self.texts.append(Text(address, handle, matrices, self._fill(handle)[0], invisible))
            elif kind == raw.FPDF_PAGEOBJ_PATH and self._segments < _MOST_SEGMENTS:
                self._path(handle, matrices)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                length = raw.FPDFImageObj_GetImageDataRaw(handle, None, 0)
                self.pictures.append((self.box(handle, matrices), length))
            elif kind == raw.FPDF_PAGEOBJ_FORM and len(matrices) < _DEEPEST:
                count = raw.FPDFFormObj_CountObjects(handle)
                inner = (raw.FPDFFormObj_GetObject(handle, n) for n in range(count))
                self._add(inner, (_matrix(handle), *matrices))

    def _fill(self, handle: Any) -> tuple[str, bool]:
        """An object's colour, which is white if it is clear, and whether it is opaque."""
        if not raw.FPDFPageObj_GetFillColor(handle, *self._colour):
            return "", False
        red, green, blue, alpha = self._colour
        colour = WHITE if alpha.value < 5 else mixed(red.value, green.value, blue.value)
        return colour, alpha.value == 255

    def _path(self, handle: Any, matrices: tuple[_Matrix, ...]) -> None:
        filled, stroked = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(handle, filled, stroked)
        box, count = self.box(handle, matrices), raw.FPDFPath_CountSegments(handle)
        colour, opaque = self._fill(handle)
        seen = bool(stroked.value or (filled.value and colour != WHITE))
        self._segments += count
        if _is_thin(box) and count <= 6:
            self.rules += [box] * seen
            return
        shape = Shape(
            box, len(self.texts), bool(stroked.value), bool(filled.value), colour, opaque, count
        )
        self.shapes.append(shape)
        if seen and (stroked.value or count > 6) and self._segments < _MOST_SEGMENTS:
            figures = self._figures(handle, count, (_matrix(handle), *matrices))
            for edges in figures:
                self.rules += filter(_is_thin, edges if stroked.value else [_around(edges)])

    def _figures(self, handle: Any, count: int, matrices: tuple[_Matrix, ...]) -> list[list[Box]]:
        """The straight edges of each of a path's figures."""
        figures: list[list[Box]] = [[]]
        x, y = self._floats[:2]
        before = (0.0, 0.0)
        for index in range(count):
            segment = raw.FPDFPath_GetPathSegment(handle, index)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            kind, point = raw.FPDFPathSegment_GetType(segment), (x.value, y.value)
            if kind == raw.FPDF_SEGMENT_MOVETO:
                figures.append([])
            elif kind == raw.FPDF_SEGMENT_LINETO:
                figures[-1].append(self._span(before, point, matrices))
            before = point
        return [edges for edges in figures if edges]

    def _span(
        self, one: tuple[float, float], other: tuple[float, float], matrices: tuple[_Matrix, ...]
    ) -> Box:
        for a, b, c, d, e, f in matrices:
            one, other = ((a * x + c * y + e, b * x + d * y + f) for x, y in (one, other))
        (x1, y1), (x2, y2) = one, other
        return self._turn(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))


def _matrix(handle: Any) -> _Matrix:
    found = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, found)
    return found.a, found.b, found.c, found.d, found.e, found.f


def _is_thin(box: Box) -> bool:
    narrow, long = sorted((box.right - box.left, box.top - box.bottom))
    return narrow <= _THIN and long > max(2.5, 1.5 * narrow)


def _around(boxes: list[Box]) -> Box:
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return Box(min(lefts), min(bottoms), max(rights), max(tops))
