"""What a tool hands back, and the observation that the model is shown."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from pydantic_core import to_jsonable_python

from fanout.records.errors import FanoutError
from fanout.records.fences import fence
from fanout.records.text import clip, even_limits, storable
from merge import Coverage, Gap, Source

# How a failure begins or ends when the tool has not said what became of the call. The journal
# keeps only the words, so these are also what tells such a failure from the rest.
RAISED = "It raised "
UNANSWERED = "It may still have taken effect."


@dataclass(frozen=True, slots=True)
class ToolResult:
    """A tool's value with its evidence. A tool with none can return the bare value.

    The worker's quotes are checked against `sources`. `provenance` says where the data came from.
    """

    value: Any = None
    _: KW_ONLY
    sources: Sequence[Source] = ()
    coverage: Coverage = field(default_factory=Coverage)
    provenance: str | Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Absent(ToolResult):
    """The tool looked and there is none, which is neither an error nor an empty string.

    Its value says what there is none of.
    """


class ToolError(FanoutError):
    """Raise it in a tool to tell the model why the call failed, and if trying again can help."""

    def __init__(self, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


@dataclass(frozen=True, slots=True)
class Observation:
    """The outcome of one tool call. `value` is JSON data: the result, or why there is none.

    `table` repeats rows of the value, so it is shown only with all of it. `left_out` is what we
    took from the tool's answer. It goes to the report and never to the model.
    """

    tool: str
    ok: bool
    value: Any
    retryable: bool = False
    absent: bool = False
    sources: tuple[Source, ...] = ()
    coverage: Coverage = field(default_factory=Coverage)
    provenance: tuple[str, ...] = ()
    table: str = ""
    left_out: tuple[Gap, ...] = ()

    @classmethod
    def of(cls, tool: str, returned: Any) -> Observation:
        if isinstance(returned, Observation):  # from a tool that uses others
            return replace(returned, tool=tool)
        result = returned if isinstance(returned, ToolResult) else ToolResult(returned)
        notes = [result.provenance] if isinstance(result.provenance, str) else result.provenance
        value, infinite = plain(result.value), Gap(f"infinite numbers from {tool}", "shown as null")
        return cls(
            tool,
            ok=True,
            value=value,
            absent=isinstance(result, Absent),
            sources=tuple(replace(each, text=storable(each.text)) for each in result.sources),
            coverage=Coverage.fold([result.coverage]),
            provenance=tuple(notes),
            left_out=(infinite,) if _has_infinity(result.value) else (),
        )

    @classmethod
    def failed(cls, tool: str, why: str, *, retryable: bool = False) -> Observation:
        return cls(tool, ok=False, value=storable(why), retryable=retryable)

    @property
    def text(self) -> str:
        if isinstance(self.value, str) or self.value is None:
            return self.value or ""
        return json.dumps(self.value, ensure_ascii=False)

    def render(self, limit: int) -> str:
        """For the model. The value and sources share `limit`; what qualifies them is never cut."""
        lines = [f"provenance: {note}" for note in self.provenance]
        lines.append(f"status: {self._status()}")
        lines += [f"checked: {what}" for what in self.coverage.checked]
        gaps = self.coverage.not_checked
        if not self.ok:  # the failure is a gap too, but is not paid for twice
            gaps = tuple(gap for gap in gaps if not self.text.startswith(gap.why))
        lines += [f"not checked: {gap.what} ({gap.why})" for gap in gaps]
        lines += [f"cannot cover: {gap.what} ({gap.why})" for gap in self.coverage.cannot_cover]
        text, limits = self._fitted(limit)
        if text:
            lines.append(clip(text, limits[0]))
        documents = [
            fence("document", clip(source.text, most), source.address)
            for source, most in zip(self.sources, limits[1:], strict=True)
        ]
        return "\n".join([fence("observation", "\n".join(lines), self.tool), *documents])

    def cut(self, limit: int) -> int:
        """How many characters of the value and sources `render` does not show."""
        text, limits = self._fitted(limit)
        return len(text) + sum(len(each.text) for each in self.sources) - sum(limits)

    def _fitted(self, limit: int) -> tuple[str, list[int]]:
        """The text to show, and the most of it and of each source."""
        text, sizes = self.text, [len(each.text) for each in self.sources]
        if self.table and (whole := len(text) + len(self.table)) <= limit:
            text += f"\nRepeat this table, unchanged, in your answer:\n{self.table}"
            return text, [len(text), *even_limits(sizes, limit - whole)]
        return text, even_limits([len(text), *sizes], limit)

    def _status(self) -> str:
        if self.ok:
            return "ok; it looked, and there is none" if self.absent else "ok"
        return f"failed; trying again {'can' if self.retryable else 'will not'} help"


def plain(value: Any) -> Any:
    """Any value from users' code as JSON data, which is what a replay would hand back."""
    if isinstance(value, str):
        return storable(value)
    return to_jsonable_python(value, fallback=repr, inf_nan_mode="null", bytes_mode="base64")


def _has_infinity(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_infinity, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and math.isinf(value)
