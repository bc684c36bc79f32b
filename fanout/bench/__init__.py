"""Load sweeps: real fan-outs at several sizes, concurrencies or rates, under one budget."""

from fanout.bench.figures import Point
from fanout.bench.load import Arrivals, Load, Objectives
from fanout.bench.provider import local_provider
from fanout.bench.sweep import Sweep

__all__ = ["Arrivals", "Load", "Objectives", "Point", "Sweep", "local_provider"]
