"""What a stored run checked, did not check, and cannot cover."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from fanout.journal import Journal, codec, notes
from fanout.records.tasks import TRUSTED
from merge import Coverage, Gap, Reason


def coverage_of(journal: Journal, run: int) -> Coverage:
    return Coverage.fold(_pieces(journal, run))


def _pieces(journal: Journal, run: int) -> Iterator[Coverage]:
    sql = "SELECT id, verdict, note, coverage FROM tasks WHERE run = ? ORDER BY position"
    for plain, rows in groupby(journal.rows(sql, run), lambda r: r[1] == TRUSTED and r[3] is None):
        if plain:
            yield Coverage([row[0] for row in rows])
            continue
        for name, verdict, note, of_tools in rows:
            yield _own_coverage(name, verdict, note)
            if of_tools is not None:
                tools = codec.load(Coverage, of_tools)
                yield tools if verdict == TRUSTED else _unused(tools, name)
    yield Coverage((), _gaps(journal, run, "not_checked"), _gaps(journal, run, "cannot_cover"))


def _gaps(journal: Journal, run: int, kind: notes.Kind) -> tuple[Gap, ...]:
    return tuple(Gap(what, why) for what, why in notes.get(journal, run, kind).items() if why)


def _own_coverage(task: str, verdict: str | None, note: str | None) -> Coverage:
    if verdict == TRUSTED:
        return Coverage((task,))
    if verdict == Reason.UNREADABLE:
        return Coverage(cannot_cover=(Gap(task, note or verdict),))
    why = ": ".join(filter(None, (verdict or "not finished", note)))
    return Coverage(not_checked=(Gap(task, why),))


def _unused(tools: Coverage, task: str) -> Coverage:
    """What an untrusted worker's tools checked is in no answer."""
    unused = tuple(
        Gap(what, f"checked only by {task}, which is excluded") for what in tools.checked
    )
    return Coverage((), unused + tools.not_checked, tools.cannot_cover)
