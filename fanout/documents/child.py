"""The program that a reading process runs: pickled calls in, pickled answers out.

A None among the answers asks for the time limit to start again.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import queue
import sys
import threading
import types
from pathlib import Path
from typing import Any, BinaryIO

_PR_SET_PDEATHSIG = 1


def _confine(memory: int) -> None:
    if sys.platform == "linux":
        import ctypes
        import resource
        import signal

        # Unlike the closing pipe, this also ends a parser that is stuck holding the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))


def _skip_package_imports() -> None:
    """Readers need none of what the packages above them import, which is most of a start-up."""
    here = Path(__file__).parent
    for name, folder in (("fanout", here.parent), ("fanout.documents", here)):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]
    vars(sys.modules["fanout"])["__getattr__"] = _import_in_full


def _import_in_full(name: str) -> Any:
    """A user's reader may live in a module that imports fanout's public names."""
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    for package in ("fanout", "fanout.documents"):
        del sys.modules[package]
    return getattr(importlib.import_module("fanout"), name)


def _listen(source: BinaryIO, calls: queue.SimpleQueue[Any]) -> None:
    """Reads even during a call, because the pipe closes when the parent dies."""
    try:
        while True:
            calls.put(pickle.load(source))
    finally:
        os._exit(1)


def _answer(call: Any) -> tuple[Any, Exception | None]:
    function, args = call
    try:
        return function(*args), None
    except Exception as error:
        return None, error


def _serve() -> None:
    _confine(int(sys.argv[1]))
    _skip_package_imports()
    # What a library prints must not end up among the answers, nor may it read the calls.
    source, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: object) -> None:
        pickle.dump(message, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()

    importlib.import_module("fanout.documents.programs").renew = lambda: send(None)  # type: ignore[attr-defined]
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(source, calls), daemon=True).start()
    while True:
        send(_answer(calls.get()))


if __name__ == "__main__":
    try:
        _serve()
    finally:
        os._exit(1)
