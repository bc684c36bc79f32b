"""From what a merge wrote to an answer, whose citations are all real and numbered."""

from __future__ import annotations

import json
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import Any

from fanout.journal import Row, RunLog, tasks
from fanout.records.answers import Answer
from fanout.records.tasks import TRUSTED
from fanout.records.text import counted
from merge import Cited, Finding, Gap, Removal, Result, Trusted, cite, finding_ids
from merge.citations import Edit, tidy

_UNMERGED_LIMIT = 2**20  # characters; the tasks of the report still hold every result


class Answers:
    """Made once every task has its verdict in the journal."""

    def __init__(self, log: RunLog, *, quotes: bool) -> None:
        self._log = log
        self.trusted = sum(each["verdict"] == TRUSTED for each in self._verdicts())
        # With nothing to cite, `[2, 3]` cannot pass for a citation, so it is left alone.
        self.cites = quotes and any(each.result.findings for each in self.results())

    def results(self) -> Iterator[Trusted]:
        for position, *_ in self._verdicts():
            if trusted := tasks.trusted(self._log.journal, self._log.run, position):
                yield trusted

    def left_out(self) -> list[Gap]:
        """Tasks by their reason alone, since a note can hold an untrusted worker's words."""
        gaps = [Gap(id, str(verdict)) for _, id, verdict in self._verdicts() if verdict != TRUSTED]
        for kind in ("cannot_cover", "not_checked"):
            gaps += [Gap(what, why) for what, why in self._log.notes(kind).items() if why]
        return gaps + list(tasks.gaps_of_trusted(self._log.journal, self._log.run))

    def left_out_text(self, limit: int) -> str:
        """Grouped by reason, in at most `limit` bytes."""
        groups: dict[str, list[str]] = {}
        for gap in self.left_out():
            groups.setdefault(gap.why, []).append(gap.what)
        each = limit // max(len(groups), 1)
        lines = [
            f"{len(names):,} left out ({why}): {', '.join(names[:50])}".encode()[: max(each, 60)]
            for why, names in groups.items()
        ]
        return b"\n".join(lines)[:limit].decode(errors="ignore")

    def nothing(self) -> Answer:
        checked = counted(self.trusted, "task")
        return Answer(f"Nothing relevant was found in what was checked ({checked}).", self.trusted)

    def listed(self, *, merged: bool) -> Answer:
        """The results as they are: an agent's own answer, or what is left when a merge fails."""
        parts, size, value = [], 0, None
        for trusted in self.results():
            result = trusted.result
            if size > _UNMERGED_LIMIT:
                parts.append("(More results are in the tasks of the JSON report.)")
                break
            if merged or not result.nothing:
                parts.append(("" if merged else f"{trusted.task}:\n") + _with_ids(result))
                size, value = size + len(parts[-1]), result.value if merged else None
        text = "\n\n".join(parts)
        if not (findings := self._findings(text)):
            return Answer(text, self.trusted, merged, value)
        text, edits = tidy(text, findings)
        return replace(self._answer(cite(text, findings), edits), merged=merged, value=value)

    def written(
        self, text: str, shown: Container[str] | None, edits: Sequence[Edit] = ()
    ) -> Answer:
        """`shown` holds the ids that the merge saw; any other is made up, even if it exists.

        `edits` were made to the inner merges.
        """
        if not self.cites:
            return Answer(text.strip(), self.trusted)
        findings = self._findings(text, shown)
        text, own = tidy(text, findings)
        return self._answer(cite(text.strip(), findings), [*edits, *own])

    def typed(self, data: Any, shown: Container[str] | None, edits: Sequence[Edit] = ()) -> Answer:
        if not self.cites:
            return Answer(json.dumps(data, ensure_ascii=False, indent=2), self.trusted, True, data)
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

    def _answer(self, cited: Cited, edits: Sequence[Edit]) -> Answer:
        return Answer(
            cited.text,
            self.trusted,
            citations=cited.citations,
            claims=cited.claims,
            invented=sum(each.invented for each in edits),
            removed=tuple(Removal(each.text, each.why) for each in edits),
        )

    def _verdicts(self) -> Iterator[Row]:
        return tasks.verdicts(self._log.journal, self._log.run)

    def _findings(self, text: str, shown: Container[str] | None = None) -> dict[str, Finding]:
        """The findings of every task that the text may cite. An id names its task's position."""
        cited = {int(name[1:].partition(".")[0]) - 1 for name in finding_ids(text)}
        return {
            finding.id: finding
            for position in cited
            if (trusted := tasks.trusted(self._log.journal, self._log.run, position))
            for finding in trusted.result.findings
            if shown is None or finding.id in shown
        }


def _with_ids(result: Result) -> str:
    if not result.findings:
        return result.text
    claims = [f"- {each.claim} [{each.id}]" for each in result.findings]
    return "\n".join([*claims, *(f"- {each}" for each in result.caveats)])
