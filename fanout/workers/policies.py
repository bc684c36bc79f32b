"""A policy decides a worker's next step in the model's place, which makes tests free and exact."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from fanout.records.errors import InputError
from fanout.records.messages import Message, ToolCall
from fanout.records.text import storable

ScriptedCall = tuple[str, Mapping[str, Any] | str]
Move = str | ScriptedCall | list[ScriptedCall]
"""A final answer, a call as (tool, arguments), or a list of calls."""

Policy = Callable[[Sequence[Message]], Move | Awaitable[Move]]


def scripted(*moves: Move) -> Policy:
    """A policy that makes these moves in order, and then keeps making the last."""

    async def policy(messages: Sequence[Message]) -> Move:
        step = sum(message.role == "assistant" for message in messages)
        return moves[min(step, len(moves) - 1)]

    return policy


def as_message(move: Move, step: int) -> Message:
    if isinstance(move, str):
        return Message("assistant", storable(move))
    try:
        calls = tuple(
            ToolCall(name, text if isinstance(text, str) else json.dumps(text), f"call_{step}_{n}")
            for n, (name, text) in enumerate(move if isinstance(move, list) else [move])
        )
    except (TypeError, ValueError):
        calls = ()
    if not calls:
        raise InputError(
            f"the policy returned {move!r}; return text, (tool, arguments) or a list of those pairs"
        )
    return Message("assistant", calls=calls)
