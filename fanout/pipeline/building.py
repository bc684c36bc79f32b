"""From a pipeline as it is stored to the stages that a run goes through."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from fanout.gate import Terms
from fanout.pipeline.answering import FromRows, Tallying
from fanout.pipeline.blocks import Blocks
from fanout.pipeline.filling import Filling, Keeping, extracting
from fanout.pipeline.follow_up import Inherited
from fanout.pipeline.functions import Computing, Filtering
from fanout.pipeline.reading import Reading
from fanout.pipeline.stage import RowStage
from fanout.pipeline.themes import Theming
from fanout.records.errors import InputError
from fanout.records.settings import Settings
from fanout.records.spelling import option
from fanout.records.stages import StageSpec
from fanout.run.job import Code
from fanout.run.stage import Stage
from fanout.workers import Briefing


def pipeline_of(
    settings: Settings, code: Code, terms_of: Callable[[StageSpec], Terms]
) -> tuple[Stage, ...]:
    stages: list[RowStage] = []
    specs = settings.stages or ()
    for spec in () if settings.follows else specs:
        with about(spec.name):
            if spec.kind == "answer" and spec is not specs[-1]:
                raise InputError("an answer ends a pipeline; put it last")
            if spec.for_each_row:
                listed = any(isinstance(each, Filling) and each.form.lists for each in stages)
                if listed and spec.kind != "where":
                    raise InputError(
                        "only filters, counts and an answer can follow a list of items; "
                        f"put it first, or run it on the items with {option('from_run')}"
                    )
                stages.append(_for_each_row(spec, settings, code, terms_of))
                stages[-1].escalated()  # which is refused now, if it cannot work
    rows = Inherited() if settings.follows else Blocks(stages)
    if (last := specs[-1]).kind != "answer":
        return rows, Tallying()
    with about(last.name):
        reader = next((each for each in specs if each.kind == "read"), last)
        if last.by or last.words or last.outline or (reader is last and not settings.follows):
            _require_language(terms_of(last))
        briefing = Briefing(settings, terms_of(reader), code.tools)
        return rows, FromRows(last, terms_of(last), briefing)


@contextlib.contextmanager
def about(stage: str) -> Iterator[None]:
    """A mistake inside this names its stage."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"stage {stage}: {error}") from None


def _for_each_row(
    spec: StageSpec, settings: Settings, code: Code, terms_of: Callable[[StageSpec], Terms]
) -> RowStage:
    function = code.functions.get(spec.name)
    if spec.function is not None and function is None:
        raise InputError("its function cannot be stored; resume it from Python, with stages=")
    if spec.kind == "where":
        return Filtering(spec, function)
    terms = terms_of(spec)
    if function is not None:
        return Computing(spec, Briefing(settings, terms, code.tools), function)
    if spec.kind == "read":
        return Reading(spec, Briefing(settings, terms, code.tools))
    _require_language(terms)
    if spec.kind == "themes":
        return Theming(spec, terms, settings, spec.codebook)
    return (Keeping if spec.kind == "keep" else extracting)(spec, terms, settings)


def _require_language(terms: Terms) -> None:
    if terms.endpoint.builtin:
        raise InputError(
            "it needs a language model, which the built-in extractive model is not; "
            f"name one with {option('model')}"
        )
