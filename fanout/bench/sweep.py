"""A sweep: one fan-out after another, each given what is left of the one budget."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trio

from budgets import Budget, Unit
from fanout.bench import traffic
from fanout.bench.figures import Point, point_of
from fanout.coordinator import Coordinator
from fanout.coordinator.descriptors import room_for
from fanout.coordinator.options import Options
from fanout.documents import MAX_TASKS
from fanout.gate import Terms
from fanout.journal import Journal
from fanout.models import Model, resolve
from fanout.records.errors import InputError
from fanout.records.text import counted
from fanout.views.report import Report
from merge import Reason

_GOAL = "A load test"
_CALLS = """SELECT task, outcome, error, status, seconds, first_token, input, cached, output
    FROM calls WHERE run = ? AND role = 'work'"""
_SPENT = "SELECT ifnull(sum(cost), 0) FROM calls WHERE run = (SELECT id FROM runs WHERE name = ?)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Load:
    """What to send. Retries and continuations hide saturation, so they are off unless asked for."""

    workers: Sequence[int]
    concurrency: Sequence[int]
    prompt_tokens: int
    reply_tokens: int
    stream: bool = False
    retries: int = 0
    continuations: int = 0
    timeout: float | None = None

    def __post_init__(self) -> None:
        if min(*self.workers, *self.concurrency, self.prompt_tokens, self.reply_tokens) < 1:
            raise InputError("workers, concurrency and token counts must be 1 or more")
        if max(self.workers) > MAX_TASKS:
            raise InputError(f"a fan-out has at most {MAX_TASKS:,} workers; ask for fewer")

    @property
    def grid(self) -> list[tuple[int, int]]:
        """Workers and concurrency, lightest first. No more can be in flight than there are."""
        return sorted({(n, min(c, n)) for n in self.workers for c in self.concurrency})


class _Loader(Coordinator):
    """Calls must queue for the server, and not for the limit on money in flight."""

    _all_at_once = True


class Sweep:
    """`points` and `spent` grow as it runs, so they are there after an interruption too.

    `stopped` says why it ended before the last point had sent all of its workers' calls.
    """

    def __init__(self, model: Model, load: Load, budget: Budget, journal: Path) -> None:
        self._model = dataclasses.replace(
            model, max_output_tokens=load.reply_tokens, stream=load.stream
        )
        self.endpoint = resolve(self._model)
        if self.endpoint.builtin:
            raise InputError("the built-in model has no server to load; name another with --model")
        self._terms = Terms.under(budget, self.endpoint)
        window = self.endpoint.context_window
        if max(load.prompt_tokens, 2 * load.reply_tokens) > self._terms.room(0, load.reply_tokens):
            raise InputError(
                f"prompts and replies this long do not fit a context of {window:,} tokens; "
                "ask for shorter ones, or correct --context-window"
            )
        self._journal = journal
        self.load, self.budget = load, budget
        self.points: list[Point] = []
        self.spent = 0
        self.stopped: str | None = None

    def run(self, starting: Callable[[int, int], None] = lambda *_: None) -> Iterator[Point]:
        """Measure the points in turn. Raises `InputError` only if nothing was spent.

        `starting` is told the workers and the concurrency of each point as it begins.
        """
        # Otherwise the first call's latency would include importing its sender.
        sender = "sdk" if self.endpoint.dialect.native else "plain"
        importlib.import_module(f"fanout.models.{sender}")
        name = f"bench-{secrets.token_hex(4)}"
        for workers, concurrency in self.load.grid:
            try:
                sent = traffic.Traffic(self._terms, self.load.reply_tokens)
                coordinator = self._coordinator(sent, workers, concurrency)
                self._require_room(coordinator)
                _require_open_files(concurrency)
                starting(workers, concurrency)
                point, report = self._measure(
                    f"{name}-{workers}x{concurrency}", coordinator, sent, concurrency
                )
            except InputError as error:
                if not self.points:
                    raise
                self.stopped = f"before {workers:,} workers at {concurrency:,}: {error}"
                return
            if any(task.reason == Reason.UNFUNDED for task in report.tasks):
                self.stopped = (
                    f"the budget held back {workers:,} workers at {concurrency:,}, "
                    "so their figures are not the server's and are left out"
                )
                return
            self.points.append(point)
            self.stopped = _why_stop(report)
            yield point
            if self.stopped:
                return

    def to_json(self) -> dict[str, Any]:
        unit, limit = self.budget.unit, self.budget.limit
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
            "points": [point.to_json() for point in self.points],
        }

    def _coordinator(self, sent: traffic.Traffic, workers: int, concurrency: int) -> Coordinator:
        load = self.load
        options: Options = {
            "tasks": list(traffic.tasks(workers, load.prompt_tokens)),
            "worker": sent.work,
            "merge": sent.merge,
            "quotes": False,
            "concurrency": concurrency,
            "retries": load.retries,
            "continuations": load.continuations,
            "timeout": load.timeout,
            "journal": self._journal,
            "pipeline": "bench",
        }
        return _Loader(self._model, **options | self._what_is_left())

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
                f"a point of {counted(len(estimate.tasks), 'worker')} must be able to hold "
                f"{unit.show(unit.round_up(held))}, the worst case of its calls, and the budget "
                f"has {unit.show(left)} left; raise it, or ask for fewer workers"
            )

    def _measure(
        self, name: str, coordinator: Coordinator, sent: traffic.Traffic, concurrency: int
    ) -> tuple[Point, Report]:
        run = functools.partial(coordinator.run, _GOAL, run_id=name)
        with self._accounted(name) as journal:
            # On trio the workers run on the engine's own thread, which leaves more for the load.
            report = trio.run(run, restrict_keyboard_interrupt_to_checkpoints=True)
            calls = list(journal.rows(_CALLS, journal.run(name)["id"]))
        return point_of(report, calls, concurrency, sent.seconds, sent.cpu_seconds), report

    @contextlib.contextmanager
    def _accounted(self, name: str) -> Iterator[Journal]:
        with Journal(self._journal, create=True) as journal:
            try:
                yield journal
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
                "raise it with `ulimit -n`"
            )


def _why_stop(report: Report) -> str | None:
    """Failed calls are a finding, and the sweep goes on. Workers that could not try end it."""
    if not all(task.trusted or task.reason for task in report.tasks):
        return (report.error or "the run stopped").removesuffix("; resume when it is back")
    return None
