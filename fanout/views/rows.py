"""One row for each file that a run was given, whether or not it is in the answer."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TextIO

from fanout.journal import Journal, Row, codec, notes
from fanout.records.documents import Document
from fanout.records.errors import InputError
from fanout.records.settings import Settings
from fanout.records.tasks import TRUSTED
from fanout.views.bills import Tally, exact
from fanout.views.sheets import write_sheet
from merge import Gap, Result

_BEFORE = ("file", "status", "reason", "note")
_AFTER = ("disagreements", "findings", "cost")


@dataclass(frozen=True, slots=True)
class _Part:
    """`result` is None unless the part is trusted."""

    verdict: str | None
    note: str | None
    cost: int
    result: Result | None

    def rows(self) -> list[dict[str, Any]]:
        """A part that was too long for the model was read in halves, and has a row for each."""
        value = self.result and self.result.value
        return [r for r in (value if isinstance(value, list) else [value]) if isinstance(r, dict)]


class Rows:
    """The run's `fields` keep their names. One of our own columns that clashes gives way."""

    def __init__(self, journal: Journal, run: Row) -> None:
        self._journal, self._run = journal, run
        schema = Settings.model_validate_json(run["settings"]).fields or {}
        self._fields = list(schema.get("properties", ()))
        self._costs = Tally(journal, run).by_task
        self._not_checked = notes.get(journal, run["id"], "not_checked")
        self._positions: dict[str, int] = {}
        self._parts_of: dict[str, list[int]] = {}
        for position, id, source in journal.rows(
            "SELECT position, id, source FROM tasks WHERE run = ? AND source IS NOT NULL"
            " ORDER BY position",
            run["id"],
        ):
            self._positions[id] = position
            self._parts_of.setdefault(source, []).append(position)
        if not journal.row("SELECT 1 FROM documents WHERE run = ? LIMIT 1", run["id"]):
            raise InputError(
                f"run {run['name']!r} was given no files, so it has no rows; "
                "the JSON report lists its tasks"
            )
        self._columns = [*map(self._own, _BEFORE), *self._fields, *map(self._own, _AFTER)]

    def write_csv(self, file: TextIO) -> None:
        def table() -> Iterator[Sequence[object]]:
            yield self._columns
            for *cells, disagreements, findings, cost in self._rows():
                yield *cells, _in_words(disagreements), "\n".join(findings), cost

        write_sheet(file, table())

    def write_json_lines(self, file: TextIO) -> None:
        for *cells, cost in self._rows():
            row = dict(zip(self._columns, [*cells, f"{cost:f}"], strict=True))
            file.write(json.dumps(row) + "\n")

    def _own(self, column: str) -> str:
        taken = {field.strip().lower() for field in self._fields}
        while column in taken:
            column = f"fanout_{column}"
        return column

    def _files(self) -> Iterator[tuple[str, Sequence[Gap]]]:
        """Those with text in the order given, then those that could not be read."""
        unread = dict.fromkeys(self._parts_of)
        sql = "SELECT document FROM documents WHERE run = ? ORDER BY rowid"
        for (stored,) in self._journal.rows(sql, self._run["id"]):
            document = codec.load(Document, stored)
            unread.pop(document.name, None)
            yield document.name, document.gaps
        yield from ((name, ()) for name in unread)

    def _rows(self) -> Iterator[Sequence[Any]]:
        for name, gaps in self._files():
            parts = [self._part(position) for position in self._parts_of.get(name, ())]
            remarks = [*_remarks(parts), *(f"{gap.what}: {gap.why}" for gap in gaps)]
            if not parts:
                remarks.insert(0, self._not_checked.get(name) or "no worker was set to read it")
            reason = next((p.verdict for p in parts if p.verdict not in (TRUSTED, None)), None)
            values, disagreements = _combine(parts, self._fields)
            yield (
                *(name, _status(parts), reason, "; ".join(remarks) or None, *values),
                *(disagreements, list(dict.fromkeys(_findings(parts)))),
                exact(self._run["unit"], sum(part.cost for part in parts)),
            )

    def _part(self, position: int) -> _Part:
        task = self._task(position)
        reader = self._task(self._positions[task["same_as"]]) if task["same_as"] else task
        stored = reader["result"] if task["verdict"] == TRUSTED else None
        note = task["note"] or (task["reused_from"] and f"reused from run {task['reused_from']}")
        result = codec.load(Result, stored) if stored else None
        return _Part(task["verdict"], note, self._costs[task["id"]], result)

    def _task(self, position: int) -> Row:
        sql = (
            "SELECT id, same_as, verdict, note, reused_from, result FROM tasks"
            " WHERE run = ? AND position = ?"
        )
        return next(self._journal.rows(sql, self._run["id"], position))


def _status(parts: Sequence[_Part]) -> str:
    verdicts = {part.verdict for part in parts}
    if not verdicts:
        return "not_checked"
    if None in verdicts:
        return "unfinished"
    if TRUSTED in verdicts:
        return "trusted" if len(verdicts) == 1 else "partial"
    return "excluded"


def _remarks(parts: Sequence[_Part]) -> list[str]:
    """A long file's note says which of its parts are missing."""
    remarks = []
    for number, part in enumerate(parts, 1):
        if part.verdict != TRUSTED and len(parts) > 1:
            which = f"part {number} of {len(parts)} is {part.verdict or 'not finished'}"
            remarks.append(f"{which}: {part.note}" if part.note else which)
        elif part.note:
            remarks.append(part.note)
    return list(dict.fromkeys(remarks))


def _findings(parts: Sequence[_Part]) -> Iterator[str]:
    for result in (part.result for part in parts if part.result and not part.result.nothing):
        yield from [finding.claim for finding in result.findings] or [result.text]


def _combine(parts: Sequence[_Part], fields: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
    """Each field's value, and what each part said of those on which they differ.

    Lists are joined. Otherwise the first part that gives a value wins.
    """
    filled = [(number, row) for number, part in enumerate(parts, 1) for row in part.rows()]
    values, disagreements = [], {}
    for field in fields:
        said = [(number, row[field]) for number, row in filled if row.get(field) not in (None, "")]
        given = [value for _, value in said]
        if len(given) > 1 and all(isinstance(value, list) for value in given):
            items = (item for value in given for item in value)
            given = [list({json.dumps(item, sort_keys=True): item for item in items}.values())]
        values.append(given[0] if given else None)
        if any(value != given[0] for value in given):
            disagreements[field] = [{"part": number, "value": value} for number, value in said]
    return values, disagreements


def _in_words(disagreements: dict[str, Any]) -> str:
    def quoted(said: dict[str, Any]) -> str:
        return f"{json.dumps(said['value'], ensure_ascii=False)} in part {said['part']}"

    return "\n".join(
        f"{field}: {', '.join(map(quoted, said))}" for field, said in disagreements.items()
    )
