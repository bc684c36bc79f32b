"""One try at a model call, as a step: its hold, its sending, and what it is billed."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from budgets import Unit, Usage
from fanout.gate.pacing import Pacer
from fanout.gate.slots import Slots
from fanout.gate.steps import Outcome, Step
from fanout.gate.terms import Terms
from fanout.journal import codec
from fanout.models import Sender
from fanout.records import tokens
from fanout.records.messages import Ending, Failure, Fault, Reply, Request

# These faults are answers to that exact request, and the caller builds on them, so they replay.
_FINAL = (Fault.TOO_LONG, Fault.FILTERED)
_LABELS = {Ending.LENGTH: "cut", Ending.REFUSED: "refused", Ending.UNKNOWN: "unknown_ending"}


@dataclass(frozen=True, slots=True)
class Link:
    """The way to one model, shared by concurrent runs."""

    sender: Sender
    pacer: Pacer


@dataclass(frozen=True, slots=True)
class Response:
    """A reply or a failure, with the output cap that was really sent."""

    cap: int
    reply: Reply | None = None
    failure: Failure | None = None


@dataclass(slots=True, kw_only=True)
class ModelCall(Step[Response]):
    """`bound` is an upper bound on the request's input tokens."""

    request: Request
    bound: int
    terms: Terms
    link: Link
    slots: Slots
    timeout: float
    cap: int = 0
    sent_at: float | None = None

    def fit(self, money: int) -> tuple[int, int]:
        price, in_dollars = self.terms.price, self.terms.endpoint.price
        self.cap, hold = self.request.max_output, self.worst
        if money < hold:
            self.cap = price.affordable(money, self.bound, self.cap)
            hold = price.worst(self.bound, self.cap)
        if in_dollars is price:
            return hold, hold
        return hold, in_dollars.worst(self.bound, self.cap) if in_dollars else 0

    async def enter(self) -> None:
        await self.slots.acquire()
        try:
            size = 0
            if self.terms.endpoint.tpm:
                size = self.cap + sum(tokens.estimate(each.text) for each in self.request.messages)
            self.sent_at = await self.link.pacer.wait(size)
        except BaseException:
            self.leave()
            raise

    def leave(self) -> None:
        self.slots.release()

    def details(self, content: bool) -> dict[str, Any]:
        details: dict[str, Any] = {"provider": self.terms.endpoint.provider, "cap": self.cap}
        if content:
            details["messages"] = [{"role": m.role, "text": m.text} for m in self.request.messages]
        return details

    async def send(self) -> Outcome[Response]:
        request = self.request
        if self.cap != request.max_output:
            request = dataclasses.replace(request, max_output=self.cap)
        got = await self.link.sender.send(request, self.timeout)
        return self._replied(got) if isinstance(got, Reply) else self._failed(got)

    def revive(self, result: str) -> Response:
        return codec.load(Response, result)

    def _replied(self, reply: Reply) -> Outcome[Response]:
        response = Response(self.cap, reply)
        barren = not (reply.message.text.strip() or reply.message.calls)
        label = _LABELS.get(reply.ending, "empty" if barren else "ok")
        cost, usd = self._bill(reply.usage, reply.reported_cost)
        return Outcome(
            response,
            label,
            cost=cost,
            usd=usd,
            result=codec.dump(response),
            usage=reply.usage,
            barren=barren,
            first_token=reply.first_token,
            request_id=reply.request_id,
        )

    def _failed(self, failure: Failure) -> Outcome[Response]:
        response = Response(self.cap, failure=failure)
        billed = failure.usage or failure.maybe_billed
        cost, usd = self._bill(failure.usage, None) if billed else (0, 0)
        result = codec.dump(response) if failure.fault in _FINAL else None
        return Outcome(
            response,
            failure.fault,
            cost=cost,
            usd=usd,
            result=result,
            usage=failure.usage,
            barren=True,
            error=failure.message,
            request_id=failure.request_id,
            status=failure.status,
        )

    def _bill(self, usage: Usage | None, reported: int | None) -> tuple[int | None, int]:
        """The cost in the ledger's unit, None if it cannot be known, and the cost in dollars."""
        usd, listed = reported, self.terms.endpoint.price
        if usd is None and usage is not None:
            usd = listed.cost(usage) if listed else 0
        if self.terms.unit is Unit.USD:
            return usd, usd or 0
        return None if usage is None else usage.total, usd or 0
