"""What the provider charges for a call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from fanout.testing.calls import Call

_CACHE_WRITE = Decimal("1.25")
_TIERS: dict[str, int | Decimal] = {
    "default": 1,
    "flex": Decimal("0.5"),
    "batch": Decimal("0.5"),
    "priority": 2,
}


@dataclass(frozen=True, slots=True)
class Rates:
    """Dollars per million tokens."""

    input: Decimal
    output: Decimal
    cached: Decimal

    @classmethod
    def parse(cls, price: Sequence[str | int | Decimal]) -> Rates:
        parts = price.split(",") if isinstance(price, str) else price
        try:
            rates = [Decimal(str(part)) for part in parts]
        except InvalidOperation:
            rates = []
        if len(rates) not in (2, 3) or not all(rate.is_finite() and rate >= 0 for rate in rates):
            raise ValueError(
                "price must be two amounts, dollars per million tokens in and out, "
                f"or three with cached input, not {price!r}"
            )
        return cls(rates[0], rates[1], rates[2] if len(rates) == 3 else rates[0])

    def cost(self, call: Call) -> Decimal:
        fresh = call.input_tokens - call.cached_tokens - call.cache_write_tokens
        millionths = fresh * self.input + call.output_tokens * self.output
        if call.cached_tokens or call.cache_write_tokens:
            millionths += call.cached_tokens * self.cached
            millionths += call.cache_write_tokens * self.input * _CACHE_WRITE
        return (millionths * _TIERS[call.tier]).scaleb(-6)
