"""Excel workbooks: each sheet as a table of the values that were last saved."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Builder, Extracted, line, within
from fanout.documents.formats.office.drawings import Drawings, embedded
from fanout.documents.formats.office.package import Part, reference
from fanout.documents.formats.picture import Pictures
from fanout.documents.markup import figures, inline, symbols
from fanout.documents.markup.blocks import Paragraph
from fanout.documents.markup.inline import PLAIN, Style
from fanout.documents.markup.paint import BLACK, WHITE, Paint, colour
from fanout.documents.markup.sheets import UNAPPLIED, Area, Sheet, margin
from fanout.documents.trees import Element, attributes, child, integer, name, value, words

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_CELL = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d+)")
_LINK = re.compile(r'HYPERLINK\(\s*"([^"]*)"\s*[,)]', re.I)
_ON = ("1", "true")
_COLUMNS = 16384
_COLOURS = {"theme 0": WHITE, "indexed 9": WHITE, "theme 1": BLACK, "indexed 8": BLACK}
_AUTOMATIC = ("auto 1", "indexed 64")
_FOLLOWED = ("row", "col", "mergeCell", "hyperlink", "cfRule", "oddHeader", "oddFooter")


class _Font(NamedTuple):
    style: Style = PLAIN
    name: str = ""
    paint: Paint = Paint()


_Runs = str | tuple[tuple[str, _Font | None], ...]  # a run with no font has its cell's


def read(main: Part, context: ReadContext) -> Extracted:
    book, built = Book(main), Builder()
    for entry in main.root.iterfind("{*}sheets/{*}sheet"):
        sheet = Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
        part, pictures = main.target(reference(entry)), Pictures(context)
        gaps = (
            [("", "damaged; save the file again from its source")]
            if part is None
            else embedded(part)
        )
        if part is not None:
            gaps += _Cells(book, part, sheet).read()
            _overlay(part, sheet, pictures)
        sheet.write(built)
        gaps += pictures.gaps
        built.gaps += [(within(f"sheet {sheet.name}", what), why) for what, why in gaps]
    return built.extract()


class Book:
    """What sheets refer to by number: strings, and cells' formats."""

    def __init__(self, main: Part) -> None:
        self.from_1904 = value(main.root, "workbookPr", "date1904") in _ON
        self.strings = [
            runs_of(item) for part in main.related("sharedStrings") for item in streamed(part, "si")
        ]
        styles = next((part.root for part in main.related("styles")), None)

        def listed(tag: str) -> list[Element]:
            holder = child(styles, tag)
            return [] if holder is None else list(holder)

        codes = figures.BUILT_IN | {
            integer(each.get("numFmtId"), 0): each.get("formatCode", "")
            for each in listed("numFmts")
        }
        fonts = dict(enumerate(map(_font, listed("fonts"))))
        fills = dict(enumerate(map(_fill, listed("fills"))))
        self.formats: dict[str | None, tuple[str, _Font]] = {}
        for index, format in enumerate(listed("cellXfs")):
            font = fonts.get(integer(format.get("fontId"), 0), _Font())
            font = font._replace(paint=font.paint.on(fills.get(integer(format.get("fillId"), 0))))
            self.formats[str(index)] = (codes.get(integer(format.get("numFmtId"), 0), ""), font)
        self.formats[None] = self.formats.get("0", ("", _Font()))
        self.telling = {
            str(index)
            for index, change in enumerate(listed("dxfs"))
            if _font(child(change, "font")).style.struck or child(change, "numFmt") is not None
        }
        """The conditional formats that change what a cell says."""


class _Cells:
    def __init__(self, book: Book, part: Part, sheet: Sheet) -> None:
        self._book, self._part, self._sheet = book, part, sheet
        self._number = 0
        self._unseen: list[tuple[int, int]] = []

    def read(self) -> list[tuple[str, str]]:
        sheet, rules = self._sheet, set()
        for element in streamed(self._part, *_FOLLOWED):
            match name(element):
                case "row" if name(element.getparent()) == "sheetData":  # type: ignore[arg-type]
                    self._row(element)
                case "col" if _is_hidden(element, "width"):
                    first, last = (integer(element.get(end), 0) for end in ("min", "max"))
                    sheet.hidden_columns.update(range(max(first, 0), min(last, _COLUMNS) + 1))
                case "mergeCell" if area := _area(element):
                    sheet.merges.append(area)
                case "hyperlink" if area := _area(element):
                    sheet.links.append((area, self._part.address(reference(element))))
                case "cfRule":
                    rules.add(element.get("dxfId"))
                case "oddHeader" | "oddFooter":
                    sheet.drawn += margin(element.text or "")
        # A rule or a table's style can put a colour behind white text.
        if not rules and not self._part.related("table", "pivotTable"):
            for number, column in self._unseen:
                sheet.rows[number][column] = inline.hidden(sheet.rows[number][column])
        return [UNAPPLIED] if rules & self._book.telling else []

    def _row(self, row: Element) -> None:
        number = self._number = integer(row.get("r"), self._number + 1)
        if _is_hidden(row, "ht"):
            self._sheet.hidden_rows.add(number)
        column = 0
        for cell in row:
            at = cell.get("r")
            column = column_number(at.rstrip("0123456789")) if at else column + 1
            if len(cell):
                code, font = self._book.formats.get(cell.get("s"), ("", _Font()))
                text = self._text(cell, code, font)
                self._sheet.put(number, column, text)
                if font.paint.hides and text.strip():
                    self._unseen.append((number, column))

    def _text(self, cell: Element, code: str, font: _Font) -> str:
        kind = cell.get("t", "n")
        stored: _Runs = ""
        formula = None
        for part in cell:
            if part.tag.endswith("v"):
                stored = part.text or ""
            elif part.tag.endswith("f"):
                formula = part.text or ""
            elif part.tag.endswith("is"):
                stored, kind = runs_of(part), "inlineStr"
        if formula is not None and not stored and kind == "n":  # a computed "" is of type "str"
            self._sheet.uncomputed += 1
            return f"={formula}"
        if kind == "s" and isinstance(stored, str) and stored:
            stored = self._book.strings[int(stored)]
        if not isinstance(stored, str):
            runs = ((text, own or font) for text, own in stored)
            text = inline.render((symbols.shown(t, f.name), f.style) for t, f in runs)
            return figures.text(text, code)
        text = symbols.shown(self._value(stored, kind, code), font.name)
        if formula and (link := _LINK.match(formula)):
            text = inline.linked(text, link[1])
        return text if font.style == PLAIN else inline.render([(text, font.style)])

    def _value(self, stored: str, kind: str, code: str) -> str:
        if not stored:
            return ""
        if kind == "b":
            return "TRUE" if stored in _ON else "FALSE"
        if kind == "d":
            return stored.replace("T", " ").removesuffix("Z").removesuffix(" 00:00:00")
        if kind != "n":
            return figures.text(unescaped(stored) if kind == "str" else stored, code)
        try:
            number = int(stored) if stored.isdigit() else float(stored)
        except ValueError:
            return stored
        return figures.number(number, code, from_1904=self._book.from_1904)


def _overlay(part: Part, sheet: Sheet, pictures: Pictures) -> None:
    for drawing in part.related("drawing"):
        sheet.drawn += Drawings(drawing, pictures).shapes(drawing.root)
    sheet.drawn += pictures.take()
    for controls in part.related("vmlDrawing"):
        sheet.drawn += _tick_boxes(controls.read())
    for comments in part.related("comments"):
        for comment in comments.root.iter("{*}comment"):
            runs = runs_of(next(comment.iterchildren("{*}text"), comment))
            spans = [(runs, None)] if isinstance(runs, str) else runs
            text = inline.render((t, font.style if font else PLAIN) for t, font in spans)
            sheet.comments.append((comment.get("ref", ""), text))


def _tick_boxes(markup: bytes) -> Iterator[Paragraph]:
    if b"Checkbox" not in markup and b"Radio" not in markup:
        return
    # Excel writes this part with unclosed tags.
    root = etree.fromstring(markup, etree.XMLParser(recover=True, resolve_entities=False))
    for shape in root.iter("{*}shape"):
        data = child(shape, "ClientData")
        if value(data, "", "ObjectType") in ("Checkbox", "Radio"):
            box = inline.box(words(child(data, "Checked")).strip() not in ("", "0"))
            top = "".join(words(child(data, "Anchor")).split(",")[2:3])
            caption = line(words(child(shape, "textbox")))
            yield Paragraph(f"Row {integer(top, 0) + 1}: {box} {caption}".strip(), tight=True)


def streamed(part: Part, *names: str) -> Iterator[Element]:
    """Each such element, forgotten once the next is asked for: a sheet can be very large."""
    tags = [f"{{*}}{each}" for each in names]
    with part.archive.open(part.name) as stream:
        events = etree.iterparse(
            stream, tag=tags, resolve_entities=False, remove_comments=True, huge_tree=True
        )
        for _, element in events:
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]


def runs_of(item: Element) -> _Runs:
    if len(item) == 1 and item[0].tag.endswith("t"):
        return unescaped(item[0].text or "")
    runs = []
    for run in item.iterchildren("{*}t", "{*}r"):
        look = child(run, "rPr")
        text = unescaped(words(run if name(run) == "t" else child(run, "t")))
        runs.append((text, None if look is None else _font(look)))
    return tuple(runs)


def _font(font: Element | None) -> _Font:
    struck = child(font, "strike") is not None and value(font, "strike") in (None, *_ON)
    shift = {"superscript": 1, "subscript": -1}.get(value(font, "vertAlign") or "", 0)
    paint = Paint(_colour(child(font, "color")), WHITE, 1 if value(font, "sz") == "1" else 11)
    family = value(font, "name") or value(font, "rFont") or ""
    return _Font(Style(struck=struck, shift=shift), family, paint)


def _fill(fill: Element) -> str | None:
    """None if it is clear, and empty for a pattern, which has no one colour."""
    pattern = value(fill, "patternFill", "patternType")
    if pattern == "solid":
        return _colour(child(fill, "patternFill/fgColor"))
    return None if pattern in (None, "none") and child(fill, "gradientFill") is None else ""


def _colour(given: Element | None) -> str:
    """A theme's is known by its number, which is enough to tell whether two are the same."""
    named = " ".join(f"{key} {text}" for key, text in sorted(attributes(given).items()))
    if value(given, "", "rgb") and not value(given, "", "tint"):
        return colour(value(given, "", "rgb"))
    return "" if named in _AUTOMATIC else _COLOURS.get(named, named)


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)), text) if "_x" in text else text


def _is_hidden(element: Element, size: str) -> bool:
    return element.get("hidden") in _ON or element.get(size) in ("0", "0.0")


@functools.cache
def column_number(letters: str) -> int:
    return functools.reduce(lambda n, letter: n * 26 + ord(letter) - 64, letters.upper(), 0)


def _area(element: Element) -> Area | None:
    cells = [
        (int(row), column_number(letters)) for letters, row in _CELL.findall(element.get("ref", ""))
    ]
    return (*cells[0], *cells[-1]) if cells else None
