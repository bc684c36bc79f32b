"""A run in the background: a stream of its events, ways to end it early, and its report."""

from __future__ import annotations

import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from decimal import Decimal
from typing import Generic

import anyio

from fanout.coordinator.engine import Switch
from fanout.coordinator.inputs import budget_of
from fanout.coordinator.options import Options, T, Watcher
from fanout.host import ungrouped
from fanout.models import Model, resolve
from fanout.records.errors import Interrupted
from fanout.records.events import Event
from fanout.views.report import Bill, Report
from merge import Coverage

_TO_BE_STORED = 5  # seconds


class Running(Generic[T]):
    """Iterate over it for the run's events. The iteration ends when the run does."""

    def __init__(self) -> None:
        self._switch = Switch()
        self._send, self._receive = anyio.create_memory_object_stream[Event](math.inf)
        self._ended = anyio.Event()
        self._outcome: Report[T] | Exception | None = None
        self._collected = False

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._receive

    def stop(self) -> None:
        """Start nothing more, and give the calls in flight a minute to finish.

        The report's status is "interrupted", and the run can be resumed. A run that is still
        reading its documents a few seconds later is not stored: the report's `run` is then empty.
        """
        self._switch.stop(Interrupted("the run was asked to stop"), patience=_TO_BE_STORED)

    def cancel(self) -> None:
        """As `stop`, but at once: the calls in flight are booked as uncertain."""
        self._switch.throw(patience=_TO_BE_STORED)

    async def report(self) -> Report[T]:
        """Wait for the run to end."""
        await self._ended.wait()
        self._collected = True
        if isinstance(self._outcome, Exception):
            raise self._outcome
        assert self._outcome is not None
        return self._outcome

    def _tell(self, event: Event) -> None:
        # A caller that is cancelled twice leaves before the run's last events.
        with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._send.send_nowait(event)

    async def _drive(self, run: Callable[[Watcher, Switch], Awaitable[Report[T]]]) -> None:
        with self._send:
            try:
                self._outcome = await run(self._tell, self._switch)
            except Exception as error:
                self._outcome = error
        self._ended.set()


@contextlib.asynccontextmanager
async def running(
    run: Callable[[Watcher, Switch], Awaitable[Report[T]]],
) -> AsyncIterator[Running[T]]:
    """Leaving the block waits for the run. Leaving it by an exception cancels the run first."""
    handle = Running[T]()
    failure: Exception | None = None
    with handle._receive, ungrouped():
        async with anyio.create_task_group() as group:
            group.start_soon(handle._drive, run)
            try:
                yield handle
            except Exception as error:
                handle._switch.throw()
                failure = error
    if failure is not None:
        raise failure
    if not handle._collected:
        await handle.report()


def never_begun(goal: str, model: Model | None, options: Options, why: Exception) -> Report:
    """The report of a run that was cancelled before it was stored."""
    budget, zero = budget_of(options), Decimal(0)
    cap = None if budget.limit is None else Decimal(budget.unit.exact(budget.limit))
    return Report(
        run="",
        status="interrupted",
        goal=goal,
        model=resolve(model or Model()).name,
        answer=None,
        value=None,
        unmerged=False,
        error=str(why),
        tasks=[],
        excluded=[],
        coverage=Coverage(),
        provenance=[],
        citations=[],
        claims=[],
        dropped_findings=0,
        invented_citations=0,
        cost=Bill(budget.unit.value, cap, zero, zero, zero, zero, zero, zero, {}, 0, 0, 0),
        coordination_share=0,
        wasted_share=0,
        pending=[],
        state=None,
        warnings=[],
        finish=None,
        projection=None,
    )
