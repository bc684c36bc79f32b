"""Someone edits the exported table, and the counts and the answer follow."""

import csv
import json
import re
import subprocess
from collections import Counter

import openpyxl
import pytest

from fanout import Correction, InputError
from fanout.stages import Answer, Count, Extract, Keep, Map, Where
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
                read = csv.DictReader(file)
                read.fieldnames = [each.lstrip("'") for each in read.fieldnames]
                rows = [row | changes.get(row["id"], {}) for row in read]
            with path.open("w", newline="") as file:
                header = [re.sub("^=", "'=", each) for each in rows[0]]
                csv.writer(file, delimiter=";").writerows([header, *(r.values() for r in rows)])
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


RISKY = [*SAYS, "1e5", "3/4", "50%", "$1,200.50", "12:30", "(5)", "true", "1.10", "日本", "\ufffe"]
IN_UTF8 = "44,34,76"


@pytest.fixture
def risky(coordinator, provider):
    """A run whose ids, cells and one column's name are all that spreadsheets like to rewrite."""

    def cells(text, call):
        n = int(text.split()[-1])
        return {"says": RISKY[n], "=size": [0.1 + 0.2, 12345678901234567890, 2.0][n % 3]}

    provider.script = knowing(cells)
    table = [{"ticket": f"{n:04}", "body": f"Order {n}"} for n in range(len(RISKY))]
    fields = {"properties": {"says": {"type": "string"}, "=size": {"type": "number"}}}
    return coordinator.run_sync(GOAL, documents=table, fields=fields, answer=False, **TABLE)


@pytest.mark.service
@pytest.mark.filterwarnings("ignore:.*workbook")
@pytest.mark.parametrize("saved", ["xlsx", f"csv:Text - txt - csv (StarCalc):{IN_UTF8}"])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_only_the_edits_count_once_libreoffice_has_saved_the_file(
    coordinator, risky, edited, tmp_path, suffix, saved
):
    path = edited(risky.run, {"0002": {"says": "new"}, "0003": {"=size": 4}}, suffix)
    reading = ["--infilter=CSV:59,34,76,1,,1033,false,true"] * (suffix == ".csv")
    profile = f"-env:UserInstallation={(tmp_path.parent / 'soffice').as_uri()}"
    convert = ["--headless", *reading, "--convert-to", saved, "--outdir", tmp_path / "saved", path]
    subprocess.run(["soffice", profile, *convert], check=True, capture_output=True)
    (again,) = (tmp_path / "saved").iterdir()
    report = coordinator.ask_sync(risky.run, GOAL, corrections=again, answer=False)
    assert [(each.id, each.now) for each in report.corrections] == [("0002", "new"), ("0003", 4)]


def test_what_a_spreadsheet_rewrote_is_told_of_and_can_still_be_asked_for(
    coordinator, risky, edited, tmp_path
):
    (path := tmp_path / "saved.csv").write_text("ID,Says,'=size\n2,7,5\n5,1/2/2024,2\n")
    report = coordinator.ask_sync(risky.run, GOAL, corrections=path, answer=False)
    assert report.corrections == [Correction("0002", "=size", 2.0, 5)]
    assert "2 cells differed only" in report.warnings[-1] and "'007' as '7'" in report.warnings[-1]

    path = edited(risky.run, {"0002": {"says": "7"}}, ".jsonl")
    report = coordinator.ask_sync(risky.run, GOAL, corrections=path, answer=False)
    assert report.corrections == [Correction("0002", "says", "007", "7")]


def test_an_id_that_could_be_of_two_rows_is_refused(coordinator, provider, tmp_path):
    provider.script = knowing(cells)
    table = [{"ticket": id, "body": "Order 1: refund"} for id in ("1.1", "1.10")]
    stages = [Extract({"properties": COLUMNS}), Count()]
    run = coordinator.run_sync(GOAL, documents=table, stages=stages, **TABLE)
    (path := tmp_path / "saved.csv").write_text("id,says\n1.100,so\n")
    with pytest.raises(InputError, match=r"no row has the id '1\.100'"):
        coordinator.ask_sync(run.run, GOAL, corrections=path)


def test_a_file_from_before_a_resume_does_not_empty_what_was_filled_since(
    coordinator, provider, edited
):
    provider.script = knowing(lambda text, call: {"size": "?" if " 3 " in text else 1})
    stages = [Extract({"properties": {"size": COLUMNS["size"]}, "required": ["size"]}), Count()]
    run = coordinator.run_sync(GOAL, documents=tickets(5), stages=stages, **TABLE)
    path = edited(run.run, {"T0": {"size": ""}})
    provider.script = knowing(lambda text, call: {"size": 1})
    assert coordinator.resume_sync(run.run, retry_excluded=True).status == "complete"
    report = coordinator.ask_sync(run.run, GOAL, corrections=path, answer=False)
    assert report.corrections == [Correction("T0", "size", 1, None)]
    assert "1 empty cell took nothing out" in report.warnings[-1]


@pytest.mark.filterwarnings("ignore:.*more than Excel")
def test_a_cell_too_long_for_a_workbook_is_not_corrected_to_its_start(coordinator, edited):
    async def add(row, ctx):
        return {"long": "word " * 8000, "size": 1}

    run = coordinator.run_sync(GOAL, documents=tickets(2), stages=[Map(add), Count()], **TABLE)
    path = edited(run.run, {"T1": {"size": 2}}, ".xlsx")
    report = coordinator.ask_sync(run.run, GOAL, corrections=path, answer=False)
    assert report.corrections == [Correction("T1", "size", 1, 2)]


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
