"""Mail: who wrote to whom about what, the body, and the text of each attachment."""

from __future__ import annotations

import email
import email.errors
import email.policy
from email.header import decode_header
from email.message import Message

from fanout.documents import formats, limits
from fanout.documents.context import Context
from fanout.documents.encodings import decode
from fanout.documents.extracts import Extract, Gap, Unreadable, line, whole
from fanout.documents.formats.html import render

_HEADERS = ("Subject", "From", "To", "Cc", "Date")
_STUB = 200  # a plain part this short, beside a far longer one, only says "view this as HTML"


def read(data: bytes, context: Context) -> Extract:
    mail = _Mail()
    mail.message(_parse(data), 0)
    return whole("\n\n".join(filter(None, mail.blocks)), mail.gaps)


def _parse(data: bytes) -> Message:
    if b"\0" in data[:8] or data.startswith(b"\xef\xbb\xbf"):  # saved again by an editor
        data = decode(data).encode()
    # The old policy, because the new one raises on headers that real programs write.
    return email.message_from_bytes(data.lstrip(), policy=email.policy.compat32)


class _Mail:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.gaps: list[Gap] = []

    def message(self, message: Message, depth: int) -> None:
        if depth > limits.MAX_ATTACHMENT_DEPTH:
            why = f"nested more than {limits.MAX_ATTACHMENT_DEPTH} deep; save it as its own file"
            self.gaps.append(("an attached mail", why))
            return
        headers = [
            (name, _header(value)) for name in _HEADERS for value in message.get_all(name, [])
        ]
        self.blocks.append("\n".join(f"{name}: {value}" for name, value in headers if value))
        self._part(message, depth)

    def _part(self, part: Message, depth: int) -> None:
        kind = part.get_content_type()
        if kind == "multipart/encrypted" or kind.endswith("pkcs7-mime"):
            self.gaps.append(("the body", "encrypted or sealed; save it from a mail program"))
        elif kind == "multipart/alternative" and part.is_multipart():
            self._best(_children(part), depth)
        elif part.is_multipart():
            for child in _children(part):
                if kind.startswith("message/"):
                    self.message(child, depth + 1)
                else:
                    self._part(child, depth)
        elif not _decoration(part):
            self._leaf(part, depth)

    def _best(self, alternatives: list[Message], depth: int) -> None:
        """The plainest text that says something, and the attachments of the richest version."""
        versions = [_Mail() for _ in alternatives]
        for version, alternative in zip(versions, alternatives, strict=True):
            version._part(alternative, depth)
        if not versions:
            return
        first, fullest = versions[0], max(versions, key=_Mail._length)
        stub = first._length() < min(_STUB, fullest._length() / 2)
        self.blocks += (
            fullest.blocks if stub else first.blocks + fullest.blocks[len(first.blocks) :]
        )
        self.gaps += dict.fromkeys(gap for version in versions for gap in version.gaps)

    def _length(self) -> int:
        return sum(map(len, self.blocks))

    def _leaf(self, part: Message, depth: int) -> None:
        data = part.get_payload(decode=True)
        assert isinstance(data, bytes)
        name = _header(part.get_filename() or "")
        body = not name and part.get_content_maintype() in ("text", "multipart")
        what = "the body" if body else f"attachment {name or part.get_content_type()}"
        try:
            if body:
                text = decode(data, part.get_content_charset())
                html = part.get_content_subtype() == "html"
                self.blocks.append(render(text) if html else text.strip())
            elif (format := formats.identify(data, Context(name))) == "mail":
                self.message(_parse(data), depth + 1)
            else:
                (extract,) = formats.extract(data, format, Context(name))
                self.blocks.append(f"## Attachment: {name}\n\n{extract.text.strip()}")
                self.gaps += [(f"{what}, {where}", why) for where, why in extract.gaps]
        except Unreadable as error:
            self.gaps.append((what, str(error)))


def _children(part: Message) -> list[Message]:
    return [child for child in part.get_payload() if isinstance(child, Message)]


def _decoration(part: Message) -> bool:
    """A signature, a style sheet, or a picture placed in the body, such as a logo."""
    kind = part.get_content_type()
    placed = "Content-ID" in part or "Content-Location" in part
    if placed and part.get_content_disposition() != "attachment":
        return kind.startswith(("image/", "font/", "text/css"))
    return kind.endswith("-signature")


def _header(value: object) -> str:
    try:
        pieces = decode_header(value)  # type: ignore[arg-type]
        return line("".join(p if isinstance(p, str) else decode(p, label) for p, label in pieces))
    except (email.errors.HeaderParseError, Unreadable):
        return line(str(value))
