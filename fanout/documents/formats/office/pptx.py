"""PowerPoint decks: each slide is a page, with its speaker notes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Extracted
from fanout.documents.formats.office.drawings import SHAPES, Drawings, embedded
from fanout.documents.formats.office.package import Part, reference
from fanout.documents.formats.picture import Pictures
from fanout.documents.formats.slides import Slide, deck
from fanout.documents.markup.blocks import Block, flat
from fanout.documents.markup.inline import Style
from fanout.documents.trees import Element, child, integer, outermost, value, words

_FURNITURE = frozenset({"sldNum", "sldImg", "dt", "hdr"})


def read(main: Part, context: ReadContext) -> Extracted:
    reader = _Deck(main, context)
    listed = main.root.iterfind("{*}sldIdLst/{*}sldId")
    return deck(
        (reader.slide(main.target(reference(each))) for each in listed), ocr=bool(context.ocr)
    )


class _Deck:
    def __init__(self, main: Part, context: ReadContext) -> None:
        self._context = context
        self._size = child(main.root, "sldSz")
        self._templates: dict[str, Part] = {}
        self._shown: set[str] = set()

    def slide(self, part: Part | None) -> Slide:
        slide = Slide(Pictures(self._context))
        if part is None:
            slide.gaps.append(("", "damaged; save the file again from its source"))
            return slide
        layout = self._template(part, "slideLayout")
        master = self._template(layout, "slideMaster")
        templates = [each for each in (layout, master) if each]
        drawings = Drawings(part, slide.pictures, lambda shape: _inherited(shape, templates))
        slide.hidden = part.root.get("show") in ("0", "false")
        slide.shown += self._shapes(part.root, drawings)
        slide.template += self._backdrop(part, templates)
        slide.gaps += embedded(part)
        for notes in part.related("notesSlide"):
            slide.notes += self._shapes(notes.root, Drawings(notes, slide.pictures), placed=False)
        for comments in part.related("comments"):
            slide.comments += (
                words(child(comment, "text")) or flat(drawings.text(comment))
                for comment in comments.root
            )
        return slide

    def _template(self, part: Part | None, kind: str) -> Part | None:
        """Many slides share one, so it is parsed once."""
        found = part.first(kind) if part else None
        return self._templates.setdefault(found.name, found) if found else None

    def _shapes(self, slide: Element, drawings: Drawings, placed: bool = True) -> Iterator[Block]:
        """The title first, wherever it stands in the order of drawing."""
        shapes = [(_role(shape), shape) for shape in outermost(slide, SHAPES, {"Fallback"})]
        for role, shape in sorted(shapes, key=lambda each: each[0] not in ("title", "ctrTitle")):
            if role not in _FURNITURE:
                yield from drawings.shape(shape, Style(hidden=placed and self._is_beside(shape)))

    def _backdrop(self, slide: Part, templates: Sequence[Part]) -> Iterator[Block]:
        """Words that a layout or a master puts on slides, given with the first that shows them."""
        for above, template in zip([slide, *templates], templates, strict=False):
            if above.root.get("showMasterSp") in ("0", "false"):
                return
            if template.name not in self._shown:
                self._shown.add(template.name)
                drawings = Drawings(template, Pictures(ReadContext()))
                for shape in template.root.iter("{*}sp"):
                    if _role(shape) is None and not self._is_beside(shape):
                        yield from drawings.shape(shape)

    def _is_beside(self, shape: Element) -> bool:
        """Whether a shape lies wholly off the slide."""
        frame = next(outermost(shape, {"xfrm"}, SHAPES), None)
        if frame is None or self._size is None or frame.get("rot"):
            return False
        for axis in "xy":
            start = integer(value(frame, "off", axis), 0)
            end = start + integer(value(frame, "ext", f"c{axis}"), 0)
            if end < 0 or start > integer(self._size.get(f"c{axis}"), start):
                return True
        return False


def _placeholder(shape: Element) -> Element | None:
    return child(shape[0], "nvPr/ph") if len(shape) else None


def _role(shape: Element) -> str | None:
    holder = _placeholder(shape)
    return None if holder is None else holder.get("type", "body")


def _inherited(shape: Element, templates: Sequence[Part]) -> list[Element]:
    """A placeholder takes its bullets from its twin in the layout, then from the master."""
    holder, role = _placeholder(shape), _role(shape)
    if holder is None or not templates:
        return []
    lists = [
        child(twin, "txBody/lstStyle")
        for twin in templates[0].root.iter("{*}sp")
        if _role(twin) and value(_placeholder(twin), "", "idx") == holder.get("idx")
    ]
    if role in ("body", "obj"):
        lists.append(child(templates[-1].root, "txStyles/bodyStyle"))
    return [each for each in lists if each is not None]
