"""Citations: findings' ids as they pass through merges, and the numbers that a reader sees.

A merge cites `[f12.3]`. `tidy` takes the ids that it invented out of each merge's output, and none
of its words. `cite` turns the ids of the last one into `[1]`, `[2]`, each for one checked quote.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from merge.brackets import rounded
from merge.results import Finding, Quote

_LONGEST_RANGE = 50
_LARGEST_LOOKALIKE = 999  # a year does not pass for a citation

_N = "[0-9]{1,9}"
_ID = rf"[fF]{_N}\.{_N}"
_ITEM = re.compile(rf"[fF]({_N})\.({_N})(?:(?: ?[-–—] ?| to )(?:[fF]?({_N})\.)?({_N}))?")
_ITEMS = rf"[*`]*{_ITEM.pattern}[*`]*"
_LEAD = r"(?i:(?:see|cf\.|sources?|findings?|refs?|ids?):? )?"
_GROUP = (
    rf"[\[(【［（]\^? ?{_LEAD}{_ITEMS}(?:(?:[,;，、&/ ]|and){{1,6}}{_ITEMS})*(?:†\w*)? ?[\])】］）]"
    r"(?:\(#[^()\s]*\))?"
)
_GROUPS = rf"{_GROUP}(?:[,;]? ?{_GROUP})*"
_RUN = re.compile(rf" ?(?:\({_GROUPS}\)|\[{_GROUPS}\]|`{_GROUPS}`|{_GROUPS})")
_BARE = re.compile(rf"{_RUN.pattern}|(?<![\w./-])(?P<id>{_ID})(?![\w/-]|\.\w)")
_IN_PARENTHESES = re.compile(rf"(?=[(（]){_GROUP}")
_PLAIN = re.compile(rf"\[(f{_N}\.{_N})\]")
# It begins with a fixed character, so a search for it is many times faster than for an id.
_ID_TAIL = re.compile(r"\.(?<=[0-9]\.)[0-9]")
_LOOKALIKE = re.compile(rf"(?<![A-Za-z0-9])([fF])(?={_N}\.[0-9])")

_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|[0-9]+[.)])\s+")
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!\bMrs)[.!?][\"”')*]*\s+(?=[^a-z0-9])|[。！？](?=.)"
)
# What is left of the last sentence, and a heading's or a quotation's mark; but not ".5" or "#1".
_LEAD_IN = re.compile(r"^(?:[#>]+ )*(?:[,;:!?。， ]|\.(?![0-9]))*")


@dataclass(frozen=True, slots=True)
class Edit:
    """Words that were taken out or rewritten, why, and how many made-up citations they count as."""

    text: str
    why: str
    invented: int


@dataclass(frozen=True, slots=True)
class Citation:
    """What `[number]` stands for: a checked quote, and the first finding that was cited for it."""

    number: int
    finding: str
    quote: Quote


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence or list item, its citations, and the number of distinct sources behind it."""

    text: str
    citations: tuple[int, ...]
    files: int


@dataclass(frozen=True, slots=True)
class Cited:
    """An answer as its reader sees it."""

    text: str
    citations: tuple[Citation, ...] = ()
    claims: tuple[Statement, ...] = ()


def finding_ids(text: str) -> list[str]:
    """The ids that a text cites, once each and in order."""
    plain = _PLAIN.findall(text)
    if len(plain) == len(_ID_TAIL.findall(text)):  # every id is as we write it, which is quick
        return list(dict.fromkeys(plain))
    return list(dict.fromkeys(id for run in _RUN.finditer(text) for id in _ids(run[0])))


def defuse(text: str) -> str:
    """The text with nothing left in it that could be read as a finding's id."""
    return _LOOKALIKE.sub(r"\1 ", text) if _ID_TAIL.search(text) else text


def prune(text: str, allowed: Container[str]) -> tuple[str, int]:
    """The text as `tidy` leaves it, and how many made-up citations it no longer has."""
    text, edits = tidy(text, allowed)
    return text, sum(edit.invented for edit in edits)


def tidy(text: str, allowed: Container[str]) -> tuple[str, list[Edit]]:
    """The text with its citations written as `[f1.2][f3.1]`, and what else was changed.

    Only ids that are not allowed are taken out. Whatever else could pass for a citation stays,
    in a form that cannot: `[30]` becomes `(30)`.
    """
    return _Tidying(allowed, _LARGEST_LOOKALIKE).of(text)


class _Tidying:
    def __init__(self, allowed: Container[str], largest: int) -> None:
        self._allowed = allowed
        self._largest = largest
        self._edits: list[Edit] = []

    def of(self, text: str) -> tuple[str, list[Edit]]:
        while True:  # taking one out can close up another around it, as in "[[f9.9]3]"
            edits = len(self._edits)
            text = _IN_PARENTHESES.sub(self._spare, self._round(text))
            text = _RUN.sub(self._rewrite, _BARE.sub(self._bracket, text))
            if len(self._edits) == edits:
                return text, self._edits

    def _round(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for start, end, new, citations in rounded(text, self._largest):
            why = f"it would pass for a citation, so it now reads {new.strip()}"
            self._edits.append(Edit(text[start:end], why, citations))
            parts += text[done:start], new
            done = end
        return "".join(parts) + text[done:]

    def _spare(self, group: re.Match[str]) -> str:
        """In round brackets, an unknown id may be the model's own words: a fast lens (f1.8)."""
        ids = set(_ids(group[0]))
        if any(id in self._allowed for id in ids):
            return group[0]
        new = re.sub("([fF])(?=[0-9])", r"\1 ", group[0])
        why = f"it names no finding that the merge was shown, so it now reads {new}"
        self._edits.append(Edit(group[0], why, len(ids)))
        return new

    def _bracket(self, match: re.Match[str]) -> str:
        """Outside brackets, only a known id is a citation."""
        if not (match["id"] and match["id"].lower() in self._allowed):
            return match[0]
        self._edits.append(Edit(match[0], "it has no brackets, but was read as a citation", 0))
        return f"[{match[0]}]"

    def _rewrite(self, run: re.Match[str]) -> str:
        ids = dict.fromkeys(_ids(run[0]))
        if unknown := [f"[{id}]" for id in ids if id not in self._allowed]:
            why = "it cites a finding that the merge was not shown"
            self._edits.append(Edit("".join(unknown), why, len(unknown)))
        return _in_place_of(run, [f"[{id}]" for id in ids if id in self._allowed])


def cite(text: str, findings: Mapping[str, Finding]) -> Cited:
    """Number the citations in order of first use, one number for each distinct quote."""
    most = sum(len(finding.quotes) for finding in findings.values())
    text, _ = _Tidying(findings, max(most, _LARGEST_LOOKALIKE)).of(text)
    citations: dict[tuple[str, int, int], Citation] = {}
    claims: list[Statement] = []
    written: list[str] = []
    end = 0
    for run in _RUN.finditer(text):
        used: dict[int, str] = {}
        for id in _ids(run[0]):
            for quote in findings[id].quotes:
                new = Citation(len(citations) + 1, id, quote)
                citation = citations.setdefault((quote.source, quote.start, quote.end), new)
                used[citation.number] = quote.source
        numbers = tuple(sorted(used))
        before, end = text[end : run.start()], run.end()
        written += before, _in_place_of(run, [f"[{number}]" for number in numbers])
        if numbers:
            claims.append(Statement(_statement(before), numbers, len(set(used.values()))))
    return Cited("".join(written) + text[end:], tuple(citations.values()), tuple(claims))


def _ids(run: str) -> Iterator[str]:
    for task, first, last_task, last in _ITEM.findall(run):
        yield f"f{task}.{first}"
        if last:
            if last_task in ("", task) and int(last) - int(first) <= _LONGEST_RANGE:
                yield from (f"f{task}.{n}" for n in range(int(first) + 1, int(last)))
            yield f"f{last_task or task}.{last}"


def _in_place_of(run: re.Match[str], marks: list[str]) -> str:
    """The marks, set off from a word before them so that they do not read as an index."""
    spaced = run[0][0] == " "
    last = run.string[run.start() - 1 : run.start()]
    if marks:
        return " " * (spaced or _is_word(last)) + "".join(marks)
    # Taking a citation out must not join two words, or two numbers.
    following = run.string[run.end() : run.end() + 1]
    return " " * (_is_word(following) and (spaced or _is_word(last)))


def _is_word(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _statement(before: str) -> str:
    """The list item or sentence that ends this stretch of text."""
    lines = before.rstrip().split("\n")
    start = len(lines) - 1
    while start and lines[start].startswith((" ", "\t")) and not _LIST_ITEM.match(lines[start]):
        start -= 1
    text = " ".join(" ".join(lines[start:]).split())
    if item := _LIST_ITEM.match(text):
        return text[item.end() :]
    return _LEAD_IN.sub("", _SENTENCE_END.split(text)[-1], count=1)
