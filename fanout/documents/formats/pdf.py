"""PDF, through PDFium, which keeps the order in which a page was written."""

from __future__ import annotations

import contextlib
import re

import pypdfium2 as pdfium
from pypdfium2 import raw

from fanout.documents.context import Context
from fanout.documents.extracts import Extract, Gap, Unreadable, numbered, paged
from fanout.documents.formats.columns import in_order

_LIGATURES = str.maketrans(
    {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st", "\f": "\n"}
)
_HYPHENATED = re.compile(r"(\w{0,40})[\x02\ufffe](\w*)")  # PDFium's mark for a hyphen at a line end
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_STAMP = 60  # characters: a scanner's name, a page number, a Bates number

_NO_TEXT = "no text layer"
_SCAN = "a picture with almost no text layer"
_GARBLED = "no text layer that can be decoded"


def read(data: bytes, context: Context) -> Extract:
    with contextlib.closing(_open(data)) as document:
        if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            document.init_forms()
        pages = [_page(document, index) for index in range(len(document))]
        attached = [document.get_attachment(i) for i in range(document.count_attachments())]
        gaps: list[Gap] = [(f"attachment {a.get_name()}", "a file inside a PDF") for a in attached]
    lacking: dict[str, list[int]] = {}
    for number, (_, why) in enumerate(pages, 1):
        if why:
            lacking.setdefault(why, []).append(number)
    if not any(text for text, _ in pages):
        if "damaged" in lacking:
            raise Unreadable("damaged PDF; save it again from its source")
        raise Unreadable("no text layer (a scan?); run OCR on it first")
    gaps = [*((numbered("page", numbers), why) for why, numbers in lacking.items()), *gaps]
    return paged((text for text, _ in pages), gaps)


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("password protected; save a copy without the password") from None
        raise Unreadable("damaged, or not a PDF; save it again from its source") from None


def _page(document: pdfium.PdfDocument, index: int) -> tuple[str, str | None]:
    """A page's text, and why it is not all there, if it is not."""
    try:
        if document.formenv:  # what was typed into a form is not part of the page until then
            with contextlib.closing(document[index]) as page:
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        with contextlib.closing(document[index]) as page:
            text = _tidy(in_order(page.get_textpage()))
            if not text:
                return "", _NO_TEXT
            if len(_UNMAPPED.findall(text)) * 2 > len("".join(text.split())):
                return "", _GARBLED
            return _UNMAPPED.sub("", text), _SCAN if len(text) < _STAMP and _pictured(
                page
            ) else None
    except pdfium.PdfiumError:
        return "", "damaged"


def _tidy(text: str) -> str:
    def join(match: re.Match[str]) -> str:
        compound = f"{match[1]}-{match[2]}"
        return match[1] + match[2] if match[2].islower() and compound not in text else compound

    if "\x02" in text or "\ufffe" in text:
        text = _HYPHENATED.sub(join, text)
    return text.translate(_LIGATURES).strip()


def _pictured(page: pdfium.PdfPage) -> bool:
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return bool(sum((r - x) * (t - y) for x, y, r, t in boxes) > width * height / 2)
