"""The default reply: just enough of a model for a whole run to succeed with no script.

It tells what a call is for from the fences in its prompt, and answers in the form expected there.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from fanout.testing import cells
from fanout.testing.calls import Call
from fanout.testing.replies import Reply
from fanout.testing.tokens import count_tokens

_TAGS = "goal|task|document|result|observation|left_out|draft|critique|earlier_answer|exact_facts"
_OPENING = re.compile(rf'<({_TAGS})(?: name="[^"]*")?>\n')
_DEFUSED = re.compile(rf"<\\(?=\\*/?(?:{_TAGS})\b)", re.IGNORECASE)
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.MULTILINE)
_SIX_WORDS_OR_MORE = re.compile(r"\S{1,40}(?:[ \t]+\S{1,40}(?!\S)){5,29}")
_STRETCH = re.compile(r".{1,80}(?:$|[。！？、，])|.{12,80}(?= )|.{1,80}")
_FINDING_ID = re.compile(r"\[f\d+(?:\.\d+)*\]")
_FILLER = " and so on, at some length"
_FEW = 3


def default_reply(call: Call, tokens: int | None = None) -> Reply:
    """The reply to `call` when no script gives one, about `tokens` long where its form allows."""
    fenced = _fences(call.prompt)
    if '"tasks"' in call.system and "depends_on" in call.system:
        text = '{"tasks": []}' if fenced["result"] else _plan(_first(fenced["goal"], call), tokens)
    elif '{"themes": [' in call.system:
        text = cells.themes()
    elif (filled := cells.filled(call, fenced["document"], _passages)) is not None:
        text = filled
    elif '"sections"' in call.system and "covers" in call.system:
        text = _outline(_number(r"at most (\d+) sections", call.system) or 1)
    elif "sections' numbers" in call.system:
        text = _routing(fenced["task"][-1], fenced["result"][0])
    elif fenced["draft"] and not fenced["critique"]:
        text = "NO CHANGES"
    elif "search" in call.tools and not call.observations:
        return Reply(tools=[("search", {"query": _first(fenced["task"] + fenced["goal"], call)})])
    elif fenced["document"]:
        text = _marked(_findings(fenced["document"], tokens), _first(fenced["goal"], call))
        text += "\nFIELDS {}" if "FIELDS" in call.system else ""
    elif fenced["result"]:
        words = _number(r"Write about (\d+) words", call.system)
        text = _answer(fenced["result"], tokens or (words and words * 3 // 2))
    else:
        text = _sentence("This is the test provider's reply", tokens)
    # Asked to go on after a cut, it says the rest.
    return Reply(text.removeprefix("".join(call.said_by("assistant"))) or text)


def _fences(prompt: str) -> defaultdict[str, list[str]]:
    fenced = defaultdict[str, list[str]](list)
    position = 0
    while opening := _OPENING.search(prompt, position):
        end = prompt.find(f"\n</{opening[1]}>", opening.end())
        if end >= 0:
            fenced[opening[1]].append(_DEFUSED.sub("<", prompt[opening.end() : end]))
        position = max(end, opening.end())
    return fenced


def _first(texts: list[str], call: Call) -> str:
    return texts[0] if texts else call.last


def _plan(goal: str, tokens: int | None) -> str:
    def written(done: str) -> str:
        tasks = [
            {"id": f"t{n}", "what": f"Find {angle}: {goal[:200]}", "done": done, "depends_on": []}
            for n, angle in enumerate(("the facts", "the reasons", "the open questions"), 1)
        ]
        return json.dumps({"tasks": tasks}, ensure_ascii=False)

    done = "They are listed"
    return written(done + _filler(((tokens or 0) - count_tokens(written(done))) // 3))


def _number(pattern: str, text: str) -> int | None:
    return int(found[1]) if (found := re.search(pattern, text)) else None


def _outline(most: int) -> str:
    sections = [{"title": f"Topic {n + 1}", "covers": "Its findings."} for n in range(most)]
    return json.dumps({"sections": sections})


def _routing(outline: str, findings: str) -> str:
    """Findings are dealt to the sections in turn."""
    sections = len(re.findall(r"^Section \d+: ", outline, re.MULTILINE)) or 1
    return json.dumps({n + 1: [n % sections + 1] for n in range(findings.count("\n") + 1)})


def _marked(findings: str, goal: str) -> str:
    """With several questions, every finding bears on them all."""
    marks = "".join(re.findall(r"^\[Q\d+\]", goal, re.MULTILINE))
    return re.sub("^- ", f"- {marks} ", findings, flags=re.MULTILINE) if marks else findings


def _findings(documents: list[str], tokens: int | None) -> str:
    quotes = _in_turns(_passages(document) for document in documents)
    findings = _enough((f"- It says: {quote}\n  > {quote}" for quote in quotes), tokens)
    if not findings:
        return "NOTHING RELEVANT"
    text = "\n".join(findings)
    return text.replace("\n", _filler((tokens or 0) - count_tokens(text)) + "\n", 1)


def _passages(document: str) -> Iterator[str]:
    """Sentences where there are any, since a quote that is cut mid-thought may be refused."""
    sentences = (_SIX_WORDS_OR_MORE.match(found[0]) for found in _SENTENCE.finditer(document))
    passages = (sentence[0] for sentence in sentences if sentence)
    if first := next(passages, None):
        yield from chain([first], passages)
    elif stretch := _STRETCH.match(" ".join(document.split())):
        yield stretch[0]


def _answer(results: list[str], tokens: int | None) -> str:
    claims = _enough(_in_turns(_claims(result) for result in results), tokens)
    text = "\n".join([*claims, "That is what was found"])
    return _sentence(text, tokens)


def _claims(result: str) -> Iterator[str]:
    """A result's lines that carry finding ids, with the ids last; or else its first line."""
    lines = result.strip().splitlines()
    for line in [line for line in lines if _FINDING_ID.search(line)] or lines[:1]:
        claim = _FINDING_ID.sub("", line).strip("-* \t")[:120].rstrip()
        yield " ".join(["-", claim, *_FINDING_ID.findall(line)])


def _in_turns(sources: Iterable[Iterator[str]]) -> Iterator[str]:
    return filter(None, chain.from_iterable(zip_longest(*sources)))


def _enough(items: Iterator[str], tokens: int | None) -> list[str]:
    """A few items, or as many as fit in `tokens` and at least one."""
    if tokens is None:
        return list(islice(items, _FEW))
    taken: list[str] = []
    for item in items:
        tokens -= count_tokens(item)
        if taken and tokens < 0:
            break
        taken.append(item)
    return taken


def _sentence(start: str, tokens: int | None) -> str:
    return f"{start}{_filler((tokens or 0) - count_tokens(start))}."


def _filler(tokens: int) -> str:
    size = max(tokens, 0) * 17 // 4
    return (_FILLER * (size // len(_FILLER) + 1))[:size].rstrip()
