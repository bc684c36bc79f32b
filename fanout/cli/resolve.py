"""`fanout resolve`"""

from __future__ import annotations

import argparse

from fanout.cli import decisions
from fanout.records.approvals import Standing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    decisions.add_arguments(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--happened", action="store_true", help="it took effect; the worker is told so")
    add("--not-happened", action="store_true", help="it did not; a resume runs it")
    parser.add_argument("--note", default="", help="what you found, for the worker")


def main(args: argparse.Namespace) -> int:
    now, verb = (
        (Standing.HAPPENED, "Happened") if args.happened else (Standing.APPROVED, "Did not happen")
    )
    return decisions.decide(args, Standing.IN_DOUBT, now, args.note, verb)
