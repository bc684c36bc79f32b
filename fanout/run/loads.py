"""The calls of a stage's workers, forecast: what they cost in other ways, and in how many waves."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from budgets import Budget, Unit
from fanout.gate import Terms
from fanout.models import in_each_tier
from fanout.records.estimates import Alternative, Way
from fanout.run.stage import Cost


@dataclass(frozen=True, slots=True)
class Workload:
    """The `workers` make so many `calls` together, of which `depth` follow one another.

    `input` and `output` are all of their tokens. With `holds`, all of them can begin at once.
    """

    terms: Terms
    workers: int
    calls: int
    input: int
    output: int
    holds: int
    depth: int = 1

    @classmethod
    def of(
        cls,
        terms: Terms,
        costs: Sequence[Cost],
        share: int | None,
        scale: float = 1,
        chain: int = 1,
    ) -> Workload:
        """From each worker's cost, where there are `scale` times as many in all."""
        sums = (
            *(len(costs), sum(each.calls for each in costs)),
            *(sum(each.input for each in costs), sum(each.output for each in costs)),
            sum(share or each.ample for each in costs),
        )
        workers, calls, input, output, holds = (math.ceil(scale * each) for each in sums)
        depth = chain * max(each.calls for each in costs)
        return cls(terms, workers, calls, input, output, holds, depth)

    def cost(self, terms: Terms) -> int:
        return self.calls * terms.usual(self.input // self.calls, self.output // self.calls)

    def waves(self, money: int) -> int:
        """A batch holds all of its calls at once, so little money means many small ones."""
        hold, cost = -(-self.holds // self.workers), self.cost(self.terms) // self.workers
        left, waves = self.workers, 0
        while left and (funded := min(left, money // hold) if hold else left) > 0:
            left, money, waves = left - funded, money - funded * cost, waves + 1
        return self.depth * max(waves, 1)


def waves_of(loads: Sequence[Workload], money: int) -> int:
    """With this much for all of their work."""
    money -= sum(each.cost(each.terms) for each in loads)
    return sum(each.waves(money + each.cost(each.terms)) for each in loads if each.terms.batched)


def at_once(loads: Sequence[Workload]) -> int:
    """The money with which no batch is smaller than it could be."""
    unspent = (
        -(-each.holds // each.workers) * each.workers - each.cost(each.terms)
        for each in loads
        if each.terms.batched
    )
    return sum(each.cost(each.terms) for each in loads) + max(unspent)


def alternatives(loads: Sequence[Workload]) -> tuple[Alternative, ...]:
    """What the workers would cost if all of their calls went each way that is open to them."""
    costs: Counter[Way] = Counter()
    models: dict[Way, dict[str, None]] = {}
    ways = [dict(_ways(load.terms)) for load in loads]
    for way in dict.fromkeys(way for each in ways for way in each):
        for load, own in zip(loads, ways, strict=True):
            terms = own.get(way, load.terms)
            costs[way] += load.cost(terms)
            models.setdefault(way, {})[terms.endpoint.name] = None
    return tuple(Alternative(way, ", ".join(models[way]), cost) for way, cost in costs.items())


def _ways(terms: Terms) -> Iterator[tuple[Way, Terms]]:
    if terms.unit is Unit.USD and terms.endpoint.paid:
        for each in in_each_tier(terms.endpoint):
            yield each.tier or "live", Terms.under(Budget(Unit.USD, None), each, spends=False)
    if terms.fallback is not None:
        yield "fallback", terms.fallback
    if terms.escalation is not None:
        yield "escalation", terms.escalation
