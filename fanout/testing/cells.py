"""Default replies for a pipeline: cells that fit the schema in the prompt, and follow the text."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from fanout.testing.calls import Call, Json

_RECORD = re.compile(r'<record id="(\d+)">(.*?)</record>', re.DOTALL)
_FORMATS = {"date": "2026-01-31", "date-time": "2026-01-31T09:00:00Z", "email": "a@example.com"}
_THEMES = ("cost", "delay", "quality", "service")
_DEEPEST = 8


def themes() -> str:
    listed = [{"theme": name, "description": f"It is mostly about {name}."} for name in _THEMES]
    return json.dumps({"themes": listed})


def filled(
    call: Call, documents: list[str], passages: Callable[[str], Iterator[str]]
) -> str | None:
    """None unless the call asks for cells. The same text always gets the same ones."""
    lines = call.system.splitlines()
    shown = [lines[at + 1] for at, line in enumerate(lines[:-1]) if "cells fit this schema" in line]
    if not shown:
        return None
    schema = json.loads(shown[-1])

    def cells(text: str) -> Json:
        quote = next(passages(text), text)
        row: Json = _value(schema, schema, text, quote, 0)
        if '"_quotes"' in call.system:
            row["_quotes"] = dict.fromkeys(row, quote)
        return {"items": [row]} if '"items", a list' in call.system else row

    if documents:
        return f"FIELDS {json.dumps(cells(documents[0]), ensure_ascii=False)}"
    rows = [{"_id": id, **cells(text)} for id, text in _RECORD.findall(call.said_by("user")[0])]
    return json.dumps({"rows": rows}, ensure_ascii=False)


def _value(schema: Any, root: Json, seed: str, words: str, depth: int) -> Any:
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return None
    number = zlib.crc32(seed.encode("utf-8", "replace")) >> 8
    if "$ref" in schema:
        target: Any = root
        for name in schema["$ref"].split("/")[1:]:
            target = target.get(name, {})
        return _value(target, root, seed, words, depth + 1)
    if arms := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return _value(arms[0], root, seed, words, depth + 1)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        usual = [each for each in choices if each not in ("other", "unsure")] or choices
        return usual[number % len(usual)]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            inside = schema.get("properties", {}).items()
            return {
                name: _value(each, root, name + seed, words, depth + 1) for name, each in inside
            }
        case "array":
            item = _value(schema.get("items", {}), root, seed, words, depth + 1)
            return [] if item is None else [item]
        case "boolean":
            return bool(number % 2)
        case "integer" | "number":
            least = int(schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1))
            return min(least + number % 40, int(schema.get("maximum", 2**31)))
        case "string" if "pattern" not in schema:
            text = " ".join(words.split()[:6])[: schema.get("maxLength", 80)]
            return _FORMATS.get(schema.get("format", ""), text)
    return None
