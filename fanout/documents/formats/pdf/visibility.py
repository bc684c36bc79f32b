"""Which of a PDF page's letters a reader cannot see.

Letters that have their ground's colour, or lie under something, are only suspects. The page is
rendered with and without them, and those that make no difference are hidden.
"""

from __future__ import annotations

import math
from bisect import bisect

import pypdfium2 as pdfium
from pypdfium2 import raw

from fanout.documents.formats.pdf.characters import Characters
from fanout.documents.formats.pdf.drawing import Drawing, Text
from fanout.documents.layout.words import Box
from fanout.documents.markup.paint import WHITE

_MOST_PIXELS = 4e6
_MOST_COVERS = 300
_ALIKE = 12  # of 255


def render(page: pdfium.PdfPage, scale: float, most_pixels: float) -> pdfium.PdfBitmap:
    width, height = page.get_size()
    scale = min(scale, math.sqrt(most_pixels / max(width * height, 1)))
    return page.render(scale, grayscale=True, draw_annots=False, may_draw_forms=False)


class _Picture:
    def __init__(self, page: pdfium.PdfPage) -> None:
        bitmap = render(page, 2, _MOST_PIXELS)
        self._places, self._stride = bitmap.get_posconv(page), bitmap.stride
        self._width, self._height, self._pixels = bitmap.width, bitmap.height, bytes(bitmap.buffer)

    def crop(self, box: Box) -> bytes:
        """The pixels within a box of the page."""
        corners = self._places.to_bitmap(*box[:2]), self._places.to_bitmap(*box[2:])
        (left, right), (top, bottom) = (sorted(each) for each in zip(*corners, strict=True))
        left, right = max(left, 0), max(min(right + 1, self._width), 0)
        starts = (row * self._stride for row in range(max(top, 0), min(bottom + 1, self._height)))
        return b"".join(self._pixels[start + left : start + right] for start in starts)


class Visibility:
    def __init__(self, page: pdfium.PdfPage, characters: Characters, drawing: Drawing) -> None:
        self._characters = characters
        suspects = _suspects(drawing)
        self.boxes = [box for _, box in suspects]
        """Only letters within these can be hidden."""
        self._suspects = {text.address: text for text, _ in suspects}
        if drawn := [text for text, _ in suspects if not text.invisible]:
            self._with = _Picture(page)
            for text in drawn:
                raw.FPDFPageObj_SetIsActive(text.handle, False)
            self._without = _Picture(page)
            for text in drawn:
                raw.FPDFPageObj_SetIsActive(text.handle, True)

    def hides(self, index: int, box: Box) -> bool:
        text = self._suspects.get(self._characters.owner(index) or 0)
        if text is None or text.invisible:
            return text is not None
        edge = (box.right - box.left) / 5  # where a neighbour's ink may reach
        inner = self._characters.turn.back(
            box._replace(left=box.left + edge, right=box.right - edge)
        )
        pairs = zip(self._with.crop(inner), self._without.crop(inner), strict=True)
        return all(abs(one - other) < _ALIKE for one, other in pairs)


def _suspects(drawing: Drawing) -> list[tuple[Text, Box]]:
    filled = [shape for shape in drawing.shapes if shape.filled]
    covers = [shape for shape in filled if shape.opaque and shape.after][-_MOST_COVERS:]
    pictures = [box for box, _ in drawing.pictures]
    behind = [*(shape.box for shape in filled if not shape.pale), *pictures]
    last = max((cover.after for cover in covers), default=0)
    fills: dict[str, list[Box]] = {}
    for shape in [shape for shape in filled if not shape.pale][-_MOST_COVERS:]:
        fills.setdefault(shape.colour, []).append(shape.box)
    boxes = {
        order: drawing.box(text.handle, text.matrices)
        for order, text in enumerate(drawing.texts)
        if text.colour == WHITE or text.colour in fills or text.invisible or order < last
    }
    suspects = set()
    for order, box in boxes.items():
        text = drawing.texts[order]
        # Invisible text over a picture is that of a scan.
        grounds = pictures if text.invisible else behind
        faint = text.colour == WHITE or text.invisible
        blends = any(_covers(each, box) for each in fills.get(text.colour, ()))
        if blends or (faint and not any(each.holds(*box.middle) for each in grounds)):
            suspects.add(order)
    heights = sorted((box.middle[1], order) for order, box in boxes.items())
    for cover in covers:
        low, high = (bisect(heights, (y, 0)) for y in (cover.box.bottom, cover.box.top))
        under = (order for _, order in heights[low:high] if order < cover.after)
        suspects.update(order for order in under if _covers(cover.box, boxes[order]))
    return [(drawing.texts[order], boxes[order]) for order in suspects]


def _covers(cover: Box, text: Box) -> bool:
    slack = (text.top - text.bottom) / 4
    return cover.bottom < text.bottom + slack and cover.top > text.top - slack and cover.meets(text)
