"""The job that every contestant does. The peers import this too, so it needs no fanout."""

from __future__ import annotations

import random
from collections.abc import Iterable
from dataclasses import dataclass

GOAL = "What did the team decide about the remote control?"
# pydantic-ai's cost limit works only for a model on its price list. No call leaves the machine.
MODEL, PRICE, CONTEXT = "gpt-4o-mini", ("0.15", "0.60"), 128_000
KEY = "unused"
PROMPT_BYTES = 2048

_VOCABULARY = (
    "the team agreed that a rubber case battery button screen price design should be smaller "
    "cheaper tested before next meeting because users often lose drop their remote control and"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """The instructions are fanout's own, which the others repeat word for word.

    `cap` is in dollars. `folder` is for state: the same job, run again there, is a resume.
    With `labels` there are no documents, but as many tickets as `workers` to label and count.
    """

    url: str
    workers: int
    concurrency: int
    instructions: str
    merge_instructions: str
    folder: str
    max_output: int = 1024
    cap: str | None = None
    commit_delay: float = 0.0
    labels: bool = False

    def documents(self) -> dict[str, str]:
        """Texts that all differ, each as long as makes a whole prompt 2 KB."""
        chance, words = random.Random(0), _VOCABULARY.split()
        sentences = [" ".join(chance.choices(words, k=12)).capitalize() + "." for _ in range(2000)]
        size = PROMPT_BYTES - len(self.instructions) - len(prompt(name_of(0), ""))
        return {
            name_of(n): " ".join(chance.choices(sentences, k=40))[: size - 2] + "s."
            for n in range(self.workers)
        }


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the caller has in hand at the end: workers' results, and a merged answer or not."""

    results: int
    answered: bool
    error: str | None = None
    counts: dict[str, int] | None = None


def name_of(number: int) -> str:
    return f"note-{number:05}.txt"


def prompt(name: str, text: str) -> str:
    return f'<goal>\n{GOAL}\n</goal>\n\n<document name="{name}">\n{text}\n</document>'


def merge_prompt(results: Iterable[str]) -> str:
    fenced = (f"<result>\n{result}\n</result>" for result in results)
    return "\n\n".join([f"<goal>\n{GOAL}\n</goal>", *fenced])
