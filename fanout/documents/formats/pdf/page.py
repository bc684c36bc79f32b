"""One page of a PDF: its words as a reader sees them, and what of it could not be read."""

from __future__ import annotations

import contextlib
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import pypdfium2 as pdfium
from pypdfium2 import raw

from fanout.documents.formats.pdf import order, shifts, ticks
from fanout.documents.formats.pdf.additions import Annotations, descriptions
from fanout.documents.formats.pdf.characters import Characters, Turn
from fanout.documents.formats.pdf.drawing import Drawing
from fanout.documents.formats.pdf.visibility import Visibility
from fanout.documents.layout.words import Box, Word
from fanout.documents.markup.inline import Style
from fanout.documents.markup.paint import TINY
from fanout.documents.markup.symbols import UNKNOWN

_WORD = re.compile(r"\S{4,}")
_UNLIKELY = re.compile(
    r"^[b-df-hj-np-tv-xz]+$|[b-df-hj-np-tv-xz]{6}|q[^u\W]|[a-z][\\#$%&*<>^|{}]+[a-z]"
    r"|[!\"#$%&*<>?@\\^]{3}|\ufffd.*\ufffd",
    re.I,
)


@dataclass(slots=True)
class Page:
    words: list[Word]
    frame: Box
    turn: Turn
    rules: list[Box] = field(default_factory=list)
    pictures: list[tuple[Box, int]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: list[tuple[str, str]] = field(default_factory=list)
    garbled: bool = False
    """Whether some of its text was no language, and has been left out."""
    guessed: bool = False
    """Whether some of its text may be wrong."""


def read(document: pdfium.PdfDocument, index: int) -> Page:
    with contextlib.closing(document[index]) as source:
        added = Annotations(source)
        if not added.written:
            return _read(source, added, None)
        own = source.get_textpage().count_chars()
        raw.FPDFPage_Flatten(source, raw.FLAT_NORMALDISPLAY)
    with contextlib.closing(document[index]) as source:
        return _read(source, added, own)


def _read(source: pdfium.PdfPage, added: Annotations, own: int | None) -> Page:
    """The page's first `own` characters were there before its annotations were flattened."""
    characters = Characters(source.get_textpage())
    turn = characters.turn
    drawing = Drawing(source, turn)
    walls = sorted({r.middle[0] for r in drawing.rules if r.top - r.bottom > r.right - r.left})
    singly = own is not None or bool(added.ticks) or characters.two_ways
    words = characters.words(walls, singly=singly)
    strays = order.has_strays(words)
    if strays and not singly:
        words = characters.words(walls, singly=True)
    page = Page(words, turn(*source.get_bbox()), turn, drawing.rules, drawing.pictures)
    page.words = list(_styled(page, characters, Visibility(source, characters, drawing), added))
    _mark_scanned(page.words, characters, drawing)
    characters.spell(page.words)
    _drop_garbled(page, characters)
    page.words = shifts.fractions(page.words, drawing.rules)
    if strays:
        order.reseat(page.words)
    if characters.two_ways:
        order.turn_round(page.words)
    shifts.mark(page.words)
    late = [] if own is None else [w for w in page.words if characters.spans[w][0] >= own]
    for box, text in added.written:
        typed = [word for word in late if turn(*box).holds(*word.box.middle)]
        order.place(page.words, typed or order.made_up(text, turn(*box)))
    fields = [(turn(*box), text) for box, text in added.ticks]
    for box, text in fields or ticks.find(drawing, page.words):
        order.place(page.words, order.made_up(text, box))
    described = descriptions(source) if drawing.pictures or drawing.shapes else []
    page.notes, page.gaps = [*described, *added.notes], added.gaps
    return page


def _styled(
    page: Page, characters: Characters, visibility: Visibility, added: Annotations
) -> Iterator[Word]:
    links = [(page.turn(*box), address) for box, address in added.links if address]
    struck = [*(page.turn(*box) for box in added.struck), *_strokes(page.rules, page.words)]
    marked = [*struck, *(box for box, _ in links), *visibility.boxes]
    for word in page.words:
        if word.size < TINY or not page.frame.meets(word):
            word.style = Style(hidden=word.right > word.left)
            yield word
        elif word.upright and any(box.meets(word) for box in marked):
            y = word.baseline + word.size / 3

            def style(index: int, box: Box, y: float = y) -> Style:
                x = box.middle[0]
                link = next((address for each, address in links if each.holds(x, y)), "")
                return Style(visibility.hides(index, box), any(s.holds(x, y) for s in struck), link)

            yield from characters.restyle(word, style)
        else:
            yield word


def _strokes(rules: Sequence[Box], words: Sequence[Word]) -> Iterator[Box]:
    """The text that rules run through. One that runs on far beyond it belongs to a drawing."""
    flat = sorted((r.middle[1], r) for r in rules if r.right - r.left > r.top - r.bottom)
    heights = [y for y, _ in flat]
    crossed: dict[Box, list[Word]] = {}
    for word in words if flat else ():
        low, high = (bisect(heights, word.baseline + up * word.size) for up in (0.15, 0.5))
        for _, rule in flat[low:high]:
            if word.upright and rule.meets(word):
                crossed.setdefault(rule, []).append(word)
    for rule, struck in crossed.items():
        size, y = struck[0].size, rule.middle[1]
        left, right = min(word.left for word in struck), max(word.right for word in struck)
        if rule.left > left - size and rule.right < right + size:
            yield Box(rule.left, y - size / 5, rule.right, y + size / 5)


def _mark_scanned(words: Sequence[Word], characters: Characters, drawing: Drawing) -> None:
    """Invisible text over a picture is what some OCR made of it."""
    invisible = {text.address for text in drawing.texts if text.invisible}
    for word in words if invisible and drawing.pictures else ():
        if characters.owner(characters.spans[word][0]) in invisible:
            word.recognised = not word.style.hidden


def _drop_garbled(page: Page, characters: Characters) -> None:
    """A font can lack its map from shapes to letters, or have a wrong one."""
    unmapped = [word for word in page.words if characters.is_unmapped(word)]
    for suspects, least in ((page.words, 12), (unmapped, 1)):
        text = " ".join(word.text for word in suspects)
        letters = len(text) - text.count(" ")
        odd = _is_unlikely(text, least)
        if text.count(UNKNOWN) * 2 > letters > 3 or (odd and suspects is unmapped):
            dropped = set(suspects)
            page.words, page.garbled = [w for w in page.words if w not in dropped], True
            return
        page.guessed |= odd or (suspects is unmapped and sum(map(str.isalnum, text)) > 3)


def _is_unlikely(text: str, least: int) -> bool:
    """Whether too many words could not be pronounced. A sample is enough to tell."""
    words = {word for word in _WORD.findall(text, 0, 1500) if not word[-2].isdigit()}
    odd = sum(bool(_UNLIKELY.search(word)) for word in words)
    return len(words) >= least and odd * 4 > len(words)
