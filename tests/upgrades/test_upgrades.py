"""Upgrades cost nothing: a run that c65fc15 stored goes on exactly as it would have there.

New runs may get new prompts, so requests are pinned by resuming runs that had made no call yet.
"""

import csv
import difflib
import json
from decimal import Decimal

import pytest

from fanout import InputError, Prompts
from tests.upgrades import model
from tests.upgrades.jobs import OWN_PROMPTS
from tests.upgrades.kept import KEPT, RUN, query, recorded, requests, steps, unpack

BEGUN = [name for name, kept in KEPT.items() if kept.killed != "stored"]
WITH_FINDINGS = [
    "finished-documents",
    "finished-own-prompts",
    "finished-fields",
    "finished-parts",
    "short-of-money",
    "killed-documents",
    "killed-merging",
]


@pytest.fixture
def effects():
    return []


@pytest.fixture
def coordinator(name, journal, provider, effects):
    """For a copy of the kept journal of this `name`."""
    unpack(name, journal)
    provider.script = model.reply
    return KEPT[name].job.coordinator(provider.url, effects)


def known_part(now, then):
    """A report may gain keys and warnings, and may not lose or change anything."""
    if isinstance(then, dict) and isinstance(now, dict):
        if "warnings" in then:
            now = now | {"warnings": [each for each in now["warnings"] if each in then["warnings"]]}
        return {key: known_part(now[key], then[key]) for key in then}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(known_part, now, then))
    return now


def outcome(report):
    """What a run came to. Shares and notes are left out, since they may be worked out anew."""
    kept = {key: report[key] for key in ("status", "answer", "value", "citations", "excluded")}
    tasks = [{key: task[key] for key in ("id", "reason", "cost")} for task in report["tasks"]]
    return kept | {"tasks": tasks, "cost": report["cost"]["total"]}


def assert_sent(provider, expected):
    def lines(bodies):
        return "\n".join(bodies).replace("\\n", "\\n\n").splitlines()

    if (sent := requests(provider.calls)) != expected:
        changes = difflib.unified_diff(lines(expected), lines(sent), "c65fc15", "now", lineterm="")
        pytest.fail("\n".join([f"{len(sent)} requests, for {len(expected)}", *list(changes)[:80]]))


@pytest.mark.parametrize("name", KEPT)
def test_it_opens_whole(name, coordinator):
    then = recorded(name)["report"]
    assert known_part(coordinator.report(RUN).to_json(), then) == then


@pytest.mark.parametrize("name", KEPT)
def test_it_goes_on_with_the_same_requests_and_step_keys(
    name, coordinator, provider, journal, effects
):
    then = recorded(name)
    report = KEPT[name].carry_on(coordinator).to_json()

    assert_sent(provider, then["requests"])
    assert steps(journal) == then["steps"]
    assert effects == then["effects"]  # with their idempotency keys
    assert known_part(outcome(report), outcome(then["ending"])) == outcome(then["ending"])
    assert not any("another way" in warning for warning in report["warnings"])


@pytest.mark.parametrize("name", BEGUN)
def test_nothing_is_paid_for_or_done_twice(name, coordinator, provider, journal, effects):
    """The promise itself, which stands even where a mended fault has to change a request."""
    then = recorded(name)
    report = KEPT[name].carry_on(coordinator)

    assert report.status == "complete"
    assert then["answered"] and not set(requests(provider.calls)) & set(then["answered"])
    done = [(tool, order) for tool, order, _ in then["done"] + effects]
    assert sorted(done) == sorted(
        {(tool, order) for tool, order, _ in then["done"] + then["effects"]}
    )
    twice = "SELECT name FROM calls WHERE result IS NOT NULL GROUP BY key HAVING count(*) > 1"
    assert query(journal, twice) == []
    ((tools,),) = query(journal, "SELECT total(cost) FROM calls WHERE kind = 'tool'")
    paid_before = Decimal(then["report"]["cost"]["total"])
    assert 0 <= report.cost.total - paid_before - provider.bill <= Decimal(tools).scaleb(-9)
    assert report.cost.uncertain == Decimal(then["report"]["cost"]["uncertain"])


@pytest.mark.parametrize("name", KEPT)
def test_the_same_job_under_its_id_is_that_run(name, coordinator, provider, effects):
    then = recorded(name)
    report = KEPT[name].job.run(coordinator, run_id=RUN)

    needs_a_person = KEPT[name].resume or then["report"]["pending"]
    assert report.run == RUN
    assert_sent(provider, [] if needs_a_person else then["requests"])
    assert effects == ([] if needs_a_person else then["effects"])
    assert report.answer == then["report" if needs_a_person else "ending"]["answer"]


@pytest.mark.parametrize(
    ("name", "prompts"),
    [
        ("killed-documents", OWN_PROMPTS),
        ("killed-own-prompts", Prompts(document="Read these minutes for their jokes.")),
        ("killed-own-prompts", None),
    ],
    ids=["added", "reworded", "removed"],
)
def test_a_change_to_a_users_own_prompt_is_another_job(name, prompts, coordinator, provider):
    with pytest.raises(InputError, match=r"different job.*prompts"):
        KEPT[name].job.run(coordinator, run_id=RUN, prompts=prompts)
    assert provider.requests == 0


@pytest.mark.parametrize("name", WITH_FINDINGS)
def test_its_findings_are_reused(name, coordinator, provider, journal):
    job, before = KEPT[name].job, recorded(name)["report"]["tasks"]
    found = [task for task in before if task["trusted"] and "> The team" in task["output"]]
    provider.script = None  # a new run, with today's prompts
    report = job.run(coordinator, reuse=RUN, budget="5")

    assert found and report.status == "complete" and report.citations
    reused = {task.id for task in report.tasks if task.reused_from == RUN}
    assert reused >= {task["id"] for task in found}
    for task in found:
        last_line = job.options["documents"][task["source"]].splitlines()[-1]
        assert not any(last_line in call.prompt for call in provider.calls)
    assert report.cost.total == provider.bill


@pytest.mark.parametrize("name", ["finished-erased"])
def test_only_what_may_have_been_erased_is_read_again(name, coordinator, provider):
    """That release stored the same "nothing relevant" for the recall as for the lunch."""
    then = {task["id"]: task["output"] for task in recorded(name)["report"]["tasks"]}
    assert then["recall.txt"] == then["lunch.txt"]
    found = "- The battery was recalled.\n  > A recall of the battery began in May."
    provider.script = lambda call: found if "<document" in call.last else None
    report = KEPT[name].job.run(coordinator, reuse=RUN)

    assert [task.id for task in report.tasks if task.reused_from != RUN] == ["recall.txt"]
    assert (report.status, provider.requests) == ("complete", 2)
    assert "The battery was recalled" in provider.calls[-1].prompt
    assert any("reading 1 text again" in each and "erased" in each for each in report.warnings)


@pytest.mark.parametrize("name", ["stored-fields", "finished-fields"])
def test_its_fields_reach_the_rows(name, coordinator, tmp_path):
    coordinator.resume_sync(RUN)
    coordinator.export(RUN, rows=tmp_path / "rows.csv")
    rows = csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines())
    assert [(row["part"], row["points"]) for row in rows] == [
        (part, "2") for part in ("case", "battery", "keypad")
    ]


@pytest.mark.parametrize("name", ["killed-react-working"])
def test_the_command_resumes_it_from_its_stored_settings(name, coordinator, provider, fanout):
    then = recorded(name)
    done = fanout("resume", RUN, "--base-url", provider.url, "--json")

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["answer"] == then["ending"]["answer"]
    assert_sent(provider, then["requests"])
