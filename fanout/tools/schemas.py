"""A tool's JSON Schema that another program wrote: telling a model of it, and checking calls."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

_COMBINERS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = (*_COMBINERS, "enum", "const", "not")


def as_parameters(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as one plain object, the only kind that providers take.

    Every argument of every alternative is listed. The rule that combines them moves into the
    description, and `binder` still checks it.
    """
    plain: dict[str, Any] = {"properties": {}} | schema
    rules = {name: plain.pop(name) for name in _REFUSED_AT_THE_TOP if name in plain}
    if not rules:
        return plain
    forms = {name: [form] for name, form in plain["properties"].items()}
    outline = {}
    for combiner, rule in rules.items():
        outline[combiner] = rule
        if combiner not in _COMBINERS or not isinstance(rule, list):
            continue
        branches = [_followed(branch, schema) for branch in rule]
        outline[combiner] = [_outline(branch) for branch in branches]
        for branch in branches:
            for name, form in branch.get("properties", {}).items():
                if name not in plain["properties"] and form not in forms.setdefault(name, []):
                    forms[name].append(form)
    described = f"{plain.get('description', '')} The arguments must match {json.dumps(outline)}"
    return plain | {
        "type": "object",
        "description": described.strip(),
        "properties": {
            name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()
        },
    }


def _followed(branch: Any, root: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(branch, dict):
        return {}
    match str(branch.get("$ref")).split("/"):
        case ["#", section, name] if isinstance(root.get(section), dict):
            target = root[section].get(name)
            return target if isinstance(target, dict) else branch
    return branch


def _outline(branch: dict[str, Any]) -> dict[str, Any]:
    """An alternative without what the list of arguments already says of it."""
    if "properties" not in branch:
        return branch
    fixed = {
        name: {
            key: form[key] for key in ("const", "enum") if isinstance(form, dict) and key in form
        }
        for name, form in branch["properties"].items()
    }
    return {**branch, "properties": fixed}


def binder(schema: dict[str, Any]) -> Callable[[str], dict[str, Any]]:
    """A `Tool.bind` for the schema. What a broken schema cannot check is left to its owner."""
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    validator = kind(schema, registry=referencing.Registry())  # so that no $ref is ever fetched

    def bind(arguments: str) -> dict[str, Any]:
        try:
            given = json.loads(arguments)
        except ValueError as error:
            raise ValueError(f"they are not whole JSON ({error})") from None
        if not isinstance(given, dict):
            raise ValueError("they must be one JSON object")
        try:
            errors = list(validator.iter_errors(given))
        except Exception:
            return given
        problems = [
            f"{'.'.join(map(str, error.path))}: {error.message[-300:]}".removeprefix(": ")
            for error in errors[:10]
        ]
        if problems:
            raise ValueError("; ".join(problems))
        return given

    return bind
