"""One try at a model call, as a step: its hold, its sending, and what it is billed."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from budgets import Unit
from fanout.gate.health import Health
from fanout.gate.pacing import Pacer
from fanout.gate.prefixes import Prefix
from fanout.gate.slots import Slots
from fanout.gate.steps import Outcome, Step
from fanout.gate.terms import Terms
from fanout.journal import codec
from fanout.models import Endpoint, Sender
from fanout.records import tokens
from fanout.records.errors import Stopped
from fanout.records.messages import Ending, Failure, Fault, Reply, Request

SMALLEST_WAVE = 3  # new calls that must all fail, for the fault not to be their tasks' own
# These faults are answers to that exact request, and the caller builds on them, so they replay.
_FINAL = (Fault.TOO_LONG, Fault.FILTERED, Fault.MALFORMED)
_LABELS = {Ending.LENGTH: "cut", Ending.REFUSED: "refused", Ending.UNKNOWN: "unknown_ending"}


@dataclass(frozen=True, slots=True)
class Link:
    """The way to one model, shared by concurrent runs."""

    sender: Sender
    pacer: Pacer


@dataclass(frozen=True, slots=True)
class Response:
    """A reply or a failure, with the output cap that was really sent, and the model that got it."""

    cap: int
    reply: Reply | None = None
    failure: Failure | None = None
    model: str | None = None


@dataclass(slots=True, kw_only=True)
class ModelCall(Step[Response]):
    """`bound` is an upper bound on the request's input tokens."""

    request: Request
    bound: int
    terms: Terms
    link: Link
    slots: Slots
    health: Health
    timeout: float
    prefix: Prefix | None = None
    cap: int = 0
    sent_at: float | None = None
    _writes: bool = False

    @property
    def as_sent(self) -> Request:
        request = self.request
        same = self.cap == request.max_output
        return request if same else dataclasses.replace(request, max_output=self.cap)

    def fit(self, money: int) -> tuple[int, int]:
        terms, price = self.terms, self.terms.held
        self.cap, hold = self.request.max_output, self.worst
        if money < hold:
            self.cap = price.affordable(money, self.bound, self.cap)
            hold = price.worst(self.bound, self.cap)
        if terms.unit is Unit.USD:
            return hold, hold
        in_dollars = terms.endpoint.price_to_hold(in_batch=terms.batched)
        return hold, in_dollars.worst(self.bound, self.cap) if in_dollars else 0

    async def enter(self) -> None:
        self._writes = self.prefix is not None and await self.prefix.enter()
        try:
            await self.slots.acquire()
        except BaseException:
            self._leave_prefix()
            raise
        self.health.left()
        try:
            size = 0
            if self.terms.endpoint.tpm:
                size = self.cap + sum(tokens.estimate(each.text) for each in self.request.messages)
            self.sent_at = await self.link.pacer.wait(size)
        except BaseException:
            self.leave()
            raise

    def leave(self) -> None:
        self.health.landed()
        self.slots.release()
        self._leave_prefix()

    def details(self, content: bool) -> dict[str, Any]:
        details: dict[str, Any] = {"provider": self.terms.endpoint.provider, "cap": self.cap}
        if content:
            details["messages"] = [{"role": m.role, "text": m.text} for m in self.request.messages]
        return details

    async def send(self) -> Outcome[Response]:
        got = await self.link.sender.send(self.as_sent, self.timeout)
        return outcome_of(got, self.cap, self.terms.endpoint, self.terms.unit)

    def revive(self, result: str) -> Response:
        return codec.load(Response, result)

    def _leave_prefix(self) -> None:
        if self.prefix is not None:
            self.prefix.leave(wrote=self._writes)


def all_rejected(failure: Failure) -> Stopped:
    way_out = "check the account and the model's options, then resume"
    return Stopped(f"every call is rejected ({failure.message}); {way_out}")


def outcome_of(got: Reply | Failure, cap: int, endpoint: Endpoint, unit: Unit) -> Outcome[Response]:
    """What is booked for a call that was sent with this `cap`, live or in a batch."""
    if isinstance(got, Reply):
        response, usd = Response(cap, got, model=endpoint.name), got.reported_cost
        barren = not (got.message.text.strip() or got.message.calls)
        label = _LABELS.get(got.ending, "empty" if barren else "ok")
        outcome = Outcome(response, label, 0, barren=barren, first_token=got.first_token)
    else:
        response, usd = Response(cap, failure=got, model=endpoint.name), None
        outcome = Outcome(response, got.fault, 0, barren=True, error=got.message, status=got.status)
    if isinstance(got, Reply) or got.fault in _FINAL:
        outcome.result = codec.dump(response)
    usage = outcome.usage = got.usage
    outcome.request_id = got.request_id
    if isinstance(got, Failure) and not got.billable:
        return outcome
    if usage is not None and (price := endpoint.price_to_book(got)) is not None:
        usd = price.cost(usage) if usd is None else usd
        if unit is Unit.USD and (usage.cached or usage.cache_write):
            outcome.saved = price.saved(usage)
    outcome.usd = usd or 0
    outcome.cost = usd if unit is Unit.USD else usage.total if usage else None
    return outcome
