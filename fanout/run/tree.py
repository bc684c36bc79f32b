"""Merging trusted results through a tree of calls that each fit the model's context."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import trio

from budgets import Share
from fanout.documents import split
from fanout.host import ungrouped
from fanout.journal import tasks
from fanout.records.answers import Answer
from fanout.records.errors import ContextFull, Excluded, FanoutError
from fanout.records.fences import fence
from fanout.records.settings import Role
from fanout.records.text import digest
from fanout.run.answers import Answers
from fanout.run.merge_budget import Layout
from fanout.run.stage import Results, fenced, size_of
from fanout.workers.json_text import beside, json_in
from fanout.workers.prompts import fill, joined
from fanout.workers.review import call_as_text
from fanout.workers.values import as_data, read_typed, schema_of
from merge import Piece, Reason, Removal, finding_ids, group
from merge.citations import Edit, tidy
from merge.phrases import is_refusal

if TYPE_CHECKING:
    from fanout.run.merging import Merge
    from fanout.run.run import Run

T = TypeVar("T")

_LEAST_ROOM = 100
_LEAST_PAID_ROOM = 1000  # below it, more calls cost more than their smaller holds save
_WIDEST = 8  # calls at once; each is a full context, in memory and against the provider's limit
_MERGED = "merged"


@dataclass(frozen=True, slots=True)
class Draft:
    """An answer as the model wrote it, and the `data` that it was written from."""

    text: str
    data: str


class _Stored(NamedTuple):
    """A result stays in the journal until its call, so memory does not follow the corpus."""

    position: int
    tokens: int
    bytes: int


_Input = _Stored | Piece


class Tree:
    def __init__(self, run: Run, stage: Merge, answers: Answers, share: Share) -> None:
        self._run = run
        self._stage = stage
        self._budget = stage.budget
        self._answers = answers
        self._share = share
        self._output_type = run.job.code.output_type
        self._room = stage.budget.layout.room
        self._layouts: dict[str, tuple[int, int] | None] = run.log.notes("layout")
        self._filled: int | None = None
        self._edits: list[Edit] = []
        self._removed: list[Removal] = []
        self._warnings: list[str] = []

    async def merge(self) -> Draft:
        log = self._run.log
        level: Sequence[_Input] = [_Stored(*each) for each in tasks.to_merge(log.journal, log.run)]
        left_out = self._answers.left_out_text(self._budget.left_out)
        left_out = fence("left_out", left_out) + "\n\n" if left_out else ""
        for turn in itertools.count():
            layout = self._layout(turn, level)
            level = [part for each in level for part in self._at_most_half(each, layout.room)]
            sizes, room = [_size(each) for each in level], self._room
            groups = group(sizes, layout.room)
            if len(groups) > 1:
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
        log, full, key = self._run.log, self._budget.layout, f"{self._answers.trusted}:{turn}"
        if key not in self._layouts and "" not in self._layouts:
            sizes = Results.of(size_of(e) if isinstance(e, Piece) else e[1:] for e in level)
            money = self._run.funds.at_hand(self._share)
            layout = self._budget.affordable(sizes, money) if level else full
            self._layouts[key] = None if layout == full else (layout.room, layout.inner)
            log.note("layout", key, self._layouts[key])
        room, inner = self._layouts.get(key) or (full.room, full.inner)
        if self._layouts.get(key):
            self.warn("money was short, so the results were condensed more than usual to be merged")
        return Layout(min(room, self._room), min(inner, full.inner), full.cap)

    async def write(self, data: str, instruction: str | None = None, after: str = "") -> Draft:
        """The call at the top. `after` follows the results in its prompt."""
        prompts, kind = self._run.prompts, self._output_type
        shown = set(finding_ids(data))
        instructions = [prompts.merge, instruction, prompts.citations if shown else None]
        if kind is None:
            return Draft(await self._citing(instructions, data + after, shown, "the answer"), data)

        def valid(reply: str) -> str:
            read_typed(reply, kind)
            return reply

        instructions.append(fill(prompts.typed, schema=schema_of(kind)))
        return Draft(await self.ask("merge", instructions, data + after, valid), data)

    def answer(self, draft: Draft) -> Answer:
        kind, shown = self._output_type, set(finding_ids(draft.data))
        if kind is None:
            answer = self._answers.written(draft.text, shown, self._edits)
        else:
            data = as_data(read_typed(draft.text, kind), kind)
            answer = self._answers.typed(data, shown, self._edits)
            if words := beside(draft.text, json_in(draft.text)):
                self._removed.append(Removal(words, "it stands outside the answer's JSON"))
        removed = (*self._removed, *answer.removed)
        return replace(answer, removed=removed, warnings=tuple(dict.fromkeys(self._warnings)))

    def warn(self, warning: str) -> None:
        self._warnings.append(warning)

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
        prompt = f"{fence('goal', run.job.settings.goal)}\n\n{data}".rstrip()
        name = digest(system, prompt)
        with run.caller(self._stage, self._budget.terms, role, self._share, name) as caller:
            said = await caller.ask(system, prompt, cap, read, total)
        self._removed += caller.removed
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
            if why := "it declines the task" if is_refusal(reply) else call_as_text(reply):
                raise ValueError(why)
            if shown and self._run.prompts.citations and not _cites(reply, shown):
                uncited.append(reply)
                if len(uncited) == 1:
                    raise ValueError("it cites none of the findings by their ids")
            return reply

        try:
            text = await self.ask("merge", instructions, data, read, limits)
        except Excluded:
            if not uncited:
                raise
            text = uncited[0]
        if text in uncited:
            self.warn(f"{what} cites none of its findings, so no quote stands behind it")
        return text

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
        """One level. After a failure nothing more starts, but calls that are paid for finish."""
        outputs: dict[int, list[Piece]] = {}
        failures: list[FanoutError] = []
        waiting = iter(enumerate(groups))

        async def drain() -> None:
            for index, inputs in waiting:
                if failures:
                    return
                try:
                    outputs[index] = await self._inner(list(map(self._load, inputs)), layout)
                except FanoutError as error:
                    failures.append(error)

        with ungrouped():
            async with trio.open_nursery() as nursery:
                for _ in range(min(self._run.concurrency, len(groups), _WIDEST)):
                    nursery.start_soon(drain)
        if failures:
            raise failures[0]
        return [piece for index in range(len(groups)) for piece in outputs[index]]

    async def _inner(self, pieces: Sequence[Piece], layout: Layout) -> list[Piece]:
        if len(pieces) == 1:  # it is at most half a call already
            return list(pieces)
        prompts, room, data = self._run.prompts, layout.room, "".join(map(fenced, pieces))
        shown = set(finding_ids(data))
        instructions = [
            fill(prompts.inner_merge, words=min(layout.inner, room // 4) // 2),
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
            self._edits += edits
        return [Piece(_MERGED, text)]

    def _at_most_half(self, each: _Input, room: int) -> Sequence[_Input]:
        if _size(each) <= room // 2:
            return [each]
        piece = self._load(each)
        spans = split(piece.text, max(room // 2 - _size(Piece(piece.name, "")), 20))
        return [Piece(piece.name, piece.text[start:end]) for start, end in spans]

    def _load(self, each: _Input) -> Piece:
        if isinstance(each, Piece):
            return each
        trusted = tasks.trusted(self._run.log.journal, self._run.log.run, each.position)
        assert trusted is not None
        return Piece.of(trusted)


def _size(each: _Input) -> int:
    return size_of(each)[0] if isinstance(each, Piece) else each.tokens


def _cites(reply: str, shown: set[str]) -> bool:
    return bool(finding_ids(tidy(reply, shown)[0]))
