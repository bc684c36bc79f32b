"""`fanout plan`"""

from __future__ import annotations

import argparse
import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from fanout.cli import flags
from fanout.cli.output import command, estimate_lines, money, print_json, roughly, say, table
from fanout.records.chains import chain_success
from fanout.records.errors import InputError
from fanout.records.text import counted, printable

if TYPE_CHECKING:
    from fanout.records.estimates import Estimate

_LISTED = 40
_WAYS = {
    "live": "live",
    "flex": "with --tier flex",
    "batch": "with --tier batch",
    "fallback": "to the fallback, {}",
    "escalation": "escalated to {}",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_job(parser)
    add = parser.add_argument_group("planning").add_argument
    add("--call-planner", action="store_true", help="have the model write the plan; this spends")
    add("--save", metavar="FILE", help="write the tasks there, to edit and give to --plan")
    add(
        "--step-success",
        metavar="RATE",
        type=float,
        default=0.95,
        help="for the chain's odds (0.95)",
    )


def main(args: argparse.Namespace) -> int:
    from fanout.cli.progress import Progress
    from fanout.coordinator import Coordinator
    from fanout.coordinator.options import Options
    from fanout.views.files import replacing

    goal = flags.goal_of(args)
    chain_success(1, args.step_success)  # refuses a wrong rate before a planner is paid
    coordinator = Coordinator(flags.model_of(args), flags.coordinator_model_of(args))
    # The file is opened first, so that a wrong name is refused before a planner is paid.
    with replacing(args.save) if args.save else contextlib.nullcontext() as file:
        with Progress() as progress:
            options = flags.options_of(args, Options) | {"on_event": progress}
            estimate = coordinator.plan_sync(goal, call_planner=args.call_planner, **options)
        if file is not None:
            file.writelines(_saved(estimate))
    odds = chain_success(estimate.longest_chain, args.step_success)
    if args.json:
        print_json(estimate.to_json() | {"step_success": args.step_success, "chain_success": odds})
    else:
        print(printable("\n".join(_lines(estimate, args.step_success, odds))))
    if estimate.run is not None:
        say(f"To run this plan as it is: {command(args, 'resume', estimate.run)}")
    return 0


def _saved(estimate: Estimate) -> list[str]:
    tasks = [each.task.stored() for each in estimate.tasks if each.source is None]
    if not tasks:
        raise InputError("there is no plan to save; give --call-planner, and a strategy that plans")
    return [json.dumps(task, ensure_ascii=False) + "\n" for task in tasks]


def _lines(estimate: Estimate, rate: float, odds: float) -> Iterator[str]:
    yield from _stages(estimate) if estimate.stages else _tasks(estimate, rate, odds)
    yield from estimate_lines(estimate.summary())
    yield "The worst case has every call at its longest, but none retried or continued."
    yield from _alternatives(estimate.summary())
    enough = money(estimate.enough, estimate.unit.value)
    usual = "of the usual length" if estimate.stages else "about 200 tokens long"
    yield f"\nA budget of {enough} should finish this job, if replies are {usual}."


def _stages(estimate: Estimate) -> Iterator[str]:
    unit, rows = estimate.unit, [("stage", "model", "rows", "calls", "expected", "")]
    for each in estimate.stages:
        came, calls = ("" if n is None else f"{n:,}" for n in (each.rows, each.calls))
        cost = roughly(unit.exact(each.expected), unit)
        rows.append((each.name, each.model or "none", came, calls, cost, each.assumes))
    yield table(rows, right=(2, 3, 4)) + "\n"


def _tasks(estimate: Estimate, rate: float, odds: float) -> Iterator[str]:
    strategy, unit = estimate.strategy, estimate.unit
    yield f"Strategy: {strategy.name}, because {strategy.reason}."
    yield f"  How it breaks: {strategy.breaks}."
    yield f"  Guardrails: {'; '.join(strategy.guardrails)}.\n"
    rows = [("task", "share", "expected", "worst case", "")]
    for each in estimate.tasks[:_LISTED]:
        amounts = (each.share, each.expected, each.worst_case)
        shown = [
            "-" if each.skipped or a is None else roughly(unit.exact(a), unit) for a in amounts
        ]
        after = f" (after {', '.join(each.task.depends_on)})" if each.task.depends_on else ""
        about = "" if each.source else each.task.what[:80] + after
        skipped = ": ".join(filter(None, [each.skipped, each.note]))
        rows.append((each.task.id, shown[0], shown[1], shown[2], skipped or about))
    if estimate.tasks:
        yield table(rows, right=(1, 2, 3))
    if len(estimate.tasks) > _LISTED:
        yield f"and {len(estimate.tasks) - _LISTED:,} more; --json lists them all"
    if estimate.assumed_tasks:
        yield "A model writes the tasks when the job runs; --call-planner has it do so now."
    summary = estimate.summary()
    yield f"\nReserved for coordination: {roughly(summary['cost']['reserve'], unit)}"
    chain = counted(estimate.longest_chain, "task")
    if not estimate.assumed_tasks:
        yield f"Longest chain: {chain}; if each succeeds {rate:.1%} of the time, it does {odds:.1%}"


def _alternatives(summary: Mapping[str, Any]) -> Iterator[str]:
    unit = summary["cost"]["unit"]
    if summary["alternatives"]:
        yield "\nThe workers should cost, if all of their calls were:"
        yield table(
            (f"  {_WAYS[each['way']].format(each['model'])}", roughly(each["expected"], unit))
            for each in summary["alternatives"]
        )
    if waves := summary["waves"]:
        yield (
            f"\nIt should take {counted(waves, 'wave')} of batches, each of up to a day. A batch "
            "holds the worst case of all of its calls, so to send all that can go together takes "
            f"a budget of {money(summary['cost']['one_wave'], unit)}."
        )
