"""The figures, who takes part in each, and the order of the trials."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from benchmarks.overhead.contestants import CONTESTANTS
from benchmarks.overhead.trials import STARTS


@dataclass(frozen=True, slots=True)
class Figure:
    """`trial` names a method of `Trials`, which is given `settings`."""

    trial: str
    entrants: Sequence[str]
    settings: dict[str, float] = field(default_factory=dict)

    def shrunk(self, times: int) -> Figure:
        if "workers" not in self.settings:
            return self
        least = 4 if self.trial in ("load", "label") else 40
        workers = max(self.settings["workers"] // times, least)
        return replace(self, settings=self.settings | {"workers": workers})


# The semaphore is LangGraph's best case after a kill, and is no different otherwise.
_ALL = [name for name in CONTESTANTS if name != "langgraph-semaphore"]
_STRESSED = [name for name in CONTESTANTS if name != "floor"]
_PACED = {"workers": 2000, "concurrency": 64, "latency": 0.2}

FIGURES = {
    "small": Figure("load", _ALL, {"workers": 1000, "concurrency": 64}),
    "large": Figure("load", _ALL, {"workers": 10_000, "concurrency": 64}),
    "wide": Figure("load", ["fanout-httpx"], {"workers": 10_000, "concurrency": 512}),
    "paced": Figure("load", ["fanout-httpx", "gather", "floor"], _PACED),
    "slow-disk": Figure("load", ["fanout-httpx"], _PACED | {"commit_delay": 0.015}),
    "packs": Figure("label", ["fanout-httpx"], {"workers": 100_000, "concurrency": 64}),
    # A call for each of 100,000 would take minutes, so gather labels fewer.
    "singly": Figure("label", ["gather"], {"workers": 5000, "concurrency": 64}),
    "start": Figure("start", list(STARTS)),
    "cap": Figure("cap", [name for name in _ALL if CONTESTANTS[name].caps], {"workers": 50}),
    "faults": Figure("faults", [name for name in _ALL if name in _STRESSED], {"workers": 200}),
    "kill": Figure("kill", _STRESSED, {"workers": 400, "latency": 0.2}),
}
STRESS = ("cap", "faults", "kill")


def schedule(
    figures: Sequence[str], contestants: Collection[str], repeats: int, slow_repeats: int
) -> Iterator[tuple[str, str]]:
    """Figure and entrant, a round at a time, so that a drift of the machine touches all alike."""
    for round in range(repeats):
        for figure in figures:
            entrants = [n for n in FIGURES[figure].entrants if n in contestants or n in STARTS]
            for name in reversed(entrants) if round % 2 else entrants:
                slow = figure == "large" and CONTESTANTS[name].peer
                if round < (1 if figure in STRESS else slow_repeats if slow else repeats):
                    yield figure, name
