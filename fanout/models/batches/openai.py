"""Batches in OpenAI's shape, which Azure and Groq have too: a file of lines, and a job on it."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field

from fanout.models import faults
from fanout.models.batches.client import Batches, custom_id, not_run
from fanout.models.batches.records import Batch, BatchError, InDoubt, Line, NeverCreated, Submission
from fanout.models.bodies import PATHS
from fanout.models.exchange import Json
from fanout.records.messages import Failure, Fault, Reply
from fanout.records.text import line as one_line

_ENDED = ("completed", "failed", "expired", "cancelled")
_NOT_RUN = {"batch_expired": "expired", "batch_cancelled": "was cancelled"}
_SERVERS_FAULT = re.compile(r"timeout|server|internal|unavailable")
_MOST_PAGES = 1000
# The provider's own machines may differ by this many seconds.
_SKEW = 300


class _File(BaseModel):
    id: str = Field(min_length=1)
    created_at: float = 0


class _Counts(BaseModel):
    completed: int = 0
    failed: int = 0


class _Errors(BaseModel):
    data: list[Any] | None = None


class _Job(BaseModel):
    id: str = Field(min_length=1)
    status: str
    created_at: float
    input_file_id: str | None = None
    metadata: Json | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None
    request_counts: _Counts | None = None
    errors: _Errors | None = None


class _Paging(BaseModel):
    next_cursor: str | None = None


class _Page(BaseModel):
    data: list[_Job]
    has_more: bool = False
    paging: _Paging | None = None  # Groq's


class OpenAIBatches(Batches):
    async def poll(self, id: str) -> Batch:
        return self._batch(await self._service.ask(_Job, "GET", _path("batches", id)))

    async def discard(self, submission: Submission, batch: Batch | None) -> None:
        for path in (_path("files", submission.anchor), *(batch.files if batch else ())):
            await self._service.delete(path.removesuffix("/content"))

    async def _prepare(self, name: str, lines: Sequence[Line]) -> Submission:
        form = b'{"custom_id":"%b","method":"POST","url":"%b","body":%b}\n'
        url = self._url.encode()
        content = b"".join(form % (custom_id(name, line), url, line.body) for line in lines)
        files = {"file": (f"fanout-{name}.jsonl", content, "application/jsonl")}
        file = await self._service.ask(
            _File, "POST", "/files", data={"purpose": "batch"}, files=files
        )
        return Submission(name, len(lines), file.id, file.created_at)

    async def _create(self, submission: Submission, lines: Sequence[Line]) -> Batch:
        asked = {
            "input_file_id": submission.anchor,
            "endpoint": self._url,
            "completion_window": "24h",
            "metadata": {"fanout": submission.name},
        }
        job = await self._service.ask(_Job, "POST", "/batches", creates=True, json=asked)
        return self._batch(job)

    async def _search(
        self, submission: Submission, known: Collection[str]
    ) -> Batch | NeverCreated | InDoubt:
        query = {"limit": "100"}
        for _ in range(_MOST_PAGES):
            page = await self._service.ask(_Page, "GET", "/batches", query=query)
            for job in page.data:
                named = (job.metadata or {}).get("fanout") == submission.name
                if named or job.input_file_id == submission.anchor:
                    return self._batch(job)
            cursor = page.paging and page.paging.next_cursor
            if not (page.has_more or cursor) or _reaches_back(page, submission.since - _SKEW):
                return NeverCreated()
            if not (cursor or page.data):
                break
            query = {"cursor": cursor} if cursor else {"limit": "100", "after": page.data[-1].id}
        return InDoubt("the provider's list of batches could not be read to its end", passing=False)

    async def _withdraw(self, submission: Submission) -> bool:
        """A file that is not there may be another project's, whose batches this key cannot list."""
        try:
            return await self._service.delete(_path("files", submission.anchor))
        except BatchError as error:
            if error.failure.fault in (Fault.FATAL, Fault.REJECTED):
                return False
            raise

    async def _cancel(self, id: str) -> Batch:
        return self._batch(await self._service.ask(_Job, "POST", _path("batches", id) + "/cancel"))

    def _outcome(self, row: Json) -> Reply | Failure | None:
        match row:
            case {"error": {"code": str(code)}} if code in _NOT_RUN:
                return not_run(_NOT_RUN[code])
            case {"response": {"status_code": int(status)} as response}:
                body = response.get("body") or {"error": row.get("error")}
                return self._judge(row, status, body, response.get("request_id"))
            case {"error": dict(error)}:
                status = 500 if _SERVERS_FAULT.search(str(error.get("code"))) else 400
                return self._judge(row, status, {"error": error})
        return None

    @property
    def _url(self) -> str:
        return f"/v1{PATHS[self._endpoint.api]}"

    def _batch(self, job: _Job) -> Batch:
        counts, failure = job.request_counts or _Counts(), None
        if job.status == "failed":
            errors = job.errors.data if job.errors else None
            failure = self._service.refusal(faults.ReplyHead(400), errors or "the batch failed")
        ids = filter(None, (job.output_file_id, job.error_file_id))
        files = tuple(_path("files", id) + "/content" for id in ids)
        state, ended = one_line(job.status), job.status in _ENDED
        done, cancelled = (counts.completed, counts.failed), job.status.startswith("cancel")
        return Batch(job.id, state, ended, *done, failure, files, cancelled)


def _reaches_back(page: _Page, since: float) -> bool:
    """Whether the list is past that time, going from new to old. Not all are sorted so."""
    times = [job.created_at for job in page.data]
    falling = len(set(times)) > 1 and all(one >= other for one, other in pairwise(times))
    return falling and times[-1] < since


def _path(kind: str, id: str) -> str:
    return f"/{kind}/{quote(id, safe='')}"
