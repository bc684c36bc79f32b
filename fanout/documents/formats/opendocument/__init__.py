"""OpenDocument's texts, spreadsheets, presentations and drawings, packed or as one XML file."""

from __future__ import annotations

from collections.abc import Iterator

from fanout.documents.context import Context
from fanout.documents.extracts import Builder, Extract, Unreadable, within
from fanout.documents.formats.opendocument import sheets
from fanout.documents.formats.opendocument.styles import Styles
from fanout.documents.formats.opendocument.text import SHAPES, Text
from fanout.documents.formats.picture import Pictures
from fanout.documents.formats.slides import Slide, deck
from fanout.documents.markup.blocks import Block, Flow, flat
from fanout.documents.trees import Element, name, outermost, parse, value
from fanout.documents.zips import Zip

_MANIFEST = "META-INF/manifest.xml"
_FURNITURE = ("page-number", "date-time", "header")


def read(data: bytes, context: Context) -> Extract:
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
            return _workbook(body, text, context)
        case "presentation" | "drawing":
            return deck(_slide(page, text, context) for page in body.iterchildren("{*}page"))
    raise Unreadable("unknown format (an OpenDocument file of another kind); save it as PDF")


def _document(body: Element, text: Text, shared: Element, margins: Text) -> Extract:
    built = Builder()

    def add_margins(kind: str) -> None:
        pages = shared.iterfind("{*}master-styles/{*}master-page")
        found = (each for page in pages for each in page if name(each).startswith(kind))
        shown = (each for each in found if value(each, "", "display") != "false")
        for words in dict.fromkeys(flat(margins.blocks(each)) for each in shown):
            built.add(words, kind)

    add_margins("header")
    Flow(built).add(_with_pictures(text.blocks(body), text.pictures))
    for place, words in text.notes:
        built.add(words, place)
    add_margins("footer")
    built.gaps += [*text.gaps, *text.pictures.gaps]
    return built.extract()


def _with_pictures(blocks: Iterator[Block], pictures: Pictures) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from pictures.take()
    yield from pictures.take()


def _workbook(body: Element, text: Text, context: Context) -> Extract:
    built = Builder()
    for table in body.iterchildren("{*}table"):
        text.pictures, text.gaps = Pictures(context), []
        sheet = sheets.sheet(table, text)
        sheet.write(built)
        gaps = (*text.gaps, *text.pictures.gaps)
        built.gaps += [(within(f"sheet {sheet.name}", what), why) for what, why in gaps]
    return built.extract()


def _slide(page: Element, text: Text, context: Context) -> Slide:
    slide = Slide(Pictures(context))
    text.pictures, text.gaps = slide.pictures, slide.gaps
    looks = text.styles.of("drawing-page", value(page, "", "style-name"))
    slide.hidden = looks.get("visibility") == "hidden"
    slide.shown += _shapes(page, text)
    for notes in page.iterchildren("{*}notes"):
        slide.notes += _shapes(notes, text)
    slide.comments += map(text.comment, page.iterchildren("{*}annotation"))
    return slide


def _shapes(page: Element, text: Text) -> Iterator[Block]:
    """The title first, wherever it stands in the order of drawing."""
    shapes = [(value(s, "", "class"), s) for s in outermost(page, SHAPES, {"notes", "annotation"})]
    for role, shape in sorted(shapes, key=lambda each: each[0] != "title"):
        if role not in _FURNITURE and value(shape, "", "placeholder") != "true":
            yield from text.block(shape)
