"""A form: the columns that a stage fills, as a model is asked for them and as it gives them."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from fanout.records import tokens
from fanout.rows import schemas
from fanout.rows.schemas import Schema
from fanout.workers.fields import QUOTE_TOKENS, QUOTES, Fields, Filled, checked_quotes
from merge import Removal, Result, Source

_USUAL_TOKENS = {"boolean": 1, "integer": 3, "number": 4, "object": 60}
_WORDS = 24  # tokens of a free text
_IN_A_LIST = 3
_TOKENS_AN_ITEM = 150  # of a text that lists items
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,2}|\.[0-9]{4,9})?")  # 1.500 is unclear
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_as_text = json.JSONEncoder(ensure_ascii=False).encode


class Form:
    """Every row must fill the `needed` columns. Those that are `quoted` have evidence."""

    def __init__(
        self, schema: Schema, *, needed: Collection[str] = (), quoted: Sequence[str] | None = None
    ) -> None:
        self.lists = schemas.is_list(schema)
        each = schemas.of_each(schema)
        self._fields = Fields(each)
        self.columns = schemas.properties_of(each)
        self.quoted = list(self.columns) if quoted is None else quoted
        self.needed, self._required = needed, [*each.get("required", ()), *needed]
        self._given = {name: part for name, part in each.items() if name != "required"}
        self.shown = json.dumps(self._given, ensure_ascii=False, separators=(",", ":"))
        self._choices = {
            name: {str(choice).casefold(): choice for choice in schemas.choices_of(column)}
            for name, column in self.columns.items()
        }
        self._tokens = sum(tokens.estimate(n) + 2 + _usual(c) for n, c in self.columns.items())

    def reply_tokens(self, text: int, *, quotes: bool) -> int:
        """About how long the reply for a text of this many tokens is."""
        quoted = min(len(self.quoted) * QUOTE_TOKENS, 2 * text) if quotes else 0
        entries = min(2 + text // _TOKENS_AN_ITEM, 20) if self.lists else 1
        return 6 + entries * (self._tokens + quoted)

    def schema(self, *, packed: bool, quotes: bool) -> Schema:
        """Of the whole reply. A text may be silent on a column, so none is forced on the model."""
        properties = {
            name: {"anyOf": [column, {"type": "null"}]}
            if name in self._required and name not in self.needed
            else column
            for name, column in self._given["properties"].items()
        }
        if quotes and self.quoted:
            properties[QUOTES] = _object({name: {"type": "string"} for name in self.quoted}, [])
        reply = _object(properties, [name for name in properties if name in self._required])
        if self.lists:
            reply = _object({"items": {"type": "array", "items": reply}}, ["items"])
        if packed:
            row = _object({"_id": {"type": "string"}} | reply["properties"], reply["required"])
            row["required"] = ["_id", *row["required"]]
            reply = _object({"rows": {"type": "array", "items": row}}, ["rows"])
        return reply | {k: v for k, v in self._given.items() if k in ("$defs", "definitions")}

    def read(self, given: Any, sources: Sequence[Source], *, packed: bool) -> Result:
        """What a reply gave for one row. Raises ValueError, in words for the model, if it is wrong.

        Quotes are checked against the `sources`. With none, no quote is looked at.
        """
        filled = [self._entry(each, packed) for each in self._entries(given)]
        values = [each.row for each in filled]
        quotes, removed = checked_quotes(filled, sources) if sources else ((), [])
        for each in filled:
            if each.strays:
                stray = json.dumps(each.strays, ensure_ascii=False)
                removed.append(Removal(stray, "it is no field"))
        value = values if self.lists else values[0]
        text = _as_text(value)
        return Result(text, value=value, field_quotes=quotes, removed=tuple(removed))

    def _entries(self, given: Any) -> list[Any]:
        if not self.lists:
            return [given]
        if isinstance(given, dict):
            given = given.get("items", None if given else [])
        if not isinstance(given, list):
            raise ValueError('its "items" list is missing')
        return given

    def _entry(self, given: Any, packed: bool) -> Filled:
        filled = self._fields.fill([given], self._as_meant)
        missing = [name for name in self.needed if filled.row.get(name) in (None, "", [])]
        if packed and not missing:  # a part of a long text may leave out anything
            named = {self._fields.column(key) for key in given}
            missing = [name for name in self._required if name not in named]
        if missing:
            raise ValueError(f"{', '.join(missing)} is missing")
        if filled.strays and not filled.row:
            keys = ", ".join(self.columns)
            raise ValueError(f"there is no {', '.join(filled.strays)}; the keys are {keys}")
        return filled

    def _as_meant(self, name: str, value: Any) -> Any:
        """Other spellings of one and the same value: "Yes" for "yes", and "12" for 12."""
        column, choices = self.columns[name], self._choices[name]
        if column.get("type") == "array":
            items = value if isinstance(value, list) else [value]
            return [_spelled(item, column.get("items", {}), choices) for item in items]
        return _spelled(value, column, choices)


def _spelled(value: Any, column: Schema, choices: Mapping[str, Any]) -> Any:
    if isinstance(value, bool) and {"yes", "no"} <= choices.keys():
        return choices["yes" if value else "no"]
    if not isinstance(value, str) or value in column.get("enum", ()):
        return value
    word, kind = value.strip().casefold(), column.get("type")
    if kind in ("integer", "number") and _NUMBER.fullmatch(word):
        return json.loads(word)
    return (_TRUTHS if kind == "boolean" else choices).get(word, value)


def _usual(column: Schema) -> int:
    if column.get("type") == "array":
        return min(_IN_A_LIST, column.get("maxItems", _IN_A_LIST)) * _usual(column.get("items", {}))
    if choices := schemas.choices_of(column):
        return 1 + sum(len(str(each)) for each in choices) // (4 * len(choices))
    return _USUAL_TOKENS.get(column.get("type", ""), _WORDS)


def _object(properties: Schema, required: Sequence[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(required)}
