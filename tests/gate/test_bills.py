"""What is booked when a call ends, however it ends."""

import asyncio
import contextlib
from decimal import Decimal

import pytest

from fanout import Agent, Coordinator, Excluded, Task, ToolContext, tool
from fanout.testing import Fault, Reply
from tests.sittings import cut_short, rows

GOAL = "What was decided?"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
FILTERED = Fault(400, {"error": {"message": "It was flagged.", "code": "content_filter"}})
TOO_LONG = Fault(400, {"error": {"message": "too long", "code": "context_length_exceeded"}})


def tasks(count):
    return [Task(f"t{n}", f"Look into topic {n}.") for n in range(count)]


@pytest.fixture
def agent(provider, model_for):
    return Agent(model_for(provider), budget="1", backoff=0.001)


@tool(effect="irreversible")
def send() -> str:
    """Send it."""
    return "sent"


@pytest.mark.parametrize(("reported", "booked"), [(0.0005, "0.0005"), (0.002, "0.002"), (0, "0")])
def test_the_providers_own_figure_is_booked_in_place_of_the_price(
    reported, booked, provider, agent
):
    provider.script = Reply("Done.", usage=USAGE | {"cost": reported})
    assert agent.run_sync(GOAL).cost.total == Decimal(booked)


@pytest.mark.parametrize("status", [200, 500])
def test_an_error_that_reports_usage_is_billed_for_it(status, provider, agent, journal):
    provider.script = [Fault(status, {"error": "It broke half-way.", "usage": USAGE})]
    report = agent.run_sync(GOAL)

    assert (report.status, report.cost.uncertain) == ("complete", 0)
    assert report.cost.total == provider.bill + Decimal("0.0012")
    assert rows(journal, "SELECT DISTINCT state FROM calls") == [("settled",)]


@pytest.mark.parametrize("loss", [Fault.drop(), Reply("Done.", usage=None)])
def test_under_a_token_budget_a_lost_call_costs_its_hold_in_tokens_and_in_dollars(
    loss, provider, agent, journal
):
    provider.script = [loss]
    report = agent.run_sync(GOAL, budget_tokens=50_000)

    (tokens, usd), *_ = rows(journal, "SELECT cost, usd FROM calls ORDER BY number")
    assert report.cost.uncertain == tokens >= provider.calls[0].input_tokens + 1024
    assert usd == 1000 * (tokens - 1024) + 2000 * 1024


def test_under_a_token_budget_the_dollars_are_still_counted(provider, agent, journal):
    assert agent.run_sync(GOAL, budget_tokens=50_000).cost.total == provider.tokens
    assert rows(journal, "SELECT usd FROM calls") == [(provider.bill * 10**9,)]


@pytest.mark.parametrize("retries", [0, 1, 3])
def test_a_call_is_tried_no_more_often_than_was_allowed(retries, provider, agent):
    provider.script = Fault.drop()
    agent.run_sync(GOAL, retries=retries)
    assert provider.requests == retries + 1


@pytest.mark.parametrize("continuations", [0, 1])
def test_a_cut_reply_is_continued_no_more_often_than_was_allowed(continuations, provider, agent):
    provider.script = "8" * 9000
    report = agent.run_sync(GOAL, continuations=continuations)
    assert (report.tasks[0].reason, provider.requests) == ("truncated", continuations + 1)


def test_a_paid_tool_that_fails_without_saying_what_it_spent_costs_its_most(agent):
    @tool(effect="read", cost="0.01")
    def buy() -> str:
        """Buy a report."""
        raise ConnectionError("the shop hung up")

    async def worker(task, ctx):
        return f"It worked: {(await ctx.call(buy)).ok}"

    cost = agent.run_sync(GOAL, tools=[buy], worker=worker).cost
    assert cost.total == cost.uncertain == Decimal("0.01")


def test_two_paid_tools_that_wait_for_money_in_one_step_do_not_hang_the_run(provider, agent):
    @tool(effect="read", cost="0.6")
    def buy(report: int) -> str:
        """Buy a report."""
        raise ConnectionError("the shop hung up")

    def buys(*reports):
        return Reply(tools=[("buy", {"report": n}) for n in reports])

    provider.script = [buys(1), buys(2, 3), "Nothing could be bought."]
    (task,) = agent.run_sync(GOAL, tools=[buy], deadline=5).tasks
    assert (task.reason, provider.requests) == (None, 3)


def test_a_paid_tool_that_is_killed_costs_its_most(provider, model_for, journal):
    @tool(effect="read", cost="0.01")
    async def buy(call: ToolContext[asyncio.Event]) -> str:
        """Buy a report, slowly."""
        call.context.set()
        await asyncio.Event().wait()

    async def worker(task, ctx):
        buying = asyncio.create_task(ctx.call(buy))
        await ctx.context.wait()
        await ctx.ask("Are we there yet?")
        await buying

    def drive():
        agent = Agent(model, tools=[buy], worker=worker, context=asyncio.Event())
        agent.run_sync(GOAL, budget="1", run_id="r")

    model = model_for(provider)
    assert cut_short(provider, lambda call: True, drive)
    assert Coordinator().report("r").cost.uncertain > Decimal("0.01")
    assert rows(journal, "SELECT cost, usd FROM calls WHERE kind = 'tool'") == [(10**7, 10**7)]


def test_a_call_that_never_left_gives_its_hold_back(provider, model_for):
    async def worker(task, ctx):
        await ctx.ask("First.")
        for n in range(10):  # each waits its turn for a second, and is given up
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ctx.ask(f"Question {n}"), 0.01)
        return await ctx.ask("Last.")

    provider.script = "Yes."
    agent = Agent(model_for(provider, rpm=60), worker=worker)
    report = agent.run_sync(GOAL, budget="0.005", deadline=30)

    assert (report.status, provider.calls[-1].max_output) == ("complete", 1024)


def test_a_bad_key_lets_no_more_calls_leave_and_books_none(provider, coordinator, notes):
    provider.script = Fault(401)
    report = coordinator.run_sync(GOAL, documents=notes(50), concurrency=4)

    assert provider.requests <= 4
    assert (report.cost.total, {task.reason for task in report.tasks}) == (0, {None})


@pytest.mark.parametrize("refusal", [FILTERED, TOO_LONG], ids=["filtered", "too long"])
def test_a_refusal_of_that_very_request_is_replayed(refusal, provider, agent):
    async def worker(task, ctx):
        try:
            await ctx.ask("Tell me.")
        except Excluded:
            await ctx.call(send)
        return "Done."

    provider.script, code = [refusal], {"worker": worker, "tools": [send]}
    first = agent.run_sync(GOAL, **code)
    agent.approve(first.run, first.pending[0].call)
    assert (agent.resume_sync(first.run, **code).status, provider.requests) == ("complete", 1)


def test_a_reply_that_was_cut_at_a_lowered_cap_is_replayed_as_cut(provider, model_for):
    async def worker(task, ctx):
        said = await ctx.ask("Write at length.", max_output_tokens=15_000)
        await ctx.call(send)
        return said

    def script(call):
        # The provider's own figure for the first reply leaves money to continue it.
        usage = {"prompt_tokens": 9, "completion_tokens": call.max_output, "cost": 0}
        return Reply("8" * 50_000, usage=usage) if call.number == 1 else "."

    provider.script = script
    agent = Agent(model_for(provider), worker=worker, tools=[send])
    first = agent.run_sync(GOAL, budget="0.025")
    agent.approve(first.run, first.pending[0].call)
    report = agent.resume_sync(first.run, add_budget="1")

    assert provider.calls[0].max_output < 15_000
    assert (report.status, provider.requests) == ("complete", 2)


def test_one_workers_overrun_stops_another_short_of_its_own_share(provider, coordinator):
    async def worker(task, ctx):
        if task.id == "t0":
            try:
                return await ctx.ask("Run away.")
            finally:
                overran.set()
        await overran.wait()
        for n in range(1000):
            said = await ctx.ask(f"Question {n} {'7' * 2000}")
        return said

    provider.script = lambda call: Reply("8" * 40_000, ignore_cap=True) if call.number == 1 else "."
    overran = asyncio.Event()
    report = coordinator.run_sync(GOAL, tasks=tasks(2), worker=worker, budget="0.1")

    assert [task.reason for task in report.tasks] == ["over_budget"] * 2
    assert 0 < report.tasks[1].cost < report.tasks[1].share / 2
    assert report.cost.total == provider.bill <= Decimal("0.1")
