"""Where a request is marked for the provider's prompt cache.

Writing a prefix costs a quarter more than reading it once, so only what the request says will be
read again is marked, and only where it is long enough to be kept.
"""

from __future__ import annotations

import json
from itertools import accumulate

from fanout.records import tokens
from fanout.records.messages import Message, Request

_MOST_MARKS = 4


def marks(request: Request, least: int) -> list[int]:
    """The indexes of the messages that end a cached prefix, of at least `least` tokens.

    The last is where the shared prefix ends. A provider finds an entry only at or near a mark, so
    the others are where earlier requests had theirs: after the system's messages, and before the
    assistant's last turns. They add nothing to what is written.
    """
    shared = request.messages[: request.shared]
    tools = (tool.name + tool.description + json.dumps(tool.parameters) for tool in request.tools)
    sizes = list(accumulate(map(_size, shared), initial=sum(map(tokens.estimate, tools))))[1:]
    # The assistant's turns take no mark in the Responses API, and blank ones none anywhere.
    places = [
        index
        for index, message in enumerate(shared)
        if message.role != "assistant" and message.text.strip() and sizes[index] >= least
    ]
    if not places:
        return []
    *earlier, last = places
    system = [i for i in earlier if shared[i].role == "system" and shared[i + 1].role != "system"]
    turns = [i for i in earlier if shared[i + 1].role == "assistant"]
    return sorted({*system[:1], *turns[-(_MOST_MARKS - 2) :], last})


def _size(message: Message) -> int:
    calls = "".join(call.name + call.arguments for call in message.calls)
    return tokens.estimate(message.text + calls)
