"""Writing a request in the words of an API: chat completions, Responses, or Anthropic's."""

from __future__ import annotations

from collections.abc import Iterator

from fanout.models import anthropic
from fanout.models.caching import Mark, pieces
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Json
from fanout.models.quirks import Quirk
from fanout.records.messages import Message, Request, ToolSpec

PATHS = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}
_REASONING = "reasoning.encrypted_content"
_BETWEEN_TOOL_AND_USER = {"role": "assistant", "content": "Noted."}


def write(endpoint: Endpoint, request: Request, quirks: frozenset[Quirk]) -> Json:
    model = endpoint.model
    body: Json = {"model": endpoint.name}
    if endpoint.api != "messages":
        body |= endpoint.dialect.fixed
    if endpoint.tier == "flex":
        body["service_tier"] = "flex"
    if model.stream:
        body["stream"] = True
    body |= _WRITERS[endpoint.api](endpoint, request, quirks)
    if endpoint.breakpoints and Quirk.NO_BREAKPOINTS not in quirks:
        # Or else every prompt is written to the cache, at a surcharge, to be read by nobody.
        body["prompt_cache_options"] = {"mode": "explicit"}
    own = request.verbatim.fields if request.verbatim else {}
    for name, value in (*(model.options or {}).items(), *own.items()):
        # `reasoning={"summary": ...}` adds to the effort that is already there.
        both = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = body[name] | value if both else value
    if own and endpoint.api == "responses" and endpoint.reasoning:
        body["include"] = list(dict.fromkeys([*body["include"], _REASONING]))
    return body


def _chat(endpoint: Endpoint, request: Request, quirks: frozenset[Quirk]) -> Json:
    body: Json = {
        "messages": list(_chat_messages(request, _marks(endpoint, request, quirks), quirks)),
        endpoint.dialect.cap_field: request.max_output,
    }
    if request.tools:
        body["tools"] = [{"type": "function", "function": _tool(tool)} for tool in request.tools]
    if effort := endpoint.model.reasoning_effort:
        body["reasoning_effort"] = effort
    if form := _format(endpoint, request):
        body["response_format"] = {"type": "json_schema", "json_schema": form}
    if endpoint.model.stream and not endpoint.dialect.streams_usage:
        body["stream_options"] = {"include_usage": True}
    return body


def _chat_messages(request: Request, marks: list[Mark], quirks: frozenset[Quirk]) -> Iterator[Json]:
    before = ""
    for index, message in enumerate(request.messages):
        if before == "tool" and message.role == "user" and Quirk.TURN_AFTER_TOOL in quirks:
            yield _BETWEEN_TOOL_AND_USER
        written = _chat_message(message)
        if message.role == "assistant" and Quirk.REASONING_ON_EVERY_TURN in quirks:
            written["reasoning_content"] = written.get("reasoning_content") or " "
        if marked := _marked("text", message, index, marks):
            written["content"] = marked
        yield written
        before = message.role


def _chat_message(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    kept = (message.opaque or {}).get("chat", {})
    written: Json = {**kept.get("message", {}), "role": message.role, "content": message.text}
    if message.calls:
        written["content"] = message.text or None
        written["tool_calls"] = [
            {
                **kept.get("calls", {}).get(call.id, {}),
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.calls
        ]
    return written


def _responses(endpoint: Endpoint, request: Request, quirks: frozenset[Quirk]) -> Json:
    marks = _marks(endpoint, request, quirks)
    body: Json = {
        "input": [
            item
            for index, message in enumerate(request.messages)
            for item in _items(message, _marked("input_text", message, index, marks))
        ],
        "max_output_tokens": request.max_output,
        "store": False,
    }
    if request.tools:
        # Strict is this API's default, and would make every optional argument a required one.
        body["tools"] = [
            {"type": "function", "strict": False, **_tool(tool)} for tool in request.tools
        ]
    if endpoint.reasoning:
        # Nothing is stored, so reasoning lasts to the next turn only if it is handed to us.
        body["include"] = [_REASONING]
    if effort := endpoint.model.reasoning_effort:
        body["reasoning"] = {"effort": effort}
    if form := _format(endpoint, request):
        body["text"] = {"format": {"type": "json_schema", **form}}
    return body


def _items(message: Message, marked: list[Json]) -> Iterator[Json]:
    said = marked or message.text
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": said}
        return
    kept = (message.opaque or {}).get("responses", {})
    # Reasoning that nothing follows is refused.
    if message.text or message.calls:
        yield from kept.get("reasoning", ())
    if message.text and "message" in kept:
        content = [{"type": "output_text", "text": message.text, "annotations": []}]
        yield {**kept["message"], "type": "message", "role": message.role, "content": content}
    elif message.text or message.role != "assistant":
        yield {"role": message.role, "content": said}
    for call in message.calls:
        yield {
            **kept.get("calls", {}).get(call.id, {}),
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }


def _tool(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def _format(endpoint: Endpoint, request: Request) -> Json | None:
    schema = endpoint.schema_for(request)
    return schema and {"name": "reply", "strict": True, "schema": schema}


def _marks(endpoint: Endpoint, request: Request, quirks: frozenset[Quirk]) -> list[Mark]:
    return [] if Quirk.NO_BREAKPOINTS in quirks else endpoint.cache_marks(request)


def _marked(kind: str, message: Message, index: int, marks: list[Mark]) -> list[Json]:
    """The message's text in parts, or none if it has no mark."""
    if not (marks and any(mark.message == index for mark in marks)):
        return []
    return [
        {"type": kind, "text": text, **(_MARK if marked else {})}
        for text, marked in pieces(message.text, index, marks)
    ]


_WRITERS = {"chat": _chat, "responses": _responses, "messages": anthropic.write}
