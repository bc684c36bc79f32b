"""Building on a run from the shell."""

import json
import shlex
from pathlib import Path

GOAL = "What was agreed?"


def test_a_follow_up_needs_only_a_budget(invoke, model_flags, notes_folder, provider):
    invoke("run", GOAL, notes_folder(2), *model_flags, "--budget", "1", "--tag", "team=a")
    ended = invoke("ask", "r1", "Who came?", "--budget", "1", "--max-output-tokens", "300")
    assert ended.status == 0 and "Sources:" in ended.out
    assert "gathered for another question" in ended.err
    assert (provider.requests, provider.calls[-1].max_output) == (4, 300)
    _, tagged, total = map(str.split, invoke("spend", "--by", "team").out.splitlines())
    assert tagged == ["a", *total[1:]]


def test_its_command_reads_the_documents_for_the_new_question(
    invoke, model_flags, notes_folder, provider, monkeypatch, tmp_path
):
    job = [notes_folder(3), "--exclude", "*002*", "--coordinator-model", "writer"]
    invoke("run", GOAL, *job, "--also", "When?", *model_flags, "--budget", "1")
    provider.script = lambda call: "NOTHING RELEVANT"
    invoke("ask", "r1", "Who came?", "--budget", "0.1")
    ended = invoke("ask", "r2", "Who left?", "--budget", "0.1", "--json")
    (step,) = json.loads(ended.out)["next_steps"]
    assert step["commands"][0] in ended.err
    invoke("delete", "r1", "r2")
    monkeypatch.chdir(tmp_path / "notes")
    provider.script = None
    provider.calls.clear()

    assert invoke(*shlex.split(step["commands"][0])[1:]).status == 0

    assert [call.model for call in provider.calls] == ["test", "test", "writer"]
    assert all("<goal>\nWho left?\n" in call.prompt for call in provider.calls)


def test_a_long_answer_is_planned_written_and_taken_away(invoke, model_flags, notes_folder):
    Path("outline.md").write_text("Costs\n=====\n\nDesign\n======\n", encoding="utf-16")
    job = [GOAL, notes_folder(2), *model_flags, "--budget", "1", "--outline", "outline.md"]
    assert invoke("plan", *job).status == 0
    report = json.loads(invoke("run", *job, "--json").out)
    assert [each["title"] for each in report["sections"]] == ["Costs", "Design"]
    assert invoke("show", "r1", "--answer", "a.md").status == 0
    assert report["sections"][1]["text"] in Path("a.md").read_text()


def test_a_quiet_night_says_so(invoke, model_flags, notes_folder, provider):
    job = ["run", GOAL, notes_folder(2), *model_flags, "--budget", "1", "--changes-since", "last"]
    invoke(*job)
    ended = invoke(*job)
    assert (ended.status, ended.out) == (0, "Nothing has changed since run r1.\n")
    assert provider.requests == 3
