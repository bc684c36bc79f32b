"""A handout as Markdown, in which nothing from a file or a model is a link, a picture or HTML."""

from __future__ import annotations

import re

from markdown_it import MarkdownIt

from fanout.records.answers import FinalAnswer
from fanout.records.text import printable
from fanout.views.handout.contents import Handout

_ACTIVE = {"html_block", "html_inline", "link_open", "image"}
_OPENING = re.compile(r"(\\\\)|\\?<")  # an escaped backslash escapes nothing
_MARKS = re.compile(
    r"[\\`*\[\]<>|~$]|^#|#$|&(?=#?\w+;)|(?<!\w)_|_(?!\w)|^[-+=]|(?<=[0-9])[.)](?= |$)"
)


def as_markdown(handout: Handout) -> str:
    blocks = [f"# {_text(handout.title)}", _text(handout.lead), _inert(handout.answer)]
    if handout.sources:
        blocks.append("## Sources")
        blocks += [
            f"[{each.number}] {_text(each.source)}, {_text(each.place)}\n> {_text(each.quote)}"
            for each in handout.sources
        ]
    for heading, lines in handout.appendices:
        blocks += [f"## {heading}", "\n".join(f"- {_text(line)}" for line in lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(plain: str) -> str:
    def escaped(mark: re.Match[str]) -> str:
        starts_a_list = mark.string[: mark.start()].isdigit()
        return mark[0] if mark[0] in ".)" and not starts_a_list else f"\\{mark[0]}"

    return _MARKS.sub(escaped, printable(" ".join(plain.split())))


def _inert(answer: FinalAnswer) -> str:
    """Character references are shown as the marks that they stand for, and start nothing."""
    text = printable(answer.text)
    if answer.value is not None:
        ticks = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
        return f"{ticks}json\n{text}\n{ticks}"
    markdown, found = MarkdownIt("commonmark").enable("table"), dict[str, object]()
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]
    tokens = markdown.parse(text, found)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    too_deep = any(token.level >= markdown.options["maxNesting"] - 1 for token in tokens)
    if kinds & _ACTIVE or found.get("references") or too_deep:
        text = _OPENING.sub(lambda found: found[1] or "&lt;", text)
        text = text.replace("](", "]&#40;").replace("]:", "]&#58;")
    # A block of code that is never closed would swallow the sources.
    last = markdown.parse(f"{text}\n\n.")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text
