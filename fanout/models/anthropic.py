"""Anthropic's Messages API, whose turns are lists of blocks: its requests, replies and streams."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby, takewhile
from typing import Any

from pydantic import BaseModel

from fanout.models import caching, families, turns
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Json, parse
from fanout.models.quirks import Quirk
from fanout.records.messages import Message, Request, ToolCall

_THOUGHTS = ("thinking", "redacted_thinking")
_MARK: Json = {"cache_control": {"type": "ephemeral"}}
_NOT_IN_AN_ID = re.compile(r"[^A-Za-z0-9_-]")
# The field of a block that each kind of piece adds to.
_PIECES = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


def write(endpoint: Endpoint, request: Request, quirks: frozenset[Quirk]) -> Json:
    messages = request.messages
    blocks = [_blocks(message, quirks) for message in messages]
    marks = endpoint.cache_marks(request)
    for index in {mark.message for mark in marks}:
        if messages[index].role == "tool":
            blocks[index][-1] |= _MARK
        else:
            blocks[index] = [
                {"type": "text", "text": text, **(_MARK if marked else {})}
                for text, marked in caching.pieces(messages[index].text, index, marks)
            ]
    leading = len(list(takewhile(lambda message: message.role == "system", messages)))
    said = zip(messages[leading:], blocks[leading:], strict=True)
    body: Json = {"messages": _turns(said), "max_tokens": request.max_output}
    if system := [block for each in blocks[:leading] for block in each]:
        body["system"] = system
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
    effort = endpoint.model.reasoning_effort
    if effort == "none":
        body["thinking"] = {"type": "disabled"}
    elif effort and families.takes_effort(endpoint.name.lower()):
        body["output_config"] = {"effort": "low" if effort == "minimal" else effort}
    if schema := endpoint.schema_for(request):
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
    return body


def _turns(said: Iterable[tuple[Message, list[Json]]]) -> list[Json]:
    """All that is not the assistant's is the user's, and the two take turns."""
    spoken = [(message.role == "assistant", block) for message, each in said for block in each]
    if not spoken or spoken[0][0]:
        spoken.insert(0, (False, {"type": "text", "text": "Begin."}))
    return [
        {"role": "assistant" if own else "user", "content": [block for _, block in turn]}
        for own, turn in groupby(spoken, key=lambda pair: pair[0])
    ]


def _blocks(message: Message, quirks: frozenset[Quirk]) -> list[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": _id(message.call_id)}
        return [{**result, "content": message.text} if message.text.strip() else result]
    # A block of blank text is refused.
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    blocks = [*text, *map(_tool_use, message.calls)]
    kept = (message.opaque or {}).get("messages", {})
    if blocks and Quirk.NO_PAST_THINKING not in quirks:
        for index, thought in kept.get("thoughts", ()):
            # Thinking cannot come last, even if the calls that it led to were taken out.
            blocks.insert(min(index, len(blocks) - 1), thought)
    return blocks


def _tool_use(call: ToolCall) -> Json:
    arguments = parse(call.arguments.encode("utf-8", "replace"))
    given = arguments if isinstance(arguments, dict) else {"unreadable": call.arguments}
    return {"type": "tool_use", "id": _id(call.id), "name": call.name, "input": given}


def _id(id: str) -> str:
    return _NOT_IN_AN_ID.sub("_", id)


class _Block(turns.ContentPart, turns.Function):
    id: str | None = None
    input: Any = None


class _Details(BaseModel):
    explanation: str | None = None


class _Answer(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    stop_details: _Details | None = None


def read(body: Any, position: int) -> turns.Turn:
    """`position` is the turn's place in its history. Raises ValueError if there is no turn."""
    answer = _Answer.model_validate(body)
    parts: list[turns.ContentPart] = []
    calls: list[ToolCall] = []
    # Each with its place among the blocks that will be sent back: one of text, then the calls.
    thoughts: list[tuple[int, Json]] = []
    before = "text"
    for block, raw in zip(answer.content, body["content"], strict=True):
        if block.type in _THOUGHTS:
            thoughts.append((len(thoughts) + bool(parts) + len(calls), raw))
        elif block.type == "tool_use":
            function = turns.Function(name=block.name, arguments=block.input)
            calls.append(turns.call_of(function, block.id, position, calls))
        else:
            parts += [turns.PARAGRAPH, block] if parts and before != "text" else [block]
        before = block.type
    words = turns.words_of(parts, thought_apart=bool(thoughts))
    if answer.stop_reason == "refusal" and answer.stop_details:
        words = words._replace(refusal=answer.stop_details.explanation or "")
    # Only a turn that calls tools must come back with its thinking.
    kept = {"messages": {"thoughts": [*map(list, thoughts)]}} if thoughts and calls else None
    return turns.turn_of(words, calls, kept, answer.stop_reason)


def assemble(events: Iterable[tuple[float, Json]]) -> tuple[Json | None, list[float]]:
    """The body, or None if the stream broke off, and the seconds to each piece of it."""
    body: Json = {}
    blocks: dict[int, Json] = {}
    times: list[float] = []
    for seconds, event in events:
        match event:
            case {"error": error} if error:
                return {"error": error}, times
            case {"type": "message_start", "message": message}:
                body = {**message, "stop_reason": None}
            case {"type": "content_block_start", "index": index, "content_block": block}:
                blocks[index] = block
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                times.append(seconds)
                if name := _PIECES.get(delta["type"]):
                    blocks[index][name] = blocks[index].get(name, "") + delta[name]
            case {"type": "message_delta", "delta": delta}:
                # The counts at the start are no bill: the output's is a running total.
                last = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                usage = {**(body.get("usage") or {}), "output_tokens": None, **last}
                body |= {**delta, "usage": usage}
    if body.get("stop_reason") is None:
        return None, times
    return body | {"content": [_whole(block) for block in blocks.values()]}, times


def _whole(block: Json) -> Json:
    if written := block.pop("partial_json", ""):
        # What is no JSON was cut at the cap.
        block["input"] = parse(written.encode()) or written
    return block
