"""What `run` and `resume` share: progress while it goes, then the report and the exit status."""

from __future__ import annotations

import argparse
import contextlib
import signal
import threading
from collections.abc import Callable, Sequence

from fanout.cli.output import command, money, print_report, say
from fanout.cli.progress import Progress
from fanout.coordinator.options import Watcher
from fanout.host import CANCELLED
from fanout.journal import Journal
from fanout.records.errors import FanoutError, JournalError
from fanout.records.text import line
from fanout.views.bills import Tally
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
                say(line(f"Interrupted.{standing(args, progress.run)}"))
        raise
    except JournalError as error:
        error.mid_run = progress.started
        raise
    print_report(report, args, already_said=progress.warnings)
    return _EXIT.get(report.status, 1)


def standing(args: argparse.Namespace, run: str) -> str:
    """What a run has spent, and what to do next.

    It is from the journal, since the last events may never have been delivered.
    """
    carry_on = f" To carry on: {command(args, 'resume', run)}"
    waits = CANCELLED.set(lambda: True)
    try:
        with Journal(args.journal) as journal:
            stored = journal.run(run)
            if stored["status"] == "running":  # its books could not be closed
                return carry_on
            bill = Tally(journal, stored).bill()
    except FanoutError:
        return carry_on
    finally:
        CANCELLED.reset(waits)
    total, uncertain = (money(amount, bill.unit) for amount in (bill.total, bill.uncertain))
    spent = f" Spent {total}, of which {uncertain} is uncertain."
    if stored["status"] == "submitted":
        return f"{spent} Its batches go on.{carry_on} To cancel them: {command(args, 'stop', run)}"
    if stored["status"] in ("interrupted", "planned"):
        return spent + carry_on
    return f"{spent} It had ended as {stored['status']}: {command(args, 'show', run)}"


def _stop_on_termination() -> None:
    """As on Ctrl-C, even where that is ignored, as it is in a script's background jobs."""
    if threading.current_thread() is threading.main_thread():
        for number in signal.Signals:
            if number.name in ("SIGTERM", "SIGHUP") and callable(signal.getsignal(number)):
                signal.signal(number, signal.default_int_handler)
