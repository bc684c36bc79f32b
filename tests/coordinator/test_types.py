"""Types reach the user."""

import dataclasses
import enum
import inspect
import re
import subprocess
import sys
import typing

import pytest

import budgets
import fanout
from fanout import Coordinator, InputError
from fanout.coordinator.options import Options

PROGRAM = """
from typing import Any, assert_type

from fanout import Context, Coordinator, Event, Reason, Report, Task


class Tenant: ...


async def worker(task: Task, ctx: Context[Tenant]) -> str:
    assert_type(ctx.context, Tenant)
    return ""


def watch(event: Event) -> None:
    if event["event"] == "task_finished":
        assert_type(event["reason"], Reason | None)


def older(event: dict[str, Any]) -> None: ...


report = Coordinator().run_sync("?", output_type=list[int], worker=worker, on_event=[watch, older])
assert_type(report, Report[list[int]])
assert_type(report.value, list[int] | None)
assert_type(Coordinator().run_sync("?"), Report[Any])
assert_type(report.tasks[0].reason, Reason | None)
Coordinator().run_sync("?", bugdet="1")  # type: ignore[call-arg]
"""


@pytest.mark.slow
def test_a_type_checker_follows_a_users_program():
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--config-file=",
        "--follow-imports=silent",
    ]
    checked = subprocess.run([*command, "-c", PROGRAM], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_every_type_that_a_user_is_handed_can_be_imported():
    seen = set()
    waiting = [fanout.Report, fanout.Result, fanout.Trusted, fanout.Message, fanout.Pending]
    for owner in (Coordinator, fanout.Running, fanout.StateHandle):
        methods = [each for name, each in vars(owner).items() if not name.startswith("_")]
        waiting += [typing.get_type_hints(each).get("return") for each in filter(callable, methods)]
    while waiting:
        kind = waiting.pop()
        waiting += typing.get_args(kind)
        kind = typing.get_origin(kind) or kind
        if (dataclasses.is_dataclass(kind) or isinstance(kind, enum.EnumType)) and kind not in seen:
            seen.add(kind)
            waiting += typing.get_type_hints(kind).values()
    assert {fanout.Estimate, fanout.Alternative, fanout.Proposal, fanout.Quote} < seen
    public = {getattr(package, name) for package in (fanout, budgets) for name in package.__all__}
    assert seen - public == set()


def test_the_docstring_of_run_describes_every_option():
    described = re.findall(r"^ +([\w, ]+): ", inspect.getdoc(Coordinator.run), re.MULTILINE)
    assert sorted(", ".join(described).split(", ")) == sorted(Options.__annotations__)


def test_events_have_the_keys_that_their_types_say(coordinator, notes):
    kinds = {
        typing.get_args(typing.get_type_hints(kind)["event"])[0]: typing.get_type_hints(kind)
        for kind in typing.get_args(fanout.Event)
    }
    optional, events = {"provider", "cap", "messages", "result", "value"}, []
    coordinator.run_sync("Why?", documents=notes(1), strategy="react", on_event=events.append)
    assert len({event["event"] for event in events}) >= 12
    for event in events:
        assert event.keys() - optional == kinds[event["event"]].keys() - optional


def test_python_callers_hear_of_arguments_and_shell_users_of_flags(fanout):
    with pytest.raises(InputError, match="give budget= or budget_tokens=") as refused:
        Coordinator("gpt-6-luna").run_sync("Why?")
    assert "--" not in str(refused.value)
    assert (
        "give --budget or --budget-tokens" in fanout("run", "Why?", "--model", "gpt-6-luna").stderr
    )
