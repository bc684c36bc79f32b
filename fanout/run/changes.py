"""Digests: what is new, changed or gone since an earlier run, and the answer about only that.

All that a digest needs of that run is noted in its own, so the earlier one can be deleted.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from fanout.journal import Journal, RunLog, SqlRow, notes, tasks, texts
from fanout.journal.runs import answer_of, settings_of
from fanout.records.answers import Changes, FinalAnswer
from fanout.records.documents import Document
from fanout.records.errors import InputError
from fanout.records.fences import fence
from fanout.records.settings import Settings
from fanout.records.spelling import option
from fanout.records.tasks import TRUSTED, TaskState
from fanout.records.text import counted, line
from fanout.run.basis import Basis, Stored, Topic, recalled
from fanout.run.corpus import Corpus
from fanout.run.reuse import asked_otherwise, earlier_run, same_bytes
from fanout.run.stage import size_of
from fanout.workers import Prompts
from fanout.workers.prompts import joined
from merge import Gap, Piece, Reason, Result, Trusted
from merge.citations import defuse

_NAMED = 100  # files of each kind that the answer names; the report has them all


class Comparison:
    """A job's files beside those of the `earlier` run. With no such run, all of them are new."""

    def __init__(self, journal: Journal, settings: Settings, corpus: Corpus) -> None:
        assert settings.changes_since is not None
        self._journal = journal
        self.earlier = earlier = earlier_run(journal, settings.changes_since, settings.pipeline)
        self.warnings: list[str] = []
        self.unread: set[str] = set()
        self._before: dict[str, str] = {}
        self._previous: Sequence[str] = ()
        if earlier is None:
            self.changes = Changes(None, new=tuple(each.name for each in corpus.documents))
            return
        if follows := settings_of(earlier).follows:
            raise InputError(
                f"run {earlier['name']} read no documents; "
                f"give {option('changes_since')} the run that it was asked of, {follows.run}"
            )
        self._parts: dict[str, list[TaskState]] = {}
        self._tasks = {each.id: each for each in tasks.states_of(journal, earlier["id"])}
        for state in self._tasks.values():
            self._parts.setdefault(state.source or "", []).append(state)
        self._compare(earlier, settings, corpus)

    def notes(self) -> Iterator[tuple[notes.Kind, str, Any]]:
        yield "changes", "", asdict(self.changes)
        yield "changes", "previous", self._previous
        yield "changes", "sizes", self.sizes()
        yield from (("before", name, text) for name, text in self._before.items())
        yield from (("unread", name, None) for name in sorted(self.unread))

    def sizes(self) -> list[tuple[int, int]]:
        """Of the old findings that the merge will read, beside the results."""
        shown = (
            name for name in (*self.changes.changed, *self.changes.gone) if self._before.get(name)
        )
        return [size_of(Piece(name, self._before[name])) for name in shown]

    def _compare(self, earlier: SqlRow, settings: Settings, corpus: Corpus) -> None:
        journal, run = self._journal, earlier["id"]
        was = {each.name: each for each in texts.documents_of(journal, run)}
        now = {each.name: each for each in corpus.documents}
        carried, unread = notes.get(journal, run, "before"), notes.get(journal, run, "unread")
        read = {name for name in was if self._was_read(name)}
        # A file that the earlier run failed on was never reported, so it is still owed.
        known = {name: was[name] for name in was if name in read or name in unread}
        same = {name for name in same_bytes(journal, known.values(), corpus) if name in known}
        same = {name for name in same if known[name].content in ("", now[name].content)}
        same |= {name for name in now.keys() & known.keys() if now[name].hash == known[name].hash}
        renamed = dict(_moves(known, now, same))
        unreadable = tuple(each.what for each in corpus.items if isinstance(each, Gap))
        absent = [name for name in was if name not in now and name not in renamed]
        fresh = [name for name in now if name not in same and name not in renamed.values()]
        seen = (known.keys() | carried.keys()) - renamed.keys() - set(_changes(journal, run).gone)
        self.changes = Changes(
            earlier["name"],
            new=tuple(name for name in fresh if name not in seen),
            changed=tuple(name for name in fresh if name in seen),
            gone=tuple(name for name in absent if not name.startswith(unreadable)),
            renamed=tuple(renamed.items()),
        )
        differs, held = asked_otherwise(earlier, settings), {was[name].hash for name in read}
        unchanged = {name: name for name in same} | {new: old for old, new in renamed.items()}
        self.unread = {name for name in unchanged if differs or now[name].hash not in held}
        wanted = {name: name for name in (*self.changes.changed, *absent)}
        for name, old in (wanted | {name: unchanged[name] for name in self.unread}).items():
            if old in read or old in carried:
                self._before[name] = self._findings(run, old) if old in read else carried[old]
        if differs:
            self.warnings.append(
                f"run {earlier['name']} had another {' and '.join(differs)}, and the "
                f"{counted(len(self.unread), 'unchanged file')} were not read again"
            )
        answer = answer_of(earlier)
        self._previous = notes.get(journal, run, "changes").get("previous", ())
        if answer and answer.merged and not (answer.lacking and self._previous):
            self._previous = (earlier["goal"], answer.uncited)

    def _was_read(self, name: str) -> bool:
        return {each.verdict for each in self._parts.get(name, ())} == {TRUSTED}

    def _findings(self, run: int, name: str) -> str:
        """Without their ids, since an answer can cite only what its own run holds."""
        lines = []
        for state in self._parts[name]:
            position = self._tasks[state.same_as or state.id].position
            trusted = tasks.trusted(self._journal, run, position)
            if trusted is not None and not trusted.result.nothing:
                lines.append(Piece.of(trusted).text)
        return defuse(re.sub(r" \[f[0-9]+\.[0-9]+\]$", "", "\n".join(lines), flags=re.MULTILINE))


class Digest(Basis):
    """The results of new and changed files, and what changed and gone ones said before.

    The latter have negative positions, and are only for a writer that `compares`.
    """

    def __init__(
        self, log: RunLog, settings: Settings, states: Mapping[str, TaskState], *, compares: bool
    ) -> None:
        super().__init__(log, settings)
        self._changes = changes = _changes(log.journal, log.run)
        news = [states[id] for id in reported(changes, states.values())]
        self._positions = {each.position for each in news}
        self._owed = any(each.verdict != TRUSTED for each in news)
        self._unreadable = sum(each.verdict == Reason.UNREADABLE for each in states.values())
        before = log.notes("before") if compares else {}
        read = {each.source for each in states.values() if each.verdict == TRUSTED}
        changed = [name for name in changes.changed if name in read]
        self._before = [
            Trusted(f"{name}, before it {what}", Result(_checked(before[name], log, name)))
            for what, names in (("changed", changed), ("was removed", changes.gone))
            for name in names
            if before.get(name)
        ]

    @property
    def answerable(self) -> bool:
        """What is gone or unchanged needs no result, but a night on which all failed has none."""
        return self.trusted > 0 or not self._owed

    def stored(self) -> list[Stored]:
        """A file's old findings stand beside its new ones, so that one call sees both."""
        own = [each for each in super().stored() if each.position in self._positions]
        if not self._before:
            return own
        old = [Stored(~n, *size_of(Piece.of(each))) for n, each in enumerate(self._before)]
        return sorted([*old, *own], key=lambda each: self.piece(each).name)

    def result(self, position: int) -> Trusted | None:
        if position < 0:
            return self._before[~position] if ~position < len(self._before) else None
        return super().result(position) if position in self._positions else None

    def topic(self, prompts: Prompts, room: int) -> Topic:
        topic = super().topic(prompts, room)
        if self._changes.since is None:
            return topic
        previous = self._log.notes("changes").get("previous")
        earlier, warnings = recalled([previous] if previous else [], room * 3 // 4)
        listed = "\n".join(self._lists()).encode()[: room // 2].decode(errors="ignore")
        facts = fence("exact_facts", defuse(f"{self._summary()}\n{listed}"), "changes")
        topic = topic.told(joined(earlier or None, facts), prompts.changes)
        return replace(topic, warnings=warnings)

    def nothing(self) -> str:
        if self._owed:
            return "Nothing relevant was found in what could be checked."
        some = self._changes.new or self._changes.changed
        return "Nothing relevant was found in what is new or changed." if some else ""

    def framed(self, answer: FinalAnswer) -> FinalAnswer:
        lists = "\n".join(self._lists()) if self._changes.since else ""
        text = "\n\n".join(filter(None, [self._summary(), answer.text, lists]))
        return answer if answer.value is not None else replace(answer, text=text)

    def _summary(self) -> str:
        changes = self._changes
        if changes.since is None:
            return f"There is no earlier run, so all is new: {counted(len(changes.new), 'file')}."
        kinds = [f"{len(names):,} {kind}" for kind, names in self._kinds() if names]
        kinds += [f"{self._unreadable:,} that could not be read"] * bool(self._unreadable)
        if not kinds:
            return f"Nothing has changed since run {changes.since}."
        return f"Files since run {changes.since}: {', '.join(kinds)}."

    def _lists(self) -> Iterator[str]:
        for kind, names in self._kinds():
            more = f", and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)
            if names:
                yield f"- {kind.capitalize()}: {', '.join(names[:_NAMED])}{more}"

    def _kinds(self) -> Iterator[tuple[str, list[str]]]:
        changes = self._changes
        for kind in ("new", "changed", "gone"):
            yield kind, list(map(_literal, getattr(changes, kind)))
        yield "renamed", [f"{_literal(old)} to {_literal(new)}" for old, new in changes.renamed]


def reported(changes: Changes, states: Iterable[TaskState]) -> set[str]:
    """The tasks whose results a digest is about. A copy's result is that of its original."""
    names = {*changes.new, *changes.changed}
    return {each.same_as or each.id for each in states if each.source in names}


def _checked(findings: str, log: RunLog, name: str) -> str:
    """Two readings of a file differ even where it does not, so code says which quotes are gone."""
    if (document := texts.document(log.journal, log.run, name)) is None:
        return findings
    now = " ".join(texts.get_text(log.journal, document.hash, 0, document.length).split())
    now = defuse(now)

    def told(quote: re.Match[str]) -> str:
        return f"{quote[0]} ({'still' if quote[1] in now else 'no longer'} in the file)"

    return re.sub("^  > (.*)", told, findings, flags=re.MULTILINE)


def _changes(journal: Journal, run: int) -> Changes:
    return notes.changes(journal, run) or Changes(None)


def _moves(
    known: Mapping[str, Document], now: Mapping[str, Document], same: set[str]
) -> Iterator[tuple[str, str]]:
    """The old and new name of each text that has left one and turned up under the other."""
    left: dict[str, list[str]] = {}
    for name in reversed([name for name in known if name not in same]):
        left.setdefault(known[name].hash, []).append(name)
    for name, document in now.items():
        if name not in same and left.get(document.hash):
            yield left[document.hash].pop(), name


def _literal(name: str) -> str:
    """As a code span, so that no file's name is read as Markdown or as a citation."""
    ticks = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
    space = " " * (len(ticks) > 1)
    return f"{ticks}{space}{line(name)}{space}{ticks}"
