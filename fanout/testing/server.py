"""A small HTTP/1.1 server on loopback, run by an asyncio loop in a thread of its own.

It parses requests by hand because it is also the benchmarks' server: it shares the machine with
the client being measured, and a general parser would cost more than all its other work.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from http.client import responses as phrases
from urllib.parse import parse_qsl

_BACKLOG = 4096
_FRAMING = ("content-length", "transfer-encoding")


@dataclass(slots=True)
class Exchange:
    """One request, and the ways to answer it."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    @property
    def closed(self) -> bool:
        return self._writer.is_closing()

    def send(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> None:
        """Answer with bytes or text as they are, or with any other value as JSON."""
        if not isinstance(body, str | bytes):
            body = json.dumps(body)
        data = body.encode() if isinstance(body, str) else body
        fields = {"content-type": "text/html" if data.startswith(b"<") else "application/json"}
        fields |= {k.lower(): v for k, v in (headers or {}).items() if k.lower() not in _FRAMING}
        self._writer.write(_head(status, fields | {"content-length": str(len(data))}) + data)

    def begin_stream(self, headers: Mapping[str, str]) -> None:
        fields = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        self._writer.write(_head(200, {**fields, **headers}))

    def send_chunk(self, data: bytes) -> None:
        """Send part of a stream. An empty chunk ends it."""
        if not self.closed:
            self._writer.write(b"%x\r\n%b\r\n" % (len(data), data))

    async def hang(self) -> None:
        """Wait for the client to go away."""
        with contextlib.suppress(ConnectionError):
            await self._reader.read()

    def drop(self) -> None:
        self._writer.transport.abort()


class Server:
    """Listens from the moment that it is made, and gives each request to `handle`."""

    def __init__(self, handle: Callable[[Exchange], Awaitable[None]], port: int) -> None:
        self._handle = handle
        self._listener = socket.create_server(("127.0.0.1", port), backlog=_BACKLOG)
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self._loop = asyncio.SelectorEventLoop()
        self._stopping = asyncio.Event()
        self._connections: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._run, name="fanout.testing", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Close the port and every connection, without waiting for replies that are due."""
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _run(self) -> None:
        # On its way out, the runner cancels the connections' tasks.
        with self._listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            self._loop.add_reader(self._listener, self._accept)
            runner.run(self._stopping.wait())
            self._loop.remove_reader(self._listener)

    def _accept(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            while not self._stopping.is_set():
                connection, _ = self._listener.accept()
                task = self._loop.create_task(self._converse(connection))
                self._connections.add(task)
                task.add_done_callback(self._connections.discard)

    async def _converse(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reader, writer = await asyncio.open_connection(sock=connection)
        writer.transport.set_write_buffer_limits(0)  # so that a drained reply has wholly left
        try:
            while not writer.is_closing():
                exchange = await _receive(reader, writer)
                await self._handle(exchange)
                await writer.drain()
                if exchange.headers.get("connection", "").lower() == "close":
                    break
        except (ValueError, asyncio.LimitOverrunError):
            writer.write(_head(400, {"content-length": "0", "connection": "close"}))
        except (ConnectionError, asyncio.IncompleteReadError):
            pass  # the client went away
        finally:
            writer.transport.abort()


async def _receive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Exchange:
    head = await reader.readuntil(b"\r\n\r\n")
    start, *lines = head[:-4].decode("latin-1").split("\r\n")
    method, target, _ = start.split(" ")
    headers = {name.lower(): value.strip() for name, value in (f.split(":", 1) for f in lines)}
    if headers.get("expect") == "100-continue":
        writer.write(_head(100, {}))
    if headers.get("transfer-encoding") == "chunked":
        body = b""
        while size := int(await reader.readuntil(b"\r\n"), 16):
            body += (await reader.readexactly(size + 2))[:-2]
        await reader.readuntil(b"\r\n")
    else:
        body = await reader.readexactly(int(headers.get("content-length", 0)))
    path, _, query = target.partition("?")
    return Exchange(
        method, path, dict(parse_qsl(query)) if query else {}, headers, body, reader, writer
    )


def _head(status: int, fields: Mapping[str, str]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} {phrases.get(status, 'Unknown')}\r\n{lines}\r\n".encode("latin-1")
