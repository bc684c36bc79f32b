"""The cap holds and the books are true, judged by the provider's own count.

For a longer search: `MONEY_SEEDS=500 pytest tests/run/test_money.py -k never_passes`.
"""

import contextlib
import json
import os
import random
import signal
import sqlite3
from decimal import Decimal
from pathlib import Path

import pytest

from fanout import Coordinator, Model, Task, ToolContext, tool
from fanout.testing import Fault, Provider, Reply
from tests.sittings import cut_short, rows

GOAL = "What was decided?"
SEEDS = int(os.environ.get("MONEY_SEEDS", "12"))
TEXTS = (
    lambda dice: f"The team agreed on point {dice.randrange(999)} after a long debate.",
    lambda dice: " ".join(str(dice.randrange(10**9)) for _ in range(7)) + ".",
    lambda dice: "".join(chr(dice.randrange(0x4E00, 0x9FA0)) for _ in range(30)) + "。",
    lambda dice: " ".join(dice.randbytes(4).hex() + "🙂" for _ in range(7)) + ".",
)


def is_merge(call):
    return "<result" in call.prompt


def tasks(count):
    return [Task(f"t{n}", f"Look into topic {n}.") for n in range(count)]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_bill_never_passes_the_budget(seed, model_for):
    dice = random.Random(seed)
    sentence = dice.choice(TEXTS)
    documents = {
        f"{n}.txt": "\n".join(sentence(dice) for _ in range(dice.choice([1, 5, 40])))
        for n in range(dice.randint(2, 16))
    }
    trouble = [
        Reply("9" * 9000),
        Reply(reasoning_tokens=9000),
        Reply("NOTHING RELEVANT", usage=None),
        Reply("- An invented finding.\n  > words that no document has"),
        Fault(504, billed=True),
    ]
    odd = dice.choice([0, 0, 0.3])
    window, in_tokens = dice.choice([4000, 8000, 32_000]), dice.random() < 0.5
    settings = {"fault_rate": dice.choice([0, 0, 0.1, 0.3]), "seed": seed}
    with Provider(
        lambda call: dice.choice(trouble) if dice.random() < odd else None,
        reply_tokens=dice.choice([None, 100, 1500]),
        context_window=dice.choice([window, window // 2]),
        **settings,
    ) as provider:
        coordinator = Coordinator(model_for(provider, context_window=window), backoff=0.001)
        name = "budget_tokens" if in_tokens else "budget"
        least = coordinator.plan_sync(GOAL, documents=documents, **{name: 10**8}).to_json()
        budget = Decimal(least["cost"]["least"]) * dice.choice([1, 2, 3, 6, 40])
        report = coordinator.run_sync(
            GOAL, documents=documents, concurrency=dice.choice([1, 3, 16, 50]), **{name: budget}
        )

    cost, bill = report.cost, provider.tokens if in_tokens else provider.bill
    assert cost.total - cost.uncertain <= bill <= cost.total <= budget
    assert cost.total == cost.work + cost.coordination
    assert cost.work == sum(task.cost for task in report.tasks)
    assert cost.overrun == 0
    assert {task.source for task in report.tasks} == set(documents)
    assert report.error or all(task.trusted or task.reason for task in report.tasks)
    if not (odd or settings["fault_rate"]):
        assert cost.uncertain == 0


def note(call, tool, dollars):
    """The world's own record of what a tool did, which outlives a kill."""
    with Path(call.context).open("a") as file:
        file.write(json.dumps([tool, call.idempotency_key, dollars]) + "\n")


@tool(effect="read")
def look(size: int) -> str:
    """Read figures, which are as many tokens as bytes."""
    return "7" * size


@tool(effect="read", cost="0.002")
def buy(size: int, call: ToolContext[str]) -> str:
    """Buy figures. It may charge less than its most, or fail after it has paid."""
    note(call, "buy", "0.0005" if size % 3 == 0 else "0.002")
    if size % 3 == 0:
        call.charge("0.0005")
    if size % 3 == 1:
        raise ConnectionError("the shop hung up")
    return "8" * size


@tool(effect="irreversible")
def send(size: int, call: ToolContext[str]) -> str:
    """Send a parcel."""
    note(call, "send", "0")
    return "sent"


async def insatiable(task, ctx):
    for n in range(30):
        await ctx.call(look, size=n)
        said = await ctx.ask(f"{task.id} asks question {n}: {'6' * 5000}")
    return said


def erratic(seed, odd):
    """A model that uses its tools for some turns, and goes wrong in an `odd` share of its calls."""
    trouble = [
        Reply("9" * 9000),
        Reply(reasoning_tokens=9000),
        Reply("NOTHING RELEVANT", usage=None),
        Fault(504, billed=True),
        Fault.drop(),
        Fault(500),
    ]

    def script(call):
        dice = random.Random(f"{seed} {call.number}")
        if dice.random() < odd:
            return dice.choice(trouble)
        own = [name for name in call.tools if name in ("look", "buy", "send")]
        if own and dice.random() < 0.7:
            names = dice.choices(own, k=dice.randint(1, 3))
            return Reply(tools=[(name, {"size": dice.randrange(4000)}) for name in names])
        return None

    return script


def any_job(dice, world, *, in_tokens):
    """A run's options, and the code that a resume is given again."""
    sentence = dice.choice(TEXTS)
    documents = {
        f"{n}.txt": "\n".join(sentence(dice) for _ in range(dice.choice([1, 5, 40])))
        for n in range(dice.randint(2, 10))
    }
    plan = [
        Task(f"t{n}", f"Look into topic {n}.", [f"t{n - 1}"] * (n > 0 and dice.random() < 0.3))
        for n in range(dice.randint(1, 6))
    ]
    tools = {
        "tools": [look, send] if in_tokens else [look, send, buy],
        "context": str(world),
        "approve": lambda _: True,
    }
    return dice.choice(
        [
            ({"documents": documents, "strategy": dice.choice(["none", "reflect"])}, {}),
            ({"documents": documents}, tools),
            ({"tasks": plan}, tools),
            ({"tasks": plan, "documents": documents}, tools),
            ({"tasks": plan}, tools | {"worker": insatiable}),
            ({"documents": documents}, tools | {"worker": insatiable}),
            ({"strategy": dice.choice(["plan-then-execute", "react"])}, tools),
        ]
    )


# A signal, and whether the calls in flight are answered after it.
ENDINGS = [(signal.SIGKILL, False)] * 3 + [
    (signal.SIGINT, False),
    (signal.SIGINT, True),
    (signal.SIGTERM, True),
]
CUT_OFF = "SELECT number FROM calls WHERE state = 'uncertain' AND outcome = 'interrupted'"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_bill_never_passes_the_budget_through_kills_stops_and_top_ups(seed, journal, tmp_path):
    dice, world = random.Random(seed), tmp_path / "world.jsonl"
    world.touch()
    in_tokens = dice.random() < 0.3
    options, code = any_job(dice, world, in_tokens=in_tokens)
    script = erratic(seed, dice.choice([0, 0.1, 0.3]))

    with Provider(script, reply_tokens=dice.choice([None, 100, 1500])) as provider:
        window = dice.choice([8000, 32_000])
        model = Model("test", base_url=provider.url, price="1,2", context_window=window)
        code |= {"backoff": 0.001, "concurrency": dice.choice([1, 3, 16])}
        coordinator, unit = Coordinator(model, **code), "budget_tokens" if in_tokens else "budget"
        estimate = coordinator.plan_sync(GOAL, **options, **{unit: 10**8}).to_json()
        least = Decimal(estimate["cost"]["least"])
        budget = least * dice.choice([1, 2, 3, 6])
        options |= {unit: budget, "run_id": "r"}
        more, shares, finished, starved = None, {}, {}, set()

        def drive():
            if more is None:
                Coordinator(model, **code).run_sync(GOAL, **options)
            else:
                Coordinator(model, **code).resume_sync("r", **more)

        for sitting in range(4):
            last = provider.requests + (dice.choice([1, 2, 4, 8]) if sitting < 3 else 10**6)
            by, answered = dice.choice(ENDINGS)
            cut_off = rows(journal, CUT_OFF)
            cut_short(
                provider,
                lambda call, last=last: call.number >= last,
                drive,
                by=by,
                answered=answered,
            )
            assert not answered or rows(journal, CUT_OFF) == cut_off

            report = coordinator.report("r")
            done = [json.loads(line) for line in world.read_text().splitlines()]
            bought = sum(Decimal(dollars) for _, _, dollars in done)
            cost, bill = report.cost, provider.tokens if in_tokens else provider.bill + bought
            assert cost.total - cost.uncertain <= bill <= cost.total <= cost.budget == budget
            assert cost.overrun == 0
            assert_every_hold_was_enough(journal, provider, in_tokens=in_tokens)
            assert_shares_were_kept(journal, shares, starved)
            starved |= {task.id for task in report.tasks if task.reason == "over_budget"}
            sent = [key for name, key, _ in done if name == "send"]
            assert len(sent) == len(set(sent))
            assert_no_step_was_taken_again(journal, finished)
            if report.status == "complete":
                break

            for pending in report.pending:
                if pending.state == "in_doubt":
                    coordinator.resolve("r", pending.call, happened=True)
            more = {"retry_excluded": dice.random() < 0.4}
            if dice.random() < 0.4:
                more["add_budget"] = least * dice.choice([1, 3])
                budget += more["add_budget"]

    assert report.status != "interrupted"


def assert_every_hold_was_enough(journal, provider, *, in_tokens):
    """Even if the model had written up to its cap. Calls are told apart by their counts."""
    worst = {}
    for call in provider.calls:
        amount = call.input_tokens + call.max_output * (1 if in_tokens else 2)
        worst.setdefault((call.input_tokens, call.output_tokens), []).append(amount)
    sql = "SELECT input, output, hold FROM calls WHERE kind = 'model' AND input > 0"
    for *counts, hold in rows(journal, sql):
        assert hold >= min(worst[tuple(counts)]) * (1 if in_tokens else 1000)


def assert_no_step_was_taken_again(journal, before):
    """A step that an earlier sitting finished has no new call."""
    sql = "SELECT key, count(*) FROM calls GROUP BY key HAVING count(result)"
    now = dict(rows(journal, sql))
    assert now.items() >= before.items()
    before |= now


def assert_shares_were_kept(journal, before, starved):
    """A sitting spends the rest of a share, and what replaces lost holds.

    Only a top-up changes a share, and only that of a worker that had `starved`.
    """
    for task, attempt, share, settled, lost in rows(
        journal,
        "SELECT id, tasks.attempt, share, total(cost * (state = 'settled')),"
        " total(cost * (state = 'uncertain')) FROM tasks JOIN calls"
        " ON calls.task = id AND calls.attempt = tasks.attempt GROUP BY id",
    ):
        first_share, had_settled, had_lost = before.get((task, attempt), (share, 0, 0))
        assert share == first_share or task in starved
        assert settled - had_settled <= max(share - had_settled - had_lost, 0) + lost
        before[task, attempt] = share, settled, lost


def test_fifty_workers_at_once_cannot_pass_a_budget_for_ten_calls(model_for):
    def long_replies(call):
        return "The answer." if is_merge(call) else "word " * 840

    with Provider(long_replies, latency=0.01) as provider:
        coordinator = Coordinator(model_for(provider), concurrency=50)
        report = coordinator.run_sync(GOAL, tasks=tasks(50), budget="0.08")

    assert report.cost.total == provider.bill <= Decimal("0.08")
    assert (report.status, report.answer) == ("partial", "The answer.")
    assert 8 <= sum(task.trusted for task in report.tasks) < 25
    assert {task.reason for task in report.tasks} == {None, "unfunded"}
    assert report.excluded == [task.id for task in report.tasks if not task.trusted]


def test_a_fast_greedy_worker_cannot_starve_slow_ones(provider, coordinator):
    async def worker(task, ctx):
        for n in range(100 if task.id == "t0" else 1):
            said = await ctx.ask(f"{task.id} asks question {n}")
        return said

    provider.script = lambda call: Reply("word " * 200, latency=0.2 * ("t0" not in call.last))
    report = coordinator.run_sync(GOAL, tasks=tasks(10), worker=worker, budget="0.15")

    greedy, *slow = report.tasks
    assert all(task.trusted for task in slow)
    assert greedy.reason == "over_budget"
    assert 0 < greedy.cost <= greedy.share == slow[0].share
    assert report.cost.total == provider.bill <= Decimal("0.15")


def test_reasoning_is_part_of_the_output_and_is_billed_once(provider, coordinator):
    usage = {"prompt_tokens": 100, "completion_tokens": 900, "total_tokens": 1000}
    provider.script = [
        Reply("Done.", usage=usage | {"completion_tokens_details": {"reasoning_tokens": 800}})
    ]
    report = coordinator.run_sync(GOAL, tasks=tasks(1))
    assert report.cost.work == Decimal("0.0019")


def test_each_role_has_its_own_cost_and_they_add_up_to_the_bill(provider, coordinator):
    report = coordinator.run_sync(GOAL, strategy="plan-then-execute")

    plan, *work, merge = (call.cost for call in provider.calls)
    by_role = {role: cost for role, cost in report.cost.by_role.items() if cost}
    assert by_role == {"plan": plan, "work": sum(work), "merge": merge}
    assert report.cost.total == provider.bill
    assert report.coordination_share == pytest.approx(float((plan + merge) / provider.bill), 1e-3)


@pytest.mark.parametrize(
    "loss", [Fault.drop(), Fault(502, billed=True), Fault(504), Reply("Done.", usage=None)]
)
def test_a_call_whose_cost_is_unknown_is_booked_at_its_whole_hold(loss, provider, coordinator):
    provider.script = [loss]
    report = coordinator.run_sync(GOAL, tasks=tasks(1))

    assert report.status == "complete"
    assert report.cost.uncertain > Decimal("0.002048")  # the output cap alone
    assert report.cost.total - report.cost.uncertain == provider.bill - provider.calls[0].cost


@pytest.mark.parametrize("status", [429, 500, 503])
def test_an_error_status_costs_nothing(status, provider, coordinator):
    provider.script = [Fault(status)]
    report = coordinator.run_sync(GOAL, tasks=tasks(1))
    assert (report.status, report.cost.uncertain) == ("complete", 0)
    assert report.cost.total == provider.bill


@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_lost_hold_is_replaced_when_the_share_cannot_pay_for_the_retry(
    concurrency, provider, coordinator, notes
):
    provider.script = [Fault.drop()] * 2
    report = coordinator.run_sync(GOAL, documents=notes(30), budget="0.07", concurrency=concurrency)

    assert report.status == "complete"
    assert any(task.cost > task.share for task in report.tasks)
    assert provider.bill <= report.cost.total <= Decimal("0.07")


def test_lost_holds_are_never_replaced_from_the_merges_reserve(provider, coordinator):
    provider.script = lambda call: Fault.drop() if "topic 1" in call.prompt else None
    report = coordinator.run_sync(GOAL, tasks=tasks(2), budget="0.025", retries=50)

    assert [task.reason for task in report.tasks] == [None, "over_budget"]
    assert "lost" in report.tasks[1].note and "broke" in report.tasks[1].note
    assert report.answer and not report.unmerged
    assert report.cost.total <= Decimal("0.025")


def test_an_overrun_is_booked_in_full_and_its_worker_is_untrusted(provider, coordinator):
    def script(call):
        return Reply("Runaway " * 5000, ignore_cap=True) if "topic 0" in call.prompt else None

    provider.script = script
    report = coordinator.run_sync(GOAL, tasks=tasks(10), budget="0.1")

    runaway, *others = report.tasks
    assert runaway.reason == "over_budget"
    assert report.cost.wasted == runaway.cost > runaway.share
    assert runaway.cost > report.cost.overrun > 0
    assert all(task.trusted for task in others)
    assert report.cost.total == provider.bill <= Decimal("0.1")
    assert "Runaway" not in provider.calls[-1].prompt


def test_nothing_more_is_sent_once_an_overrun_has_taken_the_budget(provider, coordinator):
    provider.script = Reply("Runaway " * 50_000, ignore_cap=True)
    report = coordinator.run_sync(GOAL, tasks=tasks(10), budget="0.1", concurrency=1)

    assert provider.requests == 1
    assert report.cost.total == provider.bill > Decimal("0.1")
    assert [task.reason for task in report.tasks] == ["over_budget"] + ["unfunded"] * 9


def test_the_output_cap_is_lowered_to_what_the_share_can_pay(provider, coordinator):
    async def worker(task, ctx):
        return await ctx.ask("Write at length.", max_output_tokens=1_000_000)

    report = coordinator.run_sync(GOAL, tasks=tasks(1), worker=worker, budget="0.02")
    assert report.status == "complete"
    assert 128 <= provider.calls[0].max_output * 2 < report.tasks[0].share * 10**6


def test_a_reasoning_models_cap_is_never_lowered(provider, model_for):
    async def worker(task, ctx):
        for n in range(100):
            await ctx.ask(f"Question {n}")

    provider.script = Reply("Yes.", reasoning_tokens=1000)
    coordinator = Coordinator(model_for(provider, reasoning=True))
    report = coordinator.run_sync(GOAL, tasks=tasks(1), worker=worker, budget="0.04")

    assert report.tasks[0].reason == "over_budget"
    assert provider.requests > 2
    assert {call.max_output for call in provider.calls} == {4096}


def test_a_run_is_replayed_from_its_journal_without_a_call(provider, coordinator, journal):
    provider.script = ["7" * 1500, "Second.", "Third.", "Fourth."]
    first = coordinator.run_sync(GOAL, tasks=tasks(3), concurrency=1)
    sent = provider.requests
    with contextlib.closing(sqlite3.connect(journal)) as db, db:  # leave nothing but the calls
        db.execute("UPDATE runs SET status = 'interrupted', answer = NULL")
        db.execute("UPDATE tasks SET verdict = NULL")
    events = []
    again = coordinator.resume_sync(first.run, on_event=events.append)

    assert sum(event["event"] == "task_started" for event in events) == 3
    assert (again.status, provider.requests) == ("complete", sent)
    assert (again.answer, again.tasks, again.cost) == (first.answer, first.tasks, first.cost)
