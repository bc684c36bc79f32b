"""What a sentence with no quote is doing: making a claim, naming a gap, refusing, or only talking.

The labels work in any language. The rest knows English, and errs on the safe side: a sentence that
it does not know is a claim, and a claim with no quote is taken out and listed.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from merge.results import Caveat

_LONGEST_REFUSAL = 400

_WORD = re.compile(r"[^\W_]+")
_LABEL = re.compile(
    r"[*_`\s]*(absent|unknown)[*_`]*(?: \(no quote\))?[*_`]*\s*[:：][*_`]*\s*(.*)", re.I | re.S
)
_PLACEHOLDER = re.compile(
    r"\W*(?:none|nothing|n/?a|no (?:\w+ )?quot(?:e|ation)s?(?: \w+){0,2}|not applicable|)\W*", re.I
)
_SENTENCES = re.compile(r"(?<=[.!?。！？])[*_\"”]*\s+")
_BUT = re.compile(r"\b(?:but|however|except|apart from|other than|although|though|yet)\b", re.I)

_NOTHING = r"nothing[ _]relevant"
_TO_THE_GOAL = r"(?: (?:was found|found|here|to the goal|in (?:this|the) \w+))*"
_NOTHING_ALONE = re.compile(
    rf"\W*(?:\w+:\W*|(?:there is|I found) )?{_NOTHING}{_TO_THE_GOAL}[\W_]*", re.I
)
_NOTHING_FIRST = re.compile(rf"\W*{_NOTHING}[*_]*\s*[-–—:;,(]\s*", re.I)
_NOTHING_LAST = re.compile(r"[,;:–—-]?\s*(?:so|therefore|hence)?\W*NOTHING[ _]RELEVANT[\W_]*$")

_TEXT = (
    r"(?:documents?|texts?|files?|notes|parts?|excerpts?|sections?|passages?|pages?|records?"
    r"|transcripts?|minutes|sources?|results|contracts?|agreements?|papers?|articles?|e-?mails?)"
)
_THE_TEXT = rf"(?:(?:the|this|these|my) (?:\w+ )?{_TEXT}|it|this)"
_NOT = r"(?: not|n['’]t)"
_SAY = (
    r"(?:mention|say|state|contain|include|specify|discuss|address|give|provide|cover|name|refer"
    r"|indicate|list|describe|record|show|have|bear|relate)"
)
_DESCRIBES = re.compile(
    rf"\W*(?:{_THE_TEXT} (?:only |mainly |solely )?"
    r"(?:(?:is|are) (?:only |mainly |entirely |solely )?(?:about|unrelated|irrelevant|not about)"
    r"|(?:concern|discuss|cover|deal|focus)(?:e?s)?\b)"
    r"|none of (?:it|this|them) )",
    re.I,
)
_ABSENT = re.compile(
    rf"\W*(?:there (?:is|are|was|were) (?:no|nothing)\b|{_NOTHING} (?:on|about|regarding|to|for)\b"
    rf"|{_THE_TEXT} (?:(?:do|does|did){_NOT} {_SAY}|(?:never|nowhere) \w+|\w+ (?:no|nothing)\b"
    r"|(?:is|are) silent)"
    r"|no (?:mention|reference|information|evidence|indication|record)\b"
    r"|(?:I|we) (?:found|find|saw|see) (?:no|nothing)\b"
    r"|no .{1,80} (?:is|are|was|were) (?:mentioned|stated|specified|found|given|named|present)\b"
    r"|.{1,80} (?:is|are|was|were) not (?:mentioned|stated|specified|given|addressed|discussed)\b)",
    re.I,
)
_FIND_OUT = (
    r"(?:establish|determine|find|verify|confirm|tell|identify|locate|ascertain|say|know|check"
    r"|access|read|open|see)"
)
_COULD_NOT = rf"(?:(?:could|can|did|do){_NOT}|can(?:not|['’]t)|(?:was|were|am|are) unable to)"
_UNKNOWN = re.compile(
    rf"\b(?:I|we)(?: also)? (?:{_COULD_NOT}|(?:was|were){_NOT} able to) {_FIND_OUT}\b"
    rf"|^\W*(?:could{_NOT}|cannot|unable to) {_FIND_OUT}\b"
    rf"|\b(?:could{_NOT}|cannot) be (?:established|determined|verified|confirmed|found)\b"
    r"|\b(?:is|are|remains?) (?:unclear|unknown|not (?:clear|known))\b|\bI(?: a|['’])m not sure\b",
    re.I,
)
_TALK = re.compile(
    r"\W*(?:(?:sure|certainly|okay|ok|of course|sorry|I['’]m sorry)\W*$|here (?:is|are)\b"
    r"|I hope\b|let me know\b"
    r"|I (?:have )?(?:searched|looked|read|checked|reviewed|tried)\b(?!.*\bfound (?!no)))",
    re.I,
)
_NO_CHANGES = re.compile(
    r"\W*no changes(?: (?:are )?(?:needed|required|necessary))?(?:\W*$|\s*[^\w\s])", re.I
)
_REFUSAL = re.compile(
    r"\W*(?:(?:I['’]m|I am) (?:really |very )?(?:sorry|afraid)|sorry|I apologi[sz]e|unfortunately"
    r"|as an AI[\w ]*)?\W*(?:but )?"
    r"I(?: can(?:not|['’]t)| won['’]t| will not| must decline to"
    r"|(?: a|['’])m (?:unable|not able) to)"
    r"(?: be able to)? (?:help|assist|comply|fulfil+|do (?:that|this)|continue with"
    r"|(?:provide|answer|complete|process|share) (?:that|this)\b)",
    re.I,
)


def labelled(line: str) -> Caveat | None:
    """The caveat of a line that starts with `ABSENT:` or `UNKNOWN:`."""
    if (found := _LABEL.match(line)) is None:
        return None
    return Caveat("absent" if found[1].lower() == "absent" else "unknown", found[2].strip())


def is_placeholder(words: str) -> bool:
    """Whether these words only fill a place in the format: "none", "N/A", "(no quote)"."""
    return len(words) < 40 and bool(_PLACEHOLDER.fullmatch(words))


def is_refusal(reply: str) -> bool:
    """Whether a whole reply declines the job, though the provider did not mark it as a refusal."""
    return len(reply) <= _LONGEST_REFUSAL and bool(_REFUSAL.match(reply))


def says_no_changes(critique: str) -> bool:
    """Whether a critique is `NO CHANGES`, and not "No changes to the dates, but ..."."""
    first, _, rest = critique.strip().partition("\n")
    listed = re.search(r"^\s*(?:[-*•]|\d+[.)])\s", rest, re.M)
    return bool(_NO_CHANGES.match(first)) and not (listed or _BUT.search(critique))


def gist(line: str) -> str:
    """A line without its case, marks and spacing, to tell if it repeats another."""
    return " ".join(_WORD.findall(line.lower()))


def sort(line: str) -> tuple[list[Caveat], str, str]:
    """A line with no quote, as its caveats, its claims, and what says nothing of the source."""
    caveats, claims, asides = [], [], []
    sentences = _SENTENCES.split(line)
    for index, sentence in enumerate(sentences):
        if _UNKNOWN.search(sentence):  # what follows says why
            caveats.append(Caveat("unknown", " ".join(sentences[index:])))
            break
        hedged = _BUT.search(sentence)
        if _NOTHING_ALONE.fullmatch(sentence):
            asides.append(sentence)
        elif _ABSENT.match(sentence) and not hedged:
            caveats.append(Caveat("absent", sentence))
        elif (_TALK.match(sentence) or _DESCRIBES.match(sentence)) and not hedged:
            asides.append(sentence)
        else:
            claims.append(sentence)
    return caveats, " ".join(claims), " ".join(asides)


def beside_nothing(lines: Iterable[str]) -> str | None:
    """What explains a `NOTHING RELEVANT`. None if the lines lack one, or also say anything else."""
    said, explanations = False, []
    for sentence in (each for line in lines for each in _SENTENCES.split(line)):
        rest = _NOTHING_LAST.sub("", _NOTHING_FIRST.sub("", sentence, count=1))
        if _NOTHING_ALONE.fullmatch(sentence) or not gist(rest):
            said = said or bool(gist(sentence))
        elif (_DESCRIBES.match(rest) or _ABSENT.match(rest)) and not _BUT.search(rest):
            said = said or rest != sentence
            explanations.append(rest)
        else:
            return None
    return " ".join(explanations) if said else None
