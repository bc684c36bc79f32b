"""From a goal to its report, or to its estimate: read the documents, store the run, drive it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace

from fanout.coordinator import inputs
from fanout.coordinator.jobs import identity, new_job
from fanout.coordinator.launch import Launch, aside, require_keys
from fanout.documents import Listing
from fanout.journal import calls, notes, open_writer, runs, tasks
from fanout.models import Model
from fanout.records.errors import InputError, Stopped
from fanout.records.estimates import Estimate
from fanout.run.corpus import Corpus, read_corpus
from fanout.run.draft import Draft
from fanout.run.estimates import estimate, require_enough
from fanout.run.job import Job
from fanout.run.reopening import is_finished, require_resolved
from fanout.tools.state import require_storable
from fanout.views.report import Report


async def run(launch: Launch, goal: str) -> Report:
    job = await aside(_job, launch, goal)
    require_keys(job)
    listing = await aside(inputs.listing_of, launch.options)
    await launch.open_journal(create=True)
    with launch.switch.scope():
        job = await _begin(launch, await launch.with_cluster(job), listing)
        del listing  # a large one is not worth its memory from here on
        if not is_finished(launch.journal, launch.run):
            await launch.drive(job)
    return await launch.report()


async def plan(launch: Launch, goal: str, *, call_planner: bool) -> Estimate:
    job = await aside(_job, launch, goal, call_planner)
    listing = await aside(inputs.listing_of, launch.options)
    await launch.open_journal(create=True)
    with launch.switch.scope():
        job = await launch.with_cluster(job)
        if call_planner and job.plans:
            return await _ask_planner(launch, job, listing)
        with launch.journal.reading():
            draft = await _draft(launch, job, await _read(launch, job, listing), listing)
        return draft.estimate
    raise Stopped("it was cancelled")


def _job(launch: Launch, goal: str, spends: bool = True) -> Job:
    options = launch.options
    name = options.get("run_id", "_")
    if not (isinstance(name, str) and name.strip() and name.isprintable()) or name[0] == "-":
        raise InputError(f"{name!r} cannot be a run's id; use printable text, with no dash first")
    if "state" in options:
        require_storable(options["state"])
    model = launch.model or Model()
    return new_job(goal, options, model, launch.coordinator_model, launch.held, spends=spends)


async def _begin(launch: Launch, job: Job, listing: Listing) -> Job:
    """Store and claim a new run. The same job's earlier run is claimed instead, top-ups and all."""
    journal, name = launch.journal, launch.options.get("run_id")
    with journal.reading():
        corpus = await _read(launch, job, listing)
        marks = identity(job, corpus.digest())
        if name is not None and (earlier := journal.find(name)) is not None:
            _require_same(name, json.loads(earlier["job"]), marks)
            earlier = await launch.claim(name)
            return replace(job, budget=replace(job.budget, limit=earlier["budget"]))
        if job.settings.reuse is not None and job.code.tools:
            require_resolved(journal, job.settings.reuse)
        draft = await _draft(launch, job, corpus, listing)
        new = draft.new_run(name, marks)
        launch.events.run = await aside(runs.create, journal, new, launch.held)
    launch.events.emit("estimate", **draft.estimate.summary())
    return job


async def _read(launch: Launch, job: Job, listing: Listing) -> Corpus:
    if not listing.files:
        return Corpus()
    async with open_writer(launch.journal.path) as writer:
        return await read_corpus(
            listing.files,
            launch.journal,
            writer,
            launch.events,
            per_record=launch.options.get("per_record", False),
            executor=job.code.executor,
        )


async def _draft(launch: Launch, job: Job, corpus: Corpus, listing: Listing) -> Draft:
    draft = await aside(Draft, job, corpus, listing, launch.journal)
    require_enough(job, draft.estimate)
    return draft


async def _ask_planner(launch: Launch, job: Job, listing: Listing) -> Estimate:
    """Pay for the first round's plan, as a run that stops there."""
    require_keys(job)
    job = await _begin(launch, job, listing)
    if "0" not in notes.get(launch.journal, launch.run["id"], "round"):
        await launch.drive(job, only_plan=True)
        if error := launch.run["error"]:
            raise Stopped(f"run {launch.run['name']}: {error}")
    spent = calls.spent_by_run(launch.journal, launch.run["id"])
    estimated = estimate(
        job,
        launch.kit(job),
        list(tasks.entries_of(launch.journal, launch.run["id"])),
        (),
        rounds_to_plan=job.rounds - 1,
        spent=spent.settled + spent.uncertain,
    )
    return replace(estimated, run=launch.run["name"])


def _require_same(name: str, was: Mapping[str, str], now: Mapping[str, str]) -> None:
    if differs := [part.replace("_", " ") for part in was if now.get(part) != was[part]]:
        raise InputError(
            f"run {name!r} is a different job (it differs in: {', '.join(differs)}); "
            "choose another --run-id, or carry that one on with `fanout resume`"
        )
