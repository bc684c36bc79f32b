"""Mail: who wrote to whom about what, the body, and the text of each attachment."""

from __future__ import annotations

import email
import email.errors
import email.policy
import re
from collections.abc import Iterator
from dataclasses import replace
from email.header import decode_header
from email.message import Message

from fanout.documents import formats
from fanout.documents.context import ReadContext
from fanout.documents.encodings import decode
from fanout.documents.extracts import Builder, Empty, Extracted, Unreadable, line, whole
from fanout.documents.formats import delimited, html
from fanout.documents.formats.picture import Pictures
from fanout.documents.markup.blocks import Flow

_HEADERS = ("Subject", "From", "To", "Cc", "Bcc", "Date")
_ENCODING = "Content-Transfer-Encoding"
_STUB = 200  # a plain part this short, beside a far longer one, only says "view this as HTML"
# What a plain version cannot say: struck and raised text, symbols, a list's numbers, and columns.
_MARKED = re.compile(r"~~|[⁰¹²³⁴-⁹₀-₉☐☒µ]|[\^_]\(|^[ >]*\d+\.\s|^\| .* \| .*\n\| ", re.M)
_HIDDEN = re.compile(r"\[hidden: ([^\]]*\w[^\]]*)\]")
_COUNTED = re.compile(rb"(\d{1,9}) *\n")  # Apple Mail's files give the length, and add to the end
_ADDRESS = re.compile(r"\]\((https?://[^)]*)\)")


def read(data: bytes, context: ReadContext) -> Extracted:
    if counted := _COUNTED.match(data):
        data = data[counted.end() : counted.end() + int(counted[1])]
    return render(parse(data), context)


def parse(data: bytes) -> Message:
    # The old policy, because the new one raises on headers that real programs write.
    return email.message_from_bytes(as_sent(data).lstrip(), policy=email.policy.compat32)


def as_sent(data: bytes) -> bytes:
    """Undo what an editor does when it saves mail again: a byte-order mark, UTF-16, bare CRs."""
    if b"\0" in data[:8] or data.startswith(b"\xef\xbb\xbf"):
        return decode(data).encode()
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def render(message: Message, context: ReadContext) -> Extracted:
    built = Builder()
    headers = ((name, header(value)) for name in _HEADERS for value in message.get_all(name, []))
    built.add("\n".join(f"{name}: {value}" for name, value in headers if value), "header")
    mail = _Mail(built, replace(context, per_record=False))
    mail.part(message)
    built.gaps += mail.pictures.gaps
    return built.extract()


def header(value: object) -> str:
    try:
        pieces = decode_header(value)  # type: ignore[arg-type]
        return line("".join(_piece(piece, label) for piece, label in pieces))
    except (email.errors.HeaderParseError, Unreadable):
        return line(str(value))


def _piece(piece: str | bytes, label: str | None) -> str:
    return piece if isinstance(piece, str) else decode(piece, label)


class _Mail:
    def __init__(self, built: Builder, context: ReadContext) -> None:
        self._built, self._context = built, context
        self.pictures = Pictures(context)
        self._attached = 0

    def part(self, part: Message) -> None:
        kind = part.get_content_type()
        if kind == "multipart/encrypted" or kind.endswith("pkcs7-mime"):
            self._built.gaps.append(
                ("the body", "encrypted or sealed; save it from a mail program")
            )
        elif kind == "multipart/alternative" and part.is_multipart():
            self._alternatives(part)
        elif part.is_multipart():
            for child in _children(part):
                self._message(child) if kind.startswith("message/") else self.part(child)
        elif _is_placed(part):
            if kind.startswith("image/"):
                self.pictures.show(lambda: _content(part))
                Flow(self._built, "body").add(self.pictures.take())
        elif _is_body(part):
            self._built.include(self._body(part), "body")
        elif not kind.endswith("-signature"):
            self._attachment(part)

    def _alternatives(self, part: Message) -> None:
        """One version of the text, and whatever else any version carries."""
        versions, others = [], []
        for version in _children(part):
            built = Builder()
            for leaf in _leaves(version):
                if _is_body(leaf) and not _is_placed(leaf):
                    built.include(self._body(leaf), "")
                else:
                    others.append(leaf)
            versions.append(built.extract())
        if versions:
            self._built.include(_best(versions), "body")
        for other in others:
            self.part(other)

    def _body(self, part: Message) -> Extracted:
        data, kind = _content(part), part.get_content_subtype()
        try:
            if kind == "rtf":
                return formats.extract(data, "rtf", self._context)[0]
            text = decode(data, part.get_content_charset())
        except Empty:
            return whole("")
        except Unreadable as error:
            self._built.gaps.append(("the body", str(error)))
            return whole("")
        if kind == "html":
            return html.render(text, self._context, counted=False)
        if str(part.get_param("delsp")).lower() == "yes":  # its lines break within words
            text = re.sub(r"(?<!^--) \n", "", text, flags=re.M)
        return whole(text.strip())

    def _message(self, message: Message) -> None:
        self._attached += 1
        what = f"attached mail {self._attached}"
        try:
            self._built.include(render(message, self._context.inside(what)), what)
        except Unreadable as error:
            self._built.gaps.append((what, str(error)))

    def _attachment(self, part: Message) -> None:
        name = header(part.get_filename() or "")
        what = f"attachment {name or part.get_content_type()}"
        try:
            found = formats.nested(name, _content(part), self._context)
        except Unreadable as error:
            self._built.gaps.append((what, str(error)))
            return
        for each in found:
            if not each.problem:
                self._built.add(f"## Attachment: {name}{each.suffix}", what + each.suffix)
            self._built.include(delimited.piped(each), what + each.suffix)


def _best(versions: list[Extracted]) -> Extracted:
    """The plainest version, unless it is a stub or loses what another one marks."""
    plain = versions[0]
    fullest = max(versions, key=lambda version: len(version.text))
    if len(plain.text) < min(_STUB, len(fullest.text) / 2):
        return fullest
    for rich in versions[1:]:
        links = _ADDRESS.findall(rich.text)
        lost = len(_MARKED.findall(rich.text)) > len(_MARKED.findall(plain.text))
        bared = any(words in line(plain.text) for words in _HIDDEN.findall(rich.text))
        if lost or bared or (links and not any(link in plain.text for link in links)):
            return rich
    return plain


def _children(part: Message) -> list[Message]:
    return [child for child in part.get_payload() if isinstance(child, Message)]


def _leaves(part: Message) -> Iterator[Message]:
    if part.is_multipart() and part.get_content_subtype() in ("mixed", "related"):
        for child in _children(part):
            yield from _leaves(child)
    else:
        yield part


def _content(part: Message) -> bytes:
    if encoding := part.get(_ENCODING):  # the library knows none that has a space beside it
        part.replace_header(_ENCODING, str(encoding).strip())
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _is_body(part: Message) -> bool:
    textual = part.get_content_maintype() in ("text", "multipart") and not part.is_multipart()
    return textual and not part.get_filename() and part.get_content_subtype() != "calendar"


def _is_placed(part: Message) -> bool:
    """A style sheet, or a picture placed in the body, such as a logo."""
    placed = "Content-ID" in part or "Content-Location" in part
    shown = placed and part.get_content_disposition() != "attachment"
    return shown and part.get_content_type().startswith(("image/", "font/", "text/css"))
