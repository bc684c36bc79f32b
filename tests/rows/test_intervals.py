import random
from fractions import Fraction
from math import comb

import pytest

from fanout.rows.intervals import interval


def by_the_book(of, read, yes, failed):
    def most(x):
        def chance(marked):
            ways = sum(comb(marked, k) * comb(of - marked, read - k) for k in range(x + 1))
            return Fraction(ways, comb(of, read))

        return max(marked for marked in range(of + 1) if chance(marked) > Fraction(1, 40))

    no = read - yes - failed
    return of - most(no + failed), most(yes + failed)


def test_every_small_sample_gets_the_exact_bounds():
    for of in (0, 1, 2, 5, 10, 16):
        for read in range(of + 1):
            for yes in range(read + 1):
                for failed in range(min(read - yes, 2) + 1):
                    found = interval(of=of, read=read, yes=yes, failed=failed)
                    assert found == by_the_book(of, read, yes, failed)


def test_larger_samples_get_the_exact_bounds():
    draw = random.Random(1)
    for _ in range(25):
        of = draw.randint(50, 300)
        read = draw.randint(1, min(of, 80))
        yes = draw.randint(0, read)
        failed = draw.randint(0, min(read - yes, 5))
        found = interval(of=of, read=read, yes=yes, failed=failed)
        assert found == by_the_book(of, read, yes, failed)


@pytest.mark.parametrize("of", [40, 80, 400, 1_000_000])
def test_a_chance_of_exactly_one_in_forty_is_not_above_it(of):
    assert interval(of=of, read=1, yes=0, failed=0) == (0, of - of // 40 - 1)
    assert interval(of=of, read=1, yes=1, failed=0) == (of // 40 + 1, of)


def test_reading_everything_leaves_only_the_failed_rows_in_doubt():
    assert interval(of=4000, read=4000, yes=412, failed=3) == (412, 415)


def test_reading_nothing_says_nothing():
    assert interval(of=4000, read=0, yes=0, failed=0) == (0, 4000)


def test_a_million_rows_get_the_exact_bound():
    of, read, yes = 1_000_000, 300, 12
    _, high = interval(of=of, read=read, yes=yes, failed=0)
    ways = [
        sum(comb(marked, k) * comb(of - marked, read - k) for k in range(yes + 1))
        for marked in (high, high + 1)
    ]
    assert ways[0] * 40 > comb(of, read) >= ways[1] * 40


@pytest.mark.parametrize("counts", [(5, 6, 0, 0), (5, 3, 2, 2), (5, 3, -1, 0), (5, 3, 1, -1)])
def test_impossible_counts_are_refused(counts):
    with pytest.raises(ValueError, match="no sample"):
        interval(**dict(zip(("of", "read", "yes", "failed"), counts, strict=True)))
