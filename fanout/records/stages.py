"""A pipeline's stage as the journal keeps it: all but the user's functions and keys."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Kind = Literal["where", "keep", "extract", "themes", "map", "read", "count", "answer"]

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Count = Annotated[int, Field(ge=1)]


class StageSpec(BaseModel):
    """`fanout.stages` says what each means. Nobody asks for a "read": it gives an answer findings.

    `model` is None for the run's own, and `function` is the name of the user's.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Kind
    name: _Text
    model: dict[str, Any] | None = None
    question: _Text | None = None
    column: _Text | None = None
    fields: dict[str, Any] | None = None
    codebook: dict[str, str] | None = None
    per_row: _Count = 1
    condition: _Text | None = None
    function: str | None = None
    by: tuple[_Text, ...] = ()
    words: _Count | None = None
    outline: str | None = None
    remarks: tuple[str, ...] = ()  # on what was guessed or skipped in its files

    @property
    def for_each_row(self) -> bool:
        return self.kind not in ("count", "answer")


@dataclass(frozen=True, slots=True)
class Correction:
    """A cell that a person changed, of the row or the item with this `id`."""

    id: str
    column: str
    was: Any
    now: Any

    def __str__(self) -> str:
        was, now = (json.dumps(each, ensure_ascii=False) for each in (self.was, self.now))
        return f"{self.id}: {self.column} was {was}, and is now {now}"
