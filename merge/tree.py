"""The shape of the merge tree, and the pieces that move up it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from merge.citations import defuse
from merge.verdicts import Trusted


@dataclass(frozen=True, slots=True)
class Piece:
    """One input of a merge call: a trusted result, or a merge of such pieces."""

    name: str
    text: str

    @classmethod
    def of(cls, verdict: Trusted) -> Piece:
        """The only way into the tree. Findings go in with their ids, and without what failed."""
        if not isinstance(verdict, Trusted):
            raise TypeError(f"only a trusted result can be merged, not {type(verdict).__name__}")
        result = verdict.result
        lines = [f"Provenance: {defuse(note)}" for note in result.provenance]
        # Caveats come first, so that a cut never leaves a finding without them.
        lines += [str(each) for each in result.caveats if result.findings]
        for finding in result.findings:
            lines.append(f"- {finding.claim} [{finding.id}]")
            for quote in finding.quotes:
                if (words := " ".join(quote.text.split())) != finding.claim:
                    lines.append(f"  > {defuse(words)}")
        if not result.findings:
            text = result.text or ("" if result.value is None else str(result.value))
            lines += [str(each) for each in result.caveats if each.text not in text]
            lines.append(text)
        return cls(verdict.task, "\n".join(lines))


def group(sizes: Sequence[int], room: int) -> list[range]:
    """Cut pieces, in order, into runs that each fit `room`. A larger piece stands alone."""
    groups: list[range] = []
    start = used = 0
    for index, size in enumerate(sizes):
        if index > start and used + size > room:
            groups.append(range(start, index))
            start, used = index, 0
        used += size
    if sizes:
        groups.append(range(start, len(sizes)))
    return groups


def levels(count: int, total: int, largest: int, room: int, output: int) -> Iterator[int]:
    """The most calls that each level can take, from the leaves up, without seeing the pieces.

    There are `count` pieces of `total` size, none above `largest`; one call reads `room` and
    writes at most `output`. At least two outputs must fit one call, which is why the tree ends.
    """
    if room < 2 * output:
        raise ValueError(f"two outputs of {output} do not fit a call that reads {room}")
    if count == 0:
        return
    # A group closes only when the next piece does not fit, so two neighbours hold more than room.
    least_filled = max(room - largest, room // 2)
    calls = 1 if total <= room else total // least_filled + 1
    yield calls
    while calls > 1:
        calls = -(-calls // (room // output))
        yield calls
