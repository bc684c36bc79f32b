"""The layout of a worker's reply: which lines are claims, which are quotes, and which are neither.

    - The case will be rubber, to survive falls.
      > we go with rubber because people drop these things
    ABSENT: a price for the case

Models keep to this format only roughly, so the reading is generous. Every line that has words in it
ends up in a draft, but for a quote's signature.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from merge.phrases import labelled

_OPEN, _CLOSE = "\"“„«‘'「『`", "\"”“»’'」』`"
_BULLET = re.compile(r"(?:#+ +)?(?:\*\*)?(?:[-*+–—]\s+|[•‣◦▪●·・]\s*|\(?\d{1,3}(?:[.)]\s+|[、．]))")
_LABEL = r"[*_]*(?:{})(?: #?\d+)?[*_]*\s*[:：](?:[*_]+(?=\s|$))?\s*"
_QUOTE_LABEL = _LABEL.format(
    "(?:supporting |direct |exact )?(?:quotes?|quotation|evidence|excerpt)"
)
_QUOTE_MARK = re.compile(rf"(?:(?:>|&gt;)\s*|{_QUOTE_LABEL})+", re.IGNORECASE)
_CLAIM_LABEL = re.compile(_LABEL.format("finding|claim"), re.IGNORECASE)
_INLINE = re.compile(
    rf"\s(?:>\s|{_QUOTE_LABEL})|(?:^|(?<=[:.–—-])\s|\s\()(?=[\"“«])", re.IGNORECASE
)
_LAYOUT = re.compile(r"(?:```|~~~)[\w-]*|[-*_=]{3,}")
_SIGNATURE = re.compile(r"(?:[–—―]|--)\s*[^.!?]{1,40}(?:\.\w{1,4})?|[-*_( ]*Source[*_]*:.{1,80}")
WRAPPED = re.compile(
    rf"(?:[^{_OPEN}:]{{1,40}}:[*_]*\s)?[*_]*[{_OPEN}](.+)[{_CLOSE}][*_)]*"
    rf"(?:[.,;]?|[.,]?\s*[-–—―(\[][^\"“”]{{1,100}})"
)


@dataclass(slots=True)
class Draft:
    """A claim as written. Each passage is a run of quoted lines: one quote, or several.

    A draft that is neither `listed` nor has a passage is a line of prose.
    """

    claim: str
    indent: int = 0
    listed: bool = False
    passages: list[list[str]] = field(default_factory=list)
    heading: bool = False


def drafts_of(reply: str) -> list[Draft]:
    drafts = [Draft("")]
    previous = "blank"
    for raw in reply.splitlines():
        line, last = raw.strip(), drafts[-1]
        if not line or _LAYOUT.fullmatch(line):
            previous = "blank"
            continue
        indent = len(raw) - len(raw.lstrip())
        bullet = _BULLET.match(line)
        body = line[bullet.end() :] if bullet else line
        under = indent > last.indent
        mark = _QUOTE_MARK.match(body)
        if previous == "quote" and (mark or under) and _signs(body[mark.end() :] if mark else line):
            continue
        if labelled(body):
            drafts.append(Draft(body, indent, listed=True))
            previous = "caveat"
        elif mark or previous == "label" or ((under or not bullet) and _is_quotation(body)):
            words = body[mark.end() :] if mark else body
            if words and previous == "quote" and not bullet:
                last.passages[-1].append(words)
            elif words:
                last.passages.append([words])
            previous = "quote" if words else "blank" if body.endswith(">") else "label"
        elif bullet or _CLAIM_LABEL.match(body):
            if under and not last.passages and last.claim.endswith((":", "**")):
                last.heading = True
            label = _CLAIM_LABEL.match(body)
            drafts.append(Draft(body[label.end() :] if label else body, indent, listed=True))
            previous = "claim"
        elif previous == "quote" and (under or _is_unclosed(last.passages[-1])):
            last.passages[-1].append(line)
        elif last.listed and not last.passages and (under or previous == "claim"):
            last.claim += f" {line}"
        else:
            heading = line.startswith("#") or line.endswith((":", ":**"))
            drafts.append(Draft(line.lstrip("# "), indent, heading=heading))
            previous = "prose"
    for draft in drafts:
        _take_inline_quote(draft)
    return _quotes_under_claims(_under_labels([d for d in drafts if d.claim or d.passages]))


def _take_inline_quote(draft: Draft) -> None:
    plain = draft.listed and not (draft.passages or labelled(draft.claim))
    if plain and (inline := _INLINE.search(draft.claim)):
        draft.passages.append([draft.claim[inline.end() :]])
        draft.claim = draft.claim[: inline.start()].rstrip(" :–—-")


def _under_labels(drafts: list[Draft]) -> list[Draft]:
    """A label that stands alone, such as `UNKNOWN:`, is the label of the list below it."""
    kept, label = [], ""
    for draft in drafts:
        caveat = labelled(draft.claim)
        if caveat and not caveat.text:
            label = draft.claim
            continue
        if caveat or draft.passages or draft.heading or not draft.listed:
            label = ""
        if label:
            draft.claim = f"{label} {draft.claim}"
        kept.append(draft)
    return kept


def _quotes_under_claims(drafts: list[Draft]) -> list[Draft]:
    """Where each quote stands above its claim, it was first taken for the claim before."""
    findings = [d for d in drafts if (d.listed or d.passages) and not labelled(d.claim)]
    if len(findings) < 2 or findings[0].listed or findings[-1].passages:
        return drafts
    first, *claims = findings
    if (first.claim and not first.heading) or not all(each.passages for each in claims[:-1]):
        return drafts
    for claim, passages in zip(claims, [each.passages for each in findings], strict=False):
        claim.passages = passages
    first.passages = []
    return [draft for draft in drafts if draft.claim]


def _signs(line: str) -> bool:
    return bool(_SIGNATURE.fullmatch(line))


def _is_quotation(line: str) -> bool:
    line = line.lstrip("*_")
    return line.startswith(tuple(_OPEN)) and bool(WRAPPED.fullmatch(line) or _is_unclosed([line]))


def _is_unclosed(lines: list[str]) -> bool:
    return lines[0][0] in '"“' and sum(map("".join(lines).count, '"“”')) % 2 == 1
