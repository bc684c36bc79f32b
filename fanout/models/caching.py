"""Where a request is marked for the provider's prompt cache.

Writing a prefix costs a quarter more than reading it once, so only what the request says will be
read again is marked, and only where it is long enough to be kept.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from fanout.records import tokens
from fanout.records.messages import Message, Request

_MOST_MARKS = 4


class Mark(NamedTuple):
    """A cached prefix ends after this many characters of the message at this index."""

    message: int
    end: int


def marks(request: Request, least: int) -> list[Mark]:
    """Where prefixes of at least `least` tokens end.

    The first is what all workers have in common, and the last is where the shared prefix ends. A
    provider finds an entry only at or near a mark, so the others are where earlier requests had
    theirs: before the assistant's last turns. They add nothing to what is written.
    """
    messages, shared = request.messages, request.messages[: request.shared]
    tools = (tool.name + tool.description + json.dumps(tool.parameters) for tool in request.tools)
    size, places = sum(map(tokens.estimate, tools)), []
    first = _end_of_common(request)
    found: set[Mark] = set()
    for index, message in enumerate(messages[: max(len(shared), first.message + 1)]):
        if index == first.message and first.end:
            long_enough = size + tokens.estimate(message.text[: first.end]) >= least
            found = {first} if long_enough else set()
        size += _size(message)
        # The assistant's turns take no mark in the Responses API, and blank ones none anywhere.
        markable = message.role != "assistant" and message.text.strip()
        if markable and size >= least and index < len(shared):
            places.append(index)
    turns = [index for index in places[:-1] if shared[index + 1].role == "assistant"]
    whole = (*turns[-(_MOST_MARKS - 2) :], *places[-1:])
    return sorted(found | {Mark(index, len(shared[index].text)) for index in whole})


def pieces(text: str, index: int, marked: Sequence[Mark]) -> list[tuple[str, bool]]:
    """A message's text, cut after each of its marks, and whether each piece ends at one."""
    ends = [mark.end for mark in marked if mark.message == index]
    cuts = sorted({0, *ends, len(text)})
    return [(text[start:end], end in ends) for start, end in pairwise(cuts)]


def _end_of_common(request: Request) -> Mark:
    """A request that says nothing of it has its system's messages in common, if they are shared."""
    left = request.common or sum(
        len(message.text)
        for message in takewhile(lambda m: m.role == "system", request.messages[: request.shared])
    )
    for index, message in enumerate(request.messages):
        if left <= len(message.text):
            blank = not message.text[left:].strip()  # a piece of blank text is refused
            return Mark(index, len(message.text) if left and blank else left)
        left -= len(message.text)
    return Mark(0, 0)


def _size(message: Message) -> int:
    calls = "".join(call.name + call.arguments for call in message.calls)
    return tokens.estimate(message.text + calls)
