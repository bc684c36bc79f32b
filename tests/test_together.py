"""Features work together: seeded mixes of them keep the four promises through faults and kills.

For a longer search: `TOGETHER_SEEDS=200 pytest tests/test_together.py`.
"""

import contextlib
import itertools
import json
import os
import random
import re
import signal
from collections import Counter
from decimal import Decimal

import pytest

from fanout import Coordinator, InputError, Model
from fanout.journal import Writer
from fanout.models.batches.client import Batches
from fanout.pipeline import blocks
from fanout.records.errors import Stopped
from fanout.stages import Answer, Count, Extract, Keep, Map, Themes, Where
from fanout.testing import Fault, Provider, Reply
from tests.pipeline.labeller import SCHEMA, records, tickets
from tests.sittings import cut_short, rows

GOAL = "What is wrong?"
SEEDS = int(os.environ.get("TOGETHER_SEEDS", "6"))
GARBLED = "gobbledegook"
AMPLE = Decimal(20)
# A signal, and whether the calls in flight are answered after it.
ENDINGS = [(signal.SIGKILL, False)] * 3 + [(signal.SIGINT, True), (signal.SIGTERM, True)]
FAULTS = [Fault(500), Fault(502, billed=True), Fault.drop(), Reply(f"{GARBLED}, I would say.")]


def intent_in(text):
    found = re.search("is about this: ([a-z ]+)", text)
    return found and found[1]


class Labeller:
    """A model that knows each row's cells. The usual one is wrong about every `hard` row.

    It goes wrong in an `odd` share of its calls, and the usual one is down for the `outage`.
    `asked` and `told` have, for each call, the questions that it was put and that it got right.
    """

    def __init__(self, seed, odd, outage):
        self.seed, self.odd, self.outage = seed, odd, outage
        self.asked, self.told = {}, {}

    def __call__(self, call):
        dice = random.Random(f"{self.seed} {call.number}")
        stage, texts = self._questions(call)
        self.asked[call] = {(stage, text) for text in texts.values()}
        if call.model == "test" and call.number in self.outage:
            return Fault(503)
        if dice.random() < self.odd:
            fault = dice.choice(FAULTS if stage in ("keep", "intent", "theme") else FAULTS[:3])
            # No provider bills a line of a batch that it reports as failed.
            return FAULTS[0] if call.tier == "batch" and isinstance(fault, Fault) else fault
        if stage is None:
            return None
        if any("forbidden" in text for text in texts.values()) and stage != "length":
            return Reply(refusal="I cannot help with that.")
        given, self.told[call] = {}, set()
        for id, text in texts.items():
            hard = call.model != "strong" and stage == "intent" and "hard" in text
            if stage != "length" and (hard or dice.random() < self.odd / 2):
                given |= {id: {stage: GARBLED}} if hard or dice.random() < 0.5 else {}
            else:
                given[id] = self._cells(stage, text)
                self.told[call].add((stage, text))
        if stage == "length":
            reply = str(len(call.last))
        elif None in texts:
            reply = f"FIELDS {json.dumps(given[None])}" if given else GARBLED
            if "<goal>" in call.prompt:
                quote = re.search("Order .*", texts[None])
                reply = (
                    f"- It says so.\n  > {quote[0]}\n" if quote else "NOTHING RELEVANT\n"
                ) + reply
        else:
            reply = json.dumps({"rows": [{"_id": id, **cells} for id, cells in given.items()]})
        return Reply(reply, tier="default" if call.tier == "flex" and dice.random() < 0.2 else None)

    def _questions(self, call):
        if call.last.startswith("Measure "):
            return "length", {None: call.last}
        if "FIELDS" in call.system and "<goal>" in call.prompt:
            return "intent", {None: call.said_by("user")[0]}
        if "cells fit this schema" not in call.system:
            return None, {}
        stage = next((s for s in ("keep", "intent", "theme") if f'{{"{s}":' in call.system), None)
        return stage, (records(call) or {None: call.said_by("user")[0]}) if stage else {}

    def _cells(self, stage, text):
        intent = intent_in(text)
        if stage == "keep":
            return {"keep": "no" if intent in (None, "praise") else "yes", "keep_why": "it says so"}
        if stage == "theme":
            return {"theme": "delay" if intent == "late delivery" else "other"}
        return {"intent": intent}


async def measure(row, ctx):
    return {"length": int(await ctx.ask(f"Measure {row['ticket']}"))}


def truth_of(row, stages):
    """Its cells, or None if a filter takes it out."""
    kinds, intent = {type(each) for each in stages}, intent_in(row["body"])
    if (Where in kinds and row["spent"] < 1) or (Keep in kinds and intent == "praise"):
        return None
    theme = "delay" if intent == "late delivery" else "other"
    cells = {Extract: ("intent", intent), Themes: ("theme", theme)}
    cells[Map] = "length", len(f"Measure {row['ticket']}")
    return dict(cells[kind] for kind in kinds & cells.keys())


def any_table(dice):
    """With copies, rows that a model refuses or gets wrong, and rows of several parts."""
    count = dice.choice([8, 30, 70])
    table = tickets(count, distinct=dice.choice([None, count]), seed=dice.random())
    for row in dice.sample(table, dice.choice([0, 2, 5])):
        padding = "".join(f"Remark {row['ticket']}-{n} is of no weight. " for n in range(700))
        row["body"] = (
            dice.choice(["A hard one. "] * 2 + ["It is forbidden. ", padding]) + row["body"]
        )
        dice.choice(table)["body"] = row["body"]
    return table


def any_stages(dice):
    codebook = dice.choice([None, ["delay", "cost"]])
    optional = {
        Where("spent>=1"): 0.3,
        Keep("Is it a complaint?"): 0.6,
        Map(measure): 0.25,
    }
    stages = [stage for stage, chance in optional.items() if dice.random() < chance]
    stages += [Extract(SCHEMA)] + [Themes(GOAL, codebook=codebook)] * (dice.random() < 0.4)
    return [*stages, Count(by="intent"), *dice.choice([[], [Answer()], [Answer(by="intent")]])]


def any_options(dice):
    options = {"pack": dice.choice([3, 10, 64]), "seed": dice.randrange(99)}
    if tier := dice.choice([None, None, "flex", "batch", "batch"]):
        options["tier"] = tier
    for second, name in (("fallback", "spare"), ("escalation", "strong")):
        if dice.random() < 0.5 and (tier, second) != ("batch", "fallback"):
            options |= {f"{second}_model": name, f"{second}_price": "1,2"}
    return options | ({"account": "team"} if dice.random() < 0.5 else {})


def shrink(patch, block):
    """So that a few rows make several blocks, and a lost batch is not waited for."""
    patch(blocks, "BLOCK", block)
    patch(blocks, "IN_BATCHES", 2)
    patch(Batches, "grace", 0)


def after_commits(count, act):
    commits, commit = itertools.count(1), Writer._commit

    def watched(*arguments):
        commit(*arguments)
        if next(commits) == count:
            act()

    Writer._commit = watched


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_mix_of_features_keeps_the_four_promises(seed, journal, monkeypatch):
    dice = random.Random(seed)
    table, stages, options = any_table(dice), any_stages(dice), any_options(dice)
    down = dice.randrange(1, 12)
    labeller = Labeller(seed, dice.choice([0, 0.1, 0.25]), range(down, down + dice.choice([0, 12])))
    pace = {"backoff": 0.001, "concurrency": dice.choice([1, 3, 16])}
    pace |= {"max_waves": 60} if options.get("tier") == "batch" else {}
    job = {"documents": table, "text_columns": "body", "stages": stages, **options}

    code = {"stages": stages}
    if dice.random() < 0.2:  # no pipeline, but one reading of each file for findings and fields
        stages, code = [Extract(SCHEMA)], {}
        options.pop("pack")
        job = {"documents": {e["ticket"]: e["body"] for e in table}, "fields": SCHEMA, **options}
    shrink(monkeypatch.setattr, block := dice.choice([8, 4096]))

    def unsteady(operation):
        if labeller.odd and random.Random(f"{seed} {next(requests)}").random() < 0.1:
            return Fault.drop() if operation == "create" else Fault(500)
        return None

    requests = itertools.count()
    with Provider(labeller, batch_script=unsteady) as provider:
        api = (
            "chat" if job.get("tier") == "flex" else dice.choice(["chat", "responses", "messages"])
        )
        model = Model("test", base_url=provider.url, price="1,2", context_window=8000, api=api)
        coordinator = Coordinator(model, **pace)
        coordinator.account("team", budget=AMPLE, per="total")
        if dice.random() < 0.3:
            job["reuse"] = coordinator.run_sync(GOAL, **job, sample=5, budget=1).run
        plan = coordinator.plan_sync(GOAL, **job, budget=AMPLE)
        least = Decimal(plan.to_json()["cost"]["least"])
        budget = max(least, plan.enough * dice.choice([1, 2, 3, 4, 16]) / 4).quantize(
            Decimal("1e-9")
        )
        if "account" in job and dice.random() < 0.5:
            tight = coordinator.account("team").spent + max(least, budget * 3 / 4)
            coordinator.account("team", budget=tight.quantize(Decimal("1e-9")))
        job |= {"budget": budget, "run_id": "r"}
        more, kills, followed = None, 0, False

        def drive(crash=None):
            if crash is not None:
                shrink(setattr, block)
                after_commits(crash, lambda: os._exit(0))
            if more is None:
                Coordinator(model, **pace).run_sync(GOAL, **job)
            else:
                Coordinator(model, **pace).resume_sync("r", **code, **more)

        def check():
            report = coordinator.report("r")
            assert report.cost.budget == budget
            assert_the_cap_holds(coordinator, provider)
            assert_nothing_is_silently_missing(report, table, stages, provider)
            assert_nothing_paid_for_is_lost(journal, labeller, kills * pace["concurrency"])
            assert_coordination_has_its_price(report)
            return report

        for sitting in range(3):
            last = provider.requests + dice.choice([1, 2, 4, 8, 20, 10**6])
            by, answered = dice.choice(ENDINGS)
            crash = dice.choice([0, 0, dice.randrange(3, 30)])
            hit = cut_short(
                provider,
                lambda call, n=last: call.number >= n,
                lambda crash=crash: drive(crash),
                by=by,
                answered=answered,
            )
            kills += bool(crash or (hit and not answered))
            if (report := check()).status == "complete":
                break
            if report.status == "submitted" and dice.random() < 0.3:
                with contextlib.suppress(Stopped):  # the provider may fail that request too
                    coordinator.stop("r")
            if report.status == "partial" and report.counts[0].read and not followed:
                followed = True
                assert_a_follow_up_counts_the_same(coordinator, report)
            more = {"retry_excluded": dice.random() < 0.4}
            if sitting < 2 and dice.random() < 0.5:
                more["add_budget"] = (plan.enough / 4).quantize(Decimal("1e-9"))
                budget += more["add_budget"]

        labeller.odd, labeller.outage = 0, ()
        coordinator.account("team", budget=2 * AMPLE)
        # What was under way may end badly on replay, or turn out to be in doubt.
        for _ in range(3):
            for batch in (each for each in report.batches if each.state == "in_doubt"):
                coordinator.resolve("r", batch.batch, happened=False)
            if report.status != "complete":
                more, budget = {"retry_excluded": True, "add_budget": AMPLE / 4}, budget + AMPLE / 4
                drive()
                report = check()

    hopeless = ("forbidden",) if "escalation_model" in job else ("forbidden", "hard")
    for given, row in zip(table, report.rows(), strict=True):
        doomed = any(word in given["body"] for word in hopeless)
        assert doomed or row["status"] in ("trusted", "filtered"), row["note"]
    assert (report.status == "complete") == (not report.excluded), report.error
    assert report.answer and not report.unmerged
    assert sum(Decimal(row["cost"]) for row in report.rows()) == report.cost.work
    assert not [each for each in report.warnings if "another way" in each]


def assert_the_cap_holds(coordinator, provider):
    reports = [coordinator.report(each.run) for each in coordinator.runs()]
    booked = sum(each.cost.total for each in reports)
    held = {each.run: sum(batch.held for batch in each.batches) for each in reports}
    uncertain = sum(each.cost.uncertain for each in reports)
    assert booked - uncertain <= provider.bill <= booked + sum(held.values())
    for each in reports:
        assert each.cost.total + held[each.run] <= each.cost.budget
        assert each.cost.overrun == 0
    account, drawing = coordinator.account("team"), coordinator.runs(account="team")
    assert account.spent == sum(coordinator.report(each.run).cost.total for each in drawing)
    assert account.held == sum(held[each.run] for each in drawing)
    assert account.spent + account.held <= account.budget


def assert_nothing_is_silently_missing(report, table, stages, provider):
    found, truth = report.rows(), [truth_of(row, stages) for row in table]
    ended = report.status in ("complete", "partial")
    assert [row.get("ticket", row["id"]) for row in found] == [row["ticket"] for row in table]
    for row, cells in zip(found, truth, strict=True):
        if row["status"] == "trusted":
            assert cells is not None and cells.items() <= row.items()
        elif row["status"] == "filtered":
            assert cells is None
        else:
            assert report.status != "complete"
            assert row["status"] != "excluded" or (row["reason"] and (report.excluded or not ended))
    if ended and any(row["status"] in ("unfinished", "not_checked") for row in found):
        assert report.coverage.not_checked
    counts, trusted = report.counts[0], [row for row in found if row["status"] == "trusted"]
    assert {g.key[0]: g.count for g in counts.groups} == Counter(r["intent"] for r in trusted)
    assert counts.read == len(trusted) + sum(row["status"] == "filtered" for row in found)
    if all(row["status"] in ("trusted", "filtered", "excluded") for row in found):
        # With no sampling left, only the failed rows widen the bounds, so they are certain.
        true = Counter(cells["intent"] for cells in truth if cells)
        assert all(g.low <= true[g.key[0]] <= g.high for g in counts.groups)
    if ended and report.answer and isinstance(stages[-1], Count):
        assert all(f"{g.key[0]}" in report.answer for g in counts.groups)
    assert not [c for c in provider.calls if "<result" in c.prompt and GARBLED in c.prompt]


def assert_nothing_paid_for_is_lost(journal, labeller, in_flight):
    """No question is put again after a right answer, unless a kill found that call in flight."""
    kept = {id for (id,) in rows(journal, "SELECT request_id FROM calls WHERE state = 'settled'")}
    known, lost = {}, 0
    for call, questions in labeller.asked.items():
        assert not {each[0]: (known[each], call.number) for each in questions & known.keys()}
        if call in labeller.told and call.output_tokens < call.max_output:
            if call.tier == "batch" or f"req_{call.number}" in kept:
                known |= dict.fromkeys(labeller.told[call], call.number)
            else:
                lost += 1
    assert lost <= in_flight


def assert_coordination_has_its_price(report):
    cost = report.cost
    assert cost.total == cost.work + cost.coordination
    assert not report.stages or cost.total == sum(each.cost for each in report.stages)
    if cost.total:
        share = float(cost.coordination / cost.total)
        assert report.coordination_share == pytest.approx(share, abs=1e-3)


def assert_a_follow_up_counts_the_same(coordinator, partial):
    asked = coordinator.ask_sync(partial.run, "And why?", by="intent", budget=1)
    assert asked.status != "complete" or asked.coverage.not_checked
    assert asked.counts[0] == partial.counts[0]
    assert asked.cost.work == 0


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"tier": "batch", "fallback_model": "spare", "fallback_price": "1,2"}, "fallback_model"),
        ({"tier": "batch", "deadline": 60}, "deadline"),
        ({"escalation_model": "strong"}, "price"),
        ({"account": "nobody's"}, "account"),
        ({"also": "And why?"}, "also"),
        ({"changes_since": "last"}, "changes_since"),
        ({"strategy": "react"}, "strategy"),
    ],
)
def test_a_mix_that_cannot_work_is_refused_before_any_call(options, named, provider, coordinator):
    stages = [Keep("Is it a complaint?"), Extract(SCHEMA)]
    with pytest.raises(InputError, match=named):
        coordinator.run_sync(GOAL, documents=tickets(5), stages=stages, **options)
    assert (provider.requests, coordinator.runs()) == (0, [])
