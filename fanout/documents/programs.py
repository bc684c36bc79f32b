"""Other programs that a reader runs, such as Tesseract, and the clock that it runs against."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence

_LIBREOFFICE = (
    *("soffice", "libreoffice", "/Applications/LibreOffice.app/Contents/MacOS/soffice"),
    r"C:\Program Files\LibreOffice\program\soffice.exe",
)

renew: Callable[[], None] = lambda: None  # noqa: E731 (a reading process puts its own here)
"""Start the time limit again. Each page of a scan and each file of an archive has its own."""


def libreoffice() -> str | None:
    return next(filter(None, map(shutil.which, _LIBREOFFICE)), None)


def run(
    command: Sequence[str], given: bytes = b"", environment: Mapping[str, str] = {}
) -> subprocess.CompletedProcess[bytes]:
    with _group() as group:
        return subprocess.run(
            command,
            input=given,
            capture_output=True,
            env={**os.environ, **environment},
            process_group=group,
        )


@contextlib.contextmanager
def _group() -> Iterator[int | None]:
    """A process group that ends with this block, or with this process however it is killed."""
    if os.name != "posix":
        yield None
        return
    guard = ["/bin/sh", "-c", "read _; kill -s KILL 0"]  # its input closes in either case
    with subprocess.Popen(guard, stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid
