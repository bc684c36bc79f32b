"""Things that only some servers demand of a request.

Known providers have theirs listed. Any other server, which may be a gateway to one of them, shows
its own by refusing a request. That costs nothing, so the request is mended and sent again.
"""

from __future__ import annotations

import enum
import re


class Quirk(enum.Enum):
    """Each value matches the words of the refusal."""

    # Mistral's models want the assistant to speak between a tool and the user.
    TURN_AFTER_TOOL = r"unexpected role .{1,2}user.{1,2} after role .{1,2}tool"
    # DeepSeek and Kimi want reasoning on every turn of the assistant's, even one that had none.
    REASONING_ON_EVERY_TURN = (
        r"missing .?reasoning_content|reasoning_content.{0,40}(missing|passed)"
    )
    # Claude's thinking is signed with the history before it, and is refused once that is edited.
    NO_PAST_THINKING = r"invalid .?signature.? in .?thinking|thinking.{0,40}cannot be modified"
    # Some of Azure's deployments take no cache options.
    NO_BREAKPOINTS = r"prompt_cache_(options|breakpoint)"


# The others are about the server, and hold for every request to it.
OF_ONE_REQUEST = frozenset({Quirk.NO_PAST_THINKING})


def shown_by(refusal: str) -> frozenset[Quirk]:
    return frozenset(quirk for quirk in Quirk if re.search(quirk.value, refusal.lower()))
