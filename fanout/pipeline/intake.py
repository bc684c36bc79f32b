"""A new pipeline's rows, gathered from all of its inputs. They wait on disk, to be shuffled."""

from __future__ import annotations

import array
import hashlib
import marshal
import random
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from fanout.documents import File
from fanout.documents.extracts import Unreadable
from fanout.documents.records import Record, records_of
from fanout.journal import Journal, rows, texts
from fanout.journal.runs import settings_of
from fanout.journal.table import Table, Throughput, gaps_in, table_of
from fanout.pipeline.corrections import Corrections
from fanout.records.documents import Document
from fanout.records.errors import InputError
from fanout.records.settings import Settings
from fanout.records.spelling import option
from fanout.records.text import counted, storable
from fanout.rows.cells import Cell
from fanout.rows.table import Column, Row, as_text
from fanout.run.corpus import Corpus
from merge import Gap, Reason


class Intake:
    """`inputs` are the input's own columns, and `columns` those that earlier runs made.

    `unreadable` and `gaps` are what it could not take in. `funnel` is that of the earlier runs.
    `blank` counts the records that have nothing in the columns that were named for models.
    """

    def __init__(self, settings: Settings, spool: IO[bytes]) -> None:
        self.inputs: dict[str, None] = {}
        self.columns: dict[str, Column] = {}
        self.documents: dict[str, Document] = {}
        self.unreadable: list[Row] = []
        self.gaps: list[Gap] = []
        self.funnel: list[Throughput] = []
        self.warnings: list[str] = []
        self.blank = 0
        self._settings, self._spool = settings, spool
        self._read_before: list[str] = []
        self._ends = array.array("Q", [0])
        self._ids: set[int] = set()
        self._hash = hashlib.sha256()
        self._order: Sequence[int] = ()

    def __len__(self) -> int:
        return len(self._ends) - 1

    @property
    def text_columns(self) -> list[str]:
        own = [name for name in self.inputs if name != self._settings.id_column]
        return list(self._settings.text_columns or self._read_before or own)

    def mark(self) -> str:
        return self._hash.hexdigest()

    def add_files(self, corpus: Corpus) -> None:
        self._hash.update(corpus.mark().encode())
        for each in corpus.items:
            if isinstance(each, Gap):
                self._add_unreadable(Row(0, 0, each.what, each.what), each.why)
            else:
                self.documents[each.name] = each
                note = "; ".join(gaps_in(each)) or None
                self._add(Row(0, 0, each.name, each.name, note=note))

    def add_table(self, file: File, *, alone: bool) -> None:
        """One of several tables that cannot be read costs only itself."""
        before = len(self)
        try:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(file.path or Path(folder, Path(file.name).name))
                if file.path is None:
                    path.write_bytes(file.load())
                self.add_records(records_of(path, self.warnings.append), file.name)
        except (InputError, Unreadable) as error:
            if alone or isinstance(error, _SameId):
                raise InputError(str(error)) from None
            name = f"the rest of {file.name}" if len(self) > before else file.name
            self._add_unreadable(Row(0, 0, name, file.name), str(error))

    def add_records(self, records: Iterable[Record], file: str) -> None:
        id_column, unnamed = self._settings.id_column, 0
        for number, values, sheet, problem in records:
            source = storable(f"{file}#{sheet}" if sheet else file)
            id = as_text(values.get(id_column)) if id_column else ""
            unnamed += bool(id_column and not id and not problem)
            row = Row(0, 0, id or f"{source}#{number}".lstrip("#"), source, number, values)
            if not values.keys() <= self.inputs.keys():
                self.inputs |= dict.fromkeys(values)
            if problem is None:
                self._add(row)
            else:
                self._add_unreadable(row, problem)
        if unnamed:
            self.warnings.append(
                f"{counted(unnamed, 'record')} with no {id_column} got a number for a name"
            )

    def add_run(self, journal: Journal, name: str) -> None:
        """The rows that it kept. Each of their items becomes a row."""
        table = table_of(journal, run := journal.run(name))
        prefix = f"{name}/" if len(self._settings.from_run) > 1 else ""
        # The user's own column of that name gives way to ours.
        moved = {} if settings_of(run).from_run else {"run": "input_run"}
        self.inputs |= dict.fromkeys([*(moved.get(each, each) for each in table.inputs), "run"])
        read = [
            moved.get(each, each) if each in table.inputs else each for each in table.text_columns
        ]
        self._read_before = list(dict.fromkeys([*self._read_before, *read]))
        self.columns |= {c.name: replace(c, stages=0, of_item=False) for c in table.columns}
        self.funnel += table.earlier_funnel()
        self.funnel += [
            replace(each, name=f"{name}: {each.name}")
            for each in table.funnel()
            if each.name in table.stages
        ]
        undecided, kept, found = 0, 0, table.in_input_order()
        if corrections := self._settings.corrections:
            found = Corrections(journal, name).applied(found, corrections)
        for row in found:
            kept += row.state == "finished"
            undecided += row.state in (None, "excluded")
            if row.state != "finished":
                continue
            file = row.file
            if row.line is None and (document := texts.document(journal, run["id"], file)):
                file = prefix + file
                self.documents[file] = replace(document, name=file)
            for id, item in [(row.id, {})] if row.items is None else row.each_item():
                cells = _with_quotes(table, row, {**row.cells, **item})
                input = {moved.get(k, k): each for k, each in row.input.items()} | {"run": name}
                self._add(Row(0, 0, prefix + id, file, row.line, input, cells=cells))
        if corrections and self.funnel and (before := self.funnel[-1].rows_out) != kept:
            self.funnel.append(
                Throughput(f"{name}: corrections", before, kept, max(before - kept, 0))
            )
        if undecided:
            what = f"{counted(undecided, 'row')} of run {name}"
            self.gaps.append(Gap(what, "that run did not finish them, so no count here has them"))

    def shuffle(self) -> None:
        self._ids.clear()
        order = array.array("I", range(len(self)))
        random.Random(self._settings.seed).shuffle(order)
        self._order = order

    def stored(self) -> Iterator[tuple[Any, ...]]:
        """The rows in their seeded order, as the journal keeps them."""
        for rank, position in enumerate(self._order):
            self._spool.seek(start := self._ends[position])
            yield rank, *marshal.loads(self._spool.read(self._ends[position + 1] - start))

    def _add_unreadable(self, row: Row, why: str) -> None:
        row.end("excluded", Reason.UNREADABLE.value, storable(why))
        self.unreadable.append(row)
        self._add(row)

    def _add(self, row: Row) -> None:
        if (seen := hash(row.id)) in self._ids:
            raise _SameId(
                f"two rows have the id {row.id!r}; choose an {option('id_column')} whose values "
                "all differ, or leave it out"
            )
        self._ids.add(seen)
        row.position = len(self)
        if (columns := self._settings.text_columns) and row.line is not None and not row.state:
            self.blank += not row.text(columns)
        stored = rows.stored(row)
        self._hash.update(f"{row.id}\0{stored[4]}\0{stored[-1]}\0".encode())
        self._ends.append(self._ends[-1] + self._spool.write(marshal.dumps(stored)))


class _SameId(InputError):
    pass


def _with_quotes(table: Table, row: Row, cells: dict[str, Cell]) -> dict[str, Cell]:
    """The new run may read other columns, so a record's own text is written out as the quote."""
    return {name: cell._replace(quote=table.quote_of(row, cell)) for name, cell in cells.items()}
