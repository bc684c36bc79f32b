"""A load test's workers and its merge.

The built-in worker and merge will not do. They open with shared instructions so that a provider
can cache them, and they distrust a cut reply, which here is just a reply of the chosen size.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

import trio

from fanout.bench.figures import Recording
from fanout.bench.load import Arrivals, Level
from fanout.bench.prompts import FRAME, Prompt, unique
from fanout.bench.timing import Call, timed
from fanout.gate import Terms
from fanout.host import ungrouped
from fanout.records import tokens
from fanout.records.errors import Excluded, FanoutError, JournalError, Stopped
from fanout.records.fences import fence
from fanout.records.plan import Task
from fanout.workers import Context
from merge import Reason, Trusted, group

_MERGE = "Retell these stories as one."
_LARGEST_MERGE = 48_000  # tokens, as in the built-in merge
_TO_START_A_WORKER = 0.001  # seconds, generously


class Traffic:
    """One point's workers, each with one of the `prompts`.

    With `arrivals`, a worker waits until its call is due. As many wait or call as the level's
    concurrency, so a call is late only if that many are still in flight, or the client is slow.
    """

    def __init__(self, level: Level, prompts: Sequence[Prompt], arrivals: Arrivals | None) -> None:
        self._level, self._prompts, self._arrivals = level, prompts, arrivals
        self._schedule = arrivals.schedule(level.rate) if arrivals and level.rate else None
        self._calls: list[Call] = []
        self._stopped = trio.Event()
        self._began: tuple[float, float] | None = None
        self._start = self._ended = self._client_cpu = 0.0

    def tasks(self) -> list[Task]:
        return [
            Task(f"w{number}", f"{prompt.system}\n\n{prompt.text}".strip())
            for number, prompt in enumerate(self._prompts, 1)
        ]

    async def work(self, task: Task, context: Context) -> str:
        clock, cpu = self._began or self._begin()
        index, due = int(task.id[1:]) - 1, None
        if self._schedule is not None:
            due = self._start + self._schedule[index]
            with trio.move_on_at(due):
                await self._stopped.wait()
        try:
            with timed(self._calls, task.id, due):
                return await _ask(context, self._prompts[index])
        except (Stopped, JournalError):
            self._stopped.set()
            raise
        finally:
            self._ended = trio.current_time()
            if self._ended > clock:
                self._client_cpu = (time.process_time() - cpu) / (self._ended - clock)

    def recording(self) -> Recording:
        workers, end = self._level.workers, self._ended
        if self._arrivals and self._level.rate:
            workers = self._arrivals.counts(self._level.rate)[1]
            end = self._start + self._arrivals.duration
        return Recording(
            calls=self._calls,
            workers=workers,
            start=self._start,
            end=end,
            client_cpu=self._client_cpu,
        )

    def _begin(self) -> tuple[float, float]:
        self._start = trio.current_time()
        self._began = self._start, time.process_time()
        if self._arrivals is not None:
            self._start += self._level.concurrency * _TO_START_A_WORKER + self._arrivals.warm_up
        return self._began


async def merge(terms: Terms, cap: int, results: list[Trusted], context: Context) -> str:
    """A tree of calls that each fit the context."""
    room = min(terms.room(FRAME, cap), _LARGEST_MERGE)
    level = [trusted.result.text for trusted in results]
    while True:
        pieces = [fence("result", text) for text in level]
        groups = group([tokens.estimate(piece) for piece in pieces], room)
        if len(groups) == len(level) > 1:
            raise Excluded(Reason.FAILED, "two replies do not fit one call; ask for shorter")
        prompts = ["\n\n".join([*pieces[g.start : g.stop], _MERGE]) for g in groups]
        level = await _ask_all(context, prompts)
        if len(level) == 1:
            return level[0]


async def count(results: list[Trusted], context: Context) -> str:
    """In place of a merge, where the calls stand for users who have nothing in common."""
    return f"{len(results):,} replies"


async def _ask(context: Context, prompt: Prompt) -> str:
    try:
        return await context.ask(prompt.text, system=prompt.system)
    except Excluded as error:
        if error.reason is not Reason.TRUNCATED:
            raise
        return (error.output or "").strip() or "(cut before any text)"


async def _ask_all(context: Context, prompts: Sequence[str]) -> list[str]:
    """A failure is raised only at the end, since the other calls are paid for."""
    replies = [""] * len(prompts)
    failures: list[FanoutError] = []

    async def ask(index: int) -> None:
        try:
            replies[index] = await _ask(context, unique(prompts[index]))
        except FanoutError as error:
            failures.append(error)

    with ungrouped():
        async with trio.open_nursery() as nursery:
            for index in range(len(prompts)):
                nursery.start_soon(ask, index)
    if failures:
        raise failures[0]
    return replies
