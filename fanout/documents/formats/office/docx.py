"""Word documents, as they would read with every tracked change accepted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fanout.documents import formats
from fanout.documents.context import ReadContext
from fanout.documents.extracts import Builder, Extracted, Unreadable, line
from fanout.documents.formats.office.drawings import Drawings, area, embedded
from fanout.documents.formats.office.numbering import Numbering
from fanout.documents.formats.office.package import Part, reference
from fanout.documents.formats.office.styles import Format, Styles, fill
from fanout.documents.formats.picture import Pictures
from fanout.documents.markup import equations, fields, inline, numerals, symbols
from fanout.documents.markup.blocks import Block, Cell, Flow, Paragraph, Table, flat
from fanout.documents.markup.inline import PLAIN, Span, Style, note_mark
from fanout.documents.markup.paint import WHITE, Paint
from fanout.documents.trees import Element, child, integer, name, outermost, value

# A fallback repeats its neighbour for old programs; "rt" is a reading aid above a character.
_SKIPPED = frozenset({"Fallback", "del", "moveFrom", "pPr", "rPr", "sdtPr", "rt"})
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "decimal", "endnote": "lowerRoman"}
_ON = (None, "1", "true", "on")
_UNKNOWN = Paint()


def read(main: Part, context: ReadContext) -> Extracted:
    document = _Document(main, context)
    built = document.built
    document.margins("header")
    Flow(built).add(_Story(document, main).body())
    document.notes()
    document.margins("footer")
    built.gaps += [*embedded(main), *document.pictures.gaps]
    return built.extract()


class _Document:
    """What the body, the margins and the notes share."""

    def __init__(self, main: Part, context: ReadContext) -> None:
        self.main, self.context = main, context
        self.styles, self.numbering = Styles(main), Numbering(main)
        self.pictures, self.built = Pictures(context), Builder()
        self._settings = next((part.root for part in main.related("settings")), None)
        self._sections = list(main.root.iter("{*}sectPr"))
        self._notes: dict[str, dict[str, tuple[str, Style]]] = {kind: {} for kind in _NOTES}
        # White text can be seen on a coloured page or over a shape, wherever that is anchored.
        stories = [main.root, *(part.root for part in main.related("header"))]
        behind = (e for root in stories for e in root.iter("{*}background", "{*}anchor", "{*}pict"))
        self.paper = Paint(ground=WHITE * (next(behind, None) is None))

    def note(self, kind: str, id: str, style: Style) -> str:
        """A note's mark. Word numbers notes as it meets them, whatever their ids."""
        met = self._notes[kind]
        if id not in met:
            number = integer(self._setting(f"{kind}Pr/numStart"), 1) + len(met)
            met[id] = (
                numerals.spell(number, self._setting(f"{kind}Pr/numFmt") or _NOTES[kind]),
                style,
            )
        return note_mark(kind, met[id][0])

    def _setting(self, path: str) -> str | None:
        return next(filter(None, (value(s, path) for s in (*self._sections, self._settings))), None)

    def notes(self) -> None:
        for kind, met in self._notes.items():
            for part in self.main.related(f"{kind}s"):
                stored = {value(note, "", "id"): note for note in part.root}
                for id, (mark, style) in list(met.items()):
                    if id in stored:
                        unseen = Style(hidden=style.hidden, struck=style.struck)
                        text = line(flat(_Story(self, part).blocks(stored[id], unseen)))
                        self.built.add(f"{note_mark(kind, mark)}: {text}", f"{kind} {mark}")
        for part in self.main.related("comments"):
            for comment in part.root:
                if text := line(flat(_Story(self, part).blocks(comment, PLAIN))):
                    author, id = value(comment, "", "author"), value(comment, "", "id") or ""
                    by = f" by {line(author)}" if author else ""
                    self.built.add(f"[^c{id}]: Comment{by}: {text}", f"comment{by}")
        Flow(self.built, counted=False).add(self.pictures.take())

    def margins(self, kind: str) -> None:
        """Each different header or footer. Word keeps those that are switched off, too."""
        shown = {"default": True, "even": _is_on(self._settings, "evenAndOddHeaders")}
        shown["first"] = any(_is_on(section, "titlePg") for section in self._sections)
        texts: dict[str, bool] = {}
        for section in self._sections:
            for link in section.iterchildren(f"{{*}}{kind}Reference"):
                if part := self.main.target(reference(link)):
                    text = flat(_Story(self, part).blocks(part.root, PLAIN))
                    seen = shown.get(value(link, "", "type") or "", True)
                    texts[text] = texts.get(text, False) or seen
        for text, seen in texts.items():
            self.built.add(text if seen else inline.hidden(text), kind)
        Flow(self.built, kind, counted=False).add(self.pictures.take())


@dataclass(slots=True)
class _Field:
    code: str = ""
    showing: bool = False
    """Whether its code has ended and its result begun."""
    filled: bool = False


class _Story:
    """The text of one part. A field, such as a link, can run on over several paragraphs."""

    def __init__(self, document: _Document, part: Part) -> None:
        self._document, self._part, self._styles = document, part, document.styles
        self._drawings = Drawings(part, document.pictures)
        self._fields: list[_Field] = []
        self._floating: list[Block] = []
        self._paragraph_style, self._ground = "", ""

    def body(self) -> Iterator[Block]:
        for block in self.blocks(self._part.root, PLAIN, self._document.paper):
            yield block
            yield from self._document.pictures.take()
        yield from self._document.pictures.take()

    def blocks(self, holder: Element, style: Style, paper: Paint = _UNKNOWN) -> Iterator[Block]:
        spans: list[Span] = []
        for element in outermost(holder, {"p", "tbl", "altChunk"}, _SKIPPED):
            if name(element) == "p":
                settings = child(element, "pPr")
                format, mark = self._styles.format(settings), child(settings, "rPr")
                spans += self._spans(element, style, format.styles[0], paper.on(format.fill).ground)
                if _is_removed(mark):  # so it runs on into the next one
                    continue
                yield from self._paragraph(spans, format, mark)
                spans = []
            elif name(element) == "tbl":
                rows = outermost(element, {"tr"}, _SKIPPED)
                kept = (row for row in rows if not _is_removed(child(row, "trPr")))
                under = paper.on(self._styles.table_fill(element))
                yield Table([list(self._cells(row, style, under)) for row in kept])
            else:
                yield from self._chunk(element)
        if text := inline.render(spans).strip():
            yield Paragraph(text)

    def _spans(self, paragraph: Element, style: Style, named: str, ground: str) -> list[Span]:
        outer = self._paragraph_style, self._ground
        self._paragraph_style, self._ground = named, ground
        spans = list(self._inline(paragraph, style))
        self._paragraph_style, self._ground = outer
        for field in self._fields:  # one that was never closed must not swallow the document
            field.showing = True
        return spans

    def _paragraph(
        self, spans: list[Span], format: Format, mark: Element | None
    ) -> Iterator[Block]:
        floating, self._floating = self._floating, []
        marker, depth, numbering = "", 0, self._document.numbering
        unseen = all(style.hidden for text, style in spans if text.strip())
        if format.list != "0" and not (unseen and self._styles.look(format.styles[0], mark).hidden):
            depth = (
                numbering.depth_of(format.list, format.styles)
                if format.level is None
                else format.level
            )
            marker = numbering.next(format.list, depth)
        if text := inline.render(spans).strip():
            yield Paragraph(text, format.heading, marker, (depth or format.indent) * bool(marker))
        elif any(map(str.isalnum, marker)):  # such as "Schedule 2", above its title
            yield Paragraph(marker, format.heading)
        yield from floating

    def _cells(self, row: Element, style: Style, paper: Paint) -> Iterator[Cell]:
        if _is_on(child(row, "trPr"), "hidden"):
            style = style._replace(hidden=True)
        if before := integer(value(row, "trPr/gridBefore"), 0):
            yield Cell("", before)
        paper = paper.on(fill(child(row, "tblPrEx/shd")))
        for cell in outermost(row, {"tc"}, _SKIPPED):
            given = {name(each): value(each, "") for each in cell.iterfind("{*}tcPr/*")}
            continues = given.get("vMerge", "restart") != "restart"
            across = integer(given.get("gridSpan"), 1)
            # The lower part of a merged cell holds a paragraph, which Word does not count.
            blank = continues and next(cell.iter("{*}t"), None) is None
            held = self.blocks(cell, style, paper.on(fill(child(cell, "tcPr/shd"))))
            yield Cell("" if blank else flat(held), across, continues=continues)

    def _chunk(self, chunk: Element) -> Iterator[Block]:
        """A web page or another document that Word merges in when it opens this one."""
        if part := self._part.target(reference(chunk)):
            ours = replace(self._document.context, readers={}, per_record=False)
            try:
                yield from formats.nested(part.name, part.read(), ours)
            except Unreadable as error:
                self._document.built.gaps.append((f"embedded {part.name}", str(error)))

    def _inline(self, holder: Element, style: Style) -> Iterator[Span]:
        for element in holder:
            kind = name(element)
            if kind == "r":
                yield from self._run(element, style)
            elif kind in ("oMath", "oMathPara"):
                yield equations.office(element), style
            elif kind == "hyperlink":
                address, anchor = (
                    self._part.address(reference(element)),
                    value(element, "", "anchor"),
                )
                link = f"{address}#{anchor}" if address and anchor else address
                yield from self._inline(element, style._replace(link=link))
            elif kind == "fldSimple":
                code = value(element, "", "instr") or ""
                shown = list(self._inline(element, style._replace(link=fields.link(code))))
                yield from shown or [(fields.shown(code), style)]
            elif kind not in _SKIPPED:
                yield from self._inline(element, style)

    def _run(self, run: Element, outer: Style) -> Iterator[Span]:
        look = self._styles.look(self._paragraph_style, child(run, "rPr"), self._ground)
        style = Style(
            outer.hidden or look.hidden or look.paint.hides,
            outer.struck or look.struck,
            next(filter(None, (fields.link(field.code) for field in self._fields)), outer.link),
            look.shift,
        )
        for element in outermost(run, _IN_A_RUN, _SKIPPED):
            kind = name(element)
            if kind in ("fldChar", "instrText"):
                yield self._field(element), style
            elif not all(field.showing for field in self._fields):
                self._fields[-1].code += element.text or ""
            elif kind == "r":  # the base of a ruby
                yield from self._run(element, style)
            elif kind.endswith("Reference"):
                yield self._mark(element, style), style._replace(shift=0)
            elif kind == "txbxContent":
                self._floating += list(self.blocks(element, style))
            elif kind in ("drawing", "pict", "object"):
                yield self._drawing(element, style._replace(shift=0)), style._replace(shift=0)
            else:
                for field in self._fields:
                    field.filled = True
                yield _characters(element, look.font), style

    def _field(self, element: Element) -> str:
        step = value(element, "", "fldCharType")
        if step == "begin":
            control = _control(child(element, "ffData"))
            self._fields.append(_Field(filled=bool(control)))
            return control
        if not self._fields:
            return ""
        if step == "end":
            field = self._fields.pop()
            return "" if field.filled else fields.shown(field.code)
        if step == "separate":
            # A form's choice is given already, and some programs repeat it as the result.
            self._fields[-1].showing = "FORMDROPDOWN" not in self._fields[-1].code
        else:
            self._fields[-1].code += element.text or ""
        return ""

    def _mark(self, element: Element, style: Style) -> str:
        kind, id = name(element).removesuffix("Reference"), value(element, "", "id") or ""
        return f"[^c{id}]" if kind == "comment" else self._document.note(kind, id, style)

    def _drawing(self, drawing: Element, style: Style) -> str:
        """A picture's description. Text boxes and charts follow the paragraph."""
        frame = drawing[0] if len(drawing) else drawing
        if value(frame, "docPr", "hidden") in ("1", "true"):
            style = style._replace(hidden=True)
        outer, self._floating, self._fields = (self._floating, self._fields), [], []
        floating = list(self._drawings.content(drawing, style, area(child(frame, "extent"))))
        for element in outermost(drawing, {"txbxContent", "textpath", "imagedata"}, _SKIPPED):
            if name(element) == "txbxContent":
                floating += self.blocks(element, style)
            elif words := element.get("string"):  # a watermark
                floating.append(Paragraph(inline.render([(words, style)])))
            elif name(drawing) == "pict" and (image := self._part.target(reference(element))):
                self._document.pictures.show(image.read, 0)
        self._floating, self._fields = outer[0] + floating, outer[1]
        shape = child(drawing, "shape")
        amid_words = not floating and (name(frame) == "inline" or name(drawing) == "object")
        text = inline.picture(
            value(frame, "docPr", "descr") or value(shape, "", "alt"), inline=amid_words
        )
        link = self._part.address(reference(child(frame, "docPr/hlinkClick")))
        return inline.linked(text, link)


_IN_A_RUN = frozenset({
    *("t", "sym", "symEx", *_CHARACTERS, "r", "fldChar", "instrText", "drawing", "pict", "object"),
    *("footnoteReference", "endnoteReference", "commentReference", "txbxContent"),
})  # fmt: skip


def _characters(element: Element, font: str) -> str:
    kind = name(element)
    if kind == "t":
        return symbols.shown(element.text or "", font)
    if kind in _CHARACTERS:
        return _CHARACTERS[kind]
    return symbols.character(
        int(value(element, "", "char") or "FFFD", 16), value(element, "", "font")
    )


def _control(form: Element | None) -> str:
    """What a form's tick box or drop-down list shows."""
    if (box := child(form, "checkBox")) is not None:
        setting = "checked" if child(box, "checked") is not None else "default"
        return f"{inline.box(_is_on(box, setting))} "
    if (choices := child(form, "ddList")) is not None:
        entries = [value(entry, "") or "" for entry in choices.iterchildren("{*}listEntry")]
        chosen = integer(value(choices, "result") or value(choices, "default"), 0)
        return "".join(entries[chosen : chosen + 1])
    return ""


def _is_on(settings: Element | None, switch: str) -> bool:
    return child(settings, switch) is not None and value(settings, switch) in _ON


def _is_removed(settings: Element | None) -> bool:
    return child(settings, "del") is not None or child(settings, "moveFrom") is not None
