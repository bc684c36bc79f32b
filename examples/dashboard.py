"""Fill a journal with varied runs, so that the dashboard has something to show.

    python examples/dashboard.py demo/journal.db --rounds 30

Every call goes to the test provider, so the dollars are make-believe. Give it a journal of its
own: totals outlive deleted runs. Runs with real models reach the dashboard in the same way, through
`--journal` and `--pipeline`.
"""

import argparse
import random
import time
from collections.abc import Iterator
from pathlib import Path

from fanout import Coordinator, Model, Report, Task, tool
from fanout.testing import Call, Fault, Provider, Reply

GOAL = "What was decided?"


@tool(effect="irreversible")
def issue_refund(order: str) -> str:
    """Pay a customer back."""
    return f"refunded {order}"


def minutes(count: int, sentences: int = 40) -> dict[str, str]:
    return {
        f"meeting-{n}.txt": " ".join(
            f"In meeting {n} the team decided on point {k} of the design." for k in range(sentences)
        )
        for n in range(count)
    }


def varied_runs(journal: Path, night: int = 0) -> Iterator[Report]:
    """One run or two of each pipeline. The nightly one gets dearer from night to night."""
    chance = random.Random(night)
    # What goes wrong with the first calls to the flaky model, one after another.
    mishaps = [
        Reply(refusal="I cannot help with that."),
        Reply("- It was cancelled.\n  > words that are in no document"),
        Reply("It goes on past the cap. " * 200),
        Fault(500),
        Fault.drop(),
    ]

    def script(call: Call) -> Reply | Fault | None:
        if "issue_refund" in call.tools:
            return Reply(tools=[("issue_refund", {"order": f"A{chance.randrange(1000)}"})])
        if call.model == "demo-wordy":
            return Reply("and so on " * 400, ignore_cap=True)
        return mishaps.pop() if call.model == "demo-flaky" and mishaps else None

    with Provider(script, latency=0.01, token_latency=0.0005 * chance.random()) as provider:

        def model(name: str, price: str = "1,4", cap: int = 1024) -> Model:
            return Model(
                f"demo-{name}",
                base_url=provider.url,
                price=price,
                context_window=32_000,
                max_output_tokens=cap,
            )

        def pipeline(name: str, team: str, *models: Model | str) -> Coordinator:
            usual = {"budget": "0.50", "backoff": 0.01, "journal": journal}
            return Coordinator(*models, pipeline=f"demo-{name}", tags={"team": team}, **usual)

        nightly = pipeline("nightly", "research", model("small"))
        documents = minutes(8 + night % 20, sentences=40 + 5 * (night % 20))
        nightly.account("research", budget="2", per="day")
        yield (first := nightly.run_sync(GOAL, documents=documents, account="research"))
        documents["agenda.txt"] = "The team decided to meet again on the first of the month."
        yield nightly.run_sync(GOAL, documents=documents, reuse=first.run, account="research")

        research = pipeline("research", "research", model("small"), model("large", "5,25"))
        yield research.run_sync("Why do remote controls get lost?", strategy="plan-then-execute")

        archive = pipeline("archive", "legal", model("flaky"))
        yield archive.run_sync(GOAL, documents=minutes(6), continuations=1)

        local = pipeline("local", "legal", model("free", "0,0"))
        yield local.run_sync(GOAL, documents=minutes(4), budget_tokens=100_000)

        if night % 10 == 0:  # an approval that waits, and a provider that ignores its cap
            support = pipeline("support", "support", model("small"))
            tasks = [Task("refund", "Refund the damaged order.")]
            yield support.run_sync("Settle the complaint.", tasks=tasks, tools=[issue_refund])
            digest = pipeline("digest", "support", model("wordy", cap=64))
            yield digest.run_sync("Sum up the week.", strategy="none")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fill a journal with make-believe runs.")
    parser.add_argument("journal", type=Path)
    parser.add_argument("--rounds", type=int, default=1, help="this many, half a minute apart")
    args = parser.parse_args()
    for night in range(args.rounds):
        time.sleep(30 if night else 0)
        for report in varied_runs(args.journal, night):
            cost = report.cost
            print(f"{report.run}: {report.status}, {cost.total:f} {cost.unit}", flush=True)


if __name__ == "__main__":
    main()
