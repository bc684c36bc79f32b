"""No run waits for an account without end, or without saying why. No batch loses its merge."""

import asyncio
from decimal import Decimal

import pytest

from fanout import Agent, Coordinator, tool
from fanout.gate import draws
from fanout.testing import Reply
from tests.accounts.test_accounts import FIRST_OF_NEXT, GOAL, clock, held_back, until

__all__ = ["clock"]


@pytest.fixture
def team(provider, model_for):
    coordinator = Coordinator(model_for(provider), budget="1", account="team", backoff=0.001)
    coordinator.account("team", budget="1", per="day")
    return coordinator


@pytest.fixture
def agent(provider, model_for):
    return Agent(model_for(provider), budget="1", account="team")


def in_time(*runs):
    async def main():
        async with asyncio.timeout(60):
            return await asyncio.gather(*runs)

    return asyncio.run(main())


@pytest.mark.parametrize("way", ["worker", "tool"])
def test_a_run_does_not_wait_for_the_run_that_started_it(way, team, agent, provider, notes):
    inner = []

    async def worker(task, ctx):
        inner.append(await team.run(GOAL, documents=notes(2)))
        return "Done."

    @tool(effect="read")
    def read() -> str:
        """Read the notes."""
        inner.append(team.run_sync(GOAL, documents=notes(2)))
        return "Done."

    provider.script = [Reply(tools=[("read", {})])] if way == "tool" else None
    code = {"tools": [read]} if way == "tool" else {"worker": worker}
    [outer] = in_time(agent.run(GOAL, run_id="outer", **code))

    assert (outer.status, inner[0].status, inner[0].finish.account) == (
        "complete",
        "partial",
        "team",
    )
    assert "give run 'outer', which started this one, a smaller budget" in inner[0].error
    assert team.resume_sync(inner[0].run).status == "complete"


def test_runs_do_not_wait_for_each_others_parents_or_for_those_that_do(team, agent, notes):
    begun, events = [], []

    async def worker(task, ctx):
        begun.append(task)
        await until(lambda: any(each["event"] == "account_waiting" for each in events))
        return (await team.run(GOAL, documents=notes(2))).status

    async def third():
        await until(lambda: len(begun) == 2)
        return await team.run(GOAL, documents=notes(2), on_event=events.append)

    parents = (agent.run(GOAL, worker=worker, budget="0.5") for _ in range(2))
    assert {each.status for each in in_time(*parents, third())} == {"complete"}


def test_runs_with_one_parent_take_turns_with_what_it_has_left(team, agent, provider):
    provider.latency = 0.2

    async def worker(task, ctx):
        inner = await asyncio.gather(*(agent.run(GOAL, budget="0.5") for _ in range(3)))
        return " ".join(each.status for each in inner)

    [outer] = in_time(agent.run(GOAL, worker=worker, budget="0.5"))
    assert outer.answer == "complete complete complete"


def test_a_run_says_what_it_waits_for_and_gives_up_if_nothing_moves(
    team, agent, provider, notes, monkeypatch, caplog
):
    released = held_back(provider, lambda call: "Sit on it" in call.prompt)

    async def second():
        await until(lambda: provider.in_flight)
        report = await team.run(GOAL, documents=notes(3))
        released.append(True)
        return report

    tell = draws.Draw._tell_of_waiting

    def tell_and_lose_patience(draw):
        tell(draw)
        monkeypatch.setattr(draws, "_PATIENCE", 0)

    monkeypatch.setattr(draws.Draw, "_tell_of_waiting", tell_and_lose_patience)
    _, report = in_time(agent.run("Sit on it.", run_id="stuck"), second())

    assert "waits for the account 'team', as run 'stuck' has set aside $1" in caplog.text
    assert report.status == "partial" and "run 'stuck' has set aside $1" in report.error
    assert any("had to wait" in each for each in report.warnings)
    assert team.resume_sync(report.run).status == "complete"


@pytest.mark.parametrize("next_day", [False, True])
def test_others_cannot_spend_the_merge_of_a_batch_that_is_out(
    next_day, team, provider, notes, clock
):
    team.account("team", budget="0.04")
    provider.hold_batches = True
    out = team.run_sync(GOAL, documents=notes(10), tier="batch", wait=False, run_id="nightly")
    kept = team.account("team").drawn
    assert 0 < kept < Decimal("0.04") - out.batches[0].held
    if next_day:
        clock[0] = FIRST_OF_NEXT

    other = team.run_sync(GOAL, documents=notes(200))
    assert other.status == "partial" and "run 'nightly' has set aside" in other.error
    assert team.account("team").remaining >= team.account("team").drawn == kept

    provider.batches[0].finish()
    report = team.resume_sync(out.run)
    assert (report.status, report.unmerged, team.account("team").drawn) == ("complete", False, 0)
    assert team.account("team", per="total").spent == provider.bill


def test_a_run_that_is_stopped_with_a_batch_out_keeps_nothing(team, provider, notes):
    provider.hold_batches = True
    team.stop(team.run_sync(GOAL, documents=notes(3), tier="batch", wait=False).run)
    account = team.account("team")
    assert (account.held, account.drawn, account.remaining) == (0, 0, 1)
