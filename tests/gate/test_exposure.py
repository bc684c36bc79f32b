import trio
import trio.testing

from fanout.gate.exposure import Exposure


async def test_a_large_hold_is_not_overtaken_by_small_ones_that_would_fit():
    exposure, left = Exposure(lambda: 300, limited=True), []

    async def leave(hold):
        await exposure.add(hold)
        left.append(hold)

    async with trio.open_nursery() as nursery:
        for hold in (50, 90, 10):
            nursery.start_soon(leave, hold)
            await trio.testing.wait_all_tasks_blocked()
        assert left == [50]
        exposure.remove(50)
    assert left == [50, 90, 10]
