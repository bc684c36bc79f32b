"""An option's name as its reader would type it: an argument in Python, or a flag in a shell."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

# Every other flag is its argument with dashes.
_FLAGS = {
    "text_columns": "--text-column",
    "answer": "--no-answer",
    "tasks": "--plan",
    "options": "--option",
    "tags": "--tag",
    "quotes": "--no-quotes",
}
_IN_A_SHELL = ContextVar("in_a_shell", default=False)


def option(name: str, value: str | None = None) -> str:
    """For a message that goes straight to whoever asked."""
    if value is None:
        return flag(name) if _IN_A_SHELL.get() else f"{name}="
    return f"{flag(name)} {value}" if _IN_A_SHELL.get() else f'{name}="{value}"'


def either(name: str) -> str:
    """For a message that is stored, and so may be read in a shell or from Python."""
    return f"{flag(name)} ({name}= in Python)"


def flag(name: str) -> str:
    return _FLAGS.get(name) or f"--{name.replace('_', '-')}"


@contextlib.contextmanager
def in_a_shell() -> Iterator[None]:
    token = _IN_A_SHELL.set(True)
    try:
        yield
    finally:
        _IN_A_SHELL.reset(token)
