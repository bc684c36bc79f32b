"""Long answers and several questions. What each writer saw is judged by the provider's record."""

import json
import re

import pytest

from fanout import Coordinator, InputError, Model
from fanout.records.outlines import read_outline
from fanout.testing import Reply
from tests.sittings import cut_short

GOAL = "What was agreed?"
OUTLINE = "# Report\n\nFor the board.\n\n## Costs\n\nOnly euros.\n\n## Design\n\n## Staff\n"


def is_routing(call):
    return "sections' numbers" in call.system


def is_reading(call):
    return "<document" in call.prompt


def listed(call):
    return dict(re.findall(r"^(\d+)\. (.*)$", call.messages[1]["content"], re.MULTILINE))


def writers(provider):
    """The call at the top of each section, by its title."""
    found = ((re.search(r"Yours is section \d+: (.*)", c.prompt), c) for c in provider.calls)
    return {title[1]: call for title, call in found if title and "Write only your" in call.system}


def by_point(call):
    """Point 0 of every meeting goes to the first section, 1 to the second, and 2 to none."""
    if is_routing(call):
        points = {n: int(re.search(r"point (\d)", text)[1]) for n, text in listed(call).items()}
        return json.dumps({n: [point + 1] if point < 2 else [] for n, point in points.items()})
    return None


async def test_each_section_is_written_from_its_own_findings(coordinator, provider, notes):
    provider.script, documents = by_point, notes(4)
    report = await coordinator.run(GOAL, documents=documents, outline=OUTLINE)

    assert report.status == "complete"
    assert [each.title for each in report.sections] == ["Costs", "Design", "Staff"]
    assert re.findall("^#.*", report.answer, re.M) == [
        "# Report",
        "## Costs",
        "## Design",
        "## Staff",
    ]
    assert all(each.text in report.answer for each in report.sections)
    calls = writers(provider)
    assert sorted(calls) == ["Costs", "Design"]
    for point, title in enumerate(["Costs", "Design"]):
        assert re.findall(r"^  > .* point (\d)", calls[title].prompt, re.M) == [str(point)] * 4
        assert "Only euros." in calls[title].prompt and "For the board." in calls[title].prompt
        for number in re.findall(r"\[(\d+)\]", report.sections[point].text):
            cited = report.citations[int(number) - 1]
            assert f"point {point}" in documents[cited.source][cited.start : cited.end]
    assert len(report.citations) == 6
    assert report.sections[2].text == "Nothing that was found bears on this section."
    assert "the answer leaves out 4 findings: no section fits" in report.warnings
    assert sum("point 2" in each.text for each in report.dropped) == 4
    assert report.cost.coordination == sum(c.cost for c in provider.calls if not is_reading(c))


async def test_every_finding_of_a_large_corpus_reaches_a_section_with_its_quote(
    coordinator, provider, notes
):
    report = await coordinator.run(GOAL, documents=notes(200), words=3000)

    assert report.status == "complete" and len(report.sections) == 7
    quotes = re.findall("^  > (.*)", "".join(c.prompt for c in writers(provider).values()), re.M)
    assert len(quotes) == len(set(quotes)) == 600
    asked = [int(re.search(r"about (\d+) words", c.system)[1]) for c in writers(provider).values()]
    assert 2900 <= sum(asked) <= 3100
    assert report.warnings == []


async def test_a_section_cannot_cite_what_another_was_shown(coordinator, provider, notes):
    def script(call):
        return "Cheap [f1.1][f1.2]." if "section 1: Costs" in call.prompt else by_point(call)

    provider.script = script
    report = await coordinator.run(GOAL, documents=notes(1), outline=OUTLINE)
    assert (report.sections[0].text, report.invented_citations) == ("Cheap [1].", 1)


async def test_findings_that_a_reply_passes_over_are_asked_again_then_counted(
    coordinator, provider, notes
):
    def script(call):
        if is_routing(call):
            placeable = [n for n, text in listed(call).items() if "point 2" not in text]
            return json.dumps(
                dict.fromkeys(placeable[:3], 1) | {placeable[-1]: [9]}
                if len(placeable) > 3
                else dict.fromkeys(placeable, 1)
            )
        return None

    provider.script = script
    report = await coordinator.run(GOAL, documents=notes(2), outline=["A", "B"])
    assert [len(listed(call)) for call in provider.calls if is_routing(call)] == [6, 3, 2]
    assert writers(provider)["A"].prompt.count("  > ") == 4
    assert "the answer leaves out 2 findings: the model named no section" in report.warnings


async def test_a_section_too_large_for_one_call_is_condensed(provider, model_for, notes):
    coordinator = Coordinator(model_for(provider, context_window=5000), budget="5")
    provider.script = by_point
    report = await coordinator.run(GOAL, documents=notes(60), outline=["A", "B"])
    assert report.status == "complete"
    assert "the section 'A' had more than one call can read, so it was condensed" in report.warnings
    seen = "".join(c.prompt for c in provider.calls if "Yours is section 1" in c.prompt)
    assert len(set(re.findall("^  > .*point 0", seen, re.M))) == 60


async def test_a_failed_section_loses_no_other_and_a_resume_pays_only_for_it(
    coordinator, provider, notes
):
    provider.script = lambda c: Reply(refusal="No.") if "section 2: B" in c.prompt else None
    report = await coordinator.run(GOAL, documents=notes(2), outline=["A", "B"])
    assert (report.status, report.unmerged) == ("partial", True)
    assert "[1]" in report.sections[0].text and "not been written" in report.sections[1].text
    provider.script = None
    provider.calls.clear()
    report = await coordinator.resume(report.run)
    assert (report.status, len(provider.calls), list(writers(provider))) == ("complete", 1, ["B"])


async def test_a_sections_own_headings_rank_below_its_title(coordinator, provider, notes):
    said = "## Costs\n\n# Parts\nCheap [f1.1].\n```\n# code\n```\n## Screws"
    provider.script = lambda call: said if "Write only your" in call.system else None
    report = await coordinator.run(GOAL, documents=notes(1), outline=["Costs"])
    assert report.answer == "## Costs\n\n### Parts\nCheap [1].\n```\n# code\n```\n#### Screws"


async def test_a_short_answer_has_a_length_and_no_sections(coordinator, provider, notes):
    report = await coordinator.run(GOAL, documents=notes(2), words=50)
    assert (len(provider.calls), report.sections, report.status) == (3, [], "complete")
    assert "about 50 words" in provider.calls[-1].system and report.citations


async def test_an_answer_far_from_its_length_says_so(coordinator, provider, notes):
    provider.reply_tokens = 30
    report = await coordinator.run(GOAL, documents=notes(2), words=2000)
    assert any("where 2,000 were asked for" in each for each in report.warnings)


async def test_a_new_length_or_outline_reads_nothing_again(coordinator, provider, notes):
    first = await coordinator.run(GOAL, documents=notes(3), words=3000)
    provider.calls.clear()
    shorter = await coordinator.run(GOAL, documents=notes(3), words=1000, reuse=first.run)
    outlined = await coordinator.ask(first.run, GOAL, outline=OUTLINE)
    assert not any(map(is_reading, provider.calls))
    assert (len(shorter.sections), len(outlined.sections), outlined.warnings) == (2, 3, [])


async def test_several_questions_share_one_reading(coordinator, provider):
    documents = {"a": "The case is made of rubber. The price is twelve euros. Sam leads the team."}
    provider.script = lambda call: (
        "- [Q1] Rubber.\n  > The case is made of rubber.\n"
        "- [Q2, Q3] Twelve.\n  > The price is twelve euros.\n"
        "- Sam.\n  > Sam leads the team.\nABSENT: [Q2] a discount"
        if is_reading(call)
        else '{"1": [3]}'
        if is_routing(call)
        else None
    )
    questions = ["What is it made of?", "What does it cost?", "Who decides?"]
    report = await coordinator.run(questions[0], documents=documents, also=questions[1:])

    reading, routing, *writing = provider.calls
    assert all(each in reading.prompt for each in questions)
    assert list(listed(routing).values()) == ["Sam. (a)"]
    seen = {
        re.search("<goal>\n(.*)", c.prompt)[1]: re.findall(
            r"^(?:- |ABSENT.*: )(.*?)(?: \[f|$)", c.last, re.M
        )
        for c in writing
    }
    assert [seen[each] for each in questions] == [
        ["Rubber."],
        ["a discount", "Twelve."],
        ["Twelve.", "Sam."],
    ]
    assert [each.title for each in report.sections] == questions


async def test_findings_that_nobody_places_go_to_every_question(coordinator, provider):
    said = "- Rubber.\n  > The case is made of rubber."
    provider.script = lambda call: said if is_reading(call) else "Rubber [f1.1]."
    report = await coordinator.run(GOAL, documents={"a": said[14:]}, also="Who came?")
    assert (report.status, [each.text for each in report.sections]) == (
        "complete",
        ["Rubber [1]."] * 2,
    )


async def test_other_questions_are_another_reading(coordinator, notes):
    first = await coordinator.run(GOAL, documents=notes(1))
    report = await coordinator.run(GOAL, documents=notes(1), also="Who came?", reuse=first.run)
    assert report.tasks[0].reused_from is None


@pytest.mark.parametrize("form", [{"words": 3000}, {"outline": OUTLINE}, {"also": ["A?", "B?"]}])
async def test_the_sections_are_planned_for_and_reserved_first(provider, model_for, notes, form):
    coordinator, documents = Coordinator(model_for(provider)), notes(40, sentences=60)
    plain = await coordinator.plan(GOAL, documents=documents)
    estimate = await coordinator.plan(GOAL, documents=documents, **form)
    assert estimate.amounts["reserve"] > plain.amounts["reserve"]
    assert estimate.expected > plain.expected
    for budget, status in ((estimate.enough, "complete"), (estimate.enough / 2, "partial")):
        before = provider.bill
        report = await coordinator.run(GOAL, documents=documents, budget=budget, **form)
        assert (report.status, report.unmerged, report.error) == (status, False, None)
        assert report.sections and provider.bill - before == report.cost.total <= budget


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"words": 0}, "words"),
        ({"outline": "Costs\nand design\n"}, "no Markdown headings"),
        ({"outline": "## A\n##\n"}, "line 2 is empty"),
        ({"outline": "missing.md"}, "cannot be read"),
        ({"outline": [f"S{n}" for n in range(51)]}, "51 sections"),
        ({"outline": ["A"], "words": 50_000}, "more than the model can write"),
        ({"also": [" "]}, "empty"),
        ({"also": GOAL}, "repeats a question"),
        ({"also": "Who?", "strategy": "react"}, "one task for each document"),
        ({"words": 900, "output_type": list[str]}, "the output type"),
        ({"words": 900, "strategy": "reflect"}, "reflect"),
    ],
)
async def test_what_cannot_be_written_is_refused(coordinator, provider, notes, options, message):
    with pytest.raises(InputError, match=message):
        await coordinator.run(GOAL, documents=notes(1), **options)
    assert provider.requests == 0


async def test_the_built_in_model_writes_no_sections(notes):
    with pytest.raises(InputError, match="not a language model"):
        await Coordinator(Model()).run(GOAL, documents=notes(1), words=900)


@pytest.mark.parametrize("killed_in", ["at most 3 sections", "sections' numbers", "is section 2:"])
def test_a_killed_report_resumes_without_paying_twice(provider, model_for, notes, killed_in):
    model, options = model_for(provider), {"documents": notes(40), "words": 1400, "budget": 1}
    whole = Coordinator(model).run_sync(GOAL, **options)
    provider.calls.clear()

    def drive():
        Coordinator(model).run_sync(GOAL, run_id="killed", concurrency=1, **options)

    assert cut_short(provider, lambda call: killed_in in call.prompt, drive)
    report = Coordinator(model).resume_sync("killed")

    assert (report.status, report.answer) == ("complete", whole.answer)
    assert len(provider.calls) == whole.cost.calls + 1


def test_a_pasted_or_hasty_heading_is_not_taken_for_notes():
    headings = read_outline("## A\n#tag\n##\xa0B\xa0b\n##C\n```\n##code\n```")
    assert [(each.title, each.notes) for each in headings] == [
        ("A", "#tag"),
        ("B b", ""),
        ("C", "```\n##code\n```"),
    ]


def test_a_number_in_a_heading_is_no_citation(coordinator, notes):
    report = coordinator.run_sync(GOAL, documents=notes(2), outline=["Question [1]"])
    assert report.citations and report.sections[0].title == "Question [1]"
    assert report.answer.startswith("## Question \\[1\\]\n")
