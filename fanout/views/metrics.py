"""Prometheus metrics. They are read from the journal, so no restart loses or repeats anything."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any

from prometheus_client import Metric
from prometheus_client.registry import Collector

from budgets.amounts import NANO
from fanout.journal import Row, file
from fanout.journal.totals import DURATIONS, Totals, read_totals
from fanout.records.errors import FanoutError
from fanout.records.tasks import TRUSTED
from fanout.records.text import line
from fanout.views.exposition import Family, Sample, number
from merge import Reason

_PIPELINE = ("pipeline",)
_CALL = ("pipeline", "model", "role")

# Name, labels and help. As Prometheus has it, a counter's name ends in _total; the rest are gauges.
_METRICS: dict[str, tuple[tuple[str, ...], str]] = {
    "journal_readable": ((), "1, or 0 while the journal is missing or cannot be read."),
    "coordination_share": (_PIPELINE, "Coordination's part of the last finished run's bill."),
    "cost_usd_total": (_CALL, "Dollars spent, uncertain spend included."),
    "uncertain_usd_total": (_CALL, "Dollars booked for calls whose bill never came."),
    "tokens_total": ((*_CALL, "kind"), "Tokens spent. Each is of exactly one kind."),
    "wasted_usd_total": (("pipeline", "reason"), "Dollars that bought nothing trusted."),
    "wasted_tokens_total": (("pipeline", "reason"), "Tokens that bought nothing trusted."),
    "budget_granted_usd_total": (_PIPELINE, "Dollar budgets given, top-ups included."),
    "budget_granted_tokens_total": (_PIPELINE, "Token budgets given, top-ups included."),
    "budget_used_usd_total": (_PIPELINE, "Dollars spent out of dollar budgets."),
    "budget_used_tokens_total": (_PIPELINE, "Tokens spent out of token budgets."),
    "overruns_total": (_PIPELINE, "Calls billed above what was held for them."),
    "overrun_usd_total": (_PIPELINE, "Dollars billed above holds of dollars."),
    "overrun_tokens_total": (_PIPELINE, "Tokens billed above holds of tokens."),
    "calls_total": ((*_CALL, "outcome"), "Attempts at calls that have ended."),
    "retries_total": (_CALL, "Attempts after a call's first."),
    "continuations_total": (_CALL, "Calls that carried on a cut reply."),
    "calls_in_flight": (_PIPELINE, "Calls that are sent and not yet answered."),
    "tasks_total": (("pipeline", "verdict"), "Verdicts given. A retried task gets another."),
    "tasks_reused_total": (_PIPELINE, "Results taken over from earlier runs."),
    "runs_started_total": (_PIPELINE, "Runs created. A resume is not another."),
    "runs": (("pipeline", "status"), "Runs in the journal that have this status now."),
    "pending_calls": (("pipeline", "state"), "Tool calls that wait for a person."),
    "pending_since_timestamp_seconds": (("pipeline", "state"), "When the oldest of them asked."),
}
_DURATION_HELP = "How long attempts at calls took."

# Why a call gave nothing, by its outcome. Any other outcome is a provider's failure.
_BARREN = {
    "interrupted": "call_interrupted",
    "timed_out": "call_timed_out",
    "tool_failed": "tool_failed",
    **dict.fromkeys(("empty", "cut", "unknown_ending"), "call_empty"),
    **dict.fromkeys(("refused", "filtered"), "call_refused"),
}
_CALL_FAILED = "call_failed"

# A metric's name, what gives its labels, and an amount to add to that series.
_Part = tuple[str, Mapping[str, Any], float]


class Metrics(Collector):
    """A collector for a prometheus_client registry: `REGISTRY.register(Metrics())`.

    A journal that cannot be read is logged and shows as `fanout_journal_readable 0`, so that it
    does not take an application's other metrics down with it.
    """

    def __init__(self, journal: str | os.PathLike[str] | None = None) -> None:
        self.journal = file.locate(journal)

    def describe(self) -> list[Metric]:
        return [family.metric() for family in _families(None)]

    def collect(self) -> list[Metric]:
        return [family.metric() for family in _families(self._totals())]

    def text(self) -> str:
        """What prometheus_client would write of these alone, in a fraction of its time."""
        return "".join([family.text() for family in _families(self._totals())])

    def _totals(self) -> Totals | None:
        try:
            return read_totals(self.journal)
        except FanoutError as error:
            logging.getLogger("fanout").error("no metrics: %s", line(str(error)))
            return None


def _families(totals: Totals | None) -> Iterator[Family]:
    series: dict[str, dict[Any, float]] = {name: defaultdict(int) for name in _METRICS}
    series["journal_readable"][()] = totals is not None
    totals = totals or Totals()
    values_of = {name: itemgetter(*names) for name, (names, _) in _METRICS.items() if names}
    for name, labels, amount in _parts(totals):
        series[name][values_of[name](labels)] += amount
    for name, (names, text) in _METRICS.items():
        whole = f"fanout_{name}"
        scale = NANO if "_usd" in name else 1  # only now, so that the sums are exact
        samples = [
            (whole, names, (values,) if len(names) == 1 else values, amount / scale)
            for values, amount in series[name].items()
        ]
        yield Family(whole, "counter" if name.endswith("_total") else "gauge", text, samples)
    yield _durations(totals)


def _parts(totals: Totals) -> Iterator[_Part]:
    for row in map(_fields, totals.budgets):
        yield from _zeros(row["pipeline"])
        yield "runs_started_total", row, row["runs"]
        yield f"budget_granted_{row['unit']}_total", row, row["granted"]
        yield f"budget_used_{row['unit']}_total", row, 0
    for row in map(_fields, totals.calls):
        yield from _of_calls(row)
    for row in map(_fields, totals.tasks):
        yield "tasks_total", row, row["tasks"]
        yield "tasks_reused_total", row, row["reused"]
        if row["verdict"] != TRUSTED:
            yield from _wasted(row["pipeline"], row["verdict"], row["usd"], row["tokens"])
    for name, rows, column in (
        ("runs", totals.runs, "runs"),
        ("coordination_share", totals.last_runs, "coordination_share"),
        ("calls_in_flight", totals.in_flight, "calls"),
        ("pending_calls", totals.pending, "calls"),
        ("pending_since_timestamp_seconds", totals.pending, "since"),
    ):
        yield from ((name, _fields(row), row[column]) for row in rows)


def _zeros(pipeline: str) -> Iterator[_Part]:
    """`increase` misses a series' first value, so those that can be foreseen start at zero."""
    labels = {"pipeline": pipeline}
    for name in ("overruns", "overrun_usd", "overrun_tokens", "tasks_reused"):
        yield f"{name}_total", labels, 0
    yield "calls_in_flight", labels, 0
    for state in ("awaiting_approval", "in_doubt"):
        yield "pending_calls", labels | {"state": state}, 0
    for verdict in (TRUSTED, *map(str, Reason)):
        yield "tasks_total", labels | {"verdict": verdict}, 0
    for reason in (*map(str, Reason), *_BARREN.values(), _CALL_FAILED):
        yield from _wasted(pipeline, reason, 0, 0)


def _of_calls(row: dict[str, Any]) -> Iterator[_Part]:
    unit = "usd" if row["unit"] == "usd" else "tokens"  # a run with no cap counts in tokens
    yield "cost_usd_total", row, row["usd"]
    for name in ("uncertain_usd", "calls", "retries", "continuations", "overruns"):
        yield f"{name}_total", row, row[name]
    yield f"overrun_{unit}_total", row, row["overrun"]
    if row["unit"] != "none":
        yield f"budget_used_{unit}_total", row, row["cost"]
    reason = _BARREN.get(row["outcome"], _CALL_FAILED)
    yield from _wasted(row["pipeline"], reason, row["barren_usd"], row["barren_tokens"])
    # Providers count cached tokens inside the input, and reasoning inside the output.
    kinds = {
        "input": row["input"] - row["cached"] - row["cache_write"],
        "cached": row["cached"],
        "cache_write": row["cache_write"],
        "output": row["output"] - row["reasoning"],
        "reasoning": row["reasoning"],
        "uncertain": row["uncertain"] if unit == "tokens" else 0,
    }
    for kind, tokens in kinds.items():
        if tokens or kind in ("input", "output"):
            yield "tokens_total", row | {"kind": kind}, tokens


def _wasted(pipeline: str, reason: str, usd: int, tokens: int) -> Iterator[_Part]:
    labels = {"pipeline": pipeline, "reason": reason}
    yield "wasted_usd_total", labels, usd
    yield "wasted_tokens_total", labels, tokens


def _durations(totals: Totals) -> Family:
    counts: dict[tuple[str, ...], dict[float, int]] = defaultdict(dict)
    seconds: dict[tuple[str, ...], float] = defaultdict(float)
    for row in totals.durations:
        counts[row["pipeline"], row["model"], row["role"]][row["within"]] = row["calls"]
    for row in totals.calls:
        seconds[row["pipeline"], row["model"], row["role"]] += row["seconds"]
    name, bucketed = "fanout_call_duration_seconds", (*_CALL, "le")
    ends = [(end, number(end)) for end in DURATIONS]
    samples: list[Sample] = []
    for labels, within in counts.items():
        so_far = 0
        for end, written in ends:
            so_far += within.get(end, 0)
            samples.append((f"{name}_bucket", bucketed, (*labels, written), so_far))
        samples.append((f"{name}_count", _CALL, labels, so_far))
        samples.append((f"{name}_sum", _CALL, labels, seconds[labels]))
    return Family(name, "histogram", _DURATION_HELP, samples)


def _fields(row: Row) -> dict[str, Any]:
    return dict(zip(row.keys(), row, strict=True))
