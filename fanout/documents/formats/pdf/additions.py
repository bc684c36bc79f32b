"""What was added to a PDF page: links, filled-in forms, typed text, notes and strike-outs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from fanout.documents.extracts import line
from fanout.documents.layout.words import Box
from fanout.documents.markup import inline

_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_WRITTEN = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
_HELD = {
    raw.FPDF_ANNOT_FILEATTACHMENT: ("an attached file", "a file inside a PDF; save it separately"),
    raw.FPDF_ANNOT_INK: ("drawn by hand", "handwriting is not read; look at the page"),
}


class Annotations:
    """Boxes are in the page's own coordinates."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self.links: list[tuple[Box, str]] = []
        self.struck: list[Box] = []
        self.ticks: list[tuple[Box, str]] = []
        self.written: list[tuple[Box, str]] = []
        """Where text is shown that is not yet the page's own, and what it is said to be."""
        self.notes: list[str] = []
        self.gaps: list[tuple[str, str]] = []
        self._document, self._form = page.pdf.raw, page.pdf.formenv and page.pdf.formenv.raw
        kept = []
        for index in range(raw.FPDFPage_GetAnnotCount(page.raw)):
            handle = raw.FPDFPage_GetAnnot(page.raw, index)
            kept.append(bool(handle) and self._add(handle))
            raw.FPDFPage_CloseAnnot(handle)
        if self.written:
            # Flattening makes text of what they show. The others would only cover the page.
            for index in reversed([n for n, keep in enumerate(kept) if not keep]):
                raw.FPDFPage_RemoveAnnot(page.raw, index)

    def _add(self, handle: Any) -> bool:
        """Whether it shows text of its own."""
        kind, box = raw.FPDFAnnot_GetSubtype(handle), _box(handle)
        if raw.FPDFAnnot_GetFlags(handle) & _UNSEEN or kind == raw.FPDF_ANNOT_POPUP:
            return False
        if kind == raw.FPDF_ANNOT_LINK:
            self.links += [(each, self._address(handle)) for each in _quads(handle) or [box]]
            return False
        if kind == raw.FPDF_ANNOT_WIDGET:
            return self._field(handle, box)
        contents = _string(handle, b"Contents")
        if kind == raw.FPDF_ANNOT_STAMP and not contents:
            contents = inline.picture(f"stamp {_string(handle, b'Name').lstrip('#')}")
        if kind in _WRITTEN:
            self.written.append((box, contents))
            return True
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            self.struck += _quads(handle) or [box]
        self.gaps += [_HELD[kind]] if kind in _HELD else []
        if contents:
            author = _string(handle, b"T")
            self.notes.append(
                f"Comment by {author}: {contents}" if author else f"Comment: {contents}"
            )
        return False

    def _field(self, handle: Any, box: Box) -> bool:
        if not self._form:
            self.written.append((box, _string(handle, b"V")))
        elif raw.FPDFAnnot_GetFormFieldType(self._form, handle) in _TICKED:
            self.ticks.append((box, inline.box(bool(raw.FPDFAnnot_IsChecked(self._form, handle)))))
            return False
        else:
            self.written.append((box, wide(raw.FPDFAnnot_GetFormFieldValue, self._form, handle)))
        return True

    def _address(self, handle: Any) -> str:
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(handle))
        length = raw.FPDFAction_GetURIPath(self._document, action, None, 0) if action else 0
        address = ctypes.create_string_buffer(length + 1)
        if length:
            raw.FPDFAction_GetURIPath(self._document, action, address, length)
        return address.value.decode(errors="replace")


def descriptions(page: pdfium.PdfPage) -> list[str]:
    """The alternative texts of a tagged page's pictures."""
    tree = raw.FPDF_StructTree_GetForPage(page.raw)
    if not tree:
        return []
    found: list[str] = []
    count = raw.FPDF_StructTree_CountChildren(tree)
    waiting = [raw.FPDF_StructTree_GetChildAtIndex(tree, n) for n in reversed(range(count))]
    while waiting and len(found) < 1000:
        if element := waiting.pop():
            if wide(raw.FPDF_StructElement_GetType, element) in ("Figure", "Formula"):
                found.append(inline.picture(wide(raw.FPDF_StructElement_GetAltText, element)))
            inner = reversed(range(raw.FPDF_StructElement_CountChildren(element)))
            waiting += (raw.FPDF_StructElement_GetChildAtIndex(element, n) for n in inner)
    raw.FPDF_StructTree_Close(tree)
    return list(filter(None, found))


def wide(function: Callable[..., int], *arguments: Any) -> str:
    """A string from one of PDFium's functions that first say how long it is."""
    length = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (length // 2 + 1))()
    function(*arguments, buffer, length)
    return line(bytes(buffer).decode("utf-16-le", "replace"))


def _string(handle: Any, key: bytes) -> str:
    return wide(raw.FPDFAnnot_GetStringValue, handle, key)


def _box(handle: Any) -> Box:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(handle, rect)
    (left, right), (bottom, top) = sorted((rect.left, rect.right)), sorted((rect.bottom, rect.top))
    return Box(left, bottom, right, top)


def _quads(handle: Any) -> list[Box]:
    boxes, quad = [], raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(handle)):
        raw.FPDFAnnot_GetAttachmentPoints(handle, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        boxes.append(Box(min(xs), min(ys), max(xs), max(ys)))
    return boxes
