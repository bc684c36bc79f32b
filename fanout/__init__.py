"""Fan a goal out over language models, under a budget that holds."""

# Names are imported when first used, so that `import fanout` and `fanout --help` are instant.

import importlib
from typing import TYPE_CHECKING

from fanout.shadowing import require_own_packages

require_own_packages()

if TYPE_CHECKING:
    from fanout.coordinator import Agent, Coordinator
    from fanout.coordinator.handle import Running
    from fanout.models import Model
    from fanout.records.accounts import Account
    from fanout.records.answers import Changes, Section
    from fanout.records.approvals import Pending
    from fanout.records.chains import chain_success, max_chain
    from fanout.records.errors import Excluded, FanoutError, InputError, JournalError, RunBusy
    from fanout.records.estimates import Alternative, Estimate, PlannedStage, PlannedTask
    from fanout.records.events import Event
    from fanout.records.messages import Message, ToolCall
    from fanout.records.plan import Plan, Task
    from fanout.records.stages import Correction
    from fanout.records.strategies import Shape, Strategy, choose_strategy
    from fanout.rows.counts import Counts, Group
    from fanout.tools import (
        Absent,
        McpServer,
        Observation,
        Tool,
        ToolContext,
        ToolError,
        ToolResult,
        tool,
    )
    from fanout.tools.runbooks import Walk, runbook
    from fanout.tools.state import Proposal, StateHandle
    from fanout.views.metrics import Metrics
    from fanout.views.report import (
        BatchReport,
        Bill,
        CaveatReport,
        CitationReport,
        Dropped,
        Finish,
        NextStep,
        Projection,
        Report,
        StageReport,
        TaskReport,
    )
    from fanout.views.runs import RunSummary
    from fanout.views.spans import Spans
    from fanout.views.spend import Spend
    from fanout.workers import Context, Prompts, scripted
    from merge import (
        Caveat,
        Coverage,
        FieldQuote,
        Finding,
        Gap,
        Quote,
        Reason,
        Removal,
        Result,
        Source,
        Statement,
        Trusted,
    )

_HOMES = {
    "fanout.coordinator": "Agent Coordinator",
    "fanout.coordinator.handle": "Running",
    "fanout.models": "Model",
    "fanout.records.accounts": "Account",
    "fanout.records.answers": "Changes Section",
    "fanout.records.approvals": "Pending",
    "fanout.records.chains": "chain_success max_chain",
    "fanout.records.errors": "Excluded FanoutError InputError JournalError RunBusy",
    "fanout.records.estimates": "Alternative Estimate PlannedStage PlannedTask",
    "fanout.rows.counts": "Counts Group",
    "fanout.records.events": "Event",
    "fanout.records.messages": "Message ToolCall",
    "fanout.records.plan": "Plan Task",
    "fanout.records.stages": "Correction",
    "fanout.records.strategies": "Shape Strategy choose_strategy",
    "fanout.tools": "Absent McpServer Observation Tool ToolContext ToolError ToolResult tool",
    "fanout.tools.runbooks": "Walk runbook",
    "fanout.tools.state": "Proposal StateHandle",
    "fanout.views.metrics": "Metrics",
    "fanout.views.report": (
        "BatchReport Bill CaveatReport CitationReport Dropped Finish NextStep Projection Report "
        "StageReport TaskReport"
    ),
    "fanout.views.runs": "RunSummary",
    "fanout.views.spans": "Spans",
    "fanout.views.spend": "Spend",
    "fanout.workers": "Context Prompts scripted",
    "merge": (
        "Caveat Coverage FieldQuote Finding Gap Quote Reason Removal Result Source Statement "
        "Trusted"
    ),
}

__all__ = [
    "Absent",
    "Account",
    "Agent",
    "Alternative",
    "BatchReport",
    "Bill",
    "Caveat",
    "CaveatReport",
    "Changes",
    "CitationReport",
    "Context",
    "Coordinator",
    "Correction",
    "Counts",
    "Coverage",
    "Dropped",
    "Estimate",
    "Event",
    "Excluded",
    "FanoutError",
    "FieldQuote",
    "Finding",
    "Finish",
    "Gap",
    "Group",
    "InputError",
    "JournalError",
    "McpServer",
    "Message",
    "Metrics",
    "Model",
    "NextStep",
    "Observation",
    "Pending",
    "Plan",
    "PlannedStage",
    "PlannedTask",
    "Projection",
    "Prompts",
    "Proposal",
    "Quote",
    "Reason",
    "Removal",
    "Report",
    "Result",
    "RunBusy",
    "RunSummary",
    "Running",
    "Section",
    "Shape",
    "Source",
    "Spans",
    "Spend",
    "StageReport",
    "StateHandle",
    "Statement",
    "Strategy",
    "Task",
    "TaskReport",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "Trusted",
    "Walk",
    "chain_success",
    "choose_strategy",
    "max_chain",
    "runbook",
    "scripted",
    "tool",
]

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(importlib.import_module(home), name)
        raise AttributeError(f"module 'fanout' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
