"""Limits on calls in flight: a run's own, and one that all of a coordinator's runs share."""

from __future__ import annotations

import threading
from collections import deque

import trio

from fanout.host import soon

_Turn = tuple[trio.lowlevel.TrioToken, trio.Event]


class SharedSlots:
    """A semaphore for runs on any number of loops. First come, first served."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._line: deque[_Turn] = deque()

    async def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = trio.lowlevel.current_trio_token(), trio.Event()
            self._line.append(turn)
        try:
            await turn[1].wait()
        except BaseException:
            with self._lock:
                if waiting := turn in self._line:
                    self._line.remove(turn)
            if not waiting:  # its turn had just come
                self.release()
            raise

    def release(self) -> None:
        with self._lock:
            if self._line:
                token, event = self._line.popleft()
                soon(token, event.set)
            else:
                self._free += 1


class Slots:
    """A run's own come first, so that a large run has no more than that many in the shared line."""

    def __init__(self, count: int, shared: SharedSlots | None = None) -> None:
        self._own = trio.Semaphore(count)
        self._shared = shared

    async def acquire(self) -> None:
        try:
            self._own.acquire_nowait()  # most get one, and need not yield to every other task
        except trio.WouldBlock:
            await self._own.acquire()
        if self._shared is not None:
            try:
                await self._shared.acquire()
            except BaseException:
                self._own.release()
                raise

    def release(self) -> None:
        self._own.release()
        if self._shared is not None:
            self._shared.release()
