"""What a run left out: in one sentence, and then reason by reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fanout.records.text import counted
from fanout.views.report import Report, TaskReport
from merge import Gap, Reason

UNFINISHED = "unfinished"
NOT_SAMPLED = "not_sampled"


class Words(NamedTuple):
    title: str
    clause: str  # of the opening sentence, with a place for a number


REASONS: dict[str, Words] = {
    Reason.OVER_BUDGET: Words("Ran out of its share", "the worker's share ran out for {}"),
    Reason.UNFUNDED: Words("The budget ran out first", "the budget ran out for {}"),
    Reason.FAILED: Words("Failed", "{} failed"),
    Reason.TIMED_OUT: Words("Timed out", "{} timed out"),
    Reason.TRUNCATED: Words("The reply was cut off", "the reply was cut off for {}"),
    Reason.EMPTY: Words("The reply was empty", "the reply was empty for {}"),
    Reason.REFUSED: Words("Refused by the model", "the model refused {}"),
    Reason.STEP_CAP: Words("Ran out of steps", "{} ran out of steps"),
    Reason.REPEATING: Words("Kept making the same call", "{} kept making the same call"),
    Reason.CHECK_FAILED: Words("Failed its check", "{} failed a check"),
    Reason.UNGROUNDED: Words("No quote was in the source", "no quote held up for {}"),
    Reason.BLOCKED: Words("Depends on an excluded task", "{} depended on an excluded task"),
    Reason.UNREADABLE: Words("Could not be read", "{} could not be opened or had no text"),
    UNFINISHED: Words("Not finished", "the run has not finished {}"),
    NOT_SAMPLED: Words("Not in the sample", "the sample left out {}"),
    "not_checked": Words("Not checked", "the run did not reach {}"),
    "cannot_cover": Words("Cannot be covered", "{} cannot be covered"),
}


@dataclass(frozen=True, slots=True)
class Group:
    """The names that were left out for one reason, under each note that they share."""

    reason: str
    notes: dict[str, list[str]]

    @property
    def count(self) -> int:
        return sum(map(len, self.notes.values()))


def reason_of(task: TaskReport) -> str | None:
    return None if task.trusted else task.reason or UNFINISHED


def by_file(tasks: Iterable[TaskReport]) -> list[list[TaskReport]]:
    """A file's parts together, and any other task alone."""
    files: dict[tuple[bool, str], list[TaskReport]] = {}
    for task in tasks:
        files.setdefault((task.source is None, task.source or task.id), []).append(task)
    return list(files.values())


def summary(report: Report, outside_sample: int) -> str:
    """How many files were read, how many were not, and why. A plan is counted in tasks."""
    files = by_file(report.tasks)
    noun, verb = ("file", "read") if all(each[0].source for each in files) else ("task", "done")
    missed = [each for each in files if not all(task.trusted for task in each)]
    why = Counter(next(filter(None, map(reason_of, each))) for each in missed)
    partly = sum(any(task.trusted for task in each) for each in missed)
    why += Counter({NOT_SAMPLED: outside_sample})
    opening = _sentence(noun, verb, len(files) + outside_sample, why, partly)
    if report.unmerged:
        return f"{opening}; not all of the results are in the answer."
    if not why and (gaps := sum(1 for _ in declared_gaps(report))):
        return f"{opening}, but with {counted(gaps, 'gap')}."
    return f"{opening}."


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
    causes = [REASONS[reason].clause.format(f"{n:,}") for reason, n in Counter(why).most_common()]
    return f"{_listed(counts)}: {_listed(causes)}"


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


def _listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])}, and {items[-1]}" if len(items) > 1 else items[0]


def left_out(report: Report) -> list[Group]:
    """Tasks by their reason, then the gaps that tools and readers declared."""
    groups: dict[str, dict[str, list[str]]] = {}
    for parts in by_file(report.tasks):
        alike = Counter((reason, task.note or "") for task in parts if (reason := reason_of(task)))
        for (reason, note), count in alike.items():
            name = parts[0].source or parts[0].id
            which = f" ({count:,} of {len(parts):,} parts)" if len(parts) > 1 else ""
            groups.setdefault(reason, {}).setdefault(note, []).append(name + which)
    for kind, gap in declared_gaps(report):
        groups.setdefault(kind, {}).setdefault(gap.why, []).append(gap.what)
    return [Group(reason, notes) for reason, notes in groups.items()]


def declared_gaps(report: Report) -> Iterator[tuple[str, Gap]]:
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
