"""Who is at work on a journal. The system frees these locks when a process dies, however."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


class Locks:
    def __init__(self, journal: Path) -> None:
        self.folder = journal.with_name(f"{journal.name}-locks")

    def creating(self) -> BaseFileLock:
        return self._lock("create")

    def take_run(self, run: int, patience: float = 0) -> BaseFileLock | None:
        """The right to drive or change a run, or None while someone else has it."""
        return self._take(f"run-{run}", patience)

    def ask_to_stop(self, run: int) -> bool:
        """Leave word for a run's driver. False if it has none."""
        if driven := self._is_driven(run):
            self.stop_request(run).touch(0o600)
        return driven

    def stop_request(self, run: int) -> Path:
        """It exists from when a driver is asked to stop until the run is next claimed."""
        return self.folder / f"stop-{run}"

    def is_stopping(self, run: int) -> bool:
        return self.stop_request(run).exists() and self._is_driven(run)

    def forget_run(self, run: int) -> None:
        with contextlib.suppress(OSError):
            (self.folder / f"run-{run}").unlink()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Held while texts are stored that no run refers to yet."""
        name = f"reading-{uuid.uuid4().hex}"
        try:
            with self._lock(name):
                yield
        finally:
            (self.folder / name).unlink(missing_ok=True)

    def anyone_reading(self) -> bool:
        for path in self.folder.glob("reading-*"):
            if (lock := self._take(path.name, 0)) is None:
                return True
            lock.release()
            path.unlink(missing_ok=True)
        return False

    def _is_driven(self, run: int) -> bool:
        if (lock := self.take_run(run)) is not None:
            lock.release()
        return lock is None

    def _take(self, name: str, patience: float) -> BaseFileLock | None:
        lock = self._lock(name)
        try:
            lock.acquire(timeout=patience)
        except Timeout:
            return None
        return lock

    def _lock(self, name: str) -> BaseFileLock:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self.folder / name, mode=0o600, thread_local=False)
