"""Stages that code decides: a filter by a condition or a function, and the user's own columns."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from fanout.gate import Terms
from fanout.pipeline.filling import mark_of
from fanout.pipeline.stage import Known, Question, RowStage, key_of
from fanout.pipeline.texts import Texts
from fanout.records.documents import Part
from fanout.records.errors import Excluded, describe
from fanout.records.plan import Task
from fanout.records.stages import StageSpec
from fanout.records.tasks import TaskState
from fanout.rows import schemas
from fanout.rows.cells import Cell
from fanout.rows.conditions import Condition
from fanout.rows.table import Row
from fanout.run.stage import Cost
from fanout.run.working import Work
from fanout.tools import plain
from fanout.workers import Brief, Briefing, Caller, Context, Worker
from merge import Reason, Result, Verdict

if TYPE_CHECKING:
    from fanout.run.run import Run

_WHOLE = 2**62  # a function is given all of a row's text
_NO_TEXT = Part("", 0, 0, 1, 0, 0)


class Filtering(RowStage):
    """A row with items keeps those that pass, and is taken out if none does."""

    filters = True

    def __init__(self, spec: StageSpec, function: Callable[..., object] | None) -> None:
        super().__init__(spec)
        self._function = function
        self.condition = None if spec.condition is None else Condition.parse(spec.condition)

    def foresees(self, row: Row) -> bool:
        if self.condition is None:
            return False
        return self.condition.column in row.values(row.items[0] if row.items else None)

    def settle(
        self, row: Row, known: Sequence[Known | None], parts: Sequence[Part], source: str
    ) -> bool:
        if not row.items:
            return self._holds(row, None)
        row.items = [item for item in row.items if self._holds(row, item)]
        return bool(row.items)

    def remarks(self, rows: Sequence[Row]) -> Iterator[str]:
        if (condition := self.condition) is None:
            return
        column, text = condition.column, condition.text
        values = [row.value(column, item) for row in rows for item in row.items or [{}]]
        if not all(map(condition.comparable, values)):
            yield (
                f"stage {self.name} filtered out rows whose {column} cannot be compared with "
                f"{text}; they are in the table of rows"
            )
        alike = {
            e for e in values if isinstance(e, str) and e.strip().casefold() == text.casefold()
        }
        for each in sorted(alike) if condition.sign in ("=", "!=") else ():
            if condition.holds(each) != (condition.sign == "="):
                yield f"stage {self.name} takes {each!r} and {text!r} for different values"

    def _holds(self, row: Row, item: Mapping[str, Cell] | None) -> bool:
        if self.condition is not None:
            return self.condition.holds(row.value(self.condition.column, item))
        assert self._function is not None
        try:
            return bool(self._function(row.values(item)))
        except Exception as error:
            raise Excluded(Reason.FAILED, f"its function raised {describe(error)}") from None


class Computing(RowStage):
    """Nothing tells what a function will ask, so it is taken to read its row once."""

    terms: Terms
    room = _WHOLE

    def __init__(self, spec: StageSpec, briefing: Briefing, function: Callable[..., Any]) -> None:
        super().__init__(spec)
        self.terms, self._function, self._work = briefing.terms, function, Work(briefing)
        self.mark = mark_of(spec, self.terms, briefing.settings, spec.function, _wording(function))
        specs = briefing.settings.stages or ()
        self._taken = {*schemas.of_stages(specs), *(each.column for each in specs if each.column)}

    def on(self, terms: Terms) -> Self:
        twin = super().on(terms)
        twin._work = Work(self._work.briefing.on(terms))
        return twin

    def questions(self, row: Row, texts: Texts) -> list[Question]:
        [part] = texts.parts(row, self.room) or [_NO_TEXT]
        return [Question(row, part, key_of(self.mark, part.hash, json.dumps(row.values())))]

    def cost(self, pack: Sequence[Question]) -> Cost:
        return self._work.cost(TaskState(0, Task("_", "_"), None, pack[0].part))

    async def work(
        self, run: Run, caller: Caller, pack: Sequence[Question], briefs: Sequence[Brief]
    ) -> Sequence[Verdict]:
        row = pack[0].row

        async def add_columns(_: Task, context: Context[Any]) -> Result:
            added = await self._function(json.loads(json.dumps(row.values())), context)
            return Result(value=_as_columns(added, row, self._taken))

        worker = Worker(self._work.briefing, caller, run.dispatch, function=add_columns)
        return [await worker.work(briefs[0], run.deadline)]

    def settle(
        self, row: Row, known: Sequence[Known | None], parts: Sequence[Part], source: str
    ) -> bool:
        for each in filter(None, known):
            row.cells = row.cells | {
                name: Cell(value, "not_stated" if value is None else "unquoted", each.model)
                for name, value in each.result.value.items()
            }
        return True


def _wording(function: Callable[..., Any]) -> list[str]:
    """Its source, and the texts and numbers that it names, so that an edited one is run again."""
    if isinstance(function, functools.partial):
        return [
            *_wording(function.func),
            *_constants([*function.args, *function.keywords.values()]),
        ]
    own = function if inspect.isroutine(function) else type(function).__call__
    named = [*getattr(getattr(function, "__self__", function), "__dict__", {}).values()]
    with contextlib.suppress(TypeError, ValueError):
        around = inspect.getclosurevars(own := inspect.unwrap(own))
        named += [
            value for _, value in sorted((dict(around.globals) | dict(around.nonlocals)).items())
        ]
    try:
        source = inspect.getsource(own)
    except (OSError, TypeError):  # it was typed at a prompt
        code = getattr(own, "__code__", None)
        source = repr(code and (code.co_code, code.co_names, _constants(code.co_consts)))
    return [source, *_constants(named)]


def _constants(values: Iterable[object]) -> list[str]:
    return [repr(each) for each in values if isinstance(each, str | int | float)]


def _as_columns(returned: Any, row: Row, of_stages: Collection[str]) -> dict[str, Any]:
    added = {} if returned is None else plain(returned)
    if not isinstance(added, dict):
        kind = type(returned).__name__
        raise Excluded(
            Reason.FAILED, f"its function returned a {kind}; return a mapping of columns"
        )
    # A function may hand back the row that it was given, with more in it.
    added = {
        name: value for name, value in added.items() if (name, value) not in row.values().items()
    }
    if taken := sorted(added.keys() & {*row.input, *row.cells, *of_stages}):
        why = f"its function returned {taken[0]}, which the input or another stage has"
        raise Excluded(Reason.FAILED, f"{why}; use another name")
    return added
