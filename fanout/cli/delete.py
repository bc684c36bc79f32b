"""`fanout delete`"""

from __future__ import annotations

import argparse
from datetime import UTC, date, datetime, time

from fanout.cli import flags
from fanout.cli.output import say
from fanout.records.errors import InputError
from fanout.records.text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs="*", help="the ids of the runs")
    text = "every run that ended before this day (UTC), but for those waiting for a person"
    parser.add_argument("--before", metavar="YYYY-MM-DD", type=date.fromisoformat, help=text)
    flags.add_journal(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.journal import Journal, deletion

    if bool(args.runs) == (args.before is not None):
        raise InputError("name the runs to delete, or give --before, but not both")
    with Journal(args.journal, check=True) as journal:
        names = args.runs or deletion.ended_before(
            journal, datetime.combine(args.before, time(), UTC).timestamp()
        )
        deletion.delete(journal, names)
    say(f"Deleted {counted(len(set(names)), 'run')}. Metrics and `fanout spend` still count them.")
    return 0
