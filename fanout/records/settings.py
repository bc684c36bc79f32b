"""Everything about a run that can be stored, so that it resumes the same from any folder."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from fanout.records.stages import Correction, StageSpec
from fanout.records.strategies import StrategyName

Role = Literal["plan", "work", "check", "merge"]
Effect = Literal["read", "write", "irreversible"]

TO_STOP = 60  # seconds that the calls in flight are given when a run is asked to stop

_Count = Annotated[int, Field(ge=1)]
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Pace(BaseModel):
    """How hard a run is driven. These can change between resumes without changing the job."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    concurrency: _Count = 16
    timeout: _Seconds = 120
    deadline: _Seconds | None = None
    retries: Annotated[int, Field(ge=0)] = 3
    backoff: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.5
    cluster: str | None = None
    share: int | None = None
    wait: bool = True
    max_waves: _Count = 3
    fallback_model: dict[str, Any] | None = None
    escalation_model: dict[str, Any] | None = None
    all_at_once: bool = False  # for load tests: all of the budget may be in flight


class Earlier(BaseModel):
    """The `run` that a follow-up is asked of, and all that was `said` and `corrected` so far.

    The rest is of the run that read the documents.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    run: str
    said: tuple[tuple[str, str], ...] = ()
    corrected: tuple[Correction, ...] = ()
    read_for: tuple[str, ...]
    model: dict[str, Any]
    unit: str
    budget: int | None


class Settings(BaseModel):
    """What the job is. Two runs with equal settings and equal documents are the same job."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    goal: Annotated[str, StringConstraints(min_length=1)]
    model: dict[str, Any]
    coordinator_model: dict[str, Any]
    strategy: StrategyName
    prompts: dict[str, str]
    # Which of them are the user's. The others may be reworded by a release, and are no part of
    # what makes it this job. Format 1 did not keep this.
    own_prompts: tuple[str, ...] | None = None
    # The user's functions cannot be stored; this says enough about them to notice a change.
    code: dict[str, str] = {}
    tools_file: str | None = None
    plan: str | None = None
    alone: bool = False
    quotes: bool = True
    fields: dict[str, Any] | None = None
    # Only a pipeline has stages.
    stages: tuple[StageSpec, ...] | None = None
    text_columns: tuple[str, ...] = ()
    id_column: str | None = None
    from_run: tuple[str, ...] = ()
    corrections: tuple[Correction, ...] = ()
    uncorrected: tuple[str, ...] = ()  # warnings of what else differed in their file
    pack: _Count | None = None
    max_steps: _Count = 8
    rounds: _Count = 3
    continuations: Annotated[int, Field(ge=0, le=2)] = 2
    approve_writes: bool = False
    participants: tuple[str, ...] = ()
    sample: _Count | None = None
    seed: int = 0
    reuse: str | None = None
    changes_since: str | None = None
    follows: Earlier | None = None
    also: tuple[str, ...] = ()
    words: Annotated[int, Field(ge=10, le=100_000)] | None = None
    outline: str | None = None
    pipeline: _Name = "default"
    tags: dict[_Name, str] = {}

    @property
    def asked(self) -> str:
        """The goal, or all of the questions, each after its mark."""
        if not self.also:
            return self.goal
        return "\n".join(f"[Q{n}] {each}" for n, each in enumerate((self.goal, *self.also), 1))

    @property
    def read_for(self) -> tuple[str, ...]:
        """The questions that its findings were gathered for."""
        return self.follows.read_for if self.follows else (self.goal, *self.also)

    @property
    def asks_anew(self) -> bool:
        """Whether it has a question that they were not gathered for."""
        return not {self.goal, *self.also} <= set(self.read_for)

    @property
    def corrected(self) -> list[Correction]:
        """With those of the runs that it follows."""
        return [*(self.follows.corrected if self.follows else ()), *self.corrections]
