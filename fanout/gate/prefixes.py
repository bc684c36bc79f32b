"""Writing to the provider's cache: one call before the others, and only where it pays."""

from __future__ import annotations

import json
import math
from collections import Counter
from dataclasses import replace

import trio

from fanout.models import Endpoint
from fanout.records.messages import Request
from fanout.records.text import digest

_LIFETIME = 5 * 60  # the shortest of any provider's, in seconds
_WRITES_A_READ = 3  # a read saves nine tenths of the price, and a write adds a quarter


class Prefix:
    """Calls that leave together each pay for a write, so the first goes alone.

    The others wait for it once, however it ends: a provider that fails must not be tried in turn.
    """

    def __init__(self) -> None:
        self._written: trio.Event | None = None
        self._last_used = -math.inf

    async def enter(self) -> bool:
        """True for the call that writes it."""
        if self._written is not None:
            await self._written.wait()
        elif trio.current_time() - self._last_used > _LIFETIME:
            self._written = trio.Event()
            return True
        return False

    def leave(self, *, wrote: bool) -> None:
        self._last_used = trio.current_time()
        if wrote and self._written is not None:
            self._written.set()
            self._written = None


class Prefixes:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._cached = endpoint.least_cached is not None
        self._known: dict[str, Prefix | None] = {}

    def of(self, request: Request) -> Prefix | None:
        """What it has in common with other workers' requests, if that will be cached."""
        if not (self._cached and request.common):
            return None
        text = "".join(message.text for message in request.messages)[: request.common]
        name = digest(text, json.dumps(request.schema), *(tool.name for tool in request.tools))
        if name not in self._known:
            cached = self._endpoint.caches(replace(request, shared=0))
            self._known[name] = Prefix() if cached else None
        return self._known[name]


class Turns:
    """How a model's tool loops have gone in this run.

    Nobody knows that a turn is the last until it is paid for, so the earlier loops are the guide.
    """

    def __init__(self) -> None:
        self._taken = Counter[tuple[int, bool]]()

    def taken(self, step: int, *, went_on: bool) -> None:
        self._taken[step, went_on] += 1

    def worth_writing(self, step: int) -> bool:
        return self._taken[step, False] <= _WRITES_A_READ * self._taken[step, True]
