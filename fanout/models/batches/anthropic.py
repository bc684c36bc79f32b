"""Anthropic's batches. They carry no name of ours, so only their results say whose they are."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import aclosing
from urllib.parse import quote

from pydantic import AwareDatetime, BaseModel, Field

from fanout.models.batches.client import Batches, custom_id, not_run
from fanout.models.batches.records import Batch, BatchError, InDoubt, Line, NeverCreated, Submission
from fanout.models.exchange import Json, parse
from fanout.records.messages import Failure, Reply
from fanout.records.text import line as one_line

_BATCHES = "/messages/batches"
_NOT_RUN = {"expired": "expired", "canceled": "was cancelled"}
# A line's error has no status, only the type that goes with one.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}
_MOST_PAGES = 1000


class _Counts(BaseModel):
    processing: int
    succeeded: int
    errored: int
    canceled: int
    expired: int


class _Job(BaseModel):
    id: str = Field(min_length=1)
    processing_status: str
    created_at: AwareDatetime
    request_counts: _Counts

    @property
    def lines(self) -> int:
        return sum(count for _, count in self.request_counts)

    @property
    def batch(self) -> Batch:
        counts, state = self.request_counts, one_line(self.processing_status)
        ended, failed = state == "ended", counts.errored + counts.canceled + counts.expired
        # Not its `results_url`: the key goes only to the address that the user gave.
        files = (f"{_path(self.id)}/results",) if ended else ()
        cancelled = state == "canceling" or counts.canceled > 0
        return Batch(self.id, state, ended, counts.succeeded, failed, None, files, cancelled)


class _Page(BaseModel):
    data: list[_Job]
    has_more: bool


class AnthropicBatches(Batches):
    async def poll(self, id: str) -> Batch:
        return (await self._service.ask(_Job, "GET", _path(id))).batch

    async def discard(self, submission: Submission, batch: Batch | None) -> None:
        if batch is not None:
            await self._service.delete(_path(batch.id))

    async def _prepare(self, name: str, lines: Sequence[Line]) -> Submission:
        page = await self._service.ask(_Page, "GET", _BATCHES, query={"limit": "1"})
        if not page.data:
            return Submission(name, len(lines), "", 0)
        return Submission(name, len(lines), page.data[0].id, page.data[0].created_at.timestamp())

    async def _create(self, submission: Submission, lines: Sequence[Line]) -> Batch:
        form = b'{"custom_id":"%b","params":%b}'
        requests = b",".join(form % (custom_id(submission.name, line), line.body) for line in lines)
        job = await self._service.ask(
            _Job,
            "POST",
            _BATCHES,
            creates=True,
            content=b'{"requests":[%b]}' % requests,
            headers={"Content-Type": "application/json"},
        )
        return job.batch

    async def _search(
        self, submission: Submission, known: Collection[str]
    ) -> Batch | NeverCreated | InDoubt:
        newer = await self._newer(submission)
        if newer is None:
            reason = "the provider's list of batches could not be read to its end"
            return InDoubt(reason, passing=False)
        running, unreadable = [], []
        for job in newer:
            if job.lines != submission.lines or job.id in known:
                continue
            if not job.batch.ended:
                running.append(job.id)
            elif (name := await self._name_of(job.batch)) is None:
                unreadable.append(job.id)
            elif name == submission.name:
                return job.batch
        if running:
            reason = "a batch of the same size is running, and shows whose it is only when it ends"
            return InDoubt(reason, passing=True, candidates=(*running, *unreadable))
        if unreadable:
            reason = "a batch of the same size has ended, and its results are gone"
            return InDoubt(reason, passing=False, candidates=tuple(unreadable))
        return NeverCreated()

    async def _newer(self, submission: Submission) -> list[_Job] | None:
        """The batches made since it was prepared, which are listed first."""
        newer: list[_Job] = []
        query = {"limit": "100"}
        for _ in range(_MOST_PAGES):
            page = await self._service.ask(_Page, "GET", _BATCHES, query=query)
            for job in page.data:
                if job.id == submission.anchor or job.created_at.timestamp() < submission.since:
                    return newer
                newer.append(job)
            if not page.has_more:
                return newer
            if not page.data:
                break
            query = {"limit": "100", "after_id": page.data[-1].id}
        return None

    async def _name_of(self, batch: Batch) -> str | None:
        """What comes before the id of its lines, or None if that can no longer be read."""
        try:
            async with aclosing(self._service.lines(batch.files[0])) as lines:
                match parse(await anext(lines, b"")):
                    case {"custom_id": str(id)}:
                        return id.partition("-")[0]
        except BatchError as error:
            if error.failure.status not in (400, 404, 410):
                raise
        return None

    async def _withdraw(self, submission: Submission) -> bool:
        """The request has all of its lines with it."""
        return False

    async def _cancel(self, id: str) -> Batch:
        return (await self._service.ask(_Job, "POST", f"{_path(id)}/cancel")).batch

    def _outcome(self, row: Json) -> Reply | Failure | None:
        match row.get("result"):
            case {"type": "succeeded", "message": message}:
                return self._judge(row, 200, message)
            case {"type": "errored", "error": {"error": {"type": str(kind)}} as body}:
                return self._judge(row, _STATUSES.get(kind, 500), body)
            case {"type": "errored", "error": body}:
                return self._judge(row, 500, body)
            case {"type": str(kind)} if kind in _NOT_RUN:
                return not_run(_NOT_RUN[kind])
        return None


def _path(id: str) -> str:
    return f"{_BATCHES}/{quote(id, safe='')}"
