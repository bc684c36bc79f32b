"""Replies that fill the output cap, and the memory that their run and its report as JSON take."""

from __future__ import annotations

import json
from pathlib import Path

from benchmarks.corpus import texts
from benchmarks.corpus.processes import Command, Failed, provider, totals

_CAP = 1024  # tokens, which is the default
_FILLED = 0.9


def measure(folder: Path, count: int, concurrency: int) -> dict[str, float]:
    notes = folder / "notes.jsonl"
    with notes.open("w") as file:
        for number, lines in zip(range(count), texts.sentences(4), strict=False):
            print(json.dumps({"text": " ".join([f"Note {number}.", *lines])}), file=file)
    with provider("--reply-tokens", _CAP) as url:
        job = ["run", "What was decided about batteries?", notes, "--per-record", "--json"]
        job += ["--model", "test", "--base-url", url, "--price", "1,2", "--budget", 100_000]
        job += ["--context-window", 128_000, "--concurrency", concurrency]
        with Command(folder, *job, "--journal", folder / "journal.db") as run:
            run.finish()
        if totals(url)["output_tokens"] < count * _CAP * _FILLED:
            raise Failed("the replies did not fill the output cap")
    return {
        "Whole run (s)": run.ended - run.started,
        "CPU time (s)": run.cpu_seconds,
        "Report as JSON (MB)": run.output.stat().st_size / 1e6,
        "Peak memory (MB)": run.peak_mb,
    }
