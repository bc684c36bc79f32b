"""Finishing the calls that went out in batches, in whichever process comes to it.

No ledger is needed. Their holds are in the journal, and a run is not driven while it has any.
"""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from budgets import Unit
from fanout.gate.calls import SMALLEST_WAVE, Response, all_rejected, outcome_of
from fanout.gate.steps import Outcome, journal_outcome
from fanout.journal import RunLog, SqlRow, batches, calls, codec
from fanout.journal.batches import BatchState
from fanout.models import Endpoint, Model, resolve
from fanout.models.batches import (
    Batch,
    BatchError,
    Incomplete,
    InDoubt,
    NeverCreated,
    Submission,
    connect_batches,
)
from fanout.records.errors import Stopped
from fanout.records.events import Events
from fanout.records.messages import Failure, Fault

_LINES_A_COMMIT = 1000
_GONE = (404, 410)


@dataclass(frozen=True, slots=True)
class BatchStanding:
    """What is known of a batch. `said` is the provider's word for it, or what went wrong."""

    number: int
    lines: int
    state: BatchState
    id: str | None = None
    said: str = ""
    done: int = 0
    unseen_since: float | None = None

    @classmethod
    def of(cls, row: SqlRow) -> BatchStanding:
        seen = (row[name] for name in ("id", "said", "done", "unseen_since"))
        return cls(row["number"], row["lines"], BatchState(row["state"]), *seen)

    def as_seen(self, batch: Batch) -> BatchStanding:
        done = batch.succeeded + batch.failed
        return BatchStanding(self.number, self.lines, BatchState.OUT, batch.id, batch.state, done)


class Collector:
    """`endpoints` are the job's, which may have keys that no journal keeps.

    `stopped` is why the run cannot go on once its batches are in, and `trouble` why the last look
    at one failed.
    """

    def __init__(
        self, log: RunLog, unit: Unit, events: Events, endpoints: Iterable[Endpoint] = ()
    ) -> None:
        self.stopped: Stopped | None = None
        self.trouble: Failure | None = None
        self._log, self._unit, self._events = log, unit, events
        self._seen_running: set[int] = set()
        self._endpoints = [each for each in endpoints if each.tier == "batch"]

    async def look(self, *, cancel: bool = False) -> list[BatchStanding]:
        """Book every batch that has ended. Returns those that are still open."""
        log, self.trouble = self._log, None
        await log.flush()
        for row in batches.still_open(log.journal, log.run):
            try:
                await self._look_at(row, cancel=cancel)
            except BatchError as error:
                self.trouble = error.failure
                await log.flush()
                now = BatchStanding.of(batches.of_run(log.journal, log.run)[row["number"] - 1])
                gone = now.id is not None and error.failure.status in _GONE
                state = BatchState.IN_DOUBT if gone or isinstance(error, Incomplete) else now.state
                self.record(replace(now, state=state, said=error.failure.message))
            await log.flush()
        return [BatchStanding.of(row) for row in batches.still_open(log.journal, log.run)]

    def take_stop(self) -> Stopped | None:
        """Why the run was `stopped`, which then counts as dealt with."""
        stopped, self.stopped = self.stopped, None
        return stopped

    def record(self, batch: BatchStanding) -> None:
        log = self._log
        seen = (batch.state, batch.id, batch.said, batch.done, batch.unseen_since)
        log.writer.write(batches.SEEN, log.run, batch.number, *seen)
        if self._events:
            spent = calls.spent_by_run(log.journal, log.run)
            self._events.emit(
                "batch",
                batch=f"b{batch.number}",
                state=batch.state.value,
                said=batch.said,
                calls=batch.lines,
                done=batch.done,
                spent=self._unit.exact(spent.total),
            )

    def turn_down(self, batch: BatchStanding, failure: Failure) -> None:
        """End a batch of which no more was run. If the queue is full, a smaller one is tried."""
        full = failure.fault is Fault.RATE_LIMITED
        self._void(batches.lines_out(self._log.journal, self._log.run, batch.number), failure)
        self.record(
            replace(
                batch, state=BatchState.NO_ROOM if full else BatchState.FAILED, said=failure.message
            )
        )
        if not full or batch.lines == 1:
            then = "resume when the account's other batches have ended" if full else "then resume"
            self._stop(Stopped(f"a batch was not accepted: {failure.message}; {then}"))

    async def _look_at(self, row: SqlRow, *, cancel: bool) -> None:
        endpoint, ours = self._endpoint(json.loads(row["model"])), BatchStanding.of(row)
        client, submission = connect_batches(endpoint), codec.load(Submission, row["submission"])
        # Whoever tried to create it has ended or given up, since this process has the run.
        since = ours.unseen_since or time.time()
        if ours.id is not None:
            found: Batch | NeverCreated | InDoubt = await client.poll(ours.id)
        else:
            known = [each["id"] for each in batches.of_run(self._log.journal, self._log.run)]
            found = await client.find(submission, quiet_for=time.time() - since, known=known)
        if isinstance(found, InDoubt):
            state = BatchState.CREATING if found.passing else BatchState.IN_DOUBT
            maybe = f" (it may be {' or '.join(found.candidates)})" if found.candidates else ""
            self.record(replace(ours, state=state, said=found.reason + maybe, unseen_since=since))
            return
        if isinstance(found, NeverCreated):
            never = Failure(Fault.NOT_RUN, "its batch never reached the provider")
            self._void(batches.lines_out(self._log.journal, self._log.run, ours.number), never)
            self.record(replace(ours, state=BatchState.FAILED, said=never.message))
        else:
            if cancel and not (found.ended or found.cancelled):
                found = await client.cancel(found.id)
            self.record(ours := ours.as_seen(found))
            if not found.cancelled:
                self._seen_running.add(ours.number)
            elif ours.number in self._seen_running:
                self._stop(Stopped(f"somebody cancelled {found.id}; resume to send the rest again"))
            if not found.ended:
                return
            try:
                await self._collect(ours, found, endpoint)
            except Incomplete:  # once may be the network's doing
                await self._log.flush()
                await self._collect(ours, found, endpoint)
        await self._log.flush()
        with contextlib.suppress(BatchError):  # what is left there expires by itself
            await client.discard(submission, None if isinstance(found, NeverCreated) else found)

    def _endpoint(self, stored: dict[str, Any]) -> Endpoint:
        """The job's own if it has one of that name, even at an address that was mended since."""
        named = [each for each in self._endpoints if each.name == stored["name"]]
        named.sort(key=lambda each: each.stored != stored)
        return named[0] if named else resolve(Model.restore(stored))

    async def _collect(self, ours: BatchStanding, batch: Batch, endpoint: Endpoint) -> None:
        """Each line is booked once: a process that starts this again finds only the rest."""
        log, rejected = self._log, []
        lines = {str(e["number"]): e for e in batches.lines_out(log.journal, log.run, ours.number)}
        async with aclosing(connect_batches(endpoint).results(batch)) as results:
            async for id, got in results:
                if (line := lines.pop(id, None)) is None:
                    continue
                outcome = outcome_of(got, line["cap"], endpoint, self._unit)
                if isinstance(got, Failure) and got.fault is Fault.REJECTED:
                    rejected.append((line, got, outcome))
                    continue
                if isinstance(got, Failure) and got.fault is Fault.FATAL:
                    self._stop(Stopped(got.message))
                self._book(line, outcome)
                if not len(lines) % _LINES_A_COMMIT:
                    await log.flush()
        await log.flush()
        if batch.failure is not None and not rejected:
            self.turn_down(ours, batch.failure)
            return
        # As with live calls, only a wave of new ones shows that the fault is not the tasks' own.
        new = sum(not line["retry"] for line, _, _ in rejected)
        if not batch.succeeded and new >= SMALLEST_WAVE:
            self._stop(all_rejected(rejected[0][1]))
        for line, _, outcome in rejected:
            outcome.result = None if self.stopped else codec.dump(outcome.value)
            self._book(line, outcome)
        self._void(lines.values(), Failure(Fault.NOT_RUN, "its batch ended without it"))
        state = BatchState.FAILED if self.stopped and not batch.succeeded else BatchState.ENDED
        self.record(replace(ours, state=BatchState.CANCELLED if batch.cancelled else state))

    def _void(self, lines: Iterable[SqlRow], why: Failure) -> None:
        for line in lines:
            never = Outcome(Response(0), Fault.NOT_RUN, 0, barren=True, error=why.message)
            self._book(line, never)

    def _book(self, line: SqlRow, outcome: Outcome[Response]) -> None:
        holds = line["hold"], line["hold_usd"]
        journal_outcome(self._log, line["task"], line["number"], outcome, *holds, seconds=None)

    def _stop(self, why: Stopped) -> None:
        self.stopped = self.stopped or why
