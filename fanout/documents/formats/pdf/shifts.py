"""Superscripts, subscripts and fractions, which a PDF shows only by size and height."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from fanout.documents.layout.words import Box, Word
from fanout.documents.markup import equations

_LONGEST = 30  # characters; a longer run is the line beside a dropped capital
_ON_THE_LINE = re.compile(r"[\w.,;:!?%$€£)\]”’\"]")  # as a bullet or a large operator is not


def mark(words: Sequence[Word]) -> None:
    """A mark follows its word, or opens its line as a footnote's own number does."""
    typed = [word for word in words if word.upright and not word.recognised]
    _mark_after(typed)
    for opening, word in pairwise(typed):
        if opening.breaks and len(opening.text) <= 3 and _shift(word, opening, word) > 0:
            opening.style = opening.style._replace(shift=1)
    for before, word in pairwise(typed):
        # PDFium takes a change of height for a new line.
        if (before.style.shift or word.style.shift) and _adjoin(before, word):
            word.breaks = False
            word.joined = before.gap(word) < 0.15 * max(before.size, word.size)


def _mark_after(words: Sequence[Word]) -> None:
    index = 0
    while index < len(words):
        base, end = words[index], index + 1
        while end < len(words) and _shift(base, words[end], words[end - 1]):
            end += 1
        moved = words[index + 1 : end]
        if moved and sum(len(word.text) for word in moved) <= _LONGEST:
            for before, word in pairwise([base, *moved]):
                word.style = word.style._replace(shift=_shift(base, word, before))
        index = end


def _shift(base: Word, word: Word, neighbour: Word) -> int:
    rise = (word.baseline - base.baseline) / base.size
    if not (0.15 < rise < 0.75 or -0.5 < rise < -0.07):
        return 0
    ratio, gap = word.size / base.size, neighbour.gap(word) / base.size
    # Some programs raise a digit without making it smaller.
    touching = ratio < 1.05 and gap < 0.1 and word.text.isdigit() and abs(rise) > 0.2
    if not (0.4 < ratio < 0.9 or (ratio >= 0.9 and touching)) or not -1 < gap < 0.45:
        return 0
    return (1 if rise > 0 else -1) if _ON_THE_LINE.search(base.text) else 0


def _adjoin(before: Word, word: Word) -> bool:
    size = max(before.size, word.size)
    return abs(before.baseline - word.baseline) < 0.8 * size and -size < before.gap(word) < size


def fractions(words: list[Word], rules: Sequence[Box]) -> list[Word]:
    """Each word that stands over a bar and another under it, within a line, as one word."""
    bars = [rule for rule in rules if rule.top - rule.bottom < rule.right - rule.left < 150]
    kept: list[Word] = []
    for index, below in enumerate(words if bars else ()):
        beside = [*kept[-2:-1], *words[index + 1 : index + 2]]
        line = kept and below.baseline < kept[-1].baseline and _line(kept[-1], below, beside, bars)
        if not line:
            kept.append(below)
            continue
        above = kept[-1]
        above.text = equations.fraction(above.text, below.text)
        above.left, above.right = min(above.left, below.left), max(above.right, below.right)
        above.bottom, above.top, above.size, above.baseline = (
            line.bottom,
            line.top,
            line.size,
            line.baseline,
        )
        for word, neighbour in ((above, beside[0]), (beside[-1], beside[-1])):
            if abs(neighbour.baseline - line.baseline) < line.size / 4:
                word.breaks = word.joined = False
    return kept or words


def _line(above: Word, below: Word, beside: list[Word], bars: list[Box]) -> Word | None:
    """The word of the line in which these two are a fraction, if they are."""
    if abs(above.box.middle[0] - below.box.middle[0]) > above.size / 2:
        return None
    left, right = min(above.left, below.left), max(above.right, below.right)
    for bar in bars:
        y = bar.middle[1]
        between = below.baseline < y < above.baseline < y + above.size
        if between and abs(bar.left - left) + abs(bar.right - right) < above.size:
            level = (w for w in beside if w.baseline < y < w.baseline + w.size / 2)
            return next((word for word in level if word.gap(above) < 2 * word.size), None)
    return None
