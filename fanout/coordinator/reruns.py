"""What a journal keeps of a run's options, so that the job can be run on its files again."""

from __future__ import annotations

import os
from decimal import Decimal
from pathlib import Path
from typing import Any

from fanout.coordinator.inputs import is_path
from fanout.coordinator.jobs import Asked

_OF_ONE_RUN = {
    *("run_id", "journal", "budget", "budget_tokens", "sample", "reuse"),
    *("deadline", "on_event", "event_content"),
}
_THE_PROGRAMS = {"context", "state"}  # plain or not, they may be secret


def kept_options(asked: Asked) -> dict[str, Any] | None:
    """With the folder that their paths start from. None if only a program can give them again."""
    options = {name: value for name, value in asked.options.items() if name not in _OF_ONE_RUN}
    documents: Any = options.get("documents")
    paths = documents if isinstance(documents, list | tuple) else [documents]
    on_disk = all(is_path(path) and path != "-" for path in paths)
    if not on_disk or asked.checklist is not None or options.keys() & _THE_PROGRAMS:
        return None
    try:
        return {"folder": str(Path.cwd()), "options": _plain(options)}
    except (TypeError, OSError):
        return None


def _plain(value: object) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    raise TypeError(type(value))
