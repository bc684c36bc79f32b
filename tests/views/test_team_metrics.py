"""Accounts, running runs, tags as labels, and journals that are several or are replaced."""

import contextlib
import shutil
import sqlite3
from decimal import Decimal

import pytest
from prometheus_client.parser import text_string_to_metric_families

from fanout import InputError, Metrics
from fanout.cli import main
from fanout.testing import Reply
from fanout.views import metrics

GOAL = "What was agreed?"


def scraped(text):
    """A function that sums the matching series, to the nano-dollar."""
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]

    def total(name, **labels):
        found = [s for s in samples if s.name == f"fanout_{name}"]
        assert found, name
        return sum(Decimal(f"{s.value:.9f}") for s in found if labels.items() <= s.labels.items())

    return total


def scrape(*journals, **options):
    return scraped(Metrics(journals, **options).text())


def back_up(journal, copy):
    with (
        contextlib.closing(sqlite3.connect(journal)) as source,
        contextlib.closing(sqlite3.connect(copy)) as target,
    ):
        source.backup(target)
    return copy


def test_an_account_and_a_running_run_show_what_is_left(coordinator, provider, notes):
    coordinator.account("team", budget="2", per="month")
    seen = []

    async def merge(results, ctx):
        seen.append((scrape(), provider.bill))
        return "Merged."

    coordinator.run_sync(GOAL, documents=notes(3), account="team", merge=merge, budget="1.5")
    [(live, bill)], ended = seen, scrape()
    assert live("running_budget_usd", pipeline="default") == Decimal("1.5")
    assert live("running_remaining_usd", pipeline="default") == Decimal("1.5") - bill
    assert ended("running_budget_usd") == ended("running_remaining_usd") == 0
    for each in (live, ended):
        assert each("account_budget_usd", account="team") == 2
        assert each("account_spent_usd", account="team") == bill > 0
        assert each("account_remaining_usd", account="team") == 2 - bill


def test_the_last_finished_run_gives_the_status(coordinator, provider, notes):
    refusal = Reply(refusal="No.")
    for script, status in ((refusal, "failed"), ([refusal], "partial"), (None, "complete")):
        provider.script = script
        coordinator.run_sync(GOAL, documents=notes(2))
        assert scrape()("last_run", status=status) == scrape()("last_run") == 1


def test_a_tag_becomes_a_label_with_a_bound_on_its_values(coordinator, provider, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_VALUES", 3)
    costs = {}
    for name in ('a"\n', "b", "", "c", "d", "b"):
        report = coordinator.run_sync(GOAL, strategy="none", tags={"cost-centre": name})
        costs[name] = costs.get(name, 0) + report.cost.total
        total = scrape(labels="cost-centre")
        assert total("cost_usd_total") == provider.bill
    for name in ('a"\n', "b", ""):
        assert total("cost_usd_total", cost_centre=name) == costs[name]
    assert total("cost_usd_total", cost_centre="(other)") == costs["c"] + costs["d"]


def test_a_tag_never_takes_the_place_of_a_label(coordinator, provider, capsys):
    coordinator.run_sync(GOAL, strategy="none", tags={"model": "mine"})
    assert main(["metrics", "--label", "model", "--label", "job"]) == 0
    total = scraped(capsys.readouterr().out)
    assert total("cost_usd_total", model="test", tag_model="mine", tag_job="") == provider.bill
    with pytest.raises(InputError, match="share a label"):
        Metrics(labels=["a-b", "a.b"])


def test_journals_add_up_and_a_copy_counts_once(coordinator, provider, notes, tmp_path, capsys):
    one, two, copy = (tmp_path / f"{name}.db" for name in ("one", "two", "copy"))
    for path in (one, two):
        coordinator.run_sync(GOAL, documents=notes(2), journal=path)
    back_up(one, copy)
    coordinator.run_sync(GOAL, documents=notes(3), journal=one)
    assert main(["metrics", *(f"--journal={path}" for path in (copy, one, two, two))]) == 0
    total = scraped(capsys.readouterr().out)
    assert total("cost_usd_total") == provider.bill
    assert total("calls_total") == total("call_duration_seconds_count") == provider.requests
    assert (total("runs"), total("last_run"), total("journal_readable")) == (3, 1, 1)

    coordinator.run_sync(GOAL, documents=notes(4), journal=copy)
    assert scrape(copy, one, two)("cost_usd_total") == provider.bill

    two.write_text("something else entirely")
    total = scrape(copy, one, two)
    assert (total("cost_usd_total"), total("journal_readable")) == (provider.bill, 0)


@pytest.mark.parametrize("how", ["removed", "folder removed", "restored"])
def test_no_counter_falls_when_a_journal_is_replaced(
    coordinator, provider, notes, journal, tmp_path, how
):
    coordinator.run_sync(GOAL, documents=notes(2))
    older = back_up(journal, tmp_path / "older.db")
    coordinator.run_sync(GOAL, documents=notes(6))
    exporter = Metrics()
    exporter.text()
    if how == "restored":
        shutil.copy(older, journal)
        assert scrape()("cost_usd_total") == provider.bill
    elif how == "removed":
        journal.unlink()
    else:
        shutil.rmtree(journal.parent)
    for count in (1, 12):
        coordinator.run_sync(GOAL, documents=notes(count))
        for total in (scraped(exporter.text()), scrape()):
            assert total("cost_usd_total") == provider.bill
            assert total("call_duration_seconds_count") == provider.requests
