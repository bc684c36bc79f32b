"""What the page shows beyond the report: the workers' findings, the plan and the walks.

Every list has a limit, so that a huge run makes a page that still opens. The page says what it cut.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from fanout.journal import Journal, tasks
from fanout.records.text import clip
from fanout.views.page.omissions import by_file, reason_of
from fanout.views.report import Report, TaskReport
from merge import Finding, Reason

MOST_LISTED = 10_000
_MOST_CHARACTERS = 10_000_000  # of all the workers' words, and again of all the walks


@dataclass(frozen=True, slots=True)
class Worker:
    """It has `findings` or `text`, never both. `cut` counts the findings that did not fit.

    A copy's `original` is the worker that read the same text, by its task and its position.
    """

    position: int
    task: TaskReport
    original: tuple[str, int] | None
    findings: Sequence[Finding] = ()
    cut: int = 0
    text: str = ""
    nothing: bool = False


@dataclass(frozen=True, slots=True)
class File:
    """The workers of a file's parts, or the one of any other task."""

    name: str
    workers: Sequence[Worker]

    @property
    def cost(self) -> Decimal:
        return sum((worker.task.cost for worker in self.workers), Decimal(0))

    @property
    def share(self) -> Decimal:
        return sum((worker.task.share or Decimal(0) for worker in self.workers), Decimal(0))

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (reason_of(each.task) for each in self.workers))))


def files(journal: Journal, run: int, report: Report) -> tuple[list[File], int]:
    """Those that fit, in plan order, and how many there are in all.

    Of too many, those that are cited or went wrong come before the rest.
    """
    cited, grouped = {citation.source for citation in report.citations}, by_file(report.tasks)

    def dullness(index: int) -> tuple[bool, bool]:
        parts = grouped[index]
        return parts[0].source not in cited, all(p.reason in (None, Reason.UNFUNDED) for p in parts)

    chosen, count = [], 0
    for index in sorted(range(len(grouped)), key=dullness):
        if count >= MOST_LISTED:
            break
        chosen.append(index)
        count += len(grouped[index])
    reader = _Reader(journal, run, _MOST_CHARACTERS // max(count, 1))
    listed = (grouped[index] for index in sorted(chosen))
    found = [File(each[0].source or each[0].id, list(map(reader.worker, each))) for each in listed]
    return found, len(grouped)


class _Reader:
    """`room` is how many characters each worker may take."""

    def __init__(self, journal: Journal, run: int, room: int) -> None:
        self._journal, self._run, self._room = journal, run, room
        sql = "SELECT id, position, same_as FROM tasks WHERE run = ?"
        self._tasks = {id: (position, same_as) for id, position, same_as in journal.rows(sql, run)}

    def worker(self, task: TaskReport) -> Worker:
        position, same_as = self._tasks[task.id]
        who = position, task, same_as and (same_as, self._tasks[same_as][0])
        trusted, room = tasks.trusted(self._journal, self._run, position), self._room
        if trusted is not None and trusted.result.nothing:
            return Worker(*who, nothing=True)
        if trusted is None or not trusted.result.findings:
            return Worker(*who, text=clip(task.output or "", room))
        findings, kept = trusted.result.findings, 0
        while kept < len(findings) and room > 0:
            room -= len(findings[kept].claim) + sum(len(q.text) for q in findings[kept].quotes)
            kept += 1
        return Worker(*who, findings[:kept], cut=len(findings) - kept)


def planned(journal: Journal, run: int) -> list[dict[str, Any]]:
    """The tasks that somebody wrote. Those that read one file need no describing."""
    sql = "SELECT task FROM tasks WHERE run = ? AND source IS NULL ORDER BY position LIMIT ?"
    return [json.loads(task) for (task,) in journal.rows(sql, run, MOST_LISTED)]


def walks(journal: Journal, run: int) -> tuple[list[tuple[str, Any]], int]:
    """The first walks that fit, each with its reference, and how many there are in all."""
    of_run = "FROM notes WHERE run = ? AND kind = 'walk'"

    def first() -> Iterator[tuple[str, Any]]:
        room = _MOST_CHARACTERS // 4  # a step takes more room as a row than as JSON
        for reference, walk in journal.rows(f"SELECT key, value {of_run} ORDER BY rowid", run):
            yield reference, json.loads(walk)
            if (room := room - len(walk)) < 0:
                return

    return list(first()), next(journal.rows(f"SELECT count(*) {of_run}", run))[0]
