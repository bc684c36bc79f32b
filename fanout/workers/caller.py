"""Getting a whole reply out of a model that may be cut off, for workers and coordinator alike."""

from __future__ import annotations

import enum
import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from fanout.gate import Attempt, ModelClient
from fanout.records import tokens
from fanout.records.errors import ContextFull, CutOff, Excluded, Limit, Malformed
from fanout.records.messages import Ending, Message, Reply, Request, ToolSpec
from fanout.records.settings import Role
from fanout.workers.prompts import Prompts, fill
from merge import Reason, Removal

T = TypeVar("T")

_NOT_THE_ANSWER = "it was taken for reasoning, or was not text"
_CORRECTIONS = 2
_WIDER = 4
# Chat templates add tokens that no text accounts for; some providers add a whole prompt for tools.
_PER_REQUEST, _PER_MESSAGE, _PER_TOOL, FOR_TOOLS = 64, 16, 64, 600


def bound(messages: Iterable[Message]) -> int:
    total = 0
    for message in messages:
        total += _PER_MESSAGE + tokens.bound(message.text) + len(message.call_id)
        for call in message.calls:
            total += _PER_TOOL + tokens.bound(call.name + call.arguments + call.id)
        if message.opaque:
            total += len(json.dumps(message.opaque))
    return total


def overhead(tools: Sequence[ToolSpec]) -> int:
    """The bound on a request with no messages."""
    described = (tool.name + tool.description + json.dumps(tool.parameters) for tool in tools)
    fixed = _PER_REQUEST + (FOR_TOOLS if tools else 0)
    return fixed + sum(_PER_TOOL + tokens.bound(text) for text in described)


class History:
    """Bytes overcount prose fourfold, so once a provider has counted, its count is used.

    `common` and `shared` say what is worth caching, as in a `Request`.
    """

    def __init__(
        self, messages: Iterable[Message], tools: tuple[ToolSpec, ...] = (), common: int = 0
    ) -> None:
        self.common, self.shared = common, 0
        self.messages = list(messages)
        self.tools = tools
        self._counted = 0
        self._count = overhead(tools)

    def bound(self) -> int:
        return self._count + bound(self.messages[self._counted :])

    def will_be_read_again(self) -> None:
        self.shared = len(self.messages)

    def counted(self, count: int) -> None:
        """A request that held all these messages, and maybe more, was this many tokens."""
        self._counted, self._count = len(self.messages), count

    def replace(self, index: int, message: Message) -> None:
        self.messages[index] = message
        self._counted, self._count = 0, overhead(self.tools)


class Recovery(enum.Enum):
    ACCEPT = enum.auto()
    GO_ON = enum.auto()
    RESEND_CALL = enum.auto()
    THINK_LESS = enum.auto()
    CONTEXT_FULL = enum.auto()
    GIVE_UP = enum.auto()


def recovery_from(reply: Reply, *, context_full: bool, may_continue: bool) -> Recovery:
    if reply.ending is not Ending.LENGTH:
        return Recovery.ACCEPT
    if reply.usage is None:  # the cap or the context? Do not guess.
        return Recovery.GIVE_UP
    if context_full:
        return Recovery.CONTEXT_FULL
    if not may_continue:
        return Recovery.GIVE_UP
    if reply.message.calls:
        return Recovery.RESEND_CALL
    return Recovery.GO_ON if reply.message.text.strip() else Recovery.THINK_LESS


@dataclass(frozen=True, slots=True)
class Caller:
    """One attempt's way to one model. `removed` gathers what was taken off its replies."""

    client: ModelClient
    attempt: Attempt
    role: Role
    prompts: Prompts
    continuations: int
    removed: list[Removal] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.client.warn(text)

    async def ask(
        self, system: str, prompt: str, cap: int, read: Callable[[str], T], total: int | None = None
    ) -> T:
        """One question and its answer. If `read` raises ValueError, the model may mend it once."""
        instructions = [Message("system", system)] if system else []
        history = History([*instructions, Message("user", prompt)])
        for last in (False, True):
            reply = await self.complete(history, cap, total=total)
            if not reply.text.strip():
                raise Excluded(Reason.EMPTY, "the model said nothing")
            try:
                return read(reply.text)
            except ValueError as error:
                if last:
                    raise Excluded(Reason.CHECK_FAILED, str(error), reply.text) from None
                history.messages += [reply, Message("user", fill(self.prompts.rejected, why=error))]
        raise AssertionError("unreachable")

    async def complete(
        self,
        history: History,
        cap: int,
        *,
        tail: str = "",
        total: int | None = None,
        schema: dict[str, Any] | None = None,
        widest: int = 0,
    ) -> Message:
        """The model's next turn, joined from its pieces. The history is left as it was.

        `tail` is said last, for this turn only. `total` caps the output of all the pieces together.
        A provider that can is made to keep to the `schema`. A `cap` that is only a guess is raised
        after each cut, as far as the `widest`.
        """
        extra = [Message("user", tail)] if tail else []
        size = history.bound() + bound(extra)
        left = 3 * cap if total is None else total
        text, continuations = "", self.continuations
        corrections = _CORRECTIONS if self.prompts.malformed else 0
        ran_into: Limit | None = None
        for piece in itertools.count():
            request = Request(
                *((*history.messages, *extra), min(cap, left), history.tools),
                shared=history.shared,
                common=history.common,
            )
            if schema is not None and not text:  # or it would start the JSON again
                request = self.client.with_schema(request, schema)
                size += self.client.terms.endpoint.schema_size(request)
            try:
                reply, sent_cap = await self.client.ask(
                    self.attempt, self.role, request, size, continuation=piece > 0
                )
            except Excluded as error:
                if not (isinstance(error, Malformed) and corrections):
                    error.output, error.limit = text or error.output, error.limit or ran_into
                    raise
                added = _answered(error.written, self.prompts.malformed)
                extra += added
                size, corrections = size + bound(added), corrections - 1
                continue
            said = reply.message
            text += said.text
            self.removed.extend(Removal(each, _NOT_THE_ANSWER) for each in reply.removed)
            # A piece that was cut short for want of money is not held against the model.
            starved = sent_cap < request.max_output
            is_cut, is_silent = reply.ending is Ending.LENGTH and not starved, not said.text.strip()
            too_low = is_cut and cap < widest
            continuations -= not (starved or (too_low and is_silent))
            if too_low:
                cap = min(_WIDER * cap, widest)
            elif is_cut and is_silent:  # if the money now runs out, more of it alone will not help
                ran_into = "max_output_tokens"
            if reply.usage is not None:
                left -= 0 if starved and not said.text else reply.usage.output
                if self.client.fallback is None:  # one model's count is no bound on another's
                    size = reply.usage.input
                    history.counted(size)
            may_continue = continuations >= 0 and left > 0
            full = self.client.terms.endpoint.context_filled(reply, sent_cap)
            move = recovery_from(reply, context_full=full, may_continue=may_continue)
            if move is Recovery.ACCEPT:
                _require_success(reply, text)
                return said if text == said.text else replace(said, text=text)
            if move is Recovery.CONTEXT_FULL:
                raise ContextFull(Reason.TRUNCATED, "the context filled up before the reply ended")
            if move is Recovery.GIVE_UP:
                break
            # A cut call is left out: providers refuse a history with broken arguments.
            added = _answered(said.text, self._follow_up(move))
            extra += added
            size += bound(added)
        raise CutOff(text or None)

    def _follow_up(self, move: Recovery) -> str:
        return {
            Recovery.GO_ON: self.prompts.cut_text,
            Recovery.RESEND_CALL: self.prompts.cut_call,
            Recovery.THINK_LESS: self.prompts.cut_reasoning,
        }[move]


def _answered(said: str, told: str) -> list[Message]:
    return [*([Message("assistant", said)] if said.strip() else []), Message("user", told)]


def _require_success(reply: Reply, text: str) -> None:
    if reply.ending is Ending.REFUSED:
        raise Excluded(Reason.REFUSED, reply.note or "the model refused", text or None)
    if reply.ending is Ending.UNKNOWN:
        note = f"its reply ended in a way that is not known to be success ({reply.note})"
        raise Excluded(Reason.FAILED, note, text or None)
