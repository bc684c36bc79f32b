"""Making a scan easy to recognise: grey, large enough, level, and without its tables' rules."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from itertools import pairwise

from PIL import Image, ImageChops, ImageOps, ImageSequence, UnidentifiedImageError

from fanout.documents.extracts import Unreadable

Scan = Image.Image

_KINDS = ("PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP")
_SMALL, _LARGE = 1800, 6000  # pixels along the longer side
_RULE = re.compile(rb"[\0-\xb0]{110,}")  # pixels; longer than a dash, or the stem of a letter
_THICK = 7


def pages(data: bytes) -> Iterator[Scan]:
    try:
        with Image.open(io.BytesIO(data), formats=_KINDS) as picture:
            for frame in ImageSequence.Iterator(picture) if picture.format == "TIFF" else [picture]:
                yield _sized(_grey(ImageOps.exif_transpose(frame)))
    except UnidentifiedImageError:
        raise Unreadable("damaged, or a kind of picture that is not read; save it as PNG") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise Unreadable("a damaged or very large picture; save it again as PNG") from None


def _grey(picture: Image.Image) -> Scan:
    if picture.mode.startswith("I"):  # 16 bits
        return picture.convert("I").point(lambda shade: shade / 256).convert("L")
    if picture.has_transparency_data:
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
        )
    return picture.convert("L")


def _sized(scan: Scan) -> Scan:
    """The letters of a screenshot are too small for Tesseract."""
    side = max(scan.size)
    scale = 2 if side < _SMALL else min(_LARGE / side, 1) if min(scan.size) > _SMALL else 1
    return scan.resize((round(scan.width * scale), round(scan.height * scale)))


def is_blank(scan: Scan) -> bool:
    shades = [shade for shade, count in enumerate(scan.histogram()) if count]
    return shades[-1] - shades[0] < 32


def level(scan: Scan) -> Scan:
    """Turned by up to five degrees, to where its rows of pixels differ most from each other."""
    small = ImageOps.invert(scan.reduce(max(max(scan.size) // 800, 1)))
    paper = max(range(256), key=small.histogram().__getitem__)

    def contrast(angle: float) -> float:
        turned = small.rotate(angle, Image.Resampling.BILINEAR, fillcolor=paper)
        rows = turned.resize((1, turned.height), Image.Resampling.BOX).tobytes()
        return sum((above - below) ** 2 for above, below in pairwise(rows))

    rough = max(sorted((step / 2 for step in range(-10, 11)), key=abs), key=contrast)
    angle = max((rough + step / 10 for step in (0, -1, 1, -2, 2)), key=contrast)
    return (
        scan.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255 - paper)
        if angle
        else scan
    )


def without_rules(scan: Scan) -> tuple[Scan, Scan]:
    """The scan, and a mask of the level rules that were taken from it.

    Tesseract reads a table's rules as brackets, and loses whole rows between them.
    """
    across = _rules(scan)
    down = _rules(scan.transpose(Image.Transpose.TRANSPOSE)).transpose(Image.Transpose.TRANSPOSE)
    for step in (1, -1):  # their blurred edges too
        across = ImageChops.lighter(across, ImageChops.offset(across, 0, step))
        down = ImageChops.lighter(down, ImageChops.offset(down, step, 0))
    return ImageChops.lighter(scan, ImageChops.lighter(across, down)), across


def _rules(scan: Scan) -> Scan:
    pixels = scan.tobytes()
    mask = bytearray(len(pixels))
    for run in _RULE.finditer(pixels):
        mask[run.start() : run.end()] = b"\xff" * len(run[0])
    runs = Image.frombytes("L", scan.size, bytes(mask))
    # Runs that lie on each other are a dark ground, and those between its letters belong to it.
    ground = ImageChops.darker(runs, ImageChops.offset(runs, 0, _THICK))
    for step in (-_THICK, -_THICK, _THICK):
        ground = ImageChops.lighter(ground, ImageChops.offset(ground, 0, step))
    return ImageChops.subtract(runs, ground)
