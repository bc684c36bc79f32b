"""Counters that never fall, though a journal is replaced, restored from a copy or unreadable.

Prometheus cannot tell how much a counter had grown just before it fell, nor a fall in one part of
a sum from a reset of the whole. So the last values that were shown are kept beside the journal.
"""

from __future__ import annotations

import contextlib
import json
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from fanout.records.errors import InputError
from fanout.views.files import replacing

Series = dict[str, dict[Any, float]]
"""For each metric, the amount under each label's value, or tuple of them."""


class Shown:
    """The counters of every journal that was seen at one path, by the journal's identity."""

    def __init__(self, path: Path) -> None:
        self.journals: dict[str, Series] = {}
        self._path = path
        self._stored: bytes | None = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        """Read the journal inside this, or another scrape's newer values would look like a fall."""
        with self._lock, contextlib.ExitStack() as held:
            # Someone who may only read has this process's memory to go by.
            with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
                if self._path.parent.is_dir():
                    held.enter_context(FileLock(self._path.with_suffix(".lock"), mode=0o600))
                    self._load()
            yield

    def record(self, identity: str, counters: Series) -> None:
        before = self.journals.get(identity, {})
        if before == counters and self._path.exists():
            return
        lost = {
            name: fallen
            for name, amounts in before.items()
            if (fallen := _fallen(amounts, counters.get(name, {})))
        }
        # A new dictionary, as an earlier scrape may still be reading the old one.
        self.journals = {**self.journals, identity: counters}
        if lost:  # an older copy was put back, and what it lacks was spent all the same
            self.journals[uuid.uuid4().hex] = lost
        with contextlib.suppress(OSError, InputError):
            self._save()

    def _load(self) -> None:
        if (stored := self._path.read_bytes()) != self._stored:
            self.journals = {
                identity: {
                    name: {tuple(key) if isinstance(key, list) else key: n for key, n in amounts}
                    for name, amounts in counters.items()
                }
                for identity, counters in json.loads(stored).items()
            }
            self._stored = stored

    def _save(self) -> None:
        text = json.dumps(
            {
                identity: {name: list(amounts.items()) for name, amounts in counters.items()}
                for identity, counters in self.journals.items()
            }
        )
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        with replacing(self._path) as file:
            file.write(text)
        self._stored = text.encode()


def highest(copies: Iterable[Series]) -> Series:
    """Copies of one journal count as far as any of them got."""
    return _combined(list(copies), max)


def added(journals: Iterable[Series]) -> Series:
    return _combined(list(journals), sum)


def _combined(parts: list[Series], how: Any) -> Series:
    if len(parts) == 1:
        return parts[0]
    amounts: dict[str, dict[Any, list[float]]] = {}
    for part in parts:
        for name, own in part.items():
            for key, amount in own.items():
                amounts.setdefault(name, {}).setdefault(key, []).append(amount)
    return {name: {key: how(each) for key, each in own.items()} for name, own in amounts.items()}


def _fallen(before: dict[Any, float], now: dict[Any, float]) -> dict[Any, float]:
    return {key: was - now.get(key, 0) for key, was in before.items() if was > now.get(key, 0)}
