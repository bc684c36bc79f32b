"""From what was asked to a job, new or stored. What cannot work is refused before any call."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from budgets import Budget, Unit
from fanout.coordinator import inputs
from fanout.coordinator.conflicts import require_coherent
from fanout.coordinator.identity import require_unchanged
from fanout.coordinator.options import Amount, Options
from fanout.coordinator.pipelines import Pipeline, is_pipeline, pipeline_asked, pipeline_stored
from fanout.coordinator.roster import Roster, SecondModels, in_tier
from fanout.documents import Listing
from fanout.journal import SqlRow, file
from fanout.journal.runs import settings_of
from fanout.models import Endpoint, Model, resolve
from fanout.pipeline.building import pipeline_of
from fanout.records.errors import InputError, explain
from fanout.records.plan import Plan, Task
from fanout.records.settings import Earlier, Pace, Settings
from fanout.records.spelling import option
from fanout.records.stages import StageSpec
from fanout.records.strategies import STRATEGIES, Shape, choose_strategy
from fanout.records.text import storable
from fanout.run.job import Code, Job, plan_mark
from fanout.run.strategies import reads_each_document, stages_of, usual_settings
from fanout.tools import Library, Tool
from fanout.tools.state import require_storable
from fanout.workers import Briefing, Prompts
from fanout.workers.prompts import replaced

M = TypeVar("M", bound=BaseModel)

_OF_A_MERGE = ("also", "words", "outline", "changes_since")


@dataclass(frozen=True, slots=True)
class Asked:
    """One call of a coordinator. A model is None where the user named none.

    Only an `Agent` has a `checklist`, which may be empty. A follow-up `follows` a run, and over
    rows it has `stages`.
    """

    options: Options
    model: Model | None
    coordinator_model: Model | None
    checklist: Iterable[Task] | None = None
    all_at_once: bool = False
    follows: Earlier | None = None
    stages: Sequence[StageSpec] = ()


def new_job(
    goal: str, asked: Asked, held: ExitStack, listing: Callable[[], Listing], *, spends: bool = True
) -> Job:
    """A job that `spends` nothing is only estimated, and so needs no cap."""
    options = asked.options
    if not isinstance(goal, str) or not goal.strip():
        raise InputError("the goal is empty; say what you want to know")
    if (state := options.get("state")) is not None:
        require_storable(state)
    budget = inputs.budget_of(options)
    if (
        "account" in options
        and budget.unit is not Unit.USD
        and (spends or budget.limit is not None)
    ):
        raise InputError(f"a run on an account needs a cap in dollars; give {option('budget')}")
    workers = resolve(in_tier(asked.model or Model(), options))
    leader = workers if asked.coordinator_model is None else resolve(asked.coordinator_model)
    code, tools_file = _code(goal, asked, options.get("tools"), held)
    fields, pipeline = inputs.fields_of(options.get("fields")), Pipeline(list(asked.stages))
    if asked.follows is None and is_pipeline(options, fields, listing):
        pipeline = pipeline_asked(options, workers, leader)
        code = dataclasses.replace(code, functions=pipeline.functions)
    has_documents = options.get("documents") is not None or bool(pipeline.specs)
    strategy = _strategy(options, listed=bool(code.plan or asked.follows) or has_documents)
    prompts = options.get("prompts") or Prompts()
    settings = _validated(
        Settings,
        usual_settings(strategy),
        options,
        goal=storable(goal.strip()),
        model=workers.stored,
        coordinator_model=leader.stored,
        strategy=strategy,
        prompts=dataclasses.asdict(prompts),
        own_prompts=replaced(prompts),
        code=code.fingerprint(),
        tools_file=tools_file,
        plan=plan_mark(code.plan),
        alone=asked.checklist is not None,
        fields=None if pipeline.specs else fields,
        stages=pipeline.specs or None,
        also=inputs.questions_of(goal, options.get("also")),
        words=options.get("words", pipeline.answer.words),
        outline=inputs.outline_of(options.get("outline", pipeline.answer.outline)),
        text_columns=inputs.texts_of(options, "text_columns"),
        from_run=inputs.texts_of(options, "from_run"),
        follows=asked.follows,
        **inputs.corrections_of(options, asked.follows),
    )
    if not spends and budget.limit is None and workers.paid and workers.price and leader.price:
        budget = Budget(Unit.USD, None)  # an estimate to choose a budget by
    second = SecondModels.of(options, workers)
    pace = _pace({"all_at_once": asked.all_at_once}, options, budget, second)
    tools = _tools(settings, code, workers, options, held) if has_documents else code.tools
    roster = Roster(workers, leader, pipeline.models, second)
    job = _job(settings, pace, budget, code, tools, roster, spends=spends)
    if "timeout" not in options:
        timeout = max([pace.timeout, *(each.endpoint.least_timeout for each in job.models)])
        job = dataclasses.replace(job, pace=pace.model_copy(update={"timeout": timeout}))
    require_coherent(job, roster, has_documents=has_documents)
    return job


def stored_job(
    run: SqlRow,
    asked: Asked,
    held: ExitStack,
    *,
    has_documents: bool,
    add_budget: Amount | None = None,
    accept_changes: bool = False,
    again: Job | None = None,
) -> Job:
    """A stored run's job, joined again with the code and keys that no journal keeps.

    A given model takes the stored one's place, so that a key or an address can be mended. A job
    that was asked for `again` has loaded the code already.
    """
    options, name = asked.options, run["name"]
    stored = settings_of(run)
    if again is None:
        code, tools_file = _code(stored.goal, asked, options.get("tools", stored.tools_file), held)
    else:
        code, tools_file = again.code, again.settings.tools_file
    workers = leader = resolve(
        in_tier(asked.model or Model.restore(stored.model), options, stored.model)
    )
    if asked.coordinator_model is not None or stored.coordinator_model != stored.model:
        leader = resolve(asked.coordinator_model or Model.restore(stored.coordinator_model))
    if code.plan is not None and plan_mark(code.plan) != stored.plan:
        raise InputError(f"these are not the tasks of run {name!r}; start a new run for them")
    if code.state is not None and not stored.participants:
        raise InputError(f"run {name!r} has no shared state; leave state= out")
    pipeline = pipeline_stored(stored, options.get("stages"), workers)
    code = dataclasses.replace(code, functions=pipeline.functions)
    models = {
        "model": workers.stored,
        "coordinator_model": leader.stored,
        "stages": tuple(pipeline.specs) or None,
    }
    settings = stored.model_copy(
        update={"tools_file": tools_file, "code": code.fingerprint(), **models}
    )
    if not accept_changes:
        require_unchanged(name, stored, settings)
    # A deadline limits one sitting. Kept, it would cut short the resume that is meant to finish.
    usual = Pace.model_validate_json(run["pace"]).model_dump(exclude={"deadline", "wait"})
    budget = _topped_up(run, add_budget)
    second = SecondModels.of(options, workers, usual)
    pace = _pace(usual, options, budget, second)
    tools = _tools(settings, code, workers, options, held) if has_documents else code.tools
    roster = Roster(workers, leader, pipeline.models, second)
    return _job(settings, pace, budget, code, tools, roster, spends=True)


def _job(
    settings: Settings,
    pace: Pace,
    budget: Budget,
    code: Code,
    tools: Sequence[Tool],
    roster: Roster,
    *,
    spends: bool,
) -> Job:
    terms_of = roster.under(budget, spends=spends)
    if settings.stages is not None:
        stages = pipeline_of(
            settings, code, lambda stage: terms_of(stage.name, stage.kind != "answer")
        )
    else:
        briefing = Briefing(settings, terms_of("", True), tools)
        stages = stages_of(briefing, terms_of("", False), code, pace.share)
    job = Job(settings, pace, budget, code, tools, stages)
    if job.batched and pace.deadline is not None:
        raise InputError(f"a batch can take a day, and cannot keep to {option('deadline')}")
    if job.batched and code.state is not None:
        raise InputError("each turn at a shared state would need a batch; use the flex tier")
    return job


def _tools(
    settings: Settings, code: Code, workers: Endpoint, options: Options, held: ExitStack
) -> Sequence[Tool]:
    """Documents that nobody is set to read are searched, with built-in tools."""
    if reads_each_document(settings):
        return code.tools
    library = Library(file.locate(options.get("journal")), min(6000, workers.context_window // 2))
    held.callback(library.close)
    built_in = library.tools()
    if taken := {tool.name for tool in built_in} & {tool.name for tool in code.tools}:
        raise InputError(f"the tool name {min(taken)} is taken by a built-in; rename yours")
    return [*code.tools, *built_in]


def _code(goal: str, asked: Asked, tools: object, held: ExitStack) -> tuple[Code, str | None]:
    """The user's code, and the file that its tools came from. `held` ends their MCP servers."""
    options = asked.options
    for name in ("worker", "merge", "policy", "check", "approve"):
        if not callable(given := options.get(name, callable)):
            raise InputError(f"{name} must be a function, not {given!r}")
    if asked.checklist is None:
        plan = inputs.plan_of(options.get("tasks"))
    else:
        for name in options.keys() & {
            "tasks",
            "merge",
            "strategy",
            "shape",
            "rounds",
            *_OF_A_MERGE,
        }:
            raise InputError(f"an Agent has one task and no merge; for {name}=, use a Coordinator")
        kind = options.get("output_type")
        plan = Plan([Task("agent", goal.strip(), output_type=kind, checklist=asked.checklist)])
    loaded, tools_file = inputs.tools_of(tools, held)
    code = Code(
        plan=plan,
        tools=loaded,
        worker=options.get("worker"),
        merge=options.get("merge"),
        policy=options.get("policy"),
        check=options.get("check"),
        output_type=options.get("output_type"),
        state=options.get("state"),
        context=options.get("context"),
        approve=options.get("approve"),
        executor=options.get("executor"),
    )
    return code, tools_file


def _validated(kind: type[M], usual: Mapping[str, object], options: Options, **made: Any) -> M:
    """A record from the options that are named like its fields, and what was `made` of others."""
    given = {name: value for name, value in options.items() if name in kind.model_fields}
    try:
        return kind.model_validate({**usual, **given, **made})
    except ValidationError as error:
        raise InputError(f"{explain(error)}; correct that option") from None


def _pace(
    usual: Mapping[str, object], options: Options, budget: Budget, second: SecondModels
) -> Pace:
    made = second.stored
    if (share := options.get("share")) is not None:
        made["share"] = inputs.amount_of(share, budget.unit, "share")
    return _validated(Pace, usual, options, **made)


def _strategy(options: Options, *, listed: bool) -> str:
    name = options.get("strategy") or "auto"
    if name == "auto":
        return choose_strategy(options.get("shape") or Shape(steps_independent=listed)).name
    if name not in STRATEGIES:
        raise InputError(f"there is no strategy {name!r}; choose auto, {', '.join(STRATEGIES)}")
    return name


def _topped_up(run: SqlRow, more: Amount | None) -> Budget:
    unit = Unit(run["unit"])
    if more is None:
        return Budget(unit, run["budget"])
    if run["budget"] is None:
        raise InputError(
            f"run {run['name']!r} has no cap to add to; resume it without {option('add_budget')}"
        )
    return Budget(unit, run["budget"] + inputs.amount_of(more, unit))
