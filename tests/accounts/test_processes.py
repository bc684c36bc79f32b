"""Six runs in three processes, each with a budget of $1, on an account of $1."""

import random
import subprocess
import sys
import time
from decimal import Decimal

import pytest

from fanout import Coordinator
from fanout.testing import Provider

PROGRAM = """
import asyncio, sys
from fanout import Coordinator, Model

url, folder, name = sys.argv[1:]
model = Model("test", base_url=url, price="1,2", context_window=32_000)
coordinator = Coordinator(model, budget="1", account="team", documents=folder)

async def main():
    await asyncio.gather(*(coordinator.run("What was agreed?", run_id=name + n) for n in "12"))

asyncio.run(main())
"""
WORDS = ["the", "team", "agreed", "that", "remote", "control", "design", "price", "should", "stay"]


@pytest.mark.slow
@pytest.mark.parametrize("kill", [False, True])
def test_processes_share_an_account(tmp_path, kill):
    pick, folder = random.Random(0), tmp_path / "documents"
    folder.mkdir()
    for n in range(200):
        text = " ".join(" ".join(pick.choices(WORDS, k=12)).capitalize() + "." for _ in range(70))
        (folder / f"{n}.txt").write_text(text[:4096])
    coordinator = Coordinator()
    coordinator.account("team", budget="1", per="total")
    with Provider(latency=0.02, record=False) as provider:
        command = [sys.executable, "-c", PROGRAM, provider.url, folder]
        processes = [subprocess.Popen([*command, name]) for name in "abc"]
        try:
            while kill:
                busy = [run for run in coordinator.runs(status="running") if run.cost]
                if busy:
                    processes["abc".index(busy[0].run[0])].kill()
                    break
                time.sleep(0.02)
            assert sorted(process.wait(170) for process in processes) == [-9 * kill, 0, 0]
        finally:
            for process in processes:
                process.kill()
    account = coordinator.account("team")
    assert provider.bill <= account.spent <= 1
    assert (account.held, account.drawn) == (0, 0)
    assert account.spent >= Decimal("0.8")
    reports = [coordinator.report(run.run) for run in coordinator.runs()]
    for report in reports:
        if report.status != "interrupted" and any(task.trusted for task in report.tasks):
            assert report.answer and not report.unmerged
    if not kill:
        assert (provider.bill, len(reports)) == (account.spent, 6)
        assert "team" in {report.finish and report.finish.account for report in reports}
