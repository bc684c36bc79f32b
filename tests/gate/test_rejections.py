"""What a provider turns down: a model's broken call, one request, or every request."""

import pytest

from fanout import Task, tool
from fanout.testing import Fault, Reply
from fanout.testing.replies import error_body

GOAL = "What was decided?"
WRITTEN = '<function=look{"query": "x"}'
BROKEN = Fault(
    400,
    {"error": {"message": "No.", "code": "tool_use_failed", "failed_generation": WRITTEN}},
    billed=True,
)
UNHEARD_OF = Fault(400, error_body("Your plan does not include this."))
TASKS = [Task("t", "Look it up.")]


@tool(effect="read")
def look(query: str) -> str:
    """Look something up."""
    return "It is blue."


def test_a_call_that_the_provider_threw_out_is_corrected(provider, coordinator):
    provider.script = [BROKEN, Reply(tools=[("look", {"query": "x"})]), "It is blue."]
    report = coordinator.run_sync(GOAL, tasks=TASKS, tools=[look])

    assert (report.status, report.tasks[0].output) == ("complete", "It is blue.")
    correction, after = provider.calls[1:3]
    assert correction.said_by("assistant") == [WRITTEN] and "corrected" in correction.last
    assert WRITTEN not in after.prompt
    assert report.cost.total >= provider.bill


def test_a_model_that_never_mends_its_call_has_given_a_bad_reply(provider, coordinator):
    provider.script = BROKEN
    (task,) = coordinator.run_sync(GOAL, tasks=TASKS, tools=[look]).tasks
    assert (task.reason, task.output, provider.requests) == ("check_failed", WRITTEN, 3)


def test_a_correction_is_replayed(provider, coordinator):
    provider.script = [BROKEN, Fault(401)]
    run = coordinator.run_sync(GOAL, tasks=TASKS, tools=[look]).run
    assert coordinator.resume_sync(run, tools=[look]).status == "complete"
    assert provider.calls[2].messages == provider.calls[1].messages


@pytest.mark.parametrize(
    "fault",
    [
        UNHEARD_OF,
        Fault(400, error_body("You have reached your specified API usage limits.")),
        Fault(400, error_body("Invalid service_tier argument.")),
        Fault(400, error_body("User location is not supported for the API use.")),
        Fault(429, error_body("Monthly cap.", "enforced_spend_limit_reached")),
    ],
    ids=["any", "limit", "tier", "location", "cap"],
)
@pytest.mark.parametrize(("concurrency", "served"), [(1, 0), (8, 0), (8, 10)])
def test_an_error_that_every_call_gets_stops_the_run_and_blames_no_task(
    fault, concurrency, served, provider, coordinator, notes
):
    provider.script = lambda call: fault if call.number > served else None
    report = coordinator.run_sync(GOAL, documents=notes(60), concurrency=concurrency)

    assert report.status == "failed" and fault.body["error"]["message"][:-1] in report.error
    assert report.excluded == [] and provider.requests <= served + 3 * max(concurrency, 3)
    provider.script = None
    assert coordinator.resume_sync(report.run).status == "complete"


def test_quick_rejections_among_slow_replies_are_their_tasks_own(provider, coordinator, notes):
    documents = notes(40)
    good = list(documents)[::4]
    provider.latency = 0.1
    quick = Fault(400, UNHEARD_OF.body, latency=0)
    provider.script = lambda call: (
        quick if "<document" in call.last and not any(n in call.last for n in good) else None
    )
    report = coordinator.run_sync(GOAL, documents=documents, concurrency=16)
    assert (report.status, report.error) == ("partial", None)
    assert [task.id for task in report.tasks if task.trusted] == good


def test_a_filtered_reply_with_no_message_is_refused_once(provider, coordinator):
    choice = {"finish_reason": "content_filter: PROHIBITED_CONTENT"}
    usage = {"prompt_tokens": 10, "completion_tokens": 0}
    provider.script = Fault(200, {"choices": [choice], "usage": usage})
    report = coordinator.run_sync(GOAL, tasks=TASKS)
    assert (report.tasks[0].reason, provider.requests) == ("refused", 1)


def test_a_length_stop_just_under_the_cap_is_continued(provider, coordinator):
    usage = {"prompt_tokens": 90, "completion_tokens": 1020}
    provider.script = [Reply("It is ", finish="length", usage=usage), "blue."]
    assert coordinator.run_sync(GOAL, tasks=TASKS).tasks[0].output == "It is blue."
