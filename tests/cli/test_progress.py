"""The plain lines that stand in for the live display."""

from fanout.testing import Fault, Reply


def test_exclusions_past_the_tenth_are_announced_once(invoke, provider, model_flags, notes_folder):
    provider.script = Reply(refusal="No.")
    told = invoke("run", "What?", notes_folder(13), *model_flags, "--budget", "1").err
    assert told.count("\nexcluded ") == 10
    assert told.count("they follow in the report") == 1


def test_a_short_budget_is_one_line(invoke, model_flags, notes_folder):
    ended = invoke("run", "What?", notes_folder(40), *model_flags, "--budget", "0.015")
    assert "unfunded (" in ended.out
    assert (ended.err.count("money is short"), ended.err.count("\nexcluded ")) == (1, 0)


def test_a_burst_of_rate_limits_is_one_line(
    invoke, provider, model_flags, notes_folder, monkeypatch
):
    monkeypatch.setattr("fanout.cli.progress._LINE_EVERY", 3600)
    limited = Fault(429, headers={"retry-after-ms": "1"})
    provider.script = lambda call: limited if call.number <= 2 else None
    status, _, told = invoke("run", "What?", notes_folder(2), *model_flags, "--budget", "1")
    assert (status, told.count("test is rate limiting")) == (0, 1)
