"""Real processes that may open only a few files."""

import asyncio
import json
import resource
import subprocess
import sys

import pytest

TASKS = 300


@pytest.fixture
def crowd(provider, fanout, model_flags, tmp_path):
    """Runs 300 tasks at once. No call is answered until no more have come for a while."""
    tasks = [{"id": f"t{n}", "what": f"part {n}"} for n in range(TASKS)]
    (tmp_path / "plan.json").write_text(json.dumps(tasks))
    full = asyncio.Event()

    async def together(call):
        if call.number == TASKS:
            full.set()
        while not full.is_set():
            seen = provider.requests
            await asyncio.sleep(1)
            if provider.requests == seen:
                full.set()

    def run(soft, hard):
        provider.script = together
        ended = fanout(
            *f"run g --plan plan.json --budget 20 --concurrency {TASKS} --json".split(),
            *model_flags,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard)),
        )
        assert ended.returncode == 0, ended.stderr
        report = json.loads(ended.stdout)
        assert len({call.prompt for call in provider.calls}) == provider.requests
        assert report["cost"]["calls"] == provider.requests
        return [each for each in report["warnings"] if "ulimit -n" in each]

    return run


def test_a_soft_limit_is_raised(crowd):
    assert crowd(256, 1024) == []


def test_under_a_hard_limit_concurrency_is_lowered_and_the_report_says_so(crowd):
    (warning,) = crowd(256, 256)
    assert "concurrency was lowered from 300 to " in warning


PROGRAM = """
import asyncio, contextlib, os, resource, sys
from fanout import Coordinator, JournalError, Task

resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))
hoard = []

def open_all():
    with contextlib.suppress(OSError):
        while True:
            hoard.append(os.open(os.devnull, os.O_RDONLY))

async def merge(results, ctx):
    while hoard:
        os.close(hoard.pop())
    return "Merged."

async def worker(task, ctx):
    if ctx.context and await ctx.context.wait() == 0:
        open_all()
    return "word " * 2000

tasks = [Task(f"t{n}", "Go.") for n in range(100)]
coordinator = Coordinator(tasks=tasks, worker=worker, merge=merge, concurrency=100)
coordinator.run_sync("Import all that a run needs.")
print(coordinator.run_sync("Go.", context=asyncio.Barrier(100)).status)
open_all()
try:
    coordinator.report("r1")
except JournalError as error:
    print(error)
"""


def test_when_other_code_uses_them_all_no_result_is_lost_and_the_disk_is_not_blamed():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    status, error = ended.stdout.splitlines()
    assert status == "complete"
    assert "too many open files" in error and "disk" not in error


def test_a_benchmark_does_not_pass_a_lowered_concurrency_off_as_the_one_asked_for(fanout):
    ended = fanout(
        *["bench", "--workers", "100", "--concurrency", "2,100", "--latency", "0", "--json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (140, 140)),
    )
    sweep = json.loads(ended.stdout)
    assert [point["concurrency"] for point in sweep["points"]] == [2]
    assert "ulimit -n" in sweep["stopped"]
