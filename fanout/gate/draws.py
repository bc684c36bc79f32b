"""What a run has drawn from its account: a ceiling on its ledger, which follows what it needs.

Whoever lacks money asks, and asks again after each answer. One task takes the asks to the journal,
and hands back what the run no longer needs.
"""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Callable
from datetime import date
from typing import Protocol

import trio

from budgets import Ledger, Share
from fanout.host import closing_aside, ungrouped
from fanout.journal import Journal, RunLog, accounts
from fanout.records.errors import JournalError
from fanout.records.events import Events

_LOOK_EVERY = 1.0  # seconds; how soon a changed budget is seen, and a surplus handed back
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.4  # seconds between the asks of a run that waits


class Needs(Protocol):
    def claim(self) -> int:
        """The ceiling that covers all that the run has spent, has funded and must reserve."""

    def least_reserve(self) -> int: ...


class Draw:
    """The run has `met` the account if it was refused, and may otherwise have `smaller` shares."""

    _grant: accounts.Grant
    _needs: Needs

    def __init__(self, account: str, log: RunLog, ledger: Ledger, events: Events) -> None:
        self.account = account
        self.ran_out = f"the account {account!r} ran out first"
        self.met = self.smaller = False
        self._log = log
        self._ledger = ledger
        self._events = events
        self._ceiling = self._reserved = self._wants = self._must = 0
        self._idle = self._broken = False
        self._final_at: int | None = None
        self._asked, self._answered = trio.Event(), trio.Event()

    @property
    def ceiling(self) -> int:
        """The most that the ledger may have spent and held. It lapses with its period."""
        return 0 if self._lapsed(accounts.today()) else self._ceiling

    @property
    def reach(self) -> int:
        """The highest that the ceiling could be in this period, if no other run spent any more."""
        if self._lapsed(accounts.today()):
            return self._ledger.spent + self.books.budget
        return self._grant.reach

    @property
    def books(self) -> accounts.Books:
        return self._grant.books

    def narrows_shares_to(self) -> int | None:
        """Its reach, if that is below the budget. The run then has `smaller` shares."""
        if (reach := self.reach) >= self._ledger.granted:
            return None
        self.smaller = True
        return reach

    def why_short(self) -> str:
        books = self.books
        way_out = "raise it with `fanout account`, then resume"
        if books.renews is not None:
            way_out += f", or resume from {books.renews} (UTC)"
        return f"the account {self.account!r} has too little left of its {books.terms}; {way_out}"

    @contextlib.asynccontextmanager
    async def open(
        self, needs: Needs, changed: Callable[[], None], failed: Callable[[JournalError], object]
    ) -> AsyncIterator[None]:
        """Keep the draw for the block. The journal ends it when the run stops running."""
        self._needs, opened = needs, contextlib.ExitStack()
        await self._log.flush()
        async with closing_aside(opened):
            journal = await trio.to_thread.run_sync(Journal, self._log.journal.path)
            opened.enter_context(journal)
            await self._renew(journal)
            with ungrouped():
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._serve, journal, changed, failed)
                    yield
                    nursery.cancel_scope.cancel()

    def ask(self, wanted: int, least: int, *, idle: bool, begun: bool = False) -> bool:
        """Ask for a ceiling. False if it is there, or if waiting would be in vain.

        Less than `least` is of no use. What is for work already `begun` does not stand in line.
        """
        ledger = self._ledger
        wanted, least = min(wanted, ledger.granted), min(least, ledger.granted)
        if wanted <= self.ceiling or self._broken:
            return False
        final = self._final_at == ledger.spent and not self._lapsed(accounts.today())
        if final or least > self.reach:
            self.smaller |= idle
            self.met |= idle and least > self.ceiling
            return False
        self._wants = max(self._wants, wanted)
        self._must = max(self._must, wanted * begun)
        self._idle |= idle
        self._asked.set()
        return True

    async def answered(self) -> None:
        await self._answered.wait()

    async def cover(self, share: Share, worst: int, least: int) -> tuple[int, str]:
        """The largest hold that the account covers at this moment, and the day that it counts in.

        A funded share is covered already, unless the period has ended or the budget was lowered.
        """
        ledger, asked = self._ledger, False
        while True:
            today = accounts.today()
            ceiling = 0 if self._lapsed(today) else self._ceiling
            if not worst or ceiling >= ledger.granted - max(ledger.free - self._reserved, 0):
                return share.balance, today.isoformat()
            taken = ledger.spent + ledger.held + self._needs.least_reserve()
            room, wanted = max(ceiling - taken, 0), max(min(worst, share.balance), least)
            if room >= wanted or (asked and room >= least and not share.held):
                return room, today.isoformat()
            asked = self.ask(taken + wanted, taken + least, idle=not share.held, begun=True)
            if not (asked or share.held):
                return room, today.isoformat()
            await self.answered()

    def _lapsed(self, today: date) -> bool:
        return self.books.renews is not None and today >= self.books.renews

    async def _serve(
        self,
        journal: Journal,
        changed: Callable[[], None],
        failed: Callable[[JournalError], object],
    ) -> None:
        pause, told = 0.0, False
        while True:
            with trio.move_on_after(_LOOK_EVERY):
                await self._asked.wait()
            try:
                if pause == _LONGEST_PAUSE:  # the run that it waits for may have died
                    await trio.to_thread.run_sync(journal.recover)
                settled = await self._renew(journal)
            except JournalError as error:
                failed(error)
                settled, self._broken = False, True
            self._answered.set()
            self._answered = trio.Event()
            changed()
            if self._grant.waits and pause == _LONGEST_PAUSE and not told:
                self._events.emit("account_waiting", account=self.account)
                told = True
            told &= not settled
            pause = 0 if settled else min(max(2 * pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            await trio.sleep(pause)

    async def _renew(self, journal: Journal) -> bool:
        """Returns whether nobody is left waiting."""
        ledger, claim = self._ledger, self._needs.claim()
        # Money leaves the run before it returns to the account, so it is never in both.
        self._ceiling = self._ceiling and min(self.ceiling, claim + self._grant.slice)
        needs, spent = max(claim, self._must), ledger.spent
        ask = accounts.Ask(self._ceiling, needs, self._wants, ledger.granted, self._idle)
        self._wants, self._must, self._idle, self._final_at = 0, 0, False, None
        self._asked = trio.Event()
        self._reserved = self._needs.least_reserve()
        grant = self._grant = await trio.to_thread.run_sync(
            accounts.draw, journal, self.account, self._log.run, ask
        )
        self._ceiling, self._final_at = grant.ceiling, spent if grant.final else None
        return grant.final or grant.ceiling >= ask.wants
