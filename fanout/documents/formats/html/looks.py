"""What an element's tag and its CSS do to its text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import urljoin

from fanout.documents.markup.inline import Style

MARKING = frozenset({"a", "del", "sup", "sub", "font"})
_SHIFTS = {"sup": 1, "super": 1, "sub": -1}
_SMALLER = re.compile(r"smaller|x+-small|[1-8]\d(?:\.\d+)?%|0?\.[1-8]\d*r?em")
_WHITE = r"white|#fff(?:fff)?\b|rgb\( *255, *255, *255 *\)"
_WHITE_TEXT = re.compile(rf"color *: *(?:{_WHITE})", re.I)
_BACKGROUND = re.compile(
    r"background|bgcolor|stylesheet|@import|<script|position *: *absolute", re.I
)
_NOTHING = re.compile(r"0+(?:\.0*)?(?:px|pt|r?em|%)?")


def shows_white_on_white(markup: str) -> bool:
    """Whether a page has white text, and nothing that could be behind it."""
    return bool(_WHITE_TEXT.search(markup)) and not _BACKGROUND.search(markup)


def style_of(
    outer: Style, tag: str, attributes: Mapping[str, str], looks: Mapping[str, str], base: str
) -> Style:
    # A page may hide all of itself until a script has run.
    usual = "none" if "hidden" in attributes else ""
    hides = looks.get("display", usual) == "none" and tag not in ("html", "body")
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
    hiding = {
        "visibility": looks.get("visibility") in ("hidden", "collapse"),
        "font-size": _NOTHING.fullmatch(looks.get("font-size", "")),
        "color": blank and re.fullmatch(_WHITE, looks.get("color", "")),
    }
    return outer.difference(looks) | {name for name, hides in hiding.items() if hides}
