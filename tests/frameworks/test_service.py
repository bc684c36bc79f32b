"""The FastAPI example, served by uvicorn in a process of its own."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from fanout import Coordinator
from fanout.testing import Provider

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def serving(provider):
    settings = {
        "FANOUT_MODEL": "gpt-6-luna",
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": "x",
    }
    command = [sys.executable, "-m", "uvicorn", "examples.service:app", "--host=127.0.0.1"]
    command += ["--port=0", "--timeout-graceful-shutdown=1", "--no-access-log"]
    options = {"cwd": Path(__file__).parents[2], "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | settings, **options) as server:
        try:
            url = next(filter(None, (re.search(r"http://\S+", line) for line in server.stderr)))[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=100) as client:
                yield server, client
        finally:
            server.kill()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_outlives_its_client_and_the_service(notes, ending):
    pytest.importorskip("fastapi")
    coordinator, job = Coordinator(), {"goal": "What was agreed?", "documents": notes(200)}
    coordinator.account("acme", budget="5", per="month")
    with Provider(latency=1, price=("0.10", "0.50")) as provider:
        with serving(provider) as (server, client):
            assert client.post("/nobody/runs", json=job).status_code == 422
            run = client.post("/acme/runs", json=job).json()["run"]
            assert client.get(f"/other/runs/{run}").status_code == 404
            with client.stream("GET", f"/acme/runs/{run}") as stream:
                assert "remote control" in json.loads(next(stream.iter_lines()))["result"]
            left_at = provider.requests
            while provider.requests < left_at + 20:
                time.sleep(0.05)
            server.send_signal(ending)
            server.wait(100)
        stopped = coordinator.report(run)
        assert stopped.status == "interrupted"
        provider.latency = 0
        with serving(provider) as (server, client):
            report = json.loads(client.get(f"/acme/runs/{run}").text.splitlines()[-1])
    assert report["status"] == "complete"
    assert coordinator.account("acme").spent >= provider.bill
    if ending == signal.SIGTERM:
        assert (stopped.cost.uncertain, coordinator.account("acme").spent) == (0, provider.bill)
        assert len({call.prompt for call in provider.calls}) == provider.requests
