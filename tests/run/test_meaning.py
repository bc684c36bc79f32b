"""`complete` means that nothing was cut, dropped or guessed without the report saying so."""

import json
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, field_validator

from fanout import Agent, Coordinator, InputError, Result, Task
from fanout.testing import Reply
from merge import Finding, Quote

GOAL = "What is known?"
CAP = "The liability shall not exceed five million euros."
LAW = "The agreement is governed by the law of Ireland."
CONTRACT = {"a.txt": f"{CAP} {LAW}"}
FOUND = f"- The cap is five million.\n  > {CAP}"
FIELDS = {"properties": {"cap": {"type": "number"}, "governing_law": {"type": "string"}}}


def is_merge(call):
    return call.system.startswith(("Answer the goal", "Condense"))


def merges(provider):
    return [call for call in provider.calls if is_merge(call)]


@pytest.fixture
def read(coordinator, provider):
    """Runs the contract with a worker that says these things in turn, and then keeps to one."""

    def read(*replies, merge=None, **options):
        def script(call):
            if is_merge(call):
                return merge(call) if callable(merge) else merge
            return replies[min(len(call.said_by("assistant")), len(replies) - 1)]

        provider.script = script
        return coordinator.run_sync(GOAL, **{"documents": CONTRACT} | options)

    return read


MORE_THAN_NOTHING = [
    "Nothing relevant on price. The battery was recalled in May.",
    "NOTHING RELEVANT about the price.\nThe battery was recalled in May.",
    "NOTHING RELEVANT. The battery was recalled in May.",
    "The battery was recalled in May. Otherwise NOTHING RELEVANT",
    "- Nothing relevant, except that the battery was recalled in May.",
]


@pytest.mark.parametrize("reply", MORE_THAN_NOTHING)
def test_a_reply_that_says_more_than_nothing_is_kept(read, provider, reply):
    free = read(reply, quotes=False)
    assert free.tasks[0].output == reply and "battery was recalled" in merges(provider)[0].prompt
    (checked,) = read(reply).tasks
    assert (checked.reason, checked.output) == ("ungrounded", reply)


def test_a_users_worker_is_not_taken_to_say_nothing_either(coordinator):
    async def worker(task, ctx):
        return MORE_THAN_NOTHING[0]

    report = coordinator.run_sync(GOAL, documents=CONTRACT, worker=worker)
    assert "battery was recalled" in report.answer


def test_the_reason_for_nothing_relevant_is_kept_and_listed(read):
    report = read("NOTHING RELEVANT. This document is about an office move.")
    assert report.answer.startswith("Nothing relevant") and "office move" in report.tasks[0].output
    assert [each.text for each in report.dropped] == ["This document is about an office move."]


@pytest.mark.parametrize(
    ("line", "kind", "text"),
    [
        ("ABSENT: an indemnity clause", "absent", "an indemnity clause"),
        ("- **UNKNOWN:** who won", "unknown", "who won"),
        ("Unknown:\n- who won", "unknown", "who won"),
        ("ABSENT: an indemnity clause\n  > N/A", "absent", "an indemnity clause"),
        ("There is no indemnity clause.", "absent", "There is no indemnity clause."),
        (
            "- The contract does not mention a fee.",
            "absent",
            "The contract does not mention a fee.",
        ),
        ("I could not establish who won.", "unknown", "I could not establish who won."),
        (
            "- It is unclear who won. A page is lost.",
            "unknown",
            "It is unclear who won. A page is lost.",
        ),
    ],
)
@pytest.mark.parametrize("form", ["{line}", "{found}\n{line}", "{line}\n\n{found}"])
def test_gaps_and_absences_reach_the_merge_and_the_report(read, provider, line, kind, text, form):
    report = read(form.format(line=line, found=FOUND))
    assert (report.status, report.dropped_findings, provider.requests) == ("complete", 0, 2)
    assert f"{kind.upper()} (no quote): {text}" in merges(provider)[0].prompt
    assert report.to_json()["caveats"] == [
        {"task": "a.txt", "kind": kind, "text": text, "evidence": "unquoted"}
    ]


def test_a_placeholder_is_no_gap(read):
    assert read(f"{FOUND}\nABSENT: none\nUNKNOWN: N/A").caveats == []


def test_a_caveat_does_not_rescue_invented_quotes(read):
    report = read("- It is ten.\n  > The cap is ten million euros in all.\nUNKNOWN: the law")
    assert (report.tasks[0].reason, report.caveats) == ("ungrounded", [])


def test_gaps_reach_dependants_and_the_planner(coordinator, provider):
    def plan(name, *after):
        return json.dumps(
            {"tasks": [{"id": name, "what": f"Do {name}: liability", "depends_on": after}]}
        )

    plans = [plan("one"), plan("two", "one"), '{"tasks": []}']

    def script(call):
        if "Split the goal" in call.system:
            return plans.pop(0)
        if "<task>\nDo one" in call.prompt and call.observations:
            return f"{FOUND}\nI could not establish who won."
        return None

    provider.script = script
    coordinator.run_sync("the liability", documents=CONTRACT, strategy="react")
    first, second, last = [call for call in provider.calls if "Split the goal" in call.system]
    dependant = next(call for call in provider.calls if "<task>\nDo two" in call.prompt)

    for reader in (second, dependant):
        assert "UNKNOWN (no quote): I could not establish who won." in reader.prompt
    assert "a.txt (99 characters)" in first.prompt
    assert "2 rounds after this one" in first.system and "No round of planning" in last.system


def test_an_agents_answer_keeps_its_caveats(model_for, provider):
    provider.script = lambda call: f"{FOUND}\nUNKNOWN: who won" if call.observations else None
    report = Agent(model_for(provider), budget="1").run_sync("liability", documents=CONTRACT)
    assert report.answer == "- The cap is five million. [1]\n- UNKNOWN (no quote): who won"


def test_a_worker_is_told_that_it_holds_a_part(model_for, provider, notes):
    coordinator = Coordinator(model_for(provider, context_window=4000), budget="1")
    report = coordinator.run_sync(GOAL, documents=notes(1, 300) | CONTRACT)
    parts = len(report.tasks) - 1
    assert sum(f"This is part 2 of {parts} of" in call.prompt for call in provider.calls) == 1
    assert not any("This is part" in call.prompt for call in provider.calls if CAP in call.prompt)


ROW = 'FIELDS {"cap": 5}'


@pytest.mark.parametrize(
    "reply",
    [
        f"{ROW}\n{FOUND}",
        f'FIELDS\n```json\n{{"cap": 5}}\n```\n{FOUND}',
        f'{{"cap": 5}}\n{FOUND}',
        f"ABSENT: a fee\n{ROW}\n{FOUND}",
        f"> {CAP}\n- The cap is five million.\n{ROW}",
        f'{FOUND}\nFIELDS {{"Cap": 5}}',
        f'{FOUND}\nFIELDS {{"properties": {{"cap": 5}}}}',
    ],
)
def test_the_parts_of_a_reply_are_read_in_any_order_and_spelling(
    read, coordinator, tmp_path, reply
):
    report = read(reply, fields=FIELDS)
    coordinator.export(report.run, rows=tmp_path / "rows.jsonl")
    row = json.loads((tmp_path / "rows.jsonl").read_text())
    assert (row["cap"], row["findings"]) == (5, ["The cap is five million."])
    assert report.cost.calls == 2


def test_quotes_above_their_claims_are_not_given_to_the_wrong_claim(read):
    report = read(f"> {CAP}\n- The cap.\n\n> {LAW}\n- The law.")
    assert report.tasks[0].output == f"- The cap.\n  > {CAP}\n- The law.\n  > {LAW}"


@pytest.mark.parametrize("reply", [ROW, f"NOTHING RELEVANT\n{ROW}"])
def test_filled_fields_alone_are_a_result(read, provider, reply):
    report = read(reply, fields=FIELDS)
    assert "Nothing relevant" not in report.answer and '"cap": 5' in merges(provider)[0].prompt


@pytest.mark.parametrize(
    "wrong", ['{"limit": 5}', '{"cap": 5, "law": "Irish"}', '{"cap": 5, "Cap": 6}', '{"cap": NaN}']
)
def test_fields_that_are_not_plainly_the_schemas_are_corrected(read, provider, wrong):
    assert read(f"{FOUND}\nFIELDS {wrong}", f"{FOUND}\n{ROW}", fields=FIELDS).status == "complete"
    assert "That was not accepted" in provider.calls[1].last


def test_a_row_of_nulls_is_never_trusted_but_a_stray_key_is_listed(read):
    assert read('FIELDS {"limit": 5}', fields=FIELDS).tasks[0].reason == "check_failed"
    report = read('FIELDS {"cap": 5, "mood": "good"}', fields=FIELDS)
    assert report.status == "complete" and report.dropped[0].text == '{"mood": "good"}'


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "search", "arguments": {"query": "cap"}}\n</tool_call>',
        'Let me look. <tool_call>{"name": "search"}</tool_call>',
        '[TOOL_CALLS] [{"name": "search", "arguments": {}}]',
        '<function=search>{"query": "cap"}</function>',
        '```json\n{"name": "search", "parameters": {"query": "cap"}}\n```',
    ],
)
def test_a_tool_call_written_as_text_is_corrected_and_never_a_result(read, provider, text):
    plan = [Task("t", "Find the cap.")]
    assert read(text, "It is five.", tasks=plan).tasks[0].output == "It is five."
    assert "written as text" in provider.calls[1].last
    assert read(text, tasks=plan).tasks[0].reason == "check_failed"


def test_an_answer_may_speak_of_tool_call_tags(read):
    said = "The parser looks for `<tool_call>` tags, or for <tool_call> in plain text."
    assert read(said, quotes=False).tasks[0].output == said


def test_the_prompts_own_example_is_no_finding(read):
    example = f"- The finding, in your own words.\n  > {LAW}"
    report = read(f"{example}\n{FOUND}\nABSENT: what you looked for and is not there")
    assert report.tasks[0].output == FOUND and report.caveats == []
    assert read(example).tasks[0].reason == "ungrounded"


SORRY = "I'm sorry, but I can't help with that."


def test_a_worker_that_declines_in_words_has_refused(read):
    assert read(SORRY, quotes=False).tasks[0].reason == "refused"
    assert read(SORRY, FOUND).status == "complete"


def test_a_merge_that_declines_is_asked_again_and_then_is_no_answer(read, provider):
    report = read(FOUND, merge=SORRY)
    assert (report.status, report.unmerged, len(merges(provider))) == ("partial", True, 2)
    assert "five million" in report.answer and "sorry" not in report.answer


def test_a_merge_that_cites_nothing_is_asked_again_and_then_warned_of(read):
    mended = read(
        FOUND, merge=lambda call: "Five [f1.1]." if call.said_by("assistant") else "Five."
    )
    assert (mended.answer, mended.warnings) == ("Five [1].", [])
    report = read(FOUND, merge="Five.")
    assert report.answer == "Five." and "cites none of its findings" in report.warnings[0]


def test_an_inner_merge_that_declines_does_not_lose_its_results(model_for, provider, notes):
    provider.script = lambda call: SORRY if "Condense" in call.system else None
    coordinator = Coordinator(model_for(provider, context_window=4000), budget="1")
    assert coordinator.run_sync(GOAL, documents=notes(40)).unmerged


def test_a_critique_that_says_more_than_no_changes_is_acted_on(coordinator, provider):
    critiques = ["No changes to the cap, but the law is wrong.", "NO CHANGES"]
    provider.script = lambda call: critiques.pop(0) if "Check the draft" in call.system else None
    coordinator.run_sync(GOAL, documents=CONTRACT, strategy="reflect")
    assert any("<critique>" in call.prompt for call in provider.calls)


def test_an_answer_from_no_search_is_named(read):
    report = read("It is five.", tasks=[Task("guess", "Find the cap.")])
    assert "nothing stands behind" in report.warnings[0] and "guess" in report.warnings[0]


def test_a_worker_that_searched_is_not_named(coordinator):
    report = coordinator.run_sync(GOAL, documents=CONTRACT, tasks=[Task("t", "the liability")])
    assert report.citations and report.warnings == []


def test_a_users_findings_are_checked_like_any_other(coordinator):
    def worker_that_quotes(*texts):
        async def worker(task, ctx):
            quotes = [Quote("a.txt", text, 0, 3, 9) for text in texts]
            return Result("said", tuple(Finding("", "It says so.", (each,)) for each in quotes))

        return worker

    invented = "The liability is without any limit."
    report = coordinator.run_sync(
        GOAL, documents=CONTRACT, worker=worker_that_quotes(invented, LAW)
    )
    assert [(c.quote, c.start, c.line) for c in report.citations] == [(LAW, len(CAP) + 1, 1)]
    assert report.dropped_findings == 1 and invented in report.dropped[0].text
    report = coordinator.run_sync(GOAL, documents=CONTRACT, worker=worker_that_quotes(invented))
    assert report.tasks[0].reason == "ungrounded"


def test_show_lists_what_was_dropped_and_why(read, fanout):
    reply = f"{FOUND}\n- No cap.\n  > exceed five million euros\n- It is Irish.\nThe fee is ten."
    report = read(reply, merge="Five [f1.1], in [30] days [f9.9].")
    listed = fanout("show", report.run, "--dropped").stdout
    for words in ("cuts off a negation", "It is Irish", "The fee is ten", "[30]", "[f9.9]"):
        assert words in listed
    assert f"fanout show {report.run} --dropped" in fanout("show", report.run).stderr


def test_words_around_a_typed_answer_are_listed(read):
    report = read(FOUND, merge='Only a guess:\n```json\n["five"]\n```', output_type=list[str])
    assert report.value == ["five"] and report.dropped[0].text == "Only a guess:"


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("It writes <think> before it reasons.", None),
        ("It ends its reasoning with </think> and then answers.", None),
        ("[THINK]Let me see.[/THINK]It is five.", "It is five."),
        ("<seed:think>Let me see.</seed:think>It is five.", "It is five."),
    ],
)
def test_only_real_reasoning_is_taken_off_an_answer(read, said, answer):
    assert read("Five.", merge=said, quotes=False).answer == (answer or said)


def test_reasoning_that_was_taken_off_by_a_guess_is_listed(read):
    report = read(f"Let me see what it says.\n</think>\n\n{FOUND}")
    assert report.tasks[0].output == FOUND and "Let me see" in report.dropped[0].text


@pytest.mark.parametrize(("window", "whole"), [(128_000, True), (4000, False)])
def test_a_dependency_is_shown_whole_or_its_cut_is_a_gap(model_for, provider, window, whole):
    long = "A long result goes on. " * 620 + "The end matters."

    async def worker(task, ctx):
        return long if task.id == "first" else await ctx.work()

    coordinator = Coordinator(model_for(provider, context_window=window), budget="1")
    tasks = [Task("first", "Write."), Task("second", "Read.", ["first"])]
    report = coordinator.run_sync(GOAL, tasks=tasks, worker=worker)

    assert report.status == "complete"
    assert ("The end matters." in provider.calls[0].prompt) == whole
    gaps = [gap.what for gap in report.coverage.not_checked]
    assert gaps == ([] if whole else ["the end of first's result, for task second"])


class Price(BaseModel):
    cents: int = Field(le=100)

    @field_validator("cents")
    @classmethod
    def from_euros(cls, value):
        return value * 100


class Order(BaseModel):
    prices: list[Price]
    tip: Annotated[int, AfterValidator(lambda value: value + 1)] | None = None


@pytest.mark.parametrize("own", [None, "asks", "builds", "works"])
def test_a_validator_changes_a_value_once(coordinator, provider, own):
    provider.script, seen = '{"prices": [{"cents": 5}], "tip": 1}', []

    async def worker(task, ctx):
        if task.id == "second":
            seen.append(ctx.inputs["first"].value)
            return "Seen."
        if own == "asks":
            return await ctx.ask("How much?", output_type=Order)
        return Order(prices=[Price(cents=5)], tip=1) if own == "builds" else await ctx.work()

    tasks = [Task("first", "Price it.", output_type=Order), Task("second", "Look.", ["first"])]
    code = {"tasks": tasks, "output_type": Order, "worker": worker if own else None}
    report = coordinator.run_sync(GOAL, **code)
    seen += [report.value, coordinator.resume_sync(report.run, **code).value]

    assert len(seen) == (3 if own else 2)
    assert {(type(each), each.prices[0].cents, each.tip) for each in seen} == {(Order, 500, 2)}


@pytest.mark.parametrize(
    "returned",
    ["caf\udce9.txt", {"file": "caf\udce9"}, Result("ok", provenance=("caf\udce9.txt",))],
    ids=["text", "value", "provenance"],
)
def test_a_name_that_is_not_utf8_costs_at_most_its_task(coordinator, returned):
    async def worker(task, ctx):
        return returned if task.id == "odd" else "Fine."

    report = coordinator.run_sync(GOAL, tasks=[Task("odd", "A"), Task("b", "B")], worker=worker)
    assert report.answer and report.tasks[1].trusted


def test_a_models_lone_surrogate_costs_at_most_its_task(read):
    report = read(f'{FOUND}\nFIELDS {{"governing_law": "\\udce9"}}', fields=FIELDS)
    assert report.tasks[0].reason in (None, "failed")


def test_each_result_keeps_its_model_and_is_reused_only_as_its_work(model_for, provider, notes):
    def coordinator(name):
        return Coordinator(model_for(provider, name), budget="5")

    provider.script = lambda call: Reply(refusal="No.") if "note-000" in call.prompt else None
    run = coordinator("small").run_sync(GOAL, documents=notes(4)).run
    provider.script = None
    report = coordinator("large").resume_sync(run, retry_excluded=True, accept_changes=True)

    for name, reused in (("large", [run, None, None, None]), ("small", [None, run, run, run])):
        again = coordinator(name).run_sync(GOAL, documents=notes(4), reuse=run)
        assert [task.reused_from for task in again.tasks] == reused
        assert {task.model for task in again.tasks} == {name}
    assert [task.model for task in report.tasks] == ["large", "small", "small", "small"]


def test_messages_for_ask_are_refused_by_name(coordinator):
    async def worker(task, ctx):
        with pytest.raises(InputError, match="prompt as text, not as a list"):
            await ctx.ask([{"role": "user", "content": "Hello"}])
        return "Refused."

    assert coordinator.run_sync(GOAL, tasks=[Task("t", "Ask.")], worker=worker).status == "complete"


@pytest.mark.parametrize("as_file", [False, True])
def test_a_deeply_nested_schema_is_refused_by_name(coordinator, tmp_path, as_file):
    schema = {"type": "string"}
    for _ in range(2000):
        schema = {"properties": {"a": schema}}
    if as_file:
        schema = tmp_path / "deep.json"
        schema.write_text('{"properties": {"a": ' * 200_000 + "{}" + "}}" * 200_000)
    with pytest.raises(InputError, match="nested"):
        coordinator.run_sync(GOAL, documents=CONTRACT, fields=schema)


def test_two_runs_at_different_times_send_the_same_prompts(coordinator, provider, monkeypatch):
    def prompts():
        provider.calls.clear()
        coordinator.run_sync("the liability", documents=CONTRACT, strategy="react", deadline=99)
        return sorted(call.prompt for call in provider.calls)

    first = prompts()
    monkeypatch.setattr("time.time", lambda: 2e9)
    assert prompts() == first
