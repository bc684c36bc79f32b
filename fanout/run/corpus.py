"""Reading a job's files into the journal. Only names and sizes stay in memory."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

from fanout import documents
from fanout.documents import MAX_TASKS, Extract, File, Reading
from fanout.journal import Journal, Writer, texts
from fanout.records import tokens
from fanout.records.documents import Document
from fanout.records.errors import InputError, Stopped
from fanout.records.events import Events
from fanout.records.text import digest
from merge import Gap

_UNWRITTEN = 2**22  # characters that may wait for the disk
_PROGRESS_EVERY = 0.1


@dataclass(frozen=True, slots=True)
class Corpus:
    """Each file's documents or, as a gap, why it has none; in the order that they were given."""

    items: Sequence[Document | Gap] = field(default_factory=list)

    @property
    def documents(self) -> list[Document]:
        return [item for item in self.items if isinstance(item, Document)]

    def digest(self) -> str:
        return digest(*(e.name + e.hash if isinstance(e, Document) else e.what for e in self.items))


async def read_corpus(
    files: Sequence[File],
    journal: Journal,
    writer: Writer,
    events: Events,
    *,
    per_record: bool,
    executor: Executor | None,
) -> Corpus:
    found: list[Sequence[Document | Gap]] = [()] * len(files)
    done = count = unwritten = 0
    reported = -_PROGRESS_EVERY

    async def deliver(reading: Reading) -> None:
        nonlocal done, count, unwritten, reported
        if reading.problem is not None:
            found[reading.index] = [Gap(reading.name, reading.problem)]
        else:
            if reading.extracts is None:
                held = texts.get_file(journal, reading.digest) or []
            else:
                held = [_store(writer, extract) for extract in reading.extracts]
                texts.put_file(writer, reading.digest, held)
                unwritten += sum(document.length for document in held)
            found[reading.index] = [replace(each, name=reading.name + each.name) for each in held]
        done, count = done + 1, count + len(found[reading.index])
        require_few_enough(count)
        if unwritten > _UNWRITTEN:
            unwritten = 0
            await writer.flush()
        if done == len(files) or time.monotonic() - reported > _PROGRESS_EVERY:
            reported = time.monotonic()
            events.emit("reading", done=done, files=len(files))

    def known(file: str) -> bool:
        return texts.has_file(journal, file)

    try:
        await documents.read(files, deliver, known=known, executor=executor, per_record=per_record)
    except Stopped as error:
        await writer.flush()
        kept = "nothing was spent, and what was read is kept"
        raise Stopped(f"{error}, then run the same command again ({kept})") from error
    await writer.flush()
    corpus = Corpus(list(_named_apart(item for items in found for item in items)))
    if isinstance(first := corpus.items[0], Gap) and not corpus.documents:
        others = f" (nor could {len(corpus.items) - 1:,} more)" if len(corpus.items) > 1 else ""
        raise InputError(f"{first.what} could not be read{others}: {first.why}")
    return corpus


def require_few_enough(tasks: int) -> None:
    if tasks > MAX_TASKS:
        raise InputError(
            f"this would be over {MAX_TASKS:,} tasks; divide the job into several runs"
        )


def _named_apart(items: Iterable[Document | Gap]) -> Iterator[Document | Gap]:
    """A file may be named like another's record."""
    taken: set[str] = set()
    for item in items:
        while isinstance(item, Document) and item.name in taken:
            item = replace(item, name=item.name + "'")
        taken.add(item.name if isinstance(item, Document) else item.what)
        yield item


def _store(writer: Writer, extract: Extract) -> Document:
    text = extract.text
    hash = digest(text)
    texts.put_text(writer, hash, text)
    gaps = tuple(Gap(*gap) for gap in extract.gaps)
    size = (len(text), tokens.estimate(text), tokens.bound(text))
    return Document(extract.suffix, hash, *size, extract.pages, gaps)
