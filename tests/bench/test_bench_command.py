import json
import os
import signal
import subprocess
import sys
import threading
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from fanout.cli import main
from fanout.journal import Journal
from fanout.testing import Fault, Provider, Reply

SMALL = ["bench", "--workers", "4,8", "--concurrency", "4", "--reply-tokens", "20"]
BY_THE_CLOCK = ["bench", "--rate", "20,40", "--duration", "0.2", "--warm-up", "0"]


@pytest.fixture(autouse=True)
def handlers_restored():
    before = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, before)


def against(provider, load=SMALL):
    model = ["--model", "test", "--base-url", provider.url]
    return [*load, *model, "--price", "1,2", "--context-window", "8000"]


def test_the_default_goes_to_its_own_provider_whatever_the_environment_says(
    provider, monkeypatch, capsys, journal
):
    for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
        monkeypatch.setenv(name, provider.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real")
    monkeypatch.setenv("FANOUT_MODEL", "other")
    assert main([*SMALL, "--latency", "0", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [point["replies"] for point in result["points"]] == [4, 8]
    assert result["base_url"] != provider.url
    assert provider.requests == 0
    assert not journal.exists()
    assert os.environ["no_proxy"] == ""


def test_it_prints_a_table_draws_a_plot_and_keeps_a_journal_if_asked(capsys, tmp_path):
    plot, kept = tmp_path / "sweep.svg", tmp_path / "kept.db"
    with Provider([Fault(503)]) as provider:
        more = ["--budget", "1", "--stream", "--plot", str(plot), "--journal", str(kept)]
        assert main([*against(provider), *more]) == 0
    out, err = capsys.readouterr()
    heading, first, second, note, *_ = out.splitlines()
    assert "first p50" in heading
    assert (first.split()[0], first.split()[-3], second.split()[-3]) == ("4", "1", "0")
    assert "1 http_503" in note
    assert err.index("4 at once: starting") < err.index("4 at once: 3 replies")
    assert f"Spent ${provider.bill.normalize():f}" in err
    assert ElementTree.parse(plot).getroot().tag.endswith("svg")
    assert all(title in plot.read_text() for title in ("First token", "Errors", "Coordination"))
    with Journal(kept) as journal:
        assert [row[0] for row in journal.rows("SELECT pipeline FROM runs")] == ["bench"] * 2


@pytest.mark.parametrize(
    ("script", "budget", "status"), [(None, "0.02", 3), (Fault(500), "1", 1)], ids=["3", "1"]
)
def test_the_status_says_when_it_fell_short(script, budget, status):
    with Provider(script) as provider:
        assert main([*against(provider), "--budget", budget]) == status


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("", "needs a cap"),
        ("--budget 1 --workers 1,x", "like 4,16,64"),
        ("--budget 1 --concurrency 0", "1 or more"),
        ("--budget 1 --retries -1", "retries"),
        ("--budget 1 --prompt-tokens 9000", "do not fit"),
        ("--budget 1 --max-output-tokens 5", "give one"),
        ("--budget 1 --fault-rate 0.5", "--fault-rate is the test provider's"),
        ("--budget 1 --plot sweep.txt", ".svg or .png"),
        ("--budget 1 --plot no/such/sweep.svg", "cannot be written"),
        ("--budget 1 --seed 1", "--seed is the test provider's"),
        ("--budget 1 --rate 5", "drop --workers"),
        ("--budget 1 --warm-up 5", "give --rate too"),
        ("--budget 1 --attainment 0.9", "needs an objective"),
        ("--budget 1 --max-gap 1 --attainment 95", "like 0.95"),
        ("--budget 1 --max-latency nan", "--max-latency must be above zero"),
        ("--budget 1 --prompts no-such.txt", "cannot be read"),
        ("--budget 1 --prompts table.csv", ".txt or a .jsonl"),
        ("--budget 1 --prompts any.txt --prompt-tokens 9", "made-up prompts"),
    ],
)
def test_bad_input_is_refused_before_any_call(provider, capsys, flags, said):
    assert main([*against(provider), *flags.split()]) == 2
    assert said in capsys.readouterr().err
    assert provider.requests == 0


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--rate 0", "above zero"),
        ("--rate inf", "above zero"),
        ("--rate fast", "calls a second"),
        ("--rate 1", "none is due"),
        ("--rate 1e9", "lower it"),
        ("--warm-up -1", "zero or more"),
        ("--concurrency 4,8", "give one"),
        ("--retries 1", "would add to --rate"),
    ],
)
def test_bad_arrivals_are_refused(provider, capsys, flags, said):
    assert main([*against(provider, BY_THE_CLOCK), "--budget", "1", *flags.split()]) == 2
    assert said in capsys.readouterr().err


def test_a_missed_objective_is_named_and_has_its_own_status(capsys, tmp_path):
    more = ["--budget", "1", "--max-first-token", "100", "--plot", str(tmp_path / "rates.svg")]
    with Provider(lambda call: Fault(503) if call.number > 10 else None) as provider:
        assert main([*against(provider, BY_THE_CLOCK), *more]) == 6
    assert all(call.body["stream"] for call in provider.calls)
    heading, first, second, *notes = capsys.readouterr().out.splitlines()
    assert heading.split()[-3:] == ["good", "goodput", "objectives"]
    assert first.split()[-3:] == ["100.0%", "20.00", "met"]
    assert second.split()[-3:] == ["75.0%", "30.00", "missed"]
    assert "40 calls a second: 2 got no reply" in notes
    assert notes[-1] == "The highest rate that met the objectives is 20 calls a second."
    assert "goodput" in (tmp_path / "rates.svg").read_text()


def test_objectives_that_every_point_meets_are_success(provider, capsys):
    assert main([*against(provider), "--budget", "1", "--max-latency", "100", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["met"] is True
    assert result["best"]["concurrency"] == 4


def test_without_usage_there_is_no_token_rate_and_a_warning(capsys):
    with Provider(Reply("Once upon a time", usage=None)) as provider:
        assert main([*against(provider), "--budget", "1"]) == 0
        _, first, _, note, *_ = capsys.readouterr().out.splitlines()
        assert first.split()[4] == "-"
        assert "no usage with 4 of its replies" in note
        assert main([*against(provider), "--budget", "1", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["points"][0]["output_tokens_per_second"] is None
    assert "no usage" in err


def test_the_users_prompts_go_as_they_are_and_repeats_are_admitted(provider, capsys, tmp_path):
    turns = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "d"}]
    lines = ["a\u2028é", {"prompt": "b", "system": "Be brief."}, {"messages": turns}, "e", "f"]
    file = tmp_path / "prompts.jsonl"
    file.write_text("\r\n\r\n".join(json.dumps(n, ensure_ascii=False) for n in lines), "utf-8-sig")
    assert main([*against(provider), "--budget", "1", "--prompts", str(file)]) == 0
    sent = [(call.system, call.last) for call in provider.calls]
    assert set(sent[:4]) == {("", "a\u2028é"), ("Be brief.", "b"), ("Be kind.", "d"), ("", "e")}
    (note,) = (each for each in capsys.readouterr().out.splitlines() if "cache" in each)
    assert note.startswith("8 workers, 4 at once: the file's 5 prompts had to be sent again")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("\n", "has no prompts"),
        ('"a"\n{"text": "b"}', "line 2 of"),
        ('{"prompt": "a", "system": 1}', "line 1 of"),
        ('"a"\n\n{"prompt', "line 3 of"),
        (json.dumps("word " * 9000), "do not fit"),
    ],
    ids=range(5),
)
def test_a_bad_file_of_prompts_is_refused(provider, capsys, tmp_path, content, said):
    (file := tmp_path / "prompts.jsonl").write_text(content)
    assert main([*against(provider), "--budget", "1", "--prompts", str(file)]) == 2
    assert said in capsys.readouterr().err
    assert provider.requests == 0


def test_a_bad_option_of_the_test_provider_is_named(capsys):
    assert main([*SMALL, "--fault-rate", "2"]) == 2
    assert "between 0 and 1" in capsys.readouterr().err


def test_an_interruption_keeps_what_was_measured_and_says_what_was_spent():
    stuck = threading.Event()

    def hang_in_the_second_point(call):
        if call.number <= 5:
            return None
        stuck.set()
        return Fault.hang()

    with Provider(hang_in_the_second_point) as provider:
        command = [sys.executable, "-m", "fanout", *against(provider), "--budget", "1", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert stuck.wait(60)
            process.terminate()
            result = json.loads(process.communicate()[0])
    assert process.returncode == 130
    assert [point["replies"] for point in result["points"]] == [4]
    assert Decimal(result["cost"]["total"]) >= provider.bill
