"""Tables that only the alignment of their cells shows, and columns of prose that look like one."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

from fanout.documents.layout.words import Phrase, Word, spell

Column = tuple[float, float]
Row = list[Phrase]

# In sizes of the font.
_LEVEL = 0.4  # between baselines that are one
_LEADING = 1.7  # from one line of a paragraph to the next
_ROW_PITCH = 3.6
_GAPING = 2
_MEASURE = 13  # the width of a narrow column of prose

_LABELS = 3  # lines that can stand by themselves within a table
_FLOWING_LINES, _FLOWING_WORDS = 4, 4


@dataclass(slots=True)
class Found:
    """A table. If it has no `columns`, it is prose, and its one cell is in reading order."""

    rows: list[list[str]]
    columns: list[Column]
    words: list[Word]


def find(phrases: Sequence[Phrase], carried: Sequence[Column] = ()) -> Iterator[Found]:
    """`carried` are the columns of a table that may run on from the page before."""
    prose = set(_prose(phrases))
    loose = [phrase for phrase in phrases if phrase.words[0].upright and phrase not in prose]
    free = set(loose)
    for block in _blocks(rows_of(loose)):
        block = [kept for row in block if (kept := [phrase for phrase in row if phrase in free])]
        if found := _judge(block, [p for p in loose if p in free], carried) if block else None:
            taken = set(found.words)
            free -= {phrase for phrase in free if phrase.words[0] in taken}
            carried = ()
            yield found


def rows_of(phrases: Iterable[Phrase]) -> list[Row]:
    rows: list[Row] = []
    for phrase in sorted(phrases, key=lambda phrase: -phrase.baseline):
        if rows and rows[-1][0].baseline - phrase.baseline < _LEVEL * phrase.size:
            rows[-1].append(phrase)
        else:
            rows.append([phrase])
    return [sorted(row, key=lambda phrase: phrase.left) for row in rows]


def tabulate(rows: Sequence[Row], columns: Sequence[Column]) -> list[list[str]]:
    """The cells' texts, with the lines of a cell that wraps put together."""
    whole: list[Row] = []
    pitches = [above[0].baseline - row[0].baseline for above, row in pairwise(rows) if row[1:]]
    pitch = statistics.median(pitches or [0])
    by_rows = _is_written_by_rows(rows, columns)
    for row in rows:
        if whole and _continues(whole[-1], row, columns, pitch, by_rows=by_rows):
            whole[-1] += row
        else:
            whole.append(list(row))
    return [[spell(_words(cell), lines=False) for cell in _cells(row, columns)] for row in whole]


def _prose(phrases: Sequence[Phrase]) -> Iterator[Phrase]:
    """Paragraphs, which a table in the next column must not take in. A cell is no paragraph."""
    start = 0
    for end in range(1, len(phrases) + 1):
        if end < len(phrases) and _wraps(phrases[end - 1], phrases[end]):
            continue
        stack, beside = (
            phrases[start:end],
            [*phrases[max(start - 1, 0) : start], *phrases[end : end + 1]],
        )
        if len(stack) > 2 and not any(_is_row_mate(each, stack) for each in beside):
            yield from stack
        start = end


def _wraps(above: Phrase, below: Phrase) -> bool:
    full = (
        above.right - above.left > _MEASURE * above.size
        and below.right < above.right + 8 * above.size
    )
    under = abs(above.left - below.left) < 4 * above.size
    return full and under and 0.8 < (above.baseline - below.baseline) / above.size < _LEADING


def _is_row_mate(phrase: Phrase, stack: Sequence[Phrase]) -> bool:
    level = stack[-1].baseline - phrase.size < phrase.baseline < stack[0].baseline + phrase.size
    apart = phrase.right < stack[0].left or phrase.left > stack[0].right
    return level and apart and phrase.right - phrase.left < _MEASURE * phrase.size


def _blocks(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Runs of rows that may be tables."""
    block: list[Row] = []
    columns: list[Column] = []
    labels = 0
    for row in rows:
        hits = [_hits(phrase, columns) for phrase in row]
        far = block and block[-1][0].baseline - row[0].baseline > _ROW_PITCH * row[0].size
        labels = labels + 1 if len(row) == 1 and (len(hits[0]) != 1 or hits[0] == [0]) else 0
        if block and (
            far
            or labels > _LABELS
            or _clashes(hits, len(columns), len(block))
            or _opens(row, hits, block)
        ):
            yield _trimmed(block, columns)
            block, columns = [], []
        if block or len(row) > 1:
            block.append(row)
            columns = _widened(columns, row) if len(row) > 1 else columns
    if block:
        yield _trimmed(block, columns)


def _clashes(hits: list[list[int]], columns: int, rows: int) -> bool:
    """Whether a row belongs to something else. Headers are let off: they span columns."""
    if len(hits) == 1:
        return len(hits[0]) > max(columns * 0.6, 1)
    doubled = sum(bool(a) and a == b for a, b in pairwise(hits))
    return rows > 2 and (doubled + sum(len(each) > 1 for each in hits)) * 2 >= len(hits)


def _opens(row: Row, hits: list[list[int]], block: Sequence[Row]) -> bool:
    """Whether a row starts another table: it is a header, or is set apart and does not fit."""
    if len(row) < 2 or len(block) < 2:
        return False
    recent = block[-8:]
    pitch = max(above[0].baseline - below[0].baseline for above, below in pairwise(recent))
    apart = block[-1][0].baseline - row[0].baseline > 1.3 * pitch
    figured = any(phrase.is_figure for above in recent for phrase in above[1:])
    heads = figured and len(row) > 2 and not any(phrase.is_figure for phrase in row)
    if heads and (apart or len(row) > max(map(len, block))):
        return True
    return (
        apart and figured and len(row) != len(block[-1]) and not all(hits) and not row[-1].is_figure
    )


def _trimmed(block: list[Row], columns: Sequence[Column]) -> list[Row]:
    """Without the lines below its last row, but for those that hang in a later column."""
    end = max(n for n, row in enumerate(block) if len(row) > 1) + 1
    for above, (phrase, *_) in pairwise(block[end - 1 :]):
        hits, drop = _hits(phrase, columns), above[0].baseline - phrase.baseline
        close = drop < _LEADING * phrase.size or phrase.is_figure
        if len(hits) != 1 or hits == [0] or not close:
            break
        end += 1
    return block[:end]


def _judge(block: list[Row], loose: Sequence[Phrase], carried: Sequence[Column]) -> Found | None:
    rows = _without_strays(_with_wrapped_lines(block, loose))
    split = [row for row in rows if len(row) > 1]
    columns = _columns(rows)
    if len(columns) < 2 or not split:
        return None
    phrases = [phrase for row in rows for phrase in row]
    down = _cells(phrases, columns)
    if len(rows) >= _FLOWING_LINES and all(map(_flows, down)):
        words = [word for column in down for word in _words(column)]
        return Found([["\n".join(map(_lines, down))]], [], words)
    counted = sum(any(phrase.is_figure for phrase in row[1:]) for row in split)
    entries = counted and (len(split) > 1 or len(columns) > 2)
    if entries and len(carried) >= len(columns) and all(_fits(row, carried) for row in split):
        return Found(tabulate(rows, carried), list(carried), _words(phrases))
    spanning = sum(len(_hits(phrase, columns)) > 1 for row in split[1:] for phrase in row)
    filled = sum(map(len, split))
    if len(split) < (2 if len(columns) > 2 else 3) or spanning * 4 > filled:
        return None
    if sum(starmap(_are_apart, pairwise(down))) < 0.75 * (len(columns) - 1):
        return None
    # Lists or addresses that merely stand side by side are written one after the other.
    meant = _is_written_by_rows(rows, columns) or counted >= max(2, 0.6 * len(split))
    if not meant or filled < 0.3 * len(split) * len(columns):
        return None
    return Found(tabulate(rows, columns), columns, _words(phrases))


def _are_apart(left: Sequence[Phrase], right: Sequence[Phrase]) -> bool:
    """Whether two columns are meant, and are not spaces that happen to lie above each other."""
    if not left or not right:
        return False
    size = right[0].size
    ends, starts = sorted(p.right for p in left), sorted(p.left for p in right)
    if starts[len(starts) // 5] - ends[-1 - len(ends) // 5] > _GAPING * size:
        return True
    middles = (sorted((p.left + p.right) / 2 for p in column) for column in (left, right))
    for edges in (starts, ends, *middles):
        aligned = sum(abs(edge - edges[len(edges) // 2]) < size / 5 for edge in edges)
        if aligned >= max(2, 0.6 * len(edges)):
            return True
    return sum(phrase.is_figure for phrase in right) * 2 >= len(right)


def _with_wrapped_lines(block: list[Row], loose: Sequence[Phrase]) -> list[Row]:
    """And the lines just above or below it that were written in the midst of it."""
    held = {phrase for row in block for phrase in row}
    first, last = min(p.order for p in held), max(p.order for p in held)
    reach = 2.6 * block[0][0].size
    low, high = block[-1][0].baseline - reach, block[0][0].baseline + reach
    return rows_of(
        p for p in loose if p in held or (first < p.order < last and low < p.baseline < high)
    )


def _without_strays(rows: list[Row]) -> list[Row]:
    """Less a heading or the like that is level with the table, but in the page's other column."""
    ranked = sorted((phrase for row in rows for phrase in row), key=lambda phrase: phrase.order)
    apart = [n for n, (a, b) in enumerate(pairwise(ranked), 1) if b.order > a.words[-1].order + 1]
    runs = [ranked[a:b] for a, b in pairwise([0, *apart, len(ranked)])]
    main = max(runs, key=len)
    if len(main) < 0.7 * len(ranked):
        return rows
    left, right = min(p.left for p in main), max(p.right for p in main)
    strays = {p for run in runs if all(p.right < left or p.left > right for p in run) for p in run}
    return rows_of(p for p in ranked if p not in strays) if len(strays) * 2 < len(rows) else rows


def _columns(rows: Sequence[Row]) -> list[Column]:
    """The fullest rows say where the columns are. A header need not overlap its own."""
    columns: list[Column] = []
    for row in sorted((row for row in reversed(rows) if len(row) > 1), key=len, reverse=True):
        columns = _widened(columns, row)
    used: list[set[int]] = [set() for _ in columns]
    figures: set[int] = set()
    for number, row in enumerate(rows):
        for phrase in row if columns else ():
            if not number or len(_hits(phrase, columns)) < 2:
                used[_column(phrase, columns)].add(number)
                figures.update([_column(phrase, columns)] * phrase.is_figure)
    for index in range(len(columns) - 1, 0, -1):
        worded = index > 1 and index - 1 not in figures and index in figures
        if index < len(columns) and _is_heading_of(index - 1, index, columns, used, worded=worded):
            columns[index - 1 : index + 1] = [(columns[index - 1][0], columns[index][1])]
            used[index - 1 : index + 1] = [used[index - 1] | used[index]]
    return columns


def _is_heading_of(
    left: int, right: int, columns: Sequence[Column], used: list[set[int]], *, worded: bool
) -> bool:
    """A title is set flush left and its figures flush right, or else centred over words.

    Where the left one is `worded`, its "n/a" and the like are set flush left too.
    """
    if used[left] == {0} or (worded and 0 in used[left] and len(used[left]) < len(used[right])):
        return used[left].isdisjoint(used[right])
    beyond = right + 1 < len(columns) and 0 not in used[right + 1]
    return used[right] == {0} and 0 not in used[left] and left > 0 and not beyond


def _widened(columns: Sequence[Column], row: Row) -> list[Column]:
    widened = list(columns)
    hits = [_hits(phrase, columns) for phrase in row]
    for index in {each[0] for each in hits if len(each) == 1 and hits.count(each) > 1}:
        widened[index] = (0, 0)  # that was a title over several columns
    for phrase, hit in zip(row, hits, strict=True):
        if not hit or (len(hit) == 1 and hits.count(hit) > 1):
            widened.append((phrase.left, phrase.right))
        elif len(hit) == 1:
            left, right = widened[hit[0]]
            widened[hit[0]] = (min(left, phrase.left), max(right, phrase.right))
    return sorted(column for column in widened if column != (0, 0))


def _hits(phrase: Phrase, columns: Sequence[Column]) -> list[int]:
    return [n for n, (a, b) in enumerate(columns) if a < phrase.right and phrase.left < b]


def _fits(row: Row, columns: Sequence[Column]) -> bool:
    hits = [_hits(phrase, columns) for phrase in row]
    return all(len(each) == 1 and hits.count(each) == 1 for each in hits)


def _column(phrase: Phrase, columns: Sequence[Column]) -> int:
    """The first that a phrase touches, or for a figure the last. Or else the nearest."""
    if hits := _hits(phrase, columns):
        return (
            hits[-1]
            if len(hits) > 1 and phrase.is_figure and phrase.text[-1].isdigit()
            else hits[0]
        )
    away = [max(left - phrase.right, phrase.left - right) for left, right in columns]
    return away.index(min(away))


def _cells(phrases: Iterable[Phrase], columns: Sequence[Column]) -> list[list[Phrase]]:
    cells: list[list[Phrase]] = [[] for _ in columns]
    for phrase in phrases:
        cells[_column(phrase, columns)].append(phrase)
    return cells


def _is_written_by_rows(rows: Sequence[Row], columns: Sequence[Column]) -> bool:
    written = sorted((phrase for row in rows for phrase in row), key=lambda phrase: phrase.order)
    steps = pairwise(_column(phrase, columns) for phrase in written)
    turns = sum(before != after for before, after in steps)
    return turns > len(columns) and turns >= sum(len(row) > 1 for row in rows)


def _continues(
    above: Row, row: Row, columns: Sequence[Column], pitch: float, *, by_rows: bool
) -> bool:
    """Whether a line is the rest of the row above. In doubt it is not: that misplaces nothing."""
    pairs = [(a, b) for a, b in zip(_cells(above, columns), _cells(row, columns), strict=True) if b]
    drop = min(phrase.baseline for phrase in above) - row[0].baseline
    if drop > _LEADING * row[0].size or any(
        a and a[-1].is_figure and b[0].is_figure for a, b in pairs
    ):
        return False
    if drop < 0.8 * row[0].size:  # lines that overlap are centred in one row
        return True
    # A cell is written whole before the next one. OCR takes them in whatever order it finds them.
    interleaved = min(p.order for p in row) < max(p.order for p in above)
    entry = len(pairs) > 2 and any(a and b[0].is_figure for a, b in pairs[1:])
    if by_rows and interleaved and not entry and not row[0].words[0].recognised:
        return True
    if _column(row[0], columns) == 0 or not all(a and not b[0].is_figure for a, b in pairs):
        return False
    return drop < 0.85 * pitch or all(b[0].text[:1].islower() for _, b in pairs)


def _flows(column: Sequence[Phrase]) -> bool:
    wordy = sum(len(phrase.text.split()) for phrase in column) >= _FLOWING_WORDS * len(column)
    return wordy and sum(phrase.text[:1].islower() for phrase in column) * 2 >= len(column)


def _words(phrases: Iterable[Phrase]) -> list[Word]:
    return [word for phrase in phrases for word in phrase.words]


def _lines(column: Sequence[Phrase]) -> str:
    return "\n".join(spell(phrase.words) for phrase in column)
