"""Another question of a stored run. It reads nothing, and does not depend on that run."""

import pytest

from fanout import Coordinator, InputError
from fanout.testing import Reply

GOAL, QUESTION = "What was agreed?", "Which points came first?"


async def test_it_answers_from_the_findings_and_cites_the_files(coordinator, provider, notes):
    documents = notes(3)
    first = await coordinator.run(GOAL, documents=documents)
    report = await coordinator.ask(first.run, QUESTION)

    (call,) = provider.calls[4:]
    assert "<document" not in call.prompt and call.prompt.count("  > ") == 9
    assert (report.status, report.goal, report.next_steps) == ("complete", QUESTION, [])
    assert (report.cost.total, report.cost.work) == (call.cost, 0)
    assert report.citations
    assert all(documents[c.source][c.start : c.end] == c.quote for c in report.citations)
    assert any("gathered for another question" in w and GOAL in w for w in report.warnings)
    assert coordinator.report(first.run) == first


async def test_follow_ups_chain_and_outlive_what_they_build_on(coordinator, provider, notes):
    first = await coordinator.run(GOAL, documents=notes(2))
    provider.script = lambda call: "The case came first [f1.1]."
    second = await coordinator.ask(first.run, QUESTION)
    coordinator.delete(first.run)
    third = await coordinator.ask(second.run, "And after that?")
    coordinator.delete(second.run)

    prompt = provider.calls[-1].prompt
    assert prompt.index(f"Q: {GOAL}") < prompt.index(f"Q: {QUESTION}\nA: The case came first.\n")
    assert coordinator.report(third.run).citations == third.citations != []
    assert f"another question ({GOAL})" in third.warnings[0]


async def test_what_the_first_run_left_out_is_still_left_out(coordinator, provider, notes):
    provider.script = lambda c: Reply(refusal="No.") if 'name="note-001' in c.prompt else None
    first = await coordinator.run(GOAL, documents=notes(2))
    report = await coordinator.ask(first.run, QUESTION)
    assert (report.status, report.excluded, report.finish) == ("partial", ["note-001.txt"], None)
    assert "1 left out (refused)" in provider.calls[-1].prompt
    calls = len(provider.calls)
    await coordinator.resume(report.run, retry_excluded=True, add_budget=1)
    assert len(provider.calls) == calls


@pytest.mark.parametrize(
    ("reply", "answer", "calls"),
    [
        ("NOTHING RELEVANT", "The findings do not answer this.", 1),
        ("Only the case [f1.1].\n\n**NOT ENOUGH**", "Only the case [1].", 1),
        ("I'm sorry, but I can't answer that.", "I'm sorry, but I can't answer that.", 1),
        ("They do not say.", "They do not say.", 2),
    ],
)
async def test_it_says_when_the_findings_are_not_enough(
    coordinator, provider, notes, reply, answer, calls
):
    first = await coordinator.run(GOAL, documents=notes(1))
    provider.script = lambda call: reply
    report = await coordinator.ask(first.run, QUESTION)
    assert (report.answer, report.cost.calls) == (answer, calls)
    assert "do not hold all of the answer" in report.next_steps[0].text


async def test_it_costs_under_a_tenth_of_the_reading(coordinator, provider, notes):
    first = await coordinator.run(GOAL, documents=notes(40, sentences=145))  # 10 KB each
    paid = provider.bill
    await coordinator.ask(first.run, QUESTION)
    assert 0 < provider.bill - paid < paid / 10


async def test_a_failed_follow_up_resumes_without_its_first_run(coordinator, provider, notes):
    first = await coordinator.run(GOAL, documents=notes(2))
    provider.script = lambda call: Reply(refusal="No.")
    report = await coordinator.ask(first.run, QUESTION, run_id="again")
    assert report.unmerged
    provider.script = None
    coordinator.delete(first.run)
    assert (await coordinator.resume("again")).status == "complete"


def test_it_keeps_the_runs_model_and_needs_its_own_budget(coordinator, provider, notes):
    first = coordinator.run_sync(GOAL, documents=notes(1))
    with pytest.raises(InputError, match="needs a cap"):
        Coordinator().ask_sync(first.run, QUESTION)
    with pytest.raises(InputError, match="cannot cover the answer"):
        Coordinator().ask_sync(first.run, QUESTION, budget="0.0001")
    assert Coordinator().ask_sync(first.run, QUESTION, budget=1).model == "test"
    assert provider.requests == 3


async def test_the_built_in_model_answers_follow_ups():
    documents = {"a": "The remote is made of rubber. The remote has a price of twelve euros."}
    first = await Coordinator().run("What about the remote?", documents=documents)
    report = await Coordinator().ask(first.run, "What is the price?")
    assert "twelve euros" in report.citations[0].quote


async def test_its_findings_are_not_reused_as_if_read_for_its_question(coordinator, notes):
    first = await coordinator.run(GOAL, documents=notes(1))
    asked = await coordinator.ask(first.run, QUESTION)
    report = await coordinator.run(QUESTION, documents=notes(1), reuse=asked.run)
    assert report.tasks[0].reused_from is None and "read no documents" in report.warnings[0]


async def test_what_cannot_be_asked_is_refused(coordinator, provider, notes):
    provider.script = lambda call: Reply(refusal="No.")
    failed = await coordinator.run(GOAL, documents=notes(1))
    for run, question, options, message in [
        ("nope", QUESTION, {}, "there is no run"),
        (failed.run, QUESTION, {}, "no trusted result"),
        (failed.run, " ", {}, "empty"),
        (failed.run, QUESTION, {"documents": notes(1)}, "reads nothing"),
    ]:
        with pytest.raises(InputError, match=message):
            await coordinator.ask(run, question, **options)
    assert provider.requests == 1


def test_a_mere_count_does_not_warn_of_another_question(coordinator):
    table = [{"body": "It was late.", "channel": "mail"}]
    first = coordinator.run_sync("What?", documents=table, keep="A complaint?", answer=False)
    assert not coordinator.ask_sync(first.run, "Where?", by="channel", answer=False).warnings
    assert "another question" in coordinator.ask_sync(first.run, "Where?").warnings[0]
