"""A run's rows as what its answer is written from: their cells, their findings and the counts."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fanout.journal import RunLog, rows
from fanout.journal.table import table_of
from fanout.records.settings import Settings
from fanout.records.text import counted, digest
from fanout.rows.cells import Cell
from fanout.rows.counts import Counting, Group, count, groups_of
from fanout.rows.table import Row, as_text
from fanout.run.basis import Basis, Stored, Topic, briefly, points
from fanout.run.stage import size_of
from fanout.workers import Prompts
from fanout.workers.packs import OWN_EVIDENCE
from fanout.workers.questions import unmarked
from merge import Finding, Piece, Quote, Result, Trusted
from merge.citations import defuse

_LONGEST_RECORD = 4 * OWN_EVIDENCE  # characters that are shown of one that no model has read


class Allowance(NamedTuple):
    """The most that one text is written from."""

    rows: int
    tokens: int


class _Point(NamedTuple):
    claim: str
    quotes: tuple[Quote, ...] = ()
    of_cells: bool = False


@dataclass(slots=True)
class Sample:
    """The first rows of a group in the seeded order, so a fair sample. Copies are shown once.

    `rows` counts them all the same. Once it is `full`, some were not shown.
    """

    stored: list[Stored] = field(default_factory=list)
    rows: int = 0
    tokens: int = 0
    full: bool = False
    seen: set[str] = field(default_factory=set)


class Rows(Basis):
    """The rows that went through every stage, or their items. Each that is shown has a position.

    With columns to go `by`, each of the `most` largest groups has a sample of its own. With no
    `allowance`, every row is shown.
    """

    def __init__(
        self,
        log: RunLog,
        settings: Settings,
        allowance: Allowance | None,
        by: Sequence[str] = (),
        most: int = 0,
    ) -> None:
        super().__init__(log, settings)
        self.table = table = table_of(log.journal, log.journal.run(log.name))
        self.allowance, self._by = allowance, by
        self._was_read = any(each.kind == "read" for each in settings.stages or ())
        self._places: list[tuple[int, int | None]] = []
        of_items = any(each.of_item for each in table.columns)
        self.unit = "item" if of_items else "row"
        counting = Counting(by, len(table.stages), of_items=of_items)
        (self.groups,) = count(table.in_seeded_order(), [counting])
        self.counts = [each for each in table.counts() if each.by != list(by)]
        self.samples = {_key(each.key): Sample() for each in self.groups.groups[: most or 1]}
        self._fill()

    @property
    def answerable(self) -> bool:
        """A long file's findings count even if some of its parts failed."""
        return bool(self.groups.groups or self._places)

    def sample_of(self, group: Group) -> Sample:
        return self.samples[_key(group.key)]

    def stored(self) -> list[Stored]:
        return sorted({each for sample in self.samples.values() for each in sample.stored})

    def result(self, position: int) -> Trusted | None:
        if not 0 <= position < len(self._places):
            return None
        name, said = self._at(position)
        findings = (Finding(_id(position, n), p.claim, p.quotes) for n, p in enumerate(said))
        text = "\n".join(each.claim for each in said)
        return Trusted(name, Result(text, tuple(each for each in findings if each.quotes)))

    def results(self) -> Iterator[Trusted]:
        return filter(None, map(self.result, range(len(self._places))))

    def points(self, position: int) -> tuple[str, list[str]]:
        name, said = self._at(position)
        return name, [each.claim for each in said]

    def piece(self, stored: Stored) -> Piece:
        return self._piece(stored.position, *self._at(stored.position), stored.only)

    def topic(self, prompts: Prompts, room: int) -> Topic:
        topic = super().topic(prompts, room)
        sample = next(iter(self.samples.values()), Sample())
        total = counted(sum(each.count for each in self.groups.groups), self.unit)
        partly = f"the answer rests on the counts, and on a random {sample.rows:,} of the {total}"
        warnings = (*topic.warnings, *[partly] * (sample.full and not self._by))
        return replace(topic, warnings=warnings, counts=self.facts(room))

    def facts(self, room: int) -> str:
        funnel = [
            f"Stage {each.name}: {each.rows_in:,} rows in, {each.rows_out:,} out, "
            f"{each.filtered:,} filtered out, {each.excluded + each.not_checked:,} not finished."
            for each in (*self.table.earlier_funnel(), *self.table.funnel())
            if each.rows_in != each.rows_out
        ]
        return "\n".join([*funnel, briefly([self.groups, *self.counts], room - 30 * len(funnel))])

    def nothing(self) -> str:
        total = counted(sum(each.count for each in self.groups.groups), self.unit)
        return f"Nothing relevant was found in the {total} that went through every stage."

    def mark(self) -> str:
        """The same if the same would be shown, with the same quotes behind it."""
        shown = [digest(repr(self._at(position))) for position in range(len(self._places))]
        return digest(repr((self.groups, self.counts, self.left_out)), *shown)

    def _fill(self) -> None:
        if not self._by:
            self.samples = {_key([]): Sample()}
        for row in self.table.in_seeded_order():
            if all(each.full for each in self.samples.values()):
                return
            if row.state == "finished" or (row.state == "excluded" and row.findings):
                for item in (None,) if row.items is None else range(len(row.items)):
                    self._offer(row, item)

    def _offer(self, row: Row, item: int | None) -> None:
        cells = None if item is None or row.items is None else row.items[item]
        keys = itertools.product(*(groups_of(row.value(each, cells)) for each in self._by))
        wanting = [s for key in keys if (s := self.samples.get(_key(key))) and not s.full]
        if not wanting:
            return
        name, said = self._said(row, item)
        position, limit = len(self._places), self.allowance
        stored = Stored(position, *size_of(self._piece(position, name, said)))
        same = digest(*(p.claim + "".join(quote.text for quote in p.quotes) for p in said))
        for sample in wanting:
            if said and same not in sample.seen:
                sample.full = bool(limit and sample.stored) and not _fits(sample, stored, limit)
                if sample.full:
                    continue
                sample.stored.append(stored)
                sample.tokens += stored.tokens
                sample.seen.add(same)
                self._places[position:] = [(row.rank, item)]
            sample.rows += 1

    def _at(self, position: int) -> tuple[str, list[_Point]]:
        rank, item = self._places[position]
        return self._said(rows.at(self._log.journal, self._log.run, rank), item)

    def _said(self, row: Row, item: int | None) -> tuple[str, list[_Point]]:
        """Of the input's columns, only those that models may read."""
        name, cells = row.id, row.cells
        if item is not None:
            name, own = list(row.each_item())[item]
            cells = {**cells, **own}
        said = list(self._of_cells(row, cells))
        for result in self.table.results_of(row):
            quotes = itertools.chain((e.quotes for e in result.findings), itertools.repeat(()))
            said += [] if result.nothing else map(_Point, points(result), quotes)
        if not (self._was_read or row.line is None or any(each.quotes for each in said)):
            text = self.table.text_of(row)
            whole = _Point("Its text", (Quote(row.id, text, 0, len(text), 1),))
            said += [whole] * (0 < len(text) <= _LONGEST_RECORD)
        return name, [
            each._replace(quotes=tuple(self._placed(quote, row) for quote in each.quotes))
            for each in said
        ]

    def _placed(self, quote: Quote, row: Row) -> Quote:
        """A result may have been made for a copy, which has another name. A tool's has its own."""
        source = row.file if row.is_document(self.table.text_columns) else row.id
        if (
            quote.source != source
            and self.table.text_of(row)[quote.start : quote.end] != quote.text
        ):
            return quote
        return replace(quote, source=source, line=quote.line if row.line is None else row.line)

    def _of_cells(self, row: Row, cells: Mapping[str, Cell]) -> Iterator[_Point]:
        """Cells with the same quote are one point. A record's own text is the quote of them all."""
        together: dict[Quote | None, list[str]] = {}
        for column, cell in cells.items():
            if not (column in self._screens and cell.value == "yes"):
                quote = self.table.quote_of(row, cell)
                together.setdefault(quote, []).append(f"{column}: {_in_words(cell)}")
        for quote, words in together.items():
            yield _Point("; ".join(words), (quote,) if quote else (), of_cells=True)

    @property
    def _screens(self) -> set[str]:
        return {each.name for each in self.table.columns if each.screens}

    def _piece(
        self, position: int, name: str, said: Sequence[_Point], only: Sequence[int] | None = None
    ) -> Piece:
        """A cell means little without the rest of its row, so a section sees all of the values."""
        lines = []
        for number, (claim, quotes, of_cells) in enumerate(said):
            claim = defuse(unmarked(claim) if len(self._settings.read_for) > 1 else claim)
            if quotes and (only is None or number in only):
                lines.append(f"- {claim} [{_id(position, number)}]")
                lines += [f"  > {defuse(' '.join(each.text.split()))}" for each in quotes]
            elif of_cells or only is None or number in only:
                lines.append(f"- {claim}")
        return Piece(name, "\n".join(lines))


def _fits(sample: Sample, more: Stored, limit: Allowance | None) -> bool:
    return not limit or (
        len(sample.stored) < limit.rows and sample.tokens + more.tokens <= limit.tokens
    )


def _in_words(cell: Cell) -> str:
    value = " ".join(as_text(cell.value).split())
    if cell.evidence == "corrected":
        return f"{value or 'empty'} (corrected by a person)"
    if cell.said:
        return f"disputed, since its parts say {' and '.join(as_text(v) for _, v in cell.said)}"
    return value or ("not stated" if cell.evidence in ("not_stated", "unquoted") else "unknown")


def _id(position: int, number: int) -> str:
    return f"f{position + 1}.{number + 1}"


def _key(values: Sequence[Any]) -> str:
    """As JSON, since Python takes true for 1. A count takes 1.0 for 1."""
    return json.dumps([int(v) if isinstance(v, float) and v.is_integer() else v for v in values])
