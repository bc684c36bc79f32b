"""A stored run's models, with their limits as the last resume left them."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fanout.models import Model


def stored_models(args: argparse.Namespace, run: str) -> tuple[Model, Model]:
    """The workers' model and the coordinator's."""
    from fanout.journal import Journal
    from fanout.journal.runs import settings_of
    from fanout.models import Model

    with Journal(args.journal) as journal:
        settings = settings_of(journal.run(run))
    return Model.restore(settings.model), Model.restore(settings.coordinator_model)
