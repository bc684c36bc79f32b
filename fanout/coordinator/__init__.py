"""The public entry: wiring, and the bridge from scripts and asyncio."""

from fanout.coordinator.coordinator import Agent, Coordinator

__all__ = ["Agent", "Coordinator"]
