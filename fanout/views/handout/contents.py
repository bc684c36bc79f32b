"""What a handout says, whatever its format. All but the answer itself is plain text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from fanout.journal import Journal, SqlRow, notes
from fanout.journal.runs import answer_of
from fanout.journal.table import table_of
from fanout.records.answers import FinalAnswer
from fanout.records.errors import InputError
from fanout.records.text import counted
from fanout.rows.counts import in_words
from fanout.views.omissions import MOST_LISTED, OUTCOMES, Omissions
from fanout.views.reading import read_report
from fanout.views.report import CitationReport, Report

_NAMED = 200  # of each kind; a document that names 100,000 files is not read


@dataclass(frozen=True, slots=True)
class Handout:
    """The `lead` says how much was read. Each appendix is a heading over a list."""

    title: str
    lead: str
    answer: FinalAnswer
    sources: Sequence[CitationReport]
    appendices: Sequence[tuple[str, Sequence[str]]]


def handout_of(journal: Journal, run: SqlRow) -> Handout:
    report, answer = read_report(journal, run["name"]), answer_of(run)
    if answer is None:
        raise InputError(f"run {report.run} has no answer, since it is {report.status}")
    title = report.goal
    first, _, rest = answer.text.partition("\n")
    if first.startswith("# ") and "\n# " not in rest and "[" not in first:  # it has its own
        title, answer = first[2:], replace(answer, text=rest.strip())
    sample = notes.get(journal, run["id"], "sample").get("")
    if report.stages and (counts := in_words(report.counts)) not in answer.text:
        as_prose = answer.value is None
        answer = replace(answer, text=answer.text + f"\n\n## Counts\n\n{counts}" * as_prose)
    omissions = Omissions(report, table_of(journal, run), sample)
    lead = omissions.summary()
    appendices = {
        "How this was made": _funnel(report, run),
        "Corrected by a person": _some(list(map(str, report.corrections))),
        "Left out": _left_out(omissions),
        "Absent or unknown, as workers said, with no quote": _some(
            [f"{each.task}: {each.kind}: {each.text}" for each in report.caveats]
        ),
        "Notes": iter([*report.warnings, *report.provenance, *filter(None, [report.error])]),
    }
    filled = [(name, lines) for name, each in appendices.items() if (lines := list(each))]
    return Handout(title, lead if report.tasks else "", answer, report.citations, filled)


def _funnel(report: Report, run: SqlRow) -> Iterator[str]:
    day = datetime.fromtimestamp(run["started"], UTC).date()
    yield f"Run {report.run} of {day}, by {report.model}, is {report.status}."
    yield f"It was asked: {report.goal}"
    trusted = sum(task.trusted for task in report.tasks)
    cited = counted(len({each.source for each in report.citations}), "source")
    for each in report.stages:
        lost = {
            "filtered out": each.filtered,
            "failed": each.excluded,
            "not checked": each.not_checked,
        }
        fates = "".join(f", {count:,} {fate}" for fate, count in lost.items() if count)
        yield f"Stage {each.name}: {counted(each.rows_in, 'row')} in, {each.rows_out:,} out{fates}."
    if not report.stages:
        yield f"Of {counted(len(report.tasks), 'task')}, {trusted:,} gave a trusted result."
    if report.dropped_findings:
        yield f"Dropped for want of a quote: {counted(report.dropped_findings, 'finding')}."
    yield f"The answer cites {counted(len(report.citations), 'quote')} from {cited}."


def _left_out(omissions: Omissions) -> Iterator[str]:
    for group in omissions.groups:
        reason = OUTCOMES[group.reason].title
        yield from _some(
            [
                f"{reason}: {', '.join(_some(names))}" + f" ({note})" * bool(note)
                for note, names in group.notes.items()
            ]
        )
        if group.count > MOST_LISTED:
            yield f"{reason}: {group.count:,} in all"


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:_NAMED]
    if len(lines) > _NAMED:
        yield f"and {len(lines) - _NAMED:,} more, which the JSON report names"
