"""A follow-up: a run that reads nothing, and answers from an earlier one's results.

It begins as a copy of that run's tasks, so it cites the same files and outlives it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fanout.journal import Journal, SqlRow, notes, tasks
from fanout.journal.accounts import Books
from fanout.journal.runs import NewRun, answer_of, settings_of
from fanout.records.errors import InputError
from fanout.records.estimates import Estimate
from fanout.records.settings import Earlier
from fanout.records.tasks import TRUSTED, TaskState
from fanout.run.estimates import estimate
from fanout.run.job import Job
from fanout.run.stage import measure

_OF_ANOTHER_QUESTION = (
    *("also", "words", "outline", "changes_since", "corrections", "from_run"),
    *("stages", "where", "keep", "fields", "themes", "codebook", "by", "answer"),
)


def earlier_of(run: SqlRow) -> Earlier:
    settings = settings_of(run)
    answer = answer_of(run)
    said = [(settings.asked, answer.uncited)] if answer and answer.merged else []
    first = settings.follows or Earlier(
        run=run["name"],
        read_for=settings.read_for,
        model=settings.model,
        unit=run["unit"],
        budget=run["budget"],
    )
    more = {"said": (*first.said, *said), "corrected": tuple(settings.corrected)}
    return first.model_copy(update={"run": run["name"], **more})


class FollowUp:
    """The `Blueprint` of a run that follows another."""

    def __init__(self, job: Job, journal: Journal) -> None:
        assert job.settings.follows is not None
        self._job, self._journal, self._follows = job, journal, job.settings.follows
        self._earlier = earlier = journal.run(self._follows.run)
        self._whole = settings_of(earlier).changes_since is None
        self.tasks = list(map(self._sized, tasks.states_of(journal, earlier["id"])))
        self.builds_on: list[str] = []
        if earlier["status"] == "running":
            raise InputError(f"run {earlier['name']} is still running; wait for it, or stop it")
        if not self._has_something():
            raise InputError(
                f"run {earlier['name']} has no trusted result to answer from; finish it first"
            )
        self.warnings = list(dict.fromkeys(self._warnings()))

    def new_run(self, name: str | None, identity: dict[str, str]) -> NewRun:
        job = self._job
        return NewRun(
            *(name, job.settings, job.pace, job.budget, identity, (), (), (), self._notes()),
            copy_of=(self._earlier, () if self._whole else self.tasks),
        )

    def estimate(self, account: Books | None) -> Estimate:
        return estimate(self._job, self.tasks, self.warnings, account)

    def _has_something(self) -> bool:
        return any(each.verdict == TRUSTED for each in self.tasks)

    def _sized(self, state: TaskState) -> TaskState:
        """A digest keeps the results of unchanged files, but gives them no room in its merge."""
        if self._whole or state.tokens:
            return state
        trusted = tasks.trusted(self._journal, self._earlier["id"], state.position)
        tokens, bytes = measure(trusted) if trusted else (0, 0)
        return replace(state, tokens=tokens, bytes=bytes)

    def _notes(self) -> Iterator[tuple[notes.Kind, str, Any]]:
        journal, run = self._journal, self._earlier["id"]
        for kind in ("not_checked", "cannot_cover"):
            yield from ((kind, what, why) for what, why in notes.get(journal, run, kind).items())
        why = f"run {self._earlier['name']} read only what had changed"
        yield from (("not_checked", name, why) for name in notes.get(journal, run, "unread"))
        if kept := notes.get(journal, run, "options").get(""):  # for reading the files again
            options = {k: v for k, v in kept["options"].items() if k not in _OF_ANOTHER_QUESTION}
            own = self._job.settings.model_dump(include={"also", "words", "outline"})
            yield "options", "", kept | {"options": options | {k: v for k, v in own.items() if v}}
        yield from (("warning", each, None) for each in self.warnings)

    def _warnings(self) -> Iterator[str]:
        read_for = self._follows.read_for
        if self._job.settings.asks_anew and self._job.models:  # a count answers no question
            yield (
                "no document was read: this is answered from findings that were gathered for "
                f"another question ({'; '.join(read_for)}), so it can miss what the documents say"
            )
        for terms in self._job.models:
            yield from terms.endpoint.warnings
