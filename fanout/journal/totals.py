"""The running totals, read in a time that does not depend on how much the journal holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fanout.journal import accounts, file
from fanout.journal.accounts import Books
from fanout.journal.journal import Journal, SqlRow

# The upper ends of the buckets that the schema sorts durations into, in seconds.
DURATIONS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, float("inf"))

# The last three read partial indexes, which hold only what is open now.
_QUERIES = {
    "calls": "SELECT model, role, pipeline, outcome, unit, sum(calls) AS calls,"
    " sum(retries) AS retries, sum(continuations) AS continuations, sum(seconds) AS seconds,"
    " sum(cost) AS cost, sum(uncertain) AS uncertain, sum(overrun) AS overrun,"
    " sum(overruns) AS overruns, sum(usd) AS usd, sum(uncertain_usd) AS uncertain_usd,"
    " sum(barren_usd) AS barren_usd, sum(barren_tokens) AS barren_tokens, sum(input) AS input,"
    " sum(output) AS output, sum(cached) AS cached, sum(cache_write) AS cache_write,"
    " sum(reasoning) AS reasoning FROM call_totals GROUP BY pipeline, model, role, outcome, unit",
    "durations": "SELECT pipeline, model, role, within, sum(calls) AS calls FROM call_totals"
    " WHERE within > 0 GROUP BY pipeline, model, role, within",
    "tasks": "SELECT * FROM task_totals",
    "runs": "SELECT * FROM run_totals",
    "budgets": "SELECT * FROM budget_totals",
    "last_runs": "SELECT * FROM last_runs",
    "running": "SELECT pipeline, unit, budget, max(budget"
    " - (SELECT ifnull(sum(cost), 0) FROM spend WHERE run = id), 0) AS remaining"
    " FROM runs WHERE status = 'running' AND budget IS NOT NULL",
    "in_flight": "SELECT pipeline, count(*) AS calls FROM calls CROSS JOIN runs ON runs.id = run"
    " WHERE state = 'sent' AND kind != 'check' GROUP BY pipeline",
    "pending": "SELECT pipeline, state, count(*) AS calls, min(asked) AS since"
    " FROM effects CROSS JOIN runs ON runs.id = run"
    " WHERE state IN ('awaiting_approval', 'in_doubt') GROUP BY pipeline, state",
}


@dataclass(frozen=True, slots=True)
class Totals:
    """One moment of a journal. `schema.sql` says what the rows hold."""

    identity: str
    accounts: Sequence[Books]
    spend: tuple[SqlRow, ...]
    running: tuple[SqlRow, ...]
    calls: tuple[SqlRow, ...]
    durations: tuple[SqlRow, ...]
    tasks: tuple[SqlRow, ...]
    runs: tuple[SqlRow, ...]
    budgets: tuple[SqlRow, ...]
    last_runs: tuple[SqlRow, ...]
    in_flight: tuple[SqlRow, ...]
    pending: tuple[SqlRow, ...]


class _Glance(Journal):
    """A journal that leaves a dead run for the next look, rather than queue behind a writer."""

    def recover(self) -> None:
        with self.patience(milliseconds=50):
            super().recover()


def read_totals(path: Path, *, spend: bool = False) -> Totals | None:
    """The totals with dead runs' books closed, or None while there is no journal at `path`.

    Each run's `spend` is read only if it is asked for, since it grows with the journal.
    """
    with file.explained(path):
        if not file.exists(path):
            return None
    with _Glance(path) as journal, journal.snapshot():
        return Totals(
            identity=next(journal.rows("SELECT id FROM identity"))[0],
            accounts=accounts.read_all(journal),
            spend=tuple(journal.rows("SELECT * FROM spend")) if spend else (),
            **{name: tuple(journal.rows(sql)) for name, sql in _QUERIES.items()},
        )
