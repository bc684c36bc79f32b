"""The steps of a walk, and how they are made small enough for the journal."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal

_LARGEST = 100_000  # characters of JSON


@dataclass(slots=True)
class WalkStep:
    """`flow` is the way that it went, `details` why, and `state` is for a full recording only."""

    kind: Literal["call", "decision", "step"]
    name: str
    subject: str = ""
    flow: dict[str, bool | None] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    state: Any = None
    at: float = field(default_factory=time.time)

    def outline(self) -> dict[str, Any]:
        return {"kind": self.kind, "name": self.name, **self.flow}

    def whole(self) -> dict[str, Any]:
        name = f"{self.subject}: {self.name}" if self.subject else self.name
        return {**self.outline(), "name": name, **self.details}

    def event(self) -> dict[str, Any]:
        return {**self.whole(), "at": self.at, "state": self.state}


def fitted(steps: Sequence[WalkStep]) -> tuple[list[dict[str, Any]], str | None]:
    """The steps to store and what was dropped from them. Control flow is the last thing to go."""
    kept = [step.whole() for step in steps]
    if _fits(kept):
        return kept, None
    dropped = f"the subjects, values, thresholds and arguments of all {len(steps):,} steps"
    kept = [step.outline() for step in steps]
    if _fits(kept):
        return kept, dropped
    dropped += "; the order of repeats, which are counted where they first came"
    counts = Counter(tuple(outline.items()) for outline in kept)
    kept = [{**dict(outline), "times": times} for outline, times in counts.items()]
    if _fits(kept):
        return kept, dropped
    while not _fits(kept):
        kept = kept[: len(kept) * 3 // 4]
    return kept, f"{dropped}; the last {len(counts) - len(kept):,} distinct steps"


def _fits(steps: list[dict[str, Any]]) -> bool:
    return all(size <= _LARGEST for size in accumulate(len(json.dumps(s)) + 2 for s in steps))
