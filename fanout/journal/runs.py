"""One run in the journal: creating it whole, and the log that its driver writes to."""

from __future__ import annotations

import contextlib
import itertools
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from budgets import Budget
from fanout.journal import codec, copies, notes, rows, tasks
from fanout.journal.journal import UNLESS_SUBMITTED, Journal, SqlRow
from fanout.journal.writer import Write, Writer
from fanout.records.answers import FinalAnswer
from fanout.records.documents import Document
from fanout.records.errors import RunBusy
from fanout.records.settings import Pace, Settings
from fanout.records.tasks import TaskState
from fanout.rows.table import Row
from merge import Verdict

_OPEN = Write(
    1,
    "UPDATE runs SET (status, error, ended, settings, pace, budget)"
    " = ('running', NULL, NULL, column2, column3, column4)"
    " FROM (VALUES {rows}) WHERE id = column1",
)
_ANSWER = Write(7, "UPDATE runs SET answer = column2 FROM (VALUES {rows}) WHERE id = column1")
_CLOSE = Write(
    8,
    f"UPDATE runs SET status = {UNLESS_SUBMITTED.format('column2')},"
    " (error, ended) = (column3, column4)"
    " FROM (VALUES {rows}) WHERE id = column1",
)


@dataclass(frozen=True, slots=True)
class NewRun:
    """All that is known of a run before its first call.

    `verdicts` are those of tasks that need no worker, each with the run it was reused from. It
    may begin with an earlier run's `answer`, or as a `copy_of` one, with some tasks sized anew.
    A pipeline's `rows` are as `rows.stored` gives them, after their rank.
    """

    name: str | None
    settings: Settings
    pace: Pace
    budget: Budget
    job: dict[str, str]
    documents: Iterable[Document]
    tasks: Iterable[TaskState]
    verdicts: Iterable[tuple[TaskState, Verdict, str | None]]
    notes: Iterable[tuple[notes.Kind, str, Any]]
    rows: Iterable[tuple[Any, ...]] = ()
    answer: FinalAnswer | None = None
    copy_of: tuple[SqlRow, Iterable[TaskState]] | None = None


def settings_of(run: SqlRow) -> Settings:
    return Settings.model_validate_json(run["settings"])


def answer_of(run: SqlRow) -> FinalAnswer | None:
    return codec.load(FinalAnswer, run["answer"]) if run["answer"] else None


def create(journal: Journal, new: NewRun, claims: contextlib.ExitStack) -> str:
    """Store a run in one transaction, claimed before anyone else can see it. Returns its name."""
    settings = new.settings
    with journal.transaction():
        (run,) = next(journal.rows("SELECT ifnull(max(seq), 0) + 1 FROM sqlite_sequence"))
        while new.name is None and journal.find(f"r{run}"):
            run += 1
        name = new.name or f"r{run}"
        if journal.find(name):
            raise RunBusy(f"another process has just started run {name!r}; wait for it to end")
        claims.enter_context(journal.lock(run, name))
        journal.execute(
            "INSERT INTO runs"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'running', NULL, NULL, ?, NULL)",
            *(run, name, settings.goal, settings.pipeline, json.dumps(settings.tags)),
            *(settings.model_dump_json(), new.pace.model_dump_json(), json.dumps(new.job)),
            *(new.budget.unit, new.budget.limit, time.time()),
        )
        journal.execute_many(
            "INSERT INTO documents VALUES (?, ?, ?, ?)",
            ((run, each.name, each.hash, codec.dump(each)) for each in new.documents),
        )
        _fill(journal, rows.ADD, ((run, *row) for row in new.rows))
        _fill(journal, tasks.PLAN, (tasks.planned(run, state) for state in new.tasks))
        _fill(journal, tasks.JUDGE, (tasks.judged(run, *judged) for judged in new.verdicts))
        _fill(journal, notes.PUT, (notes.noted(run, *note) for note in new.notes))
        if new.answer is not None:
            _fill(journal, _ANSWER, iter([(run, codec.dump(new.answer))]))
        if new.copy_of is not None:
            copies.copy(journal, new.copy_of[0], run, new.copy_of[1])
    return name


def _fill(journal: Journal, statement: Write, values: Iterator[tuple[Any, ...]]) -> None:
    if (first := next(values, None)) is not None:
        journal.execute_many(statement.expand(len(first), 1), itertools.chain([first], values))


class RunLog:
    """A claimed run. Writes are queued; `flush` waits for the disk; reads see what is flushed."""

    def __init__(self, journal: Journal, writer: Writer, name: str) -> None:
        row = journal.run(name)
        self.journal = journal
        self.writer = writer
        self.name = name
        self.run: int = row["id"]
        # Names can repeat across journals, and idempotency keys must not.
        self.identity = f"{name}@{row['started']!r}"
        self.answer = answer_of(row)

    async def flush(self) -> None:
        await self.writer.flush()

    def open(self, settings: Settings, pace: Pace, budget: Budget) -> None:
        stored = settings.model_dump_json(), pace.model_dump_json()
        self.writer.write(_OPEN, self.run, *stored, budget.limit)

    def close(self, status: str, error: str | None = None) -> None:
        self.writer.write(_CLOSE, self.run, status, error, time.time())

    def plan(self, state: TaskState) -> None:
        self.writer.write(tasks.PLAN, *tasks.planned(self.run, state))

    def start(self, state: TaskState) -> None:
        self.writer.write(
            tasks.START,
            self.run,
            state.position,
            state.attempt,
            state.share,
            state.model,
            state.pack,
            state.escalated,
            time.time(),
        )

    def judge(
        self, state: TaskState, verdict: Verdict | None, reused_from: str | None = None
    ) -> None:
        self.writer.write(tasks.JUDGE, *tasks.judged(self.run, state, verdict, reused_from))

    def advance(self, row: Row) -> None:
        self.writer.write(rows.ADVANCE, *rows.advanced(self.run, row))

    def deliver(self, answer: FinalAnswer) -> None:
        self.answer = answer
        self.writer.write(_ANSWER, self.run, codec.dump(answer))

    def note(self, kind: notes.Kind, key: str, value: Any = None) -> None:
        self.writer.write(notes.PUT, *notes.noted(self.run, kind, key, value))

    def notes(self, kind: notes.Kind) -> dict[str, Any]:
        return notes.get(self.journal, self.run, kind)
