import socket
import subprocess
import sys

import httpx
import pytest

from fanout.cli import main

STARTED = 'fanout_runs_started_total{pipeline="default"} 1.0'


def test_it_prints_once_or_replaces_a_file_whole(coordinator, tmp_path, capsys):
    coordinator.run_sync("Why?", strategy="none")
    assert main(["metrics"]) == 0
    printed = capsys.readouterr().out
    assert STARTED in printed

    (folder := tmp_path / "textfiles").mkdir()
    (target := folder / "fanout.prom").write_text("old")
    with target.open() as being_read:
        assert main(["metrics", "--textfile", str(target)]) == 0
        assert being_read.read() == "old"
    assert target.read_text() == printed
    assert list(folder.iterdir()) == [target]


def test_a_server_on_loopback_picks_up_a_journal_that_is_made_later(coordinator):
    command = [sys.executable, "-m", "fanout", "metrics", "--serve", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "no journal" in server.stderr.readline()
            url = server.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(trust_env=False) as client:
                assert "fanout_journal_readable 0" in client.get(url).text
                coordinator.run_sync("Why?", strategy="none")
                assert STARTED in client.get(url).text
                only = client.get(url, params={"name[]": "fanout_journal_readable"}).text
                assert ("readable 1" in only, STARTED in only) == (True, False)
        finally:
            server.terminate()
        assert server.stderr.read() == ""
    assert server.returncode == 130


def refused(capsys, *arguments):
    assert main(["metrics", *map(str, arguments)]) == 2
    return capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("address", ["localhost", "70000", "127.0.0.1:", ""])
def test_an_address_needs_a_port(address, capsys):
    assert "not a port" in refused(capsys, "--serve", address)


def test_a_port_that_is_taken_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in refused(capsys, "--serve", port)


def test_the_wrong_file_is_refused(journal, tmp_path, capsys):
    assert "journal itself" in refused(capsys, "--textfile", journal)
    assert "not a file" in refused(capsys, "--textfile", tmp_path)
    assert "cannot be written" in refused(capsys, "--textfile", tmp_path / "absent" / "fanout.prom")
    (other := tmp_path / "notes.txt").write_text("something else entirely")
    assert "not a fanout journal" in refused(capsys, "--journal", other)
