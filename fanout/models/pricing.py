"""The price that a provider really charges: the listed or the given one, with its surcharges."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from urllib.parse import urlsplit

from budgets import Price, Rates
from fanout.models import families, options
from fanout.models.addresses import Address
from fanout.models.listings import ListedModel, look_up, price_in_tier
from fanout.models.model import Api, Model, StoredPrice
from fanout.models.providers import HALF, Provider

_REGIONAL_HOST = re.compile(
    r"(mtls-)?[a-z]{2}\.api\.openai\.com|us\.api\.x\.ai|api\.[a-z]{2}\.mistral\.ai"
)
_REGIONAL = Fraction(11, 10)
_FIRST_REGIONAL_GPT = (5, 4)
_CACHE_WRITE = Fraction(5, 4)
_LONG_CACHE_WRITE = Fraction(5, 2)
FAST_TIERS = ("priority", "fast", "ultrafast")
_USUAL_SURCHARGE = Fraction(2)


@dataclass(frozen=True, slots=True)
class Tariff:
    """All that decides what one model costs. `name` is in lower case."""

    model: Model
    name: str
    provider: Provider
    api: Api
    address: Address
    listing: ListedModel | None

    def live(self) -> Price | None:
        """The price of an ordinary call, or None if it is unknown."""
        if isinstance(self.model.price, Price):
            return self._given(self.model.price)
        return self._listed(self.listing.price if self.listing else None)

    def of_tier(self, live: Price | None) -> Price | None:
        """The given price, or else the listed one, or else the provider's usual part of `live`."""
        model, provider = self.model, self.provider
        if isinstance(model.tier_price, Price):
            return self._given(model.tier_price)
        if model.tier is None or live is None:
            return None
        if model.price is None and (listed := price_in_tier(provider, self.name, model.tier)):
            return self._listed(listed)
        if model.tier == "flex":
            return live.scaled(provider.flex or HALF)
        if not provider.caches_in_batches:
            live = Price(tuple(replace(rates, cached=rates.input) for rates in live.tiers))
        return live.scaled(HALF)

    def _listed(self, price: Price | None) -> Price | None:
        if price is None:
            return None
        exempt = (families.gpt_version(self.name) or _FIRST_REGIONAL_GPT) < _FIRST_REGIONAL_GPT
        if not exempt and _REGIONAL_HOST.fullmatch(urlsplit(self.address.root).hostname or ""):
            price = price.scaled(_REGIONAL)
        return self._for_cache_lifetime(price)

    def _given(self, price: Price) -> Price:
        """IN,OUT says nothing of long prompts or of cache writes, and providers charge for both."""
        if isinstance(price, StoredPrice):
            return Price(price.tiers)
        flat, *others = price.tiers
        if not (price.free or others or flat.cache_write != flat.input):
            price = Price((flat, *self._for_long_prompts(flat)))
            if self._charges_for_writes:
                price = _with_writes_at(_CACHE_WRITE, price)
        return self._for_cache_lifetime(price)

    def _for_long_prompts(self, flat: Rates) -> list[Rates]:
        listing = self.listing
        if self.provider.kind != "service" or not (listing and listing.exact and listing.price):
            return []
        usual, *longer = listing.price.tiers
        return [_in_proportion(flat, usual, rates) for rates in longer]

    @property
    def _charges_for_writes(self) -> bool:
        # A deployment's name may hide any model.
        older = families.gpt_version(self.name) and not families.has_breakpoints(self.name)
        return self.api == "messages" or (self.provider.breakpoints and not older)

    def _for_cache_lifetime(self, price: Price) -> Price:
        lifetime = options.at(self.model.options, "prompt_cache_options", "ttl")
        long = lifetime == options.LONG_CACHE_LIFETIME
        return _with_writes_at(_LONG_CACHE_WRITE, price) if long else price


def dearer(one: Price, other: Price) -> Price:
    """A price that is nowhere below either."""
    starts = sorted({rates.above for rates in (*one.tiers, *other.tiers)})
    pairs = ((_rates_above(one, above), _rates_above(other, above)) for above in starts)
    return Price(tuple(Rates(*map(max, astuple(a), astuple(b))) for a, b in pairs))


@functools.cache
def surcharge(provider: Provider, name: str, tier: str) -> Fraction:
    """How many times the usual price a faster tier costs. A deployment can be set to one."""
    listing, fast = look_up(provider, name), price_in_tier(provider, name, tier)
    if not (listing and listing.price and fast) or listing.price.free:
        return _USUAL_SURCHARGE
    return Fraction(fast.worst(1000, 1000), listing.price.worst(1000, 1000))


def _rates_above(price: Price, above: int) -> Rates:
    first, *rest = price.tiers
    return [first, *(rates for rates in rest if rates.above <= above)][-1]


def _in_proportion(given: Rates, usual: Rates, longer: Rates) -> Rates:
    def rate(kind: str) -> int:
        own, base, raised = (getattr(rates, kind) for rates in (given, usual, longer))
        return math.ceil(Fraction(own * raised, base)) if base else int(own)

    return Rates(rate("input"), rate("output"), rate("cached"), rate("cache_write"), longer.above)


def _with_writes_at(factor: Fraction, price: Price) -> Price:
    return Price(
        tuple(
            replace(rates, cache_write=max(rates.cache_write, math.ceil(rates.input * factor)))
            for rates in price.tiers
        )
    )
