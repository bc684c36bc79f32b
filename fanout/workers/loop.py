"""The built-in worker's loop: each step either answers or calls tools."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from fanout.records.errors import ContextFull, Excluded
from fanout.records.messages import Message, ToolCall
from fanout.records.plan import Check, Plan, Task
from fanout.records.text import counted
from fanout.tools import Dispatch, Observation, call_name, canonical, complaint_of
from fanout.workers.briefing import Brief, Briefing, tick
from fanout.workers.caller import Caller
from fanout.workers.fields import misquoted
from fanout.workers.policies import Policy, as_message
from fanout.workers.prompts import Prompts, fill
from fanout.workers.review import Complaint, Evidence, read_answer, rejection
from merge import Reason, Result

_SHORTENED = 400  # characters that are left of each observation when the context is full


class Conversation:
    """One fresh history, from its opening to a result that has passed `failed_check`."""

    def __init__(
        self,
        briefing: Briefing,
        brief: Brief,
        caller: Caller,
        dispatch: Dispatch,
        evidence: Evidence,
        policy: Policy | None,
        failed_check: Callable[[Task, Result], Awaitable[str | None]],
    ) -> None:
        self._briefing = briefing
        self._brief = brief
        self._caller = caller
        self._dispatch = dispatch
        self._evidence = evidence
        self._policy = policy
        self._failed_check = failed_check
        self._prompts = briefing.prompts
        self._history = briefing.history(brief)
        items = brief.task.checklist
        self._checklist = _Checklist(items, self._complaint_of) if isinstance(items, Plan) else None
        self._repeats = _Repeats()
        self._but_for_quotes: Result | None = None  # it stands, unless a better one comes
        self._shown: dict[int, tuple[ToolCall, Observation]] = {}

    @property
    def used_tools(self) -> bool:
        return bool(self._shown)

    async def run(self) -> Result:
        try:
            return await self._until_answered()
        except Excluded:
            if self._but_for_quotes is None:
                raise
            return self._but_for_quotes

    async def _until_answered(self) -> Result:
        most = steps_left = self._briefing.settings.max_steps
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
            self._caller.client.turns.taken(step, went_on=bool(message.calls))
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
            outcome = await self._review(message.text, complaints)
            if isinstance(outcome, Result):
                return outcome
            if not steps_left or outcome.is_final(complaints):
                raise Excluded(outcome.reason, outcome.note, message.text)
            complaints.append(outcome)
            self._history.messages.append(Message("user", outcome.told))
        raise Excluded(Reason.STEP_CAP, f"it was not done after {counted(most, 'step')}", said)

    async def _next_turn(self, step: int, *, last: bool) -> Message:
        history, cap = self._history, self._briefing.cap
        reminders = [self._checklist.restate(self._prompts)] if self._checklist else []
        if last and history.tools:
            reminders.append(self._prompts.last_step)
        # A document may be answered at once, and a write to the cache pays only if it is read.
        may_go_on = history.tools and not last and (self.used_tools or self._brief.document is None)
        if may_go_on and self._caller.client.turns.worth_writing(step):
            history.will_be_read_again()
        tail = "\n\n".join(reminders)
        if self._policy is not None:
            extra = [Message("user", tail)] if tail else []
            messages = (*history.messages, *extra)
            return as_message(await self._dispatch.host.call(self._policy, messages), step)
        try:
            return await self._caller.complete(history, cap, tail=tail)
        except ContextFull:
            if not self._shorten():
                raise
        return await self._caller.complete(history, cap, tail=tail)

    def _shorten(self) -> bool:
        """Cut down what tools said, the newest least. False if that would change nothing."""
        changed = False
        for index, (call, observation) in self._shown.items():
            before = self._history.messages[index]
            newest = index == max(self._shown)
            limit = len(before.text) // 2 if newest else _SHORTENED
            if len(observation.render(limit)) < len(before.text):
                text = self._evidence.show(call, observation, limit)
                self._history.replace(index, replace(before, text=text))
                changed = True
        return changed

    async def _act(self, calls: Sequence[ToolCall], step: int) -> list[Observation]:
        dispatch = self._dispatch
        if self._checklist:  # never dispatched, but listed to a model that mistakes a name
            dispatch = replace(dispatch, tools={**dispatch.tools, tick.name: tick})
        new = {
            index: call
            for index, call in enumerate(calls)
            if not self._is_tick(call)
            and self._repeats.admit(call, step, only_reads=dispatch.only_reads(call))
        }
        seen = await dispatch.call_all(self._caller.attempt, list(new.values()))
        observed = dict(zip(new, seen, strict=True))
        for index, call in enumerate(calls):
            if index in new:
                self._repeats.observed(call, observed[index])
                self._evidence.add(call, observed[index])
            elif self._checklist and self._is_tick(call):
                observed[index] = await self._checklist.tick(call)
            else:
                observed[index] = Observation.failed(call.name, self._prompts.repeated)
            limit = dispatch.tools.get(call.name, tick).limit
            text = self._evidence.show(call, observed[index], limit)
            self._shown[len(self._history.messages)] = call, observed[index]
            self._history.messages.append(Message("tool", text, call_id=call.id))
        return list(observed.values())

    async def _review(self, text: str, earlier: Sequence[Complaint]) -> Result | Complaint:
        if self._checklist and (items := ", ".join(self._checklist.open)):
            told = fill(self._prompts.open_items, items=items)
            return Complaint(Reason.CHECK_FAILED, f"its checklist has open items: {items}", told)
        self._evidence.ticked.update(item.id for item in self._brief.task.checklist)
        outcome = read_answer(self._briefing, self._brief, self._evidence, text, earlier)
        if isinstance(outcome, Complaint):
            return outcome
        if why := await self._failed_check(self._brief.task, outcome):
            return rejection(self._briefing, why)
        if why := misquoted(outcome):
            self._but_for_quotes = outcome
            return rejection(self._briefing, why, "cells")
        return outcome

    async def _complaint_of(self, name: str, check: Check, result: Result) -> str | None:
        return await complaint_of(self._dispatch, self._caller.attempt, name, check, result)

    def _is_tick(self, call: ToolCall) -> bool:
        return self._checklist is not None and call.name == tick.name


class _Checklist:
    """The model ticks items off, and code decides whether a tick stands."""

    def __init__(
        self, items: Plan, complaint_of: Callable[[str, Check, Result], Awaitable[str | None]]
    ) -> None:
        self._items = items
        self._complaint_of = complaint_of
        self._done: set[str] = set()

    @property
    def open(self) -> list[str]:
        return [item.id for item in self._items.remaining(self._done)]

    def restate(self, prompts: Prompts) -> str:
        ready = self._items.ready(self._done)
        upcoming = f"Next: {ready[0].id}: {ready[0].what}" if ready else "All are done."
        return fill(prompts.checklist, items=self._items.render(self._done), next=upcoming)

    async def tick(self, call: ToolCall) -> Observation:
        try:
            arguments = tick.bind(call.arguments)
        except ValueError as error:
            return _refusal(f"Its arguments are wrong: {error}")
        name = str(arguments["item"])
        if name not in self.open:
            still_open = ", ".join(self.open) or "none"
            return _refusal(f"That is not an open item. These are: {still_open}")
        item = self._items[name]
        if before := [other for other in item.depends_on if other not in self._done]:
            return _refusal(f"{name} comes after {', '.join(before)}")
        if item.check is not None:
            complaint = await self._complaint_of(name, item.check, Result(arguments["note"]))
            if complaint is not None:
                return _refusal(f"{name} stays open: {complaint}")
        self._done.add(name)
        return Observation.of(tick.name, f"{name} is ticked.")


def _refusal(why: str) -> Observation:
    return Observation.failed(tick.name, why, retryable=True)


@dataclass(slots=True)
class _Seen:
    runs: int = 0
    allowed: int = 1
    told_at: int | None = None


class _Repeats:
    """A call repeats when nothing has changed since it was last made.

    So a read after a write is new, and a failure that can pass may be tried once more.
    """

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], _Seen] = {}

    def admit(self, call: ToolCall, step: int, *, only_reads: bool) -> bool:
        """False if the worker should be told instead. Raises if it was told at an earlier step."""
        name = (call.name, canonical(call))
        seen = self._seen.setdefault(name, _Seen())
        if seen.runs < seen.allowed:
            seen.runs += 1
            if not only_reads:
                self._seen = {name: seen}
            return True
        if seen.told_at is not None and seen.told_at < step:
            raise Excluded(Reason.REPEATING, f"it kept calling {call_name(call)}")
        seen.told_at = step
        return False

    def observed(self, call: ToolCall, observation: Observation) -> None:
        seen = self._seen.get((call.name, canonical(call)))
        if seen is not None and observation.retryable:
            seen.allowed = 2
