"""OpenDocument's texts, spreadsheets, presentations and drawings, packed or as one XML file."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Builder, Extracted, Unreadable, line, within
from fanout.documents.formats.opendocument import sheets
from fanout.documents.formats.opendocument.styles import Look, Styles, inches
from fanout.documents.formats.opendocument.text import SHAPES, Text
from fanout.documents.formats.picture import Pictures
from fanout.documents.formats.slides import Slide, deck
from fanout.documents.markup.blocks import Block, Flow, Paragraph, flat
from fanout.documents.markup.paint import WHITE, Paint
from fanout.documents.trees import Element, attributes, child, name, outermost, parse, value
from fanout.documents.zips import Zip

_MANIFEST = "META-INF/manifest.xml"
_FURNITURE = ("page-number", "date-time", "header")
_FIELDS = ("page-number", "page-count", "sheet-name", "file-name", "title", "date", "time")


def read(data: bytes, context: ReadContext) -> Extracted:
    archive = Zip(data) if data.startswith(b"PK") else None
    if archive and _MANIFEST in archive and b"encryption-data" in archive.read(_MANIFEST):
        raise Unreadable("password protected; save a copy without the password")
    root = archive.xml("content.xml") if archive else parse(data)
    shared = archive.xml("styles.xml") if archive and "styles.xml" in archive else root
    text = Text(root, Styles([shared, root]), archive, Pictures(context))
    body = next(root.iterfind("{*}body/*"), root)
    match name(body):
        case "text":
            margins = Text(shared, Styles([shared]), archive, text.pictures)
            return _document(body, text, shared, margins)
        case "spreadsheet":
            return _workbook(body, text, _Masters(shared, archive), context)
        case "presentation" | "drawing":
            masters = _Masters(shared, archive)
            slides = (_slide(page, text, masters, context) for page in body.iterchildren("{*}page"))
            return deck(slides, ocr=bool(context.ocr))
    raise Unreadable("unknown format (an OpenDocument file of another kind); save it as PDF")


class _Masters:
    """The master pages, which give a sheet its header and a slide its size and its backdrop."""

    def __init__(self, shared: Element, archive: Zip | None) -> None:
        self._text = Text(shared, Styles([shared]), archive, Pictures(ReadContext()))
        pages = shared.iterfind("{*}master-styles/{*}master-page")
        self._pages = {value(page, "", "name"): page for page in pages}
        layouts = shared.iterfind("{*}automatic-styles/{*}page-layout")
        self._layouts = {value(e, "", "name"): child(e, "page-layout-properties") for e in layouts}
        self._shown: set[str | None] = set()

    def margins(self, called: str | None) -> Iterator[Block]:
        """The words of a sheet's printed header and footer, if they say more than its fields."""
        for margin in self._pages.get(called, ()):
            if name(margin) in ("header", "footer") and value(margin, "", "display") != "false":
                filled_in = [each for each in margin.iter() if name(each) in _FIELDS]
                for field in filled_in:
                    field.text = ""
                words = line(flat(self._text.blocks(margin)))
                if not filled_in or sum(map(str.isalpha, words.split())) > 2:
                    yield Paragraph(words)

    def backdrop(self, called: str | None) -> Iterator[Block]:
        """Words that a master puts on slides, given with the first that shows them."""
        if called in self._pages and called not in self._shown:
            self._shown.add(called)
            for shape in outermost(self._pages[called], SHAPES, {"notes"}):
                if not value(shape, "", "class") and not self.is_beside(shape, called):
                    yield from self._text.block(shape)

    def is_beside(self, shape: Element, called: str | None) -> bool:
        """Whether a shape lies wholly off the slide."""
        layout = self._layouts.get(value(self._pages.get(called), "", "page-layout-name"))
        for axis, side in (("x", "width"), ("y", "height")):
            start, page = inches(value(shape, "", axis)), inches(value(layout, "", f"page-{side}"))
            if start + inches(value(shape, "", side)) < 0 or 0 < page < start:
                return True
        return False


def _document(body: Element, text: Text, shared: Element, margins: Text) -> Extracted:
    built = Builder()

    def add_margins(kind: str) -> None:
        pages = shared.iterfind("{*}master-styles/{*}master-page")
        found = (each for page in pages for each in page if name(each).startswith(kind))
        shown = (each for each in found if value(each, "", "display") != "false")
        for words in dict.fromkeys(flat(margins.blocks(each)) for each in shown):
            built.add(words, kind)

    add_margins("header")
    Flow(built).add(_with_pictures(text.blocks(body, _paper(body, shared)), text.pictures))
    for place, words in text.notes:
        built.add(words, place)
    add_margins("footer")
    built.gaps += [*text.gaps, *text.pictures.gaps]
    return built.extract()


def _paper(body: Element, shared: Element) -> Look:
    """White, unless a colour, a picture or a floating shape could be behind the text."""
    for story in (body, *shared.iterchildren("{*}master-styles")):
        shapes = story.iter(*(f"{{*}}{kind}" for kind in SHAPES))
        if any(value(shape, "", "anchor-type") != "as-char" for shape in shapes):
            return Look()
    for page in shared.iter("{*}page-layout-properties", "{*}drawing-page-properties"):
        given = attributes(page)
        paper = Paint(ground=WHITE).on(given.get("background-color"))
        if paper.ground != WHITE or given.get("fill", "none") != "none":
            return Look()
    return Look(paint=Paint(ground=WHITE))


def _with_pictures(blocks: Iterator[Block], pictures: Pictures) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from pictures.take()
    yield from pictures.take()


def _workbook(body: Element, text: Text, masters: _Masters, context: ReadContext) -> Extracted:
    built = Builder()
    for table in body.iterchildren("{*}table"):
        text.pictures, text.gaps = Pictures(context), []
        sheet = sheets.sheet(table, text)
        looks = text.styles.of("table", value(table, "", "style-name"))
        sheet.drawn += masters.margins(looks.get("master-page-name"))
        sheet.write(built)
        gaps = (*text.gaps, *text.pictures.gaps)
        built.gaps += [(within(f"sheet {sheet.name}", what), why) for what, why in gaps]
    return built.extract()


def _slide(page: Element, text: Text, masters: _Masters, context: ReadContext) -> Slide:
    slide = Slide(Pictures(context))
    text.pictures, text.gaps = slide.pictures, slide.gaps
    looks = text.styles.of("drawing-page", value(page, "", "style-name"))
    slide.hidden = looks.get("visibility") == "hidden"
    master = value(page, "", "master-page-name")
    slide.shown += _shapes(page, text, lambda shape: masters.is_beside(shape, master))
    if looks.get("background-objects-visible") != "false":
        slide.template += masters.backdrop(master)
    for notes in page.iterchildren("{*}notes"):
        slide.notes += _shapes(notes, text, lambda _: False)
    slide.comments += map(text.comment, page.iterchildren("{*}annotation"))
    return slide


def _shapes(page: Element, text: Text, is_beside: Callable[[Element], bool]) -> Iterator[Block]:
    """The title first, wherever it stands in the order of drawing."""
    shapes = [(value(s, "", "class"), s) for s in outermost(page, SHAPES, {"notes", "annotation"})]
    for role, shape in sorted(shapes, key=lambda each: each[0] != "title"):
        if role not in _FURNITURE and value(shape, "", "placeholder") != "true":
            yield from text.block(shape, Look().hidden() if is_beside(shape) else Look())
