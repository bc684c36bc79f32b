"""Calls in child processes, so that a parser that hangs or crashes costs only its own call.

The pools built on multiprocessing do not fit. They fork a threaded process or import the user's
script again, and one dead child fails every job in the pool. Here each thread has one child, a
fresh interpreter that takes pickled calls on a pipe, and replaces it when it is lost.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from fanout.documents import limits

T = TypeVar("T")

_INHERITED = (
    *("PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT"),
    *("PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    # Where OCR, and a user's reader, find their models.
    *("TESSDATA_PREFIX", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "XDG_CACHE_HOME"),
    "CUDA_VISIBLE_DEVICES",
)
_local = threading.local()


class Lost(Exception):
    """The child gave no answer. The message says what it did instead."""


class _Child:
    """One thread's child process, started when first needed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._closed = False
        self._reap: Callable[[], object] = lambda: None

    def call(self, seconds: float, function: Callable[..., T], args: tuple[Any, ...]) -> T:
        process = self._running()
        assert process.stdin
        assert process.stdout
        late, answer = threading.Event(), None
        try:
            with _limited(seconds, process, late):
                pickle.dump((function, args), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                answer = pickle.load(process.stdout)
            while answer is None:  # it has come to a step that has a time limit of its own
                with _limited(seconds, process, late):
                    answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._reap()
            if late.is_set():
                raise Lost(f"took more than {seconds:g} seconds") from None
            raise Lost(f"crashed (status {process.returncode})") from None
        value: T
        value, error = answer
        if error is not None:
            raise error
        return value

    def close(self) -> None:
        """From any thread: end the call in progress, and start no other."""
        with self._lock:
            self._closed = True
            if self._process:
                _kill(self._process)

    def _running(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise Lost("was stopped")
            if self._process is None or self._process.poll() is not None:
                self._reap()
                self._process = _start()
                self._reap = weakref.finalize(self, _end, self._process)
            return self._process


@contextlib.contextmanager
def _limited(
    seconds: float, process: subprocess.Popen[bytes], late: threading.Event
) -> Iterator[None]:
    def expire() -> None:
        late.set()
        _kill(process)

    timer = threading.Timer(seconds, expire)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With the processes that a user's reader started, which are in its group."""
    if os.name == "posix" and process.returncode is None:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _start() -> subprocess.Popen[bytes]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # The child finds modules where we do. Not in the working folder, though, which may be
    # the very folder of documents, with a .py file among them.
    paths = [path for path in sys.path if isinstance(path, str) and path]
    environment["PYTHONPATH"] = os.pathsep.join(paths)
    environment["OPENBLAS_NUM_THREADS"] = "1"  # there is a child for each core already
    script = str(Path(__file__).with_name("child.py"))
    return subprocess.Popen(
        [sys.executable, "-P", script, str(limits.MAX_READER_MEMORY)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,  # Ctrl-C is for the parent, which then ends its children
    )


def _end(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), process:
        _kill(process)


def isolated(seconds: float, function: Callable[..., T], *args: Any) -> T:
    """Call an importable function in this thread's child. `Lost` if it crashes or is late."""
    if not hasattr(_local, "child"):
        _local.child = _Child()
    child: _Child = _local.child
    return child.call(seconds, function, args)


class Pool(ThreadPoolExecutor):
    """Threads for `isolated` calls, whose children can all be ended at once."""

    def __init__(self, size: int) -> None:
        self._spare = [_Child() for _ in range(size)]
        self._children = weakref.WeakSet(self._spare)
        super().__init__(size, "fanout-reader", _adopt, (self._spare,))

    def kill(self) -> None:
        for child in list(self._children):
            child.close()
        self.shutdown(cancel_futures=True)


def _adopt(spare: list[_Child]) -> None:
    _local.child = spare.pop()


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
