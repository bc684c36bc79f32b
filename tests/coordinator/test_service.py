"""What a long-lived service needs of a coordinator."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest
import trio

from fanout import Coordinator, InputError, JournalError, RunBusy, Task
from fanout.testing import Fault, Reply

GOAL = "What was agreed?"


def test_runs_and_spend_are_empty_before_there_is_a_journal(coordinator, journal):
    assert coordinator.runs() == coordinator.spend() == coordinator.account() == []
    assert not journal.exists()


def test_runs_are_listed_and_spend_is_grouped(coordinator, provider, notes):
    first = coordinator.run_sync(GOAL, documents=notes(3), pipeline="a", tags={"team": "x"})
    provider.script = [Reply(refusal="No.")]
    second = coordinator.run_sync(GOAL, documents=notes(2), pipeline="b")
    listed = [(run.run, run.status, run.cost) for run in coordinator.runs()]
    assert listed == [(each.run, each.status, each.cost.total) for each in (second, first)]
    for wanted in ({"pipeline": "b"}, {"status": "partial"}, {"limit": 1}):
        assert [run.run for run in coordinator.runs(**wanted)] == [second.run]
    assert coordinator.runs(until=date(2020, 1, 1)) == []
    assert [(each.group, each.usd) for each in coordinator.spend(["team", "pipeline"])] == [
        ({"team": "x", "pipeline": "a"}, first.cost.total),
        ({"team": None, "pipeline": "b"}, second.cost.total),
    ]
    [whole] = coordinator.spend([], month=f"{datetime.now(UTC):%Y-%m}")
    assert (whole.usd, whole.calls) == (provider.bill, provider.requests)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (lambda it: it.runs(status="done"), "one of complete"),
        (lambda it: it.runs(since="2026-01-01"), "datetime.date"),
        (lambda it: it.runs(limit=0), "above zero"),
        (lambda it: it.spend(month="2026-13"), "not a month"),
        (lambda it: it.account("a", budget=1, per="week"), "'day', 'month' or 'total'"),
        (lambda it: it.account(budget=1), "give its name"),
        (lambda it: Coordinator(max_in_flight=0), "above zero"),
    ],
)
def test_wrong_arguments_are_named(coordinator, wrong, said):
    with pytest.raises(InputError, match=said):
        wrong(coordinator)


def test_a_run_that_is_being_driven_has_an_exception_of_its_own(coordinator, provider, notes):
    provider.script = Fault.hang()
    job = {"documents": notes(1), "run_id": "one"}

    async def main():
        async with coordinator.start(GOAL, **job) as run:
            while (await anext(aiter(run)))["event"] != "call_started":
                pass
            for again in (coordinator.resume("one"), coordinator.run(GOAL, **job)):
                with pytest.raises(RunBusy) as raised:
                    await again
                assert isinstance(raised.value, JournalError)
            run.cancel()

    asyncio.run(main())


@pytest.mark.parametrize("loops", ["one", "one for each"])
def test_calls_in_flight_are_limited_over_all_runs(provider, model_for, notes, loops):
    provider.latency = 0.1
    coordinator = Coordinator(model_for(provider), max_in_flight=3, budget="1", documents=notes(5))

    async def together():
        return await asyncio.gather(*(coordinator.run(GOAL) for _ in range(4)))

    with ThreadPoolExecutor(4) as threads:
        apart = (threads.submit(trio.run, coordinator.run, GOAL) for _ in range(4))
        reports = asyncio.run(together()) if loops == "one" else [it.result() for it in [*apart]]
    assert {report.status for report in reports} == {"complete"}
    assert provider.peak_in_flight == 3


def test_a_cancelled_run_gives_its_places_back(provider, model_for, notes):
    provider.script = [Fault.hang()]
    coordinator = Coordinator(model_for(provider), max_in_flight=1, budget="1", documents=notes(5))

    async def main():
        async with coordinator.start(GOAL) as run:
            while not provider.requests:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            run.cancel()
        return await coordinator.run(GOAL)

    assert asyncio.run(main()).status == "complete"


def test_a_finished_tasks_event_has_its_result(coordinator, provider, notes):
    def finished(**options):
        events = []
        coordinator.run_sync(GOAL, on_event=events.append, event_content=True, **options)
        return {e["task"]: e for e in events if e["event"] == "task_finished"}

    events = finished(documents=notes(2) | {"copy.txt": notes(1)["note-000.txt"]})
    assert "meeting 1" in events["note-001.txt"]["result"]
    assert events["copy.txt"]["result"] == events["note-000.txt"]["result"] is not None

    provider.script = ["[1, 2]", Reply(refusal="No.")]
    tasks = [
        Task("typed", "Count.", output_type=list[int]),
        Task("bad", "No.", depends_on=["typed"]),
    ]
    events = finished(tasks=tasks)
    assert (events["typed"]["value"], events["bad"]["result"]) == ([1, 2], None)
