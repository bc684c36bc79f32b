"""Fitting calls in flight to the process's limit on open files, since each has a connection."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import threading
from collections.abc import Iterator

_SPARE = 48  # for the journal, the search index, name lookups and imports

_lock = threading.Lock()
_promised = 0  # to the runs that this process is driving


@contextlib.contextmanager
def room_for(calls: int, each: int) -> Iterator[int]:
    """How many of these calls can be in flight during the block, at `each` open files apiece.

    The limit is raised first, as far as is needed and allowed.
    """
    global _promised
    with _lock:
        taken = _open_now() + _promised + _SPARE
        free = _raise_limit(taken + calls * each) - taken
        if each and free < calls * each:
            calls = max(int(free) // each, 1)
        _promised += calls * each
    try:
        yield calls
    finally:
        with _lock:
            _promised -= calls * each


def _open_now() -> int:
    try:
        return len(os.listdir("/dev/fd"))  # noqa: PTH208 (only the number matters)
    except OSError:
        return 0


def _raise_limit(wanted: int) -> float:
    """Returns the limit that then holds."""
    if sys.platform == "win32":
        return math.inf
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return math.inf
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if allowed > soft:
        with contextlib.suppress(ValueError, OSError):  # the kernel has a limit of its own
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
