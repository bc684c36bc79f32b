"""A load test's prompts: made-up ones that no cache has seen, or the user's own."""

from __future__ import annotations

import json
import random
import secrets
from pathlib import Path
from typing import NamedTuple

from fanout.documents import decode
from fanout.records.errors import InputError
from fanout.records.text import storable

# Each is one token in common tokenizers, and about one by the test provider's count.
_VOCABULARY = (
    "air arm bag bed box boy car cat city cup day dog door ear egg eye farm fire fish gas hat hill "
    "ice job key king law leg map men milk net oil pen rain red road run sea ship sky sun tea war"
)
_WORDS = _VOCABULARY.split()
_WRITE = "Write a very long story that uses these words."
FRAME = 24  # tokens of a prompt that are not its words
_JSON_LINES, _TEXT = (".jsonl", ".ndjson"), (".txt", "")


class Prompt(NamedTuple):
    text: str
    system: str = ""


def made_up(number: int, size: int) -> Prompt:
    # Seeded, so that the same point needs the same budget the next time.
    words = " ".join(random.Random(number).choices(_WORDS, k=max(size - FRAME, 1)))
    return unique(f"{words}\n\n{_WRITE}")


def unique(text: str) -> Prompt:
    return Prompt(f"{secrets.token_hex(6)} {text}")


def read_prompts(path: Path) -> list[Prompt]:
    """One on each line that is not blank."""
    suffix = path.suffix.lower()
    if suffix not in (*_JSON_LINES, *_TEXT):
        raise InputError(f"prompts cannot be read from {path}; give a .txt or a .jsonl file")
    try:
        lines = decode(path.read_bytes()).split("\n")
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check its name") from None
    except ValueError:
        raise InputError(f"{path} is not text; save it as UTF-8") from None
    prompts = [
        _from_json(line, f"line {number} of {path}") if suffix in _JSON_LINES else Prompt(line)
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]
    if not prompts:
        raise InputError(f"{path} has no prompts; write one on each line")
    return prompts


def _from_json(line: str, place: str) -> Prompt:
    try:
        given = json.loads(line)
    except (ValueError, RecursionError):
        given = None
    match given:
        case str(text) | {"messages": [{"role": "user", "content": str(text)}]}:
            system = ""
        case {"prompt": str(text)}:
            system = given.get("system") or ""
        case {
            "messages": [
                {"role": "system", "content": str(system)},
                {"role": "user", "content": str(text)},
            ]
        }:
            pass
        case _:
            text = system = ""
    if not (text.strip() and isinstance(system, str)):
        raise InputError(
            f'{place} is not a prompt; write {{"prompt": "...", "system": "..."}}, '
            'or "messages" with one turn of the user\'s'
        )
    return Prompt(storable(text), storable(system))
