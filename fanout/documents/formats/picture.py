"""Pictures, by themselves or within a document. Only OCR reads them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from fanout.documents.context import ReadContext
from fanout.documents.extracts import WITH_OCR, Builder, Extracted, Gap, Unreadable, numbered
from fanout.documents.markup.blocks import Paragraph

_PAGE_SIZED = 40  # square inches; the text of a letter covers about 58
_ICON = 1.0


class _Wordless(Unreadable):
    """Which is no loss, if the picture is one among a document's words."""


def read(data: bytes, context: ReadContext) -> Extracted:
    if not context.ocr:
        raise Unreadable(f"a picture; {WITH_OCR}")
    from fanout.documents import ocr
    from fanout.documents.layout.pages import Pages
    from fanout.documents.ocr import scans

    pages = [ocr.recognise(scan, context.ocr) for scan in scans.pages(data)]
    if not any(page.words for page in pages):
        raise _Wordless(f"{ocr.NOTHING_FOUND} in the picture; remove it, or scan it again")
    built, layout = Builder(), Pages()
    for number, page in enumerate(pages, 1):
        if len(pages) > 1:
            built.turn_page(f"page {number}")
        for passage in layout.arrange(page.words):
            built.add_recognised(passage.text, tight=True)
    whys = [page.doubt if page.words else ocr.NOTHING_FOUND for page in pages]
    for why in filter(None, dict.fromkeys(whys)):
        lacking = [number for number, each in enumerate(whys, 1) if each == why]
        built.gaps.append((numbered("page", lacking) if pages[1:] else "the picture", why))
    return built.extract()


class Pictures:
    """Those that a document shows. Without OCR, only one that could be a scan is a gap."""

    def __init__(self, context: ReadContext) -> None:
        self.count = 0
        self.gaps: list[Gap] = []
        self._context = context
        self._waiting: list[Paragraph] = []
        self._texts: dict[bytes, Extracted | Unreadable] = {}

    def show(self, load: Callable[[], bytes], square_inches: float = 0) -> None:
        """The size is 0 where it is not known."""
        self.count += 1
        name, large = f"picture {self.count}", square_inches >= _PAGE_SIZED
        if not self._context.ocr:
            self.gaps += [(name, f"as large as a page; {WITH_OCR}")] * large
        elif not 0 < square_inches < _ICON:
            if not (data := load()):  # it lies outside the document
                return
            found = self._recognise(data)
            if isinstance(found, Extracted):
                self._waiting.append(Paragraph(found.text, recognised=True))
                self.gaps += [(name, why) for _, why in found.gaps]
            elif large or not isinstance(found, _Wordless):
                self.gaps.append((name, str(found)))

    def take(self) -> list[Paragraph]:
        """The text of those that were shown since the last call."""
        waiting, self._waiting = self._waiting, []
        return waiting

    def _recognise(self, data: bytes) -> Extracted | Unreadable:
        key = hashlib.sha256(data).digest()  # a logo comes again and again
        if key not in self._texts:
            try:
                self._texts[key] = read(data, self._context)
            except Unreadable as error:
                self._texts[key] = error
        return self._texts[key]
