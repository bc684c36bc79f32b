"""A short budget buys its part, as a fair sample, and little of it is stranded."""

import asyncio
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

from benchmarks import spending
from fanout import Coordinator, InputError, Task, tool
from fanout.testing import Fault, Provider, Reply
from tests.sittings import rows

GOAL = spending.GOAL


@pytest.fixture
def provider():
    with Provider(price=("1", "4"), reply_tokens=110) as running:
        yield running


@pytest.fixture
def coordinator(provider, model_for):
    return Coordinator(model_for(provider, price="1,4", context_window=128_000), backoff=0.001)


@pytest.fixture
def cost_of(coordinator, provider):
    def cost_of(**job):
        before = provider.bill
        assert coordinator.run_sync(GOAL, budget=1000, **job).status == "complete"
        provider.calls.clear()
        return provider.bill - before

    return cost_of


def is_merge(call):
    return "<result" in call.prompt


@pytest.mark.parametrize(
    ("count", "size", "multiple", "at_cost"),
    [
        (10, 4000, "1.7", 2),
        (50, 4000, "1.3", 35),
        (200, 4000, "1.15", 160),
        (10, 40_000, "1.35", 5),
    ],
)
def test_little_of_a_budget_is_stranded(coordinator, cost_of, count, size, multiple, at_cost):
    documents = spending.corpus(count, size)
    cost = cost_of(documents=documents)
    whole = coordinator.run_sync(GOAL, documents=documents, budget=cost * Decimal(multiple))
    assert whole.status == "complete"
    assert spending.merged(coordinator.run_sync(GOAL, documents=documents, budget=cost)) >= at_cost


def test_the_benchmark_prints_its_table(capsys):
    spending.main(["--jobs", "1"])
    *_, least, covered, _ = capsys.readouterr().out.split("|")
    assert 1 < Decimal(least) <= Decimal("1.7") and 2 <= int(covered) < 10


@pytest.mark.parametrize(("multiple", "least"), [("0.6", 6), ("1.3", 17)])
def test_long_replies_are_not_cut_short(coordinator, provider, cost_of, multiple, least):
    provider.reply_tokens, documents = 600, spending.corpus(20, 4000)
    budget = cost_of(documents=documents) * Decimal(multiple)
    report = coordinator.run_sync(GOAL, documents=documents, budget=budget)
    assert {task.reason for task in report.tasks} <= {None, "unfunded"}
    assert spending.merged(report) >= least
    assert min(len(task.output) for task in report.tasks if task.trusted) > 1800


def test_a_reply_cut_for_want_of_money_is_finished_by_a_top_up(coordinator, provider):
    provider.reply_tokens, documents = 900, spending.corpus(1, 4000)
    least = coordinator.plan_sync(GOAL, documents=documents).to_json()["cost"]["least"]
    first = coordinator.run_sync(GOAL, documents=documents, budget=least)
    assert first.tasks[0].reason == "over_budget" and not first.finish.limits
    done = coordinator.resume_sync(first.run, add_budget=first.finish.add_budget)
    assert done.tasks[0].trusted and done.tasks[0].attempts == 1


def test_a_narrowed_merge_says_so(coordinator, cost_of):
    documents = spending.corpus(200, 4000)
    report = coordinator.run_sync(GOAL, documents=documents, budget=cost_of(documents=documents))
    assert any("condensed more than usual" in each for each in report.warnings)


def test_whole_files_are_funded_in_the_seeded_order_with_no_skipping(model_for, provider):
    short, long = spending.corpus(25, 1000), spending.corpus(25, 30_000)
    documents = short | {f"long-{name}": f"{name}\n{text}" for name, text in long.items()}
    coordinator = Coordinator(model_for(provider, price="1,4", context_window=8000))

    def read(budget, seed):
        report = coordinator.run_sync(GOAL, documents=documents, budget=budget, seed=seed)
        files = {task.source for task in report.tasks if task.trusted}
        assert not files & {task.source for task in report.tasks if not task.trusted}
        return files

    samples = [read("0.12", seed) for seed in range(6)]
    assert read("0.06", 0) < samples[0] < read("0.2", 0)
    longs = sum(name.startswith("long") for sample in samples for name in sample)
    assert 0.4 < longs / sum(map(len, samples)) < 0.6


def test_a_file_that_the_whole_budget_cannot_pay_for_is_set_aside(coordinator):
    documents = spending.corpus(8, 1000) | {"huge.txt": spending.corpus(1, 600_000).popitem()[1]}
    report = coordinator.run_sync(GOAL, documents=documents, budget="0.05")
    assert all(task.trusted for task in report.tasks[:8])
    assert all("set aside" in task.note for task in report.tasks[8:])


def test_one_file_that_is_too_dear_is_read_as_far_as_the_money_goes(model_for, provider):
    coordinator = Coordinator(model_for(provider, price="1,4", context_window=8000))
    report = coordinator.run_sync(GOAL, documents=spending.corpus(1, 400_000), budget="0.06")
    assert 0 < spending.merged(report) < len(report.tasks)


@tool(effect="read")
def look(page: int) -> str:
    """Read a page."""
    return f"Page {page} says that all is well with the order. " * 30


def six_calls(call):
    step = len(call.observations)
    return Reply(tools=[("look", {"page": step})]) if call.tools and step < 5 else None


TOOL_JOB = {"tasks": [Task(f"t{n}", f"Look into order {n}.") for n in range(20)], "tools": [look]}


@pytest.mark.parametrize(("multiple", "least"), [("1.2", 17), ("0.5", 6)])
def test_workers_with_tools_are_funded_few_and_well(
    coordinator, provider, cost_of, multiple, least
):
    provider.script = six_calls
    budget = cost_of(**TOOL_JOB) * Decimal(multiple)
    assert spending.merged(coordinator.run_sync(GOAL, budget=budget, **TOOL_JOB)) >= least


@pytest.mark.parametrize("afresh", [False, True])
def test_a_top_up_replays_a_starved_worker_and_a_retry_starts_afresh(coordinator, provider, afresh):
    async def worker(task, ctx):
        return [await ctx.ask(f"Question {n}. " * 60) for n in range(6)][-1]

    job = {"tasks": [Task("t", "Ask.")], "worker": worker}
    first = coordinator.run_sync(GOAL, budget="0.04", share="0.004", **job)
    paid = len(provider.calls)
    assert first.tasks[0].share == Decimal("0.004")
    assert first.tasks[0].reason == "over_budget" and not first.finish.retry_excluded
    assert coordinator.resume_sync(first.run, **job).tasks[0].reason == "over_budget"
    done = coordinator.resume_sync(
        first.run, add_budget="0.05", share="0.03", retry_excluded=afresh, **job
    )
    assert (done.status, done.tasks[0].attempts) == ("complete", 1 + afresh)
    assert len(provider.calls) == 6 + 1 + paid * afresh and 0 < paid < 6


def test_a_share_that_pays_for_no_call_is_refused(coordinator):
    with pytest.raises(InputError, match="give share= at least"):
        coordinator.run_sync(GOAL, documents=spending.corpus(2, 4000), budget="1", share="0.0001")


def wave_after(calls, then):
    """A script that answers some calls, and lets the next ones pile up before `then` ends them."""
    wave, over = [], []

    async def script(call):
        if call.number <= calls or over:
            return None
        wave.append(call)
        seen = 0
        while seen < len(wave):
            seen = len(wave)
            await asyncio.sleep(0.5)
        over.append(call)
        return then()

    return script


def assert_a_third_at_most(report, journal, answered):
    """Of what was left, or else one hold. Of the `answered` calls, 60 may have been in flight."""
    sql = "SELECT cost FROM calls WHERE state = 'settled' ORDER BY number LIMIT ?"
    spent = sum(cost for (cost,) in rows(journal, sql, max(answered - 60, 0)))
    lost = [Decimal(hold).scaleb(-9) for (hold,) in rows(journal, LOST)]
    assert sum(lost) == report.cost.uncertain > 0
    assert len(lost) == 1 or sum(lost) <= (report.cost.budget - Decimal(spent).scaleb(-9)) / 3


LOST = "SELECT hold FROM calls WHERE state = 'uncertain'"
WAVES = pytest.mark.parametrize(
    ("count", "size", "budget", "answered"),
    [(60, 4000, "0.45", 0), (220, 4000, "0.6", 160), (3, 40_000, "0.12", 0)],
    ids=["the first wave", "a later one", "holds above a third"],
)


@WAVES
def test_one_wave_of_dropped_connections_loses_at_most_a_third(
    coordinator, provider, journal, count, size, budget, answered
):
    provider.script = wave_after(answered, Fault.drop)
    job = {"documents": spending.corpus(count, size), "concurrency": 60}
    report = coordinator.run_sync(GOAL, budget=budget, **job)
    assert_a_third_at_most(report, journal, answered)
    assert provider.bill <= report.cost.total
    assert report.status == "complete" or count == 3


@WAVES
def test_one_kill_loses_at_most_a_third(
    coordinator, provider, journal, tmp_path, count, size, budget, answered
):
    for name, text in spending.corpus(count, size).items():
        (tmp_path / name).write_text(text)
    flags = f"--model test --base-url {provider.url} --price 1,4 --context-window 128000"
    flags += f" --budget {budget} --concurrency 60 --run-id r"
    words = [sys.executable, "-m", "fanout", "run", GOAL, *tmp_path.glob("*.txt"), *flags.split()]
    provider.script = wave_after(answered, lambda: process.kill() or Fault.hang())
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        assert process.wait(120) == -signal.SIGKILL

    assert_a_third_at_most(coordinator.report("r"), journal, answered)
    provider.script = None
    report = coordinator.resume_sync("r")
    assert provider.bill <= report.cost.total <= Decimal(budget)
    assert report.status == "complete" or count == 3


def test_the_merge_survives_one_lost_call(coordinator, provider, cost_of):
    documents, merges = spending.corpus(200, 4000), []
    budget = cost_of(documents=documents) * Decimal("1.5")

    def lose_one(call):
        merges.extend([call] * is_merge(call))
        return Fault.drop() if is_merge(call) and len(merges) == 1 else None

    provider.script = lose_one
    report = coordinator.run_sync(GOAL, documents=documents, budget=budget)
    assert report.cost.uncertain > 0 and report.cost.total <= budget
    assert report.status == "complete"


def test_a_narrowed_merge_is_replayed_after_an_outage(coordinator, provider, cost_of):
    documents = spending.corpus(200, 4000)
    budget = cost_of(documents=documents) * Decimal("1.15")
    provider.script = lambda call: Fault(401) if call.system.startswith("Answer") else None
    first = coordinator.run_sync(GOAL, documents=documents, budget=budget)
    assert first.unmerged and any("Condense" in call.system for call in provider.calls)
    provider.script, sent = None, provider.requests
    assert coordinator.resume_sync(first.run).status == "complete"
    assert provider.requests == sent + 1


def test_nothing_is_reserved_for_a_merge_that_makes_no_call(coordinator):
    async def counts(results, ctx):
        return f"{len(results)} for {ctx.goal}, without {len(ctx.left_out)}"

    async def asks(results, ctx):
        return await ctx.ask("Sum up.")

    async def hands_on(results, ctx):
        return await asks(results, ctx)

    def reserve(merge):
        estimate = coordinator.plan_sync(GOAL, documents=spending.corpus(3, 4000), merge=merge)
        return estimate.amounts["reserve"]

    assert reserve(counts) == 0 < reserve(asks) == reserve(hands_on)


@pytest.mark.parametrize(("count", "size"), [(1, 4000), (10, 4000), (100, 4000), (10, 40_000)])
def test_plan_gives_a_budget_that_finishes_and_is_not_far_too_much(
    coordinator, provider, count, size
):
    provider.reply_tokens, documents = 200, spending.corpus(count, size)
    enough = coordinator.plan_sync(GOAL, documents=documents).enough
    assert coordinator.run_sync(GOAL, documents=documents, budget=enough).status == "complete"
    try:
        less = coordinator.run_sync(GOAL, documents=documents, budget=enough * 3 / 4)
    except InputError:
        return
    assert less.status != "complete"


def test_a_short_run_says_so_in_one_line(coordinator, fanout):
    report = coordinator.run_sync(GOAL, documents=spending.corpus(20, 4000), budget="0.025")
    shown = fanout("show", report.run).stdout
    assert len(report.excluded) > 8 and shown.count("the budget ran out") == 1
