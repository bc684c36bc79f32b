"""A batch: calls that are run later, at half price, and the controls that a test has over them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fanout.testing.calls import Call

State = Literal["running", "completed", "expired", "cancelled", "failed"]


class Result(NamedTuple):
    status: int
    body: object


@dataclass(slots=True)
class Line:
    """`call` is None for a request that could not be read. `result` is None until it is run."""

    id: str
    call: Call | None
    result: Result | None = None


class Batch:
    """Its lines are run in order, each through the provider's script, and billed as they are run.

    The controls can be used from any thread, and return when they are done. From a script, which
    runs on the provider's own loop, they take effect once it has returned.
    """

    def __init__(
        self, id: str, lines: list[Line], run: Callable[[Call], Awaitable[Result]]
    ) -> None:
        self.id = id
        self.lines = lines
        self.state: State = "running"
        self.error: str | None = None
        self.created = time.time()
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def calls(self) -> list[Call]:
        return [line.call for line in self.lines if line.call]

    def advance(self, lines: int) -> None:
        """Run this many more lines, and leave the batch running."""
        self._do(self._work(lines, "running"))

    def finish(self) -> None:
        """Run the rest."""
        self._do(self._work(len(self.lines), "completed"))

    def expire(self) -> None:
        """End it now. The lines that were not run are not billed."""
        self._do(self._work(0, "expired"))

    def cancel(self) -> None:
        self._do(self._work(0, "cancelled"))

    def fail(self, error: str = "token_limit_exceeded") -> None:
        """Turn the whole batch down with this code, as OpenAI can after it has taken one."""
        self.error = error
        self._do(self._work(0, "failed"))

    def _do(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            inside = asyncio.get_running_loop() is self._loop
        except RuntimeError:
            inside = False
        if inside:
            task = self._loop.create_task(work)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        else:
            asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _work(self, count: int, state: State) -> None:
        async with self._turn:
            if self.state != "running":
                return
            for line in [line for line in self.lines if line.result is None][:count]:
                assert line.call is not None
                line.result = await self._run(line.call)
            self.state = state
