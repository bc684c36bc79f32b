"""`connect`: the sender for an endpoint. What it needs is imported only when it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from fanout.models.endpoint import Endpoint
from fanout.records.messages import Failure, Reply, Request

if TYPE_CHECKING:
    from fanout.models.exchange import OnUsersLoop


class Sender(Protocol):
    async def send(self, request: Request, timeout: float) -> Reply | Failure:
        """Make one attempt, on trio, within `timeout` seconds. Any number may run at once.

        Whatever a provider or a network does comes back as a Failure.
        """

    async def aclose(self) -> None:
        """Close the connections that this sender opened."""


def connect(endpoint: Endpoint, call: OnUsersLoop) -> Sender:
    """`call` awaits an async function on the user's loop, for a client that the user brought."""
    if endpoint.builtin:
        return _Builtin()
    from fanout.models.remote import Remote

    return Remote(endpoint, call)


class _Builtin:
    async def send(self, request: Request, timeout: float) -> Reply | Failure:
        import trio

        from fanout.models.extractive import answer

        await trio.lowlevel.checkpoint()
        return answer(request)

    async def aclose(self) -> None:
        pass
