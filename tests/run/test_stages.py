"""A job is a list of stages, each with its own model, under one budget."""

import contextlib
from dataclasses import replace
from decimal import Decimal

import pytest

from fanout import Coordinator, Task
from fanout.coordinator import driver
from fanout.gate import Terms
from fanout.journal import tasks
from fanout.models import resolve
from fanout.run.merge_budget import MergeBudget
from fanout.run.merging import Merge
from fanout.run.stage import Stage
from fanout.run.working import Work
from fanout.testing import Provider
from fanout.workers import Briefing


class FollowUp(Stage):
    """Lists a task for each trusted result, and has another model do them."""

    name = "follow up"

    def __init__(self, briefing):
        self.work = Work(briefing, self.name)
        self.models = self.work.models

    def reserve(self, results):
        return 4_000_000 * (results.count + results.unknown)

    async def run(self, run):
        read = [tasks.trusted(run.log.journal, run.log.run, s.position) for s in run.tasks.values()]
        run.add(self.name, [Task(f"check {r.task}", "Check it.", [r.task]) for r in read if r])
        await self.work.run(run)


@pytest.mark.parametrize(("budget", "status"), [("1", "complete"), ("0.05", "partial")])
def test_three_stages_with_three_models_share_one_budget(
    model_for, notes, monkeypatch, budget, status
):
    prices = {"reader": ("1", "2"), "checker": ("2", "3"), "writer": ("3", "5")}
    with contextlib.ExitStack() as stack:
        providers = {name: stack.enter_context(Provider(price=p)) for name, p in prices.items()}
        models = {n: model_for(providers[n], n, price=",".join(p)) for n, p in prices.items()}
        new_job = driver.new_job

        def with_three_stages(*arguments, **options):
            job = new_job(*arguments, **options)
            terms = {name: Terms.under(job.budget, resolve(each)) for name, each in models.items()}
            reading = Briefing(job.settings, terms["reader"], ())
            checking = Briefing(job.settings, terms["checker"], ())
            merging = Merge(MergeBudget(terms["writer"], checking, None))
            return replace(job, stages=[Work(reading), FollowUp(checking), merging])

        monkeypatch.setattr(driver, "new_job", with_three_stages)
        report = Coordinator(models["reader"]).run_sync("Why?", documents=notes(12), budget=budget)

    assert (report.status, report.unmerged) == (status, False)
    assert report.cost.total == sum(each.bill for each in providers.values()) <= Decimal(budget)
    by_model = [task.model for task in report.tasks if task.trusted]
    assert by_model.count("reader") == providers["reader"].requests > 0
    assert by_model.count("checker") == providers["checker"].requests > 0
    assert report.cost.coordination == providers["writer"].bill > 0
