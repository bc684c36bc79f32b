"""CSV and its kin: kept as they are, with the delimiter noted so that rows can be kept whole."""

from __future__ import annotations

import csv
import io
from dataclasses import replace

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Builder, Extracted
from fanout.documents.formats import text
from fanout.documents.markup.blocks import row
from fanout.documents.tables import sniff


def read(data: bytes, context: ReadContext) -> Extracted:
    found = text.read(data, context)
    return replace(found, delimiter=found.delimiter or sniff(found.text, declared=True))


def piped(found: Extracted) -> Extracted:
    """With its rows written as in other formats, so that they are known within a longer text."""
    if not found.delimiter:
        return found
    built = Builder()
    built.gaps += found.gaps
    try:
        for number, cells in enumerate(
            csv.reader(io.StringIO(found.text), delimiter=found.delimiter), 1
        ):
            built.add(row(cells), f"row {number}", tight=True)
    except csv.Error:
        return found
    return built.extract()
