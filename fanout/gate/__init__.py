"""One journalled step: holds, retries and pacing. Nothing else talks to a provider."""

from fanout.gate.calls import Link
from fanout.gate.client import ModelClient
from fanout.gate.gate import Gate
from fanout.gate.pacing import Pacer
from fanout.gate.steps import Attempt, Outcome, Step
from fanout.gate.terms import Terms
from fanout.gate.waiters import Waiters

__all__ = ["Attempt", "Gate", "Link", "ModelClient", "Outcome", "Pacer", "Step", "Terms", "Waiters"]
