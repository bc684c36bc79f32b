"""What a run left out: in one sentence, and then reason by reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fanout.journal.table import Table
from fanout.records.text import counted
from fanout.rows.table import Row
from fanout.views.report import Report, TaskReport
from merge import Gap, Reason

MOST_LISTED = 10_000
UNFINISHED = "unfinished"
NOT_SAMPLED = "not_sampled"


class Wording(NamedTuple):
    title: str
    clause: str = ""  # of the opening sentence, with a place for a number


OUTCOMES: dict[str, Wording] = {
    Reason.OVER_BUDGET: Wording("Ran out of its share", "the worker's share ran out for {}"),
    Reason.UNFUNDED: Wording("The budget ran out first", "the budget ran out for {}"),
    Reason.FAILED: Wording("Failed", "{} failed"),
    Reason.TIMED_OUT: Wording("Timed out", "{} timed out"),
    Reason.TRUNCATED: Wording("The reply was cut off", "the reply was cut off for {}"),
    Reason.EMPTY: Wording("The reply was empty", "the reply was empty for {}"),
    Reason.REFUSED: Wording("Refused by the model", "the model refused {}"),
    Reason.STEP_CAP: Wording("Ran out of steps", "{} ran out of steps"),
    Reason.REPEATING: Wording("Kept making the same call", "{} kept making the same call"),
    Reason.CHECK_FAILED: Wording("Failed its check", "{} failed a check"),
    Reason.UNGROUNDED: Wording("No quote was in the source", "no quote held up for {}"),
    Reason.BLOCKED: Wording("Depends on an excluded task", "{} depended on an excluded task"),
    Reason.UNREADABLE: Wording("Could not be read", "{} could not be opened or had no text"),
    UNFINISHED: Wording("Not finished", "the run has not finished {}"),
    NOT_SAMPLED: Wording("Not in the sample", "the sample left out {}"),
    "not_checked": Wording("Not checked"),
    "cannot_cover": Wording("Cannot be covered"),
    "finished": Wording("Finished"),
    "filtered": Wording("Filtered out"),
}


@dataclass(slots=True)
class Omission:
    """What was left out for one reason: the first names, under each note that they share."""

    reason: str
    count: int = 0
    notes: dict[str, list[str]] = field(default_factory=dict)


def reason_of(task: TaskReport) -> str | None:
    return None if task.trusted else task.reason or UNFINISHED


class Omissions:
    """A pipeline is counted in rows, a plan in tasks, and any other run in files.

    `sample` is the run's note of one. `gaps` are those that tools, readers and stages declared.
    """

    def __init__(self, report: Report, table: Table, sample: Mapping[str, int] | None) -> None:
        self._report, self._table, self._sample = report, table, sample
        self._groups: dict[str, Omission] = {}
        self._why = Counter[str]()
        self._total = self._partly = 0
        self.noun, self._verb = "file", "read"
        if report.stages:
            self._add_rows()
        else:
            self._add_tasks()
        self.gaps = list(_declared_gaps(report))
        for kind, gap in self.gaps:
            self._add(kind, gap.why, gap.what)
        self.groups = list(self._groups.values())

    def summary(self) -> str:
        """How many were read, how many were not, and why."""
        opening = _sentence(self.noun, self._verb, self._total, self._why, self._partly)
        if self._report.unmerged:
            return f"{opening}; not all of the results are in the answer."
        if self.gaps and not self._why:
            return f"{opening}, but with {counted(len(self.gaps), 'gap')}."
        return f"{opening}."

    def outcome_of(self, row: Row) -> str:
        """One of the `OUTCOMES`."""
        if row.state in ("finished", "filtered"):
            return row.state
        if row.reason is not None:
            return row.reason
        if self._sample and self._is_outside(row, self._sample["documents"]):
            return NOT_SAMPLED
        finish = self._report.finish
        return Reason.UNFUNDED if finish and (finish.add_budget or finish.account) else UNFINISHED

    def _is_outside(self, row: Row, sample: int) -> bool:
        """A pipeline's sample is the start of its order. Any other has tasks for its files."""
        if self._report.stages:
            return row.rank >= sample
        return self._table.status_of(row) == "not_checked"

    def _add_rows(self) -> None:
        for row in self._table.in_input_order():
            self._total += 1
            self.noun = self.noun if row.line is None else "row"
            if (outcome := self.outcome_of(row)) not in ("finished", "filtered"):
                self._why[outcome] += 1
                self._partly += bool(row.passed or row.cells)
                if row.reason or outcome == UNFINISHED:  # the run declares the others as a gap
                    self._add(outcome, row.note or "", row.id)

    def _add_tasks(self) -> None:
        files: dict[tuple[bool, str], list[TaskReport]] = {}
        for task in self._report.tasks:
            files.setdefault((task.source is None, task.source or task.id), []).append(task)
        for (planned, name), parts in files.items():
            if planned:
                self.noun, self._verb = "task", "done"
            alike = Counter((why, task.note or "") for task in parts if (why := reason_of(task)))
            for (reason, note), count in alike.items():
                which = f" ({count:,} of {len(parts):,} parts)" if len(parts) > 1 else ""
                self._add(reason, note, name + which)
            if alike:
                self._why[next(iter(alike))[0]] += 1
                self._partly += alike.total() < len(parts)
        if self._sample:
            self._why[NOT_SAMPLED] = self._sample["of"] - self._sample["documents"]
        self._total = len(files) + self._why[NOT_SAMPLED]

    def _add(self, reason: str, note: str, name: str) -> None:
        group = self._groups.setdefault(reason, Omission(reason))
        group.count += 1
        if group.count <= MOST_LISTED:
            group.notes.setdefault(note, []).append(name)


def _sentence(noun: str, verb: str, total: int, why: Mapping[str, int], partly: int = 0) -> str:
    if not total:
        return "No task has been planned"
    missed = sum(why.values())
    if not missed:
        subject = f"The one {noun} was" if total == 1 else f"All {counted(total, noun)} were"
        return f"{subject} {verb}"
    counts = [f"{total - missed:,} of {counted(total, noun)} {_were(total - missed)} {verb}"]
    if partly:
        counts.append(f"{partly:,} {_were(partly)} {verb} only in part")
    if unread := missed - partly:
        counts.append(f"{unread:,} {_were(unread)} not{f' {verb}' if partly else ''}")
    causes = [OUTCOMES[reason].clause.format(f"{n:,}") for reason, n in Counter(why).most_common()]
    return f"{_listed(counts)}: {_listed(causes)}"


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


def _listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])}, and {items[-1]}" if len(items) > 1 else items[0]


def _declared_gaps(report: Report) -> Iterator[tuple[str, Gap]]:
    """The coverage names each untrusted task once; a further gap of that name is a tool's."""
    named = {task.id for task in report.tasks if not task.trusted}
    for kind, gaps in (
        ("not_checked", report.coverage.not_checked),
        ("cannot_cover", report.coverage.cannot_cover),
    ):
        for gap in gaps:
            if gap.what in named:
                named.remove(gap.what)
            else:
                yield kind, gap
