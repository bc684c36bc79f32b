"""Accounts as their users see them, in exact dollars."""

from __future__ import annotations

from budgets import Unit
from fanout.journal.accounts import Books
from fanout.records.accounts import Account
from fanout.views.bills import exact


def account_of(books: Books) -> Account:
    amounts = ("budget", "spent", "held", "drawn", "remaining")
    return Account(
        name=books.name,
        per=books.per,
        renews=books.renews,
        **{name: exact(Unit.USD, getattr(books, name)) for name in amounts},
    )
