"""Real processes that are killed, interrupted, in each other's way, or out of disk."""

import asyncio
import contextlib
import json
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from fanout import Coordinator
from fanout.cli.program import main

WIDTH = 8


@pytest.fixture
def job(provider, tmp_path):
    def words(tasks):
        plan = tmp_path / "plan.json"
        plan.write_text(json.dumps([{"id": f"t{n}", "what": f"part {n}"} for n in range(tasks)]))
        model = f"--model test --base-url {provider.url} --price 1,2 --context-window 32000"
        pace = f"--budget 2 --concurrency {WIDTH} --run-id r"
        return ["run", "g", "--plan", str(plan), *model.split(), *pace.split()]

    return words


@pytest.fixture
def spawn(tmp_path):
    with contextlib.ExitStack() as processes:

        def start(*words, ctrl_c=signal.SIG_DFL):
            process = processes.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", "fanout", *words],
                    cwd=tmp_path,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                    # A suite that was started in the background inherits ignored signals.
                    preexec_fn=lambda: [
                        signal.signal(signal.SIGINT, ctrl_c),
                        signal.signal(signal.SIGHUP, signal.SIG_DFL),
                    ],
                )
            )
            processes.callback(process.kill)
            return process

        yield start


def states(journal):
    with contextlib.closing(sqlite3.connect(journal)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return Counter(state for (state,) in database.execute("SELECT state FROM calls"))


def sent_twice(provider):
    return provider.requests - len({call.prompt for call in provider.calls})


def test_three_kills_in_400_tasks_repeat_only_calls_in_flight(provider, job, spawn, journal):
    def kill_at_times(call):
        if call.number in (60, 170, 300):
            process.kill()

    provider.script, in_flight = kill_at_times, 0
    for words in (job(400), ["resume", "r"], job(400)):
        process = spawn(*words)
        assert process.wait(120) == -signal.SIGKILL, process.stderr.read()
        # An outcome is in flight until it is on disk, so for a moment after its slot is free.
        assert 0 < states(journal)["sent"] <= 2 * WIDTH
        in_flight += states(journal)["sent"]
    report = Coordinator().resume_sync("r")
    assert (report.status, len(report.tasks)) == ("complete", 400)
    assert 3 <= sent_twice(provider) <= min(in_flight, 3 * WIDTH)
    assert states(journal)["uncertain"] == in_flight
    assert report.cost.total - report.cost.uncertain <= provider.bill <= report.cost.total <= 2


class Held:
    """A script that answers four calls, and keeps the next wave waiting until it is let go."""

    def __init__(self):
        self.in_flight, self.go_on = threading.Event(), threading.Event()

    async def __call__(self, call):
        if call.number == 4 + WIDTH:
            self.in_flight.set()
        while call.number > 4 and not self.go_on.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.fixture
def held(provider):
    provider.script = script = Held()
    yield script
    script.go_on.set()


def told_until(process, words):
    told = ""
    while words not in told:
        more = process.stderr.readline()
        assert more, told
        told += more
    return told


def assert_stopped_for_nothing(provider, process, journal):
    told = process.stderr.read()
    assert process.wait(120) == 130
    assert "fanout resume r" in told and "Traceback" not in told
    assert states(journal) == {"settled": 4 + WIDTH}  # before any reader mends it
    report = Coordinator().report("r")
    assert (report.status, report.cost.total) == ("interrupted", provider.bill)

    report = Coordinator().resume_sync("r")
    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert sent_twice(provider) == 0


@pytest.mark.parametrize(
    ("number", "background"),
    [
        (signal.SIGINT, False),
        (signal.SIGTERM, False),
        (signal.SIGTERM, True),
        (signal.SIGHUP, False),
    ],
)
def test_a_signal_lets_the_calls_in_flight_finish(
    provider, held, job, spawn, journal, number, background
):
    process = spawn(*job(20), ctrl_c=signal.SIG_IGN if background else signal.SIG_DFL)
    assert held.in_flight.wait(120)
    process.send_signal(number)
    told_until(process, f"waiting up to 60 seconds for {WIDTH} calls")
    held.go_on.set()
    assert_stopped_for_nothing(provider, process, journal)


def test_another_process_can_stop_a_run_and_waits_for_its_end(provider, held, job, spawn, journal):
    process = spawn(*job(20))
    assert held.in_flight.wait(120)
    stopper = spawn("stop", "r")
    told_until(process, "Stopping")
    told_until(stopper, "60 seconds")
    assert stopper.poll() is None
    held.go_on.set()
    assert stopper.wait(120) == 0
    spent = (
        f"Stopped. Spent ${provider.bill:f}, of which $0 is uncertain.\nTo carry on: fanout resume"
    )
    assert spent in stopper.stderr.read()
    assert_stopped_for_nothing(provider, process, journal)


def test_stopping_what_is_not_running_says_so_and_changes_nothing(provider, job, invoke):
    assert invoke("stop", "r").status == 2
    assert invoke(*job(2)).status == 0
    ended = invoke("stop", "r")
    assert ended.status == 0
    assert "not running" in ended.err and "ended as complete: fanout show r" in ended.err
    assert "there is no run 's'" in invoke("stop", "s").err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_signal_leaves_at_once_with_the_books_closed(
    provider, held, job, spawn, journal, number
):
    process = spawn(*job(20))
    assert held.in_flight.wait(120)
    process.send_signal(signal.SIGINT)
    told_until(process, "Stopping")
    time.sleep(0.1)  # or it is taken for an echo of the first
    process.send_signal(number)
    assert process.wait(45) == 130
    told = process.stderr.read()
    assert "fanout resume r" in told and "Traceback" not in told
    assert states(journal) == {"settled": 4, "uncertain": WIDTH}
    cost = Coordinator().report("r").cost
    assert f"Spent ${cost.total:f}, of which ${cost.uncertain:f} is uncertain." in told

    provider.script = None
    assert Coordinator().resume_sync("r").status == "complete"
    assert sent_twice(provider) == WIDTH


def test_a_hangup_stays_ignored_under_nohup(invoke):
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert invoke("--version").status == 0
    assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN


def test_processes_share_a_new_journal_but_not_a_run(provider, job, spawn, capsys):
    sending, go_on = threading.Semaphore(0), threading.Event()

    async def hold(call):
        sending.release()
        await asyncio.to_thread(go_on.wait, 120)

    provider.script, words = hold, job(1)
    processes = [spawn(*words[:-1], name) for name in ("r", "s")]
    try:
        assert all(sending.acquire(timeout=120) for _ in processes)
        assert Coordinator().report("r").status == "running"
        assert main(["resume", "r"]) == 2
        assert "already being driven" in capsys.readouterr().err
    finally:
        go_on.set()
    assert [process.wait(120) for process in processes] == [0, 0]
    assert (provider.requests, Coordinator().report("r").cost.uncertain) == (4, 0)


def test_a_full_disk_stops_the_run_before_anything_more_is_sent(provider, job, fanout, journal):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    full = fanout(*job(100), preexec_fn=small_disk)
    assert full.returncode == 1
    assert "check the disk's free space" in full.stderr.splitlines()[-1]
    assert "Traceback" not in full.stderr
    assert 0 < provider.requests <= states(journal).total() < 100

    report = Coordinator().resume_sync("r")
    assert report.status == "complete"
    assert provider.bill <= report.cost.total
