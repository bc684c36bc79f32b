"""Taking over an earlier run's trusted results, wherever the same thing would be asked again."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fanout.journal import Journal, Row, calls, tasks, texts
from fanout.records.documents import Document
from fanout.records.settings import Settings
from fanout.records.tasks import TRUSTED, TaskState
from fanout.records.text import counted
from fanout.run.corpus import Corpus
from fanout.run.job import Job, Marks, differences
from fanout.run.scheduler import measure
from fanout.workers.fields import Fields
from merge import Result, Trusted, says_nothing

_IN_WORDS = {"goal": "goal", "model": "model"} | dict.fromkeys(
    ("prompts", "quotes", "fields"), "prompt"
)


class Reuse:
    """Marks what can be reused as trusted. Its `warnings` say why anything else cannot be."""

    def __init__(
        self, journal: Journal, job: Job, corpus: Corpus, states: Sequence[TaskState]
    ) -> None:
        settings = job.settings
        assert settings.reuse is not None
        self._journal = journal
        self._marks = Marks.of(settings).of_workers
        self._model: str = settings.model["name"]
        self._fields = None if settings.fields is None else Fields(settings.fields)
        self._taken: list[tuple[TaskState, Row, TaskState]] = []
        self._erased = self._by_another = 0
        self._wanted = {each.part.text: each for each in states if each.part and not each.same_as}
        earlier = journal.run(settings.reuse)
        for run in self._chain(earlier):
            self._take(run)
        self.warnings = list(self._why_not(earlier, corpus))

    def verdicts(self) -> Iterator[tuple[TaskState, Trusted, str]]:
        """Loaded one at a time, since all of them may not fit in memory."""
        for state, run, old in self._taken:
            yield state, _adopted(state, old, self._result(run, old)), run["name"]

    def _chain(self, run: Row) -> Iterator[Row]:
        """A run, then those that it stands for, as long as they asked the same.

        A whole run has its own copy of all that it could reuse, so only a sample leads further.
        """
        while self._wanted and not self._differs(run):
            yield run
            settings = _settings(run)
            before = settings.sample and settings.reuse and self._journal.find(settings.reuse)
            if not before or before["id"] >= run["id"]:  # deleted, and its name perhaps taken
                return
            run = before

    def _differs(self, run: Row) -> list[str]:
        """A run that went on with another model still has results by the one that it began with."""
        was = Marks.of(_settings(run)).of_workers
        if json.loads(run["job"])["model"] == self._marks["model"]:
            was["model"] = self._marks["model"]
        return list(dict.fromkeys(_IN_WORDS.get(n, "code") for n in differences(was, self._marks)))

    def _take(self, run: Row) -> None:
        # Format 1 took some replies that said more for "nothing relevant".
        may_have_erased = _settings(run).own_prompts is None
        for old in tasks.states_of(self._journal, run["id"]):
            done = old.verdict == TRUSTED and old.same_as is None
            if not (done and old.part and old.part.text in self._wanted):
                continue
            if old.model != self._model:
                self._by_another += 1
            elif may_have_erased and not old.tokens and not self._said_nothing(run, old):
                self._erased += 1
            else:
                state = self._wanted.pop(old.part.text)
                state.trust(*measure(_adopted(state, old, self._result(run, old))))
                state.model = old.model
                self._taken.append((state, run, old))

    def _said_nothing(self, run: Row, old: TaskState) -> bool:
        """Whether the reply itself is still there, and really says nothing else."""
        reply = calls.last_reply(self._journal, run["id"], old.id, old.attempt)
        if reply is None or self._fields is None:
            return reply is not None and says_nothing(reply)
        try:
            filled = self._fields.read(reply)
        except ValueError:
            return False
        return not (
            filled.row or filled.strays or (filled.text.strip() and not says_nothing(filled.text))
        )

    def _result(self, run: Row, old: TaskState) -> Result:
        trusted = tasks.trusted(self._journal, run["id"], old.position)
        assert trusted is not None
        return trusted.result

    def _read_otherwise(self, earlier: Row, corpus: Corpus) -> int:
        """How many texts have changed although their files have not."""
        if not self._wanted:
            return 0
        old = list(texts.documents_of(self._journal, earlier["id"]))
        hashes, contents = {each.hash for each in old}, {each.content for each in old}
        same_bytes = {each.name for each in corpus.documents if each.content in contents}
        if "" in contents:
            then = corpus.as_in_format_1(self._journal)
            same_bytes |= {e.name for e in then if isinstance(e, Document) and e.hash in hashes}
        return sum(e.name in same_bytes and e.hash not in hashes for e in corpus.documents)

    def _why_not(self, earlier: Row, corpus: Corpus) -> Iterator[str]:
        name = earlier["name"]
        if differs := self._differs(earlier):
            yield f"nothing is reused: run {name} had another {' and '.join(differs)}"
        elif changed := self._read_otherwise(earlier, corpus):
            yield (
                f"reading {counted(changed, 'unchanged file')} again: a newer or another reader "
                f"makes other text of the same bytes than run {name} had"
            )
        if self._by_another:
            results = counted(self._by_another, "result")
            yield f"not reusing {results} of run {name} that another model wrote"
        if self._erased:
            yield (
                f"reading {counted(self._erased, 'text')} again: the release that made run {name} "
                'may have erased a reply that said more as "nothing relevant"'
            )


def _adopted(state: TaskState, old: TaskState, result: Result) -> Trusted:
    """The old result, under this run's name for the file and this run's finding ids."""
    findings = tuple(
        replace(
            finding,
            id=f"{state.finding_prefix}.{number}",
            quotes=tuple(
                replace(quote, source=str(state.source)) if quote.source == old.source else quote
                for quote in finding.quotes
            ),
        )
        for number, finding in enumerate(result.findings, 1)
    )
    return Trusted(state.id, replace(result, findings=findings))


def _settings(run: Row) -> Settings:
    return Settings.model_validate_json(run["settings"])
