"""Looking a quote up in its source.

Most quotes are copied exactly, and cost one `str.find`. For the rest, candidates are found in the
source's *skeleton*, which forgives too much but keeps offsets cheap to recover, and each is then
compared strictly. Exact or not, a match is refused if it was cut so as to say something else.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice
from typing import AnyStr

from merge.results import Quote, Source

_Span = tuple[int, int]

NOT_FOUND = "not in the source"

_LEAST_WORDS = 3
_LEAST_CHARACTERS = 12
_LONGEST_GAP = 300  # what one ellipsis may stand for
_MOST_PARTS = 8
_CONTEXT = 200
_EDGE = 24  # how far to look beside a match
_BLOCK = 512
_MOST_CANDIDATES = 200  # bounds the work on a source that repeats itself

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
_UNSPACED = f"{_IDEOGRAPHS}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f])"
_SMALL_DIGITS = "²³¹⁰⁴-⁻₀-₋¼-¾⅐-⅞①-⑳"
_DASHES = "-‐‑‒–—―−"
_MARKS = {
    **dict.fromkeys(map(ord, '"‘’‚‛“”„‟«»‹›′ʼ`'), "'"),
    **dict.fromkeys(map(ord, _DASHES), "-"),
    **dict.fromkeys(map(ord, "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\xad")),
}
_WIDE_MARK = re.compile(f"[{''.join(chr(code) for code in _MARKS if code > 127)}\x85\u2028\u2029]")
_APOSTROPHES = bytes.maketrans(b'"`', b"''")

_BREAK = "\uffff"  # stands for a hyphen at a line's end, which may or may not belong to the word
_LINE_END_HYPHEN = re.compile(r"(?<=[^\W\d])[-‐\xad][ \t]*[\r\n\f]\s*(?=[^\W\d])")
_EXPONENT = re.compile(rf"(?<=\d)(?=[{_SMALL_DIGITS}])|(?<=[{_SMALL_DIGITS}])(?=\d)")
# A space matters between two words ("not able") and inside what would be one number ("1. 5").
_IDLE_SPACE = re.compile(rf" (?:(?!{_LETTER})|(?<!{_LETTER} )(?!(?<=\d[.,] )\d))")
_ELLIPSIS = re.compile(r"[\[(]?(?:\.(?: ?\.){2,}|…+)[\])]?")
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}+")
_PLAINLY_ENOUGH = re.compile(r"(?:[a-z]{2,} ){6}")
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")

_NOT = (
    r"(?:\b(?:not|no|never|cannot|neither|nor|none|nobody|nothing|without|hardly"
    r"|nicht|kein\w{0,2}|nie|niet|pas|jamais|non|não|nunca|не|нет)\b"
    r"|n['’]t\b|[不没沒未无無非勿]|ない|ません)"
)
_NEGATION = re.compile(_NOT, re.IGNORECASE)
_NUMERALS = "〇零一二三四五六七八九十百千万萬亿億"
# Each pattern is tried at the cut, which is marked with a NUL in the text around it.
_BAD_CUT = re.compile(
    rf"""\0(?:
        (?<={_LETTER}\0)(?:{_LETTER}|[-‐\xad]\s*{_LETTER}|['’]t\b)  # can|not, sugar|-free, can|'t
      | (?<={_LETTER}[-‐\xad'’]\0){_LETTER}                         # non-|toxic
      | (?<=\d\0)(?:[.,:/'’–]\d|\s\d{{3}}\b|\s?%|[{_SMALL_DIGITS}万亿]
                   |\s(?:hundred|thousand|[mb]illion|trillion))     # 5|,000
      | (?<=\d[.,:/–]\0)\d | (?<=\d\s\0)\d{{3}}\b                   # 1.|5
      | (?<=[-−–]\0)[$€£]?\d | (?<=\s\.\0)\d                        # -|5
      | (?<=[{_NUMERALS}]\0)[{_NUMERALS}]
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_BAD_START = re.compile(rf"(?:{_NOT}[ \t]*\n?[ \t]*|{_LETTER}[-‐\xad]\r?\n\s*)\Z", re.IGNORECASE)
_NOT_NEXT = re.compile(
    r"\s+(?:not|never|n['’]t)\b|(?P<suffix>(?:では|じゃ|し)?(?:ない|ません))", re.I
)
_SENTENCE_START = re.compile(r"(?<=[.!?]\s)[A-Z]")
_SENTENCE_STOP = re.compile(r"(?<=[a-z][.!?])(?:\s|\Z)")
_AUXILIARY = re.compile(
    r"\b(?:am|is|are|was|were|do|does|did|ha[sd]|have|can?|will|shall|may|might|must|[wc]ould"
    r"|should)\Z",
    re.IGNORECASE,
)


class Lookup:
    """Finds quotes in one source. Keep it for all of a reply's quotes: its index is built once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = _Text(source.text)

    def exactly(self, words: str) -> Quote | None:
        """These very characters, if they are evidence."""
        if not _enough(words):
            return None
        return self._quote(next(self._text.exact(words), None))

    def loosely(self, words: str) -> Quote | None:
        """These words, forgiving spacing, case, Unicode forms, typography and a marked ellipsis."""
        text = self._text
        if not _enough(words):
            whole = _WORD.search(words) and text.bones.rstrip(b".") == _skeleton(words).rstrip(b".")
            return self._quote(next(text.loose(words), None)) if whole else None
        return self._quote(next(text.loose(words), None) or self._elided(words))

    def why_not(self, words: str) -> str:
        """Why these words were refused, for a report. `NOT_FOUND` if nothing more can be said."""
        if not _enough(words):
            return "too short"
        text = self._source.text
        for start, end in self._text.candidates(words):
            before, after = text[max(start - _EDGE, 0) : start], text[end : end + _EDGE]
            if _NEGATION.search(before) or _NOT_NEXT.match(after):
                return "cuts off a negation"
            if text[start].isdigit() or text[end - 1].isdigit():
                return "cuts a number or its unit"
            return "cuts a word"
        return NOT_FOUND

    def _elided(self, words: str) -> _Span | None:
        pieces = _ELLIPSIS.split(words)
        parts = [piece.strip() for piece in pieces if _WORD.search(piece)]
        if not 1 < len(pieces) <= _MOST_PARTS or not _enough(" ".join(parts)):
            return None
        # The longest part is the rarest, so the others are looked for only around it.
        reach = len(parts) * _LONGEST_GAP + 2 * len(words)
        for start, end in islice(self._text.loose(max(parts, key=len)), _MOST_PARTS):
            base = max(start - reach, 0)
            if span := _Text(self._source.text[base : end + reach]).chain(parts):
                span = (base + span[0], base + span[1])
                if self._text.fairly_cut(*span):
                    return span
        return None

    def _quote(self, span: _Span | None) -> Quote | None:
        if span is None:
            return None
        start, end = span
        source, text = self._source, self._source.text
        return Quote(
            source.address,
            text[start:end],
            source.offset + start,
            source.offset + end,
            line=source.line + text.count("\n", 0, start),
            page=bisect_right(source.pages, source.offset + start) or None,
            before=text[max(start - _CONTEXT, 0) : start],
            after=text[end : end + _CONTEXT],
        )


class _Text:
    """The spans at which words stand in a text."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _blocks(self) -> list[bytes]:
        return [_skeleton(self.text[at : at + _BLOCK]) for at in range(0, len(self.text), _BLOCK)]

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(map(len, self._blocks), initial=0))

    @cached_property
    def bones(self) -> bytes:
        return b"".join(self._blocks)

    def exact(self, words: str) -> Iterator[_Span]:
        spans = ((at, at + len(words)) for at in _occurrences(words, self.text))
        return (span for span in spans if self.fairly_cut(*span))

    def loose(self, words: str) -> Iterator[_Span]:
        return (span for span in self.candidates(words) if self.fairly_cut(*span))

    def candidates(self, words: str) -> Iterator[_Span]:
        bones = _skeleton(words)
        for at in _occurrences(bones, self.bones):
            start, end = self._offset(at), self._offset(at + len(bones) - 1) + 1
            if words[0] in _DASHES and start and self.text[start - 1] in _DASHES:
                start -= 1  # a minus sign, which the skeleton lacks
            if _same(self.text[start:end], words):
                yield start, end

    def chain(self, parts: list[str]) -> _Span | None:
        """The shortest span that has the parts in order, with nothing telling between them."""
        spans = list(self.loose(parts[0]))
        for part in parts[1:]:
            reached = []
            for start, end in self.loose(part):
                firsts = [first for first, last in spans if self._may_skip(last, start)]
                if firsts:
                    reached.append((max(firsts), end))
            spans = reached
        return min(spans, key=lambda span: span[1] - span[0], default=None)

    def fairly_cut(self, start: int, end: int) -> bool:
        """Whether the span splits no word or number, and leaves no "not" just outside."""
        text = self.text
        if _whole_sentences(text, start, end):
            return True
        before, after = text[max(start - _EDGE, 0) : start], text[end : end + _EDGE]
        head = f"{before}\0{text[start : start + _EDGE]}"
        tail = f"{text[max(end - _EDGE, 0) : end]}\0{after}"
        denial = _NOT_NEXT.match(after)  # "we can| not", unlike "we chose rubber| not steel"
        return not (
            _BAD_CUT.match(head, len(before))
            or _BAD_CUT.match(tail, len(tail) - len(after) - 1)
            or _BAD_START.search(before)
            or (denial and (denial["suffix"] or _AUXILIARY.search(text, start, end)))
            or (after and unicodedata.category(after[0]) in ("Mn", "Mc"))
        )

    def _may_skip(self, start: int, end: int) -> bool:
        if not 0 <= end - start <= _LONGEST_GAP:
            return False
        gap = self.text[start:end]
        beside_number = self.text[start - 1].isdigit() or re.match(
            r"\W?\d", self.text[end : end + 2]
        )
        return not (_NEGATION.search(gap) or (beside_number and re.search(r"\d", gap)))

    def _offset(self, bone: int) -> int:
        """Where the character that gave this part of the skeleton is in the text."""
        block = bisect_right(self._starts, bone) - 1
        base = block * _BLOCK
        return base + bisect_left(
            range(_BLOCK),
            bone - self._starts[block] + 1,
            key=lambda last: len(_skeleton(self.text[base : base + last + 1])),
        )


def _whole_sentences(text: str, start: int, end: int) -> bool:
    """The usual quote, and quick to see: it starts after a full stop, and ends with one."""
    opens = start == 0 or _SENTENCE_START.match(text, start)
    return bool(opens and _SENTENCE_STOP.match(text, end))


def _occurrences(needle: AnyStr, text: AnyStr) -> Iterator[int]:
    at = -1
    for _ in range(_MOST_CANDIDATES if needle else 0):
        if (at := text.find(needle, at + 1)) < 0:
            return
        yield at


def _enough(words: str) -> bool:
    """Whether a quote is long enough to be evidence. An ideograph says about two letters' worth."""
    if _PLAINLY_ENOUGH.search(words):
        return True
    if len(list(islice(_WORD.finditer(words), _LEAST_WORDS))) < _LEAST_WORDS:
        return False
    size = len("".join(words.split()))
    return size >= _LEAST_CHARACTERS or size + len(_IDEOGRAPH.findall(words)) >= _LEAST_CHARACTERS


def _skeleton(text: str) -> bytes:
    """No spaces, dashes, case or forms. Each character folds alone, so lengths add up."""
    text = unicodedata.normalize("NFKD", text).casefold()
    if not text.isascii():
        text = _WIDE_MARK.sub(lambda mark: _MARKS.get(ord(mark[0])) or "", text)
    return text.encode(errors="surrogatepass").translate(_APOSTROPHES, b"- \t\n\v\f\r")


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKD", _EXPONENT.sub("^", text)).casefold().translate(_MARKS)
    return _IDLE_SPACE.sub("", " ".join(text.split())).replace("--", "-")


def _same(found: str, words: str) -> bool:
    wanted = _fold(words).rstrip("-")
    if _fold(found) == wanted:
        return True
    pieces = _fold(_LINE_END_HYPHEN.sub(_BREAK, found)).split(_BREAK)
    return len(pieces) > 1 and bool(re.fullmatch("-?".join(map(re.escape, pieces)), wanted))
