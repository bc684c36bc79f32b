"""Stages in batches, with second models, and with a cached codebook."""

from collections import Counter
from decimal import Decimal

import pytest

from fanout import Coordinator, InputError
from fanout.stages import Extract, Keep, Map, Themes
from fanout.testing import Fault, Provider, Reply
from tests.pipeline.labeller import (
    SCHEMA,
    asked,
    by_intent,
    counted,
    intent_of,
    knowing,
    records,
    tickets,
)
from tests.sittings import cut_short

STRONG = {"escalation_model": "strong", "escalation_price": "1,2"}
SCREENED = [Keep("Is it a complaint?"), Extract(SCHEMA)]


def label(coordinator, rows, stages=SCREENED, **options):
    return coordinator.run_sync(
        "Label", documents=rows, text_columns="body", stages=stages, **options
    )


def complaints(rows):
    return Counter(intent_of(row["body"]) for row in rows if "praise" not in row["body"])


def weak_on_refunds(text, call):
    stuck = call.model == "test" and intent_of(text) == "refund"
    return {"intent": "no idea"} if stuck else by_intent(text, call)


def test_each_stage_is_a_wave_at_half_price_with_the_planned_budget(provider, coordinator):
    provider.script, rows = knowing(by_intent), tickets(4200)
    job = {"documents": rows, "text_columns": "body", "stages": SCREENED, "tier": "batch"}
    plan = coordinator.plan_sync("Label", **job).to_json()
    report = coordinator.run_sync("Label", **job, budget=plan["cost"]["one_wave"])

    assert (report.status, plan["waves"], len(provider.batches)) == ("complete", 2, 2)
    assert counted(report, "intent") == complaints(rows)
    live = Decimal(provider.input_tokens + 2 * provider.output_tokens).scaleb(-6)
    assert report.cost.total == provider.bill == live / 2


def test_rows_that_a_reply_gets_wrong_go_in_the_next_wave_of_any_process(provider, coordinator):
    provider.script, rows = knowing(by_intent, slips=0.02), tickets(300, distinct=200)
    report = label(coordinator, rows, tier="batch", wait=False, max_waves=8)
    while report.status == "submitted":
        report = Coordinator().resume_sync(report.run, wait=False)

    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert counted(report, "intent") == complaints(rows)
    assert len(provider.batches) > 2 and set(provider.submitted.values()) == {1}
    assert sum(Decimal(row["cost"]) for row in report.rows()) == report.cost.work


@pytest.mark.parametrize("wait", [True, False])
def test_a_retry_in_waves_reaches_every_stage_and_tries_each_row_once(wait, provider, coordinator):
    rows = [{"body": f"Order {n} is about this: refund"} for n in range(3)]
    refused = {("Order 0", True), ("Order 1", False), ("Order 2", True)}

    def script(call):
        [text] = records(call).values()
        refuses = (text[:7], '"keep_why"' in call.system) in refused
        return Reply(refusal="No.") if refuses else knowing(by_intent)(call)

    provider.script = script
    report = label(coordinator, rows, tier="batch", pack=1)
    refused, before = {("Order 2", True)}, provider.requests
    report = coordinator.resume_sync(report.run, retry_excluded=True, wait=wait)
    while report.status == "submitted":
        report = Coordinator().resume_sync(report.run, wait=False)
    assert [row["status"] for row in report.rows()] == ["trusted", "trusted", "excluded"]
    coordinator.resume_sync(report.run)
    assert provider.requests - before == 4


def test_themes_are_found_live_and_a_stages_own_model_is_batched(provider, coordinator):
    stages = [Themes("What went wrong?", model={"name": "other", "price": "1,2"})]
    report = label(coordinator, tickets(20), stages, tier="batch")
    assert [(call.model, call.tier) for call in provider.calls] == [
        ("other", "default"),
        ("other", "batch"),
    ]
    assert (report.status, report.cost.total) == ("complete", provider.bill)


def test_a_function_of_the_row_asks_in_a_batch(provider, coordinator):
    async def reply(row, ctx):
        return {"reply": await ctx.ask(row["body"])}

    report = label(coordinator, tickets(5), [Map(reply)], tier="batch")
    assert (report.status, [len(each.lines) for each in provider.batches]) == ("complete", [5])


def test_four_stages_need_leave_for_four_waves(provider, coordinator):
    stages = [Keep(f"Is it {n}?", column=f"is_{n}", name=f"keep {n}") for n in range(4)]
    with pytest.raises(InputError, match="about 4 waves"):
        label(coordinator, tickets(5), stages, tier="batch")
    assert provider.requests == 0


@pytest.mark.parametrize("tier", [None, "batch"])
def test_only_the_bad_rows_of_packs_are_escalated(tier, provider, coordinator):
    provider.script, rows = knowing(weak_on_refunds), tickets(200, distinct=150)
    report = label(coordinator, rows, [Extract(SCHEMA)], tier=tier, pack=20, **STRONG)

    assert (report.status, report.cost.total) == ("complete", provider.bill)
    assert counted(report, "intent") == Counter(intent_of(row["body"]) for row in rows)
    strong = [call for call in provider.calls if call.model == "strong"]
    refunds = {row["body"] for row in rows if "refund" in row["body"]}
    assert [sorted(records(call).values()) for call in strong] == [sorted(refunds)]
    assert strong == provider.calls[-1:]
    assert {(r["intent"] == "refund", r["model"]) for r in report.rows()} == {
        (True, "strong"),
        (False, "test"),
    }


def test_a_crash_in_an_escalated_pack_asks_only_that_pack_again(provider, model_for):
    provider.script, rows, model = knowing(weak_on_refunds), tickets(60), model_for(provider)
    job = {"documents": rows, "text_columns": "body", "stages": [Extract(SCHEMA)], "budget": 1}
    assert cut_short(
        provider,
        lambda call: call.model == "strong",
        lambda: Coordinator(model).run_sync("Label", **job, **STRONG),
    )
    before = provider.requests
    assert Coordinator().resume_sync("r1").status == "complete"
    assert [call.model for call in provider.calls[before:]] == ["strong"]


def test_a_fallbacks_cells_are_its_own(provider, coordinator):
    labeller, rows = knowing(by_intent), tickets(40)
    provider.script = lambda call: Fault(503) if call.model == "test" else labeller(call)
    spare = {"fallback_model": "spare", "fallback_price": "1,2"}
    report = label(coordinator, rows, **spare)
    assert (report.status, {row["model"] for row in report.rows()}) == ("complete", {"spare"})

    provider.script, before = labeller, len(asked(provider))
    label(coordinator, rows, reuse=report.run, **spare)
    assert len(asked(provider)) == before
    assert {row["model"] for row in label(coordinator, rows, reuse=report.run).rows()} == {"test"}


def test_a_long_codebook_is_written_to_the_cache_once(model_for):
    codebook = {f"theme {n}": "It is about one thing or about another. " * 4 for n in range(60)}
    with Provider(price=("1", "2", "0.1")) as provider:
        model = model_for(provider, "anthropic:claude-sonnet-5", api="messages", price="1,2,0.1")
        stages = [Themes("What went wrong?", codebook=codebook)]
        report = label(Coordinator(model, budget=5), tickets(50), stages, pack=10)
    assert [call.cache_write_tokens > 0 for call in provider.calls] == [True, *[False] * 4]
    assert report.cost.total == provider.bill and report.cost.cache_saved > 0
