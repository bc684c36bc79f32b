"""Timing each call where it meets the network. Times are on trio's clock."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise

import trio

from fanout.coordinator.links import Links
from fanout.gate import Link
from fanout.host import Host
from fanout.models import Endpoint, Sender
from fanout.records.messages import Ending, Failure, Reply, Request


@dataclass(frozen=True, slots=True)
class Call:
    """One try. Whoever waits for it has waited since it was `due`, however late it was `sent`."""

    task: str
    due: float
    sent: float
    ended: float
    got: Reply | Failure

    @property
    def reply(self) -> Reply | None:
        """A cut reply counts, since it is just one of the chosen size."""
        got = self.got
        if isinstance(got, Failure):
            return None
        said = got.ending is Ending.DONE and (got.message.text.strip() or got.message.calls)
        return got if said or got.ending is Ending.LENGTH else None

    @property
    def latency(self) -> float:
        return self.ended - self.due

    @property
    def first_token(self) -> float | None:
        times = self._token_times
        return self.sent - self.due + times[0] if times else None

    @property
    def gaps(self) -> Iterator[float]:
        return (later - earlier for earlier, later in pairwise(self._token_times))

    @property
    def _token_times(self) -> tuple[float, ...]:
        return self.got.token_times if isinstance(self.got, Reply) else ()


# The list that takes the calls made in this context, their task, and when they are due.
_TIMED = ContextVar[tuple[list[Call], str, float | None] | None]("timed", default=None)


@contextlib.contextmanager
def timed(calls: list[Call], task: str, due: float | None) -> Iterator[None]:
    """Add the block's calls to the list. One with no `due` time is due when it is sent."""
    token = _TIMED.set((calls, task, due))
    try:
        yield
    finally:
        _TIMED.reset(token)


@dataclass(frozen=True, slots=True)
class Stopwatch:
    sender: Sender

    async def send(self, request: Request, timeout: float) -> Reply | Failure:
        sent = trio.current_time()
        got = await self.sender.send(request, timeout)
        if (timing := _TIMED.get()) is not None:
            calls, task, due = timing
            calls.append(Call(task, sent if due is None else due, sent, trio.current_time(), got))
        return got

    async def aclose(self) -> None:
        await self.sender.aclose()


class TimedLinks(Links):
    @contextlib.asynccontextmanager
    async def to(self, endpoint: Endpoint, host: Host) -> AsyncIterator[Link]:
        async with super().to(endpoint, host) as link:
            yield dataclasses.replace(link, sender=Stopwatch(link.sender))
