"""Who is funded when the budget is tight."""

import contextlib
import json
import random
from decimal import Decimal

import pytest

from fanout import Coordinator, Excluded, Model, Task, tool
from fanout.testing import Fault, Provider, Reply
from fanout.testing.defaults import default_reply

GOAL = "What was decided about the remote control?"


@pytest.mark.parametrize(
    ("settings", "price", "unit"),
    [
        ({"name": "test", "price": "1,2", "context_window": 8000}, "1,2", "budget"),
        ({"name": "test", "price": "1,2", "context_window": 32_000}, "1,2", "budget"),
        ({"name": "test", "price": "1,2", "context_window": 32_000}, "1,2", "budget_tokens"),
        ({"name": "openai:gpt-6-luna", "api_key": "k"}, "0.10,0.50", "budget"),
    ],
    ids=["8k", "32k", "tokens", "list price"],
)
def test_half_again_the_real_cost_covers_every_document(settings, price, unit, notes):
    documents = notes(200, sentences=59)
    assert all(3900 < len(text) < 4200 for text in documents.values())
    with Provider(price=price, reply_tokens=100, record=False) as provider:

        def billed():
            return provider.tokens if unit == "budget_tokens" else provider.bill

        coordinator = Coordinator(Model(base_url=provider.url, **settings), documents=documents)
        unlimited = coordinator.run_sync(GOAL, **{unit: 10**8})
        cost = billed()
        budget = cost * 3 // 2 if unit == "budget_tokens" else cost * Decimal("1.5")
        report = coordinator.run_sync(GOAL, **{unit: budget})

    assert unlimited.cost.total == cost
    assert (report.status, len(report.tasks)) == ("complete", 200)
    assert report.cost.total == billed() - cost <= budget


def test_timing_decides_when_a_task_starts_and_not_whether(provider, coordinator, notes):
    dice = random.Random(0)
    documents = {name: text[: dice.randint(70, 4000)] for name, text in notes(40, 60).items()}

    def outcome(concurrency, slowest):
        provider.script = lambda call: Reply(
            default_reply(call).text, latency=dice.random() * slowest
        )
        report = coordinator.run_sync(
            GOAL, documents=documents, budget="0.04", concurrency=concurrency
        )
        assert report.answer and not report.unmerged
        return report.excluded, report.cost.total

    first, *others = (outcome(*pace) for pace in [(1, 0), (4, 0.01), (50, 0), (50, 0.02)])
    assert 5 < len(first[0]) < 35
    assert others == [first] * 3


def test_a_partial_answer_is_a_seeded_sample_and_not_the_first_files(coordinator, notes):
    def funded(seed):
        report = coordinator.run_sync(GOAL, documents=notes(60), budget="0.02", seed=seed)
        return [n for n, task in enumerate(report.tasks) if task.trusted]

    sample = funded(0)
    assert min(sample) < 20 and max(sample) >= 40 and len(sample) < 40
    assert sample != funded(1)


def test_shares_follow_weights_after_coordination_is_reserved(coordinator):
    plan = [Task("light", "Look."), Task("heavy", "Look hard.", weight=3)]
    reserve = Decimal(coordinator.plan_sync(GOAL, tasks=plan).to_json()["cost"]["reserve"])
    light, heavy = (task.share for task in coordinator.run_sync(GOAL, tasks=plan).tasks)
    assert reserve > 0
    assert (light, heavy) == ((5 - reserve) / 4, (5 - reserve) * 3 / 4)


@pytest.mark.parametrize("reply_tokens", [None, 900])
def test_the_advised_top_up_finishes_the_run(reply_tokens, provider, coordinator, notes):
    provider.reply_tokens = reply_tokens
    first = coordinator.run_sync(GOAL, documents=notes(40), budget="0.02")
    assert first.status == "partial"

    report = coordinator.resume_sync(first.run, add_budget=first.finish.add_budget)
    assert report.status == "complete"
    assert sum("<document" in call.prompt for call in provider.calls) == 40
    assert report.cost.total == provider.bill <= report.cost.budget


def test_a_chain_is_funded_from_its_start(coordinator):
    chain = [Task(f"t{n}", "Go on.", depends_on=[f"t{n - 1}"] if n else []) for n in range(8)]
    report = coordinator.run_sync(GOAL, tasks=chain[::-1], budget="0.025")
    assert report.status == "complete"


def tasks(count):
    return [Task(f"t{n}", f"Look into topic {n}.") for n in range(count)]


async def spendthrift(task, ctx):
    """It uses up its share, and still has a result: one as long as a reply can be, and as dense."""
    with contextlib.suppress(Excluded):
        for n in range(1000):
            await ctx.ask(f"{task.id} {n} {'7' * 500}", max_output_tokens=128)
    return "8" * 1000


def at_length(call):
    """Every reply fills its cap. A planner asks for two more tasks each round."""
    if '"tasks"' not in call.system:
        return "9" * (call.max_output - 1)
    done = call.prompt.count("<result")
    plan = [{"id": f"t{done + n}", "what": "Go on."} for n in range(2)]
    return Reply(json.dumps({"tasks": plan}), reasoning_tokens=call.max_output - 100)


def test_a_documents_share_follows_its_size(coordinator):
    documents = {"short.txt": "The case is made of rubber.", "long.txt": "It is so. " * 4000}
    short, long = coordinator.run_sync(GOAL, documents=documents).tasks
    assert long.share > 5 * short.share


def test_a_copy_takes_no_share_and_no_call(provider, coordinator, notes):
    (text,) = notes(1).values()
    alone = coordinator.run_sync(GOAL, documents={"a.txt": text})
    report = coordinator.run_sync(GOAL, documents={"a.txt": text, "b.txt": text})
    assert (report.tasks[0].share, provider.requests) == (alone.tasks[0].share, 4)


@pytest.mark.parametrize("concurrency", [1, 16])
def test_workers_that_spend_all_they_can_leave_the_merge_its_money(
    concurrency, provider, coordinator
):
    provider.script = at_length
    report = coordinator.run_sync(
        GOAL, tasks=tasks(30), worker=spendthrift, budget="0.06", concurrency=concurrency
    )

    assert 3 < len(report.excluded) < 27
    assert (report.unmerged, provider.calls[-1].max_output) == (False, 2048)
    assert Decimal("0.03") < provider.bill <= Decimal("0.06")


def test_after_a_top_up_the_merges_reserve_covers_the_earlier_results_too(provider, coordinator):
    async def worker(task, ctx):
        if task.id != "t0":
            return "8" * 1000
        assert topped_up
        return await spendthrift(task, ctx)

    topped_up, provider.script = False, at_length
    first = coordinator.run_sync(GOAL, tasks=tasks(20), worker=worker, budget="0.1")
    topped_up = True
    report = coordinator.resume_sync(
        first.run, worker=worker, retry_excluded=True, add_budget="0.02"
    )

    assert (report.status, provider.calls[-1].max_output) == ("complete", 2048)
    assert report.tasks[0].cost > Decimal("0.01")


def test_each_round_gets_its_part_and_leaves_the_later_ones_theirs(provider, coordinator):
    provider.script = at_length
    report = coordinator.run_sync(GOAL, strategy="react", worker=spendthrift, budget="0.2")

    shares = [task.share for task in report.tasks]
    assert (report.status, len(shares)) == ("complete", 6)
    assert max(shares) < 3 * min(shares)
    assert report.cost.total == provider.bill <= Decimal("0.2")


def test_later_planning_is_reserved_before_the_first_round_is_shared_out(provider, coordinator):
    provider.script = at_length
    first, second, *_ = coordinator.run_sync(GOAL, strategy="react", rounds=2, budget="1").tasks

    reserved = 1 - provider.calls[0].cost - 2 * (first.share + second.share)
    planning, merge = Decimal("0.024"), Decimal("0.012")  # a planner may be shown 24,000 bytes
    assert reserved > planning + merge


def test_a_planner_cannot_spend_what_one_task_and_the_merge_need(provider, coordinator):
    def script(call):
        if '"tasks"' not in call.system:
            return at_length(call)
        return "9" * 9000 if len(call.messages) % 6 else "That is no plan."

    provider.script = script
    least = Decimal(coordinator.plan_sync(GOAL).to_json()["cost"]["least"])
    report = coordinator.run_sync(GOAL, budget=least)
    reserve = Decimal(coordinator.plan_sync(GOAL, tasks=tasks(1)).to_json()["cost"]["least"])

    assert report.status == "failed"
    assert 0 < provider.bill <= least - reserve


def test_a_task_that_waits_for_a_person_keeps_its_share_and_others_wait_for_it(
    provider, coordinator
):
    @tool(effect="irreversible")
    def send() -> str:
        """Send it."""
        return "sent"

    async def worker(task, ctx):
        if task.id == "t0":
            await ctx.call(send)
        return await ctx.ask(task.what)

    code = {"worker": worker, "tools": [send]}
    least = coordinator.plan_sync(GOAL, tasks=tasks(3), **code).to_json()["cost"]["least"]
    first = coordinator.run_sync(GOAL, tasks=tasks(3), budget=Decimal(least) * 3 / 2, **code)
    assert (first.status, first.excluded, provider.requests) == ("waiting", [], 0)

    coordinator.approve(first.run, first.pending[0].call)
    assert coordinator.resume_sync(first.run, **code).status == "complete"


def test_nothing_is_merged_while_a_task_waits_for_a_person(provider, coordinator):
    @tool(effect="irreversible")
    def send() -> str:
        """Send it."""
        return "sent"

    async def worker(task, ctx):
        return (await ctx.call(send)).value if task.id == "t0" else "Done."

    report = coordinator.run_sync(GOAL, tasks=tasks(2), worker=worker, tools=[send])
    assert (report.status, report.answer, provider.requests) == ("waiting", None, 0)


def test_a_blocked_task_ties_up_no_money(provider, coordinator):
    provider.script = lambda call: Reply(refusal="No.") if "topic 0" in call.prompt else None
    blocked = [Task(f"b{n}", "Go on.", ["t0"]) for n in range(6)]
    chain = [Task("t1", "Look."), Task("t2", "Go on.", ["t1"]), Task("t3", "End.", ["t2"])]
    report = coordinator.run_sync(
        GOAL, tasks=[*tasks(1), *blocked, *chain], budget="0.03", concurrency=1
    )
    assert [task.reason for task in report.tasks] == ["refused", *["blocked"] * 6, *[None] * 3]


def test_a_task_that_ran_out_of_money_is_retried_only_with_twice_as_much(provider, coordinator):
    async def worker(task, ctx):
        for n in range(1000):
            await ctx.ask(f"{n} {'7' * 2000}")

    provider.script = at_length
    first = coordinator.run_sync(GOAL, tasks=tasks(1), worker=worker, budget="0.03")
    code, sent = {"worker": worker, "retry_excluded": True}, provider.requests
    report = coordinator.resume_sync(first.run, add_budget=first.tasks[0].share, **code)

    assert (first.tasks[0].reason, report.tasks[0].reason) == ("over_budget", "unfunded")
    assert provider.requests == sent


def test_the_advised_top_up_also_pays_off_an_overrun_and_the_merge(provider, coordinator):
    def script(call):
        return Reply("8" * 30_000, ignore_cap=True) if call.number == 1 else None

    provider.script = script
    first = coordinator.run_sync(GOAL, tasks=tasks(2), budget="0.02", concurrency=1)
    assert first.cost.total > Decimal("0.06")

    report = coordinator.resume_sync(
        first.run, add_budget=first.finish.add_budget, retry_excluded=first.finish.retry_excluded
    )
    assert report.status == "complete"
    assert report.cost.total == provider.bill <= report.cost.budget


def test_a_lost_hold_is_replaced_before_another_task_is_funded(provider, coordinator, notes):
    provider.script = lambda call: (
        Fault.drop() if call.number == 1 else Reply(default_reply(call).text, latency=0.01)
    )
    report = coordinator.run_sync(GOAL, documents=notes(80), budget="0.025")

    assert {task.reason for task in report.tasks} == {None, "unfunded"}
    tries = [call for call in provider.calls if call.prompt == provider.calls[0].prompt]
    assert [call.max_output for call in tries] == [1024, 1024]
