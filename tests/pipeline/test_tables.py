"""Pipelines from a shell: tables in, and rows, counts and plans out."""

import csv
import json
import shlex

import openpyxl
import pytest

from tests.pipeline.labeller import SCHEMA, by_intent, knowing, tickets


@pytest.fixture
def run(fanout, provider, tmp_path):
    provider.script = knowing(by_intent)
    with (tmp_path / "tickets.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["ticket", "body", "spent"], delimiter=";")
        writer.writeheader()
        writer.writerows([*tickets(199), {"ticket": "=1+1", "body": "Two\nlines: refund"}])
    (tmp_path / "fields.json").write_text(json.dumps(SCHEMA))
    model = ["--model", "test", "--base-url", provider.url, "--price", "1,2"]
    model += ["--context-window", "32000"]
    return lambda *flags, verb="run": fanout(verb, "What should we fix?", *flags, *model)


def test_a_short_run_prints_its_intervals_and_the_command_that_finishes_it(run, fanout, tmp_path):
    flags = ["tickets.csv", "--text-column", "body", "--id-column", "ticket", "--no-answer"]
    flags += ["--keep", "A complaint?", "--fields", "fields.json", "--by", "intent"]
    plan = run(*flags, verb="plan").stdout
    assert "every row is taken to be kept" in plan and "200 rows" in plan
    short = run(*flags, "--budget", "0.012")
    assert short.returncode == 3, short.stderr
    assert "in all 200" in short.stdout and "sampling alone" in short.stdout
    assert "not checked" in short.stderr and "\nextract: " in short.stderr
    assert " rows not checked, " in short.stderr
    assert "--add-budget" in fanout("resume", "r1", "--budget", "1").stderr
    assert "--add-budget" in run(*flags, "--budget", "1", "--run-id", "r1").stderr
    [finish] = [line for line in short.stderr.splitlines() if line.startswith("To finish it")]
    whole = fanout(*shlex.split(finish.partition(": ")[2])[1:])
    assert whole.returncode == 0 and "from all 200 rows" in whole.stdout

    for name in ("rows.csv", "rows.jsonl", "rows.xlsx"):
        assert fanout("show", "r1", "--rows", name).returncode == 0
    with (tmp_path / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *lines = csv.reader(file)
    assert header[:12] == [
        *("file", "status", "reason", "note", "keep", "keep_why", "intent"),
        *("disagreements", "findings", "cost", "id", "filtered_by"),
    ]
    assert (len(lines), lines[-1][10]) == (200, "'=1+1")
    last = json.loads((tmp_path / "rows.jsonl").read_text().splitlines()[-1])
    assert (last["intent"], last["intent_place"]) == ("refund", "row 201")
    book = openpyxl.load_workbook(tmp_path / "rows.xlsx")
    assert book.sheetnames == ["rows", "counts"]
    assert (book["rows"]["K201"].value, book["rows"]["K201"].data_type) == ("=1+1", "s")


def test_stages_come_from_toml_with_their_files_beside_it(run, tmp_path, provider):
    (tmp_path / "job").mkdir()
    (tmp_path / "job" / "columns.json").write_text(json.dumps(SCHEMA))
    (toml := tmp_path / "job" / "stages.toml").write_text(
        '[[stage]]\nkind = "keep"\nquestion = "A complaint?"\n'
        'model = {name = "small", price = "1,2", context_window = 8000}\n'
        '[[stage]]\nkind = "extract"\nname = "label"\nfields = "columns.json"\n'
        '[[stage]]\nkind = "count"\nby = "intent"\n'
    )
    flags = ["tickets.csv", "--text-column", "body", "--stages", toml, "--budget", "1"]
    report = json.loads(run(*flags, "--json", "--run-id", "nightly").stdout)
    assert [each["name"] for each in report["stages"]] == ["keep", "label", "count"]
    assert {each["model"] for each in report["tasks"]} == {"small", "test"}
    calls = provider.requests
    assert (run(*flags, "--run-id", "nightly").returncode, provider.requests) == (0, calls)
    toml.write_text(toml.read_text().replace("question", "questoin"))
    refused = run(*flags)
    assert refused.returncode == 2 and "did you mean question?" in refused.stderr


def test_per_record_on_a_table_reads_its_records_in_packs(run, provider):
    provider.script = None
    report = json.loads(run("tickets.csv", "--per-record", "--budget", "1", "--json").stdout)
    assert (report["status"], len(report["tasks"])) == ("complete", 200)
    assert report["cost"]["calls"] < 10
    assert report["citations"][0]["source"].startswith("tickets.csv#")


def test_the_built_in_model_reads_records_too(run, fanout):
    done = fanout("run", "Which order wants a refund?", "tickets.csv", "--text-column", "body")
    assert done.returncode == 0 and "refund" in done.stdout


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["tickets.csv", "--by", "spent"], "give --per-record"),
        (["tickets.csv", "--text-column", "bodyy"], "--text-column: there is no column 'bodyy'"),
        (["tickets.csv", "--themes", "About?"], "all of tickets.csv is one row"),
        (["tickets.csv", "--fields", "kind,size"], "--fields takes a file, not names"),
        (["empty.csv", "--per-record"], "no records"),
        (["--keep", "A complaint?"], "a pipeline needs rows"),
    ],
)
def test_input_that_cannot_work_says_why(run, tmp_path, provider, flags, said):
    (tmp_path / "empty.csv").write_text("ticket,body\n")
    refused = run(*flags, "--budget", "1")
    assert (refused.returncode, provider.requests) == (2, 0)
    assert said in refused.stderr


def test_a_record_or_a_table_that_cannot_be_read_costs_only_itself(run, tmp_path):
    (tmp_path / "more.jsonl").write_text('{"body": "It is: refund"}\n{"body": broken\n')
    (tmp_path / "broken.xlsx").write_bytes(b"PK nonsense")
    flags = ["more.jsonl", "broken.xlsx", "--text-column", "body", "--fields", "fields.json"]
    report = json.loads(run(*flags, "--no-answer", "--budget", "1", "--json").stdout)
    assert (report["status"], sorted(report["excluded"])) == (
        "partial",
        ["broken.xlsx", "more.jsonl#2"],
    )
    assert report["counts"][0]["groups"][0]["count"] == 1
