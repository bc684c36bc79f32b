"""Options that name files or amounts, read and checked."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import select
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from budgets import Budget, Unit
from fanout.coordinator.engine import Cancelled
from fanout.coordinator.options import Options
from fanout.documents import File, Listing, check, decode, find
from fanout.documents.records import is_records, is_table, records_of
from fanout.host import CANCELLED
from fanout.journal import Journal
from fanout.pipeline.corrections import Corrections
from fanout.pipeline.edited import typed
from fanout.records.errors import InputError
from fanout.records.outlines import MOST_SECTIONS, read_outline
from fanout.records.plan import Plan
from fanout.records.plan_text import parse_tasks
from fanout.records.settings import Earlier
from fanout.records.spelling import option
from fanout.records.text import storable
from fanout.rows.codebooks import HEADER
from fanout.run.corpus import HowToRead
from fanout.tools import McpServer, Tool, every, load_tools


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_markdown(value: object) -> bool:
    """Whether an outline is given as its text, and not as its file."""
    return isinstance(value, str) and bool("\n" in value or re.match("#+ ", value))


def budget_of(options: Options) -> Budget:
    dollars, tokens = options.get("budget"), options.get("budget_tokens")
    if dollars is not None and tokens is not None:
        raise InputError(
            f"a run has one cap; give {option('budget')} or {option('budget_tokens')}, not both"
        )
    if dollars is not None:
        return Budget(Unit.USD, amount_of(dollars, Unit.USD))
    if tokens is not None:
        return Budget(Unit.TOKENS, amount_of(tokens, Unit.TOKENS))
    return Budget(Unit.TOKENS, None)


def amount_of(value: Any, unit: Unit, what: str = "budget") -> int:
    try:
        return unit.parse(value)
    except ValueError as error:
        raise InputError(f"the {what} {error}") from None


def plan_of(tasks: Any) -> Plan | None:
    if tasks is None or isinstance(tasks, Plan):
        return tasks
    if not is_path(tasks):
        return Plan(one_or_many(tasks))
    text = text_of(tasks, "plan file")
    try:
        return Plan(parse_tasks(text))
    except InputError as error:
        raise InputError(f"the plan file {tasks}: {error}") from None


def fields_of(fields: Any) -> dict[str, Any] | None:
    if fields is None or isinstance(fields, Mapping):
        return None if fields is None else dict(fields)
    if not is_path(fields):
        try:
            return TypeAdapter(fields).json_schema()
        except (PydanticUserError, TypeError, NameError):
            raise InputError(
                "the fields must be a pydantic model, a list of one, or a schema"
            ) from None
    if "," in str(fields) and not Path(fields).expanduser().exists():
        example = '{"properties": {"species": {"type": "string"}}}'
        raise InputError(f"{option('fields')} takes a file, not names; write one like {example}")
    try:
        schema = json.loads(text_of(fields, "fields file"))
    except json.JSONDecodeError as error:
        raise InputError(f"the fields file {fields} is not JSON ({error}); mend it") from None
    except RecursionError:
        raise InputError(f"the fields file {fields} is nested too deeply; flatten it") from None
    if not isinstance(schema, dict):
        raise InputError(f"the fields file {fields} is not a JSON Schema; write one JSON object")
    return schema


def outline_of(outline: Any) -> str | None:
    """As Markdown. It is given as that, as its file, or as a list of headings."""
    if outline is None:
        return None
    what = "the outline"
    if not is_path(outline):
        text = "\n".join(f"## {' '.join(str(each).split())}" for each in outline)
    elif is_markdown(outline):
        text = textwrap.dedent(outline)
    else:
        text, what = text_of(outline, "outline", "Markdown"), f"the outline {outline}"
    try:
        read_outline(text)
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    return storable(text)


def questions_of(goal: str, also: Any) -> tuple[str, ...]:
    questions = [storable(str(each).strip()) for each in _patterns(also or ())]
    if also == "" or not all(questions):
        raise InputError(f"a question of {option('also')} is empty; say what you want to know")
    if len({" ".join(each.split()) for each in (goal, *questions)}) <= len(questions):
        raise InputError(f"{option('also')} repeats a question; ask each once")
    if len(questions) >= MOST_SECTIONS:
        raise InputError(f"one reading answers at most {MOST_SECTIONS} questions; ask fewer")
    return tuple(questions)


def tools_of(given: Any, servers: ExitStack) -> tuple[list[Tool], str | None]:
    """The tools, and the file that they came from. MCP servers run until `servers` is closed."""
    source = None
    if is_path(given):
        path = Path(given).expanduser().resolve()
        given, source = load_tools(path), str(path)
    tools: list[Tool] = []
    for each in one_or_many(given):
        if not isinstance(each, Tool | McpServer):
            name = getattr(each, "__name__", each)
            raise InputError(f'{name} is not a tool; decorate it with @tool(effect="read")')
        tools += [each] if isinstance(each, Tool) else servers.enter_context(each)
    named: dict[str, Tool] = {}
    for each in every(tools):
        if named.setdefault(each.name, each) is not each or each.name == "tick":
            raise InputError(f"the tool name {each.name} is already taken; rename one")
    return tools, source


def how_to_read(options: Options) -> HowToRead:
    readers = options.get("readers", {})
    how = HowToRead(bool(options.get("per_record")), bool(options.get("ocr")), readers or {})
    check(ocr=how.ocr, readers={} if readers is None else readers)
    return how


def listing_of(options: Options) -> Listing:
    """Documents are paths, where "-" is standard input, or a mapping of names to their content."""
    given = options.get("documents")
    if given is None or is_records(given):
        return Listing([])
    if isinstance(given, Mapping):
        files = [
            File(storable(str(name)), data=_content(name, data)) for name, data in given.items()
        ]
        listing = Listing(files)
    else:
        paths: list[Any] = [given] if is_path(given) else one_or_many(given)
        for wrong in (path for path in paths if not is_path(path)):
            raise InputError(
                f"a {type(wrong).__name__} is not a path; give documents as paths, "
                "as a mapping of names to text, or as a list of records"
            )
        on_disk = [path for path in paths if path != "-"]
        patterns = {name: _patterns(options.get(name, ())) for name in ("include", "exclude")}
        listing = find(on_disk, **patterns) if on_disk else Listing([])
        if "-" in paths:
            listing.files.append(File("(standard input)", data=_standard_input()))
    if not listing.files:
        raise InputError("the list of documents is empty; give some, or leave the option out")
    return listing


def _standard_input() -> bytes:
    """A thread that blocked in a read could not be cancelled, and would abort Python's exit."""
    stream: Any = getattr(sys.stdin, "buffer", None)
    if stream is None:
        raise InputError("there is no standard input to read for -; name a file instead")
    pieces: list[bytes] = []
    while not CANCELLED.get()():
        with suppress(OSError):  # where it cannot be waited for, as on Windows, it is simply read
            if not select.select([stream], [], [], 0.1)[0]:
                continue
        if not (piece := stream.read1(2**20)):
            return b"".join(pieces)
        pieces.append(piece)
    raise Cancelled


def one_or_many(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) else [given]


def texts_of(options: Mapping[str, Any], name: str) -> list[str]:
    """An option that takes one text or several."""
    return list(dict.fromkeys(_patterns(options.get(name, ()))))


def _patterns(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _content(name: object, content: object) -> bytes | str:
    if not isinstance(content, str | bytes):
        raise InputError(f"document {name!r} is a {type(content).__name__}; give its text or bytes")
    return content


def text_of(path: Any, what: str, kind: str = "JSON") -> str:
    try:
        return decode(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(
            f"the {what} {path} cannot be read ({error.strerror}); check the path"
        ) from None
    except ValueError as error:
        raise InputError(f"the {what} {path} is not text ({error}); save it as {kind}") from None


def tables_among(listing: Listing, options: Options) -> tuple[list[File], Listing]:
    """The files that are read as records, and the others."""
    wanted = any(options.get(name) for name in ("per_record", "text_columns", "id_column"))
    tables = [each for each in listing.files if wanted and is_table(Path(each.name))]
    names = {each.name for each in tables}
    others = [each for each in listing.files if each.name not in names]
    return tables, dataclasses.replace(listing, files=others)


def codebook_of(given: Any, note: Callable[[str], None]) -> dict[str, str]:
    if is_path(given):
        pairs = []
        for record in records_of(Path(given).expanduser(), note):
            cells = {name.strip().lower(): value for name, value in record.values.items()}
            if record.problem or HEADER[0] not in cells:
                problem = record.problem or f"it needs the header {','.join(HEADER)}"
                raise InputError(f"the codebook {given}, row {record.number}: {problem}")
            pairs.append([cells.get(name) for name in HEADER])
    elif isinstance(given, Mapping):
        pairs = list(map(list, given.items()))
    else:
        pairs = [[name, ""] for name in one_or_many(given)]
    themes = [[" ".join(typed(each).split()) for each in pair] for pair in pairs]
    names = Counter(name.casefold() for name, _ in themes)
    if not names or "" in names:
        raise InputError("the codebook needs themes, each with a name; add them")
    if twice := [name for name, times in names.items() if times > 1]:
        raise InputError(f"the codebook has the theme {twice[0]!r} twice; join the two")
    return {each[0]: each[1] for each in themes}


def corrections_of(options: Options, follows: Earlier | None) -> dict[str, Any]:
    """As fields of the settings."""
    if (path := options.get("corrections")) is None:
        return {}
    runs = [follows.run] if follows else texts_of(options, "from_run")
    if len(runs) != 1:
        raise InputError(
            f"{option('corrections')} are to the rows of one run; name it with {option('from_run')}"
        )
    with Journal(options.get("journal")) as journal:
        corrections, differ = Corrections(journal, runs[0]).read(path)
    return {"corrections": corrections, "uncorrected": differ}
