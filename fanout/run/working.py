"""The stage in which workers do tasks: one for each part of a document, or those of a plan."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING

from fanout.gate import Attempt, Terms
from fanout.journal import calls, effects, tasks
from fanout.records import tokens
from fanout.records.errors import InputError
from fanout.records.plan import Plan, Task, dependency_order
from fanout.records.spelling import option
from fanout.records.tasks import TRUSTED, WORK, TaskState
from fanout.run.corpus import load
from fanout.run.funds import Bid
from fanout.run.loads import Workload
from fanout.run.retries import needs_retry, reopen
from fanout.run.scheduler import Assignment
from fanout.run.stage import (
    BYTES_A_TOKEN,
    SHORT_REPLY,
    USUAL_REPLY,
    Cost,
    Forecast,
    Owed,
    Results,
    Stage,
    measure,
    whole_need,
)
from fanout.tools import every
from fanout.workers import Brief, Briefing, Worker
from fanout.workers.caller import bound, overhead
from fanout.workers.values import from_data
from merge import Reason, Source, Trusted, Verdict

if TYPE_CHECKING:
    from fanout.run.run import Run

_USUAL_TOOL_STEPS = 3
_UNWRITTEN_INPUT = 6000  # bytes that a share allows for each result that is not in yet
_ENOUGH_TO_GO_BY = 3


class Work(Stage):
    """Does the run's tasks of this `name`, on money that is to last for this many `rounds`.

    A `share` is the user's, in place of the one that would be worked out.
    """

    def __init__(
        self, briefing: Briefing, name: str = WORK, rounds: int = 1, share: int | None = None
    ) -> None:
        self.share = share
        self.name = name
        self.models = (briefing.terms,)
        self.briefing = briefing
        self.rounds = rounds
        stronger = briefing.terms.escalation
        self._stronger = briefing.on(stronger) if stronger else None
        self._observation = max((tool.limit for tool in briefing.tools), default=0) + 500
        self._tool_cost = max((tool.cost for tool in every(briefing.tools)), default=0)
        reader = Brief(Task("_", "_"), document=Source("_", ""))
        self._reader = self._opening(reader)
        self._part_reader = self._opening(replace(reader, part="part 1,000 of 1,000"))
        briefing.terms.require_room(briefing.room)

    async def run(self, run: Run) -> None:
        own = [each for each in run.tasks.values() if each.stage == self.name]
        await self._do_open_tasks(run)
        while await run.scheduler.escalate(self.briefing.terms, own):
            await self._do_open_tasks(run)

    def briefing_of(self, state: TaskState) -> Briefing:
        return self._stronger if state.escalated and self._stronger else self.briefing

    async def _do_open_tasks(self, run: Run) -> None:
        assignments = self._assignments(run)
        if assignments or self.name == WORK:
            left = sum(each.verdict is None for each in run.tasks.values())
            run.events.emit("working", tasks=len(run.tasks), todo=left, stage=self.name)
            peers = sum(not each.tasks[0].same_as for each in assignments) > 1
            labour = _Labour(self, run, self.briefing.terms, peers)
            await run.scheduler.run(labour, assignments, run.tasks, self.rounds)

    def todo(self, states: Sequence[TaskState]) -> list[TaskState]:
        return [s for s in states if s.stage == self.name and not (s.verdict or s.same_as)]

    def forecast(self, tasks: Sequence[TaskState], results: Results) -> Forecast:
        if not (todo := self.todo(tasks)):
            return Forecast(Cost(), results)
        costs = [self.cost(each) for each in todo]
        short = [self.cost(each, reply=SHORT_REPLY) for each in todo]
        least = min(each.need for each in short)
        if self.share is not None and self.share < least:
            show = self.briefing.terms.unit.show
            raise InputError(
                f"a share of {show(self.share)} cannot pay for one call; "
                f"give {option('share')} at least {show(self.briefing.terms.unit.round_up(least))}"
            )
        expected, worst = sum(e.expected for e in costs), sum(e.worst for e in costs)
        if self._stronger is not None:
            worst += sum(self.cost(replace(each, escalated=True)).worst for each in todo)
        total = Cost(least, expected, whole_need(short), worst)
        planned = [each.task for each in tasks if each.source is None]
        chain = Plan(planned).longest_chain() if planned else 1
        load = Workload.of(self.briefing.terms, costs, self.share, chain=chain)
        return Forecast(total, results.awaiting(len(costs)), loads=[load])

    def owed(self, run: Run, results: Results) -> Owed | None:
        """Documents are taken to cost, and to yield, twice what those that are done did.

        Other tasks are not alike enough for that, so they are taken at their need.
        """
        own = [s for s in run.tasks.values() if s.stage == self.name and s.same_as is None]
        starved = {each for each in own if _starved(run, each)}
        retry = any(needs_retry(each) for each in own if each not in starved)
        again = [replace(each) for each in own if each.verdict != TRUSTED]
        reopen(again, retry_excluded=True, topped_up=True)
        if not (todo := self.todo(again)):
            return None
        paid = calls.cost_of_trusted(run.log.journal, run.log.run)
        done = [each for each in own if each.part and each.id in paid]
        alike = [e for e in todo if e.part and not e.least] if len(done) >= _ENOUGH_TO_GO_BY else []
        costs = [self.bid(each).cost for each in set(todo) - set(alike)]
        others = [max(each.need, self.share or 0) for each in costs]
        money = sum(others) + max((each.ample - each.need for each in costs), default=0)
        if needs := [self.bid(each).cost.need for each in alike]:
            held = sum(self.bid(each).cost.need for each in done) or 1
            cost = sum(paid[each.id] for each in done)
            money += min(sum(needs), 2 * sum(needs) * cost // held + max(needs))
            size = (2 * results.tokens // len(done), 2 * results.bytes // len(done))
            results = results.plus(len(alike), *size)
        return Owed(
            money, results.awaiting(len(others) + bool(alike)), retry, bool(starved) and not retry
        )

    def bid(
        self, state: TaskState, known: Mapping[str, TaskState] = {}, reply: int | None = None
    ) -> Bid:
        cost = self.cost(state, known, reply)
        weight = max(cost.need, state.least, 1) if state.part else state.task.weight
        exact = weight if isinstance(weight, int) else Fraction(str(weight))
        return Bid.of(cost, state.least, exact, None if state.escalated else self.share)

    def cost(
        self, state: TaskState, known: Mapping[str, TaskState] = {}, reply: int | None = None
    ) -> Cost:
        """`known` may have the results that it is shown. A `reply` lowers its output cap."""
        task, briefing = state.task, self.briefing_of(state)
        terms = briefing.terms
        if state.part is not None:
            count, size = self._part_reader if state.part.of > 1 else self._reader
            count += state.part.tokens
            # The margin covers its name, and the escapes that keep a document inside its fence.
            size += state.part.bytes * 101 // 100 + 6 * len(state.id)
        else:
            count, size = self._opening(Brief(task))
            count += len(task.depends_on) * USUAL_REPLY
            guess = max(
                min(_UNWRITTEN_INPUT, 2 * briefing.room // (len(task.depends_on) or 1)), 100
            )
            for name in task.depends_on:
                written = known[name].bytes if name in known else 0
                size += max(guess, min(written, briefing.room * BYTES_A_TOKEN)) + 200 + len(name)
        cap = briefing.cap if reply is None else terms.lowered(briefing.cap, reply)
        first = terms.price.worst(size, cap)
        if not briefing.specs(task):
            return Cost(first, terms.usual(count, USUAL_REPLY), first, first, 1, count, USUAL_REPLY)
        growth, steps = self._observation + cap * BYTES_A_TOKEN, max(briefing.settings.max_steps, 2)
        worst = [
            terms.price.worst(size + step * growth, cap) + self._tool_cost * (step > 0)
            for step in range(steps)
        ]
        counts = [count + step * self._observation // 8 for step in range(steps)]
        usual = [terms.usual(each, USUAL_REPLY) for each in counts]
        # A later call is held at the provider's count of the one before, plus what is new.
        need, expected = sum(worst[:2]), sum(usual[:_USUAL_TOOL_STEPS]) + self._tool_cost
        ample = min(need + 2 * sum(usual[1:]) + self._tool_cost * (steps - 2), sum(worst))
        taken = counts[:_USUAL_TOOL_STEPS]
        return Cost(
            need, expected, ample, sum(worst), len(taken), sum(taken), len(taken) * USUAL_REPLY
        )

    def _opening(self, brief: Brief) -> tuple[int, int]:
        """A realistic count and a bound of a worker's first request."""
        briefing, items = self.briefing, brief.task.checklist
        messages, fixed = briefing.opening(brief), overhead(briefing.specs(brief.task))
        if isinstance(items, Plan):
            fixed += 2 * tokens.bound(items.render()) + len(briefing.prompts.checklist)
        count = sum(tokens.estimate(message.text) for message in messages) + fixed // 5
        return count, bound(messages) + fixed + len(briefing.prompts.last_step)

    def _assignments(self, run: Run) -> list[Assignment]:
        """By dependency; and whole files shuffled, so that a partial answer is a fair sample."""
        own = [each for each in run.tasks.values() if each.stage == self.name]
        planned = dependency_order([each.task for each in own if each.source is None])
        files: dict[str, list[TaskState]] = {}
        for each in own:
            if each.source is not None:
                files.setdefault(each.source, []).append(each)
        order = list(files.values())
        random.Random(run.job.settings.seed).shuffle(order)
        # Where no file could be paid for whole, it is better to read some parts than none.
        whole = any(
            run.funds.could_have(
                whole_need([self.cost(s, reply=SHORT_REPLY) for s in todo]), len(todo)
            )
            for todo in map(self.todo, order)
            if todo
        )
        assignments = []
        for states in (*([run.tasks[task.id]] for task in planned), *order):
            parts = [Assignment(state.id, (state,)) for state in states if state.verdict is None]
            unread = [a for a in parts if not (a.tasks[0].same_as or a.tasks[0].under_way)]
            if whole and len(unread) > 1:
                parts[parts.index(unread[0])] = replace(unread[0], rest=unread[1:])
            assignments += parts
        return assignments


@dataclass(slots=True)
class _Labour:
    stage: Work
    run: Run
    terms: Terms
    peers: bool

    def bid(self, assignment: Assignment, reply: int | None = None) -> Bid:
        state, code = assignment.tasks[0], self.run.job.code
        bid = self.stage.bid(state, self.run.tasks, reply)
        if reply is None or not state.part or code.tools or code.worker or code.check:
            return bid
        return replace(bid, slack=max(bid.cost.need - 3 * bid.cost.expected, 0))

    def size(self, trusted: Trusted) -> tuple[int, int]:
        return measure(trusted)

    async def work(self, assignment: Assignment, attempt: Attempt) -> Sequence[Verdict]:
        run, code = self.run, self.run.job.code
        briefing = self.stage.briefing_of(assignment.tasks[0])
        worker = Worker(
            briefing,
            run.workers_caller(briefing.terms, attempt),
            run.dispatch,
            function=code.worker,
            policy=code.policy,
            check=code.check,
        )
        return [await worker.work(await self._brief(assignment.tasks[0]), run.deadline)]

    async def _brief(self, state: TaskState) -> Brief:
        log, task, part = self.run.log, state.task, state.part
        document, header = (
            load(log.journal, state.source or state.id, part) if part else (None, None)
        )
        which, inputs = part.which if part else "", []
        if task.depends_on:
            await log.flush()
        for other in (self.run.tasks[name] for name in task.depends_on):
            trusted = tasks.trusted(log.journal, log.run, other.position)
            assert trusted is not None
            inputs.append(with_type(trusted, other.task.output_type))
        earlier: tuple[str, ...] = ()
        if state.attempt > 1:
            earlier = effects.had_by(log.journal, log.run, task.id, up_to_attempt=state.attempt - 1)
        return Brief(
            task, state.finding_prefix, document, which, inputs, earlier, header, self.peers
        )


def _starved(run: Run, state: TaskState) -> bool:
    """Whether it could not pay for its next call. One that was billed too much needs a retry."""
    if state.verdict != Reason.OVER_BUDGET:
        return False
    spent = calls.spent_by_worker(run.log.journal, run.log.run, state.id, state.attempt)
    return spent.settled <= (state.share or 0)


def with_type(trusted: Trusted, output_type: object) -> Trusted:
    """A result from the journal, with its value as the task's own type again."""
    if output_type is None:
        return trusted
    value = from_data(trusted.result.value, output_type)
    return Trusted(trusted.task, replace(trusted.result, value=value))
