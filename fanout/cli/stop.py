"""`fanout stop`"""

from __future__ import annotations

import argparse
import time

from fanout.cli import flags
from fanout.cli.output import say
from fanout.records.errors import Stopped
from fanout.records.settings import TO_STOP
from fanout.records.text import line

_TO_CLOSE = 30  # seconds that a driver may take beyond its calls, to close its books
_LOOK_EVERY = 0.1  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN")
    flags.add_journal(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.cli.driving import standing
    from fanout.coordinator import Coordinator
    from fanout.journal import Journal

    if not Coordinator(journal=args.journal).stop(args.run):
        say(line(f"Run {args.run} is not running.{standing(args, args.run)}"))
        return 0
    say(line(f"Stopping run {args.run}. Its calls in flight have {TO_STOP} seconds to finish."))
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
    say(line(f"Stopped.{standing(args, args.run)}"))
    return 0
