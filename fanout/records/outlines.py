"""An outline: the headings of a long answer, each with what its writer should know."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fanout.records.errors import InputError
from fanout.records.text import storable

MOST_SECTIONS = 50
# Markdown takes these for text, so a section would be lost. One # before a word may be a tag.
_LOOSE_HEADING = re.compile(r"^(#{1,6})[\xa0\u3000]|^(#{2,6})(?=\w)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Heading:
    title: str
    notes: str = ""
    level: int = 2


def read_outline(markdown: str) -> tuple[Heading, ...]:
    """The text under a heading is its notes. What stands above the first belongs to them all."""
    from markdown_it import MarkdownIt

    text = storable(markdown).replace("\r\n", "\n").replace("\r", "\n")
    tokens = MarkdownIt("commonmark").parse(_LOOSE_HEADING.sub(r"\1\2 ", text))
    lines = text.split("\n")
    found = [
        (token.map, int(token.tag[1]), " ".join(tokens[index + 1].content.split()))
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    if not found:
        raise InputError("it has no Markdown headings; begin each section's line with ##")
    above, ends = lines[: found[0][0][0]], [span[0] for span, *_ in found[1:]]
    headings = []
    for (span, level, title), end in zip(found, [*ends, len(lines)], strict=True):
        if not title:
            raise InputError(f"the heading on line {span[0] + 1} is empty; give it a title")
        headings.append(Heading(title, "\n".join(lines[span[1] : end]).strip(), level))
    if general := "\n".join(above).strip():
        headings.insert(0, Heading("", general, 0))
    if (count := len(written(headings))) > MOST_SECTIONS:
        raise InputError(f"it has {count:,} sections; keep to {MOST_SECTIONS}")
    return tuple(headings)


def written(headings: Sequence[Heading]) -> list[int]:
    """Which headings get a text: those with no others under them."""
    levels = [*(each.level for each in headings), 0]
    return [index for index in range(len(headings)) if levels[index + 1] <= levels[index]]
