"""Where a reader finds a quote in its own file."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from fanout.documents import label
from fanout.journal import Journal, rows, texts
from fanout.records.documents import Document
from merge import Citation, Quote


class Places:
    """A `cited` record is placed in its table, which its id may not name."""

    def __init__(self, journal: Journal, run: int, cited: Sequence[Citation] = ()) -> None:
        self._journal = journal
        sources = {each.quote.source for each in cited}
        self._tables = rows.files_of(journal, run, sources) if sources else {}
        self._document = functools.lru_cache(64)(functools.partial(texts.document, journal, run))
        self._has_records = rows.count(journal, run) > 0
        self._text = functools.lru_cache(2)(self._load)

    def of(self, quote: Quote) -> str:
        """A line is a place only in a file that a reader sees as lines."""
        document, place = self._document(quote.source), ""
        if document is None and self._has_records:
            place = f"row {quote.line}"
            if (table := self._tables.get(quote.source)) and f"{table}#" not in quote.source:
                place += f" of {table}"
        elif document is not None and (document.places or document.ocr):
            # A long sheet is placed by ranges of rows, which its text narrows to one.
            text = self._text(document) if _long(document) else None
            place = label(document.places, document.ocr, quote.start, quote.end, text)
        return place or (f"page {quote.page}" if quote.page else f"line {quote.line}")

    def _load(self, document: Document) -> str:
        return texts.get_text(self._journal, document.hash, 0, document.length)


def _long(document: Document) -> bool:
    return any("rows " in name for _, name in document.places)
