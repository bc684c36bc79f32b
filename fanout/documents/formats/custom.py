"""A file for which the user gave a reader."""

from __future__ import annotations

import contextlib
import functools
import pickle
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Extracted, Unreadable, line, numbered, paged, whole
from fanout.documents.files import File

_LONGEST_NAME = 60  # characters, of up to four bytes each


def read(data: bytes, context: ReadContext) -> Extracted:
    suffix = context.reader() or ""
    whose = f"your reader for {suffix}"
    with _on_disk(data, context) as path:
        try:
            result = _unpacked(context.readers[suffix])(path)
            if isinstance(result, Iterator):
                result = list(result)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            cause = line(f"{type(error).__name__}: {error}")[:200]
            raise Unreadable(f"{whose} raised {cause}; mend the reader or the file") from None
    pages = result if isinstance(result, list | tuple) else [result]
    if wrong := [type(page).__name__ for page in pages if not isinstance(page, str)]:
        raise Unreadable(f"{whose} gave {wrong[0]}; return the text, or a list of pages' texts")
    blank = [number for number, page in enumerate(pages, 1) if not page.strip()]
    if len(blank) == len(pages):
        raise Unreadable(f"{whose} found no text; check the file")
    if isinstance(result, str):
        return whole(result)
    return paged(pages, [(numbered("page", blank), f"{whose} found no text")] if blank else [])


@functools.cache
def _unpacked(parcel: bytes) -> Any:
    """Once for each process, so that a reader can keep a model that it loaded."""
    return pickle.loads(parcel)


@contextlib.contextmanager
def _on_disk(data: bytes, context: ReadContext) -> Iterator[Path]:
    """The file itself if this machine has it, and otherwise a copy under the same name."""
    if context.path and _holds(context.path, data):
        yield Path(context.path)
        return
    with context.folder() as folder:
        name = PurePosixPath(context.name.replace("\\", "/")).name
        copy = Path(folder, name[-_LONGEST_NAME:].replace("\0", ""))
        copy.write_bytes(data)
        yield copy


def _holds(path: str, data: bytes) -> bool:
    try:
        return File("", path).load() == data
    except Unreadable:
        return False
