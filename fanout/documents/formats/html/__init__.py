"""Web pages, without their navigation.

The parser's events are followed without building a tree, which libxml2 would silently cut at a
depth that pages with unclosed tags do reach.
"""

from __future__ import annotations

import base64
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from lxml import etree

from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Builder, Extracted, Gap
from fanout.documents.formats.html import css, pieces
from fanout.documents.formats.html.looks import MARKING, faint, is_blank, style_of
from fanout.documents.formats.html.navigation import Tally, is_navigation
from fanout.documents.formats.html.pieces import KEPT_SPACE, Box, Break, Grid, Piece
from fanout.documents.formats.picture import Pictures
from fanout.documents.markup import equations, inline, numerals, symbols
from fanout.documents.markup.blocks import Flow
from fanout.documents.markup.inline import PLAIN, Style
from fanout.documents.trees import Element, integer

_CHARSET = re.compile(rb"""<(?:meta|\?xml)[^>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.I)
_UNSEEN = frozenset({"script", "style", "template", "iframe", "rt", "rp", "xml", "datalist"})
_PARAGRAPHS = frozenset({"p", "title", "table", "dl", "blockquote", "pre", "hr"})
_LISTS = frozenset({"ul", "ol", "menu"})
_LINES = frozenset({
    *("div", "section", "article", "main", "header", "footer", "aside", "nav", "form", "li"),
    *("dt", "dd", "caption", "figure", "figcaption", "address", "details", "summary", "center"),
    *("fieldset", "legend", "button", "tr", "td", "th", "text", "textarea", *_LISTS),
    *("dialog", "noscript"),
})  # fmt: skip
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_NUMERALS = {
    "lower-alpha": "a",
    "lower-latin": "a",
    "upper-alpha": "A",
    "upper-latin": "A",
    "lower-roman": "i",
    "upper-roman": "I",
    "decimal": "1",
}
_SHOWN_INPUTS = ("text", "number", "date", "time", "datetime-local", "email", "tel", "url", "month")
_FRAMES = frozenset({"iframe", "frame", "embed", "object"})
# Other frames hold films, maps and advertisements.
_DOCUMENT = re.compile(r"(?:(?!//).)*\.html?|.*\.pdf(?:[?#].*)?", re.I)
_WORDED = re.compile(r"""(?:^|\s)["'][^"'\\]*(?:[^\W\d_]{2}|[$€£¥%])""")
_RESERVED = re.compile(f"[{KEPT_SPACE}\xad\u200b]")
_STRUCK = re.compile(r"<(/?)(?:s|strike)(?=[\s>])", re.I)

Load = Callable[[str], bytes]
"""Gives a style sheet or a picture by its address, or nothing."""


def read(data: bytes, context: ReadContext) -> Extracted:
    return render(decoded(data), context)


def decoded(data: bytes) -> str:
    declared = _CHARSET.search(data[:4096])
    return decode(data, declared[1].decode() if declared else None)


def render(
    markup: str,
    context: ReadContext,
    *,
    load: Load = lambda _: b"",
    counted: bool = True,
    whole_page: bool = True,
) -> Extracted:
    """Only a `whole_page` has a title and menus. One that is all menu is kept as it is."""
    markup = _STRUCK.sub(r"<\1del", markup)  # libxml2 would end these at the next paragraph
    blank = is_blank(markup)
    for prune in (True, False) if whole_page else (False,):
        page = _Page(Pictures(context), load, prune=prune, titled=whole_page, blank=blank)
        target: Any = page
        parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
        etree.fromstring(markup.encode(errors="replace") or b" ", parser)
        built = Builder()
        Flow(built, counted=counted).add(pieces.blocks(page.pieces))
        built.gaps += [*page.gaps, *page.pictures.gaps]
        if built.length:
            break
    return built.extract()


@dataclass(slots=True)
class _Open:
    """An element that has begun, where the page stood when it did, and how its text looks."""

    tag: str
    attributes: Mapping[str, str]
    looks: dict[str, str]
    piece: int = 0
    tally: Tally = Tally(0, 0, 0)  # noqa: RUF009 (it is immutable)
    style: Style = PLAIN
    font: str = ""
    faint: frozenset[str] = frozenset()
    """The properties that hide its text, and that an inner element can set again."""
    unseen: bool = False


@dataclass(slots=True)
class _List:
    element: _Open
    items: list[tuple[Break, _Open]]


class _Page:
    """A target for lxml's parser, which closes every element that it opens."""

    def __init__(
        self, pictures: Pictures, load: Load, *, prune: bool, titled: bool, blank: bool
    ) -> None:
        """On a page that is `blank`, nothing can be behind white text."""
        self._blank = blank
        self.pieces: list[Piece] = []
        self.gaps: list[Gap] = []
        self.pictures = pictures
        self._load, self._prune, self._titled = load, prune, titled
        self._sheet, self._base = css.StyleSheet(), ""
        self._stack = [_Open("", {}, {})]
        self._names: list[css.Names] = []
        self._within = Counter[str]()
        self._linked = self._unlinked = self._landmarks = 0
        self._grids: list[Grid] = []
        self._lists: list[_List] = []
        self._options: list[tuple[bool, list[Piece]]] = []
        self._rules: list[str] = []
        self._equation: list[Element] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        element = self._open(tag, dict(attributes))
        self._within[tag] += 1
        self._landmarks += tag in ("main", "article") or attributes.get("role") == "main"
        if self._equation or tag.rpartition(":")[2] == "math":
            self._equation.append(_node(tag, attributes, self._equation))
            return
        self._break(element)
        if tag in _HEADINGS:
            self.pieces.append(Break(heading=_HEADINGS[tag]))
        elif tag in _LISTS:
            self._lists.append(_List(element, []))
        elif tag == "li":
            self.pieces.append(item := Break(marker="-", depth=max(len(self._lists) - 1, 0)))
            if self._lists and not element.style.hidden:
                self._lists[-1].items.append((item, element))
        elif tag == "table":
            self._grids.append(Grid())
        elif tag == "tr" and self._grids:
            self._grids[-1].rows.append([])
        elif tag == "base":
            self._base = attributes.get("href", "")
        elif tag == "link" and "stylesheet" in attributes.get("rel", ""):
            self._sheet.add(self._load(attributes.get("href", "")).decode(errors="replace"))
        elif tag in ("img", "image") and not element.unseen:
            self._picture(attributes)
        else:
            self._write(_own_text(tag, attributes))

    def data(self, text: str) -> None:
        element = self._stack[-1]
        if self._equation:
            self._equation[-1].text = (self._equation[-1].text or "") + _printable(text)
        elif element.tag == "style":
            self._rules.append(text)
        elif not element.unseen and (not self._within["svg"] or self._within["text"]):
            text = symbols.shown(_RESERVED.sub("", text), element.font)
            if self._within["a"]:
                self._linked += len(text.strip())
            elif not self._within["select"]:
                self._unlinked += len(text.strip())
            kept = self._within["pre"] or self._within["textarea"]
            self._write(text.replace(" ", KEPT_SPACE) if kept else re.sub(r"\s+", " ", text))

    def end(self, tag: str) -> None:
        element = self._stack[-1]
        self._within[element.tag] -= 1
        if self._equation:
            node = self._equation.pop()
            self._write("" if self._equation else equations.mathml(node))
        else:
            self._close(element)
        self._stack.pop()
        self._names.pop()

    def close(self) -> None:
        pass

    def _open(self, tag: str, attributes: dict[str, str]) -> _Open:
        outer, names = self._stack[-1], css.names(tag, attributes)
        looks = self._sheet.of(names, self._names, attributes.get("style", ""))
        element = _Open(tag, attributes, looks, len(self.pieces), self._tally())
        # KaTeX writes each equation twice, once as MathML.
        drawn = tag in _UNSEEN or ".katex-html" in names or (tag == "title" and not self._titled)
        element.unseen = outer.unseen or drawn
        element.font, element.faint, element.style = outer.font, outer.faint, outer.style
        if looks or tag in MARKING or "hidden" in attributes:
            font = looks.get("font-family", attributes.get("face", outer.font))
            element.font = font.partition(",")[0].strip("\"' ")
            inked = {"color": attributes["color"].lower()} if "color" in attributes else {}
            element.faint = faint(outer.faint, inked | looks, self._blank)
            element.style = style_of(outer.style, tag, attributes, looks, self._base)
        if ("content" in looks or tag in _FRAMES) and not element.style.hidden:
            self.gaps += _unread(attributes, looks)
        self._stack.append(element)
        self._names.append(names)
        return element

    def _close(self, element: _Open) -> None:
        tag = element.tag
        self._landmarks += tag == "h1" and self._unlinked > element.tally.unlinked
        if tag == "style":
            if element.attributes.get("media", "all") in ("all", "screen", ""):
                self._sheet.add("".join(self._rules))
            self._rules.clear()
        elif tag in _LISTS:
            _number(self._lists.pop())
        elif tag in ("td", "th") and self._grids:
            self._cell(element)
        elif tag in ("thead", "tbody", "tfoot") and self._grids:
            self._grids[-1].end_group(footer=tag == "tfoot")
        elif tag == "table":
            self.pieces += self._grids.pop().pieces()
        elif tag == "option":
            self._options.append(("selected" in element.attributes, self._take(element)))
        elif tag == "select":
            self._choice(element)
        elif tag == "q":
            self._write("”")
        marks = tag == "li" or tag in _HEADINGS
        blank = marks and not pieces.has_words(self.pieces[element.piece :])
        if blank or element.unseen or (self._prune and self._is_navigation(element)):
            self._take(element)
        self._break(element)

    def _write(self, text: str) -> None:
        element = self._stack[-1]
        if text and not element.unseen:
            style = element.style._replace(hidden=True) if element.faint else element.style
            self.pieces.append((text, style))

    def _break(self, element: _Open) -> None:
        tag, display = element.tag, element.looks.get("display", "")
        if tag in _PARAGRAPHS or tag in _HEADINGS or (tag in _LISTS and not self._lists):
            self.pieces.append(Break(paragraph=True))
        elif tag in _LINES or display in ("block", "table-cell", "flex", "grid"):
            self.pieces.append(Break())

    def _take(self, element: _Open) -> list[Piece]:
        taken = self.pieces[element.piece :]
        del self.pieces[element.piece :]
        return taken

    def _cell(self, element: _Open) -> None:
        rows = self._grids[-1].rows
        if not rows:
            rows.append([])
        across, down = (integer(element.attributes.get(a), 1) for a in ("colspan", "rowspan"))
        rows[-1].append(Box(self._take(element), max(across, 1), max(down, 0)))

    def _choice(self, element: _Open) -> None:
        """What a drop-down list shows: the options that are selected, or else its first."""
        options, self._options = self._options, []
        self._take(element)
        chosen = [held for selected, held in options if selected]
        if not chosen and "multiple" not in element.attributes:
            chosen = [held for _, held in options[:1]]
        for held in chosen:
            self.pieces += [(" ", PLAIN), *held, (" ", PLAIN)]

    def _picture(self, attributes: Mapping[str, str]) -> None:
        amid_words = "alt" not in attributes and self._within["p"] > 0
        if described := inline.picture(attributes.get("alt"), inline=amid_words):
            self._write(f" {described} ")
        source = attributes.get("src") or attributes.get("xlink:href", "")
        kind, written, content = source.partition(";base64,")
        if written and not kind.startswith("data:image/svg"):
            self.pictures.show(lambda: base64.b64decode(unquote(content) + "=="))
        elif not written and not source.endswith(".svg"):
            self.pictures.show(lambda: self._load(source))
        self.pieces += self.pictures.take()

    def _tally(self) -> Tally:
        return Tally(self._linked, self._unlinked, self._landmarks)

    def _is_navigation(self, element: _Open) -> bool:
        inside = bool(self._within["main"] or self._within["article"])
        tag, attributes = element.tag, element.attributes
        return is_navigation(tag, attributes, element.tally, self._tally(), in_content=inside)


def _unread(attributes: Mapping[str, str], looks: Mapping[str, str]) -> list[Gap]:
    """What an element shows that the page's own text does not hold."""
    content, address = looks.get("content", ""), attributes.get("src", attributes.get("data", ""))
    shown = {
        "numbers that a style sheet counts": "counter" in content,
        "words that a style sheet adds": _WORDED.search(content),
        "a document in a frame": "srcdoc" in attributes or _DOCUMENT.fullmatch(address),
    }
    return [(what, "not read; save the page as PDF") for what, there in shown.items() if there]


def _own_text(tag: str, attributes: Mapping[str, str]) -> str:
    if tag != "input":
        return {"br": "\n", "q": "“"}.get(tag, "")
    kind = attributes.get("type", "text").lower()
    if kind in ("checkbox", "radio"):
        return f" {inline.box('checked' in attributes)} "
    return f" {attributes.get('value', '')} " if kind in _SHOWN_INPUTS else ""


def _number(closed: _List) -> None:
    """Give a list's items their numbers. A reversed one counts down from its length."""
    attributes, step = (
        closed.element.attributes,
        -1 if "reversed" in closed.element.attributes else 1,
    )
    number = integer(attributes.get("start"), len(closed.items) if step < 0 else 1)
    usual = attributes.get("type", "1") if closed.element.tag == "ol" else ""
    for item, element in closed.items:
        number = integer(element.attributes.get("value"), number)
        named = (
            element.looks.get("list-style") or closed.element.looks.get("list-style", "")
        ).split()
        first = element.attributes.get("type", usual) if usual else ""
        first = next((_NUMERALS[each] for each in named if each in _NUMERALS), first)
        if first and named != ["none"]:
            item.marker = f"{numerals.spell(number, numerals.by_first(first))}."
        number += step


def _node(tag: str, attributes: Mapping[str, str], above: list[Element]) -> Element:
    name = re.sub(r"[^a-z-]", "", tag.rpartition(":")[2]).strip("-") or "mrow"
    known = {
        k: _printable(v) for k, v in attributes.items() if k in ("open", "close", "linethickness")
    }
    return etree.SubElement(above[-1], name, known) if above else etree.Element(name, known)


def _printable(text: str) -> str:
    return re.sub("[\0-\x1f\ufffe\uffff]", " ", text)
