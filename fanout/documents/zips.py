"""A zip archive, which Office files, OpenDocument files and e-books are too."""

from __future__ import annotations

import io
import posixpath
import zipfile
from urllib.parse import unquote

from fanout.documents import limits
from fanout.documents.extracts import Unreadable
from fanout.documents.trees import Element, parse


class Zip:
    """Members are named in any case."""

    def __init__(self, data: bytes) -> None:
        self.file = zipfile.ZipFile(io.BytesIO(data))
        members = self.file.infolist()
        self._members = {member.filename.replace("\\", "/").lower(): member for member in members}
        # zipfile never unpacks more than a member declares, so the declarations can be trusted.
        self.size = sum(member.file_size for member in members)
        check_unpacked(self.size)

    def __contains__(self, member: str) -> bool:
        return member.lower() in self._members

    def open(self, member: str) -> io.BufferedIOBase:
        stream = self.file.open(self._members[member.lower()])
        assert isinstance(stream, io.BufferedIOBase)
        return stream

    def read(self, member: str) -> bytes:
        return self.file.read(self._members[member.lower()])

    def xml(self, member: str) -> Element:
        return parse(self.read(member))


def resolve(member: str, address: str) -> str:
    """The member that an address in another one leads to."""
    path = posixpath.join("/", posixpath.dirname(member), unquote(address.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


def check_unpacked(size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        most = limits.MAX_UNPACKED_BYTES // limits.MB
        raise Unreadable(f"unpacks to more than {most} MB; split the file")
