"""Shared state. Each worker here is a list of things to do with the handle, one tool call each."""

import inspect
import threading

import pytest
import trio
from pydantic import BaseModel, Field

from fanout import InputError, Task, ToolContext, tool


class Board(BaseModel):
    lines: list[str] = []
    stock: int = Field(3, ge=0)


@tool(effect="read")
async def act(step: int, call: ToolContext[dict]) -> object:
    """Do a step."""
    done = call.context[call.task][step](call)
    return await done if inspect.isawaitable(done) else done


@tool(effect="read", timeout=30)
def act_in_thread(step: int, call: ToolContext[dict]) -> object:
    """Do a step that blocks."""
    return call.context[call.task][step](call)


@tool(effect="irreversible")
def launch() -> str:
    """Something that waits for a person."""
    return "launched"


async def worker(task, ctx):
    said = []
    for number, step in enumerate(ctx.context[task.id]):
        if step == "fail":
            raise RuntimeError("on purpose")
        if step == "launch":
            said.append((await ctx.call(launch)).text)
        else:
            threaded = getattr(step, "__name__", "").endswith("_sync")
            said.append((await ctx.call(act_in_thread if threaded else act, step=number)).text)
    return " | ".join(said) or "idle"


async def merge(results, ctx):
    return "merged"


def write(call):
    return call.state.propose(lambda board: board.lines.append(call.task))


def look(call):
    return ",".join(call.state.snapshot().lines) or "empty"


def end(call):
    return call.state.end_turn()


async def wait(call):
    await call.state.wait_turn()
    return "my turn"


def wait_sync(call):
    call.state.wait_turn_sync()
    return "my turn"


def write_sync(call):
    return write(call)


def code(steps):
    tools = [act, act_in_thread, launch]
    return {"context": steps, "state": Board(), "tools": tools, "worker": worker, "merge": merge}


def job(steps, after=None, **options):
    tasks = [Task(name, "play", (after or {}).get(name, ())) for name in sorted(steps)]
    return code(steps) | {"tasks": tasks, "participants": list(steps)} | options


def outputs(report):
    return {task.id: task.output for task in report.tasks}


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize(("waits", "writes"), [(wait, write), (wait_sync, write_sync)])
def test_turns_follow_the_callers_order(coordinator, concurrency, waits, writes):
    steps = {name: [waits, writes, end, waits, writes] for name in "cab"}
    report = coordinator.run_sync("g", **job(steps, concurrency=concurrency))
    assert report.state["lines"] == list("cabcab")
    assert report.warnings == []


async def test_turns_work_under_trio(coordinator):
    steps = {"b": [wait_sync, write], "a": [wait, write_sync]}
    assert (await coordinator.run("g", **job(steps))).state["lines"] == ["b", "a"]


def test_only_the_holder_changes_it_and_anyone_looks(coordinator):
    steps = {"b": [write, look], "a": [write, end, look], "stranger": [write, look, wait]}
    report = coordinator.run_sync("g", **job(steps, concurrency=1, participants=["b", "a"]))
    said = outputs(report)
    assert said["a"] == "not_your_turn | not_your_turn | empty"
    assert said["b"] == "applied | b"
    assert said["stranger"].startswith("not_your_turn | b | ")
    assert "is not a participant" in said["stranger"]


def test_changing_a_snapshot_or_a_kept_draft_changes_nothing(coordinator):
    def meddle(call):
        drafts = []
        call.state.propose(drafts.append)
        drafts[0].lines.append("draft")
        call.state.snapshot().lines.append("snapshot")
        return look(call)

    options = job({"a": [meddle]})
    report = coordinator.run_sync("g", **options)
    assert outputs(report) == {"a": "empty"}
    assert report.state == options["state"].model_dump() == {"lines": [], "stock": 3}


def half_then_raise(board):
    board.lines.append("half")
    raise KeyError("midway")


def oversell(board):
    board.lines.append("half")
    board.stock -= 4


@pytest.mark.parametrize(
    ("change", "told"),
    [(half_then_raise, "midway"), (oversell, "stock"), (lambda board: "text", "Board")],
)
def test_a_bad_change_leaves_the_state_and_the_turn(coordinator, change, told):
    steps = {"a": [lambda call: call.state.propose(change), write]}
    report = coordinator.run_sync("g", **job(steps))
    assert told in outputs(report)["a"]
    assert report.state == {"lines": ["a"], "stock": 3}


def test_a_change_may_return_a_new_state(coordinator):
    steps = {"a": [lambda call: call.state.propose(lambda board: Board(stock=9))]}
    assert coordinator.run_sync("g", **job(steps)).state["stock"] == 9


def test_a_change_that_hangs_holds_nobody_up_and_lands_nowhere(coordinator):
    stuck, free, returned = threading.Event(), threading.Event(), []

    def hang(board):
        stuck.set()
        free.wait(60)
        board.lines.append("late")

    def leave_hanging_sync(call):
        thread = threading.Thread(target=lambda: returned.append(call.state.propose(hang)))
        thread.start()
        returned.append(thread)
        return stuck.wait(60)

    def release_sync(call):
        free.set()
        returned[0].join()
        return look(call)

    steps = {"a": [leave_hanging_sync], "b": [wait, write, release_sync]}
    assert coordinator.run_sync("g", **job(steps)).state["lines"] == ["b"]
    assert returned[1] == "not_your_turn"


def test_the_turn_passes_on_any_verdict_and_an_untrusted_writer_is_named(coordinator):
    steps = {"a": [write, "fail"], "b": [look], "c": [wait, write]}
    report = coordinator.run_sync("g", **job(steps))
    assert report.state["lines"] == ["a", "c"]
    assert report.warnings == ["the shared state was changed by an untrusted worker, of task a"]

    steps["a"] = [look]
    retried = coordinator.resume_sync(report.run, retry_excluded=True, **code(steps))
    assert (retried.status, retried.warnings) == ("complete", report.warnings)


def test_the_turn_passes_a_holder_that_is_blocked(coordinator):
    steps = {"a": [write], "b": [wait, write], "z": ["fail"]}
    report = coordinator.run_sync("g", **job(steps, {"a": ["z"]}, participants=["a", "b"]))
    assert [task.reason for task in report.tasks] == ["blocked", None, "failed"]
    assert report.state["lines"] == ["b"]


def test_the_turn_passes_a_holder_that_depends_on_the_waiter(coordinator):
    steps = {"a": [wait, write], "b": [wait, write]}
    assert coordinator.run_sync("g", **job(steps, {"a": ["b"]})).state["lines"] == ["b", "a"]


def test_the_turn_passes_a_holder_that_is_unfunded(coordinator):
    async def spender(task, ctx):
        said = await worker(task, ctx)
        await ctx.ask("Say something.")
        return said

    steps = {"b": [wait, write], "a": [wait, write]}
    options = job(steps, worker=spender)
    options["tasks"] = [Task("a", "play"), Task("b", "play " * 20_000)]
    report = coordinator.run_sync("g", **options, budget="0.06")
    assert [task.reason for task in report.tasks] == [None, "unfunded"]
    assert report.state["lines"] == ["a"]


@pytest.mark.parametrize("waits", [wait, wait_sync])
def test_a_holder_that_waits_for_a_person_keeps_its_turn(coordinator, waits):
    steps = {"a": [write, "launch", write], "b": [waits, write]}
    report = coordinator.run_sync("g", **job(steps))
    assert (report.status, report.state["lines"]) == ("waiting", ["a"])

    coordinator.approve(report.run, report.pending[0].call)
    report = coordinator.resume_sync(report.run, **code(steps))
    assert (report.status, report.state["lines"]) == ("complete", ["a", "a", "b"])


def test_a_turn_that_passed_a_holder_by_stays_passed_after_a_resume(coordinator):
    steps = {"a": [wait, write], "b": [wait, "launch", write]}
    report = coordinator.run_sync("g", **job(steps, {"a": ["b"]}))
    coordinator.approve(report.run, report.pending[0].call)
    assert coordinator.resume_sync(report.run, **code(steps)).state["lines"] == ["b", "a"]


async def test_a_tool_that_was_cut_off_does_not_repeat_its_change(coordinator):
    async def insist(call):
        while write(call) != "applied":
            await call.state.wait_turn()
        if not scope.cancel_called:
            scope.cancel()
            await trio.sleep_forever()
        return look(call)

    steps = {"b": [write], "a": [insist]}
    with trio.CancelScope() as scope:
        await coordinator.run("g", **job(steps, concurrency=1, run_id="r"))
    assert coordinator.report("r").state["lines"] == ["b", "a"]
    assert outputs(await coordinator.resume("r", **code(steps)))["a"] == "b,a"


def test_blocking_for_the_turn_on_an_event_loop_is_refused(coordinator):
    steps = {"a": [lambda call: wait_sync(call)]}
    assert "await state.wait_turn()" in outputs(coordinator.run_sync("g", **job(steps)))["a"]


@pytest.mark.parametrize("state", [object(), Board.model_construct(stock=-1), {"lock": object()}])
def test_a_state_that_cannot_be_stored_is_refused_before_the_run(coordinator, journal, state):
    with pytest.raises(InputError, match="cannot be kept as JSON"):
        coordinator.run_sync("g", **job({"a": []}, state=state))
    assert not journal.exists()


def test_a_resume_names_a_type_that_no_longer_fits(coordinator):
    class Board(BaseModel):
        owner: str

    steps = {"a": ["launch"]}
    report = coordinator.run_sync("g", **job(steps))
    with pytest.raises(InputError, match=r"no longer fits its type \(owner: Field required"):
        coordinator.resume_sync(report.run, **code(steps) | {"state": Board(owner="me")})
    assert coordinator.report(report.run).status == "waiting"


def test_what_a_change_returns_by_accident_is_not_the_new_state(coordinator):
    def pop(call):
        return call.state.propose(lambda board: board.lines.pop())

    report = coordinator.run_sync("g", **job({"a": [write, pop]}))
    assert "returned 'a'; return None" in outputs(report)["a"]
    assert "or a new Board" in outputs(report)["a"]
    assert report.state["lines"] == ["a"]
