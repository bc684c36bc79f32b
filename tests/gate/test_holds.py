"""What is held before a call covers the most that the provider could bill for it."""

import asyncio
import json
from dataclasses import replace
from decimal import Decimal

import pytest

from budgets import Price, Rates
from fanout import Agent, Coordinator, InputError, Model, Task, tool
from fanout.testing import Fault, Reply
from tests.sittings import rows

GOAL = "What is the total?"
LONG = 4000  # far more than the margins that could hide a part which is not held
TOO_LONG = Fault(400, {"error": {"message": "too long", "code": "context_length_exceeded"}})
CUT = Reply("8" * 1024, finish="length")


def densest(call):
    """The most tokens that the cap's promise allows: one for each byte, and a chat template."""
    texts = [json.dumps(call.body["tools"])] if call.tools else []
    for message in call.messages:
        texts += [message["content"], message.get("reasoning_content", "")]
        texts += [each["function"]["arguments"] for each in message.get("tool_calls", ())]
    template = 30 + 8 * len(call.messages) + 400 * bool(call.tools)
    return len("".join(texts).encode()) + template


@tool(effect="read")
def figures(page: str = "") -> str:
    """Read a page of figures."""
    return "7" * LONG


@tool(effect="read")
def brief(page: str = "") -> str:
    """Read a line."""
    return "7"


wordy = replace(figures, description="Read figures. " * 300)
intricate = replace(
    figures, parameters={"type": "object", "properties": {"page": {"description": "x" * LONG}}}
)


def uses(name, *pages):
    return Reply(tools=[(name, {"page": page}) for page in pages])


def thinks(call):
    """A turn whose reasoning has to be sent back with the next."""
    function = {"name": "brief", "arguments": "{}"}
    message = {
        "role": "assistant",
        "reasoning_content": "9" * 1000,
        "tool_calls": [{"id": "a", "type": "function", "function": function}],
    }
    usage = {"prompt_tokens": densest(call), "completion_tokens": 1010}
    choices = [{"message": message, "finish_reason": "tool_calls"}]
    return Fault(200, {"choices": choices, "usage": usage})


CONVERSATIONS = {
    "a short question": ({}, ["Done."]),
    "digits": ({"goal": "7" * LONG}, ["Done."]),
    "wide characters": ({"goal": "合計🙂" * 400}, ["Done."]),
    "a tool": ({"tools": [brief]}, ["Done."]),
    "a tool's description": ({"tools": [wordy]}, ["Done."]),
    "a tool's parameters": ({"tools": [intricate]}, ["Done."]),
    "observations": ({"tools": [figures]}, [uses("figures", "1", "2"), uses("figures", "3"), "."]),
    "a call's arguments": ({"tools": [brief]}, [uses("brief", "7" * 900), "Done."]),
    "reasoning": ({"tools": [brief]}, [thinks, "Done."]),
    "continuations": ({"goal": "7" * LONG}, [CUT, CUT, "Done."]),
    "a correction": (
        {"check": lambda result: "Done" in result.text or "7" * 900},
        ["8" * 900, "Done."],
    ),
    "a checklist": (
        {"checklist": [Task("a", "7" * LONG)]},
        [Reply(tools=[("tick", {"item": "a"})]), "Done."],
    ),
    "a shortened history": (
        {"tools": [wordy]},
        [uses("figures", "1"), uses("figures", "2"), TOO_LONG, "Done."],
    ),
}


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_every_turn_is_held_at_its_densest(name, provider, model_for, journal):
    options, turns = CONVERSATIONS[name]

    def script(call):
        turn = turns[call.number - 1]
        turn = turn(call) if callable(turn) else Reply(turn) if isinstance(turn, str) else turn
        if isinstance(turn, Fault):
            return turn
        usage = {
            "prompt_tokens": densest(call),
            "prompt_tokens_details": {"cached_tokens": densest(call) // 2},
            "completion_tokens": call.max_output,
        }
        return replace(turn, usage=usage)

    provider.script, options = script, {"goal": GOAL} | options
    agent = Agent(model_for(provider), checklist=options.pop("checklist", ()), budget="1")
    report = agent.run_sync(**options)

    holds = rows(journal, "SELECT hold FROM calls WHERE kind = 'model' ORDER BY number")
    assert (report.status, len(holds), report.cost.overrun) == ("complete", len(turns), 0)
    for (hold,), call in zip(holds, provider.calls, strict=True):
        assert hold >= 1000 * densest(call) + 2000 * call.max_output, call.number


def test_a_long_conversation_is_held_by_the_providers_count_and_not_by_its_bytes(
    provider, model_for, journal
):
    provider.script = [uses("brief", "1"), "Done."]
    Agent(model_for(provider), tools=[brief], budget="1").run_sync("Add it all up. " * 2000)
    first, second = rows(journal, "SELECT hold FROM calls WHERE kind = 'model' ORDER BY number")
    assert second[0] < first[0] / 2


def test_a_lowered_cap_is_the_one_sent_and_is_never_useless(provider, coordinator, journal):
    async def worker(task, ctx):
        for n in range(1000):
            await ctx.ask(f"Question {n} {'7' * 300}")

    provider.script = "Yes."
    report = coordinator.run_sync(GOAL, tasks=[Task("a", "Ask.")], worker=worker, budget="0.016")

    caps = [call.max_output for call in provider.calls]
    assert report.tasks[0].reason == "over_budget"
    assert caps[0] == 1024 and 128 <= caps[-1] < 400
    holds = rows(journal, "SELECT hold FROM calls ORDER BY number")
    for (hold,), call in zip(holds, provider.calls, strict=True):
        assert hold >= 1000 * densest(call) + 2000 * call.max_output


@pytest.mark.parametrize("share", range(4500, 5500, 100))
def test_no_cap_is_lowered_below_128(share, provider, model_for):
    async def worker(task, ctx):
        for n in range(1000):
            await ctx.ask(f"Question {n}")

    provider.script = "8" * 120
    Agent(model_for(provider), worker=worker).run_sync(GOAL, budget=Decimal(share).scaleb(-6))
    assert 128 <= min(call.max_output for call in provider.calls) < 1024


def test_each_model_is_held_and_billed_at_its_own_price(provider, model_for, journal):
    coordinator = Coordinator(model_for(provider), model_for(provider, "large", price="10,20"))
    report = coordinator.run_sync(GOAL, tasks=[Task("a", "Add.")], budget="1")

    work, merge = provider.calls
    assert (report.cost.work, report.cost.coordination) == (work.cost, 10 * merge.cost)
    ((hold,),) = rows(journal, "SELECT hold FROM calls WHERE role = 'merge'")
    assert hold >= 10_000 * densest(merge) + 20_000 * merge.max_output


def test_a_call_is_held_at_the_dearest_rate_that_could_apply(provider, model_for, journal):
    usual, long = Rates(10**9, 10**9, 10**9, 10**9), Rates(10**9, 5 * 10**9, 0, 3 * 10**9, 1000)
    model = model_for(provider, price=Price((usual, long)))
    Agent(model, budget="1").run_sync("7" * LONG)

    ((hold,),) = rows(journal, "SELECT hold FROM calls")
    assert hold >= 3000 * densest(provider.calls[0]) + 5000 * provider.calls[0].max_output


def test_calls_that_one_worker_makes_at_once_wait_for_each_others_holds(provider, model_for):
    async def worker(task, ctx):
        return " ".join(await asyncio.gather(*(ctx.ask(f"Question {n}") for n in range(8))))

    provider.script = Reply("Yes.", latency=0.02)
    report = Agent(model_for(provider), worker=worker).run_sync(GOAL, budget="0.0055")

    assert (report.status, provider.peak_in_flight <= 2) == ("complete", True)
    assert [call.max_output for call in provider.calls] == [1024] * 8


@pytest.mark.parametrize(
    ("settings", "options", "told"),
    [({"price": "1,2"}, {}, "needs a cap"), ({}, {"budget": "1"}, "no price is known")],
)
def test_nothing_is_sent_where_no_cap_could_hold(settings, options, told, provider):
    model = Model("unheard-of", base_url=provider.url, **settings)
    with pytest.raises(InputError, match=told):
        Agent(model).run_sync(GOAL, **options)
    assert provider.requests == 0


def test_a_budget_of_nothing_is_a_cap(provider, coordinator):
    with pytest.raises(InputError, match="cannot cover"):
        coordinator.run_sync(GOAL, tasks=[Task("a", "Add.")], budget=0)
    assert provider.requests == 0
