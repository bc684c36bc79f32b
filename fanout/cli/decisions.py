"""What `approve`, `deny` and `resolve` share."""

from __future__ import annotations

import argparse
import json

from fanout.cli import flags
from fanout.cli.output import command, say, step_lines
from fanout.records.approvals import Standing
from fanout.records.text import counted, line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    parser.add_argument("call", metavar="CALL", help="as the run printed it, such as c7")
    flags.add_journal(parser)


def decide(args: argparse.Namespace, was: Standing, now: Standing, reason: str, verb: str) -> int:
    from fanout.journal import Journal, effects
    from fanout.views.reading import read_report

    with Journal(args.journal, check=True) as journal:
        call = effects.decide(journal, args.run, args.call, was, now, reason)
        report = read_report(journal, args.run)
    say(line(f"{verb}: {call.tool} {json.dumps(call.arguments, ensure_ascii=False)}"))
    if any(task.id == call.task and task.trusted for task in report.tasks):
        say("Its task has finished, so this is only recorded: nothing runs, and no worker is told.")
    if report.pending:
        listing = command(args, "show", args.run)
        say(f"For the {counted(len(report.pending), 'call')} still to decide: {listing}")
    for each in step_lines(step for step in report.next_steps if step.call is None):
        say(each)
    return 0
