"""Running a coroutine from a script, on an asyncio loop of its own, where its async tools run.

`asyncio.run` would wait for ever for a thread or a task that a timed-out tool has left stuck.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Generic, TypeVar

from fanout.coordinator.engine import SWITCHES, Switch
from fanout.host import CLEANUP, ended, exited, on_a_loop
from fanout.records.errors import Signalled

T = TypeVar("T")

_MOST_THREADS = 32  # as in asyncio's own pool
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_ECHO = 0.02  # seconds; `timeout` and its like send one signal twice, to a process and its group


def block_on(start: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run a coroutine to its end, also where a loop is already running, as in a notebook.

    The first Ctrl-C stops its run and the second cancels it. It is raised when the run has ended.
    """
    script = _Script(start)
    if not on_a_loop():
        with _signals_put_off(script.interrupt):
            return _run(script.main())
    result: Future[T] = Future()

    async def main() -> None:
        try:
            result.set_result(await script.main())
        except BaseException as error:
            result.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(_run, main()), daemon=True).start()
    try:
        return result.result()
    except KeyboardInterrupt:
        while not result.done() and script.interrupt():
            with contextlib.suppress(KeyboardInterrupt):
                result.exception()
        raise


class _Script(Generic[T]):
    def __init__(self, start: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._start = start
        self._switches: list[Switch] = []
        self._task: asyncio.Task[Any] | None = None
        self._stopped = self._cancelled = False

    async def main(self) -> T:
        self._task = asyncio.current_task()
        if self._cancelled:
            raise asyncio.CancelledError
        SWITCHES.set(self._switches)
        return await self._start()

    def interrupt(self) -> bool:
        """Stop, or else cancel. False if both have been tried, and all that is left is to leave."""
        if self._cancelled:
            return False
        if not self._stopped and self._switches and self._switches[-1].begun:
            self._stopped = True
            self._switches[-1].stop(Signalled("the run was interrupted"))
            return True
        self._cancelled = True
        if self._task is not None and not self._task.done():
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        return True


@contextlib.contextmanager
def _signals_put_off(heard: Callable[[], bool]) -> Iterator[None]:
    """Signals that would end the program take effect after the block, or once `heard` refuses.

    One that the program ignores, or handles in its own way, is left alone.
    """
    ending = (signal.SIG_DFL, signal.default_int_handler)
    numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    usual = {n: handler for n in numbers if (handler := signal.getsignal(n)) in ending}
    process, due, last = os.getpid(), list[int](), -math.inf

    def give_back() -> None:
        for number, handler in usual.items():
            if signal.getsignal(number) is handle:
                signal.signal(number, handler)
        if due:
            signal.raise_signal(due.pop())

    def handle(number: int, _: object) -> None:
        nonlocal last
        due[:] = [number]
        echo, last = time.monotonic() - last < _ECHO, time.monotonic()
        if os.getpid() != process or not (echo or heard()):  # a forked child has no run to stop
            give_back()

    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        give_back()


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
