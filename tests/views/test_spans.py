import asyncio
import contextlib
import json
import sys
import threading
from decimal import Decimal

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from fanout import InputError, Task, ToolError, tool
from fanout.testing import Fault, Reply
from fanout.views.spans import Spans

GOAL = "What was agreed?"


class Recorder(SimpleSpanProcessor):
    def __init__(self):
        super().__init__(exporter := InMemorySpanExporter())
        self.ended = exporter.get_finished_spans
        self.started = 0
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(self)

    def on_start(self, span, parent_context=None):
        self.started += 1

    def named(self, name):
        assert len(self.ended()) == self.started, "a span was never ended"
        return [span for span in self.ended() if span.name == name]

    def text(self):
        return "".join(span.to_json() for span in self.ended())


@pytest.fixture
def recorder():
    return Recorder()


@tool(effect="read")
def look_up(word: str) -> str:
    """Find a word."""
    raise ToolError("secret failure")


def with_a_tool(coordinator, provider, spans, **options):
    provider.script = [Reply(tools=[("look_up", {"word": "secret word"})]), "secret reply", None]
    tasks = [Task("t", "secret task")]
    return coordinator.run_sync(GOAL, tasks=tasks, tools=[look_up], on_event=spans, **options)


@pytest.mark.parametrize("loop", ["none", "asyncio"])
def test_calls_nest_under_workers_and_the_run_under_its_caller(
    coordinator, provider, notes, recorder, loop
):
    options = {"documents": notes(2), "pipeline": "nightly", "on_event": Spans(recorder.provider)}
    with recorder.provider.get_tracer("app").start_as_current_span("request"):
        if loop == "asyncio":
            report = asyncio.run(coordinator.run(GOAL, **options))
        else:
            report = coordinator.run_sync(GOAL, **options)
    [request], [run] = recorder.named("request"), recorder.named("invoke_workflow nightly")
    workers, calls = recorder.named("invoke_agent worker"), recorder.named("chat test")
    assert run.parent == request.context
    assert [worker.parent for worker in workers] == [run.context] * 2
    assert {call.parent.span_id for call in calls} == {it.context.span_id for it in (run, *workers)}
    assert all(run.start_time <= call.start_time < call.end_time <= run.end_time for call in calls)
    assert {call.kind for call in calls} == {SpanKind.CLIENT}
    assert {span.status.status_code for span in recorder.ended()} == {StatusCode.UNSET}
    used = (f"gen_ai.usage.{kind}_tokens" for kind in ("input", "output"))
    assert sum(call.attributes[name] for name in used for call in calls) == provider.tokens
    assert sum(Decimal(call.attributes["fanout.cost"]) for call in calls) == provider.bill
    assert run.attributes["fanout.run"] == report.run


def test_cache_writes_have_the_conventions_name_and_their_earlier_one(
    coordinator, provider, recorder
):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cache_creation_input_tokens": 7}
    provider.script = Reply("Done.", usage=usage)
    coordinator.run_sync(GOAL, strategy="none", on_event=Spans(recorder.provider))
    call = recorder.named("chat test")[0]
    names = (f"gen_ai.usage.{kind}.input_tokens" for kind in ("cache_write", "cache_creation"))
    assert [call.attributes[name] for name in names] == [7, 7]


def test_failed_attempts_and_untrusted_workers_are_errors(coordinator, provider, recorder):
    provider.script = [Fault(500), Reply(refusal="No.")]
    coordinator.run_sync(GOAL, strategy="none", on_event=Spans(recorder.provider))
    errors = [span.attributes["error.type"] for span in recorder.ended()]
    assert errors == ["transient", "refused", "refused", "failed"]
    assert {span.status.status_code for span in recorder.ended()} == {StatusCode.ERROR}


def test_no_text_is_recorded_although_another_watcher_wants_it(coordinator, provider, recorder):
    with_a_tool(coordinator, provider, Spans(recorder.provider), event_content=True)
    [worker], [used] = recorder.named("invoke_agent worker"), recorder.named("execute_tool look_up")
    assert used.parent == worker.context
    assert used.attributes["error.type"] == "tool_failed"
    assert "secret" not in recorder.text()
    assert GOAL not in recorder.text()


def test_text_is_recorded_when_asked_for(coordinator, provider, recorder):
    with_a_tool(coordinator, provider, Spans(recorder.provider, content=True), event_content=True)
    first, second = (call.attributes for call in recorder.named("chat test")[:2])
    assert "secret task" in json.loads(first["gen_ai.input.messages"])[-1]["parts"][0]["content"]
    assert json.loads(first["gen_ai.output.messages"])[0]["parts"][0]["name"] == "look_up"
    [reply] = json.loads(second["gen_ai.output.messages"])
    assert reply["parts"] == [{"type": "text", "content": "secret reply"}]
    [used] = recorder.named("execute_tool look_up")
    assert "secret failure" in used.attributes["gen_ai.tool.call.result"]


def test_concurrent_runs_have_traces_of_their_own(coordinator, notes, recorder):
    async def both(spans):
        runs = (coordinator.run(GOAL, documents=notes(2), on_event=spans) for _ in range(2))
        await asyncio.gather(*runs)

    asyncio.run(both(Spans(recorder.provider)))
    assert len(recorder.named("invoke_workflow default")) == 2
    pairs = {(span.context.trace_id, span.attributes["fanout.run"]) for span in recorder.ended()}
    assert len(pairs) == len(dict(pairs)) == 2


@pytest.mark.parametrize("how", ["its handle", "its task"])
def test_every_span_ends_when_a_run_is_cancelled(coordinator, provider, recorder, how):
    sent = threading.Event()
    provider.script = lambda call: sent.set() or Fault.hang()
    options = {"strategy": "none", "on_event": Spans(recorder.provider)}

    async def by_handle():
        async with coordinator.start(GOAL, **options) as running:
            await asyncio.to_thread(sent.wait, 60)
            running.cancel()

    async def by_task():
        task = asyncio.create_task(coordinator.run(GOAL, **options))
        await asyncio.to_thread(sent.wait, 60)
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(by_handle() if how == "its handle" else by_task())
    for name in ("chat test", "invoke_agent worker", "invoke_workflow default"):
        assert [span.attributes["error.type"] for span in recorder.named(name)] == ["interrupted"]


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry", None)
    with pytest.raises(InputError, match=r"fanout-llm\[otel\]"):
        Spans()
