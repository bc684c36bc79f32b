"""Reading the JSON of a model that is not held to a schema, and may have been cut off.

Nothing is completed or guessed: a value is read only if it is whole.
"""

from __future__ import annotations

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator
from typing import Any

from fanout.workers.json_text import STRICT

_OPENING = re.compile(r"[{\[]")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*'|//[^\n]*|[{}\[\]]""", re.DOTALL)
_WORDS = {"true": True, "false": False, "null": None}
_DEEPEST = 50


class _TooDeep(ValueError):
    def __init__(self, at: int) -> None:
        super().__init__("its JSON is nested too deeply")
        self.at = at


def values_in(text: str) -> Iterator[Any]:
    """Each outermost object or list that is whole. A broken one gives those inside it."""
    at = 0
    while opening := _OPENING.search(text, at):
        try:
            value, at = value_at(text, opening.start())
        except _TooDeep as error:
            # The model is stuck on a bracket, and to try each of them would take minutes.
            text, at = text[: error.at], opening.end()
        except ValueError:
            at = opening.end()
        else:
            yield value


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The value that opens here, and its end.

    Single quotes, bare keys, last commas, comments and Python's constants are forgiven.
    """
    try:
        return STRICT.raw_decode(text, start)
    except RecursionError:
        broken: ValueError = _TooDeep(start)
    except json.JSONDecodeError as error:
        broken = ValueError(f"its JSON is broken ({error.msg})")
    depth, pieces, at = 0, [], start
    for token in _TOKEN.finditer(text, start):
        word = token[0]
        depth += (word in "{[") - (word in "}]")
        if depth > _DEEPEST:
            raise _TooDeep(token.start())
        pieces += [text[at : token.start()], _in_python(word)]
        at = token.end()
        if not depth:
            try:
                with warnings.catch_warnings(action="ignore"):
                    return _data(ast.parse("".join(pieces), mode="eval").body), at
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                break
    raise broken


def _in_python(token: str) -> str:
    if token[0] == '"':
        try:
            return repr(STRICT.decode(token))
        except ValueError:
            return token
    return "" if token[0] == "/" else token


def _data(node: ast.expr | None) -> Any:
    match node:
        case ast.Dict(keys, values):
            names = [key.id if isinstance(key, ast.Name) else str(_data(key)) for key in keys]
            if len(set(names)) == len(names):
                return dict(zip(names, map(_data, values), strict=True))
        case ast.List(items):
            return list(map(_data, items))
        case ast.Name(word) if word in _WORDS:
            return _WORDS[word]
        case ast.Constant() | ast.UnaryOp():
            value = ast.literal_eval(node)
            if isinstance(value, str | int | None) or (
                type(value) is float and math.isfinite(value)
            ):
                return value
    raise ValueError
