"""What was measured, on what, and how it stands against the targets."""

from __future__ import annotations

import dataclasses
import os
import platform
import re
import sqlite3
import statistics
import tempfile
import timeit
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Where a number comes from: a figure, an entrant and a measure.
Source = tuple[str, str, str]


@dataclass(frozen=True, slots=True)
class Spread:
    median: float
    low: float
    high: float
    runs: int


@dataclass(frozen=True, slots=True)
class Target:
    """The median of `of`, over that of `against`, is at most `limit`, or `under` it.

    One with no limit is only reported.
    """

    name: str
    of: Source
    against: Source
    limit: float | None
    under: bool = False

    def met(self, ratio: float) -> bool | None:
        if self.limit is None:
            return None
        return ratio < self.limit if self.under else ratio <= self.limit


def _targets() -> list[Target]:
    senders = {"httpx": "fanout-httpx", "SDK": "fanout-sdk"}

    def cpu(figure: str, name: str = "fanout-httpx") -> Source:
        return (figure, name, "cpu_us")

    def phase(figure: str) -> tuple[Source, Source]:
        return (figure, "fanout-httpx", "phase_seconds"), (figure, "fanout-httpx", "ideal_seconds")

    gather, openai = cpu("large", "gather"), ("start", "import openai", "seconds")
    return [
        Target("CPU a call against gather's, httpx sender", cpu("large"), gather, 0.5),
        Target("CPU a call against gather's, SDK sender", cpu("large", "fanout-sdk"), gather, 0.85),
        Target("CPU a call against gather's, the floor", cpu("large", "floor"), gather, None),
        Target(
            "Workers' phase at 200 ms a reply, against gather's",
            *(phase("paced")[0], ("paced", "gather", "phase_seconds"), 1.0),
        ),
        Target(
            "CPU a record in packs, against gather with a call for each",
            *(cpu("packs"), cpu("singly", "gather"), 0.1),
        ),
        *(
            Target(
                f"CPU a call at ten times the workers, {sender} sender",
                *(cpu("large", name), cpu("small", name), 1.25),
            )
            for sender, name in senders.items()
        ),
        Target("CPU a call at 512 in flight against 64", cpu("wide"), cpu("large"), 1.7),
        Target("Workers' phase against the ideal", *phase("paced"), 1.1),
        Target("The same, when a commit takes 15 ms more", *phase("slow-disk"), 1.2),
        *(
            Target(
                f"Peak memory against gather's, {sender} sender",
                *(("large", name, "peak_mib"), ("large", "gather", "peak_mib"), 1.0, True),
            )
            for sender, name in senders.items()
        ),
        *(
            Target(
                f"`{name}` against `import openai`", ("start", name, "seconds"), openai, 0.5, True
            )
            for name in ("fanout --help", "import fanout")
        ),
        Target(
            "`from fanout import Coordinator` against `import openai`",
            *(("start", "from fanout import Coordinator", "seconds"), openai, None),
        ),
    ]


TARGETS = _targets()


@dataclass(slots=True)
class Results:
    """Each trial has its `figure` and `entrant`, and either its measures or why it is `void`."""

    command: str
    machine: dict[str, Any]
    settings: dict[str, dict[str, float]]
    full_size: bool
    trials: list[dict[str, Any]] = field(default_factory=list)

    def of(self, figure: str, entrant: str) -> list[dict[str, Any]]:
        wanted = (figure, entrant, False)
        return [t for t in self.trials if (t["figure"], t["entrant"], "void" in t) == wanted]

    def spread(self, figure: str, entrant: str, measure: str) -> Spread | None:
        if not (values := [trial[measure] for trial in self.of(figure, entrant)]):
            return None
        return Spread(statistics.median(values), min(values), max(values), len(values))

    def ratio(self, target: Target) -> float | None:
        of, against = self.spread(*target.of), self.spread(*target.against)
        return of.median / against.median if of and against else None

    @property
    def versions(self) -> list[str]:
        found = (trial.get("versions", {}).items() for trial in self.trials)
        return sorted({f"{name} {version}" for each in found for name, version in each})

    def to_json(self) -> dict[str, Any]:
        targets = [
            {"name": t.name, "limit": t.limit, "ratio": ratio, "met": t.met(ratio)}
            for t in TARGETS
            if (ratio := self.ratio(t)) is not None
        ]
        return {"targets": targets, "versions": self.versions} | dataclasses.asdict(self)


def machine(scratch: Path | None = None) -> dict[str, Any]:
    about = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", about.read_text()) if about.exists() else []
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return {
        "processor": names[0] if names else platform.machine(),
        "cores": len(usable) or os.cpu_count(),
        "memory_gib": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        "load_before": round(os.getloadavg()[0], 2),
        "fsync_ms": round(_fsync_seconds(scratch) * 1000, 2),
    }


def _fsync_seconds(folder: Path | None) -> float:
    """Where the journals go. Near zero means memory, which would flatter whatever is durable."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:

        def sync() -> None:
            file.write(bytes(4096))
            os.fsync(file)

        return statistics.median(timeit.repeat(sync, number=1, repeat=9))
