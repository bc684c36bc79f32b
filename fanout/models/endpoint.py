"""A model with every blank filled in, from the environment, the providers and the price list."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from budgets import Price
from fanout.models import caching, families, options, pricing, schemas
from fanout.models.addresses import Address
from fanout.models.listings import Listing, look_up
from fanout.models.model import Api, Model, StoredPrice
from fanout.models.providers import (
    AZURE,
    COMPATIBLE,
    OPENAI,
    PROVIDERS,
    Provider,
    provider_at,
    split_name,
)
from fanout.records import tokens
from fanout.records.errors import InputError
from fanout.records.messages import Reply, Request

_BUILTIN = "extractive"
# Where a resume looks for a key that was given in code to a server with no variable of its own.
_SPARE_KEY_ENV = "FANOUT_API_KEY"
_AZURE_RESPONSES_SINCE = "2025-03-01"
# Servers stop a few tokens short of the cap, or do not count the last ones.
_CAP_SLACK = 16


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """Where calls go and what they cost. A `price` of None is unknown, which is not free.

    `base_url` is safe to show. The fields after `warnings` are for the senders.
    """

    name: str
    provider: str
    base_url: str | None
    builtin: bool
    price: Price | None
    paid: bool
    context_window: int
    max_output: int | None
    reasoning: bool
    rpm: int | None
    tpm: int | None
    warnings: tuple[str, ...] = ()
    model: Model
    dialect: Provider = field(default=COMPATIBLE, repr=False)
    address: Address = field(default=Address(""), repr=False)
    api: Api = "chat"
    key_env: str = _SPARE_KEY_ENV
    key: str | None = field(default=None, repr=False)

    @property
    def stored(self) -> dict[str, Any]:
        """JSON from which `Model.restore` reaches the same place at the same price. No secrets."""
        limits = {
            "name": self.name,
            "price": [asdict(tier) for tier in self.price.tiers] if self.price else None,
            "context_window": self.context_window,
            "max_output_tokens": self.max_output,
            "rpm": self.rpm,
            "tpm": self.tpm,
        }
        if self.builtin:
            return limits
        # Left out when not given, so that a model is stored as the first release stored it.
        newer = {"structured_output": self.model.structured_output}
        return limits | {
            "provider": self.provider,
            "base_url": self.base_url,
            "api_key_env": self.key_env,
            "api": self.api,
            "reasoning": self.reasoning,
            "reasoning_effort": self.model.reasoning_effort,
            "options": self.model.options,
            "sender": self.model.sender,
            "stream": self.model.stream,
            **{name: value for name, value in newer.items() if value is not None},
        }

    @property
    def native(self) -> bool:
        """Whether calls go to OpenAI's own API."""
        return self.dialect.native and self.api != "messages"

    @property
    def breakpoints(self) -> bool:
        """Whether it takes OpenAI's marks for what to cache."""
        served = self.dialect.breakpoints and self.api != "messages"
        return served and families.has_breakpoints(self.name.lower())

    @property
    def structured_output(self) -> bool:
        """Whether it can enforce a schema. `schema_size` says whether a given one will be sent."""
        return self._grammar is not None

    def schema_for(self, request: Request) -> schemas.Schema | None:
        """The request's schema as it will be sent, or None if it will not be.

        Where every property must be written, an optional one may come back as null.
        """
        grammar = self._grammar
        if request.schema is None or grammar is None or (request.tools and not grammar.with_tools):
            return None
        return schemas.fitted(request.schema, grammar)

    def schema_size(self, request: Request) -> int:
        """An upper bound on the input tokens that the request's schema adds, if it is sent."""
        schema, grammar = self.schema_for(request), self._grammar
        if schema is None or grammar is None:
            return 0
        return grammar.hidden + tokens.bound(json.dumps(schema, ensure_ascii=False))

    @property
    def _grammar(self) -> schemas.Grammar | None:
        model, dialect, name = self.model, self.dialect, self.name.lower()
        if self.builtin or model.structured_output is False or options.set_format(model.options):
            return None
        if self.api == "messages":
            grammar, known = schemas.ANTHROPIC, dialect.messages
        else:
            grammar = dialect.grammar or schemas.LIKE_OPENAI
            known = bool(dialect.grammar and re.search(dialect.grammar_models, name))
        return (
            grammar if model.structured_output or (known and families.takes_schemas(name)) else None
        )

    @property
    def least_cached(self) -> int | None:
        """The fewest tokens of a prefix that is cached, or None if none is known to be."""
        if self._takes_marks:
            # The hold of a run that was priced without a write's surcharge would not cover one.
            rates = self.price.tiers[0] if self.price else None
            cached = rates is None or rates.cache_write > rates.input
        else:
            cached = self.dialect.caches
        return families.least_cached(self.name.lower()) if cached else None

    def caches(self, request: Request) -> bool:
        """Whether the request's shared prefix will be cached, once a reply to it has begun."""
        least = self.least_cached
        return least is not None and bool(caching.marks(request, least))

    def cache_marks(self, request: Request) -> list[int]:
        """The indexes of the messages to mark."""
        least = self.least_cached if request.shared and self._takes_marks else None
        return [] if least is None else caching.marks(request, least)

    @property
    def _takes_marks(self) -> bool:
        return self.api == "messages" or self.breakpoints

    def url(self, path: str) -> str:
        """Where one of the API's paths is, without the address's query."""
        address = self.address
        if self.api == "messages":  # whose SDK takes a base URL without the version
            return address.root.removesuffix("/messages").removesuffix("/v1") + "/v1" + path
        return (
            address.azure_url(path, self.name) if self.dialect.deployments else address.root + path
        )

    def context_filled(self, reply: Reply, cap: int) -> bool:
        """Whether a reply that ended at a limit met the end of the context, and not its `cap`."""
        usage = reply.usage
        if reply.context_full or usage is None:
            return reply.context_full
        if usage.output >= cap - min(max(_CAP_SLACK, cap // 50), cap // 4):
            return False
        # A service's context is known. Far short of it, the model met its own limit on output.
        return self.dialect.kind != "service" or usage.total >= self.context_window * 9 // 10

    def require_key(self) -> None:
        """Raise InputError if no call could succeed for want of a key."""
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            source = "api_key" if self.model.api_key else self.key_env
            raise InputError(f"the key in {source} has characters that no key has; copy it again")
        if self.key or self.builtin or self.model.client or self.address.login:
            return
        chosen = self.key_env not in (self.dialect.key_env, _SPARE_KEY_ENV)
        if chosen or (self.dialect.kind == "service" and not self.address.loopback):
            raise InputError(f"{self.name} at {self.base_url} needs a key; set {self.key_env}")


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
    price = pricing.live(model, name.lower(), provider, api, address, listing)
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
        warnings=(
            *_guesses(name, provider, None if given else listing, window),
            *_unsent(model, name, api),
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
        return first, replace(second, api_key_env=_SPARE_KEY_ENV)
    if first and one.borrows:
        return replace(first, api_key_env=_SPARE_KEY_ENV), second
    return first, second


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
        raise InputError("a server was given but no model; name one with --model")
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
        raise InputError(f"{usual.name} needs an address; give --base-url or set {usual.url_env}")
    provider = named or provider_at(Address.parse(url).root)
    return provider, Address.parse(url, provider.path)


def _key_env(model: Model, provider: Provider, named: bool) -> str:
    if model.api_key_env:
        return model.api_key_env
    if provider is COMPATIBLE and (model.api_key or model.client):
        return _SPARE_KEY_ENV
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
    if provider.messages and named and not for_chat:
        return "messages"
    if provider.deployments:
        too_old = (address.dated_version or _AZURE_RESPONSES_SINCE) < _AZURE_RESPONSES_SINCE
        if too_old or (address.deployment and not model.client):
            return "chat"
    return "responses" if provider.native and families.needs_responses(name) else "chat"


def _guesses(
    name: str, provider: Provider, listing: Listing | None, window: int | None
) -> Iterator[str]:
    if window is None:
        yield (
            f"the context window of {name} is unknown, so {provider.context_window:,} tokens is "
            "assumed; set it with --context-window"
        )
    if listing and listing.price and not listing.exact:
        yield f"{name} is priced as {listing.name}; if that is wrong, give --price"


def _unsent(model: Model, name: str, api: Api) -> Iterator[str]:
    effort = model.reasoning_effort not in (None, "none")
    if effort and api == "messages" and not families.takes_effort(name.lower()):
        yield f"{name} takes no reasoning effort, so --reasoning-effort is not sent"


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
