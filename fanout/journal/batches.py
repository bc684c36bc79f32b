"""Batches in the journal: calls that are out at a provider, whether or not a process waits."""

from __future__ import annotations

import enum
from collections.abc import Iterator

from fanout.journal.journal import Journal, SqlRow
from fanout.journal.writer import Write
from fanout.records.errors import InputError


class BatchState(enum.StrEnum):
    """In the first three its calls keep their holds. Only one that has `ENDED` was a wave."""

    CREATING = "creating"  # it may or may not exist
    OUT = "out"
    IN_DOUBT = "in_doubt"  # only a person can tell what became of it
    ENDED = "ended"
    CANCELLED = "cancelled"
    NO_ROOM = "no_room"  # in the account's queue
    FAILED = "failed"  # it was never made, or none of it was accepted


BEGIN = Write(
    1,
    "INSERT INTO batches (run, number, wave, model, submission, lines, started, state)"
    " VALUES {rows}",
)
# After the calls' intents.
JOIN = Write(
    5,
    "UPDATE calls SET (batch, cap) = (column4, column5)"
    " FROM (VALUES {rows}) WHERE run = column1 AND task = column2 AND number = column3",
)
# After the calls' outcomes.
SEEN = Write(
    6,
    "UPDATE batches SET (state, id, said, done, unseen_since) = (column3, column4, column5,"
    " column6, column7) FROM (VALUES {rows}) WHERE run = column1 AND number = column2",
)

_OPEN = "state IN ('creating', 'out', 'in_doubt')"


def of_run(journal: Journal, run: int) -> list[SqlRow]:
    return list(journal.rows("SELECT * FROM batches WHERE run = ? ORDER BY number", run))


def still_open(journal: Journal, run: int) -> list[SqlRow]:
    sql = f"SELECT * FROM batches WHERE run = ? AND {_OPEN} ORDER BY number"
    return list(journal.rows(sql, run))


def lines_out(journal: Journal, run: int, batch: int) -> Iterator[SqlRow]:
    """The calls of a batch whose outcomes are not yet booked."""
    sql = (
        "SELECT number, task, retry, cap, hold, hold_usd FROM calls"
        " WHERE run = ? AND state = 'sent' AND batch = ?"
    )
    return journal.rows(sql, run, batch)


def held(journal: Journal, run: int) -> dict[int, int]:
    sql = "SELECT batch, sum(hold) FROM calls WHERE run = ? AND state = 'sent' AND batch GROUP BY 1"
    return {row[0]: row[1] for row in journal.rows(sql, run)}


def require_none_open(journal: Journal, name: str) -> None:
    if still_open(journal, journal.run(name)["id"]):
        raise InputError(
            f"run {name!r} has a batch out, which will be billed; collect it with "
            "`fanout resume`, or cancel it with `fanout stop`"
        )


def names_one(call: str) -> bool:
    return call.startswith("b")


def resolve(journal: Journal, name: str, batch: str, *, happened: bool) -> None:
    """Take a person's word on a batch in doubt. Either way its calls are made again."""
    run = journal.run(name)["id"]
    with journal.lock(run, name), journal.transaction():
        in_doubt = (
            each for each in still_open(journal, run) if each["state"] == BatchState.IN_DOUBT
        )
        row = next((each for each in in_doubt if f"b{each['number']}" == batch), None)
        if row is None:
            raise InputError(f"run {name!r} has no batch {batch!r} in doubt; see `fanout show`")
        journal.execute(
            "UPDATE calls SET (state, outcome, barren, cost, usd)"
            " = (iif(?1, 'uncertain', 'void'), iif(?1, 'interrupted', 'not_run'), 1,"
            " hold * ?1, hold_usd * ?1)"
            " WHERE run = ?2 AND state = 'sent' AND batch = ?3",
            *(happened, run, row["number"]),
        )
        sql = "UPDATE batches SET state = ? WHERE run = ? AND number = ?"
        journal.execute(sql, BatchState.FAILED, run, row["number"])
