"""`fanout rerun`"""

from __future__ import annotations

import argparse
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fanout.cli import flags
from fanout.cli.stored_models import stored_models
from fanout.records.errors import InputError

if TYPE_CHECKING:
    from fanout.journal import Journal
    from fanout.records.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_run(parser)
    add("--ocr", action="store_true", default=None, help="also read scans and pictures")
    add("--run-id", metavar="ID", help="a name for the new run")
    flags.add_budget(parser)
    flags.add_pace(parser)
    flags.add_journal(parser)
    flags.add_json(parser)


def main(args: argparse.Namespace) -> int:
    from fanout.cli.driving import drive
    from fanout.coordinator import Coordinator
    from fanout.coordinator.options import Options
    from fanout.journal import Journal
    from fanout.models import Model

    with Journal(args.journal) as journal:
        settings, folder, stored = _stored(journal, args.run)
        args.journal = journal.path
    workers, leader = stored_models(args, args.run)
    if settings.follows is not None:  # it had no workers of its own
        workers = Model.restore(settings.follows.model)
    coordinator, goal = Coordinator(workers, leader, **stored), settings.goal
    options = flags.options_of(args, Options)
    with contextlib.chdir(folder):
        return drive(args, lambda told: coordinator.run_sync(goal, on_event=told, **options))


def _stored(journal: Journal, name: str) -> tuple[Settings, Path, dict[str, Any]]:
    """The run's settings, the folder that it was started in, and its successor's options."""
    from fanout.journal import notes
    from fanout.journal.runs import settings_of
    from fanout.run.strategies import reads_each_document

    run = journal.run(name)
    kept = notes.get(journal, run["id"], "options").get("")
    instead = f"run the job again as you first did, with --reuse {name}"
    if kept is None:
        raise InputError(f"the journal does not know where run {name!r} had its files; {instead}")
    if not (folder := Path(kept["folder"])).is_dir():
        raise InputError(f"run {name!r} was started in {folder}, which is gone; {instead}")
    settings = settings_of(run)
    reuses = reads_each_document(settings) and settings.follows is None
    return settings, folder, kept["options"] | {"reuse": name if reuses else None}
