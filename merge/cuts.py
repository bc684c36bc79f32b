"""Where a quote may start and end: nowhere that makes it say something other than its source.

Each cut is judged by the words that a reader sees on both sides of it.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

from merge import markup
from merge.amounts import bears_on_amount, loses_end, loses_start
from merge.lines import runs_on
from merge.negations import (
    bears_on_negation,
    denies_what_follows,
    denies_what_precedes,
    has_negation,
)
from merge.spans import LETTER

LONGEST_GAP = 300  # what one ellipsis may stand for

SET_ASIDE = "gives struck or hidden words without their marks"
_NEGATION = "cuts off a negation"
_AMOUNT = "cuts a number or its unit"
_WORD = "cuts a word"

_EDGE = 32  # how far a judge looks beside a cut
_REACH = 400  # the same with the markup, which may be a link's address

_STOPS = tuple(".!?:;,|")
_STOP_NEXT = re.compile(r"[.!?:;,]?\Z|[.!?:;,]\s")
_LINE_SET_ASIDE = re.compile(rf"\n[ \t]*{markup.MASK}[ \t\r{markup.MASK}]*(?=\n)")
_IN_WORD = re.compile(  # tried at the cut, which is marked with a NUL in the text around it
    rf"""\0(?:
        (?<={LETTER}\0)(?:{LETTER}|[-‐\xad]\s*{LETTER}|['’][tT]\b)  # can|not, sugar|-free, can|'t
      | (?<={LETTER}[-‐\xad'’]\0){LETTER}                           # non-|toxic
    )""",
    re.VERBOSE,
)
_BROKEN_WORD = re.compile(rf"{LETTER}[-‐\xad][ \r]*\n\s*\Z")

_LINE_START = re.compile(r"(?:[^\w☐☒☑]|(?<!\w)(?:\d[\d.]{0,7}|[a-z])[.)]\s)*+")
_LINE_END = re.compile(r"[^\w%]*")
_SENTENCE_START = re.compile(r"(?:[.!?。！？:][\"”]?\s*[\"“]?)\Z")
_SENTENCE_END = re.compile(r"\s?[.!?](?![.\w])|[。！？]")
_LETTERS = re.compile(r"[^\W\d]{2}")  # "7." numbers a clause, and is no sentence
_VALUE_START = re.compile(r"(?:[:：|\t]\s*|[,;])\"?\Z")
_VALUE_END = re.compile(r"[ .!?]*(?:\"?\s*(?:\Z|[|\t])|[,;]\S|\"[,;}])")

_Judge = Callable[[str, str], str | None]


class Cuts:
    """Judges the spans of one text. `live` is the text without what is struck or hidden.

    With `all_wrapped`, every line runs on into the next, unless that is blank.
    """

    def __init__(self, text: str, *, all_wrapped: bool) -> None:
        self._all_wrapped = all_wrapped
        self._text = self.live = text
        self.set_aside = markup.set_aside(text)
        if self.set_aside:
            self.live = markup.without(text, (each.whole for each in self.set_aside))

    def fault(self, start: int, end: int) -> str | None:
        """What is wrong with a quote of this span, in a few words."""
        if self.set_aside and self._is_aside(start):
            return SET_ASIDE
        text, span = self.live, (start, end)
        if start and not (text[start - 1].isspace() and self._follows_idle_word(start)):
            fault = self._judge(_at_start, start, span)
            if fault:
                return fault
        if _STOP_NEXT.match(text, end) or (text[end].isspace() and self._follows_idle_word(end)):
            return None
        return self._judge(_at_end, end, span)

    def gap_fault(self, start: int, end: int) -> str | None:
        """What is wrong with an ellipsis for this span."""
        if end - start > LONGEST_GAP:
            return "leaves out too much"
        before, gap, after = self._seen(start, end)
        if has_negation(gap):
            return "leaves out a negation"
        beside_number = before[-1:].isdigit() or re.match(r"\W?\d", after)
        return "leaves out a number" if beside_number and re.search(r"\d", gap) else None

    def is_line(self, start: int, end: int) -> bool:
        """Whether the span has all the words of its lines, but for an item's number."""
        before, _, after = self._line(start, end)
        return bool(_LINE_START.fullmatch(before) and _LINE_END.fullmatch(after))

    def is_sentence(self, start: int, end: int) -> bool:
        before, words, after = self._line(start, end)
        opens = _SENTENCE_START.search(before) or _LINE_START.fullmatch(before)
        closes = _SENTENCE_END.match(after) or words.rstrip('"”)').endswith(tuple(".!?。！？"))
        return bool(opens and closes and _LETTERS.search(words)) and not words[0].islower()

    def is_value(self, start: int, end: int) -> bool:
        """Whether the span is a whole cell, or all that follows a label."""
        before, _, after = self._line(start, end)
        return bool(_VALUE_START.search(before) and _VALUE_END.match(after))

    def _follows_idle_word(self, at: int) -> bool:
        """Most cuts are at a space after a full stop or an ordinary word, which is quick to see."""
        words = self.live[max(at - _EDGE, 0) : at].rsplit(None, 1)
        return len(words) == 2 and _is_idle(words[1])

    def _is_aside(self, at: int) -> bool:
        index = bisect_right(self.set_aside, at, key=lambda each: each.words[0]) - 1
        return index >= 0 and at < self.set_aside[index].words[1]

    def _judge(self, judge: _Judge, at: int, span: markup.Span) -> str | None:
        long_mark = markup.LONG_MARK.search(self.live, max(at - _EDGE, 0), at + _EDGE)
        before, _, after = self._seen(at, at, _REACH if long_mark else _EDGE)
        if not judge(before[-_EDGE:], after[:_EDGE]):
            return None
        # What it found may belong to another line.
        before, _, after = self._seen(at, at)
        *above, left = before.split("\n")
        right, *below = after.split("\n")
        if above and not self._wraps(above[-1], left + right, span):
            before = left
        if below and not self._wraps(left + right, below[0], span):
            after = right
        return judge(before[-_EDGE:], after[:_EDGE])

    def _wraps(self, line: str, following: str, span: markup.Span) -> bool:
        line, following = line.strip(), following.strip()
        if not (line and following):
            return False
        if self._all_wrapped:
            return True
        # Rows of figures are far more common than a number that is wrapped at its thousands.
        if line[-1].isdigit() and following[0] in "123456789" and self.is_line(*span):
            return False
        return runs_on(line, following)

    def _line(self, start: int, end: int) -> tuple[str, str, str]:
        before, words, after = self._seen(start, end)
        return before.rpartition("\n")[2], words, after.partition("\n")[0]

    def _seen(self, start: int, end: int, reach: int = _REACH) -> tuple[str, str, str]:
        """What a reader sees before the span, in it and after it."""
        base = max(start - reach, 0)
        whole = self._text if self.set_aside and self._is_aside(end) else self.live
        text, start, end = whole[base : end + reach], start - base, end - base
        if not markup.ANY_MARK.search(text, max(start - _EDGE, 0), end + _EDGE):
            return text[:start], text[start:end], text[end:]
        text = markup.inline(markup.unquoted(text))
        if self.set_aside:  # a line that is all struck is no blank line
            text = _LINE_SET_ASIDE.sub(markup.masked, text)
        return markup.seen(text[:start]), markup.seen(text[start:end]), markup.seen(text[end:])


@lru_cache(maxsize=4096)
def _is_idle(word: str) -> bool:
    if word in ("-", "*") or not word.strip("#"):
        return True
    word = word.strip("*_`")
    if word.endswith(_STOPS):
        return "&" not in word  # or else it may be a space: &nbsp;
    plain = word.isascii() and word.isalpha()
    return plain and not (bears_on_negation(word) or bears_on_amount(word))


def _at_start(before: str, after: str) -> str | None:
    if loses_start(before, after):
        return _AMOUNT
    if _splits_word(before, after) or ("\n" in before and _BROKEN_WORD.search(before)):
        return _WORD
    return _NEGATION if denies_what_follows(before) else None


def _at_end(before: str, after: str) -> str | None:
    if loses_end(before, after):
        return _AMOUNT
    if _splits_word(before, after) or (after and unicodedata.category(after[0]) in ("Mn", "Mc")):
        return _WORD
    return _NEGATION if denies_what_precedes(before, after) else None


def _splits_word(before: str, after: str) -> bool:
    return bool(_IN_WORD.match(f"{before}\0{after}", len(before)))
