"""Whether a line's end is only a wrap, or the end of what the line says.

Plain text does not mark the difference. `Smoker: No` is done, and `the case is not` goes on. Where
nothing tells, a line runs on, so that a doubtful quote is refused.
"""

from __future__ import annotations

import re

from merge.markup import BULLET

_NARROWEST = 32  # text is seldom wrapped at fewer characters

_BLOCK = re.compile(rf"(?:{BULLET}|[0-9]{{1,3}}[.)])\s|\|")
_LABEL = re.compile(r"[A-Z][\w.'’-]*(?: [\w.'’()-]+){0,2}:(?:\s|\Z)")
_KEY = re.compile(r"\"?[\w.\[\]-]+\"?(?::\s| ?=)")
_BETWEEN_CELLS = re.compile(r"\t|[;|]\S|,[^\s\d]|\D,\d")
_NEW_SENTENCE = re.compile(
    r"(?:The|This|That|These|Those|There|It|Its|We|Our|You|Your|They|Their|He|She|My|An|All|Each"
    r"|In|On|At|If|When|For|Please|No|Not|Never|Neither)\b(?!-)|[AI] [a-z]"
)

_ANSWER = "(?i:no|none|never|nothing|nobody|non|nie|não|nunca|jamais|keine?|нет|无|無|没有|沒有)"
_VALUE_LAST = re.compile(rf"(?:[:：?？=|\t]\s*|[,;]){_ANSWER}\Z|(?:^|\w )(?:No|None|Never)\Z")
_PRONOUN_LAST = re.compile(r"\b(?:none|nothing|nobody)\Z")
_ANSWER_LAST = re.compile(rf"\b{_ANSWER}\Z")


def runs_on(line: str, following: str) -> bool:
    """Whether `following` goes on with the sentence of `line`. Neither is blank."""
    if line.startswith("#") or _BLOCK.match(following):
        return False
    if _LABEL.match(following) or _NEW_SENTENCE.match(following):
        return False
    if any(all(map(look, (line, following))) for look in (_KEY.match, _BETWEEN_CELLS.search)):
        return False
    word = following.split()[0]
    # A wrapped line is full: the next word did not fit on it.
    full = len(line) + len(word) >= max(_NARROWEST, len(following) * 2 // 3)
    if _VALUE_LAST.search(line):
        return full and word[0].islower()
    if _PRONOUN_LAST.search(line):
        return word[0].islower()
    if _ANSWER_LAST.search(line):
        return full or not (word.istitle() or word[0].isdigit())
    return full or not (word.istitle() and line[-1].isdigit())
