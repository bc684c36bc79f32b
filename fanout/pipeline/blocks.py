"""Taking a pipeline's rows through its stages, block by block in their seeded order.

A block begins only if all of its stages look affordable. So a short budget gives finished rows for
a fair sample, and never a first stage for everything and nothing after it.
"""

from __future__ import annotations

import bisect
import functools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import trio

from fanout.journal import rows as stored
from fanout.journal import tasks, texts
from fanout.pipeline.block import Block
from fanout.pipeline.extents import noted_extent
from fanout.pipeline.filling import PACK
from fanout.pipeline.outlook import Outlook
from fanout.pipeline.recall import Recall
from fanout.pipeline.stage import RowStage
from fanout.pipeline.texts import Texts
from fanout.records.tasks import TRUSTED, TaskState
from fanout.records.text import counted
from fanout.rows.table import Column, Row
from fanout.run.retries import reopen
from fanout.run.stage import Owed, Results, Stage
from merge import Reason

if TYPE_CHECKING:
    from fanout.run.run import Run

BLOCK = 4096  # rows
_BLOCK_TEXT = 2**24  # characters of records
_NAMED = 10  # rows
IN_BATCHES = 25  # times as large, since each block waits for waves of its own


class Blocks(Stage):
    name = "rows"

    def __init__(self, stages: Sequence[RowStage]) -> None:
        self.stages = stages
        self.models = [each.terms for each in stages if each.terms is not None]

    async def run(self, run: Run) -> None:
        run.funds.expect(noted_extent(run.log))
        await _Sitting(self, run).go()

    def owed(self, run: Run, results: Results) -> Owed | None:
        return _Sitting(self, run).owed(results)


@dataclass(slots=True)
class _Reserve(Stage):
    """What a block's later stages should cost."""

    amount: int

    async def run(self, run: Run) -> None:
        return

    def reserve(self, results: Results) -> int:
        return self.amount


class _Sitting:
    """From a start or a resume to where the rows, the money or the time run out."""

    def __init__(self, blocks: Blocks, run: Run) -> None:
        log, after = run.log, run.job.stages[run.job.stages.index(blocks) + 1 :]
        self._run, self._log = run, log
        self._later = [each for each in after if each.pending(run)]
        self._stages = [each.given(log.notes("codebook")) for each in blocks.stages]
        self._text_columns = log.notes("input")["text"]
        self._columns = set(log.notes("column"))
        self._spent: dict[str, list[int]] = log.notes("spent")
        self._all = stored.count(log.journal, log.run)
        self._end = min(self._all, run.job.settings.sample or self._all)
        self._position = tasks.count(log.journal, log.run)
        self._batched = run.job.batched
        self._visited: list[range] = []
        self._texts, self._recall = self._afresh()

    async def go(self) -> None:
        run, start = self._run, 0
        # A block that was cut short goes on as it was, so that its packs are the same.
        if begun := self._log.notes("block").get(""):
            await self._advance(self._open(range(*begun)), set())
        while self._may_go_on() and (rows := self._open(range(start, self._end))):
            rows, aside = await self._affordable(rows)
            before = [(row.passed, row.state) for row in rows]
            await self._advance(rows, aside)
            # Money that was kept for later stages and not needed may pay for these after all.
            waiting = next((row.rank for row in rows if row.state is None), None)
            if not rows or (waiting is not None and before == [(r.passed, r.state) for r in rows]):
                break
            start = rows[-1].rank + 1 if waiting is None else waiting
        run.funds.keep_for(self._later)
        self._note_what_is_left()
        await self._log.flush()

    def owed(self, results: Results) -> Owed | None:
        """Going by the next rows, and by what those so far have cost."""
        log, ranks = self._log, range(self._end)
        if not (rows := self._open(ranks)):
            return None
        outlook = Outlook(self._stages, rows, self._texts, self._recall, self._spent)
        left = stored.count_open(log.journal, log.run, ranks)
        money = outlook.need() * 5 // 4 * left // len(rows)
        asked = len(outlook.asked[-1]) if outlook.asked else 0
        if results.count:
            size = (results.tokens // results.count, results.bytes // results.count)
            results = results.plus(asked * left // len(rows), *size)
        reasons = stored.reasons(log.journal, log.run)
        retry = bool(reasons - {Reason.UNFUNDED, Reason.UNREADABLE, Reason.OVER_BUDGET})
        return Owed(money, results.awaiting(1), retry, Reason.OVER_BUDGET in reasons and not retry)

    def _may_go_on(self) -> bool:
        run = self._run
        return not (
            run.gate.stopped or run.scheduler.waiting or trio.current_time() >= run.deadline
        )

    def _afresh(self) -> tuple[Texts, Recall]:
        log = self._log
        find = functools.cache(functools.partial(texts.document, log.journal, log.run))
        recall = Recall(log.journal, log.run, log.notes("reused").get(""), self._run.job.models)
        return Texts(log.journal, self._text_columns, find), recall

    def _open(self, ranks: range) -> list[Row]:
        self._texts, self._recall = self._afresh()
        log, times = self._log, IN_BATCHES if self._batched else 1
        return stored.open_rows(log.journal, log.run, ranks, times * BLOCK, times * _BLOCK_TEXT)

    def _states(self, rows: Sequence[Row]) -> list[TaskState]:
        """A resume tries a task again only once, however often its row comes up."""
        run, log, ranks = self._run, self._log, {row.rank for row in rows}
        found = tasks.states_in(log.journal, log.run, rows[0].rank, rows[-1].rank)
        states = [each for each in found if each.row in ranks]
        for each in states:
            if any(each.row in visited for visited in self._visited):
                reopen([each], retry_excluded=False, topped_up=False)
            else:
                run.retries.reopen([each])
        return states

    async def _affordable(self, rows: list[Row]) -> tuple[list[Row], set[int]]:
        """The next block, and the ranks in it that are set aside.

        It takes at most half of the money, so that a wrong estimate is found out in time. In
        batches it may take all.
        """
        funds = self._run.funds
        funds.keep_for(self._later)
        settled = {s.row for s in self._states(rows) if s.verdict not in (None, TRUSTED)}
        due = [row for row in rows if row.rank not in settled]
        outlook = Outlook(self._stages, due, self._texts, self._recall, self._spent)
        whole, parts = outlook.need(), 1 if self._batched else 2
        with trio.move_on_at(self._run.deadline):
            await funds.draw(parts * whole, outlook.need(last=rows[0].rank))
        if not whole or funds.has(parts * whole):
            return rows, set()
        aside = {r.rank for r in due if not funds.could_have(outlook.need(r.rank, r.rank), 1)}
        outlook.leave_out(aside)

        def most(times: int, of: int) -> int:
            def too_dear(row: Row) -> bool:
                return bool(need := outlook.need(last=row.rank)) and not funds.has(times * need)

            return bisect.bisect_left(rows, True, hi=min(of, len(rows)), key=too_dear)

        return rows[: max(most(parts, len(rows)), most(1, PACK))], aside

    async def _advance(self, rows: Sequence[Row], aside: set[int]) -> None:
        if not rows:
            return
        run, log, ranks = self._run, self._log, range(rows[0].rank, rows[-1].rank + 1)
        log.note("block", "", [ranks.start, ranks.stop])
        block = Block(run, self._texts, self._recall, self._states(rows), self._position)
        self._visited.append(ranks)
        for row in rows:
            row.end(None)
        halted = False
        for index, stage in enumerate(self._stages):
            due = [row for row in rows if row.passed == index]
            if not due:
                continue
            run.funds.keep_for([_Reserve(self._after(index, due, aside)), *self._later])
            sample = [row for row in due if row.rank not in aside]
            stage = self._stages[index] = await stage.prepare(run, sample, self._texts)
            for warning in stage.remarks(due):
                log.note("warning", warning)
            spent = await block.take_through(stage, due, aside)
            self._spent[stage.name] = [
                *map(sum, zip(self._spent.get(stage.name, (0, 0)), spent, strict=True))
            ]
            self._note_columns(due, index + 1)
            if halted := bool(run.gate.stopped or run.scheduler.waiting):
                break
        for row in rows:
            row.cost = block.cost_of(row, self._stages)
            if row.passed == len(self._stages):
                row.end("finished", None, row.note)
            log.advance(row)
        if not halted:
            log.note("block", "", None)
            for name, spent_so_far in self._spent.items():
                log.note("spent", name, spent_so_far)
        self._position = block.position
        await log.flush()

    def _after(self, index: int, rows: Sequence[Row], aside: set[int]) -> int:
        """What the stages after this one should cost for these rows."""
        if not any(each.terms for each in self._stages[index + 1 :]):
            return 0
        rows = [row for row in rows if row.rank not in aside]
        outlook = Outlook(self._stages, rows, self._texts, self._recall, self._spent)
        later = range(index + 1, len(self._stages))
        return sum(each.expected for number in later for each in outlook.costs(number))

    def _note_columns(self, rows: Sequence[Row], stages: int) -> None:
        """Those of users' functions are known only now."""
        for name in (name for row in rows for name in row.cells if name not in self._columns):
            self._columns.add(name)
            self._log.note("column", name, asdict(Column(name, stages, has_evidence=False)))

    def _note_what_is_left(self) -> None:
        log, unsampled = self._log, self._all - self._end
        standings = stored.standings(log.journal, log.run, self._end)
        waiting = sum(rows for (_, state), rows in standings.items() if state is None)
        for what, why in self._gaps(waiting, unsampled):
            log.note("not_checked", what, why)

    def _gaps(self, waiting: int, unsampled: int) -> Iterator[tuple[str, str | None]]:
        late = trio.current_time() >= self._run.deadline
        cause = "the run's deadline passed" if late else self._run.funds.ran_out
        cause = (
            "the run stopped" if self._run.gate.stopped or self._run.scheduler.waiting else cause
        )
        short = f"{waiting:,} of {counted(self._all, 'row')} are still to do: {cause}"
        yield "the remaining rows", short if waiting else None
        yield from self._unjudged()
        if unsampled:
            yield counted(unsampled, "row"), "not in the sample"

    def _unjudged(self) -> Iterator[tuple[str, str | None]]:
        """A row that a filter's function fails on has no task to name it."""
        for index, stage in enumerate(self._stages):
            if stage.terms is None and stage.spec.function is not None:
                found = stored.excluded_at(self._log.journal, self._log.run, index, _NAMED + 1)
                told = [f"row {row.id}, {row.note}" for row in found[:_NAMED]]
                told += ["the table of rows has more"] * (len(found) > _NAMED)
                yield f"the rows that stage {stage.name} failed on", "; ".join(told) or None
