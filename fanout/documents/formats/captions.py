"""WebVTT and SRT, as a transcript. Cues are joined, so that a sentence can be quoted whole."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from itertools import accumulate

from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extracted, line, whole

_TIMING = re.compile(r"\s*((?:\d+:)?\d+:\d+)(?:[.,]\d+)?\s*-->")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_LABEL = re.compile(r"([^\W\d][\w.'’-]*(?: [\w.'’()-]+){0,3}): ")
_MARKUP = re.compile(r"</?(?:[biucv]|font|lang|ruby|rt)\b[^<>]{0,200}>|<[\d:.]+>|\{\\[^{}]*\}")
_WORD_TIMING = re.compile(r"<\d\d:[\d:.]+>")
_SENTENCE_ENDS = tuple(".?!…。？！")


def read(data: bytes, context: ReadContext) -> Extracted:
    source = decode(data)
    # Automatic captions scroll: each cue repeats the last line of the one before.
    scrolling = bool(_WORD_TIMING.search(source))
    turns: list[list[str]] = []
    times: list[str] = []
    last_speaker = last_words = None
    for time, speaker, words, opens in _lines(source):
        if scrolling and words == last_words:
            continue
        ended = opens and turns and turns[-1][-1].endswith(_SENTENCE_ENDS)
        if speaker != last_speaker or ended or words.startswith(("- ", ">>")):
            turns.append([f"[{time}] {speaker}:" if speaker else f"[{time}]"])
            times.append(time)
        turns[-1].append(words)
        last_speaker, last_words = speaker, words
    if "-->" not in source and not source.startswith("WEBVTT"):
        return whole(source)  # a transcript under a caption file's name
    lines = [" ".join(turn) + "\n" for turn in turns]
    starts = accumulate(map(len, lines), initial=0)
    places = tuple((start, f"at {time}") for start, time in zip(starts, times, strict=False))
    return Extracted("", "".join(lines), places=places)


def _lines(source: str) -> Iterator[tuple[str, str, str, bool]]:
    """Each spoken line: its cue's start, its speaker, its words, and whether it opens the cue."""
    time, speaker, opens = None, "", False
    lines = source.split("\n")
    for text, following in zip(lines, [*lines[1:], ""], strict=True):
        if timing := _TIMING.match(text):
            time, speaker, opens = timing[1], "", True
        elif not text:
            time = time if opens else None  # what follows a cue is a name, a note or a style
        elif time and not (text.strip().isdigit() and _TIMING.match(following)):
            for index, piece in enumerate(_VOICE.split(text)):
                words = line(html.unescape(_MARKUP.sub("", piece)))
                if index % 2:
                    speaker = words
                    continue
                if not speaker and (label := _LABEL.match(words)) and words[0].isupper():
                    speaker, words = label[1], words[label.end() :]
                if words:
                    yield time, speaker, words, opens
                    opens = False
