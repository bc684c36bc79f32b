"""The real workers and arithmetic, on a mock clock, against a queue that can be worked out."""

import statistics
from dataclasses import dataclass, field
from itertools import pairwise

import pytest
import trio
import trio.testing
from pytest import approx

from budgets import Usage
from fanout.bench import Arrivals, Load, Objectives
from fanout.bench.figures import best_of, knee_of, point_of
from fanout.bench.prompts import Prompt
from fanout.bench.timing import Stopwatch
from fanout.bench.traffic import Traffic
from fanout.records.messages import Ending, Failure, Fault, Message, Reply


@dataclass
class Server:
    """Four calls at once, of 0.2 seconds each: it takes 20 a second, and queues or refuses more."""

    gaps: tuple[float, ...] = (0.01,) * 10
    refuses: bool = False
    slots: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(4))

    async def send(self, request, timeout):
        if self.refuses and not self.slots.value:
            return Failure(Fault.RATE_LIMITED, "busy", status=429)
        began, times = trio.current_time(), []
        async with self.slots:
            for wait in (0.1, *self.gaps):
                await trio.sleep(wait)
                times.append(trio.current_time() - began)
        said = Message("assistant", "words")
        return Reply(said, Ending.DONE, Usage(5, len(times)), token_times=tuple(times))

    async def ask(self, prompt, system):
        await Stopwatch(self).send(None, 0)


def sweep(objectives=None, server=None, **load):
    load = Load(**{"concurrency": [1000]} | load, prompt_tokens=1, reply_tokens=11)

    async def measure(level):
        traffic = Traffic(level, [Prompt("Hello")] * level.workers, load.arrivals)
        tasks, context = iter(traffic.tasks()), Server(**server or {})

        async def slot():
            for task in tasks:
                await traffic.work(task, context)

        async with trio.open_nursery() as nursery:
            for _ in range(level.concurrency):
                nursery.start_soon(slot)
        return point_of(level, traffic.recording(), objectives)

    return [
        trio.run(measure, level, clock=trio.testing.MockClock(autojump_threshold=0))
        for level in load.levels
    ]


def evenly(*rates, warm_up=1):
    return Arrivals(rates=rates, pattern="constant", duration=2, warm_up=warm_up)


def test_below_its_capacity_a_server_gives_what_it_is_asked_for():
    (point,) = sweep(arrivals=evenly(16))
    assert (point.workers, point.calls, point.behind) == (32, 32, False)
    assert (point.replies_per_second, point.output_tokens_per_second) == approx((16, 16 * 11))
    assert point.in_flight == approx(16 * 0.2)
    assert (point.latency.max, point.first_token.max) == approx((0.2, 0.1))
    assert (point.token_gap.p50, point.stream_tokens_per_second) == approx((0.01, 100))


def test_above_it_the_queue_grows_and_the_rate_is_the_capacity():
    (point,) = sweep(arrivals=evenly(32))
    # Each four calls wait 0.2 - 4/32 longer than the four before. The last is of the 24th four.
    assert point.latency.max == approx(0.2 + 23 * 0.075)
    assert point.replies_per_second == approx(20, abs=0.5)
    assert not point.behind


def test_a_client_that_falls_behind_says_so_and_hides_no_wait():
    (free,), (held,) = sweep(arrivals=evenly(32)), sweep(arrivals=evenly(32), concurrency=[4])
    assert (held.latency.max, held.first_token.p50) == approx(
        (free.latency.max, free.first_token.p50)
    )
    assert (held.behind, held.lateness.max) == (True, approx(23 * 0.075))
    assert any("fell behind" in note and "4 in flight" in note for note in held.notes)


def test_one_stall_in_a_long_reply_shows_and_misses_its_objective():
    stalling = {"gaps": (0.001,) * 100 + (0.5,) + (0.001,) * 100}
    (point,) = sweep(Objectives(max_gap=0.4, max_latency=1), stalling, arrivals=evenly(2))
    assert (point.token_gap.p99, point.token_gap.max) == approx((0.001, 0.5))
    assert (point.objectives.missed, point.objectives.goodput) == ({"gap": 4}, 0)


def test_goodput_is_the_rate_of_calls_that_keep_to_every_objective():
    wanted = Objectives(max_first_token=0.45, max_latency=0.45, attainment=0.25)
    (point,) = sweep(wanted, arrivals=evenly(32, warm_up=0))
    # Waits of 0, 0.075, 0.15 and 0.225 leave time for the reply; 0.3, for its first token alone.
    assert point.objectives.missed == {"latency": 64 - 16, "first_token": 64 - 20}
    assert (point.objectives.goodput, point.objectives.met) == (8, True)
    assert any("raise --warm-up" in note for note in point.notes)


@pytest.mark.parametrize("refuses", [False, True], ids=["it queues", "it refuses"])
def test_the_knee_and_the_best_rate_are_the_last_under_the_capacity(refuses):
    rates = evenly(4, 8, 16, 32, 64)
    points = sweep(Objectives(max_latency=0.3), {"refuses": refuses}, arrivals=rates)
    assert [point.objectives.met for point in points] == [True, True, True, False, False]
    assert knee_of(points) == (points[2], True)
    assert best_of(points).rate == 16
    assert (knee_of(points[:3]).passed, knee_of(points[:1])) == (False, None)
    assert best_of(points[3:]) is None


def test_the_knee_of_fan_outs_is_the_concurrency_that_the_server_has():
    points = sweep(workers=[8, 64], concurrency=[1, 2, 4, 8, 16])
    assert str(knee_of(points).point.level) == "64 workers, 4 at once"
    assert knee_of(points).point.replies_per_second == approx(20)


def test_poisson_arrivals_have_the_rate_and_exponential_gaps():
    arrivals = Arrivals(rates=[100], duration=50, warm_up=3)
    due = arrivals.schedule(100)
    assert sum(0 <= each < 50 for each in due) == 5000
    assert sum(-3 <= each < 0 for each in due) == len(due) - 5000 == 300
    gaps = [later - earlier for earlier, later in pairwise(due)]
    assert statistics.stdev(gaps) == approx(0.01, rel=0.05)
    assert statistics.median(gaps) == approx(0.00693, rel=0.05)
    assert due == arrivals.schedule(100)
