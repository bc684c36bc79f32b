"""A resume remembers all that was spent, by the run and by each worker."""

import signal
from decimal import Decimal

import pytest

from fanout import Agent, Coordinator, Model, Task, ToolContext, tool
from fanout.testing import Fault, Reply
from tests.sittings import cut_short, rows

GOAL = "What was decided?"
# Digits are as many tokens as bytes, and the reply fills its cap, so a call costs nearly its hold.
FIGURES = "7" * 2000


def dear(call):
    return "8" * (call.max_output - 1)


async def insatiable(task, ctx):
    for n in range(1000):
        await ctx.ask(f"{task.id} {n} {FIGURES}", max_output_tokens=128)


async def joined(results, ctx):
    return " ".join(each.task for each in results)


@pytest.fixture
def sit(provider):
    """Begins or resumes run "r", kills it at a call that `until` picks, and gives its report."""
    url, kept = provider.url, {}

    def sit(begin=None, *, until=None, **resume):
        code = ("worker", "merge", "tools", "context", "concurrency")
        kept.update({name: begin[name] for name in code if name in (begin or ())})

        def drive():
            model = Model("test", base_url=url, price="1,2", context_window=32_000)
            coordinator = Coordinator(model, backoff=0.001, **kept)
            if begin:
                coordinator.run_sync(GOAL, run_id="r", **begin)
            else:
                coordinator.resume_sync("r", **resume)

        if until:
            assert cut_short(provider, until, drive)
        else:
            drive()
        return Coordinator().report("r")

    return sit


def after(provider, calls):
    """Picks the call that follows this many more."""
    last = provider.requests + calls
    return lambda call: call.number > last


def tasks(count):
    return [Task(f"t{n}", f"Look into topic {n}.") for n in range(count)]


def settled(journal, task):
    sql = "SELECT total(cost) FROM calls WHERE task = ? AND state = 'settled'"
    return Decimal(int(rows(journal, sql, task)[0][0])).scaleb(-9)


@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_calls_that_were_cut_off_count_against_the_cap_for_ever(by, provider, model_for):
    provider.script, provider.reply_tokens, model = dear, 128, model_for(provider)

    def drive():
        return Agent(model, worker=insatiable).run_sync(GOAL, budget="0.02", run_id="r")

    for _ in range(4):
        assert cut_short(provider, lambda call: True, drive, by=by)
    report = drive()

    assert report.cost.uncertain >= sum(call.cost for call in provider.calls[:4]) > Decimal("0.008")
    assert Decimal("0.015") < provider.bill <= report.cost.total <= Decimal("0.02")


@tool(effect="read", cost="0.004")
def buy(call: ToolContext[list]) -> str:
    """Buy a report."""
    call.context.append(Decimal("0.004"))
    return "bought"


OVERRUN = Reply("8" * 8000, ignore_cap=True)
NO_USE = Fault(200, {"error": "it broke", "usage": {"prompt_tokens": 900, "completion_tokens": 99}})


@pytest.mark.parametrize("unit", ["budget", "budget_tokens"])
@pytest.mark.parametrize(
    "first",
    ["Done.", Fault.drop(), Reply("Done.", usage=None), NO_USE, Reply(refusal="No."), OVERRUN],
    ids=["settled", "dropped", "no usage", "billed error", "excluded", "overrun"],
)
def test_a_top_up_adds_to_what_is_left_and_to_nothing_else(first, unit, provider, coordinator):
    """The one task that is run again has for its share all that there is, less a fixed reserve."""

    async def worker(task, ctx):
        if task.id == "t0":
            await ctx.ask("Is it done?")
        elif not ready:
            raise ValueError("not yet")
        return "Done."

    def left_after(run, script, more):
        provider.script = script
        ready.clear()
        job = {"tasks": tasks(2), "worker": worker, "merge": joined, unit: 100_000}
        coordinator.run_sync(GOAL, run_id=run, **job)
        coordinator.resume_sync(run, worker=worker, merge=joined, retry_excluded=True)
        ready.append(True)
        report = coordinator.resume_sync(
            run, worker=worker, merge=joined, retry_excluded=True, add_budget=more
        )
        assert (report.status, report.cost.budget) == ("complete", 100_000 + more)
        return report.tasks[1].share + report.cost.total - more

    ready = []
    usual = left_after("usual", lambda call: "Done.", 0)
    answers = [first]
    assert left_after("other", lambda call: answers.pop() if answers else "Done.", 7) == usual


def test_tools_plans_and_merges_are_remembered_too(provider, coordinator):
    async def worker(task, ctx):
        if task.id == "t3" and not ready:
            raise ValueError("not yet")
        await ctx.call(buy)
        return "Done."

    def share_with_spend():
        ready.clear()
        code = {"worker": worker, "tools": [buy], "context": []}
        first = coordinator.run_sync(GOAL, strategy="plan-then-execute", **code)
        ready.append(True)
        report = coordinator.resume_sync(first.run, retry_excluded=True, **code)
        assert report.status == "complete"
        return report.tasks[-1].share + first.cost.total

    ready = []
    share = share_with_spend()
    assert Decimal("4.98") < share <= 5
    provider.reply_tokens = 900
    assert share_with_spend() == share


@pytest.mark.parametrize("kills", [1, 3])
def test_a_resumed_worker_has_only_the_rest_of_its_share(kills, sit, provider, journal):
    provider.script = dear
    job = {"tasks": tasks(3), "worker": insatiable, "budget": "0.1", "concurrency": 1}
    before = sit(job, until=after(provider, 3))
    for _ in range(kills - 1):
        sit(until=after(provider, 2))
    report = sit(add_budget="1")

    share = before.tasks[0].share
    assert (report.tasks[0].reason, report.tasks[0].share) == ("over_budget", share)
    assert share - Decimal("0.003") < settled(journal, "t0") <= share
    assert report.tasks[1].share > 10 * share


def test_a_worker_that_waited_for_a_person_has_only_the_rest_of_its_share(provider, coordinator):
    @tool(effect="irreversible")
    def send() -> str:
        """Send it."""
        return "sent"

    async def worker(task, ctx):
        for n in range(1000):
            await ctx.ask(f"{task.id} {n} {FIGURES}", max_output_tokens=128)
            if n == 4 and task.id == "t0":
                await ctx.call(send)

    provider.script, code = dear, {"worker": worker, "tools": [send], "concurrency": 1}
    first = coordinator.run_sync(GOAL, tasks=tasks(2), budget="0.08", **code)
    coordinator.approve(first.run, first.pending[0].call)
    report = coordinator.resume_sync(first.run, add_budget="1", **code)

    assert first.tasks[0].cost < report.tasks[0].cost <= first.tasks[0].share
    assert report.tasks[0].cost > first.tasks[0].share - Decimal("0.003")
    assert report.cost.total == provider.bill


def test_a_lost_hold_is_replaced_once_however_often_its_worker_is_resumed(sit, provider, journal):
    provider.script = dear
    job = {"tasks": tasks(1), "worker": insatiable, "budget": "0.03"}
    share = sit(job, until=after(provider, 0)).tasks[0].share
    for _ in range(2):
        sit(until=after(provider, 0))
    # With money to spare, the three holds are replaced. It is killed again when little is left.
    sit(add_budget="1", until=lambda call: settled(journal, "t0") > share - Decimal("0.005"))
    sit()

    assert share - Decimal("0.003") < settled(journal, "t0") <= share


def test_a_second_attempt_is_resumed_with_the_rest_of_its_own_share(sit, provider, journal):
    provider.script = dear
    first = sit({"tasks": tasks(1), "worker": insatiable, "budget": "0.02"})
    before = settled(journal, "t0")
    second = sit(retry_excluded=True, add_budget="0.04", until=after(provider, 10))
    report = sit(add_budget="1")

    share = second.tasks[0].share
    assert (report.tasks[0].attempts, report.tasks[0].share) == (2, share)
    assert share > 2 * first.tasks[0].share
    assert share - Decimal("0.003") < settled(journal, "t0") - before <= share


def test_what_a_resumed_worker_has_left_is_not_promised_to_the_others(sit, provider):
    async def worker(task, ctx):
        return await ctx.ask(task.id)

    job = {"tasks": tasks(3), "worker": worker, "budget": "3", "concurrency": 1}
    sit(job, until=after(provider, 0))
    shares = [task.share for task in sit().tasks]
    assert max(shares) - min(shares) < Decimal("0.01") and sum(shares) <= 3


def test_a_kill_books_each_call_in_flight_at_its_whole_hold(sit, provider, notes, journal):
    provider.script = lambda call: Fault.hang()
    report = sit({"documents": notes(4), "budget": "1"}, until=after(provider, 3))

    worst = sum(call.input_tokens + 2 * call.max_output for call in provider.calls)
    assert report.cost.total == report.cost.uncertain >= Decimal(worst).scaleb(-6)
    assert rows(journal, "SELECT DISTINCT state, cost = hold, usd = hold FROM calls") == [
        ("uncertain", 1, 1)
    ]


def test_every_call_is_in_the_journal_before_the_provider_sees_it(provider, coordinator, journal):
    def script(call):
        ((sent,),) = rows(journal, "SELECT count(*) FROM calls")
        assert sent >= call.number

    provider.script = script
    assert coordinator.run_sync(GOAL, tasks=tasks(40)).status == "complete"


def test_the_books_of_a_live_run_are_left_open_by_readers_and_other_runs(
    provider, coordinator, journal
):
    @tool(effect="read", cost="0.01")
    def meanwhile() -> str:
        """Use the journal while this call is in flight."""
        coordinator.run_sync(GOAL, tasks=tasks(1), run_id="other")
        seen.append(coordinator.report("r"))
        seen.append(rows(journal, "SELECT state FROM calls WHERE kind = 'tool'"))
        return "done"

    async def worker(task, ctx):
        return (await ctx.call(meanwhile)).value

    seen = []
    report = coordinator.run_sync(
        GOAL, tasks=tasks(1), tools=[meanwhile], worker=worker, run_id="r"
    )

    assert (seen[0].status, seen[0].cost.uncertain, seen[1]) == ("running", 0, [("sent",)])
    assert (report.cost.work, report.cost.uncertain) == (Decimal("0.01"), 0)
    assert report.cost.coordination + coordinator.report("other").cost.total == provider.bill


def test_the_same_job_under_its_id_keeps_its_top_ups(sit, provider, notes):
    job = {"documents": notes(40), "budget": "0.02", "concurrency": 1}
    assert sit(job).status == "partial"
    sit(add_budget="1", until=after(provider, 1))
    report = sit(job)
    assert (report.status, report.cost.budget) == ("complete", Decimal("1.02"))


def test_an_untrusted_task_is_not_paid_for_again_unless_that_is_asked(sit, provider):
    provider.script = lambda call: Reply(refusal="No.") if "topic 0" in call.prompt else None
    sit({"tasks": tasks(2), "budget": "1", "concurrency": 1}, until=after(provider, 1))
    report = sit(add_budget="1")

    assert [(task.reason, task.attempts) for task in report.tasks] == [("refused", 1), (None, 1)]
    assert sum("topic 0" in call.prompt for call in provider.calls) == 1


def test_a_worker_that_was_under_way_is_funded_before_one_that_is_retried(sit, provider):
    provider.script = lambda call: Reply(refusal="No.") if call.number == 1 else None
    sit({"tasks": tasks(2), "budget": "1", "concurrency": 1}, until=after(provider, 1))
    assert sit(retry_excluded=True).status == "complete"
    assert ["topic 1" in call.prompt for call in provider.calls[:4]] == [False, True, True, False]


def test_a_resumed_worker_pays_for_no_question_and_no_tool_again(provider, coordinator):
    @tool(effect="irreversible")
    def send() -> str:
        """Send it."""
        return "sent"

    async def worker(task, ctx):
        said = [await ctx.ask("Toss a coin.") for _ in range(3)]
        await ctx.call(buy)
        await ctx.call(send)
        return " ".join(said)

    provider.script = ["Heads.", Reply("Tails.", usage=None), "Edge."]
    code = {"worker": worker, "merge": joined, "tools": [buy, send], "context": []}
    first = coordinator.run_sync(GOAL, tasks=tasks(1), **code)
    coordinator.approve(first.run, first.pending[0].call)
    sent = provider.requests
    report = coordinator.resume_sync(first.run, **code)

    assert report.tasks[0].output == "Heads. Tails. Edge."
    assert (provider.requests, len(code["context"])) == (sent, 1)
    assert report.cost.total == first.cost.total
