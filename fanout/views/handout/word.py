"""A handout as a Word file. The answer is read as the page reads it, from the page's HTML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt
from docx.text.paragraph import Paragraph
from docx.text.run import Run
from lxml import html

from fanout.records.text import printable
from fanout.views.handout.contents import Handout
from fanout.views.page.directions import is_right_to_left
from fanout.views.page.prose import rendered

_BLOCKS = {"p", "ul", "ol", "pre", "blockquote", "table", "hr", "div", "h3", "h4", "h5", "h6"}
_NOT_XML = re.compile("[\ufffe\uffff]")
_INDENT = 18  # points
_DEEPEST_BULLET = 3


def as_word(handout: Handout) -> Document:
    document = docx.Document()
    about = document.core_properties
    about.title, about.author, about.comments = _clean(handout.title)[:255], "", ""
    about.created = about.modified = datetime.now(UTC)
    about.last_modified_by = ""
    _plain(document, handout.title, "Title")
    if handout.lead:
        _plain(document, handout.lead).runs[0].italic = True
    answer = _NOT_XML.sub("\ufffd", str(rendered(handout.answer).html))
    _Writer(document, html.fragment_fromstring(answer, create_parent="div")).write()
    if handout.sources:
        document.add_heading("Sources")
    for each in handout.sources:
        paragraph = _plain(document, f"[{each.number}] {each.source}, {each.place}")
        paragraph.paragraph_format.keep_with_next = True
        paragraph.paragraph_format.space_after = Pt(0)
        _add(paragraph._p, "w:bookmarkStart", id=each.number, name=f"quote_{each.number}")
        _add(paragraph._p, "w:bookmarkEnd", id=each.number)
        _plain(document, each.quote, "Quote").paragraph_format.left_indent = Pt(_INDENT)
    for heading, lines in handout.appendices:
        document.add_heading(heading)
        for line in lines:
            _plain(document, line, "List Bullet")
    return document


class _Writer:
    def __init__(self, document: Document, root: Any) -> None:
        self._document = document
        self._root = root
        self._top = min((int(each.tag[1]) for each in root.iter("h3", "h4", "h5", "h6")), default=3)

    def write(self) -> None:
        for element in self._root:
            self._block(element, 0, None)

    def _block(self, element: Any, depth: int, style: str | None) -> None:
        tag = element.tag
        if tag in ("ul", "ol"):
            for number, item in enumerate(element, int(element.get("start", 1))):
                self._item(item, depth + 1, f"{number}." if tag == "ol" else None)
        elif tag in ("blockquote", "div"):
            for child in element:
                quoted = tag == "blockquote"
                self._block(child, depth + quoted, "Quote" if quoted else style)
        elif tag == "table":
            self._table([list(row) for row in element.iter("tr")])
        elif tag in _BLOCKS and tag[1:].isdigit():
            _fill(self._document.add_heading(level=int(tag[1]) - self._top + 1), element)
        elif tag != "hr":
            _fill(self._indented(depth, style), element)

    def _item(self, item: Any, depth: int, number: str | None) -> None:
        """Numbers are written out, since Word's own would run on from one list to the next."""
        if number is None:
            level = min(depth, _DEEPEST_BULLET)
            paragraph = self._document.add_paragraph(
                style="List Bullet" + f" {level}" * (level > 1)
            )
        else:
            paragraph = self._indented(depth, None)
            paragraph.paragraph_format.first_line_indent = Pt(-_INDENT)
            paragraph.add_run(f"{number}\t")
        blocks = [child for child in item if child.tag in _BLOCKS]
        _fill(paragraph, item)
        if blocks and blocks[0].tag == "p":
            _fill(paragraph, blocks.pop(0))
        for child in blocks:
            self._block(child, depth, None)

    def _table(self, rows: list[list[Any]]) -> None:
        for above in self._document.paragraphs[-1:]:  # which says what it is
            above.paragraph_format.keep_with_next = True
        table = self._document.add_table(0, len(rows[0]), "Table Grid")
        for row in rows:
            for cell, element in zip(table.add_row().cells, row, strict=False):
                _fill(cell.paragraphs[0], element)
                if "right" in element.classes:
                    cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT
        _add(table.rows[0]._tr.get_or_add_trPr(), "w:tblHeader")  # repeated on each page
        self._document.add_paragraph()

    def _indented(self, depth: int, style: str | None) -> Paragraph:
        paragraph = self._document.add_paragraph(style=style)
        if depth:
            paragraph.paragraph_format.left_indent = Pt(_INDENT * depth)
        return paragraph


def _fill(paragraph: Paragraph, element: Any) -> None:
    for text, tags, link in _pieces(element, frozenset({element.tag})):
        run = paragraph.add_run(f"[{text}]" if link else text)
        _style(run, tags)
        if link:
            run.font.superscript = True
            _add(paragraph._p, "w:hyperlink", anchor=f"quote_{text}").append(run._r)
    _direct(paragraph)


def _pieces(element: Any, tags: frozenset[str]) -> Iterator[tuple[str, frozenset[str], bool]]:
    """Each stretch of text, the tags around it, and whether it is a citation's number."""

    def of(text: str | None) -> Iterator[tuple[str, frozenset[str], bool]]:
        if text := (text or "").rstrip("\n") if "pre" in tags else (text or "").replace("\n", ""):
            yield text, tags, element.tag == "a"

    yield from of(element.text)
    for child in element:
        if child.tag == "br":
            yield "\n", tags, False
        elif child.tag not in _BLOCKS and "files" not in child.classes:
            yield from _pieces(child, tags | {child.tag})
        yield from of(child.tail)


def _style(run: Run, tags: frozenset[str]) -> None:
    run.bold = bool(tags & {"strong", "th"}) or None
    run.italic = "em" in tags or None
    run.font.strike = "s" in tags or None
    if tags & {"code", "pre"}:
        run.font.name = "Courier New"


def _plain(document: Document, text: str, style: str | None = None) -> Paragraph:
    paragraph = document.add_paragraph(_clean(text), style)
    _direct(paragraph)
    return paragraph


def _clean(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(" ".join(text.split())))


def _direct(paragraph: Paragraph) -> None:
    settings = paragraph._p.get_or_add_pPr()
    if is_right_to_left(paragraph.text) and settings.find(qn("w:bidi")) is None:
        mark: Any = OxmlElement("w:bidi")
        settings.insert_element_before(mark, "w:spacing", "w:ind", "w:jc")


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    element = OxmlElement(tag, {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    parent.append(element)
    return element
