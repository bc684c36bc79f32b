"""The answer as HTML: its Markdown rendered, and its citations made into links.

A model wrote it, so its own links, images and HTML are shown as the text that they are.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from fanout.records.answers import FinalAnswer
from fanout.records.text import counted, printable
from fanout.views.page.directions import is_right_to_left
from merge.brackets import citation_marks

_INERT = ["link", "image", "autolink", "reference", "entity", "html_block", "html_inline"]
_BLOCKS = ("paragraph_open", "heading_open", "th_open", "td_open")

# Citations are set apart before Markdown is read, which may disagree on where code begins. They
# pass through it between control characters, which printable text cannot hold.
_CITATIONS = re.compile(r"\(\x01([0-9,]+)\x01\)")

_SPACED = r"0-9A-Za-z\u00c0-\u06ff"  # letters of scripts that put spaces between words
_LITERAL = re.compile(
    rf"""(?<=[{_SPACED})])\*+(?=[{_SPACED}(])     # a*b*c
       | __+                                    # __main__.py
       | _(?=[./][A-Za-z])                      # _private_.py
       | (?<!\S)\\\\(?=[\w.-]+\\[^\\])          # \\host\share
       | (?<![0-9])\\(?=\.)                     # C:\Users\.config""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class ContentsEntry:
    id: str
    text: str
    nested: bool


@dataclass(frozen=True, slots=True)
class Prose:
    html: Markup
    contents: Sequence[ContentsEntry] = ()


def rendered(answer: FinalAnswer, noun: str = "file") -> Prose:
    """Its quotes are each from a `noun`."""
    sources = {citation.number: citation.quote.source for citation in answer.citations}
    text = _with_citations_apart(printable(answer.text), sources)
    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
    markdown.enable(["table", "strikethrough"]).disable(_INERT)
    markdown.inline.ruler.before("escape", "literal", _literal)
    tokens = markdown.parse(text) if answer.value is None else []
    # The parser drops what is nested deeper.
    if not tokens or any(token.level >= markdown.options["maxNesting"] - 1 for token in tokens):
        html, contents = f"<pre>{escape(text)}</pre>", []
    else:
        contents = _contents(tokens)
        _adapt(tokens)
        html = markdown.renderer.render(tokens, markdown.options, {})
    return Prose(
        Markup(_CITATIONS.sub(lambda found: _links(found[1], sources, noun), html)), contents
    )


def _with_citations_apart(text: str, sources: dict[int, str]) -> str:
    parts, done = list[str](), 0
    for marks in citation_marks(text):
        numbers = marks[0][1:-1].split("][")
        if all(int(number) in sources for number in numbers):
            parts += text[done : marks.start()], f"(\x01{','.join(numbers)}\x01)"
            done = marks.end()
    return "".join(parts) + text[done:]


def _literal(state: StateInline, silent: bool) -> bool:
    """Marks that belong to a formula, a name or a path, which Markdown would swallow."""
    found = _LITERAL.match(state.src, state.pos)
    if found is None or state.src.startswith("(\x01", found.end()):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _contents(tokens: Sequence[Token]) -> list[ContentsEntry]:
    """It gives each heading its id."""
    opening = [index for index, token in enumerate(tokens) if token.type == "heading_open"]
    top = min((tokens[index].tag for index in opening[1:]), default="")  # the first may be a title
    contents = []
    for number, index in enumerate(opening, 1):
        tokens[index].attrSet("id", f"heading-{number}")
        words = "".join(child.content for child in tokens[index + 1].children or ())
        nested = tokens[index].tag > top
        contents.append(
            ContentsEntry(f"heading-{number}", _CITATIONS.sub("", words).strip(), nested)
        )
    return contents


def _adapt(tokens: Sequence[Token]) -> None:
    for index, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):  # below the page's own
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        if style := token.attrs.pop("style", None):  # the page's policy allows no inline style
            token.attrSet("class", str(style).removeprefix("text-align:"))
        if token.type == "fence" and not re.fullmatch(r"[\w+#.-]*", token.info.strip()):
            token.content = f"{token.info}\n{token.content}"  # words, and not a language's name
        token.info = ""
        if token.type in _BLOCKS and is_right_to_left(tokens[index + 1].content):
            token.attrSet("dir", "rtl")
            if index and tokens[index - 1].type == "list_item_open":
                tokens[index - 1].attrSet("dir", "rtl")


def _links(listed: str, sources: dict[int, str], noun: str) -> str:
    """Links to the quotes, and how many files stand behind them."""
    numbers = [int(number) for number in listed.split(",")]
    links = "".join(f'<a class="cite" href="#quote-{number}">{number}</a>' for number in numbers)
    files = counted(len({sources[number] for number in numbers}), noun)
    return f'<span class="cites" dir="ltr">{links}<span class="files">{files}</span></span>'
