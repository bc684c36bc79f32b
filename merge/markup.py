"""A text as its reader sees it, with each character still at its offset.

Marks are not removed but masked: overwritten with `MASK`, or with spaces where they part words.
So a span that is found in what a reader sees is also a span of the original.

This is no Markdown parser. A quote is a fragment, whose marks need not pair up, and it has to be
masked as the same words are in its source.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

MASK = "\0"

Span = tuple[int, int]

_INVISIBLE = "\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# A text with none of these has nothing to mask; and only the second kind may be long.
ANY_MARK = re.compile(rf"[*_`<>&\[\]\\){MASK}{_INVISIBLE}{_RAISED}]")
LONG_MARK = re.compile(rf"[<>\[\]{MASK}]|\S{{12}}\)|[\"']\)")

_TARGET = r"""\((?=[^()\s]*[./:#])(?:[^()\s]|\([^()\s]*\))++(?:\s+["'][^"\n]*["'])?\)"""
_LINK_END = rf"\](?:{_TARGET}|(?<=[^\W\d]\])\[[0-9]*\])"
_LINK_START = rf"\[(?!hidden:)(?=(?:[^\[\]]|\[[^\[\]]{{0,300}}\]){{0,500}}+{_LINK_END})"
_LINK = re.compile(rf"!{_LINK_START}|{_LINK_START}|{_LINK_END}|\[\^\w{{1,20}}\]")
_AUTOLINK = re.compile(r"<(\w+://[^<>\s]+|[^<>\s@]+@[^<>\s@]+)>")

_ATTRIBUTES = r"""(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+))*\s*/?"""
_TAG = re.compile(rf"</?([A-Za-z][A-Za-z0-9]*){_ATTRIBUTES}>")
_INLINE_TAGS = "a abbr b big cite code em font i ins kbd mark q small span strong time tt u var wbr"
_BLOCK_TAGS = "blockquote dd div dt h1 h2 h3 h4 h5 h6 hr li ol p pre table tbody thead tr ul"
_TAGS = {
    **dict.fromkeys(_INLINE_TAGS.split(), MASK),
    **dict.fromkeys(_BLOCK_TAGS.split(), "\n\n"),
    "br": "\n",
    "td": "|",
    "th": "|",
}
_SHIFTED = re.compile(r"<(su[pb])>([^<>]{1,40})</\1>", re.IGNORECASE)
_SHIFT = {
    "sup": str.maketrans("0123456789+-−", f"{_RAISED}⁺⁻⁻"),
    "sub": str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"),
}

_EMPHASIS = re.compile(r"\*\**|__*|\\[*_]")
_ESCAPE = re.compile(r"\\(?:[nrt]|[!-/:-@\[-`{-~])")
_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")
_UNSEEN = re.compile(f"[{_INVISIBLE}]+")
_RAISED_DIGITS = re.compile(f"[{_RAISED}]+")
# After a number or a unit, a raised digit may be a power: 10⁶, 5 m², 3 metres².
_TAKES_FOOTNOTE = re.compile(r"[^\W\d]{2}[.,;:]\Z|[^\W\d]{4}\Z")

_QUOTATION = re.compile(r"^[ \t]*(?:>(?![0-9=])[ \t]*)+", re.MULTILINE)
BULLET = "(?:[-–—]++|[*+•‣◦▪●·]|#{1,6})"
_RULE = r"[ \t|:]*+[-=*_]{3}[-=*_ \t\r|:]*+$"
_LAYOUT = re.compile(rf"^{_RULE}|^[ \t]*+(?:{BULLET}[^\S\n]+)+", re.MULTILINE)

_STRUCK = r"(?:(?!~~|\n\s*\n).)++"  # within one paragraph
_SET_ASIDE = re.compile(
    rf"""\A(?!~)({_STRUCK})(?<=\S)~~(?!\S|{_STRUCK}~~)      # struck since the part before
      | ~{{4,}} | ~~~(?=\w*(?!\S))                          # a rule, or a block of code
      | ~~(?=\S)({_STRUCK})(?:~~|\Z) | ~~({_STRUCK})(?<=\S)~~
      | <(?:del|s|strike){_ATTRIBUTES}>(.*?)(?:</(?:del|s|strike)>|(?=\n\s*\n)|\Z)
      | \[hidden:\s?(?:((?:[^\[\]]|\[[^\[\]]*+\])*+)\]|([^\n]*))""",
    re.VERBOSE | re.DOTALL,
)
_STRUCK_TAG = re.compile(r"<(?:del|s|strike)\b")


class Aside(NamedTuple):
    """Struck or hidden `words`, and the `whole` that they make with their marks."""

    whole: Span
    words: Span

    @property
    def marks(self) -> tuple[Span, Span]:
        return (self.whole[0], self.words[0]), (self.words[1], self.whole[1])


def inline(text: str) -> str:
    """Without emphasis, code marks, links' addresses, footnotes' marks, tags and escapes."""
    if "*" in text or "_" in text:
        text = _EMPHASIS.sub(_emphasis, text)
    text = text.replace("`", MASK)
    if "]" in text:
        text = _LINK.sub(masked, text)
    if "<" in text:
        text = _TAG.sub(_tag, _SHIFTED.sub(_shifted, _AUTOLINK.sub(rf"{MASK}\1{MASK}", text)))
    if "\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    if "&" in text:
        text = _ENTITY.sub(_entity, text)
    if not text.isascii():
        text = _RAISED_DIGITS.sub(_footnote, _UNSEEN.sub(masked, text))
    return text


def unquoted(text: str) -> str:
    """Without the `>` that starts each line of a quoted mail."""
    return _QUOTATION.sub(_spaces, text) if ">" in text else text


def unlisted(text: str) -> str:
    """Without bullets, headings' marks and rules."""
    return _LAYOUT.sub(_spaces, text)


def set_aside(text: str) -> list[Aside]:
    """Each stretch that is struck or hidden, in order."""
    # One character is found many times faster than two, and most texts have none of these.
    if not (
        ("~" in text and "~~" in text)
        or ("[" in text and "[hidden:" in text)
        or ("<" in text and _STRUCK_TAG.search(text))
    ):
        return []
    found = _SET_ASIDE.finditer(text)
    return [Aside(each.span(), each.span(each.lastindex)) for each in found if each.lastindex]


def without(text: str, spans: Iterable[Span]) -> str:
    """The text with these spans masked. They are in order, and do not overlap."""
    parts: list[str] = []
    done = 0
    for start, end in spans:
        parts += text[done:start], MASK * (end - start)
        done = end
    return "".join(parts) + text[done:]


def seen(text: str) -> str:
    """What is left of a masked text, once its offsets are no longer needed."""
    return text.replace(MASK, "")


def masked(match: re.Match[str]) -> str:
    return MASK * len(match[0])


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _emphasis(run: re.Match[str]) -> str:
    """Masked, but for a mark that a reader sees: `2*3`, `2 * 3`, `snake_case`, a blank."""
    text = run.string
    sides = text[run.start() - 1 : run.start()] + text[run.end() : run.end() + 1]
    joins = sides.isdigit() if run[0][-1] == "*" else sides.isascii() and sides.isalnum()
    shown = sides.isspace() or (joins and len(sides) == 2) or "_____" in run[0]
    return run[0] if shown else masked(run)


def _tag(tag: re.Match[str]) -> str:
    """A tag that is not HTML's stays: `<Company name>` is a blank in a form."""
    shown = _TAGS.get(tag[1].lower(), tag[0])
    return shown.ljust(len(tag[0]), MASK if shown == MASK else " ")


def _shifted(element: re.Match[str]) -> str:
    raised_or_lowered = element[2].translate(_SHIFT[element[1].lower()])
    return MASK * len("<sup>") + raised_or_lowered + MASK * len("</sup>")


def _unescaped(escape: re.Match[str]) -> str:
    character = escape[0][1]
    return {"n": " \n", "r": "  ", "t": " \t"}.get(character, MASK + character)


def _entity(entity: re.Match[str]) -> str:
    return html.unescape(entity[0]).ljust(len(entity[0]), MASK)


def _footnote(digits: re.Match[str]) -> str:
    before = seen(digits.string[max(digits.start() - 12, 0) : digits.start()])
    may_be_power = digits[0] in ("²", "³") and before[-1:].isalpha()
    return masked(digits) if _TAKES_FOOTNOTE.search(before) and not may_be_power else digits[0]
