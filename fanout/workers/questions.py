"""Several questions in one reading: how they are numbered, and how a reply marks its lines."""

from __future__ import annotations

import re

_MARKS = re.compile(r"\[Q[0-9]{1,3}(?:(?:[,;&/ ]|and){1,5}Q?[0-9]{1,3})*\]:? ?", re.IGNORECASE)


def marked_for(text: str, questions: int) -> set[int]:
    """The questions, counted from zero, whose marks the text carries."""
    numbers = (int(n) for marks in _MARKS.findall(text) for n in re.findall("[0-9]+", marks))
    return {number - 1 for number in numbers if 1 <= number <= questions}


def unmarked(text: str) -> str:
    """Quotes are left as they are."""
    lines = text.split("\n")
    return "\n".join(each if each.startswith("  > ") else _MARKS.sub("", each) for each in lines)
