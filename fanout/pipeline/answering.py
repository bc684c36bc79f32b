"""The stages that end a pipeline with an answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fanout.gate import Terms
from fanout.journal import tasks
from fanout.journal.table import table_of
from fanout.records.answers import Answer
from fanout.records.stages import StageSpec
from fanout.records.text import counted
from fanout.rows.counts import in_words
from fanout.run.answering import answering as merging
from fanout.run.job import Code
from fanout.run.stage import Stage
from fanout.workers import Briefing

if TYPE_CHECKING:
    from fanout.run.run import Run


def answering(spec: StageSpec, terms: Terms, briefing: Briefing) -> list[Stage]:
    """`terms` are those of the model that answers, and `briefing` is of the run's workers."""
    if not any(each.kind == "read" for each in briefing.settings.stages or ()):
        return [Tallying(alone=True)]
    merge = merging(briefing, terms, Code())
    merge.name = spec.name
    return [merge, Tallying(alone=False)]


class Tallying(Stage):
    """Code writes the counts as the answer. Unless it is `alone`, only if no model wrote one."""

    name = "count"

    def __init__(self, *, alone: bool) -> None:
        self._alone = alone

    async def run(self, run: Run) -> None:
        log = run.log
        if log.answer is not None and not self._alone:
            return
        table = table_of(log.journal, log.journal.run(log.name))
        funnel = table.funnel()
        kept, of = funnel[-1].rows_out, funnel[0].rows_in
        trusted = tasks.count_trusted(log.journal, log.run)
        if not (kept or trusted or any(each.filtered for each in funnel)):
            return
        lead = f"{kept:,} of {counted(of, 'row')} went through every stage."
        text = "\n\n".join(filter(None, [lead if kept < of else "", in_words(table.counts())]))
        log.deliver(Answer(text or lead, trusted))
