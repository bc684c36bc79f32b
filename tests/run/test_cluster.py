"""Whole runs with their reading and heavy tools elsewhere."""

import asyncio
import json
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor

import psutil
import pytest

from fanout import FanoutError, Task
from fanout.run import corpus
from fanout.testing import Reply
from tests.documents.clusters import dask_cluster
from tests.documents.samples import pdf

GOAL = "What was agreed?"
TOOLS = """
import os
from pydantic import BaseModel
from fanout import ToolError, tool

class Box(BaseModel):
    side: int

def where():
    return f"process {os.getpid()}."

@tool(effect="read", heavy=True)
def heavy(box: Box) -> str:
    "Measure a box."
    if box.side < 0:
        raise ToolError("No box is that small.")
    return f"{box.side ** 3} in {where()}"

@tool(effect="read")
def light() -> str:
    "Look."
    return where()

@tool(effect="write")
def write() -> str:
    "Change something."
    return where()
"""


@pytest.fixture
def tooled(tmp_path, provider):
    """Options for a run whose one worker calls every tool of a file."""
    calls = [("heavy", {"box": {"side": side}}) for side in (3, -1)]
    calls += [("light", {}), ("write", {})]
    provider.script = lambda call: (
        Reply(tools=calls) if call.tools and not call.observations else None
    )
    (tmp_path / "tools.py").write_text(TOOLS)
    return {"tasks": [Task("t", "Measure it")], "tools": tmp_path / "tools.py"}


def process_of_the_heavy_tool(provider):
    heavy, refused, light, write = [c.observations for c in provider.calls if c.observations][-1]
    assert "No box is that small." in refused
    assert f"process {os.getpid()}." in light
    assert f"process {os.getpid()}." in write
    assert "27 in process" in heavy
    return int(heavy.partition("27 in process ")[2].partition(".")[0])


def mixed(word, count=8):
    """Files of each kind that are read apart, some that are not, and some that cannot be read."""
    files = {
        "bad.pdf": b"not a PDF",
        "a.txt": f"The {word} team agreed on a café.".encode("cp1252"),
    }
    for n in range(count):
        sentence = f"In meeting {n} the {word} team agreed on a rubber case."
        files[f"{n}.pdf"] = pdf([(50, 700, sentence)], [])
        files[f"{n}.html"] = f"<p>{sentence} It will be yellow.</p>"
        files[f"{n}.md"] = f"{sentence} It will be cheap."
    return files


def story(report):
    data = report.to_json()
    return json.dumps({key: data[key] for key in data if key not in ("run", "next_steps")})


def half_way(action):
    def watch(event):
        if event["event"] == "reading" and event["done"] == event["files"] * 2 // 3:
            action()  # the third that is plain text was never sent

    return watch


def test_a_cluster_changes_nothing_and_its_loss_loses_nothing(
    coordinator, provider, tooled, tmp_path, caplog, monkeypatch
):
    """One test, since a cluster takes seconds to start and does not outlive its scheduler."""
    monkeypatch.setattr(corpus, "_PROGRESS_EVERY", 0)
    run, script = coordinator.run_sync, provider.script

    def read_until_the_scheduler_dies():
        watcher = half_way(lambda: os.killpg(dask.group, signal.SIGKILL))
        with pytest.raises(FanoutError, match=r"scheduler was lost.*run the same command again"):
            run(GOAL, documents=mixed("blue", 100), cluster=dask.address, on_event=watcher)

    async def meanwhile(call):
        await asyncio.to_thread(read_until_the_scheduler_dies)
        return script(call)

    with dask_cluster() as dask:
        assert run(GOAL, cluster=dask.address, **tooled).status == "complete"
        assert psutil.Process(process_of_the_heavy_tool(provider)).ppid() == dask.group

        doomed = psutil.Process(dask.worker)
        there = run(
            GOAL, documents=mixed("red"), cluster=dask.address, on_event=half_way(doomed.kill)
        )
        assert any(worker.children() for worker in psutil.Process(dask.group).children())
        here = run(GOAL, documents=mixed("red"), journal=tmp_path / "other.db")
        assert not doomed.is_running()
        assert (story(there), there.excluded) == (story(here), ["bad.pdf"])

        provider.script = meanwhile
        stopped = run(GOAL, cluster=dask.address, **tooled)
        assert "scheduler was lost" in stopped.error
        assert (stopped.answer, stopped.excluded) == (None, [])

    provider.script, paid = script, provider.requests
    assert coordinator.resume_sync(stopped.run, cluster="none").status == "complete"
    assert process_of_the_heavy_tool(provider) == os.getpid()
    assert provider.requests == paid + 2  # the worker's answer, and the merge
    assert not [record for record in caplog.records if record.exc_info]


def test_any_executor_runs_heavy_tools_and_its_end_stops_the_reading(coordinator, provider, tooled):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert coordinator.run_sync(GOAL, executor=executor, **tooled).status == "complete"
        assert process_of_the_heavy_tool(provider) == executor.submit(os.getpid).result()
    paid = provider.requests
    with pytest.raises(FanoutError, match=r"shut down.*run the same command again"):
        coordinator.run_sync(GOAL, documents=mixed("red", 1), executor=executor)
    assert provider.requests == paid
