"""Accounts in the journal: their budgets, what they have spent, and what live runs have drawn.

A draw is a *ceiling*: the most that a run's own total, spent and held, may reach before the period
ends. So it needs no write for each call, and stays true however far the run's rows lag behind.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from datetime import date

from budgets import Unit
from fanout.journal.journal import Journal, SqlRow
from fanout.records.accounts import PERIODS, Per, day_of, period_of
from fanout.records.errors import InputError
from fanout.records.spelling import option

_SLICES = 8  # a run takes this part of what nobody has drawn, beyond what it asks for

# What each run has in flight in this period, and how far its ceiling is above what it has spent.
# A batch may end in another period, so the reserve that is kept for its merge does not lapse.
_CLAIMS = """
SELECT run, (SELECT name FROM runs WHERE id = run) AS name, sum(held) AS held, sum(kept) AS kept,
    max(sum(held) + sum(kept), sum(unspent)) AS claim, max(waiting_since) AS waiting_since,
    sum(short) AS short, max(live) AS live, max(parent) AS parent
FROM (
    SELECT run, hold AS held, 0 AS kept, 0 AS unspent, NULL AS waiting_since, 0 AS short,
        0 AS live, NULL AS parent
    FROM calls CROSS JOIN account_runs USING (run)
    WHERE state = 'sent' AND account = ?1 AND day >= ?2
    UNION ALL
    SELECT run, 0, iif(ceiling IS NULL, reserve, 0),
        ifnull(ceiling - (SELECT ifnull(sum(cost), 0) FROM spend WHERE run = draws.run), 0),
        waiting_since, short, ceiling IS NOT NULL, parent
    FROM draws CROSS JOIN account_runs USING (run)
    WHERE account = ?1 AND (ceiling IS NULL OR renews IS NULL OR renews > ?3)
) GROUP BY run ORDER BY claim DESC
"""


@dataclass(frozen=True, slots=True)
class Books:
    """An account in its present period, in nano-dollars."""

    name: str
    budget: int
    per: Per
    renews: date | None
    spent: int
    claims: tuple[SqlRow, ...]

    @property
    def held(self) -> int:
        return sum(each["held"] for each in self.claims)

    @property
    def kept(self) -> int:
        """The part of what is drawn that is for merging the results of batches."""
        return sum(each["kept"] for each in self.claims)

    @property
    def drawn(self) -> int:
        return sum(each["claim"] for each in self.claims) - self.held

    @property
    def remaining(self) -> int:
        return max(self.budget - self.spent - self.held, 0)

    @property
    def terms(self) -> str:
        return f"{Unit.USD.show(self.budget)} {PERIODS[self.per]}"


@dataclass(frozen=True, slots=True)
class Ask:
    """The ceilings that a run `has`, `needs` for what it has begun, and `wants` to begin more.

    Its own budget is the `limit`. An `idle` run hands nothing back until it is answered, and
    waits for others if it is `patient`. It `keeps` so much while a batch of its is out. The code of
    its `parent` started it.
    """

    has: int
    needs: int
    wants: int
    limit: int
    idle: bool
    patient: bool
    keeps: int
    parent: int | None


@dataclass(frozen=True, slots=True)
class Grant:
    """A run's new `ceiling`, which includes a `slice` that it did not ask for.

    It could `reach` so far if every other run handed back all. An idle run whose grant falls short
    either `waits` in line, or the grant is `final`, since waiting would bring no more.
    """

    books: Books
    ceiling: int
    slice: int
    reach: int
    waits: bool
    final: bool


def today() -> date:
    return day_of(time.time())


def of_run(journal: Journal, run: int) -> str | None:
    row = journal.row("SELECT account FROM account_runs WHERE run = ?", run)
    return None if row is None else str(row[0])


def kept_by(journal: Journal, run: int) -> int:
    row = journal.row("SELECT reserve FROM draws WHERE run = ?", run)
    return 0 if row is None else int(row[0])


def put(journal: Journal, name: str, budget: int | None, per: Per | None) -> None:
    """Make an account, or change what is given of one. What it has spent stays counted."""
    with journal.transaction():
        changed = journal.execute(
            "UPDATE accounts SET budget = ifnull(?, budget), per = ifnull(?, per) WHERE name = ?",
            *(budget, per, name),
        )
        if changed:
            return
        if budget is None or per is None:
            raise InputError(
                f"the account {name!r} is new, so it needs both {option('budget')} and "
                f"{option('per')} (day, month or total)"
            )
        journal.execute("INSERT INTO accounts VALUES (?, ?, ?)", name, budget, per)


def read(journal: Journal, name: str) -> Books:
    with journal.snapshot():
        if (account := journal.row("SELECT * FROM accounts WHERE name = ?", name)) is None:
            raise InputError(
                f"there is no account {name!r} in {journal.path}; `fanout account` lists them, "
                "and `fanout account NAME --budget X --per month` makes one"
            )
        return _books(journal, account)


def read_all(journal: Journal) -> list[Books]:
    with journal.snapshot():
        listed = list(journal.rows("SELECT * FROM accounts ORDER BY name"))
        return [_books(journal, each) for each in listed]


def draw(journal: Journal, name: str, run: int, ask: Ask) -> Grant:
    """Move a run's ceiling, up or down, in one transaction.

    Idle runs that lack money form a line. What those ahead lack is kept for them, so that runs
    with small shares cannot starve one with a large share. A run may be waiting for one that it
    has started, so a run with a parent neither stands in line nor waits for any parent.
    """
    with journal.transaction():
        books, now = read(journal, name), time.time()
        since = next((each["waiting_since"] for each in books.claims if each["run"] == run), None)
        others = [each for each in books.claims if each["run"] != run]
        line = [each for each in others if each["waiting_since"] is not None]
        ahead = [each for each in line if since is None or each["waiting_since"] < since]
        working = {e["run"] for e in others if e["live"] and e["claim"]}
        working -= {each["run"] for each in line}
        if any(each["run"] == ask.parent for each in others):
            ahead, working = [], working - {ask.parent, *(each["parent"] for each in others)}
        ((spent,),) = journal.rows("SELECT ifnull(sum(cost), 0) FROM spend WHERE run = ?", run)
        reach = spent + books.budget - books.spent
        most = reach - sum(each["claim"] for each in others)
        in_turn = most - sum(each["short"] for each in ahead)
        asked = min(max(ask.needs, ask.wants), ask.limit)
        extra = 0 if line else max(most - asked, 0) // _SLICES
        ceiling = min(max(ask.has, ask.needs, min(asked + extra, in_turn)), most, ask.limit)
        lacks = ask.idle and ceiling < asked
        waits = lacks and ask.patient and bool(working or ahead)
        journal.execute(
            "INSERT OR REPLACE INTO draws SELECT ?, ?, ?, ?, ?, ?, ? EXCEPT SELECT * FROM draws",
            *(run, ceiling, books.renews and books.renews.isoformat()),
            *((since or now, asked - ceiling) if waits else (None, 0)),
            *(ask.keeps, ask.parent),
        )
    return Grant(books, ceiling, extra, reach, waits, final=lacks and not waits)


def _books(journal: Journal, account: SqlRow) -> Books:
    name, now = account["name"], today()
    first, renews = period_of(account["per"], now)
    ((spent,),) = journal.rows(
        "SELECT ifnull(sum(spent), 0) FROM account_days WHERE account = ? AND day >= ?",
        *(name, first.isoformat()),
    )
    claims = tuple(journal.rows(_CLAIMS, name, first.isoformat(), now.isoformat()))
    return Books(name, account["budget"], account["per"], renews, spent, claims)
