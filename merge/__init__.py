"""Results, verdicts, checked quotes and the shape of the merge tree. No I/O."""

from merge.citations import Citation, Cited, Statement, cite, finding_ids, prune
from merge.coverage import Coverage, Gap
from merge.findings import ground, says_nothing
from merge.results import Caveat, FieldQuote, Finding, Quote, Removal, Result, Source
from merge.tree import Piece, group, levels
from merge.verdicts import Reason, Trusted, Untrusted, Verdict, judge

__all__ = [
    "Caveat",
    "Citation",
    "Cited",
    "Coverage",
    "FieldQuote",
    "Finding",
    "Gap",
    "Piece",
    "Quote",
    "Reason",
    "Removal",
    "Result",
    "Source",
    "Statement",
    "Trusted",
    "Untrusted",
    "Verdict",
    "cite",
    "finding_ids",
    "ground",
    "group",
    "judge",
    "levels",
    "prune",
    "says_nothing",
]
