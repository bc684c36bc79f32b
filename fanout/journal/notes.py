"""Notes: the small JSON facts of a run that have no table of their own."""

from __future__ import annotations

import json
from typing import Any, Literal, NamedTuple

from fanout.journal import codec
from fanout.journal.journal import Journal
from fanout.journal.writer import Write
from fanout.records.answers import Changes
from fanout.records.errors import Limit

Kind = Literal[
    "account",  # the name of the one that the run is on -> null
    "warning",  # its text -> null
    "not_checked",  # what -> why, for the run as a whole
    "cannot_cover",  # the same
    "round",  # a planning round's number -> how many tasks it added
    "most",  # a planning round's number -> how many tasks it was told that it can afford
    "layout",  # "results:turn" -> the room and inner cap of a narrowed merge, or null; see Tree
    "failures",  # a step of the coordinator's -> how often it has failed for good
    "waves",  # "" -> how many of its batches no longer count towards the limit on waves
    "retry",  # "excluded" or "topped_up" -> when a run in waves was asked to, or null once it has
    "sample",  # "" -> {"documents", "of", "scale"}
    "finish",  # "" -> its WayToFinish, or null
    "options",  # "" -> {"folder", "options"}: for a rerun; null if only a program could give them
    "reused",  # "" -> the run that `reuse` named, or that `last` stood for
    "changes",  # "" -> a digest's Changes; "previous" -> the question and answer that it follows
    "before",  # a file's name -> its earlier findings, where a digest has none or newer ones
    "unread",  # an unchanged file's name -> null, where a digest could not reuse its result
    "state",  # a change's key -> {"author", "attempt", "state"}; key and author "" at the start
    "turn",  # the key of the call that ended a turn, or "" -> the participant that it passed to
    "repeat",  # an action's key -> that of the call in doubt whose place it took
    "input",  # "columns" or "text" -> a pipeline's input columns, or those that models read
    "column",  # the name of one that stages made -> its Column
    "codebook",  # a stage -> {"themes", "search", "rows"}: found from this many, by this search
    "funnel",  # a stage of a run that the rows are from -> its Throughput
    "block",  # "" -> the ranks at which the block under way starts and stops, or null
    "spent",  # a stage -> what its workers cost, and what they were expected to
    "walk",  # a reference -> a runbook's recorded walk
]


class WayToFinish(NamedTuple):
    """What a run that ended short needs. `needed` is in its ledger's whole units.

    It `ran_into` a limit of its model's, or was cut short by its `account`.
    """

    add_budget: str | None
    retry_excluded: bool
    ran_into: Limit | None = None
    needed: int | None = None
    account: str | None = None
    open_ended: bool = False  # code, tools or a planner decide its calls; `needed` is a guess


PUT = Write(1, "INSERT OR REPLACE INTO notes VALUES {rows}")


def noted(run: int, kind: Kind, key: str, value: Any) -> tuple[Any, ...]:
    return run, kind, key, json.dumps(value)


def get(journal: Journal, run: int, kind: Kind) -> dict[str, Any]:
    """All notes of a kind, oldest first."""
    sql = "SELECT key, value FROM notes WHERE run = ? AND kind = ? ORDER BY rowid"
    return {key: json.loads(value) for key, value in journal.rows(sql, run, kind)}


def way_to_finish(journal: Journal, run: int) -> WayToFinish | None:
    way = get(journal, run, "finish").get("")
    return None if way is None else WayToFinish(**way)


def changes(journal: Journal, run: int) -> Changes | None:
    row = journal.row(
        "SELECT value FROM notes WHERE run = ? AND kind = 'changes' AND key = ''", run
    )
    return None if row is None else codec.load(Changes, row[0])
