"""What models read of a row: its file, or the chosen columns of its record."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from fanout.documents import split
from fanout.journal import Journal
from fanout.records import tokens
from fanout.records.documents import Document, Part
from fanout.records.plan import Task
from fanout.records.text import digest
from fanout.rows.table import Row
from fanout.run.corpus import load, parts_of
from fanout.workers import Brief
from merge import Source


class Texts:
    """It remembers the rows that it has cut, so it is kept only for as long as they are."""

    def __init__(
        self, journal: Journal, columns: Sequence[str], find: Callable[[str], Document | None]
    ) -> None:
        self._journal, self._columns, self._find = journal, columns, find
        self._parts: dict[tuple[int, int], list[Part]] = {}

    def document(self, row: Row) -> Document | None:
        return self._find(row.file) if row.is_document(self._columns) else None

    def parts(self, row: Row, room: int) -> list[Part]:
        """Each is at most `room` tokens. A row with no text has none."""
        if (known := self._parts.get((row.rank, room))) is None:
            known = self._parts[row.rank, room] = self._cut(row, room)
        return known

    def brief(self, row: Row, part: Part, task: Task, prefix: str, *, peers: bool = False) -> Brief:
        if row.is_document(self._columns):
            text, header = load(self._journal, row.file, part)
        else:
            text = Source(row.id, row.text(self._columns)[part.start : part.end], part.start)
            header = None
        return Brief(task, prefix, text, part.which, header=header, peers=peers)

    def source(self, row: Row) -> str:
        """What its quotes are said to be from."""
        return row.file if row.is_document(self._columns) else row.id

    def _cut(self, row: Row, room: int) -> list[Part]:
        if (document := self.document(row)) is not None:
            return parts_of(document, self._journal, room)
        if not (text := row.text(self._columns)):
            return []
        hash, size = digest(text), tokens.estimate(text)
        if size <= room:
            return [Part(hash, 0, len(text), 1, size, tokens.bound(text))]
        spans = split(text, room)
        return [
            Part(
                hash, start, end, 1, tokens.estimate(cut), tokens.bound(cut), (), number, len(spans)
            )
            for number, (start, end) in enumerate(spans, 1)
            for cut in [text[start:end]]
        ]
