"""`fanout ask`"""

from __future__ import annotations

import argparse
from dataclasses import fields, replace
from typing import TYPE_CHECKING

from fanout.cli import flags
from fanout.cli.stored_models import stored_models

if TYPE_CHECKING:
    from fanout.models import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_run(parser)
    parser.add_argument("question", metavar="QUESTION", help="what to answer from its findings")
    flags.add_common(parser, model="the one that wrote that run's answer")
    flags.add_answer(parser)
    flags.add_rows(parser.add_argument_group("tables and counts"))
    flags.add_accounting(parser, account="that run's")
    flags.add_model_settings(parser.add_argument_group("the model's settings"))
    flags.add_second_models(parser, workers=False)
    flags.add_pace(parser, workers=False)


def main(args: argparse.Namespace) -> int:
    from fanout.cli.driving import drive
    from fanout.coordinator import Coordinator
    from fanout.coordinator.options import AskOptions

    coordinator, options = Coordinator(_model(args)), flags.options_of(args, AskOptions)
    return drive(
        args, lambda told: coordinator.ask_sync(args.run, args.question, on_event=told, **options)
    )


def _model(args: argparse.Namespace) -> Model | None:
    """Without a name, the other flags correct the run's own model."""
    from fanout.models import Model

    given, blank = flags.model_of(args), Model()
    if args.model is not None:
        return given
    changes = {each.name: getattr(given, each.name) for each in fields(given) if each.init}
    changes = {name: value for name, value in changes.items() if value != getattr(blank, name)}
    return replace(stored_models(args, args.run)[1], **changes) if changes else None
