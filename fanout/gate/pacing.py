"""Pacing calls to one provider: to stated limits, and to the limit that its 429s reveal."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import trio

_CUT_TO = 0.7
_DOUBLING_SECONDS = 8.0
_SLOWEST = 1 / 20  # calls a second
# One 429 among many answers is the provider's hiccup. This many of the last few are our rate.
_OVERLOAD, _RECENT = 3, 8
_IDLE = 30.0  # seconds; calls from before such a lull say nothing of our rate now
_GROUP = 8
_LONGEST_GROUP, _SLOW_REPLY = 0.02, 0.1  # seconds


@dataclass(frozen=True, slots=True)
class _Loop:
    """Each trio loop has a clock of its own, which is `ahead` of the pacer's."""

    ahead: float
    queue: trio.Lock = field(default_factory=trio.Lock)


class Pacer:
    """Shared by every run that uses the provider, on any loop, together or one after another.

    A loop's calls leave in the order that they came. The pacer keeps its first loop's time.
    """

    def __init__(self, rpm: float | None, tpm: float | None) -> None:
        self._per_call = 60 / rpm if rpm else 0.0
        self._per_token = 60 / tpm if tpm else 0.0
        self._lock = threading.Lock()
        self._loops: WeakKeyDictionary[trio.lowlevel.TrioToken, _Loop] = WeakKeyDictionary()
        self._first_offset: float | None = None
        self._next = -math.inf
        self._left = 0
        self._quickest = math.inf
        self._rate: float | None = None
        self._cut_at = -math.inf
        self._recovers_from = -math.inf
        self._sent: deque[float] = deque(maxlen=256)
        self._limited: deque[bool] = deque(maxlen=_RECENT)

    async def wait(self, tokens: int) -> float:
        """Return when a call of this size may leave, with the time."""
        loop = self._loop()
        if loop.queue.locked() or not self._leave(loop, tokens):
            async with loop.queue:
                while not self._leave(loop, tokens):  # noqa: ASYNC110 (its turn can move)
                    await trio.sleep_until(self._next + loop.ahead)
        return trio.current_time()

    def answered(self, seconds: float) -> None:
        with self._lock:
            self._quickest = min(self._quickest, seconds)
            self._limited.append(False)

    def limited(self, sent_at: float, pause: float) -> None:
        """Hold every call back for `pause`, and slow down once for each wave of refusals."""
        ahead = self._loop().ahead
        now = trio.current_time() - ahead
        with self._lock:
            self._next = max(self._next, now + pause)
            self._limited.append(True)
            if sum(self._limited) >= _OVERLOAD and sent_at - ahead >= self._cut_at:
                observed = len(self._sent) / max(now - self._sent[0], 1.0)
                self._rate = max(_CUT_TO * min(self._learned(now), observed), _SLOWEST)
                self._cut_at, self._recovers_from = now, self._next
                self._limited.clear()

    def _leave(self, loop: _Loop, tokens: int) -> bool:
        """Count a call as leaving now, unless it is too soon."""
        with self._lock:
            if trio.current_time() < self._next + loop.ahead:
                return False
            now = trio.current_time() - loop.ahead
            if self._sent and now - max(self._sent[-1], self._next) > _IDLE:
                self._sent.clear()
            self._sent.append(now)
            if gap := max(self._per_call, self._per_token * tokens, 1 / self._learned(now)):
                # Oversleeping a little must not lower the rate.
                self._next = max(self._next, now - min(gap, 0.01)) + gap
            self._left += 1
            if not self._left % _GROUP:
                self._next = max(self._next, self._end_of_group())
            return True

    def _end_of_group(self) -> float:
        """Calls that leave together come back together, and each then waits while all are read.

        So a burst leaves in groups, each large enough to share a commit, at twice the recent rate
        or faster. Where replies come at once there is no waiting for that reading to hide in.
        """
        sent = self._sent
        if not _SLOW_REPLY < self._quickest < math.inf or len(sent) < _GROUP:
            return -math.inf
        usual_gap = (sent[-1] - sent[0]) / len(sent)
        return sent[-_GROUP] + min(_GROUP * usual_gap / 2, _LONGEST_GROUP)

    def _loop(self) -> _Loop:
        token = trio.lowlevel.current_trio_token()
        with self._lock:
            if token not in self._loops:
                offset = trio.current_time() - time.perf_counter()
                if self._first_offset is None:
                    self._first_offset = offset
                self._loops[token] = _Loop(offset - self._first_offset)
            return self._loops[token]

    def _learned(self, now: float) -> float:
        if self._rate is None:
            return math.inf
        doublings = max(now - self._recovers_from, 0) / _DOUBLING_SECONDS
        return self._rate * math.exp2(min(doublings, 30))
