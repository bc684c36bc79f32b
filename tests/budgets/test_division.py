import random
from fractions import Fraction

import pytest

from budgets import Claim, divide, fund
from budgets.division import apportion


def test_equal_claims_split_what_the_reserve_leaves():
    assert divide(1000, [Claim(1)] * 3, reserve=100) == [300, 300, 300]
    assert divide(1000, []) == []


def test_shares_follow_weights_and_are_whole():
    shares = divide(100, [Claim(0, Fraction(1, 2)), Claim(0, 1)])
    assert shares == [33, 66]
    assert {type(share) for share in shares} == {int}


def test_a_round_gets_its_part():
    assert divide(1000, [Claim(1)] * 2, reserve=100, rounds=3) == [150, 150]


def test_no_share_is_below_its_need():
    assert divide(100, [Claim(80), Claim(10)]) == [80, 50]
    assert divide(100, [Claim(80)], reserve=500) == [80]


def test_shares_with_no_needs_use_the_pool_and_never_pass_it():
    chance = random.Random(1)
    for _ in range(300):
        money = chance.randrange(10**18)
        claims = [Claim(0, chance.randint(1, 10**9)) for _ in range(chance.randint(1, 20))]
        assert money - len(claims) < sum(divide(money, claims)) <= money


@pytest.mark.parametrize(("weight", "rounds"), [(0, 1), (-1, 1), (1, 0)])
def test_weights_and_rounds_must_be_positive(weight, rounds):
    with pytest.raises(ValueError, match="above zero"):
        divide(100, [Claim(1, weight)], rounds=rounds)


@pytest.mark.parametrize(
    ("free", "more_coming", "given"),
    [
        (500, True, 50),
        (60, True, 50),
        (59, True, None),
        (59, False, 49),
        (30, False, 20),
        (29, False, None),
        (0, False, None),
    ],
)
def test_a_task_waits_for_its_whole_share_while_money_may_come_back(free, more_coming, given):
    assert fund(50, 20, free=free, reserve=10, more_coming=more_coming) == given


def test_a_cost_is_apportioned_to_the_last_unit():
    dice = random.Random(0)
    for _ in range(200):
        amount, weights = dice.randrange(1000), [dice.randint(1, 50) for _ in range(7)]
        parts = apportion(amount, weights)
        assert sum(parts) == amount
        for part, weight in zip(parts, weights, strict=True):
            assert abs(part - Fraction(amount * weight, sum(weights))) < 1
