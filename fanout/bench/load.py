"""What a load test is asked to send, and what it is asked to judge by."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fanout.documents import MAX_TASKS
from fanout.records.errors import InputError
from fanout.records.spelling import flag


@dataclass(frozen=True, slots=True, order=True)
class Level:
    """One point of a sweep. With a `rate`, its workers take their turns by the clock."""

    workers: int
    concurrency: int
    rate: float | None = None

    def __str__(self) -> str:
        if self.rate is None:
            return f"{self.workers:,} workers, {self.concurrency:,} at once"
        return f"{self.rate:,g} calls a second"


@dataclass(frozen=True, slots=True, kw_only=True)
class Arrivals:
    """An open loop: calls are due at these `rates`, whether or not earlier ones have ended."""

    rates: Sequence[float]
    pattern: Literal["constant", "poisson"] = "poisson"
    duration: float = 10
    warm_up: float = 2
    seed: int = 0

    def __post_init__(self) -> None:
        if not all(0 < each < math.inf for each in (*self.rates, self.duration)):
            raise InputError("--rate and --duration must be above zero")
        if not 0 <= self.warm_up < math.inf:
            raise InputError("--warm-up must be zero or more seconds")
        if min(self.rates) * self.duration < 1:
            raise InputError(
                f"at {min(self.rates):g} calls a second, none is due in {self.duration:g} seconds; "
                "raise --duration"
            )
        if max(self.rates) * (self.warm_up + self.duration) >= MAX_TASKS:
            raise InputError(f"a rate can send under {MAX_TASKS:,} calls; lower it, or --duration")

    def counts(self, rate: float) -> tuple[int, int]:
        """The calls of the warm-up, and those that are measured."""
        return math.floor(rate * self.warm_up), round(rate * self.duration)

    def schedule(self, rate: float) -> list[float]:
        """When each call is due, in seconds from the end of the warm-up."""
        before, measured = self.counts(rate)
        if self.pattern == "constant":
            return [number / rate for number in range(-before, measured)]
        # Given their number, Poisson arrivals are uniform. Fixing it makes the mean rate exact.
        chance = random.Random(self.seed)
        warming = [(chance.random() - 1) * self.warm_up for _ in range(before)]
        return sorted(warming + [chance.random() * self.duration for _ in range(measured)])


@dataclass(frozen=True, slots=True, kw_only=True)
class Objectives:
    """The seconds that a good call keeps within, and the share of calls that must be good."""

    max_first_token: float | None = None
    max_gap: float | None = None
    max_latency: float | None = None
    attainment: float = 0.95

    def __post_init__(self) -> None:
        for name in ("max_first_token", "max_gap", "max_latency"):
            if (limit := getattr(self, name)) is not None and not 0 < limit < math.inf:
                raise InputError(f"{flag(name)} must be above zero seconds")
        if not 0 < self.attainment <= 1:
            raise InputError("--attainment is a share of the calls, like 0.95")

    @property
    def need_streams(self) -> bool:
        return self.max_first_token is not None or self.max_gap is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class Load:
    """What to send. Retries and continuations hide saturation, so they are off unless asked for.

    With `arrivals` there are no `workers`, and `concurrency` is only a limit on the client.
    There is no `prompt_tokens` when the prompts are the user's own.
    """

    workers: Sequence[int] = ()
    concurrency: Sequence[int]
    prompt_tokens: int | None
    reply_tokens: int
    stream: bool = False
    retries: int = 0
    continuations: int = 0
    timeout: float | None = None
    arrivals: Arrivals | None = None
    objectives: Objectives | None = None

    def __post_init__(self) -> None:
        sizes = (*self.workers, *self.concurrency, self.prompt_tokens, self.reply_tokens)
        if any(size is not None and size < 1 for size in sizes):
            raise InputError("workers, concurrency and token counts must be 1 or more")
        if max(self.workers, default=0) > MAX_TASKS:
            raise InputError(f"a fan-out has at most {MAX_TASKS:,} workers; ask for fewer")
        if self.arrivals is None:
            return
        if self.workers:
            raise InputError("--rate and --duration decide how many calls are sent; drop --workers")
        if len(self.concurrency) > 1:
            raise InputError("with --rate, --concurrency is the most calls in flight; give one")
        if self.retries or self.continuations:
            raise InputError("retries and continuations would add to --rate; drop them")

    @property
    def grid(self) -> list[tuple[int, int]]:
        """The workers and the concurrency of each level."""
        return [(each.workers, each.concurrency) for each in self.levels]

    @property
    def levels(self) -> list[Level]:
        """Lightest first. No more calls can be in flight than there are."""
        sizes: list[tuple[int, float | None]] = [(workers, None) for workers in self.workers]
        if self.arrivals is not None:
            sizes = [(sum(self.arrivals.counts(rate)), rate) for rate in self.arrivals.rates]
        return sorted({Level(n, min(c, n), rate) for n, rate in sizes for c in self.concurrency})
