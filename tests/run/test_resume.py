import json
from collections import Counter
from decimal import Decimal

import pytest
import trio

from fanout import Coordinator, InputError, JournalError, Task, tool
from fanout.testing import Fault, Provider, Reply

REJECTED = Fault(400, {"error": {"message": "no"}})


def is_merge(call):
    return "<result" in call.prompt and "<task>" not in call.prompt


def failing(text):
    return lambda call: REJECTED if text in call.prompt and not is_merge(call) else None


def finish(coordinator, report):
    way = report.finish
    return coordinator.resume_sync(
        report.run, add_budget=way.add_budget, retry_excluded=way.retry_excluded
    )


def repeated(provider):
    return [prompt for prompt, n in Counter(c.prompt for c in provider.calls).items() if n > 1]


def test_resuming_a_finished_run_costs_nothing(coordinator, provider, notes):
    provider.script = failing("meeting 1 ")
    partial = coordinator.run_sync("g", documents=notes(3))
    complete = coordinator.run_sync("g", documents=notes(1))
    sent = provider.requests
    assert Coordinator().resume_sync(partial.run) == partial
    assert Coordinator().resume_sync(complete.run, add_budget=1, retry_excluded=True) == complete
    assert provider.requests == sent


def test_a_top_up_runs_what_was_unfunded_and_nothing_twice(coordinator, provider, notes):
    report = coordinator.run_sync("g", documents=notes(60), budget="0.025")
    assert {task.reason for task in report.tasks} == {None, "unfunded"}
    done = finish(Coordinator(), report)
    assert (done.status, done.unmerged, done.finish) == ("complete", False, None)
    assert done.cost.budget == Decimal("0.025") + report.finish.add_budget
    assert done.cost.total == provider.bill <= done.cost.budget
    assert repeated(provider) == []


def test_a_small_top_up_is_not_spent_on_work_that_cannot_be_merged(coordinator, provider, notes):
    report = coordinator.run_sync("g", documents=notes(60), budget="0.025")
    left_out = len(report.excluded)
    for _ in range(3):
        report = coordinator.resume_sync(report.run, add_budget="0.003")
        assert (report.unmerged, report.error) == (False, None)
    assert 0 < len(report.excluded) < left_out
    assert provider.bill <= report.cost.budget


def test_a_failure_is_run_again_and_unblocks_its_dependants(coordinator, provider):
    provider.script = failing("<task>\nfirst")
    tasks = [Task("a", "first"), Task("b", "second", ["a"]), Task("c", "third")]
    report = coordinator.run_sync("g", tasks=tasks)
    assert [task.reason for task in report.tasks] == ["failed", "blocked", None]
    provider.script, sent = None, provider.requests
    done = finish(coordinator, report)
    assert (done.status, [task.attempts for task in done.tasks]) == ("complete", [2, 1, 1])
    assert provider.requests == sent + 3
    assert done.cost.total == provider.bill


def test_a_retry_has_a_fresh_history_and_no_stored_reply(coordinator, provider):
    provider.script = [Reply(refusal="No."), "Yes."]
    report = coordinator.run_sync("g", tasks=[Task("a", "first")])
    assert report.status == "failed"
    assert finish(coordinator, report).tasks[0].output == "Yes."
    assert provider.calls[0].messages == provider.calls[1].messages


def test_the_old_answer_stays_until_there_is_a_new_one(coordinator, provider, notes):
    provider.script = failing("meeting 1 ")
    old = coordinator.run_sync("g", documents=notes(3))
    during = []

    def merge_fails(call):
        during.append(coordinator.report(old.run).answer)
        return REJECTED if is_merge(call) else None

    provider.script = merge_fails
    kept = finish(coordinator, old)
    assert during == [old.answer] * 2
    assert (kept.status, kept.unmerged) == ("partial", True)
    assert (kept.answer, kept.citations) == (old.answer, old.citations)

    provider.script, sent = None, provider.requests
    new = finish(coordinator, kept)
    assert (new.status, new.unmerged, provider.requests) == ("complete", False, sent + 1)
    assert "meeting 1 " in new.answer


def test_a_deadline_does_not_outlive_its_sitting(coordinator, notes):
    report = coordinator.run_sync("g", documents=notes(2), deadline=1e-9)
    assert {task.reason for task in report.tasks} == {"timed_out"}
    assert finish(coordinator, report).status == "complete"


def test_a_run_goes_on_at_a_new_address_when_its_provider_is_gone(model_for, provider, notes):
    with Provider() as gone:
        coordinator = Coordinator(model_for(gone), budget="1", retries=1, backoff=0)
    assert coordinator.run_sync("g", documents=notes(3), run_id="r").status == "failed"
    report = Coordinator(model_for(provider)).resume_sync("r")
    assert (report.status, report.cost.total) == ("complete", provider.bill)


async def cut_off(coordinator, provider, when, script=None, **options):
    """Start run "r", and cancel it while the first call that `when` picks is in flight."""
    token, scope = trio.lowlevel.current_trio_token(), trio.CancelScope()

    def hang(call):
        if when(call):
            token.run_sync_soon(scope.cancel)
            return Fault.hang()
        return script and script(call)

    provider.script = hang
    with scope:
        await coordinator.run("g", run_id="r", concurrency=1, **options)
    provider.script = script
    assert scope.cancelled_caught
    assert coordinator.report("r").status == "interrupted"


async def test_the_same_job_under_its_id_resumes(coordinator, provider, notes):
    await cut_off(coordinator, provider, lambda call: call.number == 3, documents=notes(4))
    lost = coordinator.report("r").cost.uncertain
    assert lost >= provider.calls[2].cost > 0
    for _ in range(2):
        report = await coordinator.run("g", run_id="r", documents=notes(4), concurrency=9)
        assert (report.status, report.cost.uncertain, provider.requests) == ("complete", lost, 6)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"goal": "another"}, "goal"),
        ({"budget": "2"}, "budget"),
        ({"documents": {"note-000.txt": "It was edited since."}}, "documents"),
    ],
)
def test_another_job_under_that_id_is_refused(coordinator, provider, notes, change, named):
    job = {"goal": "g", "documents": notes(1), "run_id": "r"}
    report = coordinator.run_sync(**job)
    with pytest.raises(InputError, match=rf"different job \(it differs in: {named}\)"):
        coordinator.run_sync(**job | change)
    assert (coordinator.report("r"), provider.requests) == (report, 2)


looked = []


@tool(effect="read")
def look(page: int) -> str:
    """Read a page."""
    looked.append(page)
    return f"page {page}"


def reader(call):
    pages = len(call.observations)
    return Reply(tools=[("look", {"page": pages})]) if call.tools and pages < 3 else None


async def test_a_worker_goes_on_from_its_last_step_with_the_same_code(coordinator, provider):
    @tool(effect="write", name="look")
    def changed(page: int) -> str:
        """Read a page."""

    @tool(effect="read")
    def added() -> str:
        """Something else."""

    looked.clear()
    job = {"tasks": [Task("a", "read")], "tools": [look]}
    await cut_off(coordinator, provider, lambda call: call.number == 3, reader, **job)
    for options, told in [
        ({}, "tool look is missing"),
        ({"tools": [changed, added]}, "tool look has changed; tool added is new"),
        ({"tools": [look], "tasks": [Task("a", "write")]}, "not the tasks of run"),
    ]:
        with pytest.raises(InputError, match=told):
            await coordinator.resume("r", **options)
    assert (await coordinator.resume("r", tools=[look])).status == "complete"
    assert (looked, provider.requests) == ([0, 1, 2], 6)


async def test_changed_code_is_never_given_another_steps_result(coordinator, provider):
    questions = ["one", "two", "hang"]

    async def worker(task, ctx):
        return " ".join([await ctx.ask(question) for question in questions])

    job = {"tasks": [Task("a", "ask")], "worker": worker}
    await cut_off(coordinator, provider, lambda c: c.last == "hang", lambda c: c.last[:9], **job)
    questions[:] = ["two", "three"]
    report = await coordinator.resume("r", worker=worker)
    assert report.tasks[0].output == "two three"
    assert [call.last for call in provider.calls[:-1]] == ["one", "two", "hang", "three"]
    assert "task a went another way" in report.warnings[0]


def two_rounds(call):
    if '"tasks"' not in call.system:
        return None
    done = call.prompt.count("<result")
    tasks = [{"id": f"t{done + n}", "what": f"step {done + n}"} for n in range(2 * (done < 4))]
    return json.dumps({"tasks": tasks})


@pytest.mark.parametrize(
    "number", range(1, 9), ids=["p1", "t0", "t1", "p2", "t2", "t3", "p3", "merge"]
)
async def test_react_resumes_inside_and_between_rounds(coordinator, provider, number):
    await cut_off(coordinator, provider, lambda c: c.number == number, two_rounds, strategy="react")
    report = await coordinator.resume("r")
    assert (report.status, provider.requests) == ("complete", 9)
    assert [task.id for task in report.tasks] == ["t0", "t1", "t2", "t3"]
    assert repeated(provider) == [provider.calls[number - 1].prompt]


def test_a_round_that_could_not_be_planned_is_finished_by_a_plain_resume(coordinator, provider):
    provider.script = lambda call: REJECTED if call.number == 4 else two_rounds(call)
    report = coordinator.run_sync("g", strategy="react")
    assert (report.status, len(report.tasks)) == ("partial", 2)
    report = finish(coordinator, report)
    assert (report.status, len(report.tasks)) == ("complete", 4)


async def test_a_run_has_one_driver_and_the_journal_has_many(coordinator):
    async def worker(task, ctx):
        with pytest.raises(JournalError, match="already being driven"):
            await coordinator.resume("r", worker=worker)
        return (await coordinator.run("another", tasks=[task])).status

    report = await coordinator.run("g", tasks=[Task("a", "try")], worker=worker, run_id="r")
    assert report.tasks[0].output == "complete"
