"""What a worker hands in: text, findings with their evidence, coverage and a typed value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from merge.coverage import Coverage

_NO_COVERAGE = Coverage()


@dataclass(frozen=True, slots=True)
class Source:
    """Text that quotes are checked against, and where it stands in the whole that it came from.

    `offset` and `line` are those of its first character. `pages` holds the offset, in the whole,
    at which each page starts.
    """

    address: str
    text: str
    offset: int = 0
    line: int = 1
    pages: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Quote:
    """Words found in a source: `whole[start:end] == text`, between `before` and `after`."""

    source: str
    text: str
    start: int
    end: int
    line: int
    page: int | None = None
    before: str = ""
    after: str = ""


@dataclass(frozen=True, slots=True)
class Finding:
    """A claim and its checked quotes. Its id, such as `f12.3`, is unique in a run."""

    id: str
    claim: str
    quotes: tuple[Quote, ...]


@dataclass(frozen=True, slots=True)
class FieldQuote:
    """The evidence for one column of a result's value, or of the `entry` in its list of them.

    With no `quote`, the words that were given are not in the source, and the value was taken out.
    """

    entry: int
    column: str
    quote: Quote | None


@dataclass(frozen=True, slots=True)
class Caveat:
    """What a worker looked for and found `absent`, or what stays `unknown`. It has no quote."""

    kind: Literal["absent", "unknown"]
    text: str

    def __str__(self) -> str:
        return f"{self.kind.upper()} (no quote): {self.text}"


@dataclass(frozen=True, slots=True)
class Removal:
    """Words of a reply that a check took out, and why."""

    text: str
    why: str


@dataclass(frozen=True, slots=True)
class Result:
    """One worker's output.

    `nothing` means that the ground was checked and held nothing relevant. `dropped` counts findings
    whose quotes were not in their source. `provenance` says where tools got their data.
    `removed` holds all that the checks took out of the replies, and reaches no model. An
    `unbacked` worker could have looked things up, and answered with nothing to go on.
    """

    text: str = ""
    findings: tuple[Finding, ...] = ()
    coverage: Coverage = _NO_COVERAGE
    value: Any = None
    nothing: bool = False
    dropped: int = 0
    provenance: tuple[str, ...] = ()
    caveats: tuple[Caveat, ...] = ()
    removed: tuple[Removal, ...] = ()
    unbacked: bool = False
    field_quotes: tuple[FieldQuote, ...] = ()

    @property
    def empty(self) -> bool:
        said = self.text.strip() or self.findings or self.caveats or self.nothing
        return not (said or self.value is not None)
