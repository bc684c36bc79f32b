"""A stored run's models, and the larger limits that it needs once a reply was cut off."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fanout.models import Model
    from fanout.views.report import Report

_USUAL_CAP = 2048  # a merge's, which is larger than a worker's


@dataclass(frozen=True, slots=True)
class Remedy:
    """`flags` go in the command that finishes the run; `advice` is what only the user can know."""

    flags: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def stored_models(args: argparse.Namespace, run: str) -> tuple[Model, Model]:
    """The workers' model and the coordinator's."""
    from fanout.journal import Journal
    from fanout.models import Model
    from fanout.records.settings import Settings

    with Journal(args.journal) as journal:
        settings = Settings.model_validate_json(journal.run(run)["settings"])
    return Model.restore(settings.model), Model.restore(settings.coordinator_model)


def remedy_of(report: Report, args: argparse.Namespace) -> Remedy:
    limits = report.finish.limits if report.finish else ()
    remedy = Remedy()
    if "max_output_tokens" in limits:
        cap, window = _limits(args, report.run)
        remedy.flags.extend(["--max-output-tokens", str(2 * cap)])
        if 2 * cap > window // 4:
            remedy.advice.append(
                f"A reply gets at most half of the context of {window:,} tokens, and a merge a "
                "quarter: add --context-window N if the model has more, or ask for less."
            )
    if "context_window" in limits:
        remedy.advice.append("The context filled up: add --context-window N, with its real size.")
    return remedy


def _limits(args: argparse.Namespace, run: str) -> tuple[int, int]:
    """The larger output cap of the run's two models, and the smaller context."""
    from budgets import Price, Unit
    from fanout.gate import Terms
    from fanout.models import resolve

    endpoints = [resolve(model) for model in stored_models(args, run)]
    caps = (Terms(each, Unit.TOKENS, Price.per_token()).cap(_USUAL_CAP) for each in endpoints)
    return max(caps), min(each.context_window for each in endpoints)
