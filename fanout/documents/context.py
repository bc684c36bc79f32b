"""What a reader is told besides a file's bytes."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fanout.documents import limits
from fanout.documents.extracts import Unreadable


@dataclass(slots=True)
class Unpacked:
    """From one file's archives so far, however they nest."""

    bytes: int = 0
    files: int = 0


@dataclass(frozen=True, slots=True)
class ReadContext:
    name: str = ""
    path: str | None = None
    """Where the file lay on the machine that loaded it."""
    per_record: bool = False
    ocr: str = ""
    """The languages to recognise, as Tesseract names them. Empty for no OCR."""
    readers: Mapping[str, bytes] = field(default_factory=dict)
    """The user's readers by suffix, each packed."""
    scratch: str | None = None
    """A folder, not made yet, that is removed afterwards even if the reader is killed."""
    depth: int = 0
    unpacked: Unpacked = field(default_factory=Unpacked)

    def inside(self, name: str) -> ReadContext:
        """For a file within this one."""
        if self.depth >= limits.MAX_ATTACHMENT_DEPTH:
            raise Unreadable(
                f"nested more than {limits.MAX_ATTACHMENT_DEPTH} deep; save it as its own file"
            )
        return replace(self, name=name, path=None, depth=self.depth + 1)

    def reader(self) -> str | None:
        """The suffix by which a user's reader claims this file."""
        name = self.name.lower()
        return max((s for s in self.readers if name.endswith(s)), key=len, default=None)

    def folder(self) -> tempfile.TemporaryDirectory[str]:
        """For a reader that needs a file on disk."""
        if self.scratch:
            Path(self.scratch).mkdir(0o700, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True)
