"""Whatever is given in whatever place, it works or raises an `InputError`, and tells no secret."""

import subprocess
import sys
from pathlib import Path

import pytest

from fanout import Agent, Coordinator, InputError, Model, Task
from fanout.coordinator.options import Options

SECRET = "hunter2"
URL = f"postgresql://ada:{SECRET}@127.0.0.1/runs"
DOCUMENTS = {"a.txt": "The ferry leaves at noon."}
WRONG = [7, 1.5, b"bytes", object(), ["x"], [7], [["x"]], {"x": object()}, {7: 7}, print, "a\0b"]
URLS = [URL, Path(URL), [URL], URL.encode(), f"jdbc:{URL}", f"https://127.0.0.1/a?key={SECRET}"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")


def faults(call, values):
    found = []
    for value in values:
        try:
            call(value)
        except InputError as error:
            if SECRET in str(error):
                found.append(f"{value!r} was told: {error}")
        except Exception as error:
            found.append(f"{value!r} raised {error!r:.200}")
    return found + [f"{path} was made" for path in Path().glob("*:")]


@pytest.mark.parametrize("name", sorted(Options.__annotations__))
def test_an_option(name):
    def plan(value):
        Coordinator(worker=print).plan_sync("When?", **{"documents": DOCUMENTS, name: value})

    # Text for a cluster is an address, which would be tried.
    values = [v for v in WRONG + URLS if not (name == "cluster" and isinstance(v, str | bytes))]
    assert faults(plan, values) == []


@pytest.fixture
def stored():
    coordinator = Coordinator()
    coordinator.run_sync("When does the ferry leave?", documents=DOCUMENTS, run_id="r")
    return coordinator


CALLS = {
    "model": lambda _, v: Coordinator(v).plan_sync("When?", documents=DOCUMENTS),
    "coordinator_model": lambda _, v: Coordinator(None, v).plan_sync("When?", documents=DOCUMENTS),
    "an agent's model": lambda _, v: Agent(v).plan_sync("When?", documents=DOCUMENTS),
    "checklist": lambda _, v: Agent(checklist=v),
    "goal": lambda it, v: it.plan_sync(v, documents=DOCUMENTS),
    "an agent's goal": lambda _, v: Agent(worker=print).plan_sync(v),
    "resume": lambda it, v: it.resume_sync(v),
    "add_budget": lambda it, v: it.resume_sync("r", add_budget=v),
    "report": lambda it, v: it.report(v),
    "delete": lambda it, v: it.delete(v),
    "export": lambda it, v: it.export(v, csv="calls.csv"),
    "html": lambda it, v: it.export("r", html=v),
    "rows": lambda it, v: it.export("r", rows=v),
    "csv": lambda it, v: it.export("r", csv=v),
    "approve's run": lambda it, v: it.approve(v, "c1"),
    "approve's call": lambda it, v: it.approve("r", v),
    "reason": lambda it, v: it.deny("r", "c1", v),
    "note": lambda it, v: it.resolve("r", "c1", happened=True, note=v),
    "a stored run's journal": lambda _, v: Coordinator(journal=v).report("r"),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_argument(stored, name):
    assert faults(lambda value: CALLS[name](stored, value), WRONG + URLS) == []


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (lambda it: Coordinator(["a", "b"]), "model cannot be this list; give a name or"),
        (lambda it: Agent(URL), "model cannot be a URL.*base_url"),
        (lambda it: it.run_sync("When?", journal=URL), "journal cannot be a URL.*SQLite"),
        (lambda it: it.run_sync("When?", documents=[URL]), "documents cannot be a URL.*download"),
        (lambda it: it.run_sync(["When?"]), "goal cannot be this list; give text"),
        (lambda it: it.resume_sync(it.report("r")), "run cannot be this Report.*report.run"),
        (lambda it: it.resolve("r", "c1", happened="no"), "happened cannot be text; give True"),
        (lambda it: it.resume_sync("r", retry_excluded="no"), "give True or False"),
        (lambda it: it.run_sync("When?", executor=Model()), "executor cannot be this Model"),
        (lambda it: Agent(checklist=Task("t", "Do it.")), "give a list of tasks"),
    ],
)
def test_the_error_names_the_cause(stored, call, told):
    with pytest.raises(InputError, match=told):
        call(stored)


def test_a_file_that_only_looks_like_a_url_is_still_a_file():
    Path("sqlite:").mkdir()
    Coordinator().run_sync("When?", documents=DOCUMENTS, journal="./sqlite:/runs.db", run_id="r")
    assert Coordinator(journal="sqlite:///runs.db").report("r").goal == "When?"


@pytest.mark.parametrize(
    ("words", "by_flag"),
    [(["run", "When?", __file__], True), (["runs"], False), (["metrics"], True), (["spend"], True)],
)
def test_the_command_refuses_a_url_for_a_journal(monkeypatch, words, by_flag):
    if by_flag:
        words = [*words, "--journal", URL]
    else:
        monkeypatch.setenv("FANOUT_JOURNAL", URL)
    ended = subprocess.run([sys.executable, "-m", "fanout", *words], capture_output=True, text=True)
    assert (ended.returncode, list(Path().iterdir())) == (2, [])
    assert "cannot be a URL" in ended.stderr and SECRET not in ended.stderr
