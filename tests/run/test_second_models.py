"""A fallback for an outage, and an escalation for a bad reply."""

import random
from collections import Counter
from decimal import Decimal

import pytest

from fanout import Coordinator, InputError, Task, tool
from fanout.testing import Fault, Provider, Reply
from tests.sittings import cut_short, rows

GOAL = "What was decided?"
INVENTED = "- It was agreed.\n  > These words are in no document at all."
SPARE = {"fallback_model": "spare", "fallback_price": "1,2"}
STRONG = {"escalation_model": "strong", "escalation_price": "1,2"}


@pytest.fixture
def dear():
    with Provider(price=("10", "20")) as running:
        yield running


@pytest.fixture
def spare(dear, model_for):
    return model_for(dear, "spare", price="10,20")


def weak_on(*words):
    def script(call):
        failing = call.model == "test" and any(word in call.prompt for word in words)
        return INVENTED if failing and '<result name="note' not in call.prompt else None

    return script


@pytest.mark.parametrize(
    "fault",
    [Fault(503), Fault.drop(), Fault(429, headers={"retry-after": "3600"})],
    ids=["503", "dropped", "429"],
)
@pytest.mark.parametrize("served", [0, 13, 29, 30])
def test_a_run_whose_provider_dies_ends_complete(
    fault, served, provider, dear, spare, coordinator, notes
):
    provider.script = lambda call: fault if call.number > served else None
    report = coordinator.run_sync(GOAL, documents=notes(30), concurrency=4, fallback_model=spare)

    assert (report.status, report.cost.overrun) == ("complete", 0)
    assert Counter(t.model for t in report.tasks) == Counter(test=served, spare=30 - served)
    paid = provider.bill + dear.bill
    assert report.cost.total - report.cost.uncertain <= paid <= report.cost.total
    assert dear.requests == 31 - served
    assert any("went to spare" in warning for warning in report.warnings)


def test_a_provider_that_is_gone_is_replaced_within_a_budget_that_just_fits(
    dear, spare, model_for, notes
):
    with Provider() as gone:
        coordinator = Coordinator(model_for(gone), fallback_model=spare, backoff=0.001)
    report = coordinator.run_sync(GOAL, documents=notes(10), budget="0.15")
    assert (report.status, report.cost.total) == ("complete", dear.bill)


def test_a_merge_does_not_risk_its_reserve_on_a_model_that_is_down(
    provider, dear, spare, coordinator, notes
):
    provider.script, dear.latency = Fault.drop(), 0.3
    report = coordinator.run_sync(GOAL, documents=notes(3), fallback_model=spare)
    assert report.status == "complete"
    assert all("<document" in call.last for call in provider.calls)


@pytest.mark.parametrize("on_account", [False, True])
@pytest.mark.parametrize("money", ["0.3", "0.4", "0.5"])
def test_a_fallback_spends_what_an_outage_has_left_of_short_money(
    money, on_account, provider, dear, spare, coordinator, notes
):
    provider.script = lambda call: Fault.drop() if call.number > 15 else None
    coordinator.account("team", budget=money, per="total")
    limit = {"account": "team"} if on_account else {"budget": money}
    report = coordinator.run_sync(GOAL, documents=notes(60), fallback_model=spare, **limit)

    assert report.answer is not None and not report.unmerged
    assert sum(task.trusted and task.model == "spare" for task in report.tasks) > 5
    assert provider.bill + dear.bill <= report.cost.total <= Decimal(money)


def test_a_provider_that_hangs_is_replaced(provider, dear, spare, coordinator, notes):
    provider.script = Fault.hang()
    report = coordinator.run_sync(
        GOAL, documents=notes(6), fallback_model=spare, timeout=2, retries=0
    )
    assert report.status == "complete" and provider.bill + dear.bill <= report.cost.total


def test_the_work_returns_when_the_first_model_does(provider, coordinator, notes):
    def script(call):
        by_spare = sum(each.model == "spare" for each in provider.calls)
        return Fault(503) if call.model == "test" and by_spare < 3 else None

    provider.script, provider.latency = script, 0.01
    report = coordinator.run_sync(GOAL, documents=notes(40), concurrency=1, **SPARE)
    assert report.status == "complete" and provider.calls[-1].model == "test"
    assert 3 <= sum(task.model == "spare" for task in report.tasks) < 30


def test_one_task_that_always_fails_is_no_outage(provider, coordinator, notes):
    documents = notes(30)
    provider.latency = 0.02
    first = []

    def script(call):
        first[:] = first or [call.last]
        return Fault(500) if call.last == first[0] else None

    provider.script = script
    report = coordinator.run_sync(GOAL, documents=documents, concurrency=4, **SPARE)
    assert len(report.excluded) == 1 and {call.model for call in provider.calls} == {"test"}


def test_a_wrong_key_is_no_outage(provider, coordinator, notes):
    provider.script = lambda call: Fault(401) if call.model == "test" else None
    report = coordinator.run_sync(GOAL, documents=notes(2), **SPARE)
    assert "key" in report.error and provider.bill == 0


def test_when_both_are_down_the_run_stops_and_a_fallbacks_reply_replays(provider, coordinator):
    @tool(effect="read")
    def look() -> str:
        """Look."""
        return "It is blue."

    provider.script = lambda call: (
        Reply(tools=[("look", {})])
        if call.model == "spare" and not call.observations
        else Fault(503)
    )
    stopped = coordinator.run_sync(
        GOAL, tasks=[Task("a", "A"), Task("b", "B")], tools=[look], **SPARE
    )
    assert "not answering" in stopped.error and stopped.excluded == []

    provider.script, before = "It is blue.", provider.requests
    report = coordinator.resume_sync(stopped.run, tools=[look])
    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert sum(bool(call.observations) for call in provider.calls[before:]) == 2


def test_a_fallback_can_be_added_to_a_run_that_an_outage_stopped(provider, coordinator, notes):
    provider.script = lambda call: Fault(503) if call.model == "test" else None
    stopped = coordinator.run_sync(GOAL, documents=notes(20))
    assert coordinator.resume_sync(stopped.run, **SPARE).status == "complete"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fallback_model": "spare"}, "no price is known for spare.*fallback_price="),
        ({"escalation_model": "strong"}, "no price is known for strong.*escalation_price="),
        ({"fallback_price": "1,2"}, "give both"),
        ({"escalation_model": ["strong"]}, "a name or a fanout.Model"),
        ({"tier": "batch", **SPARE}, "leave out fallback_model="),
        ({"tier": "priority"}, "choose from flex, batch"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(options, words, provider, coordinator):
    with pytest.raises(InputError, match=words):
        coordinator.run_sync(GOAL, **options)
    assert provider.requests == 0


def test_bad_replies_get_one_more_attempt_after_all_first_attempts(
    provider, dear, coordinator, model_for, notes, journal
):
    documents = notes(10)
    documents["note-copy.txt"] = documents["note-003.txt"]
    provider.script = weak_on("meeting 3 ", "meeting 7 ")
    seen = []
    dear.script = lambda call: seen.append(provider.requests)
    strong = model_for(dear, "strong", price="10,20")
    report = coordinator.run_sync(GOAL, documents=documents, escalation_model=strong)

    assert (report.status, report.cost.total) == ("complete", provider.bill + dear.bill)
    redone = {task.id: task.attempts for task in report.tasks if task.model == "strong"}
    assert redone == {"note-003.txt": 2, "note-007.txt": 2, "note-copy.txt": 1}
    assert seen == [provider.requests - 1] * 2 and report.cost.wasted > 0
    by_model = rows(journal, "SELECT sum(usd) FROM call_totals WHERE model = 'strong'")
    assert Decimal(by_model[0][0]).scaleb(-9) == dear.bill


def test_a_second_bad_reply_is_final(provider, coordinator, notes):
    provider.script = lambda call: INVENTED if "meeting 1 " in call.prompt else None
    report = coordinator.run_sync(GOAL, documents=notes(3), **STRONG)
    task, asked = report.tasks[1], provider.requests
    assert (task.reason, task.model, task.attempts) == ("ungrounded", "strong", 2)
    coordinator.resume_sync(report.run, add_budget="1")
    assert provider.requests == asked


def test_a_task_that_waited_for_an_escalated_one_runs_on_the_usual_model(provider, coordinator):
    plan = [Task("a", "Begin here."), Task("b", "Go on.", ["a"])]
    provider.script = lambda call: (
        " " if call.model == "test" and "<task>\nBegin" in call.prompt else None
    )
    report = coordinator.run_sync(GOAL, tasks=plan, **STRONG)
    assert (report.status, [task.model for task in report.tasks]) == (
        "complete",
        ["strong", "test"],
    )


@pytest.mark.parametrize(
    ("replies", "reason"),
    [([Reply(tools=[("note", {})]), " "], "empty"), ([Reply(refusal="No.")], "refused")],
    ids=["after an effect", "refused"],
)
def test_what_is_not_escalated(replies, reason, provider, coordinator):
    @tool(effect="write")
    def note() -> str:
        """Write a note."""
        return "Written."

    provider.script = lambda call: replies[min(call.number, len(replies)) - 1]
    report = coordinator.run_sync(GOAL, tasks=[Task("a", "Do it.")], tools=[note], **STRONG)
    assert report.tasks[0].reason == reason and {c.model for c in provider.calls} == {"test"}


def test_an_escalation_that_the_budget_cannot_pay_leaves_the_verdict_for_a_top_up(
    provider, coordinator, notes
):
    provider.script = weak_on("meeting 1 ")
    dear = {"escalation_model": "strong", "escalation_price": "100,200"}
    report = coordinator.run_sync(GOAL, documents=notes(3), budget="0.05", **dear)
    task = report.tasks[1]
    assert (task.reason, task.model, task.attempts, task.output) == (
        "ungrounded",
        "test",
        1,
        INVENTED,
    )
    assert any("second attempt" in warning for warning in report.warnings)
    assert coordinator.resume_sync(report.run, add_budget="1").status == "complete"


def test_a_crash_inside_an_escalation_resumes_with_the_stronger_model(provider, model_for, notes):
    provider.script = weak_on("meeting 1 ")
    model, documents = model_for(provider), notes(3)
    assert cut_short(
        provider,
        lambda call: call.model == "strong",
        lambda: Coordinator(model).run_sync(GOAL, documents=documents, budget="1", **STRONG),
    )
    before = provider.requests
    report = Coordinator().resume_sync("r1")
    assert (report.status, report.tasks[1].attempts) == ("complete", 2)
    assert [call.model for call in provider.calls[before:]] == ["strong", "test"]


def test_a_result_is_reused_only_by_a_job_that_has_its_model(provider, coordinator, notes):
    provider.script = weak_on("meeting 1 ")
    first = coordinator.run_sync(GOAL, documents=notes(3), **STRONG)
    provider.script = None
    same = coordinator.run_sync(GOAL, documents=notes(3), reuse=first.run, **STRONG)
    plain = coordinator.run_sync(GOAL, documents=notes(3), reuse=first.run)
    assert [(t.model, t.reused_from) for t in same.tasks][1] == ("strong", first.run)
    assert [task.reused_from for task in plain.tasks] == [first.run, None, first.run]


@pytest.mark.parametrize("seed", range(12))
def test_the_cap_holds_in_any_tier_with_any_second_model(
    seed, provider, dear, spare, coordinator, model_for, notes
):
    chance = random.Random(seed)
    longest = Reply("- It was agreed. " * 2000)
    answers = [*[None] * 6, INVENTED, " ", longest, Fault(503), Fault(400)]
    provider.script = dear.script = lambda call: chance.choice(answers)
    tier = (None, "flex", "batch")[seed % 3]
    options = {"max_waves": 50} if tier == "batch" else {"fallback_model": spare}
    options |= {"tier": tier, "escalation_model": model_for(dear, "strong", price="10,20")}
    documents = notes(12, sentences=chance.choice((3, 100)))
    plan = coordinator.plan_sync(GOAL, documents=documents, **options)
    budget = Decimal(plan.to_json()["cost"]["least"]) * chance.choice((2, 3, 6))
    report = coordinator.run_sync(GOAL, documents=documents, budget=budget, **options)

    assert report.cost.total == provider.bill + dear.bill <= budget
    assert report.status == "failed" or all(task.trusted or task.reason for task in report.tasks)
