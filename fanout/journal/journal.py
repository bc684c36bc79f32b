"""An open journal: finding runs, claiming them, and closing the books of those that died."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, Self

from fanout.journal import file
from fanout.journal.locks import Locks
from fanout.records.errors import InputError, JournalError, RunBusy
from fanout.records.spelling import option

SqlRow = sqlite3.Row

# However its driver leaves it, a run is "submitted" while a batch of its is under way.
UNLESS_SUBMITTED = (
    "iif(EXISTS (SELECT 1 FROM batches WHERE run = runs.id AND state IN ('creating', 'out')),"
    " 'submitted', {})"
)


class Journal:
    """Use it from one thread at a time.

    With `create`, a missing file is made. With `check`, the file is searched for damage first.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        create: bool = False,
        check: bool = False,
    ) -> None:
        file.require_sqlite()
        self.path = file.locate(path)
        self.locks = Locks(self.path)
        with file.explained(self.path):
            if not file.exists(self.path):
                if not create:
                    raise InputError(
                        f"there is no journal at {self.path}; "
                        f"start a run first, or name the right one with {option('journal')}"
                    )
                file.create(self.path)
            file.admit(self.path)
            if check:
                file.check(self.path)
            self._database = file.connect(self.path)
        # Someone who may only read still sees everything that was recorded.
        with contextlib.suppress(JournalError):
            self.recover()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def rows(self, sql: str, *parameters: Any) -> Iterator[SqlRow]:
        try:
            yield from self._database.execute(sql, parameters)
        except sqlite3.Error:
            with file.explained(self.path):  # entered only now, as every task comes through here
                raise

    def row(self, sql: str, *parameters: Any) -> SqlRow | None:
        rows = list(self.rows(sql, *parameters))  # to the end, so that no statement stays open
        return rows[0] if rows else None

    def execute(self, sql: str, *parameters: Any) -> int:
        """Run a change, and return how many rows it touched."""
        with file.explained(self.path):
            return self._database.execute(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Iterator[Sequence[Any]]) -> None:
        with file.explained(self.path):
            self._database.executemany(sql, rows)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with file.explained(self.path), file.transaction(self._database):
            yield

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside this see one moment, even of a run in progress, and hold no writer up."""
        if self._database.in_transaction:
            yield
            return
        with file.explained(self.path), file.transaction(self._database, "DEFERRED"):
            yield

    @contextlib.contextmanager
    def patience(self, milliseconds: int) -> Iterator[None]:
        """Inside this, wait only so long for another connection to let go."""
        (usual,) = next(self.rows("PRAGMA busy_timeout"))
        self.row(f"PRAGMA busy_timeout = {milliseconds}")
        patience, self._database.patience = self._database.patience, 0  # one try, of that length
        try:
            yield
        finally:
            self._database.patience = patience
            self.row(f"PRAGMA busy_timeout = {usual}")

    def find(self, name: str) -> SqlRow | None:
        return self.row("SELECT * FROM runs WHERE name = ?", name)

    def run(self, name: str) -> SqlRow:
        if (run := self.find(name)) is None:
            raise InputError(f"there is no run {name!r} in {self.path}; `fanout runs` lists them")
        return run

    @contextlib.contextmanager
    def claim(self, name: str) -> Iterator[SqlRow]:
        """Be the only one to drive or change a run, with the books of its last driver closed."""
        run = self.run(name)["id"]
        with self.lock(run, name):
            self.close_books(run)
            yield self.run(name)

    @contextlib.contextmanager
    def lock(self, run: int, name: str) -> Iterator[None]:
        with file.explained(self.path):
            lock = self.locks.take_run(run, patience=1)  # a reader may be looking for a moment
        if lock is None:
            raise RunBusy(
                f"run {name!r} is already being driven; wait for it, or end it with `fanout stop`"
            )
        try:
            with file.explained(self.path):
                self.locks.stop_request(run).unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def ask_to_stop(self, name: str) -> bool:
        """False if nobody drives the run."""
        run = self.run(name)["id"]
        with file.explained(self.path):
            return self.locks.ask_to_stop(run)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """While this is open, no text is deleted for want of a run that refers to it."""
        with contextlib.ExitStack() as held:
            with self.transaction():  # which waits out a deletion that is under way
                held.enter_context(self.locks.reading())
            yield

    def recover(self) -> None:
        """Close the books of runs that say they are running, though nobody drives them."""
        for (run,) in list(self.rows("SELECT id FROM runs WHERE status = 'running'")):
            with file.explained(self.path):
                lock = self.locks.take_run(run)
            if lock is not None:
                try:
                    file.check(self.path)  # a reader must not be the one to write to a damaged file
                    self.close_books(run)
                finally:
                    lock.release()

    def close_books(self, run: int) -> None:
        """Book the live calls in flight as uncertain. Call it only with the run claimed."""
        with self.transaction():
            self.execute(
                "UPDATE calls SET state = 'uncertain', outcome = 'interrupted', barren = 1,"
                " cost = hold, usd = hold_usd WHERE run = ? AND state = 'sent'"
                " AND batch IS NULL",
                run,
            )
            self.execute(
                f"UPDATE runs SET status = {UNLESS_SUBMITTED.format('?')}"
                " WHERE id = ? AND status = 'running'",
                *("interrupted", run),
            )
