"""Taking a model's reasoning off its answer, where the server left both in one text.

Reasoning comes first, so a mark anywhere else is part of the answer: a document about these
models is full of them. To lose an answer is worse than to show a thought, and what is taken off
without certainty is handed back to be reported.
"""

from __future__ import annotations

import re
from typing import NamedTuple


class _Marks(NamedTuple):
    opening: str
    closing: str
    # Some models wrap the answer too.
    before_answer: str = ""
    after_answer: str = ""

    @property
    def plain_words(self) -> bool:
        """Any answer might say these, so one without the other proves nothing."""
        return self.opening[0].isalpha()


# Not <reasoning>: users' own prompts ask for it, to read it.
_TAGS = ("think", "thinking", "thought", "seed:think", "mm:think", "longcat_think")
_MARKS = (
    *(_Marks(f"<{tag}>", f"</{tag}>") for tag in _TAGS),
    _Marks("[THINK]", "[/THINK]"),  # Mistral
    _Marks("◁think▷", "◁/think▷"),  # Kimi
    _Marks("<|channel>thought", "<channel|>"),  # Gemma
    _Marks("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    _Marks("<|START_THINKING|>", "<|END_THINKING|>", "<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    _Marks(
        "<|begin_of_thought|>", "<|end_of_thought|>", "<|begin_of_solution|>", "<|end_of_solution|>"
    ),
    _Marks("<|channel|>analysis<|message|>", "<|channel|>final<|message|>", "", "<|return|>"),
    _Marks("Here is my thought process:", "Here is my response:"),  # Granite
)
_OPENING = re.compile(rf"\s*({'|'.join(re.escape(marks.opening) for marks in _MARKS)})")
_BY_OPENING = {marks.opening: marks for marks in _MARKS}
# A chat template can put the opening mark in the prompt.
_BY_CLOSING = {marks.closing: marks for marks in _MARKS if not marks.plain_words}
_CLOSING = re.compile("|".join(map(re.escape, _BY_CLOSING)))
_CLOSING_STARTS = {closing[0] for closing in _BY_CLOSING}

_SENTENCE_GOES_ON = re.compile(r"[ \t]+[a-z(]|[,.;:)、。，]")
_BLANK_LINES = re.compile(r"\A\s*\n")
# Bounds the work on a reply that is nothing but marks.
_MOST_MARKS = 50


class Parted(NamedTuple):
    text: str
    guessed: tuple[str, ...] = ()


def take_off(text: str, *, given_apart: bool = False) -> Parted:
    """The answer in `text`, and whatever was taken for reasoning by a guess.

    `given_apart` says that the reply has its reasoning in a field of its own.
    """
    if not _OPENING.match(text):
        # Most replies have no mark's first character, and to look for one is far quicker.
        possible = not given_apart and any(map(text.__contains__, _CLOSING_STARTS))
        return _after_unopened(text) if possible else Parted(text)
    guessed: tuple[str, ...] = ()
    for _ in range(_MOST_MARKS):
        opened = _OPENING.match(text)
        if opened is None or (answer := _after_opened(text, opened)).text == text:
            break
        text, guessed = answer.text, guessed + answer.guessed
    return Parted(text, guessed)


def _after_opened(text: str, opened: re.Match[str]) -> Parted:
    marks = _BY_OPENING[opened[1]]
    closings = list(re.finditer(re.escape(marks.closing), text))
    if not closings:
        if marks.plain_words or _SENTENCE_GOES_ON.match(text, opened.end()):
            return Parted(text)
        return Parted("", (text.strip(),))
    first = closings[0]
    one_line = "\n" not in text[opened.end() : first.start()]
    closing = next((each for each in closings[:_MOST_MARKS] if not _in_a_sentence(each)), None)
    if closing is None and one_line:
        return Parted(text)
    end = (closing or first).end()
    certain = closing is not None and len(closings) == 1
    return Parted(_unwrapped(text[end:], marks), () if certain else (text[:end].strip(),))


def _after_unopened(text: str) -> Parted:
    for closing in list(_CLOSING.finditer(text))[:_MOST_MARKS]:
        marks, before = _BY_CLOSING[closing[0]], text[: closing.start()]
        if _in_a_sentence(closing) or _is_shown(before):
            continue
        # An answer that shows a whole pair has opened it itself.
        if before.rfind(marks.opening) > before.rfind(marks.closing):
            continue
        guessed = (text[: closing.end()].strip(),) if before.strip() else ()
        return Parted(_unwrapped(text[closing.end() :], marks), guessed)
    return Parted(text)


def _in_a_sentence(mark: re.Match[str]) -> bool:
    text, start, end = mark.string, mark.start(), mark.end()
    before, after = text[start - 1 : start], text[end : end + 1]
    if before + after in ("``", '""', "''", "“”", "‘’", "**"):
        return True
    return before != "\n" and _SENTENCE_GOES_ON.match(text, end) is not None


def _is_shown(before: str) -> bool:
    """Whether what follows this text is being shown: as a word, in a quote, a string or code."""
    line = before.rpartition("\n")[2]
    return (
        line.endswith((" ", "\t"))
        or line.lstrip().startswith(">")
        or line.count('"') % 2 == 1
        or line.count("`") % 2 == 1
        or before.count("```") % 2 == 1
    )


def _unwrapped(answer: str, marks: _Marks) -> str:
    if marks.before_answer and answer.lstrip().startswith(marks.before_answer):
        answer = answer.lstrip().removeprefix(marks.before_answer)
    if marks.after_answer and answer.rstrip().endswith(marks.after_answer):
        answer = answer.rstrip().removesuffix(marks.after_answer)
    # A space is kept: it may join this piece to the one that it continues.
    return _BLANK_LINES.sub("", answer)
