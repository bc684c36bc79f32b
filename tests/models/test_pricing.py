"""Surcharges: the booked price is the one that the provider bills. Resolving connects nowhere."""

import json
from dataclasses import asdict

import pytest

from budgets import Price, Rates, Usage
from fanout import Coordinator, testing
from fanout.models import Model, bills, resolve
from fanout.records.errors import InputError

DOLLAR = 10**9
LONG = " ".join(f"The board met and agreed on the {word} plan." for word in ["first", "last"] * 150)


def dollars(model, **usage):
    return resolve(model).price.cost(Usage(**usage)) / DOLLAR


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("gpt-6-luna", 0.125),
        ("azure:gpt-6-luna", 0.125),
        ("azure:our-deployment", 0.125),
        ("gpt-4.1", 0.1),
        ("groq:openai/gpt-oss-20b", 0.1),
    ],
)
def test_a_given_price_has_the_providers_surcharge_for_cache_writes(name, written, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://a.openai.azure.com")
    model = Model(name, price="1,2", context_window=200_000)
    assert dollars(model, input=100_000, cache_write=100_000) == written


def test_a_given_price_rises_for_a_long_prompt_as_the_listed_one_does():
    model = Model("gpt-6-luna", price="1,2")
    assert dollars(model, input=200_000, output=100_000) == 0.4
    assert dollars(model, input=300_000, output=100_000) == 0.9


def test_a_given_price_at_an_unknown_server_is_taken_as_it_is():
    model = Model("gpt-6-luna", base_url="http://127.0.0.1:9000/v1", price="1,2")
    assert resolve(model).price == Price.per_million(1, 2)


def test_a_long_cache_lifetime_is_priced_and_an_unknown_one_refused():
    model = Model("gpt-6-luna", options={"prompt_cache_options": {"ttl": "12h"}})
    assert dollars(model, input=100_000, cache_write=100_000) == 0.025
    with pytest.raises(InputError, match="use 30m or 12h"):
        Model("gpt-6-luna", options={"prompt_cache_options": {"ttl": "7d"}})


@pytest.mark.parametrize(
    ("name", "host", "usual", "factor"),
    [
        ("gpt-6-luna", "eu.api.openai.com", "api.openai.com", 1.1),
        ("gpt-5.2", "eu.api.openai.com", "api.openai.com", 1),
        ("grok-4.3", "us.api.x.ai", "api.x.ai", 1.1),
        ("mistral-small-latest", "api.eu.mistral.ai", "api.mistral.ai", 1.1),
    ],
)
def test_a_regional_host_costs_a_tenth_more(name, host, usual, factor):
    regional, plain = (Model(name, base_url=f"https://{each}/v1") for each in (host, usual))
    usage = {"input": 1000, "output": 1000}
    assert dollars(regional, **usage) == pytest.approx(dollars(plain, **usage) * factor)


def test_reasoning_in_several_passes_is_refused_or_warned_of():
    with pytest.raises(InputError, match="several passes"):
        Model("gpt-6-sol", options={"reasoning": {"mode": "pro"}})
    assert "several passes" in " ".join(resolve(Model("openrouter:openai/gpt-6-sol-pro")).warnings)


@pytest.mark.parametrize(
    "settings", [{"price": "1,2"}, {"base_url": "https://eu.api.openai.com/v1"}]
)
def test_a_resume_adds_no_surcharge_twice(settings):
    first = resolve(Model("gpt-6-luna", **settings))
    assert resolve(Model.restore(json.loads(json.dumps(first.stored)))).stored == first.stored


def test_a_model_that_the_first_release_stored_is_restored_as_it_was():
    stored = {
        "name": "gpt-6-luna",
        "price": [asdict(Rates(DOLLAR, 2 * DOLLAR, DOLLAR, DOLLAR))],
        "context_window": 1_050_000,
        "max_output_tokens": None,
        "rpm": None,
        "tpm": None,
        "provider": "openai",
        "base_url": "https://api.openai.com/v1",
        "api_key_env": "OPENAI_API_KEY",
        "api": "responses",
        "reasoning": True,
        "reasoning_effort": None,
        "options": {"reasoning": {"mode": "pro"}},
        "sender": None,
        "stream": False,
    }
    endpoint = resolve(Model.restore(stored))
    assert endpoint.stored == stored
    assert "several passes" in " ".join(endpoint.warnings)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_document_that_is_read_once_is_not_written_to_the_cache(api):
    with testing.Provider(implicit_cache=True) as provider:
        model = Model("openai:gpt-6-luna", base_url=provider.url, price="1,2", api=api)
        report = Coordinator(model).run_sync("What?", documents={"a.txt": LONG}, budget="1")
    assert provider.calls[0].input_tokens > 2000
    assert [call.cache_write_tokens for call in provider.calls] == [0] * provider.requests
    assert (report.status, report.cost.total) == ("complete", provider.bill)


def test_writes_that_cannot_be_turned_off_are_booked_as_they_are_billed():
    with testing.Provider(implicit_cache=True) as provider:
        model = Model("azure:our-deployment", base_url=provider.url, price="1,2")
        report = Coordinator(model).run_sync("What?", documents={"a.txt": LONG}, budget="1")
    assert provider.calls[0].cache_write_tokens > 2000
    assert report.cost.total == provider.bill


@pytest.mark.parametrize(
    "counts",
    [
        {"prompt_tokens": 1000, "total_tokens": 1005},
        {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 0}},
        {"prompt_tokens": 300, "total_tokens": 1005},
        {"prompt_tokens": 300},
    ],
)
def test_cached_tokens_under_anthropics_names_are_counted_once(counts):
    cache = {"cache_read_input_tokens": 600, "cache_creation_input_tokens": 100}
    assert bills.usage({**counts, **cache, "completion_tokens": 5}) == Usage(1000, 5, 600, 100)
