"""Finding the JSON in what a model wrote."""

from __future__ import annotations

import json
import math
import re
from typing import Any

_CODE_BLOCK = re.compile(r"```(?:json)?[ \t]*\n(.*?)\n[ \t]*```", re.DOTALL | re.IGNORECASE)


def json_in(reply: str, *, first: bool = False) -> str:
    """The JSON of a reply, without the code fence or the sentence that models put around it.

    Only the outermost value is tried: a whole one inside a broken one is not the answer. A code
    block is preferred, unless the `first` value is asked for.
    """
    candidates = [reply.strip(), *(block.strip() for block in _CODE_BLOCK.findall(reply))]
    for candidate in candidates[: 1 if first else None]:
        try:
            json.loads(candidate)
        except (ValueError, RecursionError):
            continue
        return candidate
    if opening := re.search(r"[{\[]", reply):
        try:
            _, end = json.JSONDecoder().raw_decode(reply, opening.start())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"its JSON is broken ({error})") from None
        return reply[opening.start() : end]
    raise ValueError("it holds no JSON")


def beside(reply: str, found: str) -> str:
    """The words of a reply around its JSON, without the code fence."""
    return " ".join(re.sub(r"`{1,3}(?:json)?", "", reply.replace(found, "", 1)).split())


def strictly(text: str) -> Any:
    """JSON as data. A key with two values is refused, where Python would keep the last."""
    return STRICT.decode(text)


def _pairs(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in items:
        if found.setdefault(key, value) != value:
            raise ValueError(f"{key} is given two values")
    return found


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value; leave it out")


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is too large a number")
    return value


STRICT = json.JSONDecoder(
    object_pairs_hook=_pairs, parse_constant=_constant, parse_float=_finite, strict=False
)
