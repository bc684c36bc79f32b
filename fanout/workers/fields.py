"""The columns of `fields=`: their schema, and the line of a reply that fills them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fanout.records.errors import InputError
from fanout.rows.cells import COMBINATIONS
from fanout.rows.schemas import properties_of
from fanout.workers.json_text import json_in, strictly
from merge import Removal, Result, Source, says_nothing
from merge.findings import Quotes
from merge.phrases import is_placeholder
from merge.results import FieldQuote

QUOTES = "_quotes"
QUOTE_TOKENS = 45  # of a usual sentence, and its key

_DEEPEST = 40
_REMEMBERED = 4096

MARK = re.compile(r"^[ \t*#_`-]*(?:FIELDS|Fields)[ \t*_`:]*(?=$|[{`])", re.MULTILINE)
_OBJECT = re.compile(r"^[ \t]*(?:`{1,3}(?:json)?\s*)?(?=\{)", re.MULTILINE | re.IGNORECASE)
_CLOSING = re.compile(r"[ \t]*(?:\n?[ \t]*`{1,3})?[ \t]*\n?")
_NOT_A_LETTER = re.compile(r"[\W_]+")


@dataclass(frozen=True, slots=True)
class Filled:
    """A reply taken apart: its other `text`, its `row`, and the values that have no column.

    `quotes` are as the model wrote them for the row's columns, and not yet checked.
    """

    text: str
    row: dict[str, Any]
    strays: dict[str, Any]
    quotes: dict[str, list[str]]


class Fields:
    """A JSON Schema of the columns to fill for each document. A column may be left out or null."""

    def __init__(self, schema: dict[str, Any]) -> None:
        import jsonschema
        import referencing

        if _depth(schema) > _DEEPEST:
            raise InputError(f"the fields are nested over {_DEEPEST} levels deep; flatten them")
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise InputError(
                f"the fields are not a JSON Schema ({error.message}); mend it"
            ) from None
        if not schema.get("properties"):
            example = '{"properties": {"vendor": {"type": "string"}}}'
            raise InputError(f"the fields name no columns; write them like {example}")
        self.schema = json.dumps(schema, ensure_ascii=False)
        if re.search(r'"\$ref": "[^#]', self.schema):
            raise InputError("the fields refer to another schema; put all of it in the one file")
        self.columns = list(schema["properties"])
        if reserved := {"_id", QUOTES} & set(self.columns):
            raise InputError(f"the field {min(reserved)} has a name that replies use; rename it")
        for name, column in properties_of(schema).items():
            if column.get("x-combine", "any") not in COMBINATIONS:
                raise InputError(
                    f"the x-combine of the field {name} is not known; "
                    f"choose from {', '.join(COMBINATIONS)}"
                )
        self._valid: set[str] = set()
        self._spellings = _spellings(schema["properties"])
        # One part of a long file may not hold a column that the whole does.
        optional = {key: value for key, value in schema.items() if key != "required"}
        _check_references(optional)
        self._validator = kind(optional, registry=referencing.Registry())

    def take(self, reply: str) -> tuple[str, dict[str, Any]]:
        """The reply without its fields, and the fields."""
        filled = self.read(reply)
        return filled.text, filled.row

    def read(self, reply: str) -> Filled:
        """Raises ValueError, in words for the model, if the fields are missing or wrong."""
        text, objects = self._split(reply)
        return self.fill(objects, text=text)

    def fill(
        self,
        objects: Sequence[Any],
        as_meant: Callable[[str, Any], Any] = lambda _, value: value,
        text: str = "",
    ) -> Filled:
        row: dict[str, Any] = {}
        strays: dict[str, Any] = {}
        for key, value in (item for each in objects for item in self._unwrapped(each).items()):
            if value is None:
                continue
            if (column := self.column(key)) is None:
                strays[key] = value
            elif row.setdefault(column, value := as_meant(column, value)) != value:
                raise ValueError(f"{column} is given two values")
        row = {name: row[name] for name in self.columns if name in row}
        self._validate(row)
        written = strays.pop(QUOTES) if isinstance(strays.get(QUOTES), dict) else {}
        quotes = {
            column: [each for each in listed if isinstance(each, str) and not is_placeholder(each)]
            for key, given in written.items()
            if (column := self.column(key)) in row
            for listed in [given if isinstance(given, list) else [given]]
        }
        return Filled(text, row, strays, quotes)

    def _validate(self, row: dict[str, Any]) -> None:
        """It is slow, and labels repeat."""
        if (written := repr(row)) in self._valid:
            return
        problems = [
            f"{'.'.join(map(str, error.path)) or 'FIELDS'}: {_briefly(error)}"
            for error in self._validator.iter_errors(row)
        ]
        if problems:
            raise ValueError("; ".join(problems[:10]))
        if len(self._valid) < _REMEMBERED and len(written) < 200:
            self._valid.add(written)

    def column(self, key: str) -> str | None:
        return key if key in self.columns else self._spellings.get(_plain(key))

    def _unwrapped(self, given: Any) -> dict[str, Any]:
        """Models sometimes answer inside the schema's own `properties`, or another wrapper."""
        if not isinstance(given, dict):
            raise ValueError("FIELDS must be followed by a JSON object")
        if len(given) == 1 and not any(map(self.column, given)):
            [inner] = given.values()
            if isinstance(inner, dict) and any(map(self.column, inner)):
                return inner
        return given

    def _split(self, reply: str) -> tuple[str, list[Any]]:
        """The fields may stand anywhere in the reply, and on several lines."""
        text, objects, at = "", [], 0
        while mark := MARK.search(reply, at):
            rest = reply[mark.end() :]
            found = json_in(rest, first=True)
            objects.append(strictly(found))
            start = rest.index(found)
            text += reply[at : mark.start()] + re.sub(r"(?i)\s*`+(?:json)?\s*$", "", rest[:start])
            at = _after(reply, mark.end() + start + len(found))
        if objects:
            return (text if text.strip() else "") + reply[at:], objects
        while opening := _OBJECT.search(reply, at):
            try:
                given, at = json.JSONDecoder().raw_decode(reply, opening.end())
            except (ValueError, RecursionError):
                break  # a whole object inside a broken one is not the answer
            # With no mark, an object that names none of the columns is something else.
            if not given or any(map(self.column, given)):
                given = strictly(reply[opening.end() : at])
                return reply[: opening.start()] + reply[_after(reply, at) :], [given]
        if says_nothing(reply) and "{" not in reply:
            return reply, []
        raise ValueError("the line FIELDS and its JSON object are missing")


def checked_quotes(
    entries: Sequence[Filled], sources: Sequence[Source]
) -> tuple[tuple[FieldQuote, ...], list[Removal]]:
    """A value whose quote is in no source is taken out of its row. Its first quote is kept."""
    found, removed, lookup = [], [], None
    for entry, filled in enumerate(entries):
        for column, written in filled.quotes.items():
            if not (passages := [each.splitlines() for each in written if each.strip()]):
                continue
            lookup = lookup or Quotes(sources)
            quotes = lookup.check([[line for line in each if line.strip()] for each in passages])
            if isinstance(quotes, str):
                value = json.dumps(filled.row.pop(column), ensure_ascii=False)
                removed.append(Removal(f"{column}: {value}\n  > {quotes}", lookup.why_not(quotes)))
            found.append(FieldQuote(entry, column, None if isinstance(quotes, str) else quotes[0]))
    return tuple(found), removed


def misquoted(result: Result) -> str:
    """What a worker is told of the fields whose quotes were refused, if any were."""
    columns = dict.fromkeys(each.column for each in result.field_quotes if each.quote is None)
    if not columns:
        return ""
    return (
        f"the quote for {', '.join(columns)} is not a whole sentence or line of the text; "
        "copy one exactly, or leave the value out"
    )


def _briefly(error: Any) -> str:
    """A long list of choices is in the prompt already."""
    if error.validator == "enum" and len(error.validator_value) > 20:
        return f"{error.instance!r} is not one of its choices"
    return str(error.message)


def _after(reply: str, end: int) -> int:
    """Where the reply goes on, after an object that ends here and its code fence."""
    closing = _CLOSING.match(reply, end)
    return closing.end() if closing else end


def _plain(name: str) -> str:
    return _NOT_A_LETTER.sub("", name).casefold()


def _spellings(properties: Mapping[str, Any]) -> dict[str, str]:
    """Each column by its name and its title, without case or marks, where that names only one."""
    meant: dict[str, set[str]] = {}
    for column, schema in properties.items():
        title = schema.get("title", column) if isinstance(schema, dict) else column
        for name in (column, title):
            meant.setdefault(_plain(name), set()).add(column)
    return {name: min(columns) for name, columns in meant.items() if len(columns) == 1}


def _depth(schema: Any) -> int:
    """Counted level by level, since it is recursion that a deep one would break."""
    level, depth = [schema], 0
    while level and depth <= _DEEPEST:
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        depth += 1
    return depth


def _check_references(schema: dict[str, Any]) -> None:
    """A validator follows a reference only when a reply reaches it, which is after the bill."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    dialect = specification_with(schema.get("$schema", ""), default=DRAFT202012)
    root = dialect.create_resource(schema)
    pending, seen = [(root, Registry[Any]().resolver_with_root(root))], set()
    while pending:
        resource, resolver = pending.pop()
        if not isinstance(resource.contents, dict) or id(resource.contents) in seen:
            continue
        seen.add(id(resource.contents))
        pending += [(each, resolver.in_subresource(each)) for each in resource.subresources()]
        for keyword in resource.contents.keys() & {"$ref", "$dynamicRef"}:
            reference = resource.contents[keyword]
            try:
                target = resolver.lookup(str(reference))
            except (Unresolvable, ValueError, TypeError):  # the last two: a path into a non-object
                target = None
            if target is None or not isinstance(target.contents, dict | bool):
                raise InputError(
                    f"the fields refer to {reference!r}, where there is no schema; "
                    "define it or mend the reference"
                )
            pending.append((dialect.create_resource(target.contents), target.resolver))
