"""The one reader: whoever sent the request, its raw answer becomes a Reply or a Failure here."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import chain
from typing import Any

from budgets import Usage
from fanout.models import anthropic, bills, faults, streams, turns
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Exchange, encode, parse
from fanout.models.faults import ReplyHead
from fanout.records import tokens
from fanout.records.messages import Failure, Fault, Reply, Request
from fanout.records.spelling import either

_TURNS = {"chat": turns.from_chat, "responses": turns.from_responses, "messages": anthropic.read}
_ID_HEADERS = ("x-request-id", "request-id", "apim-request-id", "mistral-correlation-id")
_ID = re.compile(r"\w[\w.:=/-]{0,199}", re.ASCII)
_FAILED = ("error", "insufficient_system_resource", "schema_enforcement_failed")
_SMALLEST_CUT = 1_000
_RUN = re.compile(r"(.)\1{3,}", re.DOTALL)


def read(endpoint: Endpoint, request: Request, exchange: Exchange) -> Reply | Failure:
    body = parse(exchange.answer)
    times: list[float] = []
    if body is None and exchange.status < 300 and endpoint.model.stream:
        body, times = streams.assemble(endpoint.api, exchange.chunks)
    had_schema = exchange.status >= 400 and endpoint.schema_for(request) is not None
    head = ReplyHead(exchange.status, exchange.headers, had_schema)
    got = judge(endpoint, head, exchange.text if body is None else body, len(request.messages))
    if isinstance(got, Failure):
        return got
    if got.usage and endpoint.dialect.kind != "service" and _prompt_was_cut(request, got.usage):
        said = (
            f"{endpoint.name} read only {got.usage.input:,} tokens of a longer prompt; "
            f"raise the server's context length, or lower {either('context_window')}"
        )
        cut = Failure(Fault.TOO_LONG, said, usage=got.usage, tier=got.tier)
        return replace(cut, status=head.status, request_id=got.request_id)
    if request.verbatim is not None:
        return replace(got, body=encode(body).decode())
    return replace(got, first_token=times[0], token_times=tuple(times)) if times else got


def read_broken(endpoint: Endpoint, exchange: Exchange, failure: Failure) -> Failure:
    """An answer that did not arrive whole. An error status says enough without its body."""
    head = ReplyHead(exchange.status, exchange.headers)
    if head.status >= 400:
        failure = faults.from_reply(endpoint, head, exchange.text, None)
        if failure.fault is Fault.REJECTED:  # the lost words may have shown a way out
            failure = replace(failure, fault=Fault.TRANSIENT)
    named = request_id(endpoint, head, None)
    return replace(failure, status=head.status or None, request_id=named)


def judge(endpoint: Endpoint, head: ReplyHead, body: object, position: int) -> Reply | Failure:
    """`body` is JSON or text. `position` sets this turn apart from others in its history."""
    fields = body if isinstance(body, dict) else {}
    usage = bills.usage(fields.get("usage"), cache_apart=endpoint.api == "messages")
    named = request_id(endpoint, head, body)
    turn = _turn(endpoint, head, body, position, usage)
    tier = _tier(endpoint, fields)
    if isinstance(turn, Failure):
        tier = tier if usage else None
        return replace(turn, status=head.status, tier=tier, request_id=named)
    if usage and not usage.output and (turn.message.text or turn.message.calls):
        usage = None
    cost = bills.reported_cost(fields.get("usage"))
    # A cost of zero is worth no more than the counts beside it.
    cost = cost if usage or cost else None
    note = turn.note and faults.redact(endpoint, turn.note)
    return Reply(
        turn.message,
        turn.ending,
        usage,
        cost,
        note,
        removed=turn.removed,
        context_full=turn.context_full,
        tier=tier,
        request_id=named,
    )


def _turn(
    endpoint: Endpoint, head: ReplyHead, body: object, position: int, usage: Usage | None
) -> turns.Turn | Failure:
    if head.status >= 300 or not isinstance(body, dict):
        return faults.from_reply(endpoint, head, body, usage)
    if error := _error(body):
        return faults.from_reply(endpoint, head, error, usage)
    try:
        return _TURNS[endpoint.api](body, position)
    except ValueError:
        said = f"{endpoint.name} at {endpoint.base_url} answered with something that is no reply"
        return Failure(Fault.TRANSIENT, said, maybe_billed=usage is None, usage=usage)


def _tier(endpoint: Endpoint, body: dict[str, Any]) -> str | None:
    match body:
        case {"service_tier": str(tier)} | {"usage": {"service_tier": str(tier)}}:
            return tier.lower() if _ID.fullmatch(tier) else None
    return "flex" if endpoint.tier == "flex" and endpoint.dialect.keeps_flex else None


def request_id(endpoint: Endpoint, head: ReplyHead, body: object) -> str | None:
    """What the provider's support asks for; failing that, the reply's own id."""
    fields = body if isinstance(body, dict) else {}
    # One at a time, since httpx is slow to miss a header.
    for name in chain(map(head.headers.get, _ID_HEADERS), map(fields.get, ("request_id", "id"))):
        if isinstance(name, str) and _ID.fullmatch(name) and name != endpoint.key:
            return name
    return None


def _error(body: dict[str, Any]) -> object:
    """An error under a status of 200: the provider had begun to answer when it failed."""
    choices = body.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    choice = choice if isinstance(choice, dict) else {}
    if error := body.get("error") or choice.get("error"):
        return error
    why = str(choice.get("finish_reason") or body.get("stop_reason"))
    return f"the reply ended with {why!r}" if why in _FAILED or "MALFORMED" in why.upper() else None


def _prompt_was_cut(request: Request, usage: Usage) -> bool:
    """Ollama drops what does not fit its context, and only the count of tokens shows it."""
    suspect = max(2 * usage.input, usage.input + _SMALLEST_CUT)
    text = "".join([message.text for message in request.messages])
    # A false alarm throws away a good reply, and tokenizers can do far better than the estimate
    # on digits, on other scripts and on runs of one character. So three counts must agree.
    return (
        tokens.bound(text) // 4 >= suspect
        and tokens.estimate(text) >= suspect
        and tokens.bound(_RUN.sub(r"\1", text)) // 4 >= suspect
    )
