"""Driving a run whose calls go out in batches: a sitting, a wait for its wave, another sitting.

Each sitting is a resume, so a process that waits and one that comes a day later do the same.
"""

from __future__ import annotations

from collections.abc import Callable

import trio

from fanout.gate.collector import Collector
from fanout.journal import RunLog, batches
from fanout.journal.batches import BatchState
from fanout.records.errors import Interrupted, Signalled, Stopped
from fanout.records.messages import Fault
from fanout.run.job import Job
from fanout.run.retries import ask_again

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 60  # seconds between looks at a batch
_HEED_EVERY = 0.1
_TO_CANCEL = 2


class Waves:
    """`asked_to_stop` says whether somebody has. Only a signal leaves the batches running."""

    def __init__(
        self,
        job: Job,
        log: RunLog,
        collector: Collector,
        asked_to_stop: Callable[[], Interrupted | None],
    ) -> None:
        self._job, self._log, self._pace = job, log, job.pace
        self._collector, self._asked_to_stop = collector, asked_to_stop
        self._known = len(batches.of_run(log.journal, log.run))

    async def begin(self, *, retry_excluded: bool, topped_up: bool) -> None:
        """Note what this process asks for. To take an ended run further asks for more waves."""
        if self._job.batched:
            await ask_again(self._log, excluded=retry_excluded, topped_up=topped_up)
        if self._known and self._status() in ("partial", "failed"):
            self._log.note("waves", "", self._known)
            await self._log.flush()

    def why_stopped(self) -> Stopped | None:
        """Why the next sitting should only close the run, if it should."""
        return self._collector.take_stop() or self._futile()

    async def worth_waiting_for(self) -> bool:
        """After a sitting that had a wave."""
        await self._log.flush()
        self._collector.take_stop()  # the sitting has ended on it
        if (status := self._status()) == "submitted":
            return bool(self._pace.wait or self._asked_to_stop())
        return status == "waiting"

    async def all_in(self) -> bool:
        """Wait for the open batches. If they are not all booked, the run is closed as it stands."""
        log, job, collector = self._log, self._job, self._collector
        if not batches.still_open(log.journal, log.run):
            return True
        log.open(job.settings, job.pace, job.budget)
        log.close("interrupted")  # which the journal calls "submitted" while a batch is out
        pause = max(self._pace.backoff, _SHORTEST_PAUSE)
        while (asked := self._asked_to_stop()) is None:
            if not (left := await collector.look()):
                return True
            trouble = collector.trouble
            hopeless = trouble is not None and trouble.fault in (Fault.FATAL, Fault.REJECTED)
            if hopeless or not self._pace.wait or all(e.state is BatchState.IN_DOUBT for e in left):
                log.close("waiting", trouble.message if trouble else None)
                return False
            with trio.move_on_after(pause):
                while not self._asked_to_stop():  # noqa: ASYNC110 (another process may ask)
                    await trio.sleep(_HEED_EVERY)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        if not isinstance(asked, Signalled):
            await cancel(log, collector)
        return False

    def _futile(self) -> Stopped | None:
        """Whether all of this process's latest tries at making a batch came to nothing."""
        tries = 1 + self._pace.retries
        made = batches.of_run(self._log.journal, self._log.run)[self._known :][-tries:]
        if sum(each["state"] == BatchState.FAILED for each in made) < tries:
            return None
        return Stopped(f"no batch could be made ({made[-1]['said']}); resume to try again")

    def _status(self) -> str:
        return str(self._log.journal.run(self._log.name)["status"])


async def cancel(log: RunLog, collector: Collector) -> None:
    """Have a run's batches cancelled, and book those that end within a moment."""
    until = trio.current_time() + _TO_CANCEL
    while (left := await collector.look(cancel=True)) and not collector.trouble:
        if trio.current_time() > until:
            break
        await trio.sleep(_TO_CANCEL / 5)
    error = collector.trouble.message if collector.trouble else None
    log.close("waiting" if left else "interrupted", error)
