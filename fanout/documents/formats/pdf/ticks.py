"""The tick boxes of a printed form, which are drawn and not written."""

from __future__ import annotations

from collections.abc import Sequence

from fanout.documents.formats.pdf.drawing import Drawing
from fanout.documents.layout.words import Box, Word
from fanout.documents.markup import inline

_TICK_BOX = (6, 16)  # points


def find(drawing: Drawing, words: Sequence[Word]) -> list[tuple[Box, str]]:
    """Small squares beside words, with or without a mark inside."""
    least, most = _TICK_BOX
    small = [
        s for s in drawing.shapes if max(s.box.right - s.box.left, s.box.top - s.box.bottom) < most
    ]
    ticks: list[tuple[Box, str]] = []
    for shape in small if len(small) < 500 else ():
        box = shape.box
        width, height = box.right - box.left, box.top - box.bottom
        if width < least or abs(width - height) > 1 or any(b.holds(*box.middle) for b, _ in ticks):
            continue
        level = (word for word in words if word.bottom < box.middle[1] < word.top)
        if not any(0 < max(w.left - box.right, box.left - w.right) < 1.5 * width for w in level):
            continue
        inside = [other for other in small if box.holds(*other.box.middle)]
        crossed = any(each.stroked and each.points <= 4 for each in inside)
        ticked = crossed or any(each.box.area < 0.7 * box.area for each in inside)
        empty = any(each.stroked for each in inside) and all(e.pale or not e.filled for e in inside)
        typed = any(box.holds(*word.box.middle) for word in words)
        if ticked or (empty and not typed):
            ticks.append((box, inline.box(ticked)))
    # Icons look like ticked boxes, so it takes an empty one to show that this is a form.
    return ticks if len(ticks) > 1 and any(text == inline.box(False) for _, text in ticks) else []
