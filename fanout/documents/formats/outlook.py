"""Outlook's .msg, rebuilt as the mail that it stands for and read as that."""

from __future__ import annotations

import datetime
import email.utils
import struct
from email.message import EmailMessage, Message
from typing import Any

import compressed_rtf

from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extracted, line
from fanout.documents.formats import mail

# The properties' numbers, from Microsoft's [MS-OXPROPS].
_SUBJECT, _SENT, _RECEIVED, _CODE_PAGE, _HTML_CODE_PAGE = 0x0037, 0x0039, 0x0E06, 0x3FFD, 0x3FDE
_BODY, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_SENDER, _SENDER_ADDRESSES = 0x0C1A, (0x5D01, 0x0C1F)
_ROLE, _NAME, _ADDRESSES = 0x0C15, 0x3001, (0x39FE, 0x3003)
_CONTENT, _FILE_NAMES, _MIME_TYPE, _CONTENT_ID = 0x3701, (0x3707, 0x3704, 0x3001), 0x370E, 0x3712
_ROLES = {1: ("To", 0x0E04), 2: ("Cc", 0x0E03)}
# How many bytes come before the values of fixed size.
_IN_A_FILE, _IN_AN_ATTACHMENT, _IN_A_LIST = 32, 24, 8


def read(storage: Any, context: ReadContext) -> Extracted:
    return mail.render(_message(_Properties(storage, [], _IN_A_FILE)), context)


class _Properties:
    """Those of a message, a recipient or an attachment."""

    def __init__(self, storage: Any, path: list[str], lead: int, charset: str = "") -> None:
        self._storage, self._path = storage, path
        fixed = self._stream("__properties_version1.0")[lead:]
        entries = struct.iter_unpack("<HH4xQ", fixed[: len(fixed) // 16 * 16])
        self.numbers = {id: n & 0xFFFFFFFF if kind == 3 else n for kind, id, n in entries}
        self._charset = self.charset(_CODE_PAGE) or self.charset(_HTML_CODE_PAGE) or charset

    def charset(self, id: int) -> str:
        return f"cp{self.numbers[id]}" if id in self.numbers else ""

    def binary(self, id: int) -> bytes:
        return self._stream(f"__substg1.0_{id:04X}0102")

    def text(self, *ids: int) -> str:
        """The first of these that is there."""
        for id in ids:
            wide = self._stream(f"__substg1.0_{id:04X}001F").decode("utf-16-le", "replace")
            narrow = self._stream(f"__substg1.0_{id:04X}001E").rstrip(b"\0")
            if found := wide.rstrip("\0") or decode(narrow, self._charset):
                return found
        return ""

    def listed(self, prefix: str) -> list[_Properties]:
        depth = len(self._path)
        paths = self._storage.listdir(streams=False, storages=True)
        found = (p for p in paths if p[:-1] == self._path and p[depth].startswith(prefix))
        return [_Properties(self._storage, p, _IN_A_LIST, self._charset) for p in sorted(found)]

    def attached_message(self) -> _Properties | None:
        path = [*self._path, f"__substg1.0_{_CONTENT:04X}000D"]
        if not self._storage.exists([*path, "__properties_version1.0"]):
            return None
        return _Properties(self._storage, path, _IN_AN_ATTACHMENT, self._charset)

    def _stream(self, name: str) -> bytes:
        path = [*self._path, name]
        return bytes(self._storage.openstream(path).read()) if self._storage.exists(path) else b""


def _message(source: _Properties) -> Message:
    message = _holder("multipart/mixed", [_body(source)])
    message["Subject"] = source.text(_SUBJECT)
    message["From"] = _person(source.text(_SENDER), source.text(*_SENDER_ADDRESSES))
    recipients = source.listed("__recip_")
    for role, (header, summary) in _ROLES.items():
        people = (each for each in recipients if each.numbers.get(_ROLE) == role)
        named = ", ".join(_person(each.text(_NAME), each.text(*_ADDRESSES)) for each in people)
        message[header] = named or source.text(summary)
    if ticks := source.numbers.get(_SENT) or source.numbers.get(_RECEIVED):
        epoch = datetime.datetime(1601, 1, 1, tzinfo=datetime.UTC)
        message["Date"] = email.utils.format_datetime(epoch + datetime.timedelta(0, ticks // 10**7))
    for attachment in source.listed("__attach_"):
        message.attach(_attachment(attachment))
    return message


def _person(name: str, address: str) -> str:
    """An address within Exchange is a long path that tells a reader nothing."""
    return f"{name} <{address}>".strip() if "@" in address and address != name else name


def _body(source: _Properties) -> Message:
    versions = []
    if text := source.text(_BODY):
        versions.append(_leaf("text/plain", text.encode()))
    if html := source.text(_HTML) or decode(source.binary(_HTML), source.charset(_HTML_CODE_PAGE)):
        versions.append(_leaf("text/html", html.encode()))
    elif packed := source.binary(_RTF):
        versions.append(_leaf("text/rtf", compressed_rtf.decompress(packed)))
    return _holder("multipart/alternative", versions)


def _attachment(source: _Properties) -> Message:
    if inner := source.attached_message():
        return _holder("message/rfc822", [_message(inner)])
    name, kind = line(source.text(*_FILE_NAMES)) or "with no name", source.text(_MIME_TYPE)
    data = source.binary(_CONTENT)
    if kind == "multipart/signed":  # the whole of a signed mail's content
        return mail.parse(data)
    placed = source.text(_CONTENT_ID) and kind.startswith("image/")
    part = _leaf("image/placed" if placed else "application/octet-stream", data)
    part.add_header("Content-Disposition", "inline" if placed else "attachment", filename=name)
    if placed:
        part["Content-ID"] = "<picture>"
    return part


def _holder(kind: str, parts: list[Message]) -> Message:
    holder = Message()
    holder["Content-Type"] = kind
    holder.set_payload(list(parts))
    return holder


def _leaf(kind: str, data: bytes) -> Message:
    part = EmailMessage()
    part.set_content(data, *kind.split("/"))
    return part
