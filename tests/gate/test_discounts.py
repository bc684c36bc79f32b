"""The flex tier and the prompt cache in whole runs, judged by the test provider's bill."""

from decimal import Decimal

import pytest

from fanout import Agent, Coordinator, Task, tool
from fanout.testing import Fault, Provider, Reply
from tests.sittings import rows

GOAL = "What was decided?"
RUBRIC = GOAL + " Weigh each decision by what it costs and by who made it." * 150
MODELS = [
    {"name": "openai:gpt-6-luna", "api": "chat"},
    {"name": "openai:gpt-6-luna", "api": "responses"},
    {"name": "anthropic:claude-sonnet-5", "api": "messages"},
]


@tool(effect="read")
def page(number: int) -> str:
    """Read a page."""
    return f"On page {number} the committee had nothing to add. " * 150


@pytest.fixture(params=MODELS, ids=lambda settings: settings["api"])
def cached(request, model_for):
    """A provider that would write whatever it is let, and a model that takes its marks."""
    with Provider(price=("1", "2", "0.1"), implicit_cache=True, latency=0.02) as provider:
        yield provider, model_for(provider, price="1,2,0.1", sender="httpx", **request.param)


def test_flex_halves_the_bill(provider, coordinator, notes):
    live = coordinator.run_sync(GOAL, documents=notes(6))
    flex = coordinator.run_sync(GOAL, documents=notes(6), tier="flex")
    assert flex.cost.total * 2 == live.cost.total
    assert flex.cost.total + live.cost.total == provider.bill


def test_a_flex_call_that_is_served_at_full_price_was_held_for_it(provider, coordinator, journal):
    provider.script = Reply("9" * 4000, tier="default")
    report = coordinator.run_sync(GOAL, tier="flex", continuations=0)
    assert (report.cost.total, report.cost.overrun) == (provider.bill, 0)
    assert rows(journal, "SELECT json_extract(pace, '$.timeout') FROM runs") == [(900,)]


def test_a_flex_refusal_is_free_and_the_tier_lasts_through_a_resume(provider, coordinator):
    no_room = Fault(429, headers={"retry-after-ms": "0"})
    provider.script = [no_room, no_room, Fault(401)]
    stopped = coordinator.run_sync(GOAL, tier="flex", tier_price="0.5,1")
    assert stopped.cost.total == 0
    report = coordinator.resume_sync(stopped.run)
    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert {call.tier for call in provider.calls} == {"flex"}


def test_a_long_goal_is_written_by_one_call_and_read_by_the_rest(cached, notes):
    provider, model = cached
    report = Coordinator(model).run_sync(RUBRIC, documents=notes(8, 200), budget="5")

    first, *others, merge = provider.calls
    assert 0 < first.cache_write_tokens < first.input_tokens - 2000
    assert {(c.cached_tokens, c.cache_write_tokens) for c in others} == {
        (first.cache_write_tokens, 0)
    }
    assert (report.status, merge.cache_write_tokens) == ("complete", 0)
    uncached = Decimal(provider.input_tokens + 2 * provider.output_tokens).scaleb(-6)
    assert report.cost.total == provider.bill == uncached - report.cost.cache_saved
    assert report.cost.cached_tokens == 7 * first.cache_write_tokens


@pytest.mark.parametrize(("goal", "count"), [(RUBRIC, 1), (GOAL, 4)], ids=["alone", "short"])
def test_nothing_is_written_that_would_not_be_read(goal, count, cached, notes):
    provider, model = cached
    report = Coordinator(model).run_sync(goal, documents=notes(count, 200), budget="5")
    assert not any(call.cache_write_tokens for call in provider.calls)
    assert (report.status, report.cost.cache_saved) == ("complete", 0)


def test_a_tool_loop_reads_its_history_and_its_last_step_writes_nothing(cached):
    provider, model = cached
    provider.script = [*(Reply(tools=[("page", {"number": n})]) for n in range(4)), "Nothing."]
    report = Agent(model).run_sync(GOAL, tools=[page], max_steps=5, budget="5")

    turns = provider.calls
    assert [call.cached_tokens for call in turns[2:]] == [call.input_tokens for call in turns[1:-1]]
    assert turns[-1].cache_write_tokens == 0
    assert report.cost.total == provider.bill and report.cost.cache_saved > 0


@pytest.mark.parametrize("pages", [1, 3])
def test_loops_do_not_write_at_the_turn_where_the_others_ended(pages, cached):
    provider, model = cached
    provider.script = lambda call: (
        Reply(tools=[("page", {"number": len(call.observations)})])
        if call.tools and len(call.observations) < pages
        else None
    )
    tasks = [Task(f"t{n}", f"Look into matter {n}.") for n in range(4)]
    report = Coordinator(model).run_sync(GOAL, tasks=tasks, tools=[page], budget="5", concurrency=1)

    turns = [(len(call.observations), call.cache_write_tokens) for call in provider.calls]
    assert [bool(wrote) for step, wrote in turns if step == pages] == [True, False, False, False]
    assert all(wrote for step, wrote in turns if 0 < step < pages)
    assert (report.status, report.cost.total) == ("complete", provider.bill)


def test_a_writer_that_fails_holds_nobody_up(cached, notes):
    provider, model = cached
    provider.script = [Fault(500)]
    report = Coordinator(model, backoff=0.001).run_sync(RUBRIC, documents=notes(4), budget="5")
    assert (report.status, report.cost.total) == ("complete", provider.bill)
