"""`fanout resume`"""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from fanout.cli import flags
from fanout.cli.stored_models import stored_models
from fanout.records.errors import InputError

if TYPE_CHECKING:
    from fanout.models import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_run(parser)
    add("--budget", "--budget-tokens", dest="new_cap", help=argparse.SUPPRESS)
    add(
        "--add-budget",
        metavar="X",
        help="top the run up, in its own unit, and run what was unfunded",
    )
    add(
        "--retry-excluded",
        action="store_true",
        help="run untrusted tasks again, with a fresh history",
    )
    add("--tools", metavar="FILE.py", help="where the tools are now, if they have moved")
    add("--base-url", metavar="URL", help="where the workers' model is now, if it has moved")
    add("--model", metavar="NAME", help="the right name of the workers' model, if it was wrong")
    add("--max-output-tokens", metavar="N", type=int, help="a new output cap, for both models")
    add("--context-window", metavar="N", type=int, help="the real context, for both models")
    add("--accept-changes", action="store_true", help="go on although the tools or code differ")
    flags.add_second_models(parser)
    flags.add_pace(parser)
    flags.add_journal(parser)
    flags.add_json(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.cli.driving import drive
    from fanout.coordinator import Coordinator
    from fanout.coordinator.options import ResumeOptions

    if args.new_cap is not None:
        raise InputError("a run keeps its budget; top it up with --add-budget, which adds to it")
    coordinator = Coordinator(*_mended_models(args))
    return drive(
        args,
        lambda watcher: coordinator.resume_sync(
            args.run,
            add_budget=args.add_budget,
            retry_excluded=args.retry_excluded,
            accept_changes=args.accept_changes,
            on_event=watcher,
            **flags.options_of(args, ResumeOptions),
        ),
    )


def _mended_models(args: argparse.Namespace) -> tuple[Model | None, Model | None]:
    """The workers' and the coordinator's. None keeps what is stored, or follows the workers'."""
    given = {"context_window": args.context_window, "max_output_tokens": args.max_output_tokens}
    limits = {name: value for name, value in given.items() if value is not None}
    if not (args.model or args.base_url or limits):
        return None, None
    workers, leader = stored_models(args, args.run)
    own = replace(leader, **limits) if limits and leader != workers else None
    return replace(_relocated(workers, args), **limits), own


def _relocated(model: Model, args: argparse.Namespace) -> Model:
    from fanout.models import resolve

    model = replace(model, base_url=args.base_url or model.base_url)
    if args.model is None:
        return model
    # Another model has its own price and limits; the old price stays only if none is known.
    renamed = replace(
        model,
        name=args.model,
        price=None,
        tier_price=None,
        context_window=None,
        reasoning=None,
        api=None,
    )
    return renamed if resolve(renamed).price else replace(model, name=args.model)
