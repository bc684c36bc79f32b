"""Flags that several commands share, and the Python options that they stand for."""

from __future__ import annotations

import argparse
import json
import os
import shlex
from typing import TYPE_CHECKING, Any

from fanout.records.errors import InputError

if TYPE_CHECKING:
    from fanout.models import Model

_STRATEGIES = ("auto", "none", "plan-then-execute", "react", "reflect")
_DEFAULT_MODEL = "FANOUT_MODEL, else extractive"


def add_journal(parser: argparse._ActionsContainer) -> None:
    text = "the journal (default: FANOUT_JOURNAL, else in your data folder)"
    parser.add_argument("--journal", metavar="FILE", help=text)


def add_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON on standard output")


def add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="the run's id, as `fanout runs` lists it")


def add_common(parser: argparse.ArgumentParser, model: str = _DEFAULT_MODEL) -> None:
    """What most runs need. It comes first in the help."""
    group = parser.add_argument_group("common options")
    _add_name(group, model)
    _add_dollars(group)
    text = "a name for the run; the same job under it resumes"
    group.add_argument("--run-id", metavar="ID", help=text)
    add_json(group)
    add_journal(group)


def add_budget(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("budget")
    _add_dollars(group)
    _add_tokens(group)


def _add_dollars(group: argparse._ArgumentGroup) -> None:
    text = "the most that it may spend; a paid model needs a budget"
    group.add_argument("--budget", metavar="DOLLARS", help=text)


def _add_tokens(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--budget-tokens", metavar="N", help="a budget in tokens, not dollars")


def add_accounting(parser: argparse.ArgumentParser, account: str) -> None:
    group = parser.add_argument_group("accounting")
    add = group.add_argument
    _add_tokens(group)
    text = f"also draw the budget from this account (default: {account})"
    add("--account", metavar="NAME", help=text)
    add("--pipeline", metavar="NAME", help="the job's name, for metrics, spend and `last`")
    add("--tag", metavar="KEY=VALUE", action="append", default=[], help="a key for `fanout spend`")


def add_model(parser: argparse.ArgumentParser, default: str = _DEFAULT_MODEL) -> None:
    group = parser.add_argument_group("model")
    _add_name(group, default)
    add_model_settings(group)


def _add_name(group: argparse._ArgumentGroup, default: str) -> None:
    text = f"NAME or PROVIDER:NAME (default: {default})"
    group.add_argument("--model", metavar="NAME", help=text)


def add_model_settings(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--base-url", metavar="URL", help="any server that speaks OpenAI's API")
    add("--api-key-env", metavar="VARIABLE", help="the variable that holds its key")
    add("--price", metavar="IN,OUT[,CACHED]", help="dollars per million tokens")
    add(
        "--context-window",
        metavar="N",
        type=int,
        help="where the model's own is unknown or too large",
    )
    add("--max-output-tokens", metavar="N", type=int, help="the output cap of each call")
    add(
        "--api",
        choices=("chat", "responses", "messages"),
        help="one of OpenAI's APIs, or Anthropic's",
    )
    add("--reasoning-effort", metavar="LEVEL", help="for a reasoning model")
    add(
        "--option",
        metavar="KEY=JSON",
        action="append",
        default=[],
        help="add this to every request",
    )
    add("--rpm", metavar="N", type=int, help="at most this many requests a minute")
    add("--tpm", metavar="N", type=int, help="at most this many tokens a minute")


def add_second_models(parser: argparse.ArgumentParser, *, workers: bool = True) -> None:
    title = "second models; without a provider's prefix they have the workers' address"
    add = parser.add_argument_group(title).add_argument
    add("--fallback-model", metavar="NAME", help="takes over in an outage")
    add("--fallback-price", metavar="IN,OUT[,CACHED]", help="its price, if it is not listed")
    if workers:
        add("--escalation-model", metavar="NAME", help="tries a task again after a bad reply")
        add("--escalation-price", metavar="IN,OUT[,CACHED]", help="its price, if it is not listed")


def add_pace(parser: argparse.ArgumentParser, *, workers: bool = True) -> None:
    add = parser.add_argument_group("pace").add_argument
    add("--concurrency", metavar="N", type=int, help="calls in flight (16)")
    add("--timeout", metavar="SECONDS", type=float, help="the deadline of one call (120)")
    add("--retries", metavar="N", type=int, help="further tries of a call that fails (3)")
    if workers:
        text = "after this long, stop work and merge what is trusted"
        add("--deadline", metavar="SECONDS", type=float, help=text)
        add("--share", metavar="AMOUNT", help="each worker's share, in place of the computed one")
        add("--no-wait", dest="wait", action="store_false", help="exit 5 while a batch is out")
        text = "the most waves of batches, each of which can take a day (3)"
        add("--max-waves", metavar="N", type=int, help=text)
        text = "read documents and run heavy tools on this Dask cluster"
        add("--cluster", metavar="ADDRESS", help=text)
    text = "record OpenTelemetry spans; start it with opentelemetry-instrument"
    add("--otel", action="store_true", help=text)


def add_job(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("goal", metavar="GOAL", help="the question, or what to find out")
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        default=[],
        help="files and folders; - is standard input",
    )
    add_common(parser)
    _add_stages(parser)
    add_answer(parser)
    add = parser.add_argument_group("documents").add_argument
    add("--include", metavar="PATTERN", action="append", help="read only files that match")
    add("--exclude", metavar="PATTERN", action="append", help="skip files that match")
    add("--ocr", action="store_true", help="read scans and pictures, with Tesseract")
    add("--no-quotes", dest="quotes", action="store_false", help="free text, with no quote check")
    add = parser.add_argument_group("paying less").add_argument
    add("--sample", metavar="N", type=int, help="try N random documents, and project the full cost")
    add("--seed", metavar="N", type=int, help="for the sample and the order of funding (0)")
    add("--reuse", metavar="RUN", help="take over that run's results where nothing changed")
    add("--changes-since", metavar="RUN", help="answer about what has changed; RUN may be `last`")
    add("--tier", choices=("flex", "batch"), help="half price, for slower calls or for batches")
    add("--tier-price", metavar="IN,OUT[,CACHED]", help="default: as listed, or half of --price")
    add_accounting(parser, account="none")
    add_model_settings(parser.add_argument_group("the model's settings"))
    add_second_models(parser)
    add = parser.add_argument_group("coordinator's model, for planning and merging").add_argument
    add("--coordinator-model", metavar="NAME", help="default: the workers'")
    add("--coordinator-base-url", metavar="URL", help="its server")
    add("--coordinator-api-key-env", metavar="VARIABLE", help="the variable that holds its key")
    add("--coordinator-price", metavar="IN,OUT[,CACHED]", help="its price, if it is not listed")
    add = parser.add_argument_group("tasks and tools").add_argument
    add("--plan", dest="tasks", metavar="FILE", help="your own tasks, as JSON or JSON Lines")
    add("--strategy", choices=_STRATEGIES, help="how the goal is split (auto)")
    add("--rounds", metavar="N", type=int, help="the most rounds of react (3) or reflect (2)")
    add("--tools", metavar="FILE.py", help="give workers every @tool in this file")
    add("--max-steps", metavar="N", type=int, help="each worker's step cap (8)")
    add("--approve-writes", action="store_true", help="writes wait for a person too")
    add_pace(parser)


def add_answer(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("answer").add_argument
    add("--also", metavar="QUESTION", action="append", help="answer this too, in its own section")
    add("--words", metavar="N", type=int, help="write about this many, in sections")
    add("--outline", metavar="FILE", help="Markdown headings to follow, with any notes under them")


def add_rows(group: argparse._ArgumentGroup) -> None:
    """Those that need no reading."""
    add = group.add_argument
    add("--where", metavar="CONDITION", action="append", help="keep rows by code: 'animals>=20'")
    add("--by", metavar="COLUMN", action="append", help="count by it; repeat it to cross-tabulate")
    text = "stop after the rows and counts"
    add("--no-answer", dest="answer", action="store_false", default=None, help=text)
    add("--corrections", metavar="FILE", help="the earlier run's rows, with cells that you edited")


def _add_stages(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tables and counts")
    add = group.add_argument
    add(
        "--text-column",
        dest="text_columns",
        metavar="NAME",
        action="append",
        help="a column that models read (default: all)",
    )
    add("--id-column", metavar="NAME", help="the column that names each record")
    add("--per-record", action="store_true", help="each record of a table is a row of its own")
    add("--keep", metavar="QUESTION", help="a model screens each row; only `no` is filtered out")
    add("--fields", metavar="FILE", help="a JSON Schema of columns to fill for each row")
    add("--themes", metavar="QUESTION", help="find themes, and give each row one")
    add("--codebook", metavar="FILE", help="take the themes from this CSV of theme,description")
    add_rows(group)
    add("--from-run", metavar="RUN", action="append", help="work on the rows that this run kept")
    add("--stages", metavar="FILE", help="the stages as TOML, in place of their flags")
    add("--pack", metavar="N", type=int, help="at most this many rows in one call (64)")


def goal_of(args: argparse.Namespace) -> str:
    goal: str = args.goal
    if os.path.lexists(goal):
        raise InputError(
            f"the goal {goal!r} looks like a path; the question comes first, "
            f'as in: "What was decided?" {shlex.quote(goal)}'
        )
    return goal


def options_of(args: argparse.Namespace, known: type) -> Any:
    """The flags that are options of the `known` kind, under their Python names."""
    given = dict(vars(args))
    if "paths" in given:
        given["documents"] = args.paths or None
    if "tag" in given:
        given["tags"] = dict(_pairs(args.tag, "--tag"))
    return {name: given[name] for name in known.__annotations__ if name in given}


def model_of(args: argparse.Namespace, **changes: Any) -> Model:
    from fanout.models import Model

    names = ("base_url", "api_key_env", "price", "context_window", "max_output_tokens", "api")
    given = {name: getattr(args, name) for name in (*names, "reasoning_effort", "rpm", "tpm")}
    options = {key: _json_or_text(value) for key, value in _pairs(args.option, "--option")}
    return Model(**{"name": args.model, **given, "options": options or None, **changes})


def coordinator_model_of(args: argparse.Namespace) -> Model | None:
    """The workers' flags apply to it too, but their address and key only at the same provider."""
    from fanout.models.providers import split_name

    own = {
        "name": args.coordinator_model,
        "base_url": args.coordinator_base_url,
        "api_key_env": args.coordinator_api_key_env,
        "price": args.coordinator_price,
    }
    changes: dict[str, Any] = {name: value for name, value in own.items() if value is not None}
    if not changes:
        return None
    provider, _ = split_name(args.coordinator_model or "")
    moved = provider is not None and provider is not split_name(args.model or "")[0]
    if moved or args.coordinator_base_url:
        changes = dict.fromkeys(("base_url", "api_key_env", "api", "options")) | changes
    return model_of(args, **changes)


def _pairs(given: list[str], flag: str) -> list[tuple[str, str]]:
    pairs = [each.partition("=") for each in given]
    for key, equals, _ in pairs:
        if not (key and equals):
            raise InputError(f"{flag} takes KEY=VALUE, such as {flag} team=research")
    return [(key, value) for key, _, value in pairs]


def _json_or_text(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value
