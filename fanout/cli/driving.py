"""What `run` and `resume` share: progress while it goes, then the report and the exit status."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Sequence

from fanout.cli.output import command, money, print_report, say
from fanout.cli.progress import Progress
from fanout.coordinator.options import Watcher
from fanout.host import CANCELLED
from fanout.journal import Journal
from fanout.records.errors import FanoutError, JournalError
from fanout.views.bills import Tally
from fanout.views.report import Report

_EXIT = {"complete": 0, "partial": 3, "waiting": 4, "interrupted": 130}


def drive(args: argparse.Namespace, go: Callable[[Sequence[Watcher]], Report]) -> int:
    progress = Progress()
    watchers: list[Watcher] = [progress]
    if args.otel:
        from fanout.views.spans import Spans

        watchers.append(Spans())
    try:
        with progress:
            report = go(watchers)
    except KeyboardInterrupt:
        if progress.run is not None:
            with contextlib.suppress(OSError):  # after a hangup there is no terminal to tell
                carry_on = command(args, "resume", progress.run)
                say(f"Interrupted.{_spent(args, progress.run)} To carry on: {carry_on}")
        raise
    except JournalError as error:
        error.mid_run = progress.started
        raise
    print_report(report, args, already_said=progress.warnings)
    return _EXIT.get(report.status, 1)


def _spent(args: argparse.Namespace, run: str) -> str:
    """From the journal, since the last events may never have been delivered."""
    waits = CANCELLED.set(lambda: True)
    try:
        with Journal(args.journal) as journal:
            stored = journal.run(run)
            if stored["status"] == "running":  # its books could not be closed
                return ""
            bill = Tally(journal, stored).bill()
    except FanoutError:
        return ""
    finally:
        CANCELLED.reset(waits)
    total, uncertain = (money(amount, bill.unit) for amount in (bill.total, bill.uncertain))
    return f" Spent {total}, of which {uncertain} is uncertain."
