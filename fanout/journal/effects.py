"""Tool calls that change something: what people decided about each, and what came of it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator

from fanout.journal.journal import Journal, SqlRow
from fanout.journal.writer import Write
from fanout.records.approvals import Pending, Standing
from fanout.records.errors import InputError
from fanout.records.text import storable

# Before the call's intent, which moves the effect on to 'started'.
ASK = Write(3, "INSERT OR IGNORE INTO effects VALUES {rows}")
# Whoever decides first, a callback or a person in another process, stands.
DECIDE = Write(
    4,
    "UPDATE effects SET (state, reason) = (column3, column4) FROM (VALUES {rows})"
    " WHERE run = column1 AND key = column2 AND state = 'awaiting_approval'",
)
# After the call's outcome, which may have moved the effect on to 'done'.
DOUBT = Write(
    6,
    "UPDATE effects SET state = 'in_doubt' FROM (VALUES {rows})"
    " WHERE run = column1 AND key = column2",
)
_HAD = {Standing.DONE: "ran", Standing.HAPPENED: "ran", Standing.IN_DOUBT: "may have run"}
_STANDS = {
    Standing.AWAITING_APPROVAL: "awaits approval; use `fanout approve` or `fanout deny`",
    Standing.APPROVED: "is already approved; resume the run, or take that back with `fanout deny`",
    Standing.DENIED: "was denied, and its worker may have been told; that cannot be changed",
    Standing.STARTED: "is running; it is too late to decide",
    Standing.DONE: "has already run; it is too late to decide",
    Standing.IN_DOUBT: "is in doubt; say whether it happened with `fanout resolve`",
    Standing.HAPPENED: "was resolved as having happened; that cannot be changed",
}


def get(journal: Journal, run: int, key: str) -> SqlRow | None:
    return journal.row("SELECT * FROM effects WHERE run = ? AND key = ?", run, key)


def last_number(journal: Journal, run: int) -> int:
    rows = journal.rows("SELECT ifnull(max(number), 0) FROM effects WHERE run = ?", run)
    return int(next(rows)[0])


def had_by(journal: Journal, run: int, task: str, *, up_to_attempt: int) -> tuple[str, ...]:
    """What a task has done to the world, or may have, in words.

    They go into prompts, so a failed call reads the same before and after it is resolved.
    """
    sql = (
        "SELECT tool, arguments, state, key IN (SELECT key FROM calls WHERE run = ?1 AND task = ?2"
        " AND outcome = 'tool_failed') AS failed FROM effects"
        " WHERE run = ?1 AND task = ?2 AND attempt <= ?3"
        " AND (failed OR state IN ('done', 'happened', 'in_doubt')) ORDER BY number"
    )
    return tuple(
        f"{tool} {arguments} {'failed, but may have taken effect' if failed else _HAD[state]}"
        for tool, arguments, state, failed in journal.rows(sql, run, task, up_to_attempt)
    )


def keys_had_by(journal: Journal, run: int, task: str, attempt: int) -> list[str]:
    """The steps by which one attempt changed the world, or may have."""
    sql = (
        "SELECT key FROM effects WHERE run = ? AND task = ? AND attempt = ?"
        " AND state IN ('done', 'happened', 'in_doubt')"
    )
    return [key for (key,) in journal.rows(sql, run, task, attempt)]


def in_doubt(journal: Journal, run: int) -> list[SqlRow]:
    return list(journal.rows("SELECT * FROM effects WHERE run = ? AND state = 'in_doubt'", run))


def tried_by(journal: Journal, run: int, task: str, tool: str) -> list[SqlRow]:
    """A task's calls to a tool that began or happened, latest first, each with its `error`."""
    sql = (
        "SELECT effects.*, error FROM effects LEFT JOIN"
        " (SELECT key AS began, max(error) AS error FROM calls"
        " WHERE run = ?1 AND task = ?2 AND effect AND state != 'void' GROUP BY key) ON began = key"
        " WHERE run = ?1 AND task = ?2 AND tool = ?3 AND (began NOTNULL OR state = 'happened')"
        " ORDER BY number DESC"
    )
    return list(journal.rows(sql, run, task, tool))


def attempts_cut_off(journal: Journal, run: int) -> set[tuple[str, int]]:
    """The tasks and attempts that were cut off inside a call, or before a wave of batches."""
    sql = (
        "SELECT task, attempt FROM calls WHERE run = ?1 AND effect GROUP BY task, attempt, key"
        " HAVING max(state != 'void') AND count(result) = 0"
        " UNION SELECT id, attempt FROM tasks WHERE run = ?1 AND ran_into = 'max_waves'"
    )
    return {(task, attempt) for task, attempt in journal.rows(sql, run)}


def require_resolved(journal: Journal, name: str) -> None:
    """Before a new run takes over a stored one's work, and so does its unfinished tasks again."""
    for row in in_doubt(journal, journal.run(name)["id"]):
        raise InputError(
            f"call c{row['number']} of run {name!r}, to {row['tool']}, is in doubt, and a new run "
            "could repeat it; say whether it happened with `fanout resolve`, and resume that run"
        )


def as_pending(row: SqlRow) -> Pending:
    return Pending(
        call=f"c{row['number']}",
        task=row["task"],
        tool=row["tool"],
        arguments=json.loads(row["arguments"]),
        state=row["state"],
        earlier=tuple(json.loads(row["earlier"])),
    )


def pending(journal: Journal, run: int) -> Iterator[Pending]:
    rows = journal.rows(
        "SELECT * FROM effects WHERE run = ? AND state IN ('awaiting_approval', 'in_doubt')"
        " ORDER BY number",
        run,
    )
    return map(as_pending, rows)


def decide(
    journal: Journal, name: str, call: str, was: Standing, now: Standing, reason: str
) -> Pending:
    """Record a person's word on one call, which must still stand as `was`.

    A denial also takes back an approval, until the call starts.
    """
    run = journal.run(name)["id"]
    takes_back = now == Standing.DENIED and _find(journal, name, call)["state"] == Standing.APPROVED
    # A driver may have read the approval already, and be about to act on it.
    undriven = journal.lock(run, name) if takes_back else contextlib.nullcontext()
    with undriven, journal.transaction():
        row = _find(journal, name, call)
        if row["state"] != (Standing.APPROVED if takes_back else was):
            raise InputError(f"call {call} {_STANDS[row['state']]}")
        sql = "UPDATE effects SET state = ?, reason = ? WHERE run = ? AND key = ?"
        journal.execute(sql, now, storable(reason), run, row["key"])
    return as_pending(row)


def _find(journal: Journal, name: str, call: str) -> SqlRow:
    run = journal.run(name)["id"]
    row = journal.row("SELECT * FROM effects WHERE run = ? AND 'c' || number = ?", run, call)
    if row is None:
        raise InputError(f"run {name!r} has no call {call!r}; `fanout show` lists those waiting")
    return row
