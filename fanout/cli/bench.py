"""`fanout bench`"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from fanout.cli import flags
from fanout.records.errors import InputError, JournalError
from fanout.records.text import line

if TYPE_CHECKING:
    from fanout.bench import Point, Sweep

_SIMULATED = ("latency", "token_latency", "capacity", "requests_per_second", "fault_rate", "seed")
_PLAY_MONEY = "1000000"  # the test provider has a price, and a priced model needs a cap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --model or --base-url the load goes to the test provider, whatever the "
        "environment says. The budget is for the whole sweep."
    )
    add = parser.add_argument_group("load").add_argument
    add("--workers", metavar="N,N", type=_counts, default="16,64,256", help="(%(default)s)")
    add("--concurrency", metavar="N,N", type=_counts, default="4,16,64", help="(%(default)s)")
    add("--prompt-tokens", metavar="N", type=int, default=500, help="about this long (500)")
    add("--reply-tokens", metavar="N", type=int, help="the same as --max-output-tokens (128)")
    add("--stream", action="store_true", help="also measure the time to the first token")
    add("--timeout", metavar="SECONDS", type=float, help="the deadline of one call (120)")
    add("--retries", metavar="N", type=int, default=0, help="with back-off, for a failed call (0)")
    add("--continuations", metavar="N", type=int, default=0, help="for a cut reply (0)")
    flags.add_budget(parser)
    flags.add_model(parser, default="the test provider")
    add = parser.add_argument_group("the test provider").add_argument
    add("--latency", metavar="SECONDS", type=float, help="before each reply (0.1)")
    add("--token-latency", metavar="SECONDS", type=float, help="for each token of a reply (0)")
    add("--capacity", metavar="N", type=int, help="it works on this many calls, and queues others")
    add("--requests-per-second", metavar="N", type=float, help="it answers 429 above this rate")
    add("--fault-rate", metavar="P", type=float, help="the share of calls that fail (0)")
    add("--seed", metavar="N", type=int, help="for those faults (0)")
    add = parser.add_argument_group("output").add_argument
    add("--plot", metavar="FILE", type=Path, help="draw the sweep, as .svg or .png")
    add("--journal", metavar="FILE", type=Path, help="keep the runs here (default: not kept)")
    flags.add_json(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.cli.output import say

    if args.plot:
        _require_drawable(args.plot)
    with _sweep(args) as sweep:
        for warning in sweep.endpoint.warnings:
            say(f"Warning: {warning}")
        try:
            for point in sweep.run(lambda *size: say(f"{_name(*size)}: starting")):
                name = _name(point.workers, point.concurrency)
                say(f"{name}: {point.replies:,} replies in {point.seconds:.1f} s")
        except (KeyboardInterrupt, JournalError) as error:
            if isinstance(error, JournalError):
                error.mid_run = sweep.spent > 0
            sweep.stopped = str(error) or "it was interrupted"
            _deliver(sweep, args)  # what was measured is paid for
            raise
    _deliver(sweep, args)
    if not any(point.replies for point in sweep.points):
        return 1
    return 3 if sweep.stopped else 0


@contextlib.contextmanager
def _sweep(args: argparse.Namespace) -> Iterator[Sweep]:
    from budgets import Budget
    from fanout.bench import Load, Sweep, local_provider
    from fanout.coordinator.inputs import budget_of

    sizes = {args.reply_tokens, args.max_output_tokens} - {None}
    if len(sizes) > 1:
        raise InputError("--reply-tokens and --max-output-tokens are the same thing; give one")
    given = {field.name: getattr(args, field.name) for field in dataclasses.fields(Load)}
    given["reply_tokens"] = min(sizes, default=128)
    load = Load(**given)
    budget = budget_of({"budget": args.budget, "budget_tokens": args.budget_tokens})
    simulated = {name: value for name in _SIMULATED if (value := getattr(args, name)) is not None}
    with contextlib.ExitStack() as stack:
        if args.model is not None or args.base_url is not None:
            if simulated:
                flag = min(simulated).replace("_", "-")
                raise InputError(f"--{flag} is the test provider's; drop it, or --model")
            model = flags.model_of(args)
        else:
            price = args.price or "1,2"
            provider = local_provider(
                **{"latency": 0.1} | simulated, price=price, reply_tokens=load.reply_tokens
            )
            model = flags.model_of(
                args,
                name="test",
                base_url=stack.enter_context(provider),
                api_key="unused",  # so that the environment's is not sent
                price=price,
                context_window=args.context_window or 128_000,
            )
            budget = Budget.dollars(_PLAY_MONEY) if budget.limit is None else budget
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="fanout-bench-"))
        yield Sweep(model, load, budget, args.journal or Path(scratch, "journal.db"))


def _deliver(sweep: Sweep, args: argparse.Namespace) -> None:
    from fanout.cli.output import print_json, say, table

    real = args.model is not None or args.base_url is not None
    target = f"{sweep.endpoint.name} at {sweep.endpoint.base_url}" if real else "the test provider"
    if args.json:
        print_json(sweep.to_json())
    elif sweep.points:
        rows = [_cells(point, sweep) for point in sweep.points]
        print(table([list(rows[0]), *(list(row.values()) for row in rows)], range(len(rows[0]))))
        for point in sweep.points:
            for note in point.notes:
                print(f"{_name(point.workers, point.concurrency)}: {line(note)}")
    if sweep.stopped:
        say(f"The sweep stopped early: {line(sweep.stopped)}")
    cost = sweep.budget.unit.show(sweep.spent)
    say(f"Spent {cost} on {line(target)}" + ("." if real else ", which is not real money."))
    if args.plot and sweep.points:
        from fanout.bench.plot import draw

        load = sweep.load
        sizes = f"prompts of {load.prompt_tokens:,} tokens, replies of {load.reply_tokens:,}"
        draw(sweep.points, f"Load on {line(target)}: {sizes}", args.plot)


def _cells(point: Point, sweep: Sweep) -> dict[str, str]:
    from fanout.cli.output import money

    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    def ms(percentiles: object, name: str) -> str:
        return shown(getattr(percentiles, name) * 1000 if percentiles else None, ",.0f")

    streamed = {
        "first p50": ms(point.first_token, "p50"),
        "first p95": ms(point.first_token, "p95"),
        "stream tok/s": shown(point.stream_tokens_per_second, ",.1f"),
    }
    return {
        "workers": f"{point.workers:,}",
        "at once": f"{point.concurrency:,}",
        "in flight": f"{point.in_flight:,.1f}",
        "replies/s": f"{point.replies_per_second:,.2f}",
        "tok/s": f"{point.output_tokens_per_second:,.1f}",
        **{f"{name} ms": ms(point.latency, name) for name in ("p50", "p95", "p99")},
        **(streamed if sweep.load.stream else {}),
        "errors": f"{point.calls - point.replies:,}",
        "cost": money(point.cost, sweep.budget.unit),
        "coordination": shown(point.coordination_share, ".1%"),
    }


def _name(workers: int, concurrency: int) -> str:
    return f"{workers:,} workers, {concurrency:,} at once"


def _counts(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError("give whole numbers, like 4,16,64") from None


def _require_drawable(path: Path) -> None:
    """Checked first, since by the end the sweep is paid for."""
    if path.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"{path} cannot hold a plot; end its name with .svg or .png")
    place = path if path.exists() else path.parent
    if path.is_dir() or not (path.parent.is_dir() and os.access(place, os.W_OK)):
        raise InputError(f"{path} cannot be written; choose a file in a folder that exists")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("a plot needs matplotlib; install the extra: fanout-llm[plot]")
