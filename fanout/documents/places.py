"""Where in its file a stretch of text stands, in words that lead a person there."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

Place = tuple[int, str]
"""An offset, and the label that holds from there on. An empty label says that none does."""

_MOST_IN_A_SERIES = 1000
_COUNTED = re.compile(r"(.*\b(?:row|paragraph)) (\d+)", re.S)
_ROWS = re.compile(r"(.*\brow)s (\d+)-(\d+)", re.S)


def label(
    places: Sequence[Place],
    ocr: Sequence[tuple[int, int]],
    start: int,
    end: int,
    text: str | None = None,
) -> str:
    """The place at which a quote starts, such as "sheet Costs, row 12" or "page 3, read by OCR".

    Empty where the file has no places, since its line numbers are then the reader's own. A long
    sheet is placed by ranges of rows, which the document's whole `text` narrows to one row.
    """
    index = bisect_right(places, start, key=itemgetter(0)) - 1
    place = places[index][1] if index >= 0 else ""
    if text is not None and (rows := _ROWS.fullmatch(place)):
        begin = places[index][0]
        stop = places[index + 1][0] if index + 1 < len(places) else len(text)
        first, last = int(rows[2]), int(rows[3])
        if text[begin:stop].rstrip().count("\n") == last - first:  # so no blank row was skipped
            above = text.count("\n", begin, start)
            place = f"{rows[1]} {min(first + above, last)}"
    after = bisect_right(ocr, start, key=itemgetter(1))
    scanned = after < len(ocr) and ocr[after][0] < end
    return ", ".join(filter(None, (place, "read by OCR" * scanned)))


def compact(places: Sequence[Place]) -> tuple[Place, ...]:
    """The same places, with each long series of rows or paragraphs turned into ranges."""
    if len(places) <= _MOST_IN_A_SERIES:
        return tuple(places)
    kept: list[Place] = []
    for stem, run in groupby(places, _stem):
        series = list(run)
        kept += _ranges(stem, series) if stem else series
    return tuple(kept)


def _stem(place: Place) -> str:
    counted = _COUNTED.fullmatch(place[1])
    return counted[1] if counted else ""


def _ranges(stem: str, series: list[Place]) -> Iterator[Place]:
    step = math.ceil(len(series) / _MOST_IN_A_SERIES)
    for at in range(0, len(series), step):
        (offset, first), (_, last) = series[at], series[min(at + step, len(series)) - 1]
        numbers = "-".join(each.removeprefix(f"{stem} ") for each in (first, last))
        yield offset, first if first == last else f"{stem}s {numbers}"
