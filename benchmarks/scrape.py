"""How long a scrape takes as the journal grows to a million calls.

    python -m benchmarks.scrape

The calls are made up, but written with the gate's own statements, so the journal's triggers count
them. A scrape is timed whole: opening the journal, reading it, and writing Prometheus's text.
Times are the median, least and most, as the command serves it and in a program's registry.
"""

import argparse
import gc
import json
import random
import statistics
import tempfile
import time
import timeit
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest

from fanout.journal import Journal
from fanout.journal.calls import INTENT, OUTCOME
from fanout.views.metrics import Metrics

MODELS = ("small", "medium", "large")
ROLES = {"work": 90, "merge": 8, "plan": 1, "check": 1}
OUTCOMES = {"ok": 94, "cut": 2, "rate_limited": 2, "transient": 1, "timed_out": 1}
CALLS_A_RUN = 1000
SCRAPES = 30


def fill(path: Path, *, runs: int, calls: int, pipelines: int, seed: int = 0) -> None:
    """Add finished runs of `calls` calls each."""
    chance = random.Random(seed)
    with Journal(path, create=True) as journal, journal.transaction():
        (last,) = next(journal.rows("SELECT ifnull(max(id), 0) FROM runs"))
        for run in range(last + 1, last + 1 + runs):
            journal.execute(
                "INSERT INTO runs (id, name, goal, pipeline, tags, settings, pace, job, unit,"
                " budget, status, started)"
                " VALUES (?, ?, '', ?, '{}', '{}', '{}', '{}', 'usd', 1e10, 'running', ?)",
                *(run, f"r{run}", f"pipeline-{run % pipelines}", time.time()),
            )
            model = chance.choice(MODELS)
            intents, outcomes = zip(
                *(_call(chance, run, number, model) for number in range(calls)), strict=True
            )
            for statement, rows in ((INTENT, intents), (OUTCOME, outcomes)):
                journal.execute_many(statement.expand(len(rows[0]), 1), iter(rows))
            journal.execute("UPDATE runs SET status = 'complete' WHERE id = ?", run)


def _call(chance: random.Random, run: int, number: int, model: str) -> tuple[tuple, tuple]:
    role, outcome = (chance.choices([*it], [*it.values()])[0] for it in (ROLES, OUTCOMES))
    task, hold, answered = f"t{number}", 5_000_000, outcome in ("ok", "cut")
    cost = chance.randrange(hold) * answered
    usage = (2000, 300, 500, 0, 100) if answered else (0, 0, 0, 0, 0)
    step = ("", f"k{number}", role, "model", model, False, 0, False)
    ending = ("settled" if answered else "void", outcome, not answered, cost, cost)
    return (
        (run, number, task, 1, *step, hold, hold, time.time(), role, None, "openai"),
        (run, task, number, *ending, *usage, chance.lognormvariate(1, 1), *[None] * 5, 0),
    )


def measure(path: Path) -> dict[str, object]:
    metrics, registry = Metrics(path), CollectorRegistry()
    registry.register(metrics)
    ways = {"served_ms": metrics.text, "in_a_registry_ms": lambda: generate_latest(registry)}
    times = [
        [1000 * timeit.timeit(way, gc.enable, number=1) for way in ways.values()]
        for _ in range(SCRAPES)
    ]
    text = metrics.text()
    series = [line for line in text.splitlines() if not line.startswith("#")]
    counted = [line.split()[-1] for line in series if line.startswith("fanout_calls_total")]
    return {
        "calls": round(sum(map(float, counted))),
        "series": len(series),
        "journal_mb": round(path.stat().st_size / 1e6),
    } | {
        name: [round(figure(taken), 1) for figure in (statistics.median, min, max)]
        for name, taken in zip(ways, zip(*times, strict=True), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a scrape as the journal grows.")
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--pipelines", type=int, default=5)
    args = parser.parse_args()
    written = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "journal.db"
        for part in (100, 10, 1):
            runs = max(args.calls // part // CALLS_A_RUN, 1) - written
            fill(path, runs=runs, calls=CALLS_A_RUN, pipelines=args.pipelines, seed=part)
            written += runs
            print(json.dumps(measure(path)), flush=True)


if __name__ == "__main__":
    main()
