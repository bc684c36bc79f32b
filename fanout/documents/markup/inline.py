"""Marks within a line: struck, hidden, raised and linked text, and pictures."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

from fanout.documents.extracts import line

APART = "\x1f"
"""Beside a fraction or the like: a space, if a neighbour would run into it, or else nothing."""

_TOUCHING = re.compile(rf"(?<=[\w)]){APART}+(?=[\w(√])")
_DIGITS = "0123456789+-−–=()"
_RAISED = str.maketrans(_DIGITS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_DIGITS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")
_FIGURES = re.compile(f"[{re.escape(_DIGITS)}, ]+")
# Raised or not, these say the same: ordinals' endings, signs, and notes' marks in brackets.
_UNSHIFTED = re.compile(r"st|nd|rd|th|er|re|ère|ème|TM|SM|[ºª]|[^\w+\-−–.,]+|\[.*\]|[.,]")
_ADDRESS = str.maketrans({" ": "%20", "(": "%28", ")": "%29", "\n": None, "\r": None, "\t": None})
_NOWHERE = re.compile(r"#|javascript:|data:|about:|$", re.I)
_FILE_NAME = re.compile(r".*\.(?:png|jpe?g|gif|bmp|tiff?|[ew]mf|svg|webp)(?:@\S+)?", re.I)
_PAIRED = re.compile(r"(?:[^\[\]]|\[[^\[\]]*+\])*+")
# A long text is cut at a line's end where it can be, so a mark is closed that often.
_STRETCH = re.compile(r"\S.{300,600}?[.!?。](?=\s)|\S.{0,600}(?=\s|\Z)|\S+")


class Style(NamedTuple):
    hidden: bool = False
    struck: bool = False
    link: str = ""
    shift: int = 0
    """1 for raised text, -1 for lowered."""


PLAIN = Style()
PICTURE = "[picture]"
Span = tuple[str, Style]


def render(spans: Iterable[Span]) -> str:
    """The spans as one text. Neighbours share a mark, nested in the order of `Style`'s fields."""
    return spaced(_nested([span for span in spans if span[0]], 0))


def spaced(text: str) -> str:
    return _TOUCHING.sub(" ", text).replace(APART, "") if APART in text else text


def _nested(spans: list[Span], depth: int) -> str:
    if depth == len(PLAIN) or all(style == PLAIN for _, style in spans):
        return "".join([text for text, _ in spans])
    runs = (list(run) for _, run in groupby(spans, lambda span: span[1][depth]))
    return "".join(_mark(_nested(run, depth + 1), run[0][1], PLAIN._fields[depth]) for run in runs)


def _mark(text: str, style: Style, field: str) -> str:
    match field:
        case "hidden" if style.hidden:
            return hidden(text)
        case "struck" if style.struck:
            return _enclosed(text, _strike)
        case "link" if style.link:
            return linked(text, style.link)
        case "shift" if style.shift:
            return _trimmed(text, raised if style.shift > 0 else lowered)
    return text


def hidden(text: str) -> str:
    return _enclosed(text, _hide)


def linked(text: str, address: str) -> str:
    address = address.strip()
    bare = re.sub(r"^(?:https?://|mailto:|tel:)|/$", "", address)
    if _NOWHERE.match(address) or text.strip() in (address, address.removesuffix("/"), bare):
        return text
    return _trimmed(text, lambda words: f"[{line(spaced(words))}]({address.translate(_ADDRESS)})")


def raised(text: str) -> str:
    if _UNSHIFTED.fullmatch(text):
        return text
    return text.translate(_RAISED) if _FIGURES.fullmatch(text) else f"^({text})"


def lowered(text: str) -> str:
    return text.translate(_LOWERED) if _FIGURES.fullmatch(text) else f"_({text})"


def picture(description: str | None, *, inline: bool = False) -> str:
    """One that is `inline` may stand for a word or a formula, so it always leaves a trace."""
    words = line(description or "")
    if words and not _FILE_NAME.fullmatch(words):  # which programs put there, and says nothing
        return f"[picture: {words}]"
    return PICTURE * inline


def is_picture(text: str) -> bool:
    return text.startswith("[picture: ") and text.endswith("]")


def note_mark(kind: str, number: str) -> str:
    """A footnote's, an endnote's or a comment's. Each kind counts for itself, so they differ."""
    apart = kind != "footnote" and number.isdigit()
    return f"[^{kind[0] * apart}{number}]"


def box(ticked: bool) -> str:
    return "☒" if ticked else "☐"


def _hide(words: str) -> str:
    """A stray bracket would end the mark early, and leave the rest looking visible."""
    paired = _PAIRED.fullmatch(words)
    return f"[hidden: {words if paired else words.replace('[', '(').replace(']', ')')}]"


def _strike(words: str) -> str:
    return f"~~{words.replace('~', '∼')}~~"


def _enclosed(text: str, mark: Callable[[str], str]) -> str:
    def enclose(words: str) -> str:
        words = spaced(words)
        return "\n".join(mark(stretch.strip()) for stretch in _STRETCH.findall(words))

    return _trimmed(text, enclose)


def _trimmed(text: str, mark: Callable[[str], str]) -> str:
    """Spaces stay outside a mark, and are not marked by themselves."""
    words = text.strip()
    if not words:
        return text
    start = len(text) - len(text.lstrip())
    return text[:start] + mark(words) + text[start + len(words) :]
