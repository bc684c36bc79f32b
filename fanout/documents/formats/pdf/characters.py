"""A PDF page's characters, gathered into words.

Asking PDFium about a character costs far more than anything else here. So only the ends of each
word are looked at, and the rest only when those differ or something is drawn over the word.
"""

from __future__ import annotations

import ctypes
import math
import re
import unicodedata
from array import array
from bisect import bisect
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, repeat, starmap

import pypdfium2 as pdfium
from pypdfium2 import raw

from fanout.documents.layout.words import GUTTER, Box, Word
from fanout.documents.markup import symbols
from fanout.documents.markup.inline import PLAIN, Style

_HYPHENS = "\x02\ufffe"  # PDFium's marks for a hyphen at a line's end
_TOKEN = re.compile(rf"[^ \t\r\n{_HYPHENS}]+[{_HYPHENS}]?|[{_HYPHENS}]")
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
_ACCENTS = dict(
    zip("´`¨ˆ˜¸ˇ˚˘", "\u0301\u0300\u0308\u0302\u0303\u0327\u030c\u030a\u0306", strict=True)
)
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+")
# Ligatures that have a character of their own, which PDFium spells out rightly.
_IN_ORDER = re.compile("\u0644[\u0622\u0623\u0625\u0627]|\u0627?\u0644\u0644\u0647")
_SHAPED = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
_UNMAPPED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8ff]")
_UNUSUAL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f´`¨ˆ˜¸ˇ˚˘\u0590-\u08ff\u2f00-\u2fd5\ue000-\ufefc\ufffe]"
)
_MIXABLE = re.compile(r"(?<!\S)\S[^\s\d\uf020-\uf0ff]*+[\d\uf020-\uf0ff]\S")
_SLACK = 0.15  # of a line's height, between letters that are level
_SYMBOL = 3  # characters; a longer word is not worth asking the font of

_Edges = tuple[float, float, float, float]
"""A `Box`, but quicker to make."""


class Turn:
    """From a page's own coordinates to those in which most of its text is upright."""

    def __init__(self, quarters: int) -> None:
        self.quarters = quarters

    def __call__(self, left: float, bottom: float, right: float, top: float) -> Box:
        for _ in range(self.quarters):
            left, bottom, right, top = -top, left, -bottom, right
        return Box(left, bottom, right, top)

    def back(self, box: Box) -> Box:
        return Turn(-self.quarters % 4)(*box)


class Characters:
    def __init__(self, page: pdfium.PdfTextPage) -> None:
        self._page, self._handle = page, page.raw
        self._rect, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self.text = self._all()
        self.two_ways = bool(RIGHT_TO_LEFT.search(self.text))
        self._tokens = [token.span() for token in _TOKEN.finditer(self.text)]
        samples = self._tokens[:: len(self._tokens) // 16 + 1]
        angles = Counter(self._quarters(start) for start, _ in samples)
        self.turn = Turn(max(angles, key=lambda each: angles[each], default=0) or 0)
        self._walls: Sequence[float] = ()
        self.spans: dict[Word, tuple[int, int]] = {}
        """Which characters each word holds."""

    def words(self, walls: Sequence[float], *, singly: bool) -> list[Word]:
        """Neighbours that look alike make one, unless `singly` or with a wall between."""
        self._walls = walls
        text, tokens = self.text, self._tokens
        firsts = self._boxes([start for start, _ in tokens])
        lasts = self._boxes([end - 1 for _, end in tokens])
        mixable = {match.start() for match in _MIXABLE.finditer(text)}
        words: list[Word] = []
        index = 0
        while index < len(tokens):
            start, end = tokens[index]
            between = text[tokens[index - 1][1] : start] if index else ""
            breaks, first, last = not between or "\n" in between, firsts[index], lasts[index]
            index += 1
            moved = breaks or not _are_level(first, lasts[index - 2])
            aslant = moved and self._quarters(start) != self.turn.quarters
            if words and not breaks and not words[-1].upright and (aslant or not moved):
                word = words[-1]
                word.left, word.bottom, word.right, word.top = _union(word.box, _union(first, last))
                self._extend(word, end)
            elif aslant:
                words.append(self._word(start, end, _union(first, last), breaks=True))
                words[-1].upright = False
            elif (
                not _are_level(first, last)
                or (start in mixable and self._is_mixed(start, end))
                or (self.two_ways and RIGHT_TO_LEFT.search(text, start, end))
            ):
                words += self._pieces(start, end, breaks)
            else:
                words.append(word := self._word(start, end, _union(first, last), breaks=breaks))
                if not singly:
                    index = self._run_on(word, index, firsts, lasts, mixable)
        return words

    def _run_on(
        self, word: Word, index: int, firsts: list[_Edges], lasts: list[_Edges], mixable: set[int]
    ) -> int:
        """Add to a word the like ones that follow it. Gives the first that is not."""
        text, tokens, end = self.text, self._tokens, self.spans[word][1]
        bottom, top, right, reach = word.bottom, word.top, word.right, GUTTER * word.size
        slack, walls = (top - bottom) * _SLACK, self._walls
        while index < len(tokens):
            (start, stop), first, last = tokens[index], firsts[index], lasts[index]
            if not (
                start == end + 1
                and text[end] == " "
                and 0 <= first[0] - right < reach
                and abs(first[1] - bottom) + abs(first[3] - top) <= slack
                and abs(last[1] - bottom) + abs(last[3] - top) <= slack
                and not (start in mixable and self._is_mixed(start, stop))
                and not (walls and bisect(walls, right - 1) != bisect(walls, first[0] + 1))
            ):
                break
            word.space, right, end, index = first[0] - right, last[2], stop, index + 1
        word.right = right
        self._extend(word, end)
        return index

    def restyle(self, word: Word, style: Callable[[int, Box], Style]) -> list[Word]:
        """The word in as many parts as its characters have styles."""
        start, end = self.spans[word]
        styles = {n: style(n, self._box(n)) for n in range(start, end) if self.text[n] != " "}
        parts = []
        for shared, run in groupby(styles, styles.__getitem__):
            indexes = list(run)
            first, last = indexes[0], indexes[-1]
            part = replace(word, style=shared)
            part.left, _, part.right, _ = _union(self._box(first), self._box(last))
            if first > start:
                part.breaks, part.joined = False, self.text[first - 1] != " "
            self.spans[part] = (first, last + 1)
            part.text = self.text[first : last + 1]
            parts.append(part)
        return parts

    def spell(self, words: list[Word]) -> None:
        """Give each word the letters that it shows, where the PDF stores others."""
        for word, after in zip(words, [*words[1:], None], strict=False):
            start, end = self.spans[word]
            if after and word.text[-1] in _HYPHENS:
                self._hyphenate(word, after)
            if _UNUSUAL.search(word.text):
                hyphen = "-" * (self.text[end - 1] in _HYPHENS)
                word.text = self._letters(start, end - len(hyphen)) + hyphen
            elif end - start <= _SYMBOL:
                shown = symbols.shown(word.text, self._font(start))
                word.text = word.text if symbols.UNKNOWN in shown else shown

    def is_unmapped(self, word: Word) -> bool:
        """Whether its font does not say which letters it draws, so that PDFium has guessed."""
        return bool(raw.FPDFText_HasUnicodeMapError(self._handle, self.spans[word][0]) == 1)

    def owner(self, index: int) -> int | None:
        """The address of the page object that draws a character."""
        return ctypes.cast(raw.FPDFText_GetTextObject(self._handle, index), ctypes.c_void_p).value

    def _all(self) -> str:
        """One character for each of PDFium's, which its own string does not promise."""
        text: str = self._page.get_text_range()
        count = self._page.count_chars()
        if len(text) == count:
            return text
        codes = (raw.FPDFText_GetUnicode(self._handle, index) for index in range(count))
        return "".join(chr(min(code, 0x10FFFF)) for code in codes)

    def _box(self, index: int) -> Box:
        rect = self._rect
        raw.FPDFText_GetLooseCharBox(self._handle, index, rect)
        return self.turn(rect.left, rect.bottom, rect.right, rect.top)

    def _boxes(self, indexes: list[int]) -> list[_Edges]:
        rects = (raw.FS_RECTF * len(indexes))()
        deque(map(raw.FPDFText_GetLooseCharBox, repeat(self._handle), indexes, rects), 0)
        edges = array("f", bytes(rects))
        boxes = zip(edges[::4], edges[3::4], edges[2::4], edges[1::4], strict=True)
        return list(starmap(self.turn, boxes) if self.turn.quarters else boxes)

    def _quarters(self, index: int) -> int | None:
        """How far a character is turned clockwise. None if it is aslant, as a watermark is."""
        raw.FPDFText_GetMatrix(self._handle, index, self._matrix)
        turns = math.atan2(-self._matrix.b, self._matrix.a) / (math.pi / 2)
        return round(turns) % 4 if abs(turns - round(turns)) < 0.06 else None

    def _font(self, index: int) -> str:
        name = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._handle, index, name, len(name), None)
        return name.value.decode("latin-1")

    def _is_mixed(self, start: int, end: int) -> bool:
        """Such as "m²," whose ends are alike. PDFium counts a box for each object that it has."""
        return bool(raw.FPDFText_CountRects(self._handle, start, end - start) > 1)

    def _word(self, start: int, end: int, box: Box, *, breaks: bool, joined: bool = False) -> Word:
        matrix, x, y = self._matrix, self._x, self._y
        raw.FPDFText_GetMatrix(self._handle, start, matrix)
        raw.FPDFText_GetCharOrigin(self._handle, start, x, y)
        size = abs(raw.FPDFText_GetFontSize(self._handle, start)) * math.hypot(matrix.c, matrix.d)
        height = box.top - box.bottom
        if height and not 0.3 < size / height < 2:  # a font of bitmaps has a scale of its own
            size = height
        baseline = (y.value, x.value, -y.value, -x.value)[self.turn.quarters]
        word = Word(self.text[start:end], *box, max(size, 0.1), baseline, PLAIN, breaks, joined)
        self.spans[word] = (start, end)
        return word

    def _extend(self, word: Word, end: int) -> None:
        start = self.spans[word][0]
        word.text, self.spans[word] = self.text[start:end], (start, end)

    def _pieces(self, start: int, end: int, breaks: bool) -> Iterator[Word]:
        """A word in parts, where its size or its height on the line changes."""
        whole = RIGHT_TO_LEFT.search(self.text, start, end)
        begin, box = start, self._box(start)
        for index in range(start + 1, end):
            own = self._box(index)
            attached = whole or self.text[index] in _HYPHENS or not own.right > own.left
            if (
                attached
                or _are_level(box, own)
                or _ACCENTS.keys() & self.text[index - 1 : index + 1]
            ):
                box = box._replace(left=min(box.left, own.left), right=max(box.right, own.right))
                continue
            yield self._word(
                begin, index, box, breaks=breaks and begin == start, joined=begin > start
            )
            begin, box = index, own
        yield self._word(begin, end, box, breaks=breaks and begin == start, joined=begin > start)

    def _hyphenate(self, word: Word, after: Word) -> None:
        """A hyphen at a line's end is kept if the page has that compound elsewhere."""
        head, tail = re.search(r"\w{0,40}$", word.text[-41:-1]), re.match(r"\w*", after.text)
        assert head and tail
        word.text = f"{word.text[:-1]}-"
        after.joined = True
        after.mends = tail[0].islower() and f"{head[0]}-{tail[0]}" not in self.text

    def _letters(self, start: int, end: int) -> str:
        letters = list(self.text[start:end])
        if RIGHT_TO_LEFT.search(self.text, start, end):
            letters = self._unswapped(start, end)
        for offset, letter in enumerate(letters):
            if letter in _ACCENTS:
                self._compose(letters, start, offset)
            elif _UNMAPPED.match(letter):
                shown = symbols.private(letter, self._font(start + offset))
                letters[offset] = symbols.UNKNOWN if _UNMAPPED.match(shown) else shown
        text = "".join(_LIGATURES.get(letter, letter) for letter in letters)
        return _SHAPED.sub(lambda shaped: unicodedata.normalize("NFKC", shaped[0]), text)

    def _unswapped(self, start: int, end: int) -> list[str]:
        """PDFium leaves some such words backwards, and reverses the letters that share a glyph."""
        letters = list(self.text[start:end])
        for word in RIGHT_TO_LEFT.finditer(self.text, start, end):
            indexes = range(*word.span())
            if self._box(indexes[0]).right <= self._box(indexes[-1]).middle[0]:
                indexes = indexes[::-1]
            glyphs = ("".join(self.text[n] for n in run) for _, run in groupby(indexes, self._box))
            shown = "".join(each if _IN_ORDER.fullmatch(each) else each[::-1] for each in glyphs)
            letters[word.start() - start : word.end() - start] = shown
        return letters

    def _compose(self, letters: list[str], start: int, offset: int) -> None:
        """TeX draws an accent over its letter as a character of its own."""
        x = self._box(start + offset).middle[0]
        for other in (offset + 1, offset - 1):
            if 0 <= other < len(letters) and letters[other].isalpha():
                under = self._box(start + other)
                if under.left < x < under.right:
                    base = letters[other].replace("ı", "i")
                    letters[other] = unicodedata.normalize("NFC", base + _ACCENTS[letters[offset]])
                    letters[offset] = ""
                    return


def _are_level(one: _Edges, other: _Edges) -> bool:
    return abs(one[1] - other[1]) + abs(one[3] - other[3]) <= (one[3] - one[1]) * _SLACK


def _union(one: _Edges, other: _Edges) -> Box:
    return Box(
        min(one[0], other[0]), min(one[1], other[1]), max(one[2], other[2]), max(one[3], other[3])
    )
