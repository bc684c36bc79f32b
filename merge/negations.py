"""Whether a cut leaves a negation just outside. They are known from short lists of words."""

from __future__ import annotations

import re

_WORDS = (
    r"\b(?:not|no|never|cannot|neither|nor|none|nobody|nothing|without|hardly"
    r"|nicht|kein\w{0,2}|nie|niet|pas|jamais|non|não|nunca|не|нет)\b|n['’]t\b"
)
_IDEOGRAPHS = "[不没沒未无無非勿]|禁止|严禁|嚴禁"
_SUFFIXES = "ない|なかった|ません"
_NEGATION = re.compile(f"{_WORDS}|{_IDEOGRAPHS}|{_SUFFIXES}|[않없]", re.IGNORECASE)

# What may stand between a negation and the words that it denies: "not yet been", 没有, 不可以.
_LINK = re.compile(
    "a|all|always|an|any|at|be|been|being|even|ever|have|longer|necessarily|really|the|to|very|yet"
)
_LINKING = "有会會能得是可以应應该該要再曾法须須必需用予被太够夠敢肯愿願意想许許允准宜当當经經"
_NEGATION_LAST = re.compile(
    rf"(?:{_WORDS}|(?:{_IDEOGRAPHS})[{_LINKING}]{{0,3}}|{_SUFFIXES}|\b[안못])\Z"
)
_OPENING_MARKS = "\"'“‘«„「『"

_NOT_NEXT = re.compile(r"\s+(?:not|never|no|neither|n['’]t)\b", re.IGNORECASE)
_AUXILIARY_LAST = re.compile(
    r"\b(?:am|is|are|was|were|do|does|did|ha[sd]|have|can?|will|shall|may|might|must|[wc]ould"
    r"|should)\Z",
    re.IGNORECASE,
)
_SUFFIX_NEXT = re.compile(rf"[ぁ-ん]{{0,5}}(?:{_SUFFIXES})|지?\s?[않없]")


def has_negation(text: str) -> bool:
    return bool(_NEGATION.search(text))


def bears_on_negation(word: str) -> bool:
    """Whether a cut beside this word, which has only ASCII letters, could lose a negation."""
    return bool(has_negation(word) or _LINK.fullmatch(word.lower()) or _AUXILIARY_LAST.match(word))


def denies_what_follows(before: str) -> bool:
    """Whether this ends in a negation of the words to come: "we will not", "it is no longer"."""
    words = before.rstrip(_OPENING_MARKS).lower().split()
    linked = False
    while words and _LINK.fullmatch(words[-1]):
        linked = bool(words.pop())
    if not words or (linked and words[-2:] == ["or", "not"]):
        return False
    last = words[-1]
    if not last.isascii() and not linked:  # a line may end anywhere in a script without spaces
        return bool(_NEGATION_LAST.search(last) or _NEGATION_LAST.search("".join(words)[-5:]))
    return bool(_NEGATION_LAST.search(last))


def denies_what_precedes(before: str, after: str) -> bool:
    """True of "we can| not", unlike "we chose rubber| not steel"."""
    return bool(
        _SUFFIX_NEXT.match(after) or (_NOT_NEXT.match(after) and _AUXILIARY_LAST.search(before))
    )
