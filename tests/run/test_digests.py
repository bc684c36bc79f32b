"""A run about what has changed since another, and a merge that need not be made again."""

import re

import pytest

from fanout import Changes, Coordinator, InputError
from fanout.testing import Reply

GOAL = "What was agreed?"
NOTEBOOK = '{"cells": [{"cell_type": "markdown", "source": "They agreed on a rubber case."}]}'


@pytest.fixture
def night(coordinator, provider):
    """Runs a digest. The provider then holds only that night's calls."""

    def run(documents, since="last", by=coordinator, **options):
        provider.calls.clear()
        return by.run(GOAL, documents=documents, changes_since=since, **options)

    return run


def read(provider):
    return sorted(re.findall(r'<document name="(.*)">', "".join(c.prompt for c in provider.calls)))


def merged(provider):
    return re.findall(r'<result name="(.*)">', provider.calls[-1].prompt)


async def test_only_what_is_new_changed_or_gone_is_read_and_written_about(night, provider, notes):
    same, old, edited, moved, removed, added = notes(6).values()
    provider.script = lambda call: None if "<document" in call.prompt else "All is well [f1.1]."
    first = await night({"same": same, "edit": old, "from": moved, "gone": removed})
    assert first.changes == Changes(None, ("same", "edit", "from", "gone"))
    provider.script = None

    report = await night({"add": added, "edit": edited, "same": same, "to": moved})

    assert report.status == "complete" and read(provider) == ["add", "edit"]
    assert report.changes == Changes(first.run, ("add",), ("edit",), ("gone",), (("from", "to"),))
    before = ["edit, before it changed", "gone, before it was removed"]
    assert merged(provider) == ["add", "edit", *before]
    prompt = provider.calls[-1].prompt
    assert "All is well." in prompt and "  > In meeting 1 the team agreed on point 2" in prompt
    assert {each.source for each in report.citations} == {"add", "edit"}
    assert report.answer.startswith(f"Files since run {first.run}: 1 new, 1 changed, 1 gone,")
    assert "- Gone: `gone`" in report.answer


async def test_the_writer_is_told_which_old_quotes_are_gone(night, provider, notes):
    (text,) = notes(1).values()
    await night({"a": text})
    await night({"a": text.replace("point 1", "nothing")})
    told = re.findall(r"point (\d).*\((.*) in the file\)", provider.calls[-1].prompt)
    assert told == [("0", "still"), ("1", "no longer"), ("2", "still")]


async def test_the_built_in_model_does_not_pass_old_findings_off_as_news(night):
    await night({"a": "They agreed on rubber.", "b": "They agreed on wood."}, by=Coordinator())
    report = await night({"a": "They agreed on steel."}, by=Coordinator())
    assert re.findall("rubber|wood|steel", report.answer) == ["steel"]


async def test_with_nothing_changed_there_is_no_call(night, provider, notes):
    provider.script = lambda call: None if "<document" in call.prompt else "All is well [f1.1]."
    first = await night(notes(3))
    quiet = await night(notes(3), budget="0.000001")
    assert (provider.calls, quiet.status) == ([], "complete")
    assert quiet.answer == f"Nothing has changed since run {first.run}."
    await night(notes(4))
    assert "All is well." in provider.calls[-1].prompt


async def test_a_task_that_failed_is_still_owed(night, provider, notes):
    a, b, edited, c = notes(4).values()
    await night({"a": a, "b": b})
    refused = re.compile('<document name="[bc]"')
    provider.script = lambda call: Reply(refusal="No.") if refused.search(call.prompt) else None
    assert (await night({"a": a, "b": edited, "c": c})).excluded == ["b", "c"]
    assert len(provider.calls) == 2  # what b said before is no news
    provider.script = None
    report = await night({"a": a, "b": edited, "c": c})
    assert (report.changes.new, report.changes.changed) == (("c",), ("b",))
    assert read(provider) == ["b", "c"] and "In meeting 1 " in provider.calls[-1].prompt


async def test_last_is_the_pipelines_latest_run_that_read_and_answered(
    night, coordinator, provider, notes
):
    first = await night(notes(1))
    await night(notes(2), pipeline="another")
    await coordinator.ask(first.run, "Who came?")
    provider.script = lambda call: None if "<document" in call.prompt else Reply(refusal="No.")
    assert (await night(notes(3))).unmerged
    provider.script = None
    report = await night(notes(3))
    assert report.changes == Changes(first.run, ("note-001.txt", "note-002.txt"))
    await night(notes(1), run_id="last")
    await night(notes(4))
    assert (await night(notes(4))).changes.since == "last"


async def test_the_same_night_under_its_id_is_that_run(night, provider, notes):
    first = await night(notes(2), run_id="monday")
    assert (await night(notes(2), run_id="monday"), provider.calls) == (first, [])


async def test_another_model_does_not_make_a_file_new(night, provider, model_for, notes):
    documents = {name: text.encode() for name, text in notes(2).items()}
    await night(documents)
    other = Coordinator(model_for(provider, "other"), budget=1)
    report = await night(documents, by=other)
    assert (provider.calls, report.status) == ([], "complete")
    assert "2 unchanged files" in report.warnings[0]
    await night(documents | {"note-000.txt": b"They agreed on nothing at all that day."}, by=other)
    assert merged(provider) == ["note-000.txt", "note-000.txt, before it changed"]
    assert len(read(provider)) == 1


async def test_a_file_that_cannot_be_read_is_not_gone(night, notes):
    (text,) = notes(1).values()
    await night({"a.txt": text, "b.ipynb": NOTEBOOK})
    report = await night({"a.txt": text, "b.ipynb": NOTEBOOK[:20]})
    assert (report.status, report.changes.gone, report.excluded) == ("partial", (), ["b.ipynb"])
    assert "Nothing has changed" not in report.answer


async def test_a_new_copy_of_an_old_file_is_news_that_costs_no_reading(night, provider, notes):
    (text,) = notes(1).values()
    await night({"a": text})
    report = await night({"a": text, "b": text})
    assert (report.changes.new, read(provider)) == (("b",), [])
    assert report.citations


async def test_the_reserve_follows_the_news_and_not_the_corpus(night, provider, notes):
    await night(notes(120))
    report = await night(notes(124), budget="0.04")
    assert (report.status, len(provider.calls)) == ("complete", 5)


async def test_a_digest_outlives_its_base_and_can_be_asked_about_all_files(
    night, coordinator, provider, notes
):
    a, b, c = notes(3).values()
    first = await night({"a": a, "b": b})
    provider.script = lambda call: None if "<document" in call.prompt else Reply(refusal="No.")
    second = await night({"a": a, "b": c})
    coordinator.delete(first.run)
    provider.script = None
    assert (await coordinator.resume(second.run)).status == "complete"
    assert merged(provider) == ["b", "b, before it changed"]
    await coordinator.ask(second.run, "Who came?")
    assert merged(provider) == ["a", "b"]


async def test_a_digest_can_follow_an_outline(night, notes):
    await night(notes(2))
    report = await night(notes(3), outline=["Costs", "Design"])
    assert {each.source for each in report.citations} == {"note-002.txt"}
    assert len(report.sections) == 2
    quiet = await night(notes(3), outline=["Costs", "Design"])
    assert (quiet.answer, quiet.cost.calls) == (f"Nothing has changed since run {report.run}.", 0)


async def test_what_cannot_be_compared_is_refused(night, coordinator, notes):
    asked = await coordinator.ask((await night(notes(1))).run, "Who came?")
    for options, message in [
        ({"since": "nope"}, "there is no run"),
        ({"since": asked.run}, "read no documents"),
        ({"sample": 1}, "drop sample"),
        ({"strategy": "react"}, "one task for each document"),
    ]:
        with pytest.raises(InputError, match=message):
            await night(notes(2), **options)


@pytest.mark.parametrize("form", [{}, {"words": 900}])
async def test_reuse_does_not_pay_for_an_unchanged_merge(coordinator, provider, notes, form):
    first = await coordinator.run(GOAL, documents=notes(3), reuse="last", **form)
    paid, options = provider.requests, {"documents": notes(3), "reuse": "last", **form}
    assert (await coordinator.plan(GOAL, **options)).worst_case == 0
    second = await coordinator.run(GOAL, **options, budget="0.000001")
    coordinator.delete(first.run)
    third = await coordinator.run(GOAL, **options)
    assert provider.requests == paid
    for each in (second, third):
        assert (each.status, each.answer, each.citations) == (
            "complete",
            first.answer,
            first.citations,
        )


async def test_a_merge_is_made_again_when_anything_under_it_differs(coordinator, provider, notes):
    a, b = notes(2).values()
    provider.script = lambda call: (
        Reply(refusal="No.") if '<document name="b' in call.prompt else None
    )
    first = await coordinator.run(GOAL, documents={"a": a, "b": b})
    again = await coordinator.run(GOAL, documents={"a": a, "b": b}, reuse=first.run)
    assert (again.answer, again.cost.coordination, again.unmerged) == (first.answer, 0, False)
    provider.script = None
    for documents in ({"a": a, "b": b}, {"a": a}, {"c": a, "b": b}, {"b": b, "a": a}):
        report = await coordinator.run(GOAL, documents=documents, reuse=first.run)
        assert report.cost.coordination > 0
        assert {each.source for each in report.citations} == set(documents)


async def test_the_old_findings_of_what_is_gone_are_planned_for(night, coordinator, notes):
    await night(notes(60))
    plan = await coordinator.plan(GOAL, documents=notes(1), changes_since="last")
    report = await night(notes(1), budget=plan.enough)
    assert report.status == "complete" and 0 < report.cost.total <= plan.worst_case
