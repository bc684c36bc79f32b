"""The worker that fills a form: for a pack of short rows at once, or for one long text."""

from __future__ import annotations

import contextlib
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fanout.gate import Terms
from fanout.records import tokens
from fanout.records.errors import ContextFull, CutOff, Excluded, Limit
from fanout.records.fences import fence, record
from fanout.records.messages import Message
from fanout.records.text import storable
from fanout.workers.briefing import Brief
from fanout.workers.caller import Caller, History, bound, overhead
from fanout.workers.fields import MARK, misquoted
from fanout.workers.forms import Form
from fanout.workers.prompts import Prompts, fill, joined
from fanout.workers.review import combine
from fanout.workers.sloppy import value_at, values_in
from fanout.workers.worker import HALVINGS, halves_of
from merge import Reason, Removal, Result, says_nothing
from merge.phrases import is_refusal

TRIES = 3
OWN_EVIDENCE = 500  # characters; a row this short is read at a glance, so it needs no quote

_LONGEST_REPLY = 4096  # tokens of a pack's; models lose their place in longer lists
_LEAST_CAP = 256
_LARGEST_PART = 50_000
_FEWEST = 5  # rows of a reply that stops early, for its length to be taken as a limit
_RENAMED = 3  # rows of one reply, under numbers that its pack does not have; fewer are slips

RowOutcome = Result | Excluded
_NUMBER = re.compile(r"[0-9]{1,9}")


class Instructions:
    """What the workers of one stage are told. `what` is the prompt for their kind of work."""

    def __init__(
        self, form: Form, what: str, question: str, prompts: Prompts, terms: Terms, *, quotes: bool
    ) -> None:
        self.form, self.prompts, self.terms = form, prompts, terms
        self.quotes = quotes and bool(form.quoted)
        self._what = joined(what, fence("task", question) if question else None, prompts.data)
        self.most = self._cap(_LONGEST_REPLY)
        self.widest = max(self.most, terms.cap(0))  # once a reply has been cut
        prompt = tokens.estimate(self.system(packed=True, quotes=True)) + 100
        self.room = min(terms.room(prompt, self.most), _LARGEST_PART)
        terms.require_room(self.room)
        # A reasoning model thinks within the same cap.
        self.longest_reply = self.most // (4 if terms.endpoint.reasoning else 2)

    def system(self, *, packed: bool, quotes: bool) -> str:
        prompts, form = self.prompts, self.form
        cells = prompts.items if form.lists else prompts.cells
        return joined(
            self._what,
            prompts.pack if packed else prompts.one_row,
            fill(cells, schema=form.shown),
            None if form.needed else prompts.silence,
            fill(prompts.cell_quotes, columns=", ".join(form.quoted))
            if quotes and self.quotes
            else None,
        )

    def size(self, *, packed: bool, quotes: bool) -> tuple[int, int]:
        """A realistic count and a bound of a request, but for its rows."""
        system = Message("system", self.system(packed=packed, quotes=quotes))
        schema = self.terms.endpoint.structured_output * (2 * len(self.form.shown) + 1000)
        count = tokens.estimate(system.text) + 20 + schema // 12
        return count, bound([system, Message("user", self.prompts.part)]) + overhead(()) + schema

    def cap_for(self, reply: int, *, packed: bool) -> int:
        """The output cap for a reply that should be this long.

        To continue a reply pays for its text again, so a long text gets a wider margin.
        """
        return self._cap(_LONGEST_REPLY if self.form.lists else reply * (2 if packed else 4))

    def _cap(self, wanted: int) -> int:
        endpoint, wanted = self.terms.endpoint, max(wanted, _LEAST_CAP)
        if endpoint.max_output is not None:
            return self.terms.cap(wanted) if endpoint.reasoning else min(self.terms.cap(0), wanted)
        thinking = self.terms.cap(0)  # which is nothing, unless it reasons
        return min(thinking + min(wanted, _LONGEST_REPLY), endpoint.context_window // 4)


@dataclass(slots=True, eq=False)
class _Row:
    """`result` may stand although it is asked again, for its quotes."""

    brief: Brief
    text: str
    tries: int = 0
    complaint: str = ""
    result: Result | None = None
    failure: Excluded | None = None

    @property
    def is_short(self) -> bool:
        return len(self.text) <= OWN_EVIDENCE

    @property
    def outcome(self) -> RowOutcome:
        return self.result or self.failure or Excluded(Reason.CHECK_FAILED, self.complaint)


class PackWorker:
    def __init__(self, instructions: Instructions, caller: Caller) -> None:
        self._instructions = instructions
        self._form = instructions.form
        self._prompts = instructions.prompts
        self._caller = caller

    async def fill_pack(self, briefs: Sequence[Brief]) -> list[RowOutcome]:
        """Rows that the reply gets wrong are asked again without the rest. Raises only to halt."""
        rows = [_Row(brief, brief.shown) for brief in briefs]
        packs = deque([rows])
        ran_into: Limit | None = None
        while packs:
            pack = packs.popleft()
            try:
                again, most = await self._ask(pack)
            except Excluded as error:
                narrower = isinstance(error, ContextFull | CutOff) or error.reason is Reason.REFUSED
                if isinstance(error, CutOff) and not error.output:
                    ran_into = error.limit
                elif error.reason is Reason.OVER_BUDGET:  # which the halving may have used up
                    error.limit = error.limit or ran_into
                if narrower and len(pack) > 1:
                    packs += [pack[: len(pack) // 2], pack[len(pack) // 2 :]]
                    continue
                if len(pack) > 1:
                    error.output = None  # it has other rows in it
                for row in pack:
                    row.failure = error
            else:
                packs += [again[at : at + most] for at in range(0, len(again), most)]
        return [row.outcome for row in rows]

    async def fill_one(self, brief: Brief, halvings: int = HALVINGS) -> RowOutcome:
        """In halves, if its text turns out not to fit."""
        row = _Row(brief, brief.shown)
        try:
            await self._converse(row)
        except Excluded as error:
            row.failure = error
        halves = halves_of(brief.document) if isinstance(row.outcome, ContextFull) else []
        if not halvings or len(halves) < 2:
            return row.outcome
        results = []
        for half in halves:
            outcome = await self.fill_one(
                replace(brief, document=half, part="only a part"), halvings - 1
            )
            if isinstance(outcome, Excluded):
                return outcome
            results.append(outcome)
        whole = combine(results, brief.prefix)
        return replace(whole, value=whole.value or [])

    async def _ask(self, pack: Sequence[_Row]) -> tuple[list[_Row], int]:
        """The rows to ask again, and how many at once: as many as the model kept going for."""
        quotes = self._instructions.quotes and not all(row.is_short for row in pack)
        prompt = "\n".join(record(number, row.text) for number, row in enumerate(pack, 1))
        if told := [f"{n}: {row.complaint}" for n, row in enumerate(pack, 1) if row.complaint]:
            prompt += "\n\n" + fill(self._prompts.pack_again, problems="\n".join(told))
        # What a cut reply lacks is asked for afresh, which is surer than joining its pieces.
        # Below nought, not even a reply that was cut for want of money is continued.
        caller = self._caller if len(pack) == 1 else replace(self._caller, continuations=-1)
        cut = None
        try:
            reply = await self._complete(
                caller, self._opening(prompt, pack[0], True, quotes), pack, quotes
            )
        except Excluded as error:
            if not error.output or error.reason not in (Reason.TRUNCATED, Reason.OVER_BUDGET):
                raise
            reply, cut = error.output, error
        given = self._by_number(reply, len(pack))
        if not given and (cut or is_refusal(reply)):
            raise cut or Excluded(Reason.REFUSED, "the model declined the task", reply)
        again = []
        for number, row in enumerate(pack, 1):
            if cut and number not in given:
                again.append(row)
            elif not self._accepts(row, given.get(number, []), packed=True):
                again += [row] if row.tries < TRIES else []
        stopped_early = not cut and _FEWEST <= len(given) == max(given, default=0)
        return again, len(given) if stopped_early else len(pack)

    async def _converse(self, row: _Row) -> None:
        brief, prompts, quotes = row.brief, self._prompts, self._instructions.quotes
        assert brief.document is not None
        part = fill(prompts.row_part, part=brief.part) if brief.part else None
        prompt = joined(part, fence("document", row.text, brief.document.address))
        history = self._opening(prompt, row, False, quotes)
        while row.tries < TRIES:
            reply = await self._complete(self._caller, history, [row], quotes, packed=False)
            if is_refusal(reply):
                raise Excluded(Reason.REFUSED, "the model declined the task", reply)
            try:
                given, beside = _only_value(reply)
            except ValueError as error:
                row.tries, row.complaint = row.tries + 1, str(error)
            else:
                if self._accepts(row, [given], packed=False, beside=beside):
                    return
            told = fill(prompts.rejected, why=row.complaint)
            history.messages += [Message("assistant", reply or "."), Message("user", told)]
        raise Excluded(Reason.CHECK_FAILED, row.complaint, reply)

    def _opening(self, prompt: str, first: _Row, packed: bool, quotes: bool) -> History:
        system = self._instructions.system(packed=packed, quotes=quotes)
        common = len(system) if first.brief.peers else 0
        return History([Message("system", system), Message("user", prompt)], common=common)

    async def _complete(
        self,
        caller: Caller,
        history: History,
        rows: Sequence[_Row],
        quotes: bool,
        packed: bool = True,
    ) -> str:
        form = self._form
        length = sum(
            form.reply_tokens(tokens.estimate(row.text), quotes=quotes and not row.is_short)
            for row in rows
        )
        cap, widest = self._instructions.cap_for(length, packed=packed), self._instructions.widest
        schema = form.schema(packed=packed, quotes=quotes)
        reply = await caller.complete(history, cap, total=3 * widest, schema=schema, widest=widest)
        return storable(reply.text)

    def _accepts(self, row: _Row, given: Sequence[Any], *, packed: bool, beside: str = "") -> bool:
        row.tries += 1
        checks = self._instructions.quotes and not row.is_short
        try:
            if len(given) != 1:
                raise ValueError(f"it was {'given twice' if given else 'left out of the reply'}")
            result = self._form.read(given[0], row.brief.read if checks else (), packed=packed)
        except ValueError as error:
            row.complaint = storable(str(error))
            return row.result is not None
        if beside:
            removed = (*result.removed, Removal(beside, "it stands outside the fields"))
            result = replace(result, removed=removed)
        first, row.result, row.complaint = row.result is None, result, misquoted(result)
        return not (first and row.complaint)

    def _by_number(self, reply: str, most: int) -> dict[int, list[Any]]:
        given: dict[int, list[Any]] = {}
        keys = ("_id",) if "id" in self._form.columns else ("_id", "id")
        for value in values_in(reply):
            for number, entry in _numbered(value, keys):
                given.setdefault(number, []).append(entry)
        if not given and most == 1:
            with contextlib.suppress(ValueError):
                return {1: [_only_value(reply)[0]]}
        ours = {number: each for number, each in given.items() if number <= most}
        # A model that counts from nought, or goes by numbers in the texts, has mixed the rows up.
        renamed = min(len(given), most) - len(ours)
        return {} if 0 in given or renamed >= _RENAMED else ours


def _numbered(value: Any, keys: Sequence[str]) -> Iterator[tuple[int, Any]]:
    """The rows in a value, however it wraps them."""
    if isinstance(value, list):
        for item in value:
            yield from _numbered(item, keys)
    elif isinstance(value, dict):
        if (key := next((key for key in keys if key in value), None)) is not None:
            if _NUMBER.fullmatch(number := str(value[key]).strip()):
                yield int(number), {name: each for name, each in value.items() if name != key}
            return
        for name, inner in value.items():
            if _NUMBER.fullmatch(name) and isinstance(inner, dict):
                yield int(name), {k: each for k, each in inner.items() if k not in keys}
            else:
                yield from _numbered(inner, keys)


def _only_value(reply: str) -> tuple[Any, str]:
    """The fields of a reply about one text, and the words beside them."""
    mark = MARK.search(reply)
    opening = re.compile(r"[{\[]" if mark else r"\{|^\s*\[").search(
        reply, mark.end() if mark else 0
    )
    if opening is None:
        if says_nothing(reply):
            return {}, ""
        raise ValueError("the line FIELDS and its JSON object are missing")
    value, end = value_at(reply, opening.end() - 1)
    beside = reply[: (mark or opening).start()] + reply[end:]
    beside = re.sub(r"`{3}(?:json)?", "", beside).strip()
    return value, "" if says_nothing(beside) else beside
