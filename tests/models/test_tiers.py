"""Service tiers: what is asked for, held and booked."""

import json
from decimal import Decimal
from fractions import Fraction

import openai
import pytest

from budgets import Price, Usage
from fanout import testing
from fanout.models import Model, resolve
from fanout.records.errors import InputError
from fanout.records.messages import Failure, Fault

LOCAL = "http://127.0.0.1:9000/v1"
HALF = Fraction(1, 2)


def booked(model, *replies):
    endpoint = resolve(model)
    return Decimal(sum(endpoint.price_to_book(r).cost(r.usage) for r in replies)).scaleb(-9)


@pytest.mark.parametrize("how", [{"api": "chat"}, {"api": "responses"}, {"stream": True}])
async def test_a_flex_call_is_booked_in_the_tier_that_its_reply_names(provider, ask, how):
    provider.script = ["Yes", "Yes", testing.Reply("Yes", tier="default")]
    replies = [await ask(**how), await ask(tier="flex", **how), await ask(tier="flex", **how)]
    assert [reply.tier for reply in replies] == ["default", "flex", "default"]
    live, flex, upgraded = provider.calls
    assert (flex.cost * 2, upgraded.cost) == (live.cost, live.cost)
    assert booked(Model("m", base_url=LOCAL, price="1,2", tier="flex"), *replies) == provider.bill


async def test_flex_replaces_the_tier_that_openai_is_usually_sent(provider, ask):
    await ask(name="openai:gpt-6-luna", tier="flex")
    await ask(name="openai:gpt-6-luna", tier="batch")
    assert [call.body["service_tier"] for call in provider.calls] == ["flex", "default"]


async def test_a_reply_that_names_no_tier_is_flex_only_where_flex_is_never_upgraded(provider, ask):
    choice = {"message": {"content": "Yes"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5}
    provider.script = testing.Fault(200, {"choices": [choice], "usage": usage})
    assert (await ask(tier="flex")).tier is None
    assert (await ask(tier="flex", name="gemini:m")).tier == "flex"


def test_a_hold_covers_the_dearest_tier_that_can_serve_the_call():
    live, half = Price.per_million(1, 2), Price.per_million("0.5", 1)

    def held(name="m", in_batch=False, **settings):
        endpoint = resolve(Model(name, base_url=LOCAL, price="1,2", **settings))
        return endpoint.price_to_hold(in_batch=in_batch)

    assert held() == held(tier="flex") == held(tier="batch") == held(in_batch=True) == live
    assert held("gemini:m", tier="flex") == held(tier="batch", in_batch=True) == half
    assert held(tier="flex", tier_price="0.5,3") == Price.per_million(1, 3)


async def test_a_deployment_that_serves_in_a_faster_tier_is_booked_in_it(provider, ask):
    provider.script = testing.Reply("Yes", tier="priority")
    reply = await ask(name="azure:ours")
    assert booked(Model("azure:ours", base_url=LOCAL, price="1,2"), reply) == provider.bill
    listed = resolve(Model("azure:gpt-5.5", base_url=LOCAL))
    assert listed.price_to_book(reply) == listed.price.scaled(Fraction(5, 2))


@pytest.mark.parametrize(
    ("name", "tier", "part"),
    [
        ("gpt-6-luna", "flex", HALF),
        ("gpt-6-luna", "batch", HALF),
        ("anthropic:claude-haiku-5-5", "batch", HALF),
        ("groq:openai/gpt-oss-20b", "flex", 1),
    ],
)
@pytest.mark.parametrize("given", [None, "3,7,0.3"])
def test_a_tiers_price_is_the_listed_one_or_the_providers_usual_part(name, tier, part, given):
    endpoint = resolve(Model(name, tier=tier, price=given))
    assert endpoint.price == resolve(Model(name, price=given)).price
    assert endpoint.tier_price == endpoint.price.scaled(part)
    assert ("the usual price" in " ".join(endpoint.warnings)) is (part == 1)


@pytest.mark.parametrize("given", [None, "1,2,0.5"])
def test_groqs_batches_have_no_discount_for_cached_input(given):
    price = resolve(Model("groq:openai/gpt-oss-20b", tier="batch", price=given)).tier_price
    assert price.saved(Usage(10**5, cached=10**5)) <= 0


def test_a_regional_host_costs_more_in_a_tier_too():
    endpoint = resolve(Model("gpt-6-luna", base_url="https://eu.api.openai.com/v1", tier="batch"))
    assert endpoint.tier_price.tiers[0].output == 275_000_000


def test_a_tier_and_its_given_price_last_through_a_resume():
    first = resolve(Model("gpt-6-luna", tier="flex", tier_price="0.04,0.2"))
    again = resolve(Model.restore(json.loads(json.dumps(first.stored))))
    assert (again.tier, again.tier_price, again.stored) == ("flex", first.tier_price, first.stored)
    assert first.tier_price.tiers[0].cache_write == 50_000_000
    assert (again.least_timeout, resolve(Model("gpt-6-luna")).least_timeout) == (900, 0)


async def test_no_room_in_the_flex_tier_is_free_and_waited_for(provider, ask):
    for status in (429, 498, 503):
        provider.script = testing.Fault(status)
        got = await ask(tier="flex")
        assert (got, got.status) == (Failure(Fault.RATE_LIMITED, got.message), status)
    assert (await ask()).fault is Fault.TRANSIENT


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"tier": "priority"}, "choose from flex, batch"),
        ({"tier_price": "1,2"}, "give tier="),
        ({"tier": "flex", "tier_price": "1"}, "IN,OUT"),
        ({"name": None, "tier": "flex"}, "built-in model has no tiers"),
        ({"name": "anthropic:m", "tier": "flex"}, 'anthropic has no flex tier; use tier="batch"'),
        ({"name": "gemini:m", "tier": "batch"}, 'cannot be sent to gemini; use tier="flex"'),
        ({"name": "ollama:m", "tier": "batch"}, "leave out tier="),
        ({"name": "anthropic:m", "tier": "batch", "api": "chat"}, 'only with api="messages"'),
    ],
)
def test_a_tier_that_cannot_be_had_is_refused_with_the_way_out(settings, words):
    with pytest.raises(InputError, match=words):
        resolve(Model(**{"name": "m"} | settings))


def test_a_batch_needs_a_key_that_a_later_process_can_find():
    with pytest.raises(InputError, match="outlives a client"):
        Model("m", client=openai.AsyncOpenAI(base_url=LOCAL, api_key="k"), tier="batch")
