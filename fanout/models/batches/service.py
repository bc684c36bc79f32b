"""Requests about batches: a few a minute, each on a connection of its own.

On a reused connection, a request that crossed the server's hang-up could not be told from one that
arrived.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from fanout.models import faults, reader
from fanout.models.batches.records import BatchError
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import parse
from fanout.models.providers import OPENAI
from fanout.models.routes import Route
from fanout.records.messages import Failure, Fault

T = TypeVar("T", bound=BaseModel)

_TIMEOUT = httpx.Timeout(300, connect=30)
_HEADERS = {"User-Agent": "fanout", "Accept-Encoding": "gzip"}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_OVERLOADED = 529  # Anthropic's, for a request that it did not take on
_QUEUE_FULL = re.compile(r"token_limit_exceeded|enqueued token limit", re.IGNORECASE)
# The SDK sends these with OpenAI's key in live calls, and a batch belongs to the same project.
_OPENAI_SCOPE = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Service:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    async def ask(
        self, kind: type[T], method: str, path: str, *, creates: bool = False, **sent: Any
    ) -> T:
        """One request and its answer. If it `creates`, a failure says whether it may have."""
        async with self._response(method, path, creates=creates, **sent) as response:
            body = parse(await response.aread())
        try:
            return kind.model_validate(body)
        except ValidationError:
            said = f"{self._endpoint.base_url} answered a request about a batch with something else"
            raise BatchError(Failure(Fault.TRANSIENT, said, maybe_billed=creates)) from None

    async def lines(self, path: str) -> AsyncGenerator[bytes]:
        """A file of JSON lines, one at a time. Only a line feed ends one."""
        async with self._response("GET", path) as response:
            rest = b""
            async for chunk in response.aiter_bytes():
                *whole, rest = (rest + chunk).split(b"\n")
                for line in filter(bytes.strip, whole):
                    yield line
            if rest.strip():
                yield rest

    async def delete(self, path: str) -> bool:
        """False if it was not there."""
        try:
            async with self._response("DELETE", path):
                return True
        except BatchError as error:
            if error.failure.status != 404:
                raise
        return False

    def refusal(self, head: faults.ReplyHead, body: object) -> Failure:
        endpoint = self._endpoint
        failure = faults.from_reply(endpoint, head, body, None)
        if _QUEUE_FULL.search(str(body)):
            failure = replace(failure, fault=Fault.RATE_LIMITED)
        elif head.status == 404:
            said = f"{endpoint.base_url} has no such batch, or takes no batches"
            failure = replace(failure, message=f"{said}; check the base URL and the key's account")
        request_id = reader.request_id(endpoint, head, body)
        return replace(failure, maybe_billed=False, status=head.status, request_id=request_id)

    @contextlib.asynccontextmanager
    async def _response(
        self,
        method: str,
        path: str,
        *,
        creates: bool = False,
        query: Mapping[str, str] | None = None,
        **sent: Any,
    ) -> AsyncIterator[httpx.Response]:
        endpoint = self._endpoint
        try:
            transport, request = self._build(method, path, query or {}, sent)
        except (ValueError, OSError, ImportError, httpx.InvalidURL) as error:
            raise BatchError(faults.from_setup(endpoint, error)) from None
        try:
            async with transport:
                response = await transport.handle_async_request(request)
                if response.status_code >= 300:
                    raise BatchError(await self._refused(response, creates))
                yield response
        except (httpx.HTTPError, OSError) as error:
            left = not isinstance(error, _NEVER_SENT)
            failure = faults.from_exception(endpoint, error, left=left)
            raise BatchError(replace(failure, maybe_billed=creates and left)) from None

    async def _refused(self, response: httpx.Response, creates: bool) -> Failure:
        try:
            data = await response.aread()
        except httpx.HTTPError:
            data = b""
        status, body = response.status_code, parse(data) or data.decode("utf-8", "replace")
        failure = self.refusal(faults.ReplyHead(status, response.headers), body)
        # A server can fail after it has done the work, and a batch is too much to risk.
        unclear = (status >= 500 and status != _OVERLOADED) or status in (408, 409)
        return replace(failure, maybe_billed=creates and unclear)

    def _build(
        self, method: str, path: str, query: Mapping[str, str], sent: dict[str, Any]
    ) -> tuple[httpx.AsyncHTTPTransport, httpx.Request]:
        """Without httpx's client, which would log the address and any key in it."""
        endpoint, route = self._endpoint, self._route
        request = httpx.Request(
            method,
            endpoint.url(path),
            params=(*endpoint.address.query, *query.items()),
            extensions={"timeout": _TIMEOUT.as_dict()},
            **sent,
        )
        request.headers.update({**_HEADERS, **self._scope(), **route.credentials})
        return httpx.AsyncHTTPTransport(verify=route.tls, proxy=route.proxy), request

    @cached_property
    def _route(self) -> Route:
        self._endpoint.require_key()
        return Route.to(self._endpoint)

    def _scope(self) -> dict[str, str]:
        if not (self._endpoint.native and self._endpoint.key_env == OPENAI.key_env):
            return {}
        values = {header: os.environ.get(name, "") for header, name in _OPENAI_SCOPE.items()}
        return {header: value for header, value in values.items() if value}
