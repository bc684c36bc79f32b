"""The handle that a procedure is given: its way to call tools, decide and give verdicts."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import trio

from fanout.records.errors import FanoutError, InputError
from fanout.records.messages import ToolCall
from fanout.tools.context import Inside
from fanout.tools.definitions import Tool
from fanout.tools.dispatch import HALTS, call_name, canonical
from fanout.tools.observations import Observation, ToolError, plain
from fanout.tools.runbooks.comparisons import Incomparable, Op, holds
from fanout.tools.runbooks.recordings import WalkStep
from fanout.tools.runbooks.rules import (
    DECLINED,
    Conditions,
    Judgement,
    Rule,
    Verdicts,
    as_data,
    written,
)


@dataclass(slots=True)
class Tracks:
    """All that one walk leaves behind. `effects` names the calls that changed something."""

    steps: list[WalkStep] = field(default_factory=list)
    seen: list[tuple[str, Observation]] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    applied: Conditions = field(default_factory=Conditions)
    verdicts: Verdicts = field(default_factory=Verdicts)
    in_flight: set[trio.Event] = field(default_factory=set)
    halt: FanoutError | None = None

    def observations(self) -> list[Observation]:
        """What the tools said, without the failures that a retry mended."""
        last_ok = {call: n for n, (call, observation) in enumerate(self.seen) if observation.ok}
        return [
            observation
            for n, (call, observation) in enumerate(self.seen)
            if observation.ok or n > last_ok.get(call, -1)
        ]


class Walk:
    """One walk through a runbook. `context` is the object given to the run as `context=`.

    A resume runs the procedure again and the journal answers the calls that it has already made,
    so do nothing that has an effect, or that varies, except through a tool.
    """

    class Absence(FanoutError):
        """A tool looked and there is none. Uncaught, that is the runbook's answer too."""

        def __init__(self, observation: Observation) -> None:
            super().__init__(observation.text or f"{observation.tool} found none")
            self.observation = observation

    def __init__(self, inside: Inside, tracks: Tracks, context: Any, *, sync: bool) -> None:
        self.context = context
        self._inside = inside
        self._tracks = tracks
        self._sync = sync

    def call(self, tool: Tool, /, **arguments: Any) -> Awaitable[Any]:
        """Call a declared tool as a worker would, approvals included, for its value as JSON data.

        Raises `ToolError` if it fails or is denied, and `Walk.Absence` if there is none. Either is
        in the runbook's coverage even if it is caught.
        """
        if self._sync:
            raise InputError("this procedure is not async; use walk.call_sync")
        return self._inside.portal.call(lambda: self._call(tool, arguments))

    def call_sync(self, tool: Tool, /, **arguments: Any) -> Any:
        """`call`, for a procedure that is not async."""
        if not self._sync:
            raise InputError("this procedure is async; use await walk.call")
        return self._inside.portal.submit(lambda: self._call(tool, arguments)).result()

    def step(self, name: str, /, **state: Any) -> None:
        """Mark a point in the recorded walk. Only a full recording keeps `state`."""
        self._tracks.steps.append(WalkStep("step", plain(name), state=plain(state)))

    def decide(self, name: str, value: Any, op: Op, threshold: Any) -> bool:
        """Whether `value op threshold` holds. It is recorded with both numbers.

        Text is read as the number or date that the other side is. Other mixed kinds raise.
        """
        return self._decide("", name, value, op, threshold)

    def judge(
        self, subject: str, facts: Mapping[str, Any], rules: Sequence[Rule], *, otherwise: str
    ) -> str:
        """Add a row, and return its verdict: that of the first rule that holds, or `otherwise`.

        A rule is `(verdict, fact, op, threshold)`. If one is reached whose fact is missing, None
        or NaN, or cannot be compared with its threshold, the row is declined: no data
        is never taken for good news.
        """
        self._tracks.verdicts.offer(rules, otherwise)
        for rule in rules:
            verdict, fact, op, threshold = rule
            value = facts.get(fact)
            if as_data(value) is None:
                return self._add(subject, DECLINED, f"no value for {fact}", facts)
            try:
                fired = self._decide(subject, fact, value, op, threshold)
            except Incomparable as error:
                return self._add(subject, DECLINED, str(error), facts)
            if fired:
                return self._add(subject, verdict, f"{fact} {op} {written(threshold)}", facts, rule)
        return self._add(subject, otherwise, "no rule fired", facts)

    def decline(self, subject: str, why: str) -> None:
        """Add a row that has no verdict. It counts as not checked."""
        self._add(subject, DECLINED, why, {})

    def _decide(self, subject: str, name: str, value: Any, op: Op, threshold: Any) -> bool:
        outcome = holds(name, value, op, threshold)
        details = {"value": as_data(value), "op": op, "threshold": as_data(threshold)}
        step = WalkStep("decision", plain(name), written(subject), {"outcome": outcome}, details)
        self._tracks.steps.append(step)
        self._tracks.applied.add(step.name, op, threshold)
        return outcome

    def _add(
        self, subject: str, verdict: str, why: str, facts: Mapping[str, Any], by: Rule | None = None
    ) -> str:
        row = Judgement(written(subject), verdict, written(why), plain(dict(facts)))
        self._tracks.verdicts.add(row, by)
        self._tracks.steps.append(WalkStep("step", verdict, row.subject))
        return verdict

    async def _call(self, tool: Tool, arguments: dict[str, Any]) -> Any:
        if not isinstance(tool, Tool):
            raise InputError(f"a runbook calls tools, not {tool!r}; pass one that is in its uses")
        tracks = self._tracks
        if tracks.halt is not None:  # or `except Exception` would run a fallback nobody meant
            raise tracks.halt
        given = {name: as_data(value) for name, value in arguments.items()}
        call, done = ToolCall(tool.name, json.dumps(given)), trio.Event()
        step = WalkStep("call", tool.name, flow={"ok": None}, details={"arguments": given})
        tracks.steps.append(step)
        tracks.in_flight.add(done)
        try:
            observation = await self._inside.call(call)
        except HALTS as halt:
            tracks.halt = halt
            raise
        finally:
            tracks.in_flight.remove(done)
            done.set()
        step.flow["ok"], step.state = observation.ok, observation.value
        tracks.seen.append((tool.name + canonical(call), observation))
        if not observation.ok:
            why = f"{tool.name} failed. {observation.text}"
            raise ToolError(why, retryable=observation.retryable)
        if tool.effect != "read":
            tracks.effects.append(call_name(call))
        if observation.absent:
            raise Walk.Absence(observation)
        return plain(observation.value)  # a copy, so that the recording keeps what was said
