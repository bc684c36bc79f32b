"""Tables that are drawn with rules, which say where cells wrap and where they are merged."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fanout.documents.layout import columns
from fanout.documents.layout.columns import Found
from fanout.documents.layout.words import Box, Word, phrases, spell

_NEAR = 2.5  # points
_MOST_RULES = 400  # more make a drawing
_LAYOUT_CELL = 1500  # characters; a longer cell is a framed page

_Cell = tuple[int, int]
"""Its row from the bottom, and its column."""


class Rule(NamedTuple):
    at: float
    start: float
    end: float

    def reaches(self, position: float) -> bool:
        return self.start - _NEAR <= position <= self.end + _NEAR


def find(words: Sequence[Word], rules: Sequence[Box]) -> Iterator[Found]:
    flat = _merged(Rule(r.middle[1], r.left, r.right) for r in rules if _is_flat(r))
    steep = _merged(Rule(r.middle[0], r.bottom, r.top) for r in rules if not _is_flat(r))
    if max(len(flat), len(steep)) > _MOST_RULES:
        return
    free = [word for word in words if word.upright]
    for across, down in _connected(flat, steep):
        if found := _Grid(across, down).read(free):
            taken = set(found.words)
            free = [word for word in free if word not in taken]
            yield found


def _is_flat(rule: Box) -> bool:
    return rule.right - rule.left > rule.top - rule.bottom


def _merged(rules: Iterable[Rule]) -> list[Rule]:
    """Many programs draw each cell's border by itself."""
    levels: list[list[Rule]] = []
    for rule in sorted(rules):
        if levels and rule.at - levels[-1][0].at < _NEAR:
            levels[-1].append(rule)
        else:
            levels.append([rule])
    merged: list[Rule] = []
    for level in levels:
        for rule in sorted(level, key=lambda rule: rule.start):
            if merged and merged[-1].at == level[0].at and merged[-1].reaches(rule.start):
                merged[-1] = merged[-1]._replace(end=max(merged[-1].end, rule.end))
            else:
                merged.append(rule._replace(at=level[0].at))
    return merged


def _connected(flat: list[Rule], steep: list[Rule]) -> Iterator[tuple[set[Rule], set[Rule]]]:
    groups: list[tuple[set[Rule], set[Rule]]] = []
    for upright in steep:
        across = {r for r in flat if r.reaches(upright.at) and upright.reaches(r.at)}
        down = {upright}
        for other in [group for group in groups if group[0] & across]:
            groups.remove(other)
            across, down = across | other[0], down | other[1]
        groups.append((across, down))
    return ((across, down) for across, down in groups if len(across) > 1)


def _edges(rules: set[Rule], crossing: set[Rule]) -> list[float]:
    """A table with no outer border ends where the crossing rules do."""
    edges = sorted({rule.at for rule in rules})
    first, last = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return (
        [first] * (first < edges[0] - 2 * _NEAR) + edges + [last] * (last > edges[-1] + 2 * _NEAR)
    )


def _gathered(places: dict[Word, _Cell], owners: dict[_Cell, _Cell]) -> dict[_Cell, list[Word]]:
    held: dict[_Cell, list[Word]] = {}
    for word, place in places.items():
        held.setdefault(owners[place], []).append(word)
    return held


def _are_entries(words: list[Word], places: dict[Word, _Cell]) -> bool:
    """Whether cells with no rule between them each hold their own, and so are not merged."""
    starts = [(places[phrase.words[0]], phrase) for phrase in phrases(words)]
    figures = {place for place, phrase in starts if phrase.is_figure}
    lines = {round(phrase.baseline) for _, phrase in starts}
    return len(figures) > 1 or len(lines) < len(starts) or len({row for (row, _), _ in starts}) > 3


class _Grid:
    def __init__(self, across: set[Rule], down: set[Rule]) -> None:
        self._across, self._down = across, down
        self._xs, self._ys = _edges(down, across), _edges(across, down)

    def read(self, words: Sequence[Word]) -> Found | None:
        frame = Box(self._xs[0], self._ys[0], self._xs[-1], self._ys[-1])
        inside = [word for word in words if frame.holds(*word.box.middle)]
        if len(self._xs) < 3 or len(inside) < 4:
            return None
        places = {word: self._place(word) for word in inside}
        for before, word in pairwise(inside):
            if word.joined and not word.breaks:  # the parts of one word
                places[word] = places[before]
        owners = self._owners()
        for owner, words_in in _gathered(places, owners).items():
            if _are_entries(words_in, places):
                owners |= {cell: cell for cell in owners if owners[cell] == owner}
        held = _gathered(places, owners)
        rows: list[list[str]] = []
        for row in reversed(range(len(self._ys) - 1)):
            # A cell merged downwards is in each of its rows, and one merged across in its first.
            owned = [owners[row, column] for column in range(len(self._xs) - 1)]
            cells = [held.get(owner, []) if owner[1] == n else [] for n, owner in enumerate(owned)]
            if any(owner[0] == row and owner in held for owner in owned):
                rows += self._rows(cells)
        if sum(sum(map(bool, row)) > 1 for row in rows) < 2:
            return None
        if any(len(cell) > _LAYOUT_CELL for row in rows for cell in row):
            return None
        used = [n for n in range(len(self._xs) - 1) if any(row[n] for row in rows)]
        spans = list(pairwise(self._xs))
        return Found([[row[n] for n in used] for row in rows], [spans[n] for n in used], inside)

    def _place(self, word: Word) -> _Cell:
        x, y = word.box.middle
        return max(bisect_left(self._ys, y) - 1, 0), max(bisect_left(self._xs, x) - 1, 0)

    def _owners(self) -> dict[_Cell, _Cell]:
        """For each cell, the top left one of those that it is merged with."""
        owners: dict[_Cell, _Cell] = {}
        walls = {x: [r for r in self._down if r.at == x] for x in self._xs}
        floors = {y: [r for r in self._across if r.at == y] for y in self._ys}
        for row, (low, high) in reversed(list(enumerate(pairwise(self._ys)))):
            for column, (left, right) in enumerate(pairwise(self._xs)):
                owner = (row, column)
                if column and not any(wall.reaches((low + high) / 2) for wall in walls[left]):
                    owner = owners[row, column - 1]
                elif not any(floor.reaches((left + right) / 2) for floor in floors[high]):
                    owner = owners.get((row + 1, column), owner)
                owners[row, column] = owner
        return owners

    def _rows(self, cells: list[list[Word]]) -> list[list[str]]:
        """One row, unless several entries stand between two rules, as on a statement."""
        lines = [columns.rows_of(phrases(cell)) for cell in cells]
        figured = [cell for cell in lines if sum(row[-1].is_figure for row in cell) > 1]
        heights = {round(row[0].baseline) for cell in lines for row in cell if row[-1].is_figure}
        tall = sum(len(cell) > 1 for cell in lines)
        stacked = tall > 1 and (figured or len(heights) > 2)
        parted = [phrase for cell in lines for row in cell for phrase in row]
        if stacked:
            return columns.tabulate(columns.rows_of(parted), list(pairwise(self._xs)))
        return [[spell(cell, lines=False) for cell in cells]]
