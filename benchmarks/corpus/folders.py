"""The CPU time that reading a folder of real files takes, its processes' start included."""

from __future__ import annotations

import os
from pathlib import Path

from fanout.documents import find
from tests.documents.samples import read_now


def cpu_seconds(folder: Path, times: int = 5) -> tuple[int, float]:
    """How many files there are, and the least of several readings, since noise only adds."""
    files, spent = find([folder]).files, []
    for _ in range(times):
        before = sum(os.times()[:4])
        read_now(files)
        spent.append(sum(os.times()[:4]) - before)
    return len(files), min(spent)
