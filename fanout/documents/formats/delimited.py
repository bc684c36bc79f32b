"""CSV and its kin: kept as they are, with the delimiter noted so that rows can be kept whole."""

from __future__ import annotations

from dataclasses import replace

from fanout.documents.context import Context
from fanout.documents.extracts import Extract
from fanout.documents.formats import text
from fanout.documents.tables import sniff


def read(data: bytes, context: Context) -> Extract:
    found = text.read(data, context)
    return replace(found, delimiter=found.delimiter or sniff(found.text, declared=True))
