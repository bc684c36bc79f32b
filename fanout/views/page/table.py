"""A run's rows as the page shows them, and its counts as bars that lead to those rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, NamedTuple

from fanout.journal.table import Table
from fanout.records.text import clip, even_limits
from fanout.rows.cells import NOT_CHECKED, Cell
from fanout.rows.conditions import number_of
from fanout.rows.counts import Counts, Group, groups_of, name_of
from fanout.rows.table import Row, as_text
from fanout.views.omissions import MOST_LISTED, Omissions
from merge import Quote

_MOST_CHARACTERS = 10_000_000  # of all the values, and again of all the quotes in context
_LONGEST = 4000
_SHORTEST = 120
_LEAST_CONTEXT = 30  # on each side of a quote; less tells nothing
_FEW = 30  # a column with no more values than this is filtered by choosing one
_WORDY = 60


@dataclass(slots=True)
class ColumnView:
    """`choices` numbers the groups that its cells are in, if it is filtered by choosing one."""

    name: str
    has_evidence: bool = False
    is_read: bool = False  # by the models, as a record's text
    numeric: bool = False
    longest: int = 0
    choices: dict[str, int] = field(default_factory=dict)


class Entry(NamedTuple):
    """A cell as it is shown. `said` is what each part gave, where they differ."""

    text: str
    evidence: str
    choices: str
    number: Decimal | None
    quote: Quote | None
    said: str


class LineView(NamedTuple):
    """A row, or one of its items."""

    id: str
    row: Row
    outcome: str
    cells: Sequence[Cell]


class Bar(NamedTuple):
    """Lengths are parts of the chart's width. `filter` finds the group's rows in the table."""

    label: str
    group: Group
    seen: float
    low: float
    high: float
    filter: dict[str, str]


class TableView:
    """The first lines that fit. `missing` counts the rows that did not."""

    def __init__(self, table: Table, counts: Sequence[Counts], omissions: Omissions) -> None:
        self._table, self._omissions = table, omissions
        self.stages = table.stages
        counted = {name for each in counts for name in each.by}
        made = [ColumnView(each.name, each.has_evidence) for each in table.columns]
        others = dict.fromkeys(
            [*(n for n in table.inputs if n != table.id_column), *sorted(counted)]
        )
        self.columns = made + [
            ColumnView(name, is_read=name in table.text_columns)
            for name in others
            if all(name != each.name for each in made)
        ]
        self.lines: list[LineView] = []
        for row in _read_first(table):
            if len(self.lines) >= MOST_LISTED:
                break
            self.lines += self._lines(row)
        self.missing = len(table) - len({line.row for line in self.lines})
        self.outcomes = list(dict.fromkeys(line.outcome for line in self.lines))
        for index, column in enumerate(self.columns):
            _describe(
                column, [line.cells[index].value for line in self.lines], column.name in counted
            )
        cells = [cell for line in self.lines for cell in line.cells]
        self.evidence = {
            cell.evidence
            for line in self.lines
            for column, cell in zip(self.columns, line.cells, strict=True)
            if column.has_evidence and not _is_moot(line, cell)
        }
        self._longest_value = _room([len(_text(cell.value)) for cell in cells])
        quotes = [len(q.before) + len(q.text) + len(q.after) for c in cells if (q := c.quote)]
        self._longest_quote = _room(quotes)
        self.quotes_are_cut = self._longest_quote < max(quotes, default=0)
        self.charts = [
            (each, self._bars(each, how.stages - how.screened))
            for each, how in zip(counts, table.countings(), strict=True)
        ]

    def entries(self, line: LineView) -> Iterator[Entry]:
        for column, cell in zip(self.columns, line.cells, strict=True):
            groups = _groups(cell.value) if column.choices else ()
            yield Entry(
                clip(_text(cell.value), self._longest_value),
                cell.evidence if column.has_evidence and not _is_moot(line, cell) else "",
                " ".join(str(column.choices[each]) for each in groups),
                number_of(cell.value) if column.numeric else None,
                cell.quote and _shortened(cell.quote, self._longest_quote),
                "\n".join(f"Part {n}: {clip(_text(value), 200)}" for n, value in cell.said),
            )

    def _bars(self, counts: Counts, passed: int) -> list[Bar]:
        """The count is of the rows that `passed` this many stages."""
        places = {column.name: index for index, column in enumerate(self.columns)}
        longest = max((max(g.count, g.high or 0) for g in counts.groups), default=1)
        last = passed == len(self.stages)
        among = {"reason": "finished"} if last else {"passed": str(passed)} if passed else {}
        bars = []
        for group in counts.groups[:MOST_LISTED]:
            filter = dict(among)
            for name, value in zip(counts.by, group.key, strict=True):
                choices = self.columns[places[name]].choices
                # The group's rows may all be among those that did not fit.
                filter[str(places[name])] = str(choices.setdefault(_label(value), len(choices)))
            seen, low, high = ((n or 0) / longest for n in (group.count, group.low, group.high))
            bars.append(Bar(name_of(group.key), group, seen, low, high, filter))
        return bars

    def _lines(self, row: Row) -> Iterator[LineView]:
        items: list[tuple[str, Mapping[str, Cell]]] = list(row.each_item()) or [(row.id, {})]
        for id, item in items:
            cells = [_cell(row, item, column) for column in self.columns]
            if row.is_document(self._table.text_columns):  # a record's text is among its cells
                cells = [each._replace(quote=self._table.quote_of(row, each)) for each in cells]
            yield LineView(id, row, self._omissions.outcome_of(row), cells)


def _read_first(table: Table) -> Iterator[Row]:
    """Or the rows of a sample would be lost among those that nobody has read."""
    waiting: list[Row] = []
    for row in table.in_input_order():
        if row.state or row.passed or row.cells:
            yield row
        elif len(waiting) < MOST_LISTED:
            waiting.append(row)
    yield from waiting


def _cell(row: Row, item: Mapping[str, Cell], column: ColumnView) -> Cell:
    if cell := item.get(column.name) or row.cells.get(column.name):
        return cell
    if column.has_evidence and row.state == "finished":
        return Cell(None, "not_stated")
    return NOT_CHECKED._replace(value=row.value(column.name))


def _is_moot(line: LineView, cell: Cell) -> bool:
    """Nothing is missing from a row that a filter took out."""
    return line.outcome == "filtered" and cell.evidence == "not_checked"


def _describe(column: ColumnView, values: Sequence[Any], counted: bool) -> None:
    given = [value for value in values if value not in (None, "")]
    column.numeric = bool(given) and all(number_of(value) is not None for value in given)
    column.longest = max((len(_text(value)) for value in given), default=0)
    groups = {group for value in values for group in _groups(value)}
    if counted or (len(groups) <= _FEW and not (column.numeric or column.longest > _WORDY)):
        column.choices = {group: n for n, group in enumerate(sorted(groups, key=str.casefold))}


def _groups(value: Any) -> Iterable[str]:
    return map(_label, groups_of(value))


def _label(group: Any) -> str:
    """2.0 is counted with 2."""
    return as_text(int(group) if isinstance(group, float) and group.is_integer() else group)


def _text(value: Any) -> str:
    return "; ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def _room(lengths: Sequence[int]) -> int:
    """How long any one of these texts may be, for all of them to fit."""
    if sum(lengths) <= _MOST_CHARACTERS:
        return _LONGEST
    return min(max(*even_limits(lengths, _MOST_CHARACTERS), _SHORTEST), _LONGEST)


def _shortened(quote: Quote, room: int) -> Quote:
    """Its context gives way first."""
    if len(quote.before) + len(quote.text) + len(quote.after) <= room:
        return quote
    side = side if (side := (room - len(quote.text)) // 2) >= _LEAST_CONTEXT else 0
    before, after = quote.before[max(len(quote.before) - side, 0) :], quote.after[:side]
    return replace(quote, text=clip(quote.text, room), before=before, after=after)
