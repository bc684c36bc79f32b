"""Load sweeps: real fan-outs at several sizes, concurrencies or rates, under one budget."""

from fanout.bench.figures import Point, best_of, knee_of
from fanout.bench.load import Arrivals, Load, Objectives
from fanout.bench.prompts import read_prompts
from fanout.bench.provider import local_provider
from fanout.bench.sweep import Sweep

__all__ = [
    "Arrivals",
    "Load",
    "Objectives",
    "Point",
    "Sweep",
    "best_of",
    "knee_of",
    "local_provider",
    "read_prompts",
]
