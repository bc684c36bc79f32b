"""Verdicts. Only `Trusted` has a `result`, so code that merges cannot be handed anything else."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import final

from merge.coverage import Coverage
from merge.results import Removal, Result


class Reason(enum.StrEnum):
    """Why a task is not in the answer. Each untrusted task has exactly one."""

    OVER_BUDGET = "over_budget"
    UNFUNDED = "unfunded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    TRUNCATED = "truncated"
    EMPTY = "empty"
    REFUSED = "refused"
    STEP_CAP = "step_cap"
    REPEATING = "repeating"
    CHECK_FAILED = "check_failed"
    UNGROUNDED = "ungrounded"
    BLOCKED = "blocked"
    UNREADABLE = "unreadable"


@final
@dataclass(frozen=True, slots=True)
class Trusted:
    task: str
    result: Result

    def __post_init__(self) -> None:
        if self.result.empty:
            raise ValueError(f"task {self.task!r} has an empty result, which cannot be trusted")


@final
@dataclass(frozen=True, slots=True)
class Untrusted:
    """All but its reason is for a person to inspect, and reaches no merge and no worker.

    `limit` names the setting that it ran into, if a larger one would help.
    """

    task: str
    reason: Reason
    note: str = ""
    output: str | None = None
    coverage: Coverage | None = None
    dropped: int = 0
    provenance: tuple[str, ...] = ()
    removed: tuple[Removal, ...] = ()
    limit: str | None = None


Verdict = Trusted | Untrusted


def judge(task: str, result: Result, *, within_share: bool) -> Verdict:
    """The verdict on a worker that finished and passed its checks."""
    kept = (result.coverage, result.dropped, result.provenance, result.removed)
    if not within_share:
        note = "the provider billed more than its share"
        return Untrusted(task, Reason.OVER_BUDGET, note, result.text, *kept)
    if result.empty:
        return Untrusted(task, Reason.EMPTY, "it said nothing", None, *kept)
    return Trusted(task, result)
