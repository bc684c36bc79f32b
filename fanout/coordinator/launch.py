"""A launch: what one call of the coordinator holds open, and the steps that every such call shares.

`starting.py` and `resuming.py` each come to a job and a claimed run. From there the way is one:
`drive`, then `report`.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import trio

from fanout import documents
from fanout.coordinator.descriptors import room_for
from fanout.coordinator.engine import Cancelled, Switch
from fanout.coordinator.links import Links
from fanout.coordinator.options import watchers_of
from fanout.coordinator.watchers import watched
from fanout.host import Host, closing_aside, ungrouped
from fanout.journal import Journal, Row, RunLog, open_writer, texts
from fanout.models import Model
from fanout.records.events import Events
from fanout.run.job import Job
from fanout.run.kit import Kit
from fanout.run.run import Run
from fanout.views.reading import read_report
from fanout.views.report import Report
from fanout.workers.values import from_data

T = TypeVar("T")

LOWERED = "concurrency was lowered"


@dataclass(slots=True)
class Launch:
    """A model is None where the user named none. Use it inside `opened`, which closes `held`.

    `journal` is there once it is opened, and `events.run` names the run once it is claimed.
    """

    options: Mapping[str, Any]
    model: Model | None
    coordinator_model: Model | None
    links: Links
    host: Host
    switch: Switch
    held: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    began: float = field(default_factory=trio.current_time)
    events: Events = field(init=False)
    journal: Journal = field(init=False)

    @contextlib.asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        watchers = watchers_of(self.options)
        content = self.options.get("event_content", False)
        async with watched(watchers, self.host, content) as self.events, closing_aside(self.held):
            try:
                with ungrouped():
                    yield
            except BaseException as error:
                self.events.emit("run_aborted", error=type(error).__name__)
                raise

    async def open_journal(self, *, create: bool) -> None:
        path = self.options.get("journal")
        journal = await aside(lambda: Journal(path, create=create, check=True))
        self.journal = self.held.enter_context(journal)

    async def claim(self, name: str) -> Row:
        """Become the only driver of a stored run."""
        run: Row = await aside(self.held.enter_context, self.journal.claim(name))
        self.events.run = name
        return run

    async def with_cluster(self, job: Job) -> Job:
        if job.pace.cluster is None or job.code.executor is not None:
            return job
        executor = await aside(self.held.enter_context, documents.cluster(job.pace.cluster))
        return replace(job, code=replace(job.code, executor=executor))

    def kit(self, job: Job) -> Kit:
        journal, run = self.journal, self.run["id"]
        searched = [] if job.reads_each_document else list(texts.documents_of(journal, run))
        kit = Kit(job, journal.path, searched)
        if kit.library is not None:
            self.held.callback(kit.library.close)
        return kit

    @property
    def run(self) -> Row:
        """The claimed run, as it stands now."""
        if self.events.run is None:
            raise Cancelled
        return self.journal.run(self.events.run)

    async def drive(
        self, job: Job, *, retry_excluded: bool = False, only_plan: bool = False
    ) -> None:
        """Take the claimed run as far as it can go."""
        self.switch.begin()
        await trio.lowlevel.checkpoint_if_cancelled()
        kit, unit, limit = self.kit(job), job.budget.unit, job.budget.limit
        budget = None if limit is None else unit.exact(limit)
        self.events.emit(
            "run_started", pipeline=job.settings.pipeline, unit=unit.value, budget=budget
        )
        wanted = job.pace.concurrency
        concurrency = self.held.enter_context(room_for(wanted, _files_for_a_call(job)))
        async with (
            self.links.to(job.workers.endpoint, self.host) as workers,
            self.links.to(job.coordinator.endpoint, self.host) as coordinator,
            open_writer(self.journal.path) as writer,
        ):
            log = RunLog(self.journal, writer, self.run["name"])
            if concurrency < wanted:
                log.note(
                    "warning",
                    f"{LOWERED} from {wanted:,} to {concurrency:,}, to fit the "
                    "limit on open files; raise that with `ulimit -n`",
                )
            run = Run(
                job,
                kit,
                log,
                links=(workers, coordinator),
                host=self.host,
                events=self.events,
                concurrency=concurrency,
                deadline=self.began + (job.pace.deadline or math.inf),
                retry_excluded=retry_excluded,
            )
            await run.drive(only_plan=only_plan)

    async def report(self) -> Report:
        run = self.run
        await aside(self.journal.close_books, run["id"])  # it may have been cancelled at any point
        report = await aside(read_report, self.journal, run["name"])
        self.events.emit("run_finished", status=report.status, spent=f"{report.cost.total:f}")
        if report.value is None:
            return report
        return replace(report, value=from_data(report.value, self.options.get("output_type")))


async def aside(function: Callable[..., T], *args: Any) -> T:
    """Slow work that does not await, kept off the loop that other runs share."""
    return await trio.to_thread.run_sync(function, *args)


def _files_for_a_call(job: Job) -> int:
    """A connection to each model, as idle ones stay open, and one for the user's own code."""
    workers, coordinator = job.workers.endpoint, job.coordinator.endpoint
    endpoints = [workers] if coordinator is workers else [workers, coordinator]
    return sum(not each.builtin for each in endpoints) + bool(job.code.tools or job.code.worker)


def require_keys(job: Job) -> None:
    job.workers.endpoint.require_key()
    job.coordinator.endpoint.require_key()
