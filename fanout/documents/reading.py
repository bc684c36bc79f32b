"""Reading many files at once, in bounded memory, with each one's trouble kept to itself."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import secrets
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from fanout.documents import formats, limits, options, programs, released
from fanout.documents.context import ReadContext
from fanout.documents.executors import Killed, submit
from fanout.documents.extracts import Extracted, Unreadable, line
from fanout.documents.files import File
from fanout.documents.options import Reader
from fanout.documents.processes import Lost, Pool, cores, isolated
from fanout.records.errors import Stopped

READER_VERSION = 2
"""Raise it whenever the same bytes would give other text, so that stored text is not reused."""

# Files are loaded in batches because a hop to a thread costs more than reading a small file.
_BATCH_FILES, _BATCH_BYTES = 128, 2 * limits.MB
_FLIGHT_FILES, _FLIGHT_BYTES = 256, 64 * limits.MB
_MAX_PROCESSES = 16

_Outcome = tuple[Extracted, ...] | str  # the documents, or why there are none


@dataclass(frozen=True, slots=True)
class ReadFile:
    """What came of one file. With neither extracts nor a problem, its digest was known.

    The three hashes are empty when the file's bytes could not be read.
    """

    index: int
    name: str
    digest: str
    """Of all that decides the extracts, so they may be kept under it and served again."""
    extracts: tuple[Extracted, ...] | None = None
    problem: str | None = None
    content: str = ""
    """Of the bytes alone."""
    released_digest: str = ""
    """What `digest` was in version 1 of the readers."""


@dataclass(frozen=True, slots=True)
class _Loaded:
    unread: ReadFile
    context: ReadContext
    format: str = ""
    data: bytes = b""
    light: bool = True

    def reading(self, outcome: _Outcome) -> ReadFile:
        if isinstance(outcome, str):
            return replace(self.unread, problem=outcome)
        return replace(self.unread, extracts=outcome)


class _Loader:
    """Loads files, and works out how each is to be read and under which key."""

    def __init__(self, per_record: bool, ocr: bool, readers: Mapping[str, Reader]) -> None:
        engine, languages = options.engine() if ocr else ("", "")
        self._context = ReadContext(
            per_record=per_record, ocr=languages, readers=options.packed(readers)
        )
        self._key = f"{READER_VERSION} {per_record:d} {engine} {languages}"
        # Nothing shows whether a user's reader, or anything that it calls, has changed since last
        # time. So what it may have touched gets a key that no other job will have.
        self._once = secrets.token_hex(16)

    @functools.cached_property
    def _converts(self) -> bool:
        return programs.libreoffice() is not None

    def batch(self, files: Iterator[tuple[int, File]]) -> list[_Loaded]:
        batch, size = [], 0
        for index, file in files:
            batch.append(self._load(index, file))
            size += len(batch[-1].data)
            if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES:
                break
        return batch

    def _load(self, index: int, file: File) -> _Loaded:
        path = None if file.path is None else str(file.path)
        context = replace(self._context, name=file.name, path=path)
        try:
            data = file.load()
        except Unreadable as error:
            return _Loaded(ReadFile(index, file.name, "", problem=str(error)), context)
        format = formats.identify(data, context)
        content = hashlib.sha256(data).hexdigest()
        key = f"{self._key} {format} {content}"
        if format in formats.NESTING:
            key += f" {self._converts}"
        if context.readers and format in ("custom", *formats.NESTING):
            key += f" {self._once} {index}"  # a reader is told the file's name, and may use it
        unread = ReadFile(
            index,
            file.name,
            hashlib.sha256(key.encode()).hexdigest(),
            content=content,
            released_digest=released.digest(file.name, data, context.per_record),
        )
        return _Loaded(unread, context, format, data, formats.light(data, format))


async def read(
    files: Iterable[File],
    deliver: Callable[[ReadFile], Awaitable[object]],
    *,
    known: Callable[[str], bool],
    executor: Executor | None = None,
    per_record: bool = False,
    ocr: bool = False,
    readers: Mapping[str, Reader] = {},
) -> None:
    """Await `deliver` once for each file, one at a time, in any order.

    A file whose digest is `known` is not extracted. Errors come out bare, not in a group: `Stopped`
    when the executor is gone, `InputError` where `check` raises it, and whatever `deliver` or
    `known` raise.
    """
    loader = await trio.to_thread.run_sync(_Loader, per_record, ocr, readers)
    pool = Pool(min(cores(), _MAX_PROCESSES))
    feeder = _Feeder(deliver, known, executor or pool)
    failure: BaseException | None = None
    try:
        async with trio.open_nursery() as nursery:
            await feeder.feed(loader, enumerate(files), nursery)
    except BaseExceptionGroup as group:
        failure = (group.split(trio.Cancelled)[1] or group).exceptions[0]
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(pool.kill)
    if failure:
        raise failure


class _Feeder:
    def __init__(
        self,
        deliver: Callable[[ReadFile], Awaitable[object]],
        known: Callable[[str], bool],
        executor: Executor,
    ) -> None:
        self._deliver, self._known = deliver, known
        self._executor = executor
        self._turn, self._trial = trio.Lock(), trio.Lock()
        self._files = self._bytes = 0
        self._landed = trio.Event()

    async def feed(
        self, loader: _Loader, files: Iterator[tuple[int, File]], nursery: trio.Nursery
    ) -> None:
        while batch := await trio.to_thread.run_sync(loader.batch, files, abandon_on_cancel=True):
            ready, light = [], []
            for file in batch:
                if file.unread.problem or self._known(file.unread.digest):
                    ready.append(file.unread)
                elif file.light:
                    light.append(file)
                else:
                    await self._take_off(len(file.data))
                    nursery.start_soon(self._send, file)
            if light:
                ready += await trio.to_thread.run_sync(_extract_here, light)
            async with self._turn:
                for reading in ready:
                    await self._deliver(reading)

    async def _take_off(self, size: int) -> None:
        while self._files >= _FLIGHT_FILES or (self._files and self._bytes + size > _FLIGHT_BYTES):
            self._landed = trio.Event()
            await self._landed.wait()
        self._files, self._bytes = self._files + 1, self._bytes + size

    async def _send(self, file: _Loaded) -> None:
        try:
            outcome = await self._extract(file)
        except Killed as error:
            outcome = f"{error}; check the file, or give the workers more memory"
        except Stopped:
            raise
        except Exception as error:  # a file's own trouble is an outcome, so this is the machine's
            raise Stopped(
                f"files cannot be read ({line(str(error))[:160]}); check that every machine has "
                "this version of fanout and memory to spare"
            ) from error
        async with self._turn:
            await self._deliver(file.reading(outcome))
        self._files, self._bytes = self._files - 1, self._bytes - len(file.data)
        self._landed.set()

    async def _extract(self, file: _Loaded) -> _Outcome:
        job = (file.data, file.format, file.context, limits.MAX_READ_SECONDS)
        with contextlib.suppress(Killed):
            return await submit(self._executor, _extract_apart, *job)
        # Dask blames every task that was on a dying worker, so suspects get a trial one by one.
        async with self._trial:
            return await submit(self._executor, _extract_apart, *job)


def _extract_here(files: list[_Loaded]) -> list[ReadFile]:
    readings = []
    for file in files:
        try:
            readings.append(file.reading(formats.extract(file.data, file.format, file.context)))
        except Unreadable as error:
            readings.append(file.reading(str(error)))
    return readings


def _extract_apart(data: bytes, format: str, context: ReadContext, seconds: float) -> _Outcome:
    """The job that an executor runs.

    It uses a child process on a cluster too: Dask cannot stop a hung task, and runs tasks on
    threads, which PDFium does not survive.
    """
    scratch = Path(tempfile.gettempdir(), f"fanout-reader-{secrets.token_hex(16)}")
    try:
        context = replace(context, scratch=str(scratch))
        return isolated(seconds, formats.extract, data, format, context)
    except Unreadable as error:
        return str(error)
    except Lost as error:
        return f"its reader {error}; save the file again, or split it"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
