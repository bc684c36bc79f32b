"""How much a table will give its answer to read, judged before its cells are filled."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Sequence

from fanout.journal import RunLog
from fanout.records.settings import Settings
from fanout.rows.counts import groups_of
from fanout.rows.table import Column, Row
from fanout.run.stage import Extent

_MEASURED = 100  # rows
# In tokens, as a writer is shown a row.
_AROUND_A_ROW = 25
_CELL = 15
_QUOTE = 80
_OWN_TEXT = 130  # a short record is quoted whole


def noted_extent(log: RunLog) -> Extent | None:
    noted = log.notes("input").get("extent")
    return Extent(*noted) if noted else None


def extent_of(
    settings: Settings,
    columns: Collection[Column],
    sample: Sequence[Row],
    scale: float,
    tokens_of: Callable[[Row], int],
) -> Extent | None:
    """Of `scale` times a fair `sample` of the rows. None where a row could give any amount."""
    stages = settings.stages or ()
    open_ended = any(each.kind in ("read", "map") for each in stages)
    if open_ended or not sample or any(each.of_item for each in columns):
        return None
    quoted = _OWN_TEXT + _QUOTE * sum(each.has_evidence for each in columns)
    texts = [min(tokens_of(row), quoted) for row in sample[:_MEASURED]]
    each = _AROUND_A_ROW + _CELL * len(columns) + sum(texts) // len(texts)
    rows, by = round(scale * len(sample)), stages[-1].by
    if scale == 1 and all(name in row.input or name in row.cells for name in by for row in sample):
        keys = (itertools.product(*(groups_of(row.value(name)) for name in by)) for row in sample)
        return Extent(rows * each, len(set(itertools.chain.from_iterable(keys))))
    return Extent(rows * each, rows)
