"""Whether a model's failures are its provider's or each task's own, going by a run's calls."""

from __future__ import annotations

import math

import trio

from fanout.gate.gate import Gate

_LONGEST_ABSENCE = 300  # seconds for which a model that is down is left alone


class Health:
    """It is `suspect` when a whole wave of new calls has failed with no success among them.

    Retries are no evidence: a few tasks that always fail end up retrying alone. While it is
    suspect, only the holder of `probe` retries, so an outage costs one wave of calls. It is `down`
    from when its work goes to a fallback until it serves a call again.
    """

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.failing = 0  # calls that began to fail since the last success, new or not
        self.last_error = ""
        self.probe = trio.Lock()
        self._streak = self._rejections = self._in_flight = 0
        self._last_served = self._last_accepted = -math.inf
        self._down_since = math.inf
        self._next_look = -math.inf
        self._landed = trio.Event()

    @property
    def suspect(self) -> bool:
        return self._streak >= self._gate.wave

    @property
    def down(self) -> bool:
        return self._down_since < math.inf

    def served_since(self, time: float) -> bool:
        """Whether a call that left after `time` got an answer. One from before proves nothing."""
        return self._last_served > time

    def accepted_since(self, time: float) -> bool:
        """The same, for an answer other than that the request is wrong."""
        return self._last_accepted > time

    def left(self) -> None:
        self._in_flight += 1

    def landed(self) -> None:
        self._in_flight -= 1
        if not self._in_flight:
            self._landed.set()

    def served(self, sent_at: float) -> None:
        self._last_served = max(self._last_served, sent_at)
        self._streak = self.failing = 0
        if sent_at > self._down_since:
            self._down_since = math.inf

    def accepted(self, sent_at: float) -> None:
        self._last_accepted = max(self._last_accepted, sent_at)
        self._rejections = 0
        self._landed.set()

    def rejected(self, *, new: bool) -> None:
        self._rejections += new

    def began_to_fail(self, error: str, *, new: bool) -> None:
        self.last_error = error
        self.failing += 1
        self._streak += new

    async def rejects_all(self) -> bool:
        """A rejection comes sooner than a reply, so the calls that are out are heard first."""
        while self._rejections >= self._gate.wave and self._in_flight:
            if self._landed.is_set():
                self._landed = trio.Event()
            await self._landed.wait()
        return self._rejections >= self._gate.wave

    def went_down(self, error: str, pause: float) -> None:
        self.last_error, now = error, trio.current_time()
        self._down_since = min(self._down_since, now)
        self._next_look = max(self._next_look, now + pause)

    def worth_a_call(self, backoff: float) -> bool:
        """While it is down, one call tries it now and then, and ever more rarely."""
        if not self.down:
            return True
        now = trio.current_time()
        if due := now >= self._next_look:
            absence = min((now - self._down_since) / 2, _LONGEST_ABSENCE)
            self._next_look = now + max(absence, backoff)
        return due
