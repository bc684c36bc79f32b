"""A reply's JSON Schema, rewritten in the small part of that language that providers enforce.

A rule that they cannot enforce, such as a maximum, moves into the description, so a reply must
still be validated. A schema that could only be made to fit by forbidding a valid answer is not
sent at all.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]

_SCALARS = ("string", "integer", "number", "boolean", "null")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_UNSAID = ("$schema", "$id", "$comment", "title", "default", "discriminator")
_OPEN_ENDED = ("patternProperties", "prefixItems", "dependentSchemas", "if", "$dynamicRef")


@dataclass(frozen=True, slots=True)
class Grammar:
    """What one provider can enforce. `hidden` bounds the tokens of the prompt that it adds."""

    # Every property must be required, so an optional one is made nullable instead.
    all_required: bool = False
    with_tools: bool = False
    most_optional: float = math.inf
    most_unions: float = math.inf
    most_properties: int = 5000
    most_choices: int = 1000
    deepest: int = 10
    hidden: int = 64


OPENAI = Grammar(all_required=True, with_tools=True)
LIKE_OPENAI = Grammar(all_required=True)
ANTHROPIC = Grammar(with_tools=True, most_optional=24, most_unions=16, hidden=600)
PLAIN = Grammar()


def fitted(schema: Schema, grammar: Grammar) -> Schema | None:
    """The schema to send, or None if there is none."""
    try:
        fit = _Fitting(schema, grammar).form(schema, 0)
    except (_Unfit, RecursionError, TypeError, AttributeError, ValueError):
        return None
    return fit if fit.get("type") == "object" else None


class _Unfit(Exception):
    pass


class _Fitting:
    """References are written out, so a schema that refers to itself proves too deep."""

    def __init__(self, root: Schema, grammar: Grammar) -> None:
        self._root, self._grammar = root, grammar
        self._forms = self._optional = self._unions = self._choices = 0

    def form(self, given: Schema, depth: int) -> Schema:
        rest = self._flattened(given)
        if any(name in rest for name in _OPEN_ENDED):
            raise _Unfit
        described = rest.pop("description", "")
        form = self._shape(rest, depth)
        self._forms += 1
        self._unions += "anyOf" in form
        self._choices += len(form.get("enum", ()))
        self._require_room(depth)
        rules = {k: v for k, v in rest.items() if k not in _UNSAID and not k.startswith("x-")}
        if rules:
            described = f"{described} It must match {json.dumps(rules, ensure_ascii=False)}".strip()
        return form | {"description": described} if described else form

    def _flattened(self, given: Schema) -> Schema:
        rest = {k: v for k, v in given.items() if k not in ("$defs", "definitions")}
        if "$ref" in rest:
            inner = self._referred(rest.pop("$ref"))
        elif "allOf" in rest:
            [inner] = rest.pop("allOf")
        else:
            return rest
        inner = self._flattened(inner)
        if "properties" in inner and "properties" in rest:
            raise _Unfit
        return inner | rest

    def _referred(self, reference: str) -> Schema:
        match reference.split("/"):
            case ["#", section, name] if name in self._root.get(section, ()):
                return dict(self._root[section][name])
        raise _Unfit

    def _shape(self, rest: Schema, depth: int) -> Schema:
        """Takes out of `rest` what the shape enforces."""
        if alternatives := rest.pop("anyOf", None) or rest.pop("oneOf", None):
            if "properties" in rest:
                raise _Unfit
            return {"anyOf": [self.form(each, depth) for each in alternatives]}
        if "const" in rest or "enum" in rest:
            rest.pop("type", None)
            return _choice([rest.pop("const")] if "const" in rest else rest.pop("enum"))
        kind = rest.pop("type", "object" if "properties" in rest else None)
        if isinstance(kind, list):
            return {"anyOf": [self._of_type(each, rest, depth) for each in kind]}
        return self._of_type(kind, rest, depth)

    def _of_type(self, kind: object, rest: Schema, depth: int) -> Schema:
        if kind == "object":
            return self._object(rest, depth + 1)
        if kind == "array" and "items" in rest:
            return {"type": "array", "items": self.form(rest.pop("items"), depth + 1)}
        if kind == "string" and rest.get("format") in _FORMATS:
            return {"type": "string", "format": rest.pop("format")}
        if kind in _SCALARS:
            return {"type": kind}
        raise _Unfit

    def _object(self, rest: Schema, depth: int) -> Schema:
        self._require_room(depth)
        given, required = rest.pop("properties", {}), rest.pop("required", [])
        more = rest.pop("additionalProperties", None)
        # Only named properties can be written, which would leave a map empty.
        if more not in (None, False) or (more is None and not given) or set(required) - set(given):
            raise _Unfit
        properties = {name: self.form(form, depth) for name, form in given.items()}
        optional = [name for name in properties if name not in required]
        if self._grammar.all_required:
            properties |= {name: _nullable(properties[name]) for name in optional}
            optional = []
        self._optional += len(optional)
        return {
            "type": "object",
            "properties": properties,
            "required": [name for name in properties if name not in optional],
            "additionalProperties": False,
        }

    def _require_room(self, depth: int) -> None:
        grammar = self._grammar
        if (
            depth > grammar.deepest
            or self._forms > grammar.most_properties
            or self._optional > grammar.most_optional
            or self._unions > grammar.most_unions
            or self._choices > grammar.most_choices
        ):
            raise _Unfit


def _choice(values: list[Any]) -> Schema:
    kinds = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
    if not values or any(type(value) not in kinds for value in values):
        raise _Unfit
    forms: dict[str, Schema] = {}
    for value in values:
        kind = kinds[type(value)]
        form = forms.setdefault(kind, {"type": kind})
        if value is not None:
            form.setdefault("enum", []).append(value)
    first, *others = forms.values()
    return {"anyOf": [first, *others]} if others else first


def _nullable(form: Schema) -> Schema:
    shape = {name: value for name, value in form.items() if name != "description"}
    alternatives = shape.get("anyOf", [shape])
    if any(each.get("type") == "null" for each in alternatives):
        return form
    described = {"description": form["description"]} if "description" in form else {}
    return {"anyOf": [*alternatives, {"type": "null"}], **described}
