"""Reading a job's files into the journal. Only names and sizes stay in memory."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

from fanout import documents
from fanout.documents import MAX_TASKS, Extracted, File, Reader, ReadFile
from fanout.journal import Journal, Writer, texts
from fanout.records import tokens
from fanout.records.documents import Document, Part
from fanout.records.errors import InputError, Stopped
from fanout.records.events import Events
from fanout.records.text import digest
from merge import Gap, Source

_UNWRITTEN = 2**22  # characters that may wait for the disk
_PROGRESS_EVERY = 0.1


@dataclass(frozen=True, slots=True)
class Corpus:
    """Each file's documents or, as a gap, why it has none; in the order that they were given.

    `files` has each file's name, the hash of its bytes, and its key in a journal of format 1.
    """

    items: Sequence[Document | Gap] = ()
    files: Sequence[tuple[str, str, str]] = ()

    @property
    def documents(self) -> list[Document]:
        return [item for item in self.items if isinstance(item, Document)]

    def mark(self) -> str:
        """The same for the same bytes, whatever text a later reader makes of them."""
        return digest(*(name + content for name, content, _ in self.files))

    def as_in_format_1(self, journal: Journal) -> Iterator[Document | Gap]:
        """What the first release made of these files, as far as this journal has seen them."""
        for name, _, key in self.files:
            if held := texts.get_file(journal, key):
                yield from (replace(each, name=name + each.name) for each in held)
            else:
                yield Gap(name, "")

    def mark_in_format_1(self, journal: Journal) -> str:
        """That release went by the files' text."""
        items = _named_apart(self.as_in_format_1(journal))
        return digest(*(e.name + e.hash if isinstance(e, Document) else e.what for e in items))


@dataclass(frozen=True, slots=True)
class HowToRead:
    per_record: bool = False
    ocr: bool = False
    readers: Mapping[str, Reader] = field(default_factory=dict)


async def read_corpus(
    files: Sequence[File],
    journal: Journal,
    writer: Writer,
    events: Events,
    how: HowToRead,
    executor: Executor | None,
) -> Corpus:
    found: list[Sequence[Document | Gap]] = [()] * len(files)
    marks = [("", "", "")] * len(files)
    done = count = unwritten = 0
    reported = -_PROGRESS_EVERY

    async def deliver(reading: ReadFile) -> None:
        nonlocal done, count, unwritten, reported
        marks[reading.index] = (reading.name, reading.content, reading.released_digest)
        if reading.problem is not None:
            found[reading.index] = [Gap(reading.name, reading.problem)]
        else:
            if reading.extracts is None:
                held = texts.get_file(journal, reading.digest) or []
            else:
                held = [_store(writer, each, reading.content) for each in reading.extracts]
                texts.put_file(writer, reading.digest, held)
                unwritten += sum(document.length for document in held)
            found[reading.index] = [_within(reading.name, each) for each in held]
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
        await documents.read(
            files,
            deliver,
            known=known,
            executor=executor,
            per_record=how.per_record,
            ocr=how.ocr,
            readers=how.readers,
        )
    except Stopped as error:
        await writer.flush()
        kept = "nothing was spent, and what was read is kept"
        raise Stopped(f"{error}, then run the same command again ({kept})") from error
    await writer.flush()
    return Corpus(list(_named_apart(item for items in found for item in items)), marks)


def require_some(items: Sequence[Document | Gap]) -> None:
    if (
        items
        and all(isinstance(each, Gap) for each in items)
        and isinstance(first := items[0], Gap)
    ):
        others = f" (nor could {len(items) - 1:,} more)" if len(items) > 1 else ""
        raise InputError(f"{first.what} could not be read{others}: {first.why}")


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


def _within(file: str, held: Document) -> Document | Gap:
    name = file + held.name
    if not held.hash:
        return Gap(name, held.gaps[0].why)
    return held if held.name == name else replace(held, name=name)


def _store(writer: Writer, extract: Extracted, content: str) -> Document:
    if extract.problem:  # remembered with the rest of its archive, as a document with no hash
        return Document(extract.suffix, "", 0, 0, 0, gaps=(Gap("", extract.problem),))
    text = extract.text
    hash = digest(text)
    texts.put_text(writer, hash, text)
    gaps = tuple(Gap(*gap) for gap in extract.gaps)
    size = (len(text), tokens.estimate(text), tokens.bound(text))
    layout = (extract.places, extract.ocr, extract.delimiter)
    return Document(extract.suffix, hash, *size, extract.pages, gaps, *layout, content)


def parts_of(document: Document, journal: Journal, room: int) -> list[Part]:
    """`room` is the most tokens of a document that one task can read."""
    hash, pages = document.hash, document.pages
    if document.tokens <= room:
        return [Part(hash, 0, document.length, 1, document.tokens, document.bytes, pages)]
    text, line, parts = texts.get_text(journal, hash, 0, document.length), 1, []
    cuts = documents.parts(text, room, document.delimiter)
    for number, (start, end, header) in enumerate(cuts, 1):
        shown = (text[slice(*header)] + "\n" if header else "") + text[start:end]
        size = (tokens.estimate(shown), tokens.bound(shown))
        parts.append(Part(hash, start, end, line, *size, pages, number, len(cuts), header))
        line += text.count("\n", start, end)
    return parts


def load(journal: Journal, name: str, part: Part) -> tuple[Source, Source | None]:
    """A part's text, and the header of the table that it starts in."""
    text = texts.get_text(journal, part.hash, part.start, part.end)
    body = Source(name, text, part.start, part.line, part.pages)
    if part.header is None:
        return body, None
    start, end = part.header
    before = texts.get_text(journal, part.hash, 0, end)
    return body, Source(name, before[start:], start, before.count("\n", 0, start) + 1, part.pages)
