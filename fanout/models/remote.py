"""Sending to a server: write the body, borrow a connection, keep the deadline, read the answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import trio

from fanout.models import bodies, faults, quirks, reader
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Connection, Exchange, OnUsersLoop
from fanout.models.model import Api
from fanout.records.messages import Failure, Reply, Request

_REFUSALS = (400, 422)


class Remote:
    """Each call in flight has a connection to itself.

    A shared pool looks over all of its connections for every request, which at hundreds in flight
    costs more than everything else together. The last one used is used first, being still open.
    """

    def __init__(self, endpoint: Endpoint, call: OnUsersLoop) -> None:
        self._endpoint, self._call = endpoint, call
        self._quirks = endpoint.dialect.quirks
        self._idle: list[Connection] = []
        self._opened: list[Connection] = []
        self._siblings: dict[str, Remote] = {}

    async def send(self, request: Request, timeout: float) -> Reply | Failure:
        endpoint, own = self._endpoint, request.verbatim
        if own is not None and (own.api != endpoint.api or endpoint.model.stream):
            return await self._sibling(own.api).send(request, timeout)
        try:
            connection = self._idle.pop() if self._idle else self._open()
        except (ValueError, OSError, ImportError) as error:
            return faults.from_setup(endpoint, error)
        try:
            return await self._send(connection, request, timeout)
        finally:
            self._idle.append(connection)

    async def _send(
        self, connection: Connection, request: Request, timeout: float
    ) -> Reply | Failure:
        endpoint, deadline = self._endpoint, trio.current_time() + timeout
        shown = self._quirks
        body = bodies.write(endpoint, request, shown)
        while True:
            exchange = Exchange(body, timeout)
            broken = await _post(endpoint, connection, exchange, deadline)
            if broken is not None:
                return reader.read_broken(endpoint, exchange, broken)
            got = reader.read(endpoint, request, exchange)
            if isinstance(got, Reply) or exchange.status not in _REFUSALS or got.billable:
                return got
            shown |= quirks.shown_by(got.message)
            self._quirks |= shown - quirks.OF_ONE_REQUEST
            body = bodies.write(endpoint, request, shown)
            if body == exchange.body:
                return got

    async def aclose(self) -> None:
        opened, self._opened, self._idle = self._opened, [], []
        with trio.CancelScope(shield=True):
            for connection in opened:
                await connection.aclose()
            for sibling in list(self._siblings.values()):
                await sibling.aclose()

    def _sibling(self, api: Api) -> Remote:
        """The same server, asked for whole replies in the API that an agent has chosen."""
        if api not in self._siblings:
            model = replace(self._endpoint.model, stream=False)
            self._siblings[api] = Remote(replace(self._endpoint, api=api, model=model), self._call)
        return self._siblings[api]

    def _open(self) -> Connection:
        self._opened.append(self._opener())
        return self._opened[-1]

    @cached_property
    def _opener(self) -> Callable[[], Connection]:
        endpoint, model = self._endpoint, self._endpoint.model
        endpoint.require_key()
        usual = "openai" if model.client or endpoint.native else "httpx"
        if (model.sender or usual) == "openai":
            from fanout.models import sdk

            return sdk.opener(endpoint, self._call)
        from fanout.models import plain

        return plain.opener(endpoint)


async def _post(
    endpoint: Endpoint, connection: Connection, exchange: Exchange, deadline: float
) -> Failure | None:
    """None if the whole answer arrived."""
    try:
        with trio.move_on_at(deadline):
            await connection.post(exchange)
            return None
    # Transports, codecs and the hooks on a user's client share no root of exceptions.
    except Exception as error:
        return faults.from_exception(endpoint, error, left=exchange.left)
    return faults.from_deadline(endpoint, exchange)
