"""Someone edits the exported table, and the counts and the answer follow."""

import csv
import json
import re
from collections import Counter

import openpyxl
import pytest

from fanout import Correction, InputError
from fanout.stages import Answer, Count, Extract, Keep, Where
from tests.pipeline.labeller import INTENTS, counted, intent_of, knowing, records, tickets

GOAL = "What should we fix first?"
TABLE = {"text_columns": "body", "id_column": "ticket"}
COLUMNS = {
    "intent": {"enum": INTENTS},
    "size": {"type": "integer", "minimum": 0},
    "urgent": {"type": "boolean"},
    "says": {"type": "string"},
    "tags": {"type": "array", "items": {"type": "string"}},
}
SAYS = ["=1+1", "- a\nb; +c", "007", "TRUE", "it's \x07 so", "2024-01-02"]


def cells(text, call):
    number, intent = int(re.search(r"\d+", text)[0]), intent_of(text)
    if '"keep_why"' in call.system:
        return {"keep": "no" if intent == "praise" else "yes", "keep_why": "it says so"}
    says = SAYS[number % len(SAYS)]
    return {"intent": intent, "size": number, "urgent": False, "says": says, "tags": ["a", "b"]}


@pytest.fixture
def first(coordinator, provider):
    provider.script = knowing(cells)

    def run(*stages):
        stages = stages or (Extract({"properties": COLUMNS}), Answer(by="intent"))
        return coordinator.run_sync(GOAL, documents=tickets(30), stages=stages, **TABLE)

    return run


@pytest.fixture
def edited(coordinator, tmp_path):
    """The run's exported rows, with these cells typed in."""

    def edit(run, changes, suffix=".csv"):
        coordinator.export(run, rows=(path := tmp_path / f"rows{suffix}"))
        if suffix == ".xlsx":
            book = openpyxl.load_workbook(path)
            header, *lines = book["rows"].rows
            for line in (dict(zip((e.value for e in header), each, strict=True)) for each in lines):
                for column, value in changes.get(line["id"].value, {}).items():
                    line[column].value = value
            book.save(path)
        elif suffix == ".jsonl":
            rows = map(json.loads, path.read_text().splitlines())
            path.write_text("\n".join(json.dumps(r | changes.get(r["id"], {})) for r in rows))
        else:
            with path.open(encoding="utf-8-sig", newline="") as file:
                rows = [row | changes.get(row["id"], {}) for row in csv.DictReader(file)]
            with path.open("w", newline="") as file:
                csv.writer(file, delimiter=";").writerows([rows[0], *(r.values() for r in rows)])
        return path

    return edit


def one(kind):
    return next(each["ticket"] for each in tickets(30) if intent_of(each["body"]) == kind)


@pytest.mark.filterwarnings("ignore:.*workbook|.*control")
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_five_cells_are_corrected_and_the_rest_keep_their_evidence(
    coordinator, provider, first, edited, suffix
):
    run, late = first(), one("late delivery")
    changes = {
        late: {"intent": "Refund", "size": "1200"},
        "T20": {"urgent": "TRUE", "says": "", "tags": "c; d", "spent": 99},
    }
    provider.calls.clear()
    report = coordinator.ask_sync(run.run, GOAL, corrections=edited(run.run, changes, suffix))

    assert report.corrections == [
        Correction(late, "intent", "late delivery", "refund"),
        Correction(late, "size", int(late[1:]), 1200),
        Correction("T20", "urgent", False, True),
        Correction("T20", "says", "007", None),
        Correction("T20", "tags", ["a", "b"], ["c", "d"]),
    ]
    assert report.warnings[-1].endswith("edits to these are ignored: spent")
    expected = Counter(counted(run, "intent")) + Counter(refund=1) - Counter(["late delivery"])
    assert counted(report, "intent") == expected
    assert {each.title for each in report.sections} == set(expected)
    assert not any(map(records, provider.calls))
    (refunds,) = (each.prompt for each in provider.calls if "intent: refund\n" in each.prompt)
    assert "size: 1200 (corrected by a person)" in refunds
    row = next(each for each in report.rows() if each["id"] == late)
    assert (row["intent_evidence"], row["urgent_evidence"]) == ("corrected", "quoted")
    assert row["urgent_quote"].endswith("late delivery") and report.citations
    assert coordinator.ask_sync(report.run, "And?").corrections == report.corrections
    assert coordinator.report(run.run).counts == run.counts


def test_filters_are_applied_again(coordinator, first, edited):
    stages = [Keep("A complaint?"), Extract({"properties": COLUMNS}), Where("size>=1"), Count()]
    run = first(*stages)
    kept = [row["id"] for row in run.rows() if row["status"] == "trusted"]
    changes = {kept[0]: {"keep": "no"}, kept[1]: {"size": 0}, one("praise"): {"keep": "yes"}}
    path = edited(run.run, changes)
    report = coordinator.ask_sync(run.run, GOAL, corrections=path, answer=False)
    rows = {row["id"]: (row["status"], row["filtered_by"]) for row in report.rows()}
    assert [rows[each] for each in changes] == [
        ("filtered", "keep"),
        ("filtered", "where"),
        ("unfinished", None),
    ]
    assert report.status == "partial" and "seen 1 row" in report.coverage.not_checked[0].why

    path = edited(report.run, {one("praise"): {"intent": "refund", "size": 3}})
    by_hand = coordinator.ask_sync(report.run, GOAL, corrections=path, answer=False)
    assert (by_hand.status, by_hand.stages[-1].rows_out) == ("complete", len(kept) - 1)
    assert not by_hand.coverage.not_checked


def test_a_later_stage_works_on_the_corrected_screening(coordinator, first, edited):
    run, back = first(Keep("A complaint?"), Count()), one("praise")
    path = edited(run.run, {back: {"keep": "yes"}})
    options = {"fields": {"properties": COLUMNS}, "answer": False}
    report = coordinator.run_sync(GOAL, from_run=run.run, corrections=path, **options)
    assert counted(report, "intent")["praise"] == 1
    assert report.corrections == [Correction(back, "keep", "no", "yes")]
    assert next(r for r in report.rows() if r["id"] == back)["keep_evidence"] == "corrected"


def test_the_fields_of_a_run_over_files_are_corrected(coordinator, provider, notes, edited):
    said = '- It is.\n  > {}\nFIELDS {{"intent": "refund"}}'
    found = re.compile("<document.*\n(In meeting.*?control.)")
    provider.script = lambda c: (quote := found.search(c.prompt)) and said.format(quote[1])
    run = coordinator.run_sync(GOAL, documents=notes(3), fields={"properties": COLUMNS})
    path = edited(run.run, {"note-001.txt": {"intent": "praise"}})
    report = coordinator.ask_sync(run.run, GOAL, corrections=path)
    assert (report.status, counted(report, "intent")) == ("complete", {"refund": 2, "praise": 1})
    assert {each.source for each in report.citations} == set(notes(3))
    assert "| praise | 1 |" in provider.calls[-1].prompt


def test_an_items_cell_is_corrected(coordinator, provider, edited):
    lines = {"type": "array", "items": {"properties": {"size": {"type": "integer"}}}}
    provider.script = knowing(lambda text, call: {"items": [{"size": 1}, {"size": 2}]})
    run = coordinator.run_sync(
        GOAL, documents=tickets(2), stages=[Extract(lines), Count()], **TABLE
    )
    path = edited(run.run, {"T1/2": {"size": 10}})
    report = coordinator.ask_sync(run.run, GOAL, corrections=path)
    assert report.counts[0].groups[0].sums == {"size": 14}
    assert '<result name="T1/2">\n- size: 10 (corrected' in provider.calls[-1].prompt


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"T1": {"id": "T99"}}, "row 3: no row has the id 'T99'"),
        ({"T1": {"id": "T2"}}, "row 5: row 3 has the same id"),
        ({"T1": {"id": ""}}, "row 3: it has no id"),
        ({"T1": {"intent": "theft"}}, "row 3, intent: 'theft' is not one of"),
        (
            {"T1": {"size": "many"}, "T2": {"size": "-1"}},
            "not of type 'integer'.*less than the min",
        ),
        ({"T1": {"urgent": "maybe"}}, "not of type 'boolean'"),
        ({"T1": {"spent": 9}}, "change nothing; only these columns"),
    ],
)
def test_unknown_ids_and_invalid_values_are_refused(
    coordinator, provider, first, edited, changes, message
):
    run = first(Extract({"properties": COLUMNS}), Count())
    with pytest.raises(InputError, match=message):
        coordinator.ask_sync(run.run, GOAL, corrections=edited(run.run, changes))
    assert provider.requests == run.cost.calls


def test_corrections_need_a_run_and_a_file(coordinator, first):
    with pytest.raises(InputError, match="rows of one run"):
        coordinator.run_sync(GOAL, documents=tickets(2), corrections="rows.csv")
    with pytest.raises(InputError, match=r"missing\.csv"):
        coordinator.ask_sync(first().run, GOAL, corrections="missing.csv")
