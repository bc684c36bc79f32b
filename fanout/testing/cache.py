"""The prompt cache: how much of a call's input is read from it, and how much is written."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterator

from fanout.testing.calls import Call, count_input

_LIFETIME = 5 * 60
_LOOKBACK = 20


class Cache:
    """A prefix is written where a request marks one, and can be read once that reply has begun.

    With `implicit`, a request is marked at its end unless it asks for explicit marks only.
    """

    def __init__(self, minimum: int, *, implicit: bool) -> None:
        self._minimum = minimum
        self._implicit = implicit
        self._expiry: dict[bytes, float] = {}

    def count(self, call: Call) -> list[bytes]:
        """Set the call's cached and written tokens, and return the entries that it will keep."""
        marks, readable = self._marks(call)
        if not marks:
            return []
        keys, now = list(_keys(call)), time.monotonic()
        hits = [end for end in readable if self._expiry.get(keys[end - 1], 0) > now]
        kept = [end for end in marks if _tokens(call, end) >= self._minimum]
        call.cached_tokens = _tokens(call, max(hits)) if hits else 0
        if kept:
            call.cache_write_tokens = max(_tokens(call, max(kept)) - call.cached_tokens, 0)
        return [keys[end - 1] for end in (*hits, *kept)]

    def keep(self, entries: list[bytes]) -> None:
        self._expiry |= dict.fromkeys(entries, time.monotonic() + _LIFETIME)

    def _marks(self, call: Call) -> tuple[list[int], list[int]]:
        """Where the call writes, and where it looks for an entry, each as a count of messages."""
        if call.api == "messages":
            near = {end - back for end in call.cache_marks for back in range(min(end, _LOOKBACK))}
            return call.cache_marks, list(near)
        explicit = (call.body.get("prompt_cache_options") or {}).get("mode") == "explicit"
        if self._implicit and not explicit:
            whole = len(call.messages)
            return [*call.cache_marks, whole], list(range(1, whole + 1))
        return call.cache_marks, call.cache_marks


def _tokens(call: Call, end: int) -> int:
    rest = call.messages[end:]
    return call.input_tokens - (count_input(rest) if rest else 0)


def _keys(call: Call) -> Iterator[bytes]:
    """A name for each prefix. The tools and the reply's schema come before the messages."""
    schemas = [
        call.body.get(name) for name in ("tools", "response_format", "text", "output_config")
    ]
    running = hashlib.sha256(json.dumps([call.model, schemas]).encode())
    for message in call.messages:
        said = [message["role"], message["content"], message.get("tool_calls")]
        running.update(json.dumps(said).encode())
        yield running.digest()
