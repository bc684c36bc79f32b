"""An answer with a section for each of the largest groups of rows. Code routes, and counts."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from fanout.pipeline.basis import Rows
from fanout.records.fences import fence
from fanout.records.outlines import Heading
from fanout.records.text import counted
from fanout.rows.counts import Group, in_markdown, name_of
from fanout.run.answers import Answers
from fanout.run.basis import Stored, Topic
from fanout.run.sections import Chapter, Contents, Sections
from fanout.run.stage import Cost, Results
from fanout.run.tree import Tree
from fanout.workers.prompts import joined
from merge.citations import defuse

if TYPE_CHECKING:
    from fanout.run.run import Run

_NAMED = 100  # groups that were only counted; the counts have them all
_FOR_THE_OPENING = 12  # rows of each group


class Groups(Sections):
    """It opens with an answer over all groups, which has no heading and is not a section."""

    async def contents(self, run: Run, answers: Answers, planner: Tree, topic: Topic) -> Contents:
        basis = answers.basis
        assert isinstance(basis, Rows)
        groups, written = basis.groups.groups, len(basis.samples)
        largest, rest = groups[:written], groups[written:]
        counts = [each.count for each in largest]
        opening, *lengths = self.lengths([max(sum(counts) // self.form.sections, 1), *counts])
        own = replace(topic, top=(*topic.top, run.prompts.opening))
        chapters = [Chapter("", self.of_length(run, own, opening), list(_mixed(basis, largest)))]
        for group, words in zip(largest, lengths, strict=True):
            title, sample = name_of(group.key), basis.sample_of(group)
            size = _size(basis, group)
            shown = f"a random {sample.rows:,}" if sample.full else "all"
            about = f"{', '.join(basis.groups.by)}: {title}\n{size} You are shown {shown} of them."
            own = replace(
                topic,
                background=joined(
                    topic.background, fence("exact_facts", defuse(about), "your group")
                ),
                top=(*topic.top, run.prompts.group),
                counts="",
            )
            seen = "it" if group.count == 1 else f"{shown} of them"
            preface = f"*{size} The writer was shown {seen}.*"
            chapters.append(Chapter(title, self.of_length(run, own, words), sample.stored, preface))
        headings = [Heading(each.title) for each in chapters]
        return Contents(headings, chapters, closing=_only_counted(rest), as_markdown=in_markdown)

    def routing(self, sizes: Results) -> list[tuple[Cost, int]]:
        return []


def _size(basis: Rows, group: Group) -> str:
    counts, size = basis.groups, counted(group.count, basis.unit)
    if counts.read == counts.of:
        return f"{size}."
    seen = f"{size} among the {counts.read:,} of {counts.of:,} rows that were read"
    return seen + ("." if group.low is None else f", so {group.low:,} to {group.high:,} in all.")


def _mixed(basis: Rows, groups: list[Group]) -> Iterator[Stored]:
    """A few rows of each group, and no more in all than one section may have."""
    samples = [basis.sample_of(each) for each in groups]
    room = basis.allowance.tokens if basis.allowance else 0
    turns = itertools.zip_longest(*(each.stored[:_FOR_THE_OPENING] for each in samples))
    for stored in dict.fromkeys(filter(None, itertools.chain.from_iterable(turns))):
        if stored.tokens <= room:
            room -= stored.tokens
            yield stored


def _only_counted(groups: list[Group]) -> str:
    if not groups:
        return ""
    names = ", ".join(
        f"{in_markdown(name_of(each.key))} ({each.count:,})" for each in groups[:_NAMED]
    )
    more = f", and {len(groups) - _NAMED:,} more" * (len(groups) > _NAMED)
    return f"## Only counted\n\n{counted(len(groups), 'group')} with no section: {names}{more}."
