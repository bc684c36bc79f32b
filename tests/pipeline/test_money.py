"""One budget over many stages: what a short one buys, and what a crash cannot lose."""

import contextlib
import functools
import os
import shutil
import sqlite3
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from math import comb

import pytest

from fanout import Coordinator
from fanout.journal import Writer
from fanout.stages import Answer, Count, Extract, Keep, Themes
from fanout.testing import Provider
from tests.pipeline.labeller import SCHEMA, asked, by_intent, intent_of, knowing, tickets
from tests.sittings import cut_short, rows

STAGES = [Keep("Is this a complaint?"), Extract(SCHEMA), Count(by="intent")]
SEEDS = int(os.environ.get("INTERVAL_SEEDS", 12))


def run(coordinator, given, stages=STAGES, **options):
    return coordinator.run_sync(
        "What is wrong?", documents=given, text_columns="body", stages=stages, **options
    )


def cells(report):
    shown = ("id", "status", "keep", "intent", "theme", "intent_evidence")
    return [tuple(map(row.get, shown)) for row in report.rows()]


@functools.cache
def upper(x, of, read):
    """The largest number of marked rows under which at most x in the sample is not too rare."""

    def chance(marked):
        ways = sum(comb(marked, k) * comb(of - marked, read - k) for k in range(x + 1))
        return Fraction(ways, comb(of, read))

    return next(k for k in range(x, of + 1) if k == of or chance(k + 1) <= Fraction(1, 40))


def test_bounds_on_a_short_budget_are_the_formulas_and_cover_the_truth(model_for, journal):
    given = tickets(400, distinct=260)
    truth = Counter(intent_of(each["body"]) for each in given)

    def stubborn(text, call):
        return {"keep": "?"} if text.startswith("Order 17 ") else by_intent(text, call)

    covered = Counter()
    for seed in range(SEEDS):
        with Provider(knowing(stubborn, slips=1 / 200, seed=seed)) as provider:
            report = run(Coordinator(model_for(provider)), given, seed=seed, budget="0.011")
            assert report.status == "partial" and provider.bill <= Decimal("0.011")
        sql = "SELECT state, input FROM rows WHERE run = ? ORDER BY rank"
        order = rows(journal, sql, seed + 1)
        start = order[: [state for state, _ in order].index(None)]
        failed = sum(state == "excluded" for state, _ in start)
        assert 50 < len(start) < 350
        for group in report.counts[0].groups:
            yes = sum(state == "finished" and group.key[0] in text for state, text in start)
            low = 400 - upper(len(start) - yes, 400, len(start))
            assert (group.low, group.high) == (low, upper(yes + failed, 400, len(start)))
            covered[group.low <= truth[group.key[0]] <= group.high] += 1
    assert covered[True] >= 0.93 * covered.total(), covered


@pytest.mark.parametrize("wordy", [1, 12])
def test_a_short_budget_finishes_its_rows_and_a_top_up_finishes_the_rest(
    provider, coordinator, wordy
):
    def verbose(text, call):
        cells = by_intent(text, call)
        return cells | {"keep_why": "it says so " * wordy} if "keep" in cells else cells

    provider.script, given = knowing(verbose), tickets(600)
    whole = run(coordinator, given)
    half, before = (whole.cost.total / 2).quantize(Decimal("0.0001")), provider.bill
    provider.calls.clear()
    short = run(coordinator, given, budget=half)
    keep, extract, _ = short.stages
    assert provider.bill - before <= half
    assert 600 - keep.not_checked > 0.3 * 600 and extract.not_checked <= 64
    assert [gap.what for gap in short.coverage.not_checked][-1] == "the remaining rows"
    done = coordinator.resume_sync(short.run, add_budget=short.finish.add_budget)
    assert (done.status, cells(done), done.counts) == ("complete", cells(whole), whole.counts)
    assert not done.coverage.not_checked
    assert wordy > 1 or set(Counter(asked(provider, "keep_why")).values()) == {1}


def test_the_answer_is_reserved_before_any_row(provider, coordinator):
    stages = [Keep("A complaint?"), Themes("What is wrong?"), Answer(by="theme")]
    enough = coordinator.plan_sync("?", documents=(given := tickets(3000)), stages=stages).enough
    report = run(coordinator, given, stages, budget=enough / 3)
    assert (report.status, report.unmerged, report.error) == ("partial", False, None)
    assert provider.bill <= enough / 3 and report.stages[-1].rows_in > 200


def test_a_row_that_the_whole_budget_could_not_fund_is_set_aside_and_named(provider, coordinator):
    provider.script = knowing(by_intent)
    given = [*tickets(20), {"body": "Far too long. " * 4000 + "It is: refund"}]
    short = run(coordinator, given, [Extract(SCHEMA)], budget="0.01")
    assert (short.excluded, short.counts[0].read) == (["extract: 21"], 20)
    assert "set aside" in short.rows()[-1]["note"]
    provider.script = None
    assert (
        coordinator.resume_sync(short.run, add_budget=short.finish.add_budget).status == "complete"
    )


def test_a_deadline_leaves_rows_for_a_resume_that_needs_no_retry(provider, coordinator):
    provider.script = knowing(by_intent)
    late = run(coordinator, tickets(50), deadline=1e-9)
    assert (late.stages[0].not_checked, provider.requests) == (50, 0)
    assert coordinator.resume_sync(late.run).status == "complete"


def test_a_real_kill_loses_only_the_calls_in_flight(provider, model_for):
    provider.script, model = knowing(by_intent), model_for(provider)

    def drive():
        run(Coordinator(model), tickets(300), budget=1, run_id="r", concurrency=1)

    assert cut_short(provider, lambda call: call.number == 7, drive)
    report = Coordinator().resume_sync("r")
    assert report.status == "complete" and provider.bill <= report.cost.total
    assert len({call.prompt for call in provider.calls}) == provider.requests - 1


def test_a_crash_at_any_commit_resumes_to_the_same_rows(tmp_path, monkeypatch, model_for):
    crashes = []

    def watched(writer, database, batch, commit=Writer._commit):
        crashes[-1:] = [(path, provider.bill) for path, _ in crashes[-1:]]
        commit(writer, database, batch)
        with contextlib.closing(sqlite3.connect(tmp_path / f"{len(crashes)}.db")) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            database.backup(copy)
        crashes.append((tmp_path / f"{len(crashes)}.db", provider.bill))

    def script(call):
        """It gets one row wrong until it is told so."""
        if "one that fits" in call.system:
            return None
        if "not accepted" not in call.last and "Order 3 " in call.last:
            return knowing(lambda t, c: {} if "Order 3 " in t else by_intent(t, c))(call)
        return knowing(by_intent)(call)

    stages = [*STAGES[:2], Themes("What is wrong?"), Answer(by="theme")]
    monkeypatch.setattr("fanout.pipeline.blocks.BLOCK", 16)
    with Provider(script) as provider:
        with monkeypatch.context() as patch:
            patch.setattr(Writer, "_commit", watched)
            given = tickets(30, distinct=40)
            whole = run(Coordinator(model_for(provider)), given, stages, budget=1, pack=6)
        assert whole.status == "complete" and len(crashes) > 20
        for path, billed in crashes:
            before, path = provider.bill, shutil.copy(path, tmp_path / f"resumed-{path.name}")
            report = Coordinator(journal=path).resume_sync(whole.run)
            assert (report.status, cells(report)) == ("complete", cells(whole)), path
            assert (report.counts, report.warnings) == (whole.counts, whole.warnings), path
            assert billed + provider.bill - before <= report.cost.total, path
            assert report.cost.total - report.cost.uncertain == whole.cost.total, path
