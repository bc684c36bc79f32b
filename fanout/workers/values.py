"""Typed values: read from a model's reply, stored as data, and given their type back."""

from __future__ import annotations

import dataclasses
import functools
import json
import typing
from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any

from pydantic import BaseModel, PydanticUserError, RootModel, TypeAdapter, ValidationError

from fanout.records.errors import InputError, explain
from fanout.workers.fields import Fields as Fields
from fanout.workers.json_text import json_in


@functools.lru_cache(maxsize=256)
def adapter(output_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(output_type)


@functools.lru_cache(maxsize=256)
def schema_of(output_type: Any) -> str:
    try:
        return json.dumps(adapter(output_type).json_schema(), ensure_ascii=False)
    except PydanticUserError:
        raise InputError(
            f"{output_type!r} cannot be an output type; use a pydantic model, or what one can hold"
        ) from None
    except RecursionError:
        raise InputError("the output type is nested too deeply; flatten it") from None


def read_typed(reply: str, output_type: Any) -> Any:
    """The reply as its type, or a ValueError that explains by field."""
    try:
        return adapter(output_type).validate_json(json_in(reply))
    except ValidationError as error:
        raise ValueError(explain(error)) from None


def as_data(value: Any, output_type: Any) -> Any:
    return adapter(output_type).dump_python(value, mode="json", by_alias=True, round_trip=True)


def is_validated(value: Any, output_type: Any) -> bool:
    """Whether users' code built this from models of the type, which validated it as it did so."""
    origin, arguments = typing.get_origin(output_type), typing.get_args(output_type)
    if origin in (typing.Union, UnionType):
        return any(is_validated(value, each) for each in arguments)
    if origin in (list, dict) and isinstance(value, origin):
        items = value.values() if isinstance(value, dict) else value
        return all(is_validated(item, arguments[-1]) for item in items)
    validates = hasattr(output_type, "__pydantic_validator__")
    return validates and isinstance(value, output_type)


def from_data(data: Any, output_type: Any) -> Any:
    """The value that was stored as this data. It was validated once, and is not changed again."""
    if output_type is None:
        return data
    try:
        value = adapter(output_type).validate_json(json.dumps(data))
        if as_data(value, output_type) == data:
            return value
    except Exception:  # its validators may refuse, in any way, what they once made
        pass
    return _unvalidated(data, output_type)


def _unvalidated(data: Any, kind: Any) -> Any:
    """Build one level of a value by hand, since its validators would change it a second time."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return from_data(data, arguments[0])
    if origin in (typing.Union, UnionType):
        return from_data(data, max(arguments, key=lambda arm: _likeness(data, arm)))
    if isinstance(data, list) and arguments:
        fixed = origin is tuple and arguments[-1] is not Ellipsis
        items = map(from_data, data, arguments if fixed else [arguments[0]] * len(data))
        return (origin if origin in (tuple, set, frozenset) else list)(items)
    if isinstance(data, dict) and len(arguments) == 2:
        return {key: from_data(item, arguments[1]) for key, item in data.items()}
    if isinstance(kind, type) and issubclass(kind, RootModel):
        return kind.model_construct(from_data(data, kind.model_fields["root"].annotation))
    if not (isinstance(data, dict) and (members := _members(kind))):
        return data
    values = dict(data)
    for key in data.keys() & members.keys():
        name, annotation = members[key]
        values[name] = from_data(values.pop(key), annotation)
    if issubclass(kind, BaseModel):
        return kind.model_construct(**values)
    if issubclass(kind, dict):
        return values
    built = object.__new__(kind)
    for name, value in values.items():
        object.__setattr__(built, name, value)
    return built


def _members(kind: Any) -> Mapping[str, tuple[str, Any]]:
    """The name and type of each member of a model, dataclass or typed dictionary, by its key."""
    if not isinstance(kind, type):
        return {}
    if issubclass(kind, BaseModel):
        fields = kind.model_fields.items()
        return {each.serialization_alias or name: (name, each.annotation) for name, each in fields}
    if dataclasses.is_dataclass(kind) or issubclass(kind, dict):
        return {name: (name, each) for name, each in typing.get_type_hints(kind).items()}
    return {}


def _likeness(data: Any, arm: Any) -> int:
    """How well data fits one arm of a union."""
    if isinstance(data, dict) and (members := _members(arm)):
        return 1 + len(data.keys() & members.keys()) - len(data.keys() ^ members.keys())
    while typing.get_origin(arm) is Annotated:
        arm = typing.get_args(arm)[0]
    return int((typing.get_origin(arm) or arm) is type(data)) - 100 * (arm is type(None))
