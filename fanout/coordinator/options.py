"""The options of a run. Give them to a run, or to the `Coordinator` as defaults for all."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from decimal import Decimal
from typing import Any, Generic, Literal, Protocol, cast

from typing_extensions import TypedDict, TypeForm, TypeVar

from budgets import Price
from fanout.coordinator.arguments import require
from fanout.documents import Reader
from fanout.models.model import Model, Tier
from fanout.records.approvals import Approver
from fanout.records.errors import InputError
from fanout.records.events import Event
from fanout.records.plan import Check, Task
from fanout.records.strategies import Shape, StrategyName
from fanout.run.job import MergeFunction
from fanout.stages import AnyStage
from fanout.tools import McpServer, Tool
from fanout.workers import Policy, Prompts, WorkerFunction

AnyPath = str | os.PathLike[str]
Amount = str | int | float | Decimal
AnyPrice = Price | str | tuple[Amount, ...]
Watcher = Callable[[Event], object] | Callable[[dict[str, Any]], object]
"""Sync or async."""

T = TypeVar("T", default=Any)

_BUDGETS = {"budget", "budget_tokens"}


class Frame(Protocol):
    """A data frame of pandas or polars, or a table of pyarrow."""

    @property
    def columns(self) -> Any: ...


Records = Sequence[Mapping[str, Any]] | Frame


class _OfEveryCall(TypedDict, Generic[T], total=False):
    context: Any
    merge: MergeFunction | None
    output_type: TypeForm[T] | None

    fallback_model: Model | str | None
    fallback_price: AnyPrice | None

    concurrency: int | None
    timeout: float | None
    retries: int | None
    backoff: float | None

    journal: AnyPath | None
    on_event: Watcher | Sequence[Watcher] | None
    event_content: bool | None


class ResumeOptions(_OfEveryCall[T], total=False):
    """What a journal cannot keep, and what may change when a run is resumed."""

    stages: Sequence[AnyStage] | AnyPath | None
    tasks: Iterable[Task] | AnyPath | None
    tools: Sequence[Tool | McpServer] | AnyPath | None
    worker: WorkerFunction | None
    policy: Policy | None
    check: Check | None
    state: Any
    approve: Approver | None

    wait: bool | None
    max_waves: int | None
    escalation_model: Model | str | None
    escalation_price: AnyPrice | None

    share: Amount | None
    deadline: float | None
    cluster: str | None
    executor: Executor | None


class AskOptions(_OfEveryCall[T], total=False):
    """Those that need no reading."""

    budget: Amount | None
    budget_tokens: int | str | None
    account: str | None

    corrections: AnyPath | None
    where: str | Sequence[str] | None
    by: str | Sequence[str] | None
    answer: bool | None
    also: Sequence[str] | str | None
    words: int | None
    outline: Sequence[str] | AnyPath | None
    prompts: Prompts | None
    continuations: int | None

    run_id: str | None
    pipeline: str | None
    tags: Mapping[str, str] | None


class Options(ResumeOptions[T], AskOptions[T], total=False):
    """All of them. `Coordinator.run` says what each does."""

    documents: Iterable[AnyPath] | AnyPath | Mapping[str, str | bytes] | Records | None
    include: Sequence[str] | None
    exclude: Sequence[str] | None
    per_record: bool | None
    ocr: bool | None
    readers: Mapping[str, Reader] | None
    sample: int | None
    seed: int | None
    reuse: str | None
    changes_since: str | None

    text_columns: str | Sequence[str] | None
    id_column: str | None
    from_run: str | Sequence[str] | None
    keep: str | None
    themes: str | None
    codebook: Mapping[str, str] | AnyPath | None
    pack: int | None

    tier: Tier | None
    tier_price: AnyPrice | None

    strategy: Literal["auto"] | StrategyName | None
    shape: Shape | None
    rounds: int | None
    max_steps: int | None
    quotes: bool | None
    fields: Mapping[str, Any] | type[Any] | AnyPath | None
    approve_writes: bool | None
    participants: Sequence[str] | None


def chosen(defaults: Mapping[str, object], given: Mapping[str, object], known: type) -> Options:
    """The given options over the defaults. None counts as not given.

    Here what the user passed is checked, and from here on it is known by its type.
    """
    names = list(known.__annotations__)
    for name in given.keys() - names:
        if name in Options.__annotations__ and known is AskOptions:
            raise InputError(f"a follow-up reads nothing, so it takes no {name}; start a new run")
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
    if known is AskOptions:
        defaults = {name: value for name, value in defaults.items() if name in names}
    return cast(Options, {**defaults, **given})


def watchers_of(options: Options) -> list[Watcher]:
    given = options.get("on_event") or ()
    return [given] if callable(given) else list(given)
