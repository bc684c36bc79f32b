"""Short records in a CSV file: labelled and counted by one command, and exported by another."""

from __future__ import annotations

import csv
import json
import re
from collections import Counter
from pathlib import Path

from benchmarks.corpus.processes import Command, Failed, provider, totals
from benchmarks.overhead.tickets import GOAL, SCHEMA, tickets


def measure(folder: Path, count: int, concurrency: int) -> dict[str, float]:
    table, fields, rows = folder / "tickets.csv", folder / "fields.json", folder / "rows.csv"
    fields.write_text(json.dumps(SCHEMA))
    with table.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["body"])
        writer.writeheader()
        writer.writerows(tickets(count))
    kept = ("--journal", folder / "journal.db")
    with provider() as url:
        job = ["run", GOAL, table, "--text-column", "body", "--fields", fields, "--by", "topic"]
        job += ["--model", "test", "--base-url", url, "--price", "1,2", "--budget", 100_000]
        job += ["--context-window", 128_000, "--concurrency", concurrency, "--no-answer"]
        with Command(folder, *job, *kept, "--run-id", "labels") as run:
            run.finish()
        calls, printed = totals(url)["requests"], run.output.read_text()
    with Command(folder, "show", "labels", "--rows", rows, *kept) as export:
        export.finish()
    with rows.open(newline="", encoding="utf-8-sig") as file:
        labels = Counter(row["topic"] for row in csv.DictReader(file) if row["status"] == "trusted")
    counted = (re.search(rf"{topic}\D+{n:,}\b", printed) for topic, n in labels.items())
    if labels.total() != count or not all(counted):
        raise Failed("the exported rows are not one for each record, with the printed counts")
    return {
        "Calls": calls,
        "Label and count (s)": run.ended - run.started,
        "Export as CSV (s)": export.ended - export.started,
        "CPU for a record, both commands (µs)": (run.cpu_seconds + export.cpu_seconds)
        / count
        * 1e6,
        "Peak memory (MB)": max(run.peak_mb, export.peak_mb),
        "Journal (MB)": (folder / "journal.db").stat().st_size / 1e6,
    }
