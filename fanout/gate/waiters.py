"""Where a worker waits for something that only another worker can give.

The scheduler sees who is here. So it can start others in their place, and when every worker is
here it turns one away, which is why nobody waits for ever.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, field

import trio


class Want(enum.IntEnum):
    """In the order that waiters are turned away. The first two then end, which frees the rest."""

    MONEY = enum.auto()
    EVIDENCE = enum.auto()  # of whether its failure is its own or the provider's
    TURN = enum.auto()


@dataclass(slots=True, eq=False)
class _Waiter:
    task: str
    until: Callable[[], bool]
    want: Want
    released: trio.Event = field(default_factory=trio.Event)


class Waiters:
    def __init__(self) -> None:
        self._waiters: list[_Waiter] = []
        self._changed = trio.Event()

    async def wait(self, task: str, until: Callable[[], bool], want: Want = Want.TURN) -> bool:
        """Wait for `until()` to hold. False if it does not, and nothing running could make it."""
        if until():
            return True
        waiter = _Waiter(task, until, want)
        self._waiters.append(waiter)
        self.poke()
        try:
            await waiter.released.wait()
        finally:
            self._release(waiter)
        return until()

    def poke(self) -> None:
        """Tell the scheduler that something changed."""
        self._changed.set()

    async def changed(self) -> None:
        await self._changed.wait()
        self._changed = trio.Event()

    def __len__(self) -> int:
        return len({waiter.task for waiter in self._waiters})

    @property
    def wants_money(self) -> bool:
        return any(waiter.want is Want.MONEY for waiter in self._waiters)

    def admit(self) -> None:
        for waiter in [waiter for waiter in self._waiters if waiter.until()]:
            self._release(waiter)

    def turn_away(self) -> None:
        """Release one waiter unsatisfied."""
        self._release(min(self._waiters, key=lambda waiter: waiter.want))

    def _release(self, waiter: _Waiter) -> None:
        if not waiter.released.is_set():
            self._waiters.remove(waiter)
            waiter.released.set()
            self.poke()  # its worker may have another step here, which is then all that is left
