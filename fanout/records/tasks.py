"""A run's view of one task: where its text is, and how far it has got."""

from __future__ import annotations

from dataclasses import dataclass, replace

from fanout.records.documents import Part
from fanout.records.plan import Task
from merge import Reason

TRUSTED = "trusted"
WORK = "work"
"""The name of the stage that does a run's first tasks."""


@dataclass(slots=True, eq=False)
class TaskState:
    """One task of one run.

    `same_as` names the task that reads an identical text, whose verdict this one takes. `share` is
    None until the attempt starts. `verdict` is None, TRUSTED or a reason. `tokens` and `bytes` are
    the size of a trusted result in a merge's prompt. `model` made the attempt. `least` is a share
    that it is known to need. It is `escalated` if this attempt is the stronger model's, or was
    refused one; until that attempt starts, it keeps how it stood `before`.

    A pipeline's task is of the `row` with this rank, and its `key` stands for all that it asks. If
    its calls were booked to a `pack`, `cost` is its part of them.
    """

    position: int
    task: Task
    source: str | None = None
    part: Part | None = None
    stage: str = WORK
    same_as: str | None = None
    attempt: int = 1
    share: int | None = None
    verdict: str | None = None
    note: str | None = None
    tokens: int = 0
    bytes: int = 0
    model: str | None = None
    row: int | None = None
    key: int | None = None
    pack: str | None = None
    cost: int = 0
    escalated: bool = False
    least: int = 0
    before: TaskState | None = None

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def finding_prefix(self) -> str:
        return f"f{self.position + 1}"

    @property
    def waits_for(self) -> tuple[str, ...]:
        return tuple(self.task.depends_on) if self.same_as is None else (self.same_as,)

    @property
    def under_way(self) -> bool:
        """Whether its attempt has begun, and has a share to go on with."""
        return self.share is not None and not self.least

    def start(self, share: int, model: str, booked_to: str) -> None:
        """An attempt that was under way keeps its share."""
        self.share, self.model = self.share if self.under_way else share, model
        self.before = None
        self.pack = None if booked_to == self.id else booked_to

    def credit(self, model: str | None) -> None:
        """A fallback may have written the reply."""
        self.model = model or self.model

    def charge(self, amount: int) -> None:
        self.cost += amount

    def end(self, verdict: str | None, note: str | None) -> None:
        self.verdict, self.note = verdict, note

    def trust(self, tokens: int, bytes: int) -> None:
        self.verdict, self.note, self.tokens, self.bytes = TRUSTED, None, tokens, bytes

    def follow(self, original: TaskState) -> None:
        self.end(original.verdict, f"same text as {original.id}")
        self.model = original.model

    def reopen(self) -> None:
        """An attempt that has begun goes on, on a new share. A pack's rows are packed anew."""
        if self.pack is not None and self.share is not None:
            self.retry()
        self.verdict = self.note = None
        self.least = self.least if self.share is None else max(self.share, 1)

    def retry(self) -> None:
        """Begin a new attempt. One that ran out of money gets twice as much."""
        if self.verdict == Reason.OVER_BUDGET and self.pack is None:
            self.least = 2 * (self.share or 0)
        self.attempt += 1
        self.verdict = self.note = self.share = None
        self.escalated = False

    def escalate(self) -> None:
        before = replace(self)
        self.retry()
        self.escalated, self.least, self.before = True, 0, before

    def stand(self) -> None:
        """An escalation that never started leaves the verdict that there was."""
        was = self.before
        assert was is not None
        self.attempt, self.share, self.before = was.attempt, was.share, None
        self.end(was.verdict, was.note)
