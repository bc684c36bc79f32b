"""Sample files, built here, and the shortest way to read them."""

import io
import zipfile
from collections.abc import Sequence

import trio

from fanout.documents import File, Reading, formats, label, read
from fanout.documents.context import Context


def extracts(name, data, **options):
    data = data.encode() if isinstance(data, str) else data
    context = Context(name, **options)
    return formats.extract(data, formats.identify(data, context), context)


def extract(name, data, **options):
    (only,) = extracts(name, data, **options)
    return only


def place(found, words):
    """What a citation of these words would say."""
    start = found.text.index(words)
    return label(found.places, found.ocr, start, start + len(words), found.text)


async def read_all(files, known=lambda _: False, **options) -> list[Reading]:
    readings = []

    async def deliver(reading):
        readings.append(reading)

    await read(files, deliver, known=known, **options)
    return sorted(readings, key=lambda reading: reading.index)


def read_now(files, **options):
    return trio.run(lambda: read_all(files, **options))


def pages(count):
    return [File(f"{n}.html", None, f"<p>page {n}</p>".encode()) for n in range(count)]


def pdf(*contents: Sequence[tuple[int, int, str] | str]) -> bytes:
    """A PDF with a page for each list of (x, y, text)."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(contents)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(contents)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for n, page in enumerate(contents):
        stream = "\n".join(
            part if isinstance(part, str) else "BT /F 10 Tf {} {} Td ({}) Tj ET".format(*part)
            for part in page
        )
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]"
            f"/Resources<</Font<</F 3 0 R>>>>/Contents {5 + 2 * n} 0 R>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer<</Root 1 0 R/Size {size}>>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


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
