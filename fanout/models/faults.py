"""What went wrong, by what can be done about it: error replies, and errors of the network."""

from __future__ import annotations

import email.utils
import math
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from budgets import Usage
from fanout.models.endpoint import Endpoint
from fanout.models.exchange import Exchange
from fanout.records.messages import Failure, Fault
from fanout.records.spelling import either


class _Rule(NamedTuple):
    statuses: range | tuple[int, ...]
    words: str
    fault: Fault
    advice: str = ""


_ANY = range(1000)
# 200 is for an error that arrives in place of a reply and names no status of its own.
_BAD_REQUEST = (200, 400, 422)
_KEY = "check the key in {key}"
_FUNDS = "add credit to the account"
_MODEL = "check the model's name and the base URL"
_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size|exceeds the available context"
    r"|maximum (context|prompt|model) length|exceeds? (the )?(model's )?context"
    r"|prompt is too long|input is too long|prompt too long|too large for model"
    r"|input token count.{0,40}exceeds|reduce the length of the messages|string_above_max_length"
)
_FILTER = r"content.filter|content_policy|invalid_prompt|was flagged|content exists risk"
_NO_MODEL = r"model_not_found|invalid.model|not a valid model|model not exist|decommissioned"
_BAD_SETTING = (
    r"unsupported.(parameter|value)|unknown.parameter|unrecognized request argument"
    r"|does not support (tools|thinking|(the )?effort)|thinking\S* is not supported"
    r"|enable-auto-tool-choice|service.tier"
    r"|max_tokens: \d+ > \d+|max_(completion_)?tokens is too large|greater than .?thinking"
)
_SPEND_LIMIT = r"api usage limits|spend_limit_reached|billing_hard_limit|blocked_api_access"
_ACCOUNT = (
    r"location is not supported|unsupported_country|not available in your (country|region)"
    r"|organization.(on.hold|restricted|has been disabled|must be verified)|billing_not_active"
    r"|account_deactivated"
)
_SCHEMA = r"schema|response.format|(text|output_config)\.format|grammar|structured.output"
_MALFORMED = (
    r"tool_use_failed|json_validate_failed|output_parse_failed|malformed_function_call"
    r"|schema_enforcement_failed"
)

# The first rule that matches decides.
_RULES = (
    _Rule(_ANY, r"insufficient_quota|credit balance is too low", Fault.FATAL, _FUNDS),
    _Rule((402,), "", Fault.FATAL, _FUNDS),
    _Rule(_ANY, _SPEND_LIMIT, Fault.FATAL, "raise the account's limit, or resume when it resets"),
    _Rule((*_BAD_REQUEST, 401, 403), _ACCOUNT, Fault.FATAL, "check the account with the provider"),
    _Rule(_ANY, r"anthropic-workspace-id", Fault.FATAL, "check ANTHROPIC_WORKSPACE_ID"),
    _Rule(_BAD_REQUEST, _MALFORMED, Fault.MALFORMED),
    # More than a whole minute's allowance of tokens: waiting cannot help.
    _Rule((429,), r"request too large", Fault.TOO_LONG),
    _Rule((429,), "", Fault.RATE_LIMITED),
    _Rule((200,), r"rate_limit", Fault.RATE_LIMITED),
    _Rule((413,), "", Fault.TOO_LONG),
    _Rule((*_BAD_REQUEST, 500), _OVERFLOW, Fault.TOO_LONG),
    _Rule((*_BAD_REQUEST, 403), _FILTER, Fault.FILTERED),
    _Rule((*_BAD_REQUEST, 404, 500, 501), _SCHEMA, Fault.SCHEMA_REFUSED),
    _Rule((401, 403), "", Fault.FATAL, _KEY),
    _Rule(_BAD_REQUEST, r"(invalid|incorrect|valid).api.key|api key (not|exp)", Fault.FATAL, _KEY),
    _Rule((404, 405, 410, 501), "", Fault.FATAL, _MODEL),
    _Rule(_BAD_REQUEST, _NO_MODEL, Fault.FATAL, _MODEL),
    _Rule(
        _BAD_REQUEST,
        r"use .max_completion_tokens",
        Fault.FATAL,
        "this server passes requests on to OpenAI, so name the model openai:{name}",
    ),
    _Rule(
        _BAD_REQUEST, _BAD_SETTING, Fault.FATAL, f"change the options, the model or {either('api')}"
    ),
    _Rule((407,), "", Fault.FATAL, "check the login in HTTP_PROXY or HTTPS_PROXY"),
    _Rule(range(300, 400), "", Fault.FATAL, "redirects are not followed; give the final base URL"),
    _Rule((408, 409), "", Fault.TRANSIENT),
    _Rule(range(400, 500), "", Fault.REJECTED),
    _Rule(_ANY, "", Fault.TRANSIENT),
)
# A gateway gave up on a server that may have finished the work.
_GATEWAY = (502, 504, 524)
# How Gemini and Groq say what OpenAI says with a 429: the flex tier has no room now.
_NO_CAPACITY = (498, 503)
_LONGEST_MESSAGE = 300
# Where an error repeats the prompt or the reply, whose words say nothing of the fault.
_ECHOES = ("failed_generation", "input")
_KEY_SHAPED = re.compile(r"\b(sk-|gsk_|xai-|AIza|Bearer |Basic )[\w*.=+/-]{8,}")


class ReplyHead(NamedTuple):
    """What is known of a reply or an error, apart from its body, and of the request behind it."""

    status: int
    headers: Mapping[str, str] = MappingProxyType({})
    had_schema: bool = False


def from_reply(endpoint: Endpoint, head: ReplyHead, error: object, usage: Usage | None) -> Failure:
    """`error` is the provider's account of it: JSON of any shape, or text."""
    accepted = head.status < 300
    status = head.status
    if accepted:
        code = error.get("code") if isinstance(error, dict) else None
        status = code if isinstance(code, int) and 400 <= code < 600 else 200
    words = str(_without_echoes(error))[:4000].lower()
    if endpoint.tier == "flex" and status in _NO_CAPACITY:
        status = 429
    rules = (r for r in _RULES if head.had_schema or r.fault is not Fault.SCHEMA_REFUSED)
    rule = next(r for r in rules if status in r.statuses and re.search(r.words, words))
    said = redact(endpoint, _message(error)).rstrip(".") or "no reason given"
    message = f"{endpoint.name} at {endpoint.base_url} answered {head.status}: {said}"
    if rule.advice:
        own = endpoint.model.api_key or endpoint.model.client
        key = "the Model or client that you gave" if own else endpoint.key_env
        message += "; " + rule.advice.format(key=key, name=endpoint.name)
    malformed = rule.fault is Fault.MALFORMED  # so the model has done its work
    maybe_billed = usage is None and (accepted or malformed or status in _GATEWAY)
    wait = _retry_after(head.headers)
    return Failure(rule.fault, message, maybe_billed, usage, wait, _written(error))


def from_setup(endpoint: Endpoint, error: Exception) -> Failure:
    said = redact(endpoint, str(error))
    advice = "check the key, the proxy variables and SSL_CERT_FILE"
    return Failure(Fault.FATAL, f"cannot call {endpoint.base_url}: {said}; {advice}")


def from_exception(endpoint: Endpoint, error: Exception, *, left: bool) -> Failure:
    """`left` says whether the request may have left."""
    chain = list(causes(error))
    said = redact(endpoint, next(filter(None, map(str, reversed(chain))), type(error).__name__))
    if left:
        message = f"the connection to {endpoint.base_url} broke: {said}"
        return Failure(Fault.TRANSIENT, message, maybe_billed=True)
    message = f"cannot reach {endpoint.base_url}: {said}"
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in chain):
        return Failure(Fault.FATAL, f"{message}; to trust its issuer, set SSL_CERT_FILE")
    return Failure(Fault.UNREACHABLE, message)


def from_deadline(endpoint: Endpoint, exchange: Exchange) -> Failure:
    within = f"within {exchange.timeout:g} s"
    if exchange.left:
        message = f"{endpoint.name} at {endpoint.base_url} did not answer {within}"
        return Failure(Fault.TIMED_OUT, message, maybe_billed=True)
    return Failure(Fault.UNREACHABLE, f"cannot reach {endpoint.base_url} {within}")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error and what led to it, outermost first."""
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def redact(endpoint: Endpoint, text: str) -> str:
    """One short, printable line with no key in it. Providers echo keys, and proxies headers."""
    client_key = getattr(endpoint.model.client, "api_key", None)
    for secret in (endpoint.key, client_key, *endpoint.address.secrets):
        if secret:
            # A stand-in key such as "x" must not eat the letters of other words.
            edge = r"\b" if len(secret) < 8 and secret.isalnum() else ""
            text = re.sub(edge + re.escape(secret) + edge, "[redacted]", text)
    text = " ".join(_KEY_SHAPED.sub("[redacted]", text).split())
    line = "".join(filter(str.isprintable, text[:_LONGEST_MESSAGE]))
    return line + "…" if len(text) > _LONGEST_MESSAGE else line


def _without_echoes(error: object, depth: int = 4) -> object:
    if depth and isinstance(error, list):
        return [_without_echoes(each, depth - 1) for each in error]
    if depth and isinstance(error, dict):
        names = (name for name in error if name not in _ECHOES)
        return {name: _without_echoes(error[name], depth - 1) for name in names}
    return error


def _written(error: object) -> str:
    match error:
        case {"error": {"failed_generation": str(text)}} | {"failed_generation": str(text)}:
            return text
    return ""


def _message(error: Any) -> str:
    for _ in range(4):
        if isinstance(error, list) and error:
            error = error[0]
        elif isinstance(error, dict):
            names = ("error", "message", "detail", "msg")
            error = next((error[name] for name in names if error.get(name)), error)
    return str(error or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        if value := headers.get(name):
            try:
                seconds = float(value) / scale
            except ValueError:
                try:
                    seconds = email.utils.parsedate_to_datetime(value).timestamp() - time.time()
                except (ValueError, OverflowError):
                    continue
            if math.isfinite(seconds):
                return max(seconds, 0.0)
    return None
