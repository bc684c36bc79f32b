"""Make the kept journals that are missing, with the Python of a checkout of c65fc15.

    cd tests && CHECKOUT/.venv/bin/python -m upgrades.make

One that exists is never made again: it stands for the journals that users have.
"""

import gzip
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import fanout
from fanout.journal import RunLog
from fanout.testing import Fault, Provider

from . import model
from .kept import FOLDER, KEPT, RUN, query, requests, steps, unpack


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


class World(list):
    """Takes the tools' effects, and prints each for the parent process."""

    def __init__(self, fatal):
        self.fatal = fatal

    def append(self, effect):
        print(json.dumps(effect), flush=True)
        if effect[:2] == self.fatal:
            die()


def begin(name, url, journal):
    """The first sitting, which has a process of its own so that it can be killed."""
    kept = KEPT[name]
    if kept.killed == "stored":
        RunLog.open = die  # the first thing that a driver does
    in_a_refund = kept.killed == "refund"
    coordinator = kept.job.coordinator(
        url,
        World(["refund", "B"] if in_a_refund else None),
        journal=journal,
        approve=lambda pending: in_a_refund or pending.arguments["order"] == "A" or None,
    )
    kept.job.run(coordinator, run_id=RUN, concurrency=2)


def first_sitting(name, journal):
    """Returns the calls that were answered, and the effects."""
    killed = KEPT[name].killed
    answered, in_flight = killed if isinstance(killed, tuple) else (1000, 0)

    def script(call):
        if call.number <= answered:
            return model.reply(call)
        if call.number == answered + in_flight:
            child.kill()
        return Fault.hang()

    with Provider(script) as provider:
        command = [sys.executable, "-m", __spec__.name, name, provider.url, journal]
        child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        printed, _ = child.communicate()
    assert child.returncode == (-signal.SIGKILL if killed else 0)
    calls = provider.calls[:answered]
    states = [state for (state,) in query(journal, "SELECT state FROM calls WHERE kind = 'model'")]
    assert sorted(states) == ["sent"] * in_flight + ["settled"] * len(calls)
    return calls, [json.loads(line) for line in printed.splitlines()]


def make(name, folder):
    first, second = folder / "first.db", folder / "second.db"
    answered, done = first_sitting(name, first)
    query(first, "VACUUM")
    keep(f"{name}.db.gz", first.read_bytes())

    unpack(name, second)
    effects = []
    with Provider(model.reply) as provider:
        coordinator = KEPT[name].job.coordinator(provider.url, effects, journal=second)
        report = coordinator.report(RUN)
        ending = KEPT[name].carry_on(coordinator)
    record = {
        "answered": requests(answered),
        "done": done,
        "report": report.to_json(),
        "requests": requests(provider.calls),
        "effects": effects,
        "steps": steps(second),
        "ending": ending.to_json(),
    }
    keep(f"{name}.json.gz", json.dumps(record, indent=1, ensure_ascii=False).encode())
    print(f"{name}: {report.status}, then {provider.requests} requests, then {ending.status}")


def keep(name, data):
    for place in (tempfile.gettempdir(), Path.home(), Path.cwd().parent, sys.prefix):
        assert f"{place}/".encode() not in data
    (FOLDER / name).write_bytes(gzip.compress(data, mtime=0))


def main():
    checkout = Path(fanout.__file__).parent
    commit = subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True)
    if not commit.startswith(FOLDER.name):
        sys.exit(f"this is not the Python of a checkout of {FOLDER.name}")
    FOLDER.mkdir(exist_ok=True)
    for name in KEPT:
        if not (FOLDER / f"{name}.json.gz").exists():
            with tempfile.TemporaryDirectory() as folder:
                make(name, Path(folder))


if __name__ == "__main__":
    if arguments := sys.argv[1:]:
        begin(*arguments)
    else:
        main()
