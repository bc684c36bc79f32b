"""The figures of one point, and what a sweep's points show together. It is all arithmetic."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

from fanout.bench.load import Level, Objectives
from fanout.bench.timing import Call
from fanout.records.messages import Ending, Failure, Fault, Reply

_BUSY = 0.8  # of a core; the client has one event loop, so beyond this it is the limit itself
_LATE = 0.05  # seconds; a client that sends one call in a hundred later than this is behind
_ENDINGS = {Ending.DONE: "empty", Ending.REFUSED: "refused", Ending.UNKNOWN: "unknown_ending"}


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
class Recording:
    """The calls of a point's workers. `workers` of them were due from `start` on, and count.

    A rate is what ended between `start` and `end`, so that a queue that drains later adds nothing.
    """

    calls: Sequence[Call]
    workers: int
    start: float
    end: float
    client_cpu: float = 0.0

    @property
    def measured(self) -> list[Call]:
        return [call for call in self.calls if call.due >= self.start]

    @property
    def replies_in_time(self) -> list[Reply]:
        ended = (call for call in self.calls if self.start <= call.ended <= self.end)
        return [reply for call in ended if (reply := call.reply)]

    def per_second(self, amount: float) -> float:
        return amount / (self.end - self.start) if self.end > self.start else 0.0


@dataclass(frozen=True, slots=True)
class Attainment:
    """`missed` counts the calls that missed each objective, and those with `no_reply`."""

    share: float
    goodput: float
    met: bool
    missed: dict[str, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Point:
    """`cost` and `coordination_share` are of the whole fan-out; the rest, of the measured calls.

    `in_flight` is a mean. `stream_tokens_per_second` is the median speed of one reply after its
    first token. There is no coordination share without a finished merge, and no figure in tokens
    unless every reply had its usage. `lateness` is from when a call was due to when it was sent.
    """

    run: str
    workers: int
    concurrency: int
    rate: float | None = None
    seconds: float
    calls: int
    replies: int
    cut: int
    errors: dict[str, int]
    not_sent: int
    in_flight: float
    replies_per_second: float
    output_tokens_per_second: float | None
    latency: Percentiles | None
    first_token: Percentiles | None
    token_gap: Percentiles | None = None
    stream_tokens_per_second: float | None
    lateness: Percentiles | None = None
    behind: bool = False
    objectives: Attainment | None = None
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    client_cpu: float
    cost: Decimal
    coordination_share: float | None
    notes: list[str]

    @property
    def level(self) -> Level:
        return Level(self.workers, self.concurrency, self.rate)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"cost": f"{self.cost:f}"}


def point_of(
    level: Level,
    recording: Recording,
    objectives: Objectives | None = None,
    *,
    run: str = "",
    cost: Decimal = Decimal(0),
    coordination_share: float | None = None,
) -> Point:
    calls, start, end = recording.measured, recording.start, recording.end
    answered = [call for call in calls if call.reply]
    replies = [reply for call in calls if (reply := call.reply)]
    in_time = recording.replies_in_time
    counted = all(reply.usage for reply in (*replies, *in_time))

    def tokens(kind: str, of: Sequence[Reply] = replies) -> int | None:
        return sum(getattr(reply.usage, kind) for reply in of) if counted else None

    output = tokens("output", in_time)
    speeds = Percentiles.of(filter(None, map(_speed, answered))) if counted else None
    lateness = Percentiles.of(call.sent - call.due for call in calls) if level.rate else None
    not_sent = recording.workers - len({call.task for call in calls})
    point = Point(
        run=run,
        workers=recording.workers,
        concurrency=level.concurrency,
        rate=level.rate,
        seconds=end - start,
        calls=len(calls),
        replies=len(replies),
        cut=sum(reply.ending is Ending.LENGTH for reply in replies),
        errors=dict(Counter(_kind(call.got) for call in calls if not call.reply)),
        not_sent=not_sent,
        in_flight=recording.per_second(
            sum(max(min(c.ended, end) - max(c.sent, start), 0) for c in recording.calls)
        ),
        replies_per_second=recording.per_second(len(in_time)),
        output_tokens_per_second=None if output is None else recording.per_second(output),
        # To leave time-outs out would make an overloaded server look quick.
        latency=Percentiles.of(
            call.latency for call in calls if call.reply or _kind(call.got) == Fault.TIMED_OUT
        ),
        first_token=Percentiles.of(s for call in answered if (s := call.first_token) is not None),
        token_gap=Percentiles.of(gap for call in answered for gap in call.gaps),
        stream_tokens_per_second=speeds.p50 if speeds else None,
        lateness=lateness,
        behind=lateness is not None and lateness.p99 > _LATE,
        objectives=_attainment(objectives, level, recording, not_sent) if objectives else None,
        input_tokens=tokens("input"),
        cached_tokens=tokens("cached"),
        output_tokens=tokens("output"),
        client_cpu=recording.client_cpu,
        cost=cost,
        coordination_share=coordination_share,
        notes=[],
    )
    return dataclasses.replace(point, notes=list(_notes(point, recording)))


def _speed(call: Call) -> float | None:
    reply, first = call.reply, call.first_token
    if reply is None or reply.usage is None or first is None or first >= call.latency:
        return None
    return max(reply.usage.output - 1, 0) / (call.latency - first)


def _attainment(wanted: Objectives, level: Level, recording: Recording, unsent: int) -> Attainment:
    misses = [_misses(wanted, call) for call in recording.measured] + [["no_reply"]] * unsent
    good = misses.count([])
    share = good / len(misses)
    goodput = share * level.rate if level.rate else recording.per_second(good)
    counts = Counter(name for missed in misses for name in missed)
    return Attainment(share, goodput, share >= wanted.attainment, dict(counts))


def _misses(wanted: Objectives, call: Call) -> list[str]:
    if not call.reply:
        return ["no_reply"]
    first = call.latency if call.first_token is None else call.first_token  # it came all at once
    seen = {
        "first_token": (first, wanted.max_first_token),
        "gap": (max(call.gaps, default=0), wanted.max_gap),
        "latency": (call.latency, wanted.max_latency),
    }
    return [name for name, (took, limit) in seen.items() if limit is not None and took > limit]


def _kind(got: Reply | Failure) -> str:
    """What the server did. A fault says only what to do next."""
    if isinstance(got, Reply):
        return _ENDINGS[got.ending]
    if got.status is not None and got.status != 200:
        return f"http_{got.status}"
    if got.fault is Fault.TRANSIENT:
        return "connection_broken" if got.status is None else "malformed"
    return str(got.fault)


def _notes(point: Point, recording: Recording) -> Iterator[str]:
    failures = [call.got for call in recording.calls if isinstance(call.got, Failure)]
    examples = {_kind(failure): f", such as: {failure.message}" for failure in failures}
    for kind, count in sorted(point.errors.items()):
        yield f"{count:,} {kind}{examples.get(kind, '')}"
    if point.output_tokens is None:
        missing = sum(not reply.usage for call in recording.calls if (reply := call.reply))
        yield (
            f"the server gave no usage with {missing:,} of its replies, so there is no token "
            "rate, and their cost is booked at the worst case"
        )
    if point.lateness and point.behind:
        yield (
            f"the client fell behind, and sent calls up to {point.lateness.max * 1000:,.0f} ms "
            "late, which counts in their latency; " + _why_behind(point, recording)
        )
    if point.client_cpu > _BUSY:
        used = f"{point.client_cpu:.0%}"
        yield f"the client used {used} of a core, so it may be the limit, not the server"
    if point.rate and point.latency and recording.calls:
        warm_up = recording.start - min(call.due for call in recording.calls)
        quickest = min((call.latency for call in recording.calls if call.reply), default=0)
        if quickest > warm_up + 1 / point.rate:
            yield "the warm-up was shorter than a reply, so replies/s is low; raise --warm-up"


def _why_behind(point: Point, recording: Recording) -> str:
    changes = sorted(change for c in recording.calls for change in ((c.sent, 1), (c.ended, -1)))
    if max(accumulate(step for _, step in changes)) >= point.concurrency:
        return f"it had {point.concurrency:,} in flight, which is all that --concurrency allows"
    return "its machine was busy, or --rpm or --tpm held it back"


class Knee(NamedTuple):
    """If it is not `passed`, it is the heaviest point, and the true knee may lie beyond."""

    point: Point
    passed: bool


def knee_of(points: Sequence[Point]) -> Knee | None:
    """Past the knee, more load adds more to the wait, or to the errors, than to the replies.

    That is where Kleinrock's power, throughput over delay, is greatest. A fan-out's ramps lower
    its throughput, so only those of the largest size are compared.
    """
    largest = max((point.workers for point in points), default=0)
    series = [point for point in points if point.rate or point.workers == largest]
    series = [point for point in series if not point.not_sent]
    if len(series) < 2:
        return None
    best = max(series, key=_power)
    return Knee(best, passed=best is not series[-1]) if _power(best) else None


def _power(point: Point) -> float:
    if not (point.replies and point.latency and point.latency.p50):
        return 0.0
    return point.replies_per_second * (point.replies / point.calls) / point.latency.p50


def best_of(points: Sequence[Point]) -> Point | None:
    """Of those that met the objectives, the one with the highest rate."""
    met = [point for point in points if point.objectives and point.objectives.met]
    return max(met, key=lambda point: point.rate or point.replies_per_second, default=None)
