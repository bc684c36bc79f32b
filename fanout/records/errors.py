"""The errors that reach users. Each message is one line: the cause, then the way out."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal

from fanout.records.spelling import either
from fanout.records.text import counted, storable
from fanout.records.urls import without_secrets
from merge import Reason

if TYPE_CHECKING:
    from pydantic import ValidationError

Limit = Literal["max_output_tokens", "context_window", "max_waves"]


class FanoutError(Exception):
    """The root of every error that fanout raises on purpose.

    `limit` is the setting that was run into, if correcting it is the way out.
    """

    limit: Limit | None = None


class InputError(FanoutError, ValueError):
    """What was asked cannot be done as given. Nothing was spent on it."""

    def __init__(self, *args: object) -> None:
        # It repeats what it was given, which may be a URL with a password.
        super().__init__(*(without_secrets(arg) if isinstance(arg, str) else arg for arg in args))


class JournalError(FanoutError):
    """The journal cannot be opened or written, or the run is busy."""

    mid_run = False  # whether money may have been spent before it


class RunBusy(JournalError):
    """Another process, or another call in this one, is driving the run. Nothing was done to it."""


class Stopped(FanoutError):
    """Something that every worker needs is gone, such as the provider or the cluster.

    It is the run's problem and no task's, so the run stops and can be resumed.
    """


class Interrupted(Stopped):
    """Somebody asked the run to stop."""


class Signalled(Interrupted):
    """Its process was asked to end, which says nothing of work that can outlive it."""


class Excluded(FanoutError):
    """A task cannot be trusted. It ends that task, with this reason, and no other.

    `output` is what it had written so far, kept for a person to inspect.
    """

    def __init__(self, reason: Reason | str, note: str, output: str | None = None) -> None:
        super().__init__(note)
        self.reason = Reason(reason)
        self.note = note
        self.output = output


class ContextFull(Excluded):
    """A request does not fit the model's context. Callers that can send less catch this."""

    limit = "context_window"

    def __init__(self, reason: Reason, detail: str) -> None:
        way_out = f"set the model's real size with {either('context_window')}"
        super().__init__(reason, f"{detail}; {way_out}")


class CutOff(Excluded):
    """A reply still did not end after all of its continuations."""

    limit = "max_output_tokens"

    def __init__(self, output: str | None) -> None:
        note = f"its reply was cut off; raise {either('max_output_tokens')}, or ask for less"
        super().__init__(Reason.TRUNCATED, note, output)


class OutOfWaves(Excluded):
    """A call would need another wave of batches, after a last try that failed with this `error`."""

    limit = "max_waves"

    def __init__(self, waves: int, error: str | None) -> None:
        note = f"it was not done after {counted(waves, 'wave')} of batches"
        super().__init__(Reason.TIMED_OUT, f"{note} ({error})" if error else note)


class Malformed(Excluded):
    """The provider threw out a tool call or JSON that the model had `written`, if it shows that."""

    def __init__(self, detail: str, written: str) -> None:
        super().__init__(Reason.CHECK_FAILED, detail, written or None)
        self.written = written


class Waiting(FanoutError):
    """A worker cannot go on until a person decides, or a batch ends. It is replayed then."""


def failed(what: str, cause: FanoutError) -> Stopped:
    """The end of a run whose planning or merging could not be done."""
    error = Stopped(f"{what} failed: {cause}")
    error.limit = cause.limit
    return error


def describe(error: BaseException) -> str:
    """An exception from users' code, as one storable line without the environment's secrets."""
    line = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    for name, value in os.environ.items():
        if len(value) >= 8 and name.upper().endswith(("KEY", "TOKEN", "SECRET", "PASSWORD")):
            line = line.replace(value, f"[{name}]")
    return storable(line[:500])


def explain(error: ValidationError) -> str:
    """A validation error field by field, without the input, which may be long or secret."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'value'}: "
        + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors(include_url=False)[:10]
    )
