"""Driving a run: its stages in order, with the ledger and the journal that they share.

A new run and a resumed one take this same path. The journal answers what has already happened.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import trio

from budgets import Ledger, Share
from fanout.gate import Attempt, Gate, Link, ModelClient, Terms
from fanout.gate.collector import Collector
from fanout.gate.draws import Draw
from fanout.gate.exposure import Exposure
from fanout.gate.outbox import Outbox
from fanout.gate.slots import SharedSlots, Slots
from fanout.host import Host, ungrouped
from fanout.journal import RunLog, accounts, calls, effects, tasks
from fanout.journal.notes import WayToFinish
from fanout.records.errors import (
    ContextFull,
    Excluded,
    FanoutError,
    Interrupted,
    JournalError,
    Stopped,
)
from fanout.records.events import Events
from fanout.records.plan import Task
from fanout.records.settings import Role
from fanout.records.tasks import TaskState
from fanout.records.text import counted
from fanout.run.funds import Funds
from fanout.run.job import Job
from fanout.run.planning import Planning
from fanout.run.retries import Retries
from fanout.run.scheduler import Scheduler
from fanout.run.stage import Named, Results, Stage
from fanout.tools import Approvals, Dispatch, SharedState
from fanout.workers import Caller
from fanout.workers.prompts import prompts_of
from merge import Reason

_BAD_REPLIES = frozenset(Reason) - {Reason.OVER_BUDGET, Reason.TIMED_OUT}


class Run:
    """`links` lead to the job's models. `deadline` is on trio's clock.

    `concurrency` is as much of the job's as this process has room for.
    """

    def __init__(
        self,
        job: Job,
        log: RunLog,
        links: Mapping[Terms, Link],
        host: Host,
        events: Events,
        collector: Collector,
        *,
        concurrency: int,
        shared_slots: SharedSlots | None = None,
        deadline: float = math.inf,
        retry_excluded: bool = False,
        topped_up: bool = False,
        asked_to_stop: Callable[[], Interrupted | None] = lambda: None,
    ) -> None:
        self.job, self.log, self.host, self.events = job, log, host, events
        self.concurrency, self.deadline = concurrency, deadline
        self.prompts = prompts_of(job.settings)
        self.tasks = {state.id: state for state in tasks.states_of(log.journal, log.run)}
        for task in job.code.plan or ():  # the journal has the tasks, but not their code
            self.tasks[task.id].task = task
        self.retries = Retries(log, excluded=retry_excluded, topped_up=topped_up, waves=job.batched)
        self.retries.reopen(self.tasks.values())
        spent = calls.spent_by_run(log.journal, log.run)
        ledger = Ledger(job.budget.grant, settled=spent.settled, uncertain=spent.uncertain)
        results = (each[1:] for each in tasks.to_merge(log.journal, log.run))
        recalled = log.notes("changes").get("sizes", ())
        account = accounts.of_run(log.journal, log.run)
        self._draw = None if account is None else Draw(account, log, ledger, events)
        self.funds = Funds(ledger, Results.of(itertools.chain(results, recalled)), self._draw)
        exposure = Exposure(self.funds.left, limited=not job.pace.all_at_once)
        self.gate = Gate(
            *(log, ledger, job.budget.unit, events),
            *(self.funds.spare_of_budget, exposure, asked_to_stop, self._draw),
        )
        slots = Slots(concurrency, shared_slots)
        self.outbox = Outbox(self.gate, job.pace, collector)
        self.clients: dict[Terms, ModelClient] = {}
        for terms in job.models:
            fallback = self.clients[terms.fallback] if terms.fallback else None
            self.clients[terms] = ModelClient(
                self.gate, terms, links[terms], job.pace, slots, self.outbox, fallback
            )
        self.dispatch = self._dispatch()
        self.scheduler = Scheduler(
            self.gate, self.funds, events, self.dispatch.state, concurrency, deadline
        )
        self._failures: dict[str, int] = log.notes("failures")

    async def drive(self, until: int | None = None, stopped: Stopped | None = None) -> None:
        """Go as far as possible, and leave the run's status in the journal whatever happens.

        A run that is driven only `until` some number of its stages ends as planned. One that is
        `stopped` already is only closed.
        """
        log, job = self.log, self.job
        log.open(job.settings, job.pace, job.budget)
        try:
            async with self._drawing():
                error = stopped or await self._until_stopped(job.stages[:until])
            await log.flush()
            if error is not None and self.gate.interrupted is not None:
                log.close("interrupted")
            elif self.scheduler.waiting and error is None:
                log.close("waiting")
            elif until is not None and error is None:
                log.close("planned")
            else:
                self._conclude(error)
        except BaseException:
            log.close("interrupted")
            raise

    def add(self, stage: str, written: Sequence[Task]) -> None:
        """Give a later stage these tasks."""
        for task in written:
            state = self.tasks[task.id] = TaskState(len(self.tasks), task, stage=stage)
            self.log.plan(state)

    @contextlib.contextmanager
    def caller(
        self, stage: Named, terms: Terms, role: Role, share: Share, name: str
    ) -> Iterator[Caller]:
        """For a step of the coordinator's own, which `name` tells from the others of its role.

        One that fails for good gets a new attempt, so that a resume does not replay it.
        """
        step = f"{role}:{name[:12]}"
        number = self._failures.get(step, 0) + 1
        attempt = self.gate.attempt(stage.name, step, number, share, worker=False, new=False)
        try:
            yield self._caller(terms.live, attempt, role)
        except Excluded as error:
            if error.reason in _BAD_REPLIES and not isinstance(error, ContextFull):
                self._failures[step] = number
                self.log.note("failures", step, number)
            raise
        attempt.raise_halt()

    def workers_caller(self, terms: Terms, attempt: Attempt) -> Caller:
        return self._caller(terms, attempt, "work")

    def _caller(self, terms: Terms, attempt: Attempt, role: Role) -> Caller:
        continuations = self.job.settings.continuations
        return Caller(self.clients[terms], attempt, role, self.prompts, continuations)

    def _drawing(self) -> contextlib.AbstractAsyncContextManager[None]:
        if self._draw is None:
            return contextlib.nullcontext()
        return self._draw.open(self.funds, self.gate.waiters.poke, self.gate.close)

    async def _until_stopped(self, stages: Sequence[Stage]) -> FanoutError | None:
        async def cut_off() -> None:
            await self.gate.wind_down()
            nursery.cancel_scope.cancel()

        with ungrouped():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(cut_off)
                error = await self._through(stages)
                nursery.cancel_scope.cancel()
                return error
        return self.gate.interrupted

    async def _through(self, stages: Sequence[Stage]) -> FanoutError | None:
        """Returns why the run cannot go on, if it cannot."""
        for index, stage in enumerate(stages):
            await self.log.flush()
            self.funds.keep_for([s for s in self.job.stages[index + 1 :] if s.pending(self)])
            await self.funds.draw_for(stage)
            answer = self.log.answer
            try:
                await stage.run(self)
                if self.outbox and self._draw is not None:
                    await self._draw.keep_reserve()
                await self.outbox.submit()
            except Stopped as error:
                return error
            if isinstance(self.gate.stopped, JournalError):
                raise self.gate.stopped
            if stage is stages[-1] and self.gate.interrupted and self.log.answer is not answer:
                break  # the request came too late to leave anything undone
            if self.gate.stopped is not None or self.scheduler.waiting:
                return self.gate.stopped
        return None

    def _conclude(self, error: FanoutError | None) -> None:
        """Close the run, with the way to finish it if there is one."""
        log, unit, results = self.log, self.job.budget.unit, self.funds.results
        whole = error is None and tasks.all_trusted(log.journal, log.run)
        whole = whole and not any(stage.leaves_out(self) for stage in self.job.stages)
        owed = []
        for stage in self.job.stages:
            if (each := stage.owed(self, results)) is not None:
                owed.append(each)
                results = each.results
        way, draw, said = None, self._draw, [str(error)] if error else []
        account = None
        if owed or error is not None:
            needed = sum(each.money for each in owed)
            needed += sum(s.reserve(results) for s in self.job.stages if s.pending(self))
            # A run that was stopped is not short of money.
            more = 0 if self.gate.stopped else self.funds.lacking(needed)
            starved = max((each.money for each in owed if each.top_up), default=0)
            if draw is not None and (draw.met or (starved and draw.smaller)):
                account, starved = draw.account, 0
                said.append(draw.why_short())
            more = more or starved
            way = WayToFinish(
                add_budget=unit.exact(unit.round_up(more)) if more else None,
                retry_excluded=any(each.retry for each in owed),
                ran_into=error.limit if error else None,
                needed=needed,
                account=account,
                open_ended=self._is_open_ended(),
            )
        log.note("finish", "", way and way._asdict())
        self.retries.end()
        status = "complete" if whole and not owed else "partial"
        if status == "complete" and effects.in_doubt(log.journal, log.run):
            status = "waiting"
        failed = log.answer is None and account is None
        if failed and not said:
            said += self._first_failure()
        log.close("failed" if failed else status, "; ".join(said) or None)

    def _is_open_ended(self) -> bool:
        job, code = self.job, self.job.code
        plans = any(isinstance(stage, Planning) and stage.pending(self) for stage in job.stages)
        return plans or bool(job.tools or code.worker or code.merge or code.functions)

    def _first_failure(self) -> list[str]:
        """The likely cause of a run's having no answer, when nothing stopped it."""
        failed = [each for each in self.tasks.values() if each.verdict == Reason.FAILED]
        others = f" (and {counted(len(failed) - 1, 'other')})" * (len(failed) > 1)
        return [f"task {each.id}{others} failed: {each.note}" for each in failed[:1]]

    def _dispatch(self) -> Dispatch:
        job, gate, state = self.job, self.gate, None
        code, settings = job.code, job.settings
        if code.state is not None:
            state = SharedState(code.state, settings.participants, self.log, gate.waiters)
            for each in self.tasks.values():
                if each.verdict is not None:
                    state.retire(each.id)
        approvals = Approvals(
            gate, self.host, self.events, code.approve, writes=settings.approve_writes
        )
        tools = {tool.name: tool for tool in job.tools}
        return Dispatch(gate, self.host, tools, approvals, code.context, state, code.executor)
