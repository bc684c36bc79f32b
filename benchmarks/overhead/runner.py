"""One contestant, in a fresh process: read an order on standard input, do the job, measure it."""

from __future__ import annotations

import dataclasses
import functools
import gc
import json
import os
import pkgutil
import re
import resource
import sqlite3
import sys
import time
import traceback
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.overhead.contestants import CONTESTANTS
from benchmarks.overhead.job import Job, Outcome
from benchmarks.overhead.tickets import tickets

# Every thread, and every child that has been waited for.
_EVERYONE = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)


class SlowDisk(sqlite3.Connection):
    """A connection on which every commit that changes something takes `delay` seconds longer."""

    delay = 0.0
    commits = 0
    _committed = 0

    def execute(self, *arguments: Any) -> sqlite3.Cursor:
        cursor = super().execute(*arguments)
        if not self.in_transaction and self.total_changes != self._committed:
            self._committed = self.total_changes
            SlowDisk.commits += 1
            time.sleep(self.delay)
        return cursor


def _connect_slowly(connect: Any, *arguments: Any, **options: Any) -> sqlite3.Connection:
    """A contestant may have a kind of connection of its own."""
    kind = type("Slow", (SlowDisk, options.pop("factory", sqlite3.Connection)), {})
    return connect(*arguments, factory=kind, **options)


def main() -> None:
    order = json.load(sys.stdin)
    contestant, job = CONTESTANTS[order["contestant"]], Job(**order["job"])
    module, function = contestant.function.split(":")
    function = "label" if job.labels else function
    run = pkgutil.resolve_name(f"benchmarks.overhead.contestants.{module}:{function}")
    if order["warm_up"]:  # a few calls to another provider, so that lazy imports are behind us
        warm_up = Job(**order["warm_up"])
        run(warm_up, _input_of(warm_up))
    if job.commit_delay:
        SlowDisk.delay = job.commit_delay
        sqlite3.connect = functools.partial(_connect_slowly, sqlite3.connect)
    documents, modules = _input_of(job), set(sys.modules)
    gc.collect()
    children = _cpu_seconds(resource.RUSAGE_CHILDREN)
    cpu, wall = _cpu_seconds(*_EVERYONE), time.perf_counter()
    try:
        outcome = run(job, documents)
    except Exception as error:
        traceback.print_exc()
        outcome = Outcome(0, False, f"raised {type(error).__name__}")
    measured = {
        "cpu_seconds": _cpu_seconds(*_EVERYONE) - cpu,
        "child_seconds": _cpu_seconds(resource.RUSAGE_CHILDREN) - children,
        "seconds": time.perf_counter() - wall,
        "peak_mib": _peak_bytes() / 2**20,
        "late_imports": sorted(sys.modules.keys() - modules),
        "delayed_commits": SlowDisk.commits,
        "children_left": _has_children(),
        "versions": {package: version(package) for package in contestant.packages},
    }
    Path(order["output"]).write_text(json.dumps(measured | dataclasses.asdict(outcome)))


def _input_of(job: Job) -> object:
    return list(tickets(job.workers)) if job.labels else job.documents()


def _cpu_seconds(*whose: int) -> float:
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, whose))


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _peak_bytes() -> int:
    """Of this process alone. No contestant has a child that works, or `child_seconds` would show.

    On Linux ru_maxrss will not do, since a child's starts from its parent's size: the `uname` that
    the SDK runs would double the figure.
    """
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    (own,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(own) * 1024


if __name__ == "__main__":
    main()
