"""One request and its raw answer: all that passes between a connection and the reader."""

from __future__ import annotations

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import pydantic_core

Json = dict[str, Any]
# Awaits an async function on the loop that a user's own client is bound to.
OnUsersLoop = Callable[[Callable[[], Awaitable[Any]]], Awaitable[Any]]

_LARGEST_REPLY = 64 * 2**20


@dataclass(slots=True)
class Exchange:
    """A connection sends `body`, then fills in the rest as the answer arrives.

    Iterating it gives the encoded body and sets `left`. An HTTP library asks for a body only once
    it is connected, so until then the request has provably not been billed.
    """

    body: Json
    timeout: float
    left: bool = False
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    # Each piece of the answer, with the seconds that it took to come.
    chunks: list[tuple[float, bytes]] = field(default_factory=list)
    content: bytes = field(init=False)
    _started: float = field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        self.content = encode(self.body)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self.left = True
        yield self.content

    def begin(self, response: Any) -> None:
        self.status, self.headers = response.status_code, response.headers

    async def receive(self, response: Any) -> None:
        """Read and close a response of httpx, of httpx2 or of our own wire."""
        self.begin(response)
        size = 0
        try:
            async for chunk in response.aiter_bytes():
                size += len(chunk)
                if size > _LARGEST_REPLY:
                    raise OverflowError(f"the reply is larger than {_LARGEST_REPLY // 2**20} MiB")
                self.chunks.append((time.perf_counter() - self._started, chunk))
        finally:
            await response.aclose()

    @property
    def answer(self) -> bytes:
        return b"".join([chunk for _, chunk in self.chunks])

    @property
    def text(self) -> str:
        return self.answer.decode("utf-8", "replace")


class Connection(Protocol):
    """Carries one exchange at a time. It neither retries nor follows redirects."""

    async def post(self, exchange: Exchange) -> None: ...

    async def aclose(self) -> None: ...


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def encode(body: Json) -> bytes:
    try:
        return pydantic_core.to_json(body)
    except ValueError:  # a lone surrogate, which only the slower encoder can replace
        return _encode(body).encode("utf-8", "replace")


def parse(data: bytes) -> Any:
    """The JSON in `data`, safe to store, or None if it is not JSON."""
    try:
        return pydantic_core.from_json(data, allow_inf_nan=False)
    except ValueError:
        pass
    # A reply cut inside a character has been paid for all the same, so mend it.
    try:
        loose = json.loads(data.decode("utf-8-sig", "replace"), parse_constant=lambda _: None)
        mended = _encode(loose).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return json.loads(mended)
    except (ValueError, RecursionError):
        return None
