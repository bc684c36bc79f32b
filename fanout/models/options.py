"""Which request options may be passed through to a provider."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from fanout.records.errors import InputError
from fanout.records.spelling import option

_REFUSED = {
    "would buy several replies for one hold": "n best_of n_cmpl candidate_count use_beam_search",
    "would replace the output cap; use {max_output_tokens}": (
        "max_tokens max_completion_tokens max_output_tokens max_new_tokens n_predict num_predict"
    ),
    "could change the price": "service_tier speed inference_geo modalities audio cache_control",
    "could change the model and its price; use {model}": "model models route fallbacks",
    "would add tokens that no hold covers": (
        "messages input prompt system instructions documents previous_response_id conversation "
        "prediction context_management"
    ),
    "could run tools that the provider bills for; use {tools}": (
        "tools functions mcp_servers plugins web_search_options search_parameters"
    ),
    "would change how the reply and its bill arrive": "stream stream_options background",
    "would let the provider drop part of a prompt": "truncation truncate_prompt_tokens transforms",
    "would be written to the journal; use {api_key_env}": "api_key headers extra_headers",
}
LONG_CACHE_LIFETIME = "12h"
_WHY = {name: why for why, names in _REFUSED.items() for name in names.split()}


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """A JSON copy of the options, none of which can take a call past its hold."""
    try:
        copy: dict[str, Any] = json.loads(json.dumps({**options}, allow_nan=False))
    except (TypeError, ValueError):
        raise InputError("options must map names to JSON values, like {'top_p': 0.9}") from None
    for name, value in copy.items():
        if why := _WHY.get(name.lower()):
            why = re.sub(r"\{(\w+)\}", lambda instead: option(instead[1]), why)
            raise InputError(f"the option {name!r} is not allowed: it {why}")
        if name in ("response_format", "text", "output_config") and '"schema"' in json.dumps(value):
            raise InputError(
                f"a schema in {name!r} is input that no hold covers; use {option('fields')}"
            )
        # Proxies lift what is under this name to the top of the request.
        if name == "extra_body":
            checked(value)
    if reasons_in_passes(copy):
        raise InputError(
            "the option reasoning.mode is not allowed: it would bill several passes for one hold; "
            f"use {option('reasoning_effort')}"
        )
    if at(copy, "prompt_cache_options", "ttl") not in (None, "30m", LONG_CACHE_LIFETIME):
        raise InputError("the price of that prompt_cache_options.ttl is unknown; use 30m or 12h")
    return copy


def at(options: Mapping[str, Any] | None, name: str, key: str) -> object:
    """The value of `name.key`, also where a proxy would lift it from."""
    for holder in (options, (options or {}).get("extra_body")):
        inner = holder.get(name) if isinstance(holder, Mapping) else None
        if isinstance(inner, Mapping) and key in inner:
            return inner[key]
    return None


def set_format(options: Mapping[str, Any] | None) -> bool:
    """Whether they choose the reply's format, which a schema must then leave alone."""
    formats = at(options, "text", "format"), at(options, "output_config", "format")
    return any(formats) or "response_format" in (options or ())


def reasons_in_passes(options: Mapping[str, Any] | None) -> bool:
    return at(options, "reasoning", "mode") not in (None, "standard")
