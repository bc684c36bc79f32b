"""`fanout runs`"""

from __future__ import annotations

import argparse
from datetime import date
from typing import TYPE_CHECKING

from fanout.cli import flags
from fanout.cli.output import money, print_json, say, table
from fanout.records.text import line

if TYPE_CHECKING:
    from fanout.views.runs import RunSummary

_HEADINGS = ("RUN", "STARTED (UTC)", "PIPELINE", "STATUS", "COST", "COORDINATION", "GOAL")
_GOAL = 40  # characters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pipeline", metavar="NAME", help="only this pipeline's runs")
    add("--account", metavar="NAME", help="only the runs on this account")
    add("--since", metavar="YYYY-MM-DD", type=_day, help="started on or after this day (UTC)")
    add("--until", metavar="YYYY-MM-DD", type=_day, help="started on or before this day (UTC)")
    add("--limit", metavar="N", type=int, help="only the newest N")
    flags.add_json(parser)
    flags.add_journal(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.journal import Journal, file
    from fanout.views.runs import read_runs, require_range

    path, runs = file.locate(args.journal), []
    wanted = {name: getattr(args, name) for name in ("pipeline", "account", "since", "until")}
    require_range(args.since, args.until, args.limit)
    if args.journal or file.exists(path):  # only the default one may not exist yet
        with Journal(path) as journal:
            runs = read_runs(journal, **wanted, status=None, limit=args.limit)
    if args.json:
        print_json([run.to_json() for run in runs])
    elif runs:
        print(table([_HEADINGS, *map(_cells, runs)], right=[_HEADINGS.index("COORDINATION")]))
    else:
        say(line(f"No {'such ' if any(wanted.values()) else ''}runs in {path}."))
    return 0


def _cells(run: RunSummary) -> tuple[str, ...]:
    goal = " ".join(run.goal.split())
    return (
        *(run.run, f"{run.started:%Y-%m-%d %H:%M}", run.pipeline, run.status),
        money(run.cost, run.unit),
        f"{run.coordination_share:.0%}",
        goal if len(goal) <= _GOAL else f"{goal[: _GOAL - 3]}...",
    )


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day like 2026-11-30") from None
