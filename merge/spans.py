"""Finding words in a text, whatever their spacing, case, Unicode forms and typography.

Candidates are found in the text's *skeleton*, which forgives too much but keeps offsets cheap to
recover, and each is then compared strictly.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import AnyStr

from merge.markup import MASK, Span, seen

_BLOCK = 512
_MOST_CANDIDATES = 200  # bounds the work on a source that repeats itself

IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
UNSPACED = f"{IDEOGRAPHS}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f])"
SMALL_DIGITS = "²³¹⁰⁴-⁻₀-₋¼-¾⅐-⅞①-⑳"

_DASHES = "-‐‑‒–—―−"
_MARKS = {
    **dict.fromkeys(map(ord, '"‘’‚‛“”„‟«»‹›′ʼ`'), "'"),
    **dict.fromkeys(map(ord, _DASHES), "-"),
    **dict.fromkeys(map(ord, "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\xad")),
}
_WIDE_SPACES = "\x85\u1680\u2028\u2029"  # the others fold to a plain one
_WIDE_MARK = re.compile(f"[{''.join(chr(code) for code in _MARKS if code > 127)}{_WIDE_SPACES}]")
_APOSTROPHES = bytes.maketrans(b'"`', b"''")

_BREAK = "\uffff"  # stands for a hyphen at a line's end, which may or may not belong to the word
_LINE_END_HYPHEN = re.compile(r"(?<=[^\W\d])[-‐\xad][ \t]*[\r\n\f]\s*(?=[^\W\d])")
_EXPONENT = re.compile(rf"(?<=\d)(?=[{SMALL_DIGITS}])|(?<=[{SMALL_DIGITS}])(?=\d)")
# A space matters between two words ("not able") and inside what would be one number ("1. 5").
_IDLE_SPACE = re.compile(rf" (?:(?!{LETTER})|(?<!{LETTER} )(?!(?<=\d[.,] )\d))")
_NO_BONES = f"- \t\n\v\f\r\x1c\x1d\x1e\x1f{MASK}".encode()


class Index:
    """The spans at which words stand in a text. What is masked in it is passed over."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _blocks(self) -> list[bytes]:
        return [_skeleton(self.text[at : at + _BLOCK]) for at in range(0, len(self.text), _BLOCK)]

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(map(len, self._blocks), initial=0))

    @cached_property
    def _bones(self) -> bytes:
        return b"".join(self._blocks)

    def spans(self, words: str) -> Iterator[Span]:
        text, bones = self.text, _skeleton(words)
        for at in occurrences(bones, self._bones):
            start, end = self._offset(at), self._offset(at + len(bones) - 1) + 1
            if words[0] in _DASHES:  # a minus sign, which the skeleton lacks
                before = text[:start].rstrip(MASK)
                start = len(before) - 1 if before.endswith(tuple(_DASHES)) else start
            if _same(seen(text[start:end]), seen(words)):
                yield start, end

    def _offset(self, bone: int) -> int:
        """Where the character that gave this part of the skeleton is in the text."""
        block = bisect_right(self._starts, bone) - 1
        base = block * _BLOCK
        return base + bisect_left(
            range(_BLOCK),
            bone - self._starts[block] + 1,
            key=lambda last: len(_skeleton(self.text[base : base + last + 1])),
        )


def occurrences(needle: AnyStr, text: AnyStr) -> Iterator[int]:
    at = -1
    for _ in range(_MOST_CANDIDATES if needle else 0):
        if (at := text.find(needle, at + 1)) < 0:
            return
        yield at


def _skeleton(text: str) -> bytes:
    """No spaces, dashes, case or forms. Each character folds alone, so lengths add up."""
    text = unicodedata.normalize("NFKD", text).casefold()
    if not text.isascii():
        text = _WIDE_MARK.sub(lambda mark: _MARKS.get(ord(mark[0])) or "", text)
    return text.encode(errors="surrogatepass").translate(_APOSTROPHES, _NO_BONES)


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKD", _EXPONENT.sub("^", text)).casefold().translate(_MARKS)
    return _IDLE_SPACE.sub("", " ".join(text.split())).replace("--", "-")


def _same(found: str, words: str) -> bool:
    wanted = _fold(words).rstrip("-")
    if _fold(found) == wanted:
        return True
    pieces = _fold(_LINE_END_HYPHEN.sub(_BREAK, found)).split(_BREAK)
    return len(pieces) > 1 and bool(re.fullmatch("-?".join(map(re.escape, pieces)), wanted))
