"""The connections, rate limits and limit on calls in flight that a coordinator's runs share."""

from __future__ import annotations

import contextlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Hashable

import trio

from fanout.gate import Link, Pacer
from fanout.gate.slots import SharedSlots
from fanout.host import Host
from fanout.models import Endpoint, connect


class Links:
    def __init__(self, max_in_flight: int | None = None) -> None:
        self.slots = None if max_in_flight is None else SharedSlots(max_in_flight)
        self._links: dict[Hashable, Link] = {}
        self._users: Counter[Hashable] = Counter()
        self._pacers: dict[Hashable, Pacer] = {}

    @contextlib.asynccontextmanager
    async def to(self, endpoint: Endpoint, host: Host) -> AsyncIterator[Link]:
        """A link that stays open while any run uses it.

        Each trio loop has its own connections. The pace is the same for all, and outlives them.
        """
        client = id(endpoint.model.client)
        model = (json.dumps(endpoint.stored, sort_keys=True), endpoint.key, client)
        key = (trio.lowlevel.current_trio_token(), model)
        if key not in self._links:
            pacer = self._pacers.setdefault(model, Pacer(endpoint.rpm, endpoint.tpm))
            self._links[key] = Link(connect(endpoint, host.run), pacer)
        self._users[key] += 1
        try:
            yield self._links[key]
        finally:
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key]
                with trio.move_on_after(5, shield=True):
                    await self._links.pop(key).sender.aclose()
