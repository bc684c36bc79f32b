"""The bridge from asyncio to the engine, which runs on trio.

A trio caller runs it in place. For everyone else it has a thread of its own, shared by concurrent
runs and alive while there are any.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

import anyio
import trio

from fanout.coordinator.garbage import collecting_rarely
from fanout.host import CANCELLED, Host, Portal, ended, on_abort, open_portal, soon, ungrouped
from fanout.records.errors import FanoutError, Interrupted, Signalled, Stopped

T = TypeVar("T")

_WAKE = 0.2  # seconds; a Jupyter kernel acts on an interrupt only when its loop wakes
_TO_STOP_PREPARING = 2.5  # seconds


class Cancelled(Stopped):
    def __init__(self) -> None:
        super().__init__("the run was cancelled before it began; nothing was spent")


class Switch:
    """Cancels or stops a run from any thread, before or after it has `begun` to be driven."""

    def __init__(self) -> None:
        self.begun = False
        self.stopping: Interrupted | None = None
        self._due = math.inf
        self._apply: Callable[[], object] = lambda: None

    def throw(self, *, patience: float = 0) -> None:
        """A run that has not begun gets `patience` seconds to be stored, and then stops there."""
        self._due = min(self._due, time.monotonic() + patience)
        self._apply()

    def stop(self, why: Interrupted, *, patience: float = 0) -> None:
        """Let the calls in flight finish. A run that has not begun has none, and is cancelled."""
        self.stopping = self.stopping or why
        if not self.begun:
            self.throw(patience=patience)

    def begin(self) -> None:
        self.begun = True
        self._apply()

    def thrown(self) -> bool:
        return self._seconds_left() <= 0

    def in_a_hurry(self) -> bool:
        return self.thrown() or isinstance(self.stopping, Signalled)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        token, thread = trio.lowlevel.current_trio_token(), threading.get_ident()

        def apply() -> None:
            if threading.get_ident() != thread:
                soon(token, apply)
            elif self.thrown():
                scope.cancel()
            else:
                scope.deadline = trio.current_time() + self._seconds_left()

        with trio.CancelScope() as scope:
            self._apply = apply
            apply()
            try:
                yield
            finally:
                self._apply = lambda: None

    def _seconds_left(self) -> float:
        return 0 if self.begun and self._due < math.inf else self._due - time.monotonic()


SWITCHES = ContextVar[list[Switch] | None]("switches", default=None)
"""A script collects its runs' switches here, but not those of runs that its tools start."""


class Engine:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._running: tuple[Portal, Callable[[], object]] | None = None

    async def run(self, work: Callable[[Host], Awaitable[T]], switch: Switch) -> T:
        """Await `work` on trio. A cancelled caller throws `switch`, and waits for the end."""

        async def switched(host: Host) -> T:
            CANCELLED.set(switch.in_a_hurry)
            SWITCHES.set(None)
            with collecting_rarely():
                return await work(host)

        if (switches := SWITCHES.get()) is not None:
            switches.append(switch)
        if trio.lowlevel.in_trio_task():
            return await _in_place(switched, switch)
        host = Host(asyncio.get_running_loop())
        future = self._acquire().submit(lambda: switched(host))
        future.add_done_callback(self._release)
        done = asyncio.create_task(ended(future))
        try:
            while not future.done():
                await asyncio.wait([done], timeout=_WAKE)
            return future.result()
        except asyncio.CancelledError:
            switch.throw()
            # anyio, and so Starlette, cancels again at every await unless it is shielded from.
            with anyio.CancelScope(shield=True):
                # Until it begins it has no books to close, and may be stuck on a pipe or a server.
                await asyncio.wait([done], timeout=None if switch.begun else _TO_STOP_PREPARING)
            raise
        finally:
            done.cancel()

    def _acquire(self) -> Portal:
        with self._lock:
            if self._running is None:
                started: Future[tuple[Portal, Callable[[], object]]] = Future()
                thread = threading.Thread(
                    target=trio.run, args=(_serve, started), name="fanout-engine", daemon=True
                )
                thread.start()
                self._running = started.result()
            self._users += 1
            return self._running[0]

    def _release(self, _: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users and self._running is not None:
                self._running[1]()
                self._running = None


async def _in_place(work: Callable[[Host], Awaitable[T]], switch: Switch) -> T:
    """In a task of its own, since trio holds Ctrl-C back from one that waits for a thread."""
    results: list[T] = []

    async def attend() -> None:
        try:
            async with on_abort(switch.throw):
                results.append(await work(Host()))
        except FanoutError:
            await trio.lowlevel.checkpoint_if_cancelled()
            raise

    with ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(attend)
    return results[0]


async def _serve(started: Future[tuple[Portal, Callable[[], object]]]) -> None:
    stop, token = trio.Event(), trio.lowlevel.current_trio_token()
    async with open_portal() as portal:
        started.set_result((portal, lambda: soon(token, stop.set)))
        await stop.wait()
