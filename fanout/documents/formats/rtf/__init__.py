"""RTF, as it would read with every tracked change accepted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from fanout.documents.context import ReadContext
from fanout.documents.extracts import EMBEDDED, Builder, Extracted, line
from fanout.documents.formats import html
from fanout.documents.formats.picture import Pictures
from fanout.documents.formats.rtf import objects
from fanout.documents.formats.rtf.syntax import Control, Group, parse
from fanout.documents.formats.rtf.tables import Rows
from fanout.documents.formats.rtf.text import Fonts
from fanout.documents.markup import fields, inline, numerals, symbols
from fanout.documents.markup.blocks import Block, Flow, Paragraph, flat
from fanout.documents.markup.inline import PLAIN, Span, Style
from fanout.documents.markup.paint import BLACK, WHITE, Paint, mixed

_UNSHOWN = frozenset({
    *("fonttbl", "colortbl", "stylesheet", "info", "listtable", "listoverridetable", "revtbl"),
    *("nonshppict", "nonesttables", "xe", "tc", "pn", "shprslt", "template", "filetbl"),
})  # fmt: skip
_KNOWN = frozenset({"shppict", "nesttableprops", "ud", "do"})
_MARGIN = re.compile(r"(header|footer)[lrf]?")
_HEADING = re.compile(r"heading ([1-9])|title", re.I)
_BACKDROP = re.compile(rb"\\(?:shp|do|background)\b|\\(?:ch)?shading[1-9]")
_SHADED_CELL = re.compile(rb"\\(?:cl|tr|tscell)(?:cbpat|shdng|pct)(?:raw)?[1-9]")


class _Look(NamedTuple):
    style: Style = PLAIN
    font: int = 0
    deleted: bool = False
    stand_ins: int = 1
    half_points: int = 24
    ink: int = 0
    """This and the two below are places in the table of colours, whose first is automatic."""
    shading: int = 0
    highlight: int = 0


class _Format(NamedTuple):
    """A paragraph's. It holds from one group to the next until it is reset."""

    heading: int = 0
    depth: int = 0
    nesting: int = 0
    """In how many tables it lies."""
    shading: int = 0


def read(data: bytes, context: ReadContext) -> Extracted:
    root, damage = parse(data)
    document = _Document(root, data, context)
    if "fromhtml" in root.controls():
        markup = "".join(_wrapped_html(root, document.fonts))
        return html.render(markup, context, counted=False)
    blocks, built = document.blocks(root, _Look(font=document.fonts.default)), document.built
    for text in document.margins["header"]:
        built.add(text, "header")
    Flow(built).add(blocks)
    for place, text in document.notes:
        built.add(text, place)
    for text in document.margins["footer"]:
        built.add(text, "footer")
    built.gaps += document.pictures.gaps
    built.gaps += damage
    return built.extract()


class _Document:
    def __init__(self, root: Group, data: bytes, context: ReadContext) -> None:
        self.fonts, self.pictures, self.built = Fonts(root), Pictures(context), Builder()
        self.margins: dict[str, dict[str, None]] = {"header": {}, "footer": {}}
        self.notes: list[tuple[str, str]] = []
        self.headings: dict[int | None, int] = {}
        for style in (style for sheet in root.find("stylesheet") for style in sheet.groups()):
            if heading := _HEADING.fullmatch(self.fonts.words(style).strip("; ")):
                self.headings[style.controls().get("s", -1)] = int(heading[1] or 1)
        self._colours = dict(enumerate(_colours(next(root.find("colortbl"), Group()))))
        self._paper = "" if _BACKDROP.search(data) else WHITE
        self._cells = "" if _SHADED_CELL.search(data) else self._paper
        settings = root.controls()
        self._next = {"footnote": settings.get("ftnstart") or 1, "endnote": 1, "comment": 1}
        self._numerals = {"endnote": "decimal" if "aftnnar" in settings else "lowerRoman"}

    def blocks(self, group: Group, look: _Look) -> list[Block]:
        story = _Story(self)
        story.read(group, look)
        return story.finish()

    def hides(self, look: _Look, format: _Format) -> bool:
        """Automatic text turns white on dark shading, but stays black under a highlighter."""
        ink = self._colours.get(look.ink) or BLACK * bool(look.highlight)
        paint = Paint(ink, self._cells if format.nesting else self._paper, look.half_points / 2)
        for fill in filter(None, (format.shading, look.shading, look.highlight)):
            paint = paint.on(self._colours.get(fill, ""))
        return paint.hides

    def note(self, kind: str, text: str, by: str = "") -> str:
        number = numerals.spell(self._next[kind], self._numerals.get(kind, "decimal"))
        self._next[kind] += 1
        mark, by = inline.note_mark(kind, number), f" by {by}" if by else ""
        if kind == "comment":
            self.notes.append((f"comment{by}", f"{mark}: Comment{by}: {line(text)}"))
        else:
            self.notes.append((f"{kind} {number}", f"{mark}: {line(text)}"))
        return mark


class _Story:
    """Running text: the body, a note, a header or a text box."""

    def __init__(self, document: _Document) -> None:
        self._document, self._fonts = document, document.fonts
        self._levels: list[tuple[list[Block], Rows]] = [([], Rows())]
        """The blocks so far and an open table's rows: in the story, then in each open cell."""
        self._spans: list[Span] = []
        self._floating: list[Block] = []
        self._format, self._marker, self._author = _Format(), "", ""

    def read(self, group: Group, look: _Look) -> None:
        for item in self._fonts.items(group, look.stand_ins):
            if isinstance(item, Group):
                self._group(item, look)
            elif isinstance(item, Control):
                look = _changed(look, item, self._fonts.default)
                self._control(item, look)
            else:
                text = item if isinstance(item, str) else self._fonts.decode(item, look.font)
                self._write(symbols.shown(text, self._fonts.names.get(look.font)), look)

    def finish(self) -> list[Block]:
        if self._spans or self._floating:
            self._paragraph(0)
        return [*self._blocks(0), *self._document.pictures.take()]

    def _write(self, text: str, look: _Look) -> None:
        if text and not look.deleted:
            unseen = self._document.hides(look, self._format)
            self._spans.append((text, look.style._replace(hidden=True) if unseen else look.style))

    def _mark(self, text: str, look: _Look) -> None:
        self._write(text, look._replace(style=look.style._replace(shift=0)))

    def _control(self, control: Control, look: _Look) -> None:
        number, format = control.number or 0, self._format
        match control.word:
            case "pard":
                self._format = _Format()
            case "s":
                self._format = format._replace(heading=self._document.headings.get(number, 0))
            case "outlinelevel" if number < 9:
                self._format = format._replace(heading=format.heading or number + 1)
            case "cbpat":
                self._format = format._replace(shading=number)
            case "ilvl":
                self._format = format._replace(depth=max(number, 0))
            case "intbl" | "itap":
                nesting = min(max(number, 0), 9) if control.word == "itap" else format.nesting or 1
                self._format = format._replace(nesting=nesting)
            case "par" | "sect" | "page" if not look.deleted:
                self._paragraph(format.nesting)
            case "cell" | "nestcell":
                nesting = 1 if control.word == "cell" else max(format.nesting, 2)
                self._paragraph(nesting)
                text = flat(self._blocks(nesting))
                del self._levels[nesting:]
                self._levels[nesting - 1][1].cells.append(text)
            case "trowd" | "clvmrg" | "cellx" | "row" | "nestrow":
                inner = control.word != "row" and format.nesting > 1
                self._level(format.nesting - 1 if inner else 0)[1].follow(control)

    def _level(self, nesting: int) -> tuple[list[Block], Rows]:
        while len(self._levels) <= nesting:
            self._levels.append(([], Rows()))
        return self._levels[nesting]

    def _blocks(self, nesting: int) -> list[Block]:
        """Those at this level, with the table that was open there now ended."""
        while len(self._levels) > nesting + 1:  # a cell that was never closed
            text = flat(self._blocks(len(self._levels) - 1))
            self._levels.pop()
            self._levels[-1][1].cells += [text] if text else []
        blocks, rows = self._level(nesting)
        blocks += rows.take()
        return blocks

    def _paragraph(self, nesting: int) -> None:
        blocks = self._blocks(nesting)
        if text := inline.render(self._spans).strip():
            depth = self._format.depth if self._marker else 0
            blocks.append(Paragraph(text, self._format.heading, self._marker, depth))
        blocks += self._floating
        blocks += [] if nesting else self._document.pictures.take()
        self._spans, self._floating, self._marker = [], [], ""

    def _group(self, group: Group, look: _Look) -> None:
        kind, document = group.kind, self._document
        apart = look._replace(style=look.style._replace(shift=0, link=""))
        if margin := _MARGIN.fullmatch(kind):
            document.margins[margin[1]][flat(document.blocks(group, apart))] = None
        elif look.deleted and kind in ("footnote", "pict", "shp", "object"):
            return
        elif kind in ("listtext", "pntext"):
            marker = line(flat(document.blocks(group, apart._replace(style=PLAIN, ink=0))))
            counted = any(map(str.isalnum, marker)) and marker != "o"
            self._marker = marker if counted or not marker else symbols.bullet(marker, None)
        elif kind == "footnote":
            which = "endnote" if "ftnalt" in group.controls() else "footnote"
            self._mark(document.note(which, flat(document.blocks(group, apart))), look)
        elif kind == "atnauthor":
            self._author = line(self._fonts.words(group))
        elif kind == "annotation":
            text = flat(document.blocks(group, _Look(font=look.font)))
            self._mark(document.note("comment", text, self._author), _Look())
        elif kind == "field":
            self._field(group, look)
        elif kind in ("pict", "shp", "shpgrp"):
            self._drawing(group, apart)
        elif kind == "object":
            document.built.gaps.append(("an embedded file", EMBEDDED))
        elif kind == "mmath":
            self._mark(objects.equation(group, self._fonts), look)
        elif kind == "upr":  # the same text twice, the second time in Unicode
            self.read(next(group.find("ud"), group), look)
        elif kind in _KNOWN or not (group.optional or kind in _UNSHOWN):
            self.read(group, look)

    def _field(self, field: Group, look: _Look) -> None:
        code = "".join(map(self._fonts.words, field.find("fldinst")))
        if control := objects.control(field, self._fonts):
            self._write(control, look)
            return
        result = next(field.find("fldrslt"), Group())
        self.read(result, look._replace(style=look.style._replace(link=fields.link(code))))
        if not self._fonts.words(result).strip():
            self._write(fields.shown(code), look)

    def _drawing(self, drawing: Group, look: _Look) -> None:
        properties, is_picture = objects.properties(drawing, self._fonts), drawing.kind == "pict"
        self._write(inline.picture(properties.get("wzDescription"), inline=is_picture), look)
        self._floating.append(Paragraph(properties.get("gtextUNICODE", "")))  # a watermark
        for box in drawing.find("shptxt"):
            self._floating += self._document.blocks(box, look)
        if picture := drawing if is_picture else next(drawing.find("pict"), None):
            self._document.pictures.show(picture.binary, objects.square_inches(picture))


def _changed(look: _Look, control: Control, default_font: int) -> _Look:
    on, style = control.number != 0, look.style
    match control.word:
        case "plain":
            return _Look(Style(link=style.link), default_font, stand_ins=look.stand_ins)
        case "f":
            return look._replace(font=control.number or 0)
        case "fs":
            return look._replace(half_points=control.number or 24)
        case "cf":
            return look._replace(ink=control.number or 0)
        case "cb" | "chcbpat":
            return look._replace(shading=control.number or 0)
        case "highlight":
            return look._replace(highlight=control.number or 0)
        case "uc":
            return look._replace(stand_ins=max(control.number or 0, 0))
        case "deleted":
            return look._replace(deleted=on)
        case "strike" | "striked":
            return look._replace(style=style._replace(struck=on))
        case "v":
            return look._replace(style=style._replace(hidden=on))
        case "super" | "sub" | "nosupersub" | "up" | "dn":
            moved = on and (control.word not in ("up", "dn") or (control.number or 6) >= 4)
            shift = {"super": 1, "up": 1, "sub": -1, "dn": -1}.get(control.word, 0)
            return look._replace(style=style._replace(shift=shift * moved))
    return look


def _colours(table: Group) -> Iterator[str]:
    shades: dict[str, int] = {}
    for item in table.items:
        if isinstance(item, Control):
            shades[item.word] = item.number or 0
        for _ in range(item.count(b";") if isinstance(item, bytearray) else 0):
            yield mixed(*(shades.get(c, 0) for c in ("red", "green", "blue"))) if shades else ""
            shades = {}


def _wrapped_html(group: Group, fonts: Fonts, only_rtf: bool = False) -> Iterator[str]:
    """Outlook keeps a mail's HTML within RTF, between what only an RTF reader should show."""
    font = fonts.default
    for item in fonts.items(group, 1):
        if isinstance(item, Control):
            only_rtf = item.number != 0 if item.word == "htmlrtf" else only_rtf
            font = (item.number or 0) if item.word == "f" else font
            yield "\n" * (item.word == "par" and not only_rtf)
        elif not isinstance(item, Group):
            yield "" if only_rtf else item if isinstance(item, str) else fonts.decode(item, font)
        elif item.kind == "htmltag":
            yield fonts.words(item)
        elif not item.optional and item.kind not in _UNSHOWN:
            yield from _wrapped_html(item, fonts, only_rtf)
            # Outlook switches it off again within the group that it was switched on for.
            only_rtf = only_rtf and item.controls().get("htmlrtf", 1) != 0
