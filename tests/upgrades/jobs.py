"""The jobs whose journals are kept: users' programs, as they were written against c65fc15.

A kept journal is resumed with this code, so a job is never changed. New ones can be added.
"""

from dataclasses import dataclass, field

from pydantic import BaseModel

from fanout import Agent, Coordinator, Model, Prompts, Task, ToolContext, tool

GOAL = "What was decided about the remote control?"
PARTS = ["case", "battery", "keypad", "screen", "logo", "charger", "strap", "dial"]


def note(part, points=2):
    """No reply quotes its last line, so a request that holds that line is reading it."""
    decisions = (
        f"The team settled point {n} about the {part} after a long debate." for n in range(points)
    )
    return "\n".join([*decisions, f"Here ends the note on the {part}."])


def notes(count, points=2):
    parts = PARTS if count <= len(PARTS) else [f"part {n}" for n in range(count)]
    return {f"{part.replace(' ', '-')}.txt": note(part, points) for part in parts[:count]}


MIXED = notes(3) | {
    "lunch.txt": "Lunch is served at noon on every working day.",
    "maker.txt": 'The team settled on “Müller & Söhne”, at €12 for <b>each</b> "unit".\nEnd: 完了',
}


@tool(effect="read", cost="0.001")
def look_up(order: str, fresh: bool = False) -> dict:
    """Find an order."""
    return {"order": order, "euros": 25}


@tool(effect="write")
def annotate(order: str, call: ToolContext[list]) -> str:
    """Write on an order."""
    call.context.append(["annotate", order, call.idempotency_key])
    return "noted"


@tool(effect="irreversible")
def refund(order: str, call: ToolContext[list]) -> str:
    """Pay an order back."""
    call.context.append(["refund", order, call.idempotency_key])
    return "paid"


TOOLS = [look_up, annotate, refund]


class Price(BaseModel):
    euros: int


def plausible(result):
    return result.value.euros < 100 or "give the price of one unit"


async def own_worker(task, ctx):
    found = await ctx.call(look_up, order=task.id)
    price = await ctx.ask(f"What does one unit cost? {found.value}", output_type=Price)
    await ctx.call("annotate", order=task.id)
    before = " ".join(result.text for result in ctx.inputs.values())
    return await ctx.ask(f"{task.what} {price} {before}", system="Be brief.", max_output_tokens=200)


async def own_reader(task, ctx):
    return await ctx.work()


async def own_merge(results, ctx):
    texts = [f"{each.task}: {each.result.text}" for each in results]
    return await ctx.ask(f"{ctx.goal} Sum these up: {texts}")


@dataclass(frozen=True)
class Job:
    """`options` are the run's; `code` is what a resume is given again."""

    options: dict = field(default_factory=dict)
    code: dict = field(default_factory=dict)
    goal: str = GOAL
    model: dict = field(default_factory=dict)
    coordinator_model: dict | None = None
    checklist: list | None = None  # makes it an Agent's

    def coordinator(self, url, effects=None, **defaults):
        """`effects` is the list that its tools write to."""

        def model(settings):
            usual = {"name": "test", "base_url": url, "price": "1,2", "context_window": 32_000}
            return Model(**usual | settings)

        defaults |= self.code
        if "tools" in self.code:
            defaults["context"] = [] if effects is None else effects
        if self.checklist is not None:
            return Agent(model(self.model), checklist=self.checklist, **defaults)
        leader = self.coordinator_model and model(self.coordinator_model)
        return Coordinator(model(self.model), leader, **defaults)

    def run(self, coordinator, **options):
        return coordinator.run_sync(self.goal, **{"budget": "5"} | self.options | options)


PLAN = [
    Task("case", "Find the decision on the case.", done="a decision is named"),
    Task("keypad", "Find the decision on the keypad.", weight=2),
    Task("both", "Weigh those two against the battery.", depends_on=["case", "keypad"]),
]
FIELDS = {
    "type": "object",
    "properties": {"part": {"type": "string"}, "points": {"type": "integer"}},
}
OWN_PROMPTS = Prompts(document="Read these minutes, and report each decision of the team.")

JOBS = {
    "documents": Job({"documents": MIXED, "pipeline": "minutes", "tags": {"team": "design"}}),
    "own-prompts": Job({"documents": notes(3), "prompts": OWN_PROMPTS}),
    "no-quotes": Job({"documents": notes(2), "quotes": False}),
    "sample": Job({"documents": notes(6), "sample": 2, "seed": 3}),
    "copies": Job({"documents": notes(2) | {"again.txt": note("case")}}),
    "parts": Job({"documents": {"long.txt": note("case", 220)}}, model={"context_window": 3000}),
    "fields": Job({"documents": notes(3), "fields": FIELDS}),
    "left-out": Job({"documents": notes(2) | {"secret.txt": note("secret")}}),
    "bad-quotes": Job({"documents": notes(1) | {"garbled.txt": note("garbled word")}}),
    "cut": Job(
        {"documents": {"wordy.txt": note("wordy part", 9), "deep.txt": note("deep question")}},
        model={"max_output_tokens": 200},
    ),
    "tree": Job(
        {"documents": notes(36, 3)}, coordinator_model={"name": "small", "context_window": 1500}
    ),
    "reflect": Job({"documents": notes(2), "strategy": "reflect"}),
    "planner": Job({"documents": notes(3), "strategy": "plan-then-execute"}),
    "planner-alone": Job(),
    "own-plan": Job({"documents": notes(3), "strategy": "plan-then-execute"}, {"tasks": PLAN}),
    "blocked": Job(
        code={"tasks": [PLAN[0], Task("a", "Tell the secret."), Task("b", "Go on.", ["a"])]}
    ),
    "react": Job({"documents": notes(4), "strategy": "react"}),
    "typed": Job(
        code={
            "tasks": [
                Task("price", "Find the price of the batch.", output_type=Price, check=plausible),
                Task("view", "Say whether that is dear.", ["price"]),
            ],
            "output_type": Price,
        }
    ),
    "agent": Job(
        {"documents": notes(3)},
        {"tools": [look_up]},
        goal="Go through the list, for the case.",
        checklist=[
            Task("find", "Find the decision."),
            Task("price", "Find the price.", ["find"], check=lambda note: "25" in note.text),
        ],
    ),
    "last-step": Job(
        {"max_steps": 3}, {"tools": [look_up]}, goal="Keep looking up order A.", checklist=[]
    ),
    "responses": Job(
        {"documents": notes(2)}, {"tasks": PLAN[:1]}, model={"api": "responses", "reasoning": True}
    ),
    "own-worker": Job(
        code={
            "tasks": [Task("A", "Judge the order."), Task("B", "Compare it.", ["A"])],
            "tools": TOOLS,
            "worker": own_worker,
        }
    ),
    "own-merge": Job({"documents": notes(2)}, {"worker": own_reader, "merge": own_merge}),
    "erased": Job({"documents": MIXED | {"recall.txt": "A recall of the battery began in May."}}),
    "tight": Job({"documents": notes(30), "budget": "0.017"}),
    "refunds": Job(
        code={
            "tasks": [Task("pay", "Refund orders A and B."), Task("tell", "Tell them.", ["pay"])],
            "tools": TOOLS,
        },
        goal="Settle the orders.",
    ),
    "gives-up": Job(
        code={"tasks": [Task("mark", "Annotate order A, then give up.")], "tools": TOOLS},
        goal="Settle the orders.",
    ),
}
