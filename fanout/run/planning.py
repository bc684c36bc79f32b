"""The stage in which a model writes a round of tasks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import trio

from budgets import Share
from fanout.gate import Terms
from fanout.journal import tasks, texts
from fanout.records import tokens
from fanout.records.errors import Excluded, Stopped, failed
from fanout.records.fences import fence
from fanout.records.plan import Plan, Task
from fanout.records.plan_text import parse_tasks
from fanout.records.tasks import TRUSTED, TaskState
from fanout.records.text import clip, counted, digest, storable
from fanout.run.loads import Workload
from fanout.run.stage import (
    BYTES_A_TOKEN,
    SHORT_REPLY,
    USUAL_REPLY,
    Cost,
    Forecast,
    Owed,
    Results,
    Stage,
    fenced,
)
from fanout.run.working import Work
from fanout.workers.briefing import fitted
from fanout.workers.json_text import json_in
from fanout.workers.prompts import fill, joined
from merge import Piece, Reason

if TYPE_CHECKING:
    from fanout.run.run import Run

_MOST_TASKS = 12
_USUAL_TASKS = 4  # a round, for an estimate
_USUAL_CAP = 2048
_USUALLY_SHOWN = 24_000  # bytes of results that are reserved for
_LISTED = 1500  # bytes of the documents' names
_LATER_ROUNDS = "further rounds of tasks"


class Planning(Stage):
    """Writes the tasks of `work`, as round number `round`, which counts from zero."""

    name = "plan"

    def __init__(self, terms: Terms, work: Work, round: int) -> None:
        self.models = (terms,)
        self._terms = terms
        self._work = work
        self._round = round
        self._cap = min(terms.cap(_USUAL_CAP), terms.endpoint.context_window // 4)
        self._goal, prompts = work.briefing.settings.goal, work.briefing.prompts
        prompt = (
            self._instructions(_MOST_TASKS) + self._goal + " " * _LISTED * bool(prompts.library)
        )
        count = tokens.estimate(prompt) + 50
        self._room = terms.room(count, self._cap)
        terms.require_room(self._room)
        self._prompt_bytes = tokens.bound(prompt) + 500
        self._shown = min(3 * self._room, _USUALLY_SHOWN) if round else 0
        self._expected = terms.usual(count + self._shown // 16, USUAL_REPLY)
        stand_in = TaskState(0, Task("_", self._goal + " " * 200))
        self._task = work.cost(stand_in)
        self._least_task = work.cost(stand_in, reply=SHORT_REPLY).need

    async def run(self, run: Run) -> None:
        if not self._due(run):
            return
        run.events.emit("planning", round=self._round + 1)
        try:
            with (
                run.funds.coordination(keep=run.funds.least_reserve(1) + self._least_task) as share,
                trio.CancelScope(deadline=run.deadline) as scope,
            ):
                written = await self._ask(run, share)
            if scope.cancelled_caught:
                raise Excluded(Reason.TIMED_OUT, "the run's deadline passed")
        except (Excluded, Stopped) as error:
            if not self._round or isinstance(error, Stopped):
                raise failed("planning", error) from None
            run.log.note("not_checked", _LATER_ROUNDS, f"planning failed: {error}")
            return
        run.add(self._work.name, written)
        run.log.note("round", str(self._round), len(written))
        run.log.note("not_checked", _LATER_ROUNDS, None)
        run.events.emit("planned", round=self._round + 1, tasks=[new.stored() for new in written])

    def pending(self, run: Run) -> bool:
        planned = run.log.notes("round")
        return str(self._round) not in planned and 0 not in planned.values()

    def reserve(self, results: Results) -> int:
        return self._terms.price.worst(self._prompt_bytes + self._shown, self._cap)

    def least_reserve(self, results: Results) -> int:
        shown = results.assuming(results.reply, results.reply * BYTES_A_TOKEN).bytes
        cap = self._terms.lowered(self._cap, 2 * SHORT_REPLY)
        return self._terms.price.worst(self._prompt_bytes + min(shown, self._shown), cap)

    def forecast(self, tasks: Sequence[TaskState], results: Results) -> Forecast:
        task, own = self._task, self.least_reserve(Results(unknown=min(results.unknown, 1)))
        expected = self._expected + _USUAL_TASKS * task.expected
        cost = Cost(
            own + self._least_task * (not results.unknown),
            expected,
            expected + max(own, self._least_task) * (not results.unknown),
            2 * self.reserve(results) + _USUAL_TASKS * task.worst,  # a plan is repaired once
        )
        load = Workload.of(self._work.briefing.terms, [task], self._work.share, _USUAL_TASKS)
        return Forecast(cost, results.awaiting(_USUAL_TASKS), _USUAL_TASKS, [load])

    def owed(self, run: Run, results: Results) -> Owed | None:
        return Owed(self._task.need, results.awaiting(1)) if self._due(run) else None

    def _due(self, run: Run) -> bool:
        """A round follows one that had tasks."""
        follows = not self._round or run.log.notes("round").get(str(self._round - 1))
        return bool(follows) and self.pending(run)

    async def _ask(self, run: Run, share: Share) -> list[Task]:
        """New tasks, validated, and repaired once if need be. In a later round, none means done."""

        def read(reply: str) -> list[Task]:
            written = [
                replace(task, what=storable(task.what), done=storable(task.done))
                for task in parse_tasks(json_in(reply))
            ]
            return list(Plan(written, earlier=run.tasks)) if written or not self._round else []

        # Money moves, so the figure is kept: a resume must ask in the very same words.
        most = run.log.notes("most").get(str(self._round))
        if most is None:
            affordable = (share.limit + self._least_task) // self._work.rounds
            most = max(min(affordable // max(self._task.expected, 1), _MOST_TASKS), 1)
            run.log.note("most", str(self._round), most)
        documents = _documents(run) if run.prompts.library else ""
        system = self._instructions(most, documents=bool(documents))
        prompt = joined(fence("goal", self._goal), documents or None, self._so_far(run)).rstrip()
        with run.caller(self, self._terms, "plan", share, digest(system, prompt)) as caller:
            return await caller.ask(system, prompt, self._cap, read)

    def _instructions(self, most: int, *, documents: bool = True) -> str:
        prompts, tools = self._work.briefing.prompts, self._work.briefing.tools
        abilities = "; ".join(f"{tool.name} ({tool.description.splitlines()[0]})" for tool in tools)
        more = self._work.rounds - 1
        have = f"these tools: {abilities}" if tools else "no tools"
        following = fill(prompts.more_rounds, rounds=counted(more, "round"))
        return joined(
            fill(prompts.plan, most=most, tools=have),
            prompts.library if documents else None,
            prompts.next_round if self._round else None,
            (following if more else prompts.last_round) or None,
            prompts.data,
        )

    def _so_far(self, run: Run) -> str:
        """Trusted results, and of the others only their names and reasons."""
        earlier, log = [each for each in run.tasks.values() if each.source is None], run.log
        failures = "\n".join(
            clip(f"{each.id} ({each.verdict}): {each.task.what}", _USUALLY_SHOWN // len(earlier))
            for each in earlier
            if each.verdict != TRUSTED
        )
        pieces = [
            Piece(each.id, f"Task: {each.task.what}\n{Piece.of(trusted).text}")
            for each in earlier
            if (trusted := tasks.trusted(log.journal, log.run, each.position))
        ]
        room = max(self._room - tokens.estimate(failures) - 30 * len(pieces), 0)
        shown, gaps = fitted(pieces, room, "the planner")
        for gap in gaps:
            log.note("not_checked", gap.what, gap.why)
        return "".join(map(fenced, shown)) + (fence("left_out", failures) if failures else "")


class RoundCap(Stage):
    """After the last round that is allowed: says so, if the planner never said that it was done."""

    name = "plan"

    def __init__(self, rounds: int) -> None:
        self._rounds = rounds

    async def run(self, run: Run) -> None:
        if run.log.notes("round").get(str(self._rounds - 1)):
            why = f"the cap of {self._rounds} rounds was reached"
            run.log.note("not_checked", _LATER_ROUNDS, why)


def _documents(run: Run) -> str:
    """The names and sizes of the documents that workers can search, as many as fit."""
    lines, size, count = [], 0, 0
    for document in texts.documents_of(run.log.journal, run.log.run):
        line = f"{document.name} ({document.length:,} characters)"
        size, count = size + tokens.bound(line) + 1, count + 1
        if size <= _LISTED:
            lines.append(line)
    if count > len(lines):
        lines.append(f"and {count - len(lines):,} more")
    return fence("observation", "\n".join(lines), counted(count, "document")) if count else ""
