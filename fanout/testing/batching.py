"""The batch APIs of OpenAI and of Anthropic: their routes, and how each describes a batch."""

from __future__ import annotations

import email.parser
import email.policy
import itertools
import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal, NamedTuple

from fanout.testing import chat, messages, responses
from fanout.testing.batches import Batch, Line, Result
from fanout.testing.calls import Call, Json
from fanout.testing.replies import error_body
from fanout.testing.server import Exchange

OperationName = Literal["upload", "create", "poll", "list", "results", "cancel", "delete"]
Read = Callable[[int, Json, dict[str, str]], Call]

_READERS = {"/v1/chat/completions": chat.read, "/v1/responses": responses.read}
_DAY = 24 * 60 * 60


class Operation(NamedTuple):
    """`do` raises LookupError for what does not exist, and ValueError for what is refused."""

    name: OperationName
    do: Callable[[], object]


class Store:
    """Every batch that was created, and how often each prompt was in one."""

    def __init__(self, run: Callable[[Call], Awaitable[Result]]) -> None:
        self.batches: list[Batch] = []
        self.submitted = Counter[str]()
        self._run = run

    def add(
        self, prefix: str, read: Read, asked: list[tuple[str, Json]], exchange: Exchange
    ) -> Batch:
        if not asked or len(dict(asked)) < len(asked):
            raise ValueError("a batch needs requests, each with a custom_id of its own")
        lines = [_line(id, read, body, exchange) for id, body in asked]
        self.batches.append(Batch(f"{prefix}_{len(self.batches) + 1}", lines, self._run))
        self.submitted.update(call.prompt for call in self.batches[-1].calls)
        return self.batches[-1]


class OpenAIShape:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._files: dict[str, Callable[[], bytes]] = {}
        self._jobs: dict[str, tuple[Batch, Json]] = {}
        self._numbers = itertools.count(1)

    def route(self, exchange: Exchange) -> Operation | None:
        match exchange.method, exchange.path.split("/"):
            case "POST", [*_, "files"]:
                return Operation("upload", partial(self._upload, exchange))
            case "GET", [*_, "files", id, "content"]:
                return Operation("results", lambda: self._files[id]())
            case "DELETE", [*_, "files", id]:
                return Operation("delete", partial(self._delete, id))
            case "POST", [*_, "batches"]:
                return Operation("create", partial(self._create, exchange))
            case "GET", [*_, "batches"]:
                return Operation(
                    "list", lambda: _page(self._jobs, exchange, "after", self._describe)
                )
            case "GET", [*_, "batches", id]:
                return Operation("poll", partial(self._describe, id))
            case "POST", [*_, "batches", id, "cancel"]:
                return Operation("cancel", partial(self._cancel, id))
        return None

    def _upload(self, exchange: Exchange) -> Json:
        head = f"Content-Type: {exchange.headers.get('content-type')}\r\n\r\n".encode()
        form = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + exchange.body)
        parts: dict[Any, Any] = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in form.iter_parts()
        }
        if parts.get("purpose") != b"batch" or "file" not in parts:
            raise ValueError("give a file whose purpose is batch")
        id, content = f"file-{next(self._numbers)}", parts["file"]
        self._files[id] = lambda: content
        about = {"filename": f"{id}.jsonl", "bytes": len(content), "created_at": int(time.time())}
        return {"id": id, "object": "file", "purpose": "batch", "status": "processed", **about}

    def _delete(self, id: str) -> Json:
        del self._files[id]
        return {"id": id, "object": "file", "deleted": True}

    def _create(self, exchange: Exchange) -> Json:
        asked = json.loads(exchange.body)
        rows = [json.loads(row) for row in self._files[asked["input_file_id"]]().splitlines()]
        kinds = {(row["method"], row["url"], row["body"].get("model")) for row in rows}
        if len(kinds) > 1 or any(kind[:2] != ("POST", asked["endpoint"]) for kind in kinds):
            raise ValueError("every line must be a POST to the batch's endpoint, for one model")
        lines = [(row["custom_id"], row["body"]) for row in rows]
        batch = self._store.add("batch", _READERS[asked["endpoint"]], lines, exchange)
        self._jobs[batch.id] = batch, asked
        for kind in ("output", "error"):
            self._files[f"file-{batch.id}-{kind}"] = partial(self._content, batch, kind)
        return self._describe(batch.id) | {"status": "validating"}

    def _cancel(self, id: str) -> Json:
        batch, _ = self._jobs[id]
        if batch.state != "running":
            raise ValueError(f"a batch that is {batch.state} cannot be cancelled")
        batch.cancel()
        return self._describe(id) | {"status": "cancelling"}

    def _describe(self, id: str) -> Json:
        batch, asked = self._jobs[id]
        ended, counts = batch.state != "running", Counter(_files_of(batch))
        errors = {"object": "list", "data": [{"code": batch.error, "message": "The batch failed."}]}
        return {
            "id": id,
            "object": "batch",
            "metadata": None,
            **asked,
            "status": batch.state if ended else "in_progress",
            "created_at": int(batch.created),
            "expires_at": int(batch.created) + _DAY,
            "errors": errors if batch.state == "failed" else None,
            "output_file_id": f"file-{id}-output" if ended and counts["output"] else None,
            "error_file_id": f"file-{id}-error" if ended and counts["error"] else None,
            "request_counts": {
                "total": len(batch.lines),
                "completed": counts["output"],
                "failed": counts["error"],
            },
        }

    def _content(self, batch: Batch, kind: str) -> bytes:
        def row(line: Line) -> Json:
            named = {"id": f"batch_req_{line.id}", "custom_id": line.id}
            if line.result is None:
                error = {"code": f"batch_{batch.state}", "message": "The request was not run."}
                return named | {"response": None, "error": error}
            status, body = line.result
            request_id = f"req_{line.call.number if line.call else 0}"
            response = {"status_code": status, "request_id": request_id, "body": body}
            return named | {"response": response, "error": None}

        filed = zip(batch.lines, _files_of(batch), strict=True)
        return _unordered(row(line) for line, file in filed if file == kind)


class AnthropicShape:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._jobs: dict[str, Batch] = {}
        self._url = ""

    def route(self, exchange: Exchange) -> Operation | None:
        root, found, rest = exchange.path.partition("/messages/batches")
        if not found:
            return None
        self._url = f"http://{exchange.headers.get('host')}{root}{found}"
        match exchange.method, rest.split("/")[1:]:
            case "POST", []:
                return Operation("create", partial(self._create, exchange))
            case "GET", []:
                return Operation(
                    "list", lambda: _page(self._jobs, exchange, "after_id", self._describe)
                )
            case "GET", [id]:
                return Operation("poll", partial(self._describe, id))
            case "GET", [id, "results"]:
                return Operation("results", partial(self._results, id))
            case "POST", [id, "cancel"]:
                return Operation("cancel", partial(self._cancel, id))
            case "DELETE", [id]:
                return Operation("delete", partial(self._delete, id))
        return None

    def _create(self, exchange: Exchange) -> Json:
        lines = [(row["custom_id"], row["params"]) for row in json.loads(exchange.body)["requests"]]
        if any(len(id) > 64 for id, _ in lines):
            raise ValueError("a custom_id has at most 64 characters")
        batch = self._store.add("msgbatch", messages.read, lines, exchange)
        self._jobs[batch.id] = batch
        return self._describe(batch.id)

    def _cancel(self, id: str) -> Json:
        if self._jobs[id].state != "running":
            raise ValueError("a batch that has ended cannot be cancelled")
        self._jobs[id].cancel()
        return self._describe(id) | {"processing_status": "canceling"}

    def _delete(self, id: str) -> Json:
        del self._jobs[self._ended(id).id]
        return {"id": id, "type": "message_batch_deleted"}

    def _describe(self, id: str) -> Json:
        batch = self._jobs[id]
        ended = batch.state != "running"
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        for line in batch.lines:
            counts[_result(batch, line)["type"] if ended else "processing"] += 1
        return {
            "id": id,
            "type": "message_batch",
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts,
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "expires_at": datetime.fromtimestamp(batch.created + _DAY, UTC).isoformat(),
            "results_url": f"{self._url}/{id}/results" if ended else None,
        }

    def _results(self, id: str) -> bytes:
        batch = self._ended(id)
        return _unordered({"custom_id": it.id, "result": _result(batch, it)} for it in batch.lines)

    def _ended(self, id: str) -> Batch:
        if self._jobs[id].state == "running":
            raise ValueError("the batch has not ended")
        return self._jobs[id]


def _line(id: str, read: Read, body: Json, exchange: Exchange) -> Line:
    try:
        if body.get("stream"):
            raise ValueError("a request in a batch cannot be streamed")
        call = read(0, body, exchange.headers)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        said = f"Malformed request: {error!r}"
        refusal = messages.error(400, said) if read is messages.read else error_body(said)
        return Line(id, None, Result(400, refusal))
    call.path, call.tier = exchange.path, "batch"
    return Line(id, call)


def _files_of(batch: Batch) -> list[str | None]:
    """For each line, which of OpenAI's two files has it."""
    unrun = "error" if batch.state in ("expired", "cancelled") else None
    return [
        unrun if line.result is None else "output" if line.result.status == 200 else "error"
        for line in batch.lines
    ]


def _result(batch: Batch, line: Line) -> Json:
    """A line's result in Anthropic's words."""
    if line.result is None and batch.state == "failed":
        return {"type": "errored", "error": messages.error(400, str(batch.error))}
    if line.result is None:
        return {"type": "expired" if batch.state == "expired" else "canceled"}
    if line.result.status == 200:
        return {"type": "succeeded", "message": line.result.body}
    return {"type": "errored", "error": line.result.body}


def _page(
    jobs: Iterable[str], exchange: Exchange, after: str, describe: Callable[[str], Json]
) -> Json:
    ids = list(jobs)[::-1]
    start = ids.index(exchange.query[after]) + 1 if after in exchange.query else 0
    shown = ids[start : start + int(exchange.query.get("limit", 20))]
    return {
        "object": "list",
        "data": [describe(id) for id in shown],
        "first_id": shown[0] if shown else None,
        "last_id": shown[-1] if shown else None,
        "has_more": start + len(shown) < len(ids),
    }


def _unordered(rows: Iterable[Json]) -> bytes:
    lines = [json.dumps(row, ensure_ascii=False, default=repr) + "\n" for row in rows]
    return "".join(reversed(lines)).encode("utf-8", "replace")
