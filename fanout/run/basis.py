"""What an answer is written from: a run's trusted results, and what was left out of them."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fanout.journal import RunLog, SqlRow, tasks
from fanout.journal.table import table_of
from fanout.records import tokens
from fanout.records.answers import FinalAnswer
from fanout.records.fences import fence
from fanout.records.settings import Settings
from fanout.records.tasks import TRUSTED
from fanout.records.text import counted
from fanout.rows.counts import Counts, in_words
from fanout.run.stage import size_of
from fanout.workers import Prompts
from fanout.workers.briefing import fitted
from fanout.workers.prompts import joined
from fanout.workers.questions import unmarked
from merge import Gap, Piece, Result, Trusted
from merge.citations import defuse


class Stored(NamedTuple):
    """A result stays in the journal until its call, so memory does not follow the corpus.

    With `only`, just those of its `points` are meant.
    """

    position: int
    tokens: int
    bytes: int
    only: tuple[int, ...] | None = None


@dataclass(frozen=True, slots=True)
class Topic:
    """What one tree of calls is about. `background` follows the goal in each of them.

    `inner` and `top` are further instructions, for the calls that condense and the one that writes.
    Where the results `may_lack` an answer, a reply that says so needs no citation. Nor does one
    that gives a figure of the `counts`.
    """

    goal: str
    background: str = ""
    inner: tuple[str, ...] = ()
    top: tuple[str, ...] = ()
    may_lack: bool = False
    warnings: tuple[str, ...] = ()
    counts: str = ""

    def told(self, background: str, instruction: str) -> Topic:
        """With more for every call to know."""
        background = joined(self.background or None, background or None)
        inner, top = (*self.inner, instruction), (*self.top, instruction)
        return replace(self, background=background, inner=inner, top=top)


class Basis:
    """Made once every task has its verdict in the journal. A finding's id names its `position`."""

    def __init__(self, log: RunLog, settings: Settings) -> None:
        self._log = log
        self._settings = settings
        self._shows_fields = shows_fields(settings)
        self.trusted = tasks.count_trusted(log.journal, log.run)

    @property
    def answerable(self) -> bool:
        return self.trusted > 0

    def stored(self) -> list[Stored]:
        """The results that have something to say."""
        stored = [Stored(*each) for each in tasks.to_merge(self._log.journal, self._log.run)]
        if self._shows_fields:
            return [Stored(each.position, *size_of(self.piece(each))) for each in stored]
        return stored

    def result(self, position: int) -> Trusted | None:
        return tasks.trusted(self._log.journal, self._log.run, position)

    def points(self, position: int) -> tuple[str, list[str]]:
        """A result's name, and its parts that can go to different sections."""
        trusted = self.result(position)
        assert trusted is not None
        return trusted.task, points(trusted.result)

    def results(self) -> Iterator[Trusted]:
        return filter(None, (self.result(position) for position, *_ in self._verdicts()))

    def piece(self, stored: Stored) -> Piece:
        trusted = self.result(stored.position)
        assert trusted is not None
        cells = trusted.result.value if self._shows_fields else None
        if stored.only is not None:
            trusted = Trusted(trusted.task, _selected(trusted.result, stored.only))
        piece = Piece.of(trusted)
        text = unmarked(piece.text) if len(self._settings.read_for) > 1 else piece.text
        filled = f"Its fields: {defuse(json.dumps(cells, ensure_ascii=False))}\n" if cells else ""
        return Piece(piece.name, filled + text)

    @functools.cached_property
    def left_out(self) -> list[Gap]:
        """Tasks by their reason alone, since a note can hold an untrusted worker's words."""
        gaps = [Gap(id, str(verdict)) for _, id, verdict in self._verdicts() if verdict != TRUSTED]
        for kind in ("cannot_cover", "not_checked"):
            gaps += [Gap(what, why) for what, why in self._log.notes(kind).items() if why]
        return gaps + list(tasks.gaps_of_trusted(self._log.journal, self._log.run))

    def left_out_text(self, limit: int) -> str:
        """Grouped by reason, in at most `limit` bytes."""
        groups: dict[str, list[str]] = {}
        for gap in self.left_out:
            groups.setdefault(gap.why, []).append(gap.what)
        each = limit // max(len(groups), 1)
        lines = [
            f"{len(names):,} left out ({why}): {', '.join(names[:50])}".encode()[: max(each, 60)]
            for why, names in groups.items()
        ]
        return b"\n".join(lines)[:limit].decode(errors="ignore")

    def topic(self, prompts: Prompts, room: int) -> Topic:
        """Its background takes at most `room` tokens."""
        settings, topic = self._settings, Topic(self._settings.asked)
        follows = settings.follows if settings.asks_anew else None
        if facts := self.facts(room // 2 if follows or settings.changes_since else room):
            topic = topic.told(fence("exact_facts", defuse(facts), "counts"), prompts.rows)
        if follows is None:
            return topic
        earlier, warnings = recalled(follows.said, room - tokens.estimate(facts))
        topic = topic.told(earlier, prompts.follow_up)
        return replace(
            topic, top=(*topic.top, prompts.not_enough), may_lack=True, warnings=warnings
        )

    def facts(self, room: int) -> str:
        """What code has counted, in about this many tokens."""
        if not self._shows_fields:
            return ""
        journal = self._log.journal
        return briefly(table_of(journal, journal.run(self._log.name)).counts(), room)

    def nothing(self) -> str:
        """The answer when no result has anything to say."""
        return f"Nothing relevant was found in what was checked ({counted(self.trusted, 'task')})."

    def framed(self, answer: FinalAnswer) -> FinalAnswer:
        """With what code has to say around a model's words."""
        return answer

    def _verdicts(self) -> Iterator[SqlRow]:
        return tasks.verdicts(self._log.journal, self._log.run)


def shows_fields(settings: Settings) -> bool:
    """A run that began before merges were shown fields has no prompt for them."""
    return settings.fields is not None and bool(settings.prompts.get("rows"))


def briefly(counts: Sequence[Counts], room: int) -> str:
    """As many of the first counts as fit, with as many of their largest groups."""
    text = ""
    for tables, most in itertools.product(range(len(counts), 0, -1), (100, 30, 10)):
        # Columns are padded for people, and a model would pay for that.
        lines = in_words(counts[:tables], most).split("\n")
        text = "\n".join(" ".join(each.split()) for each in lines if each.strip("|-: "))
        if tokens.estimate(text) <= room:
            break
    return text


def recalled(said: Sequence[Sequence[str]], room: int) -> tuple[str, tuple[str, ...]]:
    """Earlier questions with their answers, in at most `room` tokens, and what had to be cut."""
    pieces = [Piece(question, defuse(f"Q: {question}\nA: {answer}")) for question, answer in said]
    shown, gaps = fitted(pieces, max(room - 20 * len(pieces), 0), "")
    cut = f"the model was shown only the start of {counted(len(gaps), 'earlier answer')}"
    return joined(*(fence("earlier_answer", each.text) for each in shown)), (cut,) * bool(gaps)


def points(result: Result) -> list[str]:
    """Its findings, then its caveats. A result in prose is one point."""
    if _is_prose(result):
        return [result.text or str(result.value)]
    return [*(each.claim for each in result.findings), *map(str, result.caveats)]


def _selected(result: Result, only: tuple[int, ...]) -> Result:
    if _is_prose(result):
        return result
    count = len(result.findings)
    findings = tuple(result.findings[index] for index in only if index < count)
    caveats = tuple(result.caveats[index - count] for index in only if index >= count)
    return replace(result, text="\n".join(map(str, caveats)), findings=findings, caveats=caveats)


def _is_prose(result: Result) -> bool:
    only_caveats = bool(result.caveats) and result.text == "\n".join(map(str, result.caveats))
    return not (result.findings or only_caveats)
