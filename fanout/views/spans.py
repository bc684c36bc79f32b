"""OpenTelemetry spans, made from a run's events and named by the GenAI conventions."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fanout.records.errors import InputError

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

_PROVIDERS = {
    "azure": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_USAGE = {
    "input": "gen_ai.usage.input_tokens",
    "output": "gen_ai.usage.output_tokens",
    "cached": "gen_ai.usage.cache_read.input_tokens",
    "cache_write": "gen_ai.usage.cache_write.input_tokens",
    "reasoning": "gen_ai.usage.reasoning.output_tokens",
}
# The conventions' earlier name, which users' queries may rely on.
_CACHE_CREATION = "gen_ai.usage.cache_creation.input_tokens"
_FINISH_REASONS = {"ok": "stop", "empty": "stop", "cut": "length", "refused": "content_filter"}
# A cut reply is continued, and a paused tool waits for a person.
_NO_ERROR = ("ok", "cut", "paused")


@dataclass(slots=True)
class _Trace:
    """The spans of one run that are still open."""

    run: Span
    workers: dict[str, Span] = field(default_factory=dict)
    calls: dict[str, Span] = field(default_factory=dict)


class Spans:
    """A watcher, for `on_event`, that traces runs under the span in which they were started.

    Prompts, replies and error texts are recorded only with `content`, and prompts and replies
    only if the run has `event_content=True` too.
    """

    def __init__(self, provider: TracerProvider | None = None, *, content: bool = False) -> None:
        try:
            from opentelemetry import trace
        except ImportError as error:
            raise InputError("spans need OpenTelemetry; install 'fanout-llm[otel]'") from error
        self._otel = trace
        self._tracer = trace.get_tracer("fanout", tracer_provider=provider)
        self._content = content
        self._traces: dict[str, _Trace] = {}

    def __call__(self, event: dict[str, Any]) -> None:
        if event["event"] == "run_started":
            self._traces[event["run"]] = _Trace(self._start_run(event))
        if (trace := self._traces.get(event["run"])) is None:
            return
        match event["event"]:
            case "task_started":
                trace.workers[event["task"]] = self._start_worker(event, trace.run)
            case "task_waiting" | "task_finished" if event["task"] in trace.workers:
                self._end_worker(event, trace.workers.pop(event["task"]))
            case "call_started":
                parent = trace.workers.get(event["task"], trace.run)
                trace.calls[event["call"]] = self._start_call(event, parent)
            case "call_finished" if event["call"] in trace.calls:
                self._end_call(event, trace.calls.pop(event["call"]))
            case "run_finished" | "run_aborted":
                self._end_run(event, self._traces.pop(event["run"]))

    def _start_run(self, event: dict[str, Any]) -> Span:
        attributes = {
            "gen_ai.workflow.name": event["pipeline"],
            "fanout.unit": event["unit"],
            "fanout.budget": event["budget"],
        }
        return self._start("invoke_workflow", event["pipeline"], event, None, attributes)

    def _end_run(self, event: dict[str, Any], trace: _Trace) -> None:
        for span in (*trace.calls.values(), *trace.workers.values()):
            self._end(span, event, {}, "interrupted")
        status = event.get("status", "interrupted")
        error = status if status in ("failed", "interrupted") else None
        attributes = {"fanout.status": status, "fanout.cost": event.get("spent")}
        self._end(trace.run, event, attributes, error)

    def _start_worker(self, event: dict[str, Any], run: Span) -> Span:
        attributes = {
            "gen_ai.agent.name": "worker",
            "fanout.task": event["task"],
            "fanout.attempt": event["attempt"],
        }
        return self._start("invoke_agent", "worker", event, run, attributes)

    def _end_worker(self, event: dict[str, Any], span: Span) -> None:
        reason = event.get("reason")
        verdict = "waiting" if event["event"] == "task_waiting" else reason or "trusted"
        self._end(span, event, {"fanout.verdict": verdict}, reason, event.get("note"))

    def _start_call(self, event: dict[str, Any], parent: Span) -> Span:
        name = event["name"]
        attributes = {"fanout.call": event["call"], "fanout.role": event["role"]}
        if event["kind"] != "model":
            attributes |= {"gen_ai.tool.name": name, "fanout.kind": event["kind"]}
            return self._start("execute_tool", name, event, parent, attributes)
        attributes |= {
            "gen_ai.provider.name": _PROVIDERS.get(event["provider"], event["provider"]),
            "gen_ai.request.model": name,
            "gen_ai.request.max_tokens": event["cap"],
        }
        if self._content and "messages" in event:
            attributes["gen_ai.input.messages"] = _json(list(map(_message, event["messages"])))
        return self._start("chat", name, event, parent, attributes)

    def _end_call(self, event: dict[str, Any], span: Span) -> None:
        outcome, usage = event["outcome"], event["usage"] or {}
        attributes = {name: usage.get(kind) for kind, name in _USAGE.items()}
        attributes[_CACHE_CREATION] = usage.get("cache_write")
        attributes |= {"fanout.outcome": outcome, "fanout.cost": event["cost"]}
        result = event.get("result") if self._content else None
        if event["kind"] != "model":
            attributes["gen_ai.tool.call.result"] = result
        elif finish := _FINISH_REASONS.get(outcome):
            attributes["gen_ai.response.finish_reasons"] = [finish]
            if result:
                reply = _message(json.loads(result)["reply"]["message"])
                attributes["gen_ai.output.messages"] = _json([reply | {"finish_reason": finish}])
        error = None if outcome in _NO_ERROR else outcome
        self._end(span, event, attributes, error, event["error"])

    def _start(
        self,
        operation: str,
        name: str,
        event: dict[str, Any],
        parent: Span | None,
        attributes: Mapping[str, Any],
    ) -> Span:
        kinds = self._otel.SpanKind
        common = {"gen_ai.operation.name": operation, "fanout.run": event["run"]}
        return self._tracer.start_span(
            f"{operation} {name}",
            context=None if parent is None else self._otel.set_span_in_context(parent),
            kind=kinds.CLIENT if operation == "chat" else kinds.INTERNAL,
            attributes=_given({**common, **attributes}),
            start_time=_nanoseconds(event),
        )

    def _end(
        self,
        span: Span,
        event: dict[str, Any],
        attributes: Mapping[str, Any],
        error: str | None,
        detail: str | None = None,
    ) -> None:
        span.set_attributes(_given({**attributes, "error.type": error and str(error)}))
        if error:
            span.set_status(self._otel.StatusCode.ERROR, detail if self._content else None)
        span.end(_nanoseconds(event))


def _message(message: Mapping[str, Any]) -> dict[str, Any]:
    parts = [{"type": "text", "content": message["text"]}] if message["text"] else []
    parts += [{"type": "tool_call", **call} for call in message.get("calls", ())]
    return {"role": message["role"], "parts": parts}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _given(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(event: dict[str, Any]) -> int:
    return round(float(event["time"]) * 1e9)
