"""The sizes of a merge's calls, and the money that they take. No I/O."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fanout.gate import Terms
from fanout.records import tokens
from fanout.run.stage import BYTES_A_TOKEN, SHORT_REPLY, USUAL_REPLY, Cost, Results
from fanout.workers import Briefing
from fanout.workers.values import schema_of
from merge import levels

TOKENS_A_WORD = 2  # with its share of citations
_USUAL_CAP = 2048
_LARGEST_CAP = 4096  # which every provider allows; a longer text is continued
_LARGEST_BACKGROUND = 6000
_LARGEST_ROOM = 48_000
_FAN_IN = 8  # inner merges are asked to be short enough for this many to fit one call
_VISIBLE = 1024  # how much of a reasoning worker's larger cap is taken to become text
_FENCE = 30  # tokens


@dataclass(frozen=True, slots=True)
class Layout:
    """One call reads `room` tokens of results, and writes `cap`. An inner merge writes `inner`."""

    room: int
    inner: int
    cap: int


class MergeBudget:
    """How large a merge's calls are, and so what must be reserved for them.

    `workers` wrote the results. Each of `revisions` is a critique and a rewrite. Every call would
    like to be shown so many tokens of `background`, and has `more` of instructions than usual. The
    last is asked for at most so many `words`.
    """

    def __init__(
        self,
        terms: Terms,
        workers: Briefing,
        output_type: Any,
        revisions: int = 0,
        *,
        background: int = 0,
        more: int = 0,
        words: int = 0,
    ) -> None:
        prompts, context = workers.prompts, terms.endpoint.context_window
        self.terms = terms
        self.revisions = revisions
        visible = min(workers.cap, _VISIBLE) if workers.terms.endpoint.reasoning else workers.cap
        self._result = visible + _FENCE
        cap = terms.cap(max(_USUAL_CAP, min(words * TOKENS_A_WORD, _LARGEST_CAP)))
        cap = min(cap, context // (8 if revisions else 4))
        self.background = min(background, context // 8, _LARGEST_BACKGROUND)
        self.left_out = min(2000, context // 8)  # bytes
        schema = "" if output_type is None else prompts.typed + schema_of(output_type)
        instructions = max(prompts.merge + prompts.revise, prompts.inner_merge, key=len)
        prompt = instructions + prompts.citations + prompts.data + schema + workers.settings.asked
        more += self.background
        self._prompt = tokens.estimate(prompt) + more + 50
        self._prompt_bytes = tokens.bound(prompt) + more * BYTES_A_TOKEN + self.left_out + 300
        room = terms.room(self._prompt + self.left_out // 3 + (2 * cap if revisions else 0), cap)
        terms.require_room(room)
        room = min(room, _LARGEST_ROOM)
        self.layout = Layout(
            room, min(cap, max(room // _FAN_IN, min(256, room // 2 - _FENCE))), cap
        )

    def inner_cap(self, layout: Layout) -> int:
        """The output cap of an inner merge, which a reasoning model also has to think in."""
        return layout.cap if self.terms.endpoint.reasoning else layout.inner

    def reserve(self, results: Results) -> int:
        """Enough for the tree over these results, with the unknown ones at their longest."""
        return sum(self.at_worst(self.at_longest(results)))

    def at_longest(self, results: Results) -> Results:
        return results.assuming(self._result, self._result * BYTES_A_TOKEN)

    def as_so_far(self, results: Results) -> Results:
        longest = min(max(results.largest, SHORT_REPLY), self._result)
        return results.assuming(longest, longest * BYTES_A_TOKEN)

    def as_usual(self, results: Results) -> Results:
        return results.assuming(min(USUAL_REPLY, self._result), 0)

    def at_worst(self, sizes: Results) -> tuple[int, int]:
        """What a tree's calls can really cost, and how much more than that one of them holds.

        They wait for each other's holds, so the looser bound is needed for only one at a time. The
        cost is at twice a realistic count, and full output caps.
        """
        if not sizes.count:
            return 0, 0
        price, layout = self.terms.price, self.layout
        total = largest = 0
        count, size, output = min(sizes.bytes, 2 * sizes.tokens), sizes.bytes, layout.inner + _FENCE
        for calls in levels(sizes.count, sizes.tokens, sizes.largest, layout.room, output):
            cap = layout.cap if calls == 1 else self.inner_cap(layout)
            read = 2 * self._prompt + -(-count // calls)
            real = price.worst(read, cap)
            bound = self._prompt_bytes + min(size, size * 2 // calls)
            total += calls * real
            largest = max(largest, price.worst(bound, cap) - real)
            count, size = calls * output, calls * output * BYTES_A_TOKEN
        if self.revisions:  # which also read the drafts
            real = price.worst(read + 2 * cap, cap)
            total += 2 * self.revisions * real
            largest = max(largest, price.worst(bound + 2 * cap * BYTES_A_TOKEN, cap) - real)
        return total, largest

    def least(self, results: Results) -> int:
        """Enough for the cheapest tree, with the unknown results like the longest so far."""
        if not (sizes := self.as_so_far(results)).count:
            return 0
        return min(self.need(sizes, each)[0] for each in self._layouts(sizes))

    def affordable(self, sizes: Results, money: int) -> Layout:
        """The widest layout that this money pays for, or else the cheapest."""
        needs = {layout: self.need(sizes, layout)[0] for layout in self._layouts(sizes)}
        return next(
            (each for each in needs if needs[each] <= money), min(needs, key=needs.__getitem__)
        )

    def _layouts(self, sizes: Results) -> Iterator[Layout]:
        """From the widest down. A smaller call has a smaller hold, but more of them cost more."""
        yield (full := self.layout)
        short, room = min(full.inner, sizes.reply), min(full.room, sizes.tokens)
        if sizes.tokens <= full.room:
            room = room * 2 // 3
        while room >= 2 * max(sizes.largest, short + _FENCE) + 2 * _FENCE:
            for inner in sorted({min(full.inner, room // _FAN_IN), short}, reverse=True):
                yield Layout(room, max(inner, short), full.cap)
            room = room * 2 // 3

    def need(self, sizes: Results, layout: Layout, reply: int = 0) -> tuple[int, int]:
        """The most that is spent and held at once, with one call at a time; and what is spent.

        The last call starts on a low cap, unless a long `reply` is asked for. If it is cut, its
        continuation needs only a small hold.
        """
        price, output = self.terms.price, layout.inner + _FENCE
        need = spent = 0
        count, size = sizes.tokens, sizes.bytes
        for calls in levels(sizes.count, sizes.tokens, sizes.largest, layout.room, output):
            last = max(self.terms.lowered(layout.cap, sizes.reply), reply)
            cap = last if calls == 1 else self.inner_cap(layout)
            real = price.worst((self._prompt + count // calls) * 4 // 3, cap)
            read = size * min(layout.room, count) // count
            hold = price.worst(self._prompt_bytes - self.left_out * 3 // 4 + read, cap)
            need, spent = max(need, spent + (calls - 1) * real + hold), spent + calls * real
            count, size = calls * output, calls * output * BYTES_A_TOKEN
        return need, spent

    def call(self, read: int, write: int) -> Cost:
        """Of a call beside the tree, that reads and writes so many tokens."""
        price, cap = self.terms.price, max(self.terms.lowered(self.layout.cap, write), write)
        size = self._prompt_bytes - self.left_out + read * BYTES_A_TOKEN
        return Cost(
            need=price.worst(size, cap),
            expected=self.terms.usual(self._prompt + read, write),
            ample=price.worst((self._prompt + read) * 4 // 3, cap),
            worst=price.worst(2 * (self._prompt + read), max(self.layout.cap, cap)),
        )

    def expected(self, results: Results, reply: int = 0) -> int:
        sizes = self.as_usual(results)
        total, count, output = 0, sizes.tokens, min(2 * USUAL_REPLY, self.layout.inner)
        call = 0
        for calls in levels(sizes.count, sizes.tokens, sizes.largest, self.layout.room, output):
            call = self.terms.usual(
                self._prompt + count // calls, reply if reply and calls == 1 else output
            )
            total, count = total + calls * call, calls * output
        return total + bool(self.revisions) * 2 * call
