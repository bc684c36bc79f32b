"""How many of all the rows are of a kind, going by a fair sample of them.

The sample is drawn without replacement, so the bounds are exact hypergeometric ones. The normal
approximation covers a rare value far less often than it claims to.
"""

from __future__ import annotations

import math
from bisect import bisect_left

_ODDS = 40  # one chance in 40 on each side makes a 95% interval


def interval(*, of: int, read: int, yes: int, failed: int) -> tuple[int, int]:
    """The 95% bounds on a count among `of` rows, when `yes` of a random `read` were counted.

    `read` includes the `failed` rows, which could have gone either way and so count both ways.
    The bounds are for sampling alone, and do not cover a model's mistakes.
    """
    if not (yes >= 0 and failed >= 0 and yes + failed <= read <= of):
        raise ValueError(f"no sample has {of=}, {read=}, {yes=} and {failed=}")
    return of - _most(read - yes, of, read), _most(yes + failed, of, read)


def _most(seen: int, of: int, read: int) -> int:
    """The most marked rows with which it is still plausible to see no more than `seen`."""
    possible = range(seen, of - (read - seen) + 1)
    first_out = bisect_left(possible, True, key=lambda k: not _plausible(seen, of, k, read))
    return possible[first_out - 1]


def _plausible(seen: int, of: int, marked: int, read: int) -> bool:
    if seen * of >= marked * read:  # at or above the mean, the chance is a half or more
        return True
    ratio = _chance(seen, of, marked, read) * _ODDS
    rounding = 1e-12 + 4e-15 * math.lgamma(of + 1)
    return ratio > 1 if abs(ratio - 1) > rounding else _exactly_plausible(seen, of, marked, read)


def _chance(seen: int, of: int, marked: int, read: int) -> float:
    """Of at most `seen`, which is below the mean, so that the terms soon fade."""
    others = of - marked
    term = math.exp(_log_ways(marked, seen) + _log_ways(others, read - seen) - _log_ways(of, read))
    total = term
    while term > total * 1e-17:
        term *= seen * (others - read + seen) / ((marked - seen + 1) * (read - seen + 1))
        total += term
        seen -= 1
    return total


def _exactly_plausible(seen: int, of: int, marked: int, read: int) -> bool:
    """The same sum in whole numbers. It is slow, and only settles what floats cannot."""
    others = of - marked
    total = term = math.comb(marked, seen) * math.comb(others, read - seen)
    while term:
        term = term * seen * (others - read + seen) // ((marked - seen + 1) * (read - seen + 1))
        total += term
        seen -= 1
    return total * _ODDS > math.comb(of, read)


def _log_ways(among: int, chosen: int) -> float:
    return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
