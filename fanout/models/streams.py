"""Putting a streamed reply together into the body that an unstreamed one would have had."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from fanout.models import anthropic
from fanout.models.exchange import Json, parse

TimedChunks = Iterable[tuple[float, Json]]

_BROKEN = {"message": "the stream ended before the reply did"}
# Fields that arrive in pieces. Any other is sent whole, and some servers repeat it.
_PIECES = {"content", "refusal", "reasoning", "reasoning_content", "arguments", "reasoning_details"}
_TOKENS = (*sorted(_PIECES), "tool_calls")


def assemble(api: str, chunks: list[tuple[float, bytes]]) -> tuple[Json, list[float]]:
    """The body, and the seconds to each piece that had tokens in it."""
    try:
        reader = {"chat": _chat, "responses": _responses, "messages": anthropic.assemble}[api]
        body, times = reader(_events(chunks))
    except (AttributeError, TypeError, KeyError):
        return {"error": {"message": "the stream is not made of a reply's pieces"}}, []
    return {"error": _BROKEN} if body is None else body, times


def _events(chunks: list[tuple[float, bytes]]) -> Iterator[tuple[float, Json]]:
    rest = b""
    for seconds, chunk in [*chunks, (chunks[-1][0] if chunks else 0.0, b"\n")]:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                continue
            event = parse(line[5:])
            # To skip a piece that cannot be read would leave a hole in the text.
            yield seconds, event if isinstance(event, dict) else {"error": _BROKEN}


def _chat(events: TimedChunks) -> tuple[Json, list[float]]:
    body: Json = {}
    message: Json = {}
    calls: list[Json] = []
    latest: dict[object, Json] = {}
    times: list[float] = []
    reason = None
    for seconds, event in events:
        body |= {
            name: event[name]
            for name in ("id", "service_tier", "usage", "error")
            if event.get(name)
        }
        for choice in event.get("choices") or ():
            reason = choice.get("finish_reason") or reason
            delta = choice.get("delta") or {}
            if any(map(delta.get, _TOKENS)):
                times.append(seconds)
            for call in delta.pop("tool_calls", None) or ():
                index = call.pop("index", None)
                if index is None or _begins_another(latest.get(index), call):
                    calls.append({})
                    latest[index] = calls[-1]
                _extend(latest[index], call)
            _extend(message, delta)
    if reason is None:
        # Counts seen before the end are running totals, and not the bill.
        return {"error": body.get("error", _BROKEN)}, times
    message["tool_calls"] = calls
    return body | {"choices": [{"message": message, "finish_reason": reason}]}, times


def _begins_another(call: Json | None, piece: Json) -> bool:
    """Some servers send each call whole, and give them all the same index."""
    if call is None:
        return True
    named = (piece.get("function") or {}).get("name")
    return bool(named and piece.get("id") and call.get("id") not in (None, "", piece["id"]))


def _extend(whole: Json, piece: Json) -> None:
    for name, value in piece.items():
        before = whole.get(name)
        if isinstance(before, dict) and isinstance(value, dict):
            _extend(before, value)
        elif before and value and name in _PIECES:
            same = type(before) is type(value)
            whole[name] = before + value if same else _parts(before) + _parts(value)
        elif value or before is None:
            whole[name] = value


def _parts(content: Any) -> list[Any]:
    """Mistral streams its thinking as a list of parts, and then its answer as text."""
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _responses(events: TimedChunks) -> tuple[Json, list[float]]:
    times: list[float] = []
    for seconds, event in events:
        kind = event.get("type")
        if event.get("delta"):
            times.append(seconds)
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            return event.get("response") or {}, times
        if kind == "error":
            return {"error": event.get("error") or event}, times
    return {"error": _BROKEN}, times
