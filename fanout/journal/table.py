"""A run as a table: its rows with their cells, its funnel and its counts.

A pipeline keeps its rows. Any other run over files has a row for each, made here from its tasks.
"""

from __future__ import annotations

import functools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fanout.journal import codec, notes, rows, tasks, texts
from fanout.journal.journal import Journal, SqlRow
from fanout.journal.runs import settings_of
from fanout.records.documents import Document
from fanout.records.settings import Settings
from fanout.records.spelling import either
from fanout.records.tasks import TRUSTED
from fanout.records.text import counted
from fanout.rows import schemas
from fanout.rows.cells import NOT_CHECKED, Cell, EvidenceKind, combine, readings_of
from fanout.rows.codebooks import OTHER, with_other
from fanout.rows.conditions import Condition
from fanout.rows.counts import Counting, Counts, count
from fanout.rows.table import Column, Row, State
from merge import Quote, Reason, Result

_NAMED = 5
_DOUBTFUL: dict[EvidenceKind, str] = {
    "disputed": "the parts of a long text disagree, and the first value is counted",
    "rejected": "its quote did not pass the check, so the cell is empty",
}
_MUCH_OTHER = 5  # over one in this many rows


@dataclass(frozen=True, slots=True)
class Throughput:
    """What became of the rows that came to one stage."""

    name: str
    rows_in: int
    rows_out: int
    filtered: int = 0
    excluded: int = 0
    not_checked: int = 0


def table_of(journal: Journal, run: SqlRow) -> Table:
    settings = settings_of(run)
    return (_Files if settings.stages is None else Table)(journal, run["id"], settings)


class Table:
    """`inputs` are the input's own columns, and `columns` those that stages made.

    Models read a record's `text_columns`. `stages` names those that each row goes through.
    """

    def __init__(self, journal: Journal, run: int, settings: Settings) -> None:
        self._journal, self._run, self._settings = journal, run, settings
        self.stages = [each.name for each in settings.stages or () if each.for_each_row]
        given = notes.get(journal, run, "input")
        self.inputs: list[str] = given.get("columns", [])
        self.id_column = settings.id_column
        self.text_columns: list[str] = given.get("text", [])
        self.columns = [Column(**each) for each in notes.get(journal, run, "column").values()]

    def __len__(self) -> int:
        return rows.count(self._journal, self._run)

    def status_of(self, row: Row) -> str:
        if row.state is None:
            return "unfinished" if row.passed or row.reason else "not_checked"
        return "trusted" if row.state == "finished" else row.state

    def in_input_order(self) -> Iterator[Row]:
        return rows.in_input_order(self._journal, self._run)

    def in_seeded_order(self) -> Iterator[Row]:
        """Any start of it is a fair sample."""
        return rows.in_seeded_order(self._journal, self._run)

    def quote_of(self, row: Row, cell: Cell) -> Quote | None:
        """A short record's quote is all of its text, with the record's id as its source."""
        if cell.quote is not None or cell.evidence != "quoted":
            return cell.quote
        text = self.text_of(row)
        return Quote(row.id, text, 0, len(text), 1)

    def text_of(self, row: Row) -> str:
        """All that models read of a row."""
        if not row.is_document(self.text_columns):
            return row.text(self.text_columns)
        found = texts.document(self._journal, self._run, row.file)
        return texts.get_text(self._journal, found.hash, 0, found.length) if found else ""

    def results_of(self, row: Row) -> Iterator[Result]:
        """Those that hold a row's findings."""
        for position in row.findings:
            if trusted := tasks.trusted(self._journal, self._run, position):
                yield trusted.result

    def models_of(self, row: Row) -> list[str]:
        """Those that wrote a row's findings."""
        sql = "SELECT model FROM tasks WHERE run = ? AND position = ? AND model IS NOT NULL"
        found = (self._journal.row(sql, self._run, position) for position in row.findings)
        return list(dict.fromkeys(each[0] for each in found if each))

    def codebooks(self) -> dict[str, dict[str, str]]:
        """For each stage of themes that has its codebook, the themes and their descriptions."""
        found = notes.get(self._journal, self._run, "codebook")
        given = {e.name: with_other(e.codebook) for e in self._settings.stages or () if e.codebook}
        return given | {name: each["themes"] for name, each in found.items()}

    def earlier_funnel(self) -> list[Throughput]:
        """That of the runs which this one took its rows from."""
        return [
            Throughput(**each) for each in notes.get(self._journal, self._run, "funnel").values()
        ]

    def funnel(self) -> list[Throughput]:
        if self._settings.stages is None:
            return []
        standings, passed, funnel = Counter(rows.standings(self._journal, self._run)), 0, []
        left = standings.total()
        for spec in self._settings.stages:
            lost = [standings[passed, state] for state in ("filtered", "excluded", None)]
            lost = lost if spec.for_each_row else [0, 0, 0]
            funnel.append(Throughput(spec.name, left, left - sum(lost), *lost))
            left, passed = funnel[-1].rows_out, passed + spec.for_each_row
        return funnel

    def counts(self) -> list[Counts]:
        return count(self.in_seeded_order(), self.countings())

    def countings(self) -> list[Counting]:
        """Those that were asked for, then each column of few values alone."""
        asked: dict[tuple[str, ...], Counting] = {}
        passed, last = 0, len(self.stages)
        items = {each.name: each.stages for each in self.columns if each.of_item}
        for spec in self._settings.stages or ():
            passed += spec.for_each_row
            if spec.kind == "count" or (spec.by and spec.by not in asked):
                of_items = any(stages <= passed for stages in items.values())
                again = (spec.name, "") * (spec.by in asked)
                asked[*spec.by, *again] = Counting(spec.by, passed, of_items=of_items)
        for each in self.columns:
            if each.counted:
                stages = each.stages if each.screens else last
                counting = Counting([each.name], stages, each.screens, each.of_item)
                asked.setdefault((each.name,), counting)
        return list(asked.values())

    def warnings(self, counts: Sequence[Counts]) -> Iterator[str]:
        for evidence, means in _DOUBTFUL.items():
            if ids := list(self._with_evidence(evidence)):
                named = ", ".join(ids[:_NAMED]) + (" and others" if len(ids) > _NAMED else "")
                yield f"{counted(len(ids), 'row')} with a {evidence} cell ({named}): {means}"
        known = {"id", "file", *self.inputs, *(each.name for each in self.columns)}
        for spec in self._settings.stages or ():
            tested = [Condition.parse(spec.condition).column] if spec.condition else spec.by
            for name in (name for name in tested if name not in known):
                yield f"stage {spec.name} goes by the column {name!r}, which no function has made"
            of_themes = (
                e.groups for e in counts if spec.kind == "themes" and e.by == [spec.column]
            )
            seen = {group.key[0]: group.count for group in next(of_themes, ())}
            if (other := seen.get(OTHER, 0)) * _MUCH_OTHER > sum(seen.values()):
                yield (
                    f'{counted(other, "row")} got the theme "{OTHER}", which is '
                    f"{other / sum(seen.values()):.0%}; save the codebook, add the themes that it "
                    f"lacks, and give it as {either('codebook')}"
                )

    def _with_evidence(self, evidence: EvidenceKind) -> Iterator[str]:
        return rows.with_evidence(self._journal, self._run, evidence)


class _Files(Table):
    def __init__(self, journal: Journal, run: int, settings: Settings) -> None:
        super().__init__(journal, run, settings)
        self.stages = ["work"]
        self._fields = schemas.properties_of(settings.fields) if settings.fields else {}
        self.columns = [Column(n, 1, schemas.has_few_values(f)) for n, f in self._fields.items()]

    def __len__(self) -> int:
        return len(self._names)

    def status_of(self, row: Row) -> str:
        if row.state is None:
            return "unfinished" if row.id in self._parts_of else "not_checked"
        return "partial" if row.state == "excluded" and row.findings else super().status_of(row)

    def in_input_order(self) -> Iterator[Row]:
        """Those with text in the order given, then those that could not be read."""
        return (self._row(name, position) for position, name in enumerate(self._names))

    def in_seeded_order(self) -> Iterator[Row]:
        """The order in which the run funded its files, then those that were not in its sample."""
        order = list(self._parts_of)
        random.Random(self._settings.seed).shuffle(order)
        positions = {name: position for position, name in enumerate(self._names)}
        order += [name for name in positions if name not in self._parts_of]
        for rank, name in enumerate(order):
            row = replace(self._row(name, positions[name]), rank=rank)
            # Format 1 passed over long files, so what it left unfunded is no fair remainder.
            fair = self._settings.own_prompts is not None and "set aside" not in (row.note or "")
            if row.reason == Reason.UNFUNDED and fair:
                row.state = None
            yield row

    def _with_evidence(self, evidence: EvidenceKind) -> Iterator[str]:
        """Only a file of several parts, or one whose checks took something out, can have one."""
        sql = "SELECT source FROM tasks WHERE run = ? AND remarks IS NOT NULL"
        remarked = {name for (name,) in self._journal.rows(sql, self._run)} if self._fields else ()
        for name, parts in self._parts_of.items() if self._fields else ():
            cells = self._row(name, 0).cells if len(parts) > 1 or name in remarked else {}
            if any(cell.evidence == evidence for cell in cells.values()):
                yield name

    @functools.cached_property
    def _names(self) -> list[str]:
        sql = "SELECT name FROM documents WHERE run = ? ORDER BY rowid"
        with_text = [name for (name,) in self._journal.rows(sql, self._run)]
        return list(dict.fromkeys([*with_text, *self._parts_of])) if with_text else []

    @functools.cached_property
    def _parts_of(self) -> dict[str, list[int]]:
        parts: dict[str, list[int]] = {}
        for source, position in self._positions.values():
            parts.setdefault(source, []).append(position)
        return parts

    @functools.cached_property
    def _positions(self) -> dict[str, tuple[str, int]]:
        sql = (
            "SELECT id, source, position FROM tasks WHERE run = ? AND source IS NOT NULL"
            " ORDER BY position"
        )
        return {id: (source, at) for id, source, at in self._journal.rows(sql, self._run)}

    @functools.cached_property
    def _not_checked(self) -> dict[str, str]:
        return notes.get(self._journal, self._run, "not_checked")

    def _row(self, name: str, position: int) -> Row:
        parts = list(map(self._task, self._parts_of.get(name, ())))
        row = Row(position, position, name, name, cost=sum(part["cost"] for part in parts))
        readings, model = [], None
        for number, part in enumerate(parts, 1):
            if part["verdict"] == TRUSTED:
                read = self._task(self._positions[part["same_as"]][1]) if part["same_as"] else part
                row.findings.append(read["position"])
                if self._fields:
                    result, model = codec.load(Result, read["result"]), part["model"]
                    readings += readings_of(result, number, model, own=False, source=name)
        whole = bool(parts) and len(row.findings) == len(parts)
        for column, field in self._fields.items():
            cell = combine(column, readings, field.get("x-combine"), whole=whole, model=model)
            row.cells |= {} if cell is NOT_CHECKED else {column: cell}
        verdicts = [part["verdict"] for part in parts]
        remarks = remarks_on([(each["verdict"], _note(each)) for each in parts])
        if not parts:
            remarks = [self._not_checked.get(name) or "no worker was set to read it"]
        document = texts.document(self._journal, self._run, name)
        reason = next((each for each in verdicts if each not in (TRUSTED, None)), None)
        state: State | None = (
            "finished" if whole else "excluded" if parts and None not in verdicts else None
        )
        row.end(state, reason, "; ".join([*remarks, *gaps_in(document)]) or None)
        row.passed = int(whole)
        return row

    def _task(self, position: int) -> SqlRow:
        sql = (
            "SELECT position, same_as, verdict, note, reused_from, model, result,"
            " (SELECT ifnull(sum(cost), 0) FROM calls"
            " WHERE run = tasks.run AND task = id AND role = 'work') AS cost"
            " FROM tasks WHERE run = ? AND position = ?"
        )
        return next(self._journal.rows(sql, self._run, position))


def remarks_on(parts: Sequence[tuple[str | None, str | None]]) -> list[str]:
    """From each part's verdict and note. A long file's say which of its parts are missing."""
    remarks = []
    for number, (verdict, note) in enumerate(parts, 1):
        if verdict != TRUSTED and len(parts) > 1:
            which = f"part {number} of {len(parts)} is {verdict or 'not finished'}"
            remarks.append(f"{which}: {note}" if note else which)
        elif note:
            remarks.append(note)
    return list(dict.fromkeys(remarks))


def gaps_in(document: Document | None) -> list[str]:
    return [f"{gap.what}: {gap.why}" for gap in document.gaps] if document else []


def _note(task: SqlRow) -> str | None:
    note: str | None = task["note"]
    return note or (task["reused_from"] and f"reused from run {task['reused_from']}")
