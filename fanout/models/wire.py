"""One HTTP/1.1 connection, made of trio and llhttp's parser.

The transports of httpx and httpx2 are pools, and spend more on locks and cancel scopes than on the
request. This serves one request at a time, has no time-outs (the caller keeps a deadline), and
cannot pass through a proxy.
"""

from __future__ import annotations

import contextlib
import functools
import re
import socket
import ssl
import time
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from types import ModuleType
from typing import Any

import httptools
import trio

# Under the five seconds after which common servers hang up. A request that crosses a hang-up
# cannot be told from one that was billed.
KEEP_ALIVE = 4.0
_SILENCE = 60
_LONGEST_HEAD = 100 * 1024
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


def head_of(url: Any, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    """A POST's first lines, to which more headers can be added."""
    lines = [b"POST %b HTTP/1.1" % url.raw_path, *map(b": ".join, headers), b""]
    if _CONTROL.search(b"".join(lines)):
        raise ValueError("a header has a control character in it")
    return b"\r\n".join(lines)


class Wire:
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._link: _Link | None = None

    async def post(self, url: Any, head: bytes, body: AsyncIterable[bytes]) -> WireResponse:
        """The `body` is asked for only once there is a connection. Close the answer after use."""
        if self._link is None or not self._link.reusable():
            await self.aclose()
            self._link = await _Link.open(url, self._tls)
        link = self._link
        link.expires = 0.0
        answer = WireResponse(link)
        try:
            request = b"".join([head, b"\r\n", *[piece async for piece in body]])
            # A server may refuse a large request before it has all arrived, and that can be read.
            with contextlib.suppress(trio.BrokenResourceError):
                await link.stream.send_all(request)
            await answer.begin()
        except BaseException:
            link.close()
            raise
        return answer

    async def aclose(self) -> None:
        if self._link:
            self._link.close()


class Transport(Wire):
    """A wire for the client of this `library`, which is httpx or httpx2."""

    def __init__(self, library: ModuleType, tls: ssl.SSLContext) -> None:
        super().__init__(tls)
        self._response, self._body = library.Response, _body_type(library)

    async def handle_async_request(self, request: Any) -> Any:
        head = head_of(request.url, request.headers.raw)
        answer = await self.post(request.url, head, request.stream)
        return self._response(answer.status_code, headers=answer.fields, stream=self._body(answer))


class _Link:
    def __init__(self, tcp: trio.SocketStream, stream: trio.abc.Stream) -> None:
        self._socket, self.stream = tcp.socket, stream
        self.expires = 0.0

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
        return time.monotonic() < self.expires and not self._socket.is_readable()

    def close(self) -> None:
        self.expires = 0.0
        self._socket.close()


def _probe_when_silent(tcp: trio.SocketStream) -> None:
    """Routers forget a connection that is silent for minutes, as one to the flex tier can be."""
    idle = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", None)
    with contextlib.suppress(OSError):
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        if idle is not None:
            tcp.setsockopt(socket.IPPROTO_TCP, idle, _SILENCE)


class WireResponse:
    """A response as it arrives, with as much of httpx's interface as an exchange reads.

    The parser calls the `on_` methods.
    """

    def __init__(self, link: _Link) -> None:
        self.status_code = 0
        self.fields: list[tuple[bytes, bytes]] = []
        self.headers: dict[str, str] = {}
        self._link = link
        self._pieces: list[bytes] = []
        self._whole = self._keep_alive = False
        self._damage: Exception | None = None
        self._parser = httptools.HttpResponseParser(self)
        # These matter only to one who passes a message on, and some servers need them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_chunked_length=True, lenient_optional_cr_before_lf=True
        )

    async def begin(self) -> None:
        size = 0
        while not self.status_code:
            if size > _LONGEST_HEAD:
                raise ConnectionError("the reply's headers do not end")
            size += await self._receive()

    async def read(self) -> bytes:
        """More of the body, still compressed. Nothing means that it has ended."""
        while not (self._pieces or self._whole):
            await self._receive()
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)

    async def aiter_bytes(self) -> AsyncIterator[bytes]:
        packed = self.headers.get("content-encoding", "").lower() in ("gzip", "deflate")
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32) if packed else None
        while piece := await self.read():
            yield unpacker.decompress(piece) if unpacker else piece

    async def aclose(self) -> None:
        """Keep the connection only if the whole reply was read, and nothing follows it."""
        vars(self).pop("_parser", None)  # it refers back to this
        if self._whole and self._keep_alive and self._damage is None:
            self._link.expires = time.monotonic() + KEEP_ALIVE
        else:
            self._link.close()

    async def _receive(self) -> int:
        if self._damage is not None:
            raise ConnectionError(f"the reply is not valid HTTP ({self._damage})")
        data = await self._link.stream.receive_some()
        if data:
            try:
                self._parser.feed_data(data)
            except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
                self._damage = error  # what came before it still counts, such as the status
        elif not self.status_code:
            raise ConnectionError("the server hung up without a reply")
        elif self.headers.keys() & {"content-length", "transfer-encoding"}:
            raise ConnectionError("the server hung up before its reply ended")
        else:
            self._whole = True
        return len(data)

    def on_message_begin(self) -> None:
        if self._whole:
            raise ConnectionError("more follows the reply")
        self.fields = []

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status_code:  # or it is a trailer
            self.fields.append((name.lower(), value.strip()))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # not 100 Continue and the like
            self.status_code, self._keep_alive = status, self._parser.should_keep_alive()
            self.headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in self.fields}

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        self._whole = bool(self.status_code)


class _Body:
    def __init__(self, answer: WireResponse) -> None:
        self._answer = answer

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if piece := await self._answer.read():
            return piece
        raise StopAsyncIteration

    async def aclose(self) -> None:
        await self._answer.aclose()


@functools.cache
def _body_type(library: ModuleType) -> type:
    """Each library accepts only a stream that descends from its own."""
    return type("Body", (_Body, library.AsyncByteStream), {})
