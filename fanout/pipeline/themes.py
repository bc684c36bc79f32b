"""Themes: proposed from a sample, condensed into a codebook, frozen, and then given to each row."""

from __future__ import annotations

import json
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from budgets import Share
from fanout.gate import Terms
from fanout.journal import rows as stored
from fanout.pipeline.filling import Filling, mark_of
from fanout.pipeline.stage import Codebooks, Question, RowStage
from fanout.pipeline.texts import Texts
from fanout.records import tokens
from fanout.records.documents import Part
from fanout.records.errors import ContextFull, Excluded, failed
from fanout.records.fences import fence, record
from fanout.records.plan import Task
from fanout.records.settings import Settings
from fanout.records.stages import StageSpec
from fanout.records.text import counted, digest
from fanout.rows.cells import PartCells
from fanout.rows.codebooks import OTHER, with_other
from fanout.rows.table import Row
from fanout.run.stage import Cost
from fanout.workers.forms import Form
from fanout.workers.prompts import fill, joined, prompts_of
from fanout.workers.sloppy import values_in
from merge import Reason

if TYPE_CHECKING:
    from fanout.run.run import Run

FEW = 50  # texts, to find themes in

_MOST = 15  # themes that are found; a codebook of the user's may have any number
_SAMPLE = 300  # rows
_AT_ONCE = 100  # rows
_SAMPLE_TOKENS = 6000  # in one call
_EXCERPT = 600  # tokens of each row
_CALLS = 4
_THEME_TOKENS = 40
_STAND_IN = {f"a theme of some kind {chr(97 + n)}": "words " * 18 for n in range(_MOST)}


class Theming(Filling):
    """Until it has its `themes` it is only fit to be estimated, and to `prepare`."""

    def __init__(
        self, spec: StageSpec, terms: Terms, settings: Settings, themes: Mapping[str, str] | None
    ) -> None:
        assert spec.column and spec.question
        self._column, self._question, self._prompts = (
            spec.column,
            spec.question,
            prompts_of(settings),
        )
        self._has_themes = themes is not None
        themes = with_other(_STAND_IN if themes is None else themes)
        choice: dict[str, object] = {"enum": list(themes)}
        if spec.per_row > 1:
            choice = {"type": "array", "items": choice, "maxItems": spec.per_row}
        what = fill(
            self._prompts.assign,
            how_many=f"up to {spec.per_row} themes that fit"
            if spec.per_row > 1
            else "the one that fits",
            themes="\n".join(f"- {n}: {d}" if d else f"- {n}" for n, d in themes.items()),
        )
        form = Form({"properties": {spec.column: choice}}, needed=[spec.column])
        super().__init__(spec, terms, settings, form, what, spec.question)
        self.search = mark_of(spec, terms, settings, spec.question)
        asked = themes if self._has_themes else uuid.uuid4().hex  # no result is of the stand-in
        self.mark = mark_of(spec, terms, settings, spec.question, form.shown, asked)
        self._cap = terms.cap(2 * _MOST * _THEME_TOKENS)
        self._sample_room = min(self.room, _SAMPLE_TOKENS)

    def given(self, codebooks: Codebooks) -> RowStage:
        if self._has_themes or self.name not in codebooks:
            return self
        return Theming(self.spec, self.terms, self.settings, codebooks[self.name]["themes"])

    def setup(self, questions: Sequence[Question]) -> list[Cost]:
        if self._has_themes:
            return []
        firsts = [each.part for each in questions if each.part.number == 1]
        sizes = [sum(map(self._excerpt, chunk)) for chunk in self._samples(firsts)]
        listed = _MOST * _THEME_TOKENS
        sizes += [len(sizes) * listed] * (len(sizes) > 1)
        prompt = tokens.estimate(self._prompts.themes + self._question) + 60
        costs = []
        for size in sizes:
            worst = self.terms.live.price.worst(5 * (prompt + size), self._cap)
            costs.append(Cost(worst, self.terms.live.usual(prompt + size, listed), worst, worst))
        return costs

    async def prepare(self, run: Run, rows: Sequence[Row], texts: Texts) -> RowStage:
        """One call after another: they are few, and so only one hold is needed."""
        firsts = {parts[0]: row for row in rows if (parts := texts.parts(row, self.room))}
        if self._has_themes or not firsts:
            return self
        lists, cut, read, passed_over = [], 0, 0, 0
        try:
            with run.funds.coordination(keep=run.funds.least_reserve()) as share:
                for sample in self._samples(list(firsts)):
                    shown: list[tuple[str, bool]] = []
                    for part in sample:
                        text = texts.brief(firsts[part], part, Task("_", "_"), "f1").shown
                        keep = len(text) * min(self._excerpt(part), part.tokens) // part.tokens
                        shown.append((text[:keep], keep < len(text) or part.of > 1))
                    themes, taken = await self._propose(run, share, [text for text, _ in shown])
                    lists.append(themes)
                    cut += sum(shown[at][1] for at in taken)
                    read, passed_over = read + len(taken), passed_over + len(shown) - len(taken)
                if len(lists) > 1:
                    found = [fence("result", _listed(each)) for each in lists]
                    lists = [
                        await self._ask(run, share, self._prompts.condense_themes, joined(*found))
                    ]
        except Excluded as error:
            raise failed(f"finding the themes of stage {self.name}", error) from None
        note = {"themes": with_other(lists[0]), "search": self.search, "rows": read}
        run.log.note("codebook", self.name, note)
        if read < FEW and stored.count(run.log.journal, run.log.run) > FEW:
            run.log.note("warning", from_few(self.name, read))
        if passed_over:
            why = f"the model would not take all of the sample for the themes of stage {self.name}"
            run.log.note("warning", f"{why}, so {counted(passed_over, 'text')} had no part in them")
        if cut:
            why = f"the themes of stage {self.name} were found from only the start of"
            run.log.note("warning", f"{why} {counted(cut, 'long text')}; all are sorted whole")
        return self.given({self.name: note})

    def prevailing(self, readings: Sequence[PartCells]) -> Sequence[PartCells]:
        """A part that is about nothing in the codebook says nothing of the whole."""
        told = [
            each
            for each in readings
            if (cell := each.cells.get(self._column)) and cell.value not in (None, OTHER, [OTHER])
        ]
        if self.spec.per_row == 1:
            votes = Counter(each.cells[self._column].value for each in told)
            told.sort(key=lambda each: (-votes[(c := each.cells[self._column]).value], not c.quote))
        return told or readings

    def _samples(self, parts: Sequence[Part]) -> list[list[Part]]:
        samples: list[list[Part]] = []
        size = 0
        for part in list(dict.fromkeys(parts))[:_SAMPLE]:
            size += self._excerpt(part)
            if not samples or size > self._sample_room or len(samples[-1]) == _AT_ONCE:
                samples.append([])
                size = self._excerpt(part)
            samples[-1].append(part)
        return samples[:_CALLS]

    def _excerpt(self, part: Part) -> int:
        return min(part.tokens + 8, _EXCERPT, self._sample_room)

    async def _propose(
        self, run: Run, share: Share, shown: Sequence[str]
    ) -> tuple[dict[str, str], range]:
        """From all of the texts, or else from the first half or quarter that the model takes."""
        size = len(shown)
        spans = (range(size * n // of, size * (n + 1) // of) for of in (1, 2, 4) for n in range(of))
        *firsts, last = dict.fromkeys(filter(None, spans))

        async def from_those(span: range) -> tuple[dict[str, str], range]:
            data = "\n".join(record(number, shown[at]) for number, at in enumerate(span, 1))
            return await self._ask(run, share, self._prompts.themes, data), span

        for span in firsts:
            try:
                return await from_those(span)
            except Excluded as error:
                if not (isinstance(error, ContextFull) or error.reason is Reason.REFUSED):
                    raise
        return await from_those(last)

    async def _ask(self, run: Run, share: Share, prompt: str, data: str) -> dict[str, str]:
        system = joined(fill(prompt, most=_MOST), fence("task", self._question), self._prompts.data)
        with run.caller(self, self.terms, "plan", share, digest(system, data)) as caller:
            return await caller.ask(system, data, self._cap, _themes_in)


def from_few(stage: str, rows: int) -> str:
    found = f"the themes of stage {stage} were found in only {counted(rows, 'text')}"
    return f"{found}, so some may be missing; check the codebook"


def _listed(themes: Mapping[str, str]) -> str:
    return "\n".join(
        json.dumps({name: about}, ensure_ascii=False) for name, about in themes.items()
    )


def _themes_in(reply: str) -> dict[str, str]:
    themes: dict[str, tuple[str, str]] = {}
    for value in values_in(reply):
        listed = value.get("themes", [value]) if isinstance(value, dict) else value
        for each in listed if isinstance(listed, list) else ():
            entry = each if isinstance(each, dict) else {"theme": each}
            name, about = entry.get("theme") or entry.get("name"), entry.get("description") or ""
            if isinstance(name, str) and (name := " ".join(name.split())):
                themes.setdefault(name.casefold(), (name, " ".join(str(about).split())))
    themes.pop(OTHER, None)
    if not themes:
        raise ValueError('it lists no themes, as {"themes": [{"theme": ..., "description": ...}]}')
    return dict(themes.values())
