"""A transport for httpx and httpx2 that is one HTTP/1.1 connection, made of h11 and trio.

Their own transports are pools, and spend more on locks and cancel scopes than on the request.
This one serves one request at a time, has no time-outs (the caller keeps a deadline), and cannot
pass through a proxy.
"""

from __future__ import annotations

import contextlib
import functools
import socket
import ssl
import time
from collections.abc import AsyncIterator
from types import ModuleType
from typing import Any

import h11
import trio

# Under the five seconds after which common servers hang up. A request that crosses a hang-up
# cannot be told from one that was billed.
KEEP_ALIVE = 4.0
_SILENCE = 60


class Wire:
    def __init__(self, library: ModuleType, tls: ssl.SSLContext) -> None:
        self._response, self._body = library.Response, _body_type(library)
        self._tls = tls
        self._link: _Link | None = None

    async def handle_async_request(self, request: Any) -> Any:
        if self._link is None or not self._link.reusable():
            await self.aclose()
            self._link = await _Link.open(request.url, self._tls)
        link = self._link
        try:
            head = await link.ask(request)
        except BaseException:
            link.close()
            raise
        return self._response(head.status_code, headers=list(head.headers), stream=self._body(link))

    async def aclose(self) -> None:
        if self._link:
            self._link.close()


class _Link:
    def __init__(self, tcp: trio.SocketStream, stream: trio.abc.Stream) -> None:
        self._socket, self._stream = tcp.socket, stream
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=100 * 1024)
        self._expires = 0.0

    @classmethod
    async def open(cls, url: Any, tls: ssl.SSLContext) -> _Link:
        secure, host = url.scheme == "https", url.raw_host.decode()
        tcp = await trio.open_tcp_stream(host, url.port or (443 if secure else 80))
        _probe_when_silent(tcp)
        if not secure:
            return cls(tcp, tcp)
        try:
            stream = trio.SSLStream(tcp, tls, server_hostname=host, https_compatible=True)
            await stream.do_handshake()
        except BaseException:
            tcp.socket.close()
            raise
        return cls(tcp, stream)

    def reusable(self) -> bool:
        # An idle socket has something to read only when the server has hung up.
        return time.monotonic() < self._expires and not self._socket.is_readable()

    async def ask(self, request: Any) -> h11.Response:
        self._expires = 0.0
        send, headers = self._http.send, request.headers.raw
        pieces = [send(h11.Request(method="POST", target=request.url.raw_path, headers=headers))]
        pieces += [send(h11.Data(chunk)) async for chunk in request.stream]
        pieces.append(send(h11.EndOfMessage()))
        # A server may refuse a large request before it has all arrived; the refusal can be read.
        with contextlib.suppress(trio.BrokenResourceError):
            await self._stream.send_all(b"".join(pieces))
        while not isinstance(head := await self.next_event(), h11.Response):
            pass  # 100 Continue and the like
        return head

    async def next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            data = await self._stream.receive_some()
            if not data and self._http.their_state is h11.SEND_RESPONSE:
                raise ConnectionError("the server hung up without a reply")
            self._http.receive_data(bytes(data))
        return event

    def finish(self) -> None:
        """Keep the connection only if the whole reply was read, and nothing follows it."""
        http = self._http
        if http.our_state is http.their_state is h11.DONE and not http.trailing_data[0]:
            http.start_next_cycle()
            self._expires = time.monotonic() + KEEP_ALIVE
        else:
            self.close()

    def close(self) -> None:
        self._expires = 0.0
        self._socket.close()


def _probe_when_silent(tcp: trio.SocketStream) -> None:
    """Routers forget a connection that is silent for minutes, as one to the flex tier can be."""
    idle = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None)
    with contextlib.suppress(OSError):
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        if idle is not None:
            tcp.setsockopt(socket.IPPROTO_TCP, idle, _SILENCE)


class _Body:
    def __init__(self, link: _Link) -> None:
        self._link = link

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        event = await self._link.next_event()
        if not isinstance(event, h11.Data):
            raise StopAsyncIteration
        return bytes(event.data)

    async def aclose(self) -> None:
        self._link.finish()


@functools.cache
def _body_type(library: ModuleType) -> type:
    """Each library accepts only a stream that descends from its own."""
    return type("Body", (_Body, library.AsyncByteStream), {})
