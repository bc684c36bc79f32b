import hashlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import trio

from fanout.documents import File, limits, read, reading
from fanout.documents.processes import Lost, Pool, isolated
from fanout.records.errors import Stopped
from tests.documents.samples import pages, read_all, read_now

STUCK = (re.match, "(a+)+$", "a" * 99 + "b")  # never ends, and never lets go of the GIL


def never(_):
    return False


def sabotage(monkeypatch, calls):
    """Files with these bytes make their reading process run another call."""

    def swapped(seconds, function, data, *rest):
        return isolated(*calls.get(data, (seconds, function, data, *rest)))

    monkeypatch.setattr(reading, "isolated", swapped)


def until(condition):
    while not condition():
        time.sleep(0.01)


async def test_plain_text_starts_no_process(monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    readings = await read_all([File(f"{n}.txt", None, b"text %d" % n) for n in range(300)])
    assert [r.extracts[0].text for r in readings] == [f"text {n}" for n in range(300)]


async def test_known_files_are_not_extracted_and_are_asked_about_on_the_loop(monkeypatch):
    (file,), threads = pages(1), []
    (first,) = await read_all([file])
    monkeypatch.delattr(subprocess, "Popen")
    (found,) = await read_all([file], lambda _: threads.append(threading.current_thread()) or True)
    assert (found.digest, found.extracts, found.problem) == (first.digest, None, None)
    assert threads == [threading.current_thread()]


def test_the_digest_follows_bytes_format_and_records_but_not_the_name():
    def of(name, data=b"{}", per_record=False):
        return read_now([File(name, None, data)], per_record=per_record)[0].digest

    assert of("a.jsonl") == of("B.JSONL")
    assert len({of("a.jsonl"), of("a.txt"), of("a.jsonl", b"[]"), of("a.jsonl", b"{}", True)}) == 4


def test_the_digest_follows_the_readers_version_and_the_content_does_not(monkeypatch):
    files = [File("a.txt", None, b"words")]
    (before,) = read_now(files)
    monkeypatch.setattr(reading, "READER_VERSION", reading.READER_VERSION + 1)
    (after,) = read_now(files, per_record=True)
    assert read_now(files)[0].digest not in (before.digest, before.released_digest)
    assert before.content == after.content == hashlib.sha256(b"words").hexdigest()


@pytest.mark.parametrize(
    ("name", "data", "format"),
    [
        ("a.CSV", b"a,b", "text"),
        ("a.rtf", b"{\\rtf1 words}", "text"),
        ("a.ipynb", b'{\n "cells": []}', "json"),
        ("a.mbox", b"From a\nFrom: a\nMessage-ID: <1>\n", "text"),
        ("a.txt", b"PK\x03\x04", "office"),
        ("a.doc", b"%PDF-1.4\n", "pdf"),
        ("-", "<html>".encode("utf-16"), "html"),
        ("-", b"From: a\r\nMessage-ID: <1>", "mail"),
        ("-", b'{"a": 1}\n', "jsonl"),
        ("csv", b"WEBVTT", "captions"),
    ],
)
@pytest.mark.parametrize("per_record", [False, True])
def test_the_released_digest_is_what_the_first_release_stored(name, data, format, per_record):
    (found,) = read_now([File(name, None, data)], known=lambda _: True, per_record=per_record)
    stored = hashlib.sha256(f"1 {format} {per_record:d}\n".encode() + data).hexdigest()
    assert found.released_digest == stored


async def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.txt").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    (found,) = await read_all([File("big.txt", tmp_path / "big.txt", None)])
    assert (found.digest, found.problem) == ("", "larger than 512 MB; split the file")


def test_a_crash_or_a_hang_costs_one_file_even_off_the_main_thread(monkeypatch):
    files = pages(5)
    sabotage(monkeypatch, {files[0].data: (60, os.abort), files[1].data: (0.3, *STUCK)})
    with ThreadPoolExecutor(1) as thread:
        crashed, hung, *rest = thread.submit(read_now, files).result()
    assert "its reader crashed" in crashed.problem
    assert "took more than 0.3 seconds" in hung.problem
    assert [r.extracts[0].text for r in rest] == ["page 2", "page 3", "page 4"]


async def test_cancelling_ends_stuck_readers(monkeypatch):
    before = set(psutil.Process().children())
    files = pages(6)
    sabotage(monkeypatch, {file.data: (999, *STUCK) for file in files})
    async with trio.open_nursery() as nursery:
        nursery.start_soon(read_all, files)
        await trio.to_thread.run_sync(until, lambda: set(psutil.Process().children()) - before)
        nursery.cancel_scope.cancel()
    assert set(psutil.Process().children()) <= before


async def test_a_slow_consumer_holds_reading_back(monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_FILES", 2)
    monkeypatch.setattr(reading, "_FLIGHT_FILES", 3)
    taken, ahead, inside = [], [], trio.Lock()

    async def deliver(_):
        inside.acquire_nowait()
        await trio.sleep(0.002)
        ahead.append(len(taken) - len(ahead))
        inside.release()

    await read((taken.append(file) or file for file in pages(30)), deliver, known=never)
    assert len(ahead) == 30
    assert max(ahead) <= 5


async def test_errors_are_not_wrapped_in_a_group():
    async def deliver(_):
        raise KeyError

    with pytest.raises(KeyError):
        await read([File("a.txt", None, b"a")], deliver, known=never)
    executor = ThreadPoolExecutor(1)
    executor.shutdown()
    with pytest.raises(Stopped):
        await read_all(pages(3), executor=executor)


def test_children_have_no_keys_and_may_print(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    pool = Pool(1)
    try:
        assert pool.submit(isolated, 60, os.write, 1, b"noise").result() == 5
        assert pool.submit(isolated, 60, os.getenv, "OPENAI_API_KEY").result() is None
        assert isinstance(pool.submit(isolated, 60, os._exit, 3).exception(), Lost)
    finally:
        pool.kill()


UNGUARDED = f"""
import re, trio
from fanout.documents import File, read, reading
from fanout.documents.processes import isolated

async def deliver(found):
    print(found.extracts[0].text, flush=True)

def run():
    trio.run(lambda: read([File("a.html", None, b"<p>read")], deliver, known=lambda _: False))

print("top", flush=True)
run()
print("again", flush=True)
reading.isolated = lambda *_: isolated(999, re.match, *{STUCK[1:]})
try:
    run()
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a child that holds the GIL")
@pytest.mark.parametrize(("how", "said"), [("SIGKILL", ""), ("SIGINT", "interrupted\n")])
def test_an_unguarded_script_runs_once_and_takes_its_children_with_it(tmp_path, how, said):
    (tmp_path / "script.py").write_text(UNGUARDED)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [sys.executable, tmp_path / "script.py"]
    with psutil.Popen(command, start_new_session=True, **pipes) as script:
        try:
            assert [script.stdout.readline() for _ in range(3)] == ["top\n", "read\n", "again\n"]
            until(script.children)
            (child,) = script.children()
            until(lambda: child.cpu_times().user > 0.3)
            os.killpg(script.pid, getattr(signal, how))
            assert script.stdout.read() == said
        finally:
            script.kill()
    until(lambda: ended(child))


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
