"""Who was busy when, as rows of bars. Its size does not depend on the run's."""

from __future__ import annotations

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fanout.journal import Journal
from fanout.views.bills import waste_test

WIDTH = 1000
_MOST_ROWS = 32
_PAUSE = 60  # seconds with nothing running, such as before a resume, that are cut out
_PAINTS = {"alive": b"a", "useful": b"u", "coordination": b"c", "wasted": b"w"}


class _Stretch(NamedTuple):
    start: float
    end: float
    task: str | None  # None is the coordinator
    kind: str


@dataclass(frozen=True, slots=True)
class Timeline:
    """Each row has a label and, for each kind of bar, an SVG path.

    Workers share rows if they are `packed`. `pauses` are the places where idle time was cut out.
    """

    seconds: float
    rows: list[tuple[str, dict[str, str]]]
    packed: bool
    pauses: list[int]


def timeline(journal: Journal, run: int) -> Timeline | None:
    stretches = sorted(_stretches(journal, run), key=lambda stretch: stretch.start)
    if not stretches:
        return None
    seconds, pauses = _close_up(stretches)
    scale = WIDTH / max(seconds, 0.001)
    ends: dict[str, float] = {}
    for stretch in stretches:
        if stretch.task is not None:
            ends[stretch.task] = max(ends.get(stretch.task, 0), stretch.end)
    packed = len(ends) > _MOST_ROWS
    row_of = _pack(stretches, ends) if packed else {task: row for row, task in enumerate(ends)}

    # Where calls are narrower than a pixel the last one shows, so that colours stay in proportion.
    canvas = defaultdict[int, bytearray](lambda: bytearray(b" " * WIDTH))
    for start, end, task, kind in sorted(stretches, key=lambda stretch: stretch.kind != "alive"):
        left = min(int(start * scale), WIDTH - 2)
        right = min(max(int(end * scale), left + 2), WIDTH)
        canvas[-1 if task is None else row_of[task]][left:right] = _PAINTS[kind] * (right - left)
    labels = {-1: "Coordinator"} | ({0: "Workers"} if packed else dict(enumerate(ends)))
    rows = [(labels.get(row, ""), _paths(canvas[row])) for row in sorted(canvas)]
    return Timeline(seconds, rows, packed, sorted({int(at * scale) for at in pauses}))


def _stretches(journal: Journal, run: int) -> Iterator[_Stretch]:
    """Each worker's life, from its start to its verdict, and each call."""
    for task, start, end in journal.rows(
        "SELECT ifnull(pack, id), min(started), max(ended) FROM tasks"
        " WHERE run = ? AND started <= ended GROUP BY 1",
        run,
    ):
        yield _Stretch(start, end, task, "alive")
    wasted = waste_test(journal, run)
    for call in journal.rows(
        "SELECT task, attempt, role, barren, started, started + ifnull(seconds, 0) AS ended"
        " FROM calls WHERE run = ?",
        run,
    ):
        task = call["task"] if call["role"] == "work" else None
        kind = "wasted" if wasted(call) else "coordination" if task is None else "useful"
        yield _Stretch(call["started"], call["ended"], task, kind)


def _close_up(stretches: list[_Stretch]) -> tuple[float, list[float]]:
    """Count time from zero, without the pauses. Returns its length, and where they were."""
    skipped = reached = stretches[0].start
    pauses = []
    for index, (start, end, task, kind) in enumerate(stretches):
        if start - reached > _PAUSE:
            pauses.append(reached - skipped)
            skipped += start - reached
        reached = max(reached, end)
        stretches[index] = _Stretch(start - skipped, end - skipped, task, kind)
    return reached - skipped, pauses


def _pack(stretches: Sequence[_Stretch], ends: dict[str, float]) -> dict[str, int]:
    """Put each worker on the row that has been free the longest, or is the first to be."""
    rows: list[tuple[float, int]] = []
    row_of: dict[str, int] = {}
    for start, _, task, _ in stretches:
        if task is not None and task not in row_of:
            reuse = rows and (rows[0][0] <= start or len(rows) == _MOST_ROWS)
            free, row_of[task] = heapq.heappop(rows) if reuse else (0, len(rows))
            heapq.heappush(rows, (max(free, ends[task]), row_of[task]))
    return row_of


def _paths(row: bytearray) -> dict[str, str]:
    return {
        kind: "".join(
            f"M{bar.start()} 0H{bar.end()}V1H{bar.start()}z"
            for bar in re.finditer(paint + b"+", row)
        )
        for kind, paint in _PAINTS.items()
        if paint in row
    }
