"""A run that is asked to stop starts nothing more, and loses nothing that it has paid for."""

import asyncio
import signal
import subprocess
import sys
import threading

import anyio
import pytest
from pydantic import BaseModel

from fanout import Agent, Coordinator, FanoutError, Task, ToolContext, scripted, tool
from fanout.stages import Answer, Extract, Keep, Themes
from fanout.testing import Fault, Reply

GOAL = "What was decided?"


def tasks(count):
    return [Task(f"t{n}", f"Look into topic {n}.") for n in range(count)]


def stop_at(provider, coordinator, number, reply=None):
    provider.script = lambda call: (
        (coordinator.stop("r") and reply) if call.number == number else None
    )


def assert_resumes_for_nothing(provider, coordinator):
    report = coordinator.resume_sync("r")
    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert len({call.prompt for call in provider.calls}) == provider.requests


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_started_run_stops_when_its_calls_have_come_back(backend, provider, coordinator):
    go_on, seen = threading.Event(), []

    async def slow(call):
        await asyncio.to_thread(go_on.wait, 120)

    async def main():
        async with coordinator.start(GOAL, tasks=tasks(9), concurrency=3, run_id="r") as run:
            async for event in run:
                seen.append(event["event"])
                if seen.count("call_started") == 3:
                    run.stop()
                if event["event"] == "stopping":
                    assert (event["calls"], event["seconds"]) == (3, 60)
                    go_on.set()
        return await run.report()

    provider.script = slow
    report = anyio.run(main, backend=backend)
    assert (report.status, report.error, seen.count("stopping")) == ("interrupted", None, 1)
    assert (provider.requests, report.cost.total) == (3, provider.bill)
    assert_resumes_for_nothing(provider, coordinator)


def test_a_run_that_is_stopped_straight_away_spends_nothing(provider, coordinator):
    async def main():
        async with coordinator.start(GOAL, tasks=tasks(2)) as run:
            run.stop()
        return await run.report()

    assert (asyncio.run(main()).status, provider.requests) == ("interrupted", 0)


@pytest.mark.parametrize("number", [1, 2, 4, 6])
def test_no_call_leaves_after_the_request_in_any_stage(number, provider, coordinator):
    """The plan, its first and last task, and the first draft of a merge that is then criticised."""
    stop_at(provider, coordinator, number)
    job = (
        {"strategy": "plan-then-execute"}
        if number < 6
        else {"strategy": "reflect", "tasks": tasks(5)}
    )
    report = coordinator.run_sync(GOAL, concurrency=1, run_id="r", **job)

    assert (report.status, provider.requests) == ("interrupted", number)
    assert not coordinator.stop("r")
    assert_resumes_for_nothing(provider, coordinator)


def test_a_request_during_the_last_call_leaves_the_run_complete(provider, coordinator):
    stop_at(provider, coordinator, 3)
    assert coordinator.run_sync(GOAL, tasks=tasks(2), run_id="r").status == "complete"


def test_a_planner_that_is_stopped_before_its_repair_gives_no_estimate(provider, coordinator):
    stop_at(provider, coordinator, 1, Reply("No plan."))
    with pytest.raises(FanoutError, match="stopped while planning"):
        coordinator.plan_sync(GOAL, strategy="plan-then-execute", call_planner=True, run_id="r")


def test_a_wait_to_retry_is_not_waited_out_and_excludes_nobody(provider, coordinator):
    stop_at(provider, coordinator, 1, Fault(429, headers={"retry-after": "250"}))
    report = coordinator.run_sync(GOAL, tasks=tasks(1), run_id="r")
    assert (report.status, report.excluded, report.cost.total) == ("interrupted", [], 0)


def test_a_call_that_outlasts_the_wait_is_booked_as_uncertain(provider, coordinator, monkeypatch):
    monkeypatch.setattr("fanout.gate.gate.TO_STOP", 0.3)
    stop_at(provider, coordinator, 1, Fault.hang())
    report = coordinator.run_sync(GOAL, tasks=tasks(2), concurrency=1, run_id="r", timeout=600)

    assert (report.status, report.excluded, provider.requests) == ("interrupted", [], 1)
    assert report.cost.total == report.cost.uncertain > provider.bill


def test_code_that_waits_for_something_else_does_not_hold_the_stop_up(coordinator, monkeypatch):
    async def worker(task, ctx):
        coordinator.stop("r")
        await asyncio.Event().wait()

    monkeypatch.setattr("fanout.gate.gate.TO_STOP", 10**6)
    report = coordinator.run_sync(GOAL, tasks=tasks(1), worker=worker, run_id="r")
    assert (report.status, report.excluded) == ("interrupted", [])


def test_an_action_under_way_finishes_and_nobody_is_asked_about_the_next(coordinator):
    sent, asked = [], []

    @tool(effect="irreversible")
    async def send(parcel: int) -> str:
        """Send a parcel."""
        if parcel == 1:
            coordinator.stop("r")
            await asyncio.sleep(1.5)
        sent.append(parcel)
        return "sent"

    policy = scripted(("send", {"parcel": 1}), ("send", {"parcel": 2}), "Done.")
    code = {"tools": [send], "policy": policy, "approve": lambda call: not asked.append(call)}
    report = coordinator.run_sync(GOAL, tasks=tasks(1), run_id="r", **code)
    assert (report.status, sent, len(asked)) == ("interrupted", [1], 1)
    assert "in_doubt" not in [each.state for each in report.pending]
    assert (coordinator.resume_sync("r", **code).status, sent) == ("complete", [1, 2])


class Rota(BaseModel):
    names: list[str] = []


def test_a_participant_that_has_not_started_keeps_its_turn(coordinator):
    stops = [True]

    @tool(effect="read")
    async def sign(call: ToolContext) -> str:
        """Put your name on the rota."""
        if stops and stops.pop():
            coordinator.stop("r")
            await asyncio.sleep(0.5)
        await call.state.wait_turn()
        return call.state.propose(lambda rota: rota.names.append(call.task))

    code = {"tools": [sign], "policy": scripted(("sign", {}), "Signed."), "state": Rota()}
    job = {"tasks": tasks(2), "participants": ["t1", "t0"], "concurrency": 1, "run_id": "r"}
    assert coordinator.run_sync(GOAL, **job, **code).status == "interrupted"
    assert coordinator.resume_sync("r", **code).state == {"names": ["t1", "t0"]}


SCRIPT = """
import sys
from fanout import Coordinator, Model, Task
model = Model("test", base_url=sys.argv[1], price="1,2", context_window=32_000)
try:
    Coordinator(model, budget="1", concurrency=1, run_id="r").run_sync(
        "What?",
        tasks=[Task("a", "This."), Task("b", "That.")],
        on_event=lambda event: print(event["event"], flush=True),
    )
except KeyboardInterrupt:
    sys.exit(7)
"""


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 7), (signal.SIGTERM, -signal.SIGTERM)]
)
def test_a_signal_takes_its_usual_effect_on_a_script_once_the_run_has_stopped(
    number, status, provider, coordinator
):
    def interrupt(call):
        process.send_signal(number)
        assert "stopping\n" in iter(process.stdout.readline, "")

    provider.script = interrupt
    words = [sys.executable, "-c", SCRIPT, provider.url]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        assert process.wait(120) == status
    provider.script = None
    assert (coordinator.report("r").status, provider.requests) == ("interrupted", 1)
    assert_resumes_for_nothing(provider, coordinator)


WITH_A_CHILD = """
import os, signal, subprocess, sys
from fanout import Agent, scripted, tool

@tool(effect=sys.argv[1])
def build() -> None:
    "Run a program, during which Ctrl-C reaches the whole group, as it does in a terminal."
    subprocess.run(["sh", "-c", "trap '' INT; kill -INT 0; sleep 0.5; exit 130"], check=True)

Agent(policy=scripted(("build", {}), "Done."), tools=[build]).run_sync("Go.", run_id="r")
"""


@pytest.mark.parametrize(("effect", "status"), [("read", "complete"), ("write", "waiting")])
def test_a_tool_whose_program_met_the_same_ctrl_c_has_not_failed(effect, status):
    @tool(effect=effect)
    def build() -> None:
        """Run a program."""

    words = [sys.executable, "-c", WITH_A_CHILD, effect]
    ended = subprocess.run(words, start_new_session=True, capture_output=True, timeout=120)
    assert ended.returncode == -signal.SIGINT
    agent = Agent(policy=scripted(("build", {}), "Done."), tools=[build])
    report = agent.resume_sync("r", accept_changes=True)
    assert report.status == status
    assert not any("raised" in gap.why for gap in report.coverage.not_checked)


def test_a_programs_own_signal_handlers_are_left_alone(provider):
    def mine(number, frame):
        pass

    async def worker(task, ctx):
        seen.append(signal.getsignal(signal.SIGTERM))
        return "Done."

    seen, usual = [], signal.signal(signal.SIGTERM, mine)
    try:
        Coordinator().run_sync(GOAL, tasks=tasks(1), worker=worker)
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert (seen, signal.getsignal(signal.SIGINT)) == ([mine], signal.default_int_handler)


def tickets(count):
    return [{"body": f"Ticket {n}: the parcel came late and broken."} for n in range(count)]


FIELDS = {"properties": {"days": {"type": "integer"}}}
JOBS = {
    "a pipeline": lambda notes: {
        "documents": tickets(12),
        "pack": 4,
        "stages": [Keep("A complaint?"), Extract(FIELDS), Themes("What went wrong?"), Answer()],
    },
    "rows alone": lambda notes: {
        "documents": tickets(12),
        "pack": 4,
        "stages": [Extract(FIELDS)],
    },
    "sections": lambda notes: {"documents": notes(3), "words": 1500},
    "two questions": lambda notes: {"documents": notes(2), "also": ["Why?"]},
}


@pytest.mark.parametrize("job", JOBS)
def test_a_run_that_is_stopped_at_every_call_makes_the_same_calls(
    job, provider, coordinator, notes
):
    options = JOBS[job](notes) | {"concurrency": 1}
    whole = coordinator.run_sync(GOAL, **options)
    prompts = sorted(call.prompt for call in provider.calls)
    provider.calls.clear()

    provider.script = lambda call: coordinator.stop("r") and None
    for _ in range(len(prompts) + 1):
        sent = provider.requests
        report = coordinator.run_sync(GOAL, run_id="r", **options)
        assert provider.requests <= sent + 1
        if report.status != "interrupted":
            break
    assert (report.status, report.warnings) == (whole.status, whole.warnings)
    assert (report.answer, report.cost.total) == (whole.answer, whole.cost.total)
    assert sorted(call.prompt for call in provider.calls) == prompts
