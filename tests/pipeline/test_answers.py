"""Answers from rows and counts. What each writer saw is judged by the provider's record."""

import re
from collections import Counter
from decimal import Decimal

import pytest

from fanout import Coordinator, InputError
from fanout.stages import Answer, Count, Extract, Keep, Where
from fanout.testing import Reply
from tests.pipeline.labeller import SCHEMA, by_intent, counted, intent_of, knowing, records, tickets

GOAL = "What should we fix first?"
TABLE = {"text_columns": "body", "id_column": "ticket"}


@pytest.fixture(autouse=True)
def labelled(provider):
    provider.script = knowing(by_intent)


def writers(provider):
    """The calls that wrote an answer, by their group."""
    calls = (call for call in provider.calls if "<result" in call.prompt)
    return {(re.findall('"your group">\n.*?: (.*)', c.prompt) or [""])[0]: c for c in calls}


def quotes(call):
    return re.findall("^  > (.*)", call.prompt, re.MULTILINE)


async def test_each_group_has_a_section_from_its_own_rows(coordinator, provider):
    given = tickets(400)
    true = Counter(intent_of(each["body"]) for each in given)
    stages = [Extract(SCHEMA), Answer(by="intent")]
    report = await coordinator.run(GOAL, documents=given, stages=stages, **TABLE)

    assert report.status == "complete" and report.warnings == []
    assert [each.title for each in report.sections] == [name for name, _ in true.most_common()]
    calls = writers(provider)
    assert calls.keys() == {"", *true}
    for section in report.sections:
        call, count = calls[section.title], true[section.title]
        assert list(map(intent_of, quotes(call))) == [section.title] * min(count, 100)
        assert all(f"| {name} | {number} |" in call.prompt for name, number in true.items())
        shown = "all" if count <= 100 else "a random 100"
        assert section.text.startswith(f"*{count} rows. The writer was shown {shown} of them.*")
        assert "spent" not in call.prompt  # a column that models may not read
    assert report.citations
    for each in report.citations:
        at = int(each.source[1:])
        assert (each.quote, each.place) == (given[at]["body"], f"row {at + 1}")


async def test_the_smaller_groups_are_only_counted_and_named(coordinator, provider):
    given = [
        row | {"shop": f"*s{n % 12}*" if n < 60 else "[1]"} for n, row in enumerate(tickets(70))
    ]
    stages = [Extract(SCHEMA), Answer(by="shop")]
    report = await coordinator.run(GOAL, documents=given, stages=stages, **TABLE)
    assert len(report.sections) == 8 and report.sections[0].title == "[1]"
    assert "\n## \\[1\\]\n" in report.answer
    assert report.answer.rpartition("## Only counted")[2].count("\\* (5)") == 5


async def test_copies_are_shown_once_and_counted_each_time(coordinator, provider):
    given = [{"ticket": f"T{n}", "body": "Order 1 is about this: refund"} for n in range(150)]
    stages = [Extract(SCHEMA), Answer(by="intent")]
    report = await coordinator.run(GOAL, documents=given, stages=stages, **TABLE)
    assert len(quotes(writers(provider)["refund"])) == 1
    assert report.sections[0].text.startswith("*150 rows. The writer was shown all of them.*")


async def test_one_answer_has_the_question_the_funnel_and_says_what_it_saw(coordinator, provider):
    stages = [Keep("A complaint?"), Extract(SCHEMA), Answer(question="What is worst?")]
    report = await coordinator.run(GOAL, documents=tickets(700), stages=stages, **TABLE)
    (call,), kept = writers(provider).values(), report.stages[0].rows_out
    assert "<goal>\nWhat is worst?\n" in call.prompt and f"700 rows in, {kept} out" in call.prompt
    assert len(quotes(call)) == 400 and "praise" not in map(intent_of, quotes(call))
    assert report.warnings == [
        f"the answer rests on the counts, and on a random 400 of the {kept} rows"
    ]


async def test_a_files_cells_are_cited_by_their_own_quotes(coordinator, provider):
    text = "Filler comes first here. " * 60 + "The cap is five million. The law is French law."
    said = '{"cap": 5, "law": "French", "term": 2, "_quotes": {"cap": "The cap is five million.", "law": "The law is French law."}}'  # noqa: E501
    provider.script = lambda call: (
        "French [f1.2]."
        if "<result" in call.prompt
        else f'{{"rows": [{{"_id": "1", {said[1:]}]}}'
        if records(call)
        else said
    )
    schema = {"properties": {"cap": {}, "law": {}, "term": {}, "fee": {}}}
    stages = [Extract(schema), Answer(outline="## Terms")]
    report = await coordinator.run(GOAL, documents={"a.txt": text}, stages=stages)
    (cited,) = report.citations
    assert (cited.source, text[cited.start : cited.end]) == ("a.txt", "The law is French law.")
    assert "- term: 2; fee: not stated\n" in provider.calls[-1].prompt


async def test_rows_that_were_read_for_the_goal_go_by_groups_too(coordinator, provider):
    provider.script = None
    report = await coordinator.run(GOAL, documents=tickets(21), by="spent", **TABLE)
    assert len(report.sections) == 7 and report.citations
    assert all(len(quotes(call)) == 3 for name, call in writers(provider).items() if name)


async def test_the_sections_are_reserved_first(provider, model_for):
    coordinator = Coordinator(model_for(provider), documents=tickets(3000), **TABLE)
    stages = [Extract(SCHEMA), Answer(by="intent")]
    estimate = await coordinator.plan(GOAL, stages=stages)
    assert "at most 5 groups" in estimate.stages[-1].assumes
    for budget, status in ((estimate.enough, "complete"), (estimate.enough / 2, "partial")):
        before = provider.bill
        report = await coordinator.run(GOAL, stages=stages, budget=budget)
        assert (report.status, report.unmerged, len(report.sections)) == (status, False, 4)
        assert provider.bill - before == report.cost.total <= budget
    group = report.counts[0].groups[0]
    assert f"so {group.low:,} to {group.high:,} in all" in report.sections[0].text
    report = await coordinator.resume(report.run, add_budget=report.finish.add_budget)
    assert report.status == "complete" and "in all" not in report.sections[0].text


async def test_a_resume_pays_only_for_the_section_that_failed(coordinator, provider):
    labels = provider.script
    provider.script = lambda c: (
        Reply(refusal="No.") if "intent: refund\n" in c.prompt else labels(c)
    )
    stages = [Extract(SCHEMA), Answer(by="intent")]
    report = await coordinator.run(GOAL, documents=tickets(60), stages=stages, **TABLE)
    assert report.unmerged and counted(report, "intent")
    provider.script, paid = labels, provider.requests
    assert (await coordinator.resume(report.run)).status == "complete"
    assert provider.requests == paid + 1


async def test_rows_that_a_mended_filter_lets_through_reach_the_answer(coordinator, provider):
    limits = dict.fromkeys(range(6), 0)
    stages = [Extract(SCHEMA), Where(lambda row: row["spent"] >= limits[row["spent"]]), Answer()]
    report = await coordinator.run(GOAL, documents=tickets(7), stages=stages, **TABLE)
    assert (report.status, len(quotes(provider.calls[-1]))) == ("partial", 6)
    limits[6] = 0
    report = await coordinator.resume(report.run, retry_excluded=True, stages=stages)
    assert (report.status, len(quotes(provider.calls[-1]))) == ("complete", 7)


async def test_an_unchanged_answer_is_not_paid_for_again(coordinator, provider):
    def run(count=30, **answer):
        stages = [Extract(SCHEMA), Answer(by="intent", **answer)]
        return coordinator.run(GOAL, documents=tickets(count), stages=stages, reuse="last", **TABLE)

    first, again = await run(), await run()
    assert (again.cost.calls, again.answer, again.status) == (0, first.answer, "complete")
    assert (await run(words=900)).cost.coordination > 0
    assert (await run(31, words=900)).cost.coordination > 0


async def test_with_no_row_left_the_counts_are_the_answer(coordinator, provider):
    options = {"fields": SCHEMA, "where": "intent=none", "by": "intent", **TABLE}
    report = await coordinator.run(GOAL, documents=tickets(5), **options)
    assert report.answer.startswith("0 of 5 rows") and not writers(provider)


async def test_a_merge_of_files_is_given_their_fields_and_counts(coordinator, provider, notes):
    said = '- It is.\n  > {}\nFIELDS {{"intent": "refund"}}'
    provider.script = lambda call: (
        said.format(re.search("In meeting.*?control.", call.prompt)[0])
        if "<document" in call.prompt
        else None
    )
    await coordinator.run(GOAL, documents=notes(3), fields=SCHEMA)
    prompt = provider.calls[-1].prompt
    assert prompt.count('Its fields: {"intent": "refund"}') == 3 and "| refund | 3 |" in prompt


async def test_a_follow_up_filters_and_counts_stored_rows(coordinator, provider):
    given = tickets(80)
    stages = [Extract(SCHEMA), Count(by="intent")]
    first = await coordinator.run(GOAL, documents=given, stages=stages, **TABLE)
    provider.calls.clear()
    report = await coordinator.ask(first.run, "Who spent?", where="spent>=5", by="spent")
    coordinator.delete(first.run)

    kept = [each for each in given if each["spent"] >= 5]
    assert not any(map(records, provider.calls)) and report.status == "complete"
    assert counted(report, "spent") == Counter(each["spent"] for each in kept)
    assert counted(report, "intent") == Counter(intent_of(each["body"]) for each in kept)
    assert [each.title for each in report.sections] == ["5", "6"]
    assert len(report.rows()) == 80 and report.cost.work == 0
    again = await coordinator.ask(report.run, "And why?")
    assert (
        len(quotes(provider.calls[-1])) == len(kept)
        and "Q: Who spent?" in provider.calls[-1].prompt
    )
    assert again.citations[0].quote in {each["body"] for each in kept}


async def test_a_follow_up_of_a_short_run_keeps_its_intervals(coordinator, provider):
    stages = [Extract(SCHEMA), Count(by="intent")]
    first = await coordinator.run(
        GOAL, documents=tickets(2000), stages=stages, budget="0.03", **TABLE
    )
    report = await Coordinator().ask(first.run, "And?", answer=False)  # it needs no budget
    assert (first.status, report.status, report.finish) == ("partial", "partial", None)
    assert report.counts == first.counts and report.cost.calls == 0
    assert report.coverage.not_checked


async def test_a_follow_up_that_the_counts_answer_is_asked_once(coordinator, provider):
    first = await coordinator.run(GOAL, documents=tickets(40), fields=SCHEMA, answer=False, **TABLE)
    provider.script = lambda call: f"There are {counted(first, 'intent')['refund']} refunds."
    report = await coordinator.ask(first.run, "How many refunds?")
    assert (report.cost.calls, report.next_steps) == (1, [])
    assert "only the counts stand behind it" in report.warnings[-1]


async def test_a_wrong_follow_up_is_refused(coordinator, provider):
    first = await coordinator.run(GOAL, documents=tickets(5), fields=SCHEMA, answer=False, **TABLE)
    for options, message in [
        ({"by": "intnet"}, "did you mean 'intent'"),
        ({"where": "spent"}, "not a condition"),
        ({"output_type": int}, "cannot go with rows"),
        ({"answer": False, "words": 100}, "none is asked for"),
    ]:
        with pytest.raises(InputError, match=message):
            await coordinator.ask(first.run, "And?", **options)
    assert provider.requests == 1


@pytest.mark.parametrize("by", ["intent", "spent", None])
async def test_a_small_tables_answer_is_planned_for_its_size(provider, model_for, by):
    coordinator = Coordinator(model_for(provider), documents=tickets(20), **TABLE)
    stages = [Extract(SCHEMA), Answer(by=by or ())]
    plan = await coordinator.plan(GOAL, stages=stages)
    large = await coordinator.plan(GOAL, stages=stages, documents=tickets(3000))
    assert plan.stages[-1].expected < large.stages[-1].expected * 2 / 3

    report = await coordinator.run(GOAL, stages=stages, budget=plan.enough)
    assert (report.status, report.warnings) == ("complete", [])
    assert "a random" not in report.answer and provider.bill <= plan.enough


async def least_of(refused):
    with pytest.raises(InputError, match="at least") as refusal:
        await refused
    return re.search(r"at least \$([0-9.]+)", str(refusal.value))[1]


async def test_the_least_budget_gives_an_answer_and_so_does_a_follow_ups(provider, model_for):
    coordinator = Coordinator(model_for(provider), documents=tickets(20), **TABLE)
    stages = [Extract(SCHEMA), Answer(by="intent")]
    budget = await least_of(coordinator.run(GOAL, stages=stages, budget="0.0001"))
    report = await coordinator.run(GOAL, stages=stages, budget=budget)
    assert report.sections and not report.unmerged and provider.bill <= Decimal(budget)

    least = await least_of(coordinator.ask(report.run, "And?", by="spent", budget="0.0001"))
    report = await coordinator.ask(report.run, "And?", by="spent", budget=least)
    assert report.sections and not report.unmerged


async def test_few_groups_share_all_of_the_words_that_were_asked_for(coordinator, provider):
    table = [row | {"spent": row["spent"] % 2} for row in tickets(20)]
    await coordinator.run(GOAL, documents=table, fields=SCHEMA, by="spent", words=3000, **TABLE)
    asked = [re.search(r"([0-9,]+) words", each.prompt)[1] for each in writers(provider).values()]
    assert sum(int(each.replace(",", "")) for each in asked) == pytest.approx(3000, abs=30)


async def test_an_answer_that_will_be_taken_over_needs_no_budget(provider, model_for):
    coordinator = Coordinator(model_for(provider), documents=tickets(300), **TABLE)
    options = {"stages": [Extract(SCHEMA), Answer(by="intent")], "reuse": "last"}
    first, paid = await coordinator.run(GOAL, budget="5", **options), provider.requests
    assert (await coordinator.plan(GOAL, **options)).expected == 0
    assert (await coordinator.plan("Another?", **options)).expected > 0
    assert (await coordinator.plan(GOAL, documents=tickets(299), **options)).expected > 0
    again = await coordinator.run(GOAL, budget="0.0001", **options)
    assert (again.status, again.answer, provider.requests) == ("complete", first.answer, paid)
