"""`fanout account`"""

from __future__ import annotations

import argparse

from fanout.cli import flags
from fanout.cli.output import print_json, say, table
from fanout.records.accounts import PERIODS
from fanout.records.errors import InputError

_AMOUNTS = ("budget", "spent", "held", "drawn", "remaining")
_COLUMNS = ("name", "per", *_AMOUNTS, "renews")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", nargs="?", help="the account to show, make or change")
    add("--budget", metavar="DOLLARS", help="the most that all of its runs may spend in a period")
    add("--per", choices=PERIODS, help="the period: a UTC day, a UTC month, or all time")
    add("--budget-tokens", help=argparse.SUPPRESS)
    flags.add_json(parser)
    flags.add_journal(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.coordinator import Coordinator

    if args.budget_tokens is not None:
        raise InputError("an account's budget is in dollars, since tokens differ; give --budget")
    coordinator = Coordinator(journal=args.journal)
    if args.name is not None:
        listed = [coordinator.account(args.name, budget=args.budget, per=args.per)]
    elif args.budget is None and args.per is None:
        listed = coordinator.account()
    else:
        raise InputError("name the account, as in: fanout account research --budget 50 --per month")
    rows = [each.to_json() for each in listed]
    if args.json:
        print_json(rows if args.name is None else rows[0])
    elif rows:
        lines = ([row[name] or "never" for name in _COLUMNS] for row in rows)
        print(table([["ACCOUNT", *(name.upper() for name in _COLUMNS[1:])], *lines]))
    else:
        say("No accounts. Make one with: fanout account NAME --budget DOLLARS --per month")
    return 0
