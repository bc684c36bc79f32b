"""The provider: it admits a call, asks the script, bills, waits, and answers, in that order."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import json
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from decimal import Decimal
from typing import Self

from fanout.testing import chat, messages, responses
from fanout.testing.admission import Admission
from fanout.testing.batches import Batch, Result
from fanout.testing.batching import AnthropicShape, OpenAIShape, Operation, OperationName, Store
from fanout.testing.cache import Cache
from fanout.testing.calls import Call, Json
from fanout.testing.defaults import default_reply
from fanout.testing.rates import Rates
from fanout.testing.replies import ErrorBody, Fault, Output, Reply, error_body, generate
from fanout.testing.server import Exchange, Server

Answer = str | Reply | Fault | None
Script = Callable[[Call], Answer | Awaitable[Answer]] | Sequence[Answer] | Answer
BatchScript = Callable[[OperationName], Fault | Awaitable[Fault | None] | None]

_WRITERS = {"chat": chat.write, "responses": responses.write, "messages": messages.write}
_STREAMS = {"chat": chat.stream, "messages": messages.stream}
_MODELS = {
    "object": "list",
    "data": [{"id": "test", "object": "model", "created": 0, "owned_by": "fanout"}],
}


class Provider:
    """A server of OpenAI's APIs and Anthropic's on 127.0.0.1, for the length of a `with` block.

    `script` decides each reply. It is a function of the `Call`, a list that is used up in order,
    or one answer for every call; None, and the end of a list, mean the default reply. A function
    runs on the provider's own asyncio loop, so one that waits must be async and use asyncio.
    The first exception that it raises is raised again when the block ends.

    `price` is dollars per million tokens, in and out, and then for cached input if that costs
    less. A reply takes `latency` seconds plus `token_latency` for each token, and `capacity`
    replies are worked on at once while the rest queue.

    A call is billed before that wait, so a client that gives up still pays.

    A batch is run at once, line by line through `script`, unless `hold_batches` leaves it to the
    controls of `batches[n]`. `batch_script` is asked before each request about a batch, with the
    operation's name, and may answer with a `Fault`. A billed one strikes after it is done.
    """

    def __init__(
        self,
        script: Script = None,
        *,
        price: Sequence[str | int | Decimal] = ("1", "2"),
        latency: float = 0.0,
        token_latency: float = 0.0,
        context_window: int | None = None,
        requests_per_second: float | None = None,
        api_key: str | None = None,
        fault_rate: float = 0.0,
        seed: int = 0,
        reply_tokens: int | None = None,
        capacity: int | None = None,
        record: bool = True,
        port: int = 0,
        cache_minimum: int = 1024,
        implicit_cache: bool = False,
        hold_batches: bool = False,
        batch_script: BatchScript | None = None,
    ) -> None:
        _require(0 <= fault_rate <= 1, "fault_rate must be between 0 and 1")
        _require(latency >= 0 and token_latency >= 0, "a latency cannot be negative")
        limits = {
            "context_window": context_window,
            "requests_per_second": requests_per_second,
            "reply_tokens": reply_tokens,
            "capacity": capacity,
        }
        for name, limit in limits.items():
            _require(limit is None or limit > 0, f"{name} must be above 0, or left out")

        self.script = script
        self.latency = latency
        self.token_latency = token_latency
        self.reply_tokens = reply_tokens
        self.hold_batches = hold_batches
        self.batch_script = batch_script
        self.calls: list[Call] = []
        self.requests = self.in_flight = self.peak_in_flight = 0
        self.input_tokens = self.output_tokens = 0
        self._rates = Rates.parse(price)
        self._bill = Decimal("0.000000")
        self._cache = Cache(cache_minimum, implicit=implicit_cache)
        self._admission = Admission(api_key, requests_per_second, context_window, fault_rate, seed)
        self._slot = asyncio.Semaphore(capacity) if capacity else contextlib.nullcontext()
        self._store = Store(self._run_line)
        self._shapes = AnthropicShape(self._store), OpenAIShape(self._store)
        self._record = record
        self._port = port
        self._server: Server | None = None
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        if self._server is not None:
            raise RuntimeError("a Provider serves once; make a new one")
        self._server = Server(self._route, self._port)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._server is not None:
            self._server.stop()
        if self._failure is not None:
            raise self._failure

    @property
    def url(self) -> str:
        if self._server is None:
            raise RuntimeError("the provider has not started; use `with Provider() as provider:`")
        return f"http://127.0.0.1:{self._server.port}/v1"

    @property
    def script(self) -> Script:
        return self._script

    @script.setter
    def script(self, script: Script) -> None:
        self._script = script
        self._ask: Callable[[Call], Answer | Awaitable[Answer]]
        if isinstance(script, str | Reply | Fault | None):
            self._ask = lambda call: script
        elif callable(script):
            self._ask = script
        else:
            answers = deque(script)
            self._ask = lambda call: answers.popleft() if answers else None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def bill(self) -> Decimal:
        """Dollars, exactly."""
        return self._bill

    @property
    def batches(self) -> list[Batch]:
        """In order of creation."""
        return self._store.batches

    @property
    def submitted(self) -> Counter[str]:
        """For each prompt, how many lines of batches have had it, whether they were run or not."""
        return self._store.submitted

    def _statement(self) -> Json:
        counters = "tokens input_tokens output_tokens requests in_flight peak_in_flight"
        return {"bill": f"{self.bill:f}"} | {name: getattr(self, name) for name in counters.split()}

    async def _route(self, exchange: Exchange) -> None:
        # Only the end of the path counts, so that Azure's and a gateway's prefixes work too.
        match exchange.method, exchange.path.split("/"):
            case "POST", [*_, "chat", "completions"]:
                await self._receive(exchange, chat.read)
            case "POST", [*_, "responses"]:
                await self._receive(exchange, responses.read)
            case "POST", [*_, "messages"]:
                await self._receive(exchange, messages.read)
            case "GET", [*_, "models"]:
                fault = self._admission.check_key(exchange.headers)
                exchange.send(*((fault.status, fault.body) if fault else (200, _MODELS)))
            case "GET", [*_, "bill"]:
                exchange.send(200, self._statement())
            case _:
                if operation := self._shapes[0].route(exchange) or self._shapes[1].route(exchange):
                    await self._manage(exchange, operation)
                else:
                    exchange.send(404, error_body("Unknown request URL.", "unknown_url"))

    async def _receive(
        self, exchange: Exchange, read: Callable[[int, Json, dict[str, str]], Call]
    ) -> None:
        try:
            call = read(self.requests + 1, json.loads(exchange.body), exchange.headers)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            exchange.send(400, error_body(f"Malformed request: {error!r}"))
            return
        call.path = exchange.path
        call.tier = "flex" if call.body.get("service_tier") == "flex" else "default"
        self._count(call)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            answer = self._admission.check(call) or await self._decide(call)
            if isinstance(answer, Fault):
                await self._fail(exchange, call, answer)
            else:
                await self._reply(exchange, call, answer)
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # pytest.fail raises no mere Exception
            call.status = 400  # which no client retries
            exchange.send(400, self._script_failed(error))
        finally:
            self.in_flight -= 1

    async def _manage(self, exchange: Exchange, operation: Operation) -> None:
        """Answer a request about a batch."""
        try:
            fault = self._admission.check_key(exchange.headers)
            if fault is None and self.batch_script is not None:
                asked = self.batch_script(operation.name)
                fault = await asked if inspect.isawaitable(asked) else asked
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            fault = Fault(400, self._script_failed(error))
        if fault is None:
            exchange.send(*self._perform(operation))
            return
        if fault.billed:
            self._perform(operation)
        if await self._strike(exchange, fault):
            exchange.send(fault.status, fault.content, fault.headers)

    def _perform(self, operation: Operation) -> Result:
        try:
            body = operation.do()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            missing = isinstance(error, LookupError) and operation.name != "create"
            return Result(
                404 if missing else 400, error_body(f"Cannot {operation.name}: {error!r}")
            )
        if operation.name == "create" and not self.hold_batches:
            self.batches[-1].finish()
        return Result(200, body)

    async def _run_line(self, call: Call) -> Result:
        self._count(call)
        try:
            answer = self._admission.check_size(call) or await self._decide(call)
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            answer = Fault(400, self._script_failed(error))
        if isinstance(answer, Fault):
            if answer.billed and answer.ending == "answer":
                self._charge(call, default_reply(call, self.reply_tokens))
            call.status = answer.status
            return Result(answer.status, _error(call, answer))
        self._cache.keep(self._cache.count(call))
        call.status = 200
        return Result(200, _WRITERS[call.api](call, answer, self._charge(call, answer)))

    def _count(self, call: Call) -> None:
        self.requests += 1
        call.number = self.requests
        if self._record:
            self.calls.append(call)

    def _script_failed(self, error: BaseException) -> Json:
        self._failure = self._failure or error
        return error_body(f"The test provider's script failed: {error!r}")

    async def _decide(self, call: Call) -> Reply | Fault:
        asked = self._ask(call)
        answer = await asked if inspect.isawaitable(asked) else asked
        if answer is None:
            return default_reply(call, self.reply_tokens)
        if not isinstance(answer, str | Reply | Fault):
            raise TypeError(f"a script answers with a str, Reply, Fault or None, not {answer!r}")
        return Reply(answer) if isinstance(answer, str) else answer

    def _charge(self, call: Call, reply: Reply) -> Output:
        output = generate(reply, self._admission.output_limit(call, ignore_cap=reply.ignore_cap))
        call.output_tokens = output.tokens
        call.cost = self._rates.cost(call)
        call.billed = True
        self._bill += call.cost
        self.input_tokens += call.input_tokens
        self.output_tokens += output.tokens
        return output

    async def _reply(self, exchange: Exchange, call: Call, reply: Reply) -> None:
        call.tier = reply.tier or call.tier
        entries = self._cache.count(call)
        output = self._charge(call, reply)
        latency = self.latency if reply.latency is None else reply.latency
        async with self._slot:
            await _sleep(latency)
            self._cache.keep(entries)
            if call.body.get("stream"):
                await self._stream(exchange, call, reply, output)
            else:
                await _sleep(output.tokens * self.token_latency)
                call.status = 200
                exchange.send(200, _WRITERS[call.api](call, reply, output), _named(call))

    async def _stream(self, exchange: Exchange, call: Call, reply: Reply, output: Output) -> None:
        now = asyncio.get_running_loop().time
        began = now()
        call.status = 200
        exchange.begin_stream(_named(call))
        for tokens, event in _STREAMS[call.api](call, reply, output):
            if exchange.closed:
                return
            await _sleep(began + tokens * self.token_latency - now())
            exchange.send_chunk(event)
        exchange.send_chunk(b"")

    async def _fail(self, exchange: Exchange, call: Call, fault: Fault) -> None:
        if fault.billed:
            self._charge(call, default_reply(call, self.reply_tokens))
        if await self._strike(exchange, fault):
            call.status = fault.status
            headers = {**_named(call), **(fault.headers or {})}
            exchange.send(fault.status, _error(call, fault), headers)

    async def _strike(self, exchange: Exchange, fault: Fault) -> bool:
        """Hang, or wait and perhaps drop the connection. True if an answer is still to be sent."""
        if fault.ending == "hang":
            await exchange.hang()
            return False
        await _sleep(self.latency if fault.latency is None else fault.latency)
        if fault.ending == "drop":
            exchange.drop()
        return fault.ending == "answer"


def _named(call: Call) -> dict[str, str]:
    return {"request-id" if call.api == "messages" else "x-request-id": f"req_{call.number}"}


def _error(call: Call, fault: Fault) -> object:
    """The provider's own errors have the shape of the API that was called."""
    own = fault.content
    if call.api == "messages" and isinstance(own, ErrorBody):
        return messages.error(fault.status, own["error"]["message"])
    return own


async def _sleep(seconds: float) -> None:
    if seconds > 0:
        await asyncio.sleep(seconds)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)
