"""A deck: each slide is a page, with its speaker notes and comments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from fanout.documents.extracts import (
    WITH_OCR,
    Builder,
    Extracted,
    Gap,
    Unreadable,
    numbered,
    within,
)
from fanout.documents.formats.picture import Pictures
from fanout.documents.markup.blocks import Block, Paragraph, flat
from fanout.documents.markup.inline import is_picture


@dataclass(slots=True)
class Slide:
    pictures: Pictures
    hidden: bool = False
    shown: list[Block] = field(default_factory=list)
    template: list[Block] = field(default_factory=list)
    notes: list[Block] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


def deck(slides: Iterable[Slide], *, ocr: bool) -> Extracted:
    built, wordless, worded = Builder(), [], False
    for number, slide in enumerate(slides, 1):
        mark = f"{number} (hidden)" if slide.hidden else str(number)
        built.turn_page(f"slide {mark}")
        built.add(f"## Slide {mark}")
        titled = built.length
        built.add(flat([*slide.shown, *slide.template]), tight=True)
        recognised = slide.pictures.take()
        for picture in recognised:
            built.add_recognised(picture.text, tight=True)
        if notes := flat(slide.notes):
            built.add(f"Speaker notes: {notes}", f"slide {mark}, notes", tight=True)
        for comment in filter(None, slide.comments):
            built.add(f"Comment: {comment}", f"slide {mark}, comment", tight=True)
        worded = worded or built.length > titled
        if slide.pictures.count and not recognised and all(map(_is_picture, slide.shown)):
            wordless.append(number)
        else:
            slide.gaps += slide.pictures.gaps
        built.gaps += [(within(f"slide {number}", what), why) for what, why in slide.gaps]
    if not worded:
        way_out = "remove it" if ocr else f"if they are pictures, {WITH_OCR}"
        raise Unreadable(f"no text on any slide; {way_out}")
    if wordless:
        way_out = "" if ocr else f"; {WITH_OCR}"
        built.gaps.insert(0, (numbered("slide", wordless), f"pictures with no text{way_out}"))
    return built.extract()


def _is_picture(block: Block) -> bool:
    return isinstance(block, Paragraph) and is_picture(block.text)
