"""Extracted text: stored once, by hash, and loaded only when it is needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from fanout.journal import codec
from fanout.journal.journal import Journal
from fanout.journal.writer import Write, Writer
from fanout.records.documents import Document
from fanout.records.errors import JournalError

_BLOCK = 2**16  # characters; part of the format
_PUT_TEXT = Write(0, "INSERT OR IGNORE INTO texts VALUES {rows}")
_PUT_FILE = Write(0, "INSERT OR REPLACE INTO files VALUES {rows}")


def put_text(writer: Writer, hash: str, text: str) -> None:
    for block, start in enumerate(range(0, len(text), _BLOCK)):
        writer.write(_PUT_TEXT, hash, block, text[start : start + _BLOCK])


def get_text(journal: Journal, hash: str, start: int, end: int) -> str:
    first, last = start // _BLOCK, (end - 1) // _BLOCK
    sql = "SELECT text FROM texts WHERE hash = ? AND block BETWEEN ? AND ? ORDER BY block"
    blocks = journal.rows(sql, hash, first, last)
    skipped = first * _BLOCK
    text = "".join([block for (block,) in blocks])[start - skipped : end - skipped]
    if len(text) != end - start:
        raise JournalError(
            f"the journal {journal.path} has lost a document's text; start a new run"
        )
    return text


def put_file(writer: Writer, digest: str, documents: Sequence[Document]) -> None:
    """Remember what a file held. The documents' names are suffixes to the file's own."""
    writer.write(_PUT_FILE, digest, f"[{','.join(map(codec.dump, documents))}]")


def has_file(journal: Journal, digest: str) -> bool:
    return journal.row("SELECT 1 FROM files WHERE digest = ?", digest) is not None


def get_file(journal: Journal, digest: str) -> list[Document] | None:
    row = journal.row("SELECT documents FROM files WHERE digest = ?", digest)
    return None if row is None else codec.load(list[Document], row[0])


def documents_of(journal: Journal, run: int) -> Iterator[Document]:
    for (document,) in journal.rows("SELECT document FROM documents WHERE run = ?", run):
        yield codec.load(Document, document)


def has_documents(journal: Journal, run: int) -> bool:
    return journal.row("SELECT 1 FROM documents WHERE run = ? LIMIT 1", run) is not None


def document(journal: Journal, run: int, name: str) -> Document | None:
    row = journal.row("SELECT document FROM documents WHERE run = ? AND name = ?", run, name)
    return None if row is None else codec.load(Document, row[0])
