"""Fences: how text from documents, tools and workers is set apart as data in a prompt.

    <document name="notes/a.txt">
    ...
    </document>

A fence's own tags are defused inside it, so data cannot close its fence or open another.
"""

from __future__ import annotations

import html
import re
from typing import Literal, NamedTuple, get_args

Tag = Literal[
    "goal",
    "task",
    "document",
    "result",
    "observation",
    "left_out",
    "draft",
    "critique",
    "earlier_answer",
    "exact_facts",
]

_TAGS = "|".join(get_args(Tag))
_TAG_START = re.compile(rf"<(?=\\*/?(?:{_TAGS})\b)", re.IGNORECASE)
_RECORD_START = re.compile(rf"<(?=\\*/?(?:{_TAGS}|record)\b)", re.IGNORECASE)
_DEFUSED = re.compile(rf"<\\(?=\\*/?(?:{_TAGS})\b)", re.IGNORECASE)
_FENCE = re.compile(rf'<({_TAGS})(?: name="([^"]*)")?>\n(.*?)\n</\1>', re.DOTALL)


class Fenced(NamedTuple):
    tag: str
    name: str
    text: str


def fence(tag: Tag, text: str, name: str = "") -> str:
    label = f' name="{html.escape(" ".join(name.splitlines()))}"' if name else ""
    body = _TAG_START.sub(r"<\\", text) if "<" in text else text
    return f"<{tag}{label}>\n{body}\n</{tag}>"


def record(number: int, text: str) -> str:
    """One row of a pack. Its tag is defused only here, so that other prompts keep their bytes."""
    body = _RECORD_START.sub(r"<\\", text) if "<" in text else text
    return f'<record id="{number}">{body}</record>'


def unfence(prompt: str) -> list[Fenced]:
    """The fences in a prompt, in order, with their text as it was given."""
    return [
        Fenced(tag, html.unescape(name), _DEFUSED.sub("<", body))
        for tag, name, body in _FENCE.findall(prompt)
    ]
