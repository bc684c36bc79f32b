"""Making a tool from a procedure, and one call of it from start to recorded end."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any, Literal, TypedDict, Unpack, get_args, overload

import trio

from fanout.host import ungrouped
from fanout.records.errors import InputError
from fanout.tools.context import ToolContext
from fanout.tools.definitions import EFFECTS, Tool, signature_of
from fanout.tools.dispatch import HALTS
from fanout.tools.observations import Observation, plain
from fanout.tools.runbooks.envelopes import Declaration, Envelope, Mode
from fanout.tools.runbooks.recordings import fitted
from fanout.tools.runbooks.walks import Tracks, Walk
from merge import Coverage

Procedure = Callable[..., Any]

_CONTEXT = "tool context"  # no argument of a procedure can have this name


class RunbookOptions(TypedDict, total=False):
    uses: Iterable[Tool]
    version: str
    coverage: Coverage
    mode: Mode
    max_rows: int
    limit: int
    record: Literal["walk", "full"]
    name: str


@overload
def runbook(procedure: Procedure, /, **settings: Unpack[RunbookOptions]) -> Tool: ...


@overload
def runbook(**settings: Unpack[RunbookOptions]) -> Callable[[Procedure], Tool]: ...


def runbook(
    procedure: Procedure | None = None, /, **settings: Unpack[RunbookOptions]
) -> Tool | Callable[[Procedure], Tool]:
    """Make a tool from a typed procedure, sync or async. An argument typed `Walk` is its handle.

    It may call only the tools that it `uses`, and has the strongest of their effects. `version`
    names its rules, and `coverage` is its own. Of its verdicts it returns `max_rows` (50) at most:
    with a table in `mode` "prose", without in "panel". `record="full"` also keeps what tools said.
    """
    if procedure is None:
        return lambda procedure: runbook(procedure, **settings)
    if not callable(procedure) or isinstance(procedure, Tool):
        raise InputError("@runbook goes on a plain function; name its tools as uses=[...]")
    return _Runbook(procedure, settings).tool


class _Runbook:
    def __init__(self, procedure: Procedure, settings: RunbookOptions) -> None:
        name = settings.get("name") or procedure.__name__
        given = settings.get("uses", ())
        uses = tuple(given) if isinstance(given, Iterable) else (given,)
        _check(name, settings, uses)
        parameters, bind, self.handle = signature_of(procedure, Walk)
        if uses and self.handle is None:
            raise InputError(
                f"runbook {name} cannot call its tools; give it an argument walk: Walk"
            )
        self.procedure = procedure
        self.sync = not inspect.iscoroutinefunction(procedure)
        self.full = settings.get("record") == "full"
        self.declared = Declaration(
            name=name,
            version=str(settings.get("version") or "undeclared"),
            coverage=settings.get("coverage", Coverage()),
            mode=settings.get("mode", "prose"),
            max_rows=settings.get("max_rows", 50),
            limit=settings.get("limit", 8000),
        )
        self.tool = Tool(
            name=name,
            description=inspect.getdoc(procedure) or "",
            parameters=parameters,
            effect=max((each.effect for each in uses), key=EFFECTS.index, default="read"),
            function=self._run_sync if self.sync else self._run,
            bind=bind,
            context_parameter=_CONTEXT,
            limit=self.declared.limit,
            uses=uses,
        )

    async def _run(self, /, *_: Any, **arguments: Any) -> Observation:
        call = _Call(self, arguments)
        try:
            with ungrouped():
                call.returned = await call.start()
        except Exception as error:
            call.error = error
        return await call.inside.portal.call(call.finish)

    def _run_sync(self, /, *_: Any, **arguments: Any) -> Observation:
        call = _Call(self, arguments)
        try:
            call.returned = call.start()
        except Exception as error:
            call.error = error
        return call.inside.portal.submit(call.finish).result()


class _Call:
    """Everything that changes lives here, so calls of one runbook share nothing."""

    def __init__(self, book: _Runbook, arguments: dict[str, Any]) -> None:
        context: ToolContext[Any] | None = arguments.pop(_CONTEXT, None)
        if context is None or context._inside is None:
            raise InputError(
                f"runbook {book.tool.name} runs only inside a run; "
                "to test it, give it to an Agent with a scripted policy"
            )
        self.inside = context._inside
        self.returned: Any = None
        self.error: Exception | None = None
        self._book = book
        self._arguments = arguments
        self._tracks = Tracks()
        self._walk = Walk(self.inside, self._tracks, context.context, sync=book.sync)
        self._envelope = Envelope(book.declared, self._tracks, self.inside.reference)
        self._recorded = False

    def start(self) -> Any:
        self.inside.portal.submit(self._watch)
        handle = {self._book.handle: self._walk} if self._book.handle else {}
        return self._book.procedure(**self._arguments, **handle)

    async def finish(self) -> Observation:
        """On the engine, once the procedure has returned, raised or paused."""
        envelope = self._envelope
        try:
            while self._tracks.in_flight:  # cancelling an action would leave it in doubt
                await next(iter(self._tracks.in_flight)).wait()
            if isinstance(halt := self._tracks.halt or self.error, HALTS):
                raise halt
            return envelope.raised(self.error) if self.error else envelope.returned(self.returned)
        finally:
            await self._record()

    async def _watch(self) -> None:
        """A procedure that is cancelled never reaches `finish`, and its walk shows where it was."""
        try:
            await trio.sleep_forever()
        finally:
            await self._record()

    async def _record(self) -> None:
        if not self._recorded:
            self._recorded = True
            with trio.CancelScope(shield=True):
                await self.inside.record(self._recording())

    def _recording(self) -> dict[str, Any]:
        book, envelope, verdicts = self._book, self._envelope, self._tracks.verdicts
        steps, dropped = fitted(self._tracks.steps)
        note: dict[str, Any] = {
            "version": book.declared.version,
            "steps": steps,
            "dropped": dropped,
        }
        if envelope.warnings:
            note["warnings"] = envelope.warnings
        if envelope.rows:
            note |= {"rows": list(map(asdict, envelope.rows)), "row_count": len(verdicts.rows)}
        if book.full:
            uses = {each.name: each.effect for each in book.tool.uses or ()}
            note["full"] = {
                "state": {"arguments": plain(self._arguments), "rows": plain(verdicts.rows)},
                "events": [step.event() for step in self._tracks.steps],
                "structure": {"uses": uses, "legend": verdicts.legend()},
            }
        return note


def _check(name: str, settings: RunbookOptions, uses: tuple[Tool, ...]) -> None:
    def refuse(problem: str) -> InputError:
        return InputError(f"runbook {name}: {problem}")

    for unknown in settings.keys() - RunbookOptions.__annotations__.keys():
        raise refuse(f"there is no {unknown!r}; use {', '.join(RunbookOptions.__annotations__)}")
    for each in uses:
        if not isinstance(each, Tool):
            what = getattr(each, "__name__", each)
            raise refuse(f'it uses {what}, which is not a tool; mark it @tool(effect="read")')
    if settings.get("mode", "prose") not in get_args(Mode):
        raise refuse('its mode must be "prose" or "panel"')
    if settings.get("record", "walk") not in ("walk", "full"):
        raise refuse('its record must be "walk" or "full"')
    if not isinstance(settings.get("coverage", Coverage()), Coverage):
        raise refuse("give its coverage as a Coverage(...)")
    if settings.get("max_rows", 1) < 1:
        raise refuse("its max_rows must be at least 1")
