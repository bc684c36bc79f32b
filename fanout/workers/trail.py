"""What a worker has come across on its way, which its verdict carries whatever that is."""

from __future__ import annotations

from dataclasses import replace

from fanout.records.messages import ToolCall
from fanout.records.text import counted
from fanout.tools import Observation, call_name, canonical
from merge import Coverage, Gap, Result, Source


class Trail:
    def __init__(self) -> None:
        self.sources: list[Source] = []
        self.dropped = 0
        self.ticked: set[str] = set()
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

    def onto(self, result: Result) -> Result:
        if not (self._coverage or self.dropped):
            return result
        return replace(
            result,
            coverage=Coverage.fold([result.coverage, self.coverage]),
            provenance=tuple(dict.fromkeys([*result.provenance, *self._provenance])),
            dropped=result.dropped + self.dropped,
        )
