"""A codebook maps themes to their descriptions."""

from __future__ import annotations

from collections.abc import Mapping

OTHER = "other"
HEADER = ("theme", "description")


def with_other(themes: Mapping[str, str]) -> dict[str, str]:
    """It comes last, and under one spelling."""
    own = next((about for name, about in themes.items() if name.casefold() == OTHER), "")
    named = {name: about for name, about in themes.items() if name.casefold() != OTHER}
    return named | {OTHER: own or "none of the themes above fits"}
