"""The CPU time that reading a folder of real files takes, its processes' start included."""

from __future__ import annotations

import gc
import os
from pathlib import Path

from fanout.documents import find
from tests.documents.samples import read_now


def cpu_seconds(folder: Path, times: int = 5) -> tuple[int, float]:
    """How many files there are, and the mean of several readings."""
    files = find([folder]).files
    before = _spent()
    for _ in range(times):
        read_now(files)
    return len(files), (_spent() - before) / times


def _spent() -> float:
    gc.collect()  # a child's time is counted once it has been waited for, which this brings about
    return sum(os.times()[:4])
