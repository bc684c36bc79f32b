"""Recognising the words in a scan, with Tesseract."""

from __future__ import annotations

import io
import re
import statistics
from dataclasses import dataclass
from itertools import pairwise

from fanout.documents import programs
from fanout.documents.extracts import Unreadable
from fanout.documents.layout.words import Word, is_figure
from fanout.documents.markup.inline import Style
from fanout.documents.ocr import scans
from fanout.documents.ocr.scans import Scan

NOTHING_FOUND = "OCR found no text"

# Tesseract's scores, of 100.
_SURE = 60
_NOISE = 35  # a line that scores less is a photograph, a signature or a stain
# Its ways of finding text.
_WHICH_WAY_UP, _IN_COLUMNS, _ANYWHERE = "0", "3", "11"
_IDEOGRAPHS = re.compile(r"[\u3000-\u30ff\u3400-\u9fff]{2}")

_Line = list[tuple[Word, float]]


@dataclass(frozen=True, slots=True)
class Page:
    words: list[Word]
    doubt: str = ""
    """Why its text should be checked, if it should."""


def recognise(scan: Scan, languages: str) -> Page:
    if scans.is_blank(scan):
        return Page([])
    programs.renew()
    turn = re.search(r"Rotate: (90|180|270)", _tesseract(scan, "osd", _WHICH_WAY_UP))
    # That verdict is often wrong on a page with few words, so both ways are tried.
    ways = [scan.rotate(-int(turn[1]), expand=True), scan] if turn else [scan]
    lines = max((_read(way, languages) for way in ways), key=_legible)
    programs.renew()
    kept = [[word for word, _ in line] for line in lines if not _is_noise(line)]
    return Page(_evened(kept), _doubt(lines) if kept else "")


def _is_noise(line: _Line) -> bool:
    figures = all(is_figure(word.text) and len(word.text) > 2 for word, _ in line)
    return statistics.fmean(score for _, score in line) < _NOISE and not figures


def _doubt(lines: list[_Line]) -> str:
    unsure = [word.text for line in lines for word, score in line if score < _SURE]
    if len(unsure) * 5 > sum(map(len, lines)):
        return "OCR was unsure of much of it; check its quotes against the picture"
    if any(is_figure(text) and len(text) > 1 for text in unsure):
        return "OCR was unsure of a figure; check its quotes against the picture"
    return ""


def _legible(lines: list[_Line]) -> int:
    """Tesseract also reads lines that run downwards, which is no sign that a page is upright."""
    words = (word for line in lines for word, score in line if score >= _SURE)
    return sum(len(word.text) for word in words if word.right - word.left > word.top - word.bottom)


def _read(scan: Scan, languages: str) -> list[_Line]:
    scan, rules = scans.without_rules(scans.level(scan))
    lines = _lines(_tesseract(scan, languages, _IN_COLUMNS))
    # In a table it passes over figures that stand alone, so a second look is taken for those.
    if sum(len(line) < 4 for line in lines) * 3 >= len(lines):
        seen = [word.box for line in lines for word, _ in line]
        for line in _lines(_tesseract(scan, languages, _ANYWHERE)):
            new = [
                (w, s)
                for w, s in line
                if (s >= _SURE or is_figure(w.text)) and not any(box.meets(w) for box in seen)
            ]
            lines += [new] if new else []
    for word, _ in (each for line in lines for each in line):
        edge = (word.top - word.bottom) / 4
        middle = rules.crop((word.left, edge - word.top, word.right, -edge - word.bottom))
        crossed = middle.getprojection()[0]
        word.style = Style(struck=sum(crossed) > 0.8 * len(crossed))
    return lines


def _tesseract(scan: Scan, languages: str, mode: str) -> str:
    picture = io.BytesIO()
    scan.save(picture, "PPM")
    command = ["tesseract", "stdin", "stdout", "-l", languages, "--psm", mode, "--dpi", "300"]
    command += ["-c", "tessedit_create_tsv=1"] if mode != _WHICH_WAY_UP else []
    try:
        # There is a reading process for each core already.
        done = programs.run(command, picture.getvalue(), {"OMP_THREAD_LIMIT": "1"})
    except FileNotFoundError:
        raise Unreadable("OCR needs Tesseract; install it on every machine that reads") from None
    if done.returncode and mode != _WHICH_WAY_UP:  # which fails on a page with few words
        cause = "".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:])[:120]
        raise Unreadable(f"Tesseract failed ({cause}); check it and its languages")
    return done.stdout.decode(errors="replace")


def _lines(table: str) -> list[_Line]:
    lines: dict[tuple[str, ...], _Line] = {}
    for record in (row.split("\t") for row in table.splitlines()[1:]):
        if len(record) == 12 and (text := record[11].strip()):
            left, top, width, height, score = map(float, record[6:11])
            word = Word(text, left, -top - height, left + width, -top, 0, 0, recognised=True)
            lines.setdefault(tuple(record[2:5]), []).append((word, score))
    return list(lines.values())


def _evened(lines: list[list[Word]]) -> list[Word]:
    """Words with the size and baseline of their line. Tesseract's boxes only fit the ink."""
    words = [word for line in lines for word in line]
    usual = statistics.median([word.top - word.bottom for word in words] or [0])
    for line in lines:
        height = statistics.median(word.top - word.bottom for word in line)
        size = 1.35 * max(usual if 0.6 < height / max(usual, 1) < 1.5 else height, 1)
        baseline = statistics.median_high(word.bottom for word in line)
        for word in line:
            word.size, word.baseline, word.breaks = size, baseline, word is line[0]
        for before, word in pairwise(line):  # Tesseract puts spaces between ideographs
            word.joined = bool(_IDEOGRAPHS.fullmatch(before.text[-1] + word.text[0]))
    return words
