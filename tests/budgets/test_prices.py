import random
from fractions import Fraction

import pytest

from budgets import Price, Rates, Usage

M = 10**6
TIERED = Price((Rates(2 * M, 8 * M, M, 3 * M), Rates(4 * M, 16 * M, 2 * M, 6 * M, above=100)))


def test_each_kind_of_token_is_billed_at_its_own_rate():
    usage = Usage(input=100, output=10, cached=30, cache_write=20, reasoning=5)
    assert TIERED.cost(usage) == 50 * 2 + 30 * 1 + 20 * 3 + 10 * 8
    assert Price.per_million("2.50", 10, "1.25").cost(Usage(1000, 100, cached=400)) == 3_000_000


def test_one_tier_prices_the_whole_request():
    assert (TIERED.cost(Usage(100, 1)), TIERED.cost(Usage(101, 1))) == (208, 420)


def test_a_fraction_of_a_unit_is_rounded_up():
    assert Price.per_million("0.000001", 0).cost(Usage(1)) == 1


def test_a_token_budget_counts_each_token_once():
    usage = Usage(100, 10, cached=30, cache_write=20, reasoning=5)
    assert Price.per_token().cost(usage) == usage.total == 110


def test_a_price_is_free_only_if_every_rate_is():
    assert Price.per_million(0, 0).free
    assert not Price.per_million(0, 0, cached=1).free
    assert not Price((Rates(0, 0, 0, 0), Rates(0, 1, 0, 0, above=10))).free


@pytest.mark.parametrize(
    "counts", [{"input": -1}, {"input": 5, "cached": 3, "cache_write": 3}, {"reasoning": 1}]
)
def test_impossible_usage_is_refused(counts):
    with pytest.raises(ValueError, match=r"negative|larger than its whole"):
        Usage(**counts)


def prices(chance):
    for _ in range(1000):
        yield Price(
            tuple(
                Rates(*(chance.choice([0, chance.randrange(5 * M)]) for _ in range(4)), above)
                for above in (0, 50, 100)[: chance.randint(1, 3)]
            )
        )


def test_no_call_within_its_limits_costs_more_than_its_worst_case():
    chance = random.Random(1)
    for price in prices(chance):
        read, written = chance.randint(0, 150), chance.randint(0, 50)
        cached = chance.randint(0, read)
        usage = Usage(read, written, cached, chance.randint(0, read - cached))
        assert price.cost(usage) <= price.worst(read + chance.choice([0, 60]), written)


def test_the_affordable_cap_is_the_largest_that_fits():
    chance = random.Random(2)
    for price in prices(chance):
        money, read = chance.randint(0, 600), chance.randint(0, 150)
        fitting = [cap for cap in range(21) if price.worst(read, cap) <= money]
        assert price.affordable(money, read, 20) == max(fitting, default=0)


def test_a_cached_token_costs_the_full_rate_unless_a_lower_one_is_given():
    assert Price.per_million(2, 8).cost(Usage(1000, cached=1000)) == 2_000_000


def test_a_call_that_may_stay_under_a_cheaper_tier_is_held_at_the_dearer():
    price = Price((Rates(4 * M, 16 * M, 0, 0), Rates(M, M, 0, 0, above=100)))
    assert price.worst(200, 10) == 200 * 4 + 10 * 16


def test_a_scaled_price_is_never_below_the_true_one():
    price = Price((Rates(3, 5, 1, 7), Rates(9, 11, 13, 15, above=100)))
    assert price.scaled(Fraction(1, 2)).tiers == (Rates(2, 3, 1, 4), Rates(5, 6, 7, 8, above=100))
