"""`python -m benchmarks.corpus`"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.corpus import records, replies, runs
from benchmarks.corpus.processes import Failed
from fanout.records.errors import InputError

_JOBS: dict[str, tuple[str, Callable[[Path, int, int], dict[str, float]]]] = {
    "documents": ("Documents of 10 KB", runs.measure),
    "records": ("Short records", records.measure),
    "replies": ("Replies at the output cap", replies.measure),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.corpus",
        description="Run the real command over large inputs, against the test provider. "
        "100,000 documents need 5 GB in the temporary folder (TMPDIR).",
    )
    add = parser.add_argument
    for name, (title, _) in _JOBS.items():
        add(f"--{name}", type=int, nargs="+", default=[], metavar="N", help=title.lower())
    add("--concurrency", type=int, default=64, metavar="N", help="calls in flight (64)")
    add("--pdfs", type=int, default=0, metavar="N", help="how many to read")
    add("--folder", type=Path, help="also read this folder, and give the CPU time")
    args = parser.parse_args(arguments)
    sizes = [size for name in _JOBS for size in getattr(args, name)]
    if min(sizes, default=2) < 2 or not (sizes or args.pdfs or args.folder):
        parser.error("give something to measure, with sizes from 2 up, like --documents 1000")
    try:
        for name in _JOBS:
            _sizes(name, getattr(args, name), args.concurrency)
        _pdfs(args.pdfs)
        if args.folder:
            _folder(args.folder)
    except (Failed, InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _sizes(job: str, sizes: Sequence[int], concurrency: int) -> None:
    title, measure = _JOBS[job]
    columns: dict[int, dict[str, float]] = {}
    try:
        for size in sizes:
            print(f"{size:,} {job}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="fanout-corpus-") as folder:
                columns[size] = measure(Path(folder), size, concurrency)
    finally:  # the sizes that were measured are shown, however it ends
        if columns:
            print(f"| {title} | {' | '.join(f'{size:,}' for size in columns)} |")
            print("|---" + "|--:" * len(columns) + "|")
            for name in columns[sizes[0]]:
                digits = 1 if name.endswith("(s)") else 0
                cells = (f"{column[name]:,.{digits}f}" for column in columns.values())
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _pdfs(count: int) -> None:
    if count < 1:
        return
    # Not imported before now, since a child's peak memory starts from its parent's.
    from benchmarks.corpus import pdfs

    files = pdfs.make(count)
    one, two = (pdfs.seconds_to_read(files, processes) for processes in (1, 2))
    print(
        f"\n{count:,} PDFs of {pdfs.PAGES} pages: {one:.1f} s in one process and {two:.1f} s in "
        f"two, a speed-up of {one / two:.2f}."
    )


def _folder(folder: Path) -> None:
    from benchmarks.corpus import folders

    count, seconds = folders.cpu_seconds(folder)
    print(f"\n{count:,} files in {folder}: {seconds:.2f} s of CPU.")


if __name__ == "__main__":
    sys.exit(main())
