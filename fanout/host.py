"""The border between the engine, which runs on trio, and users' code, which may not.

`Host` carries calls out to the user's own event loop, and `Portal` carries their calls back in.
Context variables travel both ways.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import math
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from typing import Any, TypeVar

import trio

from fanout.records.errors import FanoutError

T = TypeVar("T")

CLEANUP = 5  # seconds that a cancelled function of the user's gets for its `finally` blocks

CANCELLED = contextvars.ContextVar[Callable[[], bool]]("cancelled", default=lambda: False)
"""Tells code that blocks, which no cancel scope reaches, whether its run has been cancelled."""


class Host:
    """Where users' code runs: on their asyncio `loop` or, without one, right here on trio."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop
        # The run's concurrency bounds these threads; a hung one must not use up a shared limit.
        self._threads = trio.CapacityLimiter(math.inf)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call any function of the user's: an async one on their loop, a sync one in a thread."""
        if inspect.iscoroutinefunction(function):
            return await self.run(lambda: function(*args))
        # In a list, since trio refuses a coroutine, which a lambda or a decorator may hand back.
        [result] = await trio.to_thread.run_sync(
            lambda: [function(*args)], abandon_on_cancel=True, limiter=self._threads
        )
        return await self.run(lambda: result) if inspect.isawaitable(result) else result

    async def run(self, start: Callable[[], Awaitable[T]]) -> T:
        """Await `start()` on the user's loop. Cancelling this cancels it there, and waits."""
        loop = self._loop
        if loop is None:
            return await start()
        done, token = trio.Event(), trio.lowlevel.current_trio_token()
        task: asyncio.Task[T]

        async def there() -> T:
            try:
                return await start()
            except SystemExit as error:
                raise exited(error) from error

        def begin() -> None:
            nonlocal task
            task = loop.create_task(there())
            task.add_done_callback(lambda _: soon(token, done.set))

        loop.call_soon_threadsafe(begin)
        try:
            await done.wait()
        except trio.Cancelled:
            with contextlib.suppress(RuntimeError), trio.move_on_after(CLEANUP, shield=True):
                loop.call_soon_threadsafe(lambda: task.cancel())  # raises if the loop has closed
                await done.wait()
            raise
        if task.cancelled():
            raise CancelledError  # the kind that is an Exception, and so fails only its own task
        return task.result()


class Portal:
    """A way into the engine from any loop or thread. Its calls are children of `nursery`."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._token = trio.lowlevel.current_trio_token()
        self._thread = threading.get_ident()

    async def call(self, start: Callable[[], Awaitable[T]]) -> T:
        if threading.get_ident() != self._thread:
            return await result_of(self.submit(start))
        if self._nursery.cancel_scope.cancel_called:
            await trio.lowlevel.checkpoint_if_cancelled()
            raise _closed()
        return await start()

    def submit(self, start: Callable[[], Awaitable[T]]) -> Future[T]:
        """Begin a call from another thread. Cancelling the future cancels the call."""
        future: Future[T] = Future()
        context = contextvars.copy_context()

        def spawn() -> None:
            try:
                context.run(self._nursery.start_soon, self._serve, start, future)
            except RuntimeError:
                _fail(future, _closed())

        if not soon(self._token, spawn):
            _fail(future, _closed())
        return future

    def fail(self, error: Exception) -> None:
        """From the engine: cancel the portal's block, and have it raise this."""

        async def end() -> None:
            raise error

        self._nursery.start_soon(end)

    async def _serve(self, start: Callable[[], Awaitable[T]], future: Future[T]) -> None:
        with trio.CancelScope() as scope:
            future.add_done_callback(lambda _: soon(self._token, scope.cancel))
            try:
                result = await start()
            except Exception as error:
                _fail(future, error)
            except BaseException:
                _fail(future, _closed())
                raise
            else:
                with contextlib.suppress(InvalidStateError):
                    future.set_result(result)


@contextlib.asynccontextmanager
async def open_portal() -> AsyncIterator[Portal]:
    """A portal for the length of a block. Calls that are left over are cancelled with it."""
    with ungrouped():
        async with trio.open_nursery() as nursery:
            yield Portal(nursery)
            nursery.cancel_scope.cancel()


async def result_of(future: Future[T]) -> T:
    """Await another thread's work, under trio or asyncio. Cancelling this cancels it."""
    if not trio.lowlevel.in_trio_task():
        return await asyncio.wrap_future(future)
    done, token = trio.Event(), trio.lowlevel.current_trio_token()
    future.add_done_callback(lambda _: soon(token, done.set))
    try:
        await done.wait()
    finally:
        future.cancel()
    return future.result()


async def ended(future: Future[Any]) -> None:
    """On asyncio, wait for another thread's work, which may outlast the wait and the loop."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    await done.wait()


def exited(error: SystemExit) -> Exception:
    """What to raise in its place, since asyncio would end the user's whole loop with it."""
    return RuntimeError(f"it called sys.exit({error.code!r})")


async def aside(function: Callable[..., T], *args: Any) -> T:
    """Slow work that does not await, kept off the loop that other runs share."""
    return await trio.to_thread.run_sync(function, *args)


@contextlib.asynccontextmanager
async def closing_aside(opened: contextlib.ExitStack) -> AsyncIterator[None]:
    """Close `opened` after the block, in a thread: ending a process can take seconds."""
    try:
        yield
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(opened.close)


@contextlib.asynccontextmanager
async def on_abort(function: Callable[[], object]) -> AsyncIterator[None]:
    """Call `function` once the block fails or is cancelled, however long it then takes to end."""
    ended = trio.Event()

    async def watch() -> None:
        try:
            await ended.wait()
        finally:
            if not ended.is_set():
                function()

    with ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            yield
            ended.set()


@contextlib.contextmanager
def ungrouped() -> Iterator[None]:
    """Raise the first error in an exception group as itself, so that callers can catch it."""
    try:
        yield
    except BaseExceptionGroup as group:
        _, error = group.split(trio.Cancelled)
        if error is None:
            raise
        first: BaseException = error
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__


def on_a_loop() -> bool:
    """Whether this thread runs an event loop, which a blocking call would hold up."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return trio.lowlevel.in_trio_run()
    return True


def soon(token: trio.lowlevel.TrioToken, function: Callable[[], object]) -> bool:
    """Have the engine call `function`, from any thread, in order. False if the engine is gone."""
    try:
        token.run_sync_soon(function)
    except trio.RunFinishedError:
        return False
    return True


def _fail(future: Future[T], error: BaseException) -> None:
    with contextlib.suppress(InvalidStateError):
        future.set_exception(error)


def _closed() -> FanoutError:
    return FanoutError("this context has ended; use it only until your function returns")
