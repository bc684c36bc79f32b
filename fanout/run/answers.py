"""From what a merge wrote to an answer, whose citations are all real and numbered."""

from __future__ import annotations

import json
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from fanout.records.answers import FinalAnswer
from fanout.run.basis import Basis
from merge import Cited, Finding, Removal, Result, cite, finding_ids
from merge.citations import Edit, tidy

_UNMERGED_LIMIT = 2**20  # characters; the tasks of the report still hold every result
_APART = "\x1e"  # white space to all that reads prose, so it is part of no statement


class Answers:
    """The answers that can be made from one basis."""

    def __init__(self, basis: Basis, *, quotes: bool) -> None:
        self.basis = basis
        self.trusted = basis.trusted
        # With nothing to cite, `[2, 3]` cannot pass for a citation, so it is left alone.
        self.cites = quotes and any(each.result.findings for each in basis.results())

    def nothing(self) -> FinalAnswer:
        return FinalAnswer(self.basis.nothing(), self.trusted, lacking=True)

    def listed(self, *, merged: bool) -> FinalAnswer:
        """The results as they are: an agent's own answer, or what is left when a merge fails."""
        parts, size, value = [], 0, None
        for trusted in self.basis.results():
            result = trusted.result
            if size > _UNMERGED_LIMIT:
                parts.append("(More results are in the tasks of the JSON report.)")
                break
            if merged or not result.nothing:
                parts.append(("" if merged else f"{trusted.task}:\n") + _with_ids(result))
                size, value = size + len(parts[-1]), result.value if merged else None
        text = "\n\n".join(parts)
        if not (findings := self._findings(text)):
            return FinalAnswer(text, self.trusted, merged, value)
        text, edits = tidy(text, findings)
        return replace(self._answer(cite(text, findings), edits), merged=merged, value=value)

    def written(
        self, text: str, shown: Container[str] | None, edits: Sequence[Edit] = ()
    ) -> FinalAnswer:
        """`shown` holds the ids that the merge saw; any other is made up, even if it exists.

        `edits` were made to the inner merges.
        """
        if not self.cites:
            return FinalAnswer(text.strip(), self.trusted)
        findings = self._findings(text, shown)
        text, own = tidy(text, findings)
        return self._answer(cite(text.strip(), findings), [*edits, *own])

    def together(
        self, drafts: Sequence[tuple[str, Container[str]]], edits: Sequence[Edit]
    ) -> tuple[FinalAnswer, list[str]]:
        """Texts, each with the ids that its writer saw, under one numbering of citations.

        Returns them all as one answer, and each by itself.
        """
        texts, made = [], list(edits)
        for text, shown in drafts:
            if self.cites:
                text, own = tidy(text, self._findings(text, shown))
                made += own
            texts.append(text.replace(_APART, " ").strip())
        whole = f"\n{_APART}\n".join(texts)
        cited = cite(whole, self._findings(whole)) if self.cites else Cited(whole)
        return self._answer(cited, made), cited.text.split(f"\n{_APART}\n")

    def typed(
        self, data: Any, shown: Container[str] | None, edits: Sequence[Edit] = ()
    ) -> FinalAnswer:
        if not self.cites:
            return FinalAnswer(
                json.dumps(data, ensure_ascii=False, indent=2), self.trusted, True, data
            )
        findings = self._findings(json.dumps(data, ensure_ascii=False), shown)
        made = list(edits)

        def clean(value: Any) -> Any:
            if isinstance(value, str):
                value, own = tidy(value, findings)
                made.extend(own)
            elif isinstance(value, list):
                return [clean(item) for item in value]
            elif isinstance(value, dict):
                return {key: clean(item) for key, item in value.items()}
            return value

        cited = cite(json.dumps(clean(data), ensure_ascii=False, indent=2), findings)
        return replace(self._answer(cited, made), value=json.loads(cited.text), claims=())

    def _answer(self, cited: Cited, edits: Sequence[Edit]) -> FinalAnswer:
        return FinalAnswer(
            cited.text,
            self.trusted,
            citations=cited.citations,
            claims=cited.claims,
            invented=sum(each.invented for each in edits),
            removed=tuple(Removal(each.text, each.why) for each in edits),
        )

    def _findings(self, text: str, shown: Container[str] | None = None) -> dict[str, Finding]:
        """The findings of every task that the text may cite. An id names its task's position."""
        cited = {int(name[1:].partition(".")[0]) - 1 for name in finding_ids(text)}
        return {
            finding.id: finding
            for position in cited
            if (trusted := self.basis.result(position))
            for finding in trusted.result.findings
            if shown is None or finding.id in shown
        }


def _with_ids(result: Result) -> str:
    if not result.findings:
        return result.text
    claims = [f"- {each.claim} [{each.id}]" for each in result.findings]
    return "\n".join([*claims, *(f"- {each}" for each in result.caveats)])
