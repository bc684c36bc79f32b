"""Make the journal that is kept for this format: `python -m tests.journal.kept.make`.

Make one for each new format, and never again once that format is released: it stands for the
journals that users have. The code here is what its runs are resumed with, so it stays as it is too.
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import trio
from pydantic import BaseModel

from fanout import Coordinator, Model, Task, ToolContext, tool
from fanout.journal import file
from fanout.testing import Provider, Reply

NOTES = {
    "case.txt": "The case will be made of rubber, so that it survives a fall.",
    "cells.txt": "The batteries must last for a whole year of daily use.",
    "keys.txt": "There will be only nine keys, and each of them glows.",
}
TASKS = [Task("find", "find order A17"), Task("pay", "pay order A17", ["find"])]


class Tally(BaseModel):
    found: list[str] = []


class Shop:
    """The world outside. It cancels `scope` at the step named `cut`."""

    def __init__(self, cut=None):
        self.done, self.cut, self.scope = [], cut, trio.CancelScope()

    async def do(self, step):
        self.done.append(step)
        if step == self.cut:
            self.scope.cancel()
            await trio.sleep_forever()
        return f"{step} went well"


@tool(effect="read")
async def find(call: ToolContext[Shop]) -> str:
    """Find the order."""
    call.state.propose(lambda tally: tally.found.append("A17"))
    return await call.context.do("find")


@tool(effect="read")
async def weigh(call: ToolContext[Shop]) -> str:
    """Weigh the parcel."""
    return await call.context.do("weigh")


@tool(effect="irreversible")
async def pay(call: ToolContext[Shop]) -> str:
    """Pay the order back."""
    return await call.context.do("pay")


def script(call):
    steps = ["find", "weigh"] if "find order" in call.prompt else ["pay"]
    if call.tools and len(call.observations) < len(steps):
        return Reply(tools=[(steps[len(call.observations)], {})])
    return None


def model(provider):
    return Model("test", base_url=provider.url, price="1,2", context_window=32_000)


def code(shop):
    return {"tools": [find, weigh, pay], "state": Tally(), "context": shop}


async def make(path):
    with Provider(script) as provider:
        coordinator = Coordinator(model(provider), journal=path, budget="1", tags={"team": "ops"})
        await coordinator.run("What was decided?", documents=NOTES, run_id="complete")
        provider.script = lambda call: Reply(refusal="No.") if "glows" in call.prompt else None
        await coordinator.run("What was decided?", documents=NOTES, run_id="partial")
        provider.script = script
        for name, cut in {"waiting": None, "in-doubt": "pay", "interrupted": "weigh"}.items():
            shop = Shop(cut)
            with shop.scope:
                await coordinator.run(
                    "Settle the order",
                    **code(shop),
                    tasks=TASKS,
                    participants=["find", "pay"],
                    approve=(lambda _: True) if cut else None,
                    run_id=name,
                )
    names = ["complete", "partial", "waiting", "in-doubt", "interrupted"]
    reports = [coordinator.report(name).to_json() for name in names]
    # Its commands name the journal's path, which a copy does not have.
    return [{key: each[key] for key in each if key != "next_steps"} for each in reports]


if __name__ == "__main__":
    kept = Path(__file__).with_name(f"format-{len(file.SCRIPTS)}.db")
    with tempfile.TemporaryDirectory() as folder:
        made = Path(folder, "journal.db")
        reports = trio.run(make, made)
        with closing(sqlite3.connect(made)) as database:
            database.execute("VACUUM")
        kept.write_bytes(made.read_bytes())
    kept.with_suffix(".json").write_text("[\n" + ",\n".join(map(json.dumps, reports)) + "\n]\n")
