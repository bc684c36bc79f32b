"""A run's way to one model. Retries happen here, outside the gate, so each has its own hold."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from typing import Any

import tenacity
import trio

from fanout.gate.calls import Link, ModelCall, Response
from fanout.gate.gate import Gate
from fanout.gate.slots import Slots
from fanout.gate.steps import Attempt
from fanout.gate.terms import Terms
from fanout.gate.waiters import Want
from fanout.records.errors import ContextFull, Excluded, FanoutError, Stopped
from fanout.records.messages import Failure, Fault, Reply, Request
from fanout.records.settings import Pace, Role
from fanout.records.spelling import either
from merge import Reason

_RETRIED = (Fault.UNREACHABLE, Fault.RATE_LIMITED, Fault.TRANSIENT, Fault.TIMED_OUT)
_RATE_LIMITED_TRIES = 12  # counted apart, so that rate limits cost time and not workers
_LONGEST_PAUSE = 300  # seconds; past it, stopping and resuming beats looking hung
_REASONS = {Fault.TIMED_OUT: Reason.TIMED_OUT, Fault.FILTERED: Reason.REFUSED}


class ModelClient:
    """One model's price, pacing, retries and health. All of a run's clients share its `slots`."""

    def __init__(self, gate: Gate, terms: Terms, link: Link, pace: Pace, slots: Slots) -> None:
        self.gate = gate
        self.terms = terms
        self.link = link
        self.pace = pace
        self.slots = slots
        self.health = _Health(gate)
        self._takes_schemas = True

    def with_schema(self, request: Request, schema: dict[str, Any]) -> Request:
        return replace(request, schema=schema) if self._takes_schemas else request

    def without_schema(self, request: Request) -> Request:
        """The server has refused one, so it is sent no more."""
        self._takes_schemas = False
        return replace(request, schema=None)

    async def ask(
        self, attempt: Attempt, role: Role, request: Request, bound: int, *, continuation: bool
    ) -> tuple[Reply, int]:
        """Get a reply, and the output cap that it was sent with.

        Raises `Excluded` if the task cannot have one, and `Stopped` if no task could.
        """
        terms, cap = self.terms, request.max_output
        call = ModelCall(
            key=attempt.key("", "model", terms.endpoint.name, *_content(request)),
            parent="",
            role=role,
            kind="model",
            name=terms.endpoint.name,
            worst=terms.price.worst(bound, cap),
            least=terms.price.worst(bound, terms.floor(cap)),
            continuation=continuation,
            request=request,
            bound=bound,
            terms=terms,
            link=self.link,
            slots=self.slots,
            timeout=self.pace.timeout,
        )
        return await _Tries(self, attempt, call).run()


class _Health:
    """It is down when a whole wave of new calls has failed with no success among them.

    Retries are no evidence: a few tasks that always fail end up retrying alone. While it looks
    down, only the holder of `probe` retries, so an outage costs one wave of calls.
    """

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.failing = 0  # calls that began to fail since the last success, new or not
        self.last_error = ""
        self.probe = trio.Lock()
        self._streak = 0
        self._last_served = -math.inf

    @property
    def suspect(self) -> bool:
        return self._streak >= self._gate.wave

    def served_since(self, time: float) -> bool:
        """Whether a call that left after `time` got an answer. One from before proves nothing."""
        return self._last_served > time

    def succeeded(self, sent_at: float) -> None:
        self._last_served = max(self._last_served, sent_at)
        self._streak = self.failing = 0

    def began_to_fail(self, error: str, *, new: bool) -> None:
        self.last_error = error
        self.failing += 1
        self._streak += new


class _Tries:
    """The tries at one call."""

    def __init__(self, client: ModelClient, attempt: Attempt, call: ModelCall) -> None:
        self._client = client
        self._attempt = attempt
        self._call = call
        self._first_sent = math.inf
        self._failed = 0
        self._limited = 0
        self._pause = 0.0
        self._probing = False
        self._last_error = ""

    async def run(self) -> tuple[Reply, int]:
        try:
            response = await self._try()
            if self._worth_retrying(response):  # few are, so only they pay for the machinery
                response = await self._retry()
        except Excluded as error:
            raise self._cannot_pay(error) from None
        if response.failure is not None:
            raise await self._give_up(response.failure)
        assert response.reply is not None
        return response.reply, response.cap

    async def _retry(self) -> Response:
        retrying = tenacity.AsyncRetrying(
            sleep=self._sleep,
            retry=tenacity.retry_if_result(self._worth_retrying),
            wait=lambda _: self._pause,
        )
        try:
            await self._sleep(self._pause)
            return await retrying(self._try)
        finally:
            self._stop_probing()

    async def _try(self) -> Response:
        client, call = self._client, self._call
        # Those who could hand money back are waiting for the probe.
        call.patient = not self._probing
        response = await client.gate.step(self._attempt, call)
        if call.sent_at is None:  # replayed, so it says nothing about the provider now
            return response
        call.retry += 1
        self._first_sent = min(self._first_sent, call.sent_at)
        failure = response.failure
        if failure is not None and failure.fault is Fault.SCHEMA_REFUSED and call.request.schema:
            call.request = client.without_schema(call.request)
            return await self._try()
        if failure is None or failure.fault not in _RETRIED:
            client.health.succeeded(call.sent_at)
            client.link.pacer.answered()
            return response
        self._last_error = failure.message
        if failure.fault is Fault.RATE_LIMITED:
            self._limited += 1
            self._pause = self._backoff(failure, self._limited)
            if self._worth_retrying(response):
                client.link.pacer.limited(call.sent_at, self._pause)
        else:
            self._failed += 1
            self._pause = self._backoff(failure, self._failed)
            if self._failed == 1:
                new = not self._attempt.failed_before(call.key)
                client.health.began_to_fail(failure.message, new=new)
        return response

    def _backoff(self, failure: Failure, count: int) -> float:
        if failure.retry_after is not None:
            return failure.retry_after * random.uniform(1, 1.1)
        longest = min(self._client.pace.backoff * 2.0 ** min(count - 1, 30), 30)
        return longest * random.uniform(0.5, 1)

    def _worth_retrying(self, response: Response) -> bool:
        retries = self._client.pace.retries
        return (
            response.failure is not None
            and response.failure.fault in _RETRIED
            and retries > 0
            and self._failed <= retries
            and self._limited < _RATE_LIMITED_TRIES
            and self._pause <= _LONGEST_PAUSE
        )

    async def _sleep(self, seconds: float) -> None:
        health = self._client.health
        with self._client.gate.unless_stopped(self._attempt):
            await trio.sleep(seconds)
            if health.suspect and not self._probing:
                await health.probe.acquire()
                self._probing = True
        if not health.suspect:
            self._stop_probing()

    def _stop_probing(self) -> None:
        if self._probing:
            self._probing = False
            self._client.health.probe.release()

    async def _give_up(self, failure: Failure) -> FanoutError:
        client, fault = self._client, failure.fault
        if fault is Fault.FATAL:
            return client.gate.stop(self._attempt, Stopped(failure.message))
        if fault is Fault.TOO_LONG:
            return ContextFull(Reason.FAILED, failure.message)
        if fault in _RETRIED and await self._provider_is_down(fault):
            long_wait = failure.retry_after if self._pause > _LONGEST_PAUSE else None
            return self._outage(failure.message, long_wait)
        tries = f" ({self._call.retry} tries)" if self._call.retry > 1 else ""
        return Excluded(_REASONS.get(fault, Reason.FAILED), failure.message + tries)

    def _cannot_pay(self, error: Excluded) -> FanoutError:
        """Holds lost while nobody was served are the provider's doing, and not the task's."""
        health = self._client.health
        silent = health.failing > 1 and not health.served_since(self._first_sent)
        if self._attempt.share.uncertain and (silent or health.suspect):
            return self._outage(self._last_error or health.last_error)
        if not self._last_error:
            return error
        return Excluded(error.reason, f"{error.note}; its last try failed: {self._last_error}")

    def _outage(self, error: str, wait: float | None = None) -> FanoutError:
        gate, name = self._client.gate, self._client.terms.endpoint.name
        if wait is None:
            message = f"{name} is not answering ({error}); resume when it is back"
        else:
            message = f"{name} asks for a wait of {_duration(wait)} ({error}); resume after that"
        if gate.lost:
            lost = gate.unit.show(gate.unit.round_up(gate.lost))
            message += f", with {either('add_budget')} if the {lost} lost to calls of unknown cost"
            message += " is needed"
        return gate.stop(self._attempt, Stopped(message))

    async def _provider_is_down(self, fault: Fault) -> bool:
        gate, health, attempt = self._client.gate, self._client.health, self._attempt
        silent = not health.served_since(self._first_sent)
        if fault is Fault.UNREACHABLE and silent:
            return True
        if not self._client.pace.retries:  # one try is too little to go by
            return False
        if fault is Fault.RATE_LIMITED:
            return silent or self._pause > _LONGEST_PAUSE
        if health.suspect or not attempt.worker:
            return health.suspect
        # It may be the first to meet an outage. The calls of the tasks after it will tell.
        now = trio.current_time()
        served = await gate.waiters.wait(
            attempt.task, lambda: health.served_since(now), Want.EVIDENCE
        )
        return not served and gate.stopped is not None


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def _content(request: Request) -> list[str]:
    """What makes a request the same one. Not its cap, which follows the money of the moment."""
    content = [tool.name for tool in request.tools]
    for message in request.messages:
        content += (message.role, message.text)
        for call in message.calls:
            content += (call.name, call.arguments)
    return content
