"""The kinds of value that a coordinator's arguments take, checked before anything acts on them.

Numbers, amounts, functions and the items of lists are checked where they are read.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import date
from types import GenericAlias
from typing import Any, get_args

from fanout.models import Model
from fanout.records.accounts import PERIODS
from fanout.records.errors import InputError
from fanout.records.events import Status
from fanout.records.strategies import Shape
from fanout.records.urls import is_url
from fanout.workers import Prompts

_Rule = tuple[Callable[[Any], bool], str]


def _of(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, kinds)


def _is_path(value: Any) -> bool:
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    return isinstance(name, str) and "\0" not in name


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _is_flag(value: Any) -> bool:
    """Text is refused, since "no" would count as true."""
    return isinstance(value, Hashable) and value in (True, False)


def _is_count(value: Any) -> bool:
    return type(value) is int and value > 0


def _is_name(value: Any) -> bool:
    fits = isinstance(value, str) and 0 < len(value) <= 200 and value == value.strip()
    return fits and value.isprintable() and not value.startswith("-")


def _is_type(value: Any) -> bool:
    return isinstance(value, Hashable) and not isinstance(value, str)


def _are_patterns(value: Any) -> bool:
    listed = value if isinstance(value, Sequence) else ()  # reading an iterator would use it up
    return isinstance(value, Iterable) and all(isinstance(each, str) for each in listed)


_FLAG: _Rule = (_is_flag, "True or False")
_TEXT: _Rule = (_of(str), "text")
_FILE: _Rule = (_is_path, "a file's path")
_MODEL: _Rule = (_of(str, Model), "a name or a fanout.Model")
_RUN: _Rule = (_of(str, int), "a run's id, such as report.run")
_PATTERNS: _Rule = (_are_patterns, "a pattern or a list of patterns")
_MODELS = ("model", "coordinator_model", "fallback_model", "escalation_model")
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(_MODELS, _MODEL),
    **dict.fromkeys(("goal", "question", "reason", "note", "strategy", "tier"), _TEXT),
    **dict.fromkeys(("journal", "corrections", "html", "rows", "csv", "the answer's file"), _FILE),
    **dict.fromkeys(("include", "exclude"), _PATTERNS),
    **dict.fromkeys(("per_record", "ocr", "event_content", "call_planner"), _FLAG),
    **dict.fromkeys(("retry_excluded", "accept_changes", "happened", "wait"), _FLAG),
    **dict.fromkeys(("limit", "max_in_flight"), (_is_count, "a whole number above zero")),
    **dict.fromkeys(("since", "until"), (lambda value: type(value) is date, "a datetime.date")),
    "account": (
        _is_name,
        "a name of at most 200 printable characters, with no dash first and no space at an end",
    ),
    "per": (lambda value: value in list(PERIODS), "'day', 'month' or 'total'"),
    "status": (lambda value: value in get_args(Status), f"one of {', '.join(get_args(Status))}"),
    "month": (_of(str), "text like '2026-11'"),
    "by": (_are_patterns, "a key or a list of keys"),
    **dict.fromkeys(("keep", "themes", "id_column"), _TEXT),
    **dict.fromkeys(
        ("text_columns", "where", "from_run"), (_are_patterns, "text, or a list of it")
    ),
    "answer": _FLAG,
    "run": _RUN,
    "also": (_are_patterns, "a question, or a list of them"),
    "outline": (
        lambda value: _is_path(value) or _are_patterns(value),
        "Markdown, its file, or a list of headings",
    ),
    "call": (_of(str), "a call's id, such as pending.call"),
    "checklist": (_is_list, "a list of tasks"),
    "tools": (
        lambda value: not isinstance(value, str) or _is_path(value),
        "tools, or a file's path",
    ),
    "fields": (
        lambda value: isinstance(value, Mapping | type | GenericAlias) or _is_path(value),
        "a pydantic model, a schema, or its file",
    ),
    "output_type": (_is_type, "a type, such as a pydantic model or list[str]"),
    "executor": (lambda value: hasattr(value, "submit"), "a concurrent.futures.Executor"),
    "shape": (_of(Shape), "a fanout.Shape"),
    "prompts": (_of(Prompts), "a fanout.Prompts"),
}
_BY_VALUE = ("account", "per", "status", "limit", "max_in_flight")  # the right type is not enough
_INSTEAD_OF_A_URL = {
    **dict.fromkeys(_MODELS, "give Model(NAME, base_url=URL)"),
    **dict.fromkeys(
        ("documents", "corrections", "tasks", "fields", "outline"),
        "download it, and give the file's path",
    ),
    **dict.fromkeys(
        ("html", "rows", "csv", "the answer's file"), "give the path of a file to write"
    ),
    "journal": "give the path of an SQLite file on a local disk",
    "tools": "for an MCP server, give [McpServer(URL)]",
}


def require(**given: object) -> None:
    """Raise an `InputError` for the first argument that is wrong. It never repeats the value."""
    for name, value in given.items():
        if name in _RULES and not _RULES[name][0](value):
            wrong = "that" if name in _BY_VALUE else _described(value)
            raise InputError(f"{name} cannot be {wrong}; give {_RULES[name][1]}")
        listed = value if isinstance(value, list | tuple) else [value]
        if name in _INSTEAD_OF_A_URL and any(map(is_url, listed)):
            raise InputError(f"{name} cannot be a URL; {_INSTEAD_OF_A_URL[name]}")


def require_if_given(**given: object) -> None:
    """The same, where None means that it was left out."""
    require(**{name: value for name, value in given.items() if value is not None})


def _described(value: object) -> str:
    if isinstance(value, str):
        return "text with a null character" if "\0" in value else "text"
    return "None" if value is None else f"this {type(value).__name__}"
