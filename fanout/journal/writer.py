"""Group commit: many workers' rows go to disk in one transaction, off the event loop.

Rows that are written without an `await` between them land together, and never after later ones.
So whatever a crash leaves is a state that the run really passed through.
"""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import AsyncIterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import trio

from fanout.host import ungrouped
from fanout.journal import file
from fanout.records.errors import JournalError

# Each SQLite call gives up the interpreter lock and queues to get it back, so rows go in bulk.
_ROWS_A_STATEMENT = 64


@dataclass(frozen=True, slots=True, eq=False)
class Write:
    """SQL with `{rows}` where its VALUES go. Within a commit, lower ranks run first."""

    rank: int
    sql: str

    def expand(self, columns: int, rows: int) -> str:
        row = f"({','.join('?' * columns)})"
        return self.sql.replace("{rows}", ",".join([row] * rows))


_Batch = dict[Write, list[tuple[Any, ...]]]


class Writer:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._batch: _Batch = {}
        self._batch_done = trio.Event()
        self._last_done = trio.Event()
        self._last_done.set()
        self._wanted = trio.Event()
        self._closing = False
        self.failure: JournalError | None = None

    def write(self, statement: Write, *row: Any) -> None:
        """Queue a row. It is committed as soon as the disk is free, whether or not anyone waits."""
        self._batch.setdefault(statement, []).append(row)
        self._wanted.set()

    async def flush(self) -> None:
        """Return once everything written so far is on disk."""
        await (self._batch_done if self._batch else self._last_done).wait()
        if self.failure is not None:
            raise JournalError(*self.failure.args) from self.failure.__cause__

    async def _serve(self, database: sqlite3.Connection) -> None:
        with trio.CancelScope(shield=True):  # a cancelled run has last words to write
            while self._batch or not self._closing:
                if not self._closing:
                    await self._wanted.wait()
                batch, self._batch, self._wanted = self._batch, {}, trio.Event()
                self._last_done, self._batch_done = self._batch_done, trio.Event()
                # After one failure nothing is written, since it would follow a hole.
                if batch and self.failure is None:
                    try:
                        await trio.to_thread.run_sync(self._commit, database, batch)
                    except JournalError as error:
                        self.failure = error
                self._last_done.set()

    def _commit(self, database: sqlite3.Connection, batch: _Batch) -> None:
        with file.explained(self._path), file.transaction(database):
            for statement in sorted(batch, key=lambda statement: statement.rank):
                rows = batch[statement]
                while rows:
                    # Powers of two, so that only a few statements are ever compiled and kept.
                    size = min(1 << (len(rows).bit_length() - 1), _ROWS_A_STATEMENT)
                    chunk, rows = rows[:size], rows[size:]
                    sql = statement.expand(len(chunk[0]), len(chunk))
                    database.execute(sql, tuple(chain.from_iterable(chunk)))


@contextlib.asynccontextmanager
async def open_writer(path: Path) -> AsyncIterator[Writer]:
    """A writer that commits all that it was given before the block ends, even if cancelled."""
    writer = Writer(path)
    with file.explained(path):
        database = file.connect(path)
        # Or a large commit opens a temporary file, and is lost if the process can open no more.
        database.execute("PRAGMA temp_store = MEMORY")
    with contextlib.closing(database), ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(writer._serve, database)
            try:
                yield writer
            finally:
                writer._closing = True
                writer._wanted.set()
    if writer.failure is not None:
        raise writer.failure
