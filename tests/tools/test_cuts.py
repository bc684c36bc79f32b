"""What is taken from a tool's answer before the model sees it is a gap in the report."""

import math

import pytest

from fanout import Absent, Agent, Source, ToolError, ToolResult, Walk, runbook, scripted, tool
from fanout.testing import Fault, Reply


def returning(value, **settings):
    @tool(effect="read", **settings)
    def look() -> object:
        """Look."""
        return value

    return look


def gaps_after(*moves, **options):
    report = Agent(policy=scripted(*moves, "Done."), quotes=False).run_sync("Go.", **options)
    assert report.status == "complete"
    return [f"{gap.what}: {gap.why}" for gap in report.coverage.not_checked]


@pytest.mark.parametrize(
    "value", ["z" * 350, ToolResult("z" * 50, sources=[Source("log", "z" * 300)])], ids=type
)
def test_an_answer_past_the_limit(value):
    (gap,) = gaps_after(("look", {}), tools=[returning(value, limit=100)])
    assert gap.startswith("look {}: 250 characters")
    assert gaps_after(("look", {}), tools=[returning(value, limit=350)]) == []


def test_code_is_given_the_whole_answer_so_there_is_no_gap():
    async def worker(task, ctx):
        return len((await ctx.call("look")).value)

    report = Agent(worker=worker, tools=[returning("z" * 350, limit=100)]).run_sync("Go.")
    assert (report.answer, report.coverage.not_checked) == ("350", ())


def test_an_answer_that_is_shortened_when_the_context_fills_up(provider, model_for):
    full = Fault(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}})
    provider.script = [Reply(tools=[("look", {})]), full, "Done."]
    report = Agent(model_for(provider), tools=[returning("z" * 4000)], budget="1").run_sync("Go.")
    (gap,) = report.coverage.not_checked
    unseen = 4000 - provider.calls[-1].observations[0].count("z")
    assert (report.answer, gap.what) == ("Done.", "look {}")
    assert gap.why.startswith(f"{unseen:,} characters")


def test_passages_that_a_search_found_and_had_no_room_for(provider, model_for):
    documents = {f"{n}.txt": f"Ferry {n} leaves the pier at noon. " * 20 for n in range(5)}
    provider.script = [Reply(tools=[("search", {"query": "ferry"})]), "Done."]
    agent = Agent(model_for(provider, context_window=4000), quotes=False, budget="1")
    report = agent.run_sync("Go.", documents=documents)
    (told,) = provider.calls[-1].observations
    unseen = {f"{name}, line 1" for name in documents if name not in told}
    assert {gap.what for gap in report.coverage.not_checked if ".txt" in gap.what} == unseen
    assert unseen


def test_the_words_of_a_long_query_that_were_not_searched_for():
    query = " ".join([*(f"word{n}" for n in range(64)), "ferry"])
    gaps = gaps_after(("search", {"query": query}), documents={"a.txt": "The ferry is late."})
    assert any(gap.startswith("a search for: ferry:") for gap in gaps)


def test_the_end_of_what_a_tool_said_of_an_absence():
    said = "There are no alerts in " + "this region, " * 20 + "but the east could not be reached."
    (gap,) = gaps_after(("look", {}), tools=[returning(Absent(said))])
    assert gap.endswith("but the east could not be reached.")


def test_infinity_which_json_cannot_hold():
    (gap,) = gaps_after(("look", {}), tools=[returning({"waits": [1.5, math.inf]})])
    assert "infinite" in gap


@tool(effect="read")
def check(about: str, host: str) -> str:
    """Check a host."""
    if host == "down":
        raise ToolError("No answer.")
    return "Fine."


LOOKALIKES = [{"about": "x" * 300, "host": host} for host in ("down", "up")]


@runbook(uses=[check])
async def check_both(walk: Walk) -> str:
    """Check one host, or else the other."""
    try:
        return await walk.call(check, **LOOKALIKES[0])
    except ToolError:
        return await walk.call(check, **LOOKALIKES[1])


@pytest.mark.parametrize("moves", [[("check", each) for each in LOOKALIKES], [("check_both", {})]])
def test_a_failure_is_not_mended_by_a_call_that_only_begins_alike(moves):
    (gap,) = gaps_after(*moves, tools=[check, check_both])
    assert gap.endswith("No answer.")


def judging(notes="", **settings):
    @runbook(**settings)
    def triage(walk: Walk) -> dict:
        """Judge ten hosts."""
        for n in range(10):
            walk.judge(f"host {n}", {"load": n}, [("busy", "load", ">", 4)], otherwise="idle")
        return {"notes": notes}

    return triage


def test_a_runbooks_rows_past_its_limit_even_inside_another():
    inner = judging(max_rows=3)

    @runbook(uses=[inner])
    async def outer(walk: Walk) -> int:
        """Count the rows."""
        return len((await walk.call(inner))["rows"])

    for name in ("triage", "outer"):
        (gap,) = gaps_after((name, {}), tools=[inner, outer])
        assert gap.startswith("7 of triage's 10 rows (2 busy, 5 idle)")
    assert gaps_after(("triage", {}), tools=[judging()]) == []


def test_a_runbooks_long_field():
    (gap,) = gaps_after(("triage", {}), tools=[judging("z" * 9000)])
    assert "triage's field notes" in gap
