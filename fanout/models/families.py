"""What a model's name says of it, wherever it is served. Names are given in lower case."""

from __future__ import annotations

import re

_NEEDS_RESPONSES = re.compile(r"^(o\d|gpt-[5-9]|codex)")
_REASONS = re.compile(
    r"(^|/)o\d|gpt-[5-9]|gpt-oss|grok-(3-mini|[4-9]|code)|deepseek-(r|v4|flash)"
    r"|gemini-(2\.5|[3-9]|(flash|flash-lite|pro)-latest)"
    r"|claude-((opus|sonnet|haiku)-([5-9]|latest)|fable|mythos)"
    r"|qwen3|qwq|magistral|minimax-m|glm-(4\.[5-9]|[5-9])|kimi-k(2\.[5-9]|[3-9])|thinking|reasoning"
)
_NEVER_REASONS = re.compile(r"non-reasoning|-chat|-instruct|-coder")
_GPT = re.compile(r"(?:^|/)gpt-([3-9])(?:\.(\d+))?")
_WITHOUT_EFFORT = re.compile(r"claude-(3|haiku-4|sonnet-4(?!-[6-9](-|$))|opus-4(?!-[5-9](-|$)))")
_WITHOUT_SCHEMAS = re.compile(
    r"gpt-3|gpt-4(-|$)|gpt-4o-2024-05|o1-(mini|preview)|claude-(3|(sonnet|opus)-4(?!-[5-9](-|$)))"
)
# The fewest tokens that a cache keeps, by the first pattern that matches.
_LEAST_CACHED = (
    (r"claude-(haiku-4-5|opus-4-[56])", 4096),
    (r"claude-(opus-4-7|3(-5)?-haiku)|gemini-2", 2048),
    (r"claude-(fable|mythos|(opus|haiku)-[5-9]|sonnet-(5-\d(-|$)|[6-9]))", 512),
    (r"gemini", 4096),
)
_O_SERIES = re.compile(r"(^|/)o\d")
# OpenAI states a window that includes the longest reply, and refuses input past the rest.
_INPUT_LIMITS = ((1_000_000, 922_000), (400_000, 272_000))


def needs_responses(name: str) -> bool:
    return bool(_NEEDS_RESPONSES.match(name))


def reasons(name: str) -> bool:
    """Whether it thinks unasked, out of its output cap."""
    return bool(_REASONS.search(name)) and not _NEVER_REASONS.search(name)


def takes_effort(name: str) -> bool:
    """Earlier Claude models refuse to be told an effort."""
    return not _WITHOUT_EFFORT.search(name)


def takes_schemas(name: str) -> bool:
    return not _WITHOUT_SCHEMAS.search(name)


def least_cached(name: str) -> int:
    return next((least for pattern, least in _LEAST_CACHED if re.search(pattern, name)), 1024)


def gpt_version(name: str) -> tuple[int, int] | None:
    """Where it stands among OpenAI's models, whose o-series came before GPT-5."""
    if found := _GPT.search(name):
        return int(found[1]), int(found[2] or 0)
    return (4, 0) if _O_SERIES.search(name) else None


def has_breakpoints(name: str) -> bool:
    """From GPT-5.6 on, a cache write costs extra, and a request can say what to write."""
    return (gpt_version(name) or (0, 0)) >= (5, 6)


def input_limit(name: str, window: int) -> int:
    if (gpt_version(name) or (0, 0)) < (5, 0):
        return window
    return next((limit for stated, limit in _INPUT_LIMITS if window >= stated), window)
