"""Words that were written after the text around them, put where they are read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from fanout.documents.formats.pdf.characters import RIGHT_TO_LEFT
from fanout.documents.layout.words import GUTTER, Box, Word

_STRAY = 60  # characters
_MOST_STRAYS = 200
_AROUND = '.,:;!?()[]"“”'


def made_up(text: str, box: Box) -> list[Word]:
    size = min(box.top - box.bottom, 11) or 1
    baseline = box.top - min(box.top - box.bottom, 2 * size) / 2 - size / 3
    word = Word(text, box.left, baseline - size / 5, box.right, baseline + size, size, baseline)
    return [word] if text else []


def place(words: list[Word], added: list[Word]) -> None:
    """Put what was added to the page where it is read: in its line, or under the one above."""
    if not added:
        return
    moved, first = set(added), added[0]
    words[:] = [word for word in words if word not in moved]
    y = first.box.middle[1]
    line = [word for word in words if word.bottom < y < word.top and word.upright]
    first.breaks, first.joined = not line, False
    if line:
        neighbour = _neighbour(first, line)
        at = words.index(neighbour) + (neighbour.left < first.left)
        rise = neighbour.baseline - first.baseline
        for word in added:
            word.baseline += rise
        if neighbour.left >= first.left:
            first.breaks, neighbour.breaks = neighbour.breaks, False
    else:
        at = _line_below(words, first)
    for following in words[at : at + 1]:
        following.joined = following.mends = False
    words[at:at] = added


def _neighbour(added: Word, line: Sequence[Word]) -> Word:
    """Its label: a word that follows it closely, as after a tick box, or else the one before."""
    before = max((w for w in line if w.left < added.left), key=lambda w: w.left, default=None)
    after = min((w for w in line if w.left >= added.left), key=lambda w: w.left, default=None)
    if after and (not before or after.gap(added) < added.size):
        return after
    assert before
    return before


def _line_below(words: Sequence[Word], added: Word) -> int:
    """Where the line starts that was written after the nearest one above."""

    def distance(index: int) -> tuple[int, float]:
        return round(words[index].bottom), abs(words[index].left - added.left)

    above = (index for index, word in enumerate(words) if word.bottom >= added.box.middle[1])
    later = range(min(above, key=distance, default=-1) + 1, len(words))
    return next((index for index in later if words[index].breaks), len(words))


def turn_round(words: list[Word]) -> None:
    """PDFium gives a Hebrew or Arabic phrase in a left-to-right line from its last word on."""
    start = 0
    for backwards, run in groupby([_runs_backwards(*pair) for pair in pairwise(words)]):
        end = start + len(list(run))
        if backwards:
            words[start : end + 1] = _turned(words[start : end + 1])
        start = end


def _turned(phrase: list[Word]) -> list[Word]:
    """Mirrored, so that it still meets its neighbours. The stops at its edges stay there."""
    first, last = phrase[0], phrase[-1]
    opening, closing = first.text.lstrip(_AROUND), last.text.rstrip(_AROUND)
    before, after = first.text.removesuffix(opening), last.text.removeprefix(closing)
    first.text, last.text = opening + after, before + closing
    last.breaks, last.joined = first.breaks, first.joined
    first.breaks = first.joined = False
    span = first.left + last.right
    for word in phrase:
        word.left, word.right = span - word.right, span - word.left
    return phrase[::-1]


def _runs_backwards(before: Word, word: Word) -> bool:
    beside = before.left < word.left and before.gap(word) < GUTTER * word.size
    apart = not (word.breaks or word.joined)
    return beside and apart and all(RIGHT_TO_LEFT.search(each.text) for each in (before, word))


def has_strays(words: Sequence[Word]) -> bool:
    return any(_is_within(stray[0], word) for stray, before in _strays(words) for word in before)


def reseat(words: list[Word]) -> None:
    """A browser prints what it has moved, such as a superscript, after the rest of the page."""
    for stray, before in list(_strays(words)):
        first, last = stray[0], stray[-1]
        if hosts := [word for word in before if _is_within(first, word)]:
            host, at = max(hosts, key=lambda word: word.right), words.index(first)
            del words[at : at + len(stray)]
            for after in words[at : at + 1]:
                after.follow(None)
            at = words.index(host) + 1
            for after in words[at : at + 1]:
                after.follow(last if abs(after.baseline - host.baseline) < host.size / 4 else None)
            first.follow(host)
            words[at:at] = stray


def _strays(words: Sequence[Word]) -> Iterator[tuple[list[Word], Sequence[Word]]]:
    """Short phrases that are written when the text has gone on past them, and what came before."""
    starts = [
        index
        for index, (before, word) in enumerate(pairwise(words), 1)
        if word.breaks or not word.upright or before.gap(word) > GUTTER * word.size
    ]
    lowest, count = float("inf"), 0
    for start, end in pairwise([*starts, len(words)]):
        first, before = words[start], words[start - 1]
        lowest = min(lowest, before.baseline)
        behind = first.breaks and first.right < before.left and first.baseline >= lowest
        passed = behind or first.baseline > lowest + first.size
        short = passed and sum(len(word.text) for word in words[start:end]) < _STRAY
        if short and not _is_within(first, before):
            count += 1
            if count > _MOST_STRAYS:
                return
            yield list(words[start:end]), words[:start]


def _is_within(stray: Word, word: Word) -> bool:
    """Whether it starts in a word's line, in the word or just after it."""
    level = abs(stray.baseline - word.baseline) < 0.6 * word.size
    after = word.left + word.size / 4 < stray.left < word.right + word.size / 2
    sized = 0.45 < stray.size / word.size < 1.5
    return level and after and sized and word.upright and stray.upright
