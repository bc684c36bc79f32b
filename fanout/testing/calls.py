"""A call: one request to a model, in the same shape whichever API carried it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from fanout.testing.tokens import PER_MESSAGE, count_tokens

Json = dict[str, Any]


@dataclass(slots=True, eq=False)
class Call:
    """What a script is asked, and afterwards what the provider did about it.

    Each message has a `role` and a text `content`; tool calls are in the chat API's shape.
    `number` counts from 1 in order of arrival, and header names are in lower case. `status`
    stays None until a reply is sent, so for ever after a hang or a drop. `billed` says whether
    the call is on the bill, and `cost` for how many dollars. `cache_marks` are the prefixes that
    it asks to have cached, each as a count of messages. `tier` is the one that it is billed in.
    """

    number: int
    api: Literal["chat", "responses", "messages"]
    model: str
    body: Json = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    messages: list[Json] = field(repr=False)
    tools: list[str]
    max_output: int | None
    input_tokens: int
    status: int | None = None
    output_tokens: int = 0
    billed: bool = False
    cost: Decimal = Decimal(0)
    cache_marks: list[int] = field(default_factory=list)
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    path: str = ""
    tier: str = "default"

    @property
    def prompt(self) -> str:
        """The text of every message, joined."""
        return "\n\n".join(message["content"] for message in self.messages)

    @property
    def system(self) -> str:
        return "\n\n".join(self.said_by("system", "developer"))

    @property
    def last(self) -> str:
        return str(self.messages[-1]["content"])

    @property
    def stated_tier(self) -> str:
        """In OpenAI's replies. Those in a batch say "default" too."""
        return "default" if self.tier == "batch" else self.tier

    @property
    def observations(self) -> list[str]:
        """What tools have returned so far."""
        return self.said_by("tool")

    def said_by(self, *roles: str) -> list[str]:
        return [message["content"] for message in self.messages if message["role"] in roles]


def text_of(content: str | list[Json] | None) -> str:
    """A message's text, which every API allows to be a string, a list of parts, or absent."""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or ())


def is_marked(content: str | list[Json] | None) -> bool:
    """Whether a cacheable prefix ends with this content."""
    return isinstance(content, list) and any("prompt_cache_breakpoint" in part for part in content)


def marked_messages(message: Json, content: str | list[Json] | None) -> Iterator[tuple[Json, bool]]:
    """The message, and whether a cacheable prefix ends with it. A mark inside it makes it two."""
    parts = content[:-1] if isinstance(content, list) else []
    ends = [end for end, part in enumerate(parts, 1) if is_marked([part])]
    for start, end in zip([0, *ends], [*ends, None], strict=True):
        piece = content[start:end] if isinstance(content, list) else content
        yield {**message, "content": text_of(piece)}, is_marked(piece)


def output_cap(value: object) -> int | None:
    if value is None or (type(value) is int and value > 0):
        return value
    raise ValueError(f"the output cap must be a positive integer, not {value!r}")


def count_input(messages: list[Json], *schemas: object) -> int:
    """Tokens in a request: its messages, the tool calls in them, and any schemas sent along."""
    if not messages:
        raise ValueError("there are no messages")
    texts = [json.dumps(s, ensure_ascii=False, separators=(",", ":")) for s in schemas if s]
    for message in messages:
        texts.append(message["content"])
        for call in message.get("tool_calls") or ():
            texts.append(call["function"]["name"] + call["function"]["arguments"])
    return PER_MESSAGE * len(messages) + sum(map(count_tokens, texts))
