"""A coordinator's rate limits hold across its runs, though each may have a loop of its own."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio

from fanout import Agent, Coordinator, Task
from fanout.gate import Pacer
from fanout.testing import Fault

WAYS = [
    lambda agent, **options: agent.run_sync("Well?", **options),
    lambda agent, **options: asyncio.run(agent.run("Well?", **options)),
    lambda agent, **options: trio.run(lambda: agent.run("Well?", **options)),
]


@pytest.mark.parametrize("limit", [{"rpm": 6}, {"tpm": 6000}])  # a call is over 1,000 tokens
def test_ten_runs_in_a_row_keep_to_one_limit(provider, model_for, limit):
    agent, began = Agent(model_for(provider, **limit), budget="1"), time.monotonic()
    assert agent.run_sync("Well?").status == "complete"
    for n in range(9):
        WAYS[n % 3](agent, deadline=0.2)
    assert provider.requests <= 1 + (time.monotonic() - began) / 10


def test_loops_in_several_threads_keep_to_one_limit_and_all_get_their_turn(provider, model_for):
    agent = Agent(model_for(provider, rpm=150), budget="1")
    agent.run_sync("Warm up.")
    began = time.monotonic()
    with ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(lambda way: way(agent, deadline=60), WAYS * 2))
    assert {report.status for report in reports} == {"complete"}
    assert time.monotonic() - began > 5 * 0.4 - 0.02


def test_a_providers_pause_outlasts_the_run_that_was_told_of_it(provider, model_for):
    provider.script = [Fault(429, headers={"Retry-After": "200"}), "Too soon."]
    agent = Agent(model_for(provider), budget="1")

    async def until_refused():
        async with agent.start("Well?") as run:
            async for event in run:
                if event["event"] == "call_finished":
                    run.cancel()

    asyncio.run(until_refused())
    assert agent.run_sync("Well?", deadline=1).tasks[0].reason == "timed_out"
    assert provider.requests == 1


def test_the_rate_that_429s_taught_one_run_slows_the_next(provider, model_for):
    provider.script = lambda call: Fault(429) if call.number <= 3 else None
    coordinator, began = Coordinator(model_for(provider), budget="1"), time.monotonic()
    coordinator.run_sync("Well?", tasks=[Task("t", "Say.")], backoff=0.001)
    sent = provider.requests
    tasks = [Task(f"t{n}", f"Say {n}.") for n in range(30)]
    coordinator.run_sync("Well?", tasks=tasks, deadline=0.5)
    # Three refusals teach 2.1 calls a second at most, which doubles in eight seconds.
    seconds = time.monotonic() - began
    assert provider.requests - sent <= 1 + seconds * 2.1 * 2 ** (seconds / 8)


async def test_a_lull_between_runs_is_not_taken_for_a_low_rate(autojump_clock):
    pacer = Pacer(None, None)
    await pacer.wait(0)
    await trio.sleep(3600)
    wave = [await pacer.wait(0) for _ in range(20)]
    await trio.sleep(1)
    for sent in wave:
        pacer.limited(sent, pause=0.001)
    began = trio.current_time()
    for _ in range(10):
        await pacer.wait(0)
    assert trio.current_time() - began < 1
