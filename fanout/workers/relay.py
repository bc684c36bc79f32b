"""A real `AsyncOpenAI` for users' own agents, whose transport is the gate and not a network.

The provider is always asked for a whole reply. So a try that breaks off can be made again, and a
stream is the same when it is replayed.
"""

from __future__ import annotations

import asyncio
from typing import NoReturn

import httpx2
import openai
import trio

from fanout.host import Portal
from fanout.models import Endpoint, foreign, restreams
from fanout.models.exchange import parse
from fanout.models.foreign import Foreign
from fanout.records import tokens
from fanout.records.errors import ContextFull, CutOff, Excluded, FanoutError, InputError
from fanout.records.messages import Ending, Message, Reply, Request
from fanout.records.spelling import option
from fanout.records.text import clip
from fanout.tools import HALTS
from fanout.workers.caller import FOR_TOOLS, Caller, bound, overhead
from merge import Reason

_ROOT = "/v1"
_LONGER = 4  # times the usual output cap, for a reply that it cut


class Relay(httpx2.AsyncBaseTransport):
    """`cap` is for calls that name none."""

    def __init__(self, portal: Portal, caller: Caller, cap: int) -> None:
        endpoint, fallback = caller.client.terms.endpoint, caller.client.fallback
        _require_usable(endpoint)
        self._most = endpoint.max_output or endpoint.context_window // 2
        if fallback is not None:
            _require_usable(fallback.terms.endpoint)
            self._most = min(self._most, fallback.terms.cap(self._most))
        self._portal, self._caller, self._endpoint, self._cap = portal, caller, endpoint, cap
        self._counted: tuple[Foreign, int] | None = None
        self._in_flight = 0
        self._end: FanoutError | None = None

    def client(self) -> openai.AsyncOpenAI:
        return openai.AsyncOpenAI(
            api_key="unused",
            base_url=f"http://fanout.invalid{_ROOT}",
            max_retries=0,
            http_client=httpx2.AsyncClient(transport=self, trust_env=False),
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        path, content = request.url.path.removeprefix(_ROOT), await request.aread()
        try:
            return await self._portal.call(lambda: self._answer(path, content))
        except FanoutError as error:
            if self._end is not None:  # it has a thread of its own, which no cancellation reached
                raise asyncio.CancelledError from None
            return _refusal(error)

    async def _answer(self, path: str, content: bytes) -> httpx2.Response:
        if self._end is not None:
            await trio.sleep_forever()
        try:
            asked = foreign.read(self._endpoint, path, content)
        except InputError as error:
            refused = clip(f"a call through ctx.openai() was refused: {error}", 400)
            self._caller.warn(refused)
            raise InputError(refused) from None
        self._in_flight += 1
        try:
            return _response(asked, await self._whole_reply(asked))
        except (Excluded, *HALTS) as error:
            ends = (Reason.OVER_BUDGET, Reason.TRUNCATED)
            if isinstance(error, Excluded) and error.reason not in ends:
                raise
            self._end = self._end or error
        finally:
            self._in_flight -= 1
            if self._end is not None and not self._in_flight:  # the others are paid for
                self._portal.fail(self._end)
        return await _never()

    async def _whole_reply(self, asked: Foreign) -> Reply:
        """An agent sees a reply cut only by a cap of its own, since it may take it for whole."""
        caller, endpoint, most = self._caller, self._endpoint, self._most
        cap = min(asked.cap or self._cap, most)
        longest = min(_LONGER * cap, most) if asked.cap is None and caller.continuations else cap
        while True:
            request = Request(asked.messages, cap, verbatim=asked.verbatim)
            reply, sent = await caller.client.ask(
                caller.attempt, caller.role, request, self._bound(asked), continuation=False
            )
            if (
                reply.usage is not None and caller.client.fallback is None
            ):  # which counts its own way
                self._counted = asked, reply.usage.input
            if reply.ending is not Ending.LENGTH or (asked.cap and sent >= asked.cap):
                return reply
            if endpoint.context_filled(reply, sent):
                raise ContextFull(Reason.TRUNCATED, "the context filled up before the reply ended")
            if sent >= longest:
                raise CutOff(reply.message.text or None)
            if sent >= cap:  # otherwise money was short, and the gate says when it is gone
                cap = longest

    def _bound(self, asked: Foreign) -> int:
        """A history that goes on from the last one starts from the provider's count of that."""
        count = overhead(()) + FOR_TOOLS * asked.has_tools + tokens.bound(asked.fixed)
        new = asked.turns
        if self._counted is not None:
            last, counted = self._counted
            same = (last.verbatim.api, last.fixed) == (asked.verbatim.api, asked.fixed)
            if same and new[: len(last.turns)] == last.turns:
                count, new = counted + overhead(()), new[len(last.turns) :]
        return count + bound(Message("user", turn) for turn in new)


def _require_usable(endpoint: Endpoint) -> None:
    if endpoint.builtin:
        raise InputError(f"ctx.openai() needs a language model; name one as {option('model')}")
    if endpoint.api == "messages":
        raise InputError(f"ctx.openai() speaks OpenAI's APIs; give {endpoint.name} api='chat'")
    if endpoint.tier == "batch":
        raise InputError("an agent's calls cannot wait for a batch; use the flex tier")


async def _never() -> NoReturn:
    """The agent is about to be cancelled. An error, it might retry or swallow."""
    await trio.sleep_forever()


def _response(asked: Foreign, reply: Reply) -> httpx2.Response:
    assert reply.body is not None
    content, kind = reply.body.encode(), "application/json"
    if asked.stream:
        body, kind = parse(content), "text/event-stream"
        if asked.verbatim.api == "chat":
            content = restreams.of_chat(body, usage=asked.streams_usage)
        else:
            content = restreams.of_response(body)
    named = {"x-request-id": reply.request_id} if reply.request_id else {}
    return httpx2.Response(200, headers={"content-type": kind, **named}, content=content)


def _refusal(error: FanoutError) -> httpx2.Response:
    """It has had its retries, so the status is one that no framework tries again."""
    code = "context_length_exceeded" if isinstance(error, ContextFull) else None
    said = {"message": str(error), "type": "invalid_request_error", "param": None, "code": code}
    return httpx2.Response(400, headers={"x-should-retry": "false"}, json={"error": said})
