"""An exported table that has come back, and which of its differences are a person's edits."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from fanout.documents.records import Record, records_of
from fanout.records.errors import InputError
from fanout.records.text import counted, printable
from fanout.rows.rewritten import is_rewritten, key_of
from fanout.rows.table import as_text

_GUARD = re.compile(r"""(?:^|(?<=[;\t\n]))'(?=[\s"\u200b\ufeff]*[-=+@－＝＋＠])""")  # of a formula
_CUT = re.compile(
    r"\s*\[(?:cut: [0-9,]+ of [0-9,]+ characters not shown|goes on in the sheet '[^']+')\]$"
)
_NOT_XML = re.compile("[\ufffe\uffff]")
_EXACT = (".json", ".jsonl", ".ndjson", ".parquet", ".pq")  # which no spreadsheet has saved
_EXAMPLES = 3


class EditedTable:
    """Of a table with these `columns` of cells, whose lines have these `ids`."""

    def __init__(self, path: Path, columns: Sequence[str], ids: Iterable[str]) -> None:
        self._path, self._columns = path, columns
        # The export's own column gives way to a cell of the same name.
        taken = {_name(each) for each in columns}
        self._id, self._status = (f"fanout_{e}" if e in taken else e for e in ("id", "status"))
        self._is_exact = path.suffix.lower() in _EXACT
        self._inputs: dict[str, None] = {}
        self._rewritten: list[str] = []
        self._outdated = 0
        self._notes: list[str] = []
        self._records = self._read()
        self._restore(map(_plain, ids))

    def take(self, id: str) -> Record | None:
        return self._records.pop(_plain(id), None)

    def unmatched(self) -> list[str]:
        """What is wrong with the records that were not taken."""
        return [f"row {e.number}: no row has the id {id!r}" for id, e in self._records.items()]

    def differs(self, record: Record, column: str, was: Any, status: str) -> bool:
        """Whether a cell was edited. `status` is that of its row now."""
        if column not in record.values or _is_as_exported(given := record.values[column], was):
            return False
        if not typed(given) and record.values.get(self._status) not in (None, "", status):
            self._outdated += 1
        elif self._is_rewritten(given, was):
            change = f"{_plain(was)[:40]!r} as {_plain(given)[:40]!r}"
            self._rewritten.append(f"row {record.number}, {column}: {change}")
        else:
            return True
        return False

    def compare_inputs(self, record: Record, inputs: Mapping[str, Any]) -> None:
        """The export gives an input's column another name where it has one of its own."""
        for name, was in inputs.items():
            shown = f"input_{name}" if f"input_{name}" in record.values else name
            given = record.values.get(shown, was)
            if not (_is_as_exported(given, was) or self._is_rewritten(given, was)):
                self._inputs[name] = None

    def warnings(self) -> Iterator[str]:
        yield from self._notes
        if self._rewritten:
            yield (
                f"{counted(len(self._rewritten), 'cell')} differed only in the way that a "
                f"spreadsheet rewrites them unasked ({'; '.join(self._rewritten[:_EXAMPLES])}), "
                "and stay as they were; to make such a change, give it in a JSON Lines file"
            )
        if self._outdated:
            yield (
                f"{counted(self._outdated, 'empty cell')} took nothing out, since the file has "
                "their rows with another status, as from before they were filled"
            )
        if names := ", ".join(self._inputs):
            yield (
                "the input's own columns cannot be corrected, so edits to these are ignored: "
                + names
            )

    def _is_rewritten(self, given: Any, was: Any) -> bool:
        if self._is_exact or isinstance(was, bool):
            return False
        number = isinstance(given, int | float) and not isinstance(given, bool)
        return is_rewritten(as_text(was), typed(given), stored_as_number=number)

    def _read(self) -> dict[str, Record]:
        records: dict[str, Record] = {}
        sheets: list[str | None] = []
        ours = {_name(each): each for each in (self._id, self._status, *self._columns)}
        for record in records_of(self._path, self._notes.append):
            sheets = sheets or [record.sheet]
            record = record._replace(values=_renamed(record.values, ours, self._columns))
            if record.sheet != sheets[0] and self._id not in record.values:  # such as the counts
                continue
            id = _plain(record.values.get(self._id))
            problem = record.problem or (not id and f"it has no {self._id}")
            if id in records and not problem:
                problem = f"row {records[id].number} has the same id"
            if problem:
                where = f"the corrections {self._path}, row {record.number}"
                raise InputError(f"{where}: {problem}; mend that")
            records[id] = record
        return records

    def _restore(self, ids: Iterable[str]) -> None:
        """A spreadsheet saves the id 007 as 7. It is put back if no other row can be meant."""
        given = {key_of(each): each for each in self._records}
        meant: defaultdict[str | Decimal, list[str]] = defaultdict(list)
        for id in ids:
            if (key := key_of(id)) in given:
                meant[key].append(id)
        for key, (id, *others) in meant.items():
            if not (others or id in self._records):
                self._records[id] = self._records.pop(given[key])


def typed(given: Any) -> str:
    """A cell without what a spreadsheet, or the export for one, adds."""
    if isinstance(given, float) and given.is_integer():
        given = int(given)
    return _GUARD.sub("", as_text(given))


def _plain(given: Any) -> str:
    text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], printable(typed(given)))
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _name(column: str) -> str:
    return _plain(column).lower()


def _renamed(
    values: Mapping[str, Any], ours: Mapping[str, str], columns: Sequence[str]
) -> dict[str, Any]:
    """A header may have a guard against formulas, or capitals of its own."""
    meant = {name: name if name in columns else ours.get(_name(name), name) for name in values}
    return {name if each in values else each: values[name] for name, each in meant.items()}


def _is_as_exported(given: Any, was: Any) -> bool:
    now, before = _plain(given), _plain(was)
    if cut := _CUT.search(now):
        return before.startswith(now[: cut.start()])
    return now == before
