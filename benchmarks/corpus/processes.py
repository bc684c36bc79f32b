"""The processes under measurement: the test provider, and the real command."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.02
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Failed(Exception):
    """A run did not go as it must for its figures to count."""


@contextlib.contextmanager
def provider(*flags: object) -> Iterator[str]:
    """Its URL."""
    command = [sys.executable, "-m", "fanout.testing", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def totals(url: str) -> dict[str, Any]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/bill") as reply:
        return dict(json.load(reply))


class Command(contextlib.AbstractContextManager["Command"]):
    """`fanout`, with its output in `folder`. It is killed when the block ends."""

    def __init__(self, folder: Path, *arguments: object) -> None:
        self.output, self._errors = folder / "output", folder / "errors"
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("FANOUT_", "OPENAI_"))
        }
        with self.output.open("w") as output, self._errors.open("w") as errors:
            self.started = self.ended = time.time()
            self._process = subprocess.Popen(
                [sys.executable, "-m", "fanout", *map(str, arguments)],
                stdout=output,
                stderr=errors,
                env=environment,
            )
        self.peak_mb = self.cpu_seconds = 0.0

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._process.poll() is not None and not condition():
                raise self._failure()
            time.sleep(_POLL_SECONDS)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Meanwhile, its files are as `kill -9` would leave them."""
        self._process.send_signal(signal.SIGSTOP)
        if not os.WIFSTOPPED(os.waitpid(self._process.pid, os.WUNTRACED)[1]):
            raise Failed("the run ended before it could be stopped; use more documents")
        yield
        self._process.send_signal(signal.SIGCONT)

    def finish(self) -> None:
        _, status, usage = os.wait4(self._process.pid, 0)
        self.ended = time.time()
        self._process.returncode = os.waitstatus_to_exitcode(status)
        if self._process.returncode:
            raise self._failure()
        self.peak_mb = usage.ru_maxrss * _RSS_BYTES / 1e6
        self.cpu_seconds = usage.ru_utime + usage.ru_stime

    def _failure(self) -> Failed:
        said = self._errors.read_text()[-2000:]
        return Failed(f"fanout ended with status {self._process.returncode}:\n{said}")
