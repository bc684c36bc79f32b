"""What a run tells its watchers, as plain dictionaries that are ready for JSON."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, Literal, NotRequired, TypedDict, cast

from merge import Reason

Status = Literal[
    "complete", "partial", "failed", "waiting", "submitted", "running", "interrupted", "planned"
]


class _Event(TypedDict):
    run: str | None
    time: float


class _CallEvent(_Event):
    call: str
    task: str | None
    stage: str
    role: Literal["plan", "work", "check", "merge"]
    kind: Literal["model", "tool", "check"]
    name: str
    provider: NotRequired[str]
    cap: NotRequired[int]
    messages: NotRequired[list[dict[str, str]]]


class ReadingEvent(_Event):
    event: Literal["reading"]
    done: int
    files: int


class EstimateEvent(_Event):
    event: Literal["estimate"]
    goal: str
    model: str
    strategy: dict[str, Any]
    task_count: int
    assumed_tasks: int
    longest_chain: int
    rows: int | None
    stages: list[dict[str, Any]]
    cost: dict[str, Any]
    alternatives: list[dict[str, str]]
    waves: int
    warnings: list[str]


class RunStarted(_Event):
    event: Literal["run_started"]
    pipeline: str
    unit: Literal["usd", "tokens"]
    budget: str | None


class RunFinished(_Event):
    event: Literal["run_finished"]
    status: Status
    spent: str


class RunAborted(_Event):
    """`error` is the name of the exception that ended it."""

    event: Literal["run_aborted"]
    error: str


class StoppingEvent(_Event):
    """The run starts nothing more, and gives the `calls` in flight so many `seconds`."""

    event: Literal["stopping"]
    calls: int
    seconds: float


class PlanningEvent(_Event):
    event: Literal["planning"]
    round: int


class PlannedEvent(_Event):
    event: Literal["planned"]
    round: int
    tasks: list[dict[str, Any]]


class WorkingEvent(_Event):
    event: Literal["working"]
    tasks: int
    todo: int
    stage: str


class MergingEvent(_Event):
    event: Literal["merging"]


class TaskStarted(_Event):
    event: Literal["task_started"]
    task: str
    attempt: int


class TaskWaiting(_Event):
    event: Literal["task_waiting"]
    task: str


class TaskFinished(_Event):
    """With `event_content`, it has a trusted task's `result`, and its typed `value` as JSON."""

    event: Literal["task_finished"]
    task: str
    trusted: bool
    reason: Reason | None
    note: str | None
    result: NotRequired[str | None]
    value: NotRequired[Any]


class CallStarted(_CallEvent):
    event: Literal["call_started"]


class CallFinished(_CallEvent):
    event: Literal["call_finished"]
    outcome: str
    error: str | None
    status: int | None
    seconds: float
    usage: dict[str, int] | None
    cost: str
    spent: str
    result: NotRequired[str | None]


class BatchEvent(_Event):
    """A batch was sent or looked at. Its calls have no events of their own."""

    event: Literal["batch"]
    batch: str
    state: str
    said: str
    calls: int
    done: int
    spent: str


class CallWaiting(_Event):
    event: Literal["call_waiting"]
    call: str
    task: str
    tool: str
    state: str


class AccountWaiting(_Event):
    """The run can do nothing until these other `runs` hand back what they have drawn."""

    event: Literal["account_waiting"]
    account: str
    runs: list[str]


Event = (
    ReadingEvent
    | EstimateEvent
    | RunStarted
    | RunFinished
    | RunAborted
    | StoppingEvent
    | PlanningEvent
    | PlannedEvent
    | WorkingEvent
    | MergingEvent
    | TaskStarted
    | TaskWaiting
    | TaskFinished
    | CallStarted
    | CallFinished
    | CallWaiting
    | AccountWaiting
    | BatchEvent
)
"""Compare its `event` key with a name, and a type checker knows the other keys."""


class Events:
    """Stamps events and hands them to `sink`. With no sink it is false, and emitting is free.

    `content` asks for prompts and replies to be included, which they otherwise never are.
    """

    def __init__(self, sink: Callable[[Event], None] | None = None, content: bool = False) -> None:
        self._sink = sink
        self.content = content
        self.run: str | None = None

    def __bool__(self) -> bool:
        return self._sink is not None

    def name(self, run: str) -> None:
        self.run = run

    def emit(self, event: str, /, **data: Any) -> None:
        if self._sink is not None:
            self._sink(cast(Event, {"event": event, "run": self.run, "time": time.time(), **data}))
