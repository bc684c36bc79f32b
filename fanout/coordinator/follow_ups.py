"""From a question about a stored run to what is asked of a new one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from fanout.coordinator import inputs
from fanout.coordinator.jobs import Asked
from fanout.journal import Journal, notes
from fanout.journal.runs import settings_of
from fanout.models import Model, resolve
from fanout.pipeline.corrections import Corrections
from fanout.pipeline.follow_up import stages_after
from fanout.records.errors import InputError
from fanout.records.spelling import option
from fanout.records.stages import StageSpec
from fanout.run.follow_up import earlier_of

_KEPT = ("quotes", "fields", "pipeline", "tags", "seed", "sample", "text_columns", "id_column")
_OF_ROWS = ("where", "by", "corrections")


def following(journal: Journal, name: str, question: str, asked: Asked) -> Asked:
    """A follow-up has the model, account and labels of its run, unless it is given others."""
    run = journal.run(name)
    stored = settings_of(run)
    answered = next((each for each in stored.stages or () if each.kind == "answer"), None)
    own = (answered and answered.model) or stored.coordinator_model
    model = asked.coordinator_model or asked.model or Model.restore(own)
    if model.tier == "batch":  # an answer is written live
        model = replace(model, tier=None, tier_price=None)
    options: Any = {name: each for name in _KEPT if (each := getattr(stored, name)) is not None}
    for account in notes.get(journal, run["id"], "account"):
        options["account"] = account
    options |= {name: value for name, value in asked.options.items() if value != {}}
    follow_up = Asked(options, model, None, None, asked.all_at_once, earlier_of(run))
    answers = options.get("answer") is not False
    if stored.stages is None and answers and not options.keys() & _OF_ROWS:
        return follow_up
    for each in options.keys() & {"merge", "output_type"}:
        raise InputError(f"{option(each)} cannot go with rows and counts; leave one of them out")
    for each in options.keys() & {"words", "outline", "also"} if not answers else ():
        raise InputError(f"{option(each)} is for an answer, and none is asked for")
    where, by = inputs.texts_of(options, "where"), inputs.texts_of(options, "by")
    # The same question again is the same answer again, in the same groups.
    again = answered is not None and question.strip() == (answered.question or stored.goal)
    groups = by[:1] or (answered.by if answered and again else ())
    # The built-in model writes no sections, so under it the counts are the answer.
    answers &= not (groups and resolve(model).builtin)
    answer = StageSpec(kind="answer", name="answer", by=tuple(groups)) if answers else None
    return replace(follow_up, stages=stages_after(Corrections(journal, name), where, by, answer))
