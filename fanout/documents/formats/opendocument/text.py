"""OpenDocument's paragraphs, lists, tables and drawings, which its three kinds of file share."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from fanout.documents.extracts import EMBEDDED, Gap, line
from fanout.documents.formats.opendocument import styles
from fanout.documents.formats.opendocument.styles import Look, Styles
from fanout.documents.formats.picture import Pictures
from fanout.documents.markup import equations, inline, symbols
from fanout.documents.markup.blocks import Block, Cell, Paragraph, Table, flat
from fanout.documents.markup.inline import Span
from fanout.documents.trees import Element, child, integer, name, outermost, value, words
from fanout.documents.zips import Zip, resolve

USUAL = Look()
SHAPES = frozenset({
    *("frame", "g", "custom-shape", "rect", "ellipse", "circle", "line", "connector", "caption"),
    *("polygon", "path", "measure"),
})  # fmt: skip

_BLOCKS = frozenset({"p", "h", "list", "table", "section", "numbered-paragraph", *SHAPES})
_UNSHOWN = frozenset({
    *("tracked-changes", "forms", "annotation", "notes", "ruby-text", "number", "script"),
    *("table-of-content-source", "alphabetical-index-source", "illustration-index-source"),
    *("table-index-source", "bibliography-source", "user-index-source", "object-index-source"),
})  # fmt: skip
_MOST_REPEATS = 1000
_SPACES = re.compile("[ \t\r\n]+")


@dataclass(slots=True)
class _List:
    style: str
    counts: list[int] = field(default_factory=list)


class Text:
    def __init__(
        self, root: Element, known: Styles, archive: Zip | None, pictures: Pictures
    ) -> None:
        self.styles, self.pictures, self._archive = known, pictures, archive
        self.notes: list[tuple[str, str]] = []
        """Each with its place."""
        self.gaps: list[Gap] = []
        self._controls = {value(c, "", "id"): c for forms in root.iter("{*}form") for c in forms}
        self._lists: dict[str, _List] = {}
        self._outline: list[int] = []
        self._floating: list[Block] = []
        self._comments = 0

    def blocks(self, holder: Element, look: Look = USUAL, depth: int = 0) -> Iterator[Block]:
        for element in outermost(holder, _BLOCKS, _UNSHOWN):
            yield from self.block(element, look, depth)

    def block(self, element: Element, look: Look = USUAL, depth: int = 0) -> Iterator[Block]:
        match name(element):
            case "p" | "h":
                yield from self._paragraph(element, look, self._heading_number(element), depth)
            case "list":
                yield from self._list(element, look, self._begin(element), 0)
            case "table":
                rows = outermost(element, {"table-row"}, {"shapes"})
                look = self._styled(element, look)
                yield Table(
                    [list(self._cells(row, look)) for row in rows for _ in _repeats(row, "rows")]
                )
            case "section" | "numbered-paragraph":
                hidden = (
                    value(element, "", "display") == "none"
                    or value(element, "", "is-hidden") == "true"
                )
                yield from self.blocks(
                    element, self._styled(element, look.hidden() if hidden else look)
                )
            case _:
                outer, self._floating = self._floating, []
                text = inline.render([(self._shape(element, look), look.style)])
                floating, self._floating = self._floating, outer
                yield from [Paragraph(text), *floating] if text else floating

    def _styled(self, element: Element, look: Look) -> Look:
        """For a section, a table or a part of one, whose family of styles has its name."""
        own = self.styles.of(name(element), value(element, "", "style-name"))
        return look._replace(paint=look.paint.on(own.get("background-color")))

    def _paragraph(self, element: Element, look: Look, marker: str, depth: int) -> Iterator[Block]:
        look = styles.look(look, self.styles.of("paragraph", value(element, "", "style-name")))
        if any(value(e, "", "is-hidden") == "true" for e in element.iter("{*}hidden-paragraph")):
            look = look.hidden()
        outer, self._floating = self._floating, []
        text = inline.render(self._inline(element, look)).strip()
        floating, self._floating = self._floating, outer
        heading = integer(value(element, "", "outline-level"), 1) if name(element) == "h" else 0
        if text:
            yield Paragraph(text, heading, words(child(element, "number")) or marker, depth)
        yield from floating

    def _heading_number(self, element: Element) -> str:
        levels = self.styles.levels(None)
        depth = min(max(integer(value(element, "", "outline-level"), 1), 1), 10) - 1
        own = self.styles.of("paragraph", value(element, "", "style-name")).get("list-style-name")
        unlisted = value(element, "", "is-list-header") == "true" or own == ""
        if name(element) != "h" or unlisted or depth not in levels:
            return ""
        restarts = value(element, "", "restart-numbering") == "true"
        styles.count(
            self._outline,
            depth,
            levels,
            (value(element, "", "start-value") or "1") if restarts else None,
        )
        return styles.marker(self._outline, levels)

    def _begin(self, element: Element) -> _List:
        """A list is a new one, unless it goes on from one before it."""
        first = next(element.iter("{*}p", "{*}h"), None)
        inherited = self.styles.of("paragraph", value(first, "", "style-name"))
        style = value(element, "", "style-name") or inherited.get("list-style-name", "")
        earlier = self._lists.get(f"#{value(element, '', 'continue-list')}")
        if earlier is None and value(element, "", "continue-numbering") == "true":
            earlier = self._lists.get(style)
        begun = _List(style, earlier.counts if earlier else [])
        self._lists[style] = self._lists[f"#{value(element, '', 'id') or ''}"] = begun
        return begun

    def _list(self, element: Element, look: Look, listed: _List, depth: int) -> Iterator[Block]:
        for item in element:
            levels = self.styles.levels(value(item, "", "style-override") or listed.style)
            waiting = name(item) == "list-item"
            for inner in outermost(item, _BLOCKS, _UNSHOWN):
                if name(inner) == "list":
                    yield from self._list(inner, look, listed, depth + 1)
                elif name(inner) in ("p", "h") and waiting:
                    styles.count(listed.counts, depth, levels, value(item, "", "start-value"))
                    yield from self._paragraph(
                        inner, look, styles.marker(listed.counts, levels), depth
                    )
                elif name(inner) in ("p", "h"):
                    yield from self._paragraph(inner, look, "", depth)
                else:
                    yield from self.block(inner, look)
                waiting = False

    def _cells(self, row: Element, look: Look) -> Iterator[Cell]:
        for cell in row.iterchildren("{*}table-cell"):
            across, down = (
                integer(value(cell, "", f"number-{a}-spanned"), 1) for a in ("columns", "rows")
            )
            made = Cell(
                flat(self.blocks(cell, self._styled(cell, self._styled(row, look)))), across, down
            )
            yield from (made for _ in _repeats(cell, "columns"))

    def _inline(self, holder: Element, look: Look) -> Iterator[Span]:
        style = look.seen
        yield _characters(holder.text, look), style
        for element in holder:
            kind = name(element)
            if kind == "span":
                own = self.styles.of("text", value(element, "", "style-name"))
                yield from self._inline(element, styles.look(look, own))
            elif kind == "a":
                link = value(element, "", "href") or ""
                yield from self._inline(
                    element, look._replace(style=look.style._replace(link=link))
                )
            elif kind == "hidden-text" and value(element, "", "is-hidden") == "true":
                yield value(element, "", "string-value") or "", look.hidden().style
            elif (text := self._mark(element, look)) is not None:
                yield text, style._replace(shift=0)
            elif kind not in _UNSHOWN:
                yield from self._inline(element, look)
            yield _characters(element.tail, look), style

    def _mark(self, element: Element, look: Look) -> str | None:
        """What stands in the line for an element that is not simply text."""
        match name(element):
            case "s":
                return " " * min(integer(value(element, "", "c"), 1), _MOST_REPEATS)
            case "tab":
                return "\t"
            case "line-break":
                return "\n"
            case "note":
                kind, number = (
                    value(element, "", "note-class") or "footnote",
                    words(child(element, "note-citation")),
                )
                mark, apart = (
                    inline.note_mark(kind, number),
                    Look(look.style._replace(shift=0, link="")),
                )
                self.notes.append(
                    (f"{kind} {number}", f"{mark}: {line(flat(self.blocks(element, apart)))}")
                )
                return mark
            case "annotation":
                self._comments += 1
                mark, author = (
                    inline.note_mark("comment", str(self._comments)),
                    line(words(child(element, "creator"))),
                )
                by = f" by {author}" if author else ""
                self.notes.append((f"comment{by}", f"{mark}: Comment{by}: {self.comment(element)}"))
                return mark
            case "fieldmark":
                return _form_field(element)
            case "control":
                return _control(self._controls.get(value(element, "", "control")))
        return self._shape(element, look) if name(element) in SHAPES else None

    def comment(self, annotation: Element) -> str:
        return line(flat(self.blocks(annotation)))

    def _shape(self, shape: Element, look: Look) -> str:
        """Its description or its equation. Any text in it follows the paragraph."""
        look = Look(look.style._replace(shift=0))
        if value(shape, "", "display") == "none":
            look = look.hidden()
        if (inner := child(shape, "object")) is not None:
            return self._object(inner, look)
        if child(shape, "object-ole") is not None:
            self.gaps.append(("an embedded file", EMBEDDED))
        self._floating += list(self.blocks(shape, look))
        if (image := child(shape, "image")) is not None and child(shape, "table") is None:
            self.pictures.show(
                lambda: self._picture(image), _side(shape, "width") * _side(shape, "height")
            )
        description = words(child(shape, "desc")) or words(child(shape, "title"))
        amid_words = image is not None and value(shape, "", "anchor-type") == "as-char"
        return inline.picture(description, inline=amid_words)

    def _object(self, element: Element, look: Look) -> str:
        member = resolve("", f"{value(element, '', 'href')}/content.xml")
        root = self._archive.xml(member) if self._archive and member in self._archive else element
        if (chart := next(root.iter("{*}chart"), None)) is not None:
            etree.strip_elements(chart, "{*}g")  # the addresses of the cells that it was made from
            self._floating += list(self.blocks(chart, look))
        elif child(root, "body") is None and (math := next(root.iter("{*}math"), None)) is not None:
            return equations.mathml(math)
        else:
            self.gaps.append(("an embedded file", EMBEDDED))
        return ""

    def _picture(self, image: Element) -> bytes:
        member = resolve("", value(image, "", "href") or "")
        if self._archive and member in self._archive:
            return self._archive.read(member)
        return base64.b64decode(words(child(image, "binary-data")))


def _characters(text: str | None, look: Look) -> str:
    return symbols.shown(_SPACES.sub(" ", text or "").replace("\xad", ""), look.font)


def _repeats(element: Element, what: str) -> range:
    return range(min(integer(value(element, "", f"number-{what}-repeated"), 1), _MOST_REPEATS))


def _side(shape: Element, which: str) -> float:
    return styles.inches(value(shape, "", which))


def _form_field(mark: Element) -> str:
    """A tick box or a drop-down list of the kind that Word has."""
    given = [(value(each, "", "name"), value(each, "", "value") or "") for each in mark]
    if (value(mark, "", "type") or "").endswith("CHECKBOX"):
        return f"{inline.box(('Checkbox_Checked', 'true') in given)} "
    entries = [text for key, text in given if key == "Dropdown_ListEntry"]
    return "".join(entries[integer(dict(given).get("Dropdown_Selected"), 0) :][:1])


def _control(control: Element | None) -> str:
    if control is None:
        return ""
    if name(control) in ("checkbox", "radio"):
        ticked = (
            value(control, "", "current-state") == "checked"
            or value(control, "", "current-selected") == "true"
        )
        return f"{inline.box(ticked)} {value(control, '', 'label') or ''} "
    chosen = (value(o, "", "label") for o in control if value(o, "", "current-selected") == "true")
    return value(control, "", "current-value") or ", ".join(filter(None, chosen))
