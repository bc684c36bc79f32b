"""The outcome of a merge, as the journal keeps it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from merge import Citation, Removal, Statement

_CITATIONS = re.compile(r" ?(?<![A-Za-z0-9\]])(?:\[[0-9]+\])+")


@dataclass(frozen=True, slots=True)
class Section:
    """One section of a long answer, in Markdown. Its citations are numbered as in the whole."""

    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Changes:
    """The files that differ from those of the run named `since`, if there was one.

    `renamed` has the old and the new name of each text that has only moved.
    """

    since: str | None
    new: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    renamed: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class FinalAnswer:
    """`results` is how many trusted tasks it covers; `invented`, the citations removed from it.

    When the merge failed, `merged` is False and the text is those results, one after another.
    `removed` is what the checks took out of the merge's replies, or rewrote. It is `lacking` if the
    results did not hold all that was asked for.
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
    sections: tuple[Section, ...] = ()
    lacking: bool = False
    mark: str = ""  # equal for answers that were written from the same rows in the same way

    @property
    def uncited(self) -> str:
        """Its text for another run, in which these numbers would mean nothing."""
        return _CITATIONS.sub("", self.text) if self.citations else self.text
