"""A page's words as passages of text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from fanout.documents.layout import columns, grids
from fanout.documents.layout.columns import Found
from fanout.documents.layout.words import Box, Word, phrases, spell
from fanout.documents.markup.blocks import row
from fanout.documents.tables import has_figures, names_columns

_BULLET = re.compile(r"[•◦▪■●○➢►‣–]|o$")
_RUNNING_HEAD = 6  # lines that can stand between a table and the page's edge


class PageText(NamedTuple):
    text: str
    recognised: bool


class Pages:
    """A table that runs on to the next page keeps its columns there, and gets its header again."""

    def __init__(self) -> None:
        self._table: Found | None = None

    def arrange(self, words: Sequence[Word], rules: Sequence[Box] = ()) -> list[PageText]:
        for order, word in enumerate(words):
            word.order = order
        found = list(grids.find(words, rules)) if rules else []
        taken = {word for table in found for word in table.words}
        rest = list(phrases(word for word in words if word not in taken))
        found += columns.find(rest, self._table.columns if self._table else ())
        self._carry([table for table in found if table.columns], words)
        holders = {word: n for n, table in enumerate(found) for word in table.words}
        _indent_bullets([word for word in words if word not in holders])
        passages, written = [], set()
        for (holder, recognised), run in groupby(words, lambda w: (holders.get(w), w.recognised)):
            if holder is None:
                passages.append(PageText(spell(list(run)), recognised))
            elif holder not in written:
                written.add(holder)
                passages.append(_passage(found[holder]))
        return passages

    def _carry(self, tables: list[Found], words: Sequence[Word]) -> None:
        tables = sorted(tables, key=lambda table: -max(word.top for word in table.words))
        before, self._table = self._table, None
        if not tables:
            return
        first, top = tables[0], max(word.top for word in tables[0].words)
        above = {round(word.baseline) for word in words if word.bottom > top}
        runs_on = before and len(above) <= _RUNNING_HEAD and _are_alike(before, first)
        if before and runs_on and has_figures(first.rows[0]) and not _is_headed(first):
            first.rows.insert(0, before.rows[0])
        last, bottom = tables[-1], min(word.bottom for word in tables[-1].words)
        below = {round(word.baseline) for word in words if word.top < bottom}
        if len(below) <= _RUNNING_HEAD and len(last.rows) > 1 and _is_headed(last):
            self._table = last


def _are_alike(one: Found, other: Found) -> bool:
    pairs = zip(one.columns, other.columns, strict=False)
    return len(one.columns) == len(other.columns) and all(
        a[0] < b[1] and b[0] < a[1] for a, b in pairs
    )


def _is_headed(table: Found) -> bool:
    """Only figures below words show a header for certain, and a row of data must not repeat."""
    first, *rest = table.rows
    return any(map(has_figures, rest)) and names_columns(first, rest)


def _passage(found: Found) -> PageText:
    recognised = any(word.recognised for word in found.words)
    text = "\n".join(filter(None, map(row, found.rows))) if found.columns else found.rows[0][0]
    return PageText(text, recognised)


def _indent_bullets(words: Sequence[Word]) -> None:
    """A bullet that stands to the right of the one before it is nested in it."""
    lefts: list[float] = []
    for word in words:
        if not word.breaks:
            continue
        bulleted = _BULLET.match(word.text)
        while lefts and not lefts[-1] + word.size / 2 < word.left < lefts[-1] + 8 * word.size:
            lefts.pop()
        if bulleted:
            word.text = "  " * len(lefts) + word.text
            lefts.append(word.left)
