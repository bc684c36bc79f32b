"""The price that a provider really charges: the listed or the given one, with its surcharges."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from fractions import Fraction
from urllib.parse import urlsplit

from budgets import Price, Rates
from fanout.models import families, options
from fanout.models.addresses import Address
from fanout.models.listings import Listing
from fanout.models.model import Api, Model, StoredPrice
from fanout.models.providers import Provider

_REGIONAL_HOST = re.compile(
    r"(mtls-)?[a-z]{2}\.api\.openai\.com|us\.api\.x\.ai|api\.[a-z]{2}\.mistral\.ai"
)
_REGIONAL = Fraction(11, 10)
_FIRST_REGIONAL_GPT = (5, 4)
_CACHE_WRITE = Fraction(5, 4)
_LONG_CACHE_WRITE = Fraction(5, 2)


def live(
    model: Model, name: str, provider: Provider, api: Api, address: Address, listing: Listing | None
) -> Price | None:
    """The price of an ordinary call, or None if it is unknown."""
    given, listed = model.price, listing.price if listing else None
    if isinstance(given, StoredPrice):
        return Price(given.tiers)
    if isinstance(given, Price):
        price = _completed(
            given, name, provider, api, listed if listing and listing.exact else None
        )
    elif listed is not None:
        price = listed.scaled(_REGIONAL) if _is_regional(address, name) else listed
    else:
        return None
    if options.at(model.options, "prompt_cache_options", "ttl") == options.LONG_CACHE_LIFETIME:
        return _with_writes_at(_LONG_CACHE_WRITE, price)
    return price


def _completed(
    given: Price, name: str, provider: Provider, api: Api, listed: Price | None
) -> Price:
    """IN,OUT says nothing of long prompts or of cache writes, and a provider charges for both."""
    flat, *others = given.tiers
    if given.free or others or flat.cache_write != flat.input:
        return given
    if listed is not None and provider.kind == "service":
        usual, *longer = listed.tiers
        given = Price((flat, *(_in_proportion(flat, usual, rates) for rates in longer)))
    # A deployment's name may hide any model.
    older = families.gpt_version(name) and not families.has_breakpoints(name)
    charged = api == "messages" or (provider.breakpoints and not older)
    return _with_writes_at(_CACHE_WRITE, given) if charged else given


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


def _is_regional(address: Address, name: str) -> bool:
    exempt = (families.gpt_version(name) or _FIRST_REGIONAL_GPT) < _FIRST_REGIONAL_GPT
    return not exempt and bool(_REGIONAL_HOST.fullmatch(urlsplit(address.root).hostname or ""))
