"""How a job asks for its files to be read: checked once, before anything is spent."""

from __future__ import annotations

import importlib.util
import inspect
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fanout.documents.extracts import line
from fanout.documents.parcels import pack
from fanout.records.errors import InputError

Reader = Callable[[Path], str | Sequence[str]]
"""A user's reader: from a file's path to its text, or to the text of each page."""

_LANGUAGES = "FANOUT_OCR_LANGUAGES"
_FEW_LANGUAGES = 4  # each one slows Tesseract down, and adds mistakes of its own
_EXAMPLE = "readers={'.pdf': read_pdf}"
_INSTALL = "`apt install tesseract-ocr` or `brew install tesseract`"


def check(*, ocr: bool = False, readers: Mapping[str, Reader] = {}) -> None:
    """Raise `InputError` unless files can be read with these options. It blocks for a moment."""
    packed(readers)
    if ocr:
        engine()


def packed(readers: Mapping[str, Reader]) -> dict[str, bytes]:
    """The readers as another process takes them, by their suffixes in lower case."""
    if not isinstance(readers, Mapping):
        raise InputError(f"readers must map suffixes to functions, as in {_EXAMPLE}")
    parcels: dict[str, bytes] = {}
    for given, reader in readers.items():
        suffix = _suffix(given)
        if suffix in parcels:
            raise InputError(f"readers names {suffix} twice; give each suffix one reader")
        _check_call(suffix, reader)
        try:
            parcels[suffix] = pack(reader)
        except Exception as error:  # pickling raises whatever the objects in it do
            raise InputError(
                f"the reader for {suffix} cannot be sent to another process ({line(str(error))}); "
                "make what it needs inside the function"
            ) from None
    return parcels


def _suffix(given: object) -> str:
    bare = given.removeprefix("*").removeprefix(".") if isinstance(given, str) else ""
    if not bare or any(mark in "*?/\\,;" or mark.isspace() for mark in bare):
        raise InputError(f"{given!r} in readers is not a suffix; write it as in {_EXAMPLE}")
    return f".{bare.lower()}"


def _check_call(suffix: str, reader: object) -> None:
    wanted = "give a plain function that takes a path and returns the text"
    if not callable(reader):
        raise InputError(f"the reader for {suffix} cannot be called; {wanted}")
    if inspect.iscoroutinefunction(reader) or inspect.iscoroutinefunction(type(reader).__call__):
        raise InputError(f"the reader for {suffix} is async; {wanted}")
    try:
        inspect.signature(reader).bind(Path())
    except TypeError:
        raise InputError(f"the reader for {suffix} does not take one argument; {wanted}") from None
    except ValueError:  # a function written in C need not say what it takes
        pass


def engine() -> tuple[str, str]:
    """Tesseract's version, and the languages that it is to recognise."""
    if not importlib.util.find_spec("PIL"):
        raise InputError(
            f"OCR needs the extra fanout-llm[ocr] and Tesseract; install both ({_INSTALL})"
        )
    if not shutil.which("tesseract"):
        raise InputError(f"OCR needs Tesseract, which is not on the PATH; {_INSTALL} adds it")
    installed = [name for name in _ask("--list-langs")[1:] if name not in ("osd", "equ", "snum")]
    usual = installed if len(installed) <= _FEW_LANGUAGES else []
    wanted = os.environ.get(_LANGUAGES, "").replace(",", " ").replace("+", " ").split()
    languages = wanted or sorted(usual, key=lambda name: name != "eng") or ["eng"]
    if missing := [name for name in languages if name not in installed]:
        raise InputError(
            f"Tesseract has no language {missing[0]!r}; install it (Debian's package is "
            f"tesseract-ocr-{missing[0]}), or set {_LANGUAGES} to some that it has: "
            f"{'+'.join(installed) or 'none yet'}"
        )
    return "".join(_ask("--version")[:1]), "+".join(languages)


def _ask(flag: str) -> list[str]:
    try:
        done = subprocess.run(
            ["tesseract", flag],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=60,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"Tesseract does not run ({error}); {_INSTALL} mends it") from None
    return (done.stdout or done.stderr).decode(errors="replace").splitlines()
