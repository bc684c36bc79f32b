"""`fanout bench`"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fanout.cli import flags
from fanout.records.errors import InputError, JournalError
from fanout.records.spelling import flag
from fanout.records.text import line

if TYPE_CHECKING:
    from fanout.bench import Load, Point, Sweep

_SIMULATED = ("latency", "token_latency", "capacity", "requests_per_second", "fault_rate")
_PLAY_MONEY = "1000000"  # the test provider has a price, and a priced model needs a cap
_MISSED = 6
_MISSES = {
    "no_reply": "got no reply",
    "first_token": "missed --max-first-token",
    "gap": "missed --max-gap",
    "latency": "missed --max-latency",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without --model or --base-url the load goes to the test provider, whatever the "
        "environment says. The budget is for the whole sweep."
    )
    counts = _several(int, "give whole numbers, like 4,16,64")
    add = parser.add_argument_group("fan-outs, unless there is a --rate").add_argument
    add("--workers", metavar="N,N", type=counts, help="(16,64,256)")
    add("--concurrency", metavar="N,N", type=counts, help="(4,16,64; with --rate, at most 1000)")
    add = parser.add_argument_group("arrivals by the clock").add_argument
    rates = _several(float, "give calls a second, like 0.5,2,10")
    add("--rate", metavar="R,R", type=rates, help="calls a second, answered or not")
    add("--arrivals", choices=("poisson", "constant"), help="at random, or evenly (poisson)")
    add("--duration", metavar="SECONDS", type=float, help="for which each rate is measured (10)")
    add("--warm-up", metavar="SECONDS", type=float, help="at that rate first, not measured (2)")
    add = parser.add_argument_group("objectives").add_argument
    add("--max-first-token", metavar="SECONDS", type=float, help="until a reply begins")
    add("--max-gap", metavar="SECONDS", type=float, help="between any two of its tokens")
    add("--max-latency", metavar="SECONDS", type=float, help="until it ends")
    add("--attainment", metavar="SHARE", type=float, help="of calls that must keep to all (0.95)")
    add = parser.add_argument_group("calls").add_argument
    add("--prompts", metavar="FILE", type=Path, help="your own, one a line, as .txt or .jsonl")
    add("--prompt-tokens", metavar="N", type=int, help="made-up prompts about this long (500)")
    add("--reply-tokens", metavar="N", type=int, help="the same as --max-output-tokens (128)")
    add("--stream", action="store_true", help="also time the first token, and the gaps after it")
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
    add("--seed", metavar="N", type=int, help="for those faults, and for arrivals (0)")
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
            for point in sweep.run(lambda level: say(f"{level}: starting")):
                say(f"{point.level}: {point.replies:,} replies in {point.seconds:.1f} s")
        except (KeyboardInterrupt, JournalError) as error:
            if isinstance(error, JournalError):
                error.mid_run = sweep.spent > 0
            sweep.stopped = str(error) or "it was interrupted"
            _deliver(sweep, args)  # what was measured is paid for
            raise
    _deliver(sweep, args)
    if not any(point.replies for point in sweep.points):
        return 1
    if sweep.stopped:
        return 3
    return _MISSED if sweep.met is False else 0


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _load(args: argparse.Namespace) -> Load:
    from fanout.bench import Arrivals, Load, Objectives

    sizes = {args.reply_tokens, args.max_output_tokens} - {None}
    if len(sizes) > 1:
        raise InputError("--reply-tokens and --max-output-tokens are the same thing; give one")
    if args.prompts and args.prompt_tokens is not None:
        raise InputError("--prompt-tokens is for made-up prompts; drop it, or --prompts")
    load: dict[str, Any] = {"workers": [16, 64, 256], "concurrency": [4, 16, 64]}
    if args.rate:
        timing = _given(args, "duration", "warm_up", "seed")
        timing["pattern"] = args.arrivals or "poisson"
        arrivals = Arrivals(rates=args.rate, **timing)
        load = {"concurrency": [1000], "arrivals": arrivals}
    elif unused := _given(args, "arrivals", "duration", "warm_up"):
        raise InputError(f"{flag(min(unused))} is for calls sent by the clock; give --rate too")
    load |= {"prompt_tokens": None if args.prompts else 500, "stream": args.stream}
    if limits := _given(args, "max_first_token", "max_gap", "max_latency"):
        load["objectives"] = objectives = Objectives(**limits, **_given(args, "attainment"))
        load["stream"] |= objectives.need_streams
    elif args.attainment is not None:
        raise InputError("--attainment needs an objective; give one, such as --max-latency")
    load |= _given(args, "workers", "concurrency", "prompt_tokens", "timeout")
    return Load(
        **load, **_given(args, "retries", "continuations"), reply_tokens=min(sizes, default=128)
    )


@contextlib.contextmanager
def _sweep(args: argparse.Namespace) -> Iterator[Sweep]:
    from budgets import Budget
    from fanout.bench import Sweep, local_provider
    from fanout.bench.prompts import read_prompts
    from fanout.coordinator.inputs import budget_of

    load = _load(args)
    own = read_prompts(args.prompts) if args.prompts else ()
    budget = budget_of({"budget": args.budget, "budget_tokens": args.budget_tokens})
    simulated = _given(args, *_SIMULATED)
    with contextlib.ExitStack() as stack:
        if args.model is not None or args.base_url is not None:
            if unused := simulated | ({} if args.rate else _given(args, "seed")):
                raise InputError(f"{flag(min(unused))} is the test provider's; drop it, or --model")
            model = flags.model_of(args)
        else:
            price = args.price or "1,2"
            provider = local_provider(
                **{"latency": 0.1} | simulated,
                price=price,
                seed=args.seed,
                reply_tokens=load.reply_tokens,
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
        yield Sweep(model, load, budget, args.journal or Path(scratch, "journal.db"), own)


def _deliver(sweep: Sweep, args: argparse.Namespace) -> None:
    from fanout.cli.output import print_json, say, table

    real = args.model is not None or args.base_url is not None
    target = f"{sweep.endpoint.name} at {sweep.endpoint.base_url}" if real else "the test provider"
    notes = [f"{point.level}: {line(note)}" for point in sweep.points for note in point.notes]
    if args.json:
        print_json(sweep.to_json())
        for note in notes:
            say(note)
    elif sweep.points:
        rows = [_cells(point, sweep) for point in sweep.points]
        print(table([list(rows[0]), *(list(row.values()) for row in rows)], range(len(rows[0]))))
        for said in (*notes, *_findings(sweep.points)):
            print(said)
    if sweep.stopped:
        say(f"The sweep stopped early: {line(sweep.stopped)}")
    cost = sweep.budget.unit.show(sweep.spent)
    say(f"Spent {cost} on {line(target)}" + ("." if real else ", which is not real money."))
    if args.plot and sweep.points:
        from fanout.bench.plot import draw

        load = sweep.load
        prompts = f"prompts of {load.prompt_tokens:,}" if load.prompt_tokens else "your prompts"
        sizes = f"{prompts}, replies of {load.reply_tokens:,} tokens"
        draw(sweep.points, f"Load on {line(target)}: {sizes}", args.plot)


def _cells(point: Point, sweep: Sweep) -> dict[str, str]:
    from fanout.cli.output import money

    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    def ms(percentiles: object, name: str) -> str:
        return shown(getattr(percentiles, name) * 1000 if percentiles else None, ",.0f")

    cells = {"workers": f"{point.workers:,}", "at once": f"{point.concurrency:,}"}
    if point.rate is not None:
        cells = {"rate": f"{point.rate:,g}", "calls": f"{point.calls:,}"}
    cells |= {
        "in flight": f"{point.in_flight:,.1f}",
        "replies/s": f"{point.replies_per_second:,.2f}",
        "tok/s": shown(point.output_tokens_per_second, ",.1f"),
        **{f"{name} ms": ms(point.latency, name) for name in ("p50", "p95", "p99")},
    }
    if sweep.load.stream:
        cells |= {f"first {name}": ms(point.first_token, name) for name in ("p50", "p95")}
        cells |= {f"gap {name}": ms(point.token_gap, name) for name in ("p50", "p99", "max")}
        cells["stream tok/s"] = shown(point.stream_tokens_per_second, ",.1f")
    cells["errors"] = f"{point.calls - point.replies:,}"
    cells["cost"] = money(point.cost, sweep.budget.unit)
    if point.rate is None:
        cells["coordination"] = shown(point.coordination_share, ".1%")
    if (judged := point.objectives) is not None:
        # Rounded down, so that a miss never reads as the share that was asked for.
        cells["good"] = f"{math.floor(judged.share * 1000 + 1e-9) / 1000:.1%}"
        cells["goodput"] = f"{judged.goodput:,.2f}"
        cells["objectives"] = "met" if judged.met else "missed"
    return cells


def _findings(points: Sequence[Point]) -> Iterator[str]:
    from fanout.bench.figures import best_of, knee_of

    for point in points:
        if point.objectives and not point.objectives.met:
            missed = (f"{n:,} {_MISSES[name]}" for name, n in point.objectives.missed.items())
            yield f"{point.level}: {', '.join(missed)}"
    if (knee := knee_of(points)) is not None:
        if not knee.passed:
            yield f"The knee was not passed: it is at {knee.point.level}, or above."
        else:
            lightest = " or below" * (knee.point is points[0])
            yield (
                f"The knee is at {knee.point.level}{lightest}. "
                "More load adds more to the wait, or to the errors, than to the replies."
            )
    if points[0].objectives is None:
        return
    if (best := best_of(points)) is None:
        yield "No point met the objectives."
    else:
        rate = "" if best.rate else f"{best.replies_per_second:,.2f} replies a second, with "
        yield f"The highest rate that met the objectives is {rate}{best.level}."


def _several(kind: Callable[[str], float], advice: str) -> Callable[[str], list[float]]:
    def read(text: str) -> list[float]:
        try:
            return [kind(part) for part in text.split(",")]
        except ValueError:
            raise argparse.ArgumentTypeError(advice) from None

    return read


def _require_drawable(path: Path) -> None:
    """Checked first, since by the end the sweep is paid for."""
    if path.suffix.lower() not in (".svg", ".png"):
        raise InputError(f"{path} cannot hold a plot; end its name with .svg or .png")
    place = path if path.exists() else path.parent
    if path.is_dir() or not (path.parent.is_dir() and os.access(place, os.W_OK)):
        raise InputError(f"{path} cannot be written; choose a file in a folder that exists")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("a plot needs matplotlib; install the extra: fanout-llm[plot]")
