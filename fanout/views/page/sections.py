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
from fanout.views.omissions import MOST_LISTED, reason_of
from fanout.views.report import Report, TaskReport
from merge import Finding, Reason

_MOST_CHARACTERS = 10_000_000  # of all the workers' words, and again of all the walks


@dataclass(frozen=True, slots=True)
class WorkerView:
    """It has `findings` or `text`, never both. `cut` counts the findings that did not fit."""

    position: int
    task: TaskReport
    findings: Sequence[Finding] = ()
    cut: int = 0
    text: str = ""
    nothing: bool = False


@dataclass(frozen=True, slots=True)
class FileView:
    """The workers of a file's parts, or the one of any other task."""

    name: str
    workers: Sequence[WorkerView]

    @property
    def cost(self) -> Decimal:
        return sum((worker.task.cost for worker in self.workers), Decimal(0))

    @property
    def share(self) -> Decimal:
        return sum((worker.task.share or Decimal(0) for worker in self.workers), Decimal(0))

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (reason_of(each.task) for each in self.workers))))


def files(journal: Journal, run: int, report: Report) -> tuple[list[FileView], int]:
    """Those that fit, in plan order, and how many there are in all.

    Of too many, those that are cited or went wrong come before the rest.
    """
    cited, grouped = {citation.source for citation in report.citations}, _grouped(journal, run)

    def dullness(key: tuple[bool, str]) -> tuple[bool, bool]:
        reasons = (report.tasks[position].reason for position in grouped[key])
        return key[1] not in cited, all(each in (None, Reason.UNFUNDED) for each in reasons)

    chosen, count = set(), 0
    for key in sorted(grouped, key=dullness):
        if count >= MOST_LISTED:
            break
        chosen.add(key)
        count += len(grouped[key])
    room = _MOST_CHARACTERS // max(count, 1)
    found = [
        FileView(key[1], [_worker(journal, run, at, report.tasks[at], room) for at in positions])
        for key, positions in grouped.items()
        if key in chosen
    ]
    return found, len(grouped)


def _grouped(journal: Journal, run: int) -> dict[tuple[bool, str], list[int]]:
    """The positions of each file's tasks. Of a trusted record, its row says all that there is."""
    grouped: dict[tuple[bool, str], list[int]] = {}
    for position, planned, name in journal.rows(
        "SELECT tasks.position, source IS NULL,"
        " coalesce(rows.id, iif(part IS NULL, tasks.id, source))"
        " FROM tasks LEFT JOIN rows ON (rows.run, rank) = (tasks.run, row)"
        " WHERE tasks.run = ? AND (line IS NULL OR verdict != 'trusted') ORDER BY tasks.position",
        run,
    ):
        grouped.setdefault((planned, name), []).append(position)
    return grouped


def _worker(journal: Journal, run: int, position: int, task: TaskReport, room: int) -> WorkerView:
    """`room` is how many characters it may take."""
    trusted = tasks.trusted(journal, run, position)
    who = position, task
    if trusted is not None and trusted.result.nothing:
        return WorkerView(*who, nothing=True)
    if trusted is None or not trusted.result.findings:
        return WorkerView(*who, text=clip(task.output or "", room))
    findings, kept = trusted.result.findings, 0
    while kept < len(findings) and room > 0:
        room -= len(findings[kept].claim) + sum(len(each.text) for each in findings[kept].quotes)
        kept += 1
    return WorkerView(*who, findings[:kept], cut=len(findings) - kept)


def originals(journal: Journal, run: int) -> dict[int, tuple[str, int]]:
    """For the position of each copy, the id and the position of the task that read its text."""
    sql = (
        "SELECT position, id, same_as, asks, result NOT NULL AS has_result, verdict FROM tasks"
        " WHERE run = ? AND part NOT NULL AND (row IS NULL OR EXISTS"
        " (SELECT 1 FROM rows WHERE (run, rank) = (tasks.run, row) AND line IS NULL))"
    )
    found = list(journal.rows(sql, run))
    readers = {each["id"]: each for each in found}
    readers |= {each["asks"]: each for each in found if each["asks"] and each["has_result"]}
    copies = (each for each in found if each["verdict"] and not each["has_result"])
    pairs = ((each, readers.get(each["same_as"] or each["asks"])) for each in copies)
    return {copy["position"]: (read["id"], read["position"]) for copy, read in pairs if read}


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
