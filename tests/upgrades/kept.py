"""The kept runs: where each stopped, how it goes on, and what c65fc15 did from there."""

import gzip
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from .jobs import JOBS

FOLDER = Path(__file__).with_name("c65fc15")
RUN = "kept"


@dataclass(frozen=True)
class Kept:
    """One journal, with one run in it.

    The run was `killed` when it was "stored", inside its second "refund", or when this many calls
    had been answered and this many were in flight. Otherwise it ended by itself.
    """

    job_name: str
    killed: str | tuple[int, int] | None = None
    resume: dict = field(default_factory=dict)

    @property
    def job(self):
        return JOBS[self.job_name]

    def carry_on(self, coordinator):
        """Do what its user would: decide what waits, and resume."""
        for pending in coordinator.report(RUN).pending:
            if pending.state == "in_doubt":
                coordinator.resolve(RUN, pending.call, happened=True, note="receipt 77")
            else:
                coordinator.approve(RUN, pending.call)
        return coordinator.resume_sync(RUN, **self.resume)


KEPT = {f"stored-{name}": Kept(name, "stored") for name in JOBS if name not in ("tight", "erased")}
KEPT |= {
    "finished-documents": Kept("documents"),
    "finished-own-prompts": Kept("own-prompts"),
    "finished-fields": Kept("fields"),
    "finished-erased": Kept("erased"),
    "finished-parts": Kept("parts"),
    "finished-react": Kept("react"),
    "finished-typed": Kept("typed"),
    "finished-agent": Kept("agent"),
    "short-of-money": Kept("tight", resume={"add_budget": "1"}),
    "excluded-after-an-effect": Kept("gives-up", resume={"retry_excluded": True}),
    "killed-documents": Kept("documents", (2, 2)),
    "killed-own-prompts": Kept("own-prompts", (1, 2)),
    "killed-continuing": Kept("cut", (2, 2)),
    "killed-react-working": Kept("react", (8, 2)),
    "killed-react-planning": Kept("react", (5, 1)),
    "killed-merging": Kept("tree", (40, 2)),
    "killed-reflecting": Kept("reflect", (4, 1)),
    "killed-agent": Kept("agent", (3, 1)),
    "killed-own-worker": Kept("own-worker", (3, 1)),
    "killed-in-a-refund": Kept("refunds", "refund"),
    "waiting-for-approval": Kept("refunds"),
}


def unpack(name, journal):
    """Put a copy of a kept journal at this path."""
    journal.parent.mkdir(exist_ok=True)
    journal.write_bytes(gzip.decompress((FOLDER / f"{name}.db.gz").read_bytes()))


def recorded(name):
    """What c65fc15 did with a kept run.

    `answered` are the requests that had their replies, and `done` the effects, before it was kept.
    `report` is of that moment. `requests`, `effects` and `steps` are all that followed when it was
    carried on, and `ending` is the last report.
    """
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def requests(calls):
    """The bodies as they were sent, in any order, less the provider's own running numbers."""
    bodies = []
    for call in calls:
        body = json.dumps(call.body, ensure_ascii=False, separators=(",", ":"))
        # The provider keeps a body parsed, in its order. This shows that it was spelt like that.
        assert len(body.encode()) == int(call.headers["content-length"])
        bodies.append(re.sub(r"\b(call_|fc_|rs_|msg_|opaque-)\d+", r"\1N", body))
    return sorted(bodies)


def query(journal, sql):
    with closing(sqlite3.connect(journal)) as database:
        return [list(row) for row in database.execute(sql)]


def steps(journal):
    columns = "task, attempt, parent, key, role, kind, name, state"
    return query(journal, f"SELECT {columns} FROM calls ORDER BY {columns}")
