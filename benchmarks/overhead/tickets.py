"""Short records to label and count."""

from __future__ import annotations

import random
from collections.abc import Iterator

GOAL = "What do customers write about?"
TOPICS = ("billing", "delivery", "fault", "praise")
SCHEMA = {"type": "object", "properties": {"topic": {"enum": list(TOPICS)}}}

_VOCABULARY = (
    "my order came late and the box was open so I called twice about the charge but nobody could "
    "say when a new kettle or a refund would arrive thanks for your help last week"
)


def tickets(count: int) -> Iterator[dict[str, str]]:
    """Texts of about 120 characters that all differ. Each starts with its number."""
    chance, words = random.Random(0), _VOCABULARY.split()
    for number in range(count):
        yield {"body": f"Ticket {number}: {' '.join(chance.choices(words, k=22))}."}


def topic_of(number: int) -> str:
    """What the provider says of this ticket."""
    return TOPICS[number % 7 % len(TOPICS)]
