"""The worker's loop: each step either answers or calls tools."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fanout.documents import split
from fanout.records import tokens
from fanout.records.errors import ContextFull, Excluded
from fanout.records.messages import Message, ToolCall
from fanout.records.plan import Check, Plan
from fanout.records.text import counted
from fanout.tools import Dispatch, Observation, complaint_of
from fanout.workers.briefing import Assignment, Briefing
from fanout.workers.checklist import Checklist, tick
from fanout.workers.history import History
from fanout.workers.policies import Policy, as_message
from fanout.workers.prompts import fill
from fanout.workers.recovery import Caller
from fanout.workers.repeats import Repeats
from fanout.workers.review import Complaint, combine, read_answer, rejection
from fanout.workers.trail import Trail
from merge import Reason, Result, Source

_SHORTENED = 400  # characters that are left of each observation when the context is full
_HALVINGS = 5


@dataclass(frozen=True, slots=True)
class Worker:
    """One attempt at one task. `check` is the run's, which every task must pass beside its own."""

    briefing: Briefing
    caller: Caller
    dispatch: Dispatch
    trail: Trail
    policy: Policy | None = None
    check: Check | None = None

    async def run(self, assignment: Assignment, halvings: int = _HALVINGS) -> Result:
        """Do the task, in halves if its document turns out not to fit. Raises `Excluded`."""
        conversation = _Conversation(self, assignment)
        try:
            return await conversation.run()
        except ContextFull as full:
            halves = _halves(assignment.document)
            if not halvings or len(halves) < 2 or conversation.used_tools:
                raise
            # A refusal costs nothing, so it can be met again. A cut reply was paid for.
            halvings = 0 if full.reason is Reason.TRUNCATED else halvings - 1
        results = [await self.run(replace(assignment, document=h), halvings) for h in halves]
        return combine(results, assignment.prefix)

    async def complaint_of(self, name: str, check: Check, result: Result) -> str | None:
        return await complaint_of(self.dispatch, self.caller.account, name, check, result)

    async def failed_check(self, assignment: Assignment, result: Result) -> str | None:
        """Items that nobody ticked, as under a user's own worker, must pass their checks now."""
        for item in assignment.task.checklist:
            unproven = None if item.id in self.trail.ticked else item.check
            if unproven and (why := await self.complaint_of(item.id, unproven, result)):
                return f"checklist item {item.id} is open: {why}"
        for name, check in (("task", assignment.task.check), ("run", self.check)):
            if check is not None and (why := await self.complaint_of(name, check, result)):
                return why
        return None


class _Conversation:
    def __init__(self, worker: Worker, assignment: Assignment) -> None:
        briefing, items = worker.briefing, assignment.task.checklist
        self._worker = worker
        self._assignment = assignment
        self._prompts = briefing.prompts
        self._history = History(briefing.opening(assignment), briefing.tools(assignment.task))
        self._checklist = Checklist(items, worker.complaint_of) if isinstance(items, Plan) else None
        self._repeats = Repeats()
        self._shown: dict[int, tuple[ToolCall, Observation]] = {}

    @property
    def used_tools(self) -> bool:
        return bool(self._shown)

    async def run(self) -> Result:
        most = steps_left = self._worker.briefing.settings.max_steps
        complaints: list[Complaint] = []
        said = None
        for step in itertools.count():
            try:
                message = await self._next_turn(step, last=steps_left == 1)
            except Excluded as error:
                error.output = error.output or said
                if error.reason is Reason.OVER_BUDGET and len(complaints) > 1:
                    raise Excluded(complaints[-1].reason, complaints[-1].note, said) from None
                raise
            self._history.messages.append(message)
            said, steps_left = message.text or said, steps_left - 1
            if message.calls:
                ticks_only = all(self._is_tick(call) for call in message.calls)
                if not (steps_left or ticks_only):
                    break  # no step is left to read what they would return
                observations = await self._act(message.calls, step)
                steps_left += ticks_only and all(each.ok for each in observations)
                if not steps_left:
                    break
                continue
            outcome = await self._review(message.text)
            if isinstance(outcome, Result):
                return outcome
            if not steps_left or outcome.is_final(complaints):
                raise Excluded(outcome.reason, outcome.note, message.text)
            complaints.append(outcome)
            self._history.messages.append(Message("user", outcome.told))
        raise Excluded(Reason.STEP_CAP, f"it was not done after {counted(most, 'step')}", said)

    async def _next_turn(self, step: int, *, last: bool) -> Message:
        worker, history = self._worker, self._history
        reminders = [self._checklist.restate(self._prompts)] if self._checklist else []
        if last and history.tools:
            reminders.append(self._prompts.last_step)
        tail = "\n\n".join(reminders)
        if worker.policy is not None:
            extra = [Message("user", tail)] if tail else []
            messages = (*history.messages, *extra)
            return as_message(await worker.dispatch.host.call(worker.policy, messages), step)
        try:
            return await worker.caller.complete(history, worker.briefing.cap, tail=tail)
        except ContextFull:
            if not self._shorten():
                raise
        return await worker.caller.complete(history, worker.briefing.cap, tail=tail)

    def _shorten(self) -> bool:
        """Cut down what tools said, the newest least. False if that would change nothing."""
        changed = False
        for index, (call, observation) in self._shown.items():
            before = self._history.messages[index]
            newest = index == max(self._shown)
            limit = len(before.text) // 2 if newest else _SHORTENED
            if len(observation.render(limit)) < len(before.text):
                text = self._worker.trail.show(call, observation, limit)
                self._history.replace(index, replace(before, text=text))
                changed = True
        return changed

    async def _act(self, calls: Sequence[ToolCall], step: int) -> list[Observation]:
        worker, dispatch = self._worker, self._worker.dispatch
        if self._checklist:  # never dispatched, but listed to a model that mistakes a name
            dispatch = replace(dispatch, tools={**dispatch.tools, tick.name: tick})
        new = {
            index: call
            for index, call in enumerate(calls)
            if not self._is_tick(call)
            and self._repeats.admit(call, step, only_reads=dispatch.only_reads(call))
        }
        seen = await dispatch.call_all(worker.caller.account, list(new.values()))
        observed = dict(zip(new, seen, strict=True))
        for index, call in enumerate(calls):
            if index in new:
                self._repeats.observed(call, observed[index])
                worker.trail.add(call, observed[index])
            elif self._checklist and self._is_tick(call):
                observed[index] = await self._checklist.tick(call)
            else:
                observed[index] = Observation.failed(call.name, self._prompts.repeated)
            limit = dispatch.tools.get(call.name, tick).limit
            text = worker.trail.show(call, observed[index], limit)
            self._shown[len(self._history.messages)] = call, observed[index]
            self._history.messages.append(Message("tool", text, call_id=call.id))
        return list(observed.values())

    async def _review(self, text: str) -> Result | Complaint:
        worker = self._worker
        if self._checklist and (items := ", ".join(self._checklist.open)):
            told = fill(self._prompts.open_items, items=items)
            return Complaint(Reason.CHECK_FAILED, f"its checklist has open items: {items}", told)
        worker.trail.ticked.update(item.id for item in self._assignment.task.checklist)
        outcome = read_answer(worker.briefing, self._assignment, worker.trail, text)
        if isinstance(outcome, Complaint):
            return outcome
        why = await worker.failed_check(self._assignment, outcome)
        return rejection(worker.briefing, why) if why else outcome

    def _is_tick(self, call: ToolCall) -> bool:
        return self._checklist is not None and call.name == tick.name


def _halves(document: Source | None) -> list[Source]:
    if document is None:
        return []
    text = document.text
    return [
        replace(
            document,
            text=text[start:end],
            offset=document.offset + start,
            line=document.line + text.count("\n", 0, start),
        )
        for start, end in split(text, max(tokens.estimate(text) * 6 // 10, 32))
    ]
