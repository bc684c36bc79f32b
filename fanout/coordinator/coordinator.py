"""The public entry."""

from __future__ import annotations

import warnings
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import date
from pathlib import Path
from typing import Any, Unpack, overload

from typing_extensions import TypeVar

from budgets import Unit
from fanout.coordinator.arguments import require, require_if_given
from fanout.coordinator.cancelling import cancel_batches
from fanout.coordinator.driver import Driver, open_driver
from fanout.coordinator.engine import Cancelled, Engine, Switch
from fanout.coordinator.handle import Running, never_begun, running
from fanout.coordinator.inputs import amount_of
from fanout.coordinator.jobs import Asked
from fanout.coordinator.links import Links
from fanout.coordinator.options import (
    Amount,
    AskOptions,
    Options,
    ResumeOptions,
    Watcher,
    chosen,
    watchers_of,
)
from fanout.coordinator.scripts import block_on
from fanout.host import Host
from fanout.journal import Journal, accounts, batches, deletion, effects, file
from fanout.models import Model, with_keys_apart
from fanout.records.accounts import Account, Per
from fanout.records.approvals import Standing
from fanout.records.errors import InputError
from fanout.records.estimates import Estimate
from fanout.records.events import Status
from fanout.records.plan import Plan, Task
from fanout.views.accounts import account_of
from fanout.views.exports import Target, export
from fanout.views.reading import read_report
from fanout.views.report import Report
from fanout.views.runs import RunSummary, read_runs, require_range
from fanout.views.spend import Spend, read_spend

T = TypeVar("T", default=Any)


class Coordinator:
    """Splits goals among workers, under a budget that holds.

    `model` does the work; `coordinator_model`, by default the same, plans and merges. `defaults`
    are options for every run. Its async methods work under asyncio and trio, and their `_sync`
    twins in scripts and notebooks. Its runs share rate limits, and concurrent ones connections.
    All of them together have at most `max_in_flight` model calls in flight.
    """

    _all_at_once = False

    def __init__(
        self,
        model: Model | str | None = None,
        coordinator_model: Model | str | None = None,
        *,
        max_in_flight: int | None = None,
        **defaults: Unpack[Options],
    ) -> None:
        require_if_given(
            model=model, coordinator_model=coordinator_model, max_in_flight=max_in_flight
        )
        self._models = (_as_model(model), _as_model(coordinator_model))
        self._defaults = chosen({}, defaults, Options)
        self._engine = Engine()
        self._links = Links(max_in_flight)
        self._checklist: Iterable[Task] | None = None

    async def run(self, goal: str, **options: Unpack[Options[T]]) -> Report[T]:
        """Do the job. Only bad input or a broken journal raises; all else is in the report.

        Cancelling it leaves the run resumable, with the calls in flight booked as uncertain.
        `stop` lets them finish.

        Money:
            budget, budget_tokens: the cap, in dollars or in tokens. A paid model needs one.
            account: an account that the budget is also drawn from; see `account`.
            share: each worker's share, in place of the one that is worked out.
            tier, tier_price: "flex" or "batch", the provider's half-price ways.
            fallback_model, fallback_price: the model that takes over in an outage.
            escalation_model, escalation_price: the one that tries a task again after a bad reply.

        What to read:
            documents: paths of files and folders, a mapping of names to text or bytes, a list of
                records, or a data frame.
            include, exclude: patterns that choose among a folder's files.
            per_record: take each record of a table as a row of its own.
            ocr, readers: read scans and pictures; your own reader for each suffix that it names.
            sample, seed: read only this many documents, chosen by the seed.
            reuse: a run whose results are taken over wherever nothing has changed.
            changes_since: a run, or "last". Only what has changed since is read and answered about.

        Pipelines:
            stages: those of `fanout.stages`, or a TOML file of them.
            where, keep, themes, codebook, by, answer: with `fields`, a shorthand for stages.
            text_columns, id_column: the columns that models read, and the one that names a row.
            from_run: take the rows that these runs kept, with their cells.
            corrections: that run's exported rows, with cells that a person has edited.
            pack: the most rows in one call.

        What to ask:
            tasks: your own plan. Without it, each document is a task, or a model plans.
            strategy, shape, rounds: how the goal is split, and in how many rounds at most.
            fields: a pydantic model or a JSON Schema of columns to fill for each row.
            also: more questions, answered from the same reading, each in a section.
            words, outline: a long answer's length, and its headings as Markdown, a file or a list.
            output_type: the answer's type. The report's `value` has it.
            quotes: False turns the quote check off, and with it citations.
            prompts: your own wording of any prompt.
            max_steps, continuations: caps on a worker's steps, and on continuing a cut reply.

        Your code:
            tools: functions marked with `@tool`, MCP servers, or a file of them.
            worker, merge, policy, check: replace or test what a model would do.
            context: any object, which your tools and functions are handed.
            approve, approve_writes: who decides on actions, and whether writes need that too.
            state, participants: state that the named tasks share, and take turns with.

        Pace, which a resume may change:
            concurrency, timeout, retries, backoff: calls in flight, and how each is tried.
            deadline: seconds after which work stops, and what is trusted is merged.
            wait, max_waves: False returns while a batch is out; how many waves there may be.
            cluster, executor: where documents are read and heavy tools run.

        Records:
            run_id: a name for the run. The same job under the same name resumes it.
            journal, pipeline, tags: where the run is kept, and its labels for metrics and spend.
            on_event, event_content: who is told of progress, and whether with prompts and replies.
        """
        return await self._run(goal, chosen(self._defaults, options, Options))

    def run_sync(self, goal: str, **options: Unpack[Options[T]]) -> Report[T]:
        """`run`, for scripts and notebooks."""
        return block_on(lambda: self.run(goal, **options))

    async def ask(self, run: str, question: str, **options: Unpack[AskOptions[T]]) -> Report[T]:
        """Answer another question from what a stored run found. No document is read.

        It is a run of its own, with its own budget, and can be asked of in turn. A coordinator with
        no model uses the one that wrote that run's answer.
        """
        require(run=run, question=question)
        merged = chosen(self._defaults, options, AskOptions)
        return await self._call(merged, lambda driver: driver.ask(run, question))

    def ask_sync(self, run: str, question: str, **options: Unpack[AskOptions[T]]) -> Report[T]:
        return block_on(lambda: self.ask(run, question, **options))

    def start(
        self, goal: str, **options: Unpack[Options[T]]
    ) -> AbstractAsyncContextManager[Running[T]]:
        """Run in the background for the length of an `async with`, to watch it or cancel it."""
        merged = chosen(self._defaults, options, Options)
        others = watchers_of(merged)

        async def run(watcher: Watcher, switch: Switch) -> Report[T]:
            try:
                return await self._run(goal, {**merged, "on_event": [*others, watcher]}, switch)
            except Cancelled as error:
                return never_begun(goal, self._models[0], merged, error)

        return running(run)

    async def plan(
        self, goal: str, *, call_planner: bool = False, **options: Unpack[Options]
    ) -> Estimate:
        """The tasks, shares and costs that `run` would have. It makes no call.

        With `call_planner`, a model writes the plan, paid for as a run that can be resumed.
        """
        require(goal=goal)
        require_if_given(call_planner=call_planner)
        merged = chosen(self._defaults, options, Options)
        return await self._call(merged, lambda it: it.plan(goal, call_planner=call_planner))

    def plan_sync(
        self, goal: str, *, call_planner: bool = False, **options: Unpack[Options]
    ) -> Estimate:
        return block_on(lambda: self.plan(goal, call_planner=call_planner, **options))

    async def resume(
        self,
        run: str,
        *,
        add_budget: Amount | None = None,
        retry_excluded: bool = False,
        accept_changes: bool = False,
        **options: Unpack[ResumeOptions[T]],
    ) -> Report[T]:
        """Carry on from the last finished step. Give the same tools and functions as before.

        `add_budget` is in the run's unit. `accept_changes` goes on although code or models differ.
        """
        require(run=run)
        require_if_given(retry_excluded=retry_excluded, accept_changes=accept_changes)
        return await self._call(
            chosen(self._defaults, options, ResumeOptions),
            lambda driver: driver.resume(
                run,
                add_budget=add_budget,
                retry_excluded=retry_excluded,
                accept_changes=accept_changes,
            ),
        )

    def resume_sync(
        self,
        run: str,
        *,
        add_budget: Amount | None = None,
        retry_excluded: bool = False,
        accept_changes: bool = False,
        **options: Unpack[ResumeOptions[T]],
    ) -> Report[T]:
        return block_on(
            lambda: self.resume(
                run,
                add_budget=add_budget,
                retry_excluded=retry_excluded,
                accept_changes=accept_changes,
                **options,
            )
        )

    def stop(self, run: str) -> bool:
        """Have a run start nothing more, in whichever process drives it. False if none does.

        This returns at once. The calls in flight have a minute to finish, and the run then ends
        as "interrupted", to be resumed. Its batches are cancelled; if nobody drives it, that is
        done here and takes a few seconds, and the answer is True.
        """
        require(run=run)
        with self._journal() as journal:
            return journal.ask_to_stop(run) or cancel_batches(journal, run, self._models[0])

    def report(self, run: str) -> Report:
        """A stored run's report, as it stands now."""
        require(run=run)
        with self._journal() as journal:
            return read_report(journal, run)

    def runs(
        self,
        *,
        pipeline: str | None = None,
        account: str | None = None,
        status: Status | None = None,
        since: date | None = None,
        until: date | None = None,
        limit: int | None = None,
    ) -> list[RunSummary]:
        """The stored runs, newest first. `since` and `until` are UTC days on which they started."""
        wanted: dict[str, Any] = {"pipeline": pipeline, "account": account, "status": status}
        require_if_given(**wanted, since=since, until=until, limit=limit)
        require_range(since, until, limit)
        if not self._journals():
            return []
        with self._journal() as journal:
            return read_runs(journal, **wanted, since=since, until=until, limit=limit)

    def spend(
        self, by: str | Sequence[str] = "pipeline", *, month: str | None = None
    ) -> list[Spend]:
        """What runs have spent, deleted ones included, in a `month` like "2026-11" or ever.

        The keys are pipeline, account, model, role, day, month and those of tags.
        """
        require_if_given(by=by, month=month)
        return read_spend(self._journals(), [by] if isinstance(by, str) else list(by), month)[0]

    @overload
    def account(self) -> list[Account]: ...

    @overload
    def account(
        self, name: str, *, budget: Amount | None = None, per: Per | None = None
    ) -> Account: ...

    def account(
        self, name: str | None = None, *, budget: Amount | None = None, per: Per | None = None
    ) -> Account | list[Account]:
        """An account as it stands, or with no name all of them.

        Give a `budget` in dollars and its period to make one, or either to change it. Live runs
        see a change within a second or two.
        """
        require_if_given(account=name, per=per)
        changes = budget is not None or per is not None
        if name is None:
            if changes:
                raise InputError("a budget is for one account; give its name first")
            if not self._journals():
                return []
            with self._journal() as journal:
                return [account_of(each) for each in accounts.read_all(journal)]
        amount = None if budget is None else amount_of(budget, Unit.USD)
        with Journal(self._defaults.get("journal"), create=changes, check=changes) as journal:
            if changes:
                accounts.put(journal, name, amount, per)
            return account_of(accounts.read(journal, name))

    def export(
        self,
        run: str,
        *,
        html: Target = None,
        rows: Target = None,
        csv: Target = None,
        codebook: Target = None,
        answer: Target = None,
    ) -> None:
        """Write a stored run as a page, its rows, a row for each call, its themes or its answer."""
        require(run=run)
        files = {"html": html, "rows": rows, "csv": csv, "codebook": codebook}
        require_if_given(**files, **{"the answer's file": answer})
        with self._journal() as journal:
            remarks = export(journal, run, **files, answer=answer)
        for remark in remarks:
            warnings.warn(remark, stacklevel=2)

    def approve(self, run: str, call: str) -> None:
        """Let one waiting call run when the run is resumed."""
        self._decide(run, call, Standing.AWAITING_APPROVAL, Standing.APPROVED, "")

    def deny(self, run: str, call: str, reason: str = "") -> None:
        """Refuse a call that waits, or is approved and has not started. Its worker is told why."""
        self._decide(run, call, Standing.AWAITING_APPROVAL, Standing.DENIED, reason)

    def resolve(self, run: str, call: str, *, happened: bool, note: str = "") -> None:
        """Say whether a call or a batch in doubt took effect. If it did not, a resume runs it."""
        require(run=run, call=call, happened=happened, note=note)
        if batches.names_one(call):
            with self._journal(check=True) as journal:
                batches.resolve(journal, run, call, happened=happened)
            return
        now = Standing.HAPPENED if happened else Standing.APPROVED
        self._decide(run, call, Standing.IN_DOUBT, now, note)

    def delete(self, *runs: str) -> None:
        """Remove runs, and the text that only they used. Metrics and spend still count them."""
        for run in runs:
            require(run=run)
        with self._journal(check=True) as journal:
            deletion.delete(journal, runs)

    def _decide(self, run: str, call: str, was: Standing, now: Standing, reason: str) -> None:
        require(run=run, call=call, reason=reason)
        with self._journal(check=True) as journal:
            effects.decide(journal, run, call, was, now, reason)

    def _journals(self) -> list[Path]:
        """The journal, unless nothing has been stored yet."""
        path = file.locate(self._defaults.get("journal"))
        with file.explained(path):
            return [path] if file.exists(path) else []

    def _journal(self, *, check: bool = False) -> Journal:
        return Journal(self._defaults.get("journal"), check=check)

    async def _run(self, goal: str, options: Options, switch: Switch | None = None) -> Report:
        require(goal=goal)
        return await self._call(options, lambda driver: driver.run(goal), switch)

    async def _call(
        self, options: Options, work: Callable[[Driver], Awaitable[T]], switch: Switch | None = None
    ) -> T:
        switch = switch or Switch()
        asked = Asked(options, *with_keys_apart(*self._models), self._checklist, self._all_at_once)

        async def on_engine(host: Host) -> T:
            async with open_driver(asked, self._links, host, switch) as driver:
                return await work(driver)

        return await self._engine.run(on_engine, switch)


class Agent(Coordinator):
    """A coordinator whose runs have one worker, which gets the whole budget. Nothing is merged.

    It searches the documents that it is given, and must tick off its `checklist` before it answers.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        *,
        checklist: Iterable[Task] = (),
        max_in_flight: int | None = None,
        **defaults: Unpack[Options],
    ) -> None:
        super().__init__(model, max_in_flight=max_in_flight, **defaults)
        require(checklist=checklist)
        items = list(checklist)
        self._checklist = Plan(items) if items else ()


def _as_model(model: Model | str | None) -> Model | None:
    return Model(model) if isinstance(model, str) else model
