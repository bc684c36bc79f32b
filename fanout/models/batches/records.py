"""What the batch client takes and gives. `Submission` and `Batch` can be stored as JSON."""

from __future__ import annotations

from dataclasses import dataclass, field

from fanout.records.errors import FanoutError
from fanout.records.messages import Failure


@dataclass(frozen=True, slots=True)
class Line:
    """One call, encoded. `id` is the caller's name for it, and comes back with its result."""

    id: str
    body: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Submission:
    """All that is needed to recognise a batch whose id was never learned. It holds no secret.

    `name` is random, and goes before the id of each line. `anchor` and `since` are something that
    the provider made before the batch, and when by its own clock: the uploaded file, or the newest
    of the account's other batches.
    """

    name: str
    lines: int
    anchor: str
    since: float


@dataclass(frozen=True, slots=True)
class Batch:
    """A batch as the provider last described it.

    `state` is the provider's own word, to show. Once it has `ended`, nothing more is run or billed.
    `succeeded` and `failed` count lines; Anthropic gives none until the end. `failure` is why the
    provider turned the whole batch down: RATE_LIMITED if the account's queue is full, so that a
    later or a smaller batch may pass. `files` is where the results are. It is `cancelled` from
    when that was asked for.
    """

    id: str
    state: str
    ended: bool
    succeeded: int = 0
    failed: int = 0
    failure: Failure | None = None
    files: tuple[str, ...] = ()
    cancelled: bool = False


@dataclass(frozen=True, slots=True)
class NeverCreated:
    """The submission never became a batch, and no longer can. Its lines may be prepared again."""


@dataclass(frozen=True, slots=True)
class InDoubt:
    """It cannot be told whether the submission became a batch. Keep its holds, and do not create.

    If the doubt is `passing`, a later `find` will settle it. Otherwise only a person can.
    `candidates` are the ids of batches that may be this one.
    """

    reason: str
    passing: bool
    candidates: tuple[str, ...] = ()


class BatchError(FanoutError):
    """A request about a batch failed. `failure.fault` says whether it is worth another try.

    `failure.maybe_billed` is true only from `create`, and means that the batch may exist.
    """

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Incomplete(BatchError):
    """The results arrived, but some are missing or cannot be read."""
