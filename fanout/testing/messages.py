"""Anthropic's Messages API: its requests, its replies, its streams and its errors."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from fanout.testing.calls import Call, Json, count_input, output_cap, text_of
from fanout.testing.replies import Output, Reply

_PIECE = re.compile(r".{1,4}", re.DOTALL)
_MOST_MARKS = 4
_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def read(number: int, body: Json, headers: dict[str, str]) -> Call:
    """Raises ValueError for much of what Anthropic refuses."""
    if "anthropic-version" not in headers:
        raise ValueError("the anthropic-version header is required")
    marked = list(_messages(body))
    messages = [message for message, _ in marked]
    marks = [end for end, (_, mark) in enumerate(marked, 1) if mark]
    marks += [len(messages)] if body.get("cache_control") else []
    if len(marks) > _MOST_MARKS:
        raise ValueError(f"at most {_MOST_MARKS} blocks may have cache_control")
    _require_results(messages)
    tools = body.get("tools") or ()
    return Call(
        number=number,
        api="messages",
        model=body["model"],
        body=body,
        headers=headers,
        messages=messages,
        tools=[tool["name"] for tool in tools],
        max_output=output_cap(body["max_tokens"]),
        input_tokens=count_input(messages, tools, (body.get("output_config") or {}).get("format")),
        cache_marks=marks,
    )


def write(call: Call, reply: Reply, output: Output) -> Json:
    reason = "refusal" if output.refusal else _STOP_REASONS.get(output.finish, output.finish)
    if reason == "max_tokens" and output.tokens < (call.max_output or 0) and not reply.finish:
        reason = "model_context_window_exceeded"
    details = {"type": "refusal", "category": None, "explanation": output.refusal}
    usage = {
        "input_tokens": call.input_tokens - call.cached_tokens - call.cache_write_tokens,
        "cache_read_input_tokens": call.cached_tokens,
        "cache_creation_input_tokens": call.cache_write_tokens,
        "output_tokens": output.tokens,
        "output_tokens_details": {"thinking_tokens": output.reasoning_tokens},
        "service_tier": "batch" if call.tier == "batch" else "standard",
    }
    return {
        "id": f"msg_{call.number}",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": list(_content(call.number, output)),
        "stop_reason": reason,
        "stop_sequence": None,
        "stop_details": details if reason == "refusal" else None,
        **reply.usage_field(usage),
    }


def stream(call: Call, reply: Reply, output: Output) -> Iterator[tuple[float, bytes]]:
    """Server-sent events, each with the number of tokens produced by the time that it is due."""
    whole = write(call, reply, output)
    ending = {name: whole[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    opening: Json = whole | dict.fromkeys(ending) | {"content": []}
    if "usage" in whole:
        opening["usage"] = whole["usage"] | {"output_tokens": 1}
    events = [event for pair in enumerate(whole["content"]) for event in _block_events(*pair)]
    yield 0, _event("message_start", message=opening)
    for sent, event in enumerate(events, 1):
        yield output.tokens * sent / len(events), event
    usage = {"usage": whole["usage"]} if "usage" in whole else {}
    yield output.tokens, _event("message_delta", delta=ending, **usage)
    yield output.tokens, _event("message_stop")


def error(status: int, message: str) -> Json:
    kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def _messages(body: Json) -> Iterator[tuple[Json, bool]]:
    """Each message in the chat API's shape, and whether a cacheable prefix ends with it."""
    for block in _blocks(body.get("system") or []):
        yield {"role": "system", "content": block["text"]}, "cache_control" in block
    for turn in body["messages"]:
        blocks = _blocks(turn["content"])
        if turn["role"] == "assistant":
            yield _assistant(blocks), any("cache_control" in block for block in blocks)
            continue
        for block in blocks:
            message = {"role": turn["role"], "content": block.get("text", "")}
            if block["type"] == "tool_result":
                content = text_of(block.get("content"))
                message = {"role": "tool", "content": content, "tool_call_id": block["tool_use_id"]}
            yield message, "cache_control" in block


def _blocks(content: str | list[Json]) -> list[Json]:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for block in blocks:
        if block["type"] == "text" and not block["text"].strip():
            raise ValueError("text content blocks must contain non-whitespace text")
        if block["type"] == "thinking" and not block["signature"].startswith("signed-"):
            raise ValueError("Invalid `signature` in `thinking` block")
    return blocks


def _assistant(blocks: list[Json]) -> Json:
    calls = [
        {
            "id": block["id"],
            "type": "function",
            "function": {
                "name": block["name"],
                "arguments": json.dumps(block["input"], ensure_ascii=False),
            },
        }
        for block in blocks
        if block["type"] == "tool_use"
    ]
    return {"role": "assistant", "content": text_of(blocks)} | (
        {"tool_calls": calls} if calls else {}
    )


def _require_results(messages: list[Json]) -> None:
    awaited: set[str] = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                raise ValueError("a tool_result block has no tool_use block before it")
            awaited.remove(message["tool_call_id"])
        elif awaited:
            break
        else:
            awaited = {call["id"] for call in message.get("tool_calls", ())}
    if awaited:
        raise ValueError("tool_use ids were found without tool_result blocks immediately after")


def _content(number: int, output: Output) -> Iterator[Json]:
    if output.reasoning_tokens:
        yield {"type": "thinking", "thinking": "", "signature": f"signed-{number}"}
    if output.text:
        yield {"type": "text", "text": output.text}
    for index, (name, arguments) in enumerate(output.tools):
        call = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name}
        yield call | {"input": _object(arguments)}


def _object(arguments: str) -> Json:
    """This API has no way to send arguments that are cut or broken."""
    try:
        given = json.loads(arguments)
    except ValueError:
        return {}
    return given if isinstance(given, dict) else {}


def _block_events(index: int, block: Json) -> Iterator[bytes]:
    match block["type"]:
        case "thinking":
            empty: Json = {"signature": ""}
            deltas = [{"type": "signature_delta", "signature": block["signature"]}]
        case "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": p} for p in _PIECE.findall(block["text"])]
        case _:
            empty, pieces = {"input": {}}, _PIECE.findall(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    yield _event("content_block_start", index=index, content_block=block | empty)
    for delta in deltas:
        yield _event("content_block_delta", index=index, delta=delta)
    yield _event("content_block_stop", index=index)


def _event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
