"""A model with every blank filled in: where its calls go, what they cost, and what it can do."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from budgets import Price
from fanout.models import caching, families, options, pricing, schemas
from fanout.models.addresses import Address
from fanout.models.model import Api, Model, Tier
from fanout.models.providers import COMPATIBLE, Provider
from fanout.records import tokens
from fanout.records.errors import InputError
from fanout.records.messages import Failure, Reply, Request

# Where a resume looks for a key that was given in code to a server with no variable of its own.
SPARE_KEY_ENV = "FANOUT_API_KEY"
_FLEX_TIMEOUT = 15 * 60.0
# Servers stop a few tokens short of the cap, or do not count the last ones.
_CAP_SLACK = 16


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """Where calls go and what they cost. A `price` of None is unknown, which is not free.

    `price` is that of an ordinary call, and `tier_price` that of one in the model's `tier`.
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
    tier: Tier | None = None
    tier_price: Price | None = None
    warnings: tuple[str, ...] = ()
    model: Model
    dialect: Provider = field(default=COMPATIBLE, repr=False)
    address: Address = field(default=Address(""), repr=False)
    api: Api = "chat"
    key_env: str = SPARE_KEY_ENV
    key: str | None = field(default=None, repr=False)

    @property
    def stored(self) -> dict[str, Any]:
        """JSON from which `Model.restore` reaches the same place at the same price. No secrets."""
        limits = {
            "name": self.name,
            "price": _stored(self.price),
            "context_window": self.context_window,
            "max_output_tokens": self.max_output,
            "rpm": self.rpm,
            "tpm": self.tpm,
        }
        if self.builtin:
            return limits
        # Left out when not given, so that a model is stored as the first release stored it.
        newer = {
            "structured_output": self.model.structured_output,
            "tier": self.tier,
            "tier_price": _stored(self.tier_price),
        }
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

    def price_to_hold(self, *, in_batch: bool = False) -> Price | None:
        """The dearest rates at which a call can be billed: a live one, or a line of a batch.

        A flex call may be served, and billed, as an ordinary one, unless the provider says never.
        """
        if in_batch:
            return self.tier_price if self.tier == "batch" else self.price
        if self.tier != "flex" or self.tier_price is None:
            return self.price
        if self.dialect.keeps_flex:
            return self.tier_price
        return self.price and pricing.dearer(self.price, self.tier_price)

    def price_to_book(self, got: Reply | Failure) -> Price | None:
        """The rates of the tier that the provider says it used."""
        if self.tier is not None and got.tier == self.tier:
            return self.tier_price
        if self.native and self.price and got.tier in pricing.FAST_TIERS:
            return self.price.scaled(pricing.surcharge(self.dialect, self.name, got.tier))
        return self.price

    @property
    def least_timeout(self) -> float:
        """The seconds for which a call may be queued. To give up sooner loses its hold."""
        return _FLEX_TIMEOUT if self.tier == "flex" else 0.0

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
        if request.schema is None or (grammar := self._grammar) is None:
            return None
        if request.tools and not grammar.with_tools:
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
        known = known and families.takes_schemas(name)
        return grammar if known or model.structured_output else None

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

    def cache_marks(self, request: Request) -> list[caching.Mark]:
        wanted = request.shared or request.common
        least = self.least_cached if wanted and self._takes_marks else None
        return [] if least is None else caching.marks(request, least)

    @property
    def _takes_marks(self) -> bool:
        return self.api == "messages" or self.breakpoints

    def url(self, path: str) -> str:
        """Where one of the API's paths is, without the address's query."""
        address = self.address
        if self.api == "messages":  # whose SDK takes a base URL without the version
            return address.root.removesuffix("/messages").removesuffix("/v1") + "/v1" + path
        if self.dialect.deployments:
            return address.azure_url(path, self.name)
        return address.root + path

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
        chosen = self.key_env not in (self.dialect.key_env, SPARE_KEY_ENV)
        if chosen or (self.dialect.kind == "service" and not self.address.loopback):
            raise InputError(f"{self.name} at {self.base_url} needs a key; set {self.key_env}")


def _stored(price: Price | None) -> list[dict[str, int]] | None:
    return [asdict(rates) for rates in price.tiers] if price else None
