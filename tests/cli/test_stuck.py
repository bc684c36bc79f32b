"""Real processes that wait for input, for a lock or for a tool, and must end all the same.

Whatever they wait for never comes. The time limit is half of the journal's usual wait for a lock.
"""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time

import psutil
import pytest

from fanout import Coordinator

LIMIT = 30


@pytest.fixture
def spawn(tmp_path):
    with contextlib.ExitStack() as processes:

        def start(*words):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            process = subprocess.Popen([sys.executable, *words], cwd=tmp_path, text=True, **pipes)
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        yield start


def interrupt(process, number=signal.SIGINT):
    process.send_signal(number)
    assert process.wait(LIMIT) == 130
    told = process.stderr.read()
    assert "Traceback" not in told and "Fatal" not in told
    return told


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait_for_standard_input(spawn, number):
    process = spawn("-m", "fanout", "run", "What?", "-")
    process.stdin.write("More than a pipe holds, so it has begun to read. " * 10_000)
    process.stdin.flush()
    interrupt(process, number)


def test_standard_input_is_read_whole_however_it_trickles_in(spawn):
    process = spawn("-m", "fanout", "run", "When does the ferry leave?", "-")
    process.stdin.write("Gulls circle over the pier all day.\n" * 3000 + "The ferry leaves ")
    process.stdin.flush()
    time.sleep(0.3)
    assert "The ferry leaves at noon" in process.communicate("at noon today.\n", 120)[0]


def test_ctrl_c_ends_the_wait_for_a_plan_from_a_pipe(spawn, model_flags, tmp_path):
    os.mkfifo(tmp_path / "plan")
    process = spawn("-m", "fanout", "run", "What?", "--plan", "plan", *model_flags)
    with (tmp_path / "plan").open("w"):
        interrupt(process)


@contextlib.contextmanager
def locked(journal, mode="NORMAL"):
    with contextlib.closing(sqlite3.connect(journal, timeout=60, isolation_level=None)) as other:
        other.executescript(f"PRAGMA locking_mode = {mode}; BEGIN IMMEDIATE")
        yield


def wait_until_it_opens(process, journal):
    while not any(each.path == str(journal) for each in psutil.Process(process.pid).open_files()):
        assert process.poll() is None
        time.sleep(0.02)
    time.sleep(0.3)


ON_TRIO = """
import sys, trio, fanout
try:
    trio.run(lambda: fanout.Coordinator().resume("r"))
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize(
    ("mode", "words"),
    [
        ("NORMAL", ["-m", "fanout", "run", "What?", "a.txt"]),
        ("EXCLUSIVE", ["-m", "fanout", "run", "What?", "a.txt"]),
        ("NORMAL", ["-m", "fanout", "resume", "r"]),
        ("NORMAL", ["-m", "fanout", "delete", "r"]),
        ("NORMAL", ["-c", ON_TRIO]),
    ],
    ids=["run", "run that cannot even read", "resume", "delete", "on trio"],
)
def test_ctrl_c_ends_the_wait_for_a_locked_journal(spawn, journal, tmp_path, mode, words):
    (tmp_path / "a.txt").write_text("The ferry leaves at noon.")
    Coordinator().run_sync("When?", documents=tmp_path / "a.txt", run_id="r")
    with locked(journal, mode):
        process = spawn(*words)
        wait_until_it_opens(process, journal)
        interrupt(process)


def test_ctrl_c_ends_a_run_whose_journal_was_locked_midway(
    spawn, provider, model_flags, notes_folder, journal
):
    sending, go_on = threading.Event(), threading.Event()
    provider.script = lambda call: sending.set() or (go_on.wait(120) and None)
    words = ["run", "What?", notes_folder(1), "--budget", "1", "--run-id", "r", *model_flags]
    process = spawn("-m", "fanout", *words)
    assert sending.wait(120)
    with locked(journal):
        go_on.set()
        time.sleep(0.3)
        told = interrupt(process)
    assert "fanout resume r" in told and "Spent $0," not in told
    report = Coordinator().resume_sync("r")
    assert report.status == "complete" and provider.bill <= report.cost.total


def test_a_lock_that_passes_is_waited_out(spawn, journal, tmp_path):
    (tmp_path / "a.txt").write_text("The ferry leaves at noon.")
    Coordinator().run_sync("When?", documents=tmp_path / "a.txt")
    with locked(journal):
        process = spawn("-m", "fanout", "run", "When does the ferry leave?", "a.txt")
        wait_until_it_opens(process, journal)
        time.sleep(2.5)
    assert process.wait(120) == 0


STUCK = '''
import asyncio, contextlib, threading, time
from fanout import Agent, scripted, tool

@tool(effect="read", timeout=0.5)
async def stuck(n: int) -> None:
    """Never return."""
    {body}

@tool(effect="read", timeout=20)
async def save() -> str:
    """Save, and tidy up in the background."""
    asyncio.get_running_loop().run_in_executor(None, lambda: time.sleep(0.5) or print("tidied"))
    return await asyncio.to_thread(str, "saved")

moves = [("stuck", dict(n=n)) for n in range(40)]  # more than any pool has threads
policy = scripted(moves, ("save", dict()), "Done.")
report = Agent(policy=policy, tools=[stuck, save]).run_sync("Go")
print(report.status, len(report.coverage.not_checked))
'''


def test_a_run_returns_and_its_process_ends_though_tools_are_stuck_in_threads(spawn):
    process = spawn("-c", STUCK.format(body="await asyncio.to_thread(threading.Event().wait)"))
    assert process.communicate(timeout=2 * LIMIT) == ("tidied\ncomplete 40\n", "")


def test_a_run_returns_though_a_tool_ignores_its_cancellation(spawn):
    body = "while True:\n        with contextlib.suppress(asyncio.CancelledError): "
    process = spawn("-c", STUCK.format(body=body + "await asyncio.sleep(1)"))
    assert process.communicate(timeout=2 * LIMIT)[0] == "tidied\ncomplete 40\n"
