"""What tokens cost: after a call (`cost`), and at worst before it (`worst`)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from budgets.amounts import Number, Unit

_MILLION = 10**6


@dataclass(frozen=True, slots=True)
class Usage:
    """Billed tokens. `cached` and `cache_write` are parts of `input`; `reasoning`, of `output`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0

    def __post_init__(self) -> None:
        if min(self.input, self.output, self.cached, self.cache_write, self.reasoning) < 0:
            raise ValueError(f"token counts cannot be negative: {self}")
        if self.cached + self.cache_write > self.input or self.reasoning > self.output:
            raise ValueError(f"a part is larger than its whole: {self}")

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True, slots=True)
class Rates:
    """Amounts for a million tokens, for requests of more than `above` input tokens."""

    input: int
    output: int
    cached: int
    cache_write: int
    above: int = 0


@dataclass(frozen=True, slots=True)
class Price:
    """A model's rates, by rising `above`. One tier prices the whole of a request."""

    tiers: tuple[Rates, ...]

    @classmethod
    def per_million(cls, input: Number, output: Number, cached: Number | None = None) -> Price:
        """A flat price, in dollars for a million tokens."""
        fresh = Unit.USD.parse(input)
        reread = fresh if cached is None else Unit.USD.parse(cached)
        return cls((Rates(fresh, Unit.USD.parse(output), reread, fresh),))

    @classmethod
    def per_token(cls) -> Price:
        """One for each token: a token budget is the same ledger at this price."""
        return cls((Rates(_MILLION, _MILLION, _MILLION, _MILLION),))

    @property
    def free(self) -> bool:
        return self._dearest(None) == (0, 0)

    def scaled(self, factor: Fraction) -> Price:
        """Every rate times `factor`, rounded up."""

        def times(rates: Rates) -> Rates:
            amounts = rates.input, rates.output, rates.cached, rates.cache_write
            input, output, cached, cache_write = (math.ceil(each * factor) for each in amounts)
            return Rates(input, output, cached, cache_write, rates.above)

        return Price(tuple(map(times, self.tiers)))

    def cost(self, usage: Usage) -> int:
        """What a call costs, rounded up to a whole unit."""
        rates = self._reachable(usage.input)[-1]
        fresh = usage.input - usage.cached - usage.cache_write
        scaled = (
            fresh * rates.input
            + usage.cached * rates.cached
            + usage.cache_write * rates.cache_write
            + usage.output * rates.output
        )
        return -(-scaled // _MILLION)

    def saved(self, usage: Usage) -> int:
        """What caching took off a call's cost. It is negative for a call that only wrote."""
        return self.cost(Usage(usage.input, usage.output)) - self.cost(usage)

    def worst(self, input: int, output: int) -> int:
        """The most that a call of at most this many tokens can cost, at any rate that can apply."""
        rate_in, rate_out = self._dearest(input)
        return -(-(input * rate_in + output * rate_out) // _MILLION)

    def affordable(self, money: int, input: int, output: int) -> int:
        """The largest output cap, up to `output`, whose worst case fits `money`; 0 if none does."""
        rate_in, rate_out = self._dearest(input)
        left = money * _MILLION - input * rate_in
        if left < 0:
            return 0
        return output if rate_out == 0 else min(output, left // rate_out)

    def _reachable(self, input: int | None) -> tuple[Rates, ...]:
        if len(self.tiers) == 1:
            return self.tiers
        first, *rest = self.tiers
        return (first, *(tier for tier in rest if input is None or input > tier.above))

    def _dearest(self, input: int | None) -> tuple[int, int]:
        if len(self.tiers) == 1:  # as most are, and this is asked ten times for each call
            (tier,) = self.tiers
            return max(tier.input, tier.cached, tier.cache_write), tier.output
        rate_in = rate_out = 0
        for tier in self._reachable(input):
            rate_in = max(rate_in, tier.input, tier.cached, tier.cache_write)
            rate_out = max(rate_out, tier.output)
        return rate_in, rate_out
