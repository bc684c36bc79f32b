"""Calls in the journal: the intent before each is sent, its outcome after, and what they cost."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from fanout.journal.journal import Journal, SqlRow
from fanout.journal.writer import Write

INTENT = Write(
    4,
    "INSERT INTO calls (run, number, task, attempt, parent, key, role, kind, name, effect, retry,"
    " continuation, hold, hold_usd, started, stage, day, provider) VALUES {rows}",
)
OUTCOME = Write(
    5,
    "UPDATE calls SET (state, outcome, barren, cost, usd, input, output, cached, cache_write,"
    " reasoning, seconds, first_token, error, result, request_id, status, saved) = (column4,"
    " column5, column6, column7, column8, column9, column10, column11, column12, column13,"
    " column14, column15, column16, column17, column18, column19, column20)"
    " FROM (VALUES {rows}) WHERE run = column1 AND task = column2 AND number = column3",
)

_SPENT = (
    "SELECT ifnull(sum(cost * (state = 'settled')), 0),"
    " ifnull(sum(cost * (state = 'uncertain')), 0) FROM calls WHERE run = ?"
)
_OF_ATTEMPT = " AND task = ? AND attempt = ? AND (role = 'work') = ?"


@dataclass(frozen=True, slots=True)
class Spent:
    settled: int = 0
    uncertain: int = 0

    @property
    def total(self) -> int:
        return self.settled + self.uncertain


def spent_by_run(journal: Journal, run: int) -> Spent:
    return Spent(*next(journal.rows(_SPENT, run)))


def spent_by_worker(journal: Journal, run: int, task: str, attempt: int) -> Spent:
    return Spent(*next(journal.rows(_SPENT + _OF_ATTEMPT, run, task, attempt, True)))


def cost_of_task(journal: Journal, run: int, task: str) -> int:
    return sum(next(journal.rows(_SPENT + " AND task = ? AND role = 'work'", run, task)))


def last_number(journal: Journal, run: int) -> int:
    rows = journal.rows("SELECT ifnull(max(number), 0) FROM calls WHERE run = ?", run)
    return int(next(rows)[0])


def of_attempt(
    journal: Journal, run: int, task: str, attempt: int, worker: bool
) -> Iterator[SqlRow]:
    """What one attempt at a task has already done. `worker` is False for the coordinator's own."""
    sql = "SELECT key, parent, kind, name, result, outcome, error FROM calls WHERE run = ?"
    return journal.rows(sql + _OF_ATTEMPT, run, task, attempt, worker)


def made_by_own_agent(journal: Journal, run: int, task: str) -> bool:
    """Whether a user's agent worked on the task, with tools of which the journal knows nothing."""
    sql = (
        "SELECT 1 FROM calls WHERE run = ? AND task = ? AND kind = 'model'"
        " AND json_extract(result, '$.reply.body') IS NOT NULL LIMIT 1"
    )
    return journal.row(sql, run, task) is not None


def last_reply(journal: Journal, run: int, task: str, attempt: int) -> str | None:
    """What a worker's model said last, with the pieces of a continued reply joined."""
    sql = (
        "SELECT json_extract(result, '$.reply.message.text'), continuation FROM calls WHERE run = ?"
        + _OF_ATTEMPT
        + " AND kind = 'model' AND result IS NOT NULL ORDER BY number"
    )
    said = None
    for text, continuation in journal.rows(sql, run, task, attempt, True):
        said = f"{said if continuation else ''}{text or ''}"
    return said


def cost_of_trusted(journal: Journal, run: int) -> dict[str, int]:
    """What each trusted task's own attempt cost, for those that made a call."""
    rows = journal.rows(
        "SELECT id, sum(cost) FROM tasks JOIN calls ON calls.run = tasks.run AND calls.task = id"
        " AND calls.attempt = tasks.attempt"
        " WHERE tasks.run = ? AND verdict = 'trusted' GROUP BY id",
        run,
    )
    return {row[0]: row[1] for row in rows}
