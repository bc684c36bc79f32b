"""Calls that wait to leave together, as a wave of batches.

A worker whose call is put here halts. It is replayed when the reply is in the journal.
"""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import trio

from fanout.gate.calls import ModelCall
from fanout.gate.collector import BatchStanding, Collector
from fanout.gate.gate import Gate
from fanout.gate.steps import Attempt
from fanout.gate.terms import Terms
from fanout.journal import SqlRow, batches, calls, codec
from fanout.journal.batches import BatchState
from fanout.models.batches import BatchError, Line, connect_batches
from fanout.records.errors import Excluded, FanoutError, OutOfWaves, Stopped, Waiting
from fanout.records.messages import Failure, Fault
from fanout.records.settings import Pace
from fanout.records.spelling import either
from fanout.records.text import counted
from merge import Reason

if TYPE_CHECKING:
    from fanout.models.batches import Batches

T = TypeVar("T")

_RETRIED = (Fault.UNREACHABLE, Fault.RATE_LIMITED, Fault.TRANSIENT)


@dataclass(slots=True)
class _Pile:
    """One model's lines, each with its call's task, its output cap and its intent."""

    client: Batches
    lines: list[Line] = field(default_factory=list)
    calls: dict[str, tuple[str, int, tuple[Any, ...]]] = field(default_factory=dict)


class Outbox:
    def __init__(self, gate: Gate, pace: Pace, collector: Collector) -> None:
        log = gate.log
        self._gate, self._pace, self._collector = gate, pace, collector
        self._piles: dict[Terms, _Pile] = {}
        self._earlier = batches.of_run(log.journal, log.run)
        self._number = len(self._earlier)
        self._wave = 1 + max((each["wave"] for each in self._earlier), default=0)
        counted = self._earlier[log.notes("waves").get("", 0) :]
        self._waves = len({each["wave"] for each in counted if each["state"] == BatchState.ENDED})

    def __bool__(self) -> bool:
        return bool(self._piles)

    async def add(self, attempt: Attempt, call: ModelCall) -> NoReturn:
        """Hold a call's worst case, and halt its worker. Raises `Excluded` if it cannot be made."""
        failures = attempt.failures(call.key)
        if len(failures) > self._pace.retries:
            raise Excluded(Reason.FAILED, f"{failures[-1].message} ({len(failures)} tries)")
        if self._waves >= self._pace.max_waves:
            raise self._out_of_waves(attempt, failures)
        call.retry = len(failures)
        if any(each.fault is Fault.SCHEMA_REFUSED for each in failures):
            call.request = replace(call.request, schema=None)
        number, intent = await self._gate.begin(attempt, call)
        if call.terms not in self._piles:
            self._piles[call.terms] = _Pile(connect_batches(call.terms.endpoint))
        pile = self._piles[call.terms]
        # Nothing of the cache lasts to the next wave, and lines that run together all write.
        request = replace(call.as_sent, shared=0, common=0)
        pile.lines.append(pile.client.line(str(number), request, after=failures))
        pile.calls[str(number)] = attempt.task, call.cap, intent
        raise self._gate.halt(attempt, Waiting("its call is in a batch"))

    async def submit(self) -> None:
        """Raises `Stopped` if the run cannot go on. What was not sent was never journalled."""
        for terms, pile in self._piles.items():
            room = _room(self._earlier, terms)
            for lines in pile.client.split(pile.lines[:room]):
                if self._gate.heed() or not await self._send(terms, pile, lines):
                    break
        if (stopped := self._collector.stopped or self._gate.stopped) is not None:
            raise stopped

    def _out_of_waves(self, attempt: Attempt, failures: Sequence[Failure]) -> FanoutError:
        """A task that has had its chance is left out. To leave out the others could be all."""
        if failures or attempt.model is not None:
            return OutOfWaves(self._waves, failures[-1].message if failures else None)
        said = (
            f"there are tasks still to do after {counted(self._waves, 'wave')} of batches; resume "
            f"for as many again, or with a larger {either('max_waves')}"
        )
        return self._gate.stop(attempt, Stopped(said))

    async def _send(self, terms: Terms, pile: _Pile, lines: Sequence[Line]) -> bool:
        log, client = self._gate.log, pile.client
        try:
            submission = await self._tried(lambda: client.prepare(lines))
        except BatchError as error:
            raise Stopped(f"a batch could not be sent: {error}; resume to try again") from None
        self._number += 1
        ours = BatchStanding(self._number, len(lines), BatchState.CREATING)
        log.writer.write(
            batches.BEGIN,
            *(log.run, ours.number, self._wave, json.dumps(terms.endpoint.stored)),
            *(codec.dump(submission), ours.lines, time.time(), ours.state),
        )
        for line in lines:
            task, cap, intent = pile.calls[line.id]
            log.writer.write(calls.INTENT, *intent)
            log.writer.write(batches.JOIN, log.run, task, int(line.id), ours.number, cap)
        try:
            with self._gate.in_flight():
                await log.flush()
                batch = await self._tried(lambda: client.create(submission, lines))
        except BatchError as error:
            if error.failure.maybe_billed:
                self._collector.record(replace(ours, said=str(error), unseen_since=time.time()))
                return True
            self._collector.turn_down(ours, error.failure)
            with contextlib.suppress(BatchError):
                await client.discard(submission, None)
            return False
        self._collector.record(ours.as_seen(batch))
        return True

    async def _tried(self, request: Callable[[], Awaitable[T]]) -> T:
        """Again, as long as it has provably done nothing."""
        for retry in range(self._pace.retries):
            try:
                return await request()
            except BatchError as error:
                if error.failure.maybe_billed or error.failure.fault not in _RETRIED:
                    raise
                await trio.sleep(
                    min(error.failure.retry_after or self._pace.backoff * 2**retry, 60)
                )
        return await request()


def _room(earlier: Sequence[SqlRow], terms: Terms) -> int | None:
    """How many lines a wave may have, once the account's queue has been found full.

    It is what that wave got in, or else half of what was turned down.
    """
    own = [each for each in earlier if json.loads(each["model"])["name"] == terms.endpoint.name]
    full = [each for each in own if each["state"] == BatchState.NO_ROOM]
    if not full:
        return None
    wave = [each for each in own if each["wave"] == full[-1]["wave"]]
    taken = sum(each["lines"] for each in wave if each["state"] == BatchState.ENDED)
    return taken or full[-1]["lines"] // 2 or None
