"""One call of a coordinator: from what was asked to a claimed run, and from there to its report."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any

import trio

from fanout import documents
from fanout.coordinator import inputs
from fanout.coordinator.blueprints import blueprint_of, read
from fanout.coordinator.descriptors import room_for
from fanout.coordinator.engine import Cancelled, Switch
from fanout.coordinator.follow_ups import following
from fanout.coordinator.identity import identity_of, require_same
from fanout.coordinator.jobs import Asked, new_job, stored_job
from fanout.coordinator.links import Links
from fanout.coordinator.options import Amount, watchers_of
from fanout.coordinator.reruns import kept_options
from fanout.coordinator.watchers import watched
from fanout.documents import Listing
from fanout.gate.collector import Collector
from fanout.host import Host, aside, closing_aside, ungrouped
from fanout.journal import (
    Journal,
    RunLog,
    SqlRow,
    accounts,
    batches,
    calls,
    effects,
    notes,
    open_writer,
    runs,
    tasks,
    texts,
)
from fanout.pipeline.intake import Intake
from fanout.records.errors import InputError, Interrupted, Stopped
from fanout.records.estimates import Estimate
from fanout.records.events import Events
from fanout.run.blueprint import Blueprint
from fanout.run.corpus import Corpus
from fanout.run.estimates import estimate, require_enough, require_few_waves
from fanout.run.job import Job
from fanout.run.planning import Planning
from fanout.run.reuse import uncollected
from fanout.run.run import Run
from fanout.run.waves import Waves
from fanout.views.next_steps import command
from fanout.views.reading import read_report
from fanout.views.report import Report
from fanout.workers.values import from_data


@contextlib.asynccontextmanager
async def open_driver(
    asked: Asked, links: Links, host: Host, switch: Switch
) -> AsyncIterator[Driver]:
    watchers, content = watchers_of(asked.options), bool(asked.options.get("event_content"))
    held = contextlib.ExitStack()
    async with watched(watchers, host, content) as events, closing_aside(held):
        try:
            with ungrouped():
                yield Driver(asked, links, host, switch, events, held)
        except BaseException as error:
            events.emit("run_aborted", error=type(error).__name__)
            raise


class Driver:
    """`held` keeps the journal, the claim on the run and users' servers until the call ends."""

    _journal: Journal

    def __init__(
        self,
        asked: Asked,
        links: Links,
        host: Host,
        switch: Switch,
        events: Events,
        held: contextlib.ExitStack,
    ) -> None:
        self._asked, self._options = asked, asked.options
        self._links, self._host, self._switch = links, host, switch
        self._events, self._held = events, held
        self._began = trio.current_time()

    async def run(self, goal: str) -> Report[Any]:
        job, listing = await self._prepare(goal, spends=True)
        with self._switch.scope():
            job = await self._begin(await self._with_cluster(job), listing)
            del listing  # a large one is not worth its memory from here on
            if not self._is_finished():
                await self._drive(job)
        return await self._report()

    async def ask(self, name: str, question: str) -> Report[Any]:
        await self._open_journal(create=False)
        self._asked = await aside(following, self._journal, name, question, self._asked)
        self._options = self._asked.options
        return await self.run(question)

    async def resume(
        self, name: str, *, add_budget: Amount | None, retry_excluded: bool, accept_changes: bool
    ) -> Report[Any]:
        await self._open_journal(create=False)
        run = await self._claim(name)
        if not self._is_finished(more=retry_excluded or add_budget is not None):
            job = await aside(
                lambda: stored_job(
                    *(run, self._asked, self._held),
                    has_documents=texts.has_documents(self._journal, run["id"]),
                    add_budget=add_budget,
                    accept_changes=accept_changes,
                )
            )
            _require_keys(job)
            with self._switch.scope():
                if any(tool.heavy for tool in job.tools):
                    job = await self._with_cluster(job)
                await self._drive(job, retry_excluded, topped_up=add_budget is not None)
        return await self._report()

    async def plan(self, goal: str, *, call_planner: bool) -> Estimate:
        job, listing = await self._prepare(goal, spends=call_planner)
        with self._switch.scope():
            job = await self._with_cluster(job)
            if call_planner and any(isinstance(stage, Planning) for stage in job.stages):
                return await self._ask_planner(job, listing)
            with self._journal.reading():
                return (await self._blueprint(job, await self._read(job, listing), listing))[1]
        raise Stopped("it was cancelled")

    async def _prepare(self, goal: str, *, spends: bool) -> tuple[Job, Listing]:
        name = self._options.get("run_id", "_")
        if not (isinstance(name, str) and name.strip() and name.isprintable()) or name[0] == "-":
            raise InputError(
                f"{name!r} cannot be a run's id; use printable text, with no dash first"
            )
        find = functools.cache(lambda: inputs.listing_of(self._options))
        job = await aside(lambda: new_job(goal, self._asked, self._held, find, spends=spends))
        if spends:
            _require_keys(job)
        listing = await aside(find)
        if job.settings.follows is None:  # a follow-up has it open
            await self._open_journal(create=True)
        self._account()  # an unknown one is refused before anything is read
        return job, listing

    async def _begin(self, job: Job, listing: Listing) -> Job:
        """Store and claim a new run. The same job's earlier run is claimed in its place."""
        journal, name = self._journal, self._options.get("run_id")
        account = self._options.get("account")
        with journal.reading():
            corpus = await self._read(job, listing)
            identity = identity_of(job, corpus, self._options)
            if name is not None and (earlier := journal.find(name)) is not None:
                require_same(journal, earlier, job, corpus, identity)
                run, has_documents = await self._claim(name), bool(corpus.documents)
                return stored_job(
                    *(run, self._asked, self._held),
                    has_documents=has_documents,
                    accept_changes=True,
                    again=job,
                )
            _require_collected(journal, job)
            blueprint, estimated = await self._blueprint(job, corpus, listing)
            for earlier_run in blueprint.builds_on:
                batches.require_none_open(journal, earlier_run)
                if job.code.tools:
                    effects.require_resolved(journal, earlier_run)
            require_few_waves(job, estimated)
            new = await aside(blueprint.new_run, name, identity)
            noted = [("options", "", kept_options(self._asked)), *new.notes]
            if account is not None:
                noted.append(("account", account, None))
            new = replace(new, notes=noted)
            name = await aside(runs.create, journal, new, self._held)
        self._events.name(name)
        self._events.emit("estimate", **estimated.summary())
        return job

    async def _read(self, job: Job, listing: Listing) -> Corpus | Intake:
        return await read(job, listing, self._options, self._journal, self._events, self._held)

    async def _blueprint(
        self, job: Job, corpus: Corpus | Intake, listing: Listing
    ) -> tuple[Blueprint, Estimate]:
        books = self._account()
        blueprint = await aside(blueprint_of, job, corpus, listing, self._journal)
        require_enough(job, estimated := await aside(blueprint.estimate, books))
        return blueprint, estimated

    async def _ask_planner(self, job: Job, listing: Listing) -> Estimate:
        """Pay for the first round's plan, as a run that stops there."""
        job, journal = await self._begin(job, listing), self._journal
        done = int(isinstance(job.stages[0], Planning))
        if "0" not in notes.get(journal, self._run["id"], "round"):
            await self._drive(job, until=done)
            stopped = self._run["status"] == "interrupted" and "it was stopped while planning"
            if error := self._run["error"] or stopped:
                raise Stopped(f"run {self._run['name']}: {error}")
        spent = calls.spent_by_run(journal, self._run["id"])
        planned = list(tasks.states_of(journal, self._run["id"]))
        estimated = estimate(job, planned, (), done=done, spent=spent.total)
        return replace(estimated, run=self._run["name"])

    async def _drive(
        self,
        job: Job,
        retry_excluded: bool = False,
        *,
        topped_up: bool = False,
        until: int | None = None,
    ) -> None:
        """Take the claimed run as far as it can go."""
        self._switch.begin()
        await trio.lowlevel.checkpoint_if_cancelled()
        unit, limit, wanted = job.budget.unit, job.budget.limit, job.pace.concurrency
        budget = None if limit is None else unit.exact(limit)
        self._events.emit(
            "run_started", pipeline=job.settings.pipeline, unit=unit.value, budget=budget
        )
        # A connection to each model, as idle ones stay open, and one for the user's own code.
        files = sum(not each.endpoint.builtin for each in job.models)
        files += bool(job.code.tools or job.code.worker)
        concurrency = self._held.enter_context(room_for(wanted, files))
        async with contextlib.AsyncExitStack() as opened:
            links = {
                terms: await opened.enter_async_context(self._links.to(terms.endpoint, self._host))
                for terms in job.models
            }
            writer = await opened.enter_async_context(open_writer(self._journal.path))
            log = RunLog(self._journal, writer, self._run["name"])
            if concurrency < wanted:
                log.note(
                    "warning",
                    f"concurrency was lowered from {wanted:,} to {concurrency:,}, to fit the "
                    "limit on open files; raise that with `ulimit -n`",
                )
            endpoints = (each.endpoint for each in job.models)
            collector = Collector(log, unit, self._events, endpoints)
            asked_to_stop = self._stop_requests(log.run)
            waves = Waves(job, log, collector, asked_to_stop)
            await waves.begin(retry_excluded=retry_excluded, topped_up=topped_up)
            while await waves.all_in():  # only once, unless calls go out in batches
                run = Run(
                    *(job, log, links, self._host, self._events, collector),
                    concurrency=concurrency,
                    shared_slots=self._links.slots,
                    deadline=self._began + (job.pace.deadline or math.inf),
                    retry_excluded=retry_excluded,
                    topped_up=topped_up,
                    asked_to_stop=asked_to_stop,
                )
                await run.drive(until, waves.why_stopped())
                if not (run.outbox and await waves.worth_waiting_for()):
                    break
                retry_excluded = topped_up = False
                del run  # or its tasks would stay in memory for the hours that a wave takes

    def _stop_requests(self, run: int) -> Callable[[], Interrupted | None]:
        """From this process, or through the journal from any other."""
        request, asked = self._journal.locks.stop_request(run), Interrupted("it was asked to stop")
        return lambda: self._switch.stopping or (asked if os.access(request, os.F_OK) else None)

    async def _report(self) -> Report[Any]:
        run = self._run
        await aside(self._journal.close_books, run["id"])  # it may have been cancelled at any point
        report = await aside(read_report, self._journal, run["name"])
        self._events.emit("run_finished", status=report.status, spent=f"{report.cost.total:f}")
        if report.value is None:
            return report
        return replace(report, value=from_data(report.value, self._options.get("output_type")))

    @property
    def _run(self) -> SqlRow:
        """The claimed run, as it stands now."""
        if self._events.run is None:
            raise Cancelled
        return self._journal.run(self._events.run)

    def _account(self) -> accounts.Books | None:
        name = self._options.get("account")
        return None if name is None else accounts.read(self._journal, name)

    def _is_finished(self, *, more: bool = False) -> bool:
        """Whether driving the run would change nothing. `more` is a top-up or a retry."""
        run = self._run
        if run["status"] != "partial" or run["error"] is not None or more:
            return bool(run["status"] == "complete")
        way = notes.way_to_finish(self._journal, run["id"])
        return way is None or bool(way.add_budget or way.retry_excluded)

    async def _open_journal(self, *, create: bool) -> None:
        path = self._options.get("journal")
        journal = await aside(lambda: Journal(path, create=create, check=True))
        self._journal = self._held.enter_context(journal)

    async def _claim(self, name: str) -> SqlRow:
        """Become the only driver of a stored run."""
        run: SqlRow = await aside(self._held.enter_context, self._journal.claim(name))
        self._events.name(name)
        return run

    async def _with_cluster(self, job: Job) -> Job:
        if job.pace.cluster is None or job.code.executor is not None:
            return job
        executor = await aside(self._held.enter_context, documents.cluster(job.pace.cluster))
        return replace(job, code=replace(job.code, executor=executor))


def _require_collected(journal: Journal, job: Job) -> None:
    if (name := uncollected(journal, job.settings)) is not None:
        raise InputError(
            f"run {name!r} of this pipeline has a batch out, so this run would pay for the same "
            f"work again; first collect it with `{command(journal.path, 'resume', name)}`, "
            f"or cancel it with `{command(journal.path, 'stop', name)}`"
        )


def _require_keys(job: Job) -> None:
    for terms in job.models:
        terms.endpoint.require_key()
