"""The Responses API: its requests and its replies."""

from __future__ import annotations

import time
from collections.abc import Iterator

from fanout.testing.calls import (
    Call,
    Json,
    count_input,
    is_marked,
    marked_messages,
    output_cap,
    text_of,
)
from fanout.testing.replies import Output, Reply


def read(number: int, body: Json, headers: dict[str, str]) -> Call:
    for option in ("stream", "previous_response_id"):
        if body.get(option):
            raise ValueError(f"the test provider's Responses API does not support {option}")
    marked = list(_messages(body))
    messages = [message for message, _ in marked]
    tools = body.get("tools") or ()
    return Call(
        number=number,
        api="responses",
        model=body["model"],
        body=body,
        headers=headers,
        messages=messages,
        tools=[tool.get("name") or tool["type"] for tool in tools],
        max_output=output_cap(body.get("max_output_tokens")),
        input_tokens=count_input(messages, tools, (body.get("text") or {}).get("format")),
        cache_marks=[end for end, (_, mark) in enumerate(marked, 1) if mark],
    )


def write(call: Call, reply: Reply, output: Output) -> Json:
    finished = output.finish in ("stop", "tool_calls")
    status = "completed" if finished else "incomplete"
    reason = "max_output_tokens" if output.finish == "length" else output.finish
    usage = {
        "input_tokens": call.input_tokens,
        "input_tokens_details": {
            "cached_tokens": call.cached_tokens,
            "cache_write_tokens": call.cache_write_tokens,
        },
        "output_tokens": output.tokens,
        "output_tokens_details": {"reasoning_tokens": output.reasoning_tokens},
        "total_tokens": call.input_tokens + output.tokens,
    }
    return {
        "id": f"resp_{call.number}",
        "object": "response",
        "created_at": int(time.time()),
        "model": call.model,
        "service_tier": call.stated_tier,
        "status": status,
        "error": None,
        "incomplete_details": None if finished else {"reason": reason},
        "max_output_tokens": call.max_output,
        "output": list(_items(call.number, output, status)),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **reply.usage_field(usage),
    }


def _messages(body: Json) -> Iterator[tuple[Json, bool]]:
    """Each message, and whether a cacheable prefix ends with it."""
    if body.get("instructions"):
        yield {"role": "system", "content": text_of(body["instructions"])}, False
    given = body["input"]
    items: list[Json] = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item in items:
        match item.get("type", "message"):
            case "message":
                yield from marked_messages({"role": item["role"]}, item["content"])
            case "function_call":
                function = {"name": item["name"], "arguments": item["arguments"]}
                tool_call = {"id": item["call_id"], "type": "function", "function": function}
                yield {"role": "assistant", "content": "", "tool_calls": [tool_call]}, False
            case "function_call_output":
                content = text_of(item["output"])
                observation = {"role": "tool", "content": content, "tool_call_id": item["call_id"]}
                yield observation, is_marked(item["output"])


def _items(number: int, output: Output, status: str) -> Iterator[Json]:
    if output.reasoning_tokens:
        yield {
            "type": "reasoning",
            "id": f"rs_{number}",
            "summary": [],
            "encrypted_content": f"opaque-{number}",
        }
    content: list[Json] = []
    if output.text:
        content.append({"type": "output_text", "text": output.text, "annotations": []})
    if output.refusal:
        content.append({"type": "refusal", "refusal": output.refusal})
    if content:
        yield {
            "type": "message",
            "id": f"msg_{number}",
            "role": "assistant",
            "status": status,
            "content": content,
        }
    for index, (name, arguments) in enumerate(output.tools):
        yield {
            "type": "function_call",
            "id": f"fc_{number}_{index}",
            "call_id": f"call_{number}_{index}",
            "name": name,
            "arguments": arguments,
            "status": status if index == len(output.tools) - 1 else "completed",
        }
