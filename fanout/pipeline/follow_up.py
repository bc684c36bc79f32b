"""A follow-up over stored rows. It may correct them, filter them and count them in a new way."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from fanout.journal import Journal, notes, rows, tasks
from fanout.journal.accounts import Books
from fanout.journal.runs import NewRun
from fanout.pipeline.blocks import BLOCK
from fanout.pipeline.corrections import BROUGHT_BACK, Corrections
from fanout.pipeline.extents import extent_of, noted_extent
from fanout.pipeline.functions import Filtering
from fanout.records import tokens
from fanout.records.errors import InputError
from fanout.records.estimates import Estimate
from fanout.records.plan import Task
from fanout.records.spelling import option
from fanout.records.stages import StageSpec
from fanout.records.tasks import TRUSTED, TaskState
from fanout.records.text import counted
from fanout.rows.conditions import Condition
from fanout.rows.table import Row, no_column
from fanout.run.estimates import estimate
from fanout.run.follow_up import FollowUp
from fanout.run.job import Job
from fanout.run.stage import Stage

if TYPE_CHECKING:
    from fanout.run.run import Run


def stages_after(
    earlier: Corrections, where: Sequence[str], by: Sequence[str], answer: StageSpec | None
) -> tuple[StageSpec, ...]:
    """The earlier run's stages, which are not run again, and then what is asked now."""
    table, specs = (
        earlier.table,
        [each.model_copy(update={"model": None}) for each in earlier.specs],
    )
    if not len(table):
        raise InputError("that run was given no files, so it has no rows to filter or count")
    known = ["id", "file", *table.inputs, *(each.name for each in table.columns)]
    try:
        tested = [Condition.parse(each).column for each in where]
    except ValueError as error:
        raise InputError(f"{option('where')}: {error}") from None
    for name in (name for name in (*tested, *by) if name not in known):
        raise InputError(no_column(name, known))
    counts = [tuple(by)] if by else []
    while specs and not specs[-1].for_each_row:
        if (last := specs.pop()).by or last.kind == "count":
            counts.insert(bool(by), last.by)
    added: list[dict[str, Any]] = [{"kind": "where", "condition": each} for each in where]
    added += [{"kind": "count", "by": each} for each in dict.fromkeys(counts)]
    for each in (*added, *([answer.model_dump(exclude={"name"})] if answer else [])):
        names = (f"{each['kind']} {n}" if n > 1 else each["kind"] for n in range(1, len(specs) + 2))
        taken = {spec.name for spec in specs}
        specs.append(StageSpec(name=next(n for n in names if n not in taken), **each))
    return tuple(specs)


class Inherited(Stage):
    """In the place of the stages that the rows have been through."""

    name = "rows"

    async def run(self, run: Run) -> None:
        run.funds.expect(noted_extent(run.log))

    def leaves_out(self, run: Run) -> bool:
        ranks = range(run.job.settings.sample or rows.count(run.log.journal, run.log.run))
        return rows.count_open(run.log.journal, run.log.run, ranks) > 0


class RowsFollowUp(FollowUp):
    def __init__(self, job: Job, journal: Journal) -> None:
        assert job.settings.follows is not None
        self._corrections = Corrections(journal, job.settings.follows.run)
        self._table = self._corrections.table
        stages = [each for each in job.settings.stages or () if each.for_each_row]
        self._filters = [Filtering(each, None) for each in stages[len(self._table.stages) :]]
        self._remarks: dict[str, None] = {}
        self._revived = 0
        super().__init__(job, journal)
        first = list(itertools.islice(self._rows(), BLOCK))
        self._extent = extent_of(
            *(job.settings, self._table.columns, [row for row in first if row.state == "finished"]),
            *(len(self._table) / len(first), lambda row: tokens.estimate(self._table.text_of(row))),
        )

    def estimate(self, account: Books | None) -> Estimate:
        found = tasks.to_merge(self._journal, self._earlier["id"])
        sizes = (
            self.tasks
            if not self._whole
            else [
                TaskState(at, Task("_", "_"), "", verdict=TRUSTED, tokens=tokens, bytes=size)
                for at, tokens, size in found
            ]
        )
        estimated = estimate(self._job, sizes, self.warnings, account, extent=self._extent)
        return replace(estimated, tasks=(), rows=len(self._table))

    def new_run(self, name: str | None, identity: dict[str, str]) -> NewRun:
        """The rows are gone through once beforehand, for what there is to say of them."""
        if self._filters or self._job.settings.corrected:
            self._revived = sum(not row.state and row.note == BROUGHT_BACK for row in self._rows())
        stored = ((row.rank, *rows.stored(row)) for row in self._rows())
        return replace(super().new_run(name, identity), rows=stored)

    def _has_something(self) -> bool:
        found = self._table.in_seeded_order()
        return any(row.state in ("finished", "filtered") or row.findings for row in found)

    def _rows(self) -> Iterator[Row]:
        corrections = self._job.settings.corrections
        for row in self._corrections.applied(self._table.in_seeded_order(), corrections):
            row.cost = 0
            for each in self._filters:
                if row.state == "finished":
                    self._remarks |= dict.fromkeys(each.remarks([row]))
                    kept = each.settle(row, (), (), "")
                    row.passed, row.state = row.passed + kept, row.state if kept else "filtered"
            yield row

    def _notes(self) -> Iterator[tuple[notes.Kind, str, Any]]:
        table = self._table
        yield from super()._notes()
        yield "input", "columns", table.inputs
        yield "input", "text", table.text_columns
        yield "input", "extent", self._extent
        yield from (("column", each.name, asdict(each)) for each in table.columns)
        for kind in ("codebook", "funnel"):
            found = notes.get(self._journal, self._earlier["id"], kind)
            yield from ((kind, name, each) for name, each in found.items())
        yield from (("warning", each, None) for each in self._remarks)
        unseen = (
            f"later stages have not seen {counted(self._revived, 'row')} that they brought back"
        )
        yield "not_checked", "the corrections", unseen if self._revived else None
