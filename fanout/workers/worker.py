"""One attempt at one task, from its brief to its verdict, by our loop or the user's code."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

import trio

from fanout.documents import split
from fanout.host import open_portal
from fanout.journal import codec
from fanout.records import tokens
from fanout.records.errors import ContextFull, Excluded, describe
from fanout.records.messages import ToolCall
from fanout.records.plan import Check, Task
from fanout.records.text import storable
from fanout.tools import HALTS, Dispatch, Observation, complaint_of, plain
from fanout.workers.briefing import Brief, Briefing
from fanout.workers.caller import Caller
from fanout.workers.context import Context
from fanout.workers.loop import Conversation
from fanout.workers.policies import Policy
from fanout.workers.review import Evidence, combine, quotes_of, sources_of
from fanout.workers.values import as_data, is_validated, read_typed
from merge import Reason, Result, Source, Untrusted, Verdict, judge
from merge.findings import as_nothing, caveats_in, render, verify

WorkerFunction = Callable[[Task, Context[Any]], Awaitable[Any]]
"""Returns text, a `Result`, or any value that JSON can hold."""

HALVINGS = 5
_UNMETERED = (
    "a worker function ended without a metered call; if it has a model client of its own, that "
    "spend is outside the budget and this report, so give it ctx.openai()"
)


class Worker:
    """`check` is the run's, which every task must pass beside its own."""

    def __init__(
        self,
        briefing: Briefing,
        caller: Caller,
        dispatch: Dispatch,
        *,
        function: WorkerFunction | None = None,
        policy: Policy | None = None,
        check: Check | None = None,
    ) -> None:
        self._briefing = briefing
        self._caller = caller
        self._dispatch = dispatch
        self._function = function
        self._policy = policy
        self._check = check
        self._evidence = Evidence(caller.removed)

    async def work(self, brief: Brief, deadline: float) -> Verdict:
        """Whatever goes wrong is this task's verdict. Only a halt is raised."""
        task, attempt, evidence = brief.task, self._caller.attempt, self._evidence
        verdict: Verdict | None = None
        failure = Excluded(Reason.TIMED_OUT, "the run's deadline passed while it worked")
        try:
            with trio.move_on_at(deadline) if deadline < math.inf else contextlib.nullcontext():
                result = await (self._by_user if self._function else self._by_model)(brief)
                result = _as_stored(evidence.onto(result), task)
                if self._function or result.value is not None:
                    codec.dump(result)  # what cannot be stored is this task's failure
                verdict = judge(task.id, result, within_share=not attempt.share.exceeded)
        except HALTS as halt:
            attempt.halt_with(halt)
        except Excluded as error:
            failure = error
        except Exception as error:
            failure = Excluded(Reason.FAILED, f"it raised {describe(error)}")
        attempt.raise_halt()
        return verdict or Untrusted(
            task.id,
            failure.reason,
            note=storable(failure.note),
            output=failure.output and storable(failure.output),
            coverage=evidence.coverage,
            dropped=evidence.dropped,
            provenance=evidence.provenance,
            removed=tuple(evidence.removed),
            limit=failure.limit,
        )

    async def _by_model(self, brief: Brief) -> Result:
        briefing, evidence = self._briefing, self._evidence
        evidence.lacks(*briefing.inputs(brief)[1])
        result = await self._converse(brief, HALVINGS)
        could_look = any(each.effect == "read" for each in briefing.tools)
        if could_look and not (brief.document or brief.inputs or evidence.informed):
            result = replace(result, unbacked=True)
        evidence.checked.append(result)
        return result

    async def _converse(self, brief: Brief, halvings: int) -> Result:
        """Do the task, in halves if its document turns out not to fit. Raises `Excluded`."""
        conversation = Conversation(
            *(self._briefing, brief, self._caller, self._dispatch),
            *(self._evidence, self._policy, self._failed_check),
        )
        try:
            return await conversation.run()
        except ContextFull as full:
            halves = halves_of(brief.document)
            if not halvings or len(halves) < 2 or conversation.used_tools:
                raise
            # A refusal costs nothing, so it can be met again. A cut reply was paid for.
            halvings = 0 if full.reason is Reason.TRUNCATED else halvings - 1
        briefs = [replace(brief, document=half, part="only a part") for half in halves]
        return combine([await self._converse(each, halvings) for each in briefs], brief.prefix)

    async def _by_user(self, brief: Brief) -> Result:
        assert self._function is not None
        task = brief.task
        async with open_portal() as portal:
            context = Context(
                goal=self._briefing.settings.goal,
                context=self._dispatch.context,
                document=brief.document,
                inputs={trusted.task: trusted.result for trusted in brief.inputs},
                earlier_effects=brief.earlier_effects,
                _portal=portal,
                _caller=self._caller,
                _cap=self._briefing.cap,
                _call=self._call,
                _work=lambda: self._by_model(brief),
            )
            returned = await self._dispatch.host.call(self._function, task, context)
        if not self._caller.attempt.took_a_step:
            self._caller.warn(_UNMETERED)
        result = as_result(returned, task.output_type, self._evidence.checked)
        if result.findings and self._briefing.settings.quotes:
            result = self._verified(brief, result)
        if not result.empty and (why := await self._failed_check(task, result)):
            raise Excluded(Reason.CHECK_FAILED, why, result.text)
        numbered = enumerate(result.findings, 1)
        findings = tuple(replace(each, id=f"{brief.prefix}.{n}") for n, each in numbered)
        return replace(result, findings=findings)

    async def _call(self, call: ToolCall) -> Observation:
        observation = await self._dispatch.call(self._caller.attempt, call)
        self._evidence.add(call, observation)
        return observation

    def _verified(self, brief: Brief, given: Result) -> Result:
        """A user's findings are checked like a model's."""
        evidence = self._evidence
        checked = quotes_of([*evidence.checked, *(trusted.result for trusted in brief.inputs)])
        result = verify(given, sources_of(brief, evidence), set(checked))
        if not result.findings:
            evidence.discard(result)
            note = "none of its quotes is in its document, or in a source that a tool returned"
            raise Excluded(Reason.UNGROUNDED, note, given.text or render(given.findings))
        if len(result.findings) == len(given.findings):
            return result
        return replace(result, text=render(result.findings, result.caveats))

    async def _failed_check(self, task: Task, result: Result) -> str | None:
        """Items that nobody ticked, as under a user's own worker, must pass their checks now."""
        dispatch, attempt = self._dispatch, self._caller.attempt
        for item in task.checklist:
            check = None if item.id in self._evidence.ticked else item.check
            if check and (why := await complaint_of(dispatch, attempt, item.id, check, result)):
                return f"checklist item {item.id} is open: {why}"
        for name, check in (("task", task.check), ("run", self._check)):
            if check and (why := await complaint_of(dispatch, attempt, name, check, result)):
                return why
        return None


def as_result(returned: Any, output_type: Any, checked: Sequence[Result] = ()) -> Result:
    """What a user's function returned, as a result whose value has its type.

    A value that has been validated, as a model or in a `checked` result, is not validated again.
    """
    if isinstance(returned, Result):
        result = replace(returned, text=storable(returned.text))
    elif returned is None or isinstance(returned, str):
        text = storable(returned or "")
        result = as_nothing(text) or Result(text, caveats=caveats_in(text))
    else:
        result = Result(value=returned)
    value = result.value
    if value is not None and not result.text:
        result = replace(result, text=storable(json.dumps(plain(value), ensure_ascii=False)))
    if output_type is None or result.empty or is_validated(value, output_type):
        return result
    if value is not None and any(value is each.value for each in checked):
        return result
    written = result.text if value is None else json.dumps(plain(value))
    try:
        return replace(result, value=read_typed(written, output_type))
    except ValueError as error:
        raise Excluded(Reason.CHECK_FAILED, str(error), result.text) from None


def _as_stored(result: Result, task: Task) -> Result:
    if result.value is None:
        return result
    kind = task.output_type
    return replace(
        result, value=plain(result.value) if kind is None else as_data(result.value, kind)
    )


def halves_of(document: Source | None) -> list[Source]:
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
