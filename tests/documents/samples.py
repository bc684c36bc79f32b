"""Sample files, built here, and the shortest way to read them."""

import io
import struct
import zipfile
from collections.abc import Sequence

import trio

from fanout.documents import File, ReadFile, formats, label, read
from fanout.documents.context import ReadContext

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
SCAN = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"


def extracts(name, data, **options):
    data = data.encode() if isinstance(data, str) else data
    context = ReadContext(name, **options)
    return formats.extract(data, formats.identify(data, context), context)


def extract(name, data, **options):
    (only,) = extracts(name, data, **options)
    return only


def place(found, words):
    """What a citation of these words would say."""
    start = found.text.index(words)
    return label(found.places, found.ocr, start, start + len(words), found.text)


async def read_all(files, known=lambda _: False, **options) -> list[ReadFile]:
    readings = []

    async def deliver(reading):
        readings.append(reading)

    await read(files, deliver, known=known, **options)
    return sorted(readings, key=lambda reading: reading.index)


def read_now(files, **options):
    return trio.run(lambda: read_all(files, **options))


def pages(count):
    return [File(f"{n}.html", None, f"<p>page {n}</p>".encode()) for n in range(count)]


def pdf(*contents: Sequence[tuple[int, int, str] | str], font="", each="", catalog="", more=()):
    """A PDF with a page for each list of (x, y, text) and operators.

    The objects in `more` are numbered from 4, and `each` is added to every page.
    """
    first = 4 + len(more)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(contents)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(contents)}>>",
        f"<</Type/Font/Subtype/Type1{font or '/BaseFont/Helvetica'}>>",
        *more,
    ]
    for n, page in enumerate(contents):
        operators = (
            part if isinstance(part, str) else "BT /F 10 Tf {} {} Td ({}) Tj ET".format(*part)
            for part in page
        )
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{each}"
            f"/Resources<</Font<</F 3 0 R>>>>/Contents {first + 1 + 2 * n} 0 R>>",
            stream("\n".join(operators)),
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer<</Root 1 0 R/Size {size}>>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


def stream(text, settings=""):
    return f"<<{settings}/Length {len(text)}>>stream\n{text}\nendstream"


def compound(tree):
    """Microsoft's container, from nested mappings of names to small streams."""
    end, free, small, chains, entries = 0xFFFFFFFE, 0xFFFFFFFF, bytearray(), [], []

    def add(name, content):
        entry = {"name": name, "kind": 1, "next": free, "child": free, "start": 0, "size": 0}
        entries.append(entry)
        if isinstance(content, bytes):
            count, start = max(-(-len(content) // 64), 1), len(chains)
            entry |= {"kind": 2, "start": start, "size": len(content)}
            small.extend(content.ljust(count * 64, b"\0"))
            chains.extend([*range(start + 1, start + count), end])
            return entry
        holder, link = entry, "child"
        for inner in content.items():
            holder[link] = len(entries)
            holder, link = add(*inner), "next"
        return entry

    def listed(entry):
        name = f"{entry['name']}\0".encode("utf-16-le")
        links = (entry["kind"], 1, free, entry["next"], entry["child"])
        return struct.pack("<64sHBB3I36xIQ", name, len(name), *links, entry["start"], entry["size"])

    def numbers(values, count):
        return struct.pack(f"<{count}I", *values, *[free] * (count - len(values)))

    add("Root Entry", tree).update(kind=5, start=1, size=len(small))
    streams = [small, numbers(chains, -(-len(chains) // 128) * 128), b"".join(map(listed, entries))]
    table, starts, body = [0xFFFFFFFD], [], b""
    for data in streams:
        count = -(-len(data) // 512)
        starts.append(len(table))
        table += [*range(len(table) + 1, len(table) + count), end]
        body += bytes(data).ljust(count * 512, b"\0")
    sizes = (0, 1, starts[2], 0, 4096, starts[1], starts[2] - starts[1], end, 0)
    header = struct.pack("<8s16x5H6x9I", OLE, 0x3E, 3, 0xFFFE, 9, 6, *sizes)
    return header + numbers([0], 109) + numbers(table, 128) + body


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
