"""Taking over an earlier run's trusted results, wherever the same thing would be asked again."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from fanout.journal import Journal, SqlRow, batches, calls, notes, tasks, texts
from fanout.journal.runs import answer_of, settings_of
from fanout.records.answers import FinalAnswer
from fanout.records.documents import Document
from fanout.records.settings import Pace, Settings
from fanout.records.tasks import TRUSTED, TaskState
from fanout.records.text import counted
from fanout.run.corpus import Corpus
from fanout.run.job import Marks, differences
from fanout.run.stage import measure
from fanout.workers.fields import Fields
from merge import Result, Trusted, says_nothing

_LAST = "last"
_IN_WORDS = {"goal": "goal", "also": "goal", "model": "model"} | dict.fromkeys(
    ("prompts", "quotes", "fields"), "prompt"
)


class Reuse:
    """Marks what can be reused of the `earlier` run as trusted."""

    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        pace: Pace,
        earlier: SqlRow,
        states: Sequence[TaskState],
    ) -> None:
        self.earlier = earlier
        self._journal = journal
        self._settings = settings
        self._states = states
        models = (settings.model, pace.fallback_model, pace.escalation_model)
        self._models = {each["name"] for each in models if each}
        self._fields = None if settings.fields is None else Fields(settings.fields)
        self._taken: list[tuple[TaskState, SqlRow, TaskState]] = []
        self._erased = self._by_another = 0
        self._wanted = {e.part.text: e for e in states if e.part and not (e.same_as or e.verdict)}
        for run in self._chain(earlier):
            self._take(run)

    def answer(self) -> FinalAnswer | None:
        """The earlier run's, if it would be written again from the same results in the same way.

        It covers only what is trusted so far, so a task that succeeds this time outdates it.
        """
        earlier, settings = self.earlier, self._settings
        answer = answer_of(earlier)
        was, now = (Marks.of(each).of_answer for each in (settings_of(earlier), settings))
        own_merge = "the merge function" in settings.code  # whose body may have changed
        if not (answer and answer.merged) or was != now or own_merge or settings.changes_since:
            return None
        old = list(tasks.states_of(self._journal, earlier["id"]))
        places = [
            [(e.id, e.same_as, e.part and e.part.text) for e in s] for s in (old, self._states)
        ]
        taken = {state.id for state, run, _ in self._taken if run["id"] == earlier["id"]}
        trusted = [each.same_as or each.id for each in old if each.verdict == TRUSTED]
        same = places[0] == places[1] and set(trusted) == taken and len(trusted) == answer.results
        return answer if same and len(taken) == len(self._taken) else None

    def verdicts(self) -> Iterator[tuple[TaskState, Trusted, str]]:
        """Loaded one at a time, since all of them may not fit in memory."""
        for state, run, old in self._taken:
            yield state, _adopted(state, old, self._result(run, old)), run["name"]

    def _chain(self, run: SqlRow) -> Iterator[SqlRow]:
        """A run, then those that it stands for, as long as they asked the same.

        A whole run has its own copy of all that it could reuse, so only a sample leads further.
        """
        while self._wanted and not asked_otherwise(run, self._settings):
            yield run
            settings = settings_of(run)
            name = notes.get(self._journal, run["id"], "reused").get("", settings.reuse)
            before = settings.sample and name and self._journal.find(name)
            if not before or before["id"] >= run["id"]:  # deleted, and its name perhaps taken
                return
            run = before

    def _take(self, run: SqlRow) -> None:
        # Format 1 took some replies that said more for "nothing relevant".
        may_have_erased = settings_of(run).own_prompts is None
        for old in tasks.states_of(self._journal, run["id"]):
            done = old.verdict == TRUSTED and old.same_as is None
            if not (done and old.part and old.part.text in self._wanted):
                continue
            if old.model not in self._models:
                self._by_another += 1
            elif may_have_erased and not old.tokens and not self._said_nothing(run, old):
                self._erased += 1
            else:
                state = self._wanted.pop(old.part.text)
                state.trust(*measure(_adopted(state, old, self._result(run, old))))
                state.model = old.model
                self._taken.append((state, run, old))

    def _said_nothing(self, run: SqlRow, old: TaskState) -> bool:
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

    def _result(self, run: SqlRow, old: TaskState) -> Result:
        trusted = tasks.trusted(self._journal, run["id"], old.position)
        assert trusted is not None
        return trusted.result

    def _read_otherwise(self, earlier: SqlRow, corpus: Corpus) -> int:
        """How many texts have changed although their files have not."""
        if not self._wanted:
            return 0
        old = list(texts.documents_of(self._journal, earlier["id"]))
        hashes, same = {each.hash for each in old}, same_bytes(self._journal, old, corpus)
        return sum(e.name in same and e.hash not in hashes for e in corpus.documents)

    def why_not(self, corpus: Corpus) -> Iterator[str]:
        """Why anything else cannot be reused."""
        earlier, name = self.earlier, self.earlier["name"]
        if follows := settings_of(earlier).follows:
            yield f"nothing is reused: run {name} read no documents, and was asked of {follows.run}"
        elif differs := asked_otherwise(earlier, self._settings):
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


def earlier_run(journal: Journal, name: str, pipeline: str) -> SqlRow | None:
    """`last` is the pipeline's latest run that read and answered, unless a run has that name."""
    if name != _LAST or journal.find(name):
        return journal.run(name)
    return journal.row(
        "SELECT * FROM runs WHERE pipeline = ? AND status IN ('complete', 'partial')"
        " AND error IS NULL AND json_extract(answer, '$.merged')"
        " AND json_extract(settings, '$.follows') IS NULL ORDER BY id DESC LIMIT 1",
        pipeline,
    )


def uncollected(journal: Journal, settings: Settings) -> str | None:
    """A run with a batch out, which would be the job's `last` if it had been collected."""
    if _LAST not in (settings.reuse, settings.changes_since) or journal.find(_LAST):
        return None
    last = earlier_run(journal, _LAST, settings.pipeline)
    later = journal.rows(
        "SELECT id, name FROM runs WHERE pipeline = ? AND id > ?"
        " AND json_extract(settings, '$.follows') IS NULL ORDER BY id",
        *(settings.pipeline, last["id"] if last else 0),
    )
    return next((name for id, name in list(later) if batches.still_open(journal, id)), None)


def asked_otherwise(run: SqlRow, settings: Settings) -> list[str]:
    """What was not the same for that run's workers, in words.

    A run that went on with another model still has results by the one that it began with.
    """
    then, now = settings_of(run), Marks.of(settings).of_workers
    if then.follows:
        return ["goal"]
    was = Marks.of(then).of_workers
    if json.loads(run["job"])["model"] == now["model"]:
        was["model"] = now["model"]
    return list(dict.fromkeys(_IN_WORDS.get(name, "code") for name in differences(was, now)))


def same_bytes(journal: Journal, old: Collection[Document], corpus: Corpus) -> set[str]:
    """The documents that come from the same bytes as an old one, whatever their text is now."""
    hashes, contents = {each.hash for each in old}, {each.content for each in old}
    same = {each.name for each in corpus.documents if each.content in contents}
    if "" in contents:
        then = corpus.as_in_format_1(journal)
        same |= {each.name for each in then if isinstance(each, Document) and each.hash in hashes}
    return same
