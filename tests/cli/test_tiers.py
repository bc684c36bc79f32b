"""Tiers and second models from a shell."""

import json
import os
import shlex
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

from fanout import Coordinator, Task
from fanout.models.batches.client import Batches
from fanout.testing import Fault

GOAL = "What was decided?"


@pytest.fixture
def job(model_flags, notes_folder):
    return [GOAL, notes_folder(4), *model_flags, "--budget", "1"]


@pytest.mark.parametrize("tier", ["flex", "batch"])
def test_the_workers_cost_half(tier, invoke, job, provider):
    live, half = (
        json.loads(invoke("run", *job, *more, "--json").out)["cost"]
        for more in ([], ["--tier", tier])
    )
    assert Decimal(half["work"]) * 2 == Decimal(live["work"])
    assert Decimal(half["total"]) + Decimal(live["total"]) == provider.bill


def test_the_plan_compares_the_ways(invoke, job):
    second = ["--escalation-model", "strong", "--escalation-price", "10,20"]
    out = invoke("plan", *job, "--tier", "batch", *second).out
    for words in ("live", "--tier flex", "--tier batch", "escalated to strong", "1 wave of"):
        assert words in out


def test_a_batch_from_submission_to_answer(invoke, job, provider):
    provider.hold_batches = True
    out = invoke("run", *job, "--tier", "batch", "--no-wait")
    assert out.status == 5 and "r1 submitted" in out.err and "fanout resume r1" in out.err
    assert invoke("resume", "r1", "--no-wait").status == 5
    assert invoke("delete", "r1").status == 2
    assert "Deleted 0 runs" in invoke("delete", "--before", "2999-01-01").err

    provider.batches[0].advance(1)
    stopped = invoke("stop", "r1")
    assert stopped.status == 0 and f"Spent ${provider.bill.normalize():f}" in stopped.err
    provider.hold_batches = False
    assert invoke("resume", "r1").status == 0
    assert [len(batch.lines) for batch in provider.batches] == [4, 3]


@pytest.mark.parametrize("operation", ["upload", "create", "poll", "results", "delete"])
@pytest.mark.parametrize("name", ["test", "anthropic:test"])
def test_a_process_that_is_killed_at_any_request_repeats_no_line(
    name, operation, invoke, job, provider
):
    if (name, operation) == ("anthropic:test", "upload"):
        operation = "list"
    words = [sys.executable, "-m", "fanout", "run", *job, "--model", name, "--tier", "batch"]

    def kill(asked):
        if asked != operation:
            return None
        os.kill(process.pid, signal.SIGKILL)
        return Fault.drop()

    provider.batch_script = kill
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        assert process.wait() == -signal.SIGKILL
    provider.batch_script = None

    shown = json.loads(invoke("show", "r1", "--json").out)
    assert shown["cost"]["uncertain"] in ("0", "0.00")
    assert (shown["status"] == "interrupted") is (operation in ("upload", "list"))
    report = json.loads(invoke("resume", "r1", "--json").out)
    assert (report["status"], Decimal(report["cost"]["total"])) == ("complete", provider.bill)
    assert sorted(provider.submitted.values()) == [1] * 4


def test_a_signal_leaves_the_batch_running(job, provider, invoke):
    def interrupt(asked):
        if asked == "poll":
            provider.batch_script = None
            process.terminate()

    provider.hold_batches, provider.batch_script = True, interrupt
    words = [sys.executable, "-m", "fanout", "run", *job, "--tier", "batch"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        said = process.communicate()[1]
    assert (process.returncode, provider.batches[0].state) == (130, "running")
    assert "batch b1, of 4 calls" in said and "to cancel what is out: fanout stop r1" in said


@pytest.mark.parametrize("answer", ["--happened", "--not-happened"])
@pytest.mark.parametrize("verb", ["resume", "stop"])
def test_the_commands_printed_for_a_batch_in_doubt_can_be_pasted(
    verb, answer, invoke, job, provider, monkeypatch
):
    def paste(said, words):
        [shown] = [each for each in said.splitlines() if words in each]
        return invoke(*shlex.split(shown[shown.index("fanout ") :])[1:])

    monkeypatch.setattr(Batches, "grace", 0)
    provider.batch_script = lambda asked: Fault.drop(billed=False) if asked == "create" else None
    invoke("run", *job, "--model", "anthropic:test", "--tier", "batch", "--no-wait")
    provider.batch_script = None
    doubt = invoke(verb, "r1")
    assert (doubt.status, provider.batches) == (4 if verb == "resume" else 0, [])

    resolved = paste(doubt.err, answer)
    assert (resolved.status, paste(resolved.err, "fanout resume").status) == (0, 0)
    assert sorted(provider.submitted.values()) == [1] * 4


def test_stop_offers_no_command_for_a_run_that_only_its_program_can_resume(
    invoke, provider, model_for
):
    async def worker(task, ctx):
        return await ctx.ask("Well?")

    provider.hold_batches = True
    coordinator = Coordinator(model_for(provider), budget="1", tier="batch", wait=False)
    coordinator.run_sync(GOAL, tasks=[Task("a", "A")], worker=worker)
    said = invoke("stop", "r1").err
    assert "call resume('r1') in the program that started it" in said
    assert "fanout resume" not in said


def test_a_fallback_has_the_workers_address_and_not_their_price(invoke, job, provider):
    provider.script = lambda call: Fault(503) if call.model == "test" else None
    refused = invoke("run", *job, "--fallback-model", "spare")
    assert refused.status == 2 and "--fallback-price" in refused.err
    second = ["--fallback-model", "spare", "--fallback-price", "1,2", "--retries", "0"]
    report = json.loads(invoke("run", *job, *second, "--json").out)
    assert (report["status"], {task["model"] for task in report["tasks"]}) == (
        "complete",
        {"spare"},
    )
