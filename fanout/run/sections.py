"""An answer in sections, each written from the evidence that was routed to it.

An outline, several questions and the groups of a count differ only in where the headings come from
and in who routes: a model, the workers, or code.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from budgets import Share
from fanout.records import tokens
from fanout.records.answers import FinalAnswer, Section
from fanout.records.errors import Excluded, FanoutError, Stopped
from fanout.records.fences import fence
from fanout.records.outlines import Heading, written
from fanout.records.text import counted
from fanout.run import routing
from fanout.run.answers import Answers
from fanout.run.basis import Stored, Topic
from fanout.run.merge_budget import TOKENS_A_WORD, MergeBudget
from fanout.run.merging import Merge, Unfinished
from fanout.run.routing import Routed, Router
from fanout.run.stage import Cost, Results
from fanout.run.tree import Tree, WrittenAnswer, side_by_side
from fanout.workers.prompts import fill, joined
from merge import Removal, finding_ids
from merge.brackets import citation_marks
from merge.phrases import gist

if TYPE_CHECKING:
    from fanout.run.run import Run

_USUAL_SECTION = 450  # words
_MOST_PLANNED = 20
_USUAL_POINT = 60  # tokens of a result for each finding in it
_NO_EVIDENCE = "Nothing that was found bears on this section."
_UNWRITTEN = "This section has not been written yet."
_HEADING = re.compile(r"^(?P<code>```.*?^```)|^(?P<marks>#{1,6})(?= )", re.MULTILINE | re.DOTALL)


def _uncited(heading: str) -> str:
    """The [1] of "Question [1]" must not pass for a citation."""
    for marks in reversed(list(citation_marks(heading))):
        escaped = marks[0].replace("[", "\\[").replace("]", "\\]")
        heading = heading[: marks.start()] + escaped + heading[marks.end() :]
    return heading


@dataclass(frozen=True, slots=True)
class AnswerForm:
    """How an answer is to be written. With no `headings`, a model writes them, or there are none.

    `questions` says that each heading is one, and `marked` that workers read for them. A number
    of sections may be `stated` in place of headings. A length that is not `exact` is our own.
    """

    words: int | None = None
    headings: tuple[Heading, ...] = ()
    questions: bool = False
    marked: bool = False
    stated: int = 0
    exact: bool = True

    @property
    def sections(self) -> int:
        """How many there are, at most."""
        planned = min(max(round((self.words or 0) / _USUAL_SECTION), 1), _MOST_PLANNED)
        return self.stated or len(written(self.headings)) or planned

    @property
    def longest(self) -> int:
        """The most words that one section is asked for."""
        return min(self.words or 0, 2 * (self.words or 0) // self.sections)

    @property
    def outline_tokens(self) -> int:
        planned = routing.OUTLINE_REPLY * (1 if self.stated else self.sections)
        return tokens.estimate(routing.as_text(self.headings)) or planned


@dataclass(frozen=True, slots=True)
class Chapter:
    """A section that is still to be written. Code says its `preface`, before the model's words."""

    title: str
    topic: Topic
    evidence: Sequence[Stored]
    preface: str = ""


@dataclass(frozen=True, slots=True)
class Contents:
    """A chapter for each heading that gets a text, and what there is to say of the rest."""

    headings: Sequence[Heading]
    chapters: Sequence[Chapter]
    removed: Sequence[Removal] = ()
    warnings: Sequence[str] = ()
    closing: str = ""
    as_markdown: Callable[[str], str] = _uncited


class Sections(Merge):
    """Sections are written side by side. One that fails does not lose the others."""

    def __init__(self, budget: MergeBudget, form: AnswerForm) -> None:
        super().__init__(budget)
        self.form = form
        self._reply = (form.words or 0) * TOKENS_A_WORD // form.sections

    def reserve(self, results: Results) -> int:
        """As if each finding went to two sections, and one of them could have them all."""
        if not (sizes := self.budget.at_longest(results)).count:
            return 0
        calls, count = self.routing(sizes), self.form.sections
        each, _ = self.budget.at_worst(_part(sizes, 2, count))
        each += self.budget.terms.price.worst(0, max(self._reply - self.budget.layout.cap, 0))
        hold = max([self.budget.at_worst(sizes)[1], *(call.need for call, _ in calls)])
        return sum(call.worst * times for call, times in calls) + count * each + hold

    def least_reserve(self, results: Results) -> int:
        """As if one finding in four went to two sections, and the last had twice its part."""
        if not (sizes := self.budget.as_so_far(results)).count:
            return 0
        budget, calls, count = self.budget, self.routing(sizes), self.form.sections
        _, each = budget.need(_part(sizes, 5, 4 * count), budget.layout, self._reply)
        last, _ = budget.need(_part(sizes, 2, count), budget.layout, self._reply)
        writing = max([(count - 1) * each + last, *(call.need for call, _ in calls)])
        return sum(call.ample * times for call, times in calls) + writing

    def expected(self, results: Results) -> int:
        if not (sizes := self.budget.as_usual(results)).count:
            return 0
        each = self.budget.expected(_part(sizes, 5, 4 * self.form.sections), self._reply)
        calls = self.routing(sizes)
        return sum(call.expected * times for call, times in calls) + self.form.sections * each

    async def answer(self, run: Run, answers: Answers, share: Share) -> FinalAnswer:
        topic = self.topic(run, answers)
        planner = Tree(run, self, answers, share, topic)
        contents = await self.contents(run, answers, planner, topic)
        if not contents.chapters:
            return answers.nothing()
        trees = [Tree(run, self, answers, share, c.topic, c.title) for c in contents.chapters]
        failures: list[FanoutError] = []

        async def write(index: int) -> WrittenAnswer:
            chapter = contents.chapters[index]
            if not chapter.evidence:
                return WrittenAnswer(_NO_EVIDENCE, "", lacking=True)
            try:
                return await trees[index].merge(chapter.evidence)
            except (Excluded, Stopped) as error:
                failures.append(error)
                return WrittenAnswer(_UNWRITTEN, "")

        drafts = await side_by_side(run, range(len(trees)), write)
        answer = _assembled(answers, contents, drafts, [planner, *trees])
        if failures and not any(draft.data for draft in drafts):
            raise failures[0]
        if failures:
            raise Unfinished(failures[0], replace(answer, merged=False))
        return replace(answer, warnings=(*answer.warnings, *self._of_length(answer)))

    async def contents(self, run: Run, answers: Answers, planner: Tree, topic: Topic) -> Contents:
        form, basis, router = self.form, answers.basis, Router(run, planner, self.budget.layout)
        found, headings = list(routing.points_of(basis)), list(form.headings)
        if not found and (not headings or run.job.settings.changes_since):
            return Contents((), ())
        if not headings and form.words and form.sections > 1:
            headings = await router.outline(found, form.words, form.sections)
        if not headings:  # it is too short for any
            topic = self.of_length(run, topic, form.words)
            return Contents((), [Chapter("", topic, basis.stored())])
        routed = await router.route(found, headings, marked=form.marked, questions=form.questions)
        lengths = self.lengths([len(each) for each in routed.sections])
        chapters = []
        for number, index in enumerate(written(headings)):
            title = headings[index].title
            own = self._about(run, topic, headings, number)
            evidence = routing.gathered(basis, routed.sections[number])
            chapters.append(Chapter(title, self.of_length(run, own, lengths[number]), evidence))
        return Contents(headings, chapters, *_left_over(routed))

    def lengths(self, evidence: Sequence[int]) -> list[int | None]:
        """Half of the words are divided evenly, and half by how much each section has to say."""
        words, count, total = self.form.words, sum(map(bool, evidence)), sum(evidence)
        if words is None or not total:
            return [None] * len(evidence)
        parts = (words // 2 // count + words // 2 * each // total for each in evidence)
        return [max(round(min(part, self.form.longest), -1), 10) for part in parts]

    def of_length(self, run: Run, topic: Topic, words: int | None) -> Topic:
        length = (fill(run.prompts.length, words=words),) if words else ()
        return replace(topic, top=(*topic.top, *length))

    def _about(self, run: Run, topic: Topic, headings: Sequence[Heading], number: int) -> Topic:
        title = headings[written(headings)[number]].title
        if self.form.questions:
            return replace(topic, goal=title)
        task = f"{routing.as_text(headings)}\n\nYours is section {number + 1}: {title}"
        return replace(
            topic,
            background=joined(topic.background or None, fence("task", task, "section")),
            top=(*topic.top, run.prompts.section),
        )

    def routing(self, sizes: Results) -> list[tuple[Cost, int]]:
        """The calls before any section is written, and how many there are of each."""
        form, budget, calls = self.form, self.budget, []
        if form.sections == 1:
            return []
        claims = sizes.tokens // 2  # the rest is quotes
        if not form.headings:
            read = min(claims, routing.SAMPLE, budget.layout.room)
            calls.append((budget.call(read, form.outline_tokens), 1))
        found = sizes.tokens // _USUAL_POINT + 1
        times = max(-(-found // routing.BATCH), -(-claims // budget.layout.room))
        return [*calls, (budget.call(claims // times, routing.PLACING * found // times), times)]

    def _of_length(self, answer: FinalAnswer) -> list[str]:
        asked, count = self.form.words, len(answer.text.split())
        spaced = len(answer.text) < 20 * count  # or words cannot be counted, as in Chinese
        if asked and self.form.exact and spaced and not asked * 2 // 3 <= count <= asked * 3 // 2:
            return [f"the answer has about {count:,} words, where {asked:,} were asked for"]
        return []


def _part(sizes: Results, times: int, of: int) -> Results:
    """One section's part of the results."""
    count, total, size = (
        min(-(-each * times // of), each) for each in (sizes.count, sizes.tokens, sizes.bytes)
    )
    return Results(count, total, size, min(sizes.largest, total))


def _left_over(routed: Routed) -> tuple[list[Removal], list[str]]:
    kinds = [(routed.unfit, "no section fits"), (routed.unplaced, "the model named no section")]
    return (
        [Removal(f"{each.text} ({each.source})", why) for some, why in kinds for each in some],
        [f"the answer leaves out {counted(len(s), 'finding')}: {why}" for s, why in kinds if s],
    )


def _assembled(
    answers: Answers, contents: Contents, drafts: Sequence[WrittenAnswer], trees: Sequence[Tree]
) -> FinalAnswer:
    headings, chapters = contents.headings, contents.chapters
    answer, texts = answers.together(
        [(draft.text, set(finding_ids(draft.data))) for draft in drafts],
        [edit for tree in trees for edit in tree.edits],
    )
    sections = {
        index: Section(c.title, joined(c.preface or None, _under(headings[index], text)).strip())
        for index, c, text in zip(written(headings), chapters, texts, strict=False)
    }
    blocks = []
    for index, heading in enumerate(headings):
        blocks += (
            [f"{'#' * heading.level} {contents.as_markdown(heading.title)}"]
            if heading.title
            else []
        )
        blocks += [sections[index].text] if index in sections else []
    removed = [*(each for tree in trees for each in tree.removed), *contents.removed]
    warnings = [*(each for tree in trees for each in tree.warnings), *contents.warnings]
    return replace(
        answer,
        text=joined(*blocks, contents.closing or None) or answer.text,
        sections=tuple(each for each in sections.values() if each.title),
        removed=(*removed, *answer.removed),
        warnings=tuple(dict.fromkeys(warnings)),
        lacking=any(draft.lacking for draft in drafts),
    )


def _under(heading: Heading, text: str) -> str:
    """A section's text does not repeat its heading, and its own headings rank below that."""
    first, _, rest = text.partition("\n")
    repeats = gist(heading.title) in (gist(first), re.sub("^(section )?[0-9]+ ", "", gist(first)))
    if repeats and rest.strip():
        text = rest.strip()
    levels = [len(found["marks"]) for found in _HEADING.finditer(text) if found["marks"]]
    lower = "#" * max(heading.level + 1 - min(levels, default=6), 0)
    return _HEADING.sub(lambda found: found["code"] or (found["marks"] + lower)[:6], text)
