"""What `run` and `resume` share: progress while it goes, then the report and the exit status."""

from __future__ import annotations

import argparse
import contextlib
import signal
import threading
from collections.abc import Callable, Sequence

from fanout.cli.output import command, money, print_report, say, step_lines
from fanout.cli.progress import Progress
from fanout.coordinator.options import Watcher
from fanout.host import CANCELLED
from fanout.journal import Journal, SqlRow, effects
from fanout.records.errors import FanoutError, JournalError
from fanout.records.text import line
from fanout.views.bills import Tally
from fanout.views.next_steps import steps_to_go_on
from fanout.views.report import Report

SUBMITTED = 5
_EXIT = {"complete": 0, "partial": 3, "waiting": 4, "submitted": SUBMITTED, "interrupted": 130}


def drive(args: argparse.Namespace, go: Callable[[Sequence[Watcher]], Report]) -> int:
    progress = Progress()
    watchers: list[Watcher] = [progress]
    if args.otel:
        from fanout.views.spans import Spans

        watchers.append(Spans())
    _stop_on_termination()
    try:
        with progress:
            report = go(watchers)
    except KeyboardInterrupt:
        if progress.run is not None:
            with contextlib.suppress(OSError):  # after a hangup there is no terminal to tell
                say_standing(args, progress.run, "Interrupted.")
        raise
    except JournalError as error:
        error.mid_run = progress.started
        raise
    print_report(report, args, already_said=progress.warnings)
    return _EXIT.get(report.status, 1)


def say_standing(args: argparse.Namespace, run: str, lead: str) -> None:
    """What a run has spent, and what to do next.

    It is from the journal, since the last events may never have been delivered.
    """
    waits, told = CANCELLED.set(lambda: True), None
    try:
        with contextlib.suppress(FanoutError), Journal(args.journal) as journal:
            told = _standing(args, journal, journal.run(run))
    finally:
        CANCELLED.reset(waits)
    first, *rest = told or [f"To carry on: {command(args, 'resume', run)}"]
    say("\n".join([line(f"{lead} {first}"), *rest]))


def _standing(args: argparse.Namespace, journal: Journal, run: SqlRow) -> list[str] | None:
    if run["status"] == "running":  # its books could not be closed
        return None
    bill = Tally(journal, run).bill()
    total, uncertain = (money(amount, bill.unit) for amount in (bill.total, bill.uncertain))
    steps = step_lines(steps_to_go_on(journal, run), effects.pending(journal, run["id"]))
    ended = line(f"It had ended as {run['status']}: {command(args, 'show', run['name'])}")
    return [f"Spent {total}, of which {uncertain} is uncertain.", *(list(steps) or [ended])]


def _stop_on_termination() -> None:
    """As on Ctrl-C, even where that is ignored, as it is in a script's background jobs."""
    if threading.current_thread() is threading.main_thread():
        for number in signal.Signals:
            if number.name in ("SIGTERM", "SIGHUP") and callable(signal.getsignal(number)):
                signal.signal(number, signal.default_int_handler)
