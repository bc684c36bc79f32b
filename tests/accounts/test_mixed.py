"""Runs of every shape on one account, at once, under faults: the cap holds and nothing hangs."""

import asyncio
import random
from decimal import Decimal

import pytest

from fanout import Agent, Coordinator, Task, tool
from fanout.testing import Provider, Reply

GOAL = "What was agreed?"


@tool(effect="read", cost="0.001")
def look_up(word: str) -> str:
    """Look a word up, for a fee."""
    return f"{word} is in the book."


async def chatty(task, ctx):
    return [await ctx.ask(f"Step {step} of {task.id}. " * 60) for step in range(8)][-1]


def script(call):
    if "look_up" in call.tools and len(call.observations) < 2:
        return Reply(tools=[("look_up", {"word": f"w{len(call.observations)}"})])
    return None


@pytest.mark.parametrize("seed", range(4))
def test_the_account_holds_and_a_raise_finishes_every_run(model_for, notes, seed):
    chance = random.Random(seed)
    chain = [Task(f"t{n}", "Go on.", depends_on=[f"t{n - 1}"] * bool(n)) for n in range(4)]
    shapes = [
        {"documents": notes(25)},
        {"documents": notes(8), "strategy": "reflect"},
        {"strategy": "react"},
        {"tasks": chain, "tools": [look_up]},
        {"tasks": [Task(name, "Do it.") for name in "abcde"], "worker": chatty},
    ]
    budget = Decimal(chance.randrange(10, 90)) / 1000
    with Provider(script, latency=0.01, fault_rate=0.03, seed=seed) as provider:
        usual = {"account": "team", "backoff": 0.001}
        coordinator, agent = (kind(model_for(provider), **usual) for kind in (Coordinator, Agent))
        coordinator.account("team", budget=budget, per="total")
        jobs = [(coordinator, shape) for shape in shapes] + [(agent, {"worker": chatty})]
        chance.shuffle(jobs)

        async def main():
            runs = (by.run(GOAL, budget=chance.choice(["1", "50"]), **shape) for by, shape in jobs)
            return await asyncio.gather(*runs)

        reports = asyncio.run(main())
        account = coordinator.account("team")
        assert provider.bill <= account.spent == sum(each.cost.total for each in reports) <= budget
        assert (account.held, account.drawn) == (0, 0)
        for report in reports:
            assert report.status == "complete" or report.finish.account == "team", report.error
            assert not report.unmerged or report.cost.uncertain, report.error
        coordinator.account("team", budget=1000)
        for (by, shape), report in zip(jobs, reports, strict=True):
            code = {name: shape[name] for name in ("tools", "worker") if name in shape}
            assert by.resume_sync(report.run, **code).status == "complete"


def test_a_batch_that_is_out_keeps_its_holds_in_the_account(model_for, notes):
    with Provider(hold_batches=True) as provider:
        live = Coordinator(model_for(provider), budget="1", account="team", backoff=0.001)
        batched = Coordinator(model_for(provider, tier="batch"), budget="1", account="team")
        live.account("team", budget="0.08", per="month")
        out = batched.run_sync(GOAL, documents=notes(20), wait=False)
        held, for_the_merge = live.account("team").held, live.account("team").drawn
        assert out.status == "submitted" and held > Decimal("0.02")
        other = live.run_sync(GOAL, documents=notes(300))
        assert other.finish.account == "team"
        assert other.cost.total <= Decimal("0.08") - held - for_the_merge
        provider.batches[0].finish()
        assert batched.resume_sync(out.run).status == "complete"
        assert live.account("team").spent == provider.bill <= Decimal("0.08")
