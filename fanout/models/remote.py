"""Sending to a server: write the body, borrow a connection, keep the deadline, read the answer."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import trio

from fanout.models import bodies, faults, reader
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Call, Connection, Exchange
from fanout.records.messages import Failure, Fault, Reply, Request


class Remote:
    """Each call in flight has a connection to itself.

    A shared pool looks over all of its connections for every request, which at hundreds in flight
    costs more than everything else together. The last one used is used first, being still open.
    """

    def __init__(self, endpoint: Endpoint, call: Call) -> None:
        self._endpoint, self._call = endpoint, call
        self._idle: list[Connection] = []
        self._opened: list[Connection] = []

    async def send(self, request: Request, timeout: float) -> Reply | Failure:
        endpoint = self._endpoint
        body = bodies.write(endpoint, request)
        try:
            connection = self._idle.pop() if self._idle else self._open()
        except (ValueError, OSError, ImportError) as error:
            said = faults.redact(endpoint, str(error))
            advice = "check the key, the proxy variables and SSL_CERT_FILE"
            return Failure(Fault.FATAL, f"cannot call {endpoint.base_url}: {said}; {advice}")
        exchange = Exchange(body, timeout)
        try:
            with trio.move_on_after(timeout) as deadline:
                await connection.post(exchange)
        # Transports, codecs and the hooks on a user's client share no root of exceptions.
        except Exception as error:
            failure = faults.from_exception(endpoint, exchange, error)
            return reader.identified(endpoint, exchange, failure)
        finally:
            self._idle.append(connection)
        if deadline.cancelled_caught:
            return reader.identified(endpoint, exchange, faults.from_deadline(endpoint, exchange))
        return reader.read(endpoint, request, exchange)

    async def aclose(self) -> None:
        opened, self._opened, self._idle = self._opened, [], []
        with trio.CancelScope(shield=True):
            for connection in opened:
                await connection.aclose()

    def _open(self) -> Connection:
        self._opened.append(self._opener())
        return self._opened[-1]

    @cached_property
    def _opener(self) -> Callable[[], Connection]:
        endpoint, model = self._endpoint, self._endpoint.model
        endpoint.require_key()
        usual = "openai" if model.client or endpoint.dialect.native else "httpx"
        if (model.sender or usual) == "openai":
            from fanout.models import sdk

            return sdk.opener(endpoint, self._call)
        from fanout.models import plain

        return plain.opener(endpoint)
