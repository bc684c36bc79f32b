"""A run's money: the ledger, with the later stages reserved for before any share is funded.

Shares are worked out so as to leave the later stages all that they would like. When that leaves too
little, a task may still start on what they do not strictly need. On an account, only what the run
has drawn is free, so a funded share and the least reserve are safe from others.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from budgets import Claim, Ledger, Share, divide
from fanout.gate.draws import Draw
from fanout.journal.calls import Spent
from fanout.run.stage import Cost, Extent, Results, Stage

_NOTHING = Spent()
_LARGEST_PART = 3  # no share is raised above this part of the money, so a runaway cannot take all


@dataclass(frozen=True, slots=True)
class Bid:
    """What one worker asks for, beyond what it has `spent`. A `fixed` amount is not worked out.

    `slack` is the part of its need that it will hand back, unless a call of its is lost.
    """

    cost: Cost
    weight: int | Fraction = 1
    fixed: int | None = None
    spent: Spent = _NOTHING
    slack: int = 0

    @classmethod
    def of(cls, cost: Cost, least: int, weight: int | Fraction, share: int | None) -> Bid:
        """The worker is known to need the `least`. A `share` is the user's."""
        if least > cost.need:
            cost = replace(cost, need=least, ample=max(cost.ample, least))
        if share is None:
            return cls(cost, weight)
        share = max(share, least)
        return cls(replace(cost, need=min(cost.need, share)), fixed=share)


class Funds:
    """The reserve follows the real `results`, as they come in."""

    def __init__(self, ledger: Ledger, results: Results, draw: Draw | None = None) -> None:
        self.results = results
        self.on_account = draw is not None
        self._ledger = ledger
        self._draw = draw
        self._for_stage = 0
        self._coordinating: list[Share] = []
        self._later: Sequence[Stage] = ()
        self._open = 0

    @property
    def ran_out(self) -> str:
        """What to say of work that was not funded."""
        return self._draw.ran_out if self._draw and self._draw.met else "the budget ran out first"

    def set_aside(self, what: str) -> str:
        """The note for work that fails `could_have`. It may be the account that the run has met."""
        draw, whole = self._draw, "the whole budget"
        if draw is not None and draw.books.budget < self._ledger.granted:
            draw.met, whole = True, f"the whole account {draw.account!r}"
        return f"it was set aside: {whole} could not pay for {what}"

    def left(self) -> int:
        """What the run could still spend."""
        ledger = self._ledger
        return (
            min(ledger.granted, self._draw.reach if self._draw else ledger.granted) - ledger.spent
        )

    def keep_for(self, later: Sequence[Stage]) -> None:
        self._later = later

    def reserve(self, more_results: int = 0) -> int:
        results = self.results.awaiting(self._open + more_results)
        return sum(stage.reserve(results) for stage in self._later)

    def least_reserve(self, more_results: int = 0) -> int:
        results = self.results.awaiting(self._open + more_results)
        return sum(stage.least_reserve(results) for stage in self._later)

    def spare(self, more_results: int = 0) -> int:
        """Money that no share owns and no later stage needs."""
        return max(self._free() - self.least_reserve(more_results), 0)

    def spare_of_budget(self) -> int:
        """The same, with what is not drawn yet. The gate draws for a share that has grown."""
        free = self._ledger.free
        if self._draw is not None:
            free = min(free, self._draw.reach - self._taken())
        return max(free - self.least_reserve(), 0)

    def has(self, amount: int, more_results: int = 1) -> bool:
        """Whether this much is spare. The full reserve is tried first, as it is quick to find."""
        plenty = self._free() - amount >= self.reserve(more_results)
        return plenty or self.spare(more_results) >= amount

    def ask(self, amount: int, least: int, more_results: int = 1, *, idle: bool) -> bool:
        """Ask the account to make this much spare. False if waiting for it would be in vain.

        Less than `least` is of no use. An `idle` run has no worker that will hand money back.
        """
        if self._draw is None:
            return False
        taken = self._taken() + self.least_reserve(more_results)
        return self._draw.ask(taken + amount, taken + least, idle=idle)

    async def draw(self, amount: int, least: int, more_results: int = 1) -> None:
        """With no worker running: wait until this much is spare, or all that there will be."""
        while self._draw is not None and self.ask(amount, least, more_results, idle=True):
            await self._draw.answered()

    async def draw_for(self, stage: Stage) -> None:
        """As much of a stage's full reserve as the account has now, to keep while it runs."""
        if self._draw is not None:
            own = stage.reserve(self.results)
            self._for_stage = own and self._taken() + own + self.least_reserve()
            if self._draw.ask(self._for_stage, 0, idle=False, begun=True):
                await self._draw.answered()

    def claim(self) -> int:
        """The ceiling that covers all that the run has spent, has funded and must reserve."""
        return max(self._taken() + self.least_reserve(), self._for_stage)

    def at_hand(self, share: Share) -> int:
        """What the coordinator's share can count on."""
        if self._draw is None:
            return share.balance
        return min(share.balance, self._draw.ceiling - self._taken() - self.least_reserve())

    def borrowable(self, slack: int) -> int:
        """What is free if a worker's slack counts towards the reserve, as it comes back first."""
        if self._free() < self._ledger.free:
            return 0
        return max(self._ledger.free - max(self.least_reserve(1) - slack, 0), 0)

    def could_have(self, amount: int, results: int) -> bool:
        """Whether it would be, with the whole budget unspent and only these results to merge."""
        alone = Results(unknown=results, extent=self.results.extent)
        kept = sum(stage.least_reserve(alone) for stage in self._later)
        granted = self._ledger.granted
        return min(granted, self._draw.books.budget if self._draw else granted) - kept >= amount

    def lacking(self, amount: int) -> int:
        """How much more the budget would have to be, for this amount to be free."""
        return max(amount + self._ledger.deficit - self._ledger.free, 0)

    def allot(self, bids: Sequence[Bid], rounds: int = 1) -> list[int]:
        """Each worker's fixed share, by weight, from this round's part of the money.

        Where that would starve workers that make many calls, each gets more, and fewer can run.
        """
        free = self._ledger.free
        if self._draw is not None and (reach := self._draw.narrows_shares_to()) is not None:
            free = reach - self._taken()
        money = free - sum(bid.fixed or 0 for bid in bids)
        reserve = self.reserve(len(bids))
        most = max(free - self.least_reserve(), 0) // rounds // _LARGEST_PART
        claims = [
            Claim(max(bid.cost.need, min(bid.cost.ample, most)), bid.weight)
            for bid in bids
            if bid.fixed is None
        ]
        shares = iter(divide(money, claims, reserve=reserve, rounds=rounds))
        return [next(shares) if bid.fixed is None else bid.fixed for bid in bids]

    def open(self, amount: int, spent: Spent, old_limit: int | None) -> Share:
        """What a share that goes on has spent beyond its old limit was lost, and replaced."""
        self._open += 1
        limit = amount + spent.total
        limit = limit if old_limit is None else min(limit, old_limit)
        return self._ledger.open(limit, settled=spent.settled, uncertain=spent.uncertain)

    def enlarged(self, share: Share, need: int) -> Share:
        """In place of a share that is not yet used, one that meets `need` if money allows."""
        more = min(need - share.limit, self.spare_of_budget())
        if more <= 0:
            return share
        self._ledger.close(share)
        return self._ledger.open(share.limit + more)

    def close(self, share: Share) -> None:
        self._open -= 1
        self._ledger.close(share)

    def expect(self, extent: Extent | None) -> None:
        self.results = replace(self.results, extent=extent)

    def add_result(self, tokens: int, bytes: int) -> None:
        self.results = self.results.plus(bool(tokens), tokens, bytes)

    @contextlib.contextmanager
    def coordination(self, keep: int = 0) -> Iterator[Share]:
        """A share for the coordinator's own calls: all that is free, but for `keep`.

        It is not drawn from an account as a whole, but call by call.
        """
        share = self._ledger.open(max(self._ledger.free - keep, 0))
        self._coordinating.append(share)
        try:
            yield share
        finally:
            self._coordinating.remove(share)
            self._ledger.close(share)

    def _free(self) -> int:
        if self._draw is None:
            return self._ledger.free
        return min(self._ledger.free, self._draw.ceiling - self._taken())

    def _taken(self) -> int:
        """What is spent, held, or in workers' shares."""
        ledger, unused = self._ledger, sum(share.balance for share in self._coordinating)
        return ledger.granted + ledger.deficit - ledger.free - unused
