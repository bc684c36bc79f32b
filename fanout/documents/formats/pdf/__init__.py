"""PDF, through PDFium, which keeps the order in which a page was written."""

from __future__ import annotations

import contextlib
import re
from collections import Counter

import pypdfium2 as pdfium
from pypdfium2 import raw

from fanout.documents.context import ReadContext
from fanout.documents.extracts import WITH_OCR, Builder, Extracted, Gap, Unreadable, numbered
from fanout.documents.formats.pdf import page as pages
from fanout.documents.formats.pdf.page import Page
from fanout.documents.formats.pdf.visibility import render
from fanout.documents.layout.pages import Pages, PageText
from fanout.documents.layout.words import Box

_STAMP = 60  # characters: a scanner's name, a page number, a Bates number
_SPARSE = 0.08  # of a picture, covered by text that is typed over it
_MARGIN = 0.12
_FIGURE = 0.02  # of a page; a smaller picture is a logo
_DPI, _MOST_PIXELS = 300, 4e7
_SURROGATES = re.compile("[\ud800-\udbff][\udc00-\udfff]")

_NO_TEXT = f"no text layer; {WITH_OCR}"
_SCAN = f"a picture with almost no text layer; {WITH_OCR}"
_GARBLED = f"no text layer that can be decoded; {WITH_OCR}"
_GUESSED = f"its font does not say which letters it draws, so the text may be wrong; {WITH_OCR}"
_DAMAGED = "damaged"


def read(data: bytes, context: ReadContext) -> Extracted:
    with contextlib.closing(_open(data)) as document:
        if document.get_formtype() != raw.FORMTYPE_NONE:
            document.init_forms()
        reader = _Reader(document, context.ocr)
        for index in range(len(document)):
            reader.add(index)
        attached = [document.get_attachment(i) for i in range(document.count_attachments())]
        gaps = [(f"attachment {a.get_name()}", "a file inside a PDF") for a in attached]
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            gaps.append(("the form", "an XFA form, which only Acrobat shows; print it to PDF"))
    return reader.extract(gaps)


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("password protected; save a copy without the password") from None
        raise Unreadable("damaged, or not a PDF; save it again from its source") from None


class _Reader:
    def __init__(self, document: pdfium.PdfDocument, languages: str) -> None:
        self._document, self._languages = document, languages
        self._built, self._layout, self._scans = Builder(), Pages(), Pages()
        self._lacking: dict[int, str] = {}
        self._backdrops: dict[int, int] = {}
        self._worded = False

    def add(self, index: int) -> None:
        number = index + 1
        self._built.turn_page(f"page {number}")
        try:
            page = pages.read(self._document, index)
            passages, why = self._passages(page, number)
        except pdfium.PdfiumError:
            self._lacking[number] = _DAMAGED
            return
        if why:
            self._lacking[number] = why
        for text, recognised in (*passages, *(PageText(note, False) for note in page.notes)):
            add = self._built.add_recognised if recognised else self._built.add
            add(_SURROGATES.sub(_paired, text), tight=True)
            self._worded = self._worded or bool(text.strip())
        self._built.gaps += [(f"page {number}, {what}", why) for what, why in page.gaps]

    def extract(self, gaps: list[Gap]) -> Extracted:
        # A picture that is behind the text of several pages is their background.
        times = Counter(self._backdrops.values())
        numbers: dict[str, list[int]] = {}
        for number, why in self._lacking.items():
            if why != _SCAN or times[self._backdrops.get(number, -1)] < 2:
                numbers.setdefault(why, []).append(number)
        if not self._worded:
            if _DAMAGED in numbers:
                raise Unreadable("damaged PDF; save it again from its source")
            if self._languages:
                raise Unreadable("no text layer, and OCR found no text; scan it again")
            raise Unreadable(f"no text layer (a scan?); {WITH_OCR}")
        lacking = [(numbered("page", each), why) for why, each in numbers.items()]
        self._built.gaps = [*lacking, *self._built.gaps, *gaps]
        return self._built.extract()

    def _passages(self, page: Page, number: int) -> tuple[list[PageText], str]:
        """A page's text, and why it is not all there, if it is not."""
        why = _lack(page)
        pictured = any(box.area > _FIGURE * page.frame.area for box, _ in page.pictures)
        scanned = any(word.recognised for word in page.words)
        if self._languages and (why or (pictured and not scanned)):
            return self._recognise(page, number, why)
        if why == _SCAN and _is_written_on(page):
            self._backdrops[number] = max(page.pictures, key=lambda each: each[0].area)[1]
        return self._layout.arrange(page.words, page.rules), why

    def _recognise(self, page: Page, number: int, why: str) -> tuple[list[PageText], str]:
        """Typed text stays as it is, if it can be trusted, and OCR reads the page without it."""
        from fanout.documents import ocr

        typed = [] if why in (_GARBLED, _GUESSED) else page.words
        with contextlib.closing(self._document[number - 1]) as source:
            for text in source.get_objects([raw.FPDF_PAGEOBJ_TEXT]) if typed else ():
                raw.FPDFPageObj_SetIsActive(text.raw, False)
            scan = render(source, _DPI / 72, _MOST_PIXELS).to_pil().copy()
        found = ocr.recognise(scan, self._languages)
        passages = self._layout.arrange(typed, page.rules) + self._scans.arrange(found.words)
        if found.words:
            return passages, found.doubt
        return passages, ocr.NOTHING_FOUND if why and not _is_written_on(page) else ""


def _lack(page: Page) -> str:
    if page.garbled or not page.words:
        return _GARBLED if page.garbled else _NO_TEXT
    pictured = sum(box.area for box, _ in page.pictures)
    if pictured > page.frame.area / 2:
        few = sum(len(word.text) for word in page.words) < _STAMP
        typed = sum(word.box.area for word in page.words if word.upright)
        scanned = any(word.recognised for word in page.words)
        if not scanned and (few or typed < _SPARSE * min(pictured, page.frame.area)):
            return _SCAN
    return _GUESSED * page.guessed


def _is_written_on(page: Page) -> bool:
    """Whether there is more than a stamp's worth of text away from the page's edges."""
    left, bottom, right, top = page.frame
    edge = _MARGIN * (top - bottom)
    body = Box(left, bottom + edge, right, top - edge)
    return sum(len(w.text) for w in page.words if body.holds(*w.box.middle)) >= _STAMP


def _paired(halves: re.Match[str]) -> str:
    return halves[0].encode("utf-16-le", "surrogatepass").decode("utf-16-le")
