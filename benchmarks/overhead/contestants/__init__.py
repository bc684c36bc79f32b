"""The contestants. Each is a function from a job and its documents to an outcome."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Contestant:
    """A `peer` needs the peers' environment. One that `caps` has a way to limit spending.

    For the job over tickets, the function is `label` in the same module.
    """

    label: str
    function: str
    packages: tuple[str, ...]
    peer: bool = False
    caps: bool = False


_GRAPH = ("langgraph", "langchain-openai", "openai")
_SAVED = (*_GRAPH, "langgraph-checkpoint-sqlite")

CONTESTANTS = {
    "fanout-httpx": Contestant(
        "fanout, httpx sender",
        "with_fanout:by_httpx",
        ("fanout-llm", "httptools", "trio"),
        caps=True,
    ),
    "fanout-sdk": Contestant(
        "fanout, SDK sender", "with_fanout:by_sdk", ("fanout-llm", "openai", "trio"), caps=True
    ),
    "gather": Contestant("asyncio.gather and the SDK", "with_gather:run", ("openai",), caps=True),
    "floor": Contestant("The floor: h11 and a journal", "with_floor:run", ("h11", "trio")),
    "langgraph": Contestant("LangGraph", "with_langgraph:plain", _GRAPH, peer=True),
    "langgraph-sqlite": Contestant(
        "LangGraph, SQLite checkpointer", "with_langgraph:saved", _SAVED, peer=True
    ),
    "langgraph-semaphore": Contestant(
        "LangGraph, checkpointer and a semaphore", "with_langgraph:gated", _SAVED, peer=True
    ),
    "agents": Contestant(
        "OpenAI Agents SDK", "with_agents:run", ("openai-agents", "openai"), peer=True
    ),
    "pydantic-ai": Contestant(
        "pydantic-ai", "with_pydantic_ai:run", ("pydantic-ai-slim", "openai"), peer=True, caps=True
    ),
}
