"""An account holds for every kind of stage."""

import asyncio
from decimal import Decimal

import pytest

from fanout import Agent, Coordinator, tool
from fanout.stages import Count, Extract, Keep, Map
from fanout.testing import Reply

SCHEMA = {"properties": {"urgent": {"type": "boolean"}}, "required": ["urgent"]}


def tickets(count, name="a"):
    return [
        {"body": f"Ticket {name}{n}: the parcel came late, and the box was wet."}
        for n in range(count)
    ]


def test_pipelines_share_an_account_and_finish_whole_rows(coordinator, provider):
    coordinator.account("team", budget="0.07", per="day")
    stages = [Keep("Is it a complaint?"), Extract(SCHEMA), Count(by="urgent")]

    async def main():
        options = {"stages": stages, "account": "team"}
        runs = (coordinator.run("Why?", documents=tickets(500, n), **options) for n in "abc")
        return await asyncio.gather(*runs)

    reports = asyncio.run(main())
    assert Decimal("0.055") < provider.bill == coordinator.account("team").spent <= Decimal("0.07")
    short = [report for report in reports if report.status != "complete"]
    assert {(report.status, report.finish.account) for report in short} == {("partial", "team")}
    for report in reports:
        keep, extract = report.stages[:2]
        assert keep.rows_out - extract.rows_out <= keep.rows_out // 4
    coordinator.account("team", budget="5")
    assert {coordinator.resume_sync(report.run).status for report in short} == {"complete"}


def test_a_map_stages_agent_draws_from_the_account(coordinator, provider):
    async def label(row, ctx):
        messages = [{"role": "user", "content": row["body"] * 30}]
        reply = await ctx.openai().chat.completions.create(model="test", messages=messages)
        return {"said": reply.choices[0].message.content}

    coordinator.account("team", budget="0.02", per="day")
    stages = [Map(label)]
    report = coordinator.run_sync("Why?", documents=tickets(80), stages=stages, account="team")
    assert (report.status, report.finish.account) == ("partial", "team")
    assert Decimal("0.01") < provider.bill <= Decimal("0.02")
    coordinator.account("team", budget="5")
    assert coordinator.resume_sync(report.run, stages=stages).status == "complete"
    assert provider.requests == 80


def test_a_follow_up_question_draws_from_the_account(coordinator, provider, notes):
    first = coordinator.run_sync("What was agreed?", documents=notes(3))
    coordinator.account("team", budget=0, per="day")
    requests, report = provider.requests, coordinator.ask_sync(first.run, "And?", account="team")
    assert (report.finish.account, provider.requests) == ("team", requests)
    coordinator.account("team", budget=1)
    report = coordinator.resume_sync(report.run)
    assert (report.status, coordinator.account("team").spent) == ("complete", report.cost.total)


def test_a_pipeline_on_a_closed_account_is_finished_after_a_raise(coordinator, provider):
    coordinator.account("team", budget=0, per="total")
    options = {"documents": tickets(30), "stages": [Extract(SCHEMA)], "account": "team"}
    report = coordinator.run_sync("Why?", **options)
    assert (report.status, report.finish.account, provider.requests) == ("partial", "team", 0)
    coordinator.account("team", budget=1)
    assert coordinator.resume_sync(report.run).status == "complete"


def test_a_row_that_the_whole_account_could_not_pay_for_names_the_account(coordinator):
    coordinator.account("team", budget="0.01", per="day")
    rows = [*tickets(3), {"body": "The card was declined once more. " * 600}]
    report = coordinator.run_sync("Why?", documents=rows, account="team", stages=[Extract(SCHEMA)])
    [note] = {task.note for task in report.tasks if not task.trusted}
    assert note == "it was set aside: the whole account 'team' could not pay for it"
    assert (report.finish.account, report.finish.add_budget) == ("team", None)
    [raising] = [step.commands[0].split() for step in report.next_steps if step.kind == "raise"]
    coordinator.account("team", budget=raising[raising.index("--budget") + 1])
    assert coordinator.resume_sync(report.run).status == "complete"


async def growing(_, ctx):
    """Each of its calls is far larger than the task suggests."""
    for turn in range(1, 4):
        messages = [{"role": "user", "content": "Look up the price. " * 500 * turn}]
        reply = await ctx.openai().chat.completions.create(model="test", messages=messages)
    return reply.choices[0].message.content


async def labelling(row, ctx):
    return {"said": await growing(row, ctx)}


@tool(effect="read")
def price(page: int) -> str:
    """A page of the price list."""
    return f"Page {page}. " + "A cell costs 2 euros. " * 300


@pytest.mark.parametrize("reasoning", [True, False])
@pytest.mark.parametrize(
    "kind", ["agent", "tools", "worker", "merge", "map", "rounds", "files", "rows"]
)
def test_the_raise_that_is_printed_finishes_the_run(provider, model_for, notes, kind, reasoning):
    def paging(call):
        turn = len(provider.calls)
        return Reply(tools=[("price", {"page": turn})]) if call.tools and turn < 7 else None

    provider.script = paging
    starter, documents, code = {
        "agent": (Agent, {}, {}),
        "tools": (Agent, {}, {"tools": [price]}),
        "worker": (Agent, {}, {"worker": growing}),
        "merge": (Coordinator, {"documents": notes(2)}, {"merge": growing}),
        "map": (Coordinator, {"documents": tickets(3)}, {"stages": [Map(labelling)]}),
        "rounds": (Coordinator, {"strategy": "react", "rounds": 3}, {}),
        "files": (Coordinator, {"documents": notes(12)}, {}),
        "rows": (Coordinator, {"documents": tickets(30), "stages": [Extract(SCHEMA)]}, {}),
    }[kind]
    books, runner = Coordinator(), starter(model_for(provider, reasoning=reasoning), budget="2")
    books.account("team", budget="0.00004", per="month")
    report = runner.run_sync("Which lasts longest?", account="team", **documents, **code)
    [raising] = [step.commands[0].split() for step in report.next_steps if step.kind == "raise"]
    raised = Decimal(raising[raising.index("--budget") + 1])
    assert raised <= (Decimal("2.1") if code or kind == "rounds" else 1)
    books.account("team", budget=raised)
    report = runner.resume_sync(report.run, **code)
    assert (report.status, report.cost.total) == ("complete", provider.bill)
