"""The journal's file: where it is, making it, and refusing one that is not ours to write."""

from __future__ import annotations

import contextlib
import errno
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from fanout.host import CANCELLED
from fanout.journal.locks import Locks
from fanout.records.errors import InputError, JournalError
from fanout.records.spelling import option
from fanout.records.urls import is_url

# Script n takes a journal from format n - 1 to format n, and a new file passes through them all.
# A change to a table, or to JSON that is stored in one, is a new script at the end.
SCRIPTS = [resources.files(__package__) / name for name in ("schema.sql", "format2.sql")]
_APPLICATION_ID = int.from_bytes(b"fnot")
_OLDEST_SQLITE = (3, 35)
# Reading every page of a larger file would delay each run; its damage shows when it is touched.
_CHECKED_UP_TO = 32 * 2**20
_ONE_TRY = 0.1  # seconds
_ONCE_CANCELLED = 2  # seconds; enough for another run's commit, so that last words are written


class Database(sqlite3.Connection):
    """It waits `patience` seconds for a lock, in short tries, since Ctrl-C cannot end a try."""

    patience: float = 60

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self._patiently(super().execute, sql, parameters)

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        return self._patiently(super().executescript, script)

    def _patiently(self, run: Callable[..., sqlite3.Cursor], *args: Any) -> sqlite3.Cursor:
        began = time.monotonic()
        while True:
            try:
                return run(*args)
            except sqlite3.OperationalError as error:
                most = min(self.patience, _ONCE_CANCELLED) if CANCELLED.get()() else self.patience
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() - began >= most:
                    raise
            time.sleep(0.001)  # some tries fail at once


def locate(path: str | os.PathLike[str] | None) -> Path:
    """The given path, else FANOUT_JOURNAL, else a file in the user's data folder."""
    if chosen := path or os.environ.get("FANOUT_JOURNAL"):
        if is_url(chosen):
            raise InputError(
                "the journal cannot be a URL; give the path of an SQLite file on a local disk"
            )
        return Path(chosen).expanduser().resolve()
    return usual_path()


def usual_path() -> Path:
    from platformdirs import user_data_path

    return user_data_path("fanout", appauthor=False).resolve() / "journal.db"


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise JournalError(f"SQLite {sqlite3.sqlite_version} is too old; use a Python with 3.35+")


def exists(path: Path) -> bool:
    return path.exists() and (path.stat().st_size > 0 or not path.is_file())


def create(path: Path) -> None:
    """Build the file aside and move it into place, so that nobody ever sees half a journal."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with Locks(path).creating():
        if exists(path):
            return
        for suffix in ("-wal", "-shm"):  # SQLite would apply a removed journal's log to this one
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")  # mode 0600
        os.close(handle)
        try:
            with contextlib.closing(sqlite3.connect(name, isolation_level=None)) as database:
                _migrate(database)
                database.execute("PRAGMA journal_mode = WAL")
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)


def admit(path: Path) -> None:
    """Refuse a foreign or newer file, and bring an older one up to date."""
    if not path.is_file():
        raise JournalError(f"{path} is not a file, so it cannot be a journal; {_elsewhere()}")
    with _read_only(path) as database:
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise _foreign(path)
        found = _format(database)
    if found > len(SCRIPTS):
        raise JournalError(
            f"{path} has journal format {found}, newer than this fanout's {len(SCRIPTS)}; "
            f"upgrade fanout, or {_elsewhere()}"
        )
    if found < len(SCRIPTS):
        check(path)
        with Locks(path).creating(), contextlib.closing(connect(path)) as database:
            _migrate(database)


def check(path: Path) -> None:
    """Refuse a damaged file."""
    with explained(path):
        if path.stat().st_size <= _CHECKED_UP_TO:
            with _read_only(path) as database:
                if database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                    raise _damaged(path)


def connect(path: Path) -> Database:
    """A connection for one thread at a time. What it deletes or replaces, it overwrites."""
    database = sqlite3.connect(
        path,
        timeout=_ONE_TRY,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=512,
        factory=Database,
    )
    database.row_factory = sqlite3.Row
    database.executescript(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
        "PRAGMA secure_delete = ON;"
    )
    return database


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what SQLite and the file system raise into an error that says what to do."""
    try:
        yield
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise  # a bug of ours, not the file's
    except (sqlite3.DatabaseError, OSError) as error:
        code = _code(error)
        if code == sqlite3.SQLITE_BUSY:
            raise JournalError(
                f"the journal {path} is locked by another program, so nothing more is sent; "
                f"end its transaction, then resume, or {_elsewhere()}"
            ) from error
        if code == sqlite3.SQLITE_NOTADB:
            raise _foreign(path) from error
        if code == sqlite3.SQLITE_CORRUPT:
            raise _damaged(path) from error
        if _out_of_files():
            raise JournalError(
                f"the journal {path} cannot be used, since this process has too many open files; "
                "raise the limit with `ulimit -n`, then resume"
            ) from error
        raise JournalError(
            f"the journal {path} cannot be used ({error}), so nothing more is sent; "
            f"check the disk's free space and permissions, then resume, or {_elsewhere()}"
        ) from error


@contextlib.contextmanager
def transaction(database: sqlite3.Connection, mode: str = "IMMEDIATE") -> Iterator[None]:
    database.execute(f"BEGIN {mode}")
    try:
        yield
        database.execute("COMMIT")
    finally:
        if database.in_transaction:
            database.execute("ROLLBACK")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _out_of_files() -> bool:
    """A connection needs three, and one that failed has let go of those that it got."""
    try:
        with contextlib.ExitStack() as opened:
            for _ in range(8):
                opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return error.errno in (errno.EMFILE, errno.ENFILE)
    return False


def _read_only(path: Path) -> contextlib.closing[sqlite3.Connection]:
    uri = f"{path.as_uri()}?mode=ro"
    return contextlib.closing(sqlite3.connect(uri, uri=True, timeout=_ONE_TRY, factory=Database))


def _format(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection) -> None:
    """Run the scripts that the file has not had, all or none."""
    scripts = "\n".join(script.read_text("utf-8") for script in SCRIPTS[_format(database) :])
    database.executescript(
        f"BEGIN IMMEDIATE; {scripts}\nPRAGMA application_id = {_APPLICATION_ID};"
        f"PRAGMA user_version = {len(SCRIPTS)}; COMMIT;"
    )


def _foreign(path: Path) -> JournalError:
    return JournalError(f"{path} is not a fanout journal; {_elsewhere()}")


def _damaged(path: Path) -> JournalError:
    return JournalError(f"the journal {path} is damaged; restore it from a copy, or {_elsewhere()}")


def _elsewhere() -> str:
    return f"name another with {option('journal')}"
