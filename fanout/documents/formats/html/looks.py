"""What an element's tag and its CSS do to its text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import urljoin

from fanout.documents.markup.inline import Style
from fanout.documents.markup.paint import Paint, colour

MARKING = frozenset({"a", "del", "sup", "sub", "font", "dialog"})
_SHIFTS = {"sup": 1, "super": 1, "sub": -1}
_SMALLER = re.compile(r"smaller|x+-small|[1-8]\d(?:\.\d+)?%|0?\.[1-8]\d*r?em")
_WHITE = r"(?:white|transparent|#fff(?:fff)?)\b|rgb\( *255, *255, *255 *\)"
_FADED = re.compile(rf"""color *[:=][ "']*(?:{_WHITE})|opacity *: *0""")
_BACKDROP = re.compile(
    rf"""background(?!(?:-color)? *: *(?:none|{_WHITE}) *[;"'}}])|bgcolor(?!=["']?(?:{_WHITE}))"""
    r"|stylesheet|@import|@keyframes|transition|<script|position *: *absolute"
)
_NOTHING = re.compile(r"0+(?:\.0*)?(?:px|pt|r?em|%)?")
_TINY = re.compile(rf"{_NOTHING.pattern}|(?:1|0?\.\d+)p[xt]")
_INHERITED = ("inherit", "initial", "unset", "revert")
_FAR = re.compile(r"-\d{4,}px")


def is_blank(markup: str) -> bool:
    """Whether a page has white or clear text, and nothing that could make it seen."""
    markup = markup.lower()
    return bool(_FADED.search(markup)) and not _BACKDROP.search(markup)


def style_of(
    outer: Style, tag: str, attributes: Mapping[str, str], looks: Mapping[str, str], base: str
) -> Style:
    # A page may hide all of itself until a script has run.
    closed = "hidden" in attributes or (tag == "dialog" and "open" not in attributes)
    away = looks.get("position") in ("absolute", "fixed") and _FAR.fullmatch(looks.get("left", ""))
    gone = looks.get("display", "none" * closed) == "none"
    hides = (gone or bool(away)) and tag not in ("html", "body")
    lined = looks.get("text-decoration", "line-through" * (tag == "del"))
    link = outer.link
    if tag == "a" and (address := attributes.get("href", "").strip()):
        link = address if address.startswith("#") else _joined(base, address)
    shift = _shift(looks) if tag not in ("td", "th", "tr", "div", "li") else 0
    return Style(
        outer.hidden or hides,
        outer.struck or "line-through" in lined,
        link,
        shift or _SHIFTS.get(tag, outer.shift),
    )


def _shift(looks: Mapping[str, str]) -> int:
    """Smaller type that is moved up or down is a superscript or a subscript, too."""
    aligned = looks.get("vertical-align", "")
    if aligned in _SHIFTS or not _SMALLER.fullmatch(looks.get("font-size", "")):
        return _SHIFTS.get(aligned, 0)
    moved = looks.get("position") == "relative"
    for offset, sign in ((looks.get("top", "") * moved, -1), (aligned, 1)):
        if re.match(r"-?[0.]*[1-9]", offset):
            return -sign if offset.startswith("-") else sign
    return int(aligned in ("top", "text-top"))


def _joined(base: str, address: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:
        return address


def faint(outer: frozenset[str], looks: Mapping[str, str], blank: bool) -> frozenset[str]:
    ink = looks.get("color", "")
    ink = "" if ink in _INHERITED else ink
    hiding = {
        "visibility": looks.get("visibility") in ("hidden", "collapse"),
        "font-size": _TINY.fullmatch(looks.get("font-size", "")),
        "color": Paint(colour(ink)).on(looks.get("background")).hides
        or (blank and re.fullmatch(_WHITE, ink)),
        "clear": blank and _NOTHING.fullmatch(looks.get("opacity", "")),  # nothing undoes it
    }
    undone = {*looks, *["color"] * ("background" in looks and not blank)}
    return (outer - undone) | {name for name, hides in hiding.items() if hides}
