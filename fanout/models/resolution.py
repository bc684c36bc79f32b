"""Filling in a model's blanks, from the environment, the providers and the price list."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, get_args
from urllib.parse import urlencode, urlsplit

from budgets import Price
from fanout.models import families, options, pricing
from fanout.models.addresses import Address
from fanout.models.endpoint import SPARE_KEY_ENV, Endpoint
from fanout.models.listings import ListedModel, look_up
from fanout.models.model import Api, Model, StoredPrice, Tier
from fanout.models.providers import (
    AZURE,
    COMPATIBLE,
    OPENAI,
    PROVIDERS,
    Provider,
    provider_at,
    split_name,
)
from fanout.records.errors import InputError
from fanout.records.spelling import either, option

_BUILTIN = "extractive"
_AZURE_RESPONSES_SINCE = "2025-03-01"


def resolve(model: Model) -> Endpoint:
    """Fill in what `model` leaves open. It needs no key and makes no connection."""
    named, name = _name(model)
    if name == _BUILTIN and named is None:
        return _builtin(model)

    provider, address = _locate(model, named)
    given = model.price if isinstance(model.price, Price) else None
    # Loading the list takes a while, and only a service's says more than a given price does.
    settled = isinstance(given, StoredPrice) or (given and provider.kind != "service")
    listing = None if settled and model.context_window else look_up(provider, name)
    api = model.api or _usual_api(model, name.lower(), provider, address, named is not None)
    _require_tier(model, provider, api)
    tariff = pricing.Tariff(model, name.lower(), provider, api, address, listing)
    price = tariff.live()
    window = model.context_window or (listing.context_window if listing else None)
    reasoning = _reasons(model, name.lower())
    key_env = _key_env(model, provider, named is not None)
    return Endpoint(
        name=name,
        provider=provider.name,
        base_url=address.public,
        builtin=False,
        price=price,
        paid=not price.free if price else not (provider.kind == "local" or address.loopback),
        context_window=window or provider.context_window,
        max_output=model.max_output_tokens,
        reasoning=reasoning,
        rpm=model.rpm,
        tpm=model.tpm,
        tier=model.tier,
        tier_price=tariff.of_tier(price),
        warnings=(
            *_guesses(name, provider, None if given else listing, window),
            *_without_effect(model, name, provider, api),
            *_risks(model, name, provider, reasoning),
        ),
        model=model,
        dialect=provider,
        address=address,
        api=api,
        key_env=key_env,
        key=None if model.client else (model.api_key or "").strip() or _env(key_env),
    )


def with_keys_apart(first: Model | None, second: Model | None) -> tuple[Model | None, Model | None]:
    """Two models at two servers never share OPENAI_API_KEY unless both name it.

    It stays with OpenAI or OPENAI_BASE_URL, or else with the first. The other gets FANOUT_API_KEY.
    """
    if second is None:
        return first, second
    one, other = _takes_usual_key(first or Model()), _takes_usual_key(second)
    if one is None or other is None or one.server == other.server:
        return first, second
    if other.borrows:
        return first, replace(second, api_key_env=SPARE_KEY_ENV)
    if first and one.borrows:
        return replace(first, api_key_env=SPARE_KEY_ENV), second
    return first, second


def in_each_tier(endpoint: Endpoint) -> list[Endpoint]:
    """The same model live, and in each tier that it is known to have. Empty if there is none."""
    tiers = []
    for tier in get_args(Tier):
        if tier == endpoint.tier:
            tiers.append(endpoint)
        elif endpoint.tier or endpoint.dialect.kind == "service":
            with contextlib.suppress(InputError):
                tiers.append(resolve(replace(endpoint.model, tier=tier, tier_price=None)))
    return tiers and [replace(endpoint, tier=None, tier_price=None), *tiers]


def beside(first: Endpoint, name: str) -> Model:
    """A second model, at the first's address and with its key unless it names another provider.

    It has its own price, tier and options. A context window is kept only if none is listed.
    """
    own, its = split_name(name)[0], _name(first.model)[0]
    if first.builtin or own not in (None, its):
        return Model(name)
    apart: dict[str, Any] = dict.fromkeys(("price", "tier", "tier_price", "options"))
    apart |= dict.fromkeys(("reasoning", "reasoning_effort", "structured_output"))
    model = replace(first.model, name=name, provider=its.name if its else None, **apart)
    listing = look_up(first.dialect, _name(model)[1])
    window = None if listing and listing.context_window else model.context_window
    return replace(model, context_window=window, api=None if first.native else model.api)


class _Taker(NamedTuple):
    server: str
    borrows: bool


def _takes_usual_key(model: Model) -> _Taker | None:
    named, name = _name(model)
    if name == _BUILTIN and named is None:
        return None
    provider, address = _locate(model, named)
    if _key_env(model, provider, named is not None) != OPENAI.key_env:
        return None
    server = urlsplit(address.root).netloc
    home = urlsplit(Address.parse(_env(OPENAI.url_env) or str(OPENAI.url)).root).netloc
    return _Taker(server, provider is COMPATIBLE and server != home and not model.api_key_env)


def _name(model: Model) -> tuple[Provider | None, str]:
    written = (model.name or _env("FANOUT_MODEL") or _BUILTIN).strip()
    named, name = split_name(written)
    if model.provider and named is not PROVIDERS[model.provider]:
        named, name = PROVIDERS[model.provider], written
    if not name:
        raise InputError(f"{written!r} names no model; write it like {written}NAME")
    return named, name


def _builtin(model: Model) -> Endpoint:
    if model.name is None and (model.base_url or model.client):
        raise InputError(f"a server was given but no model; name one with {option('model')}")
    if model.tier:
        raise InputError(
            f"the built-in model has no tiers; name a provider's with {option('model')}"
        )
    from fanout.models.extractive import CONTEXT_WINDOW

    return Endpoint(
        name=_BUILTIN,
        provider="builtin",
        base_url=None,
        builtin=True,
        price=model.price if isinstance(model.price, Price) else Price.per_million(0, 0),
        paid=False,
        context_window=model.context_window or CONTEXT_WINDOW,
        max_output=model.max_output_tokens,
        reasoning=False,
        rpm=model.rpm,
        tpm=model.tpm,
        model=model,
    )


def _locate(model: Model, named: Provider | None) -> tuple[Provider, Address]:
    url = str(model.client.base_url) if model.client else model.base_url
    if model.client and named is None:
        from openai import AsyncAzureOpenAI

        named = AZURE if isinstance(model.client, AsyncAzureOpenAI) else None
    if model.client and (version := model.client.default_query.get("api-version")):
        url = f"{url}?{urlencode({'api-version': version})}"
    usual = named or OPENAI
    url = url or _env(usual.url_env) or usual.url
    if url is None:
        raise InputError(
            f"{usual.name} needs an address; give {option('base_url')} or set {usual.url_env}"
        )
    provider = named or provider_at(Address.parse(url).root)
    return provider, Address.parse(url, provider.path)


def _key_env(model: Model, provider: Provider, named: bool) -> str:
    if model.api_key_env:
        return model.api_key_env
    if provider is COMPATIBLE and (model.api_key or model.client):
        return SPARE_KEY_ENV
    # Whoever points OPENAI_BASE_URL at a provider has put its key in OPENAI_API_KEY.
    as_in_sdk = not (named or model.base_url or model.client or model.api_key)
    if as_in_sdk and not _env(provider.key_env) and _env(OPENAI.key_env):
        return OPENAI.key_env
    return provider.key_env


def _reasons(model: Model, name: str) -> bool:
    if model.reasoning is not None:
        return model.reasoning
    if model.reasoning_effort is not None:
        return model.reasoning_effort != "none"
    if thinking := options.at(model.options, "thinking", "type"):
        return thinking != "disabled"
    return families.reasons(name)


def _usual_api(model: Model, name: str, provider: Provider, address: Address, named: bool) -> Api:
    # Whoever gave an address, options or a sender has written them for chat completions.
    for_chat = model.base_url or model.options or model.client or model.sender == "openai"
    if provider.messages and (model.tier == "batch" or (named and not for_chat)):
        return "messages"
    if provider.deployments:
        too_old = (address.dated_version or _AZURE_RESPONSES_SINCE) < _AZURE_RESPONSES_SINCE
        if too_old or (address.deployment and not model.client):
            return "chat"
    return "responses" if provider.native and families.needs_responses(name) else "chat"


def _require_tier(model: Model, provider: Provider, api: Api) -> None:
    without = f"leave out {option('tier')}"
    if model.tier == "flex" and (provider.flex is None or api == "messages"):
        lacking = provider.name if provider.flex is None else "the messages API"
        way_out = f"use {option('tier', 'batch')}" if provider.batch_limits else without
        raise InputError(f"{lacking} has no flex tier; {way_out}")
    if model.tier == "batch" and provider.batch_limits is None:
        way_out = f"use {option('tier', 'flex')}" if provider.flex else without
        raise InputError(f"batches cannot be sent to {provider.name}; {way_out}")
    if model.tier == "batch" and provider.messages and api != "messages":
        raise InputError(f"{provider.name} takes batches only with {option('api', 'messages')}")


def _guesses(
    name: str, provider: Provider, listing: ListedModel | None, window: int | None
) -> Iterator[str]:
    if window is None:
        yield (
            f"the context window of {name} is unknown, so {provider.context_window:,} tokens is "
            f"assumed; set it with {either('context_window')}"
        )
    if listing and listing.price and not listing.exact:
        yield f"{name} is priced as {listing.name}; if that is wrong, give {either('price')}"


def _without_effect(model: Model, name: str, provider: Provider, api: Api) -> Iterator[str]:
    if model.tier == "flex" and provider.flex == 1:
        yield f"the flex tier of {provider.name} has higher rate limits, but the usual price"
    effort = model.reasoning_effort not in (None, "none")
    if effort and api == "messages" and not families.takes_effort(name.lower()):
        yield f"{name} takes no reasoning effort, so the one that was given is not sent"


def _risks(model: Model, name: str, provider: Provider, reasoning: bool) -> Iterator[str]:
    pro = families.has_breakpoints(name.lower()) and name.endswith("-pro")
    if pro or options.reasons_in_passes(model.options):
        yield f"{name} bills several passes for one call, so the bill can pass the budget"
    if reasoning and (not provider.caps_reasoning or "grok" in name.lower()):
        yield f"the reasoning of {name} cannot be capped, so the bill can pass the budget"
    if name.endswith(":online"):
        yield f"{name} is also billed for its searches, so the bill can pass the budget"


def _env(variable: str | None) -> str | None:
    return os.environ.get(variable, "").strip() or None if variable else None
