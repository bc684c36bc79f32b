"""Running workers: funded in one fixed order, and started when what they wait for is trusted."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import trio

from budgets import Share
from budgets.division import apportion
from fanout.gate import Attempt, Gate, Terms
from fanout.gate.calls import SMALLEST_WAVE
from fanout.host import ungrouped
from fanout.journal import calls, effects
from fanout.journal.calls import Spent
from fanout.records.errors import JournalError, Stopped, Waiting
from fanout.records.events import Events
from fanout.records.tasks import TRUSTED, TaskState
from fanout.run.funds import Bid, Funds
from fanout.run.stage import whole_need
from fanout.tools import SharedState
from merge import Reason, Result, Trusted, Untrusted, Verdict

_BAD_REPLIES = (Reason.UNGROUNDED, Reason.CHECK_FAILED, Reason.EMPTY, Reason.REPEATING)


@dataclass(frozen=True, slots=True, eq=False)
class Assignment:
    """The task, or the several, of one worker. Its calls are booked under `name`.

    The first part of a file has the `rest`: a file is begun only if all of it looks affordable.
    """

    name: str
    tasks: Sequence[TaskState]
    rest: Sequence[Assignment] = ()


class Labour(Protocol):
    """What a stage tells the scheduler of its assignments.

    One whose tasks are `escalated` is bid for and done on the escalation's terms.
    """

    terms: Terms

    def bid(self, assignment: Assignment, reply: int | None = None) -> Bid:
        """With a `reply`, the output cap is lowered to that many tokens."""

    def size(self, trusted: Trusted) -> tuple[int, int]:
        """The tokens and bytes that a result gives a merge to read."""

    async def work(self, assignment: Assignment, attempt: Attempt) -> Sequence[Verdict]:
        """A verdict for each task. It raises only to halt."""


class _Queued(NamedTuple):
    assignment: Assignment
    amount: int
    spent: Spent


class Scheduler:
    """All of its decisions are made in `_advance`, between awaits.

    `waiting` counts the workers that ended with no verdict, to go on when the run is resumed.
    """

    def __init__(
        self,
        gate: Gate,
        funds: Funds,
        events: Events,
        state: SharedState | None,
        concurrency: int,
        deadline: float,
    ) -> None:
        self.waiting = 0
        self._gate = gate
        self._funds = funds
        self._events = events
        self._state = state
        self._concurrency = concurrency
        self._deadline = deadline
        self._queue: deque[_Queued] = deque()
        self._run_out = False
        self._drawing = False
        self._funded: dict[Assignment, Share] = {}
        self._ready: deque[Assignment] = deque()
        self._unmet: dict[Assignment, int] = {}
        self._dependants: dict[str, list[Assignment]] = {}
        self._for_copies: dict[str, Result] = {}
        self._running = 0
        self._widest = 0

    async def run(
        self,
        labour: Labour,
        assignments: Sequence[Assignment],
        known: Mapping[str, TaskState],
        rounds: int = 1,
    ) -> None:
        """Return when every task has a verdict, or what is left cannot go on.

        `known` has the tasks that these wait for. The money is to last for this many `rounds`.
        """
        self._link(assignments, known)
        todo = [each for each in assignments if _is_open(each) and not each.tasks[0].same_as]
        todo.sort(key=lambda each: not each.tasks[0].under_way)  # what is paid for replays first
        bids = [self._bid(labour, each) for each in todo]
        amounts = self._funds.allot(bids, rounds)
        self._queue = deque(map(_Queued, todo, amounts, (bid.spent for bid in bids)))
        self._run_out = False
        del bids, amounts
        wave = min(max(self._concurrency, SMALLEST_WAVE), max(len(todo), 2))
        with ungrouped():
            async with trio.open_nursery() as nursery:
                while self._advance(labour, wave, nursery):
                    await self._gate.waiters.changed()
        self._gate.expect(math.inf)

    async def escalate(self, terms: Terms, states: Sequence[TaskState]) -> bool:
        """After a `run`, reopen the tasks with a bad reply and no effect, for the stronger model.

        Those that waited for them are reopened too. True if there are any, for another `run`.
        """
        log, late = self._gate.log, trio.current_time() >= self._deadline
        if terms.escalation is None or self.waiting or self._gate.stopped or late:
            return False
        await log.flush()
        bad = [
            each
            for each in states
            if each.verdict in _BAD_REPLIES
            and each.share is not None  # a copy has none
            and not each.escalated
            and not effects.had_by(log.journal, log.run, each.id, up_to_attempt=each.attempt)
            and not calls.made_by_own_agent(log.journal, log.run, each.id)
        ]
        for each in bad:
            each.escalate()
        for each in states if bad else ():
            if each.verdict == Reason.BLOCKED or (each.same_as and each.verdict != TRUSTED):
                each.reopen()
        return bool(bad)

    def _link(self, assignments: Sequence[Assignment], known: Mapping[str, TaskState]) -> None:
        """Tie these to the tasks that they wait for, and pass on the verdicts already given."""
        for each in assignments:
            for name in each.tasks[0].waits_for:
                self._dependants.setdefault(name, []).append(each)
                self._unmet[each] = self._unmet.get(each, 0) + 1
        self._pass_on([known[name] for name in self._dependants if known[name].verdict])

    def _bid(self, labour: Labour, assignment: Assignment) -> Bid:
        """A worker that was under way keeps what is left of its share."""
        first, log, bid = assignment.tasks[0], self._gate.log, labour.bid(assignment)
        if first.share is None:
            return bid
        spent = calls.spent_by_worker(log.journal, log.run, assignment.name, first.attempt)
        left = max(first.share - spent.total, 0)
        return replace(bid, spent=spent, fixed=left if first.under_way else bid.fixed)

    def _advance(self, labour: Labour, wave: int, nursery: trio.Nursery) -> bool:
        gate, waiters = self._gate, self._gate.waiters
        if gate.stopped is not None and self._state is not None:
            self._state.suspend()  # the holder of the turn may not have started
        waiters.admit()
        self._drawing = False
        while gate.stopped is None and self._running - len(waiters) < self._concurrency:
            if self._ready:
                self._start(labour, self._ready.popleft(), nursery)
            elif waiters.wants_money or not self._fund_next(labour):
                if self._queue:  # or an outage would eat the budget before it showed
                    wave = min(wave, max(self._widest, SMALLEST_WAVE))
                break
        gate.expect(wave)
        if self._running and self._running == len(waiters) and not self._drawing:
            waiters.turn_away()
        return self._running > 0 or self._drawing

    def _fund_next(self, labour: Labour) -> bool:
        """Settle the head of the queue. False if it has to wait, or there is none.

        While money may still be handed back, a worker waits for its whole share. After that it
        takes what there is, if that is enough. So timing decides when it starts, not whether.
        """
        if not self._queue:
            return False
        assignment, amount, spent = self._queue[0]
        if _is_open(assignment) and not self._too_late(assignment):
            funds, count = self._funds, 1 + len(assignment.rest)
            whole = max(amount, self._least(labour, assignment)) if assignment.rest else amount
            if not self._run_out and funds.has(whole, count):
                self._fund(assignment, amount, spent)
            elif self._draws_for(labour, assignment, whole) or self._running or self.waiting:
                return False
            elif not self._run_out and funds.has(self._least(labour, assignment), count):
                self._fund(assignment, min(amount, funds.spare(1)), spent)
            elif last := self._for_the_last(labour, assignment):
                self._fund(assignment, min(amount, last), spent)
            else:
                self._refuse(labour, assignment)
        self._queue.popleft()
        return True

    def _draws_for(self, labour: Labour, assignment: Assignment, amount: int) -> bool:
        """Whether the run's account may yet give it, in which case it has been asked."""
        if self._funds.on_account and not self._run_out:
            least, idle = self._least(labour, assignment), self._running == len(self._gate.waiters)
            results = 1 + len(assignment.rest)
            self._drawing = self._funds.ask(amount, min(least, amount), results, idle=idle)
        return self._drawing

    def _least(self, labour: Labour, assignment: Assignment) -> int:
        """With short replies. A file's parts can wait for each other's holds."""
        if assignment.tasks[0].under_way:
            return 0
        reply = self._funds.results.reply
        costs = [labour.bid(each, reply).cost for each in (assignment, *assignment.rest)]
        return whole_need(costs)

    def _for_the_last(self, labour: Labour, assignment: Assignment) -> int:
        """To make the job whole, it is worth the risk of a lost call that leaves it unmerged."""
        if len(self._queue) > 1 or self._run_out:
            return 0
        bid = labour.bid(assignment, self._funds.results.reply)
        return bid.cost.need if self._funds.borrowable(bid.slack) >= bid.cost.need else 0

    def _fund(self, assignment: Assignment, amount: int, spent: Spent) -> None:
        first = assignment.tasks[0]
        old_limit = first.share if first.under_way else None
        self._funded[assignment] = self._funds.open(amount, spent, old_limit)
        if not self._unmet.get(assignment):
            self._ready.append(assignment)

    def _refuse(self, labour: Labour, assignment: Assignment) -> None:
        """To pass over a long file for a shorter one would make the sample unfair.

        So after one file, all are refused, unless no part of the budget could have paid for it.
        """
        note, file = self._funds.ran_out, [assignment, *assignment.rest]
        if assignment.tasks[0].source is not None and not self._run_out:
            if self._funds.could_have(self._least(labour, assignment), len(file)):
                self._run_out = True
            else:
                note = self._funds.set_aside("its file")
        for each in filter(_is_open, file):
            self._pass_on(self._exclude(each, Reason.UNFUNDED, note))

    def _too_late(self, assignment: Assignment) -> bool:
        late = trio.current_time() >= self._deadline
        if late:
            note = "the run's deadline passed before it started"
            self._pass_on(self._exclude(assignment, Reason.TIMED_OUT, note))
        return late

    def _start(self, labour: Labour, assignment: Assignment, nursery: trio.Nursery) -> None:
        if self._too_late(assignment):
            return
        first, share = assignment.tasks[0], self._funded[assignment]
        new = first.share is None
        if new and first.task.depends_on:
            need = labour.bid(assignment).cost.need
            share = self._funded[assignment] = self._funds.enlarged(share, need)
        model = labour.terms.for_attempt(escalated=first.escalated).endpoint.name
        for state in assignment.tasks:
            state.start(share.limit, model, assignment.name)
            self._gate.log.start(state)
            self._events.emit("task_started", task=state.id, attempt=state.attempt)
        attempt = self._gate.attempt(
            first.stage, assignment.name, first.attempt, share, worker=True, new=new
        )
        self._running += 1
        self._widest = max(self._widest, self._running)
        nursery.start_soon(self._work, labour, assignment, attempt)

    async def _work(self, labour: Labour, assignment: Assignment, attempt: Attempt) -> None:
        try:
            verdicts = await labour.work(assignment, attempt)
        except (Waiting, Stopped, JournalError) as halt:
            self.waiting += 1  # it keeps its share, for when it goes on
            if isinstance(halt, Waiting):
                for state in assignment.tasks:
                    self._events.emit("task_waiting", task=state.id)
            else:
                self._gate.stop(attempt, halt)
            if self._state is not None:
                self._state.suspend()
        else:
            if unasked := attempt.unasked():
                self._gate.log.note(
                    "warning",
                    f"task {assignment.name} went another way than before it was resumed: it never "
                    f"asked again for its step '{unasked[0]}', so its code or inputs differ",
                )
            for state in assignment.tasks:
                state.credit(attempt.model)
            if assignment.tasks[0].pack is not None:
                weights = [state.part.tokens + 1 if state.part else 1 for state in assignment.tasks]
                for state, part in zip(
                    assignment.tasks, apportion(attempt.share.cost, weights), strict=True
                ):
                    state.charge(part)
            self._pass_on(self._judge(assignment, verdicts, labour.size))
        self._running -= 1
        self._gate.waiters.poke()

    def _exclude(self, assignment: Assignment, reason: Reason, note: str) -> list[TaskState]:
        if assignment.tasks[0].before is None:
            verdicts = [Untrusted(each.id, reason, note) for each in assignment.tasks]
            return self._judge(assignment, verdicts)
        self._hand_back(assignment)
        self._gate.log.note("warning", f"a bad reply went without its second attempt: {note}")
        for state in assignment.tasks:
            state.stand()
        return list(assignment.tasks)

    def _hand_back(self, assignment: Assignment) -> None:
        if (share := self._funded.pop(assignment, None)) is not None:
            self._funds.close(share)

    def _judge(
        self,
        assignment: Assignment,
        verdicts: Sequence[Verdict],
        size: Callable[[Trusted], tuple[int, int]] = lambda _: (0, 0),
    ) -> list[TaskState]:
        self._hand_back(assignment)
        for state, verdict in zip(assignment.tasks, verdicts, strict=True):
            if isinstance(verdict, Trusted):
                state.trust(*size(verdict))
                self._funds.add_result(state.tokens, state.bytes)
            else:
                state.end(verdict.reason, verdict.note)
            result = verdict.result if isinstance(verdict, Trusted) else None
            if result and self._events.content and state.id in self._dependants:
                self._for_copies[state.id] = result
            self._record(state, verdict, result)
        return list(assignment.tasks)

    def _pass_on(self, judged: list[TaskState]) -> None:
        while judged:
            state = judged.pop()
            result = self._for_copies.pop(state.id, None)
            for dependant in filter(_is_open, self._dependants.pop(state.id, ())):
                if (copy := dependant.tasks[0]).same_as is not None:
                    copy.follow(state)
                    self._record(copy, None, result)
                elif state.verdict != TRUSTED:
                    note = f"it depends on {state.id}, which is {state.verdict}"
                    judged += self._exclude(dependant, Reason.BLOCKED, note)
                else:
                    self._unmet[dependant] -= 1
                    if not self._unmet[dependant] and dependant in self._funded:
                        self._ready.append(dependant)

    def _record(self, state: TaskState, verdict: Verdict | None, result: Result | None) -> None:
        self._gate.log.judge(state, verdict)
        if self._state is not None:
            self._state.retire(state.id)
        if self._events:
            trusted = state.verdict == TRUSTED
            reason = None if trusted else Reason(str(state.verdict))
            told: dict[str, Any] = {"trusted": trusted, "reason": reason, "note": state.note}
            if self._events.content:
                told |= {"result": result and result.text, "value": result and result.value}
            self._events.emit("task_finished", task=state.id, **told)


def _is_open(assignment: Assignment) -> bool:
    return assignment.tasks[0].verdict is None
