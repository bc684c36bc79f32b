"""What runs have spent: by day, which outlives them, and run by run."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from fanout.journal.journal import Journal, SqlRow


def by_day(journal: Journal, month: str | None = None) -> Iterator[SqlRow]:
    """A row for each run, UTC day, model and role. `month` is written like 2026-11."""
    sql = (
        "SELECT * FROM spend LEFT JOIN account_runs USING (run)"
        " WHERE ?1 IS NULL OR substr(day, 1, 7) = ?1"
    )
    return journal.rows(sql, month)


def by_run(
    journal: Journal,
    *,
    pipeline: str | None,
    account: str | None,
    status: str | None,
    since: date | None,
    until: date | None,
) -> Iterator[SqlRow]:
    """The kept runs that started on these UTC days, newest first, each with its bill."""
    sql = (
        "SELECT name, goal, pipeline, account, tags, status, started, ended, unit, budget,"
        " ifnull(cost, 0) AS cost, ifnull(usd, 0) AS usd,"
        " ifnull(coordination_share, 0.0) AS coordination_share"
        " FROM runs LEFT JOIN bills ON bills.run = id LEFT JOIN account_runs AS own ON own.run = id"
        " WHERE (?1 IS NULL OR pipeline = ?1) AND date(started, 'unixepoch') BETWEEN ?2 AND ?3"
        " AND (?4 IS NULL OR account = ?4) AND (?5 IS NULL OR status = ?5) ORDER BY id DESC"
    )
    first, last = since or date.min, until or date.max
    return journal.rows(sql, pipeline, first.isoformat(), last.isoformat(), account, status)
