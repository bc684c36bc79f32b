"""What each stage does to rows, through a real server and journal."""

import csv
import json
from collections import Counter
from decimal import Decimal
from typing import Literal

import pandas
import pydantic
import pytest

from fanout import Coordinator, InputError, Model
from fanout.stages import Answer, Count, Extract, Keep, Map, Themes, Where
from fanout.testing import Provider, Reply
from tests.pipeline.labeller import (
    SCHEMA,
    asked,
    by_intent,
    counted,
    intent_of,
    knowing,
    records,
    tickets,
)

GOAL = "What should we fix first?"
COMPLAINTS = [Keep("Is this a complaint?"), Extract(SCHEMA)]


def run(coordinator, rows, stages, goal=GOAL, **options):
    usual = {"text_columns": "body", "id_column": "ticket"}
    return coordinator.run_sync(goal, documents=rows, stages=stages, **usual | options)


def test_filtered_rows_cost_no_later_stage_and_leave_the_run_complete(provider, coordinator):
    provider.script, given = knowing(by_intent), tickets(300)
    report = run(coordinator, given, COMPLAINTS)
    truth = Counter(intent_of(each["body"]) for each in given)
    praise = truth.pop("praise")
    assert (report.status, report.excluded) == ("complete", [])
    assert counted(report, "intent") == truth
    assert counted(report, "keep") == {"yes": 300 - praise, "no": praise}
    assert not any("praise" in text for text in asked(provider, '"intent"'))
    assert f"By intent, from all 300 rows, without the {praise} filtered out" in report.answer
    funnel = [(s.name, s.rows_in, s.rows_out, s.filtered) for s in report.stages]
    assert funnel == [("keep", 300, 300 - praise, praise), ("extract", *[300 - praise] * 2, 0)]
    rows = report.rows()
    assert [row["id"] for row in rows] == [each["ticket"] for each in given]
    assert {row["filtered_by"] for row in rows if "praise" in row["body"]} == {"keep"}
    for costs in ([s.cost for s in report.stages], [row["cost"] for row in rows]):
        assert sum(costs) == report.cost.total == provider.bill
    assert sum(task.cost for task in report.tasks) == provider.bill


def test_workers_see_their_question_and_neither_the_goal_nor_other_columns(provider, coordinator):
    run(coordinator, tickets(5), COMPLAINTS)
    assert "Is this a complaint?" in provider.calls[0].prompt
    assert not any(GOAL in call.prompt or "spent" in call.prompt for call in provider.calls)


def test_identical_texts_are_paid_for_once_and_counted_each_time(provider, coordinator):
    provider.script = knowing(by_intent)
    given = [{"ticket": n, "body": "It is about this: refund"} for n in range(90)]
    report = run(coordinator, given, [Extract(SCHEMA)])
    assert len(asked(provider)) == 1
    assert counted(report, "intent") == {"refund": 90}


def test_a_short_row_is_its_own_evidence(provider, coordinator):
    provider.script = knowing(by_intent)
    [row] = run(coordinator, given := tickets(1), [Extract(SCHEMA)]).rows()
    evidence = [row[f"intent_{each}"] for each in ("evidence", "quote", "place")]
    assert (evidence, row["model"]) == (["quoted", given[0]["body"], "row 1"], "test")


def test_conditions_and_counts_need_no_model():
    given = [{"kind": "ab"[n % 2], "size": str(n), "status": "open"} for n in range(10)]
    report = Coordinator().run_sync("Count", documents=given, where="size>=4", by="kind")
    assert (report.status, report.cost.calls) == ("complete", 0)
    assert counted(report, "kind") == {"a": 3, "b": 3}
    assert "| a " in report.answer
    assert [row["input_status"] for row in report.rows()] == ["open"] * 10


def test_a_condition_says_what_it_filtered_out_without_really_judging_it():
    given = [{"city": "Köln", "size": "many"}, {"city": "köln", "size": "3"}]
    for condition, said in (("city=köln", "'Köln' and 'köln'"), ("size>2", "cannot be compared")):
        report = Coordinator().run_sync("Count", documents=given, where=condition, answer=False)
        assert report.stages[0].filtered == 1
        assert [said in each for each in report.warnings] == [True]


def test_what_is_skipped_in_a_codebook_is_said(coordinator, tmp_path):
    (book := tmp_path / "book.csv").write_text("Our themes\n\ntheme,description\na,b\nc,d\n")
    report = run(coordinator, tickets(3), [Themes("About?", codebook=book)])
    assert list(report.codebooks["themes"]) == ["a", "c", "other"]
    assert any("book.csv" in each for each in report.warnings)


def test_a_condition_comes_as_soon_as_its_column_exists(provider, coordinator):
    provider.script = knowing(by_intent)
    report = coordinator.run_sync(
        GOAL,
        documents=tickets(70),
        text_columns=["body"],
        fields=SCHEMA,
        where=["intent=refund", "spent>=5"],
        answer=False,
    )
    assert [each.name for each in report.stages] == ["where", "extract", "where 2"]
    assert len(asked(provider)) == 20


def test_a_count_crosses_columns_sums_numbers_and_has_a_group_for_nothing(provider, coordinator):
    class Ticket(pydantic.BaseModel):
        tags: list[Literal["a", "b"]]
        urgent: bool | None = None
        amount: float

    cells = [
        {"tags": ["a", "b"], "urgent": True, "amount": 0.1},
        {"tags": ["a"], "urgent": True, "amount": 0.2},
        {"tags": [], "amount": None},
    ]
    provider.script = knowing(lambda text, _: cells[int(text)])
    given = [{"ticket": n, "body": str(n)} for n in range(3)]
    report = run(coordinator, given, [Extract(Ticket), Count(by=["tags", "urgent"])])
    assert [each.by for each in report.counts] == [["tags", "urgent"], ["tags"], ["urgent"]]
    assert {tuple(g.key): (g.count, g.sums) for g in report.counts[0].groups} == {
        ("a", True): (2, {"amount": 0.3}),
        ("b", True): (1, {"amount": 0.1}),
        (None, None): (1, {}),
    }
    assert json.loads(json.dumps(report.to_json()))["counts"][0]["of"] == 3


def test_a_data_frame_goes_in_and_comes_out(provider, coordinator):
    provider.script = knowing(by_intent)
    table = pandas.DataFrame(run(coordinator, pandas.DataFrame(tickets(9)), COMPLAINTS).rows())
    assert list(table["spent"]) == [n % 7 for n in range(9)]


def test_a_list_of_fields_makes_a_row_of_each_item(provider, coordinator):
    class Line(pydantic.BaseModel):
        product: str
        price: int

    lines = {"one": [("nails", 3), ("glue", 20)], "two": [], "three": [("saw", 30)]}
    provider.script = knowing(
        lambda text, _: {"items": [{"product": p, "price": n} for p, n in lines[text]]}
    )
    given = [{"ticket": name, "body": name} for name in lines]
    report = run(coordinator, given, [Extract(list[Line]), Count()])
    assert [(row["id"], row["parent"], row["product"]) for row in report.rows()] == [
        ("one/1", "one", "nails"),
        ("one/2", "one", "glue"),
        ("two", None, None),
        ("three/1", "three", "saw"),
    ]
    assert [(g.count, g.sums) for g in report.counts[0].groups] == [(3, {"price": 53})]
    assert sum(row["cost"] for row in report.rows()) == provider.bill
    dear = run(coordinator, given, [Extract(list[Line]), Where("price>10")], reuse=report.run)
    assert [row["product"] for row in dear.rows() if row["product"]] == ["glue", "saw"]
    part = run(coordinator, given, [Extract(list[Line]), Count()], sample=2)
    assert [(g.low, g.high) for g in part.counts[0].groups] == [(None, None)]


def test_functions_add_columns_and_filter_and_fail_only_their_own_row(provider, coordinator):
    async def shout(row, ctx):
        if row["ticket"] == "T2":
            raise KeyError("no such thing")
        return {**row, "said": await ctx.ask(row["body"]), "double": 2 * row["spent"]}

    provider.script = "LOUD"
    stages = [Map(shout), Where(lambda row: 8 // row["double"] > 1), Count(by="said")]
    report = run(coordinator, tickets(5), stages)
    rows = report.rows()
    assert [row["status"] for row in rows] == ["excluded", "trusted", "excluded", *["filtered"] * 2]
    assert "ZeroDivisionError" in rows[0]["note"] and "KeyError" in rows[2]["note"]
    assert (report.status, counted(report, "said")) == ("partial", {"LOUD": 1})
    assert sum(row["cost"] for row in rows) == provider.bill > 0
    with pytest.raises(InputError, match="stage map"):
        coordinator.resume_sync(report.run, retry_excluded=True)
    assert coordinator.resume_sync(report.run, retry_excluded=True, stages=stages).cost.calls == 4


def test_a_row_that_a_filters_function_fails_on_is_named_until_it_is_mended(coordinator):
    report = run(coordinator, tickets(3), [Where(lambda row: 1 / row["spent"]), Count()])
    [gap] = report.coverage.not_checked
    assert "row T0" in gap.why and "ZeroDivisionError" in gap.why
    mended = [Where(lambda row: True), Count()]
    report = coordinator.resume_sync(report.run, retry_excluded=True, stages=mended)
    assert (report.status, list(report.coverage.not_checked)) == ("complete", [])


def test_a_share_too_small_for_a_pack_is_refused_with_one_that_will_do(provider, coordinator):
    with pytest.raises(InputError, match="stage keep: a share of") as refusal:
        run(coordinator, tickets(70), COMPLAINTS[:1], share="0.002")
    assert provider.requests == 0
    enough = str(refusal.value).rpartition("$")[2]
    assert run(coordinator, tickets(70), COMPLAINTS[:1], share=enough).status == "complete"


def test_one_text_that_the_model_refuses_does_not_keep_themes_from_being_found(
    provider, coordinator
):
    provider.script = lambda call: Reply(refusal="No.") if "Order 7 " in call.prompt else None
    report = run(coordinator, tickets(40), [Themes("What went wrong?")])
    assert report.excluded == ["themes: T7"]
    assert any("20 texts had no part" in each for each in report.warnings)


def asking(prompt):
    async def add(row, ctx):
        return {"said": await ctx.ask(f"{prompt} {row['body']}")}

    return Map(add)


def test_a_function_is_reused_only_while_its_source_and_its_prompts_stay(provider, coordinator):
    async def add(row, ctx):
        return {"said": "something else"}

    provider.script = lambda call: call.last.split()[0]
    first = run(coordinator, tickets(3), [asking("Shout")]).run
    run(coordinator, tickets(3), [asking("Shout"), Count(by="said")], reuse=first)
    assert provider.requests == 3
    for stage, said in ((asking("Whisper"), "Whisper"), (Map(add), "something else")):
        report = run(coordinator, tickets(3), [stage], reuse=first)
        assert {row["said"] for row in report.rows()} == {said}


def test_a_functions_column_is_not_overwritten_by_a_later_stage(coordinator):
    [row] = run(coordinator, tickets(1), [asking("Shout"), Themes("Why?", column="said")]).rows()
    assert row["status"] == "excluded" and "said, which the input or another stage" in row["note"]


def test_an_inputs_own_column_named_run_outlives_two_runs_from_it(coordinator):
    given = [each | {"run": "morning"} for each in tickets(2)]
    name = run(coordinator, given, [Count()]).run
    for _ in range(2):
        report = coordinator.run_sync(GOAL, from_run=name, stages=[Count(by=["input_run", "run"])])
        assert counted(report, "input_run", "run") == {("morning", name): 2}
        name = report.run


def test_records_with_no_text_are_warned_of_since_no_model_screens_them(coordinator):
    given = [*tickets(2), {"ticket": "a", "body": " "}, {"ticket": "b", "text": "It broke."}]
    [warning] = run(coordinator, given, COMPLAINTS).warnings
    assert warning.startswith("2 records with nothing in body")
    assert not run(coordinator, given, [Count()]).warnings


def test_each_stage_has_its_own_model_and_price(provider, coordinator, model_for):
    with Provider(price=("10", "20")) as dear:
        stages = [
            Keep("A complaint?"),
            Extract(SCHEMA, model=model_for(dear, "big", price="10,20")),
        ]
        report = run(coordinator, tickets(20), stages)
        assert [each.cost for each in report.stages] == [provider.bill, dear.bill]
        assert {call.model for call in dear.calls} == {"big"}
    with pytest.raises(InputError, match=r"stage keep: no price is known for other"):
        run(coordinator, tickets(2), [Keep("A complaint?", model="other")])


def test_themes_are_found_in_a_sample_of_kept_rows_then_saved_and_used_again(
    provider, coordinator, tmp_path
):
    def script(call):
        if '{"themes"' in call.system:
            listed = [{"theme": "Refund", "description": "=money back"}, {"theme": "Other"}]
            return json.dumps({"themes": [*listed, {"theme": "late delivery"}]})
        return knowing(cells)(call)

    def cells(text, call):
        theme = intent_of(text) if f"- {intent_of(text)}" in call.system.lower() else "other"
        return by_intent(text, call) if '"keep_why"' in call.system else {"theme": theme}

    provider.script, given = script, tickets(400)
    stages = [Keep("A complaint?"), Themes("What went wrong?")]
    report = run(coordinator, given, stages)
    searches = [call for call in provider.calls if '{"themes"' in call.system]
    assert [bool(records(call)) for call in searches] == [True, True, True, False]
    assert not any("praise" in call.prompt for call in searches)
    assert set(counted(report, "theme")) == {"Refund", "late delivery", "other"}
    assert any('the theme "other"' in each for each in report.warnings)
    assert report.cost.coordination == sum(call.cost for call in searches)
    assert run(coordinator, given, stages, "Another goal", reuse=report.run).cost.calls == 0

    coordinator.export(report.run, codebook=(book := tmp_path / "book.csv"))
    with book.open("a", newline="") as file:
        csv.writer(file).writerow(["wrong item", "Something else came."])
    provider.calls.clear()
    stages[1] = Themes("What went wrong?", codebook=book)
    again = run(coordinator, given, stages, reuse=report.run)
    assert set(counted(again, "theme")) == {"Refund", "late delivery", "wrong item"}
    assert again.codebooks["themes"]["Refund"] == "=money back"
    assert all("- wrong item: Something else came." in call.system for call in provider.calls)
    assert not again.warnings


def test_changing_a_late_stage_does_not_pay_for_the_earlier_ones(provider, coordinator):
    provider.script, given = knowing(by_intent), tickets(100)
    first = run(coordinator, given, [COMPLAINTS[0]], sample=60)
    assert (first.status, first.counts[0].read, len(asked(provider))) == ("complete", 60, 60)
    assert first.counts[0].groups[0].low < first.counts[0].groups[0].high
    assert (first.projection.documents, first.projection.of) == (60, 100)
    second = run(coordinator, given, COMPLAINTS, reuse=first.run)
    assert len(asked(provider, "keep_why")) == 100
    coordinator.delete(first.run)
    plan = coordinator.plan_sync(
        GOAL, documents=given, text_columns="body", stages=COMPLAINTS, reuse=second.run
    )
    assert plan.expected == 0
    assert run(coordinator, given, COMPLAINTS, reuse=second.run).cost.calls == 0


def test_a_run_goes_on_from_the_rows_that_others_kept(provider, coordinator):
    provider.script = knowing(by_intent)
    runs = [run(coordinator, tickets(30, seed=n), [COMPLAINTS[0]]) for n in range(2)]
    kept = [each.stages[0].rows_out for each in runs]
    provider.calls.clear()
    names = [each.run for each in runs]
    report = coordinator.run_sync(GOAL, from_run=names, fields=SCHEMA, by="run", answer=False)
    coordinator.delete(*names)
    assert counted(report, "run") == dict(zip(names, kept, strict=True))
    assert [each.name for each in report.stages] == ["r1: keep", "r2: keep", "extract", "count"]
    assert {row["keep"] for row in report.rows()} == {"yes"}
    assert set(asked(provider)) == {row["body"] for row in report.rows()}


def test_a_plan_gives_each_stage_and_what_it_assumes(provider, coordinator):
    plan = coordinator.plan_sync(
        GOAL, documents=tickets(700), text_columns="body", stages=[Where("spent<1"), *COMPLAINTS]
    )
    assert [(s.name, s.rows, bool(s.assumes)) for s in plan.stages] == [
        ("where", 700, False),
        ("keep", 100, True),
        ("extract", 100, False),
    ]
    provider.script = knowing(by_intent)
    report = run(coordinator, tickets(700), [Where("spent<1"), *COMPLAINTS], budget=plan.enough)
    assert report.status == "complete"
    assert plan.expected / 3 < provider.bill < plan.expected * Decimal("1.2")


def test_an_answer_with_no_cells_reads_the_kept_rows_and_cites_them(provider, coordinator):
    report = run(coordinator, given := tickets(100), [Where("spent=0"), Answer()])
    assert [each.name for each in report.stages] == ["where", "read", "answer"]
    assert (report.status, report.cost.calls) == ("complete", 2)
    bodies = {each["ticket"]: each["body"] for each in given if not each["spent"]}
    assert report.citations and all(bodies[c.source] == c.quote for c in report.citations)


def test_the_default_replies_serve_every_stage(coordinator, notes):
    fields = {"properties": {"n": {"type": "integer"}, "on": {"type": "string", "format": "date"}}}
    stages = [Keep("Relevant?"), Extract(fields), Themes("About?", per_row=2), Answer(by="theme")]
    for documents in (tickets(40), notes(6, 20), notes(4, 200)):
        report = coordinator.run_sync(GOAL, documents=documents, stages=stages)
        assert (report.status, report.dropped) == ("complete", [])
        kept = [row for row in report.rows() if row["status"] == "trusted"]
        assert {(row["on"], row["n_evidence"]) for row in kept} == {("2026-01-31", "quoted")}


async def _fine(row, ctx):
    return {}


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([Where("spnt>1")], "stage where: there is no column 'spnt'; did you mean 'spent'"),
        ([Where("intent=a"), Extract(SCHEMA)], "stage where: there is no column 'intent'"),
        ([Where("spent")], "stage where: "),
        ([Count(by="nope", name="mine")], "stage mine: there is no column 'nope'"),
        ([Answer(by="nope")], "stage answer: there is no column 'nope'"),
        ([Extract({"properties": {"a": {"type": "text"}}})], "stage extract: .* not a JSON Schema"),
        ([Extract(int)], "stage extract: the fields name no columns"),
        ([Extract({"properties": {"a": {"x-combine": "sum"}}})], "stage extract: the x-combine"),
        ([Extract({"properties": {"body": {}}})], "stage extract would overwrite .* 'body'"),
        ([Keep("A?"), Keep("B?")], "stage keep 2 would overwrite the column 'keep'"),
        ([Keep(" ")], "stage keep: question"),
        ([Keep(None)], "stage keep: its question is missing"),
        ([Keep("A?", model=Model("extractive"))], "stage keep: it needs a language model"),
        ([Keep("A?", model="extractive")], "stage keep: it needs a language model"),
        ([Answer(), Count()], "stage answer: an answer ends a pipeline"),
        ([Extract({"type": "array", "items": SCHEMA}), Keep("A?")], "stage keep: only filters"),
        ([Themes("A?", codebook={})], "stage themes: the codebook needs themes"),
        ([Themes("A?", codebook="missing.csv")], "stage themes: .*missing.csv"),
        ([Map(lambda row, ctx: {})], "stage map: its function must be like async def"),
        ([Where(_fine)], "stage where: its function must be like def"),
        ([Count(name="a"), Count(name="a")], "two stages are named a"),
        (["keep"], "a str is not a stage"),
        ([], "the list of stages is empty"),
    ],
)
def test_a_mistake_is_refused_before_any_call_naming_its_stage(
    provider, coordinator, stages, message
):
    with pytest.raises(InputError, match=message):
        run(coordinator, tickets(3), stages)
    assert not provider.calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text_columns": "text"}, "text_columns=: there is no column 'text'"),
        ({"id_column": "spent"}, "two rows have the id '0'"),
        ({"keep": "A?"}, "stages= takes the place of keep="),
        ({"worker": _fine}, "worker= cannot go with rows and stages"),
        ({"strategy": "react"}, "a pipeline's stages are its strategy"),
        ({"pack": 0}, "pack"),
    ],
)
def test_options_that_cannot_work_are_refused(coordinator, options, message):
    with pytest.raises(InputError, match=message):
        run(coordinator, tickets(9), COMPLAINTS, **options)


def test_an_exported_codebook_is_read_back_as_it_was(coordinator, tmp_path):
    book = {"'Best' deals": "-5%; +tax", "=sum": "'tis so", "other": "the rest"}
    report = run(coordinator, tickets(3), [Themes("About?", codebook=book)])
    coordinator.export(report.run, codebook=(path := tmp_path / "book.csv"))
    assert (
        run(coordinator, tickets(3), [Themes("About?", codebook=path)]).codebooks["themes"] == book
    )
