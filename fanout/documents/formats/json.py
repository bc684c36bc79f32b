"""JSON, kept line for line, with escapes spelled out so that a model can read and quote them."""

from __future__ import annotations

import json
import re

from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extracted, whole
from fanout.documents.formats.text import without_data

# An escaped backslash is matched too, so that what follows it is not taken for an escape.
_ESCAPES = re.compile(r"\\\\|\\/|(?:\\u[0-9a-fA-F]{4})+")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def read(data: bytes, context: ReadContext) -> Extracted:
    return whole(*without_data(_ESCAPES.sub(_spell, decode(data))))


def _spell(match: re.Match[str]) -> str:
    if match[0] == "\\\\":
        return match[0]
    return _CONTROL.sub(" ", json.loads(f'"{match[0]}"'))
