"""What a reply says it cost. This is read first and alone: a useless reply is billed too."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from budgets import Usage
from budgets.amounts import NANO

# Past any real call, and small enough that a bill still fits the journal's integers.
_Count = Annotated[int, Field(ge=0, le=10**9)]
_Dollars = Annotated[Decimal, Field(ge=0, le=10**6)]
_TICKS_IN_A_NANO = 10


def _at(*paths: str) -> Any:
    choices = (AliasPath(*path.split(".")) for path in paths)
    return Field(None, validation_alias=AliasChoices(*choices))


class _Counts(BaseModel):
    input: _Count | None = _at("prompt_tokens", "input_tokens")
    output: _Count | None = _at("completion_tokens", "output_tokens")
    total: _Count | None = _at("total_tokens")
    cached: _Count | None = _at(
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",
        "cached_tokens",
    )
    cache_write: _Count | None = _at(
        "prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"
    )
    reasoning: _Count | None = _at(
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
        "output_tokens_details.thinking_tokens",
    )
    # Anthropic's names, which gateways pass on.
    cache_read_input_tokens: _Count | None = None
    cache_creation_input_tokens: _Count | None = None


class _Charge(BaseModel):
    cost: _Dollars | None = None
    is_byok: bool | None = None
    upstream: _Dollars | None = _at("cost_details.upstream_inference_cost")
    cost_in_usd_ticks: Annotated[int, Field(ge=0, le=10**16)] | None = None


def usage(reported: object, *, cache_apart: bool = False) -> Usage | None:
    """The tokens to bill, or None if the counts cannot be believed.

    `cache_apart` says that the input leaves out what was read from the cache or written to it.
    """
    try:
        counts = _Counts.model_validate(reported)
    except ValidationError:
        return None
    if counts.input is None or (counts.output is None and counts.total is None):
        return None
    read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
    input, visible = counts.input, counts.output or 0
    # Most gateways add these to the input, and the sums show those that do not.
    if cache_apart or read + written > input or counts.total == input + read + written + visible:
        input += read + written
    if not input:
        return None
    # Gemini and xAI count reasoning in the total only.
    output = max(visible, (counts.total or 0) - input)
    hidden = 0 if counts.output is None else output - visible
    cache_write = min(counts.cache_write or written, input)
    return Usage(
        input=input,
        output=output,
        cached=min(counts.cached or read, input - cache_write),
        cache_write=cache_write,
        reasoning=min(max(counts.reasoning or 0, hidden), output),
    )


def reported_cost(reported: object) -> int | None:
    """The provider's own figure in nano-dollars, where it gives one."""
    if not isinstance(reported, dict) or reported.keys().isdisjoint(("cost", "cost_in_usd_ticks")):
        return None
    try:
        charge = _Charge.model_validate(reported)
    except ValidationError:
        return None
    if charge.cost_in_usd_ticks is not None:
        return -(-charge.cost_in_usd_ticks // _TICKS_IN_A_NANO)
    if charge.cost is None or (charge.is_byok and charge.upstream is None):
        return None
    # With the user's own key behind OpenRouter, `cost` is only its fee.
    upstream = charge.upstream if charge.is_byok and charge.upstream else 0
    return math.ceil((charge.cost + upstream) * NANO)
