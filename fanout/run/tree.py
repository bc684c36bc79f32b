"""Merging trusted results through a tree of calls that each fit the model's context."""

from __future__ import annotations

import itertools
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import trio

from budgets import Share
from fanout.documents import split
from fanout.host import ungrouped
from fanout.records.answers import FinalAnswer
from fanout.records.errors import ContextFull, Excluded, FanoutError
from fanout.records.fences import fence
from fanout.records.settings import Role
from fanout.records.text import digest
from fanout.run.answers import Answers
from fanout.run.basis import Stored, Topic
from fanout.run.merge_budget import Layout
from fanout.run.stage import Results, fenced, size_of
from fanout.workers.json_text import beside, json_in
from fanout.workers.prompts import fill, joined
from fanout.workers.review import call_as_text
from fanout.workers.values import as_data, read_typed, schema_of
from merge import Piece, Reason, Removal, finding_ids, group, says_nothing
from merge.citations import Edit, tidy
from merge.phrases import is_refusal

if TYPE_CHECKING:
    from fanout.run.merging import Merge
    from fanout.run.run import Run

T = TypeVar("T")
U = TypeVar("U")

_LEAST_ROOM = 100
_LEAST_PAID_ROOM = 1000  # below it, more calls cost more than their smaller holds save
_WIDEST = 8  # calls at once; each is a full context, in memory and against the provider's limit
_MERGED = "merged"
_NO_ANSWER = "The findings do not answer this."
_FIGURE = re.compile(r"[0-9]+(?:[,.][0-9]+)*")
_NOT_ENOUGH = re.compile(r"[*_`]*\bNOT ENOUGH\b[*_`.]*\s*\Z")


@dataclass(frozen=True, slots=True)
class WrittenAnswer:
    """An answer as the model wrote it, and the `data` that it was written from.

    It is `lacking` if it says that the data do not hold all of the answer, or cites none of them.
    """

    text: str
    data: str
    lacking: bool = False


_Input = Stored | Piece


class Tree:
    """The calls that write one text on a `topic`: the whole answer, or the section of this `name`.

    `edits`, `removed` and `warnings` gather what happened to their replies.
    """

    def __init__(
        self, run: Run, stage: Merge, answers: Answers, share: Share, topic: Topic, name: str = ""
    ) -> None:
        self.edits: list[Edit] = []
        self.removed: list[Removal] = []
        self.warnings = list(topic.warnings)
        self._topic = topic
        self._what = f"the section {name!r}" if name else "the answer"
        self._key = f":{digest(name, topic.background)[:8]}" if name else ""
        self._run = run
        self._stage = stage
        self._budget = stage.budget
        self._answers = answers
        self._share = share
        self._output_type = run.job.code.output_type
        self._room = stage.budget.layout.room
        self._layouts: dict[str, tuple[int, int] | None] = run.log.notes("layout")
        self._filled: int | None = None

    async def merge(self, level: Sequence[_Input]) -> WrittenAnswer:
        left_out = self._answers.basis.left_out_text(self._budget.left_out)
        left_out = fence("left_out", left_out) + "\n\n" if left_out else ""
        for turn in itertools.count():
            layout = self._layout(turn, level)
            level = [part for each in level for part in self._at_most_half(each, layout.room)]
            sizes, room = [_size(each) for each in level], self._room
            groups = group(sizes, layout.room)
            if len(groups) > 1:
                if self._key:
                    self.warn(f"{self._what} had more than one call can read, so it was condensed")
                level = await self._condense([level[g.start : g.stop] for g in groups], layout)
                if self._room == room and sum(map(_size, level)) >= sum(sizes):
                    raise Excluded(Reason.FAILED, "merging did not make the results any shorter")
                continue
            try:
                return await self.write("".join(fenced(self._load(e)) for e in level) + left_out)
            except Excluded as error:
                self._shrink(layout.room, sum(sizes), error)
        raise AssertionError("unreachable")

    def _layout(self, turn: int, level: Sequence[_Input]) -> Layout:
        """As wide as the money allows. It is kept, so that a resume asks for the same calls."""
        log, full = self._run.log, self._budget.layout
        key = f"{self._answers.trusted}:{turn}{self._key}"
        if key not in self._layouts and "" not in self._layouts:
            sizes = Results.of(size_of(e) if isinstance(e, Piece) else e[1:3] for e in level)
            money = self._run.funds.at_hand(self._share) + self._share.held  # which comes back
            layout = self._budget.affordable(sizes, money) if level else full
            self._layouts[key] = None if layout == full else (layout.room, layout.inner)
            log.note("layout", key, self._layouts[key])
        room, inner = self._layouts.get(key) or (full.room, full.inner)
        if self._layouts.get(key):
            self.warn("money was short, so the results were condensed more than usual to be merged")
        return Layout(min(room, self._room), min(inner, full.inner), full.cap)

    async def write(
        self, data: str, instruction: str | None = None, after: str = ""
    ) -> WrittenAnswer:
        """The call at the top. `after` follows the results in its prompt."""
        prompts, kind = self._run.prompts, self._output_type
        shown = set(finding_ids(data))
        citations = prompts.citations if shown else None
        instructions = [prompts.merge, *self._topic.top, instruction, citations]
        if kind is None:
            text = await self._citing(instructions, data + after, shown, self._what)
            if not self._topic.may_lack:
                return WrittenAnswer(text, data)
            lacking = _lacks(text) or bool(
                shown and not (_cites(text, shown) or self._counts(text))
            )
            said = _NOT_ENOUGH.sub("", text).strip()
            return WrittenAnswer(
                said if said and not says_nothing(said) else _NO_ANSWER, data, lacking
            )

        def valid(reply: str) -> str:
            read_typed(reply, kind)
            return reply

        instructions.append(fill(prompts.typed, schema=schema_of(kind)))
        return WrittenAnswer(await self.ask("merge", instructions, data + after, valid), data)

    def answer(self, draft: WrittenAnswer) -> FinalAnswer:
        kind, shown = self._output_type, set(finding_ids(draft.data))
        if kind is None:
            answer = self._answers.written(draft.text, shown, self.edits)
        else:
            data = as_data(read_typed(draft.text, kind), kind)
            answer = self._answers.typed(data, shown, self.edits)
            if words := beside(draft.text, json_in(draft.text)):
                self.removed.append(Removal(words, "it stands outside the answer's JSON"))
        removed, warnings = (*self.removed, *answer.removed), tuple(dict.fromkeys(self.warnings))
        return replace(answer, removed=removed, warnings=warnings, lacking=draft.lacking)

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)

    async def ask(
        self,
        role: Role,
        instructions: Sequence[str | None],
        data: str,
        read: Callable[[str], T],
        limits: tuple[int, int] | None = None,
    ) -> T:
        """`limits` are the output caps of one call, and of it with its continuations."""
        run, (cap, total) = self._run, limits or (self._budget.layout.cap, None)
        system = joined(*instructions, run.prompts.data)
        prompt = joined(fence("goal", self._topic.goal), self._topic.background or None, data)
        prompt = prompt.rstrip()
        name = digest(system, prompt)
        with run.caller(self._stage, self._budget.terms, role, self._share, name) as caller:
            said = await caller.ask(system, prompt, cap, read, total)
        self.removed += caller.removed
        return said

    async def _citing(
        self,
        instructions: Sequence[str | None],
        data: str,
        shown: set[str],
        what: str,
        limits: tuple[int, int] | None = None,
    ) -> str:
        """A merge in words. One that cites nothing is asked again, then kept with a warning."""
        uncited: list[str] = []

        def read(reply: str) -> str:
            if self._topic.may_lack and _lacks(reply):
                return reply
            if why := "it declines the task" if is_refusal(reply) else call_as_text(reply):
                raise ValueError(why)
            if shown and self._run.prompts.citations and not _cites(reply, shown):
                uncited.append(reply)
                if len(uncited) == 1 and not self._counts(reply):
                    raise ValueError("it cites none of the findings by their ids")
            return reply

        try:
            text = await self.ask("merge", instructions, data, read, limits)
        except Excluded:
            if not uncited:
                raise
            text = uncited[0]
        if text in uncited:
            behind = "only the counts stand" if self._counts(text) else "no quote stands"
            self.warn(f"{what} cites none of its findings, so {behind} behind it")
        return text

    def _counts(self, reply: str) -> bool:
        return not set(_FIGURE.findall(reply)).isdisjoint(_FIGURE.findall(self._topic.counts))

    def _shrink(self, room: int, size: int, error: Excluded) -> None:
        """A call of this `size`, made for this `room`, failed. Raises unless a smaller one may do.

        One that did not fit the context may, and so may one whose hold the money no longer covers.
        """
        starved = error.reason is Reason.OVER_BUDGET and error.output is None
        if not (starved or isinstance(error, ContextFull)):
            raise error
        if error.reason is Reason.TRUNCATED:  # that was paid for, so it is retried only once
            if self._filled not in (None, room):
                raise error
            self._filled = room
        smaller = min(size, room) * 6 // 10
        if smaller < (_LEAST_PAID_ROOM if starved else _LEAST_ROOM):
            raise error
        self._room = min(self._room, smaller)

    async def _condense(self, groups: Sequence[Sequence[_Input]], layout: Layout) -> list[Piece]:
        async def condense(inputs: Sequence[_Input]) -> list[Piece]:
            return await self._inner(list(map(self._load, inputs)), layout)

        outputs = await side_by_side(self._run, groups, condense)
        return [piece for output in outputs for piece in output]

    async def _inner(self, pieces: Sequence[Piece], layout: Layout) -> list[Piece]:
        if len(pieces) == 1:  # it is at most half a call already
            return list(pieces)
        prompts, room, data = self._run.prompts, layout.room, "".join(map(fenced, pieces))
        shown = set(finding_ids(data))
        instructions = [
            fill(prompts.inner_merge, words=min(layout.inner, room // 4) // 2),
            *self._topic.inner,
            prompts.citations if shown else None,
        ]
        # With its continuations it stays under half a call, so that two fit the next.
        limits = (self._budget.inner_cap(layout), room // 2 - _size(Piece(_MERGED, "")))
        try:
            text = await self._citing(instructions, data, shown, "a part of the merge", limits)
        except Excluded as error:
            self._shrink(room, sum(map(_size, pieces)), error)
            return list(pieces)
        if self._answers.cites:
            text, edits = tidy(text, shown)
            self.edits += edits
        return [Piece(_MERGED, text)]

    def _at_most_half(self, each: _Input, room: int) -> Sequence[_Input]:
        if _size(each) <= room // 2:
            return [each]
        piece = self._load(each)
        spans = split(piece.text, max(room // 2 - _size(Piece(piece.name, "")), 20))
        return [Piece(piece.name, piece.text[start:end]) for start, end in spans]

    def _load(self, each: _Input) -> Piece:
        return each if isinstance(each, Piece) else self._answers.basis.piece(each)


async def side_by_side(run: Run, items: Sequence[T], do: Callable[[T], Awaitable[U]]) -> list[U]:
    """After a failure nothing more starts, but calls that are paid for finish."""
    outputs: dict[int, U] = {}
    failures: list[FanoutError] = []
    waiting = iter(enumerate(items))

    async def drain() -> None:
        for index, item in waiting:
            if failures:
                return
            try:
                outputs[index] = await do(item)
            except FanoutError as error:
                failures.append(error)

    with ungrouped():
        async with trio.open_nursery() as nursery:
            for _ in range(min(run.concurrency, len(items), _WIDEST)):
                nursery.start_soon(drain)
    if failures:
        raise failures[0]
    return [outputs[index] for index in range(len(items))]


def _lacks(reply: str) -> bool:
    return bool(_NOT_ENOUGH.search(reply)) or says_nothing(reply) or is_refusal(reply)


def _size(each: _Input) -> int:
    return size_of(each)[0] if isinstance(each, Piece) else each.tokens


def _cites(reply: str, shown: set[str]) -> bool:
    return bool(finding_ids(tidy(reply, shown)[0]))
