"""The worker's loop on its own: one agent, with a budget."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from fanout.coordinator.arguments import require
from fanout.coordinator.coordinator import Coordinator
from fanout.coordinator.options import Options
from fanout.models import Model
from fanout.records.errors import InputError
from fanout.records.plan import Plan, Task


class Agent(Coordinator):
    """A coordinator whose runs have one worker, which gets the whole budget. Nothing is merged.

    It searches the documents that it is given, and must tick off its `checklist` before it answers.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        *,
        checklist: Iterable[Task] = (),
        **defaults: Unpack[Options],
    ) -> None:
        super().__init__(model, **defaults)
        require(checklist=checklist)
        items = list(checklist)
        self._checklist = Plan(items) if items else ()

    def _for_goal(self, goal: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
        for name in options.keys() & {"tasks", "merge", "strategy", "shape", "rounds"}:
            raise InputError(f"an Agent has one task and no merge; for {name}=, use a Coordinator")
        kind = options.get("output_type")
        task = Task("agent", str(goal).strip() or "?", output_type=kind, checklist=self._checklist)
        return {**options, "tasks": [task], "strategy": "none", "alone": True}
