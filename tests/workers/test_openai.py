"""`ctx.openai()`, used with the bare SDK, and judged by the provider's bill."""

import asyncio
import contextlib
import uuid
from decimal import Decimal

import openai
import pydantic
import pytest
import trio

from fanout import Agent, Model, Task
from fanout.testing import Fault, Provider, Reply
from tests.sittings import cut_short

GOAL = "Look into it."
HELLO = [{"role": "user", "content": "Hello."}]
FUNCTION = {"name": "find", "parameters": {"type": "object", "properties": {}}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


class City(pydantic.BaseModel):
    name: str


@pytest.fixture
def agent(provider, model_for):
    return Agent(model_for(provider), budget="1", backoff=0.001)


async def chat(ctx, text="Hello.", **more):
    messages = [{"role": "user", "content": text}]
    reply = await ctx.openai().chat.completions.create(model="test", messages=messages, **more)
    return reply.choices[0].message.content


async def hello(task, ctx):
    return await chat(ctx)


@pytest.mark.parametrize(
    "settings", [{}, {"api": "responses"}, {"stream": True, "sender": "openai"}]
)
def test_both_apis_are_booked_streamed_or_not_with_tools_and_formats(provider, model_for, settings):
    provider.script = lambda call: Reply('{"name": "Oslo"}', tools=[("find", {})] * len(call.tools))

    async def worker(task, ctx):
        client = ctx.openai()
        assert isinstance(client, openai.AsyncOpenAI)
        chats = {"model": "test", "messages": HELLO, "response_format": City, "temperature": 0.5}
        chats["tools"] = [{"type": "function", "function": {**FUNCTION, "strict": True}}]
        whole = await client.chat.completions.parse(**chats)
        usage = {"include_usage": True}
        async with client.chat.completions.stream(**chats, stream_options=usage) as stream:
            streamed = await stream.get_final_completion()
        for each in (whole, streamed):
            message = each.choices[0].message
            assert (message.parsed.name, message.tool_calls[0].function.name) == ("Oslo", "find")
            assert each.usage.prompt_tokens == provider.calls[0].input_tokens
        asked = {"model": "test", "input": "Hello.", "text_format": City}
        asked["tools"] = [{"type": "function", **FUNCTION}]
        whole = await client.responses.parse(**asked)
        async with client.responses.stream(**asked) as stream:
            pieces = [e.delta async for e in stream if e.type == "response.output_text.delta"]
            streamed = await stream.get_final_response()
        for each in (whole, streamed):
            assert (each.output_parsed.name, each.output[-1].name) == ("Oslo", "find")
        return "".join(pieces)

    report = Agent(model_for(provider, **settings), budget="1").run_sync(GOAL, worker=worker)
    assert (report.tasks[0].note, report.answer, report.warnings) == (None, '{"name": "Oslo"}', [])
    assert (report.cost.total, report.cost.calls, report.cost.overrun) == (provider.bill, 4, 0)
    assert [call.api for call in provider.calls] == ["chat"] * 2 + ["responses"] * 2
    assert {call.max_output for call in provider.calls} == {1024}
    assert provider.calls[0].body["temperature"] == 0.5


def test_a_failed_try_is_made_again_and_a_rejection_reaches_the_agent(agent, provider):
    provider.script = [Fault(500), Fault.drop(), "Fine.", Fault(400)]

    async def worker(task, ctx):
        said = await chat(ctx)
        with pytest.raises(openai.BadRequestError, match="400"):
            await chat(ctx, "Wrong.")
        return said

    report = agent.run_sync(GOAL, worker=worker)
    assert (report.answer, provider.requests) == ("Fine.", 4)
    assert report.cost.total >= provider.bill


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"model": "dearer"}, "priced for 'test'"),
        ({"n": 3}, "several replies"),
        ({"service_tier": "priority"}, "change the price"),
        ({"web_search_options": {}}, "provider bills for"),
        ({"extra_body": {"extra_body": {"max_tokens": 9999}}}, "output cap"),
        ({"max_tokens": 0}, "above zero"),
        ({"messages": [{"role": "user", "content": [PICTURE]}]}, "'image_url' cannot be bounded"),
        ({"messages": []}, "no list of messages"),
        ({"input": "Hello.", "tools": [{"type": "web_search"}]}, "'web_search'"),
        ({"input": "Hello.", "previous_response_id": "resp_1"}, "no hold covers"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "cannot be bounded"),
        ({"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]}, "cannot be bounded"),
        ({"input": "Hello.", "encoding_format": "float"}, "/embeddings cannot be priced"),
    ],
)
def test_a_call_that_cannot_be_bounded_or_priced_is_refused(agent, provider, fields, why):
    async def worker(task, ctx):
        client = ctx.openai()
        if "input" not in fields:
            await client.chat.completions.create(**{"model": "test", "messages": HELLO} | fields)
        api = client.embeddings if "encoding_format" in fields else client.responses
        await api.create(model="test", **fields)

    report = agent.run_sync(GOAL, worker=worker)
    assert (report.tasks[0].reason, provider.requests) == ("failed", 0)
    assert why in report.tasks[0].note.replace("\\'", "'")
    assert why in report.warnings[0]


@pytest.mark.parametrize("loop", ["asyncio", "trio", "thread"])
def test_an_agent_that_swallows_everything_stops_when_its_share_is_gone(agent, provider, loop):
    rounds = []

    async def worker(task, ctx):
        for round in range(1000):
            rounds.append(round)
            with contextlib.suppress(Exception):
                await chat(ctx, f"Round {round}. " * 100)
        return "Done."

    def in_a_thread(task, ctx):
        return asyncio.run(worker(task, ctx))

    async def main():
        function = in_a_thread if loop == "thread" else worker
        return await agent.run(GOAL, worker=function, budget="0.01")

    report = trio.run(main) if loop == "trio" else asyncio.run(main())
    assert (report.tasks[0].reason, report.answer) == ("over_budget", None)
    assert Decimal("0.008") < provider.bill == report.cost.total <= Decimal("0.01")
    assert len(rounds) == provider.requests + 1


def test_calls_made_at_once_share_the_cap_and_none_is_lost(agent, provider):
    provider.latency = 0.02

    async def worker(task, ctx):
        calls = (chat(ctx, f"Question {n}. " * 100) for n in range(100))
        return str(await asyncio.gather(*calls, return_exceptions=True))

    report = agent.run_sync(GOAL, worker=worker, budget="0.02")
    assert (report.tasks[0].reason, report.cost.uncertain) == ("over_budget", 0)
    assert provider.bill == report.cost.total <= Decimal("0.02")


def test_a_reply_is_cut_only_by_the_agents_own_cap(agent, provider):
    provider.script = "word " * 2000
    assert agent.run_sync(GOAL, worker=hello).answer.count("word") == 2000
    assert [call.max_output for call in provider.calls] == [1024, 4096]

    async def capped(task, ctx):
        return await chat(ctx, max_tokens=20)

    assert 0 < agent.run_sync(GOAL, worker=capped).answer.count("word") <= 20
    provider.script = "word " * 9000
    report = agent.run_sync(GOAL, worker=hello)
    assert (report.tasks[0].reason, report.finish.limits) == ("truncated", ("max_output_tokens",))


def test_a_reply_cut_for_want_of_money_is_whole_after_a_top_up(agent, provider):
    provider.script = "word " * 600
    report = agent.run_sync(GOAL, worker=hello, budget="0.0012")
    assert report.tasks[0].reason == "over_budget"
    assert 0 < provider.bill <= Decimal("0.0012")
    report = agent.resume_sync(report.run, worker=hello, add_budget="1")
    assert report.answer.count("word") == 600


def test_a_long_history_is_held_at_the_providers_count(agent, provider):
    async def worker(task, ctx):
        messages = []
        for _ in range(8):
            messages.append({"role": "user", "content": "Tell me more about that. " * 100})
            await ctx.openai().chat.completions.create(
                model="test", messages=messages, max_tokens=9
            )
        return "Done."

    cost = agent.run_sync(GOAL, worker=worker).cost.total
    report = agent.run_sync(GOAL, worker=worker, budget=cost + Decimal("0.003"))
    assert (report.status, report.cost.overrun) == ("complete", 0)


def test_a_resume_replays_streams_whatever_ids_the_framework_adds(agent, provider, model_for):
    provider.script = lambda call: f"Reply {call.number}."

    async def worker(task, ctx):
        said = ""
        for _ in range(4):
            more = {"stream": True, "prompt_cache_key": uuid.uuid4().hex}
            stream = await ctx.openai().chat.completions.create(
                model="test", messages=[{"role": "user", "content": "Again."}], **more
            )
            said += "".join([chunk.choices[0].delta.content or "" async for chunk in stream])
        return said

    model = model_for(provider)

    def drive():
        return Agent(model, budget="1").run_sync(GOAL, worker=worker, run_id="one")

    assert cut_short(provider, lambda call: call.number == 3, drive)
    assert (drive().answer, provider.requests) == ("Reply 1.Reply 2.Reply 4.Reply 5.", 5)


def test_an_outage_stops_the_run_though_the_agent_would_swallow_it(agent, provider):
    async def worker(task, ctx):
        with contextlib.suppress(Exception):
            return await chat(ctx)
        return "It never answered."

    provider.script = Fault(401)
    report = agent.run_sync(GOAL, worker=worker)
    assert (report.answer, report.tasks[0].reason, provider.requests) == (None, None, 1)
    provider.script = "Back."
    assert agent.resume_sync(report.run, worker=worker).answer == "Back."


def test_a_fallback_serves_an_agent_which_is_never_escalated(agent, provider, model_for):
    provider.script = Fault(503)
    with Provider("From the other.") as second:
        other = model_for(second, "other")
        report = agent.run_sync(GOAL, worker=hello, fallback_model=other)
        assert (report.answer, report.tasks[0].model) == ("From the other.", "other")
        provider.script = ""
        report = agent.run_sync(GOAL, worker=hello, escalation_model=other)
        assert (report.tasks[0].reason, report.tasks[0].attempts) == ("empty", 1)


def test_a_client_that_outlives_its_function_spends_nothing(agent, provider):
    kept = []

    async def worker(task, ctx):
        kept.append(ctx)
        return await chat(ctx)

    agent.run_sync(GOAL, worker=worker)
    with pytest.raises(openai.BadRequestError, match="has ended"):
        asyncio.run(chat(kept[0]))
    assert provider.requests == 1


def test_a_merge_function_has_a_client_too(coordinator, provider, notes):
    async def merge(results, ctx):
        return await chat(ctx)

    report = coordinator.run_sync(GOAL, documents=notes(2), merge=merge)
    assert (report.status, report.cost.coordination) == ("complete", provider.calls[-1].cost)


def test_a_model_that_does_not_speak_these_apis_is_named(provider, model_for):
    for model, why in (
        (Model(), "language model"),
        (model_for(provider, api="messages"), "'chat'"),
    ):
        assert why in Agent(model, budget="1").run_sync(GOAL, worker=hello).tasks[0].note


def test_a_function_that_meters_nothing_is_warned_of_once(coordinator):
    tasks = [Task(name, "Do it.") for name in "abc"]
    report = coordinator.run_sync(GOAL, tasks=tasks, worker=lambda task, ctx: "From elsewhere.")
    assert ["ctx.openai()" in warning for warning in report.warnings] == [True]
    assert coordinator.run_sync(GOAL, tasks=tasks, worker=hello).warnings == []


@pytest.mark.parametrize("took_a_client", [True, False])
def test_a_function_that_crashes_is_known_by_its_error(agent, coordinator, took_a_client):
    async def worker(task, ctx):
        if took_a_client:
            ctx.openai()
        raise ValueError("Use another API.")

    report = agent.run_sync(GOAL, worker=worker)
    assert (report.status, report.warnings) == ("failed", [])
    assert report.error == "task agent failed: it raised ValueError: Use another API."
    report = coordinator.run_sync(GOAL, tasks=[Task(n, "Do it.") for n in "abc"], worker=worker)
    assert report.error.startswith("task a (and 2 others) failed: it raised ValueError")


def test_a_field_that_only_some_host_knows_is_held_for_too(agent, provider):
    async def worker(task, ctx):
        return await chat(ctx, extra_body={"chat_template": "9" * 20_000})

    report = agent.run_sync(GOAL, worker=worker, budget="0.01")
    assert (report.tasks[0].reason, provider.requests) == ("over_budget", 0)


def test_a_worker_that_is_refused_the_client_is_not_told_to_use_it(agent, provider):
    report = agent.run_sync(GOAL, worker=hello, tier="batch")
    assert "cannot wait for a batch" in report.tasks[0].note
    assert (report.warnings, provider.requests) == ([], 0)
