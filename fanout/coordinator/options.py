"""The options of a run. Give them to a run, or to the `Coordinator` as defaults for all."""

from __future__ import annotations

import difflib
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from decimal import Decimal
from typing import Any, Literal, TypedDict

from fanout.coordinator.arguments import require
from fanout.records.approvals import Approver
from fanout.records.errors import InputError
from fanout.records.events import Event
from fanout.records.plan import Check, Task
from fanout.records.strategies import Shape, StrategyName
from fanout.run.job import MergeFunction
from fanout.tools import McpServer, Tool
from fanout.workers import Policy, Prompts, WorkerFunction

AnyPath = str | os.PathLike[str]
Amount = str | int | float | Decimal
Watcher = Callable[[Event], Awaitable[object] | object]

_BUDGETS = {"budget", "budget_tokens"}


class ResumeOptions(TypedDict, total=False):
    """What a journal cannot keep, and what may change when a run is resumed."""

    tasks: Iterable[Task] | AnyPath | None
    tools: Sequence[Tool | McpServer] | AnyPath | None
    context: Any
    worker: WorkerFunction | None
    merge: MergeFunction | None
    policy: Policy | None
    check: Check | None
    output_type: Any
    state: Any
    approve: Approver | None

    concurrency: int | None
    timeout: float | None
    deadline: float | None
    retries: int | None
    backoff: float | None
    cluster: str | None
    executor: Executor | None

    journal: AnyPath | None
    on_event: Watcher | Sequence[Watcher] | None
    event_content: bool | None


class Options(ResumeOptions, total=False):
    documents: Iterable[AnyPath] | AnyPath | Mapping[str, str | bytes] | None
    include: Sequence[str] | None
    exclude: Sequence[str] | None
    per_record: bool | None
    sample: int | None
    seed: int | None
    reuse: str | None

    budget: Amount | None
    budget_tokens: int | str | None

    strategy: Literal["auto"] | StrategyName | None
    shape: Shape | None
    rounds: int | None
    max_steps: int | None
    continuations: int | None
    quotes: bool | None
    fields: Mapping[str, Any] | AnyPath | None
    prompts: Prompts | None
    approve_writes: bool | None
    participants: Sequence[str] | None

    run_id: str | None
    pipeline: str | None
    tags: Mapping[str, str] | None


def chosen(defaults: Mapping[str, Any], given: Mapping[str, Any], known: type) -> dict[str, Any]:
    """The given options over the defaults. None counts as not given."""
    names = list(known.__annotations__)
    for name in given.keys() - names:
        if name in Options.__annotations__:
            raise InputError(f"{name} is part of the job, which a resume keeps; start a new run")
        near = difflib.get_close_matches(name, names, 1, 0)
        raise InputError(f"there is no option {name!r}; did you mean {near[0]!r}?")
    given = {name: value for name, value in given.items() if value is not None}
    require(**given)
    watchers = given.get("on_event", ())
    if not all(map(callable, watchers if isinstance(watchers, Sequence) else [watchers])):
        raise InputError("on_event cannot be called; give a function, or a list of them")
    if given.keys() & _BUDGETS:  # one kind of budget replaces the other
        defaults = {name: value for name, value in defaults.items() if name not in _BUDGETS}
    return {**defaults, **given}


def watchers_of(options: Mapping[str, Any]) -> list[Watcher]:
    given = options.get("on_event", ())
    return [given] if callable(given) else list(given)
