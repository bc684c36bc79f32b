"""The model's turn in a reply of OpenAI's APIs: its text, its calls and why it ended."""

from __future__ import annotations

import hashlib
import json
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from fanout.models import thoughts
from fanout.records.messages import Ending, Message, ToolCall

_DONE = ("stop", "tool_calls", "completed", "end_turn", "tool_use", "stop_sequence", "eos")
_CONTEXT_FULL = ("model_length", "model_context_window_exceeded")
_ENDINGS = {
    **dict.fromkeys(_DONE, Ending.DONE),
    **dict.fromkeys(("length", "max_output_tokens", "max_tokens", *_CONTEXT_FULL), Ending.LENGTH),
    **dict.fromkeys(("content_filter", "refusal"), Ending.REFUSED),
}
# Gemini leaves the message out when a filter, or thinking up to the cap, left nothing to say.
_WITHOUT_MESSAGE = ("content_filter", "length")
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
# What providers attach to a chat turn or a call, and want to see again in the history.
_KEPT = (*_THOUGHT_FIELDS, "extra_content", "thought_signature")
_TEXT_PARTS = ("text", "output_text")
_THOUGHT_PARTS = ("thinking", "reasoning", "reasoning_text")


class Turn(NamedTuple):
    message: Message
    ending: Ending
    note: str
    removed: tuple[str, ...]
    context_full: bool = False


class Words(NamedTuple):
    text: str
    refusal: str = ""
    removed: tuple[str, ...] = ()


class ContentPart(BaseModel):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


PARAGRAPH = ContentPart(text="\n\n")


class Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Call(BaseModel, extra="allow"):
    id: str | None = None
    function: Function


class _ChatMessage(BaseModel, extra="allow"):
    content: str | list[ContentPart] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _ChatMessage | None = None
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Item(Function):
    type: str
    call_id: str | None = None
    content: list[ContentPart] | None = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _Response(BaseModel):
    output: list[_Item]
    status: str | None = None
    incomplete_details: _Incomplete | None = None


def from_chat(body: object, position: int) -> Turn:
    """`position` is the turn's place in its history. Raises ValueError if there is no turn."""
    choice = _Completion.model_validate(body).choices[0]
    said = choice.message
    if said is None:
        if _kind(choice.finish_reason) not in _WITHOUT_MESSAGE:
            raise ValueError("the choice has no message")
        said = _ChatMessage()
    kept: dict[str, Any] = {}
    if own := _kept(said):
        kept["message"] = own
    words = words_of(said.content, thought_apart=any(map(own.get, _THOUGHT_FIELDS)))
    if said.refusal:
        words = words._replace(refusal=said.refusal)
    calls: list[ToolCall] = []
    for call in said.tool_calls or ():
        calls.append(call_of(call.function, call.id, position, calls))
        if own := _kept(call):
            kept.setdefault("calls", {})[calls[-1].id] = own
    opaque = {"chat": kept} if kept else None
    return turn_of(words, calls, opaque, choice.finish_reason)


def from_responses(body: Any, position: int) -> Turn:
    response = _Response.model_validate(body)
    parts: list[ContentPart] = []
    calls: list[ToolCall] = []
    kept: dict[str, Any] = {}
    for item, raw in zip(response.output, body["output"], strict=True):
        own = {name: raw[name] for name in ("id", "status", "phase") if raw.get(name)}
        # Nothing is stored, so reasoning that is only an id cannot be sent back.
        if item.type == "reasoning" and raw.get("encrypted_content"):
            kept.setdefault("reasoning", []).append(raw)
        elif item.type == "message":
            parts += [PARAGRAPH] if parts else []
            parts += item.content or ()
            kept["message"] = own
        elif item.type == "function_call":
            calls.append(call_of(item, item.call_id, position, calls))
            kept.setdefault("calls", {})[calls[-1].id] = own
    words = words_of(parts, thought_apart=any(item.type == "reasoning" for item in response.output))
    reason = response.incomplete_details.reason if response.incomplete_details else None
    needed = "reasoning" in kept or "phase" in kept.get("message", ())
    opaque = {"responses": kept} if needed else None
    return turn_of(words, calls, opaque, reason or response.status)


def turn_of(
    words: Words, calls: list[ToolCall], opaque: dict[str, Any] | None, reason: str | None
) -> Turn:
    message = Message("assistant", words.text, tuple(calls), opaque=opaque)
    if words.refusal:
        return Turn(message, Ending.REFUSED, words.refusal, words.removed)
    kind = _kind(reason)
    ending = _ENDINGS.get(kind, Ending.UNKNOWN)
    note = "" if ending in (Ending.DONE, Ending.LENGTH) else reason or "no finish reason"
    return Turn(message, ending, note, words.removed, kind in _CONTEXT_FULL)


def _kind(reason: str | None) -> str:
    """Gemini adds its own reason after a colon."""
    return (reason or "").partition(":")[0].lower()


def words_of(content: str | list[ContentPart] | None, *, thought_apart: bool) -> Words:
    if not isinstance(content, list):
        text, guessed = thoughts.take_off(content or "", given_apart=thought_apart)
        return Words(text, removed=guessed)
    said, refusal, unread = "", "", []
    for part in content:
        if part.type in _TEXT_PARTS:
            said += part.text or ""
        elif part.type in _THOUGHT_PARTS:
            thought_apart = True
        elif part.refusal:
            refusal += part.refusal
        else:
            unread.append(part.text or f"[{part.type} content]")
    text, guessed = thoughts.take_off(said, given_apart=thought_apart)
    return Words(text, refusal, (*guessed, *unread))


def _kept(part: BaseModel) -> dict[str, Any]:
    extra = part.model_extra or {}
    return {name: extra[name] for name in _KEPT if extra.get(name) is not None}


def call_of(function: Function, id: str | None, position: int, before: list[ToolCall]) -> ToolCall:
    name, arguments = function.name or "", function.arguments or "{}"
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    if not id or any(id == other.id for other in before):
        # The same on a replay, different within a history; nine characters, as Mistral demands.
        seed = f"{position} {len(before)} {name} {arguments}"
        id = hashlib.sha256(seed.encode()).hexdigest()[:9]
    return ToolCall(name, arguments, id)
