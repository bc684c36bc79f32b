"""Connections without the SDK: a bare wire, or httpx's transport where there is a proxy."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable

import httpx

from fanout.models.bodies import PATHS
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Connection, Exchange
from fanout.models.routes import Route
from fanout.models.wire import Wire, head_of


def opener(endpoint: Endpoint) -> Callable[[], Connection]:
    route, address = Route.to(endpoint), endpoint.address
    url = httpx.URL(endpoint.url(PATHS[endpoint.api]), params=address.query or None)
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "Accept-Encoding": "gzip",
        "User-Agent": "fanout",
        **route.credentials,
    }
    raw = httpx.Headers(headers).raw
    if route.proxy is not None:
        return lambda: _Proxied(route, url, raw)
    head = head_of(url, raw)
    return lambda: _Direct(Wire(route.tls), url, head)


class _Direct:
    def __init__(self, wire: Wire, url: httpx.URL, head: bytes) -> None:
        self._wire, self._url, self._head = wire, url, head

    async def post(self, exchange: Exchange) -> None:
        head = b"%bContent-Length: %d\r\n" % (self._head, len(exchange.content))
        await exchange.receive(await self._wire.post(self._url, head, exchange))

    async def aclose(self) -> None:
        await self._wire.aclose()


class _Body(httpx.AsyncByteStream):
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._exchange)


class _Proxied:
    def __init__(self, route: Route, url: httpx.URL, headers: list[tuple[bytes, bytes]]) -> None:
        self._url, self._headers = url, headers
        self._transport: httpx.AsyncBaseTransport = route.transport(httpx)

    async def post(self, exchange: Exchange) -> None:
        headers = [*self._headers, (b"Content-Length", b"%d" % len(exchange.content))]
        request = httpx.Request("POST", self._url, headers=headers, stream=_Body(exchange))
        await exchange.receive(await self._transport.handle_async_request(request))

    async def aclose(self) -> None:
        await self._transport.aclose()
