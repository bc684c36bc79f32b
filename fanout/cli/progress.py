"""The progress display: one reader of a run's events. Live on a terminal, plain lines elsewhere."""

from __future__ import annotations

import math
import sys
import time
from typing import TYPE_CHECKING, Any, Self

from fanout.cli.output import estimate_lines, money, say
from fanout.records.messages import Fault
from fanout.records.text import counted, line

if TYPE_CHECKING:
    import rich.progress

_LINE_EVERY = 5  # seconds, where lines cannot be redrawn
_EXCLUSIONS_SHOWN = 10
_PHASES = {"work": "working"}  # any other is named after its stage
_SETBACKS = {
    Fault.RATE_LIMITED: "is rate limiting",
    Fault.UNREACHABLE: "cannot be reached",
    Fault.TRANSIENT: "is failing",
    Fault.TIMED_OUT: "is timing out",
}


class Progress:
    def __init__(self) -> None:
        self.run: str | None = None
        self.started = False
        self.warnings: set[str] = set()
        self._bar: rich.progress.Progress | None = None
        self._phase = "starting"
        self._batches: dict[str, str] = {}
        self._done = self._total = self._excluded = self._unfunded = 0
        self._redoable: set[str] = set()
        self._earlier: dict[str, tuple[int, int]] = {}
        self._unit, self._spent = "usd", ""
        self._budget: str | None = None
        self._said_at = time.monotonic()
        self._setbacks, self._setback_said_at = 0, -math.inf

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.SpinnerColumn(),
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TimeElapsedColumn(),
                console=console.Console(stderr=True, markup=False, highlight=False, emoji=False),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task(self._phase, total=None)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def __call__(self, event: dict[str, Any]) -> None:
        self.run = event["run"]
        match event["event"]:
            case "reading":
                self._phase, self._done, self._total = "reading", event["done"], event["files"]
            case "estimate":
                self.warnings.update(event["warnings"])
                self._say("\n".join(estimate_lines(event)))
            case "run_started":
                self.started = True
                self._unit, self._budget = event["unit"], event["budget"]
            case "planning":
                self._enter("planning", 0)
            case "working":
                self._enter(_PHASES.get(event["stage"].split()[0], event["stage"]), event["todo"])
            case "merging":
                self._enter("merging", 0)
            case "account_waiting":
                runs, account = ", ".join(event["runs"]), event["account"]
                self._say(line(f"waiting: the rest of the account {account!r} is drawn by {runs}"))
            case "stopping":
                self._phase = "stopping"
                self._say(
                    f"Stopping: waiting up to {event['seconds']:g} seconds for "
                    f"{counted(event['calls'], 'call')} in flight. Ctrl-C again leaves at once, "
                    "and books their worst case."
                    if event["calls"]
                    else "Stopping."
                )
            case "call_finished":
                self._spent = event["spent"]
                if event["kind"] == "model" and event["outcome"] in _SETBACKS:
                    self._setback(event)
            case "batch":
                self._batch(event)
            case "task_started" if event["task"] in self._redoable:  # by the escalation model
                self._redoable.remove(event["task"])
                self._excluded -= 1
            case "task_finished":
                self._finished(event)
        self._show()

    def _enter(self, phase: str, total: int) -> None:
        """A pipeline comes back to each stage with every block, and its figures go on."""
        self._earlier[self._phase] = (self._done, self._total)
        first = not total or phase not in self._earlier
        self._done, before = (0, 0) if first else self._earlier[phase]
        self._phase, self._total = phase, before + total
        if self._bar is None and first:
            say(f"{phase}: {counted(total, 'task')}" if total else phase)

    def _finished(self, event: dict[str, Any]) -> None:
        self._done += 1
        self._excluded += not event["trusted"]
        if event["reason"] == "unfunded":
            self._unfunded += 1
            if self._unfunded == 1:
                self._say("money is short; the report names the tasks that go unfunded")
        elif not event["trusted"]:
            self._redoable.add(event["task"])
            if (count := self._excluded - self._unfunded) <= _EXCLUSIONS_SHOWN:
                self._say(line(f"excluded {event['task']}: {event['reason']}"))
            elif count == _EXCLUSIONS_SHOWN + 1:
                self._say("more are excluded; they follow in the report")

    def _batch(self, event: dict[str, Any]) -> None:
        self._phase, self._spent = f"waiting for batch {event['batch']}", event["spent"]
        self._done, self._total = event["done"], event["calls"]
        if self._batches.get(event["batch"]) != event["said"]:
            self._batches[event["batch"]], self._said_at = event["said"], time.monotonic()
            calls = counted(event["calls"], "call")
            self._say(line(f"batch {event['batch']}, of {calls}: {event['said']}"))

    def _setback(self, event: dict[str, Any]) -> None:
        self._setbacks += 1
        if time.monotonic() - self._setback_said_at > _LINE_EVERY:
            self._setback_said_at = time.monotonic()
            trouble = f"{event['name']} {_SETBACKS[event['outcome']]}"
            so_far = counted(self._setbacks, "failed call")
            self._say(line(f"{trouble} ({so_far} so far); those with tries left wait and retry"))

    def _status(self) -> str:
        parts = [f"{self._phase} {self._done:,}/{self._total:,}" if self._total else self._phase]
        if self._excluded:
            parts.append(f"{self._excluded:,} excluded")
        if self._spent:
            cap = f" of {money(self._budget, self._unit)}" if self._budget else ""
            parts.append(f"{money(self._spent, self._unit)}{cap} spent")
        return ", ".join(parts)

    def _show(self) -> None:
        if self._bar is not None:
            self._bar.update(
                self._task, description=self._status(), completed=self._done, total=self._total or 1
            )
        elif time.monotonic() - self._said_at > _LINE_EVERY:
            self._said_at = time.monotonic()
            say(self._status())

    def _say(self, text: str) -> None:
        if self._bar is None:
            say(text)
        else:
            self._bar.console.print(text, soft_wrap=True)
