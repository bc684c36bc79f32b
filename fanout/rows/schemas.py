"""What a JSON Schema of fields says about its columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from fanout.records.stages import StageSpec
from fanout.rows.codebooks import with_other

Schema = dict[str, Any]

_DEEPEST = 20  # a schema may refer to itself


def is_list(schema: Mapping[str, Any]) -> bool:
    """Whether it asks for a row of each item."""
    return schema.get("type") == "array" and "properties" not in schema


def of_each(schema: Schema) -> Schema:
    """The schema of one row, or of one item, with the definitions that it may refer to."""
    if not is_list(schema):
        return schema
    shared = {name: schema[name] for name in ("$schema", "$defs", "definitions") if name in schema}
    return _followed(schema.get("items"), schema) | shared


def properties_of(schema: Schema) -> dict[str, Schema]:
    """Each column's schema, with its references followed, and without the null that it allows."""
    return {name: _plain(each, schema) for name, each in schema.get("properties", {}).items()}


def of_stages(
    specs: Iterable[StageSpec], codebooks: Mapping[str, Mapping[str, str]] = {}
) -> dict[str, Schema]:
    """The schema of each column that these stages fill, as far as it is known."""
    known: dict[str, Schema] = {}
    for spec in specs:
        themes = codebooks.get(spec.name) or (spec.codebook and with_other(spec.codebook))
        if spec.fields is not None:
            known |= properties_of(of_each(spec.fields))
        elif spec.kind == "keep":
            known[f"{spec.column}"] = {"enum": ["yes", "no", "unsure"]}
            known[f"{spec.column}_why"] = {"type": "string"}
        elif themes:
            one: Schema = {"enum": list(themes)}
            known[f"{spec.column}"] = one if spec.per_row == 1 else {"type": "array", "items": one}
    return known


def choices_of(column: Schema) -> list[Any]:
    """The values that a column, or each item of a list, must be one of. Empty if any will do."""
    return list(column.get("items", column).get("enum", ()))


def has_few_values(column: Schema) -> bool:
    return column.get("type") == "boolean" or bool(choices_of(column))


def _plain(given: Any, root: Schema, depth: int = 0) -> Schema:
    schema = _followed(given, root)
    arms = schema.pop("anyOf", None) or schema.pop("oneOf", None) or schema.pop("allOf", ())
    arms = [arm for arm in arms if arm != {"type": "null"}] if isinstance(arms, list) else []
    if len(arms) == 1:
        schema = _followed(arms[0], root) | schema
    if isinstance(kinds := schema.get("type"), list):
        schema["type"] = next((kind for kind in kinds if kind != "null"), None)
    if "items" in schema:
        schema["items"] = _plain(schema["items"], root, depth + 1) if depth < _DEEPEST else {}
    return schema


def _followed(given: Any, root: Schema) -> Schema:
    schema = dict(given) if isinstance(given, dict) else {}
    for _ in range(_DEEPEST):
        match str(schema.get("$ref", "")).split("/"):
            case ["#", section, name] if isinstance(defined := root.get(section), dict):
                del schema["$ref"]
                schema = (defined[name] if isinstance(defined.get(name), dict) else {}) | schema
            case _:
                break
    return schema
