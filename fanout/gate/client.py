"""A run's way to one model. Retries happen here, outside the gate, so each has its own hold."""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tenacity
import trio

from fanout.gate.calls import Link, ModelCall, Response, all_rejected
from fanout.gate.gate import Gate
from fanout.gate.health import Health
from fanout.gate.outbox import Outbox
from fanout.gate.prefixes import Prefixes, Turns
from fanout.gate.slots import Slots
from fanout.gate.steps import Attempt
from fanout.gate.terms import Terms
from fanout.gate.waiters import Want
from fanout.records.errors import ContextFull, Excluded, FanoutError, Malformed, Stopped
from fanout.records.messages import Failure, Fault, Reply, Request
from fanout.records.settings import Pace, Role
from fanout.records.spelling import either
from merge import Reason

_RETRIED = (Fault.UNREACHABLE, Fault.RATE_LIMITED, Fault.TRANSIENT, Fault.TIMED_OUT)
_RATE_LIMITED_TRIES = 12  # counted apart, so that rate limits cost time and not workers
_FLEX_TRIES = 48  # about a quarter of an hour: to be refused for a while is what flex is cheap for
_LONGEST_PAUSE = 300  # seconds; past it, stopping and resuming beats looking hung
_REASONS = {Fault.TIMED_OUT: Reason.TIMED_OUT, Fault.FILTERED: Reason.REFUSED}


class _Down(Exception):
    """The call is for the fallback to make."""


class ModelClient:
    """One model's price, pacing, retries and health. All of a run's clients share its `slots`."""

    def __init__(
        self,
        gate: Gate,
        terms: Terms,
        link: Link,
        pace: Pace,
        slots: Slots,
        outbox: Outbox,
        fallback: ModelClient | None = None,
    ) -> None:
        self.gate = gate
        self.terms = terms
        self.link = link
        self.pace = pace
        self.slots = slots
        self.fallback = fallback
        self.health = Health(gate)
        self.turns = Turns()
        self._prefixes = Prefixes(terms.endpoint)
        self._outbox = outbox
        self._takes_schemas = True

    def warn(self, text: str) -> None:
        self.gate.log.note("warning", text)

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

        Raises `Excluded` if the task cannot have one, `Stopped` if no task could, and `Waiting` if
        the reply is to come in a batch.
        """
        key = attempt.key("", "model", self.terms.endpoint.name, *_content(request))
        # A try at a model that is down may lose its hold, and a merge's reserve has none to lose.
        spared = self.health.down and role in ("merge", "check")
        if attempt.finished(key) or (not spared and self.health.worth_a_call(self.pace.backoff)):
            call = self._call(attempt, key, role, request, bound, continuation=continuation)
            if self.terms.batched and not attempt.finished(key):
                await self._outbox.add(attempt, call)
            with contextlib.suppress(_Down):
                return await _Tries(self, attempt, call).run()
        other = self.fallback
        assert other is not None
        asked, request = request, other._standing_in(request, role)
        own, others = (each.terms.endpoint.schema_size(request) for each in (self, other))
        bound += max(others - own, 0)
        call = other._call(attempt, key, role, request, bound, continuation=continuation)
        call.least = min(call.least, other.terms.held.worst(bound, asked.max_output))
        return await _Tries(other, attempt, call).run()

    def _standing_in(self, request: Request, role: Role) -> Request:
        """Another model's request, for this one. A merge's cap bounds its tree, so never grows."""
        cap = self.terms.cap(request.max_output)
        if role != "work" or not self.terms.endpoint.reasoning:
            cap = min(cap, request.max_output)
        schema = request.schema if self._takes_schemas else None
        return replace(request, max_output=cap, schema=schema)

    def _call(
        self,
        attempt: Attempt,
        key: str,
        role: Role,
        request: Request,
        bound: int,
        *,
        continuation: bool,
    ) -> ModelCall:
        terms, cap, name = self.terms, request.max_output, self.terms.endpoint.name
        if attempt.heard_from_another(name):  # whose signed reasoning this one would refuse
            messages = tuple(replace(each, opaque=None) for each in request.messages)
            request = replace(request, messages=messages)
        return ModelCall(
            key=key,
            parent="",
            role=role,
            kind="model",
            name=name,
            worst=terms.held.worst(bound, cap),
            least=terms.held.worst(bound, terms.floor(cap)),
            continuation=continuation,
            request=request,
            bound=bound,
            terms=terms,
            link=self.link,
            slots=self.slots,
            health=self.health,
            timeout=self.pace.timeout,
            prefix=self._prefixes.of(request),
        )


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
        self._attempt.heard_from(response.model or self._call.name)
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
            client.health.served(call.sent_at)
            client.link.pacer.answered(trio.current_time() - call.sent_at)
            if failure is not None and failure.fault is Fault.REJECTED:
                client.health.rejected(new=not self._attempt.failed_before(call.key))
            else:
                client.health.accepted(call.sent_at)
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
        client, retries = self._client, self._client.pace.retries
        flex = client.terms.endpoint.tier == "flex"
        return (
            response.failure is not None
            and response.failure.fault in _RETRIED
            and retries > 0
            and self._failed <= retries
            and self._limited < (_FLEX_TRIES if flex else _RATE_LIMITED_TRIES)
            and self._pause <= _LONGEST_PAUSE
            and not (client.fallback and (client.health.suspect or client.health.down))
        )

    async def _sleep(self, seconds: float) -> None:
        health = self._client.health
        with self._client.gate.unless_stopped(self._attempt):
            await trio.sleep(seconds)
            if health.suspect and not (self._probing or self._client.fallback):
                await health.probe.acquire()
                self._probing = True
        if not health.suspect:
            self._stop_probing()

    def _stop_probing(self) -> None:
        if self._probing:
            self._probing = False
            self._client.health.probe.release()

    async def _give_up(self, failure: Failure) -> Exception:
        client, fault = self._client, failure.fault
        if fault is Fault.FATAL:
            return client.gate.stop(self._attempt, Stopped(failure.message))
        if fault is Fault.TOO_LONG:
            return ContextFull(Reason.FAILED, failure.message)
        if fault is Fault.MALFORMED:
            return Malformed(failure.message, failure.written)
        if fault is Fault.REJECTED and await self._all_are_rejected():
            return client.gate.stop(self._attempt, all_rejected(failure))
        if fault in _RETRIED and await self._provider_is_down(fault):
            long_wait = failure.retry_after if self._pause > _LONGEST_PAUSE else None
            return self._outage(failure.message, long_wait)
        tries = f" ({self._call.retry} tries)" if self._call.retry > 1 else ""
        return Excluded(_REASONS.get(fault, Reason.FAILED), failure.message + tries)

    def _cannot_pay(self, error: Excluded) -> Exception:
        """Holds lost while nobody was served are the provider's doing, and not the task's."""
        health, lost = self._client.health, self._attempt.share.uncertain
        silent = health.failing > 1 and not health.served_since(self._first_sent)
        if lost and (silent or health.suspect):
            return self._outage(self._last_error or health.last_error)
        if not self._last_error:
            return error
        return Excluded(error.reason, f"{error.note}; its last try failed: {self._last_error}")

    def _outage(self, error: str, wait: float | None = None) -> Exception:
        client = self._client
        if client.fallback is None:
            return self._stop(error, wait)
        client.health.went_down(error, wait or client.pace.backoff)
        client.gate.waiters.poke()
        name, other = client.terms.endpoint.name, client.fallback.terms.endpoint.name
        client.warn(f"{name} had an outage, so calls went to {other} meanwhile")
        return _Down()

    def _stop(self, error: str, wait: float | None) -> FanoutError:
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
        """Where nothing can tell, a fallback gets the call, but a run is not stopped."""
        client, health = self._client, self._client.health
        silent, backed = not health.served_since(self._first_sent), client.fallback is not None
        if health.down or (silent and (backed or fault is Fault.UNREACHABLE)):
            return True
        if not (client.pace.retries or backed):  # one try is too little to go by
            return False
        if fault is Fault.RATE_LIMITED:
            return silent or self._pause > _LONGEST_PAUSE
        if health.suspect or not self._attempt.worker:
            return health.suspect or backed
        now = trio.current_time()
        await self._evidence(lambda: health.served_since(now) or health.down)
        return not health.served_since(now) and (backed or client.gate.stopped is not None)

    async def _all_are_rejected(self) -> bool:
        health, now = self._client.health, trio.current_time()
        if self._call.sent_at is None or not self._attempt.worker:
            return False
        if await health.rejects_all():
            return True
        await self._evidence(lambda: health.accepted_since(now))
        return not health.accepted_since(now) and self._client.gate.stopped is not None

    async def _evidence(self, until: Callable[[], bool]) -> None:
        """It may be the first to meet the provider's trouble. The tasks after it will tell."""
        await self._client.gate.waiters.wait(self._attempt.task, until, Want.EVIDENCE)


def _duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def _content(request: Request) -> list[str]:
    """What makes a request the same one. Not its cap, which follows the money of the moment."""
    if request.verbatim is not None:
        return [request.verbatim.mark]
    content = [tool.name for tool in request.tools]
    for message in request.messages:
        content += (message.role, message.text)
        for call in message.calls:
            content += (call.name, call.arguments)
    return content
