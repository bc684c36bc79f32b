"""Reading a run's report from the journal, whether it has ended or not."""

from __future__ import annotations

import functools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from decimal import Decimal
from typing import Any

from budgets import Unit
from fanout.journal import Journal, SqlRow, batches, codec, effects, notes
from fanout.journal.runs import answer_of, settings_of
from fanout.journal.table import table_of
from fanout.journal.tasks import Remarks
from fanout.records.answers import FinalAnswer
from fanout.records.spelling import option
from fanout.records.tasks import TRUSTED
from fanout.records.text import counted
from fanout.views.bills import Tally, exact
from fanout.views.coverage import coverage_of
from fanout.views.next_steps import next_steps
from fanout.views.places import Places
from fanout.views.report import (
    BatchReport,
    CaveatReport,
    CitationReport,
    Dropped,
    Finish,
    Projection,
    Report,
    StageReport,
    TaskReport,
)
from fanout.views.rows import rows_of
from fanout.views.spool import Cells, spooled
from merge import Reason

_NO_ANSWER = FinalAnswer("", results=0)


def read_report(journal: Journal, name: str) -> Report:
    with journal.snapshot():
        run = journal.run(name)
        report = _Reader(journal, run).report()
        return replace(report, next_steps=next_steps(journal, run, report))


class _Reader:
    def __init__(self, journal: Journal, run: SqlRow) -> None:
        self._journal = journal
        self._run = run
        self._tally = Tally(journal, run)

    def report(self) -> Report:
        run, tally = self._run, self._tally
        settings = settings_of(run)
        tasks = self._tasks()
        sums = list(
            self._rows(
                f"SELECT model, sum(verdict = '{TRUSTED}'), sum(dropped) FROM tasks WHERE run = ?"
                " GROUP BY model ORDER BY min(position)"
            )
        )
        trusted = {model: count for model, count, _ in sums if count}
        delivered = answer_of(run)
        answer = delivered or _NO_ANSWER
        whole = answer.merged and answer.results == sum(trusted.values())
        caveats = ((id, c.kind, c.text) for id, each in self._remarks() for c in each.caveats)
        projection, of_projection = self._projection()
        table = table_of(self._journal, run)
        counts = table.counts()
        return Report(
            run=run["name"],
            status=run["status"],
            goal=run["goal"],
            model=settings.model["name"],
            answer=answer.text if delivered else None,
            value=answer.value,
            unmerged=delivered is not None and not whole,
            error=run["error"],
            tasks=tasks,
            excluded=self._ids(f"verdict != '{TRUSTED}'"),
            coverage=coverage_of(self._journal, run["id"]),
            provenance=self._provenance(),
            citations=list(_citations(answer, Places(self._journal, run["id"], answer.citations))),
            claims=list(answer.claims),
            dropped_findings=sum(dropped for *_, dropped in sums),
            invented_citations=answer.invented,
            cost=tally.bill(),
            coordination_share=tally.coordination_share,
            wasted_share=tally.wasted_share,
            pending=list(effects.pending(self._journal, run["id"])),
            state=self._state(),
            warnings=[
                *self._notes("warning"),
                *answer.warnings,
                *settings.uncorrected,
                *self._state_warnings(tasks),
                *_unbacked_warning(self._ids("json_extract(remarks, '$.unbacked')")),
                *_models_warning(trusted),
                *of_projection,
                *table.warnings(counts),
            ],
            batches=list(self._batches()),
            finish=self._finish(),
            projection=projection,
            stages=[
                StageReport(**asdict(each), cost=exact(run["unit"], tally.by_stage[each.name]))
                for each in (*table.earlier_funnel(), *table.funnel())
            ],
            counts=counts,
            codebooks=table.codebooks(),
            _rows=functools.partial(rows_of, self._journal.path, run["name"]),
            sections=list(answer.sections),
            corrections=settings.corrected,
            changes=notes.changes(self._journal, run["id"]),
            caveats=spooled(CaveatReport, caveats),
            dropped=spooled(Dropped, self._dropped(answer)),
        )

    def _batches(self) -> Iterator[BatchReport]:
        held = batches.held(self._journal, self._run["id"])
        for each in batches.of_run(self._journal, self._run["id"]):
            seen = each["id"], each["state"], each["said"], each["lines"], each["done"]
            amount = exact(self._run["unit"], held.get(each["number"], 0))
            yield BatchReport(f"b{each['number']}", *seen, held=amount)

    def _remarks(self) -> Iterator[tuple[str, Remarks]]:
        sql = (
            "SELECT id, remarks FROM tasks WHERE run = ? AND remarks IS NOT NULL ORDER BY position"
        )
        return ((id, codec.load(Remarks, remarks)) for id, remarks in self._rows(sql))

    def _dropped(self, answer: FinalAnswer) -> Iterator[Cells]:
        for id, remarks in self._remarks():
            yield from ((id, each.text, each.why) for each in remarks.removed)
        yield from ((None, each.text, each.why) for each in answer.removed)

    def _tasks(self) -> Sequence[TaskReport]:
        rows = self._rows(
            "SELECT id, portion, share, verdict, source, note, output, attempt, dropped,"
            " reused_from, model FROM tasks WHERE run = ? ORDER BY position"
        )
        costs = self._tally.by_task
        return spooled(
            functools.partial(_task, self._run["unit"], self._run["budget"] is not None),
            ((costs.get(row[0], 0), *row) for row in rows),
        )

    def _ids(self, where: str) -> list[str]:
        sql = f"SELECT id FROM tasks WHERE run = ? AND {where} ORDER BY position"
        return [id for (id,) in self._rows(sql)]

    def _provenance(self) -> list[str]:
        rows = self._rows(
            "SELECT provenance FROM tasks WHERE run = ? AND provenance IS NOT NULL"
            " ORDER BY position"
        )
        return list(dict.fromkeys(origin for (listed,) in rows for origin in json.loads(listed)))

    def _state(self) -> Any:
        last = self._journal.row(
            "SELECT value FROM notes WHERE rowid ="
            " (SELECT max(rowid) FROM notes WHERE run = ? AND kind = 'state')",
            self._run["id"],
        )
        return last and json.loads(last[0])["state"]

    def _state_warnings(self, tasks: Sequence[TaskReport]) -> Iterator[str]:
        authors = self._rows(
            "SELECT json_extract(value, '$.author'), min(json_extract(value, '$.attempt'))"
            " FROM notes WHERE run = ? AND kind = 'state' GROUP BY 1"
        )
        first_change = {row[0]: row[1] for row in authors}
        for task in tasks if first_change else ():
            # Every attempt but the last ended untrusted, or there would not have been another.
            if task.id in first_change and (task.reason or first_change[task.id] < task.attempts):
                yield f"the shared state was changed by an untrusted worker, of task {task.id}"

    def _finish(self) -> Finish | None:
        way = notes.way_to_finish(self._journal, self._run["id"])
        if way is None or self._run["status"] not in ("partial", "failed"):
            return None
        rows = self._rows("SELECT DISTINCT ran_into FROM tasks WHERE run = ?")
        limits = tuple(sorted(filter(None, {way.ran_into, *(row[0] for row in rows)})))
        more = None if way.add_budget is None else Decimal(way.add_budget)
        return Finish(more, way.retry_excluded, limits, way.account)

    def _projection(self) -> tuple[Projection | None, list[str]]:
        """The cost of all the documents with nothing reused, and what to say of that."""
        sample = self._notes("sample").get("")
        if sample is None:
            return None, []
        ((needed, ran, reused),) = self._rows(
            "SELECT count(*), count(started), count(reused_from) FROM tasks"
            " WHERE run = ? AND part IS NOT NULL AND same_as IS NULL"
            " AND (row IS NULL OR started IS NOT NULL OR reused_from IS NOT NULL)"
        )
        instead = (
            f"a plan with {option('reuse')} and no {option('sample')} estimates a run that reuses"
        )
        if not ran:
            why = f"there is no projection, since all of the sample was reused; {instead}"
            return None, [why] * (0 < reused == needed)
        # The workers were paid for only what ran, but the merge also read what was reused.
        work = self._tally.by_task.total()
        each = work / ran + (self._tally.total - work) / (ran + reused)
        unit = Unit(self._run["unit"])
        cost = exact(unit, unit.round_up(round(each * needed * sample["scale"])))
        caveat = f"the projection is of a run that reuses nothing; {instead}"
        reuses = settings_of(self._run).reuse is not None
        return Projection(sample["documents"], sample["of"], cost), [caveat] * reuses

    def _rows(self, sql: str) -> Iterator[SqlRow]:
        return self._journal.rows(sql, self._run["id"])

    def _notes(self, kind: notes.Kind) -> dict[str, Any]:
        return notes.get(self._journal, self._run["id"], kind)


def _unbacked_warning(tasks: list[str]) -> Iterator[str]:
    if tasks:
        yield (
            f"{counted(len(tasks), 'worker')} answered without searching or learning anything from "
            f"a tool, so nothing stands behind what was said: {', '.join(tasks)}"
        )


def _task(
    unit: str,
    capped: bool,
    own_cost: int,
    id: str,
    portion: int,
    share: int | None,
    verdict: str | None,
    source: str | None,
    note: str | None,
    *rest: Any,
) -> TaskReport:
    trusted = verdict == TRUSTED
    reason = None if trusted or not verdict else Reason(verdict)
    limit = exact(unit, share or 0) if capped else None
    return TaskReport(
        id, source, trusted, reason, note, limit, exact(unit, own_cost + portion), *rest
    )


def _models_warning(trusted: dict[str | None, int]) -> Iterator[str]:
    models = Counter({model: count for model, count in trusted.items() if model})
    if len(models) > 1:
        counts = ", ".join(f"{count:,} by {model}" for model, count in models.most_common())
        yield f"the results are by more than one model: {counts}"


def _citations(answer: FinalAnswer, places: Places) -> Iterator[CitationReport]:
    for citation in answer.citations:
        quote = citation.quote
        found = (quote.source, quote.text, quote.start, quote.end, quote.line, quote.page)
        yield CitationReport(citation.number, *found, citation.finding, places.of(quote))
