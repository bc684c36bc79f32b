"""A job's models, and the terms on which each stage calls one: its tier and its second models."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from budgets import Budget
from fanout.coordinator.options import AnyPrice, Options
from fanout.gate import Terms
from fanout.models import Endpoint, Model, beside, resolve, with_keys_apart
from fanout.records.errors import InputError
from fanout.records.spelling import option


def in_tier(model: Model, options: Options, stored: Mapping[str, Any] = {}) -> Model:
    """The model in the tier that was asked for, or else in the one that its run began in."""
    tier, price = options.get("tier", model.tier), options.get("tier_price", model.tier_price)
    if tier is None and stored.get("tier"):
        was = Model.restore(stored)
        tier, price = was.tier, was.tier_price if resolve(model).name == was.name else None
    same = (tier, price) == (model.tier, model.tier_price)
    return model if same else replace(model, tier=tier, tier_price=price)


@dataclass(frozen=True, slots=True)
class SecondModels:
    fallback: Endpoint | None
    escalation: Endpoint | None

    @classmethod
    def of(
        cls, options: Options, workers: Endpoint, stored: Mapping[str, Any] = {}
    ) -> SecondModels:
        """Those in the options, or else in a run's `stored` pace."""
        fallback = options.get("fallback_model"), options.get("fallback_price")
        escalation = options.get("escalation_model"), options.get("escalation_price")
        return cls(
            _second("fallback", *fallback, workers, stored),
            _second("escalation", *escalation, workers, stored),
        )

    @property
    def stored(self) -> dict[str, Any]:
        return {
            "fallback_model": self.fallback and self.fallback.stored,
            "escalation_model": self.escalation and self.escalation.stored,
        }


@dataclass(frozen=True, slots=True)
class Roster:
    workers: Endpoint
    leader: Endpoint
    of_stages: Mapping[str, Model]
    second: SecondModels

    def under(self, budget: Budget, *, spends: bool) -> Callable[[str, bool], Terms]:
        """Gives a stage's terms, by its name and whether workers do it. A model has one client."""

        def priced(endpoint: Endpoint | None, role: str) -> Terms | None:
            if endpoint is None:
                return None
            return Terms.under(budget, endpoint, spends=spends, priced_by=f"{role}_price")

        @functools.cache
        def terms(model: Model | None, works: bool) -> Terms:
            own = Terms.under(budget, self._endpoint(model, works=works), spends=spends)
            return _backed(own if works else own.live, fallback, escalation if works else None)

        def of_stage(name: str, works: bool) -> Terms:
            if (model := self.of_stages.get(name)) is None and self.leader is self.workers:
                return terms(None, True) if works else terms(None, True).live
            return terms(model, works)

        fallback = priced(self.second.fallback, "fallback")
        if fallback is not None and fallback.batched:
            raise InputError("a fallback model is called live; leave out its tier")
        escalation = priced(self.second.escalation, "escalation")
        escalation = escalation and _backed(escalation, fallback, None)
        return of_stage

    def _endpoint(self, model: Model | None, *, works: bool) -> Endpoint:
        """A stage's own model is in the workers' tier, if it is at their address and names none."""
        if model is None:
            return self.workers if works else self.leader
        own, workers = resolve(model), self.workers
        if own.tier or not (works and workers.tier and own.base_url == workers.base_url):
            return own
        api = "messages" if workers.api == "messages" else model.api  # Anthropic's batches need it
        return resolve(replace(model, tier=workers.tier, api=api))


def _backed(terms: Terms, fallback: Terms | None, escalation: Terms | None) -> Terms:
    if terms.batched and fallback is not None:
        raise InputError(
            "a batch shows an outage only hours later, when its lines go in the next one; "
            f"leave out {option('fallback_model')}, or use the flex tier"
        )
    return terms.backed_by(fallback, escalation)


def _second(
    role: str,
    model: Model | str | None,
    price: AnyPrice | None,
    workers: Endpoint,
    stored: Mapping[str, Any],
) -> Endpoint | None:
    name = f"{role}_model"
    if isinstance(model, str):
        model = beside(workers, model)
    elif model is None and stored.get(name):
        model = Model.restore(stored[name])
        if (model.base_url, model.api_key_env) == (workers.base_url, workers.key_env):
            model = replace(model, api_key=workers.model.api_key)  # which no journal keeps
    if model is None:
        if price is not None:
            raise InputError(f"{option(f'{role}_price')} is a price for {option(name)}; give both")
        return None
    model = with_keys_apart(workers.model, model)[1] or model
    endpoint = resolve(model if price is None else replace(model, price=price))
    if endpoint.builtin:
        raise InputError(f"the built-in model cannot be {option(name)}; name a language model")
    return endpoint
