import json

import pytest

from benchmarks.overhead.__main__ import main
from benchmarks.overhead.job import PROMPT_BYTES, Job, prompt
from benchmarks.overhead.referee import Referee
from benchmarks.overhead.results import TARGETS, Results, machine
from benchmarks.overhead.schedule import FIGURES, schedule
from benchmarks.overhead.tables import markdown
from benchmarks.overhead.trials import Trials, Void, require_whole


def test_both_senders_do_the_job_and_are_reported(tmp_path, capsys):
    chosen = ["--contestants", "fanout-httpx,fanout-sdk", "--figures", "large"]
    assert main([*chosen, "--shrink", "500", "--repeats", "1", "--out", str(tmp_path)]) == 0
    trials = json.loads((tmp_path / "overhead.json").read_text())["trials"]
    assert [(t["entrant"], t["results"], t["requests"]) for t in trials] == [
        ("fanout-httpx", 20, 21),
        ("fanout-sdk", 20, 21),
    ]
    assert all(t["cpu_us"] > 0 and t["peak_mib"] > 10 and not t["late_imports"] for t in trials)
    table = capsys.readouterr().out
    assert "| fanout, SDK sender |" in table
    assert "below those that the targets are for" in table
    assert "fanout, httpx sender" in (tmp_path / "overhead.svg").read_text()


def test_the_floor_does_the_job_with_a_commit_before_each_call():
    got = Trials(None).load("floor", workers=6, concurrency=1, commit_delay=0.001)
    assert got["results"] == 6
    assert got["delayed_commits"] >= 6


@pytest.mark.parametrize(("name", "calls"), [("fanout-httpx", range(1, 10)), ("gather", [100])])
def test_tickets_are_labelled_and_counted_as_the_provider_said(name, calls):
    got = Trials(None).label(name, workers=100, concurrency=4)
    assert got["requests"] in calls
    assert got["counts"]["praise"] == 14


def test_the_slow_disk_really_delays_the_journal():
    got = Trials(None).load("fanout-httpx", workers=4, concurrency=1, commit_delay=0.015)
    assert got["delayed_commits"] >= 4
    assert got["phase_seconds"] >= 3 * 0.015


def test_the_stress_tests_run_on_fanout():
    trials = Trials(None)
    assert 0 < trials.cap("fanout-httpx", workers=20)["bill_to_cap"] <= 1
    killed = trials.kill("fanout-httpx", workers=40, latency=0.02)
    assert (killed["results"], killed["answered"]) == (40, True)
    assert 1 <= killed["paid_twice"] <= 2 * 16  # in flight, or answered and not yet on disk


def test_every_prompt_differs_and_is_2_kb():
    words = {"instructions": "Read.", "merge_instructions": "Merge."}
    documents = Job(url="", folder="", workers=50, concurrency=1, **words).documents()
    assert len(set(documents.values())) == 50
    assert {len("Read." + prompt(*each)) for each in documents.items()} == {PROMPT_BYTES}


@pytest.mark.parametrize(
    ("paid", "merges", "said"),
    [("a", 1, "1 of 2 workers"), ("aab", 1, "3 calls"), ("ab", 0, "did not merge")],
)
def test_a_contestant_is_not_taken_at_its_word(paid, merges, said):
    claimed = {"results": 2, "answered": True, "error": None, "children_left": False}
    referee = Referee()
    referee.paid.update(paid)
    referee.merges = merges
    with pytest.raises(Void, match=said):
        require_whole(claimed, referee, workers=2)


def test_trials_are_interleaved_and_slow_peers_repeat_less():
    order = list(schedule(["large", "kill"], ["fanout-httpx", "gather", "agents"], 2, 1))
    large = [name for figure, name in order if figure == "large"]
    assert large == ["fanout-httpx", "gather", "agents", "gather", "fanout-httpx"]
    assert len(order) == len(large) + 3


def test_a_target_is_judged_by_medians_and_a_void_trial_is_named():
    results = Results("", machine(), {"large": FIGURES["large"].settings}, full_size=True)
    for entrant, values in {
        "fanout-httpx": (3, 4, 90),
        "fanout-sdk": (11,),
        "gather": (10,),
    }.items():
        results.trials += [
            {"figure": "large", "entrant": entrant, "cpu_us": value, "peak_mib": 1}
            for value in values
        ]
    results.trials.append({"figure": "large", "entrant": "gather", "void": "it made no call"})
    table = markdown(results)
    assert "| 4 (3–90) / 10 µs | 0.40 | at most 0.50 | met |" in table
    assert "| 11 / 10 µs | 1.10 | at most 0.85 | **missed** |" in table
    assert "| 1.00 | under 1.00 | **missed** |" in table
    assert "it made no call" in table


def test_every_target_has_its_trials():
    for target in TARGETS:
        for figure, entrant, _ in (target.of, target.against):
            assert entrant in FIGURES[figure].entrants
