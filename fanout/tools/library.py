"""The built-in tools: search and read over the run's documents, and nothing outside them."""

from __future__ import annotations

import contextlib
import difflib
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fanout.documents import split
from fanout.journal import Journal, texts
from fanout.records.documents import Document
from fanout.tools.context import ToolContext
from fanout.tools.definitions import Tool, tool
from fanout.tools.observations import Absent, Observation, ToolError, ToolResult
from merge import Gap, Source

_PASSAGE_TOKENS = 250
_HITS = 5
_MOST_WORDS = 64
_NONE = Absent("No passage has any of these words.")
_PAGE = 6000  # characters
# Scripts that put no spaces between words are indexed one character at a time.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff])")


class Library:
    """The documents of one run. Their index is built in a temporary file when first searched."""

    def __init__(self, journal: Path, limit: int) -> None:
        self._path = journal
        self._documents: dict[str, Document] = {}
        self._limit = limit
        self._lock = threading.Lock()
        self._open = contextlib.ExitStack()
        self._journal: Journal | None = None
        self._index: sqlite3.Connection | None = None
        self._closed = False

    def close(self) -> None:
        self._closed = True
        with self._lock:
            self._open.close()

    def tools(self) -> list[Tool]:
        @tool(effect="read", limit=self._limit, timeout=3600)
        def search(query: str, ctx: ToolContext[object]) -> Observation:
            """Find the passages of the documents that best match some keywords."""
            with self._lock:
                self._load(ctx.run)
                return self._search(query)

        @tool(effect="read", limit=self._limit + 200)
        def read(
            ctx: ToolContext[object], document: str, start: Annotated[int, Field(ge=0)] = 0
        ) -> ToolResult:
            """Read on in a document, by its name, from a character offset."""
            with self._lock:
                self._load(ctx.run)
                return self._read(document, start)

        return [search, read]

    def _load(self, name: str) -> None:
        if self._journal is None and not self._closed:
            self._journal = self._open.enter_context(Journal(self._path))
            documents = texts.documents_of(self._journal, self._journal.run(name)["id"])
            self._documents = {document.name: document for document in documents}

    def _search(self, query: str) -> Observation:
        words = list(dict.fromkeys(re.findall(r"[^\W_]+", _spaced(query).lower())))
        if not words:
            raise ToolError("The query has no words.", retryable=True)
        left_out = []
        if ignored := " ".join(words[_MOST_WORDS:]):
            why = f"a query is cut to {_MOST_WORDS} words"
            left_out.append(Gap(f"a search for: {ignored}", why))
        sources = self._best(words[:_MOST_WORDS])
        # Fewer whole passages quote better than more that are cut mid-sentence.
        while len(sources) > 1 and _size(sources) > self._limit:
            source = sources.pop()
            place = f"{source.address}, line {source.line}"
            left_out.append(Gap(place, "a search found it, but had no room to show it"))
        found = ToolResult(_listed(sources), sources=sources) if sources else _NONE
        return replace(Observation.of("search", found), left_out=tuple(left_out))

    def _best(self, words: Sequence[str]) -> list[Source]:
        # Quoted, each word is only ever a word to FTS5, and never an operator.
        match = " OR ".join(f'"{word}"' for word in words)
        hits = self._indexed().execute(
            "SELECT name, start, stop, line FROM passages JOIN"
            " (SELECT rowid AS hit, rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?)"
            " ON passages.rowid = hit ORDER BY rank, hit",
            (match, _HITS),
        )
        return [self._source(self._documents[name], *place) for name, *place in hits]

    def _read(self, name: str, start: int) -> ToolResult:
        document = self._documents.get(name)
        if document is None:
            near = difflib.get_close_matches(name, list(self._documents)[:5000], 5, 0)
            raise ToolError(f"There is no such document. The nearest are: {', '.join(near)}.")
        if start >= document.length:
            return Absent(f"The document ends at {document.length}.")
        end = min(start + min(_PAGE, self._limit), document.length)
        line = 1 + (self._text(document, 0, start).count("\n") if start else 0)
        source = self._source(document, start, end, line)
        return ToolResult(f"Characters {start} to {end} of {document.length}.", sources=[source])

    def _source(self, document: Document, start: int, end: int, line: int) -> Source:
        return Source(document.name, self._text(document, start, end), start, line, document.pages)

    def _text(self, document: Document, start: int, end: int) -> str:
        if self._closed:
            raise ToolError("The run has ended.")
        assert self._journal is not None
        return texts.get_text(self._journal, document.hash, start, end)

    def _indexed(self) -> sqlite3.Connection:
        if self._index is None:
            index = sqlite3.connect("", check_same_thread=False)
            self._open.callback(index.close)
            index.executescript(
                "CREATE TABLE passages (name, start, stop, line);"
                "CREATE VIRTUAL TABLE words USING fts5(name, text, content='', tokenize='porter');"
            )
            for number, (name, text, *place) in enumerate(self._passages(), 1):
                index.execute("INSERT INTO passages VALUES (?, ?, ?, ?)", (name, *place))
                index.execute(
                    "INSERT INTO words (rowid, name, text) VALUES (?, ?, ?)",
                    (number, _spaced(name), _spaced(text)),
                )
            index.commit()
            self._index = index
        return self._index

    def _passages(self) -> Iterator[tuple[str, str, int, int, int]]:
        seen = set()
        for document in self._documents.values():
            if document.hash not in seen:
                seen.add(document.hash)
                text, line = self._text(document, 0, document.length), 1
                for start, end in split(text, _PASSAGE_TOKENS):
                    yield document.name, text[start:end], start, end, line
                    line += text.count("\n", start, end)


def _listed(sources: Sequence[Source]) -> str:
    places = "; ".join(f"{source.address} at {source.offset}" for source in sources)
    return f"Passages, best first: {places}"


def _size(sources: Sequence[Source]) -> int:
    return len(_listed(sources)) + sum(len(source.text) for source in sources)


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \1 ", text)
