"""The figures of one fan-out, worked out from its report and its workers' calls."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from fanout.journal import Row
from fanout.records.messages import Fault
from fanout.views.report import Report

_REPLIES = ("ok", "cut")
_BUSY = 0.8  # of a core; the client has one event loop, so beyond this it is the limit itself


@dataclass(frozen=True, slots=True)
class Percentiles:
    """By nearest rank, so that each is a value that was really seen."""

    p50: float
    p95: float
    p99: float
    max: float

    @classmethod
    def of(cls, values: Iterable[float]) -> Percentiles | None:
        if not (ranked := sorted(values)):
            return None
        return cls(*(ranked[math.ceil(len(ranked) * p / 100) - 1] for p in (50, 95, 99, 100)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Point:
    """`cost` and `coordination_share` are of the whole fan-out; the rest, of the workers' phase.

    `in_flight` is a mean. `stream_tokens_per_second` is the median speed of one reply after its
    first token. There is no coordination share when the merge did not finish.
    """

    run: str
    workers: int
    concurrency: int
    seconds: float
    calls: int
    replies: int
    cut: int
    errors: dict[str, int]
    not_sent: int
    in_flight: float
    replies_per_second: float
    output_tokens_per_second: float
    latency: Percentiles | None
    first_token: Percentiles | None
    stream_tokens_per_second: float | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    client_cpu: float
    cost: Decimal
    coordination_share: float | None
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"cost": f"{self.cost:f}"}


def point_of(
    report: Report, calls: Sequence[Row], concurrency: int, seconds: float, cpu_seconds: float
) -> Point:
    def rate(amount: float) -> float:
        return amount / seconds if seconds else 0.0

    calls = [call for call in calls if call["seconds"] is not None]  # the others never left
    replies = [call for call in calls if call["outcome"] in _REPLIES]
    # To leave time-outs out would make an overloaded server look quick.
    waits = [call["seconds"] for call in calls if call["outcome"] in (*_REPLIES, "timed_out")]
    streamed = [call for call in replies if call["first_token"] is not None]
    speeds = Percentiles.of(
        (call["output"] - 1) / (call["seconds"] - call["first_token"])
        for call in streamed
        if call["output"] > 1 and call["seconds"] > call["first_token"]
    )
    output = sum(call["output"] for call in replies)
    merged = report.answer is not None and not report.unmerged
    return Point(
        run=report.run,
        workers=len(report.tasks),
        concurrency=concurrency,
        seconds=seconds,
        calls=len(calls),
        replies=len(replies),
        cut=sum(call["outcome"] == "cut" for call in replies),
        errors=dict(Counter(_kind(call) for call in calls if call["outcome"] not in _REPLIES)),
        not_sent=len(report.tasks) - len({call["task"] for call in calls}),
        in_flight=rate(sum(call["seconds"] for call in calls)),
        replies_per_second=rate(len(replies)),
        output_tokens_per_second=rate(output),
        latency=Percentiles.of(waits),
        first_token=Percentiles.of(call["first_token"] for call in streamed),
        stream_tokens_per_second=speeds.p50 if speeds else None,
        input_tokens=sum(call["input"] for call in replies),
        cached_tokens=sum(call["cached"] for call in replies),
        output_tokens=output,
        client_cpu=rate(cpu_seconds),
        cost=report.cost.total,
        coordination_share=report.coordination_share if merged else None,
        notes=list(_notes(report, calls, rate(cpu_seconds))),
    )


def _kind(call: Row) -> str:
    """What the server did. An outcome says only what to do next."""
    status = call["status"]
    if status is not None and status != 200:
        return f"http_{status}"
    if status is None and call["outcome"] == Fault.TRANSIENT:
        return "connection_broken"
    return "malformed" if call["outcome"] == Fault.TRANSIENT else str(call["outcome"])


def _notes(report: Report, calls: Sequence[Row], client_cpu: float) -> Iterator[str]:
    failed = [call for call in calls if call["outcome"] not in _REPLIES]
    examples = {_kind(call): call["error"] for call in failed}
    for kind, count in sorted(Counter(map(_kind, failed)).items()):
        yield f"{count:,} {kind}" + (f", such as: {examples[kind]}" if examples[kind] else "")
    if report.error and report.error not in examples.values():
        yield report.error
    if client_cpu > _BUSY:
        yield f"the client used {client_cpu:.0%} of a core, so it may be the limit, not the server"
