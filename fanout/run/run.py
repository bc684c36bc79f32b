"""Driving a run: plan, fund, work, judge, merge.

A new run and a resumed one take this same path. The journal answers what has already happened.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import trio

from budgets import Ledger
from fanout.gate import Gate, Link, Route, Terms
from fanout.host import Host
from fanout.journal import RunLog, calls, effects, tasks
from fanout.records.entries import TRUSTED, Entry
from fanout.records.errors import Excluded, JournalError, Stopped
from fanout.records.events import Events
from fanout.run.attendant import Attendant
from fanout.run.desk import Desk
from fanout.run.estimates import stand_in
from fanout.run.funds import Funds
from fanout.run.job import Job
from fanout.run.kit import Kit
from fanout.run.merging import Merging
from fanout.run.planner import MOST_TASKS, plan_round
from fanout.run.reopening import needs_retry, reopen
from fanout.run.scheduler import Scheduler, funding_order
from fanout.run.sizes import Sizes
from fanout.tools import Approvals, Dispatch, SharedState
from fanout.workers import Crew
from merge import Reason

_LATER_ROUNDS = "further rounds of tasks"


class Run:
    """`links` lead to the workers' model and the coordinator's. `deadline` is on trio's clock.

    `concurrency` is as much of the job's as this process has room for.
    """

    def __init__(
        self,
        job: Job,
        kit: Kit,
        log: RunLog,
        links: tuple[Link, Link],
        host: Host,
        events: Events,
        *,
        concurrency: int,
        deadline: float = math.inf,
        retry_excluded: bool = False,
    ) -> None:
        self._job, self._kit, self._log, self._host, self._events = job, kit, log, host, events
        self._deadline = deadline
        self._pace = job.pace.model_copy(update={"concurrency": concurrency})
        self.entries = {entry.id: entry for entry in tasks.entries_of(log.journal, log.run)}
        for task in job.code.plan or ():  # the journal has the tasks, but not their code
            self.entries[task.id].task = task
        cut_off = effects.attempts_cut_off(log.journal, log.run) if retry_excluded else ()
        reopen(self.entries.values(), retry_excluded=retry_excluded, cut_off=cut_off)
        spent = calls.spent_by_run(log.journal, log.run)
        ledger = Ledger(job.budget.grant, settled=spent.settled, uncertain=spent.uncertain)
        self.funds = Funds(ledger, kit, Sizes.of(self.entries.values()))
        self._gate = Gate(log, ledger, job.budget.unit, events, self.funds.spare)
        self._slots = trio.Semaphore(concurrency)
        self._desk = Desk(
            self._route(job.coordinator, links[1]), job.settings, kit.coordination.cap
        )
        crew = self._crew(self._route(job.workers, links[0]))
        self._attendant = Attendant(self._gate, crew, self.funds, events, self.entries, deadline)
        self._waiting = False
        self._cut_short = False

    async def drive(self, *, only_plan: bool = False) -> None:
        """Go as far as possible, and leave the run's status in the journal whatever happens."""
        log, job = self._log, self._job
        log.open(job.settings, job.pace, job.budget)
        try:
            error = await self._plan_and_work(only_plan)
            if isinstance(self._gate.stopped, JournalError):
                raise self._gate.stopped
            if error is None and not (self._waiting or only_plan):
                self._events.emit("merging")
                merging = Merging(
                    job,
                    log,
                    self._host,
                    self._desk,
                    self._kit.coordination,
                    [*self.entries.values()],
                )
                with self.funds.coordination() as share:
                    error = await merging.run(share)
            await log.flush()
            status = "planned" if only_plan and error is None else self._status(error)
            log.note("finish", "", self._way_to_finish(error) if status in _UNFINISHED else None)
            log.close(status, error)
        except BaseException:
            log.close("interrupted")
            raise

    async def _plan_and_work(self, only_plan: bool) -> str | None:
        """Returns why the run cannot go on, if it cannot."""
        job, planned = self._job, self._log.notes("round")
        for round in range(job.rounds):
            if job.plans and str(round) not in planned:
                try:
                    if not await self._plan(round):
                        return None
                except (Excluded, Stopped) as error:
                    if round == 0 or isinstance(error, Stopped):
                        return f"planning failed: {error}"
                    self._cut_short = True
                    self._log.note("not_checked", _LATER_ROUNDS, f"planning failed: {error}")
                    return None
            elif planned.get(str(round)) == 0:
                return None
            if only_plan:
                return None
            if not planned.get(str(round + 1)):  # else this is a resume, and that round has begun
                await self._work(rounds_left=job.rounds - round)
            if self._gate.stopped is not None:
                return str(self._gate.stopped)
            if self._waiting:
                return None
        if job.settings.strategy == "react":
            self._log.note(
                "not_checked", _LATER_ROUNDS, f"the cap of {job.rounds} rounds was reached"
            )
        return None

    async def _plan(self, round: int) -> bool:
        """Add a round of tasks. False if the model says that there are no more."""
        job, costs, funds, log = self._job, self._kit.costs, self.funds, self._log
        self._events.emit("planning", round=round + 1)
        task = costs.of_task(stand_in(job))
        affordable = funds.spare() // (job.rounds - round) // max(task.expected, 1)
        funds.planning = 0
        with (
            funds.coordination(keep=funds.reserve(1) + task.need) as share,
            trio.CancelScope(deadline=self._deadline) as scope,
        ):
            written = await plan_round(
                *(self._desk, log, share, self.entries, self._kit.tools),
                most=max(min(affordable, MOST_TASKS), 1),
                room=self._kit.coordination.planning_room,
            )
        if scope.cancelled_caught:
            raise Excluded(Reason.TIMED_OUT, "the run's deadline passed")
        for new in written:
            entry = self.entries[new.id] = Entry(len(self.entries), new)
            log.plan(entry)
        log.note("round", str(round), len(written))
        log.note("not_checked", _LATER_ROUNDS, None)
        self._events.emit("planned", round=round + 1, tasks=[new.stored() for new in written])
        return bool(written)

    async def _work(self, rounds_left: int) -> None:
        log, funds, pace = self._log, self.funds, self._pace
        scheduler = Scheduler(
            self._gate,
            funds,
            concurrency=pace.concurrency,
            deadline=self._deadline,
            attend=self._attendant.attend,
            record=self._attendant.record,
        )
        order = funding_order([*self.entries.values()], self._job.settings.seed)
        scheduler.link([entry for entry in order if entry.verdict is None], self.entries)
        todo = [entry for entry in order if entry.verdict is None and entry.same_as is None]
        spent = {
            entry: calls.spent_by_worker(log.journal, log.run, entry.id, entry.attempt)
            for entry in todo
            if entry.share is not None
        }
        funds.planning = (rounds_left - 1) * self._kit.coordination.planning(later=True).need
        self._attendant.crew.route.health.wave = min(max(pace.concurrency, 3), max(len(todo), 2))
        self._events.emit(
            "working", tasks=len(self.entries), todo=sum(e.verdict is None for e in order)
        )
        await scheduler.run(funds.allot(todo, rounds=rounds_left, spent=spent))
        funds.planning = 0
        self._waiting = scheduler.unfinished > 0 and self._gate.stopped is None

    def _status(self, error: str | None) -> str:
        if self._waiting:
            return "waiting"
        if self._log.answer is None:
            return "failed"
        whole = all(entry.verdict == TRUSTED for entry in self.entries.values())
        return "complete" if whole and error is None and not self._cut_short else "partial"

    def _way_to_finish(self, error: str | None) -> Mapping[str, object] | None:
        entries = [entry for entry in self.entries.values() if entry.same_as is None]
        retry = any(map(needs_retry, entries))
        reopen(entries, retry_excluded=True)
        todo = [entry for entry in entries if entry.verdict is None]
        if not (todo or error or self._cut_short):
            return None
        more = 0
        if self._gate.stopped is None:  # then it is not money that is missing
            if self._cut_short:
                todo.append(stand_in(self._job))
                self.funds.planning = self._kit.coordination.planning(later=True).need
            paid = calls.cost_of_trusted(self._log.journal, self._log.run)
            done = [entry for entry in entries if entry.part and entry.id in paid]
            more = self.funds.to_finish(todo, done, sum(paid[entry.id] for entry in done))
        unit = self._job.budget.unit
        return {
            "add_budget": unit.exact(unit.round_up(more)) if more else None,
            "retry_excluded": retry,
        }

    def _route(self, terms: Terms, link: Link) -> Route:
        pace = self._pace
        return Route(self._gate, terms, link, pace, self._slots, wave=max(pace.concurrency, 3))

    def _crew(self, route: Route) -> Crew:
        code, settings, gate = self._job.code, self._job.settings, self._gate
        state = None
        if code.state is not None:
            state = SharedState(code.state, settings.participants, self._log, gate.lobby)
            for entry in self.entries.values():
                if entry.verdict is not None:
                    state.retire(entry.id)
        approvals = Approvals(
            gate, self._host, self._events, code.approve, writes=settings.approve_writes
        )
        tools = {tool.name: tool for tool in self._kit.tools}
        dispatch = Dispatch(gate, self._host, tools, approvals, code.context, state, code.executor)
        return Crew(self._kit.briefing, route, dispatch, code.worker, code.policy, code.check)


_UNFINISHED = ("partial", "failed")
