"""The next step is the same everywhere, and running it as it is printed does what it says."""

import json
import re
import shlex
import threading
from pathlib import Path

import lxml.html
import pytest

from fanout import Coordinator, Task
from fanout.journal import Journal
from fanout.testing import Fault, Reply
from merge import Reason
from tests.cli.test_approvals import DIES_AFTER_PAYING
from tests.views.runs import by_document, document_of

JOURNAL = ("--journal", "it's here.db")
TOOLS = '''
from fanout import tool

@tool(effect="read")
def look(n: int) -> str:
    """Look."""
    return "seen"
'''


@pytest.fixture
def run(invoke, model_flags):
    """Starts run r, in a journal that only its flag finds."""

    def start(*words, budget="1"):
        job = ["run", "What?", *words, *model_flags, "--budget", budget, "--run-id", "r"]
        return invoke(*job, *JOURNAL)

    return start


@pytest.fixture
def steps(invoke):
    """The next steps of run r, once the terminal and the page are seen to show just those."""

    def read():
        listed = json.loads(invoke("show", "r", "--json", *JOURNAL).out)["next_steps"]
        told = invoke("show", "r", *JOURNAL).err
        invoke("show", "r", "--html", "r.html", *JOURNAL)
        page = lxml.html.fromstring(Path("r.html").read_bytes())
        commands = [command for step in listed for command in step["commands"]]
        assert [each.text for each in page.find_class("command")] == commands
        assert re.findall(r"(?<!`)fanout (?!show r --(?:dropped|rows)).*", told) == commands
        assert all(step["text"] in told and step["text"] in page.text_content() for step in listed)
        return listed

    return read


@pytest.fixture
def paste(invoke, tmp_path, monkeypatch):
    """Runs one of a step's commands, from another folder."""

    def run(step, choice=0):
        (tmp_path / "elsewhere").mkdir(exist_ok=True)
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path / "elsewhere")
            return invoke(*shlex.split(step["commands"][choice])[1:])

    return run


def reasons(invoke):
    tasks = json.loads(invoke("show", "r", "--json", *JOURNAL).out)["tasks"]
    return {task["reason"] for task in tasks} - {None}


BAD_REPLIES = {
    Reason.FAILED: Fault(400, {"error": {"message": "No such thing."}}),
    Reason.EMPTY: "",
    Reason.REFUSED: Reply(refusal="No."),
    Reason.UNGROUNDED: "- Made up.\n  > these words are not in there",
}


@pytest.mark.parametrize("reason", BAD_REPLIES)
def test_a_bad_reply_is_retried(invoke, provider, notes_folder, run, steps, paste, reason):
    provider.script = by_document({"note-001.txt": BAD_REPLIES[reason]})
    assert run(notes_folder(2)).status == 3
    assert reasons(invoke) == {reason}
    provider.script = None
    assert paste(steps()[-1]).status == 0
    assert steps() == []


def test_wrong_fields_are_retried(invoke, provider, notes_folder, run, steps, paste):
    Path("f.json").write_text('{"properties": {"n": {"type": "integer"}}, "required": ["n"]}')
    said = "- Agreed.\n  > the team agreed on point 1 about the remote control\nFIELDS "
    provider.script = by_document({"note-000.txt": said + '{"n": "many"}'})
    run(notes_folder(1), "--fields", "f.json")
    assert reasons(invoke) == {Reason.CHECK_FAILED}
    provider.script = by_document({"note-000.txt": said + '{"n": 1}'})
    assert paste(steps()[-1]).status == 0


@pytest.mark.parametrize("reason", [Reason.STEP_CAP, Reason.REPEATING])
def test_a_worker_that_did_not_end_is_retried_with_what_it_blocked(
    invoke, provider, run, steps, paste, reason
):
    Path("tools.py").write_text(TOOLS)
    plan = [{"id": "a", "what": "do a"}, {"id": "b", "what": "do b", "depends_on": ["a"]}]
    Path("plan.json").write_text(json.dumps(plan))
    differs = reason == Reason.STEP_CAP
    provider.script = lambda call: Reply(tools=[("look", {"n": call.number * differs})])
    assert run("--plan", "plan.json", "--tools", "tools.py").status == 1
    assert reasons(invoke) == {reason, Reason.BLOCKED}
    *advice, resume = steps()
    assert ["--max-steps" in step["text"] for step in advice] == [True] * differs
    provider.script = "Done."
    assert paste(resume).status == 0


def test_a_cut_reply_gets_a_larger_cap(invoke, provider, run, steps, paste):
    Path("plan.json").write_text(json.dumps([{"id": id, "what": f"do {id}"} for id in "ab"]))
    needs_700 = Reply("Done.", reasoning_tokens=700)
    provider.script = lambda call: needs_700 if "do a" in call.prompt else "Fine."
    run("--plan", "plan.json", "--max-output-tokens", "500")
    assert reasons(invoke) == {Reason.TRUNCATED}
    assert paste(steps()[-1]).status == 0


def test_a_short_budget_is_topped_up(invoke, notes_folder, run, steps, paste):
    assert run(notes_folder(40), budget="0.012").status == 3
    assert reasons(invoke) == {Reason.UNFUNDED}
    assert paste(steps()[-1]).status == 0


def test_a_share_that_ran_out_is_topped_up(invoke, provider, run, steps, paste):
    Path("tools.py").write_text(TOOLS)
    provider.script = lambda call: (
        Reply("Thinking. " * 300, tools=[("look", {"n": len(call.observations)})])
        if call.tools and len(call.observations) < 6
        else "Done."
    )
    ended = run(
        "--strategy", "none", "--tools", "tools.py", "--max-output-tokens", "1000", budget="0.025"
    )
    assert ended.status == 1, ended.err
    assert reasons(invoke) == {Reason.OVER_BUDGET}
    assert paste(steps()[-1]).status == 0


def test_a_call_that_timed_out_gets_longer(invoke, provider, notes_folder, run, steps, paste):
    ended = threading.Event()
    provider.script = lambda call: (
        ended.wait(60) and None if document_of(call) == "note-001.txt" else None
    )
    run(notes_folder(3), "--timeout", "2", "--retries", "0")
    ended.set()
    assert reasons(invoke) == {Reason.TIMED_OUT}
    (resume,) = steps()
    assert "--timeout 4" in resume["commands"][0]
    assert paste(resume).status == 0


def test_a_replaced_file_is_taken_in_and_nothing_else_is_read_again(
    invoke, provider, notes_folder, run, steps, paste
):
    folder = Path(notes_folder(3))
    (folder / "report.docx").write_bytes(b"PK\x03\x04 broken")
    assert run(folder, "--exclude", "note-002.txt", "--tag", "team=a").status == 3
    assert reasons(invoke) == {Reason.UNREADABLE}
    mend, rerun = steps()
    assert "the file that could not be read" in mend["text"]
    assert provider.url not in rerun["commands"][0]

    (folder / "report.docx").rename(folder / "report.txt")
    (folder / "report.txt").write_text("The team agreed on a rubber case for the remote control.")
    before = len(provider.calls)
    ended = paste(rerun)
    assert ended.status == 0 and "3 of 3 tasks trusted, 2 reused" in ended.err
    assert [document_of(call) for call in provider.calls[before:]] == ["report.txt", None]


def test_a_sample_leads_to_the_whole_with_a_budget_for_it(notes_folder, run, steps, paste):
    assert run(notes_folder(60), "--sample", "2", budget="0.012").status == 0
    ended = paste(*steps())
    assert ended.status == 0 and "60 of 60 tasks trusted, 2 reused" in ended.err


def test_a_failed_run_goes_on_once_its_cause_is_mended(provider, notes_folder, run, steps, paste):
    provider.script = Fault(401, {"error": {"message": "Bad key."}})
    assert run(notes_folder(2)).status == 1
    provider.script = None
    mend, resume = steps()
    assert mend["kind"] == "check"
    assert paste(resume).status == 0


def test_a_failed_merge_is_tried_again(provider, notes_folder, run, steps, paste):
    provider.script = by_document({}, merge=Reply(refusal="No."))
    assert run(notes_folder(2)).status == 3
    provider.script = None
    assert paste(steps()[-1]).status == 0


def test_a_planned_run_is_carried_on(invoke, model_flags, steps, paste):
    job = ["plan", "What?", "--call-planner", *model_flags, "--budget", "1", "--run-id", "r"]
    assert invoke(*job, *JOURNAL).status == 0
    assert paste(*steps()).status == 0


def test_a_running_run_can_be_looked_at(notes_folder, run, steps, paste):
    run(notes_folder(1))
    with Journal(JOURNAL[1]) as journal, journal.claim("r"):
        journal.execute("UPDATE runs SET status = 'running'")
        assert "run r running" in paste(*steps()).err


@pytest.mark.parametrize(("happened", "refunds"), [(0, "A17"), (1, "A17A17")])
def test_an_approval_a_crash_and_a_doubt_each_lead_on(
    provider, run, steps, paste, fanout, monkeypatch, happened, refunds
):
    Path("tools.py").write_text(DIES_AFTER_PAYING.replace("refunds.csv", str(Path.cwd() / "paid")))
    refund = Reply(tools=[("issue_refund", {"order_id": "A17"})])
    provider.script = lambda call: refund if call.tools and not call.observations else "Done."
    assert run("--strategy", "none", "--tools", "tools.py").status == 4
    approved = paste(steps()[0])
    (resume,) = steps()
    assert approved.err.endswith(f"To carry on: {resume['commands'][0]}\n")
    with monkeypatch.context() as patch:
        patch.setenv("DIE", "1")
        assert fanout(*shlex.split(resume["commands"][0])[1:]).returncode == -9

    doubt, resume = steps()
    assert paste(doubt, happened).status == 0
    assert paste(resume).status == 0
    assert Path("paid").read_text() == refunds


def test_a_run_with_a_programs_own_code_gets_a_call_that_works():
    tries = []

    async def worker(task, context):
        tries.append(task)
        return "Done." if len(tries) > 1 else ""

    async def merge(results, context):
        return "Merged."

    coordinator = Coordinator(worker=worker, merge=merge)
    (step,) = coordinator.run_sync("What?", tasks=[Task("a", "Do it")]).next_steps
    assert step.commands == ()
    call = step.text[step.text.index("resume(") : step.text.index(")") + 1]
    assert eval(call, {"resume": coordinator.resume_sync}).status == "complete"


def test_files_that_a_program_gave_cannot_be_read_by_a_command(invoke, notes):
    report = Coordinator().run_sync("What?", documents=notes(1) | {"a.pdf": b"%PDF-1.4 broken"})
    assert report.next_steps[-1].text.endswith(f"run the job again, with reuse='{report.run}'.")
    refused = invoke("rerun", report.run)
    assert refused.status == 2 and f"--reuse {report.run}" in refused.err


def test_an_account_that_ran_out_is_raised(invoke, notes_folder, run, steps, paste):
    invoke("account", "team", "--budget", "0.012", "--per", "month", *JOURNAL)
    assert run(notes_folder(40), "--account", "team").status == 3
    raising, resume = steps()
    assert "Wait until it renews" in raising["text"]
    assert paste(raising).status == 0
    assert steps() == [resume]
    assert paste(resume).status == 0


@pytest.mark.parametrize(("words", "budget"), [(["--sample", "20"], "0.02"), ([], "0.01")])
def test_a_pipeline_is_taken_to_its_last_row(run, steps, paste, words, budget):
    Path("t.csv").write_text("body\n" + "".join(f"Parcel {n} came late.\n" for n in range(400)))
    stages = ["--text-column", "body", "--keep", "A complaint?", "--no-answer"]
    run("t.csv", *stages, *words, budget=budget)
    ended = paste(*steps())
    assert ended.status == 0 and "from all 400 rows" in ended.out


@pytest.mark.parametrize(("choice", "status"), [("resume", "complete"), ("stop", "interrupted")])
def test_a_batch_is_collected_or_cancelled(
    invoke, provider, notes_folder, run, steps, paste, choice, status
):
    provider.hold_batches = True
    assert run(notes_folder(2), "--tier", "batch", "--no-wait").status == 5
    (step,) = [each for each in steps() if f"fanout {choice}" in "".join(each["commands"])]
    if choice == "resume":
        provider.batches[0].finish()
    assert paste(step).status == 0
    assert json.loads(invoke("show", "r", "--json", *JOURNAL).out)["status"] == status


def test_a_stopped_run_is_carried_on(provider, notes_folder, run, steps, paste):
    stopper = Coordinator(journal=Path(JOURNAL[1]).resolve())

    def script(call):
        stopper.stop("r")
        return Fault(429)  # so the run cannot end before it has heard

    provider.script = script
    assert run(notes_folder(3), "--concurrency", "1").status == 130
    provider.script = None
    assert paste(*steps()).status == 0


def test_a_rerun_keeps_the_tier_and_the_fields(invoke, provider, notes_folder, run, steps, paste):
    Path("f.json").write_text('{"properties": {"n": {"type": "integer"}}}')
    run(notes_folder(4), "--fields", "f.json", "--tier", "flex", "--sample", "2")
    before = len(provider.calls)
    assert "4 of 4 tasks trusted, 2 reused" in paste(*steps()).err
    assert [call.tier for call in provider.calls[before:] if document_of(call)] == ["flex"] * 2


def thinking(about):
    """A model that is not known to reason, and takes 700 tokens to do so about this."""
    return lambda call: (
        Reply("Cut.", reasoning_tokens=700) if about(call) and call.max_output < 700 else None
    )


def test_a_cut_reply_that_then_ran_out_of_money_gets_both(
    invoke, provider, notes_folder, run, steps, paste
):
    provider.script = thinking(lambda call: document_of(call) == "note-001.txt")
    run(notes_folder(8), "--max-output-tokens", "500", budget="0.008")
    assert Reason.OVER_BUDGET in reasons(invoke) and Reason.TRUNCATED not in reasons(invoke)
    assert paste(steps()[-1]).status == 0


@pytest.mark.parametrize("cap", [("--max-output-tokens", "500"), ()])
def test_a_pack_is_given_the_larger_cap_too(provider, run, steps, paste, cap):
    Path("t.csv").write_text("body\nIt was late.\nIt was wrong.\n")
    provider.script = thinking(lambda call: "<record" in call.prompt)
    ran = run("t.csv", "--text-column", "body", "--keep", "A complaint?", "--no-answer", *cap)
    assert (ran.status == 0) == (not cap)
    assert not cap or paste(steps()[-1]).status == 0


def test_a_follow_up_of_a_partial_run_leads_to_that_run(invoke, provider, notes_folder, run, paste):
    provider.script = by_document({"note-001.txt": Reply(refusal="No.")})
    run(notes_folder(2))
    asked = invoke("ask", "r", "Why?", "--budget", "1", "--json", *JOURNAL)
    (step,) = json.loads(asked.out)["next_steps"]
    assert asked.status == 3 and "fanout resume r --retry-excluded" in paste(step).err
