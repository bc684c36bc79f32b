"""A model as the user describes it. Nothing here reads the environment or the price list."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, get_args

from budgets import Price, Rates
from budgets.amounts import Number
from fanout.models import options
from fanout.models.addresses import Address
from fanout.models.providers import PROVIDERS
from fanout.records.errors import InputError
from fanout.records.spelling import option

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Api = Literal["chat", "responses", "messages"]
Tier = Literal["flex", "batch"]

_TEXTS = ("name", "provider", "base_url", "api_key", "api_key_env", "reasoning_effort")
_COUNTS = ("context_window", "max_output_tokens", "rpm", "tpm")
_PRICES = ("price", "tier_price")
_CHOICES = {
    "provider": PROVIDERS,
    "api": get_args(Api),
    "sender": ("httpx", "openai"),
    "tier": get_args(Tier),
}


class StoredPrice(Price):
    """The price that a run began with. Its surcharges are in it, and none is added on a resume."""

    @classmethod
    def load(cls, tiers: list[dict[str, int]] | None) -> StoredPrice | None:
        return cls(tuple(Rates(**tier) for tier in tiers)) if tiers else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Price) and self.tiers == other.tiers

    __hash__ = Price.__hash__


@dataclass(frozen=True, repr=False)
class Model:
    """Which model to call, and how: `Model("gpt-6-luna")`, `Model("groq:openai/gpt-oss-20b")`.

    With no name it is FANOUT_MODEL, or else the built-in "extractive". `price` is in dollars for
    a million tokens: "IN,OUT[,CACHED]" or a tuple. `options` go into every request as they are.
    `client` is your own AsyncOpenAI or AsyncAzureOpenAI; it runs on your loop and is left open.
    `tier` is one of the provider's half-price ways, and `tier_price` replaces its listed price.
    """

    name: str | None = None
    _: KW_ONLY
    provider: str | None = None
    base_url: str | None = None
    api_key: str | None = None
    api_key_env: str | None = None
    api: Api | None = None
    price: Price | str | tuple[Number, ...] | None = None
    context_window: int | None = None
    max_output_tokens: int | None = None
    reasoning: bool | None = None
    reasoning_effort: str | None = None
    options: Mapping[str, Any] | None = field(default=None, hash=False)
    client: AsyncOpenAI | None = None
    sender: Literal["httpx", "openai"] | None = None
    stream: bool = False
    rpm: int | None = None
    tpm: int | None = None
    structured_output: bool | None = None
    tier: Tier | None = None
    tier_price: Price | str | tuple[Number, ...] | None = None

    def __post_init__(self) -> None:
        for name in _TEXTS:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, str) and value.strip()):
                raise InputError(f"the model's {name} must be text that is not empty, or left out")
        for name in _COUNTS:
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < 1):
                raise InputError(f"{name} must be a whole number above zero, not {value!r}")
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value is not None and value not in choices:
                raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
        if not isinstance(self.structured_output, bool | None):
            raise InputError("structured_output must be True or False, or left out")
        # Not repeated in the message, since the usual mistake is to give the key itself.
        if self.api_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", self.api_key_env):
            raise InputError("api_key_env takes a variable's name, like MY_API_KEY, not a key")
        if self.base_url is not None:
            Address.parse(self.base_url)
        for name in _PRICES:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _price(value))
        if self.tier_price is not None and self.tier is None:
            raise InputError(
                f"{option('tier_price')} is the price of a tier; give {option('tier')} too"
            )
        if self.options is not None:
            object.__setattr__(self, "options", options.checked(self.options))
        if self.api == "messages" and (self.client is not None or self.sender == "openai"):
            raise InputError("the openai SDK cannot call the messages API; leave out one of them")
        if self.client is not None:
            self._check_client()

    def _check_client(self) -> None:
        from openai import AsyncOpenAI

        if not isinstance(self.client, AsyncOpenAI):
            kind = type(self.client).__name__
            raise InputError(f"client must be an AsyncOpenAI or AsyncAzureOpenAI, not {kind}")
        if self.base_url or self.api_key or self.api_key_env or self.sender == "httpx":
            raise InputError("a client has its own URL, key and sender; give those or the client")
        if self.tier == "batch":
            raise InputError("a batch outlives a client; give its base_url and its key instead")

    def __repr__(self) -> str:
        shown = {each.name: getattr(self, each.name) for each in fields(self)}
        shown["api_key"] = self.api_key and "[redacted]"
        shown["base_url"] = self.base_url and Address.parse(self.base_url).public
        given = (f"{name}={value!r}" for name, value in shown.items() if value is not None)
        return f"Model({', '.join(given)})"

    @classmethod
    def restore(cls, stored: Mapping[str, Any]) -> Model:
        """The model that `Endpoint.stored` describes. Its key comes from the environment again."""
        prices = {name: StoredPrice.load(stored.get(name)) for name in _PRICES}
        model = cls(**{**stored, **prices, "options": None})
        # They passed the check of the release that stored them, and the run must go on.
        object.__setattr__(model, "options", stored.get("options"))
        return model


def _price(given: object) -> Price:
    if isinstance(given, Price):
        return given
    parts = given.split(",") if isinstance(given, str) else given
    if not isinstance(parts, tuple | list) or len(parts) not in (2, 3):
        raise InputError(
            f"the price {given!r} is not IN,OUT[,CACHED]; "
            "give dollars for a million tokens, like 0.10,0.50"
        )
    try:
        return Price.per_million(*parts)
    except ValueError as error:
        raise InputError(f"in the price, {error}") from None
