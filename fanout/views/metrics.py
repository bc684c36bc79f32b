"""Prometheus metrics. They are read from the journal, so no restart loses or repeats anything."""

from __future__ import annotations

import json
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from prometheus_client import Metric
from prometheus_client.registry import Collector

from budgets.amounts import NANO
from fanout.journal import SqlRow, file
from fanout.journal.locks import Locks
from fanout.journal.totals import DURATIONS, Totals, read_totals
from fanout.records.errors import FanoutError, InputError
from fanout.records.tasks import TRUSTED
from fanout.records.text import digest, line
from fanout.views.counters import Series, Shown, added, highest
from fanout.views.exposition import Family, MetricSample, number
from fanout.views.spend import distinct
from merge import Reason

MOST_VALUES = 100  # of the chosen tags together, for each journal
OTHER = "(other)"

_PIPELINE = ("pipeline",)
_ACCOUNT = ("account",)
_CALL = ("pipeline", "model", "role")

# Name, labels and help. As Prometheus has it, a counter's name ends in _total; the rest are gauges.
_METRICS: dict[str, tuple[tuple[str, ...], str]] = {
    "journal_readable": ((), "1, or 0 while a journal is missing or cannot be read."),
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
    "last_run": (("pipeline", "status"), "1 for the status of the last finished run, else 0."),
    "running_budget_usd": (_PIPELINE, "The dollar budgets of the runs that are running."),
    "running_budget_tokens": (_PIPELINE, "The token budgets of the runs that are running."),
    "running_remaining_usd": (_PIPELINE, "What running runs have not spent of dollar budgets."),
    "running_remaining_tokens": (_PIPELINE, "What running runs have not spent of token budgets."),
    "account_budget_usd": (_ACCOUNT, "An account's budget for its day, month or all time."),
    "account_spent_usd": (_ACCOUNT, "What it has spent in the present period."),
    "account_remaining_usd": (_ACCOUNT, "Its budget, less what is spent or held for calls."),
    "pending_calls": (("pipeline", "state"), "Tool calls that wait for a person."),
    "pending_since_timestamp_seconds": (("pipeline", "state"), "When the oldest of them asked."),
}
_VALUES_OF = {name: itemgetter(*names) for name, (names, _) in _METRICS.items() if names}
# The metrics that take tags as labels, and their columns in the journal's `spend`.
_TAGGED = {"cost_usd_total": "usd", "uncertain_usd_total": "uncertain_usd"}
_ENDINGS = ("complete", "partial", "failed")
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
_Path = str | os.PathLike[str]


class Metrics(Collector):
    """A collector for a prometheus_client registry: `REGISTRY.register(Metrics())`.

    Several journals are added up. The tags that `labels` names become labels of the spend.

    A journal that cannot be read is logged and shows as `fanout_journal_readable 0`, so that it
    does not take an application's other metrics down with it.
    """

    def __init__(
        self, journal: _Path | Sequence[_Path] | None = None, *, labels: str | Sequence[str] = ()
    ) -> None:
        given = [journal] if isinstance(journal, str | os.PathLike) else journal or ()
        self.journals = list(dict.fromkeys(map(file.locate, given))) or [file.locate(None)]
        self.journal = self.journals[0]
        self._tags = list(dict.fromkeys([labels] if isinstance(labels, str) else labels))
        self._labels = _labels_of(self._tags)
        name = f"metrics-{digest(*self._tags)[:12]}.json"
        self._shown = {path: Shown(Locks(path).folder / name) for path in self.journals}

    def describe(self) -> list[Metric]:
        return [family.metric() for family in self._families({})]

    def collect(self) -> list[Metric]:
        return [family.metric() for family in self._families(self._scrape())]

    def text(self) -> str:
        """What prometheus_client would write of these alone, in a fraction of its time."""
        return "".join([family.text() for family in self._families(self._scrape())])

    def _scrape(self) -> Series:
        counters, copies = defaultdict[str, list[Series]](list), defaultdict[str, list[_Read]](list)
        for path, shown in self._shown.items():
            with shown.open():
                if (read := self._read(path, shown)) is not None:
                    shown.record(read.totals.identity, read.counters)
                    copies[read.totals.identity].append(read)
                for identity, series in shown.journals.items():
                    counters[identity].append(series)
        if not copies:
            return {}
        for identity, reads in copies.items():
            if len(reads) > 1:  # copies that were both used afterwards each have runs of their own
                rows = distinct(row for read in reads for row in read.totals.spend)
                counters[identity].append(self._spend(rows, counters[identity]))
        newest = [max(reads, key=lambda read: read.progress) for reads in copies.values()]
        readable = sum(map(len, copies.values())) == len(self.journals)
        return {
            **added(map(highest, counters.values())),
            **added(read.gauges for read in newest),
            **_series(_latest([read.totals for read in newest])),
            "journal_readable": {(): readable},
        }

    def _read(self, path: Path, shown: Shown) -> _Read | None:
        try:
            totals = read_totals(path, spend=bool(self._tags) or len(self.journals) > 1)
        except FanoutError as error:
            logging.getLogger("fanout").error("no metrics: %s", line(str(error)))
            return None
        if totals is None:
            return None
        counters = _series(_counted(totals)) | _durations(totals)
        if self._tags:
            counters |= self._spend(totals.spend, shown.journals.values())
        return _Read(totals, counters, _series(_gauged(totals)))

    def _spend(self, rows: Iterable[SqlRow], before: Iterable[Series]) -> Series:
        """By the chosen tags. Values that have been shown keep their series, so none ever falls."""
        known = {key[len(_CALL) :] for each in before for key in each.get("cost_usd_total", ())}
        other = (OTHER,) * len(self._tags)
        known.discard(other)
        series: Series = {name: defaultdict(int) for name in _TAGGED}
        for row in rows:
            tags = json.loads(row["tags"])
            values = tuple(tags.get(tag, "") for tag in self._tags)
            if len(known) < MOST_VALUES:
                known.add(values)
            key = (*(row[name] for name in _CALL), *(values if values in known else other))
            for name, column in _TAGGED.items():
                series[name][key] += row[column]
        return series

    def _families(self, series: Series) -> Iterator[Family]:
        series = series or {"journal_readable": {(): 0}}
        for name, (names, text) in _METRICS.items():
            whole, names = f"fanout_{name}", (*names, *self._labels * (name in _TAGGED))
            scale = NANO if "_usd" in name else 1  # only now, so that the sums are exact
            samples = [
                (whole, names, (values,) if len(names) == 1 else values, amount / scale)
                for values, amount in series.get(name, {}).items()
            ]
            yield Family(whole, "counter" if name.endswith("_total") else "gauge", text, samples)
        yield _histogram(series)


@dataclass(frozen=True, slots=True)
class _Read:
    totals: Totals
    counters: Series
    gauges: Series

    @property
    def progress(self) -> int:
        return sum(row["calls"] for row in self.totals.calls)


def _labels_of(tags: Sequence[str]) -> tuple[str, ...]:
    """A label's name is made of ASCII letters, digits and underscores, and must not be taken."""
    if not all(isinstance(tag, str) and tag for tag in tags):
        raise InputError("a label is the key of a tag, such as team")
    names = [re.sub(r"\W", "_", tag, flags=re.ASCII) for tag in tags]
    taken = (*_CALL, "job", "instance", "le", "quantile")
    names = [each if each[0].isalpha() and each not in taken else f"tag_{each}" for each in names]
    if len(set(names)) < len(names):
        raise InputError(f"the tags {', '.join(tags)} would share a label's name; choose fewer")
    return tuple(names)


def _series(parts: Iterable[_Part]) -> Series:
    series: Series = defaultdict(lambda: defaultdict(int))
    for name, labels, amount in parts:
        series[name][_VALUES_OF[name](labels)] += amount
    return dict(series)


def _counted(totals: Totals) -> Iterator[_Part]:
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


def _gauged(totals: Totals) -> Iterator[_Part]:
    """The gauges that add up over journals."""
    for row in map(_fields, totals.budgets):
        yield "calls_in_flight", row, 0
        for state in ("awaiting_approval", "in_doubt"):
            yield "pending_calls", row | {"state": state}, 0
        for name in ("budget", "remaining"):
            yield f"running_{name}_{row['unit']}", row, 0
    for row in map(_fields, totals.running):
        for name in ("budget", "remaining"):
            yield f"running_{name}_{row['unit']}", row, row[name]
    for name, rows, column in (
        ("runs", totals.runs, "runs"),
        ("calls_in_flight", totals.in_flight, "calls"),
        ("pending_calls", totals.pending, "calls"),
    ):
        yield from ((name, _fields(row), row[column]) for row in rows)
    for books in totals.accounts:
        for name in ("budget", "spent", "remaining"):
            yield f"account_{name}_usd", {"account": books.name}, getattr(books, name)


def _latest(journals: Sequence[Totals]) -> Iterator[_Part]:
    """The gauges that are taken from one journal: of the last run, and of the longest wait."""
    ended = sorted((r for each in journals for r in each.last_runs), key=lambda r: r["ended"] or 0)
    for row in {row["pipeline"]: _fields(row) for row in ended}.values():
        yield "coordination_share", row, row["coordination_share"]
        for status in _ENDINGS if row["status"] else ():
            yield "last_run", row | {"status": status}, row["status"] == status
    asked = sorted((r for each in journals for r in each.pending), key=lambda r: -r["since"])
    for row in {(row["pipeline"], row["state"]): _fields(row) for row in asked}.values():
        yield "pending_since_timestamp_seconds", row, row["since"]


def _zeros(pipeline: str) -> Iterator[_Part]:
    """`increase` misses a series' first value, so those that can be foreseen start at zero."""
    labels = {"pipeline": pipeline}
    for name in ("overruns", "overrun_usd", "overrun_tokens", "tasks_reused"):
        yield f"{name}_total", labels, 0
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


def _durations(totals: Totals) -> Series:
    seconds: dict[tuple[str, ...], float] = defaultdict(float)
    for row in totals.calls:
        seconds[row["pipeline"], row["model"], row["role"]] += row["seconds"]
    return {
        "seconds": seconds,
        "within": {tuple(row)[:4]: row["calls"] for row in totals.durations},
    }


def _histogram(series: Series) -> Family:
    counts: dict[tuple[str, ...], dict[float, float]] = defaultdict(dict)
    for key, calls in series.get("within", {}).items():
        counts[key[:3]][key[3]] = calls
    name, bucketed = "fanout_call_duration_seconds", (*_CALL, "le")
    ends = [(end, number(end)) for end in DURATIONS]
    samples: list[MetricSample] = []
    for labels, within in counts.items():
        so_far = 0.0
        for end, written in ends:
            so_far += within.get(end, 0)
            samples.append((f"{name}_bucket", bucketed, (*labels, written), so_far))
        samples.append((f"{name}_count", _CALL, labels, so_far))
        samples.append((f"{name}_sum", _CALL, labels, series["seconds"][labels]))
    return Family(name, "histogram", _DURATION_HELP, samples)


def _fields(row: SqlRow) -> dict[str, Any]:
    return dict(zip(row.keys(), row, strict=True))
