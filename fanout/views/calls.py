"""One row for each call to a model or a tool, in the order in which they were sent."""

from __future__ import annotations

import contextlib
import heapq
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from budgets import Unit
from fanout.journal import Journal, SqlRow
from fanout.views.bills import exact, waste_test

_NAMES = ("task", "attempt", "role", "kind", "name", "state", "outcome", "retry")
_TOKENS = ("input", "output", "cached", "cache_write", "reasoning")
_TIMES = ("seconds", "first_token")
_OF_MONTH = f"""
SELECT runs.name AS run, runs.started AS run_started, pipeline, tags, account, calls.started,
    number, provider, request_id, calls.name, usd, state, outcome, calls.status, role, kind,
    {", ".join(_TOKENS)}
FROM calls JOIN runs ON runs.id = calls.run LEFT JOIN account_runs AS own ON own.run = calls.run
WHERE (kind = 'model' OR hold_usd OR usd)
    AND (?1 IS NULL OR strftime('%Y-%m', calls.started, 'unixepoch') = ?1)
ORDER BY calls.started, runs.started, number
"""


def call_rows(journal: Journal, run: SqlRow) -> Iterator[Sequence[object]]:
    """The header comes first."""
    yield (
        *("run", "number", "started", *_NAMES, "continuation"),
        *("unit", "hold", "cost", "usd", "wasted"),
        *(f"{kind}_tokens" for kind in _TOKENS),
        *(*_TIMES, "error"),
    )
    unit, wasted = run["unit"], waste_test(journal, run["id"])
    # Naming the columns keeps the stored replies out of the sort.
    columns = ", ".join((*_NAMES, *_TOKENS, *_TIMES))
    for call in journal.rows(
        f"SELECT number, started, continuation, hold, cost, usd, barren, error, {columns}"
        " FROM calls WHERE run = ? AND kind != 'check' ORDER BY number",
        run["id"],
    ):
        yield (
            *(run["name"], call["number"], _moment(call["started"])),
            *(call[name] for name in _NAMES),
            bool(call["continuation"]),
            *(unit, exact(unit, call["hold"]), exact(unit, call["cost"])),
            *(exact(Unit.USD, call["usd"]), wasted(call)),
            *(call[kind] for kind in _TOKENS),
            *(call[time] and round(call[time], 3) for time in _TIMES),
            call["error"],
        )


def invoice_rows(
    journals: Iterable[str | os.PathLike[str]], month: str | None
) -> Iterator[Sequence[object]]:
    """Every call that began in a UTC month, or ever, of all runs. The header comes first.

    A call that is in several journals, as in a backup, is listed as far as it got in any.
    """
    yield (
        *("started", "provider", "request_id", "model", "usd", "state", "outcome", "http_status"),
        *(f"{kind}_tokens" for kind in _TOKENS),
        *("run", "number", "role", "kind", "pipeline", "account", "tags"),
    )
    with contextlib.ExitStack() as opened:
        each = [opened.enter_context(Journal(path)).rows(_OF_MONTH, month) for path in journals]
        for _, copies in itertools.groupby(heapq.merge(*each, key=_which), _which):
            call = max(
                copies, key=lambda copy: (copy["state"] != "sent", copy["state"] == "settled")
            )
            yield (
                *(_moment(call["started"]), call["provider"], call["request_id"], call["name"]),
                exact(Unit.USD, call["usd"]),
                *(call[name] for name in ("state", "outcome", "status", *_TOKENS)),
                *(call[name] for name in ("run", "number", "role", "kind", "pipeline", "account")),
                json.loads(call["tags"]) or None,
            )


def _which(call: SqlRow) -> tuple[float, float, int]:
    return call["started"], call["run_started"], call["number"]


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
