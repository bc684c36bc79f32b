"""An account holds for every kind of stage."""

import asyncio
from decimal import Decimal

from fanout.stages import Count, Extract, Keep, Map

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
