"""Which of a run's excluded tasks a sitting takes up again."""

from __future__ import annotations

import time
from collections.abc import Container, Iterable

from fanout.journal import RunLog, effects, notes, tasks
from fanout.records.tasks import TRUSTED, TaskState
from merge import Reason

# These never ran, so there is nothing to retry; whether they can run now is simply decided again.
_NEVER_RAN = (Reason.UNFUNDED, Reason.BLOCKED)


async def ask_again(log: RunLog, *, excluded: bool, topped_up: bool) -> None:
    """For a run in waves. It comes first, since a batch that is out may delay the next sitting."""
    for name in _asked(excluded, topped_up):
        log.note("retry", name, time.time())
    await log.flush()


class Retries:
    """A run in `waves` may reach a task many sittings after a retry or a top-up was asked for.

    So there the request stands until the run ends, for the tasks that have not been judged since.
    """

    def __init__(self, log: RunLog, *, excluded: bool, topped_up: bool, waves: bool) -> None:
        self._log, self._waves = log, waves
        self._had: dict[str, Container[int]] = {
            name: tasks.excluded_since(log.journal, log.run, moment)
            for name, moment in log.notes("retry").items()
            if moment is not None
        }
        self._had |= dict.fromkeys(_asked(excluded, topped_up), ())
        # Whatever the account has now, raised or renewed, is a top-up for a run that it cut short.
        if (way := notes.way_to_finish(log.journal, log.run)) and way.account:
            self._had["topped_up"] = ()
        retrying = "excluded" in self._had
        self._cut_off = effects.attempts_cut_off(log.journal, log.run) if retrying else ()

    def reopen(self, states: Iterable[TaskState]) -> None:
        for state in states:
            due = {name for name, had in self._had.items() if state.position not in had}
            reopen(
                [state],
                retry_excluded="excluded" in due,
                topped_up="topped_up" in due,
                cut_off=self._cut_off,
            )

    def end(self) -> None:
        for name in self._had if self._waves else ():
            self._log.note("retry", name, None)


def _asked(excluded: bool, topped_up: bool) -> list[str]:
    return ["excluded"] * excluded + ["topped_up"] * topped_up


def needs_retry(state: TaskState) -> bool:
    ran = state.verdict not in (None, TRUSTED, Reason.UNREADABLE, *_NEVER_RAN)
    return ran and state.same_as is None


def reopen(
    states: Iterable[TaskState],
    *,
    retry_excluded: bool,
    topped_up: bool,
    cut_off: Container[tuple[str, int]] = (),
) -> None:
    """Clear the verdicts of tasks that should run. A retry is an attempt with a fresh history.

    An attempt that the deadline `cut_off` inside an action goes on instead, from that very call.
    So does one that ran out of money, after a top-up.
    """
    for state in states:
        if not needs_retry(state):
            if state.verdict not in (None, TRUSTED, Reason.UNREADABLE):
                state.reopen()
        elif retry_excluded:
            if state.verdict == Reason.TIMED_OUT and (state.id, state.attempt) in cut_off:
                state.end(None, None)
            else:
                state.retry()
        elif topped_up and state.verdict == Reason.OVER_BUDGET:
            state.reopen()
