import asyncio
import runpy
import socket
import sys
import threading
from pathlib import Path

import psutil
import pytest
import trio
import uvicorn

from fanout import Agent, InputError, scripted
from fanout.testing import Reply
from fanout.tools import McpServer

HERE = Path(__file__).parent
READS = dict.fromkeys(["lookUpOrder", "photo", "setting", "stall"], "read")


@pytest.fixture(scope="module")
def shop():
    server = McpServer(
        [sys.executable, HERE / "shop_server.py"], effects=READS, env={"REGION": "north"}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOME_SECRET", "ours alone")
        with server:
            yield server


class OldServer:
    def __init__(self, log):
        self.log = log
        self.command = [sys.executable, str(HERE / "old_server.py"), str(log)]

    def calls(self):
        return [line for line in self.log.read_text().split() if not line.isdigit()]

    def alive(self):
        """For each process that was started, whether it still runs."""
        pids = filter(str.isdigit, self.log.read_text().split())
        return [psutil.pid_exists(int(pid)) for pid in pids]


@pytest.fixture
def old(tmp_path):
    return OldServer(tmp_path / "server.log")


def echoing(*calls):
    """Makes the calls, and answers with what it was told."""

    async def policy(messages):
        return "\n".join(each.text for each in messages if each.role == "tool") or list(calls)

    return policy


def test_tools_get_snake_case_names_and_are_irreversible_whatever_the_server_claims(shop):
    with shop as tools:
        effects = {each.name: each.effect for each in tools}
    assert effects["look_up_order"] == "read" and effects["cancel_order"] == "irreversible"
    report = Agent(policy=scripted(("cancel_order", {"order": 1})), tools=[shop]).run_sync("Go.")
    assert [each.tool for each in report.pending] == ["cancel_order"]


@pytest.mark.parametrize(
    "drive",
    [
        lambda agent: agent.run_sync("Go."),
        lambda agent: asyncio.run(agent.run("Go.")),
        lambda agent: trio.run(agent.run, "Go."),
    ],
    ids=["script", "asyncio", "trio"],
)
def test_one_server_answers_under_every_loop(shop, drive):
    calls = [("look_up_order", {"order": n}) for n in (1, 2)]
    answer = drive(Agent(policy=echoing(*calls), tools=[shop])).answer
    assert answer.index("Order 1 is in transit.") < answer.index("Order 2 is in transit.")


def test_a_model_is_told_of_bad_arguments_by_field_and_of_the_servers_errors(
    shop, provider, model_for
):
    arguments = ({"order": "one"}, {}, '{"order": 4', "[]", {"order": 404})
    calls = [("look_up_order", each) for each in arguments]
    provider.script = [Reply(tools=[*calls, ("photo", {})]), "Done."]
    Agent(model_for(provider), tools=[shop], budget="1").run_sync("Go.")
    wrong, missing, cut, listed, refused, photo = provider.calls[-1].observations
    assert "order: 'one' is not of type 'integer'" in wrong and "did not run" in wrong
    assert "'order' is a required property" in missing
    assert "not whole JSON" in cut and "one JSON object" in listed
    assert "status: failed" in refused and "There is no such order." in refused
    assert "image content, which cannot be shown" in photo


def test_what_is_not_text_is_a_gap_in_the_report(shop):
    report = Agent(policy=echoing(("photo", {})), tools=[shop]).run_sync("Go.")
    assert [gap.what for gap in report.coverage.not_checked] == ["image content from photo"]


def test_a_server_gets_the_environment_that_it_is_given_and_not_ours(shop):
    calls = [("setting", {"name": name}) for name in ("REGION", "SOME_SECRET")]
    answer = Agent(policy=echoing(*calls), tools=[shop]).run_sync("Go.").answer
    assert "north" in answer and "unset" in answer and "ours alone" not in answer


def test_a_call_that_is_cut_short_leaves_the_server_usable(shop):
    stalled = Agent(policy=echoing(("stall", {})), tools=[shop]).run_sync("Go.", deadline=0.3)
    assert stalled.tasks[0].reason == "timed_out"
    after = Agent(policy=echoing(("look_up_order", {"order": 1})), tools=[shop]).run_sync("Go.")
    assert "in transit" in after.answer


def test_a_run_starts_the_server_and_ends_it(old):
    server = McpServer(old.command, effects={"send_mail": "write"}, prefix="post")
    agent = Agent(policy=echoing(("post_send_mail", {})), tools=[server])
    assert "Sent." in agent.run_sync("Go.").answer
    assert "Sent." in trio.run(agent.run, "Again.").answer
    assert old.alive() == [False, False]


def test_the_server_is_ended_when_the_run_is_refused_or_cancelled(old):
    with pytest.raises(InputError, match="max_steps"):
        Agent(policy=scripted("Done."), tools=[McpServer(old.command)]).run_sync("Go.", max_steps=0)

    async def cancel_midway():
        async def policy(messages):
            task.cancel()
            await asyncio.Event().wait()

        task = asyncio.create_task(Agent(policy=policy, tools=[McpServer(old.command)]).run("Go."))
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(cancel_midway())
    assert old.alive() == [False, False]


def test_a_server_that_dies_fails_its_calls_and_not_the_run(old):
    server = McpServer(old.command, effects={"crash": "write", "sendMail": "write"})
    policy = echoing(("crash", {}), ("send_mail", {}))
    report = Agent(policy=policy, tools=[server]).run_sync("Go.")
    assert report.answer.count("Its MCP server failed") == 2
    assert len(report.coverage.not_checked) == 2 and old.calls() == ["crash"]


def test_a_tools_file_brings_its_server_back_for_a_resume(
    old, tmp_path, provider, model_for, fanout
):
    file = tmp_path / "mail.py"
    file.write_text(f"from fanout.tools import McpServer\nmail = McpServer({old.command!r})\n")
    provider.script = [Reply(tools=[("send_mail", {"to": "ada"})]), "It is sent."]
    agent = Agent(model_for(provider), budget="1")
    waiting = agent.run_sync("Write to Ada.", tools=file)
    assert (waiting.status, old.calls()) == ("waiting", [])
    agent.approve(waiting.run, waiting.pending[0].call)
    resumed = fanout("resume", waiting.run)
    assert (resumed.returncode, resumed.stdout.strip()) == (0, "It is sent."), resumed.stderr
    assert old.calls() == ["sendMail"] and old.alive() == [False, False]


def test_only_picks_tools_and_a_mistaken_name_is_refused(old):
    with McpServer(old.command, only=["crash"]) as tools:
        assert [each.name for each in tools] == ["crash"]
    with pytest.raises(InputError, match="no tool send; choose from send_mail, crash"):
        McpServer(old.command, effects={"send": "read"}).__enter__()
    assert old.alive() == [False, False]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("python server.py", "a list like"),
        ([HERE / "no-such-program"], "No such file"),
        (
            [sys.executable, "-c", "import os, sys; sys.exit('bad key ' + os.environ['KEY'])"],
            r"bad key \[hidden\]",
        ),
    ],
)
def test_a_server_that_cannot_start_is_refused_in_one_line(command, told):
    with pytest.raises(InputError, match=told):
        McpServer(command, env={"KEY": "sk-1234567890"}).__enter__()


def test_a_server_that_never_answers_is_given_up():
    silent = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with pytest.raises(InputError, match=r"did not start \(TimeoutError"):
        McpServer(silent, timeout=0.1).__enter__()


def test_a_server_is_reached_by_url_with_a_token():
    app, tokens = runpy.run_path(str(HERE / "shop_server.py"))["shop"].streamable_http_app(), set()

    async def noting(scope, receive, send):
        tokens.update(value for name, value in scope.get("headers", ()) if name == b"authorization")
        await app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(noting, log_config=None))
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server = McpServer(url, effects=READS, token="sesame")
        try:
            agent = Agent(policy=echoing(("look_up_order", {"order": 1})), tools=[server])
            assert "in transit" in agent.run_sync("Go.").answer
        finally:
            web.should_exit = True
            thread.join()
    assert tokens == {b"Bearer sesame"}


ODD = [sys.executable, HERE / "odd_server.py"]


def test_an_empty_cursor_is_followed_once():
    with McpServer(ODD) as tools:
        assert [each.name for each in tools] == ["find", "stock", "same"]


def test_alternatives_at_the_top_become_one_object_and_are_still_checked(provider, model_for):
    provider.script = [Reply(tools=[("find", {"id": 1}), ("find", {})]), "Done."]
    server = McpServer(ODD, effects={"find": "read"}, only=["find"])
    Agent(model_for(provider), tools=[server], budget="1").run_sync("Go.")
    told = provider.calls[0].body["tools"][0]["function"]["parameters"]
    assert (told["type"], "oneOf" in told) == ("object", False)
    assert told["properties"] == {"id": {"type": "integer"}, "name": {"type": "string"}}
    assert '"required": ["name"]' in told["description"]
    found, refused = provider.calls[-1].observations
    assert "Found." in found and "did not run" in refused


def test_structured_content_is_shown_unless_the_text_says_it():
    server = McpServer(ODD, effects={"stock": "read", "same": "read"})
    answer = (
        Agent(policy=echoing(("stock", {}), ("same", {})), tools=[server]).run_sync("Go.").answer
    )
    assert "One item." in answer and '"left": 417' in answer
    assert answer.count("Fenby") == 1
