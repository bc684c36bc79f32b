"""The batch protocol, and the part of it that is the same at every provider."""

from __future__ import annotations

import abc
import re
import secrets
import zlib
from collections.abc import AsyncGenerator, Collection, Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from fanout.models import bodies, faults, quirks, reader
from fanout.models.batches.records import (
    Batch,
    BatchError,
    Incomplete,
    InDoubt,
    Line,
    NeverCreated,
    Submission,
)
from fanout.models.batches.service import Service
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Json, encode, parse
from fanout.records.messages import Failure, Fault, Reply, Request

_LINE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NAME_BYTES = 10
_NAMED = re.compile(rf"\A[0-9a-f]{{{2 * _NAME_BYTES}}}-")
# More than the name, the id and the envelope that go around a line's body.
_AROUND_A_LINE = 160
_MANY = 2000  # lines


class Batches(abc.ABC):
    """One provider's batches. Every async method runs on trio and can raise `BatchError`.

    All but `create` are safe to repeat. `limits` are the provider's on one batch. Its limit on an
    account's queued tokens is not known in advance, and shows as RATE_LIMITED. `grace` is the
    seconds within which a provider is taken to list a batch that it has accepted, and a
    large one is given longer.
    """

    grace = 30.0

    def __init__(self, endpoint: Endpoint) -> None:
        if endpoint.tier != "batch" or endpoint.dialect.batch_limits is None:
            raise ValueError(f"{endpoint.name} is not in the batch tier")
        self.limits = endpoint.dialect.batch_limits
        self._endpoint = endpoint
        self._service = Service(endpoint)
        self._quirks = endpoint.dialect.quirks

    def line(self, id: str, request: Request, after: Iterable[Failure] = ()) -> Line:
        """`id` has up to 40 letters, digits, `_` and `-`, and differs from the batch's others.

        The failures that it comes `after` may show what the host demands.
        """
        if not _LINE_ID.fullmatch(id):
            raise ValueError(f"{id!r} cannot name a line of a batch")
        shown = self._quirks.union(*(quirks.shown_by(each.message) for each in after))
        body = bodies.write(self._endpoint, request, shown)
        for live_only in ("stream", "stream_options", "service_tier"):
            body.pop(live_only, None)
        return Line(id, encode(body))

    def split(self, lines: Iterable[Line]) -> Iterator[list[Line]]:
        """The lines in order, in as few batches as `limits` allow. An oversized one goes alone."""
        group: list[Line] = []
        size = 0
        for line in lines:
            size += _size(line)
            if group and (len(group) == self.limits.lines or size > self.limits.size):
                yield group
                group, size = [], _size(line)
            group.append(line)
        if group:
            yield group

    async def prepare(self, lines: Sequence[Line]) -> Submission:
        """Do all that comes before creating, such as the upload. Nothing is run or billed.

        Lines past `limits` fail as TOO_LONG.
        """
        if not lines or len({line.id for line in lines}) < len(lines):
            raise ValueError("a batch needs lines, each with an id of its own")
        if len(lines) > self.limits.lines or sum(map(_size, lines)) > self.limits.size:
            most = f"{self.limits.lines:,} lines and {self.limits.size:,} bytes"
            raise BatchError(Failure(Fault.TOO_LONG, f"a batch can have at most {most}"))
        return await self._prepare(secrets.token_hex(_NAME_BYTES), lines)

    async def create(self, submission: Submission, lines: Sequence[Line]) -> Batch:
        """Start the batch, from the lines that were prepared, with exactly one request.

        After a `BatchError` whose failure is not `maybe_billed`, no batch exists. After any other
        end without a result, a cancellation or a crash included, call `find` before anything else.
        """
        if len(lines) != submission.lines:
            raise ValueError("these are not the lines that were prepared")
        return await self._create(submission, lines)

    async def find(
        self, submission: Submission, *, quiet_for: float, known: Collection[str] = ()
    ) -> Batch | NeverCreated | InDoubt:
        """Look for the batch of a `create` whose answer was lost.

        `quiet_for` is the seconds since that attempt was certainly over: since it raised, or since
        the process that made it was known to be dead. A request can be on its way for a while
        after that, so nothing is `NeverCreated` within `grace`. `known` are the ids of batches
        that are certainly others, such as the run's own: Anthropic's cannot be told apart until
        they end.

        No provider says how late a request can still take effect, so time alone proves nothing. A
        submission that is not listed is withdrawn, and looked for once more.
        """
        found = await self._search(submission, known)
        if not isinstance(found, NeverCreated):
            return found
        if quiet_for < self.grace * (1 + submission.lines / _MANY):
            return InDoubt("the batch is not listed, but may still be on its way", passing=True)
        if await self._withdraw(submission):
            return await self._search(submission, known)
        reason = "the request to create it got no clear answer, and the provider does not list it"
        return InDoubt(reason, passing=False)

    @abc.abstractmethod
    async def poll(self, id: str) -> Batch:
        """The batch as it is now. A batch that the provider does not know fails as FATAL."""

    async def cancel(self, id: str) -> Batch:
        """Ask for the batch to stop. It can take minutes to end, and what was run is billed.

        A batch that has already ended is returned as it is.
        """
        try:
            return await self._cancel(id)
        except BatchError as error:
            if error.failure.status in (400, 409, 422) and (batch := await self.poll(id)).ended:
                return batch
            raise

    async def results(self, batch: Batch) -> AsyncGenerator[tuple[str, Reply | Failure]]:
        """Each line's id and outcome, in any order, for a batch that has ended. Use `aclosing`.

        An outcome is judged as a live call's is, and has the tier "batch". A line that expired or
        was cancelled is NOT_RUN, and free. When this ends without raising, every billed line has
        been given, so one that was not given was not run. After a `BatchError`, start again: the
        same lines come again, with the same outcomes.

        Encode a line anew to submit it again: a TRANSIENT one may have taught this client what the
        host demands.
        """
        if not batch.ended:
            raise ValueError(f"the batch {batch.id} has not ended")
        unreadable = succeeded = 0
        for path in batch.files:
            async with aclosing(self._service.lines(path)) as lines:
                async for text in lines:
                    row = parse(text)
                    named = isinstance(row, dict) and isinstance(row.get("custom_id"), str)
                    got = self._outcome(row) if named else None
                    if got is None:
                        unreadable += 1
                        continue
                    succeeded += isinstance(got, Reply) or got.status == 200
                    yield _NAMED.sub("", row["custom_id"]), replace(got, tier="batch")
        if unreadable or succeeded < batch.succeeded:
            said = f"the results of the batch {batch.id} did not all arrive, or cannot all be read"
            raise Incomplete(Failure(Fault.TRANSIENT, said))

    @abc.abstractmethod
    async def discard(self, submission: Submission, batch: Batch | None) -> None:
        """Delete the prompts and results that the provider keeps, where it lets them be deleted.

        Call it only when every result is safely stored, or with no batch if none was created.
        """

    @abc.abstractmethod
    async def _prepare(self, name: str, lines: Sequence[Line]) -> Submission: ...

    @abc.abstractmethod
    async def _create(self, submission: Submission, lines: Sequence[Line]) -> Batch: ...

    @abc.abstractmethod
    async def _search(
        self, submission: Submission, known: Collection[str]
    ) -> Batch | NeverCreated | InDoubt: ...

    @abc.abstractmethod
    async def _withdraw(self, submission: Submission) -> bool:
        """Make sure that no request which is still on its way can create it. False if we cannot."""

    @abc.abstractmethod
    async def _cancel(self, id: str) -> Batch: ...

    @abc.abstractmethod
    def _outcome(self, row: Json) -> Reply | Failure | None:
        """None for a row that cannot be read."""

    def _judge(self, row: Json, status: int, body: Any, request_id: Any = None) -> Reply | Failure:
        headers = {"x-request-id": request_id} if isinstance(request_id, str) else {}
        head = faults.ReplyHead(status, headers, had_schema=self._endpoint.structured_output)
        got = reader.judge(self._endpoint, head, body, zlib.crc32(row["custom_id"].encode()))
        if isinstance(got, Failure) and status == 400 and (shown := quirks.shown_by(got.message)):
            self._quirks |= shown
            return replace(got, fault=Fault.TRANSIENT)
        return got


def custom_id(name: str, line: Line) -> bytes:
    return f"{name}-{line.id}".encode()


def not_run(why: str) -> Failure:
    return Failure(Fault.NOT_RUN, f"its batch {why} before the call was made")


def _size(line: Line) -> int:
    return len(line.body) + _AROUND_A_LINE
