"""Pacing, on a clock that jumps."""

import pytest
import trio

from fanout.gate import Pacer


async def leaving(pacer, sizes):
    """When calls of these sizes leave, if they all come at once."""
    began, times = trio.current_time(), []

    async def call(size):
        times.append(await pacer.wait(size) - began)

    async with trio.open_nursery() as nursery:
        for size in sizes:
            nursery.start_soon(call, size)
    return times


async def test_with_no_limit_nothing_waits(autojump_clock):
    assert await leaving(Pacer(None, None), [1000] * 50) == [0] * 50


@pytest.mark.parametrize(
    ("rpm", "tpm", "gap"), [(30, None, 2), (None, 6000, 5), (30, 6000, 5), (6, 6000, 10)]
)
async def test_calls_are_spaced_by_the_tighter_limit(rpm, tpm, gap, autojump_clock):
    times = await leaving(Pacer(rpm, tpm), [500] * 20)
    assert times == pytest.approx([n * gap for n in range(20)], abs=0.011)


@pytest.mark.parametrize(("seconds", "groups"), [(0.2, 8), (0.01, 1)], ids=["slow", "quick"])
async def test_a_burst_leaves_in_groups_once_replies_are_known_to_take_a_while(
    seconds, groups, autojump_clock
):
    pacer = Pacer(None, None)
    await leaving(pacer, [0] * 64)
    await trio.sleep(seconds)
    pacer.answered(seconds)
    times = await leaving(pacer, [0] * 64)
    assert len(set(times)) == groups
    assert max(times) <= seconds / 2


async def test_idle_time_buys_no_burst(autojump_clock):
    pacer = Pacer(60, None)
    await pacer.wait(0)
    await trio.sleep(600)
    assert await leaving(pacer, [0] * 3) == pytest.approx([0, 1, 2], abs=0.011)


async def test_a_call_larger_than_a_minutes_tokens_leaves_and_the_next_waits_for_it(autojump_clock):
    pacer = Pacer(None, 1000)
    assert await leaving(pacer, [3000]) == [0]
    assert await leaving(pacer, [1]) == pytest.approx([180], abs=0.011)


async def test_one_429_pauses_every_call_but_does_not_lower_the_rate(autojump_clock):
    pacer = Pacer(None, None)
    pacer.limited(await pacer.wait(0), pause=3)
    assert await leaving(pacer, [0] * 10) == [3] * 10


async def test_a_wave_of_429s_slows_calls_once_and_they_recover(autojump_clock):
    pacer = Pacer(None, None)
    await leaving(pacer, [0] * 20)
    sent = trio.current_time()
    await trio.sleep(1)
    for _ in range(12):
        pacer.limited(sent, pause=0)
    assert 0.5 < (await leaving(pacer, [0] * 14))[-1] < 1.5
    await trio.sleep(120)
    assert (await leaving(pacer, [0] * 14))[-1] < 0.01


async def test_a_cancelled_call_gives_up_its_place(autojump_clock):
    pacer = Pacer(1, None)
    await pacer.wait(0)
    with trio.move_on_after(10):
        await pacer.wait(0)
    assert await leaving(pacer, [0]) == pytest.approx([50], abs=0.011)


@pytest.mark.parametrize(("limit", "pause"), [(50, 0.02), (50, 1), (2, 1)])
async def test_an_unknown_limit_is_found_and_mostly_used(limit, pause, autojump_clock):
    pacer, todo = Pacer(None, None), list(range(20 * limit))
    level, filled, refusals = limit, trio.current_time(), 0

    async def worker():
        nonlocal level, filled, refusals
        while todo:
            now = await pacer.wait(0)
            level, filled = min(limit, level + (now - filled) * limit), now
            if level >= 1:
                level -= 1
                del todo[-1:]
                await trio.sleep(0.05)
                pacer.answered(0)
            else:
                refusals += 1
                await trio.sleep(0.01)
                pacer.limited(now, pause)

    async with trio.open_nursery() as nursery:
        for _ in range(16):
            nursery.start_soon(worker)
    assert 0 < refusals < 2 * 16 + 4 * limit  # two waves, and a fifth of the calls
    assert trio.current_time() < 40  # the limit itself allows no less than 19 s
