"""A model provider for tests: a real server on loopback, with its own bill.

It shares no code with the rest of fanout, so that its count can judge fanout's.
"""

from fanout.testing.batches import Batch
from fanout.testing.calls import Call
from fanout.testing.provider import Provider
from fanout.testing.replies import Fault, Reply
from fanout.testing.tokens import count_tokens

__all__ = ["Batch", "Call", "Fault", "Provider", "Reply", "count_tokens"]
