"""Which reader a table's file needs, and what to say when it has no records to give."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from fanout.documents.extracts import Unreadable, line
from fanout.documents.records import delimited, frames, objects
from fanout.documents.records.record import Note, Record
from fanout.records.errors import InputError

_DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (*_DELIMITED, *_JSON, *_WORKBOOKS, *_PARQUET)


def records_of(path: Path, note: Note) -> Iterator[Record]:
    """The file's records in order, read as they are asked for. InputError if it gives none.

    `note` is told of whatever was guessed or skipped, in lines that start with the file's name.
    Some of them come only after the last record.
    """
    try:
        records = _read(path, lambda text: note(f"{path.name}: {text}"))
        first = next(records, None)
        if first is None:
            raise Unreadable("it has no records; fill it, or leave it out")
        yield first
        yield from records
    except Unreadable as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path}: too large to read in memory; split the file") from None
    except Exception as error:  # parsers raise anything at all on a damaged file
        if isinstance(error, OSError) and error.filename:
            why = f"cannot be opened ({error.strerror}); check the path and its permissions"
        else:
            cause = line(str(error))[:120] or type(error).__name__
            why = f"damaged file ({cause}); save it again from its source"
        raise InputError(f"{path}: {why}") from error


def _read(path: Path, note: Note) -> Iterator[Record]:
    """What a file starts with outranks its name: exports are often misnamed."""
    with path.open("rb") as file:
        opening = file.read(8)
    suffix = path.suffix.lower()
    if opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from fanout.documents.records import workbooks

        return workbooks.read(path, note)
    if opening.startswith(b"PAR1\x15") or (opening and suffix in _PARQUET):
        return _parquet(path, note)
    if suffix in _JSON:
        return objects.read(path, note)
    return delimited.read(path, note)


def _parquet(path: Path, note: Note) -> Iterator[Record]:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise Unreadable("Parquet needs pyarrow; install the extra: fanout-llm[parquet]") from None
    with path.open("rb") as source, ParquetFile(source) as file:
        batches = file.iter_batches(frames.BATCH, use_threads=False)
        rows = frames.from_arrow(file.schema_arrow, batches, file.metadata.num_rows, note)
        for number, values in enumerate(rows, 1):
            yield Record(number, values)
