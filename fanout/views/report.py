"""The report: a run's answer, what it leaves out, and its bill. Amounts are exact decimals."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from decimal import Decimal
from types import GeneratorType
from typing import Any, Generic, Literal, TextIO

from typing_extensions import TypeVar

from fanout.records.answers import Changes, Section
from fanout.records.approvals import Pending
from fanout.records.errors import Limit
from fanout.records.events import Status as Status
from fanout.records.stages import Correction
from fanout.rows.counts import Counts
from fanout.views.spool import Spool
from merge import Coverage, Reason, Statement

T = TypeVar("T", default=Any)

_LISTS = (list, tuple, Spool, GeneratorType)
_INDENTED = json.JSONEncoder(indent=2)


@dataclass(frozen=True, slots=True)
class TaskReport:
    """A task that is neither `trusted` nor has a `reason` is not finished.

    `cost` counts all of its attempts. `share` is None in a run with no cap. `dropped` counts
    findings whose quotes were not in the source. `model` made its last attempt.
    """

    id: str
    source: str | None
    trusted: bool
    reason: Reason | None
    note: str | None
    share: Decimal | None
    cost: Decimal
    output: str | None
    attempts: int
    dropped: int
    reused_from: str | None
    model: str | None = None


@dataclass(frozen=True, slots=True)
class CaveatReport:
    """What a trusted worker found `absent`, or what stays `unknown`. No quote stands behind it."""

    task: str
    kind: Literal["absent", "unknown"]
    text: str
    evidence: Literal["unquoted"] = "unquoted"


@dataclass(frozen=True, slots=True)
class Dropped:
    """Words that a check took out of a reply, or rewrote. The merge's have no `task`."""

    task: str | None
    text: str
    why: str


@dataclass(frozen=True, slots=True)
class CitationReport:
    """What `[number]` in the answer stands for. Offsets count characters of the extracted text.

    `place` is where a reader of the file finds it, such as "clause 4.2" or "page 3, read by OCR".
    """

    number: int
    source: str
    quote: str
    start: int
    end: int
    line: int
    page: int | None
    finding: str
    place: str = ""


@dataclass(frozen=True, slots=True)
class Bill:
    """`total` is `work` plus `coordination`, and includes `uncertain`.

    `cache_saved` is what reading `cached_tokens` took off it, less the surcharge on writes.
    """

    unit: str
    budget: Decimal | None
    total: Decimal
    work: Decimal
    coordination: Decimal
    uncertain: Decimal
    overrun: Decimal
    wasted: Decimal
    by_role: dict[str, Decimal]
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cache_saved: Decimal = Decimal(0)


@dataclass(frozen=True, slots=True)
class BatchReport:
    """`batch` is our name for it and `id` the provider's. `held` is neither spent nor free yet.

    `said` is the provider's last word on it, or what went wrong.
    """

    batch: str
    id: str | None
    state: str
    said: str
    calls: int
    done: int
    held: Decimal


@dataclass(frozen=True, slots=True)
class Finish:
    """The arguments of the resume that would finish a run. The amount is enough at the worst.

    `limits` are the model's settings that were run into, and must be corrected too. `account` is
    the one whose budget was met, and must be raised or renew first.
    """

    add_budget: Decimal | None
    retry_excluded: bool
    limits: tuple[Limit, ...] = ()
    account: str | None = None


@dataclass(frozen=True, slots=True)
class NextStep:
    """Something to do about a run. Its `commands` are choices: run one, in any shell.

    With none, the `text` says what only a person can do. `call` is the pending call to decide.
    """

    kind: Literal["decide", "check", "raise", "resume", "rerun", "wait"]
    text: str
    commands: tuple[str, ...] = ()
    call: str | None = None


@dataclass(frozen=True, slots=True)
class StageReport:
    """What became of the rows that came to a pipeline's stage. Filtered rows are not missing."""

    name: str
    rows_in: int
    rows_out: int
    filtered: int
    excluded: int
    not_checked: int
    cost: Decimal


@dataclass(frozen=True, slots=True)
class Projection:
    """What all `of` the documents would cost, going by a sample of `documents`."""

    documents: int
    of: int
    cost: Decimal


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Report(Generic[T]):
    """`unmerged` means that some trusted results were not merged into the answer; `error` says why.

    `value` is the answer as the run's `output_type`. `claims` are the answer's cited statements,
    each with the number of files behind it. `state` is the shared state, as JSON data. A long
    answer has `sections`, and a digest has `changes`. `tasks`, `caveats` and `dropped` are lists,
    or in a large report sequences that load their items as they are read.
    """

    run: str
    status: Status
    goal: str
    model: str
    answer: str | None
    value: T | None
    unmerged: bool
    error: str | None
    tasks: Sequence[TaskReport]
    excluded: list[str]
    coverage: Coverage
    provenance: list[str]
    citations: list[CitationReport]
    claims: list[Statement]
    dropped_findings: int
    invented_citations: int
    cost: Bill
    coordination_share: float
    wasted_share: float
    pending: list[Pending]
    state: Any
    warnings: list[str]
    finish: Finish | None
    projection: Projection | None
    batches: list[BatchReport] = field(default_factory=list)
    caveats: Sequence[CaveatReport] = field(default_factory=list)
    dropped: Sequence[Dropped] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    changes: Changes | None = None
    corrections: list[Correction] = field(default_factory=list)
    next_steps: list[NextStep] = field(default_factory=list)
    stages: list[StageReport] = field(default_factory=list)
    counts: list[Counts] = field(default_factory=list)
    codebooks: dict[str, dict[str, str]] = field(default_factory=dict)
    _rows: Callable[[], list[dict[str, Any]]] = field(default=list, compare=False)

    def rows(self) -> list[dict[str, Any]]:
        """Every file or record, in the input's order, as the journal has it now."""
        return self._rows()

    def __repr__(self) -> str:
        """Short, since a notebook prints it and there may be 100,000 tasks."""
        return (
            f"Report(run={self.run!r}, status={self.status!r}, tasks={len(self.tasks)}, "
            f"excluded={len(self.excluded)}, cost={self.cost.total:f} {self.cost.unit})"
        )

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`, with amounts as exact strings."""
        data: dict[str, Any] = _plain(self._parts())
        return data

    def write_json(self, file: TextIO) -> None:
        """Write `to_json` as indented text, without ever holding all of it."""
        file.writelines(_pieces(self._parts(), "\n"))
        file.write("\n")

    def _parts(self) -> dict[str, Any]:
        checked = ({"what": what} for what in self.coverage.checked)
        return _public(self) | {"coverage": _public(self.coverage) | {"checked": checked}}


def _public(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record) if each.name[0] != "_"}


def _pieces(value: Any, margin: str) -> Iterator[str]:
    """The text of `json.dumps(..., indent=2)`, with each item of a list as a piece of its own."""
    inside, written = f"{margin}  ", False
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield f"{',' if written else '{'}{inside}{json.dumps(str(key))}: "
            yield from _pieces(item, inside)
            written = True
        yield f"{margin}}}"
    elif isinstance(value, _LISTS):
        for item in value:
            yield f"{',' if written else '['}{inside}{_text(item, inside)}"
            written = True
        yield f"{margin}]" if written else "[]"
    else:
        yield _text(value, margin)


def _text(value: Any, margin: str) -> str:
    return _INDENTED.encode(_plain(value)).replace("\n", margin)


def _plain(value: Any) -> Any:
    if isinstance(value, Reason):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, _LISTS):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if is_dataclass(value):
        return _plain(_public(value))
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value)
