"""A reply that was cut off is no dead end."""

import json
import shlex
from pathlib import Path

import pytest

from fanout.testing import Reply

THINKER = Reply("Done.", reasoning_tokens=300)


@pytest.fixture
def job(invoke, model_flags):
    Path("plan.json").write_text(json.dumps([{"id": name, "what": f"do {name}"} for name in "ab"]))
    return ["run", "g", "--plan", "plan.json", *model_flags, "--max-output-tokens", "200"]


def printed(ended):
    return shlex.split(ended.err.partition("To finish it: ")[2])[1:]


@pytest.mark.parametrize("leader", [[], ["--coordinator-model", "other"]])
@pytest.mark.parametrize("cut", ["task", "merge"])
def test_the_printed_command_doubles_the_cap_and_finishes(invoke, provider, job, cut, leader):
    def script(call):
        if cut == "task":
            return THINKER if "do a" in call.prompt else "Fine."
        return "Fine." if call.number <= 2 else THINKER

    provider.script = script
    first = invoke(*job, *leader, "--budget", "1")
    assert first.status == 3
    assert "--max-output-tokens 400" in shlex.join(printed(first))
    assert invoke(*printed(first)).status == 0


def test_a_tight_budget_is_topped_up_for_the_larger_cap(invoke, provider, job):
    provider.script = lambda call: THINKER if "do a" in call.prompt else "Fine."
    ended = invoke(*job, "--budget", "0.008")
    assert ended.status == 3, ended.err
    ended = invoke(*printed(ended))
    if ended.status:
        ended = invoke(*printed(ended))
    assert ended.status == 0, ended.err


def test_a_context_that_holds_the_cap_down_is_named_and_can_be_raised(invoke, provider, job):
    provider.script = Reply("Done.", reasoning_tokens=2500)
    first = invoke(*job, "--budget", "1", "--context-window", "4000", "--max-output-tokens", "2000")
    assert "add --context-window N" in first.err
    assert invoke(*printed(first), "--context-window", "32000").status == 0


def test_a_full_context_asks_for_its_size_and_no_larger_cap(invoke, provider, job):
    provider.script = Reply("Half of", finish="length")
    first = invoke(*job, "--budget", "1")
    assert "add --context-window N" in first.err
    assert "--max-output-tokens" not in printed(first)
