"""A sweep: one fan-out after another, each given what is left of the one budget."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import trio

from budgets import Budget, Unit
from fanout.bench import traffic
from fanout.bench.figures import Point, Recording, best_of, knee_of, point_of
from fanout.bench.load import Level, Load
from fanout.bench.prompts import Prompt, made_up
from fanout.bench.timing import TimedLinks
from fanout.coordinator import Coordinator
from fanout.coordinator.descriptors import room_for
from fanout.coordinator.options import Options
from fanout.gate import Terms
from fanout.journal import Journal
from fanout.models import Model, resolve
from fanout.records import tokens
from fanout.records.errors import InputError
from fanout.records.text import counted
from fanout.views.report import Report
from merge import Reason

_GOAL = "A load test"
_SPENT = "SELECT ifnull(sum(cost), 0) FROM calls WHERE run = (SELECT id FROM runs WHERE name = ?)"


class _Loader(Coordinator):
    """Calls must queue for the server, and not for the limit on money in flight."""

    _all_at_once = True

    def __init__(self, model: Model, options: Options) -> None:
        super().__init__(model, **options)
        self._links = TimedLinks()


class Sweep:
    """`points` and `spent` grow as it runs, so they are there after an interruption too.

    `stopped` says why it ended before the last point had sent all of its workers' calls.
    `own` are the user's prompts, for a load that makes up none.
    """

    def __init__(
        self, model: Model, load: Load, budget: Budget, journal: Path, own: Sequence[Prompt] = ()
    ) -> None:
        self._model = dataclasses.replace(
            model, max_output_tokens=load.reply_tokens, stream=load.stream
        )
        self.endpoint = resolve(self._model)
        if self.endpoint.builtin:
            raise InputError("the built-in model has no server to load; name another with --model")
        self._terms = Terms.under(budget, self.endpoint)
        window = self.endpoint.context_window
        sizes = (tokens.estimate(prompt.system + prompt.text) for prompt in own)
        longest = load.prompt_tokens or max(sizes)
        if max(longest, 2 * load.reply_tokens) > self._terms.room(0, load.reply_tokens):
            raise InputError(
                f"prompts and replies this long do not fit a context of {window:,} tokens; "
                "ask for shorter ones, or correct --context-window"
            )
        self._journal, self._own, self._used = journal, own, 0
        self.load, self.budget = load, budget
        self.points: list[Point] = []
        self.spent = 0
        self.stopped: str | None = None

    def run(self, starting: Callable[[Level], None] = lambda _: None) -> Iterator[Point]:
        """Measure the points in turn. Raises `InputError` only if nothing was spent.

        `starting` is told of each point as it begins.
        """
        # Otherwise the first call's latency would include importing its sender.
        sender = "sdk" if self.endpoint.dialect.native else "plain"
        importlib.import_module(f"fanout.models.{sender}")
        name = f"bench-{secrets.token_hex(4)}"
        for level in self.load.levels:
            try:
                sent = traffic.Traffic(level, self._prompts_for(level), self.load.arrivals)
                coordinator = self._coordinator(sent, level)
                self._require_room(coordinator)
                _require_open_files(level.concurrency)
                starting(level)
                size = f"{level.rate:g}-a-second" if level.rate else level.concurrency
                report = self._drive(f"{name}-{level.workers}x{size}", coordinator)
            except InputError as error:
                if not self.points:
                    raise
                self.stopped = f"before {level}: {error}"
                return
            if any(task.reason == Reason.UNFUNDED for task in report.tasks):
                self.stopped = (
                    f"the budget held back {level}, "
                    "so their figures are not the server's and are left out"
                )
                return
            point = self._point(level, sent.recording(), report)
            self.points.append(point)
            self.stopped = _why_stop(report)
            yield point
            if self.stopped:
                return

    @property
    def met(self) -> bool | None:
        """Whether every point was measured and met the objectives, if there are any."""
        if self.load.objectives is None:
            return None
        return not self.stopped and all(p.objectives and p.objectives.met for p in self.points)

    def to_json(self) -> dict[str, Any]:
        unit, limit = self.budget.unit, self.budget.limit
        knee, best = knee_of(self.points), best_of(self.points)
        return {
            "model": self.endpoint.name,
            "base_url": self.endpoint.base_url,
            "load": dataclasses.asdict(self.load),
            "cost": {
                "unit": unit.value,
                "budget": None if limit is None else unit.exact(limit),
                "total": unit.exact(self.spent),
            },
            "stopped": self.stopped,
            "knee": knee and dataclasses.asdict(knee.point.level) | {"passed": knee.passed},
            "best": best and dataclasses.asdict(best.level),
            "met": self.met,
            "points": [point.to_json() for point in self.points],
        }

    def _coordinator(self, sent: traffic.Traffic, level: Level) -> Coordinator:
        load = self.load
        merge = functools.partial(traffic.merge, self._terms, load.reply_tokens)
        options: Options = {
            "tasks": sent.tasks(),
            "worker": sent.work,
            "merge": traffic.count if level.rate else merge,
            "quotes": False,
            "concurrency": level.concurrency,
            "retries": load.retries,
            "continuations": load.continuations,
            "timeout": load.timeout,
            "journal": self._journal,
            "pipeline": "bench",
        }
        return _Loader(self._model, options | self._what_is_left())

    def _require_room(self, coordinator: Coordinator) -> None:
        """With less than every share at once, calls would queue for money, not for the server."""
        unit, left = self.budget.unit, self._left()
        if left is None:
            return
        if unit is Unit.USD:
            estimate = coordinator.plan_sync(_GOAL, budget=10**9)
        else:
            estimate = coordinator.plan_sync(_GOAL, budget_tokens=10**18)
        held = sum(task.worst_case for task in estimate.tasks) + (estimate.amounts["reserve"] or 0)
        if held > left:
            raise InputError(
                f"a point of {counted(len(estimate.tasks), 'call')} must be able to hold "
                f"{unit.show(unit.round_up(held))}, their worst case, and the budget "
                f"has {unit.show(left)} left; raise it, or ask for fewer calls"
            )

    def _prompts_for(self, level: Level) -> list[Prompt]:
        """The user's own go on from where the last point left off, to repeat as late as can be."""
        if self.load.prompt_tokens is not None:
            return [made_up(n, self.load.prompt_tokens) for n in range(1, level.workers + 1)]
        first, self._used = self._used, self._used + level.workers
        return [self._own[n % len(self._own)] for n in range(first, self._used)]

    def _drive(self, name: str, coordinator: Coordinator) -> Report:
        run = functools.partial(coordinator.run, _GOAL, run_id=name)
        with self._accounted(name):
            # On trio the workers run on the engine's own thread, which leaves more for the load.
            return trio.run(run, restrict_keyboard_interrupt_to_checkpoints=True)

    def _point(self, level: Level, recording: Recording, report: Report) -> Point:
        merged = level.rate is None and report.answer is not None and not report.unmerged
        point = point_of(
            *(level, recording, self.load.objectives),
            run=report.run,
            cost=report.cost.total,
            coordination_share=report.coordination_share if merged else None,
        )
        if report.error and not any(note.endswith(report.error) for note in point.notes):
            point.notes.append(report.error)
        if self._used > len(self._own):
            point.notes.append(
                f"the file's {counted(len(self._own), 'prompt')} had to be sent again, "
                "so a cache may have helped"
            )
        return point

    @contextlib.contextmanager
    def _accounted(self, name: str) -> Iterator[None]:
        with Journal(self._journal, create=True) as journal:
            try:
                yield
            finally:
                self.spent += sum(row[0] for row in journal.rows(_SPENT, name))

    def _left(self) -> int | None:
        return None if self.budget.limit is None else max(self.budget.limit - self.spent, 0)

    def _what_is_left(self) -> Options:
        unit, amount = self.budget.unit, self._left()
        left = None if amount is None else unit.exact(amount)
        return {"budget": left} if unit is Unit.USD else {"budget_tokens": left}


def _require_open_files(concurrency: int) -> None:
    """A run would lower its concurrency to fit, and the point would be another than it says."""
    with room_for(concurrency, 2) as possible:
        if possible < concurrency:
            raise InputError(
                f"the limit on open files allows a concurrency of {possible:,}; "
                "lower --concurrency, or raise the limit with `ulimit -n`"
            )


def _why_stop(report: Report) -> str | None:
    """Failed calls are a finding, and the sweep goes on. Workers that could not try end it."""
    if not all(task.trusted or task.reason for task in report.tasks):
        return (report.error or "the run stopped").removesuffix("; resume when it is back")
    return None
