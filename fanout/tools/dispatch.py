"""From a model's tool call to an observation. A call that fails never raises: the model is told."""

from __future__ import annotations

import functools
import itertools
import json
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import trio

from fanout import documents
from fanout.gate import Attempt, Gate, Outcome, Step
from fanout.host import Host, on_abort, open_portal, ungrouped
from fanout.journal import codec
from fanout.records.errors import (
    Excluded,
    FanoutError,
    JournalError,
    Signalled,
    Stopped,
    Waiting,
    describe,
)
from fanout.records.messages import ToolCall
from fanout.records.text import clip, digest
from fanout.tools.approvals import Approvals
from fanout.tools.context import Inside, ToolContext
from fanout.tools.definitions import Tool
from fanout.tools.observations import RAISED, UNANSWERED, Observation, ToolError
from fanout.tools.state import SharedState, StateHandle
from merge import Coverage, Gap

HALTS = (Waiting, Stopped, JournalError)
"""Not failures of the code that they pass through: its task ends with no verdict, to be resumed."""


@dataclass(slots=True, kw_only=True)
class LocalStep(Step[Observation | FanoutError]):
    """A step that runs users' code. Its value is an error if that code was told to halt."""

    run: Callable[[], Awaitable[Outcome[Observation | FanoutError]]]

    async def send(self) -> Outcome[Observation | FanoutError]:
        return await self.run()

    def revive(self, result: str) -> Observation:
        return codec.load(Observation, result)


@dataclass(frozen=True, slots=True)
class Dispatch:
    gate: Gate
    host: Host
    tools: Mapping[str, Tool]
    approvals: Approvals
    context: Any = None
    state: SharedState | None = None
    executor: Executor | None = None

    def only_reads(self, call: ToolCall) -> bool:
        tool = self.tools.get(call.name)
        return tool is None or tool.effect == "read"

    async def call_all(self, attempt: Attempt, calls: Sequence[ToolCall]) -> list[Observation]:
        """Observations in the calls' order. Neighbouring reads run together; the rest, in turn."""
        observations: dict[int, Observation] = {}
        halts: list[FanoutError] = []

        async def observe(index: int, call: ToolCall) -> None:
            try:
                observations[index] = await self.call(attempt, call)
            except HALTS as halt:  # raised later, so as not to cancel calls that are paid for
                halts.append(halt)

        stretches = itertools.groupby(enumerate(calls), lambda each: self.only_reads(each[1]))
        for reads, stretch in stretches:
            numbered = list(stretch)
            for together in [numbered] if reads else [[each] for each in numbered]:
                with ungrouped():
                    async with trio.open_nursery() as nursery:
                        for index, call in together:
                            nursery.start_soon(observe, index, call)
                if halts:
                    raise halts[0]
        return [observations[index] for index in range(len(calls))]

    async def call(self, attempt: Attempt, call: ToolCall, parent: str = "") -> Observation:
        tool = self.tools.get(call.name)
        if tool is None:
            known = ", ".join(self.tools) or "none"
            return Observation.failed(call.name, f"There is no such tool. The tools are: {known}.")
        try:
            arguments = tool.bind(call.arguments.strip() or "{}")
        except Exception as error:
            why = error if isinstance(error, ValueError) else describe(error)
            text = (
                f"It did not run, because of its arguments: {why}. Send them whole and corrected."
            )
            return Observation.failed(tool.name, text, retryable=True)
        key = attempt.key(parent, "tool", tool.name, canonical(call))
        effect = tool.effect != "read" and tool.uses is None
        if not effect and attempt.failed_before(key):  # the tool may have been relabelled since
            effect = self.approvals.may_have_acted(key)
        acts = effect and not attempt.finished(key)
        if acts:
            instead = await self.approvals.clear(attempt, key, tool, arguments)
            if instead is not None:
                return _with_coverage(instead, call)
        step = LocalStep(
            key=key,
            parent=parent,
            role="work",
            kind="tool",
            name=tool.name,
            worst=tool.cost,
            least=tool.cost,
            waits_for_others=tool.uses is not None or self.state is not None,
            effect=effect,
            run=functools.partial(self._act if acts else self._run, attempt, key, tool, arguments),
        )
        try:
            observed = await self.gate.step(attempt, step)
        except Excluded as error:
            observed = Observation.failed(tool.name, f"It did not run: {error.note}.")
        if isinstance(observed, Observation):
            if acts and not observed.ok and observed.text.endswith(UNANSWERED):
                self.approvals.doubt(key)
            return _with_coverage(observed, call)
        attempt.halt_with(observed)
        raise observed if isinstance(observed, Waiting) else self.gate.stop(attempt, observed)

    async def _act(
        self, attempt: Attempt, key: str, tool: Tool, arguments: dict[str, Any]
    ) -> Outcome[Observation | FanoutError]:
        # At once, since its worker may call again while the cancelled tool is still cleaning up.
        async with on_abort(lambda: self.approvals.doubt(key)):
            outcome = await self._run(attempt, key, tool, arguments)
        if isinstance(outcome.value, Stopped | JournalError):  # part of it may have been done
            outcome.cost = outcome.cost or None
        return outcome

    async def _run(
        self, attempt: Attempt, key: str, tool: Tool, arguments: dict[str, Any]
    ) -> Outcome[Observation | FanoutError]:
        log = self.gate.log
        reference = digest(log.identity, self.approvals.original(key))
        context = ToolContext(
            self.context,
            run=log.name,
            task=attempt.task,
            idempotency_key=reference,
            _most=tool.cost,
        )
        observation = _timed_out(tool)
        # The tools that it uses have their own time-outs, and may wait for a person.
        with trio.move_on_after(tool.timeout if tool.uses is None else math.inf) as deadline:
            try:
                async with open_portal() as portal:
                    if self.state is not None:
                        context._state = StateHandle(self.state, attempt, key, portal, deadline)
                    if tool.uses is not None:
                        inner = replace(self, tools={each.name: each for each in tool.uses})
                        call = functools.partial(inner.call, attempt, parent=key)
                        record = functools.partial(self._record, attempt, tool, reference)
                        context._inside = Inside(portal, call, record, reference)
                    returned = await self._invoke(tool, arguments, context)
                    observation = Observation.of(tool.name, returned)
                    codec.dump(observation)  # what cannot be stored is the tool's failure
            except HALTS as halt:
                charged = context._charged or 0
                return Outcome(halt, "paused", cost=charged, usd=charged)
            except ToolError as error:
                observation = Observation.failed(tool.name, str(error), retryable=error.retryable)
            except (Exception, SystemExit) as error:
                # Ctrl-C also ends the programs that a tool has started, which is not its failure.
                if self.gate.heed() and isinstance(signalled := self.gate.interrupted, Signalled):
                    lost = (
                        (None if tool.cost else 0) if context._charged is None else context._charged
                    )
                    return Outcome(signalled, "interrupted", cost=lost, usd=lost or 0, barren=True)
                observation = _raised(tool, error)
        if tool.uses is not None and attempt.halt is not None:  # its code swallowed the halt
            return Outcome(attempt.halt, "paused", cost=0)
        if self.state is not None:
            await self.state.settled()
        # A paid tool that failed without saying what it spent may have spent all of it.
        declared = tool.cost if observation.ok or not tool.cost else None
        cost = declared if context._charged is None else context._charged
        return Outcome(
            observation,
            "ok" if observation.ok else "tool_failed",
            cost=cost,
            usd=cost or 0,
            result=codec.dump(observation),
            barren=not observation.ok,
            error=None if observation.ok else observation.text,
        )

    async def _invoke(
        self, tool: Tool, arguments: dict[str, Any], context: ToolContext[Any]
    ) -> Any:
        if tool.context_parameter is not None:
            arguments = {**arguments, tool.context_parameter: context}
        function = functools.partial(tool.function, **arguments)
        if tool.heavy and self.executor is not None:
            return await documents.submit(self.executor, function)
        return await self.host.call(function)

    async def _record(self, attempt: Attempt, tool: Tool, reference: str, walk: Any) -> None:
        self.gate.log.note("walk", reference, {"task": attempt.task, "tool": tool.name, **walk})
        for warning in walk.get("warnings", ()):
            self.gate.log.note("warning", warning)


def canonical(call: ToolCall) -> str:
    """A call's arguments in one spelling, so that the same call is seen to be the same."""
    try:
        return json.dumps(json.loads(call.arguments.strip() or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return call.arguments


def _timed_out(tool: Tool) -> Observation:
    doubt = "" if tool.effect == "read" else f" {UNANSWERED}"
    text = f"It timed out after {tool.timeout:g} seconds.{doubt}"
    return Observation.failed(tool.name, text, retryable=not doubt)


def _raised(tool: Tool, error: BaseException) -> Observation:
    may_pass = tool.effect == "read" and isinstance(error, ConnectionError | TimeoutError)
    return Observation.failed(tool.name, RAISED + describe(error), retryable=may_pass)


def _with_coverage(observation: Observation, call: ToolCall) -> Observation:
    """A failure is a hole in the answer and an absence a fact, whatever the model makes of them."""
    said = observation.text[:200]
    if not observation.ok:
        own = Coverage(not_checked=(Gap(call_name(call), said),))
    elif observation.absent:
        own = Coverage((f"{call_name(call)} found none: {said}".removesuffix(": "),))
        if rest := observation.text[len(said) :]:  # it may be what qualifies the absence
            gap = Gap(call_name(call), f"what it said of finding none goes on: {clip(rest, 2000)}")
            observation = replace(observation, left_out=(*observation.left_out, gap))
    else:
        return observation
    return replace(observation, coverage=Coverage.fold([observation.coverage, own]))


def call_name(call: ToolCall) -> str:
    return f"{call.name} {canonical(call)[:200]}"
