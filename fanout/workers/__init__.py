"""Workers: what they are told, their loop, and the reading of what they say."""

from fanout.workers.briefing import Brief, Briefing
from fanout.workers.caller import Caller
from fanout.workers.context import Context
from fanout.workers.policies import Policy, scripted
from fanout.workers.prompts import Prompts, fill
from fanout.workers.worker import Worker, WorkerFunction, as_result

__all__ = [
    "Brief",
    "Briefing",
    "Caller",
    "Context",
    "Policy",
    "Prompts",
    "Worker",
    "WorkerFunction",
    "as_result",
    "fill",
    "scripted",
]
