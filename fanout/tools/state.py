"""Shared state with one writer at a time.

A change is worked out on the tool's own thread, takes effect under a lock, and is queued for the
journal ahead of all that could have seen it. Each change and each end of a turn has a key, so that
a tool that is run again after a crash does not repeat it.
"""

from __future__ import annotations

import contextlib
import enum
import json
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import trio
from pydantic import TypeAdapter, ValidationError

from fanout.gate import Attempt, Waiters
from fanout.host import Portal, on_a_loop, soon
from fanout.journal import RunLog, notes
from fanout.records.errors import InputError, Waiting, explain


class Proposal(enum.StrEnum):
    APPLIED = "applied"
    NOT_YOUR_TURN = "not_your_turn"


def require_storable(initial: Any) -> None:
    try:
        _dump(TypeAdapter(type(initial)), initial)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            f"the shared state, a {type(initial).__name__}, cannot be kept as JSON; "
            "use a pydantic model or a dataclass, with values that fit its fields"
        ) from None


class SharedState:
    """The turn goes round the participants that have no verdict yet, in their given order."""

    def __init__(
        self, initial: Any, participants: Sequence[str], log: RunLog, waiters: Waiters
    ) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(type(initial))
        self._participants = list(participants)
        self._log = log
        self._waiters = waiters
        self._token = trio.lowlevel.current_trio_token()
        self._lock = threading.Lock()  # the engine takes it, so users' code never runs under it
        self._desks = {name: threading.RLock() for name in participants}
        self._retired: set[str] = set()
        self._suspended = False
        changes, turns = log.notes("state"), log.notes("turn")
        self._done = {*changes, *turns}
        self.holder: str | None = next(reversed(turns.values()), None) or participants[0]
        if changes:
            self._json = self._restored(next(reversed(changes.values()))["state"])
        else:
            self._become(_dump(self._adapter, initial), "", "", 0)

    def snapshot(self) -> Any:
        return self._adapter.validate_json(self._json)

    def has_done(self, key: str) -> bool:
        return key in self._done

    def propose(
        self, author: str, attempt: int, key: str, change: Callable[[Any], Any]
    ) -> Proposal:
        if key in self._done:
            return Proposal.APPLIED
        if self.holder != author:
            return Proposal.NOT_YOUR_TURN
        with self._desks[author]:  # a worker's calls can run side by side
            before = self._json
            draft = self._adapter.validate_json(before)
            changed = change(draft)
            if changed is not None and not isinstance(changed, type(draft)):
                raise InputError(
                    f"the change given to propose returned {changed!r:.80}; return None after "
                    f"editing the state (use a def, not a lambda), or a new {type(draft).__name__}"
                )
            after = _dump(self._adapter, draft if changed is None else changed)
            with self._lock:
                if self.holder != author or self._json != before:  # the turn passed meanwhile
                    return Proposal.NOT_YOUR_TURN
                self._become(after, key, author, attempt)
        return Proposal.APPLIED

    def end_turn(self, author: str, key: str) -> Proposal:
        with self._lock:
            if key not in self._done:
                if self.holder != author:
                    return Proposal.NOT_YOUR_TURN
                self._pass(key)
        return Proposal.APPLIED

    async def wait_turn(self, task: str) -> None:
        if task not in self._desks:
            raise InputError(f"task {task!r} is not a participant, so its turn never comes")
        while not await self._waiters.wait(task, lambda: self.holder == task):
            if self._suspended:
                raise Waiting("the turn is held up by a worker that has to be resumed")
            with self._lock:  # nothing is running, so the holder cannot start
                self._pass()

    def retire(self, task: str) -> None:
        """The task has its verdict, and takes no more turns."""
        with self._lock:
            self._retired.add(task)
            if self.holder == task:
                self._pass()

    def suspend(self) -> None:
        """A worker has stopped with no verdict. Everyone keeps their place until the resume."""
        self._suspended = True

    async def settled(self) -> None:
        """Return once every change so far is queued for the journal."""
        queued = trio.Event()
        soon(self._token, queued.set)
        await queued.wait()

    def _become(self, text: str, key: str, author: str, attempt: int) -> None:
        self._note("state", key, {"author": author, "attempt": attempt, "state": json.loads(text)})
        self._json = text

    def _pass(self, key: str = "") -> None:
        order = self._participants
        after = order.index(self.holder) + 1 if self.holder else 0
        in_line = (each for each in order[after:] + order[:after] if each not in self._retired)
        holder = next(in_line, None)
        self._note("turn", key, holder)
        self.holder = holder
        soon(self._token, self._waiters.poke)

    def _note(self, kind: notes.Kind, key: str, value: Any) -> None:
        self._done.add(key)
        soon(self._token, lambda: self._log.note(kind, key, value))

    def _restored(self, stored: Any) -> str:
        text = json.dumps(stored)
        try:
            self._adapter.validate_json(text)
        except ValidationError as error:
            raise InputError(
                f"the run's shared state no longer fits its type ({explain(error)}); "
                "resume it with the type that it started with"
            ) from None
        return text


class StateHandle:
    """One tool call's way to the shared state."""

    def __init__(
        self,
        state: SharedState,
        attempt: Attempt,
        key: str,
        portal: Portal,
        deadline: trio.CancelScope,
    ) -> None:
        self._state = state
        self._task = attempt.task
        self._attempt = attempt.number
        self._call = key
        self._applied = 0
        self._portal = portal
        self._deadline = deadline

    def snapshot(self) -> Any:
        """A copy of the state. Changing it changes nothing."""
        return self._state.snapshot()

    def propose(self, change: Callable[[Any], Any]) -> Proposal:
        """If it is our turn, apply `change`, which edits the state or returns a new one.

        If it raises, or its result is not valid, that error is raised and the state is as it was.
        """
        return self._count(self._state.propose(self._task, self._attempt, self._key, change))

    def end_turn(self) -> Proposal:
        return self._count(self._state.end_turn(self._task, self._key))

    async def wait_turn(self) -> None:
        """Return when it is our turn. The wait does not count against the tool's time-out.

        Call it before the tool does anything else: if the run pauses here, the tool starts again.
        """
        await self._portal.call(self._wait_turn)

    def wait_turn_sync(self) -> None:
        """`wait_turn`, for a tool that is not async."""
        if on_a_loop():
            raise InputError("this would block the event loop; use `await state.wait_turn()`")
        self._portal.submit(self._wait_turn).result()

    @property
    def _key(self) -> str:
        """Only what took effect is counted, since timing decides how many refusals come first."""
        return f"{self._call}:{self._applied}"

    def _count(self, proposal: Proposal) -> Proposal:
        self._applied += proposal is Proposal.APPLIED
        return proposal

    async def _wait_turn(self) -> None:
        if not self._state.has_done(self._key):  # else this call had its turn before a crash
            with _paused(self._deadline):
                await self._state.wait_turn(self._task)


def _dump(adapter: TypeAdapter[Any], state: Any) -> str:
    """Through JSON and back, since assigning to a field validates nothing."""
    text = adapter.dump_json(state, warnings=False, by_alias=True, round_trip=True)
    return adapter.dump_json(adapter.validate_json(text), by_alias=True, round_trip=True).decode()


@contextlib.contextmanager
def _paused(scope: trio.CancelScope) -> Iterator[None]:
    left, scope.deadline = scope.deadline - trio.current_time(), math.inf
    try:
        yield
    finally:
        scope.deadline = trio.current_time() + left
