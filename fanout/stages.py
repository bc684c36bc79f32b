"""The stages of a pipeline. Give a list of them to a run as `stages=`.

A row is one file, or one record of a table. Each goes through the stages in order, until a filter
takes it out. A stage's `name` labels it in the report, and its `model` replaces the run's own.
"""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fanout import Context, Model

__all__ = ["Answer", "Count", "Extract", "Keep", "Map", "Themes", "Where"]


@dataclass(frozen=True, slots=True)
class Where:
    """Keep the rows that meet a condition, such as `"animals>=20"`, or that a function accepts."""

    condition: str | Callable[[Mapping[str, Any]], object]
    _: KW_ONLY
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Keep:
    """A model answers yes, no or unsure for each row, and says why. Only no is filtered out."""

    question: str
    column: str = "keep"
    _: KW_ONLY
    name: str | None = None
    model: Model | str | None = None


@dataclass(frozen=True, slots=True)
class Extract:
    """A model fills columns, given as a pydantic model, a JSON Schema or the schema's file.

    `list[Model]`, or a schema of an array, makes a row of each item.
    """

    fields: Any
    _: KW_ONLY
    name: str | None = None
    model: Model | str | None = None


@dataclass(frozen=True, slots=True)
class Themes:
    """A model finds the themes in a sample, and gives each row up to `per_row` of them.

    A `codebook` replaces the search. It maps themes to descriptions, or is a CSV of them.
    """

    question: str
    _: KW_ONLY
    codebook: Mapping[str, str] | str | os.PathLike[str] | None = None
    column: str = "theme"
    per_row: int = 1
    name: str | None = None
    model: Model | str | None = None


@dataclass(frozen=True, slots=True)
class Map:
    """Your `async def (row, ctx)` returns a mapping of new columns. It spends through `ctx`."""

    function: Callable[[Mapping[str, Any], Context[Any]], Awaitable[Mapping[str, Any] | None]]
    _: KW_ONLY
    name: str | None = None
    model: Model | str | None = None


@dataclass(frozen=True, slots=True)
class Count:
    """Code counts the rows that got this far by these columns, and sums their numeric cells."""

    by: str | Sequence[str] = ()
    _: KW_ONLY
    name: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A model answers the `question`, by default the goal, from the rows and their counts.

    It has a section for each of the largest groups `by` a column, or follows an `outline`.
    """

    question: str | None = None
    by: str | Sequence[str] = ()
    words: int | None = None
    outline: str | os.PathLike[str] | None = None
    name: str | None = None
    model: Model | str | None = None


AnyStage = Where | Keep | Extract | Themes | Map | Count | Answer
