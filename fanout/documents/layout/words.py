"""Words on a page, and the phrases that they make. Positions run to the right and upwards."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fanout.documents.markup import inline
from fanout.documents.markup.inline import PLAIN, Span, Style

GUTTER = 0.7  # of the font's size; wider than a typewriter's space

_STRETCHED = 0.36
_STOPS = tuple(".,:;?!")
_FIGURE = re.compile(r"[^\d\s]{0,4} ?\d[\d\s.,'’/:-]*[^\d\s]{0,3}(?: \w{1,3})?")
_MARKER = re.compile(r"[•°«¢◦▪■●○➢►‣·*☐☑☒✓✔§o–-]|\(?(?:\w{1,4}|\d+(?:\.\d+)+)[.)]")
_NUMBER = re.compile(r"\d{1,2}(?:\.\d{1,2})*|\[\d+\]")
_CURRENCY = re.compile(r"[$€£¥₹]|[A-Z]{1,2}\$")


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def meets(self, other: Box | Word) -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.bottom < other.top and other.bottom < self.top

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.top - self.bottom)

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2


@dataclass(slots=True, eq=False)
class Word:
    """A stretch of one line that looks alike throughout: a word, several, or a part of one."""

    text: str
    left: float
    bottom: float
    right: float
    top: float
    size: float
    baseline: float
    style: Style = PLAIN
    breaks: bool = False
    """Whether a new line starts with it."""
    joined: bool = False
    """Whether it follows the word before with no space, even from the next line."""
    mends: bool = False
    """Whether the hyphen before it only breaks a word over two lines."""
    upright: bool = True
    recognised: bool = False
    space: float = 0
    """How wide its spaces are, if it has any."""
    order: int = 0

    @property
    def box(self) -> Box:
        return Box(self.left, self.bottom, self.right, self.top)

    def follow(self, before: Word | None) -> None:
        """Stand after another word than the one that it was written after. None starts a line."""
        self.breaks, self.mends = before is None, False
        self.joined = before is not None and -before.size < before.gap(self) < 0.15 * before.size

    def gap(self, other: Word) -> float:
        """Whichever way the script runs."""
        return max(other.left - self.right, self.left - other.right)


class Phrase:
    """Words of one line with no gutter between them: a line of prose, or of a table's cell."""

    __slots__ = ("baseline", "left", "order", "right", "size", "text", "words")

    def __init__(self, words: list[Word]) -> None:
        self.words, self.order = words, words[0].order
        main = words[0]
        self.left, self.right, self.text = main.left, main.right, main.text
        if len(words) > 1:
            level = [word for word in words if not word.style.shift] or words
            main = max(level, key=lambda word: len(word.text))
            self.left, self.right = min(w.left for w in words), max(w.right for w in words)
            self.text = " ".join([word.text for word in level])
        self.size, self.baseline = main.size, main.baseline

    @property
    def is_figure(self) -> bool:
        return is_figure(self.text)


def is_figure(text: str) -> bool:
    return bool(_FIGURE.fullmatch(text))


def phrases(words: Iterable[Word]) -> Iterator[Phrase]:
    line: list[Word] = []
    for word in words:
        if line and (word.breaks or word.order != line[-1].order + 1):
            yield from _phrases(line)
            line = []
        line.append(word)
    yield from _phrases(line) if line else ()


def _phrases(line: list[Word]) -> Iterator[Phrase]:
    groups = _groups(line) if len(line) > 1 else [line]
    if len(groups) == 1 or _is_justified(groups):
        yield Phrase(line)
        return
    # A list's marker hangs before its item, and accounts set a currency's sign apart.
    opening = groups[0][0].text if len(groups) == 2 and len(groups[0]) == 1 else ""
    if _MARKER.fullmatch(opening) or (_NUMBER.fullmatch(opening) and _is_item(*groups)):
        groups = [line]
    signs: list[Word] = []
    for group in groups:
        if len(group) == 1 and group is not groups[-1] and _CURRENCY.fullmatch(group[0].text):
            signs += group
        else:
            yield Phrase(signs + group)
            signs = []


def _groups(line: list[Word]) -> list[list[Word]]:
    """A line's words, parted at each gap that is too wide to be one of its spaces."""
    gaps = [0 if word.joined else before.gap(word) for before, word in pairwise(line)]
    size = max(word.size for word in line)
    spaces = [word.space for word in line if word.space]
    spaces += (gap for gap in gaps if 0 < gap < GUTTER * size)
    space = statistics.median(spaces or [0])
    groups = [[line[0]]]
    for (before, word), gap in zip(pairwise(line), gaps, strict=True):
        # Where a line is stretched, the spaces after its stops are stretched most.
        stop = space > _STRETCHED * before.size and before.text.endswith(_STOPS)
        if gap < max(GUTTER * max(before.size, word.size), space * (4.5 if stop else 1.5)):
            groups[-1].append(word)
        else:
            groups.append([word])
    return groups


def _is_item(number: list[Word], text: list[Word]) -> bool:
    near = number[0].gap(text[0]) < 3 * text[0].size
    return near and not is_figure(" ".join(word.text for word in text))


def _is_justified(groups: list[list[Word]]) -> bool:
    """Whether the gaps are only the spaces of a line that was stretched to the margin."""
    if len(groups) < 3:
        return False
    gaps = [before[-1].gap(after[0]) for before, after in pairwise(groups)]
    even = max(gaps) < min(1.25 * min(gaps), 3 * groups[0][0].size)
    return even and sum(group[0].text[0].islower() for group in groups) * 2 >= len(groups)


def spell(words: Sequence[Word], *, lines: bool = True) -> str:
    """The words as text, with their marks. Without `lines`, a new line is only a space."""
    spans: list[Span] = []
    before: Word | None = None
    for word in words:
        if before:
            follows = word.order == before.order + 1
            if follows and word.mends and before.text.endswith("-"):
                spans[-1] = (before.text[:-1], before.style)
            elif not (follows and word.joined):
                parted = word.breaks or not (follows or before.baseline == word.baseline)
                digits = before.text[-1:].isdigit() and word.text[:1].isdigit()
                space = "\n" if parted and (lines or digits) else " "
                spans.append((space, _shared(before.style, word.style)))
        spans.append((word.text, word.style))
        before = word
    return inline.render(spans)


def _shared(one: Style, other: Style) -> Style:
    if one == other:
        return one
    link = one.link if one.link == other.link else ""
    return Style(one.hidden and other.hidden, one.struck and other.struck, link)
