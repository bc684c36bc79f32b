"""Real agents of three frameworks, unchanged but for their client, by the provider's bill."""

import importlib.util
import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from fanout.testing import Fault, Reply

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PACKAGES = {"pydantic-ai": "pydantic_ai", "agents-sdk": "agents", "langgraph": "langgraph"}
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}
STEPS = 6


@pytest.fixture(params=PACKAGES)
def start(request, provider):
    """Starts a process that takes the run "one" as far as it goes, and prints its report."""
    if importlib.util.find_spec(PACKAGES[request.param]) is None:
        pytest.skip("the dependency group `frameworks` is not installed")
    processes = []

    def begin(budget, way="plain"):
        command = [sys.executable, "-m", "tests.frameworks.sitting", request.param, way]
        command += [provider.url, budget]
        options = {"cwd": ROOT, "env": os.environ | NO_TELEMETRY, "stdout": subprocess.PIPE}
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield begin
    for process in processes:
        process.kill()
        process.communicate()


def report_of(process):
    printed, _ = process.communicate(timeout=170)
    assert process.returncode == 0
    return json.loads(printed)


def looking_up(call):
    if len(call.observations) < STEPS:
        return Reply(tools=[("stock", {"part": f"part {len(call.observations)}"})])
    return '{"answer": "Yes."}' if "answer" in json.dumps(call.body) else "Yes."


def test_an_agent_that_never_ends_stays_under_the_cap(start, provider):
    provider.script = lambda call: Reply(tools=[("stock", {"part": "a long name " * 150})])
    report = report_of(start("0.02", "stubborn"))
    assert [task["reason"] for task in report["tasks"]] == ["over_budget"]
    assert Decimal("0.01") < provider.bill == Decimal(report["cost"]["total"]) <= Decimal("0.02")


@pytest.mark.parametrize("way", ["plain", "streamed"])
def test_a_killed_agent_resumes_without_paying_again(start, provider, way):
    def script(call):
        if call.number == 4:
            killed.kill()
            return Fault.hang()
        return looking_up(call)

    provider.script = script
    killed = start("0.20", way)
    assert killed.wait(170) == -9
    report = report_of(start("0.20", way))
    assert (report["status"], report["answer"], report["warnings"]) == ("complete", "Yes.", [])
    assert [len(call.observations) for call in provider.calls] == [0, 1, 2, 3, 3, 4, 5, 6]
    lost = provider.calls[3].cost
    cost = {name: Decimal(report["cost"][name]) for name in ("total", "uncertain")}
    assert cost["total"] - cost["uncertain"] == provider.bill - lost
    assert lost <= cost["uncertain"]
