"""Caching that pays, judged by the test provider's bill."""

import asyncio
from dataclasses import asdict
from decimal import Decimal

import pytest
import trio
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from budgets import Price, Usage
from fanout import testing
from fanout.models import Model, resolve
from fanout.records import tokens
from fanout.records.messages import Message, Request, ToolSpec
from tests.models.sdk_types import problems

RULES = Message("system", "Follow the house style in every answer that you give. " * 150)
PAGE = "The committee read the page and had nothing to add to it. " * 100
TOOLS = (ToolSpec("look", "Look it up.", {"type": "object", "properties": {}}),)
DIALECTS = {
    "chat": ("openai:gpt-6-luna", CompletionCreateParamsNonStreaming),
    "responses": ("openai:gpt-6-luna", ResponseCreateParamsNonStreaming),
    "messages": ("anthropic:claude-sonnet-5", MessageCreateParamsNonStreaming),
}


@pytest.fixture
def sender():
    return "httpx"


@pytest.fixture
def provider():
    with testing.Provider(price=("1", "2", "0.1"), implicit_cache=True) as serving:
        yield serving


@pytest.fixture(params=DIALECTS)
def settings(request, provider):
    name, kind = DIALECTS[request.param]
    yield {"name": name, "api": request.param, "price": "1,2,0.1"}
    assert [problem for call in provider.calls for problem in problems(call.body, kind)] == []


async def test_a_shared_prefix_is_written_once_and_nothing_else_is(provider, ask, settings):
    replies = [await ask(RULES, f"{n} {PAGE}", shared=1, **settings) for n in range(4)]
    prefix = testing.count_tokens(RULES.text) + 4
    used = [(reply.usage.cache_write, reply.usage.cached) for reply in replies]
    assert used == [(prefix, 0), *[(0, prefix)] * 3]

    price = resolve(Model(**settings)).price
    assert Decimal(sum(price.cost(reply.usage) for reply in replies)).scaleb(-9) == provider.bill
    uncached = provider.input_tokens * 1000 + provider.output_tokens * 2000
    saved = [price.saved(reply.usage) for reply in replies]
    assert sum(saved) == uncached - provider.bill.scaleb(9) and saved[0] < 0 < sum(saved)


async def test_nothing_is_marked_that_is_short_or_not_shared(provider, ask, settings):
    await ask(RULES, PAGE, **settings)
    await ask(Message("system", "Be brief."), PAGE * 3, shared=1, **settings)
    assert [(call.cache_marks, call.cache_write_tokens) for call in provider.calls] == [([], 0)] * 2


async def test_each_turn_of_a_tool_loop_reads_all_that_came_before(provider, ask, settings):
    provider.script = testing.Reply(tools=[("look", {})] * 2)
    await ask(RULES, "Another task.", tools=TOOLS, shared=1, **settings)
    history = [RULES, Message("user", "Find it.")]
    for _ in range(6):
        said = (await ask(*history, tools=TOOLS, shared=len(history), **settings)).message
        history += [said, *(Message("tool", PAGE, call_id=call.id) for call in said.calls)]
    other, *turns = provider.calls
    assert turns[0].cached_tokens == other.cache_write_tokens > 0
    assert [call.cached_tokens for call in turns[1:]] == [call.input_tokens for call in turns[:-1]]
    assert max(len(call.cache_marks) for call in turns) == 4


async def test_calls_that_leave_before_the_first_reply_begins_each_pay_a_write(
    provider, ask, settings
):
    together = asyncio.Barrier(3)

    async def script(call):
        await together.wait()
        return testing.Reply("Yes", latency=0.5)

    provider.script = script
    async with trio.open_nursery() as nursery:
        for _ in range(3):
            nursery.start_soon(lambda: ask(RULES, "Go.", shared=1, **settings))
    assert [call.cache_write_tokens > 0 for call in provider.calls] == [True] * 3


async def test_a_hold_covers_a_write_even_where_every_byte_is_a_token(provider, ask, settings):
    digits = "1234567890" * 300
    provider.script = "9" * 500
    await ask(digits, shared=1, cap=100, **settings)
    hold = resolve(Model(**settings)).price.worst(tokens.bound(digits) + 16, 100)
    assert provider.calls[0].cache_write_tokens > 3000
    assert provider.bill.scaleb(9) <= hold


async def test_a_plain_server_and_an_older_model_get_no_marks(provider, ask):
    for name in ("gpt-6-luna", "openai:gpt-5.2"):
        await ask(RULES, "Go.", name=name)
        await ask(RULES, "Go.", name=name, shared=1)
        assert provider.calls[-1].body == provider.calls[-2].body


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (Model("gpt-6-luna"), 1024),
        (Model("gpt-4.1"), 1024),
        (Model("anthropic:claude-haiku-5-5"), 512),
        (Model("anthropic:claude-sonnet-5"), 1024),
        (Model("anthropic:claude-haiku-4-5"), 4096),
        (Model("anthropic:claude-haiku-4-5", api="chat"), None),
        (Model("gemini:gemini-3.8-flash"), 4096),
        (Model("m", base_url="http://127.0.0.1:9000/v1"), None),
        (Model(), None),
    ],
    ids=repr,
)
def test_an_endpoint_knows_its_least_cacheable_length(model, least):
    endpoint = resolve(model)
    assert endpoint.least_cached == least
    request = Request((RULES, Message("user", "Go.")), 9, shared=1)
    assert endpoint.caches(request) is (least in (512, 1024))


def test_a_run_that_was_priced_without_writes_makes_none():
    flat = [asdict(rates) for rates in Price.per_million(1, 2).tiers]
    stored = resolve(Model("gpt-6-luna")).stored | {"price": flat}
    assert resolve(Model.restore(stored)).cache_marks(Request((RULES,), 9, shared=1)) == []


def test_a_price_without_a_cached_rate_saves_nothing():
    assert Price.per_million(1, 2).saved(Usage(1000, 10, cached=900)) == 0
