"""Each strategy as a list of stages. Nothing else asks which strategy is running."""

from __future__ import annotations

from fanout.gate import Terms
from fanout.records.settings import Settings
from fanout.records.tasks import WORK
from fanout.run.job import Code
from fanout.run.merging import OwnAnswer
from fanout.run.planning import Planning, RoundCap
from fanout.run.stage import Stage
from fanout.run.working import Work
from fanout.run.writers import writer_of
from fanout.workers import Briefing


def usual_settings(strategy: str) -> dict[str, object]:
    """Where a strategy's defaults are not those of `Settings`."""
    return {"rounds": 2} if strategy == "reflect" else {}


def reads_each_document(settings: Settings) -> bool:
    """Whether documents become tasks. Otherwise tasks are planned, and workers search them."""
    return settings.strategy in ("none", "reflect") and not settings.plan


def stages_of(
    briefing: Briefing, coordinator: Terms, code: Code, share: int | None
) -> tuple[Stage, ...]:
    settings = briefing.settings
    revisions = settings.rounds if settings.strategy == "reflect" else 0
    if settings.follows:
        return (writer_of(briefing, coordinator, code, revisions=revisions),)
    if settings.alone:
        return Work(briefing, share=share), OwnAnswer()
    rounds = settings.rounds if settings.strategy == "react" else 1
    stages: list[Stage] = []
    for round in range(rounds):
        work = Work(briefing, f"{WORK} {round + 1}" if round else WORK, rounds - round, share)
        if round or not (settings.plan or reads_each_document(settings)):
            stages.append(Planning(coordinator, work, round))
        stages.append(work)
    if settings.strategy == "react":
        stages.append(RoundCap(rounds))
    return *stages, writer_of(briefing, coordinator, code, revisions=revisions)
