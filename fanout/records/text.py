"""Text on its way somewhere: into the journal, into a hash, onto a terminal."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

# Control characters drive terminals, and direction marks reorder what a person is shown.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(text: str) -> str:
    """The text without lone surrogates, which neither JSON nor SQLite can hold."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def digest(*parts: str) -> str:
    """A 128-bit name for this exact sequence of texts."""
    framed = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.sha256(framed.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def printable(text: str) -> str:
    """The text with everything that a terminal would obey written out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str) -> str:
    """Printable, and on one line, so that a name cannot pose as another row of a list."""
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def clip(text: str, limit: int) -> str:
    """At most `limit` characters of the text, and a note if there were more."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[cut: {len(text) - limit:,} of {len(text):,} characters not shown]"


def even_limits(lengths: Sequence[int], limit: int) -> list[int]:
    """Divide a limit evenly, passing on what the shorter texts do not use."""
    limits = [0] * len(lengths)
    for served, index in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        limits[index] = min(lengths[index], limit // (len(lengths) - served))
        limit -= limits[index]
    return limits


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
