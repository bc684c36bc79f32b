"""Keeping only a part of the money in flight, so that one crash cannot book all of it as lost."""

from __future__ import annotations

from collections.abc import Callable

import trio

_PARTS = 3


class Exposure:
    """At most a third of what is left, or one hold if that is more. First come, first served."""

    def __init__(self, left: Callable[[], int], *, limited: bool) -> None:
        self._limited = limited
        self._left = left
        self._amount = 0
        self._line = trio.Lock()
        self._landed = trio.Event()

    async def add(self, hold: int) -> None:
        if self._limited and hold and (self._line.locked() or not self._fits(hold)):
            async with self._line:
                while not self._fits(hold):
                    self._landed = trio.Event()
                    await self._landed.wait()
        self._amount += hold

    def remove(self, hold: int) -> None:
        self._amount -= hold
        self._landed.set()

    def _fits(self, hold: int) -> bool:
        return not self._amount or _PARTS * (self._amount + hold) <= self._left()
