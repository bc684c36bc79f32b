"""A worker's fresh history: its instructions, the goal, its task and what it may build on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from fanout.gate import Terms
from fanout.records import tokens
from fanout.records.fences import fence
from fanout.records.messages import Message, ToolSpec
from fanout.records.plan import Task
from fanout.records.settings import Settings
from fanout.records.text import clip, even_limits
from fanout.tools import Tool, tool
from fanout.workers.caller import History, overhead
from fanout.workers.fields import QUOTE_TOKENS, Fields
from fanout.workers.prompts import fill, joined, prompts_of
from fanout.workers.values import schema_of
from merge import Gap, Piece, Source, Trusted
from merge.phrases import gist

_USUAL_CAP = 1024
_FOR_A_QUESTION = 384  # for each after the first
_LARGEST_CAP = 8192  # that columns and questions raise it to; some models take no more
# Models read very long prompts worse, and providers charge more for them.
_LARGEST_PART = 50_000


@tool(effect="read")
def tick(item: str | int, note: str = "") -> None:
    """Tick off one item of your checklist, by its id, with a note of what you did or found."""


@dataclass(frozen=True, slots=True)
class Brief:
    """All that one worker is given. Its findings are numbered under `prefix`.

    `part` says in words which part of its document it holds, unless it holds all of it. It has
    `peers` if other workers are given the same instructions.
    """

    task: Task
    prefix: str = "f1"
    document: Source | None = None
    part: str = ""
    inputs: Sequence[Trusted] = ()
    earlier_effects: Sequence[str] = ()
    header: Source | None = None
    peers: bool = False

    @property
    def read(self) -> list[Source]:
        return [each for each in (self.document, self.header) if each is not None]

    @property
    def shown(self) -> str:
        """Its document's text, under the header of the table that this starts in."""
        text = self.document.text if self.document else ""
        return f"{self.header.text.rstrip()}\n{text}" if self.header else text


class Briefing:
    """What a stage's workers have in common. It comes first, so that providers cache it."""

    def __init__(self, settings: Settings, terms: Terms, tools: Sequence[Tool]) -> None:
        self.settings = settings
        self.terms = terms
        self.tools = tools
        self.prompts = prompts = prompts_of(settings)
        self.fields = None if settings.fields is None else Fields(settings.fields)
        self.quotes_fields = bool(self.fields and settings.quotes and prompts.cell_quotes)
        columns = len(self.fields.columns) if self.fields and prompts.cell_quotes else 0
        self.cap = terms.cap(_USUAL_CAP)
        if terms.endpoint.max_output is None:
            most = terms.endpoint.context_window // 4
            more = columns * 2 * QUOTE_TOKENS + _FOR_A_QUESTION * len(settings.also)
            self.cap = min(self.cap + more, most, max(self.cap, _LARGEST_CAP))
        shown = "\n".join([prompts.findings, prompts.sources, prompts.caveats]).splitlines()
        self.examples = frozenset(filter(None, map(gist, shown)))
        self._specs = tuple(each.spec for each in tools)
        self._goal = fence("goal", settings.asked)
        sample = self.opening(Brief(Task("_", "_"), document=Source("_", ""), part="a part"))
        prompt = sum(tokens.estimate(each.text) for each in sample) + overhead(self._specs) // 3
        self.room = terms.room(prompt, self.cap)

    def on(self, terms: Terms) -> Briefing:
        return Briefing(self.settings, terms, self.tools)

    @property
    def part_room(self) -> int:
        """The most tokens of a document that one task reads. Tools need space for what they say."""
        return min(self.room // 2 if self.tools else self.room, _LARGEST_PART)

    def specs(self, task: Task) -> tuple[ToolSpec, ...]:
        return (*self._specs, tick.spec) if task.checklist else self._specs

    def opening(self, brief: Brief) -> list[Message]:
        task, document, prompts = brief.task, brief.document, self.prompts
        parts = [self._goal]
        if document is not None:
            parts += [fill(prompts.part, part=brief.part)] if brief.part and prompts.part else []
            parts.append(fence("document", brief.shown, document.address))
        elif task.done or task.what != self.settings.goal:
            means = f"\nDone when: {task.done}" if task.done else ""
            parts.append(fence("task", task.what + means))
        parts += [fence("result", each.text, each.name) for each in self.inputs(brief)[0]]
        if brief.earlier_effects:
            effects = fence("observation", "\n".join(brief.earlier_effects))
            parts.append(f"{prompts.earlier_effects}\n{effects}")
        system = self._instructions(task, reads=document is not None)
        return [Message("system", system), Message("user", joined(*parts))]

    def history(self, brief: Brief) -> History:
        system, user = self.opening(brief)
        common = len(system.text) + len(self._goal) if brief.peers else 0
        return History((system, user), self.specs(brief.task), common)

    def inputs(self, brief: Brief) -> tuple[list[Piece], list[Gap]]:
        """The results that a task depends on, as it is shown them, and what had to be cut."""
        if not brief.inputs:
            return [], []
        pieces = [Piece.of(trusted) for trusted in brief.inputs]
        room = self.room * 2 // 3 if self.tools else self.room
        return fitted(pieces, room, f"task {brief.task.id}")

    def _instructions(self, task: Task, *, reads: bool) -> str:
        prompts = self.prompts
        parts = [prompts.document if reads else prompts.task, prompts.data]
        if task.output_type is not None:
            parts.append(fill(prompts.typed, schema=schema_of(task.output_type)))
        elif self.settings.quotes and (reads or self.tools):
            parts.append(prompts.findings if reads else prompts.sources)
            parts += filter(None, [prompts.quoting, prompts.caveats])
        if self.settings.also:
            parts.append(prompts.questions)
        if reads and self.fields is not None:
            parts.append(fill(prompts.fields, schema=self.fields.schema))
            if self.quotes_fields:
                parts.append(fill(prompts.cell_quotes, columns="each field"))
        return joined(*parts)


def fitted(pieces: Sequence[Piece], room: int, reader: str) -> tuple[list[Piece], list[Gap]]:
    """Pieces that take at most `room` tokens together. The longest are cut, each as a named gap."""
    sizes = [tokens.estimate(each.text) for each in pieces]
    shown, gaps = [], []
    for piece, size, limit in zip(pieces, sizes, even_limits(sizes, room), strict=True):
        keep = len(piece.text) if limit >= size else len(piece.text) * limit // size
        shown.append(Piece(piece.name, clip(piece.text, keep)))
        if keep < len(piece.text):
            cut = f"{len(piece.text) - keep:,} of its {len(piece.text):,} characters"
            gaps.append(
                Gap(f"the end of {piece.name}'s result, for {reader}", f"{cut} did not fit")
            )
    return shown, gaps
