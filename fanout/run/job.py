"""A job: what was asked, with what no journal keeps of it, and what makes two jobs the same."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from budgets import Budget
from fanout.gate import Terms
from fanout.records.approvals import Approver
from fanout.records.plan import Check, Plan, Task
from fanout.records.settings import Pace, Settings
from fanout.records.text import digest
from fanout.run.stage import Stage
from fanout.tools import Tool, every
from fanout.workers import Context, Policy, WorkerFunction
from fanout.workers.prompts import own_prompts
from fanout.workers.values import schema_of
from merge import Trusted

MergeFunction = Callable[[list[Trusted], Context[Any]], Awaitable[Any]]
"""Returns the answer: text, or any value that JSON can hold."""

_COORDINATORS_PROMPTS = (
    *("merge", "inner_merge", "citations", "critique", "revise"),
    *("outline", "routing", "section", "length", "follow_up", "not_enough", "changes"),
    *("rows", "group", "opening"),
    *("plan", "library", "more_rounds", "last_round", "next_round"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Code:
    plan: Plan | None = None
    tools: Sequence[Tool] = ()
    worker: WorkerFunction | None = None
    merge: MergeFunction | None = None
    policy: Policy | None = None
    check: Check | None = None
    output_type: Any = None
    state: Any = None
    context: Any = None
    approve: Approver | None = None
    executor: Executor | None = None
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # by stage

    def fingerprint(self) -> dict[str, str]:
        """The outside of each piece of code. A function's body may change: it gets mended."""
        marks = {
            f"tool {tool.name}": digest(
                tool.description, json.dumps(tool.parameters), tool.effect, str(tool.cost)
            )
            for tool in every(self.tools)
        }
        named = {
            "the worker function": _name(self.worker),
            "the merge function": _name(self.merge),
            "the policy": _name(self.policy),
            "the check": _name(self.check),
            "the output type": _schema(self.output_type),
            "the context": "" if self.context is None else "given",  # its value may be a secret
            "the shared state": "" if self.state is None else _name(type(self.state)),
        }
        named |= {f"the function of stage {s}": _name(f) for s, f in self.functions.items()}
        named |= {f"the code of task {task.id}": _code_of(task) for task in self.plan or ()}
        return marks | {name: mark for name, mark in named.items() if mark}


@dataclass(frozen=True, slots=True)
class Job:
    """`tools` are the user's and the built-in ones."""

    settings: Settings
    pace: Pace
    budget: Budget
    code: Code
    tools: Sequence[Tool]
    stages: Sequence[Stage]

    @property
    def batched(self) -> bool:
        return any(each.batched for each in self.models)

    @property
    def models(self) -> list[Terms]:
        named = (terms for stage in self.stages for terms in stage.models)
        return list(dict.fromkeys(each for terms in named for each in terms.with_others()))


@dataclass(frozen=True, slots=True)
class Marks:
    """A job part by part, each as a digest, by how far a change in it reaches.

    `code` cannot be stored, so a resume must be given it again. `reading` and `code` shape a
    worker's result. The `rest` only makes it another job.
    """

    code: Mapping[str, str]
    reading: Mapping[str, str]
    rest: Mapping[str, str]

    @classmethod
    def of(cls, settings: Settings) -> Marks:
        own = own_prompts(settings)
        workers = {name: text for name, text in own.items() if name not in _COORDINATORS_PROMPTS}
        parts = settings.model_dump(exclude={"code", "tools_file", "own_prompts"}) | {
            "model": shaping(settings.model),
            "coordinator_model": shaping(settings.coordinator_model),
            "stages": settings.stages
            and [e.model_dump() | {"model": e.model and shaping(e.model)} for e in settings.stages],
            "prompts": workers,
            "coordinator_prompts": {name: own[name] for name in own.keys() - workers.keys()},
        }
        marks = {name: mark(part) for name, part in parts.items()}
        reading = {
            name: marks.pop(name)
            for name in ("goal", "also", "model", "prompts", "quotes", "fields")
        }
        return cls(settings.code, reading, marks)

    @property
    def whole(self) -> dict[str, str]:
        return {**self.reading, **self.rest, **self.code}

    @property
    def of_workers(self) -> dict[str, str]:
        merging = ("the merge function", "the output type")
        return {**self.reading, **{k: v for k, v in self.code.items() if k not in merging}}

    @property
    def of_answer(self) -> dict[str, str]:
        """All that shapes an answer, beside the results that it is written from."""
        labels = ("reuse", "pipeline", "tags")
        return {name: each for name, each in self.whole.items() if name not in labels}


def mark(part: object) -> str:
    return digest(json.dumps(part, sort_keys=True))


def differences(was: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    """The marks that are not the same, each with what became of it."""
    return {
        **{name: "is missing" for name in was if name not in now},
        **{name: "has changed" for name in was if name in now and was[name] != now[name]},
        **{name: "is new" for name in now if name not in was},
    }


def plan_mark(plan: Iterable[Task] | None) -> str | None:
    return None if plan is None else digest(*(json.dumps(task.stored()) for task in plan))


def shaping(model: Mapping[str, Any]) -> list[object]:
    """What shapes a model's replies. Its address, price and limits do not."""
    return [model.get(name) for name in ("name", "reasoning_effort", "options")]


def _name(function: object) -> str:
    if function is None:
        return ""
    return str(getattr(function, "__name__", type(function).__name__))


def _schema(output_type: Any) -> str:
    return "" if output_type is None else digest(schema_of(output_type))


def _code_of(task: Task) -> str:
    items = [json.dumps(item.stored()) + _code_of(item) for item in task.checklist]
    parts = [_name(task.check), _schema(task.output_type), *items]
    return digest(*parts) if any(parts) else ""
