"""Looking a quote up in its source.

Most quotes are copied exactly, and cost one `str.find`. The rest are looked for whatever their
spacing and typography (`spans`), and then among the words that a reader sees, without the `markup`.
However it was found, a match is refused if it was cut so as to say something else (`cuts`).
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

from merge import markup
from merge.cuts import LONGEST_GAP, SET_ASIDE, Cuts
from merge.markup import MASK, Span
from merge.results import Quote, Source
from merge.spans import IDEOGRAPHS, LETTER, UNSPACED, Index, occurrences

NOT_FOUND = "not in the source"
_TOO_SHORT = "too short"

_LEAST_WORDS = 3
_LEAST_CHARACTERS = 12
_MOST_PARTS = 8
_CONTEXT = 200

_ELLIPSIS = re.compile(r"[\[(]?(?:\.(?: ?\.){2,}|…+)[\])]?")
_WORD = re.compile(rf"[{UNSPACED}]|{LETTER}+")
_PLAINLY_ENOUGH = re.compile(r" [a-z]{4}.*? [a-z]{4}.*? [a-z]{4}")
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")

# Where words were found, and why that is no evidence, if it is not.
_Match = tuple[Span, str | None]


class Lookup:
    """Finds quotes in one source. Keep it for all of a reply's quotes: its indexes are built once.

    A `literal` lookup forgives no markup, and takes every line's end for a wrap. It finds less,
    and is the one to try first: what it finds is what a stored run was given.
    """

    def __init__(self, source: Source, *, literal: bool = False) -> None:
        self._source = source
        self._literal = literal
        self._cuts = Cuts(source.text, all_wrapped=literal)
        self._indexes: dict[str, Index] = {}

    def exactly(self, words: str) -> Quote | None:
        """These very characters, if they are enough to be evidence, and fairly cut."""
        if _enough(words):
            for start in occurrences(words, self._source.text):
                if not self._cuts.fault(start, start + len(words)):
                    return self._quote(start, start + len(words))
        return None

    def loosely(self, words: str) -> Quote | None:
        """These words, forgiving spacing, case, Unicode forms, typography, markup and ellipses.

        However few they are, they are enough if they are a whole line or sentence.
        """
        span = next((span for span, fault in self._matches(words) if not fault), None)
        return self._quote(*span) if span else None

    def why_not(self, words: str) -> str:
        """Why these words were refused, for a report. `NOT_FOUND` if nothing more can be said."""
        if fault := next((fault for _, fault in self._matches(words) if fault), None):
            return fault
        if self._cuts.set_aside:
            marks = (mark for each in self._cuts.set_aside for mark in each.marks)
            unmarked = _shown(markup.without(self._source.text, marks))[0]
            if any(Index(unmarked).spans(_shown_words(words))):
                return SET_ASIDE
        return NOT_FOUND if _WORD.search(words) else _TOO_SHORT

    def _matches(self, words: str) -> Iterator[_Match]:
        text = self._source.text
        yield from self._matches_in(text, words)
        if self._literal:
            return
        shown = _shown_words(words)
        for view in self._views:
            if (view, shown) != (text, words):
                for span, fault in self._matches_in(view, shown):
                    yield self._with_marks(*span), fault

    @cached_property
    def _views(self) -> list[str]:
        """The source as it may have been read: with what is struck or hidden, and without it."""
        texts = dict.fromkeys([self._source.text, self._cuts.live])
        return list(dict.fromkeys(view for each in texts for view in _shown(each)))

    def _matches_in(self, view: str, words: str) -> Iterator[_Match]:
        index = self._indexes.setdefault(view, Index(view))
        enough = _enough(words)
        # A few words may stand very often before they stand alone on a line.
        lines = () if enough else occurrences(f"\n{words}", view)
        for span in chain(index.spans(words), ((at + 1, at + 1 + len(words)) for at in lines)):
            evidence = enough or self._is_whole(words, *span)
            yield span, self._cuts.fault(*span) if evidence else _TOO_SHORT
        yield from self._elided(index, words)

    def _elided(self, index: Index, words: str) -> Iterator[_Match]:
        pieces = _ELLIPSIS.split(words)
        parts = [piece.strip() for piece in pieces if _WORD.search(piece)]
        if not (parts and 1 < len(pieces) <= _MOST_PARTS):
            return
        enough = _enough(words) and _enough(" ".join(parts))
        # The longest part is the rarest, so the others are looked for only around it.
        reach = len(parts) * LONGEST_GAP + 2 * len(words)
        rarest = index.spans(max(parts, key=len))
        fair_first = sorted(rarest, key=lambda span: bool(self._cuts.fault(*span)))
        for start, end in fair_first[:_MOST_PARTS]:
            base = max(start - reach, 0)
            near = Index(index.text[base : end + reach])
            places = [[(base + a, base + b) for a, b in near.spans(part)] for part in parts]
            if match := self._chain(places):
                yield match if enough else (match[0], _TOO_SHORT)

    def _chain(self, places: list[list[Span]]) -> _Match | None:
        """The best span that has a place of each part, in order: without fault, and shortest."""
        cuts = self._cuts
        chains = [(span, cuts.fault(*span)) for span in places[0]]
        for spans in places[1:]:
            longer = []
            for start, end in spans:
                own = cuts.fault(start, end)
                ways = [
                    ((first, end), fault or cuts.gap_fault(last, start) or own)
                    for (first, last), fault in chains
                    if last <= start
                ]
                longer += [min(ways, key=_rank)] if ways else []
            chains = longer
        return min(chains, key=_rank, default=None)

    def _is_whole(self, words: str, start: int, end: int) -> bool:
        """Whether words that are too few to stand for themselves are all that is said there."""
        cuts, count = self._cuts, len(_WORD.findall(words))
        if count > 1 and cuts.is_value(start, end):  # a lone "yes" says nothing without its label
            return True
        return count > 0 and (cuts.is_line(start, end) or cuts.is_sentence(start, end))

    def _with_marks(self, start: int, end: int) -> Span:
        """The span with the marks that cling to it, so that none is left open."""
        view = self._views[0]
        while view[start - 1 : start] == MASK:
            start -= 1
        while view[end : end + 1] == MASK:
            end += 1
        return start, end

    def _quote(self, start: int, end: int) -> Quote:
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


def _shown(text: str) -> list[str]:
    """The text without its markup, and then with the marks that start its lines.

    A wrapped line may start with a dash or a `>` that is part of the sentence.
    """
    views = [markup.inline(each) for each in dict.fromkeys([markup.unquoted(text), text])]
    return [view.replace("|", " ") for view in (markup.unlisted(views[0]), *views)]


def _shown_words(words: str) -> str:
    return markup.seen(_shown(words)[0]).strip()


def _rank(match: _Match) -> tuple[bool, int]:
    (start, end), fault = match
    return bool(fault), end - start


def _enough(words: str) -> bool:
    """Whether a quote is long enough to be evidence. An ideograph says about two letters' worth."""
    if _PLAINLY_ENOUGH.search(words):
        return True
    if len(list(islice(_WORD.finditer(words), _LEAST_WORDS))) < _LEAST_WORDS:
        return False
    size = len("".join(words.split()))
    return size >= _LEAST_CHARACTERS or size + len(_IDEOGRAPH.findall(words)) >= _LEAST_CHARACTERS
