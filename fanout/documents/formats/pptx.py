"""PowerPoint decks: each slide is a page, with its speaker notes."""

from __future__ import annotations

from collections.abc import Iterator

from fanout.documents.extracts import Extract, Gap, Unreadable, numbered, paged
from fanout.documents.formats.package import Element, Package, reference, value
from fanout.documents.formats.paragraphs import blocks, drawings, embedded

_FURNITURE = frozenset({"sldNum", "sldImg", "dt", "hdr"})


def read(package: Package, main: str) -> Extract:
    parts = package.by_id(main)
    slides = [parts[reference(s)] for s in package.xml(main).iterfind("{*}sldIdLst/{*}sldId")]
    pages, pictures, worded = [], [], False
    gaps: list[Gap] = []
    for number, part in enumerate(slides, 1):
        slide = package.xml(part)
        shown = [*_shapes(slide), *drawings(package, part)]
        remarks = list(_remarks(package, part))
        hidden = " (hidden)" if slide.get("show") in ("0", "false") else ""
        pages.append("\n".join([f"## Slide {number}{hidden}", *shown, *remarks]))
        worded = worded or bool(shown or remarks)
        if not shown and package.related(part, "image"):
            pictures.append(number)
        gaps += [(f"slide {number}, {what}", why) for what, why in embedded(package, part)]
    if not worded:
        raise Unreadable("no text on any slide; export it as PDF and run OCR on that")
    if pictures:
        gaps.insert(0, (numbered("slide", pictures), "pictures with no text"))
    return paged(pages, gaps, "slide")


def _shapes(slide: Element) -> list[str]:
    """The title first, wherever it stands in the order of drawing."""
    titles: list[str] = []
    for shape in list(slide.iter("{*}sp")):
        role = value(shape, "nvSpPr/nvPr/ph", "type")
        if role in ("title", "ctrTitle"):
            titles += blocks(shape)
            shape.clear()
        elif role in _FURNITURE:
            shape.clear()
    return [*titles, *blocks(slide)]


def _remarks(package: Package, slide: str) -> Iterator[str]:
    for part in package.related(slide, "notesSlide"):
        if notes := _shapes(package.xml(part)):
            yield "Speaker notes: " + "\n".join(notes)
    for part in package.related(slide, "comments"):
        for comment in package.xml(part):
            if text := comment.findtext("{*}text") or " ".join(blocks(comment)):
                yield f"Comment: {text}"
