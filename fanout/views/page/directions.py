"""Right-to-left text on a left-to-right page.

A browser lays out Arabic with a Latin word in it as three runs, in the direction of what is around
them, which swaps its halves. Its own guess goes by the first letter alone, so ours counts words.
"""

from __future__ import annotations

import re

from markupsafe import Markup, escape

from fanout.records.text import printable

_LETTERS = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_LETTER = re.compile(f"[{_LETTERS}]")
_WORD = re.compile(rf"([{_LETTERS}]+)|[^\W\d_{_LETTERS}]+")
_STRETCH = re.compile(rf"[{_LETTERS}](?:[^\n]*[{_LETTERS}])?")


def is_right_to_left(text: str) -> bool:
    if not _LETTER.search(text):
        return False
    words = [bool(word) for word in _WORD.findall(text)]
    # One name in another script does not turn a sentence round, even if it comes first.
    return sum(words) / len(words) > (0.34 if words[0] else 0.5)


def direction(text: str) -> Markup:
    """The attribute for an element that holds this text."""
    return Markup(' dir="rtl"' if is_right_to_left(text) else "")


def isolated(text: str) -> Markup:
    """The text as HTML that reads in its own order, whatever is beside it."""
    text = printable(text)
    if (first := _LETTER.search(text)) is None:
        return escape(text)
    # A lead-in such as "it raised ValueError:" stays where it is.
    if ": " not in text[: first.start()] and is_right_to_left(text):
        return Markup('<bdi dir="rtl" class="whole">{}</bdi>').format(text)
    parts, done = list[str](), 0
    for stretch in _STRETCH.finditer(text):
        words = [bool(word) for word in _WORD.findall(stretch[0])]
        if sum(words) > 2 * words.count(False):  # and not two names with "and" between them
            parts += (
                text[done : stretch.start()],
                Markup('<bdi dir="rtl">{}</bdi>').format(stretch[0]),
            )
            done = stretch.end()
    return Markup("").join([*parts, text[done:]])
