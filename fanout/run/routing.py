"""Finding the sections of a long answer, and which findings belong in each."""

from __future__ import annotations

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from fanout.records import tokens
from fanout.records.errors import Excluded
from fanout.records.fences import fence
from fanout.records.outlines import Heading, written
from fanout.records.text import clip, storable
from fanout.run.basis import Basis, Stored
from fanout.run.merge_budget import Layout
from fanout.run.stage import size_of
from fanout.run.tree import Tree, side_by_side
from fanout.workers.json_text import json_in
from fanout.workers.prompts import fill
from fanout.workers.questions import marked_for, unmarked
from merge import Reason, group
from merge.citations import defuse, tidy

if TYPE_CHECKING:
    from fanout.run.run import Run

SAMPLE = 6000  # tokens of findings that an outline is written from
BATCH = 100  # findings that one call places
PLACING = 9  # tokens that it writes for each
OUTLINE_REPLY = 60  # tokens for each section
_LONGEST_POINT = 4000  # characters of a result in prose that show what it is about
_TRIES = 3


class KeyPoint(NamedTuple):
    """A finding or a caveat: number `within` of the result at `position`."""

    position: int
    within: int
    source: str
    text: str


@dataclass(frozen=True, slots=True)
class Routed:
    """The points of each section; those that fit none; and those that no reply spoke of."""

    sections: list[list[KeyPoint]]
    unfit: list[KeyPoint]
    unplaced: list[KeyPoint]


def points_of(basis: Basis) -> Iterator[KeyPoint]:
    for position, *_ in basis.stored():
        source, texts = basis.points(position)
        yield from (KeyPoint(position, within, source, text) for within, text in enumerate(texts))


def gathered(basis: Basis, placed: Sequence[KeyPoint]) -> list[Stored]:
    """The results that these points come from, each cut down to them."""
    within: dict[int, list[int]] = {}
    for point in sorted(placed):
        within.setdefault(point.position, []).append(point.within)
    selected = (Stored(position, 0, 0, tuple(only)) for position, only in within.items())
    return [Stored(each.position, *size_of(basis.piece(each)), each.only) for each in selected]


def as_text(headings: Sequence[Heading]) -> str:
    """An outline as a model is shown it. Only the sections that get a text have numbers."""
    numbers = {index: number for number, index in enumerate(written(headings), 1)}
    lines: list[str] = []
    for index, heading in enumerate(headings):
        number = f"Section {numbers[index]}: " if index in numbers else ""
        lines += filter(None, [number + heading.title, heading.notes])
    return "\n".join(lines)


class Router:
    """Its calls are made through a `tree`, which knows what the answer is about."""

    def __init__(self, run: Run, tree: Tree, layout: Layout) -> None:
        self._run = run
        self._tree = tree
        self._layout = layout

    async def outline(self, found: Sequence[KeyPoint], words: int, most: int) -> list[Heading]:
        """Written from a fair sample of the findings."""
        order = random.Random(self._run.job.settings.seed).sample(found, len(found))
        taken = group(list(map(self._size, order[:SAMPLE])), min(SAMPLE, self._layout.room))[0]
        sample = "\n".join(f"- {self._line(each)}" for each in sorted(order[: taken.stop]))
        data = fence("result", sample, f"{taken.stop:,} of {len(found):,} findings")
        instructions = [fill(self._run.prompts.outline, words=words, most=most)]
        return await self._tree.ask("plan", instructions, data, lambda said: _headings(said, most))

    async def route(
        self,
        found: Sequence[KeyPoint],
        headings: Sequence[Heading],
        *,
        marked: bool,
        questions: bool,
    ) -> Routed:
        """Where workers `marked` their findings by question, a model places only the rest.

        What it cannot place goes to all `questions`, whose writers can tell what they need.
        """
        count = len(written(headings))
        places: dict[KeyPoint, set[int]] = {}
        for point in found:
            if own := {0} if count == 1 else marked and marked_for(point.text, count):
                places[point] = own
        outline = fence("task", as_text(headings), "sections")

        async def place(batch: Sequence[KeyPoint]) -> None:
            for again in range(_TRIES):  # what a reply passes over is asked without the rest
                try:
                    said = await self._place(outline, batch, count, first=not again)
                except Excluded as error:
                    if not questions or error.reason is not Reason.CHECK_FAILED:
                        raise
                    return
                places.update((batch[index], sections) for index, sections in said.items())
                if not (batch := [point for point in batch if point not in places]) or not said:
                    return

        rest = [point for point in found if point not in places]
        await side_by_side(self._run, list(self._batches(rest)), place)
        if questions:
            places = {each: places.get(each, set(range(count))) for each in found}
        return Routed(
            [[each for each in found if n in places.get(each, ())] for n in range(count)],
            [each for each in found if places.get(each) == set()],
            [each for each in found if each not in places],
        )

    def _batches(self, found: Sequence[KeyPoint]) -> Iterator[Sequence[KeyPoint]]:
        most = max(min(BATCH, self._layout.cap // PLACING), 1)
        for span in group(list(map(self._size, found)), self._layout.room):
            for start in range(span.start, span.stop, most):
                yield found[start : min(start + most, span.stop)]

    async def _place(
        self, outline: str, batch: Sequence[KeyPoint], count: int, *, first: bool
    ) -> dict[int, set[int]]:
        listed = "\n".join(f"{n}. {self._line(each)}" for n, each in enumerate(batch, 1))
        data = f"{outline}\n\n{fence('result', listed, 'findings')}"
        instructions = [self._run.prompts.routing]

        def read(reply: str) -> dict[int, set[int]]:
            if not (places := _places(reply, len(batch), count)) and first:
                raise ValueError("it gives no finding's number a list of sections' numbers")
            return places

        return await self._tree.ask("merge", instructions, data, read)

    def _line(self, point: KeyPoint) -> str:
        text = clip(unmarked(point.text), min(_LONGEST_POINT, self._layout.room // 2))
        return defuse(" ".join(f"{text} ({point.source})".split()))

    def _size(self, point: KeyPoint) -> int:
        return tokens.estimate(self._line(point)) + 3


def _headings(reply: str, most: int) -> list[Heading]:
    data = json.loads(json_in(reply))
    listed = data.get("sections") if isinstance(data, dict) else data
    if not isinstance(listed, list) or not 1 <= len(listed) <= most:
        raise ValueError(f'it needs a list of "sections", with 1 to {most} of them')
    headings = []
    for each in listed:
        title, notes = (each.get("title"), each.get("covers")) if type(each) is dict else (each, "")
        if not isinstance(title, str) or not (title := tidy(_plain(title).lstrip("# "), ())[0]):
            raise ValueError('each section needs a "title"')
        headings.append(Heading(title, _plain(notes or "")))
    return headings


def _plain(text: object) -> str:
    return storable(" ".join(str(text).split()))


def _places(reply: str, findings: int, sections: int) -> dict[int, set[int]]:
    """Both count from zero. A finding whose entry makes no sense is passed over."""
    data = json.loads(json_in(reply))
    if not isinstance(data, dict):
        raise ValueError("it is not a JSON object")
    places = {}
    for key, value in data.items():
        finding = _index(key, findings)
        listed = value if isinstance(value, list) else [] if value is None else [value]
        named = [_index(each, sections) for each in listed]
        if finding is not None and None not in named:
            places[finding] = {each for each in named if each is not None}
    return places


def _index(number: Any, count: int) -> int | None:
    text = str(number).strip(". ")
    valid = text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= count
    return int(text) - 1 if valid else None
