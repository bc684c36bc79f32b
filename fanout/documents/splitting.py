"""Cutting a long text into parts that fit a model's context."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from fanout.documents import tables
from fanout.documents.tables import Table
from fanout.records.tokens import estimate

# Best first. A cut goes at the end of a match.
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (
        r"\n(?=#{1,6} )",
        r"\f\n?",
        r"\n[ \t]*\n+",
        r"\n",
        r"""[.!?…؟।]["'”’)\]]*\s+|[。！？][」』”）]*""",
        r"\s+|[，、；]",
    )
)
_FILL = 0.9  # of the room is aimed at, which leaves a choice of boundaries on both sides
_SLACK = 0.25  # how far from an even size a part may go for a better boundary


class Cut(NamedTuple):
    start: int
    end: int
    header: tuple[int, int] | None
    """The span to show before this part: the header of the table that it starts within."""


def parts(text: str, room: int, delimiter: str = "") -> list[Cut]:
    """As `split`, but a table is cut between its rows, and its header is repeated in the room.

    `delimiter` is that of the text's `Extract`. Only a row that fills the room alone is cut.
    """
    # Disguising a line end changes no offset and no estimate.
    lined = tables.one_line_each(text, delimiter)
    found = list(tables.find(lined, delimiter))
    if not found or room < 1:
        return [Cut(start, end, None) for start, end in split(text, room)]
    cut: list[Cut] = []
    start, left = 0, estimate(lined)
    while not cut or start < len(lined):
        header = _header(lined, _table_at(found, start), start, room)
        free = room - (estimate(lined[slice(*header)]) if header else 0)
        # Each part's estimate is rounded up, so `left` can only be too low.
        if left <= free and (left := estimate(lined[start:])) <= free:
            end = len(lined)
        else:
            end = _between_rows(lined, found, start, _cut(lined, start, left, free), free)
        cut.append(Cut(start, end, header))
        start, left = end, left - estimate(lined[start:end])
    return cut


def _table_at(found: Sequence[Table], offset: int) -> Table | None:
    index = bisect_right(found, offset, key=lambda table: table.start) - 1
    return found[index] if index >= 0 and offset < found[index].end else None


def _header(text: str, table: Table | None, start: int, room: int) -> tuple[int, int] | None:
    """As much of the caption and the header as leaves half of the room, and the next row's."""
    if table is None or start < table.body:
        return None
    row = estimate(text[start : _line_end(text, start, start, room)])
    for begin in (table.start, table.header):
        size = estimate(text[begin : table.body])
        titled = begin < table.header
        if size and size * 2 <= room and not (titled and size + row > room):
            return begin, table.body
    return None


def _between_rows(text: str, found: Sequence[Table], start: int, end: int, room: int) -> int:
    """The cut nearest to `end` that parts no row, and no header from its first row."""
    table = _table_at(found, end)
    if table is None:
        return end
    before = text.rfind("\n", start, end) + 1
    if before > max(start, table.body):
        return before
    if table.start > start:
        return table.start
    after = _line_end(text, start, max(end - 1, table.body), room)
    if estimate(text[start:after]) <= room:
        return after
    return before if before > start else end


def _line_end(text: str, start: int, offset: int, room: int) -> int:
    """Where the line at `offset` ends, or some offset too far from `start` to fit the room."""
    beyond = min(start + 5 * (room + 1), len(text))
    return text.find("\n", offset, beyond) + 1 or beyond


def split(text: str, room: int) -> list[tuple[int, int]]:
    """Offsets of parts that cover `text` exactly, each of at most `room` estimated tokens.

    A part holds at least one character, whatever the room. An empty text is one empty part.
    Stored runs replay through this, so its results must never change.
    """
    if room < 1:
        raise ValueError(f"room must be at least one token, not {room}")
    spans: list[tuple[int, int]] = []
    start, total, spent = 0, estimate(text), 0
    while True:
        # Each part's estimate is rounded up, so the true remainder lies between these two.
        left = total - spent
        if left <= room and (left := estimate(text[start:])) <= room:
            return [*spans, (start, len(text))]
        if total - spent <= room:
            total, spent = left, 0
        end = _cut(text, start, left, room)
        spans.append((start, end))
        if end == len(text):
            return spans
        spent += estimate(text[start:end])
        start = end


def _cut(text: str, start: int, left: int, room: int) -> int:
    count = math.ceil(left / (room * _FILL))
    even = left / count
    least = max(even * (1 - _SLACK), left - (count - 1) * room)
    most = min(even * (1 + _SLACK), room)
    low, ideal, high = (_reach(text, start, tokens) for tokens in (least, even, most))
    for boundary in _BOUNDARIES:
        ends = [match.end() for match in boundary.finditer(text, low - 1, high)]
        if ends:
            return min(ends, key=lambda end: abs(end - ideal))
    return ideal


def _reach(text: str, start: int, tokens: float) -> int:
    """About how far `tokens` go from `start`, never too far, in time linear in the distance."""
    end, step, growing = start, max(1, int(tokens)), True
    while step and end < len(text):
        cost = estimate(text[end : end + step])
        if cost <= tokens:
            end, tokens = end + step, tokens - cost
        else:
            growing = False
        step = step * 2 if growing else step // 2
    return min(max(end, start + 1), len(text))
