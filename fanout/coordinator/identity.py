"""Whether what is asked for now is the job of a stored run, under its id or in a resume."""

from __future__ import annotations

import json

from fanout.coordinator.options import Options
from fanout.journal import Journal, SqlRow
from fanout.journal.runs import settings_of
from fanout.pipeline.intake import Intake
from fanout.records.errors import InputError
from fanout.records.settings import Settings
from fanout.records.spelling import option
from fanout.run.corpus import Corpus
from fanout.run.job import Job, Marks, differences, mark

_MODELS = ("model", "coordinator_model")


def identity_of(job: Job, corpus: Corpus | Intake, options: Options) -> dict[str, str]:
    """The marks that a run keeps from its start: its settings lack them, or may change."""
    marks, account = Marks.of(job.settings).whole, options.get("account")
    how_read = bool(options.get("per_record")), bool(options.get("ocr"))
    return {
        **{name: marks[name] for name in _MODELS},
        "budget": mark([job.budget.unit, job.budget.limit]),
        **({} if account is None else {"account": account}),
        "documents": mark([corpus.mark(), *how_read]),
    }


def require_same(
    journal: Journal, run: SqlRow, job: Job, corpus: Corpus | Intake, identity: dict[str, str]
) -> None:
    """A model may be the one that the run began with, or the one that a resume gave it."""
    stored, begun = settings_of(run), json.loads(run["job"])
    was, now = Marks.of(stored).whole, Marks.of(job.settings).whole | identity
    if stored.own_prompts is None and isinstance(corpus, Corpus):
        now["documents"] = mark(corpus.mark_in_format_1(journal))
    was |= {name: begun[name] for name in ("budget", "account", "documents") if name in begun}
    was |= {name: now[name] for name in _MODELS if now[name] == begun[name]}
    if differs := [name.replace("_", " ") for name in differences(was, now)]:
        raise InputError(
            f"run {run['name']!r} is a different job (it differs in: {', '.join(differs)}); "
            f"choose another {option('run_id')}, or resume that one"
            + (f", with {option('add_budget')} to top it up" if differs == ["budget"] else "")
        )


def require_unchanged(name: str, was: Settings, now: Settings) -> None:
    """A resume has the code and the models that its run began with."""

    def given(settings: Settings) -> dict[str, str]:
        models = {
            "the model": settings.model,
            "the coordinator's model": settings.coordinator_model,
        }
        models |= {
            f"the model of stage {e.name}": e.model for e in settings.stages or () if e.model
        }
        return settings.code | {role: model["name"] for role, model in models.items()}

    changes = [f"{part} {how}" for part, how in differences(given(was), given(now)).items()]
    if len(changes) > 8:
        changes[8:] = [f"{len(changes) - 8:,} more"]
    if changes:
        raise InputError(
            f"run {name!r} no longer matches its journal: {'; '.join(changes)}. Resume it with the "
            f"code that it started with, or go on regardless with {option('accept_changes')}"
        )
