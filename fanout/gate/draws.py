"""What a run has drawn from its account: a ceiling on its ledger, which follows what it needs.

Whoever lacks money asks, and asks again after each answer. One task takes the asks to the journal,
and hands back what the run no longer needs.
"""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextvars import ContextVar
from datetime import date
from pathlib import Path
from typing import Protocol

import trio

from budgets import Ledger, Share, Unit
from fanout.host import closing_aside, ungrouped
from fanout.journal import Journal, RunLog, SqlRow, accounts
from fanout.records.errors import JournalError
from fanout.records.events import Events
from fanout.records.text import counted

_LOOK_EVERY = 1.0  # seconds; how soon a changed budget is seen, and a surplus handed back
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.4  # seconds between the asks of a run that waits
# Seconds that a run waits for others that spend nothing. They may be suspended, or be waiting for
# it from another process. It is longer than a flex call may take.
_PATIENCE = 20 * 60

# The runs whose code is running here, outermost first: each one's journal, account and id.
_WITHIN = ContextVar[tuple[tuple[Path, str, int], ...]]("within", default=())


class Needs(Protocol):
    def claim(self) -> int:
        """The ceiling that covers all that the run has spent, has funded and must reserve."""

    def reserve(self) -> int: ...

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
        self._ceiling = self._reserved = self._wants = self._must = self._reach = 0
        self._idle = self._broken = False
        self._final_at: int | None = None
        self._keeps = accounts.kept_by(log.journal, log.run)
        self._floor = ledger.spent + self._keeps
        self._place = log.journal.path.resolve(), account
        self._parent = next((e[2] for e in reversed(_WITHIN.get()) if e[:2] == self._place), None)
        self._gives_up = math.inf
        self._in_the_way: Sequence[SqlRow] = ()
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
        said = f"the account {self.account!r} has too little left of its {books.terms}"
        if not (others := self._in_the_way):
            return f"{said}; {way_out}"
        other_way = "resume when that is handed back"
        if parent := next((each for each in others if each["run"] == self._parent), None):
            other_way = f"give run {parent['name']!r}, which started this one, a smaller budget"
        return f"{said}, as {_set_aside(others)}; {other_way}, or {way_out}"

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
            within = _WITHIN.set((*_WITHIN.get(), (*self._place, self._log.run)))
            with ungrouped(), contextlib.ExitStack() as left:
                left.callback(_WITHIN.reset, within)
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
            if idle:
                self._in_the_way = self._others() if least <= self.reach else ()
            return False
        self._wants = max(self._wants, wanted)
        self._must = max(self._must, wanted * begun)
        self._idle |= idle
        self._asked.set()
        return True

    async def answered(self) -> None:
        await self._answered.wait()

    async def keep_reserve(self) -> None:
        """Before a batch leaves: keep what is drawn of the reserve until the next sitting."""
        ledger = self._ledger
        drawn = max(self.ceiling - ledger.spent - ledger.held, 0)
        self._keeps = min(self._needs.reserve(), drawn)
        self._floor = ledger.spent + ledger.held + self._keeps
        self._asked.set()
        # An answer that is already on its way is to an earlier ask.
        while self._asked.is_set() and not self._broken:
            await self.answered()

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

    def _others(self) -> list[SqlRow]:
        return [e for e in self.books.claims if e["run"] != self._log.run and e["claim"]]

    def _tell_of_waiting(self) -> None:
        others = self._others()
        self._events.emit("account_waiting", account=self.account, runs=[e["name"] for e in others])
        self._log.note(
            "warning",
            f"it had to wait for other runs on the account {self.account!r}; runs take turns "
            "unless their budgets are well below the account's",
        )
        if not self._events:
            said = "run %r waits for the account %r, as %s"
            logging.getLogger("fanout").warning(
                said, self._log.name, self.account, _set_aside(others)
            )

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
            if self._grant.waits and pause == _LONGEST_PAUSE and not told and self._others():
                self._tell_of_waiting()
                told = True
            told &= not settled
            pause = 0 if settled else min(max(2 * pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            await trio.sleep(pause)

    async def _renew(self, journal: Journal) -> bool:
        """Returns whether nobody is left waiting."""
        ledger, claim = self._ledger, max(self._needs.claim(), self._floor)
        # Money leaves the run before it returns to the account, so it is never in both.
        self._ceiling = self._ceiling and min(self.ceiling, claim + self._grant.slice)
        needs, spent = max(claim, self._must), ledger.spent
        ask = accounts.Ask(
            *(self._ceiling, needs, self._wants, ledger.granted, self._idle),
            patient=trio.current_time() < self._gives_up,
            keeps=self._keeps,
            parent=self._parent,
        )
        self._wants, self._must, self._idle, self._final_at = 0, 0, False, None
        self._asked = trio.Event()
        self._reserved = self._needs.least_reserve()
        grant = self._grant = await trio.to_thread.run_sync(
            accounts.draw, journal, self.account, self._log.run, ask
        )
        self._ceiling, self._final_at = grant.ceiling, spent if grant.final else None
        if grant.reach != self._reach or (ask.idle and grant.ceiling >= ask.wants):
            self._reach, self._gives_up = grant.reach, math.inf
        if grant.waits:
            self._gives_up = min(self._gives_up, trio.current_time() + _PATIENCE)
        return grant.final or grant.ceiling >= ask.wants


def _set_aside(claims: Sequence[SqlRow]) -> str:
    """The largest is first."""
    amount = Unit.USD.show(Unit.USD.round_up(sum(each["claim"] for each in claims)))
    who = f"and {counted(len(claims) - 1, 'other')} have" if len(claims) > 1 else "has"
    return f"run {claims[0]['name']!r} {who} set aside {amount}"
