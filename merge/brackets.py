"""Numbers that a model put in square brackets itself, where they would pass for citations.

`Notice is [30] days` may be a made-up citation, or the words of a contract, and nothing tells the
two apart. So the number stays and only its brackets change.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_NUMBER = "f?[1-9][0-9]{0,8}"  # citations start at one
_BRACKETED = re.compile(
    rf"""(?P<kept>
        \\[\\`]
      | ^[ \t]*(?P<fence>```|~~~)[^`\n]*\n (?s:.*?) ^[ \t]*(?P=fence)[`~]*       # a block of code
      | (?<!`)(?P<ticks>`++) [^\n]*? (?<!`)(?P=ticks)(?!`)                       # `code`
      | (?<=[A-Za-z0-9])(?:\[[0-9, ]+\])+                                        # grid[1][2]
    )
    | (?P<escaped>\\)?[\[【［]
      (?P<inside>\^?[ *_]{{0,3}} {_NUMBER}(?:[ ]?[-–,;][ ]?{_NUMBER})* (?:†\w*)?[ *_]{{0,3}})
      (?(escaped)\\)[\]】］]""",
    re.VERBOSE | re.MULTILINE,
)
_MARKS = re.compile(r"(?:\[[1-9][0-9]{0,8}\])+")
_LINK_TARGET = re.compile(r"\((?![fF][0-9])[^()\s]*[./#:][^()\s]*\)|:[ ]*\w+://")
_LINK_LABEL = re.compile(r"^ {0,3}\[\(?([0-9]+)\)?\]: *\w+://", re.MULTILINE)


class Rounded(NamedTuple):
    """`text[start:end]` is to read `new`. It would have passed for this many citations."""

    start: int
    end: int
    new: str
    citations: int


def citation_marks(text: str) -> Iterator[re.Match[str]]:
    """Each run of citations in a finished answer. The brackets that `rounded` spares are none."""
    end = 0
    for match in _BRACKETED.finditer(text):
        if (
            match["inside"]
            and match.start() >= end
            and (marks := _MARKS.match(text, match.start()))
        ):
            end = marks.end()
            yield marks


def rounded(text: str, largest: int) -> Iterator[Rounded]:
    """Each bracket that holds only numbers up to `largest`, but for code and indexes."""
    labels = set(_LINK_LABEL.findall(text))
    for match in _BRACKETED.finditer(text):
        inside = match["inside"] or ""
        numbers = [int(number) for number in re.findall("[0-9]+", inside.partition("†")[0])]
        if not numbers or max(numbers) > largest:
            continue
        start, end = match.span()
        follows_bracket = text[start - 1 : start] == "]"
        if _LINK_TARGET.match(text, end) or (follows_bracket and inside in labels):
            yield Rounded(start, end, f"[({inside})]", 0)  # a link stays one
        else:  # and none is made: "[1](3)" would be a link
            yield Rounded(start, end, f"{' ' * follows_bracket}({inside})", len(numbers))
