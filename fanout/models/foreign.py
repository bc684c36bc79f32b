"""Requests that a user's own agent wrote, in the words of one of OpenAI's APIs.

They go to the provider as they are, so all that they may cost must be plain from their bytes.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from fanout.models import options
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Json, parse
from fanout.records.errors import InputError
from fanout.records.messages import Message, Verbatim
from fanout.records.spelling import either
from fanout.records.text import digest

_APIS: dict[str, Literal["chat", "responses"]] = {
    "/chat/completions": "chat",
    "/responses": "responses",
}
_CAPS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_TURNS = ("messages", "input")
# Input beside the turns that an agent may give, though a model's options may not.
_COUNTED = ("instructions", "tools", "functions", "response_format", "text")
# Frameworks fill these with new ids on each run, and they do not change the reply.
_INCIDENTAL = ("metadata", "prompt_cache_key", "safety_identifier", "user")
# With these values, an option that could change the bill is as good as left out.
_HARMLESS: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "service_tier": ("auto", "default"),
    "truncation": ("disabled",),
    "background": (False,),
    "modalities": (["text"],),
}
_OWN_TOOLS = ("function", "custom")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "reasoning_text", "thinking")
_TEXT_ITEMS = (
    *("message", "reasoning", "function_call", "function_call_output"),
    *("custom_tool_call", "custom_tool_call_output"),
)


@dataclass(frozen=True, slots=True)
class Foreign:
    """`turns` and what is `fixed` beside them are JSON. `messages` have only the turns' words.

    `cap` is the agent's own output cap, if it gave one.
    """

    verbatim: Verbatim
    messages: tuple[Message, ...]
    turns: tuple[str, ...]
    fixed: str
    has_tools: bool
    cap: int | None
    stream: bool
    streams_usage: bool


def read(endpoint: Endpoint, path: str, content: bytes) -> Foreign:
    """Raises `InputError` if the call's cost could not be bounded or priced."""
    if (api := _APIS.get(path)) is None:
        raise InputError(f"{path} cannot be priced; only chat completions and Responses can")
    body = parse(content)
    if not isinstance(body, dict):
        raise InputError("its body is not a JSON object")
    fields = {
        name: value
        for name, value in body.items()
        if value is not None and value not in _HARMLESS.get(name, ())
    }
    if (model := fields.pop("model", endpoint.name)) not in (endpoint.name, endpoint.model.name):
        raise InputError(
            f"it asks for the model {model!r}, and this run is priced for {endpoint.name!r}; "
            f"name that in the agent, or change the run's {either('model')}"
        )
    caps = [fields.pop(name) for name in _CAPS if name in fields]
    if not all(type(cap) is int and cap > 0 for cap in caps):
        raise InputError("its output cap is not a whole number above zero")
    stream = bool(fields.pop("stream", False))
    streams_usage = bool(options.at(fields, "stream_options", "include_usage"))
    fields.pop("stream_options", None)
    _require_priced(endpoint, fields)
    of_turns = "messages" if api == "chat" else "input"
    turns = fields.get(of_turns)
    turns = [{"role": "user", "content": turns}] if isinstance(turns, str) else turns
    if not (isinstance(turns, list) and turns and all(isinstance(each, dict) for each in turns)):
        raise InputError("it has no list of messages")
    same = {name: value for name, value in fields.items() if name not in _INCIDENTAL}
    # Hosts have fields of their own that end up in the prompt, so every one is counted.
    # Options of the cache do not, and may differ in each call of one history.
    apart = (of_turns, "prompt_cache_options")
    fixed = {name: value for name, value in same.items() if name not in apart}
    return Foreign(
        Verbatim(api, fields, digest(api, json.dumps(same, sort_keys=True))),
        tuple(Message(_role(turn), "".join(_words(turn))) for turn in turns),
        tuple(map(_text, turns)),
        _text(fixed),
        has_tools=any(fields.get(name) for name in _COUNTED[1:]),
        cap=min(caps, default=None),
        stream=stream,
        streams_usage=streams_usage,
    )


def _require_priced(endpoint: Endpoint, fields: Json) -> None:
    options.checked({k: v for k, v in fields.items() if k not in (*_TURNS, *_COUNTED)})
    lifetimes = [
        options.at(each, "prompt_cache_options", "ttl") for each in (fields, endpoint.model.options)
    ]
    if options.LONG_CACHE_LIFETIME == lifetimes[0] != lifetimes[1]:
        raise InputError("its cache lifetime has another price; give it in the Model's options")
    tools = fields.get("tools", [])
    for tool in tools if isinstance(tools, list) else [None]:
        if (kind := tool.get("type") if isinstance(tool, dict) else None) not in _OWN_TOOLS:
            raise InputError(
                f"the provider would run and bill its tool of type {kind!r}, which no hold covers; "
                "give the agent function tools only"
            )


def _words(turn: Json) -> Iterator[str]:
    """Only text is bounded by its bytes: a picture or a stored item may be any number of tokens."""
    kind = turn.get("type", "message")
    stored = kind == "reasoning" and not (turn.get("encrypted_content") or turn.get("content"))
    if stored or kind not in _TEXT_ITEMS or turn.get("audio"):
        raise _not_text("audio" if turn.get("audio") else kind)
    for said in (turn.get("content"), turn.get("output")):
        for part in said if isinstance(said, list) else [said or ""]:
            if isinstance(part, str):
                yield part
            elif not isinstance(part, dict) or part.get("type") not in _TEXT_PARTS:
                raise _not_text(part.get("type") if isinstance(part, dict) else part)
            elif "cache_control" in part:
                raise InputError("its cache_control marks could change the price; leave them out")
            else:
                yield str(part.get("text") or "")


def _not_text(kind: object) -> InputError:
    return InputError(
        f"the tokens of its input of type {kind!r} cannot be bounded; send the whole history, "
        "as text"
    )


def _role(turn: Json) -> Literal["system", "user", "assistant", "tool"]:
    match turn.get("role"):
        case "system" | "developer":
            return "system"
        case "user":
            return "user"
    return "tool" if turn.get("role") == "tool" or "output" in turn else "assistant"


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
