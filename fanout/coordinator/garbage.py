"""Asking Python's cycle collector to look less often while calls are in flight.

It starts after so many new objects, and a wave of calls makes many times that number, which all
live until their replies come. It would look through them, and so through the whole heap, again and
again, for a tenth of a run's CPU, and find nothing.
"""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator

_DEFAULTS = (700, 2000)  # before Python 3.13, and since; any other is the program's own choice
_PATIENT = 20_000

_lock = threading.Lock()
_runs = 0
_usual = 0


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    global _runs, _usual
    with _lock:
        _runs += 1
        if (now := gc.get_threshold()[0]) in _DEFAULTS:
            _usual = now
            gc.set_threshold(_PATIENT)
    try:
        yield
    finally:
        with _lock:
            _runs -= 1
            if not _runs and _usual:
                if gc.get_threshold()[0] == _PATIENT:
                    gc.set_threshold(_usual)
                _usual = 0
