"""Resolving makes no connection, so the addresses of real providers here are only compared."""

import json
import subprocess
import sys

import pytest

from budgets import Price, Rates
from fanout.models import Model, resolve, with_keys_apart
from fanout.records.errors import InputError

LOCAL = "http://127.0.0.1:9000/v1"
OPENAI = "https://api.openai.com/v1"
GROQ = "https://api.groq.com/openai/v1"


@pytest.mark.parametrize(
    ("model", "provider", "name", "url"),
    [
        (Model("gpt-6-luna"), "openai", "gpt-6-luna", OPENAI),
        (Model("groq:llama-3.3-70b"), "groq", "llama-3.3-70b", GROQ),
        (Model("llama", provider="groq"), "groq", "llama", GROQ),
        (Model("llama", base_url=f"{GROQ}/chat/completions/"), "groq", "llama", GROQ),
        (Model("qwen3:0.6b", base_url=LOCAL), "compatible", "qwen3:0.6b", LOCAL),
        (Model("mistral:7b", base_url=LOCAL), "compatible", "mistral:7b", LOCAL),
        (Model("ollama:qwen3:0.6b"), "ollama", "qwen3:0.6b", "http://127.0.0.1:11434/v1"),
        (Model("vllm:m", base_url="http://127.0.0.1:9000"), "vllm", "m", LOCAL),
        (
            Model("m", base_url="https://a.openai.azure.com/"),
            "azure",
            "m",
            "https://a.openai.azure.com/openai/v1",
        ),
        (Model("m", base_url="https://api.x.ai.test"), "compatible", "m", "https://api.x.ai.test"),
    ],
)
def test_a_provider_is_found_by_name_or_by_url(model, provider, name, url):
    endpoint = resolve(model)
    assert (endpoint.provider, endpoint.name, endpoint.base_url) == (provider, name, url)


def test_the_default_is_the_environments_model_or_the_built_in_one(monkeypatch):
    builtin = resolve(Model())
    assert (builtin.builtin, builtin.paid, builtin.price.free) == (True, False, True)
    monkeypatch.setenv("FANOUT_MODEL", "m")
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    assert (resolve(Model()).name, resolve(Model()).base_url) == ("m", LOCAL)
    assert resolve(Model("groq:m")).base_url == GROQ
    assert resolve(Model.restore(builtin.stored)).builtin


def test_list_prices_are_exact_with_their_tiers_also_behind_a_proxy():
    usual = Rates(100_000_000, 500_000_000, cached=10_000_000, cache_write=125_000_000)
    long = Rates(200_000_000, 750_000_000, 20_000_000, 250_000_000, above=272_000)
    for endpoint in resolve(Model("gpt-6-luna")), resolve(Model("gpt-6-luna", base_url=LOCAL)):
        assert endpoint.price == Price((usual, long))
        assert (endpoint.paid, endpoint.reasoning, endpoint.warnings) == (True, True, ())
        assert endpoint.context_window == 922_000


def test_a_price_that_varies_by_the_hour_is_taken_at_its_dearest():
    price = resolve(Model("deepseek:deepseek-v4-flash")).price
    assert price == Price.per_million("0.3", "1.2", "0.006")


@pytest.mark.parametrize(
    ("model", "price", "paid"),
    [
        (Model("no-such-model"), None, True),
        (Model("text-embedding-3-small"), None, True),
        (Model("m", base_url="https://models.test/v1"), None, True),
        (Model("claude-3-haiku-tuned", base_url=LOCAL), None, False),
        (Model("vllm:gpt-6-luna", base_url="http://gpu.test"), None, False),
        (Model("gpt-6-luna", price="0,0"), Price.per_million(0, 0), False),
        (Model("m", base_url=LOCAL, price=(1, 2.5, 0.1)), Price.per_million(1, 2.5, 0.1), True),
    ],
)
def test_an_unknown_price_is_not_zero_and_a_given_one_wins(model, price, paid):
    endpoint = resolve(model)
    assert (endpoint.price, endpoint.paid) == (price, paid)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("xai:grok-4.3", "cannot be capped"),
        ("ollama:m", "4,096 tokens is assumed"),
        ("anthropic:claude-3-haiku-tuned", "is priced as claude-3-haiku"),
    ],
)
def test_what_is_guessed_or_uncapped_is_said(name, words):
    assert words in " ".join(resolve(Model(name)).warnings)


def test_a_missing_key_is_an_error_only_when_asked_for(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    for model, variable in [
        (Model("groq:m"), "GROQ_API_KEY"),
        (Model("m", base_url=GROQ), "GROQ_API_KEY"),
        (Model("m", base_url=LOCAL, api_key_env="MY_KEY"), "MY_KEY"),
    ]:
        endpoint = resolve(model)
        with pytest.raises(InputError, match=f"set {variable}"):
            endpoint.require_key()
    resolve(Model("ollama:m")).require_key()
    monkeypatch.setenv("OPENAI_BASE_URL", GROQ)
    assert resolve(Model("m")).key == "for-openai"


def test_a_stored_model_goes_to_the_same_place_from_another_shell(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    first = resolve(Model("gpt-6-luna", options={"top_p": 0.5}, rpm=9, max_output_tokens=64))
    monkeypatch.setenv("OPENAI_BASE_URL", "http://elsewhere.test")
    again = resolve(Model.restore(json.loads(json.dumps(first.stored))))
    assert (again.base_url, again.price, again.stored) == (LOCAL, first.price, first.stored)


def test_secrets_are_neither_shown_nor_stored(monkeypatch):
    url = "https://ann:secret1@models.test/v1?key=secret2&api-version=7"
    model = Model("m", base_url=url, api_key="secret3")
    endpoint = resolve(model)
    assert "secret" not in f"{model}{endpoint}{endpoint.stored}"
    assert endpoint.base_url == "https://models.test/v1?api-version=7"
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("FANOUT_API_KEY", "for-this-server")
    assert resolve(Model.restore(endpoint.stored)).key == "for-this-server"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"name": " "}, "not empty"),
        ({"name": "groq:"}, "names no model"),
        ({"name": "azure:m"}, "AZURE_OPENAI_ENDPOINT"),
        ({"name": None, "base_url": LOCAL}, "name one with model="),
        ({"provider": "grok"}, "choose from openai"),
        ({"api": "rest"}, "choose from chat"),
        ({"base_url": "localhost:8080"}, "write it like http"),
        ({"base_url": "http://localhost:port"}, "write it like http"),
        ({"price": "1"}, "IN,OUT"),
        ({"price": "1,-2"}, "negative"),
        ({"context_window": 0}, "above zero"),
        ({"rpm": True}, "above zero"),
        ({"api_key_env": "sk-secret"}, "not a key$"),
        ({"client": object()}, "AsyncOpenAI"),
        ({"options": {"seed": object()}}, "JSON"),
        ({"options": {"n": 2}}, "several replies"),
        ({"options": {"max_tokens": 9}}, "max_output_tokens="),
        ({"options": {"service_tier": "priority"}}, "price"),
        ({"options": {"web_search_options": {}}}, "bills for"),
        ({"options": {"extra_body": {"model": "dearer"}}}, "model="),
        ({"options": {"response_format": {"json_schema": {"schema": {}}}}}, "fields="),
    ],
)
def test_bad_settings_are_refused_with_the_way_out(settings, words):
    with pytest.raises(InputError, match=words):
        resolve(Model(**{"name": "m"} | settings))


def test_nothing_heavy_is_imported_until_it_is_needed():
    script = (
        "import sys; from fanout.models import Model, resolve; resolve(Model('ollama:m'));"
        "print(*{'openai', 'httpx', 'genai_prices', 'pydantic', 'trio'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


@pytest.mark.parametrize(
    ("first", "second", "keyed"),
    [
        ({}, {"base_url": "https://b.test/v1"}, [True, False]),
        ({"base_url": "https://a.test/v1"}, {}, [False, True]),
        ({"base_url": "https://a.test/v1"}, {"base_url": "https://b.test/v1"}, [True, False]),
        ({"base_url": "https://a.test/one"}, {"base_url": "https://a.test/two"}, [True, True]),
        ({}, {"base_url": "https://b.test/v1", "api_key_env": "OPENAI_API_KEY"}, [True, True]),
    ],
)
def test_two_servers_do_not_share_the_usual_key(first, second, keyed, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-usual")
    models = (Model("m", price="1,2", context_window=8000, **each) for each in (first, second))
    assert [resolve(model).key == "the-usual" for model in with_keys_apart(*models)] == keyed
