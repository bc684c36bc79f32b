"""The outcome of a merge, as the journal keeps it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from merge import Citation, Removal, Statement


@dataclass(frozen=True, slots=True)
class Answer:
    """`results` is how many trusted tasks it covers; `invented`, the citations removed from it.

    When the merge failed, `merged` is False and the text is those results, one after another.
    `removed` is what the checks took out of the merge's replies, or rewrote.
    """

    text: str
    results: int
    merged: bool = True
    value: Any = None
    citations: tuple[Citation, ...] = ()
    claims: tuple[Statement, ...] = ()
    invented: int = 0
    removed: tuple[Removal, ...] = ()
    warnings: tuple[str, ...] = ()
