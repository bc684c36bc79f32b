"""A model's terms under one budget: its price in the ledger's unit, and how much fits a call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from budgets import Budget, Price, Unit, Usage
from fanout.models import Endpoint, dearer
from fanout.records.errors import InputError
from fanout.records.spelling import option

_REASONING_CAP = 4096
_USUAL_REASONING = 400  # a guess, for the expected cost alone
_USEFUL_OUTPUT = 128
_LEAST_ROOM = 100


@dataclass(frozen=True, slots=True, eq=False)
class Terms:
    """Shares and reserves are sized by `price`, which covers a call whichever model serves it.

    A call to this model itself is `held` at its dearest tier. If `batched`, it goes in a batch,
    and the coordinator's calls are made on the `live` terms. The `fallback` serves its calls in an
    outage, and the `escalation` redoes its bad replies.
    """

    endpoint: Endpoint
    unit: Unit
    price: Price
    batched: bool = False
    fallback: Terms | None = None
    escalation: Terms | None = None
    held: Price = field(init=False)
    live: Terms = field(init=False, repr=False)

    def __post_init__(self) -> None:
        held = _in(self.unit, self.endpoint.price_to_hold(in_batch=self.batched))
        object.__setattr__(self, "held", held)
        price = _in(self.unit, self.endpoint.price) if self.batched else None
        object.__setattr__(self, "live", Terms(self.endpoint, self.unit, price) if price else self)

    @classmethod
    def under(
        cls, budget: Budget, endpoint: Endpoint, *, spends: bool = True, priced_by: str = "price"
    ) -> Terms:
        """A mere estimate, which `spends` nothing, needs no cap."""
        if spends and budget.limit is None and endpoint.paid:
            raise InputError(
                f"{endpoint.name} may cost money and needs a cap; "
                f"give {option('budget')} or {option('budget_tokens')}"
            )
        batched = endpoint.tier == "batch"
        price = _in(budget.unit, endpoint.price and endpoint.price_to_hold(in_batch=batched))
        if price is None:
            raise InputError(
                f"no price is known for {endpoint.name}, so a dollar budget cannot hold; "
                f"give its {option(priced_by)} as IN,OUT or use {option('budget_tokens')}"
            )
        return cls(endpoint, budget.unit, price, batched)

    def backed_by(self, fallback: Terms | None, escalation: Terms | None = None) -> Terms:
        price = self.held if fallback is None else dearer(self.held, fallback.held)
        return replace(self, price=price, fallback=fallback, escalation=escalation)

    def for_attempt(self, *, escalated: bool) -> Terms:
        return self.escalation if escalated and self.escalation else self

    def with_others(self) -> Iterator[Terms]:
        """Each of the models that may do its work, after any that it depends on."""
        for other in filter(None, (self.fallback, self.escalation)):
            yield from other.with_others()
        yield from (self, self.live)

    def cap(self, usual: int) -> int:
        """The output cap of a call: the user's, a reasoning model's larger one, or the `usual`."""
        endpoint = self.endpoint
        if endpoint.max_output is not None:
            return min(endpoint.max_output, endpoint.context_window // 2)
        return min(_REASONING_CAP if endpoint.reasoning else usual, endpoint.context_window // 4)

    def floor(self, cap: int) -> int:
        """How far a cap may be lowered to fit what is left of a share."""
        return self.lowered(cap, _USEFUL_OUTPUT)

    def lowered(self, cap: int, to: int) -> int:
        """A reasoning model's cap is never lowered, since given less it says nothing."""
        return cap if self.endpoint.reasoning else min(cap, to)

    def room(self, prompt: int, cap: int) -> int:
        """Tokens of data that fit beside a prompt, with space to continue and for a miscount."""
        context = self.endpoint.context_window
        return context * 9 // 10 - prompt - max(cap, min(3 * cap, context // 3))

    def require_room(self, room: int) -> None:
        if room < _LEAST_ROOM:
            raise InputError(
                f"the goal and instructions fill the context of {self.endpoint.name}; shorten the "
                f"goal, lower {option('max_output_tokens')}, or correct {option('context_window')}"
            )

    def usual(self, input: int, output: int) -> int:
        """What a call of about this size should cost."""
        flex = self.endpoint.tier == "flex"
        price = (flex and _in(self.unit, self.endpoint.tier_price)) or self.held
        return price.cost(Usage(input, output + _USUAL_REASONING * self.endpoint.reasoning))


def _in(unit: Unit, price: Price | None) -> Price | None:
    return Price.per_token() if unit is Unit.TOKENS else price
