"""A run's tasks in the journal: planned, started, judged, and read back."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fanout.journal import codec
from fanout.journal.journal import Journal, SqlRow
from fanout.journal.writer import Write
from fanout.records.documents import Part
from fanout.records.plan import Task
from fanout.records.tasks import TRUSTED, TaskState
from merge import Caveat, Coverage, Gap, Removal, Result, Trusted, Untrusted, Verdict

PLAN = Write(
    1,
    "INSERT INTO tasks (run, position, id, task, source, part, stage, same_as, row, asks)"
    " VALUES {rows}",
)
# After the calls, whose cost the totals count as wasted when the verdict is against them.
JUDGE = Write(
    6,
    "UPDATE tasks SET (attempt, share, verdict, note, tokens, bytes, model, portion, ended,"
    " dropped, coverage, provenance, remarks, output, result, ran_into, reused_from)"
    " = (column3, column4, column5, column6, column7, column8, column9, column10, column11,"
    " column12, column13, column14, column15, column16, column17, column18, column19)"
    " FROM (VALUES {rows}) WHERE run = column1 AND position = column2",
)
START = Write(
    2,
    "UPDATE tasks SET (attempt, share, model, pack, escalated, started, dropped, verdict, note,"
    " ended, output, coverage, provenance, remarks, ran_into) = (column3, column4, column5,"
    " column6, column7, column8, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"
    " FROM (VALUES {rows}) WHERE run = column1 AND position = column2",
)


@dataclass(frozen=True, slots=True)
class Remarks:
    """What a report says of a task beside its output. It is kept apart, to be read without it."""

    caveats: tuple[Caveat, ...] = ()
    removed: tuple[Removal, ...] = ()
    unbacked: bool = False


_NO_REMARKS = Remarks()


def planned(run: int, state: TaskState) -> tuple[Any, ...]:
    task, part = json.dumps(state.task.stored()), state.part and codec.dump(state.part)
    place = (state.stage, state.same_as, state.row, state.key)
    return run, state.position, state.id, task, state.source, part, *place


def judged(
    run: int, state: TaskState, verdict: Verdict | None, reused_from: str | None = None
) -> tuple[Any, ...]:
    """The row for a verdict. A copy of another task has no `verdict` of its own to keep."""
    if verdict is None:
        kept: tuple[Any, ...] = (0, *[None] * 6)
    elif isinstance(verdict, Trusted):
        result = verdict.result
        remarks = _NO_REMARKS
        if result.caveats or result.removed or result.unbacked:
            remarks = Remarks(result.caveats, result.removed, result.unbacked)
        kept = (*_evidence(result, remarks), result.text, codec.dump(result), None)
    else:
        remarks = Remarks(removed=verdict.removed) if verdict.removed else _NO_REMARKS
        kept = (*_evidence(verdict, remarks), verdict.output, None, verdict.limit)
    return (
        *(run, state.position, state.attempt, state.share, state.verdict, state.note),
        *(state.tokens, state.bytes, state.model, state.cost, time.time(), *kept, reused_from),
    )


def _evidence(of: Result | Untrusted, remarks: Remarks) -> tuple[Any, ...]:
    return (
        of.dropped,
        codec.dump(of.coverage) if of.coverage else None,
        json.dumps(of.provenance) if of.provenance else None,
        None if remarks is _NO_REMARKS else codec.dump(remarks),
    )


def states_of(journal: Journal, run: int) -> Iterator[TaskState]:
    """All but the tasks of a pipeline's rows, which are too many to hold at once."""
    return _states(journal, "row IS NULL ORDER BY position", run)


def states_in(journal: Journal, run: int, first: int, last: int) -> Iterator[TaskState]:
    """The tasks of the rows with these ranks."""
    return _states(journal, "row BETWEEN ? AND ? ORDER BY row, position", run, first, last)


def count(journal: Journal, run: int) -> int:
    rows = journal.rows("SELECT ifnull(max(position) + 1, 0) FROM tasks WHERE run = ?", run)
    return int(next(rows)[0])


def excluded_since(journal: Journal, run: int, moment: float) -> set[int]:
    """The positions of the tasks that have been judged, and not trusted, since then."""
    sql = "SELECT position FROM tasks WHERE run = ? AND verdict != ? AND ended >= ?"
    return {position for (position,) in journal.rows(sql, run, TRUSTED, moment)}


def answered(journal: Journal, run: int, keys: Sequence[int]) -> Iterator[SqlRow]:
    """The key, position, id, model and result of trusted tasks that asked any of these things."""
    sql = (
        "SELECT asks, position, tasks.id, model, result FROM json_each(?2) AS wanted"
        " CROSS JOIN tasks ON run = ?1 AND asks = wanted.value WHERE result IS NOT NULL"
    )
    return journal.rows(sql, run, json.dumps(keys))


def _states(journal: Journal, where: str, *parameters: int) -> Iterator[TaskState]:
    for position, task, source, part, *progress in journal.rows(
        "SELECT position, task, source, part, stage, same_as, attempt, share, verdict, note,"
        " tokens, bytes, model, row, asks, pack, portion, escalated"
        f" FROM tasks WHERE run = ? AND {where}",
        *parameters,
    ):
        part = part and codec.load(Part, part)
        yield TaskState(position, Task(**json.loads(task)), source, part, *progress)


def trusted(journal: Journal, run: int, position: int) -> Trusted | None:
    """A task's result, if it has one of its own and is trusted. Results are read only here."""
    sql = (
        "SELECT id, result FROM tasks"
        " WHERE run = ? AND position = ? AND verdict = ? AND result IS NOT NULL"
    )
    row = journal.row(sql, run, position, TRUSTED)
    return None if row is None else Trusted(row[0], codec.load(Result, row[1]))


def to_merge(journal: Journal, run: int) -> Iterator[SqlRow]:
    """The position, tokens and bytes of each result that a merge has to read."""
    sql = "SELECT position, tokens, bytes FROM tasks WHERE run = ? AND tokens > 0 ORDER BY position"
    return journal.rows(sql, run)


def verdicts(journal: Journal, run: int) -> Iterator[SqlRow]:
    """The position, id and verdict of every task."""
    sql = "SELECT position, id, verdict FROM tasks WHERE run = ? ORDER BY position"
    return journal.rows(sql, run)


def all_trusted(journal: Journal, run: int) -> bool:
    sql = "SELECT 1 FROM tasks WHERE run = ? AND verdict IS NOT ? LIMIT 1"
    return journal.row(sql, run, TRUSTED) is None


def count_trusted(journal: Journal, run: int) -> int:
    sql = "SELECT count(*) FROM tasks WHERE run = ? AND verdict = ?"
    return int(next(journal.rows(sql, run, TRUSTED))[0])


def gaps_of_trusted(journal: Journal, run: int) -> Iterator[Gap]:
    """The ground that trusted workers' tools say they did not cover."""
    sql = "SELECT coverage FROM tasks WHERE run = ? AND verdict = ? AND coverage IS NOT NULL"
    folded = Coverage.fold(codec.load(Coverage, row[0]) for row in journal.rows(sql, run, TRUSTED))
    yield from (*folded.not_checked, *folded.cannot_cover)
