"""Checking a request body against an SDK's own types, with no unknown field allowed."""

import collections.abc
import types
import typing

import typing_extensions


def problems(value, kind, path="body"):
    """Every way in which `value` is not a `kind`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind in (object, typing.Any):
        return []
    if origin in (typing.Union, types.UnionType):
        found = [problems(value, each, path) for each in arguments]
        return max(found, key=lambda each: len(each[0])) if all(found) else []
    if origin in (typing.Literal, typing_extensions.Literal):
        return [] if value in arguments else [f"{path} is {value!r}"]
    if typing_extensions.is_typeddict(kind):
        return _of_fields(value, kind, path) if isinstance(value, dict) else [f"{path} is no dict"]
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        if not isinstance(value, list):
            return [f"{path} is no list"]
        return [
            p for n, each in enumerate(value) for p in problems(each, arguments[0], f"{path}.{n}")
        ]
    expected = origin or kind
    fits = getattr(expected, "_is_protocol", False) is False and isinstance(value, expected)
    return [] if fits else [f"{path} is {value!r}"]


def _of_fields(value, kind, path):
    fields = typing_extensions.get_type_hints(kind)
    marked = typing_extensions.get_type_hints(kind, include_extras=True)
    required = {n for n, hint in marked.items() if typing.get_origin(hint) is typing.Required}
    found = [f"{path} lacks {name}" for name in required - value.keys()]
    found += [f"{path} has {name}" for name in value.keys() - fields.keys()]
    for name in value.keys() & fields.keys():
        found += problems(value[name], fields[name], f"{path}.{name}")
    return found
