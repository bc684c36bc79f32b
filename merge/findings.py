"""From a worker's reply to a result: findings whose quotes are in their sources, and caveats.

Whatever else the reply says is taken out, and listed with the reason.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from merge import phrases
from merge.citations import defuse
from merge.drafts import WRAPPED, Draft, drafts_of
from merge.quotes import NOT_FOUND, Lookup
from merge.results import Caveat, Finding, Quote, Removal, Result, Source

_LONGEST_NOTHING = 400  # a longer reply says something, whatever else it says
_MOST_LINES = 8  # of one quote that stands among others

_BOLD = re.compile(r"(?<![0-9])\*\*|\*\*(?![0-9])")  # but for a power: 2**10
_BETWEEN_QUOTES = re.compile(r"(?<=[\"”])(?:[,;]?\s+(?:and\s+|/\s+)?)(?=[\"“])")
# With no marks around the quote, only what is plainly a name or a place may be left aside.
_PLACE = r"(?:[A-Z][a-z]*(?: [A-Z][a-z]*){0,3}|[\w/-]+\.[a-z]{2,4}|(?i:lines?|pages?|p\.) ?[\d–-]+)"
_ATTRIBUTION = re.compile(
    rf"\s(?:[(\[]|(?:[–—―]|--?) ?)(?:Source: )?(?!No[t]?\b|Never){_PLACE}(?:, {_PLACE})*[)\]]?\.?$"
)


def ground(
    reply: str, sources: Sequence[Source], prefix: str, examples: Collection[str] = ()
) -> Result:
    """The findings of a reply whose quotes are all in the sources, and its caveats.

    Findings are numbered under `prefix`, which is `f` and a number: `f12` gives `f12.1`, `f12.2`.
    This proves that the words are in a source, not that they support the claim. A line that only
    repeats one of the prompt's `examples` is neither. The result is empty if the reply makes
    claims and none of them stands.
    """
    if not re.fullmatch(r"f[0-9]+", prefix):
        raise ValueError(f"findings under {prefix!r} could not be cited; use a prefix like 'f12'")
    if (nothing := as_nothing(reply)) is not None:
        return nothing
    reading = _Reading(sources, prefix, examples)
    for draft in drafts_of(reply):
        reading.add(draft)
    return reading.result()


def as_nothing(reply: str) -> Result | None:
    """The result of a reply that says `NOTHING RELEVANT`, and at most why. Else None."""
    if len(reply.strip()) > _LONGEST_NOTHING or "nothing" not in reply.lower():
        return None
    drafts = drafts_of(reply)
    lines = [line for d in drafts for line in (d.claim, *map(" ".join, d.passages)) if line]
    if any(map(phrases.labelled, lines)):
        return None
    beside = phrases.beside_nothing(lines)
    if beside is None:
        return None
    removed = (Removal(beside, "it only explains NOTHING RELEVANT"),) if beside else ()
    return Result(reply.strip(), nothing=True, removed=removed)


def says_nothing(reply: str) -> bool:
    """Whether a reply is `NOTHING RELEVANT`, with at most decoration and a word on why."""
    return as_nothing(reply) is not None


def caveats_in(text: str) -> tuple[Caveat, ...]:
    """What a reply in free text says that it did not find, or could not establish."""
    found = []
    for draft in drafts_of(text):
        if caveat := phrases.labelled(draft.claim):
            found += [] if phrases.is_placeholder(caveat.text) else [caveat]
        else:  # free text has no quotes at all, so "there is no fee" is a claim like the others
            found += [each for each in phrases.sort(draft.claim)[0] if each.kind == "unknown"]
    return tuple(dict.fromkeys(found))


def verify(result: Result, sources: Sequence[Source], checked: Collection[Quote] = ()) -> Result:
    """The result without the findings whose quotes are not in the sources, or `checked` already."""
    lookups = [(source.address, Lookup(source)) for source in sources]
    findings, removed = [], []
    for finding in result.findings:
        quotes, why = [], None if finding.quotes else _NO_QUOTE
        for quote in finding.quotes:
            named_first = [each for _, each in sorted(lookups, key=lambda e: e[0] != quote.source)]
            if found := quote if quote in checked else _find(quote.text, named_first):
                quotes.append(found)
            else:
                why = why or _why_not(quote.text, named_first)
        if why is None:
            findings.append(replace(finding, claim=defuse(finding.claim), quotes=tuple(quotes)))
        else:
            removed.append(Removal(render([finding]), why))
    return replace(
        result,
        findings=tuple(findings),
        dropped=result.dropped + len(removed),
        removed=(*result.removed, *removed),
    )


def render(findings: Sequence[Finding], caveats: Sequence[Caveat] = ()) -> str:
    """A result in the form that a worker replies in."""
    written = [_render(each.claim, [quote.text for quote in each.quotes]) for each in findings]
    return "\n".join([*written, *map(str, caveats)])


_NO_QUOTE = "it has no quote"


class Quotes:
    """Checks quotes, as models write them, against these sources."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._literal = [Lookup(source, literal=True) for source in sources]

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [Lookup(source) for source in self._sources]

    def check(self, passages: list[list[str]]) -> tuple[Quote, ...] | str:
        """Every quote of these runs of lines, or else the first words that are in no source."""
        # Forgiving markup could join two quotes in one, so it is tried only when needed.
        quotes = _check(passages, self._literal)
        if isinstance(quotes, str):
            quotes = _check([list(self._unheaded(lines)) for lines in passages], self._lookups)
        return quotes

    def _unheaded(self, lines: list[str]) -> Iterator[str]:
        """A table's header is shown right above a later part's rows, so a quote may span both."""
        headers = [
            f"{_one_line(source.text)} "
            for source in self._sources
            if any(s.address == source.address and s.offset > source.offset for s in self._sources)
        ]
        for line in lines:
            header = next(filter(_one_line(line).startswith, headers), None)
            yield from (header.strip(), _one_line(line).removeprefix(header)) if header else [line]

    def why_not(self, written: str) -> str:
        return _why_not(written, self._lookups)


class _Reading:
    def __init__(self, sources: Sequence[Source], prefix: str, examples: Collection[str]) -> None:
        self._quotes = Quotes(sources)
        self._prefix = prefix
        self._examples = examples
        self._findings: list[Finding] = []
        self._caveats: list[Caveat] = []
        self._removed: list[Removal] = []
        self._dropped = 0
        self._claims = False

    def add(self, draft: Draft) -> None:
        claim = _one_line(_BOLD.sub("", draft.claim))
        passages = [p for p in draft.passages if not phrases.is_placeholder(" ".join(p))]
        written = _render(claim, [" ".join(lines) for lines in draft.passages])
        if phrases.gist(claim) in self._examples:
            self._drop(written, "it is the prompt's own example")
        elif passages:
            self._add_quoted(claim, passages, written)
        elif caveat := phrases.labelled(claim):
            self._caveats += [] if phrases.is_placeholder(caveat.text) else [caveat]
        elif draft.heading:
            self._removed.append(Removal(claim, "it is a heading"))
        elif claim:
            self._add_unquoted(claim, listed=draft.listed)

    def result(self) -> Result:
        caveats = [Caveat(each.kind, defuse(each.text)) for each in dict.fromkeys(self._caveats)]
        if self._claims and not self._findings:
            why = "no finding of its reply stands"
            self._removed += [Removal(str(each), why) for each in caveats]
            caveats = []
        return Result(
            render(self._findings, caveats),
            tuple(self._findings),
            dropped=self._dropped,
            caveats=tuple(caveats),
            removed=tuple(self._removed),
        )

    def _add_quoted(self, claim: str, passages: list[list[str]], written: str) -> None:
        quotes = self._quotes.check(passages)
        if not isinstance(quotes, str):
            name = f"{self._prefix}.{len(self._findings) + 1}"
            self._findings.append(Finding(name, defuse(claim or _one_line(quotes[0].text)), quotes))
        elif caveat := phrases.labelled(claim):  # it needed none
            self._caveats.append(caveat)
            self._removed.append(Removal(f"> {quotes}", self._quotes.why_not(quotes)))
        else:
            self._drop(written, self._quotes.why_not(quotes))

    def _add_unquoted(self, line: str, *, listed: bool) -> None:
        caveats, claims, asides = phrases.sort(line)
        self._caveats += caveats
        if asides:
            self._removed.append(Removal(asides, "it is no finding"))
        if claims and listed:
            self._drop(f"- {claims}", _NO_QUOTE)
        elif claims:
            self._claims = True
            self._removed.append(Removal(claims, _NO_QUOTE))

    def _drop(self, written: str, why: str) -> None:
        self._claims = True
        self._dropped += 1
        self._removed.append(Removal(written, why))


def _check(passages: list[list[str]], lookups: list[Lookup]) -> tuple[Quote, ...] | str:
    quotes: list[Quote] = []
    for lines in passages:
        while lines:
            for count in (len(lines), *range(min(len(lines) - 1, _MOST_LINES), 0, -1)):
                if found := _find_all(" ".join(lines[:count]), lookups):
                    break
            else:
                return " ".join(lines)
            quotes += found
            lines = lines[count:]
    return tuple(dict.fromkeys(quotes))


def _why_not(written: str, lookups: list[Lookup]) -> str:
    words = list(_readings(written))[-1]
    reasons = (lookup.why_not(words) for lookup in lookups)
    return f"its quote was refused: {next((why for why in reasons if why != NOT_FOUND), NOT_FOUND)}"


def _find_all(written: str, lookups: list[Lookup]) -> list[Quote]:
    parts = _BETWEEN_QUOTES.split(written)
    for reading in ([written], parts) if len(parts) > 1 else ([written],):
        quotes = [quote for part in reading if (quote := _find(part, lookups))]
        if len(quotes) == len(reading):
            return quotes
    return []


def _find(written: str, lookups: list[Lookup]) -> Quote | None:
    for look in (Lookup.exactly, Lookup.loosely):
        for words in _readings(written):
            for lookup in lookups:
                if quote := look(lookup, words):
                    return quote
    return None


def _readings(written: str) -> Iterator[str]:
    """What may be meant as the quote: all of it first, then without what models put around it."""
    yield written
    wrapped = WRAPPED.fullmatch(written)
    inner = (wrapped[1] if wrapped else _ATTRIBUTION.sub("", written)).strip()
    # A writer closes a quotation with a stop, wherever the source's own sentence ends.
    bare = inner.replace("**", "").strip("*_ ").rstrip(".,;。 ")
    yield from (words for words in dict.fromkeys((inner, bare)) if words and words != written)


def _render(claim: str, quotes: Sequence[str]) -> str:
    return "\n  > ".join([f"- {claim}", *map(_one_line, quotes)])


def _one_line(text: str) -> str:
    return " ".join(text.split())
