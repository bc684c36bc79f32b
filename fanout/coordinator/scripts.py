"""Running a coroutine from a script, on an asyncio loop of its own, where its async tools run.

`asyncio.run` would wait for ever for a thread or a task that a timed-out tool has left stuck.
"""

from __future__ import annotations

import asyncio
import contextvars
import functools
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from fanout.host import CLEANUP, ended, exited, on_a_loop

T = TypeVar("T")

_MOST_THREADS = 32  # as in asyncio's own pool


def block_on(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run a coroutine to its end, also where a loop is already running, as in a notebook."""
    if not on_a_loop():
        return _run(start())
    result: Future[T] = Future()
    cancel: Future[Callable[[], object]] = Future()

    async def main() -> None:
        task = asyncio.current_task()
        assert task is not None
        cancel.set_result(lambda: task.get_loop().call_soon_threadsafe(task.cancel))
        try:
            result.set_result(await start())
        except BaseException as error:
            result.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(_run, main()), daemon=True).start()
    try:
        return result.result()
    except KeyboardInterrupt:
        if not result.done():
            cancel.result()()
            result.exception()
        raise


def _run(main: Coroutine[Any, Any, T]) -> T:
    runner = asyncio.Runner()
    loop = runner.get_loop()
    threads = _Threads(loop)
    loop.set_default_executor(threads)
    try:
        return runner.run(main)
    finally:
        busy, deadline = list(threads.awaited), time.monotonic() + CLEANUP
        if tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.wait(tasks, timeout=CLEANUP))
        wait(busy, timeout=deadline - time.monotonic())
        if all(task.done() for task in tasks):  # or it would wait for them again, without end
            runner.close()
        else:
            asyncio.set_event_loop(None)
            loop.close()


class _Threads(ThreadPoolExecutor):
    """For `asyncio.to_thread`. A thread that nobody awaits takes no place and holds up no exit."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        self._loop = loop
        self.awaited: set[Future[Any]] = set()
        self._places = asyncio.Semaphore(_MOST_THREADS)

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        call = self._call(functools.partial(function, *args, **kwargs))
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    async def _call(self, function: Callable[[], T]) -> T:
        result: Future[T] = Future()

        def work() -> None:
            try:
                result.set_result(function())
            except SystemExit as error:
                result.set_exception(exited(error))
            except BaseException as error:
                result.set_exception(error)

        async with self._places:
            threading.Thread(target=work, daemon=True).start()
            self.awaited.add(result)
            try:
                await ended(result)
            finally:
                self.awaited.remove(result)
        return result.result()
