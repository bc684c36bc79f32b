"""A pipeline before it exists: its columns, checked against its stages, and what it should cost."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fanout.documents import Listing
from fanout.documents.records import is_table
from fanout.journal import Journal, notes, rows
from fanout.journal.accounts import Books
from fanout.journal.runs import NewRun, settings_of
from fanout.pipeline.blocks import BLOCK, IN_BATCHES, Blocks
from fanout.pipeline.extents import extent_of
from fanout.pipeline.filling import Filling
from fanout.pipeline.functions import Filtering
from fanout.pipeline.intake import Intake
from fanout.pipeline.outlook import Outlook
from fanout.pipeline.reading import Reading
from fanout.pipeline.recall import Recall, reused_runs
from fanout.pipeline.stage import RowStage
from fanout.pipeline.texts import Texts
from fanout.pipeline.themes import FEW, Theming, from_few
from fanout.records import tokens
from fanout.records.errors import InputError
from fanout.records.estimates import Estimate, PlannedStage
from fanout.records.plan import Task
from fanout.records.spelling import option
from fanout.records.strategies import STRATEGIES
from fanout.records.tasks import TaskState
from fanout.records.text import counted
from fanout.rows.table import Column, Row, no_column
from fanout.run.blueprint import warnings_of
from fanout.run.estimates import amounts_of, with_loads
from fanout.run.job import Job, Marks
from fanout.run.loads import Workload
from fanout.run.reuse import earlier_run
from fanout.run.stage import Cost, Extent, Results
from merge import Reason, Untrusted

_TRIED_ALONE = 50  # rows, to find the least that a run can do
_ASSUMPTIONS = {
    "keep": "every row is taken to be kept",
    "where": "every row that it cannot yet judge is taken to be kept",
    "map": "the function is taken to make one call for each row",
}


class PipelineBlueprint:
    def __init__(self, job: Job, intake: Intake, listing: Listing, journal: Journal) -> None:
        self._job, self._intake, self._journal = job, intake, journal
        blocks = next(each for each in job.stages if isinstance(each, Blocks))
        reuse, pipeline = job.settings.reuse, job.settings.pipeline
        earlier = None if reuse is None else earlier_run(journal, reuse, pipeline)
        self._reused: str | None = earlier["name"] if earlier else None
        self.builds_on = [self._reused] if self._reused else []
        self._require_rows()
        self._columns = self._checked_columns(blocks.stages)
        self._codebooks = dict(self._reused_codebooks(blocks.stages))
        self._stages = [each.given(self._codebooks) for each in blocks.stages]
        self._after = job.stages[job.stages.index(blocks) + 1 :]
        reader = next((each.terms for each in self._stages if isinstance(each, Reading)), None)
        self.warnings = [
            *warnings_of(job, listing, reader),
            *intake.warnings,
            *self._whole_tables(),
            *self._blank_records(),
        ]
        self.warnings += [remark for each in self._stages for remark in each.spec.remarks]
        for stage, found in self._codebooks.items():
            self.warnings += [from_few(stage, found["rows"])] * (found["rows"] < FEW < len(intake))
        self._extent: Extent | None = None
        intake.shuffle()

    def estimate(self, account: Books | None) -> Estimate:
        """From the first block, which is a fair sample. A new run keeps its table's extent."""
        job, intake, settings = self._job, self._intake, self._job.settings
        total = min(len(intake), settings.sample or len(intake))
        first = list(map(rows.loaded, itertools.islice(intake.stored(), min(total, BLOCK))))
        sample, scale = [row for row in first if row.state is None], total / (len(first) or 1)
        recall = Recall(self._journal, None, self._reused, job.models)
        texts = Texts(self._journal, intake.text_columns, intake.documents.get)
        outlook = Outlook(self._stages, sample, texts, recall)
        if self._reused is not None and not recall.borrowed and any(outlook.asked):
            self.warnings.append(
                f"nothing seems reusable: run {self._reused} had other rows, stages or models"
            )
        self._extent = extent_of(settings, self._columns, outlook.kept, scale, self._tokens_of)
        planned, results, expected, worst = [], Results(extent=self._extent), 0, 0
        loads, blocks = [], -(-total // (IN_BATCHES * BLOCK))
        for index, stage in enumerate(self._stages):
            asked = outlook.asked[index]
            once = stage.setup(asked) if asked else []
            each = outlook.costs(index)[len(once) :]
            cost = sum(c.expected for c in once) + round(scale * sum(c.expected for c in each))
            worst += sum(c.worst for c in once) + round(scale * sum(c.worst for c in each))
            if isinstance(stage, Filling) and each:
                self._require_share(stage, max(c.need for c in each))
            if stage.terms and each:
                loads.append(Workload.of(stage.terms, each, job.pace.share, scale, blocks))
            if stronger := stage.escalated():
                worst += round(scale * sum(stronger.cost(p).worst for p in stronger.packs(asked)))
            model = stage.terms.endpoint.name if stage.terms else None
            calls = round(scale * len(each))
            came, assumes = round(scale * outlook.rows_in[index]), _assumption(stage, outlook)
            planned.append(PlannedStage(stage.name, model, came, calls + len(once), cost, assumes))
            expected, results = expected + cost, stage.results(asked, scale) or results
        ranks = sorted({q.row.rank for asked in outlook.asked for q in asked[:_TRIED_ALONE]})
        least = min((outlook.need(rank, rank) for rank in ranks), default=0)
        hold = outlook.need() - round(expected / scale) if expected else 0
        costs = [Cost(least, expected, expected * 11 // 10 + hold, worst)]
        after = () if self._is_answered(outlook) else self._after
        for later in after:
            costs.append(later.forecast([], results).cost)
            if later.models:
                model = later.models[0].endpoint.name
                planned.append(
                    PlannedStage(later.name, model, None, None, costs[-1].expected, later.assumes)
                )
        reserve = sum(each.reserve(results) for each in after)
        amounts, short = amounts_of(job, costs, reserve, account)
        estimated = Estimate(
            goal=settings.goal,
            model=settings.model["name"],
            strategy=STRATEGIES[settings.strategy],
            unit=job.budget.unit,
            tasks=(),
            assumed_tasks=0,
            longest_chain=max(sum(each.terms is not None for each in self._stages), 1),
            warnings=tuple(dict.fromkeys([*self.warnings, *short])),
            amounts=amounts,
            rows=total,
            stages=tuple(planned),
        )
        kept = max(expected - sum(each.cost(each.terms) for each in loads), 0)
        kept += sum(each.least_reserve(results) for each in after)
        return with_loads(estimated, job, loads, kept)

    def new_run(self, name: str | None, identity: dict[str, str]) -> NewRun:
        job, intake = self._job, self._intake
        unread = [
            TaskState(position, Task(row.id, f"Read {row.id}"), row.file)
            for position, row in enumerate(intake.unreadable)
        ]
        for state, row in zip(unread, intake.unreadable, strict=True):
            state.end(Reason.UNREADABLE, row.note)
        verdicts = [(s, Untrusted(s.id, Reason.UNREADABLE, s.note or ""), None) for s in unread]
        return NewRun(
            *(name, job.settings, job.pace, job.budget, identity, intake.documents.values()),
            *(unread, verdicts, self._notes(), intake.stored()),
        )

    def _notes(self) -> Iterator[tuple[notes.Kind, str, Any]]:
        intake = self._intake
        if (sample := self._job.settings.sample or len(intake)) < len(intake):
            yield (
                "sample",
                "",
                {"documents": sample, "of": len(intake), "scale": len(intake) / sample},
            )
        yield from (("reused", "", name) for name in self.builds_on)
        yield "input", "columns", list(intake.inputs)
        yield "input", "text", intake.text_columns
        yield "input", "mark", intake.mark()
        yield "input", "extent", self._extent
        yield from (("column", each.name, asdict(each)) for each in self._columns)
        yield from (("codebook", name, each) for name, each in self._codebooks.items())
        yield from (("funnel", each.name, asdict(each)) for each in intake.funnel)
        yield from (("warning", each, None) for each in self.warnings)
        yield from (("not_checked", each.what, each.why) for each in intake.gaps)
        for document in intake.documents.values():
            yield from (
                ("cannot_cover", f"{document.name}: {g.what}", g.why) for g in document.gaps
            )

    def _require_share(self, stage: RowStage, need: int) -> None:
        share, unit = self._job.pace.share, self._job.budget.unit
        if share is not None and share < need:
            raise InputError(
                f"stage {stage.name}: a share of {unit.show(share)} cannot pay for its largest "
                f"call; give {option('share')} at least {unit.show(unit.round_up(need))}"
            )

    def _tokens_of(self, row: Row) -> int:
        intake = self._intake
        if row.is_document(intake.text_columns):
            return intake.documents[row.file].tokens if row.file in intake.documents else 0
        return tokens.estimate(row.text(intake.text_columns))

    def _is_answered(self, outlook: Outlook) -> bool:
        """Whether the reused run finished this very job, so that its answer will be taken over."""
        job, journal = self._job, self._journal
        if self._reused is None or any(outlook.asked) or job.code.functions:
            return False
        earlier = journal.run(self._reused)
        was, now = (Marks.of(each).of_answer for each in (settings_of(earlier), job.settings))
        same_rows = notes.get(journal, earlier["id"], "input").get("mark") == self._intake.mark()
        return earlier["status"] == "complete" and was == now and same_rows

    def _require_rows(self) -> None:
        intake = self._intake
        if not len(intake):
            cause = "that run kept none" if self._job.settings.from_run else "the table is empty"
            raise InputError(f"there are no rows, since {cause}; give some")
        if len(intake.unreadable) == len(intake):
            first, more = intake.unreadable[0], len(intake) - 1
            others = f" (nor could {more:,} more)" if more else ""
            raise InputError(f"{first.id} could not be read{others}: {first.note}")

    def _checked_columns(self, stages: Sequence[RowStage]) -> list[Column]:
        """A function's columns are not known until it runs, so after one any name may be right."""
        intake, settings = self._intake, self._job.settings
        columns, by_name = dict(intake.columns), {each.name: each for each in stages}

        def require(name: str, who: str) -> None:
            known = [*intake.inputs, *columns]
            if name in known:
                return
            hint = None
            if not intake.inputs and any(is_table(Path(each)) for each in intake.documents):
                hint = f"to read a table's records as rows, give {option('per_record')}"
            raise InputError(f"{who}: {no_column(name, known, hint)}")

        for name in settings.text_columns:
            require(name, option("text_columns"))
        if settings.id_column is not None:
            require(settings.id_column, option("id_column"))
        passed, open_ended = 0, False
        for spec in settings.stages or ():
            stage, who = by_name.get(spec.name), f"stage {spec.name}"
            tested = stage.condition if isinstance(stage, Filtering) else None
            for name in () if open_ended else (tested.column,) if tested else spec.by:
                if name not in ("id", "file"):
                    require(name, who)
            passed, open_ended = passed + spec.for_each_row, open_ended or spec.kind == "map"
            for column in stage.columns(passed) if stage else ():
                if column.name in columns or column.name in intake.inputs:
                    raise InputError(
                        f"{who} would overwrite the column {column.name!r}; give its own column "
                        "another name, or rename the input's"
                    )
                columns[column.name] = column
        return list(columns.values())

    def _reused_codebooks(self, stages: Sequence[RowStage]) -> Iterator[tuple[str, Any]]:
        """Cells can be reused only under the codebook that they were given from."""
        runs = reused_runs(self._journal, self._reused)
        earlier = [
            n for run in runs for n in notes.get(self._journal, run["id"], "codebook").values()
        ]
        searches = (each for each in stages if isinstance(each, Theming) and not each.spec.codebook)
        for stage in searches:
            if found := next((each for each in earlier if each["search"] == stage.search), None):
                yield stage.name, found

    def _blank_records(self) -> Iterator[str]:
        intake = self._intake
        if intake.blank and any(isinstance(each, Filling) for each in self._stages):
            yield (
                f"{counted(intake.blank, 'record')} with nothing in "
                f"{', '.join(intake.text_columns)}: no model reads them, so they pass any screen, "
                "and are counted with empty cells"
            )

    def _whole_tables(self) -> Iterator[str]:
        tables = [name for name in self._intake.documents if is_table(Path(name))]
        settings = self._job.settings
        if not tables or len(tables) < len(self._intake) or settings.from_run:
            return
        way_out = (
            f"to make a row of each record, give {option('text_columns')} or {option('per_record')}"
        )
        for spec in (each for each in settings.stages or () if each.kind == "themes"):
            if len(tables) == 1:
                raise InputError(f"stage {spec.name}: all of {tables[0]} is one row; {way_out}")
        yield f"each table is read whole, as a single row; {way_out}"


def _assumption(stage: RowStage, outlook: Outlook) -> str:
    index = outlook.stages.index(stage)
    if isinstance(stage, Filtering) and stage.condition and not any(outlook.asked[:index]):
        return ""
    return _ASSUMPTIONS.get(stage.spec.kind, "")
