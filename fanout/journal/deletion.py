"""Deleting runs, so that their text is gone from the disk and not only from the tables."""

from __future__ import annotations

from collections.abc import Sequence

from fanout.journal import batches
from fanout.journal.journal import Journal


def ended_before(journal: Journal, time: float) -> list[str]:
    """The runs that are old enough to delete, and that nobody is driving or deciding on."""
    sql = (
        "SELECT name FROM runs WHERE ifnull(ended, started) < ?"
        " AND status NOT IN ('running', 'waiting', 'submitted')"
    )
    return [name for (name,) in journal.rows(sql, time)]


def delete(journal: Journal, names: Sequence[str]) -> None:
    """Delete runs and the text that only they used. Totals and spend keep counting them."""
    runs = {name: journal.run(name)["id"] for name in names}  # a wrong name deletes nothing
    for name in runs:
        batches.require_none_open(journal, name)
    for name, run in runs.items():
        with journal.claim(name):
            batches.require_none_open(journal, name)
            journal.execute("DELETE FROM runs WHERE id = ?", run)
        journal.locks.forget_run(run)
    with journal.transaction():
        if not journal.locks.anyone_reading():
            _delete_unused_text(journal)
    _empty_log(journal)


def _delete_unused_text(journal: Journal) -> None:
    journal.execute("DELETE FROM texts WHERE hash NOT IN (SELECT hash FROM documents)")
    journal.execute(
        "DELETE FROM files WHERE EXISTS (SELECT 1 FROM json_each(files.documents)"
        " WHERE NOT EXISTS (SELECT 1 FROM texts WHERE hash = json_extract(value, '$.hash')))"
    )


def _empty_log(journal: Journal) -> None:
    """The write-ahead log has copies of old pages. Writers wait for this, so it is not patient."""
    with journal.patience(milliseconds=1000):
        journal.row("PRAGMA wal_checkpoint(TRUNCATE)")
