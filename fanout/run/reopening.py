"""Whether a stored run is taken up again, and which of its tasks are."""

from __future__ import annotations

from collections.abc import Container, Iterable

from fanout.journal import Journal, Row, effects, notes
from fanout.records.entries import TRUSTED, Entry
from fanout.records.errors import InputError
from merge import Reason

# These never ran, so there is nothing to retry; whether they can run now is simply decided again.
_NEVER_RAN = (Reason.UNFUNDED, Reason.BLOCKED)


def is_finished(journal: Journal, run: Row, *, more: bool = False) -> bool:
    """Whether driving the run would change nothing. `more` is a top-up or a retry."""
    if run["status"] == "complete":
        return True
    if run["status"] != "partial" or run["error"] is not None or more:
        return False
    way = notes.get(journal, run["id"], "finish").get("")
    return way is None or bool(way["add_budget"] or way["retry_excluded"])


def needs_retry(entry: Entry) -> bool:
    ran = entry.verdict not in (None, TRUSTED, Reason.UNREADABLE, *_NEVER_RAN)
    return ran and entry.same_as is None


def require_resolved(journal: Journal, name: str) -> None:
    """Before a new run takes over a stored one's work, and so does its unfinished tasks again."""
    for row in effects.in_doubt(journal, journal.run(name)["id"]):
        raise InputError(
            f"call c{row['number']} of run {name!r}, to {row['tool']}, is in doubt, and a new run "
            "could repeat it; say whether it happened with `fanout resolve`, and resume that run"
        )


def reopen(
    entries: Iterable[Entry], *, retry_excluded: bool, cut_off: Container[tuple[str, int]] = ()
) -> None:
    """Clear the verdicts of tasks that should run. A retry is an attempt with a fresh history.

    An attempt that the deadline `cut_off` inside an action goes on instead, from that very call.
    """
    for entry in entries:
        if needs_retry(entry):
            if not retry_excluded:
                continue
            if entry.verdict == Reason.TIMED_OUT and (entry.id, entry.attempt) in cut_off:
                entry.verdict = entry.note = None
                continue
            if entry.verdict == Reason.OVER_BUDGET:
                entry.least = 2 * (entry.share or 0)
            entry.attempt += 1
        elif entry.verdict in (None, TRUSTED, Reason.UNREADABLE):
            continue
        entry.verdict = entry.note = entry.share = None
