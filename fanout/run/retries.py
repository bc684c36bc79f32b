"""Which of a run's excluded tasks a sitting takes up again."""

from __future__ import annotations

import time
from collections.abc import Container, Iterable

from fanout.journal import RunLog, effects, tasks
from fanout.records.tasks import TaskState
from fanout.run.scheduler import reopen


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
        if (log.notes("finish").get("") or {}).get("account"):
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
