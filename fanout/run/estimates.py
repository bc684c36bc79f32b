"""What a run would do and cost, worked out from its stages without a call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from budgets import Ledger
from fanout.journal.accounts import Books
from fanout.records.errors import InputError
from fanout.records.estimates import Estimate, PlannedTask
from fanout.records.plan import Plan
from fanout.records.spelling import option
from fanout.records.strategies import STRATEGIES
from fanout.records.tasks import TRUSTED, TaskState
from fanout.run.funds import Funds
from fanout.run.job import Job
from fanout.run.loads import Workload, alternatives, at_once, waves_of
from fanout.run.stage import Cost, Extent, Results
from fanout.run.working import Work


def estimate(
    job: Job,
    tasks: Sequence[TaskState],
    warnings: Sequence[str],
    account: Books | None = None,
    *,
    done: int = 0,
    spent: int = 0,
    extent: Extent | None = None,
    recalled: Sequence[tuple[int, int]] = (),
) -> Estimate:
    """The first `done` stages have run, and `spent` this. A digest has `recalled` findings."""
    unit, limit, stages = job.budget.unit, job.budget.limit, job.stages[done:]
    results = known = Results.of(
        [*((each.tokens, each.bytes) for each in tasks), *recalled], extent
    )
    forecasts = []
    for stage in stages:
        forecasts.append(stage.forecast(tasks, results))
        results = forecasts[-1].results
    reserve = sum(stage.reserve(results) for stage in stages)
    amounts, short = amounts_of(job, [each.cost for each in forecasts], reserve, account, spent)
    shares: dict[TaskState, tuple[int, Cost]] = {}
    if work := next((stage for stage in stages if isinstance(stage, Work)), None):
        funds, todo = Funds(Ledger(job.budget.grant, settled=spent), known), work.todo(tasks)
        funds.keep_for(stages)
        given = funds.allot(list(map(work.bid, todo)), work.rounds)
        shares = {each: (share, work.cost(each)) for each, share in zip(todo, given, strict=True)}
    planned = [each.task for each in tasks if each.source is None]
    estimated = Estimate(
        goal=job.settings.goal,
        model=job.settings.model["name"],
        strategy=STRATEGIES[job.settings.strategy],
        unit=unit,
        tasks=tuple(
            _planned(each, shares[each][0] if limit is not None else None, shares[each][1])
            if each in shares
            else _planned(each, None, Cost())
            for each in tasks
        ),
        assumed_tasks=sum(each.assumed for each in forecasts),
        longest_chain=Plan(planned).longest_chain() if planned else 1,
        warnings=(*warnings, *short),
        amounts=amounts,
    )
    kept = spent + sum(stage.least_reserve(results) for stage in stages)
    return with_loads(estimated, job, [load for each in forecasts for load in each.loads], kept)


def with_loads(estimated: Estimate, job: Job, loads: Sequence[Workload], kept: int) -> Estimate:
    """With the workers' other ways and their waves. The money that is `kept` is not theirs."""
    amounts = dict(estimated.amounts)
    if waves := waves_of(loads, job.budget.grant - kept):
        amounts["one_wave"] = one_wave = job.budget.unit.round_up(kept + at_once(loads))
        amounts["enough"] = max(amounts["enough"] or 0, one_wave)
    return replace(estimated, amounts=amounts, alternatives=alternatives(loads), waves=waves)


def amounts_of(
    job: Job, costs: Sequence[Cost], reserve: int, account: Books | None, spent: int = 0
) -> tuple[dict[str, int | None], list[str]]:
    """An estimate's figures, from its stages' costs, and a warning of money that falls short."""
    unit, limit, warnings = job.budget.unit, job.budget.limit, list[str]()
    least = spent + sum(each.need for each in costs)
    expected = spent + sum(each.expected for each in costs)
    enough = spent + sum(each.ample for each in costs)
    enough = unit.round_up(max(enough + enough // 20, least))
    if limit is not None and least <= limit < max(expected, enough * 5 // 6):
        warnings = [
            *warnings,
            f"the budget of {unit.show(limit)} looks too small: about "
            f"{unit.show(enough)} should finish the job, so some tasks may go unfunded",
        ]
    if account is not None and account.remaining < min(enough, job.budget.grant):
        warnings = [
            *warnings,
            f"the account {account.name!r} has {unit.show(account.remaining)} left of its "
            f"{account.terms}, and about {unit.show(enough)} should finish the job",
        ]
    worst = spent + sum(each.worst for each in costs)
    amounts = {"budget": limit, "expected": expected, "worst_case": worst, "reserve": reserve}
    return amounts | {"least": least, "enough": enough}, warnings


def _planned(state: TaskState, share: int | None, cost: Cost) -> PlannedTask:
    skipped = "copy" if state.same_as else "reused" if state.verdict == TRUSTED else state.verdict
    return PlannedTask(
        state.task, state.source, skipped, state.note, share, cost.expected, cost.worst
    )


def require_enough(job: Job, estimated: Estimate) -> None:
    unit, limit, least = job.budget.unit, job.budget.limit, estimated.amounts["least"]
    if limit is not None and least is not None and limit < least:
        what = "the answer" if job.settings.follows else "even one task and its merge"
        raise InputError(
            f"a budget of {unit.show(limit)} cannot cover {what}; "
            f"give at least {unit.show(unit.round_up(least))}"
        )


def require_few_waves(job: Job, estimated: Estimate) -> None:
    if estimated.waves > job.pace.max_waves:
        unit, at_once = job.budget.unit, estimated.amounts["one_wave"] or 0
        more = f", or give a budget of {unit.show(at_once)}, which holds all of a wave at once"
        raise InputError(
            f"this job needs about {estimated.waves} waves of batches, each of which can take a "
            f"day; allow them with {option('max_waves')}"
            + (more if job.budget.grant < at_once else ", or use the flex tier")
        )
