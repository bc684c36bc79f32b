import asyncio
import re
import socket
from decimal import Decimal

import pytest

from budgets import Budget
from fanout import InputError
from fanout.bench import Arrivals, Load, Sweep
from fanout.bench.figures import Percentiles
from fanout.testing import Fault, Provider, Reply


@pytest.fixture
def swept(model_for, journal):
    def run(provider, budget="5", model=None, **load):
        usual = {"workers": [6], "concurrency": [3], "prompt_tokens": 100, "reply_tokens": 20}
        model = model_for(provider, **model or {})
        sweep = Sweep(model, Load(**usual | load), Budget.dollars(budget), journal)
        assert list(sweep.run()) == sweep.points
        return sweep

    return run


def merging(call):
    return "<result>" in call.last


def test_a_saturated_server_shows_as_latency_and_not_as_throughput(swept):
    """Only bounds that a slow machine cannot break: it makes calls later, and never earlier."""
    arrived = []

    async def all_at_once(call):
        if not merging(call):
            arrived.append(call)
            while len(arrived) < 16:  # noqa: ASYNC110
                await asyncio.sleep(0.001)

    with Provider(all_at_once, capacity=2, latency=0.03) as provider:
        (point,) = swept(provider, workers=[16], concurrency=[16]).points
    assert provider.peak_in_flight == 16
    assert point.replies_per_second <= 2 / 0.03
    assert point.latency.p50 >= 4 * 0.03
    assert point.latency.max >= 8 * 0.03


def test_each_point_keeps_to_its_concurrency(swept):
    with Provider(latency=0.01) as provider:
        sweep = swept(provider, workers=[2, 8], concurrency=[3, 2])
    assert [(p.workers, p.concurrency) for p in sweep.points] == [(2, 2), (8, 2), (8, 3)]
    assert provider.peak_in_flight <= 3
    assert all(0 < point.in_flight <= point.concurrency for point in sweep.points)


def test_refusals_are_counted_and_not_retried(swept):
    with Provider([Fault(429), Fault(500), Fault(503), Fault.drop(), Reply("")]) as provider:
        (point,) = swept(provider, workers=[8]).points
    kinds = ("http_429", "http_500", "http_503", "connection_broken", "empty")
    assert point.errors == dict.fromkeys(kinds, 1)
    assert (point.calls, point.replies, provider.requests) == (8, 3, 9)


def test_retries_happen_when_asked_for_and_their_errors_still_show(swept):
    with Provider([Fault(500, headers={"retry-after": "0"})]) as provider:
        (point,) = swept(provider, retries=1).points
    assert (point.calls, point.replies, point.errors) == (7, 6, {"http_500": 1})


def test_a_server_that_fails_every_call_is_measured_to_the_end(swept):
    with Provider(Fault(503)) as provider:
        sweep = swept(provider, concurrency=[1, 3])
    assert [(p.replies, p.calls, p.latency) for p in sweep.points] == [(0, 6, None)] * 2
    assert sweep.stopped is None


def test_a_time_out_counts_in_the_latency(swept):
    with Provider(Fault.hang()) as provider:
        (point,) = swept(provider, workers=[2], timeout=0.3).points
    assert point.errors == {"timed_out": 2}
    assert point.latency.p50 >= 0.3


def test_cut_replies_are_no_errors_and_are_merged_through_a_tree(swept):
    with Provider("word " * 500) as provider:
        small = {"context_window": 1000}
        (point,) = swept(provider, model=small, workers=[20], reply_tokens=60).points
    merges = [call for call in provider.calls if merging(call)]
    assert (point.replies, point.cut, point.errors) == (20, 20, {})
    assert point.output_tokens == 20 * 60
    assert len(merges) == provider.requests - 20 > 2
    assert all(call.input_tokens + 60 <= 1000 for call in merges)
    assert point.cost == provider.bill
    assert point.coordination_share == pytest.approx(
        float(sum(call.cost for call in merges) / provider.bill), abs=1e-3
    )


def test_a_reply_that_is_all_reasoning_is_still_load(swept):
    with Provider(Reply(reasoning_tokens=500)) as provider:
        (point,) = swept(provider).points
    assert (point.replies, point.output_tokens) == (6, 6 * 20)
    assert point.coordination_share > 0


def test_a_failed_merge_gives_no_coordination_share(swept):
    with Provider(lambda call: Fault(500) if merging(call) else None) as provider:
        (point,) = swept(provider).points
    assert (point.replies, point.coordination_share) == (6, None)
    assert any("the merge failed" in note for note in point.notes)


def test_prompts_differ_from_their_first_word_and_have_the_chosen_size(swept, provider):
    for _ in range(2):
        swept(provider, concurrency=[2, 3], prompt_tokens=400)
    assert len({call.prompt.split()[0] for call in provider.calls}) == provider.requests == 28
    assert all(360 < call.input_tokens < 440 for call in provider.calls if not merging(call))


def test_streaming_gives_the_first_token_and_the_speed(swept):
    with Provider(latency=0.02, token_latency=0.002, reply_tokens=20) as provider:
        (point,) = swept(provider, stream=True).points
    assert all(call.body["stream"] for call in provider.calls)
    assert 0.02 <= point.first_token.p50 < point.latency.p50
    assert point.stream_tokens_per_second > 0
    assert point.token_gap.max > 0


@pytest.mark.parametrize("budget", ["0.02", "0.04"])
def test_one_budget_covers_the_whole_sweep(swept, budget):
    with Provider(reply_tokens=20) as provider:
        sweep = swept(provider, budget, workers=[4, 8, 16, 32, 64])
    assert 1 < len(sweep.points) < 5
    assert "must be able to hold" in sweep.stopped
    assert all(point.replies == point.workers for point in sweep.points)
    assert Decimal(sweep.to_json()["cost"]["total"]) == provider.bill <= Decimal(budget)


def test_a_budget_that_would_hold_calls_back_is_refused_with_one_that_will_not(swept):
    arrived = []

    async def all_at_once(call):
        arrived.append(call)
        while len(arrived) < 8:  # noqa: ASYNC110
            await asyncio.sleep(0.001)

    size = {"workers": [8], "concurrency": [8], "timeout": 10}
    with Provider(all_at_once) as provider:
        with pytest.raises(InputError, match="must be able to hold") as refusal:
            swept(provider, "0.004", **size)
        assert provider.requests == 0
        enough = re.search(r"hold \$([\d.]+)", str(refusal.value))[1]
        (point,) = swept(provider, enough, **size).points
    assert (point.replies, provider.peak_in_flight) == (8, 8)


def test_a_point_starved_by_overruns_gives_no_figures(swept):
    with Provider(Reply("word " * 9000, ignore_cap=True)) as provider:
        sweep = swept(provider, "0.015", concurrency=[1])
    assert 0 < provider.requests < 6
    assert sweep.points == []
    assert "not the server's" in sweep.stopped


def test_a_bad_key_ends_the_sweep(swept):
    with Provider(api_key="right") as provider:
        sweep = swept(provider, model={"api_key": "wrong"}, concurrency=[1, 2])
    assert "401" in sweep.stopped
    assert (provider.requests, [point.not_sent for point in sweep.points]) == (1, [5])


def test_a_server_that_is_not_there_ends_the_sweep(swept, provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = {"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        sweep = swept(provider, model=nowhere, concurrency=[1, 2])
    assert "not answering" in sweep.stopped
    assert (len(sweep.points), sweep.spent) == (1, 0)


def test_a_bad_key_does_not_leave_calls_waiting_for_their_turn(swept):
    hours = Arrivals(rates=[0.001], duration=10_000, warm_up=0, pattern="constant")
    with Provider(api_key="right") as provider:
        sweep = swept(provider, model={"api_key": "wrong"}, workers=[], arrivals=hours)
    assert "401" in sweep.stopped
    assert (provider.requests, sweep.points[0].not_sent) == (1, 9)


def test_calls_leave_by_the_clock_though_none_is_answered_and_the_warm_up_is_paid_for(swept):
    arrived = []

    async def answer_none_before_the_last(call):
        arrived.append(call)
        while len(arrived) < 15:  # noqa: ASYNC110
            await asyncio.sleep(0.001)

    arrivals = Arrivals(rates=[50], duration=0.2, warm_up=0.1)
    with Provider(answer_none_before_the_last) as provider:
        (point,) = swept(provider, workers=[], concurrency=[99], arrivals=arrivals).points
    assert (provider.requests, provider.peak_in_flight, point.replies) == (15, 15, 10)
    assert (point.cost, point.coordination_share) == (provider.bill, None)


def test_percentiles_are_values_that_were_seen():
    assert Percentiles.of(range(200, 0, -1)) == Percentiles(100, 190, 198, 200)
    assert Percentiles.of([7]) == Percentiles(7, 7, 7, 7)
    assert Percentiles.of([]) is None
