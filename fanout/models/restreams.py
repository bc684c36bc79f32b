"""A whole reply, written out as the stream that OpenAI would have sent for it."""

from __future__ import annotations

from collections.abc import Iterator

from fanout.models.exchange import Json, encode

# The field of an output item or a part that arrives in pieces, and its events' name.
_CALLS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_PARTS = {
    "output_text": ("text", "response.output_text"),
    "refusal": ("refusal", "response.refusal"),
    "reasoning_text": ("text", "response.reasoning_text"),
    "summary_text": ("text", "response.reasoning_summary_text"),
}
# The lists of parts in an item: the name of a part's place, and of its events.
_LISTS = {
    "summary": ("summary_index", "response.reasoning_summary_part"),
    "content": ("content_index", "response.content_part"),
}


def of_chat(body: Json, *, usage: bool) -> bytes:
    envelope = {name: value for name, value in body.items() if name not in ("choices", "usage")}
    envelope["object"] = "chat.completion.chunk"
    choice = body["choices"][0]
    delta = {"role": "assistant", **(choice.get("message") or {})}
    if calls := delta.pop("tool_calls", None):
        delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
    said = {"index": 0, "delta": delta, "logprobs": choice.get("logprobs"), "finish_reason": None}
    ended = {"index": 0, "delta": {}, "finish_reason": choice.get("finish_reason")}
    chunks: list[Json] = [{"choices": [said]}, {"choices": [ended]}]
    if usage and body.get("usage"):
        chunks.append({"choices": [], "usage": body["usage"]})
    events = [*(encode(envelope | chunk) for chunk in chunks), b"[DONE]"]
    return b"".join(b"data: %s\n\n" % event for event in events)


def of_response(body: Json) -> bytes:
    return b"".join(
        b"event: %s\ndata: %s\n\n"
        % (kind.encode(), encode({"type": kind, "sequence_number": number, **fields}))
        for number, (kind, fields) in enumerate(_events(body))
    )


def _events(body: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = body | {"status": "in_progress", "output": [], "usage": None}
    for kind in ("response.created", "response.in_progress"):
        yield kind, {"response": begun | {"incomplete_details": None}}
    for index, item in enumerate(body["output"]):
        yield from _item_events(item, index)
    ending = "incomplete" if body.get("status") == "incomplete" else "completed"
    yield f"response.{ending}", {"response": body}


def _item_events(item: Json, index: int) -> Iterator[tuple[str, Json]]:
    place = {"output_index": index, "item_id": item.get("id")}
    field, name = _CALLS.get(item["type"], ("", ""))
    empty: Json = {field: ""} if field else {each: [] for each in _LISTS if item.get(each)}
    yield "response.output_item.added", {"output_index": index, "item": item | empty}
    if field:
        yield f"{name}.delta", place | {"delta": item.get(field)}
        yield f"{name}.done", place | {field: item.get(field), "name": item.get("name")}
    for listed, (counter, name) in _LISTS.items():
        for number, part in enumerate(item.get(listed) or ()):
            yield from _part_events(part, name, place | {counter: number})
    yield "response.output_item.done", {"output_index": index, "item": item}


def _part_events(part: Json, name: str, place: Json) -> Iterator[tuple[str, Json]]:
    field, words = _PARTS.get(part.get("type", ""), ("", ""))
    yield f"{name}.added", place | {"part": part | ({field: ""} if field else {})}
    if field:
        more = {"logprobs": part.get("logprobs") or []} if part["type"] == "output_text" else {}
        yield f"{words}.delta", place | more | {"delta": part.get(field)}
        yield f"{words}.done", place | more | {field: part.get(field)}
    yield f"{name}.done", place | {"part": part}
