"""`fanout account`, `--account`, and the calls that an invoice is checked against."""

import csv
import json
import time
from decimal import Decimal

import pytest

from fanout.cli import main
from fanout.testing import Fault


def test_an_account_is_made_met_raised_and_listed(provider, notes, tmp_path, capsys):
    (folder := tmp_path / "notes").mkdir()
    for name, text in notes(60).items():
        (folder / name).write_text(text)
    assert main(["account", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == []
    assert main(["account", "research", "--budget", "0.015", "--per", "month"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:3] == ["research", "month", "0.015"]

    run = ["run", "What was agreed?", str(folder), "--model=test", f"--base-url={provider.url}"]
    assert main([*run, "--price=1,2", "--budget=1", "--account=research"]) == 3
    said = capsys.readouterr().err
    assert "the account 'research' has too little left of its $0.015 a month" in said
    assert "--add-budget" not in said
    assert provider.bill <= Decimal("0.015")

    assert main(["account", "research", "--budget", "2"]) == main(["resume", "r1"]) == 0
    capsys.readouterr()
    assert main(["account", "--json"]) == 0
    [account] = json.loads(capsys.readouterr().out)
    assert (account["per"], Decimal(account["remaining"])) == ("month", 2 - provider.bill)
    assert main(["runs", "--account", "research", "--json"]) == 0
    assert [run["account"] for run in json.loads(capsys.readouterr().out)] == ["research"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("new --budget 5", "needs both --budget and --per"),
        ("new --per day", "needs both --budget and --per"),
        ("new --budget-tokens 5 --per day", "is in dollars"),
        ("new --budget five --per day", "is not a number"),
        ("new --budget=-1 --per day", "is negative"),
        ("new --budget 5 --per week", "invalid choice"),
        ("--budget 5 --per day", "name the account"),
        ("new", "there is no account 'new'"),
    ],
)
def test_what_cannot_be_an_account_is_refused(coordinator, capsys, words, said):
    before = [coordinator.account("old", budget=1, per="day")]
    assert main(["account", *words.split()]) == 2
    assert said in capsys.readouterr().err
    assert coordinator.account() == before


def test_the_calls_of_a_month_match_the_providers(coordinator, provider, notes, tmp_path, capsys):
    provider.script = [Fault(429)]
    coordinator.account("team", budget=1, per="day")
    gone = coordinator.run_sync("Why?", documents=notes(2), account="team", tags={"a": "=1"})
    coordinator.run_sync("How?", documents=notes(3), pipeline="=cmd")
    target = tmp_path / "calls.csv"

    def calls(*more):
        assert main(["spend", "--calls", str(target), *more]) == 0
        with target.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    rows = calls("--month", time.strftime("%Y-%m", time.gmtime()))
    assert {row["request_id"]: Decimal(row["usd"]) for row in rows} == {
        f"req_{call.number}": call.cost for call in provider.calls
    }
    assert {row["provider"] for row in rows} == {"compatible"}
    assert {(row["account"], row["pipeline"]) for row in rows} == {
        ("team", "default"),
        ("", "'=cmd"),
    }
    assert calls("--month", "2020-01") == []
    assert "deleted" not in capsys.readouterr().err
    coordinator.delete(gone.run)
    assert len(calls()) == 4
    assert f"deleted runs, which cost ${gone.cost.total}," in capsys.readouterr().err
