import contextlib
import re
import shutil
import subprocess
import sys
import threading
from decimal import Decimal
from importlib import resources

import pytest
from prometheus_client import CollectorRegistry, Counter, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.scrape import fill
from fanout import Coordinator, Task, tool
from fanout.journal import file
from fanout.journal.totals import DURATIONS
from fanout.testing import Fault, Reply
from fanout.views.metrics import Metrics

GOAL = "What was agreed?"
REFUSAL = Reply(refusal="No.")


class Scrape:
    """The metrics as Prometheus would read them: through their text."""

    def __init__(self, journal):
        registry = CollectorRegistry()
        registry.register(Metrics(journal))
        text = Metrics(journal).text()
        assert text == generate_latest(registry).decode()
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the matching series, to the nano-dollar."""
        return sum(
            Decimal(f"{sample.value:.9f}")
            for sample in self.samples
            if sample.name == f"fanout_{name}" and labels.items() <= sample.labels.items()
        )

    def counters(self):
        return {
            (sample.name, *sorted(sample.labels.items())): sample.value
            for sample in self.samples
            if sample.name.endswith(("_total", "_bucket", "_count", "_sum"))
        }


def assert_agrees(scrape, *reports):
    unit = reports[0].cost.unit
    spent = "cost_usd_total" if unit == "usd" else "tokens_total"

    def total(part):
        return sum(getattr(report.cost, part) for report in reports)

    assert scrape(spent) == scrape(f"budget_used_{unit}_total") == total("total")
    assert scrape(spent, role="work") == total("work")
    assert scrape(f"budget_granted_{unit}_total") == total("budget")
    assert scrape(f"wasted_{unit}_total") == total("wasted")
    assert scrape(f"overrun_{unit}_total") == total("overrun")
    lost = scrape("uncertain_usd_total") if unit == "usd" else scrape(spent, kind="uncertain")
    assert lost == total("uncertain")
    assert scrape("calls_total") - scrape("calls_total", model="tool") == total("calls")
    assert float(scrape("coordination_share")) == pytest.approx(reports[-1].coordination_share)


def in_turn(*answers):
    return lambda call: answers[call.number - 1] if call.number <= len(answers) else None


def test_the_counters_equal_the_providers_bill(coordinator, provider, notes, journal):
    reports = [coordinator.run_sync(GOAL, documents=notes(count)) for count in (2, 3)]
    scrape = Scrape(journal)
    assert_agrees(scrape, *reports)
    assert scrape("cost_usd_total", pipeline="default", model="test") == provider.bill > 0
    assert scrape("tokens_total") == provider.tokens
    assert scrape("call_duration_seconds_bucket", le="+Inf") == provider.requests
    assert scrape("call_duration_seconds_sum") > 0
    assert scrape("tasks_total", verdict="trusted") == 5
    assert scrape("runs_started_total") == scrape("runs", status="complete") == 2


@pytest.mark.parametrize("budget", [{"budget": "5"}, {"budget_tokens": 500_000}])
def test_waste_is_counted_once_through_faults_retries_and_top_ups(
    coordinator, provider, notes, journal, budget
):
    cut = Reply("longer than the cap " * 1000)
    provider.script = in_turn(Fault(500), Fault.drop(), cut, Fault(400), REFUSAL, cut, REFUSAL)
    first = coordinator.run_sync(GOAL, documents=notes(4), concurrency=1, **budget)
    before, waste = Scrape(journal), f"wasted_{first.cost.unit}_total"
    assert_agrees(before, first)
    assert before(waste, reason="call_failed") == first.cost.uncertain > 0
    assert before(waste, reason="failed") > 0
    assert before("tasks_total", verdict="refused") == 2
    assert (before("retries_total"), before("continuations_total")) == (2, 2)

    second = coordinator.resume_sync(first.run, retry_excluded=True, add_budget=7)
    after = Scrape(journal)
    assert second.status == "complete"
    assert_agrees(after, second)
    assert after(waste) == before(waste)
    assert (after("runs", status="partial"), after("runs", status="complete")) == (0, 1)
    assert after("runs_started_total") == 1


def test_no_token_is_of_two_kinds(coordinator, provider, journal):
    usage = {
        "prompt_tokens": 50,
        "completion_tokens": 30,
        "prompt_tokens_details": {"cached_tokens": 40},
        "completion_tokens_details": {"reasoning_tokens": 25},
    }
    provider.script = Reply("Done.", usage=usage)
    calls = coordinator.run_sync(GOAL, strategy="none").cost.calls
    scrape = Scrape(journal)
    for kind, tokens in {"input": 10, "cached": 40, "output": 5, "reasoning": 25}.items():
        assert scrape("tokens_total", kind=kind) == tokens * calls > 0
    assert scrape("tokens_total") == 80 * calls


def test_an_overrun_is_counted(provider, model_for, journal):
    provider.script = in_turn(Reply("word " * 3000, ignore_cap=True))
    coordinator = Coordinator(model_for(provider, max_output_tokens=64), budget="1")
    report = coordinator.run_sync(GOAL, strategy="none")
    assert report.cost.overrun > 0
    assert_agrees(scrape := Scrape(journal), report)
    assert scrape("overruns_total") == 1


def test_a_free_model_shows_in_tokens(notes, journal):
    report = Coordinator("extractive").run_sync(GOAL, documents=notes(3))
    scrape = Scrape(journal)
    assert scrape("cost_usd_total") == scrape("budget_used_tokens_total") == 0
    assert scrape("tokens_total") == report.cost.total > 0
    assert float(scrape("coordination_share")) == pytest.approx(report.coordination_share)


def test_reuse_is_counted_and_deleting_runs_lowers_no_counter(coordinator, notes, journal):
    first = coordinator.run_sync(GOAL, documents=notes(2))
    second = coordinator.run_sync(GOAL, documents=notes(3), reuse=first.run)
    before = Scrape(journal)
    assert (before("tasks_reused_total"), before("tasks_total")) == (2, 5)
    coordinator.delete(first.run, second.run)
    after = Scrape(journal)
    assert after.counters() == before.counters()
    assert after("runs") == 0


def test_an_approval_shows_while_it_waits(coordinator, provider, journal):
    @tool(effect="irreversible", cost="0.25")
    def refund() -> str:
        """Pay a customer back."""
        return "paid"

    provider.script = in_turn(Reply(tools=[("refund", {})]))
    report = coordinator.run_sync(GOAL, tasks=[Task("t", "Refund it.")], tools=[refund])
    waiting = Scrape(journal)
    assert waiting("pending_calls", state="awaiting_approval") == 1
    assert waiting("pending_since_timestamp_seconds") > 0
    coordinator.approve(report.run, report.pending[0].call)
    report = coordinator.resume_sync(report.run, tools=[refund])
    assert_agrees(done := Scrape(journal), report)
    assert done("pending_calls") == done("pending_since_timestamp_seconds") == 0
    assert done("cost_usd_total", model="tool") == Decimal("0.25")


@pytest.fixture
def stuck(provider, notes, tmp_path):
    """A process whose run has had one call answered, and whose second never will be."""
    sent = threading.Event()
    provider.script = lambda call: (sent.set() or Fault.hang()) if call.number == 2 else None
    for name, text in notes(2).items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "fanout", "run", GOAL, *notes(2), "--concurrency=1"]
    command += ["--model=test", f"--base-url={provider.url}", "--price=1,2", "--budget=1"]
    with subprocess.Popen([*command, "--context-window=32000"], cwd=tmp_path) as process:
        try:
            assert sent.wait(60)
            yield process
        finally:
            process.kill()


def test_a_run_shows_as_it_goes_and_its_crash_is_counted_once(
    stuck, coordinator, provider, journal
):
    live = Scrape(journal)
    assert live("calls_in_flight") == live("runs", status="running") == 1
    assert live("cost_usd_total") == provider.calls[0].cost

    stuck.kill()
    stuck.wait()
    with contextlib.closing(file.connect(journal)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        release = threading.Timer(20, writer.rollback)  # a scrape that waited would then see 0
        release.start()
        busy = Scrape(journal)
        release.cancel()
    assert busy("calls_in_flight") == 1

    dead = Scrape(journal)
    assert (dead("calls_in_flight"), dead("runs", status="interrupted")) == (0, 1)
    assert dead("wasted_usd_total", reason="call_interrupted") == dead("uncertain_usd_total") > 0
    assert Scrape(journal).counters() == dead.counters()

    report = coordinator.resume_sync("r1")
    assert report.status == "complete"
    assert_agrees(Scrape(journal), report)


def test_a_scrape_does_no_more_work_for_more_calls(tmp_path, monkeypatch):
    connect, steps = file.connect, []

    def counting(path):
        database = connect(path)
        database.set_progress_handler(lambda: steps.append(path), 1)
        return database

    small, large = tmp_path / "small.db", tmp_path / "large.db"
    fill(small, runs=2, calls=200, pipelines=1)
    shutil.copy(small, large)
    fill(large, runs=2, calls=200, pipelines=1)  # the same calls again, so the same series
    monkeypatch.setattr(file, "connect", counting)
    assert 2 * Scrape(small)("calls_total") == Scrape(large)("calls_total") == 800
    assert steps.count(small) == steps.count(large) > 0


def test_the_buckets_are_the_schemas():
    schema = (resources.files("fanout.journal") / "schema.sql").read_text()
    assert tuple(map(float, re.findall(r"new\.seconds <= ([\d.]+)", schema))) == DURATIONS[:-1]


def test_odd_names_stay_labels(provider, model_for, journal):
    name = 'a"} 1\nfanout_cost_usd_total{b="\\ é'
    Coordinator(model_for(provider), budget="1").run_sync(GOAL, strategy="none", pipeline=name)
    scrape = Scrape(journal)
    assert scrape("cost_usd_total", pipeline=name) == scrape("cost_usd_total") == provider.bill


def test_a_journal_that_is_missing_or_broken_leaves_an_applications_metrics_alone(journal, caplog):
    registry = CollectorRegistry()
    Counter("orders", "Orders.", registry=registry).inc()
    registry.register(Metrics())
    assert registry.get_sample_value("fanout_journal_readable") == 0
    assert not journal.parent.exists()

    journal.parent.mkdir()
    journal.write_text("something else entirely")
    assert b"orders_total 1" in generate_latest(registry)
    assert "not a fanout journal" in caplog.text

    journal.unlink()
    file.create(journal)
    assert registry.get_sample_value("fanout_journal_readable") == 1
