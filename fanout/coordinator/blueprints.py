"""From a job to the run that it would be: its input is read, and its first tasks are listed."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

from fanout.coordinator import inputs
from fanout.coordinator.options import Options
from fanout.documents import File, Listing
from fanout.documents.records import is_records, records_in
from fanout.host import aside
from fanout.journal import Journal, open_writer
from fanout.pipeline.blueprint import PipelineBlueprint
from fanout.pipeline.follow_up import RowsFollowUp
from fanout.pipeline.intake import Intake
from fanout.records.events import Events
from fanout.run.blueprint import Blueprint, TasksBlueprint
from fanout.run.corpus import Corpus, read_corpus
from fanout.run.follow_up import FollowUp
from fanout.run.job import Job


async def read(
    job: Job, listing: Listing, options: Options, journal: Journal, events: Events, held: ExitStack
) -> Corpus | Intake:
    """The job's documents, or a pipeline's rows. These are in a file until `held` is closed."""

    async def corpus_of(files: list[File]) -> Corpus:
        if not files:
            return Corpus()
        how = await aside(inputs.how_to_read, options)
        async with open_writer(journal.path) as writer:
            return await read_corpus(files, journal, writer, events, how, job.code.executor)

    if job.settings.stages is None or job.settings.follows is not None:
        return await corpus_of(listing.files)
    tables, others = inputs.tables_among(listing, options)
    corpus = await corpus_of(others.files)
    intake = Intake(job.settings, held.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
    await aside(_take_in, intake, options, tables, corpus, journal)
    return intake


def blueprint_of(
    job: Job, corpus: Corpus | Intake, listing: Listing, journal: Journal
) -> Blueprint:
    if job.settings.follows is not None:
        return (FollowUp if job.settings.stages is None else RowsFollowUp)(job, journal)
    if isinstance(corpus, Intake):
        return PipelineBlueprint(job, corpus, listing, journal)
    return TasksBlueprint(job, corpus, listing, journal)


def _take_in(
    intake: Intake, options: Options, tables: Sequence[File], corpus: Corpus, journal: Journal
) -> None:
    for name in inputs.texts_of(options, "from_run"):
        intake.add_run(journal, name)
    if is_records(given := options.get("documents")):
        intake.add_records(records_in(given), "")
    for each in tables:
        intake.add_table(each, alone=len(tables) == 1 and not corpus.items)
    intake.add_files(corpus)
