"""Combinations of options that cannot work. They are refused before any call."""

from __future__ import annotations

from budgets import Unit
from fanout.coordinator.roster import Roster
from fanout.records.errors import InputError
from fanout.records.spelling import option
from fanout.run.job import Job
from fanout.run.planning import Planning
from fanout.run.strategies import reads_each_document
from fanout.tools import every


def require_coherent(job: Job, roster: Roster, *, has_documents: bool) -> None:
    """Each line is a combination that cannot work, and what to do about it."""
    settings, code, workers, leader = job.settings, job.code, roster.workers, roster.leader
    per_document = bool(settings.follows) or (has_documents and reads_each_document(settings))
    picks = workers.builtin and not (code.worker or code.policy or settings.follows)
    picks_merge = leader.builtin and not (code.merge or settings.alone)
    plans = any(isinstance(stage, Planning) for stage in job.stages)
    typed = any(task.output_type or task.checklist for task in code.plan or ())
    strangers = set(settings.participants) - {task.id for task in code.plan or ()}
    cannot = "the built-in extractive model is not a language model, so it cannot"
    each = "needs one task for each document; give documents and no plan"
    model = option("model")
    named = f"name a model with {model}"
    conflicts = (
        (picks and not has_documents, f"{cannot} work without documents; give some, or {model}"),
        (picks and code.tools, f"{cannot} use your tools; {named}"),
        (
            picks and (settings.fields or typed),
            f"{cannot} fill fields, types or checklists; {named}",
        ),
        (picks_merge and code.output_type, f"{cannot} write a typed answer; {named}"),
        (plans and leader.builtin, f"{cannot} plan; give {option('tasks')}, or {model}"),
        (settings.fields is not None and not per_document, f"{option('fields')} {each}"),
        (settings.sample and not per_document, f"{option('sample')} {each}"),
        (settings.reuse and not per_document, f"{option('reuse')} {each}"),
        (settings.changes_since and not per_document, f"{option('changes_since')} {each}"),
        (settings.also and not per_document, f"{option('also')} {each}"),
        (
            settings.changes_since and settings.sample,
            f"a digest reads all that has changed; drop {option('sample')}",
        ),
        (
            (code.state is None) == bool(settings.participants),
            "shared state needs both state= and participants=",
        ),
        (
            strangers,
            f"participant {min(strangers, default='')!r} is not a task of the plan; use task ids",
        ),
        (
            code.state is not None and job.pace.escalation_model,
            f"a second attempt would come after its turn; leave out {option('escalation_model')}",
        ),
        (
            len(set(settings.participants)) < len(settings.participants),
            "a participant is named twice; name each once",
        ),
        (
            job.budget.unit is not Unit.USD and any(tool.cost for tool in every(code.tools)),
            f"a tool that costs money needs a cap in dollars; give {option('budget')}",
        ),
    )
    for found, message in conflicts:
        if found:
            raise InputError(message)
