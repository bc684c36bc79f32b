"""fanout as a script would use it: ledger, durable journal and checked quotes, all by default."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Literal

from benchmarks.overhead import tickets
from benchmarks.overhead.job import CONTEXT, GOAL, KEY, MODEL, PRICE, Job, Outcome
from fanout import Coordinator, Model
from fanout.stages import Count, Extract


def run(job: Job, documents: dict[str, str], sender: Literal["httpx", "openai"]) -> Outcome:
    report = Coordinator(_model(job, sender)).run_sync(
        GOAL,
        documents=documents,
        budget=job.cap or "100",
        concurrency=job.concurrency,
        journal=Path(job.folder, "journal.db"),
        run_id="job",
    )
    answered = report.answer is not None and not report.unmerged
    return Outcome(sum(task.trusted for task in report.tasks), answered, report.error)


def label(job: Job, records: list[dict[str, str]]) -> Outcome:
    report = Coordinator(_model(job, "httpx")).run_sync(
        tickets.GOAL,
        documents=records,
        text_columns=["body"],
        stages=[Extract(tickets.SCHEMA), Count(by="topic")],
        budget="100",
        concurrency=job.concurrency,
        journal=Path(job.folder, "journal.db"),
    )
    counts = {group.key[0]: group.count for group in report.counts[0].groups}
    return Outcome(sum(counts.values()), report.status == "complete", report.error, counts)


def _model(job: Job, sender: Literal["httpx", "openai"]) -> Model:
    return Model(
        MODEL,
        base_url=job.url,
        api_key=KEY,
        price=PRICE,
        context_window=CONTEXT,
        max_output_tokens=job.max_output,
        sender=sender,
    )


by_httpx = partial(run, sender="httpx")
by_sdk = partial(run, sender="openai")
