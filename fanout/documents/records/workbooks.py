"""A workbook's records: those of its largest sheet, and of others with the same columns."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from fanout.documents.files import check_size
from fanout.documents.records import grids, margins, sheets
from fanout.documents.records.record import Note, Record
from fanout.documents.records.sheets import Sheet


def read(path: Path, note: Note) -> Iterator[Record]:
    check_size(path.stat().st_size)
    found = [sheet for sheet in sheets.of(path.read_bytes()) if sheet.size]
    several = len(found) > 1
    for sheet in _chosen(found, note):
        tell = _within(sheet, note) if several else note
        rows = _unmerged(sheet, tell)
        yield from grids.records(rows, tell, sheet=sheet.name if several else None)


def _within(sheet: Sheet, note: Note) -> Note:
    return lambda text: note(f"in sheet {sheet.name!r}, {text}")


def _chosen(found: list[Sheet], note: Note) -> list[Sheet]:
    """A cover page, a summary or a list of codes is no part of the table."""
    if len(found) < 2:
        return found
    shown = [sheet for sheet in found if not sheet.hidden] or found
    columns = {sheet.name: _columns(sheet) for sheet in shown}
    main = max(shown, key=lambda sheet: (len(columns[sheet.name]) > 1, sheet.size))
    wanted, chosen = columns[main.name], []
    for sheet in found:
        own = columns.get(sheet.name)
        if sheet is main or (own and len(own & wanted) * 2 > len(own | wanted)):
            chosen.append(sheet)
        else:
            why = "it is hidden" if own is None else f"its columns are not those of {main.name!r}"
            note(f"sheet {sheet.name!r} was skipped, as {why}; to read it, save it on its own")
    if len(chosen) > 1:
        note(f"the sheets {', '.join(repr(sheet.name) for sheet in chosen)} were read as one table")
    return chosen


def _columns(sheet: Sheet) -> set[str]:
    return set(margins.head_of(margins.filled(sheet.rows(lambda _: None))).names) - {""}


def _unmerged(sheet: Sheet, note: Note) -> Iterator[margins.Row]:
    """A cell that is merged down over several rows belongs to each of them."""
    waiting = sorted((area for area in sheet.merges if area[2] > area[0]), reverse=True)
    spread: dict[int, tuple[int, object]] = {}
    copies = grids.Tally()
    for number, own in margins.filled(sheet.rows(note)):
        cells = list(own)
        spread = {place: each for place, each in spread.items() if each[0] >= number}
        for place, (_, value) in spread.items():
            cells += [None] * (place + 1 - len(cells))
            cells[place] = value
        if spread:
            copies.add(number)
        while waiting and waiting[-1][0] <= number:
            top, left, bottom, _ = waiting.pop()
            if top == number and left <= len(cells):
                spread[left - 1] = (bottom, cells[left - 1])
        yield number, cells
    copies.tell(note, "merged cells were repeated in each row that they cover", "row")
