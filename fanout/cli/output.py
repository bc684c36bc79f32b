"""What the commands print. Text from documents, models and users is first made printable."""

from __future__ import annotations

import argparse
import dataclasses
import json
import shlex
import sys
import textwrap
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from fanout.records.text import counted, line, printable

if TYPE_CHECKING:
    from fanout.records.approvals import Pending
    from fanout.views.report import NextStep, Report

_NAMED = 8  # of each reason; the JSON report names them all


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(data: Any) -> None:
    json.dump(data, sys.stdout, indent=2)
    print()


def money(amount: Decimal | str, unit: str) -> str:
    return f"${Decimal(amount):f}" if unit == "usd" else f"{int(amount):,} tokens"


def roughly(amount: str, unit: str) -> str:
    """An estimate, rounded up so that it does not pass for a bill."""
    from budgets import Unit

    return Unit(unit).show(Unit(unit).round_up(Unit(unit).parse(amount)))


def table(rows: Iterable[Sequence[object]], right: Container[int] = ()) -> str:
    """Plain aligned columns. Those numbered in `right` are aligned to the right."""
    cells = [[line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def command(args: argparse.Namespace, *words: str) -> str:
    """A command that can be pasted in any folder."""
    from fanout.journal import file
    from fanout.views import next_steps

    return next_steps.command(file.locate(args.journal), *words)


def estimate_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    cost, unit = summary["cost"], summary["cost"]["unit"]
    tasks = counted(summary["task_count"], "task")
    if assumed := summary["assumed_tasks"]:
        tasks = f"about {summary['task_count'] + assumed} tasks (not yet planned)"
    if summary["rows"] is not None:
        tasks = counted(summary["rows"], "row")
    cap = f"budget {money(cost['budget'], unit)}" if cost["budget"] else "no cap"
    run = f"run {summary['run']}: " if summary.get("run") else ""
    yield line(
        f"{run}{tasks} for {summary['model']}; expected {roughly(cost['expected'], unit)}, "
        f"worst case {roughly(cost['worst_case'], unit)}, {cap}"
    )
    yield from (f"note: {line(warning)}" for warning in summary["warnings"])


def print_report(
    report: Report, args: argparse.Namespace, already_said: Container[str] = ()
) -> None:
    """The answer and what it leaves out on standard output; the bill and what to do, on error."""
    if args.json:
        report.write_json(sys.stdout)
    elif text := "\n\n".join(_answer(report)):
        print(printable(text))
    sys.stdout.flush()
    notes = [f"note: {line(each)}" for each in report.warnings if each not in already_said]
    error = [f"error: {line(report.error)}"] if report.error else []
    steps = step_lines(report.next_steps, report.pending)
    say("\n".join(["", *_bill(report, args), *notes, *error, *steps]))


def _answer(report: Report) -> Iterator[str]:
    from fanout.rows.counts import in_words

    if report.unmerged:
        yield "UNMERGED: some trusted results were not merged into what follows."
    if report.answer is not None:
        yield report.answer
    if report.stages and (counts := in_words(report.counts)) not in (report.answer or ""):
        yield counts
    if report.citations:
        yield "\n".join(["Sources:", *_sources(report)])
    if report.corrections:
        yield "\n".join(["Corrected by a person:", *_some(list(map(str, report.corrections)), 2)])
    if report.provenance:
        yield "\n".join(["Provenance:", *(f"  {line(note)}" for note in report.provenance)])
    if report.caveats:
        listed = [f"{each.task}: {each.kind}: {each.text}" for each in report.caveats]
        yield "\n".join(["Absent or unknown, as workers said, with no quote:", *_some(listed, 2)])
    if left_out := list(_left_out(report)):
        yield "\n".join(["Left out:", *left_out])


def _sources(report: Report) -> Iterator[str]:
    for each in report.citations:
        quote = " ".join(each.quote.split())
        shown = quote if len(quote) <= 160 else f"{quote[:157]}..."
        yield line(f'  [{each.number}] {each.source}, {each.place}: "{shown}"')


def _left_out(report: Report) -> Iterator[str]:
    """By reason. What shares a note is on one line, so that a short run reads at a glance."""
    groups: dict[str, dict[str | None, list[str]]] = {}
    coverage = report.coverage
    if not (coverage.not_checked or coverage.cannot_cover):
        return
    tasks = set()
    for task in (task for task in report.tasks if not task.trusted):
        tasks.add(task.id)
        # With no answer, what is unfinished is missing from nothing: the run has yet to go on.
        if task.reason or report.answer is not None:
            notes = groups.setdefault(task.reason or "not finished", {})
            notes.setdefault(task.note, []).append(task.id)
    for kind, gaps in (
        ("not checked", coverage.not_checked),
        ("cannot cover", coverage.cannot_cover),
    ):
        for gap in gaps:
            if gap.what not in tasks:
                groups.setdefault(kind, {}).setdefault(gap.why, []).append(gap.what)
    for reason, notes in groups.items():
        yield f"  {reason} ({sum(map(len, notes.values())):,})"
        yield from _some([": ".join(filter(None, [_names(n), why])) for why, n in notes.items()], 4)


def _names(names: Sequence[str]) -> str:
    if len(names) <= 3 * _NAMED:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMED])} and {len(names) - _NAMED:,} more (--json names them all)"


def _some(entries: Sequence[str], indent: int) -> Iterator[str]:
    shown = entries if len(entries) <= 3 * _NAMED else entries[:_NAMED]
    yield from (" " * indent + line(entry) for entry in shown)
    if len(shown) < len(entries):
        yield f"{' ' * indent}and {len(entries) - len(shown):,} more; --json names them all"


def print_dropped(report: Report, args: argparse.Namespace) -> None:
    if args.json:
        print_json([dataclasses.asdict(each) for each in report.dropped])
        return
    for each in report.dropped:
        print(line(f"{each.task or 'the merge'}: {each.why}"))
        print(textwrap.indent(printable(each.text), "  | ", lambda _: True))
    if not report.dropped:
        counted_only = report.dropped_findings or report.invented_citations
        say("this run kept only the counts" if counted_only else "the checks took nothing out")


def _funnel(report: Report) -> str:
    rows: list[Sequence[str]] = [
        ("  stage", "in", "out", "filtered", "excluded", "not checked", "cost")
    ]
    for each in report.stages:
        numbers = (each.rows_in, each.rows_out, each.filtered, each.excluded, each.not_checked)
        cost = money(each.cost, report.cost.unit)
        rows.append((f"  {each.name}", *(f"{n:,}" for n in numbers), cost))
    return table(rows, right=range(1, 7))


def _bill(report: Report, args: argparse.Namespace) -> Iterator[str]:
    cost = report.cost
    trusted = reused = 0
    for task in report.tasks:
        trusted, reused = trusted + task.trusted, reused + (task.reused_from is not None)
    done = f"{trusted:,} of {counted(len(report.tasks), 'task')} trusted"
    done += f", {reused:,} reused" if reused else ""
    # Rows that were never reached have no tasks.
    if waiting := sum(each.not_checked for each in report.stages):
        done += f", {counted(waiting, 'row')} not checked"
    yield line(f"run {report.run} {report.status}: {done}, {counted(cost.calls, 'call')}")
    if report.stages:
        yield _funnel(report)
        yield f"To save the rows: {command(args, 'show', report.run, '--rows', 'rows.csv')}"
    cap = "" if cost.budget is None else f"of a budget of {money(cost.budget, cost.unit)}"
    rows = [
        ("work", cost.work, ""),
        ("coordination", cost.coordination, f"{report.coordination_share:.0%} of the bill"),
        ("total", cost.total, cap),
    ]
    sometimes = [
        ("uncertain", cost.uncertain, "counted in the total; the provider may have billed less"),
        ("overrun", cost.overrun, "billed above what was held"),
        ("wasted", cost.wasted, f"{report.wasted_share:.0%} of the bill"),
    ]
    rows += [row for row in sometimes if row[1]]
    yield table((f"  {name}", money(amount, cost.unit), note) for name, amount, note in rows)
    if cost.cache_saved:
        did, read = (
            "saved" if cost.cache_saved > 0 else "cost",
            counted(cost.cached_tokens, "token"),
        )
        yield f"caching {did} {money(abs(cost.cache_saved), cost.unit)}, with {read} read again"
    if report.dropped_findings:
        yield f"dropped {counted(report.dropped_findings, 'finding')} with no quote in the source"
    if report.invented_citations:
        invented = counted(report.invented_citations, "citation")
        yield f"the merge wrote {invented} that no finding backs"
    if report.dropped:
        listing = command(args, "show", report.run, "--dropped")
        yield f"the checks took out or rewrote {counted(len(report.dropped), 'passage')}: {listing}"
    if (projection := report.projection) is not None:
        yield (
            f"by this sample of {projection.documents:,}, all {projection.of:,} documents would "
            f"cost about {money(projection.cost, cost.unit)}; "
            f"--reuse {shlex.quote(report.run)} takes these over"
        )


def step_lines(steps: Iterable[NextStep], pending: Iterable[Pending] = ()) -> Iterator[str]:
    calls = {each.call: each for each in pending}
    for step in steps:
        if len(step.commands) < 2:
            yield line(": ".join([step.text, *step.commands]))
            continue
        yield line(f"{step.text}:")
        if step.call is not None:
            call = calls[step.call]
            yield line(f"  {call.tool} {json.dumps(call.arguments, ensure_ascii=False)}")
            yield from (line(f"  earlier in this task: {effect}") for effect in call.earlier)
        yield from (f"    {each}" for each in step.commands)
