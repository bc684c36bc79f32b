"""From a worker's final words to a result, or to a complaint that it is told of."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from fanout.records.errors import Excluded
from fanout.records.messages import ToolCall
from fanout.records.text import counted
from fanout.tools import Observation, call_name, canonical
from fanout.workers.briefing import Brief, Briefing
from fanout.workers.fields import Filled, checked_quotes
from fanout.workers.prompts import fill
from fanout.workers.values import read_typed
from merge import Coverage, Gap, Quote, Reason, Removal, Result, Source, ground
from merge.findings import as_nothing, caveats_in
from merge.phrases import is_refusal

Concern = Literal["quotes", "fields", "cells", "refusal"]

# A worker that still gets these wrong is not worth more calls. Other complaints last its steps.
_MOST_CORRECTIONS: dict[Concern, int] = {"quotes": 1, "fields": 2, "cells": 1, "refusal": 1}

_CALL_MARKS = (
    r"<(?:[\w-]+:)?(?:tool_calls?|tool_use|function_calls?|TOOLCALL)>|<function=|<invoke name="
    r"|\[TOOL_CALLS\]|<\|python_tag\|>|<[|｜]tool[_▁]calls?[_▁\w]*[|｜]>|```tool_(?:code|call)"
)
# At a line's start, or followed by what it calls. Anywhere else the reply only speaks of the mark.
_CALL_AS_TEXT = re.compile(
    rf"^[ \t]*(?:{_CALL_MARKS})|^(?![ \t]*>).*(?<!`)(?:{_CALL_MARKS})\s*(?:[{{\[<]|\w+[>\[{{])",
    re.M,
)
_ANY_CALL_MARK = re.compile(_CALL_MARKS)  # ten times as quick to rule out
_CALL_AS_JSON = re.compile(
    r'\s*(?:```\w*\s*)?\[?\s*\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"\s*:'
)


class Evidence:
    """What a worker has come across on its way, which its verdict carries whatever that is.

    `checked` holds the results that have passed the quote check and their type already.
    """

    def __init__(self, removed: list[Removal]) -> None:
        self.sources: list[Source] = []
        self.removed = removed
        self.dropped = 0
        self.ticked: set[str] = set()
        self.checked: list[Result] = []
        self.informed = False  # by any tool
        self._provenance: dict[str, None] = {}
        self._coverage: dict[object, Coverage] = {}

    @property
    def coverage(self) -> Coverage:
        return Coverage.fold(self._coverage.values())

    @property
    def provenance(self) -> tuple[str, ...]:
        return tuple(self._provenance)

    def add(self, call: ToolCall, observation: Observation) -> None:
        self.sources += observation.sources
        self.informed |= observation.ok
        self._provenance.update(dict.fromkeys(observation.provenance))
        failure = (call.name, canonical(call))
        if observation.ok:  # which mends the gap of an earlier failure of the same call
            self._coverage.pop(failure, None)
        coverage = Coverage.fold([observation.coverage, Coverage((), observation.left_out)])
        self._coverage[object() if observation.ok else failure] = coverage

    def show(self, call: ToolCall, observation: Observation, limit: int) -> str:
        """What the model is told of a call. Whatever that leaves out is a gap."""
        if cut := observation.cut(limit):
            why = f"{counted(cut, 'character')} of its answer did not fit, and were not shown"
            gap = Gap(call_name(call), why)
            self._coverage["cut", call.name, canonical(call)] = Coverage(not_checked=(gap,))
        return observation.render(limit)

    def lacks(self, *gaps: Gap) -> None:
        self._coverage.update({gap: Coverage(not_checked=[gap]) for gap in gaps})

    def discard(self, result: Result) -> None:
        """A reply is sent back, so what the checks took out of it is in no result."""
        self.dropped += result.dropped
        self.removed += result.removed

    def onto(self, result: Result) -> Result:
        if not (self._coverage or self.dropped or self.removed):
            return result
        return replace(
            result,
            coverage=Coverage.fold([result.coverage, self.coverage]),
            provenance=tuple(dict.fromkeys([*result.provenance, *self._provenance])),
            dropped=result.dropped + self.dropped,
            removed=(*self.removed, *result.removed),
        )


@dataclass(frozen=True, slots=True)
class Complaint:
    """`told` is what the worker hears. `reason` and `note` are its verdict if it cannot mend it."""

    reason: Reason
    note: str
    told: str
    about: Concern | None = None

    def is_final(self, earlier: Sequence[Complaint]) -> bool:
        """Whether the worker has had all its chances to mend this."""
        told = sum(each.about == self.about for each in earlier)
        return self.about is not None and told >= _MOST_CORRECTIONS[self.about]


def rejection(briefing: Briefing, why: object, about: Concern | None = None) -> Complaint:
    reason = Reason.REFUSED if about == "refusal" else Reason.CHECK_FAILED
    return Complaint(reason, str(why), fill(briefing.prompts.rejected, why=why), about)


def call_as_text(reply: str, tools: Container[str] = ()) -> str | None:
    """Why a reply is no answer, if it is a tool call that the provider did not make one of."""
    as_json = _CALL_AS_JSON.match(reply)
    marked = _ANY_CALL_MARK.search(reply) and _CALL_AS_TEXT.search(reply)
    if not (marked or (as_json and as_json[1] in tools)):
        return None
    way_out = "call the tool itself, or answer" if tools else "there are no tools, so answer"
    return f"a tool call that is written as text does not run; {way_out}"


def read_answer(
    briefing: Briefing, brief: Brief, evidence: Evidence, text: str, earlier: Sequence[Complaint]
) -> Result | Complaint:
    """`earlier` are the complaints that the worker has heard."""
    if not text.strip():
        raise Excluded(Reason.EMPTY, "it said nothing")
    output_type, filled = brief.task.output_type, None
    if why := call_as_text(text, [each.name for each in briefing.specs(brief.task)]):
        return rejection(briefing, why)
    if is_refusal(text):
        return rejection(briefing, "the model declined the task", "refusal")
    if output_type is not None:
        try:
            return Result(text, value=read_typed(text, output_type))
        except ValueError as error:
            return rejection(briefing, error)
    if brief.document is not None and briefing.fields is not None:
        try:
            filled = _fields(briefing, evidence, text, earlier)
        except ValueError as error:
            return rejection(briefing, error, "fields")
    result = _said(briefing, brief, evidence, text if filled is None else filled.text)
    if result.empty:
        evidence.discard(result)
        note = "none of its quotes is in the source" if result.dropped else "it quoted nothing"
        return Complaint(Reason.UNGROUNDED, note, briefing.prompts.ungrounded, "quotes")
    if filled is None:
        return result
    quotes, removed = checked_quotes([filled], brief.read) if briefing.quotes_fields else ((), [])
    result = replace(result, field_quotes=quotes, removed=(*result.removed, *removed))
    return with_fields(result, filled.row)


def with_fields(result: Result, row: dict[str, Any]) -> Result:
    """Filled fields are a result, also where there is no other."""
    if not row or result.findings:
        return replace(result, value=row)
    filled = f"FIELDS (no quote) {json.dumps(row, ensure_ascii=False)}"
    text = filled if result.nothing else f"{result.text}\n{filled}"
    return replace(result, text=text, value=row, nothing=False)


def sources_of(brief: Brief, evidence: Evidence) -> list[Source]:
    """What a worker may quote: what it read, and the evidence that a dependency has checked."""
    inherited = [
        Source(quote.source, quote.text, quote.start, quote.line, (0,) * (quote.page or 0))
        for quote in quotes_of([trusted.result for trusted in brief.inputs])
    ]
    return [*brief.read, *evidence.sources, *inherited]


def quotes_of(results: Sequence[Result]) -> list[Quote]:
    return [quote for result in results for each in result.findings for quote in each.quotes]


def combine(halves: Sequence[Result], prefix: str) -> Result:
    """One result for a text that had to be read in halves. Its value lists each one's fields."""
    findings = [finding for half in halves for finding in half.findings]
    rows: list[Any] = []
    quotes = []
    for half in halves:
        quotes += [replace(each, entry=len(rows) + each.entry) for each in half.field_quotes]
        if half.value is not None:
            rows += half.value if isinstance(half.value, list) else [half.value]
    caveats = [
        replace(each, text=f"{each.text} (in piece {number} of {len(halves)} of this text)")
        for number, half in enumerate(halves, 1)
        for each in half.caveats
    ]
    return Result(
        "\n".join(half.text for half in halves if not half.nothing) or halves[0].text,
        tuple(replace(each, id=f"{prefix}.{n}") for n, each in enumerate(findings, 1)),
        value=rows or None,
        nothing=all(half.nothing for half in halves),
        dropped=sum(half.dropped for half in halves),
        caveats=tuple(caveats),
        field_quotes=tuple(quotes),
        removed=tuple(each for half in halves for each in half.removed),
    )


def _said(briefing: Briefing, brief: Brief, evidence: Evidence, text: str) -> Result:
    if not text.strip():  # it gave only its fields
        return Result("NOTHING RELEVANT", nothing=True)
    if briefing.settings.quotes and (brief.document or evidence.sources):
        return ground(text, sources_of(brief, evidence), brief.prefix, briefing.examples)
    return as_nothing(text) or Result(text.strip(), caveats=caveats_in(text))


def _fields(
    briefing: Briefing, evidence: Evidence, reply: str, earlier: Sequence[Complaint]
) -> Filled:
    """A key that is no column may be meant for one that is missing, so the worker is asked."""
    assert briefing.fields is not None
    filled, columns = briefing.fields.read(reply), briefing.fields.columns
    strays = filled.strays
    asked = any(each.about == "fields" for each in earlier)
    if strays and len(filled.row) < len(columns) and not (asked and filled.row):
        raise ValueError(f"FIELDS has no {', '.join(strays)}; its keys are {', '.join(columns)}")
    if strays:
        evidence.removed.append(Removal(json.dumps(strays, ensure_ascii=False), "it is no field"))
    return filled
