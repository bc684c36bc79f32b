"""What goes to a model and what comes back, in terms that are neutral between APIs."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any, Literal

from budgets import Usage


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool. `arguments` is its JSON as written, which may be broken."""

    name: str
    arguments: str = "{}"
    id: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. `call_id` ties a tool's observation to its call.

    `opaque` is JSON that the provider attached to an assistant's turn and wants back unchanged.
    """

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    opaque: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """What a model is told of a tool."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Verbatim:
    """Fields that a user's own agent wrote for this `api`. `mark` is equal for equal requests."""

    api: Literal["chat", "responses"]
    fields: dict[str, Any]
    mark: str


@dataclass(frozen=True, slots=True)
class Request:
    """`schema` is a JSON Schema for the reply, which is sent where a provider can enforce it.

    `shared` is how many leading messages, with the tools, are a prefix that will be read again.
    `common` is how many characters of their text other workers' requests begin with too. What
    is `verbatim` is sent in place of the messages, and its reply keeps its whole `body`.
    """

    messages: tuple[Message, ...]
    max_output: int
    tools: tuple[ToolSpec, ...] = ()
    schema: dict[str, Any] | None = None
    shared: int = 0
    common: int = 0
    verbatim: Verbatim | None = None


class Ending(enum.StrEnum):
    """Why a reply ended. Providers' reasons are an open set, and an unknown one is not success."""

    DONE = "done"
    LENGTH = "length"
    REFUSED = "refused"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's turn, with no reasoning in its text.

    `usage` is None when the provider reported none that can be believed. `reported_cost` is the
    provider's own figure in nano-dollars. `note` holds a refusal's words or the unknown reason.
    `first_token` is in seconds, for streamed replies. `removed` is what was taken off the text by
    a guess, or could not be read as text. `request_id` is the provider's name for the call.
    `context_full` is the provider's own word for it; `Endpoint.context_filled` also goes by counts.
    `tier` is the provider's name for the service tier that it used, and "batch" for a batch's line.
    `token_times` are the seconds to each piece of a stream. They are not journalled.
    """

    message: Message
    ending: Ending
    usage: Usage | None
    reported_cost: int | None = None
    note: str = ""
    first_token: float | None = None
    removed: tuple[str, ...] = ()
    context_full: bool = False
    tier: str | None = None
    request_id: str | None = field(default=None, compare=False)
    token_times: tuple[float, ...] = field(default=(), compare=False, metadata={"exclude": True})
    body: str | None = None


class Fault(enum.StrEnum):
    """Why an attempt gave no reply, by what can be done about it."""

    UNREACHABLE = "unreachable"  # the request provably never left: retry
    NOT_RUN = "not_run"  # its batch expired or was cancelled first: submit it again
    RATE_LIMITED = "rate_limited"  # slow down, then retry
    TRANSIENT = "transient"  # 408, 409, 5xx, a broken connection, a body that is no reply: retry
    TIMED_OUT = "timed_out"  # retry
    TOO_LONG = "too_long"  # over the model's context: send less
    FILTERED = "filtered"  # the provider's content filter turned the request away
    MALFORMED = (
        "malformed"  # the provider threw out a call or JSON that the model wrote: correct it
    )
    SCHEMA_REFUSED = "schema_refused"  # the server cannot enforce the schema: ask without it
    REJECTED = "rejected"  # this request is wrong, and would be again
    FATAL = "fatal"  # a bad key, an unknown model, an empty account: every request would fail


@dataclass(frozen=True, slots=True)
class Failure:
    """An attempt that gave no reply. `message` is one line, and never holds a key.

    It is settled from `usage` if there is one; else lost whole if `maybe_billed`; else void.
    `written` is what the model wrote, where that was malformed and the provider shows it. `status`
    is the HTTP status, if an answer began. `tier` and `request_id` are as in a `Reply`.
    """

    fault: Fault
    message: str
    maybe_billed: bool = False
    usage: Usage | None = None
    retry_after: float | None = None
    written: str = ""
    tier: str | None = None
    status: int | None = field(default=None, compare=False)
    request_id: str | None = field(default=None, compare=False)

    @property
    def billable(self) -> bool:
        return self.maybe_billed or self.usage is not None
