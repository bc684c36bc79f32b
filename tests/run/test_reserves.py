"""What is kept for the merge is enough for it, and no worker gets it by any road."""

import json
from decimal import Decimal

import pytest

from benchmarks import spending
from fanout import Coordinator, InputError, Task, tool
from fanout.testing import Provider, Reply

GOAL = spending.GOAL


@pytest.fixture
def provider():
    with Provider(price=("1", "4"), reply_tokens=110) as running:
        yield running


@pytest.fixture
def coordinator_with(provider, model_for):
    return lambda window: Coordinator(model_for(provider, price="1,4", context_window=window))


def tasks(count):
    return [Task(f"t{n}", f"Look into topic {n}.") for n in range(count)]


def prose(size):
    return spending.corpus(1, size).popitem()[1]


async def unpaid(task, ctx):
    return prose(1000)


@pytest.mark.parametrize(("window", "budget"), [(8000, "0.02"), (2000, "0.1")])
def test_as_many_results_as_are_let_in_can_be_merged(provider, coordinator_with, window, budget):
    """The workers spend nothing, so it is only the merge's need that ends their funding."""
    provider.script = lambda call: prose(4 * call.max_output - 100)
    report = coordinator_with(window).run_sync(GOAL, tasks=tasks(300), worker=unpaid, budget=budget)
    assert report.excluded and not report.unmerged


def test_the_full_reserve_pays_for_a_merge_that_is_not_narrowed(provider, coordinator_with):
    async def at_length(task, ctx):
        return prose(4000)

    coordinator, job = coordinator_with(128_000), {"tasks": tasks(40), "worker": at_length}
    reserve = Decimal(coordinator.plan_sync(GOAL, **job).amounts["reserve"]).scaleb(-9)
    report = coordinator.run_sync(GOAL, budget=reserve, **job)
    assert (report.status, provider.requests) == ("complete", 1)
    assert not any("condensed" in warning for warning in report.warnings)


def test_a_dependant_with_much_to_read_cannot_take_the_merges_money(provider, coordinator_with):
    async def worker(task, ctx):
        if task.id == "first":
            return prose(40_000)
        for n in range(1000):
            await ctx.ask(f"{n} {'7' * 1000}", max_output_tokens=128)
        return "Never."

    plan = [Task("first", "Write."), Task("second", "Read.", ["first"])]
    report = coordinator_with(128_000).run_sync(GOAL, tasks=plan, worker=worker, budget="0.06")
    assert [task.reason for task in report.tasks] == [None, "over_budget"]
    assert report.answer and not report.unmerged


def test_a_file_that_would_leave_nothing_for_the_merge_holds_up_no_other(coordinator_with):
    coordinator, large = coordinator_with(128_000), {"large.txt": prose(30_000)}
    least = coordinator.plan_sync(GOAL, documents=large).amounts["least"]
    budget = Decimal(least).scaleb(-9) - Decimal("0.001")
    report = coordinator.run_sync(GOAL, documents=large | spending.corpus(6, 500), budget=budget)
    assert report.excluded == ["large.txt"] and "set aside" in report.tasks[0].note


def test_a_worker_that_never_ends_gets_a_third_at_most(coordinator_with):
    @tool(effect="read")
    def look() -> str:
        """Read a page."""
        return "All is well."

    job = {"tasks": tasks(20), "tools": [look], "max_steps": 100, "budget": "0.3"}
    shares = {task.share for task in coordinator_with(128_000).plan_sync(GOAL, **job).tasks}
    assert 0.09e9 < min(shares) <= max(shares) <= 0.1e9


def test_a_budget_just_under_the_least_is_refused(provider, coordinator_with):
    coordinator, documents = coordinator_with(128_000), spending.corpus(3, 4000)
    least = coordinator.plan_sync(GOAL, documents=documents).amounts["least"]
    with pytest.raises(InputError, match="cannot cover even one task and its merge"):
        coordinator.run_sync(GOAL, documents=documents, budget=Decimal(least - 1).scaleb(-9))
    assert provider.requests == 0


def test_an_estimate_counts_what_its_planner_cost(provider, coordinator_with):
    def beyond_the_plan(reasoning):
        plan = json.dumps({"tasks": [{"id": "t", "what": "Look into it."}]})
        provider.script, before = Reply(plan, reasoning_tokens=reasoning), provider.bill
        job = {"strategy": "plan-then-execute", "budget": "1", "call_planner": True}
        amounts = coordinator_with(128_000).plan_sync(GOAL, **job).amounts
        paid = (provider.bill - before).scaleb(9)
        return [amounts[name] - paid for name in ("least", "expected", "worst_case")]

    assert beyond_the_plan(0) == beyond_the_plan(1000)
