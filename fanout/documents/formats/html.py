"""Web pages, without their navigation.

Only what is both marked as a page's furniture and made largely of links is dropped, because losing
content is worse than keeping a menu. The parser's events are followed without building a tree,
which libxml2 would silently cut at a depth that pages with unclosed tags do reach.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lxml import etree

from fanout.documents.context import Context
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extract, line, row, whole

_CHARSET = re.compile(rb"""<(?:meta|\?xml)[^>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.I)
_UNSEEN = frozenset({"script", "style", "template", "svg", "select", "iframe", "rt", "rp", "xml"})
_PARAGRAPHS = frozenset({"p", "title", "table", "ul", "ol", "dl", "blockquote", "pre", "hr"})
_LINES = frozenset({
    *("div", "section", "article", "main", "header", "footer", "aside", "nav", "form", "li"),
    *("dt", "dd", "caption", "figure", "figcaption", "address", "details", "summary", "center"),
    *("fieldset", "legend", "button"),
})  # fmt: skip
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_CONTENT = frozenset({"main", "article"})
_MODIFIER = re.compile(r"\b(has|with|no)-\S+")  # "has-sidebar" marks what is beside one
_NAVIGATION = re.compile(r"\b(nav|navbar|navigation|breadcrumbs?)\b|\bskip-?(to|link|nav)", re.I)
_FURNITURE = re.compile(
    r"\b(header|footer|aside|banner|contentinfo|menu|menubar|sidebar|toc|pagination)\b", re.I
)
# Characters outside links that a menu may have, for its headings: any menu, and a very long one.
_LABELS, _MOST_LABELS = 80, 300
_LAYOUT_CELL = 1000  # a cell longer than this, in paragraphs, is a page laid out by a table
_BREAKS = re.compile(r" *(?:[\x01\x02\n] *)+")
_LINE, _PARAGRAPH, _INDENT = "\x01", "\x02", "\x03"  # breaks that merge; a space that stays
_BLANKS = " \n" + _LINE + _PARAGRAPH
_RESERVED = re.compile("[\x01-\x03\xad\u200b]")


def read(data: bytes, context: Context) -> Extract:
    declared = _CHARSET.search(data[:4096])
    return whole(render(decode(data, declared[1].decode() if declared else None)))


def render(markup: str) -> str:
    # A page that is nothing but navigation is kept: that is then its content.
    return _render(markup, prune=True) or _render(markup, prune=False)


def _render(markup: str, *, prune: bool) -> str:
    target: Any = _Page(prune)
    parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
    text = str(etree.fromstring(markup.encode() or b" ", parser))
    return _BREAKS.sub(_merge, re.sub(" +", " ", text)).strip().replace(_INDENT, " ")


def _merge(breaks: re.Match[str]) -> str:
    return "\n\n" if _PARAGRAPH in breaks[0] or breaks[0].count("\n") > 1 else "\n"


@dataclass(slots=True)
class _Open:
    """An element that has begun, and where the page stood when it did."""

    tag: str
    attributes: Mapping[str, str]
    piece: int
    linked: int
    unlinked: int
    landmarks: int
    items: int = 0


class _Page:
    """A target for lxml's parser, which closes every element that it opens."""

    def __init__(self, prune: bool) -> None:
        self._prune = prune
        self._pieces: list[str] = []
        self._stack: list[_Open] = []
        self._depth = dict.fromkeys(("unseen", "a", "pre", "content"), 0)
        self._linked = self._unlinked = self._landmarks = 0
        self._rows: list[list[str]] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        counts = (len(self._pieces), self._linked, self._unlinked, self._landmarks)
        self._stack.append(_Open(tag, dict(attributes), *counts))
        self._count(tag, 1)
        self._landmarks += tag in _CONTENT or attributes.get("role") == "main"
        self._pieces.append(_break(tag))
        if tag == "tr":
            self._rows.append([])
        elif tag in _HEADINGS:
            self._pieces.append(f"{_HEADINGS[tag]} ")
        elif tag == "li":
            self._pieces.append(self._bullet())
        elif tag == "br":
            self._pieces.append("\n")
        elif tag == "img" and attributes.get("alt") and not self._depth["a"]:
            self.data(f" [{attributes['alt']}] ")

    def data(self, text: str) -> None:
        if self._depth["unseen"]:
            return
        text = _RESERVED.sub("", text)
        if self._depth["a"]:
            self._linked += len(text.strip())
        else:
            self._unlinked += len(text.strip())
        pre = self._depth["pre"]
        self._pieces.append(text.replace(" ", _INDENT) if pre else re.sub(r"\s+", " ", text))

    def end(self, tag: str) -> None:
        element = self._stack.pop()
        self._count(tag, -1)
        self._landmarks += tag == "h1" and self._unlinked > element.unlinked
        blank = (tag == "li" or tag in _HEADINGS) and not any(
            piece.strip(_BLANKS) for piece in self._pieces[element.piece + 2 :]
        )
        if blank or tag in _UNSEEN or (self._prune and self._is_navigation(element)):
            del self._pieces[element.piece :]
        if tag in ("td", "th") and self._rows:
            span = _number(element.attributes.get("colspan"), 1)
            self._rows[-1] += [self._take(element), *[""] * (min(span, 100) - 1)]
        elif tag == "tr":
            loose = self._take(element)
            self._pieces += [loose, _LINE, _row(self._rows.pop()), _LINE]
        self._pieces.append(_break(tag))

    def close(self) -> str:
        return "".join(self._pieces)

    def _count(self, tag: str, step: int) -> None:
        kind = "unseen" if tag in _UNSEEN else "content" if tag in _CONTENT else tag
        if kind in self._depth:
            self._depth[kind] += step

    def _take(self, element: _Open) -> str:
        text = "".join(self._pieces[element.piece :])
        del self._pieces[element.piece :]
        return text

    def _bullet(self) -> str:
        parent = self._stack[-2]
        if parent.tag != "ol":
            return "- "
        parent.items += 1
        return f"{_number(parent.attributes.get('start'), 1) + parent.items - 1}. "

    def _is_navigation(self, element: _Open) -> bool:
        if element.tag in ("html", "body", "td", "th") or self._landmarks > element.landmarks:
            return False
        linked, unlinked = self._linked - element.linked, self._unlinked - element.unlinked
        if not linked or unlinked > _MOST_LABELS:
            return False
        names = (element.attributes.get(name, "") for name in ("role", "class", "id"))
        marks = _MODIFIER.sub("", " ".join((element.tag, *names)).replace("_", "-"))
        if _NAVIGATION.search(marks):
            return unlinked <= max(_LABELS, linked // 2)
        outside = not self._depth["content"]
        return outside and unlinked < 2 * linked and bool(_FURNITURE.search(marks))


def _break(tag: str) -> str:
    return _PARAGRAPH if tag in _PARAGRAPHS or tag in _HEADINGS else _LINE * (tag in _LINES)


def _row(cells: list[str]) -> str:
    if len(cells) == 1 or any(map(_lays_out, cells)):
        return _LINE.join(cells)
    return row(line(re.sub("[\x01-\x03]", " ", cell)) for cell in cells)


def _lays_out(cell: str) -> bool:
    return f"{_LINE}| " in cell or (len(cell) > _LAYOUT_CELL and _PARAGRAPH in cell)


def _number(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else default
