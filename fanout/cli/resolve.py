"""`fanout resolve`"""

from __future__ import annotations

import argparse

from fanout.cli import decisions
from fanout.cli.output import command, say
from fanout.records.approvals import Standing
from fanout.records.text import line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    decisions.add_arguments(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add(
        "--happened",
        action="store_true",
        help="it took effect: the worker is told so, or a batch's holds are booked",
    )
    add("--not-happened", action="store_true", help="it did not; a resume runs it")
    parser.add_argument("--note", default="", help="what you found, for the worker")


def main(args: argparse.Namespace) -> int:
    from fanout.journal import Journal, batches

    if batches.names_one(args.call):
        with Journal(args.journal, check=True) as journal:
            batches.resolve(journal, args.run, args.call, happened=args.happened)
        booked = "Its holds are booked as uncertain" if args.happened else "Its holds are free"
        say(line(f"{booked}. To send its calls again: {command(args, 'resume', args.run)}"))
        return 0
    now, verb = (
        (Standing.HAPPENED, "Happened") if args.happened else (Standing.APPROVED, "Did not happen")
    )
    return decisions.decide(args, Standing.IN_DOUBT, now, args.note, verb)
