"""Carrying a run's events to its watchers, on their own loop, without holding the run up."""

from __future__ import annotations

import contextlib
import functools
import inspect
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Any, cast

import trio

from fanout.coordinator.options import Watcher
from fanout.host import Host, ungrouped
from fanout.records.events import Event, Events

_GATHER = 0.02  # seconds; crossing to another thread for each event would cost more than the event
_LAST_WORDS = 5  # seconds that watchers get after a cancellation


@contextlib.asynccontextmanager
async def watched(watchers: Sequence[Watcher], host: Host, content: bool) -> AsyncIterator[Events]:
    """Events emitted in the block all reach the watchers, in order, before it ends."""
    if not watchers:
        yield Events()
        return
    send, receive = trio.open_memory_channel[Event](float("inf"))
    scope = trio.CancelScope(shield=True)

    async def carry() -> None:
        with scope:
            async for first in receive:
                await trio.sleep(_GATHER)
                batch = [first]
                with contextlib.suppress(trio.WouldBlock, trio.EndOfChannel):
                    while True:
                        batch.append(receive.receive_nowait())
                await host.run(functools.partial(_deliver, watchers, batch))

    with ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(carry)
            try:
                with send:
                    yield Events(send.send_nowait, content)
            except BaseException:
                scope.deadline = trio.current_time() + _LAST_WORDS
                raise


async def _deliver(watchers: Sequence[Watcher], batch: Sequence[Event]) -> None:
    for event in batch:
        for watcher in watchers:
            try:
                if inspect.isawaitable(returned := watcher(cast(Any, event))):
                    await returned
            except Exception:  # a broken display must not throw away a run that is paid for
                logging.getLogger("fanout").exception("an on_event callback failed")
