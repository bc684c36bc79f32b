"""Telling a page's menus from its content.

Only what is both marked as furniture and made largely of links counts, because losing content is
worse than keeping a menu.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

_MODIFIER = re.compile(r"\b(has|with|no)-\S+")  # "has-sidebar" marks what is beside one
_NAVIGATION = re.compile(r"\b(nav|navbar|navigation|breadcrumbs?)\b|\bskip-?(to|link|nav)", re.I)
_FURNITURE = re.compile(
    r"\b(header|footer|aside|banner|contentinfo|menu|menubar|sidebar|toc|pagination)\b", re.I
)
# Characters outside links that a menu may have, for its headings: any menu, and a very long one.
_LABELS, _MOST_LABELS = 80, 300


class Tally(NamedTuple):
    """Of a page so far: characters in links and outside them, and marks of its main content."""

    linked: int
    unlinked: int
    landmarks: int


def is_navigation(
    tag: str, attributes: Mapping[str, str], before: Tally, after: Tally, *, in_content: bool
) -> bool:
    linked, unlinked = after.linked - before.linked, after.unlinked - before.unlinked
    if not linked or unlinked > _MOST_LABELS or after.landmarks > before.landmarks:
        return False
    if tag in ("html", "body", "td", "th"):
        return False
    names = (attributes.get(name, "") for name in ("role", "class", "id"))
    marks = _MODIFIER.sub("", " ".join((tag, *names)).replace("_", "-"))
    if _NAVIGATION.search(marks):
        return unlinked <= max(_LABELS, linked // 2)
    return not in_content and unlinked < 2 * linked and bool(_FURNITURE.search(marks))
