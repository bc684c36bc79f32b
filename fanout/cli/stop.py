"""`fanout stop`"""

from __future__ import annotations

import argparse
import time

from fanout.cli import flags
from fanout.cli.output import command, say
from fanout.records.errors import Stopped
from fanout.records.settings import TO_STOP
from fanout.records.text import line

_TO_CLOSE = 30  # seconds that a driver may take beyond its calls, to close its books
_CANCELLING = "Its batches are being cancelled, and what they have done is booked."
_LOOK_EVERY = 0.1  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    flags.add_journal(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.cli.driving import SUBMITTED, say_standing
    from fanout.coordinator import Coordinator
    from fanout.journal import Journal, batches

    coordinator = Coordinator(journal=args.journal)
    with Journal(args.journal) as journal:
        had_batches = bool(batches.still_open(journal, journal.run(args.run)["id"]))
    if not coordinator.stop(args.run):
        say_standing(args, args.run, f"Run {args.run} is not running.")
        return 0
    waits = f"Its calls in flight have {TO_STOP} seconds to finish."
    say(line(f"Stopping run {args.run}. {_CANCELLING if had_batches else waits}"))
    deadline = time.monotonic() + TO_STOP + _TO_CLOSE
    with Journal(args.journal) as journal:
        run = journal.run(args.run)["id"]
        while journal.locks.is_stopping(run):
            if time.monotonic() > deadline:
                raise Stopped(
                    f"run {args.run!r} has not stopped; its process may be suspended, or of an "
                    "older release, so end it with a signal"
                )
            time.sleep(_LOOK_EVERY)
        while journal.run(args.run)["status"] == "submitted":
            if time.monotonic() > deadline:
                again = command(args, "stop", args.run)
                say(
                    line(f"A batch has yet to end, which can take ten minutes. To book it: {again}")
                )
                return SUBMITTED
            coordinator.stop(args.run)
            time.sleep(_LOOK_EVERY)
    say_standing(args, args.run, "Stopped.")
    return 0
