"""A zip archive, read like a folder: each file in it is a document of its own."""

from __future__ import annotations

import contextlib
import stat
import zipfile
from dataclasses import replace

from fanout.documents import formats, limits, programs
from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extracted, Unreadable, check_length, line
from fanout.documents.files import check_size, is_hidden
from fanout.documents.formats import package
from fanout.documents.zips import Zip, check_unpacked

_ENCRYPTED, _UTF_8 = 0x1, 0x800


def read(data: bytes, context: ReadContext) -> Extracted | tuple[Extracted, ...]:
    archive = Zip(data)
    if package.kind(archive):
        return package.read(data, context)
    named = ((_name(member), member) for member in archive.file.infolist())
    members = [(name, member) for name, member in named if _is_listed(name)]
    # Archives within archives draw on the outermost one's limits.
    context.unpacked.bytes += archive.size
    context.unpacked.files += len(members)
    check_unpacked(context.unpacked.bytes)
    if context.unpacked.files > limits.MAX_TASKS:
        raise Unreadable(f"more than {limits.MAX_TASKS:,} files; split the archive")
    extracts: list[Extracted] = []
    length = 0
    for name, member in sorted(members, key=lambda each: each[0]):
        programs.renew()
        try:
            found = formats.nested(name, _load(archive, member), context)
        except Unreadable as error:
            extracts.append(Extracted(f"/{name}", "", problem=str(error)))
        else:
            extracts += [replace(each, suffix=f"/{name}{each.suffix}") for each in found]
            check_length(length := length + sum(len(each.text) for each in found))
    if not extracts:
        raise Unreadable("an archive with no files in it; remove it")
    return tuple(extracts)


def _name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not name.isascii() and not member.flag_bits & _UTF_8:
        # Macs write UTF-8 without saying so, and Windows in East Asia its own code page.
        with contextlib.suppress(UnicodeError, Unreadable):
            guess = decode(name.encode("cp437"))
            if name.encode("cp437") == guess.encode() or any(c >= "\u3040" for c in guess):
                name = guess
    return line(name.replace("\\", "/")).lstrip("/")


def _is_listed(name: str) -> bool:
    steps = [step for step in name.split("/") if step not in (".", "..")]
    return bool(steps and steps[-1]) and not any(map(is_hidden, steps))


def _load(archive: Zip, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED:
        raise Unreadable("password protected; unpack the archive first")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise Unreadable("a link, which is not followed; unpack the archive first")
    check_size(member.file_size)
    try:
        return archive.file.read(member)
    except NotImplementedError:
        raise Unreadable("packed in a way that is not read; unpack the archive first") from None
    except MemoryError:
        raise
    except Exception as error:  # each way of packing has its own errors
        raise Unreadable(f"damaged ({line(str(error))[:120]}); get the archive again") from None
