"""A run before it exists: the first tasks, which code lists, and what to note of them."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

from fanout.documents import Listing
from fanout.gate import Terms
from fanout.journal import Journal, SqlRow, notes
from fanout.journal.accounts import Books
from fanout.journal.runs import NewRun
from fanout.records.documents import Document, Part
from fanout.records.estimates import Estimate
from fanout.records.plan import Task
from fanout.records.spelling import option
from fanout.records.tasks import TRUSTED, TaskState
from fanout.records.text import counted
from fanout.run.changes import Comparison, reported
from fanout.run.corpus import Corpus, parts_of, require_few_enough, require_some
from fanout.run.estimates import estimate
from fanout.run.job import Job
from fanout.run.reuse import Reuse, earlier_run
from fanout.run.strategies import reads_each_document
from fanout.run.working import Work
from merge import Gap, Reason, Untrusted, Verdict


class Blueprint(Protocol):
    """It `builds_on` the runs that it takes results from."""

    builds_on: list[str]

    def estimate(self, account: Books | None) -> Estimate: ...

    def new_run(self, name: str | None, identity: dict[str, str]) -> NewRun: ...


class TasksBlueprint:
    """The tasks come from the job's plan, its documents, or the goal alone."""

    def __init__(self, job: Job, corpus: Corpus, listing: Listing, journal: Journal) -> None:
        require_some(corpus.items)
        self.tasks: list[TaskState] = []
        self._job = job
        self._corpus = corpus
        self._journal = journal
        self._notes: list[tuple[notes.Kind, str, Any]] = []
        self._ids: set[str] = set()
        self._work = next(stage for stage in job.stages if isinstance(stage, Work))
        for task in job.code.plan or ():
            self._add(task)
        if self.tasks:  # the user's plan is the first round
            self._notes.append(("round", "0", len(self.tasks)))
        elif not corpus.items and reads_each_document(job.settings):
            self._add(Task("goal", job.settings.goal))
        settings = job.settings
        self._digest = Comparison(journal, settings, corpus) if settings.changes_since else None
        self._add_files()
        self._reuse = self._reusing(
            earlier_run(journal, settings.reuse, settings.pipeline) if settings.reuse else None
        )
        self._since = self._reusing(self._digest.earlier if self._digest else None)
        self.builds_on = [each.earlier["name"] for each in (self._reuse, self._since) if each]
        self._answer = self._reuse.answer() if self._reuse else None
        self.answered = self._answer is not None and not self._work.todo(self.tasks)
        if self._reuse is not None:
            self._notes.append(("reused", "", self._reuse.earlier["name"]))
        if self._digest is not None:
            self._notes += self._digest.notes()
            wanted = reported(self._digest.changes, self.tasks)
            for state in self.tasks:
                if state.verdict == TRUSTED and state.id not in wanted:
                    state.trust(0, 0)  # it is kept for the next digest, and is not merged
        self.warnings = list(dict.fromkeys(self._warnings(listing)))

    def estimate(self, account: Books | None) -> Estimate:
        job = replace(self._job, stages=self._job.stages[:-1]) if self.answered else self._job
        recalled = self._digest.sizes() if self._digest else ()
        return estimate(job, self.tasks, self.warnings, account, recalled=recalled)

    def new_run(self, name: str | None, identity: dict[str, str]) -> NewRun:
        job, noted = self._job, [*self._notes, *(("warning", each, None) for each in self.warnings)]
        return NewRun(
            *(name, job.settings, job.pace, job.budget, identity),
            *(self._corpus.documents, self.tasks, self._verdicts(), noted),
            answer=self._answer,
        )

    def _reusing(self, earlier: SqlRow | None) -> Reuse | None:
        if earlier is None:
            return None
        return Reuse(self._journal, self._job.settings, self._job.pace, earlier, self.tasks)

    def _add(self, task: Task, source: str | None = None, part: Part | None = None) -> TaskState:
        state = TaskState(len(self.tasks), task, source, part)
        self.tasks.append(state)
        self._ids.add(task.id)
        require_few_enough(len(self.tasks))
        return state

    def _add_file(self, name: str, source: str, part: Part | None = None) -> TaskState:
        while name in self._ids:  # a file may be named like a task, or like another's part
            name += "'"
        return self._add(Task(name, f"Read {name}"), source, part)

    def _add_files(self) -> None:
        documents, each = self._corpus.documents, reads_each_document(self._job.settings)
        if documents and not each:
            why = "workers searched them; nobody was set to read each whole"
            self._notes.append(
                ("not_checked", f"all of {counted(len(documents), 'document')}", why)
            )
        chosen, room = self._sample(documents), self._work.briefing.part_room
        readers: dict[tuple[str, int, int], str] = {}
        for item in self._corpus.items:
            if isinstance(item, Gap):
                self._add_file(item.what, item.what).end(Reason.UNREADABLE, item.why)
            elif self._digest is not None and item.name in self._digest.unread:
                continue
            elif chosen is not None and item.name not in chosen:
                self._notes.append(("not_checked", item.name, "not in the sample"))
            else:
                self._notes += [
                    ("cannot_cover", f"{item.name}: {g.what}", g.why) for g in item.gaps
                ]
                for part in parts_of(item, self._journal, room) if each else ():
                    of = f" ({part.which})" if part.which else ""
                    state = self._add_file(item.name + of, item.name, part)
                    if (reader := readers.setdefault(part.text, state.id)) != state.id:
                        state.same_as = reader

    def _sample(self, documents: list[Document]) -> set[str] | None:
        settings = self._job.settings
        if settings.sample is None or settings.sample >= len(documents):
            return None
        chosen = random.Random(settings.seed).sample(documents, settings.sample)
        scale = _size(documents) / _size(chosen)
        sample = {"documents": len(chosen), "of": len(documents), "scale": scale}
        self._notes.append(("sample", "", sample))
        return {document.name for document in chosen}

    def _verdicts(self) -> Iterator[tuple[TaskState, Verdict, str | None]]:
        for state in self.tasks:
            if state.verdict == Reason.UNREADABLE:
                yield state, Untrusted(state.id, Reason.UNREADABLE, state.note or ""), None
        for reuse in filter(None, (self._reuse, self._since)):
            yield from reuse.verdicts()

    def _warnings(self, listing: Listing) -> Iterator[str]:
        job = self._job
        yield from warnings_of(job, listing, self._work.briefing.terms)
        if self._reuse is not None:
            yield from self._reuse.why_not(self._corpus)
            if self.answered:
                name = self._reuse.earlier["name"]
                yield f"nothing has changed since run {name}, so its answer is taken over"
        elif job.settings.reuse:
            yield f"nothing is reused: pipeline {job.settings.pipeline} has no answered run yet"
        if self._digest is not None:
            yield from self._digest.warnings


def warnings_of(job: Job, listing: Listing, reader: Terms | None) -> Iterator[str]:
    """`reader` is the model that reads for the goal."""
    if reader and reader.endpoint.builtin and not (job.code.worker or job.code.policy):
        yield (
            "the built-in extractive model is not a language model: it picks sentences that "
            f"match the goal; name a model with {option('model')} for a written answer"
        )
    for terms in job.models:
        yield from terms.endpoint.warnings
    if listing.skipped:
        yield f"skipped {counted(listing.skipped, 'hidden or lock file')}"
    if listing.filtered:
        yield f"skipped {counted(listing.filtered, 'file')} by the include and exclude patterns"


def _size(documents: list[Document]) -> int:
    """A document costs its text, a prompt and a reply."""
    return sum(500 + count for count in {each.hash: each.tokens for each in documents}.values())
