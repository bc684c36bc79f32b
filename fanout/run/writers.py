"""Choosing the stage that ends a job, by how its answer is to be written."""

from __future__ import annotations

from fanout.gate import Terms
from fanout.records import tokens
from fanout.records.errors import InputError
from fanout.records.outlines import Heading, read_outline
from fanout.records.settings import Settings
from fanout.records.spelling import option
from fanout.run.basis import shows_fields
from fanout.run.job import Code
from fanout.run.merge_budget import TOKENS_A_WORD, MergeBudget
from fanout.run.merging import Merge, MergeByUser, Reflect
from fanout.run.sections import AnswerForm, Sections
from fanout.workers import Briefing

_FEW_COUNTS = 400  # tokens
_DIGEST_BACKGROUND = 4000  # tokens of the previous answer, and of the list of changes


def writer_of(
    briefing: Briefing, terms: Terms, code: Code, facts: int = 0, *, revisions: int = 0
) -> Merge:
    """Its calls are shown so many tokens of `facts`, which code has worked out."""
    settings, form = briefing.settings, _form(briefing.settings)
    if code.merge is not None and revisions:
        raise InputError("reflect revises the built-in merge; drop it, or your merge function")
    if code.merge is not None and settings.changes_since:
        raise InputError(f"{option('changes_since')} needs the built-in merge; drop your own")
    facts = facts or _FEW_COUNTS * shows_fields(settings)
    budget = merge_budget_of(briefing, terms, code, form, facts, revisions)
    if form is not None:
        return Sections(budget, form)
    if code.merge is not None:
        return MergeByUser(budget, code.merge)
    return Reflect(budget) if budget.revisions else Merge(budget)


def merge_budget_of(
    briefing: Briefing,
    terms: Terms,
    code: Code,
    form: AnswerForm | None,
    facts: int,
    revisions: int = 0,
) -> MergeBudget:
    settings, prompts = briefing.settings, briefing.prompts
    background, more = facts, prompts.rows if facts else ""
    if settings.changes_since:
        background, more = background + _DIGEST_BACKGROUND, more + prompts.changes
    if settings.follows and settings.asks_anew:
        background += sum(tokens.estimate(q + answer) + 40 for q, answer in settings.follows.said)
        more += prompts.follow_up + prompts.not_enough
    if form is not None:
        more += max(prompts.section + prompts.length, prompts.outline, prompts.routing, key=len)
    budget = MergeBudget(
        *(terms, briefing, code.output_type),
        revisions=revisions,
        background=background,
        more=(tokens.estimate(more) if more else 0) + (form.outline_tokens if form else 0),
        words=form.longest if form else 0,
    )
    if form is not None:
        _require_writable(settings, form, budget, code)
    return budget


def _form(settings: Settings) -> AnswerForm | None:
    if settings.also and not settings.outline:
        headings = tuple(Heading(" ".join(q.split())) for q in (settings.goal, *settings.also))
        return AnswerForm(settings.words, headings, questions=True, marked=settings.follows is None)
    if settings.outline:
        return AnswerForm(settings.words, read_outline(settings.outline))
    return AnswerForm(settings.words) if settings.words else None


def _require_writable(
    settings: Settings, form: AnswerForm, budget: MergeBudget, code: Code
) -> None:
    asked = option("outline" if settings.outline else "also" if settings.also else "words")
    for found, other in (
        (code.merge, "your merge function"),
        (code.output_type, "the output type"),
        (budget.revisions, "the strategy reflect"),
    ):
        if found:
            raise InputError(f"{asked} has the answer written in sections; drop it, or {other}")
    if budget.terms.endpoint.builtin:
        raise InputError(
            "the built-in extractive model is not a language model, so it cannot write the "
            f"sections that {asked} asks for; name a model with {option('model')}"
        )
    most = (1 + settings.continuations) * budget.layout.cap // TOKENS_A_WORD
    if (each := (form.words or 0) // form.sections) > most:
        raise InputError(
            f"a section of {each:,} words is more than the model can write, which is about "
            f"{most:,}; lower {option('words')}, or raise {option('max_output_tokens')}"
        )
