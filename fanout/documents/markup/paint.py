"""Text that is not marked as hidden, and still cannot be seen: it is tiny, or like its ground."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

WHITE, BLACK = "ffffff", "000000"
TINY = 1.5  # points

_PALE = 245  # of 255
_NAMED = {"white": WHITE, "#fff": WHITE, "black": BLACK, "#000": BLACK}
_HEXADECIMAL = re.compile(r"#?(?:[\da-f]{2})?([\da-f]{6})")  # Excel puts the opacity first
_CLEAR = (None, "auto", "none", "transparent")


class Paint(NamedTuple):
    """A colour is empty if it is automatic or not known, and then it hides nothing."""

    ink: str = ""
    ground: str = ""
    points: float = 12

    def on(self, fill: str | None) -> Paint:
        """With this painted behind the text, over the ground so far."""
        return self if fill in _CLEAR else self._replace(ground=colour(fill))

    @property
    def hides(self) -> bool:
        return self.points < TINY or bool(self.ink and self.ink == self.ground)


@functools.lru_cache(256)
def colour(written: str | None) -> str:
    """One spelling for each colour. All that are as good as white are white."""
    text = (written or "").lower()
    if text in _CLEAR:
        return ""
    if found := _HEXADECIMAL.fullmatch(text):
        return WHITE if min(bytes.fromhex(found[1])) >= _PALE else found[1]
    return _NAMED.get(text, text)


@functools.lru_cache(256)
def mixed(red: int, green: int, blue: int) -> str:
    return colour(f"{red % 256:02x}{green % 256:02x}{blue % 256:02x}")
