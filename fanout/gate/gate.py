"""The one gate. Every step that costs money or has an effect goes through `Gate.step`."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import trio

from budgets import Hold, Ledger, Share, Unit
from fanout.gate.draws import Draw
from fanout.gate.exposure import Exposure
from fanout.gate.steps import Attempt, Outcome, Step, journal_outcome
from fanout.gate.waiters import Waiters, Want
from fanout.journal import RunLog, calls, effects
from fanout.records.errors import Excluded, FanoutError, Interrupted, JournalError, Stopped
from fanout.records.events import Events
from fanout.records.settings import TO_STOP
from merge import Reason

T = TypeVar("T")

_LOOK_EVERY = 0.1  # seconds
_TO_JUDGE = 1  # seconds, for workers to give their verdicts on the last replies


class Gate:
    """`spare` says how much of the money that no share owns may replace lost holds.

    `asked_to_stop` is consulted before every step leaves, so none leaves after a request. In a run
    on an account, its `draw` must cover each hold too.
    """

    def __init__(
        self,
        log: RunLog,
        ledger: Ledger,
        unit: Unit,
        events: Events,
        spare: Callable[[], int],
        exposure: Exposure,
        asked_to_stop: Callable[[], Interrupted | None],
        draw: Draw | None = None,
    ) -> None:
        self.log = log
        self.waiters = Waiters()
        self.stopped: FanoutError | None = None
        self.interrupted: Interrupted | None = None
        self.unit = unit
        self.wave = math.inf
        self._ledger = ledger
        self._events = events
        self._spare = spare
        self._exposure = exposure
        self._asked_to_stop = asked_to_stop
        self._draw = draw
        self._in_flight = 0
        self._released: dict[Share, trio.Event] = {}
        self._waits: set[trio.CancelScope] = set()
        last = max(each.last_number(log.journal, log.run) for each in (calls, effects))
        self.numbers = itertools.count(last + 1)

    @property
    def lost(self) -> int:
        """What the run has booked for calls of unknown cost."""
        return self._ledger.uncertain

    def attempt(
        self, stage: str, task: str, number: int, share: Share, *, worker: bool, new: bool
    ) -> Attempt:
        """One that is not `new` replays what the journal holds."""
        log = self.log
        past = () if new else calls.of_attempt(log.journal, log.run, task, number, worker)
        return Attempt(stage, task, number, share, worker=worker, past=past)

    def expect(self, wave: float) -> None:
        """Be told how many new calls must fail in a row to show that a provider is down."""
        self.wave = wave

    def stop(self, attempt: Attempt, error: FanoutError) -> FanoutError:
        """Let nothing more leave. Calls in flight are paid for, so they are left to finish."""
        stopped = self.close(error)
        attempt.halt_with(stopped)
        return type(stopped)(*stopped.args)

    async def wind_down(self) -> None:
        """Return once the run has been asked to stop, and nothing more is worth waiting for."""
        while not self.heed():  # noqa: ASYNC110 (another process may ask)
            await trio.sleep(_LOOK_EVERY)
        with trio.move_on_after(TO_STOP):
            while self._in_flight:  # noqa: ASYNC110
                await trio.sleep(_LOOK_EVERY)
            await trio.sleep(_TO_JUDGE)

    @contextlib.contextmanager
    def unless_stopped(self, attempt: Attempt) -> Iterator[None]:
        """Around a wait to send. If the run stops, the wait is cut short by that error."""
        self.require_running(attempt)
        with trio.CancelScope() as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.remove(wait)
        if wait.cancelled_caught:
            self.require_running(attempt)

    async def step(self, attempt: Attempt, step: Step[T]) -> T:
        """Look up, hold, journal, send, settle, journal."""
        if (result := attempt.recall(step.key)) is not None:
            return step.revive(result)
        hold, hold_usd, day = await self._hold(attempt, step)
        exposed = 0
        try:
            with self.unless_stopped(attempt):
                if not step.waits_for_others:
                    await self._exposure.add(hold.amount)
                    exposed = hold.amount
                await step.enter()
        except BaseException:
            self._end(hold, 0, exposed)
            raise
        number, began = next(self.numbers), None
        outcome: Outcome[Any] = Outcome(None, "interrupted", cost=0)
        intent = self._intent(attempt, step, number, hold.amount, hold_usd, day)
        self.log.writer.write(calls.INTENT, *intent)
        try:
            await self.log.flush()
            self.heed()
            self.require_running(attempt)
            self._announce("call_started", attempt, step, number)
            outcome = Outcome(None, "interrupted", cost=None, barren=True)
            began = time.monotonic()
            with self.in_flight():
                sent = outcome = await step.send()
            return sent.value
        except (Stopped, JournalError) as error:
            raise self.stop(attempt, error) from None
        finally:
            self._end(hold, outcome.cost, exposed)
            seconds = None if began is None else time.monotonic() - began
            self._journal_outcome(attempt, step, number, outcome, hold.amount, hold_usd, seconds)
            step.leave()

    async def begin(self, attempt: Attempt, step: Step[T]) -> tuple[int, tuple[Any, ...]]:
        """Hold for a step that a later sitting finishes. Returns its number and its intent.

        It is outside the limit on money in flight, since a crash does not lose its hold.
        """
        hold, hold_usd, day = await self._hold(attempt, step)
        number = next(self.numbers)
        return number, self._intent(attempt, step, number, hold.amount, hold_usd, day)

    def halt(self, attempt: Attempt, error: FanoutError) -> FanoutError:
        """End an attempt whose holds stay open, and with it any step that waits for them."""
        attempt.halt_with(error)
        self._wake(attempt.share)
        return error

    @contextlib.contextmanager
    def in_flight(self) -> Iterator[None]:
        """Around what a run that is stopping waits for."""
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    def require_running(self, attempt: Attempt) -> None:
        if self.stopped is not None:
            raise self.stop(attempt, self.stopped)

    def heed(self) -> bool:
        """Whether the run has been asked to stop."""
        if self.interrupted is None and (request := self._asked_to_stop()) is not None:
            self.interrupted = request
            self.close(request)
            self._events.emit("stopping", calls=self._in_flight, seconds=TO_STOP)
        return self.interrupted is not None

    def close(self, error: FanoutError) -> FanoutError:
        self.stopped = self.stopped or error
        self.waiters.poke()
        for wait in self._waits:
            wait.cancel()
        return self.stopped

    async def _hold(self, attempt: Attempt, step: Step[T]) -> tuple[Hold, int, str | None]:
        """The hold, it in dollars, and the day in which an account counts it."""
        ledger, share = self._ledger, attempt.share
        # The spender's other calls will hand back most of their holds; timing must not decide.
        while ledger.spendable(share) < step.worst and share.held:
            attempt.raise_halt()
            await self._released.setdefault(share, trio.Event()).wait()
        if ledger.spendable(share) < step.worst and share.uncertain > share.replaced:
            await self._replace_losses(attempt, step)
        self.require_running(attempt)  # an outage eats holds, and that is no task's fault
        money, day = ledger.spendable(share), None
        if self._draw is not None and money >= step.least:
            with self.unless_stopped(attempt):
                covered, day = await self._draw.cover(share, step.worst, step.least)
            if covered < step.least:
                raise Excluded(Reason.OVER_BUDGET, self._draw.ran_out)
            money = min(covered, ledger.spendable(share))
        if money < step.least:
            show = self.unit.show
            note = f"its next call could cost {show(step.least)}, "
            note += f"and {show(money)} of its share is left"
            if share.uncertain:
                note += f" after {show(share.uncertain)} was lost to calls of unknown cost"
            raise Excluded(Reason.OVER_BUDGET, note)
        amount, usd = step.fit(money)
        return ledger.hold(share, amount), usd, day

    async def _replace_losses(self, attempt: Attempt, step: Step[T]) -> None:
        share = attempt.share

        def replace(wanted: int) -> bool:
            lost, spare = share.uncertain - share.replaced, self._spare()
            if enough := spare >= min(lost, wanted - share.balance):
                self._ledger.replace(share, min(lost, spare))
            return enough

        # It takes the money in the same moment that it sees it, or the next task would get it.
        if attempt.worker and step.patient:
            await self.waiters.wait(attempt.task, lambda: replace(step.worst), Want.MONEY)
        replace(step.least)

    def _end(self, hold: Hold, cost: int | None, exposed: int) -> None:
        self._exposure.remove(exposed)
        if cost is None:
            self._ledger.lose(hold)
        else:
            self._ledger.settle(hold, cost)
        self._wake(hold.share)

    def _wake(self, share: Share) -> None:
        if (released := self._released.pop(share, None)) is not None:
            released.set()

    def _intent(
        self, attempt: Attempt, step: Step[T], number: int, hold: int, usd: int, day: str | None
    ) -> tuple[Any, ...]:
        return (
            *(self.log.run, number, attempt.task, attempt.number, step.parent, step.key),
            *(step.role, step.kind, step.name, step.effect, step.retry, step.continuation),
            *(hold, usd, time.time(), attempt.stage, day, step.details(False).get("provider")),
        )

    def _journal_outcome(
        self,
        attempt: Attempt,
        step: Step[T],
        number: int,
        outcome: Outcome[T],
        hold: int,
        hold_usd: int,
        seconds: float | None,
    ) -> None:
        cost = journal_outcome(self.log, attempt.task, number, outcome, hold, hold_usd, seconds)
        if self._events and seconds is not None:
            content = {"result": outcome.result} if self._events.content else {}
            self._announce(
                "call_finished",
                attempt,
                step,
                number,
                outcome=outcome.label,
                error=outcome.error,
                status=outcome.status,
                seconds=seconds,
                usage=outcome.usage and dataclasses.asdict(outcome.usage),
                cost=self.unit.exact(cost),
                spent=self.unit.exact(self._ledger.spent),
                **content,
            )

    def _announce(
        self, event: str, attempt: Attempt, step: Step[T], number: int, **more: Any
    ) -> None:
        if self._events:
            self._events.emit(
                event,
                call=f"c{number}",
                task=attempt.task if attempt.worker else None,
                stage=attempt.stage,
                role=step.role,
                kind=step.kind,
                name=step.name,
                **step.details(self._events.content),
                **more,
            )
