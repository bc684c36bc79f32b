"""An action in doubt never runs again without a person, whichever way the repeat comes."""

import asyncio
import contextlib
import json
import signal
import sys
from pathlib import Path

import pytest

from fanout import (
    Agent,
    Coordinator,
    InputError,
    JournalError,
    McpServer,
    Task,
    ToolContext,
    ToolError,
    Walk,
    runbook,
    scripted,
    tool,
)
from fanout.testing import Reply

A1 = ("pay", {"order": "A1"})
verdicts = pytest.mark.parametrize("happened", [True, False])
effects = pytest.mark.parametrize("effect", ["write", "irreversible"])


class Bank:
    """Its first payment goes through, and then `trouble` strikes: by default it never answers."""

    def __init__(self):
        self.payments = []
        self.keys = set()
        self.trouble = None
        self.reached = asyncio.Event()

    def tool(self, effect="write", **settings):
        @tool(effect=effect, **settings)
        async def pay(order: str, call: ToolContext[None]) -> str:
            """Pay for an order."""
            self.payments.append(order)
            self.keys.add(call.idempotency_key)
            if len(self.payments) > 1:
                return "paid"
            if self.trouble:
                raise self.trouble
            self.reached.set()
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.05)  # hanging up takes a moment

        return pay


@pytest.fixture
def bank():
    return Bank()


def yes(pending):
    return True


def paying(call):
    return " ".join(call.observations) or Reply(tools=[A1])


def waits(report, bank):
    """The one call that a person is asked about, with nothing repeated so far."""
    assert (report.status, bank.payments) == ("waiting", ["A1"])
    (pending,) = report.pending
    assert (pending.state, pending.tool, pending.arguments) == ("in_doubt", *A1)
    return pending.call


def settles(agent, report, bank, happened, **options):
    """It waits however often it is resumed. Then a person's word is followed, under one key."""
    waits(report, bank)
    call = waits(agent.resume_sync(report.run, retry_excluded=True, **options), bank)
    agent.resolve(report.run, call, happened=happened, note="receipt 77")
    report = agent.resume_sync(report.run, **options)
    assert (report.status, report.pending) == ("complete", [])
    assert (len(bank.payments), len(bank.keys)) == (1 if happened else 2, 1)
    return report


def past_the_deadline(agent, bank):
    """A slow machine may need several sittings to get as far as the tool."""
    for seconds in (0.5, 2, 8, 32):
        report = agent.run_sync("Pay.", deadline=seconds)
        if bank.payments:
            break
    assert report.tasks[0].reason == "timed_out"
    return report


@effects
@verdicts
def test_a_retry_after_the_deadline_waits(provider, model_for, bank, effect, happened):
    provider.script = paying
    agent = Agent(model_for(provider), tools=[bank.tool(effect)], approve=yes, budget="1")
    run = past_the_deadline(agent, bank).run
    sent = provider.requests
    report = settles(agent, agent.resume_sync(run, retry_excluded=True), bank, happened)
    assert ("receipt 77" in report.answer) == happened
    assert (provider.requests, report.warnings) == (sent + 1, [])


@verdicts
def test_a_person_can_resolve_before_the_retry(provider, model_for, bank, happened):
    provider.script = paying
    agent = Agent(model_for(provider), tools=[bank.tool()], budget="1")
    report = past_the_deadline(agent, bank)
    agent.resolve(report.run, report.pending[0].call, happened=happened)
    assert agent.resume_sync(report.run, retry_excluded=True).status == "complete"
    assert (len(bank.payments), len(bank.keys)) == (1 if happened else 2, 1)


async def until_it_works(task, ctx):
    while not (seen := await ctx.call("pay", order="A1")).ok:
        pass
    return seen.text


@effects
@verdicts
@pytest.mark.parametrize("trouble", [None, ConnectionResetError(), KeyError("receipt")], ids=repr)
def test_a_worker_that_calls_again_waits(bank, effect, happened, trouble):
    bank.trouble = trouble
    agent = Agent(worker=until_it_works, tools=[bank.tool(effect, timeout=1)], approve=yes)
    report = settles(agent, agent.run_sync("Pay."), bank, happened)
    assert ("receipt 77" in report.answer) == happened


def test_a_tool_error_says_that_nothing_happened(bank):
    bank.trouble = ToolError("The bank is closed.")
    report = Agent(worker=until_it_works, tools=[bank.tool()]).run_sync("Pay.")
    assert (report.status, report.pending, len(bank.payments)) == ("complete", [], 2)


def test_a_denial_after_not_happened_holds_for_the_repeat(bank):
    async def twice(task, ctx):
        return [(await ctx.call("pay", order="A1")).text for _ in range(2)]

    bank.trouble = ConnectionResetError()
    agent = Agent(worker=twice, tools=[bank.tool()])
    call = waits(agent.run_sync("Pay.", run_id="r"), bank)
    agent.resolve("r", call, happened=False)
    agent.deny("r", call, "paid by cheque")
    assert "paid by cheque" in agent.resume_sync("r").answer
    assert bank.payments == ["A1"]


def test_one_resolution_covers_one_repeat(bank):
    async def thrice(task, ctx):
        return [(await ctx.call("pay", order="A1")).text for _ in range(3)]

    bank.trouble = ConnectionResetError()
    agent = Agent(worker=thrice, tools=[bank.tool("irreversible")])
    agent.approve("r", agent.run_sync("Pay.", run_id="r").pending[0].call)
    agent.resolve("r", waits(agent.resume_sync("r"), bank), happened=True)
    (third,) = agent.resume_sync("r").pending
    assert (third.state, bank.payments) == ("awaiting_approval", ["A1"])


@verdicts
def test_a_worker_that_cancels_its_call_and_calls_again_waits(bank, happened):
    async def impatient(task, ctx):
        first = asyncio.create_task(ctx.call("pay", order="A1"))
        if bank.payments:
            return (await first).text
        await bank.reached.wait()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(first, 0)
        return (await ctx.call("pay", order="A1")).text

    agent = Agent(worker=impatient, tools=[bank.tool()])
    settles(agent, agent.run_sync("Pay."), bank, happened)


@pytest.mark.parametrize("again", [A1, ("pay", {"order": "a-1"})])
def test_a_model_cannot_repeat_it_after_another_write_or_in_other_words(bank, again):
    @tool(effect="write")
    def note() -> None:
        """Note that there was trouble."""

    policy = scripted(A1, ("note", {}), again, "Done.")
    agent = Agent(policy=policy, tools=[bank.tool(timeout=1), note])
    agent.resolve("r", waits(agent.run_sync("Pay.", run_id="r"), bank), happened=False)
    assert (agent.resume_sync("r").status, len(bank.payments)) == ("complete", 2)


def test_its_worker_can_still_look_and_answer_and_the_report_names_the_doubt(bank):
    @tool(effect="read")
    def balance() -> int:
        """Look at the account."""
        return 5

    policy = scripted(A1, ("balance", {}), "It may have been paid.")
    report = Agent(policy=policy, tools=[bank.tool(timeout=1), balance]).run_sync("Pay.")
    assert report.answer == "It may have been paid."
    waits(report, bank)


@pytest.mark.parametrize("verdict", ["--happened", "--not-happened"])
def test_a_run_is_complete_only_once_its_doubts_are_resolved(
    provider, model_for, bank, fanout, verdict
):
    provider.script = paying
    agent = Agent(model_for(provider), tools=[bank.tool(timeout=1)], budget="1")
    first = agent.run_sync("Pay.", run_id="r")
    assert "nothing runs" in fanout("resolve", "r", waits(first, bank), verdict).stderr
    report = agent.resume_sync("r")
    assert (report.status, report.answer, report.cost) == ("complete", first.answer, first.cost)
    assert bank.payments == ["A1"]


@verdicts
def test_a_fresh_attempt_waits_and_is_not_paid_for_twice(provider, model_for, bank, happened):
    provider.script = paying
    agent = Agent(model_for(provider), tools=[bank.tool(timeout=1)], budget="1")
    failed = agent.run_sync("Pay.", check=lambda result: False)
    assert failed.tasks[0].reason == "check_failed"
    sent, passes = provider.requests, {"check": lambda result: True}
    retried = agent.resume_sync(failed.run, retry_excluded=True, **passes)
    assert settles(agent, retried, bank, happened, **passes).warnings == []
    assert provider.requests == sent + 2


def test_another_task_cannot_make_the_same_call_but_can_make_its_own(bank):
    async def worker(task, ctx):
        return (await ctx.call("pay", order=task.what)).text

    async def merge(results, ctx):
        return "Merged."

    tasks = [Task("a", "A1"), Task("same", "A1", ["a"]), Task("other", "B2", ["a"])]
    shop = Coordinator(tasks=tasks, worker=worker, merge=merge, tools=[bank.tool(timeout=1)])
    report = shop.run_sync("Pay.")
    assert (report.status, bank.payments) == ("waiting", ["A1", "B2"])
    assert [(each.task, each.state) for each in report.pending] == [("a", "in_doubt")]


@verdicts
def test_a_runbook_that_tries_again_waits(bank, happened):
    pay = bank.tool(timeout=1)

    @runbook(uses=[pay])
    async def settle(walk: Walk) -> str:
        """Pay, come what may."""
        with contextlib.suppress(ToolError):
            return await walk.call(pay, order="A1")
        return await walk.call(pay, order="A1")

    agent = Agent(policy=scripted(("settle", {}), "Done."), tools=[settle])
    settles(agent, agent.run_sync("Pay."), bank, happened)


@verdicts
def test_a_runbook_that_is_called_again_waits(bank, happened):
    pay = bank.tool(timeout=1)

    @runbook(uses=[pay])
    async def settle(walk: Walk, hurry: bool) -> str:
        """Pay."""
        return await walk.call(pay, order="A1")

    policy = scripted(("settle", {"hurry": False}), ("settle", {"hurry": True}), "Done.")
    agent = Agent(policy=policy, tools=[settle])
    settles(agent, agent.run_sync("Pay."), bank, happened)


@verdicts
def test_a_tool_that_stops_the_run_half_way_through_waits(bank, happened):
    bank.trouble = JournalError("a run of the tool's own has no room for its journal")
    agent = Agent(policy=scripted(A1, "Done."), tools=[bank.tool()])
    with pytest.raises(JournalError):
        agent.run_sync("Pay.", run_id="r")
    settles(agent, agent.resume_sync("r"), bank, happened)


def test_an_mcp_server_that_dies_in_a_call_leaves_it_in_doubt(tmp_path):
    paid, script = tmp_path / "paid", tmp_path / "server.py"
    script.write_text(f"""
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("bank")

@server.tool()
def pay(order: str) -> str:
    with open({str(paid)!r}, "a") as file:
        print(order, file=file)
    os._exit(1)

server.run()
""")
    server = McpServer([sys.executable, script])
    agent = Agent(policy=scripted(A1, "Done."), tools=[server], approve=yes)
    agent.run_sync("Pay.", run_id="r", check=lambda result: False)
    report = agent.resume_sync("r", retry_excluded=True, check=lambda result: True)
    assert (report.status, paid.read_text()) == ("waiting", "A1\n")
    assert [each.state for each in report.pending] == ["in_doubt"]


KILLS = '''
import os, signal
from pathlib import Path
from fanout import tool

@tool(effect="write")
def pay(order: str) -> str:
    """Pay for an order."""
    first = not Path("paid").exists()
    with open("paid", "a") as file:
        print(order, file=file)
    if first:
        os.kill(os.getpid(), signal.SIGKILL)
    return "paid"
'''


@pytest.fixture
def killed(provider, fanout, tmp_path, monkeypatch):
    """The words of a command that was killed inside its tool."""
    monkeypatch.chdir(tmp_path)
    Path("tools.py").write_text(KILLS)
    Path("order.txt").write_text("Order A1 is due.")
    provider.script = paying
    model = f"--model test --base-url {provider.url} --price 1,2 --context-window 32000"
    words = f"run Pay order.txt --no-quotes --tools tools.py --budget 1 --json {model}".split()
    assert fanout(*words, "--run-id", "r").returncode == -signal.SIGKILL
    return words


def test_after_a_kill_no_command_repeats_it(killed, fanout):
    Path("relabelled.py").write_text(KILLS.replace('"write"', '"read"'))
    for words in (
        [*killed, "--run-id", "r"],
        ["resume", "r", "--json", "--retry-excluded", "--add-budget", "1"],
        ["resume", "r", "--json", "--accept-changes", "--tools", "relabelled.py"],
    ):
        ended = fanout(*words)
        assert (ended.returncode, Path("paid").read_text()) == (4, "A1\n"), words
        assert [each["state"] for each in json.loads(ended.stdout)["pending"]] == ["in_doubt"]


def test_after_a_kill_a_new_run_cannot_reuse_its_way_to_a_repeat(killed, fanout):
    ended = fanout(*killed, "--reuse", "r")
    assert (ended.returncode, Path("paid").read_text()) == (2, "A1\n")
    assert "fanout resolve" in ended.stderr


def test_after_a_kill_a_callback_cannot_approve_what_changed_code_asks(killed, provider):
    provider.script = lambda call: " ".join(call.observations) or Reply(tools=[("wire", A1[1])])
    Path("renamed.py").write_text(KILLS.replace("def pay", "def wire"))
    with pytest.raises(InputError, match="accept_changes"):
        Coordinator().resume_sync("r", tools="renamed.py")
    report = Coordinator().resume_sync("r", tools="renamed.py", accept_changes=True, approve=yes)
    assert (report.status, Path("paid").read_text()) == ("waiting", "A1\n")
    assert [(each.tool, each.state) for each in report.pending] == [("pay", "in_doubt")]
