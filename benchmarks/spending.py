"""How much of a budget can be spent: `python -m benchmarks.spending`.

For each job, it finds the least budget that covers and merges every document, as a multiple of what
the job costs with no limit. Money is the test provider's own count.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from benchmarks.corpus.texts import sentences
from fanout import Coordinator, InputError, Model, Report
from fanout.testing import Provider

JOBS = ((10, 4000), (50, 4000), (200, 4000), (10, 40_000))
GOAL = "What was decided, and why?"
_NO_LIMIT = Decimal(1000)


def corpus(count: int, size: int) -> dict[str, str]:
    texts = zip(range(count), sentences(size // 50), strict=False)
    return {f"notes-{number:03}.txt": "\n".join(lines)[:size] for number, lines in texts}


def run(documents: Mapping[str, str], budget: Decimal, reply: int) -> tuple[Report | None, Decimal]:
    """The report, or None if the budget is refused, and the provider's bill."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Provider(price=("1", "4"), reply_tokens=reply) as provider,
    ):
        model = Model("test", base_url=provider.url, price="1,4", context_window=128_000)
        try:
            report = Coordinator(model, journal=Path(folder, "journal.db")).run_sync(
                GOAL, documents=documents, budget=budget
            )
        except InputError:
            report = None
    if provider.bill > budget:
        raise AssertionError(f"the provider billed {provider.bill}, over the cap of {budget}")
    return report, provider.bill


def merged(report: Report | None) -> int:
    """How many documents the answer stands on."""
    if report is None or report.answer is None or report.unmerged:
        return 0
    return sum(task.trusted for task in report.tasks)


def least_multiple(documents: Mapping[str, str], cost: Decimal, reply: int) -> Decimal:
    """To a hundredth, by bisection."""
    low, high = 90, 400
    while high - low > 1:
        middle = (low + high) // 2
        report, _ = run(documents, cost * middle / 100, reply)
        low, high = (low, middle) if merged(report) == len(documents) else (middle, high)
    return Decimal(high).scaleb(-2)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reply-tokens", type=int, default=110)
    parser.add_argument("--jobs", type=int, default=len(JOBS), help="run only the first few")
    args = parser.parse_args(arguments)
    print("| Documents | Cost with no limit | Least budget | Covered at 1.0 times the cost |")
    print("|---|--:|--:|--:|")
    for count, size in JOBS[: args.jobs]:
        documents = corpus(count, size)
        _, cost = run(documents, _NO_LIMIT, args.reply_tokens)
        least = least_multiple(documents, cost, args.reply_tokens)
        covered = merged(run(documents, cost, args.reply_tokens)[0])
        print(f"| {count} of {size // 1000} KB | ${cost:.4f} | {least} | {covered} |", flush=True)


if __name__ == "__main__":
    main()
