"""Connections through the openai SDK: with clients of our own, or the one that the user brought."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import httpx2
import openai

from fanout.models import faults
from fanout.models.bodies import PATHS
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Connection, Exchange, OnUsersLoop
from fanout.models.routes import Route

_ONE_SEND: openai.RequestOptions = {
    "max_retries": 0,
    "follow_redirects": False,
    "security": {"bearer_auth": True},
}
_TELEMETRY = "X-Stainless-"
# By name, because a user's client may be built on httpx or on httpx2.
_NEVER_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}


def opener(endpoint: Endpoint, call: OnUsersLoop) -> Callable[[], Connection]:
    if client := endpoint.model.client:
        return lambda: _Borrowed(client, PATHS[endpoint.api], call)
    route = Route.to(endpoint)
    return lambda: _Owned(endpoint, route)


class _Owned:
    def __init__(self, endpoint: Endpoint, route: Route) -> None:
        self._path = endpoint.url(PATHS[endpoint.api])
        self._exchange: Exchange | None = None
        # The SDK reads an error's body itself, and the status must outlast a body that is cut.
        hooks = {"response": [self._began]}
        http = httpx2.AsyncClient(transport=route.transport(httpx2), event_hooks=hooks)
        http.headers = httpx2.Headers({"Accept-Encoding": "gzip"})
        self._client = openai.AsyncOpenAI(
            # The route's credentials are sent in place of this, which keeps OPENAI_API_KEY unread.
            api_key="unused",
            base_url=endpoint.address.root,
            default_query=dict(endpoint.address.query),
            timeout=None,
            http_client=http,
        )
        # Each header is copied and checked several times a call, and these only describe the host.
        telemetry = [name for name in self._client.default_headers if name.startswith(_TELEMETRY)]
        omitted = ["Authorization", f"{_TELEMETRY}Retry-Count", *telemetry]
        self._headers: dict[str, Any] = {**dict.fromkeys(omitted, openai.omit), **route.credentials}
        if endpoint.key_env != "OPENAI_API_KEY":
            # The SDK reads these from the environment, and they belong with that key.
            self._client.organization = self._client.project = None

    async def post(self, exchange: Exchange) -> None:
        headers = {**self._headers, "Content-Length": str(len(exchange.content))}
        options: openai.RequestOptions = {**_ONE_SEND, "headers": headers}
        self._exchange = exchange
        try:
            await _post(self._client, self._path, exchange, options, content=exchange)
        finally:
            self._exchange = None

    async def _began(self, response: httpx2.Response) -> None:
        if self._exchange is not None:
            self._exchange.begin(response)

    async def aclose(self) -> None:
        await self._client.close()


class _Borrowed:
    """The user's client may be bound to their event loop, and is theirs to close."""

    def __init__(self, client: openai.AsyncOpenAI, path: str, call: OnUsersLoop) -> None:
        self._client, self._path, self._call = client, path, call

    async def post(self, exchange: Exchange) -> None:
        # Azure's client routes by the body's model, so it needs the body as an object. Then only
        # an error can show that nothing left: make connecting fail ahead of the deadline.
        body = json.loads(exchange.content)
        wait = min(exchange.timeout * 0.45, 600)
        timeout = openai.Timeout(None, connect=wait, pool=wait)
        options: openai.RequestOptions = {**_ONE_SEND, "timeout": timeout}
        exchange.left = True
        try:
            await self._call(lambda: _post(self._client, self._path, exchange, options, body=body))
        except Exception as error:
            for cause in faults.causes(error):
                if type(cause).__name__ in _NEVER_SENT:
                    exchange.left = False
                elif type(cause).__name__ == "HTTPStatusError":  # whose body was then cut
                    exchange.begin(cause.response)  # type: ignore[attr-defined]
            raise

    async def aclose(self) -> None:
        pass


async def _post(
    client: openai.AsyncOpenAI,
    path: str,
    exchange: Exchange,
    options: openai.RequestOptions,
    **payload: Any,
) -> None:
    try:
        response = await client.post(
            path, cast_to=httpx2.Response, options=options, stream=True, **payload
        )
    except openai.APIStatusError as error:
        response = error.response
    await exchange.receive(response)
