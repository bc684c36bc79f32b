"""The public entry."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar, Unpack

from fanout.coordinator import resuming, starting
from fanout.coordinator.arguments import require, require_if_given
from fanout.coordinator.engine import Cancelled, Engine, Switch
from fanout.coordinator.handle import Running, never_begun, running
from fanout.coordinator.launch import Launch
from fanout.coordinator.links import Links
from fanout.coordinator.options import Amount, Options, ResumeOptions, Watcher, chosen, watchers_of
from fanout.coordinator.scripts import block_on
from fanout.host import Host
from fanout.journal import Journal, deletion, effects
from fanout.models import Model, with_keys_apart
from fanout.records.approvals import Standing
from fanout.records.estimates import Estimate
from fanout.views.exports import Target, export
from fanout.views.reading import read_report
from fanout.views.report import Report

T = TypeVar("T")


class Coordinator:
    """Splits goals among workers, under a budget that holds.

    `model` does the work; `coordinator_model`, by default the same, plans and merges. `defaults`
    are options for every run. Its async methods work under asyncio and trio, and their `_sync`
    twins in scripts and notebooks. Its runs share rate limits, and concurrent ones connections.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        coordinator_model: Model | str | None = None,
        **defaults: Unpack[Options],
    ) -> None:
        require_if_given(model=model, coordinator_model=coordinator_model)
        self._models = (_as_model(model), _as_model(coordinator_model))
        self._defaults = chosen({}, defaults, Options)
        self._engine = Engine()
        self._links = Links()

    async def run(self, goal: str, **options: Unpack[Options]) -> Report:
        """Do the job. Only bad input or a broken journal raises; all else is in the report.

        Cancelling it leaves the run resumable, with the calls in flight booked as uncertain.
        """
        return await self._run(goal, chosen(self._defaults, options, Options))

    def run_sync(self, goal: str, **options: Unpack[Options]) -> Report:
        return block_on(lambda: self.run(goal, **options))

    def start(self, goal: str, **options: Unpack[Options]) -> AbstractAsyncContextManager[Running]:
        """Run in the background for the length of an `async with`, to watch it or cancel it."""
        merged = chosen(self._defaults, options, Options)
        others = watchers_of(merged)

        async def run(watcher: Watcher, switch: Switch) -> Report:
            try:
                return await self._run(goal, merged | {"on_event": [*others, watcher]}, switch)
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
        merged = self._for_goal(goal, chosen(self._defaults, options, Options))
        return await self._launch(
            merged, lambda launch: starting.plan(launch, goal, call_planner=call_planner)
        )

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
        **options: Unpack[ResumeOptions],
    ) -> Report:
        """Carry on from the last finished step. Give the same tools and functions as before.

        `add_budget` is in the run's unit. `accept_changes` goes on although code or models differ.
        """
        require(run=run)
        require_if_given(retry_excluded=retry_excluded, accept_changes=accept_changes)
        asked = resuming.Amendments(add_budget, retry_excluded, accept_changes)

        async def carry_on(launch: Launch) -> Report:
            await launch.open_journal(create=False)
            stored = await launch.claim(run)
            launch.options = self._for_goal(stored["goal"], launch.options)
            return await resuming.resume(launch, asked)

        return await self._launch(chosen(self._defaults, options, ResumeOptions), carry_on)

    def resume_sync(
        self,
        run: str,
        *,
        add_budget: Amount | None = None,
        retry_excluded: bool = False,
        accept_changes: bool = False,
        **options: Unpack[ResumeOptions],
    ) -> Report:
        return block_on(
            lambda: self.resume(
                run,
                add_budget=add_budget,
                retry_excluded=retry_excluded,
                accept_changes=accept_changes,
                **options,
            )
        )

    def report(self, run: str) -> Report:
        """A stored run's report, as it stands now."""
        require(run=run)
        with self._journal() as journal:
            return read_report(journal, run)

    def export(
        self, run: str, *, html: Target = None, rows: Target = None, csv: Target = None
    ) -> None:
        """Write a stored run as a page, as a row for each file, or as a row for each call."""
        require(run=run)
        require_if_given(html=html, rows=rows, csv=csv)
        with self._journal() as journal:
            export(journal, run, html=html, rows=rows, csv=csv)

    def approve(self, run: str, call: str) -> None:
        """Let one waiting call run when the run is resumed."""
        self._decide(run, call, Standing.AWAITING_APPROVAL, Standing.APPROVED, "")

    def deny(self, run: str, call: str, reason: str = "") -> None:
        """Refuse a call that waits, or is approved and has not started. Its worker is told why."""
        self._decide(run, call, Standing.AWAITING_APPROVAL, Standing.DENIED, reason)

    def resolve(self, run: str, call: str, *, happened: bool, note: str = "") -> None:
        """Say whether a call in doubt took effect. If it did not, a resume runs it."""
        require(happened=happened, note=note)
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

    def _journal(self, *, check: bool = False) -> Journal:
        return Journal(self._defaults.get("journal"), check=check)

    async def _run(
        self, goal: str, options: Mapping[str, Any], switch: Switch | None = None
    ) -> Report:
        require(goal=goal)
        merged = self._for_goal(goal, options)
        return await self._launch(merged, lambda launch: starting.run(launch, goal), switch)

    def _for_goal(self, goal: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return options

    async def _launch(
        self,
        options: Mapping[str, Any],
        work: Callable[[Launch], Awaitable[T]],
        switch: Switch | None = None,
    ) -> T:
        switch = switch or Switch()
        model, coordinator_model = with_keys_apart(*self._models)

        async def on_engine(host: Host) -> T:
            launch = Launch(options, model, coordinator_model, self._links, host, switch)
            async with launch.opened():
                return await work(launch)

        return await self._engine.run(on_engine, switch)


def _as_model(model: Model | str | None) -> Model | None:
    return Model(model) if isinstance(model, str) else model
