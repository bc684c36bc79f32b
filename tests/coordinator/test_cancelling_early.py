"""A run that is cancelled before it has begun."""

import asyncio
import gc
import os
import sys
import threading

import anyio
import pytest

backends = pytest.mark.parametrize("backend", ["asyncio", "trio"])


@backends
@pytest.mark.parametrize("times", [1, 2])
def test_cancel_straight_after_start_spends_nothing_and_can_be_resumed(
    provider, coordinator, notes, caplog, backend, times
):
    async def main():
        async with coordinator.start("What?", documents=notes(3)) as run:
            for _ in range(times):
                run.cancel()
        run.cancel()
        return await run.report()

    report = anyio.run(main, backend=backend)
    assert (report.status, provider.requests, caplog.records) == ("interrupted", 0, [])
    assert coordinator.resume_sync(report.run).status == "complete"


@pytest.fixture
def silent_input(monkeypatch):
    read, write = os.pipe()
    with os.fdopen(read) as reader, os.fdopen(write, "w"):
        monkeypatch.setattr(sys, "stdin", reader)
        yield


def test_a_run_that_cannot_get_as_far_as_being_stored_is_interrupted_too(coordinator, silent_input):
    async def main():
        async with coordinator.start("What?", documents="-") as run:
            run.cancel()
        return await run.report()

    report = asyncio.run(main())
    assert (report.status, report.run, report.cost.total) == ("interrupted", "", 0)
    assert "before it began" in report.to_json()["error"]


@backends
def test_a_cancel_scope_ends_the_wait_for_input(coordinator, silent_input, backend):
    async def main():
        with anyio.move_on_after(0.3) as scope:
            await coordinator.run("What?", documents="-")
        return scope.cancelled_caught

    assert anyio.run(main, backend=backend)


@pytest.mark.parametrize("in_background", [False, True])
def test_cancelling_a_task_twice_logs_nothing(provider, coordinator, notes, caplog, in_background):
    async def run():
        if not in_background:
            return await coordinator.run("What?", documents=notes(3))
        async with coordinator.start("What?", documents=notes(3)) as running:
            return await running.report()

    async def main():
        before, task = set(threading.enumerate()), asyncio.create_task(run())
        while not task.done():
            for _ in range(2):
                await asyncio.sleep(0)
            task.cancel()
        for thread in set(threading.enumerate()) - before:
            if "Trio thread" not in thread.name:
                await asyncio.to_thread(thread.join)
        await asyncio.sleep(0)
        return task.cancelled()

    assert asyncio.run(main())
    gc.collect()
    assert (provider.requests, caplog.records) == (0, [])
