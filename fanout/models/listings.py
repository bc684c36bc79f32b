"""What the genai-prices list says of a model, in the ledger's integers."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

from budgets import Price, Rates
from budgets.amounts import NANO
from fanout.models import families
from fanout.models.providers import Provider

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_VERSION = re.compile(r"-(\d{4}-?\d\d-?\d\d|latest)$")
_KINDS = ("input", "output", "cache_read", "cache_write", "output_reasoning")


@dataclass(frozen=True, slots=True)
class ListedModel:
    """`exact` is false when the list matched the name by a pattern, to the entry `name`."""

    name: str
    exact: bool
    price: Price | None
    context_window: int | None


def look_up(provider: Provider, name: str) -> ListedModel | None:
    entry = _entry(provider, name)
    if entry is None:
        return None
    window = entry.context_window and families.input_limit(entry.id, entry.context_window)
    return ListedModel(entry.id, _is_exact(entry, name), _price(entry, {}), window)


def price_in_tier(provider: Provider, name: str, tier: str) -> Price | None:
    """None unless the list has rates of its own for that tier."""
    entry = _entry(provider, name)
    context = {"processing" if tier == "batch" else "service_tier": tier}
    if entry is None or not any(each.when == context for each in entry.price_variants or ()):
        return None
    return _price(entry, context)


def _entry(provider: Provider, name: str) -> ModelInfo | None:
    if not provider.listed_as:
        return None
    from genai_prices.data_snapshot import get_snapshot

    sellers = get_snapshot().providers
    for seller_id in provider.listed_as:
        seller = next((each for each in sellers if each.id == seller_id), None)
        entry = seller.find_model(name, all_providers=sellers) if seller else None
        # On an unknown server, a name that only resembles a listed one says nothing of its price.
        if entry is not None and (_is_exact(entry, name) or provider.kind == "service"):
            return entry
    return None


def _is_exact(entry: ModelInfo, name: str) -> bool:
    return _VERSION.sub("", name.lower()) == _VERSION.sub("", entry.id.lower())


def _price(entry: ModelInfo, context: dict[str, str]) -> Price | None:
    """The dearest rates of the coming day, since some providers charge by the hour."""
    now = datetime.now(UTC)
    day = [entry.get_prices(now + timedelta(minutes=30 * step), context) for step in range(48)]
    sheets = list({id(sheet): sheet for sheet in day}.values())
    if entry.id.endswith(":free"):
        return Price.per_million(0, 0)
    for sheet in sheets:
        # A gap in the list is not a price of zero, and a fee for each request fits no hold.
        gap = _rate(sheet, "input", 0) is None or _rate(sheet, "output", 0) is None
        if gap or getattr(sheet, "requests_kcount", None):
            return None
    starts = {
        tier.start
        for sheet in sheets
        for kind in _KINDS
        for tier in getattr(getattr(sheet, f"{kind}_mtok", None), "tiers", ())
    }
    return Price(tuple(_rates(sheets, above) for above in sorted({0, *starts})))


def _rates(sheets: list[ModelPrice], above: int) -> Rates:
    def dearest(kind: str, otherwise: str) -> int:
        pairs = ((_rate(each, kind, above), _rate(each, otherwise, above)) for each in sheets)
        return max(other or 0 if own is None else own for own, other in pairs)

    return Rates(
        input=dearest("input", "input"),
        output=max(dearest("output", "output"), dearest("output_reasoning", "output")),
        cached=dearest("cache_read", "input"),
        cache_write=dearest("cache_write", "input"),
        above=above,
    )


def _rate(sheet: ModelPrice, kind: str, above: int) -> int | None:
    rate = getattr(sheet, f"{kind}_mtok", None)
    if rate is None:
        return None
    if not isinstance(rate, Decimal):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= above)][-1]
    return math.ceil(Decimal(rate) * NANO)
