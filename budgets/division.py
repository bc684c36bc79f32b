"""Dividing a budget into fixed shares, and deciding when a share can be funded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise


@dataclass(frozen=True, slots=True)
class Claim:
    """One task's claim on a budget: the least it needs to finish, and its weight."""

    need: int
    weight: int | Fraction = 1


def divide(money: int, claims: Sequence[Claim], *, reserve: int = 0, rounds: int = 1) -> list[int]:
    """Each claim's share of what is left after the reserve for coordination.

    Where tasks come in `rounds`, this round gets its part of the rest. No share is below its
    need, so on a tight budget the shares add up to more than there is: fund them in one fixed
    order with `fund`, as finished workers hand back what they did not spend.
    """
    if rounds < 1 or any(claim.weight <= 0 for claim in claims):
        raise ValueError("weights and rounds must be above zero")
    pool = max(money - reserve, 0) // rounds
    total = sum(claim.weight for claim in claims)
    return [max(claim.need, pool * claim.weight // total) for claim in claims]


def apportion(amount: int, weights: Sequence[int]) -> list[int]:
    """Whole parts in proportion to the weights, which add up to exactly the amount."""
    total = sum(weights)
    marks = [amount * so_far // total for so_far in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(marks)]


def fund(share: int, need: int, *, free: int, reserve: int, more_coming: bool) -> int | None:
    """How much to give the next task in the order now, or None if it cannot start.

    While money may still be handed back, a task waits for its whole share. After that it takes
    what there is, if that meets its need. So timing decides when a task starts, not whether.
    """
    spare = free - reserve
    if spare >= share:
        return share
    return spare if spare >= need and not more_coming else None
