"""The chat completions API: its requests, its replies and its streams."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator

from fanout.testing.calls import Call, Json, count_input, marked_messages, output_cap
from fanout.testing.replies import Output, Reply

# Roughly a token, so that a stream has about as many events as a real one.
_PIECE = re.compile(r".{1,4}", re.DOTALL)


def read(number: int, body: Json, headers: dict[str, str]) -> Call:
    marked = [
        pair
        for each in body["messages"]
        for pair in marked_messages({**each, "role": each["role"]}, each.get("content"))
    ]
    messages = [message for message, _ in marked]
    return Call(
        number=number,
        api="chat",
        model=body["model"],
        body=body,
        headers=headers,
        messages=messages,
        tools=[tool["function"]["name"] for tool in body.get("tools") or ()],
        max_output=output_cap(body.get("max_completion_tokens", body.get("max_tokens"))),
        input_tokens=count_input(messages, body.get("tools"), body.get("response_format")),
        cache_marks=[end for end, (_, mark) in enumerate(marked, 1) if mark],
    )


def write(call: Call, reply: Reply, output: Output) -> Json:
    silent = not output.text and (output.tools or output.refusal)
    message: Json = {
        "role": "assistant",
        "content": None if silent else output.text,
        "refusal": output.refusal,
    }
    if output.tools:
        message["tool_calls"] = _tool_calls(call, output)
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": output.finish}
    return {
        **_envelope(call, "chat.completion"),
        "choices": [choice],
        **reply.usage_field(_usage(call, output)),
    }


def stream(call: Call, reply: Reply, output: Output) -> Iterator[tuple[float, bytes]]:
    """Server-sent events, each with the number of tokens produced by the time that it is due."""
    envelope = _envelope(call, "chat.completion.chunk")

    def event(**fields: object) -> bytes:
        return f"data: {json.dumps(envelope | fields)}\n\n".encode()

    def change(delta: Json, finish: str | None = None) -> bytes:
        return event(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    deltas: list[Json] = [{"content": piece} for piece in _PIECE.findall(output.text)]
    deltas += [{"refusal": piece} for piece in _PIECE.findall(output.refusal or "")]
    deltas += [
        {"tool_calls": [{"index": index, **tool_call}]}
        for index, tool_call in enumerate(_tool_calls(call, output))
    ]
    yield 0, change({"role": "assistant", "content": ""})
    visible = output.tokens - output.reasoning_tokens
    for sent, delta in enumerate(deltas, 1):
        yield output.reasoning_tokens + visible * sent / len(deltas), change(delta)
    yield output.tokens, change({}, output.finish)
    usage = reply.usage_field(_usage(call, output))
    if usage and (call.body.get("stream_options") or {}).get("include_usage"):
        yield output.tokens, event(choices=[], **usage)
    yield output.tokens, b"data: [DONE]\n\n"


def _envelope(call: Call, kind: str) -> Json:
    return {
        "id": f"chatcmpl-{call.number}",
        "object": kind,
        "created": int(time.time()),
        "model": call.model,
        "service_tier": call.stated_tier,
    }


def _tool_calls(call: Call, output: Output) -> list[Json]:
    return [
        {
            "id": f"call_{call.number}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        for index, (name, arguments) in enumerate(output.tools)
    ]


def _usage(call: Call, output: Output) -> Json:
    return {
        "prompt_tokens": call.input_tokens,
        "completion_tokens": output.tokens,
        "total_tokens": call.input_tokens + output.tokens,
        "prompt_tokens_details": {
            "cached_tokens": call.cached_tokens,
            "cache_write_tokens": call.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": output.reasoning_tokens},
    }
