"""A runbook's answer: what its procedure returned, with all that qualifies it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from fanout.records.errors import describe
from fanout.records.text import clip, counted
from fanout.tools.observations import Observation, ToolError
from fanout.tools.runbooks.rules import DECLINED, Judgement, table_of, written
from fanout.tools.runbooks.walks import Tracks, Walk
from merge import Coverage, Gap

Mode = Literal["prose", "panel"]

RESERVED = (
    "provenance",
    "coverage",
    "rule_version",
    "walk",
    "warnings",
    "row_count",
    "legend",
    "presentation",
    "rows",
    "table",
)
_PANEL = "The reader is shown these rows. Do not repeat them; say what they mean."


@dataclass(frozen=True, slots=True, kw_only=True)
class Declaration:
    """What a runbook says of itself."""

    name: str
    version: str
    coverage: Coverage
    mode: Mode
    max_rows: int
    limit: int


@dataclass(slots=True)
class Envelope:
    """Makes one call's observation. Afterwards `rows` and `warnings` say what went into it."""

    declared: Declaration
    tracks: Tracks
    reference: str
    rows: Sequence[Judgement] = ()
    warnings: list[str] = field(default_factory=list)

    def returned(self, value: Any) -> Observation:
        own = Observation.of(self.declared.name, value)
        if own.absent and not self._has_more_to_say():
            return self._qualified(own, self.declared.coverage)
        return self._answer(own, self.declared.coverage)

    def raised(self, error: Exception) -> Observation:
        name = self.declared.name
        # It did not get to the end, so it cannot claim what it declared as checked.
        gaps = replace(self.declared.coverage, checked=())
        if isinstance(error, Walk.Absence):
            if not self._has_more_to_say():
                return self._qualified(error.observation, gaps)
            why = f"it stopped where {error.observation.tool} found none: {error}"
            rest = Coverage(not_checked=(Gap(f"the rest of {name}", why),))
            return self._answer(Observation(name, ok=True, value=None, coverage=rest), gaps)
        text = str(error) if isinstance(error, ToolError) else f"It raised {describe(error)}"
        if effects := self.tracks.effects:
            text += f"\nBy then it had done: {'; '.join(effects)}"
        again = isinstance(error, ToolError) and error.retryable and not effects
        failed = self._qualified(Observation.failed(name, text, retryable=again), gaps)
        seen = failed.coverage
        unused = tuple(Gap(what, f"checked only by {name}, which failed") for what in seen.checked)
        coverage = replace(seen, checked=(), not_checked=seen.not_checked + unused)
        return replace(failed, coverage=coverage, sources=())

    def _has_more_to_say(self) -> bool:
        """Whether a bare "there is none" would hide something."""
        return bool(self.tracks.verdicts.rows or self.tracks.effects)

    def _qualified(self, own: Observation, declared: Coverage) -> Observation:
        parts = [*self.tracks.observations(), own]
        declined = Coverage(
            not_checked=tuple(Gap(row.subject, row.why) for row in self.tracks.verdicts.declined)
        )
        return replace(
            own,
            provenance=tuple(dict.fromkeys(note for part in parts for note in part.provenance)),
            coverage=Coverage.fold([*(part.coverage for part in parts), declined, declared]),
            sources=tuple(dict.fromkeys(source for part in parts for source in part.sources)),
            left_out=tuple(gap for part in parts for gap in part.left_out),
        )

    def _answer(self, own: Observation, declared: Coverage) -> Observation:
        name, verdicts = self.declared.name, self.tracks.verdicts
        fields = self._fields(own)
        checked = [f"{name} rule: {rule}" for rule in self.tracks.applied.describe_all()]
        if judged := len(verdicts.rows) - len(verdicts.declined):
            checked.append(f"{name} judged {counted(judged, 'row')}")
        coverage = Coverage.fold([declared, Coverage(tuple(checked))])
        answer = replace(self._qualified(own, coverage), absent=False)
        head: dict[str, Any] = {"rule_version": self.declared.version, "walk": self.reference}
        if self.warnings:
            head["warnings"] = self.warnings
        if not verdicts.rows:
            return replace(answer, value=head | fields)
        head |= {"row_count": len(verdicts.rows), "legend": verdicts.legend()}
        if self.declared.mode == "panel":
            head["presentation"] = _PANEL
        return self._with_rows(answer, head, fields)

    def _fields(self, own: Observation) -> dict[str, Any]:
        if own.absent:
            return {"found_none": own.value}
        if not isinstance(own.value, dict):
            return {} if own.value is None else {"result": own.value}
        self.warnings += [
            f"runbook {self.declared.name} returned a field {name!r}, a reserved name, "
            "which was dropped; rename it"
            for name in own.value
            if name in RESERVED
        ]
        return {name: value for name, value in own.value.items() if name not in RESERVED}

    def _with_rows(
        self, answer: Observation, head: dict[str, Any], fields: dict[str, Any]
    ) -> Observation:
        """As many rows as fit the limit whole, so that no cut falls in them or in their table."""
        room = self.declared.limit // (2 if answer.sources else 1)
        ranked = self.tracks.verdicts.ranked()
        rows = ranked[: self.declared.max_rows]

        def fit() -> Observation | None:
            table = table_of(rows) if self.declared.mode == "prose" else ""
            value = head | {"rows": [asdict(row) for row in rows]} | fields
            whole = replace(answer, value=value, table=table)
            return whole if not rows or len(whole.text) + len(table) <= room else None

        book, left_out = self.declared.name, list(answer.left_out)
        if fit() is None:  # long fields give up half of the room before any row goes
            each = room // 2 // max(len(fields), 1)
            for name, value in list(fields.items()):
                if len(written(value)) > each:
                    fields[name] = clip(written(value), each)
                    why = f"it was cut to {counted(each, 'character')}; raise the runbook's limit"
                    left_out.append(Gap(f"the rest of {book}'s field {name}", why))
        while (whole := fit()) is None:
            del rows[len(rows) * 9 // 10 :]
        self.rows = rows
        unshown = Counter(row.verdict for row in ranked[len(rows) :])
        del unshown[DECLINED]  # each of those is a gap already
        if unshown:
            counts = ", ".join(f"{count:,} {verdict}" for verdict, count in unshown.items())
            what = f"{unshown.total():,} of {book}'s {counted(len(ranked), 'row')} ({counts})"
            left_out.append(Gap(what, "counted but not shown; raise its max_rows or limit"))
        return replace(whole, left_out=tuple(left_out))
