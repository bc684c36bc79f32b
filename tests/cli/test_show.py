import json

import pytest

from fanout.cli import main
from tests.views.runs import read_csv, read_lines


@pytest.fixture
def report(coordinator, notes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    documents = notes(2) | {"empty.txt": ""}
    return coordinator.run_sync("What?", documents=documents, run_id="r1")


def test_a_stored_run_is_printed_again_without_a_call(report, provider, capsys):
    assert main(["show", "r1"]) == 0
    printed = capsys.readouterr()
    assert report.answer in printed.out
    assert "empty.txt" in printed.out
    assert "coordination" in printed.err
    assert main(["show", "r1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == report.to_json()
    assert provider.requests == report.cost.calls


def test_several_exports_are_written_at_once(report, tmp_path, capsys):
    assert main(["show", "r1", "--html", "a.html", "--rows", "a.JSONL", "--csv", "a.csv"]) == 0
    assert capsys.readouterr() == ("", "wrote a.html, a.JSONL, a.csv\n")
    assert (tmp_path / "a.html").read_text("utf-8").startswith("<!doctype html>")
    assert len(read_lines(tmp_path / "a.JSONL")) == 3
    assert len(read_csv(tmp_path / "a.csv")) == report.cost.calls


def test_an_export_can_be_piped(report, fanout):
    done = fanout("show", "r1", "--rows", "/dev/stdout", encoding="utf-8-sig")
    assert done.stdout.startswith("file,status,")


def test_a_mistake_is_one_line_and_writes_nothing(report, journal, tmp_path, capsys):
    mistakes = {
        "no run 'r2'": ["r2", "--html", "a.html"],
        "end a.ods in .csv, .jsonl or .xlsx": ["r1", "--rows", "a.ods"],
        "give one of them": ["r1", "--json", "--csv", "a.csv"],
        "missing/a.html cannot be written": ["r1", "--html", "missing/a.html"],
        ". cannot be written": ["r1", "--html", "."],
        "is a journal": ["r1", "--csv", str(journal)],
    }
    for cause, arguments in mistakes.items():
        assert main(["show", *arguments]) == 2
        (error,) = capsys.readouterr().err.splitlines()
        assert cause in error
    assert [path.name for path in tmp_path.iterdir()] == ["journal"]


def test_a_dash_is_standard_output(coordinator, notes, fanout, tmp_path):
    run = coordinator.run_sync("What was agreed?", documents=notes(2)).run
    shown = fanout("show", run, "--csv", "-")
    assert "note-001.txt" in shown.stdout
    assert not (tmp_path / "-").exists()


def test_two_exports_cannot_share_a_file(report, tmp_path, capsys):
    assert main(["show", "r1", "--html", "same.csv", "--csv", "./same.csv"]) == 2
    assert "--html and --csv would both write" in capsys.readouterr().err
    assert not (tmp_path / "same.csv").exists()
