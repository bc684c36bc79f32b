"""What to do next about a run. The terminal, the JSON report and the page all show these steps."""

from __future__ import annotations

import functools
import math
import shlex
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from budgets import Price, Unit
from fanout.journal import Journal, SqlRow, accounts, batches, effects, file, notes
from fanout.journal.runs import answer_of, settings_of
from fanout.records.approvals import Pending, Standing
from fanout.records.settings import Earlier, Pace
from fanout.records.spelling import flag
from fanout.records.text import counted
from fanout.views.report import Finish, NextStep, Report
from merge import Reason

_USUAL_CAP = 2048  # a merge's, which is larger than a worker's
_WINDOW = f"{flag('context_window')} N"
_OF_THE_MODEL = ("max_output_tokens",)
# A retry asks the same in the same way, so these are likely to end the same.
_MAY_RECUR = {
    Reason.REFUSED: "The model refused {tasks}, and may refuse a retry too.",
    Reason.STEP_CAP: "Workers ran out of steps on {tasks}. A retry has no more of them, and a new "
    f"run can be given more with {flag('max_steps')}.",
}

Flags = dict[str, str | int | bool]


def command(journal: Path, *words: str) -> str:
    """A command that can be pasted in any shell, in any folder."""
    usual = journal == file.usual_path() == file.locate(None)
    return shlex.join(["fanout", *words, *([] if usual else ["--journal", str(journal)])])


def next_steps(journal: Journal, run: SqlRow, report: Report) -> list[NextStep]:
    """In the order in which to take them. A run that needs nothing has none."""
    return steps_to_go_on(journal, run) or list(_Ended(journal, run, report).all())


def steps_to_go_on(journal: Journal, run: SqlRow) -> list[NextStep]:
    """There are none once it has ended. They need no report, which can be slow to read."""
    ended = run["status"] in ("complete", "partial", "failed")
    return [] if ended else list(_Steps(journal, run).to_go_on())


class _Steps:
    def __init__(self, journal: Journal, run: SqlRow) -> None:
        self._journal, self._run = journal, run
        self._settings = settings_of(run)
        self._unit = Unit(run["unit"])

    def to_go_on(self) -> Iterator[NextStep]:
        decisions = self._decisions()
        yield from decisions
        yield from self._batches()
        if self._run["status"] == "submitted":
            yield self._resume("To collect what has ended, and go on", {})
            yield NextStep("wait", "Or, to cancel what is out", (self._command("stop"),))
        elif self._run["status"] == "running":
            yield NextStep("wait", "To see how far it has come", (self._command("show"),))
        else:
            yield self._resume("Then" if decisions else "To carry on", {})

    def _decisions(self) -> list[NextStep]:
        return [self._decide(each) for each in effects.pending(self._journal, self._run["id"])]

    def _decide(self, call: Pending) -> NextStep:
        which = f"Call {call.call} of task {call.task}"
        if call.state == Standing.IN_DOUBT:
            text = f"{which} was cut off, and may or may not have run"
            choices = [("resolve", "--happened"), ("resolve", "--not-happened")]
            commands = tuple(self._command(verb, call.call, how) for verb, how in choices)
        else:
            text = f"{which} waits for approval"
            commands = tuple(self._command(verb, call.call) for verb in ("approve", "deny"))
        return NextStep("decide", text, commands, call.call)

    def _batches(self) -> Iterator[NextStep]:
        held = batches.held(self._journal, self._run["id"])
        for each in batches.still_open(self._journal, self._run["id"]):
            name, holds = f"b{each['number']}", self._unit.show(held.get(each["number"], 0))
            which = f"Batch {name}, of {counted(each['lines'], 'call')}, holds {holds}"
            if each["state"] == "in_doubt":
                choices = ("--happened", "--not-happened")
                commands = tuple(self._command("resolve", name, how) for how in choices)
                text = (
                    f"{which} and is in doubt ({each['said']}). Each resume looks for it again. "
                    "To send its calls anew, say whether the provider ran it"
                )
                yield NextStep("decide", text, commands)
            else:
                seen = each["said"] or "being created"
                yield NextStep("wait", f"{which}. When last seen: {seen}.")

    def _resume(self, purpose: str, options: Flags) -> NextStep:
        settings = self._settings
        from_file = [name for name in settings.code if name.startswith("tool ")]
        if len(settings.code) == (len(from_file) if settings.tools_file else 0):
            return NextStep("resume", purpose, (self._command("resume", *_flags(options)),))
        # A journal cannot keep a program's functions, so the command line would refuse this run.
        given = [
            f"{name}={value!r}" for name, value in options.items() if name not in _OF_THE_MODEL
        ]
        text = f"{purpose}, call resume({', '.join([repr(self._run['name']), *given])})"
        text += " in the program that started it, with the same code"
        for name in options.keys() & _OF_THE_MODEL:
            text += f" and a Model that has {name}={options[name]}"
        return NextStep("resume", f"{text}.")

    def _command(self, verb: str, *words: str) -> str:
        return command(self._journal.path, verb, self._run["name"], *words)


class _Ended(_Steps):
    def __init__(self, journal: Journal, run: SqlRow, report: Report) -> None:
        super().__init__(journal, run)
        self._report = report

    def all(self) -> Iterator[NextStep]:
        yield from self._decisions()
        yield from self._batches()
        if self._report.finish is not None:
            yield from self._finish(self._report.finish)
        follows = self._settings.follows
        yield from self._rerun() if follows is None else self._read_again(follows)

    def _finish(self, finish: Finish) -> Iterator[NextStep]:
        options: Flags = {}
        if finish.add_budget:
            options["add_budget"] = f"{finish.add_budget:f}"
        if finish.retry_excluded:
            options["retry_excluded"] = True
        if "max_output_tokens" in finish.limits:
            cap, window = self._limits()
            options |= self._top_up_for_a_doubled_cap()
            options["max_output_tokens"] = 2 * cap
            if 2 * cap > window // 4:
                yield NextStep(
                    "check",
                    f"A reply gets at most half of the context of {window:,} tokens, and a merge a "
                    f"quarter: add {_WINDOW} if the model has more, or ask for less.",
                )
        if "context_window" in finish.limits:
            yield NextStep("check", f"The context filled up: add {_WINDOW}, with its real size.")
        if self._calls_timed_out():
            options["timeout"] = math.ceil(2 * Pace.model_validate_json(self._run["pace"]).timeout)
        for reason, text in _MAY_RECUR.items():
            if count := self._reasons[reason]:
                yield NextStep("check", text.format(tasks=counted(count, "task")))
        if finish.account is not None:
            yield from self._raise_account(finish.account)
        elif self._report.error and not options:
            yield NextStep("check", "If the error's cause is still there, mend it first.")
        yield self._resume("To finish it", options)

    @functools.cached_property
    def _reasons(self) -> Counter[Reason | None]:
        return (
            Counter(task.reason for task in self._report.tasks)
            if self._report.excluded
            else Counter()
        )

    def _raise_account(self, name: str) -> Iterator[NextStep]:
        """By the account as it is now, which may have been raised or renewed since.

        Where the calls to come cannot be known, only the run's own budget bounds them.
        """
        books, needed = accounts.read(self._journal, name), self._needed() or 0
        way, budget = notes.way_to_finish(self._journal, self._run["id"]), self._run["budget"]
        rest = (budget or 0) - self._amount(self._report.cost.total)
        purpose = ""
        if way is not None and way.open_ended and rest > needed:
            needed, purpose = rest, " to cover the rest of the run's budget"
        needed += books.kept
        if books.remaining < needed:
            raised = Unit.USD.exact(Unit.USD.round_up(books.spent + books.held + needed))
            wait = books.renews and f"Wait until it renews on {books.renews} (UTC), or raise"
            text = f"The account {name} has too little left. {wait or 'Raise'} it{purpose}"
            raising = command(self._journal.path, "account", name, flag("budget"), raised)
            yield NextStep("raise", text, (raising,))

    def _rerun(self) -> Iterator[NextStep]:
        """A run's files are fixed when it starts, so any others need a new one."""
        unreadable = self._reasons[Reason.UNREADABLE]
        sample = self._note("sample")
        if not (unreadable or sample):
            return
        if unreadable:
            sql = "SELECT 1 FROM rows WHERE run = ? AND reason = 'unreadable' AND line NOT NULL"
            noun = "row" if self._journal.row(sql, self._run["id"]) else "file"
            files = counted(unreadable, noun) if unreadable > 1 else noun
            yield NextStep("check", f"Mend or replace the {files} that could not be read.")
        if self._note("options") is None:
            lead = "To read the rest, drop the sample and" if sample else "Then"
            yield NextStep("rerun", f"{lead} run the job again, with reuse={self._run['name']!r}.")
        else:
            purpose = "To read the rest, in a new run" if sample else "Then, in a new run"
            yield NextStep("rerun", purpose, (self._command("rerun", *self._new_budget()),))

    def _read_again(self, earlier: Earlier) -> Iterator[NextStep]:
        """For a follow-up whose findings were not enough."""
        first = self._journal.find(earlier.run)
        if first is not None and first["id"] < self._run["id"] and first["status"] != "complete":
            text = f"Run {earlier.run} is not complete. To see how to finish it, and then ask again"
            yield NextStep("check", text, (command(self._journal.path, "show", earlier.run),))
        answer = answer_of(self._run)
        if not (self._settings.asks_anew and answer and answer.lacking):
            return
        purpose = "The findings do not hold all of the answer. To read the documents for it"
        if self._note("options") is None:
            yield NextStep("rerun", f"{purpose}, run the first job with this question as its goal.")
            return
        unit, name = Unit(earlier.unit), "budget" if earlier.unit == Unit.USD else "budget_tokens"
        budget = [] if earlier.budget is None else _flags({name: unit.exact(earlier.budget)})
        yield NextStep("rerun", purpose, (self._command("rerun", *budget),))

    def _new_budget(self) -> list[str]:
        """What this run needs, or more if all of a sample's documents would come close to that."""
        budget, projection = self._run["budget"], self._report.projection
        if budget is None:
            return []
        if (finish := self._report.finish) and finish.add_budget:
            budget += self._amount(finish.add_budget)
        if projection is not None and 4 * (cost := self._amount(projection.cost)) > budget:
            budget = self._unit.round_up(budget + 2 * cost)
        name = "budget" if self._unit is Unit.USD else "budget_tokens"
        return _flags({name: self._unit.exact(budget)})

    def _top_up_for_a_doubled_cap(self) -> Flags:
        """The run worked out its need at the old cap. Twice the cap needs at most twice that."""
        needed, budget = self._needed(), self._run["budget"]
        if needed is None or budget is None:
            return {}
        lacking = 2 * needed - (budget - self._amount(self._report.cost.total))
        return {"add_budget": self._unit.exact(self._unit.round_up(lacking))} if lacking > 0 else {}

    def _limits(self) -> tuple[int, int]:
        """The larger output cap of the run's two models, and the smaller context."""
        from fanout.gate import Terms
        from fanout.models import Model, resolve

        stored = self._settings.model, self._settings.coordinator_model
        endpoints = [resolve(Model.restore(each)) for each in stored]
        caps = (Terms(each, Unit.TOKENS, Price.per_token()).cap(_USUAL_CAP) for each in endpoints)
        return max(caps), min(each.context_window for each in endpoints)

    def _calls_timed_out(self) -> bool:
        """A task that met the run's deadline has the same reason, but a resume has no deadline."""
        sql = (
            "SELECT 1 FROM tasks JOIN calls ON (calls.run, calls.task, calls.attempt)"
            " = (tasks.run, ifnull(pack, id), tasks.attempt)"
            " WHERE tasks.run = ? AND verdict = 'timed_out' AND outcome = 'timed_out' LIMIT 1"
        )
        return self._journal.row(sql, self._run["id"]) is not None

    def _amount(self, exact: Decimal) -> int:
        return self._unit.parse(exact) if exact else 0

    def _needed(self) -> int | None:
        way = notes.way_to_finish(self._journal, self._run["id"])
        return None if way is None else way.needed

    def _note(self, kind: notes.Kind) -> Any:
        return notes.get(self._journal, self._run["id"], kind).get("")


def _flags(options: Flags) -> list[str]:
    words = []
    for name, value in options.items():
        words += [flag(name)] if value is True else [flag(name), str(value)]
    return words
