"""Standing a person between a model and a call that changes something.

A call is in doubt when it began and its tool never said how it ended. A repeat of it is another
step, with another key, and need not look the same. So until a person has resolved it, its task
does not use that tool again, and no other task makes the same call.
"""

from __future__ import annotations

import json
import time
from typing import Any

import trio

from fanout.gate import Attempt, Gate
from fanout.host import Host
from fanout.journal import SqlRow, effects
from fanout.records.approvals import Approver, Standing
from fanout.records.errors import Waiting, describe
from fanout.records.events import Events
from fanout.records.text import storable
from fanout.tools.definitions import Tool
from fanout.tools.observations import RAISED, UNANSWERED, Observation, plain

_DECIDED = (Standing.APPROVED, Standing.DENIED, Standing.HAPPENED)


class Approvals:
    def __init__(
        self, gate: Gate, host: Host, events: Events, approver: Approver | None, *, writes: bool
    ) -> None:
        self._gate = gate
        self._log = gate.log
        self._host = host
        self._events = events
        self._approver = approver
        self._writes = writes
        log = self._log
        self._doubts = {row["key"]: row for row in effects.in_doubt(log.journal, log.run)}
        self._originals: dict[str, str] = log.notes("repeat")
        self._answered: set[str] = set()  # the calls whose workers have had a person's word

    def may_have_acted(self, key: str) -> bool:
        row = effects.get(self._log.journal, self._log.run, key)
        return row is not None and row["state"] in (Standing.IN_DOUBT, Standing.HAPPENED)

    def original(self, key: str) -> str:
        """The call that this one runs in place of, or else itself."""
        return self._originals.get(key, key)

    def doubt(self, key: str) -> None:
        row = effects.get(self._log.journal, self._log.run, key)
        assert row is not None
        self._doubts[key] = row
        self._log.writer.write(effects.DOUBT, self._log.run, key)

    async def clear(
        self, attempt: Attempt, key: str, tool: Tool, arguments: dict[str, Any]
    ) -> Observation | None:
        """None if this exact call may run, or else the observation that takes its place.

        Raises `Waiting` while nobody has decided, or while a call in doubt stands in its way.
        """
        await self._log.flush()
        row = await self._standing(attempt, key, tool, plain(arguments))
        if row["state"] in _DECIDED:
            self._answered.add(key)
        reason = f": {row['reason']}" if row["reason"] else "."
        match row["state"]:
            case Standing.APPROVED:
                return None
            case Standing.DENIED:
                return Observation.failed(tool.name, f"A person denied this call{reason}")
            case Standing.HAPPENED:
                text = "The call took effect, as a person confirms, but its result was lost"
                return Observation.of(tool.name, text + reason)
        pending = effects.as_pending(row)
        self._events.emit(
            "call_waiting",
            call=pending.call,
            task=pending.task,
            tool=pending.tool,
            state=pending.state,
        )
        waiting = Waiting(f"call {pending.call} to {pending.tool} waits for a person")
        attempt.halt_with(waiting)
        raise waiting

    async def _standing(self, attempt: Attempt, key: str, tool: Tool, arguments: Any) -> SqlRow:
        """The call as it stands once all who can decide now have, or the doubt that it waits on."""
        row = effects.get(self._log.journal, self._log.run, key)
        undecided = row is None or row["state"] == Standing.AWAITING_APPROVAL
        repeated = self._repeated(attempt.task, tool, arguments) if undecided else None
        if repeated is not None and repeated["state"] == Standing.DONE:
            self.doubt(repeated["key"])
        could_run = row is None or row["state"] in (Standing.AWAITING_APPROVAL, Standing.APPROVED)
        if could_run and (doubt := await self._doubt_before(attempt, tool, arguments)):
            return doubt
        if row is None:
            row = await self._ask(attempt, key, tool, arguments, repeats=repeated is not None)
        if repeated is not None:
            row = await self._take_over(await self._reread(repeated["key"]), key)
        elif row["state"] == Standing.AWAITING_APPROVAL and self._approver is not None:
            self._gate.require_running(attempt)  # or a person is asked in vain
            row = await self._consult(self._approver, row)
        return row

    def _repeated(self, task: str, tool: Tool, arguments: Any) -> SqlRow | None:
        """The task's last try at this very call, if its worker does not know how that ended."""
        tried = effects.tried_by(self._log.journal, self._log.run, task, tool.name)
        last = next((row for row in tried if _is_call(row, tool, arguments)), None)
        if last is None or last["state"] == Standing.STARTED:
            return None
        if last["state"] == Standing.DONE:  # only a ToolError vouches that nothing happened
            error = last["error"] or ""
            return last if error.startswith(RAISED) or error.endswith(UNANSWERED) else None
        return None if last["state"] in _DECIDED and last["key"] in self._answered else last

    async def _doubt_before(self, attempt: Attempt, tool: Tool, arguments: Any) -> SqlRow | None:
        await trio.lowlevel.checkpoint()  # so that a call that was just cancelled is among them
        for key, row in list(self._doubts.items()):
            if _could_repeat(row, attempt, tool, arguments):
                if (row := await self._reread(key))["state"] == Standing.IN_DOUBT:
                    return row
                self._doubts.pop(key, None)
        return None

    async def _take_over(self, resolved: SqlRow, key: str) -> SqlRow:
        """What a person said of a call in doubt holds for its repeat."""
        log = self._log
        self._originals[key] = self.original(resolved["key"])
        log.note("repeat", key, self._originals[key])
        log.writer.write(effects.DECIDE, log.run, key, resolved["state"], resolved["reason"])
        return await self._reread(key)

    async def _ask(
        self, attempt: Attempt, key: str, tool: Tool, arguments: Any, *, repeats: bool
    ) -> SqlRow:
        log = self._log
        earlier = effects.had_by(log.journal, log.run, attempt.task, up_to_attempt=attempt.number)
        had = effects.keys_had_by(log.journal, log.run, attempt.task, attempt.number)
        if strayed := not repeats and any(map(attempt.missed, had)):
            log.note(
                "warning",
                f"task {attempt.task} made a new call to {tool.name} without replaying an effect "
                "that it had before it was resumed; that could be a repeat, so it needed approval",
            )
        waits = tool.effect == "irreversible" or self._writes or strayed or repeats
        log.writer.write(
            effects.ASK,
            *(log.run, key, next(self._gate.numbers), attempt.task, attempt.number, tool.name),
            *(json.dumps(arguments, ensure_ascii=False), json.dumps(earlier)),
            *(Standing.AWAITING_APPROVAL if waits else Standing.APPROVED, "", time.time()),
        )
        return await self._reread(key)

    async def _consult(self, approver: Approver, row: SqlRow) -> SqlRow:
        try:
            decision = await self._host.call(approver, effects.as_pending(row))
        except Exception as error:
            # A broken approver has approved nothing; the call waits for a person.
            self._log.note("warning", f"the approve callback raised {describe(error)}")
            decision = None
        if not isinstance(decision, bool | str | None):
            self._log.note(
                "warning",
                f"the approve callback returned {storable(repr(decision)):.80}, which decides "
                "nothing; return True, False, a reason to deny, or None",
            )
        elif decision is not None:
            standing = Standing.APPROVED if decision is True else Standing.DENIED
            reason = storable(decision) if isinstance(decision, str) else ""
            self._log.writer.write(effects.DECIDE, self._log.run, row["key"], standing, reason)
        return await self._reread(row["key"])

    async def _reread(self, key: str) -> SqlRow:
        await self._log.flush()
        row = effects.get(self._log.journal, self._log.run, key)
        assert row is not None
        return row


def _could_repeat(row: SqlRow, attempt: Attempt, tool: Tool, arguments: Any) -> bool:
    if row["task"] != attempt.task:
        return _is_call(row, tool, arguments)
    # A new attempt, or changed code, has not come by that call, and may use any tool for it.
    return row["tool"] == tool.name or attempt.missed(row["key"])


def _is_call(row: SqlRow, tool: Tool, arguments: Any) -> bool:
    return bool(row["tool"] == tool.name and json.loads(row["arguments"]) == arguments)
