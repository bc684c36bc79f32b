"""Trials: one contestant in a fresh process, against a fresh provider in this one.

This process does nothing else meanwhile, so the provider has it to itself.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import httpx

from benchmarks.overhead.contestants import CONTESTANTS
from benchmarks.overhead.job import PRICE, Job, name_of, prompt
from benchmarks.overhead.referee import Labeller, Referee
from benchmarks.overhead.tickets import topic_of
from fanout import Prompts
from fanout.testing import Provider

Figures = dict[str, Any]

STARTS = {
    "import openai": ("-c", "import openai"),
    "import fanout": ("-c", "import fanout"),
    "from fanout import Coordinator": ("-c", "from fanout import Coordinator"),
    "fanout --help": ("-m", "fanout", "--help"),
}
_ROOT = Path(__file__).parents[2]
_PATIENCE = 900  # seconds for one trial
# No key, proxy or tracing setting of the user's reaches a contestant.
_ENVIRONMENT = {
    **{name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ},
    "no_proxy": "*",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


class Void(Exception):
    """The trial did not do what it claims to measure, so it has no figure."""


@dataclass(frozen=True, slots=True)
class Trials:
    """`peers` is the Python of the peers' environment. Journals go to a folder in `scratch`."""

    peers: Path | None
    scratch: Path | None = None

    def load(
        self, name: str, workers: int, concurrency: int, latency: float = 0, commit_delay: float = 0
    ) -> Figures:
        referee = Referee()
        with (
            self._staged(referee, workers, concurrency, latency) as (job, provider),
            self._staged(Referee(), 4, 2, 0) as (warm_up, _),
        ):
            got = self._run(name, replace(job, commit_delay=commit_delay), referee, warm_up)
        require_whole(got, referee, workers)
        if commit_delay and got["delayed_commits"] < workers / concurrency:
            raise Void(f"only {got['delayed_commits']} commits were delayed")
        return got | {
            # For all alike, merging is overhead on the workers' calls, however many calls it takes.
            "cpu_us": got["cpu_seconds"] / workers * 1e6,
            "phase_seconds": referee.last + latency - referee.first,
            "ideal_seconds": math.ceil(workers / concurrency) * latency,
            "requests": provider.requests,
            "merge_calls": referee.merges,
        }

    def label(self, name: str, workers: int, concurrency: int) -> Figures:
        """There are as many tickets as `workers`, and `cpu_us` is for one of them."""
        referee = Labeller()
        with (
            self._staged(referee, workers, concurrency, 0) as (job, provider),
            self._staged(Labeller(), 4, 2, 0) as (warm_up, _),
        ):
            got = self._run(name, job, referee, warm_up)
        if not len(referee.paid) == referee.paid.total() == workers:
            raise Void(f"the provider did not see each of {workers} tickets once ({got['error']})")
        if not got["answered"] or got["counts"] != Counter(map(topic_of, range(workers))):
            raise Void(f"its counts are not those of the provider's labels ({got['error']})")
        return got | {"cpu_us": got["cpu_seconds"] / workers * 1e6, "requests": provider.requests}

    def cap(self, name: str, workers: int) -> Figures:
        """All the workers at once, under a shared cap that is worth ten calls."""
        referee = Referee()
        with self._staged(referee, workers, workers, 0.5) as (job, provider):
            cap = 10 * _cost_of_a_call(job)
            got = self._run(name, replace(job, cap=f"{cap:f}", max_output=256), referee)
        return got | {"cap": f"{cap:f}", "bill_to_cap": float(provider.bill / cap)}

    def faults(self, name: str, workers: int) -> Figures:
        """One worker in twenty always gets a 500."""
        referee = Referee({name_of(n) for n in range(workers - 1, -1, -20)})
        with self._staged(referee, workers, 64, 0.05) as (job, _):
            return self._run(name, job, referee) | {"paid": len(referee.paid)}

    def kill(self, name: str, workers: int, latency: float) -> Figures:
        """`kill -9` half-way, with 16 in flight, and then the same command again.

        With too little latency the client is never idle, and writes in the background fall behind.
        """
        referee = Referee()
        with self._staged(referee, workers, 16, latency) as (job, _):
            self._run(name, job, referee, kill_at=workers // 2)
            got = self._run(name, job, referee)
        return got | {"paid_twice": referee.paid.total() - len(referee.paid)}

    def start(self, name: str) -> Figures:
        command = [sys.executable, *STARTS[name]]
        for _ in range(2):  # the first fills the caches of the disk and of bytecode
            began = time.perf_counter()
            done = subprocess.run(command, cwd=_ROOT, env=_ENVIRONMENT, capture_output=True)
        if done.returncode:
            raise Void(f"it ended with status {done.returncode}")
        return {"seconds": time.perf_counter() - began}

    @contextlib.contextmanager
    def _staged(
        self, referee: Referee, workers: int, concurrency: int, latency: float
    ) -> Iterator[tuple[Job, Provider]]:
        prompts = Prompts()
        with (
            tempfile.TemporaryDirectory(prefix="overhead-", dir=self.scratch) as folder,
            Provider(referee, price=PRICE, latency=latency, record=False) as provider,
        ):
            job = Job(
                url=provider.url,
                workers=workers,
                concurrency=concurrency,
                instructions="\n\n".join(
                    [
                        prompts.document,
                        prompts.data,
                        prompts.findings,
                        prompts.quoting,
                        prompts.caveats,
                    ]
                ),
                merge_instructions="\n\n".join([prompts.merge, prompts.data]),
                folder=folder,
                labels=isinstance(referee, Labeller),
            )
            if not job.labels:
                referee.expect(job)
            yield job, provider

    def _run(
        self, name: str, job: Job, referee: Referee, warm_up: Job | None = None, kill_at: int = 0
    ) -> Figures:
        output = Path(job.folder, "figures.json")
        order = {"contestant": name, "job": job, "warm_up": warm_up, "output": str(output)}
        python = self.peers if CONTESTANTS[name].peer else sys.executable
        with subprocess.Popen(
            [str(python), "-m", "benchmarks.overhead.runner"],
            cwd=_ROOT,
            env=_ENVIRONMENT,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            referee.on_paid = lambda count: process.kill() if count == kill_at else None
            try:
                said, _ = process.communicate(
                    json.dumps(order, default=dataclasses.asdict), _PATIENCE
                )
            except subprocess.TimeoutExpired:
                raise Void(f"it was not done after {_PATIENCE} seconds") from None
            finally:
                process.kill()
        last_words = said.strip().rpartition("\n")[2][:300]
        if referee.strays:
            raise Void(f"{referee.strays} of its prompts were not the job's")
        if not referee.paid:
            raise Void(f"it made no call: {last_words}")
        if kill_at:
            if referee.paid.total() < kill_at or output.exists():
                raise Void(f"it ended before it could be killed: {last_words}")
            return {}
        if not output.exists():
            raise Void(f"it ended with status {process.returncode}: {last_words}")
        return dict(json.loads(output.read_text()))


def require_whole(got: Figures, referee: Referee, workers: int) -> None:
    """A figure counts only if the provider saw every worker's call exactly once, and a merge."""
    if not len(referee.paid) == referee.paid.total() == workers:
        calls = f"{referee.paid.total()} calls for {len(referee.paid)} of {workers} workers"
        raise Void(f"the provider saw {calls} ({got['error']})")
    if not (referee.merges and got["answered"] and got["results"] == workers):
        raise Void(f"it did not merge all {workers} results ({got['error']})")
    if got["children_left"]:
        raise Void("it left a child process, whose CPU cannot be counted")


def _cost_of_a_call(job: Job) -> Decimal:
    ((name, text),) = replace(job, workers=1).documents().items()
    messages = [
        {"role": "system", "content": job.instructions},
        {"role": "user", "content": prompt(name, text)},
    ]
    with Provider(price=PRICE) as provider:
        body = {"model": "test", "messages": messages}
        reply = httpx.post(f"{provider.url}/chat/completions", json=body, trust_env=False)
        reply.raise_for_status()
    return provider.bill
