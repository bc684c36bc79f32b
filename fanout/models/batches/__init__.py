"""Calls in batches, at half price: one protocol, `Batches`, over OpenAI's shape and Anthropic's.

The client stores nothing, retries nothing and books nothing. Providers take no idempotency key for
a batch, so what keeps a line from being paid for twice is the order of the caller's writes:

    batches = connect_batches(endpoint)
    for lines in batches.split(batches.line(id, request) for id, request in calls):
        submission = await batches.prepare(lines)          # free, and safe to repeat
        ...                                                # journal it, its lines and their holds
        batch = await batches.create(submission, lines)    # at most once
        ...                                                # journal batch.id
    ...
    batch = await batches.poll(id)                         # from any later process
    if batch.ended:
        async with aclosing(batches.results(batch)) as results:
            async for id, got in results:
                ...                                        # book at endpoint.price_to_book(got)

A submission that is in the journal without a batch's id may or may not have been created. Only
`find` can tell, and only `NeverCreated` allows another `create`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from fanout.models.batches.records import (
    Batch,
    BatchError,
    Incomplete,
    InDoubt,
    Line,
    NeverCreated,
    Submission,
)
from fanout.models.endpoint import Endpoint

if TYPE_CHECKING:  # it loads httpx
    from fanout.models.batches.client import Batches

__all__ = [
    "Batch",
    "BatchError",
    "Batches",
    "InDoubt",
    "Incomplete",
    "Line",
    "NeverCreated",
    "Submission",
    "connect_batches",
]


def connect_batches(endpoint: Endpoint) -> Batches:
    """The client for an endpoint whose tier is "batch". It keeps no connection open."""
    from fanout.models.batches.anthropic import AnthropicBatches
    from fanout.models.batches.openai import OpenAIBatches

    return (AnthropicBatches if endpoint.api == "messages" else OpenAIBatches)(endpoint)
