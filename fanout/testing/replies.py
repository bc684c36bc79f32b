"""What a script can answer with, and what is left of a reply under an output cap."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fanout.testing.calls import Json
from fanout.testing.tokens import count_tokens, cut


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model would say, given room. The provider cuts it to the request's output cap.

    `tools` are calls, each a name with its arguments as a dict or as raw text. `finish` replaces
    the finish reason of a reply that was not cut. `usage` changes what is reported, never what is
    billed: a dict is sent as it is, and None or False leaves usage out. `tier` serves and bills a
    live call in another tier than it asked for.
    """

    text: str = ""
    tools: Sequence[tuple[str, Mapping[str, Any] | str]] = ()
    reasoning_tokens: int = 0
    finish: str | None = None
    refusal: str | None = None
    usage: Mapping[str, Any] | bool | None = True
    latency: float | None = None
    ignore_cap: bool = False
    tier: Literal["default", "flex", "priority"] | None = None

    def usage_field(self, counted: Json) -> Json:
        if self.usage is None or self.usage is False:
            return {}
        return {"usage": counted if self.usage is True else dict(self.usage)}


@dataclass(frozen=True, slots=True)
class Fault:
    """Any status with any body: text and bytes go as they are, and other values as JSON.

    With no body, it is an error in the API's own shape. A billed fault costs what the default
    reply to the same call would have cost.
    """

    status: int = 500
    body: Any = None
    headers: Mapping[str, str] | None = None
    billed: bool = False
    latency: float | None = None
    ending: Literal["answer", "hang", "drop"] = "answer"

    @classmethod
    def hang(cls, *, billed: bool = True) -> Fault:
        """Say nothing until the client gives up."""
        return cls(billed=billed, ending="hang")

    @classmethod
    def drop(cls, *, billed: bool = True, latency: float | None = None) -> Fault:
        """Close the connection without a reply."""
        return cls(billed=billed, latency=latency, ending="drop")

    @property
    def content(self) -> object:
        if self.body is not None:
            return self.body
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return error_body(f"The test provider answered with status {self.status}.", kind=kind)


class ErrorBody(dict[str, Any]):
    """An error that the provider wrote, and no script."""


def error_body(message: str, code: str | None = None, kind: str = "invalid_request_error") -> Json:
    return ErrorBody(error={"message": message, "type": kind, "param": None, "code": code})


class Output(NamedTuple):
    """What the model really produced. `tokens` includes `reasoning_tokens`."""

    text: str
    refusal: str | None
    tools: list[tuple[str, str]]
    reasoning_tokens: int
    tokens: int
    finish: str


def generate(reply: Reply, limit: int | None) -> Output:
    """Produce reasoning, then text, then tool calls, and stop where `limit` tokens run out."""
    tools = [
        (name, given if isinstance(given, str) else json.dumps(dict(given), ensure_ascii=False))
        for name, given in reply.tools
    ]
    tokens = reply.reasoning_tokens + count_tokens(reply.text) + count_tokens(reply.refusal or "")
    tokens += sum(count_tokens(name) + count_tokens(arguments) for name, arguments in tools)
    if limit is None or tokens <= limit:
        finish = reply.finish or ("tool_calls" if tools else "stop")
        return Output(reply.text, reply.refusal, tools, reply.reasoning_tokens, tokens, finish)

    reasoning = min(reply.reasoning_tokens, limit)
    room = limit - reasoning

    def take(whole: str) -> str:
        nonlocal room
        part = cut(whole, room)
        room = room - count_tokens(part) if part == whole else 0
        return part

    text, refusal = take(reply.text), take(reply.refusal or "")
    begun = [(name, take(arguments)) for name, arguments in tools if take(name) == name]
    return Output(text, refusal or None, begun, reasoning, limit, "length")
