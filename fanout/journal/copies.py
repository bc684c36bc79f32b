"""Giving a new run its own copy of another's documents and results."""

from __future__ import annotations

from collections.abc import Iterable

from fanout.journal.journal import Journal, SqlRow
from fanout.records.errors import InputError
from fanout.records.tasks import TaskState

# What differs in a copy, for which nothing was paid. ?1 is the new run, and ?3 the old one's name.
_TABLES = {
    "documents": {},
    "tasks": {
        "reused_from": "iif(result IS NULL, NULL, ?3)",
        "portion": "0",
        **dict.fromkeys(("share", "started", "pack"), "NULL"),
    },
}


def copy(journal: Journal, old: SqlRow, new: int, resized: Iterable[TaskState]) -> None:
    """Call it inside the transaction that creates the run. No total counts these tasks again."""
    if journal.row("SELECT 1 FROM runs WHERE id = ?", old["id"]) is None:
        raise InputError(f"run {old['name']!r} has just been deleted")
    for table, changed in _TABLES.items():
        columns = [row["name"] for row in journal.rows(f"PRAGMA table_info({table})")]
        values = [{"run": "?1", **changed}.get(name, f'"{name}"') for name in columns]
        journal.execute(
            f"INSERT INTO {table} SELECT {', '.join(values)} FROM {table}"
            " WHERE run = ?2 AND ?3 IS NOT NULL",
            *(new, old["id"], old["name"]),
        )
    journal.execute_many(
        "UPDATE tasks SET tokens = ?, bytes = ? WHERE run = ? AND position = ?",
        ((each.tokens, each.bytes, new, each.position) for each in resized),
    )
