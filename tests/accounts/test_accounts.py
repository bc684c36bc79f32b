"""Accounts hold over runs, periods and resumes, by the provider's own bill."""

import asyncio
import json
from datetime import date
from decimal import Decimal

import pytest

from fanout import Agent, Coordinator, InputError, Task
from fanout.journal import accounts
from fanout.records.accounts import period_of
from fanout.testing import Fault

GOAL = "What was agreed?"
LAST_OF_MONTH, FIRST_OF_NEXT = date(2031, 1, 31), date(2031, 2, 1)


@pytest.fixture
def clock(monkeypatch):
    """A list of one day, which accounts take for today."""
    now = [LAST_OF_MONTH]
    monkeypatch.setattr(accounts, "today", lambda: now[0])
    return now


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def held_back(provider, when=lambda call: True):
    """Makes the provider sit on these calls until the list that is returned has an item."""
    released = []

    async def script(call):
        if when(call):
            await until(lambda: released)

    provider.script = script
    return released


async def asking(task, ctx):
    return [await ctx.ask(f"Step {step} of {task.id}. " * 40) for step in range(12)][-1]


def test_a_run_that_meets_its_account_is_merged_and_goes_on_after_a_raise(
    coordinator, provider, notes
):
    coordinator.account("team", budget="0.02", per="month")
    report = coordinator.run_sync(GOAL, documents=notes(80), account="team")
    assert (report.status, report.unmerged) == ("partial", False)
    assert report.cost.total == provider.bill <= Decimal("0.02")
    assert "the account 'team' has too little left of its $0.02 a month" in report.error
    assert (report.finish.account, report.finish.add_budget) == ("team", None)
    left_out = {(task.reason, task.note) for task in report.tasks if not task.trusted}
    assert left_out == {("unfunded", "the account 'team' ran out first")}

    coordinator.account("team", budget="1")
    report = coordinator.resume_sync(report.run)
    assert (report.status, report.error) == ("complete", None)
    assert {task.attempts for task in report.tasks} == {1}
    account = coordinator.account("team")
    assert (account.spent, account.held, account.drawn) == (provider.bill, 0, 0)
    assert account.remaining == 1 - provider.bill


def test_a_run_that_meets_its_own_budget_does_not_blame_the_account(coordinator, notes):
    coordinator.account("team", budget="10", per="day")
    report = coordinator.run_sync(GOAL, documents=notes(80), account="team", budget="0.02")
    assert (report.status, report.error, report.finish.account) == ("partial", None, None)
    assert {task.note for task in report.tasks if not task.trusted} == {"the budget ran out first"}
    more = report.finish.add_budget
    assert coordinator.resume_sync(report.run, add_budget=more).status == "complete"


def test_an_ample_account_changes_nothing(coordinator, notes):
    coordinator.account("team", budget="100", per="total")
    alone, drawing = (
        coordinator.run_sync(GOAL, documents=notes(30), account=name) for name in (None, "team")
    )
    assert (drawing.tasks, drawing.cost, drawing.answer) == (alone.tasks, alone.cost, alone.answer)


def test_a_budget_far_above_the_account_still_runs_many_at_once(coordinator, provider, notes):
    provider.latency = 0.3
    coordinator.account("team", budget="1", per="day")
    report = coordinator.run_sync(GOAL, documents=notes(16), account="team", budget="1000")
    assert report.status == "complete"
    assert provider.peak_in_flight > 2


def test_an_empty_account_sends_nothing_and_the_next_period_finishes_the_run(
    coordinator, provider, notes, clock
):
    coordinator.account("team", budget="1", per="day")
    first = coordinator.run_sync(GOAL, documents=notes(5), account="team")
    coordinator.account("team", budget=first.cost.total)
    requests, events = provider.requests, []
    report = coordinator.run_sync(GOAL, documents=notes(1), account="team", on_event=events.append)
    assert (report.status, report.answer, provider.requests) == ("partial", None, requests)
    assert "resume from 2031-02-01" in report.error
    assert "has $0 left" in json.dumps([e for e in events if e["event"] == "estimate"])
    coordinator.account("team", budget=first.cost.total + Decimal("0.0001"))
    assert coordinator.resume_sync(report.run).status == "partial"
    coordinator.account("team", budget="0.02")
    clock[0] = FIRST_OF_NEXT
    assert coordinator.account("team").remaining == Decimal("0.02")
    assert coordinator.resume_sync(report.run).status == "complete"
    assert coordinator.account("team").spent == provider.bill - first.cost.total
    assert coordinator.account("team", per="total").spent == provider.bill


def test_a_hold_settles_in_the_period_in_which_it_was_placed(coordinator, provider, notes, clock):
    coordinator.account("team", budget="1", per="month")
    released = held_back(provider)

    async def main():
        async with coordinator.start(GOAL, documents=notes(3), account="team") as run:
            await until(lambda: provider.in_flight == 3)
            assert coordinator.account("team").held > 0
            clock[0] = FIRST_OF_NEXT
            assert coordinator.account("team").remaining == 1
            released.append(True)
            return await run.report()

    report = asyncio.run(main())
    assert report.status == "complete"
    assert coordinator.account("team").spent == report.cost.coordination
    assert coordinator.account("team", per="total").spent == provider.bill


def test_money_drawn_in_one_period_cannot_be_spent_in_the_next(provider, model_for, clock):
    agent = Agent(model_for(provider), budget="5", account="team")
    agent.account("team", budget="1", per="day")

    async def worker(task, ctx):
        await ctx.ask("Before midnight.")
        clock[0] = FIRST_OF_NEXT
        agent.account("team", budget="0.002")
        return await asking(task, ctx)

    report = agent.run_sync(GOAL, worker=worker)
    assert report.tasks[0].reason == "over_budget"
    assert report.finish.account == "team"
    assert 0 < provider.bill - provider.calls[0].cost <= Decimal("0.002")


def test_a_worker_that_the_account_cut_short_goes_on_without_paying_again(provider, model_for):
    agent = Agent(model_for(provider), budget="5", account="team", worker=asking)
    agent.account("team", budget="0.002", per="day")
    report = agent.run_sync(GOAL)
    assert (report.status, report.tasks[0].reason) == ("partial", "over_budget")
    assert (report.finish.account, report.finish.add_budget) == ("team", None)
    assert 0 < provider.bill <= Decimal("0.002")
    agent.account("team", budget="1")
    assert agent.resume_sync(report.run).status == "complete"
    assert provider.requests == 12


def test_lowering_the_budget_stops_a_live_run(coordinator, provider, notes):
    coordinator.account("team", budget="10", per="day")
    released = held_back(provider)

    async def main():
        async with coordinator.start(GOAL, documents=notes(40), account="team") as run:
            await until(lambda: provider.in_flight == 16)
            coordinator.account("team", budget=0)
            await until(lambda: not coordinator.account("team").drawn)
            await asyncio.sleep(0.5)
            released.append(True)
            return await run.report()

    report = asyncio.run(main())
    assert (report.status, report.finish.account, provider.requests) == ("partial", "team", 16)


def test_concurrent_requests_stay_within_a_tenants_account(coordinator, provider, notes):
    coordinator.account("tenant", budget="0.03", per="day")

    async def main():
        runs = (
            coordinator.run(f"{GOAL} ({n})", documents=notes(20), account="tenant", budget="0.03")
            for n in range(6)
        )
        return await asyncio.gather(*runs)

    reports = asyncio.run(main())
    assert Decimal("0.02") < provider.bill <= Decimal("0.03")
    assert coordinator.account("tenant").spent == provider.bill
    assert not any(report.unmerged for report in reports)


@pytest.mark.parametrize("ending", ["released", "deadline", "stopped"])
def test_a_run_waits_while_a_live_one_holds_the_remainder(provider, model_for, notes, ending):
    agent = Agent(model_for(provider), budget="1", account="team")
    coordinator = Coordinator(model_for(provider), budget="1", account="team")
    coordinator.account("team", budget="1", per="day")
    released = held_back(provider, lambda call: "Sit on it" in call.prompt)
    deadline = 3 if ending == "deadline" else None

    async def main():
        async with agent.start("Sit on it."):
            await until(lambda: provider.in_flight)
            async with coordinator.start(GOAL, documents=notes(3), deadline=deadline) as run:
                async for event in run:
                    if event["event"] == "account_waiting":
                        break
                assert provider.requests == 1
                if ending == "released":
                    released.append(True)
                elif ending == "stopped":
                    run.stop()
                report = await run.report()
            released.append(True)
        return report

    report = asyncio.run(main())
    expected = {
        "released": ("complete", None),
        "deadline": ("failed", "timed_out"),
        "stopped": ("interrupted", None),
    }
    assert (report.status, report.tasks[0].reason) == expected[ending]
    assert coordinator.account("team").drawn == 0


def test_lost_calls_count_and_deleting_a_run_refunds_nothing(coordinator, provider, notes):
    provider.script = [Fault.drop()]
    coordinator.account("team", budget="1", per="total")
    report = coordinator.run_sync(GOAL, documents=notes(3), account="team")
    assert report.status == "complete"
    coordinator.delete(report.run)
    assert coordinator.account("team").spent == report.cost.total > provider.bill
    [spend] = coordinator.spend("account")
    assert (spend.group, spend.usd) == ({"account": "team"}, report.cost.total)


def test_planning_and_dependent_tasks_draw_too(coordinator, provider):
    coordinator.account("team", budget="0.5", per="day")
    tasks = [Task("a", "First."), Task("b", "Second.", depends_on=["a"])]
    for given in ({}, {"tasks": tasks}):
        assert coordinator.run_sync(GOAL, account="team", **given).status == "complete"
    assert coordinator.account("team", budget=provider.bill).remaining == 0
    requests, report = provider.requests, coordinator.run_sync(GOAL, account="team")
    assert (report.finish.account, provider.requests) == ("team", requests)


def test_a_run_cannot_leave_its_account(coordinator, notes):
    coordinator.account("team", budget=0, per="day")
    coordinator.run_sync(GOAL, documents=notes(1), account="team", run_id="one")
    with pytest.raises(InputError, match="differs in: account"):
        coordinator.run_sync(GOAL, documents=notes(1), run_id="one")
    assert coordinator.resume_sync("one").finish.account == "team"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"account": "taem"}, "there is no account 'taem'"),
        ({"account": "team", "budget_tokens": 90_000}, "needs a cap in dollars"),
        ({"account": 7}, "give a name"),
    ],
)
def test_what_cannot_hold_is_refused_before_any_call(coordinator, provider, notes, options, said):
    coordinator.account("team", budget=1, per="day")
    for call in (coordinator.run_sync, coordinator.plan_sync):
        with pytest.raises(InputError, match=said):
            call(GOAL, documents=notes(1), **options)
    assert (provider.requests, coordinator.runs()) == (0, [])


@pytest.mark.parametrize(
    ("per", "today", "period"),
    [
        ("day", date(2032, 2, 28), (date(2032, 2, 28), date(2032, 2, 29))),
        ("month", date(2031, 2, 28), (date(2031, 2, 1), date(2031, 3, 1))),
        ("month", date(2031, 12, 31), (date(2031, 12, 1), date(2032, 1, 1))),
        ("total", date(2031, 5, 5), (date.min, None)),
    ],
)
def test_periods_are_calendar_days_and_months(per, today, period):
    assert period_of(per, today) == period
