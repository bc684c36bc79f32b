"""The sizes of a merge's calls, and the money that they take. No I/O."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fanout.gate import Terms
from fanout.records import tokens
from fanout.run.stage import BYTES_A_TOKEN, SHORT_REPLY, USUAL_REPLY, Results
from fanout.workers import Briefing
from fanout.workers.values import schema_of
from merge import levels

_USUAL_CAP = 2048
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

    `workers` wrote the results. Each of `revisions` is a critique and a rewrite.
    """

    def __init__(
        self, terms: Terms, workers: Briefing, output_type: Any, revisions: int = 0
    ) -> None:
        prompts, context = workers.prompts, terms.endpoint.context_window
        self.terms = terms
        self.revisions = revisions
        visible = min(workers.cap, _VISIBLE) if workers.terms.endpoint.reasoning else workers.cap
        self._result = visible + _FENCE
        cap = min(terms.cap(_USUAL_CAP), context // (8 if revisions else 4))
        self.left_out = min(2000, context // 8)  # bytes
        schema = "" if output_type is None else prompts.typed + schema_of(output_type)
        instructions = max(prompts.merge + prompts.revise, prompts.inner_merge, key=len)
        prompt = instructions + prompts.citations + prompts.data + schema + workers.settings.goal
        self._prompt = tokens.estimate(prompt) + 50
        self._prompt_bytes = tokens.bound(prompt) + self.left_out + 300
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
        """Enough for the tree over these results, with the unknown ones at their longest.

        Its calls wait for each other's holds, so it needs what they can really cost, at twice a
        realistic count and full output caps, and the looser bound of only one at a time.
        """
        sizes = results.assuming(self._result, self._result * BYTES_A_TOKEN)
        if not sizes.count:
            return 0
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
        return total + largest

    def least(self, results: Results) -> int:
        """Enough for the cheapest tree, with the unknown results like the longest so far."""
        longest = min(max(results.largest, SHORT_REPLY), self._result)
        sizes = results.assuming(longest, longest * BYTES_A_TOKEN)
        return min(self._need(sizes, each) for each in self._layouts(sizes)) if sizes.count else 0

    def affordable(self, sizes: Results, money: int) -> Layout:
        """The widest layout that this money pays for, or else the cheapest."""
        needs = {layout: self._need(sizes, layout) for layout in self._layouts(sizes)}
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

    def _need(self, sizes: Results, layout: Layout) -> int:
        """The most that is spent and held at any moment, with the calls made one at a time.

        The last call starts on a low cap. If it is cut, its continuation needs only a small hold.
        """
        price, output = self.terms.price, layout.inner + _FENCE
        need = spent = 0
        count, size = sizes.tokens, sizes.bytes
        for calls in levels(sizes.count, sizes.tokens, sizes.largest, layout.room, output):
            last = self.terms.lowered(layout.cap, sizes.reply)
            cap = last if calls == 1 else self.inner_cap(layout)
            real = price.worst((self._prompt + count // calls) * 4 // 3, cap)
            read = size * min(layout.room, count) // count
            hold = price.worst(self._prompt_bytes - self.left_out * 3 // 4 + read, cap)
            need, spent = max(need, spent + (calls - 1) * real + hold), spent + calls * real
            count, size = calls * output, calls * output * BYTES_A_TOKEN
        return need

    def expected(self, results: Results) -> int:
        sizes = results.assuming(min(USUAL_REPLY, self._result), 0)
        total, count, output = 0, sizes.tokens, min(2 * USUAL_REPLY, self.layout.inner)
        call = 0
        for calls in levels(sizes.count, sizes.tokens, sizes.largest, self.layout.room, output):
            call = self.terms.usual(self._prompt + count // calls, output)
            total, count = total + calls * call, calls * output
        return total + bool(self.revisions) * 2 * call
