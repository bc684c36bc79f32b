"""Runs in the batch tier, judged by the test provider's bill and its count of submitted lines."""

import asyncio
import contextlib
import shlex
import shutil
import sqlite3
from collections import Counter
from decimal import Decimal

import pytest

from fanout import Coordinator, InputError, Task, tool
from fanout.journal import Writer
from fanout.models.batches.client import Batches
from fanout.models.providers import COMPATIBLE, BatchLimits
from fanout.testing import Fault, Provider, Reply
from fanout.testing.replies import error_body
from fanout.views.metrics import Metrics
from tests.sittings import rows

GOAL = "What was decided?"
INVENTED = "- It was agreed.\n  > These words are in no document at all."
SHAPES = {"openai": "test", "anthropic": "anthropic:test"}


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(Batches, "grace", 0)


@pytest.fixture(params=SHAPES)
def shape(request):
    return SHAPES[request.param]


@pytest.fixture
def batched(provider, model_for):
    return Coordinator(model_for(provider), budget="5", tier="batch", backoff=0.001)


@pytest.fixture
def either(provider, model_for, shape):
    model = model_for(provider, shape, api_key="key")
    return Coordinator(model, budget="5", tier="batch", backoff=0.001)


def sizes(provider):
    return [len(batch.lines) for batch in provider.batches]


def seen_through(coordinator, report, **options):
    """A person says what only they can: that a batch which nobody can find was never made."""
    for each in report.batches:
        if each.state == "in_doubt":
            assert "does not list it" in each.said
            Coordinator(**options).resolve(report.run, each.batch, happened=False)
            return coordinator.resume_sync(report.run, **options)
    return report


def once(operation, fault):
    left = [fault]
    return lambda asked: left.pop() if asked == operation and left else None


def test_workers_cost_half_and_the_merge_stays_live(provider, either, notes):
    report = either.run_sync(GOAL, documents=notes(40), concurrency=2)

    *work, merge = provider.calls
    assert (report.status, sizes(provider), merge.tier) == ("complete", [40], "default")
    live = sum(Decimal(call.input_tokens + 2 * call.output_tokens) for call in work).scaleb(-6)
    assert (report.cost.work * 2, report.cost.total) == (live, provider.bill)
    assert [(each.state, each.calls, each.held) for each in report.batches] == [("ended", 40, 0)]


def test_a_batch_keeps_its_holds_while_nobody_waits(provider, either, notes, journal):
    provider.hold_batches = True
    out = either.run_sync(GOAL, documents=notes(5), wait=False)
    provider.batches[0].advance(2)
    Metrics().collect()
    for report in (out, either.report(out.run), either.resume_sync(out.run, wait=False)):
        assert (report.status, report.cost.total, report.excluded) == ("submitted", 0, [])
        assert report.batches[0].held > 0
    with pytest.raises(InputError, match="has a batch out"):
        either.delete(out.run)
    with pytest.raises(InputError, match="has a batch out"):
        either.run_sync(GOAL, documents=notes(5), reuse=out.run)

    provider.batches[0].finish()
    report = either.resume_sync(out.run, wait=False)
    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert set(provider.submitted.values()) == {1}
    either.delete(out.run)


def test_the_tier_lasts_though_a_resume_does_not_name_it(provider, coordinator, notes):
    provider.script = [INVENTED]
    out = coordinator.run_sync(GOAL, documents=notes(3), tier="batch", wait=False)
    assert (coordinator.resume_sync(out.run).status, sizes(provider)) == ("complete", [3, 1])


def test_corrections_and_expired_and_failed_lines_go_in_a_later_batch(provider, either, notes):
    provider.hold_batches = True
    provider.script = [INVENTED, Fault(500)]
    out = either.run_sync(GOAL, documents=notes(8), wait=False)
    provider.batches[0].advance(5)
    provider.batches[0].expire()
    provider.hold_batches = False
    report = either.resume_sync(out.run)
    assert (report.status, sizes(provider)) == ("complete", [8, 5])
    assert (report.cost.total, report.cost.uncertain) == (provider.bill, 0)


def test_a_line_that_is_wrong_or_too_long_is_its_tasks_own(provider, either, notes):
    documents = notes(4, sentences=40)
    too_long = Fault(400, error_body("The prompt is too long."))
    provider.script = [Fault(400), too_long]
    report = either.run_sync(GOAL, documents=documents)
    assert Counter(task.reason for task in report.tasks) == {None: 3, "failed": 1}
    assert (report.status, report.cost.total) == ("partial", provider.bill)


@pytest.mark.parametrize("status", [400, 402])
def test_a_batch_whose_every_line_is_turned_down_stops_the_run(status, provider, either, notes):
    provider.script = Fault(status)
    report = either.run_sync(GOAL, documents=notes(4))
    assert (report.status, report.excluded, sizes(provider)) == ("failed", [], [4])
    provider.script = None
    assert either.resume_sync(report.run).status == "complete"


def test_after_the_last_wave_the_rest_is_merged_and_a_retry_goes_on(provider, batched, notes):
    provider.script = [INVENTED]
    report = batched.run_sync(GOAL, documents=notes(3), max_waves=1)
    (task,) = [task for task in report.tasks if not task.trusted]
    assert (report.status, task.reason, sizes(provider)) == ("partial", "timed_out", [3])

    report = batched.resume_sync(report.run, retry_excluded=True)
    assert (report.status, sizes(provider)) == ("complete", [3, 1])
    assert set(provider.submitted.values()) == {1}


def test_a_retry_that_is_asked_for_while_a_batch_is_out_is_not_forgotten(provider, batched, notes):
    provider.hold_batches, provider.script = True, [Fault(400), INVENTED]
    out = batched.run_sync(GOAL, documents=notes(3), wait=False)
    provider.batches[0].finish()
    batched.resume_sync(out.run, wait=False)
    waiting = batched.resume_sync(out.run, wait=False, retry_excluded=True)
    assert (waiting.status, sizes(provider)) == ("submitted", [3, 1])
    provider.batches[1].finish()
    provider.hold_batches = False
    assert (batched.resume_sync(out.run).status, sizes(provider)) == ("complete", [3, 1, 1])


def test_a_task_that_no_wave_reached_stops_the_run(provider, batched, notes):
    provider.hold_batches = True
    out = batched.run_sync(GOAL, documents=notes(3), max_waves=1, wait=False)
    provider.batches[0].advance(1)
    provider.batches[0].expire()
    provider.hold_batches = False
    report = batched.resume_sync(out.run)
    assert (report.status, report.excluded) == ("failed", []) and "--max-waves" in report.error
    assert (batched.resume_sync(out.run).status, sizes(provider)) == ("complete", [3, 2])


def test_a_line_that_always_fails_is_given_up(provider, batched, notes):
    provider.script = lambda call: Fault(500) if "meeting 1 " in call.last else None
    report = batched.run_sync(GOAL, documents=notes(3), retries=1)
    assert (report.tasks[1].reason, sizes(provider)) == ("failed", [3, 1])


def test_a_tool_loop_takes_a_wave_for_each_step_and_acts_once(provider, batched):
    written = []

    @tool(effect="write")
    def note(text: str) -> str:
        """Write a note."""
        written.append(text)
        return "Written."

    provider.script = lambda call: (
        Reply(tools=[("note", {"text": call.last})])
        if call.tools and not call.observations
        else None
    )
    report = batched.run_sync(GOAL, tasks=[Task("a", "A"), Task("b", "B")], tools=[note])
    assert (report.status, sizes(provider), len(written)) == ("complete", [2, 2], 2)


@pytest.mark.parametrize(("share", "expected"), [(None, [3]), ("0.0025", [2, 1])])
def test_a_workers_own_calls_go_together_as_far_as_its_share_holds_them(
    share, expected, provider, batched
):
    async def worker(task, ctx):
        asked = (ctx.ask(f"Question {n}?") for n in range(3))
        return " ".join(map(str, await asyncio.gather(*asked, return_exceptions=True)))

    report = asyncio.run(batched.run(GOAL, tasks=[Task("a", "A")], worker=worker, share=share))
    assert (report.status, sizes(provider)) == ("complete", expected)


def test_the_plan_gives_the_budget_for_one_wave_and_less_needs_more(provider, batched, notes):
    documents = notes(30, sentences=100)
    plan = batched.plan_sync(GOAL, documents=documents).to_json()
    costs = {each["way"]: Decimal(each["expected"]) for each in plan["alternatives"]}
    assert costs["live"] == 2 * costs["batch"] == 2 * costs["flex"] and plan["waves"] == 1

    budget = Decimal(plan["cost"]["one_wave"])
    assert batched.run_sync(GOAL, documents=documents, budget=budget).status == "complete"
    assert sizes(provider) == [30]

    with pytest.raises(InputError, match=r"about \d+ waves.*max_waves=.*give a budget of"):
        batched.run_sync(GOAL, documents=documents, budget=budget * 4 / 10)
    before = provider.bill
    report = batched.run_sync(GOAL, documents=documents, budget=budget * 4 / 10, max_waves=20)
    assert (report.status, report.cost.total) == ("complete", provider.bill - before)
    assert len(provider.batches) > 4 and sum(sizes(provider)) == 60


def test_a_wave_is_split_by_the_providers_limits(provider, batched, notes):
    limits = COMPATIBLE.batch_limits
    object.__setattr__(COMPATIBLE, "batch_limits", BatchLimits(4, limits.size))
    try:
        report = batched.run_sync(GOAL, documents=notes(10), max_waves=1)
    finally:
        object.__setattr__(COMPATIBLE, "batch_limits", limits)
    assert (report.status, sizes(provider)) == ("complete", [4, 4, 2])


def test_a_full_queue_is_sent_smaller_batches(provider, batched, notes):
    provider.hold_batches = True
    out = batched.run_sync(GOAL, documents=notes(8), wait=False)
    provider.batches[0].fail("token_limit_exceeded")
    provider.hold_batches = False
    assert (batched.resume_sync(out.run).status, sizes(provider)) == ("complete", [8, 4, 4])


@pytest.mark.parametrize("operation", ["upload", "create", "poll", "list", "results", "delete"])
@pytest.mark.parametrize(
    "fault",
    [Fault(500), Fault(500, billed=True), Fault.drop(), Fault(429), Fault(529)],
    ids=["500", "500 after it is done", "dropped", "429", "529"],
)
def test_a_request_that_fails_once_repeats_no_line(
    operation, fault, provider, either, shape, notes
):
    provider.batch_script = once(operation, fault)
    report = either.run_sync(GOAL, documents=notes(3))
    if (shape, operation, fault) == (SHAPES["anthropic"], "create", Fault(500)):
        assert (report.status, sizes(provider)) == ("waiting", [])
        report = seen_through(either, report)
    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert sizes(provider) == [3]


@pytest.mark.parametrize("status", [400, 401, 429, 500])
@pytest.mark.parametrize("operation", ["upload", "create"])
def test_a_provider_that_takes_no_batch_stops_the_run(operation, status, provider, batched, notes):
    provider.batch_script = lambda asked: Fault(status) if asked == operation else None
    report = batched.run_sync(GOAL, documents=notes(3))
    assert (report.status, report.excluded, report.cost.total) == ("failed", [], 0)
    assert str(status) in report.error or "never reached" in report.error

    provider.batch_script = None
    assert batched.resume_sync(report.run).status == "complete"


@pytest.mark.parametrize("happened", [True, False])
def test_a_batch_that_cannot_be_found_waits_for_a_person(happened, provider, batched, notes):
    provider.hold_batches = True
    out = batched.run_sync(GOAL, documents=notes(3), wait=False)
    provider.batch_script = lambda asked: Fault(404) if asked == "poll" else None
    for _ in range(2):
        report = batched.resume_sync(out.run)
        assert (report.status, report.batches[0].state) == ("waiting", "in_doubt")
    assert sizes(provider) == [3] and "resolve" in report.next_steps[0].commands[0]

    batched.resolve(out.run, "b1", happened=happened)
    provider.batch_script, provider.hold_batches = None, False
    done = batched.resume_sync(out.run)
    assert (done.status, done.cost.uncertain) == ("complete", report.batches[0].held * happened)


def test_a_running_batch_whose_id_was_lost_is_not_sent_again(provider, either, notes):
    provider.hold_batches, provider.batch_script = True, once("create", Fault.drop())
    out = either.run_sync(GOAL, documents=notes(3), wait=False)
    assert either.resume_sync(out.run, wait=False).status == "submitted"
    provider.batches[0].finish()
    assert (either.resume_sync(out.run).status, sizes(provider)) == ("complete", [3])


def test_a_batch_that_is_not_listed_is_waited_for_first(
    provider, either, shape, notes, monkeypatch
):
    monkeypatch.setattr(Batches, "grace", 3600)
    provider.batch_script = once("create", Fault.drop(billed=False))
    out = either.run_sync(GOAL, documents=notes(3), wait=False)
    report = either.resume_sync(out.run, wait=False)
    assert (report.status, sizes(provider)) == ("submitted", []) and report.batches[0].held > 0
    monkeypatch.setattr(Batches, "grace", 0)
    report = either.resume_sync(out.run)
    assert report.status == ("complete" if shape == SHAPES["openai"] else "waiting")
    assert (seen_through(either, report).status, sizes(provider)) == ("complete", [3])


def test_a_batch_in_doubt_that_turns_up_is_collected(provider, model_for, notes):
    model = model_for(provider, SHAPES["anthropic"], api_key="key")
    coordinator = Coordinator(model, budget="5", tier="batch", backoff=0.001)
    unlisted = Fault(200, {"data": [], "has_more": False})
    provider.batch_script = {"create": Fault.drop(), "list": unlisted}.get
    report = coordinator.run_sync(GOAL, documents=notes(3))
    assert (report.status, sizes(provider)) == ("waiting", [3])
    provider.batch_script = None
    report = coordinator.resume_sync(report.run)
    assert (report.status, report.cost.total, sizes(provider)) == ("complete", provider.bill, [3])


def test_results_that_cannot_be_read_are_in_doubt_until_they_can(provider, either, notes):
    provider.batch_script = lambda asked: Fault(200, "Oops") if asked == "results" else None
    report = either.run_sync(GOAL, documents=notes(3))
    assert (report.status, report.batches[0].state) == ("waiting", "in_doubt")
    provider.batch_script = None
    assert (either.resume_sync(report.run).status, sizes(provider)) == ("complete", [3])


def test_an_account_counts_a_batchs_holds_while_nobody_waits(provider, batched, notes):
    provider.hold_batches = True
    batched.account("team", budget=1, per="total")
    out = batched.run_sync(GOAL, documents=notes(30), account="team", wait=False)
    assert (batched.account("team").held, sizes(provider)) == (out.batches[0].held, [30])
    provider.batches[0].finish()
    assert batched.resume_sync(out.run).status == "complete"
    assert (batched.account("team").held, batched.account("team").spent) == (0, provider.bill)


def test_stopping_cancels_and_books_what_was_done(provider, either, notes):
    provider.hold_batches = True
    out = either.run_sync(GOAL, documents=notes(6), wait=False, max_waves=1)
    provider.batches[0].advance(2)
    assert either.stop(out.run)

    report = either.report(out.run)
    assert (report.status, report.cost.total) == ("interrupted", provider.bill)
    assert provider.batches[0].state == "cancelled" and not either.stop(out.run)
    provider.hold_batches = False
    assert (either.resume_sync(out.run).status, sizes(provider)) == ("complete", [6, 4])


def test_a_driver_that_waits_is_stopped_too(provider, batched, notes):
    def watch(event):
        if event["event"] == "batch" and event["said"] == "in_progress":
            provider.batches[0].advance(1)
            batched.stop(event["run"])

    provider.hold_batches = True
    report = batched.run_sync(GOAL, documents=notes(4), on_event=watch)
    assert (report.status, provider.batches[0].state) == ("interrupted", "cancelled")
    assert report.cost.total == provider.bill > 0


def test_a_batch_that_somebody_cancels_at_the_provider_is_not_sent_again(provider, either, notes):
    def watch(event):
        if event["event"] == "batch" and seen.append(event) is None and len(seen) == 2:
            provider.batches[0].cancel()

    provider.hold_batches, seen = True, []
    report = either.run_sync(GOAL, documents=notes(4), on_event=watch)
    assert (report.status, sizes(provider)) == ("failed", [4]) and "cancelled" in report.error


def test_a_bad_reply_from_a_batch_is_escalated_live(provider, batched, notes):
    provider.script = lambda call: (
        " " if call.tier == "batch" and "meeting 1 " in call.last else None
    )
    strong = {"escalation_model": "strong", "escalation_price": "1,2"}
    report = batched.run_sync(GOAL, documents=notes(3), **strong)
    assert (report.status, report.tasks[1].model) == ("complete", "strong")
    assert report.cost.total == provider.bill


def test_a_deadline_is_refused(batched):
    with pytest.raises(InputError, match="deadline="):
        batched.run_sync(GOAL, deadline=60)


def test_a_crash_at_every_commit_and_request_repeats_no_line(
    shape, model_for, notes, journal, monkeypatch
):
    """The world cannot be copied, so each crash has a run of its own, cut off at one more step."""
    commit, documents, budget = Writer._commit, notes(3), Decimal("0.05")
    kept = journal.with_name("kept.db")

    def crash_at(moment, provider):
        steps = 0

        def dead():
            nonlocal steps
            steps += 1
            if steps == moment:
                with (
                    contextlib.closing(sqlite3.connect(journal)) as now,
                    contextlib.closing(sqlite3.connect(kept)) as copy,
                ):
                    now.backup(copy)
            return steps >= moment

        def committing(writer, database, batch):
            dead()
            commit(writer, database, batch)

        def script(call):
            return Fault(401) if call.tier != "batch" and dead() else lines(call)

        provider.batch_script = lambda _: Fault(401) if dead() else None
        provider.script = script
        with monkeypatch.context() as patched:
            patched.setattr(Writer, "_commit", committing)
            coordinator.run_sync(GOAL, documents=documents, run_id="r")
        provider.batch_script, provider.script = None, lines
        return steps >= moment

    def lines(call):
        return INVENTED if "meeting 1 " in call.last and "<document" in call.last else None

    for moment in range(1, 200):
        shutil.rmtree(journal.parent, ignore_errors=True)
        with Provider() as provider:
            model = model_for(provider, shape, api_key="key", tier="batch")
            coordinator = Coordinator(model, budget=budget, backoff=0.001)
            if not crash_at(moment, provider):
                break
            Metrics(kept).collect()
            report = coordinator.run_sync(GOAL, documents=documents, run_id="r", journal=kept)
            if shape == SHAPES["anthropic"]:
                report = seen_through(coordinator, report, journal=kept)
        assert (moment, report.status) == (moment, "complete")
        assert sorted(provider.submitted.values()) == [1] * 4, moment
        assert report.cost.total - report.cost.uncertain <= provider.bill <= report.cost.total
        assert report.cost.work == sum(c.cost for c in provider.calls if c.tier == "batch")
        assert rows(kept, "SELECT count(*) FROM calls WHERE state = 'sent'") == [(0,)]
    assert 15 < moment < 199


@pytest.mark.parametrize("option", ["changes_since", "reuse"])
@pytest.mark.parametrize("before", [0, 2])
def test_last_is_refused_while_a_later_run_has_a_batch_out(
    provider, batched, notes, fanout, option, before
):
    nightly = {option: "last", "pipeline": "nightly"}
    if before:
        batched.run_sync(GOAL, documents=notes(before), **nightly)
    provider.hold_batches = True
    out = batched.run_sync(GOAL, documents=notes(3), wait=False, **nightly)
    with pytest.raises(InputError, match=f"run '{out.run}' .* has a batch out") as refusal:
        batched.run_sync(GOAL, documents=notes(3), wait=False, **nightly)
    assert sum(sizes(provider)) == 3
    provider.batches[-1].finish()
    provider.hold_batches = False
    other = batched.run_sync(GOAL, documents=notes(1), **nightly | {"pipeline": "other"})
    assert other.status == "complete"

    collected = fanout(*shlex.split(str(refusal.value).split("`")[1])[1:])
    assert collected.returncode == 0, collected.stderr
    assert batched.run_sync(GOAL, documents=notes(3), **nightly).status == "complete"
    assert sum(sizes(provider)) == 3 + 1
