"""A pipeline's stages, whether they were given as options, in a TOML file or in Python."""

from __future__ import annotations

import dataclasses
import difflib
import inspect
import tomllib
import typing
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fanout import stages as public
from fanout.coordinator import inputs
from fanout.coordinator.options import Options
from fanout.documents import Listing
from fanout.documents.records import is_records
from fanout.journal import Journal
from fanout.journal.table import table_of
from fanout.models import Endpoint, Model, resolve, with_keys_apart
from fanout.models.providers import split_name
from fanout.pipeline.building import about
from fanout.records.errors import InputError, explain
from fanout.records.settings import Settings
from fanout.records.spelling import option
from fanout.records.stages import StageSpec
from fanout.rows import schemas
from fanout.rows.conditions import Condition

_KINDS = {kind.__name__.lower(): kind for kind in typing.get_args(public.AnyStage)}
_SHORTHANDS = ("where", "keep", "fields", "themes", "codebook", "by", "answer")
_OF_PIPELINES = (
    *("stages", "where", "keep", "themes", "codebook", "by"),
    *("text_columns", "id_column", "pack", "from_run"),
)
_NOT_IN_PIPELINES = (
    *("tasks", "shape", "rounds", "worker", "merge", "policy", "check"),
    *("output_type", "state", "participants", "also", "changes_since"),
)


@dataclass(slots=True)
class Pipeline:
    """What can be stored of its stages, and by their names what cannot."""

    specs: list[StageSpec] = field(default_factory=list)
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)
    models: dict[str, Model] = field(default_factory=dict)

    @property
    def answer(self) -> StageSpec:
        """Its last stage, or else one that asks for nothing."""
        return next(reversed(self.specs), StageSpec(kind="answer", name="answer"))


def is_pipeline(
    options: Options, fields: schemas.Schema | None, listing: Callable[[], Listing]
) -> bool:
    """What the first release did well is still done as it was. That includes JSON Lines."""
    tables = inputs.tables_among(listing(), options)[0] if options.get("per_record") else []
    return (
        any(not each.name.lower().endswith((".jsonl", ".ndjson")) for each in tables)
        or any(name in options for name in _OF_PIPELINES)
        or options.get("answer") is False
        or is_records(options.get("documents"))
        or schemas.is_list(fields or {})
    )


def pipeline_asked(options: Options, workers: Endpoint, leader: Endpoint) -> Pipeline:
    for name in (name for name in _NOT_IN_PIPELINES if name in options):
        raise InputError(f"{option(name)} cannot go with rows and stages; leave one of them out")
    if options.get("strategy") not in (None, "auto", "none"):
        raise InputError(f"a pipeline's stages are its strategy; leave {option('strategy')} out")
    if "documents" not in options and "from_run" not in options:
        raise InputError(f"a pipeline needs rows; give files or records, or {option('from_run')}")
    if "stages" not in options:
        stages = list(_shorthand(options, can_write=not leader.builtin))
    elif clash := [name for name in _SHORTHANDS if options.get(name, True) is not True]:
        raise InputError(
            f"{option('stages')} takes the place of {option(clash[0])}; write that as a stage"
        )
    else:
        stages = _listed(options["stages"])
    for name in options.keys() & {"words", "outline"}:
        if not isinstance(stages[-1], public.Answer):
            raise InputError(f"{option(name)} is for an answer, and this pipeline writes none")
    return _described(stages, workers, has_cells=_has_cells(options))


def pipeline_stored(stored: Settings, given: Any, workers: Endpoint) -> Pipeline:
    """A stored run's stages. They may be `given` again, for their functions and keys."""
    specs = list(stored.stages or ())
    if given is None:
        pipeline = Pipeline(specs)
        for at, spec in enumerate(specs):
            if spec.model is not None:
                model = Model.restore(spec.model)
                if model.base_url and model.base_url == stored.model.get("base_url"):
                    model = _at_address_of(workers, model)  # which may have moved
                pipeline.models[spec.name] = model
                specs[at] = spec.model_copy(update={"model": resolve(model).stored})
        return pipeline
    again = _described(_listed(given), workers, has_cells=all(e.kind != "read" for e in specs))
    was, now = (
        [e.model_dump(exclude={"model", "function"}) for e in s] for s in (specs, again.specs)
    )
    if was != now:
        raise InputError("these are not the stages that the run began with; start a new run")
    return again


def _shorthand(options: Options, *, can_write: bool) -> Iterator[public.AnyStage]:
    """A condition comes as soon as its column exists."""
    asking: list[tuple[public.AnyStage, Sequence[str]]] = []
    if (question := options.get("keep")) is not None:
        asking.append((public.Keep(question), ("keep", "keep_why")))
    if (fields := inputs.fields_of(options.get("fields"))) is not None:
        named = schemas.of_each(fields).get("properties")
        asking.append((public.Extract(fields), list(named) if isinstance(named, dict) else ()))
    if "themes" in options or "codebook" in options:
        question = options.get("themes") or "Which theme is the text about?"
        asking.append((public.Themes(question, codebook=options.get("codebook")), ("theme",)))
    with about("where"):
        conditions = {
            text: Condition.parse(text).column for text in inputs.texts_of(options, "where")
        }
    made = {name for _, columns in asking for name in columns}
    yield from (public.Where(text) for text, name in conditions.items() if name not in made)
    for stage, columns in asking:
        yield stage
        yield from (public.Where(text) for text, name in conditions.items() if name in columns)
    by = inputs.texts_of(options, "by")
    # The built-in model writes no sections, so under it the counts are the answer.
    answers = options.get("answer") is not False and (can_write or not by)
    if by or not (answers or asking or conditions):
        yield public.Count(by)
    if answers:
        yield public.Answer(by=by[:1])


def _listed(given: Any) -> list[public.AnyStage]:
    stages = _from_toml(given) if inputs.is_path(given) else inputs.one_or_many(given)
    for each in stages:
        if not isinstance(each, public.AnyStage):
            raise InputError(f"a {type(each).__name__} is not a stage; use those of fanout.stages")
    if not stages:
        raise InputError("the list of stages is empty; give some, or leave the option out")
    return stages


def _from_toml(path: Any) -> list[public.AnyStage]:
    """The files that it names are looked for beside it."""
    try:
        written = tomllib.loads(inputs.text_of(path, "stages file"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"the stages file {path} is not TOML ({error}); mend it") from None
    tables = written.pop("stage", None)
    if written or not (isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise InputError(
            f'the stages file {path} must hold only [[stage]] tables, each like kind = "keep"'
        )
    stages = []
    for number, table in enumerate(tables, 1):
        with about(f"{table.get('name', number)} of {path}"):
            kind = _KINDS.get(str(table.pop("kind", "")).lower())
            if kind is None or kind is public.Map:
                kinds = ", ".join(name for name in _KINDS if name != "map")
                raise InputError(f"its kind must be one of {kinds}; a Map is written in Python")
            arguments = {each.name: each for each in dataclasses.fields(kind)}
            for name in table.keys() - arguments.keys():
                [near] = difflib.get_close_matches(name, arguments, 1, 0)
                raise InputError(f"it takes no {name}; did you mean {near}?")
            for name, argument in arguments.items():
                if argument.default is dataclasses.MISSING and name not in table:
                    raise InputError(f"its {name} is missing; add it")
            for name in ("fields", "codebook", "outline"):
                if isinstance(file := table.get(name), str) and not inputs.is_markdown(file):
                    table[name] = Path(path).parent / Path(file).expanduser()
            stages.append(kind(**table))
    return stages


def _described(
    stages: Sequence[public.AnyStage], workers: Endpoint, *, has_cells: bool
) -> Pipeline:
    """An answer is written from cells. Where no stage makes any, one is added to read the rows."""
    pipeline, taken = Pipeline(), Counter[str]()
    has_cells |= any(isinstance(each, public.Extract | public.Themes) for each in stages)

    def named(kind: str, name: str | None) -> str:
        taken[name or kind] += 1
        if name is not None and taken[name] > 1:
            raise InputError(f"two stages are named {name}; give each its own name")
        return name or (kind if taken[kind] == 1 else named(f"{kind} {taken[kind]}", None))

    for stage in stages:
        kind = type(stage).__name__.lower()
        if isinstance(stage, public.Answer) and not has_cells:
            pipeline.specs.append(StageSpec(kind="read", name=named("read", None)))
            if workers.builtin and stage.model is not None:  # it is the only real model named
                reads = pipeline.specs[-1]
                model = pipeline.models[reads.name] = _model_of(stage.model, workers)
                pipeline.specs[-1] = reads.model_copy(update={"model": resolve(model).stored})
        name = named(kind, stage.name)
        with about(name):
            given = {each.name: getattr(stage, each.name) for each in dataclasses.fields(stage)}
            if (model := given.pop("model", None)) is not None:
                pipeline.models[name] = model = _model_of(model, workers)
                given["model"] = resolve(model).stored
            if kind == "map" or callable(given.get("condition")):
                function = given.pop("function", None) or given.pop("condition", None)
                pipeline.functions[name] = _checked(function, kind)
                given["function"] = getattr(function, "__name__", type(function).__name__)
            try:
                pipeline.specs.append(
                    StageSpec.model_validate(_as_data(given) | {"kind": kind, "name": name})
                )
            except ValidationError as error:
                raise InputError(f"{explain(error)}; correct it") from None
            for needed in {"question", "column", "condition", "fields"} & given.keys():
                if given[needed] is None and kind != "answer":
                    raise InputError(f"its {needed} is missing; give one")
    return pipeline


def _checked(function: Any, kind: str) -> Callable[..., Any]:
    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    if is_async != (kind == "map"):
        form = "async def f(row, ctx)" if kind == "map" else "def f(row), which is not async"
        raise InputError(f"its function must be like {form}")
    return typing.cast(Callable[..., Any], function)


def _as_data(given: dict[str, Any]) -> dict[str, Any]:
    data = dict(given)
    if "fields" in data:
        data["fields"] = inputs.fields_of(data["fields"])
    if data.get("codebook") is not None:
        data["remarks"] = []
        data["codebook"] = inputs.codebook_of(data["codebook"], data["remarks"].append)
    if isinstance(data.get("by"), str):
        data["by"] = [data["by"]]
    if inputs.is_path(outline := data.get("outline")) and not inputs.is_markdown(outline):
        data["outline"] = inputs.text_of(outline, "outline")
    return data


def _model_of(given: Any, workers: Endpoint) -> Model:
    """A bare name, or a TOML table, has the workers' address. It never has their price."""
    if not isinstance(given, Model):
        own = {"name": given} if isinstance(given, str) else given
        names = {each.name for each in dataclasses.fields(Model)} - {"client", "api_key"}
        if not isinstance(own, Mapping) or "name" not in own or own.keys() - names:
            raise InputError(
                'its model must be a name, a Model, or a table like {name = "x", price = "1,4"}'
            )
        elsewhere = own.keys() & {"base_url", "provider"} or split_name(str(own["name"]))[0]
        builtin = workers.builtin or own["name"] == "extractive"
        given = Model(**own) if elsewhere or builtin else _at_address_of(workers, Model(**own))
    return with_keys_apart(workers.model, given)[1] or given


def _at_address_of(workers: Endpoint, model: Model) -> Model:
    theirs = workers.model
    address = {name: getattr(theirs, name) for name in ("base_url", "api_key", "client", "sender")}
    address["api_key_env"] = None if theirs.client else model.api_key_env or theirs.api_key_env
    address["provider"] = theirs.provider if theirs.client else workers.provider
    return dataclasses.replace(model, **address)


def _has_cells(options: Options) -> bool:
    """Whether the rows come from runs that filled columns for them."""
    if not (runs := inputs.texts_of(options, "from_run")):
        return False
    with Journal(options.get("journal")) as journal:
        tables = [table_of(journal, journal.run(name)) for name in runs]
    return all(any(c.has_evidence and not c.screens for c in each.columns) for each in tables)
