"""What users' own worker and merge functions are given: their way to spend."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, overload

from typing_extensions import TypeVar

from fanout.host import Portal
from fanout.records.errors import InputError
from fanout.records.messages import ToolCall
from fanout.records.text import storable
from fanout.tools import Observation, Tool, plain
from fanout.workers.caller import Caller
from fanout.workers.prompts import fill
from fanout.workers.values import read_typed, schema_of
from merge import Gap, Result, Source

if TYPE_CHECKING:
    from openai import AsyncOpenAI

    from fanout.workers.relay import Relay

T = TypeVar("T")
C = TypeVar("C", default=Any)


@dataclass(frozen=True, kw_only=True)
class Context(Generic[C]):
    """Every call through it is held against the share, journalled, and replayed on resume.

    A worker has its `document`, if any, and the trusted results that it depends on as `inputs`.
    A merge has `left_out`. `context` is the object given to the run as `context=`: annotate
    the parameter as `Context[YourType]`, and a type checker knows it.
    """

    goal: str
    context: C
    document: Source | None = None
    inputs: Mapping[str, Result] = field(default_factory=dict)
    earlier_effects: Sequence[str] = ()
    left_out: Sequence[Gap] = ()
    _portal: Portal = field(repr=False)
    _caller: Caller = field(repr=False)
    _cap: int = field(repr=False)
    _call: Callable[[ToolCall], Awaitable[Observation]] | None = field(default=None, repr=False)
    _work: Callable[[], Awaitable[Result]] | None = field(default=None, repr=False)

    @overload
    async def ask(
        self, prompt: str, *, system: str = "", max_output_tokens: int | None = None
    ) -> str: ...

    @overload
    async def ask(
        self,
        prompt: str,
        *,
        output_type: type[T],
        system: str = "",
        max_output_tokens: int | None = None,
    ) -> T: ...

    async def ask(
        self,
        prompt: str,
        *,
        output_type: Any = None,
        system: str = "",
        max_output_tokens: int | None = None,
    ) -> Any:
        """Ask the model, with a fresh history. Cut replies are continued.

        Raises `Excluded` if there is no whole reply or the share cannot pay for one. Let that pass,
        and the task is named with its reason.
        """
        for name, text in (("prompt", prompt), ("system", system)):
            if not isinstance(text, str):
                raise InputError(
                    f"ask takes its {name} as text, not as a {type(text).__name__}; "
                    "give one string, and the instructions as system="
                )
        cap = self._cap if max_output_tokens is None else max_output_tokens
        if not isinstance(cap, int) or cap < 1:
            raise InputError(f"max_output_tokens must be a whole number above zero, not {cap!r}")
        if output_type is not None:
            typed = fill(self._caller.prompts.typed, schema=schema_of(output_type))
            system = f"{system}\n\n{typed}".strip()

        def read(text: str) -> Any:
            return text if output_type is None else read_typed(text, output_type)

        return await self._portal.call(
            lambda: self._caller.ask(storable(system), storable(prompt), cap, read)
        )

    def openai(self) -> AsyncOpenAI:
        """A client for your own agent, whose chat and Responses calls are metered like `ask`.

        A call that cannot be bounded or priced raises `openai.BadRequestError`. When the share runs
        out, your function is cancelled. The agent's own tools run outside the run's approvals, and
        run again on a resume.
        """
        return self._relay.client()

    @cached_property
    def _relay(self) -> Relay:
        from fanout.workers.relay import Relay  # the SDK is slow to import

        return Relay(self._portal, self._caller, self._cap)

    async def call(self, tool: Tool | str, /, **arguments: Any) -> Observation:
        """Call one of the run's tools as a model would, approvals included. It fails by `ok`."""
        if (dispatch := self._call) is None:
            raise InputError("a merge cannot call tools; call them from a worker")
        call = ToolCall(tool if isinstance(tool, str) else tool.name, json.dumps(plain(arguments)))
        return await self._portal.call(lambda: dispatch(call))

    async def work(self) -> Result:
        """Do the task as the built-in worker would, with tools and checked quotes."""
        if self._work is None:
            raise InputError("a merge has no task to work on; use ask")
        return await self._portal.call(self._work)
