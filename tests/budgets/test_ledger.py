from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    consumes,
    initialize,
    invariant,
    multiple,
    rule,
)

from budgets import InsufficientFunds, Ledger


def test_concurrent_holds_cannot_pass_the_share_together():
    ledger = Ledger(100)
    share = ledger.open(60)
    first = ledger.hold(share, 40)
    with pytest.raises(InsufficientFunds):
        ledger.hold(share, 40)
    ledger.settle(first, 20)
    assert ledger.hold(share, 40).amount == 40


def test_an_overrun_is_taken_from_its_share_then_free_money_then_everyone():
    ledger = Ledger(100)
    greedy, other = ledger.open(30), ledger.open(50)
    ledger.settle(ledger.hold(greedy, 10), 65)
    assert (ledger.overrun, ledger.free, ledger.deficit) == (55, 0, 15)
    assert (greedy.exceeded, other.exceeded, ledger.spendable(other)) == (True, False, 35)


def test_a_replaced_loss_is_not_the_workers_fault_even_after_a_resume():
    ledger = Ledger(100)
    share = ledger.open(30)
    ledger.lose(ledger.hold(share, 30))
    ledger.replace(share, 30)
    ledger.settle(ledger.hold(share, 30), 25)
    assert (share.cost, share.exceeded) == (55, False)
    resumed = Ledger(100, settled=25, uncertain=30)
    assert not resumed.open(30, settled=25, uncertain=30).exceeded
    assert resumed.free == 45


def test_a_resume_carries_in_what_was_spent():
    ledger = Ledger(100, settled=30, uncertain=10)
    assert (ledger.open(50, settled=30).balance, ledger.free) == (20, 40)
    overdrawn = Ledger(100, settled=120)
    overdrawn.grant(50)
    assert (overdrawn.deficit, overdrawn.free) == (0, 30)


def test_a_top_up_first_pays_off_what_was_lost_beyond_the_cap():
    overdrawn = Ledger(100, settled=90, uncertain=30)
    overdrawn.grant(50)
    assert (overdrawn.deficit, overdrawn.free) == (0, 30)


def test_a_resume_does_not_forgive_an_overrun():
    assert Ledger(100, settled=40, uncertain=5).open(30, settled=40, uncertain=5).exceeded


def test_a_loss_that_was_not_replaced_counts_against_its_share():
    ledger = Ledger(100)
    share = ledger.open(30)
    ledger.lose(ledger.hold(share, 20))
    ledger.settle(ledger.hold(share, 10), 15)
    assert share.exceeded


def test_a_hold_ends_once_and_a_closed_share_takes_none():
    ledger = Ledger(100)
    share = ledger.open(50)
    hold = ledger.hold(share, 10)
    ledger.void(hold)
    for end in (ledger.void, ledger.lose):
        with pytest.raises(ValueError, match="already"):
            end(hold)
    ledger.close(share)
    with pytest.raises(ValueError, match="closed"):
        ledger.hold(share, 0)
    assert ledger.free == 100


@pytest.mark.parametrize("amount", [-1, 1.0, True, "1"])
def test_only_whole_amounts_touch_the_ledger(amount):
    ledger = Ledger(100)
    hold = ledger.hold(ledger.open(50), 10)
    for move in (Ledger, ledger.grant, ledger.open, lambda cost: ledger.settle(hold, cost)):
        with pytest.raises(ValueError, match="whole number"):
            move(amount)
    assert (hold.open, ledger.available) == (True, 90)


@dataclass(eq=False)
class Account:
    """The model's record of one share."""

    share: object
    left: int
    closed: bool = False
    holds: list = field(default_factory=list)
    bills: list = field(default_factory=list)
    losses: list = field(default_factory=list)
    replaced: int = 0


AMOUNTS = st.integers(0, 40)


class Books(RuleBasedStateMachine):
    """The model keeps no free money and no deficit: it derives both from lists of what happened."""

    accounts = Bundle("accounts")
    holds = Bundle("holds")
    honest = True

    def __init__(self):
        super().__init__()
        self.all = []
        self.overrun = 0

    def total(self, what):
        return sum(sum(getattr(account, what)) for account in self.all)

    def uncommitted(self):
        return self.granted - self.total("holds") - self.total("bills") - self.total("losses")

    def unowned(self):
        return self.uncommitted() - sum(map(self.balance, self.all))

    def balance(self, account):
        return 0 if account.closed else account.left

    @initialize(target=accounts, granted=st.integers(60, 200))
    def begin(self, granted):
        self.ledger, self.granted = Ledger(granted), granted
        return self.open(60)

    @rule(amount=AMOUNTS)
    def grant(self, amount):
        self.ledger.grant(amount)
        self.granted += amount

    @rule(target=accounts, limit=st.integers(0, 100))
    def open(self, limit):
        if limit > max(self.unowned(), 0):
            with pytest.raises(InsufficientFunds):
                self.ledger.open(limit)
            return multiple()
        self.all.append(Account(self.ledger.open(limit), limit))
        return self.all[-1]

    @rule(account=consumes(accounts))
    def close(self, account):
        self.ledger.close(account.share)
        account.closed = True

    @rule(target=holds, account=accounts, amount=AMOUNTS)
    def hold(self, account, amount):
        if amount > min(account.left, max(self.uncommitted(), 0)):
            with pytest.raises(InsufficientFunds):
                self.ledger.hold(account.share, amount)
            return multiple()
        account.left -= amount
        account.holds.append(amount)
        return account, self.ledger.hold(account.share, amount), amount

    @rule(held=consumes(holds), cost=st.integers(0, 250))
    def settle(self, held, cost):
        account, hold, amount = held
        cost = cost % (amount + 1) if self.honest else cost
        self.ledger.settle(hold, cost)
        account.holds.remove(amount)
        account.bills.append(cost)
        account.left = max(account.left + amount - cost, 0)
        self.overrun += max(cost - amount, 0)

    @rule(held=consumes(holds))
    def lose(self, held):
        account, hold, amount = held
        self.ledger.lose(hold)
        account.holds.remove(amount)
        account.losses.append(amount)

    @rule(account=accounts, amount=AMOUNTS)
    def replace(self, account, amount):
        if amount > min(sum(account.losses) - account.replaced, max(self.unowned(), 0)):
            with pytest.raises(InsufficientFunds):
                self.ledger.replace(account.share, amount)
            return
        self.ledger.replace(account.share, amount)
        account.replaced += amount
        account.left += amount

    @invariant()
    def the_books_agree(self):
        ledger = self.ledger
        assert ledger.held == self.total("holds")
        assert (ledger.settled, ledger.uncertain) == (self.total("bills"), self.total("losses"))
        assert ledger.available - ledger.deficit == self.uncommitted()
        assert ledger.free - ledger.deficit == self.unowned()
        assert min(ledger.free, ledger.deficit) >= 0
        assert ledger.overrun == self.overrun
        for account in self.all:
            assert account.share.balance == self.balance(account)
            assert account.share.cost == sum(account.bills) + sum(account.losses)

    @invariant()
    def only_an_overrun_passes_the_cap(self):
        assert self.uncommitted() + self.overrun >= 0
        assert self.overrun or not any(account.share.exceeded for account in self.all)


class OverrunBooks(Books):
    honest = False


TestHonestProvider, TestOverrunningProvider = Books.TestCase, OverrunBooks.TestCase
TestHonestProvider.settings = TestOverrunningProvider.settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=30, stateful_step_count=40
)
