"""Admission: the reasons for which a call fails before any script sees it."""

from __future__ import annotations

import math
import random
import time

from fanout.testing.calls import Call
from fanout.testing.replies import Fault, error_body


def _rate_limited(wait: float) -> Fault:
    body = error_body("Rate limit reached for requests.", "rate_limit_exceeded", "requests")
    headers = {"retry-after": str(math.ceil(wait)), "retry-after-ms": str(math.ceil(wait * 1000))}
    return Fault(429, body, headers, latency=0)


_BAD_KEY = Fault(401, error_body("Incorrect API key provided.", "invalid_api_key"), latency=0)
# A gateway can fail after the model has done its work, so the 502 is billed like the drop.
_BAD_LUCK = (Fault(500), Fault(502, billed=True), _rate_limited(0.01), Fault.drop())


class Admission:
    def __init__(
        self,
        api_key: str | None,
        requests_per_second: float | None,
        context_window: int | None,
        fault_rate: float,
        seed: int,
    ) -> None:
        self._api_key = api_key
        self._bucket = _Bucket(requests_per_second) if requests_per_second else None
        self._context_window = context_window
        self._fault_rate = fault_rate
        self._random = random.Random(seed)

    def check_key(self, headers: dict[str, str]) -> Fault | None:
        # Azure's clients and Anthropic's send the key in headers of their own.
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        given = headers.get("api-key") or headers.get("x-api-key") or bearer
        return None if self._api_key in (None, given) else _BAD_KEY

    def check(self, call: Call) -> Fault | None:
        if fault := self.check_key(call.headers):
            return fault
        if self._bucket and (wait := self._bucket.take()):
            return _rate_limited(wait)
        if fault := self.check_size(call):
            return fault
        if self._random.random() < self._fault_rate:
            return self._random.choice(_BAD_LUCK)
        return None

    def check_size(self, call: Call) -> Fault | None:
        window, size = self._context_window, call.input_tokens
        if not window or size <= window:
            return None
        message = (
            f"This model's maximum context length is {window} tokens. "
            f"However, your messages resulted in {size} tokens."
        )
        if call.api == "messages":
            message = f"prompt is too long: {size} tokens > {window} maximum"
        return Fault(400, error_body(message, "context_length_exceeded"), latency=0)

    def output_limit(self, call: Call, *, ignore_cap: bool) -> int | None:
        """The request's cap or the room left in the context, whichever is less."""
        cap = None if ignore_cap else call.max_output
        if self._context_window is None:
            return cap
        room = max(self._context_window - call.input_tokens, 0)
        return room if cap is None else min(cap, room)


class _Bucket:
    """A token bucket that starts full and holds one second's worth of requests."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._level = self._size = max(rate, 1)
        self._filled = time.monotonic()

    def take(self) -> float:
        """Take one request's worth and return 0, or return the seconds until there is one."""
        now = time.monotonic()
        self._level = min(self._size, self._level + (now - self._filled) * self._rate)
        self._filled = now
        if self._level < 1:
            return (1 - self._level) / self._rate
        self._level -= 1
        return 0
