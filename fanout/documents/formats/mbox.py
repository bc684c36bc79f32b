"""A mailbox: its messages one after the other, each under its number."""

from __future__ import annotations

import re

from fanout.documents import programs
from fanout.documents.context import ReadContext
from fanout.documents.extracts import Builder, Extracted, Unreadable
from fanout.documents.formats import mail

# Not every program escapes a "From " in a body, so a header must follow.
_SEPARATOR = re.compile(rb"^From [^\r\n]*\r?\n(?=[!-9;-~]+:)", re.M)
_ESCAPED = re.compile(rb"^>(>*From )", re.M)
_SUBJECT = 60


def read(data: bytes, context: ReadContext) -> Extracted:
    before, *messages = _SEPARATOR.split(mail.as_sent(data))
    if not messages and not mail.parse(before).keys():
        raise Unreadable("damaged file (there is no mail in it); export the mailbox again")
    built = Builder()
    for number, raw in enumerate([before, *messages] if before.strip() else messages, 1):
        programs.renew()
        try:
            message = mail.parse(_ESCAPED.sub(rb"\1", raw))
            found = mail.render(message, context)
        except (Unreadable, RecursionError, LookupError, ValueError):
            built.gaps.append((f"message {number}", "damaged; save it from a mail program"))
            continue
        subject = mail.header(message.get("Subject", ""))[:_SUBJECT]
        place = f'message {number} "{subject}"' if subject else f"message {number}"
        built.add(f"## Message {number}", place)
        built.include(found, place)
    return built.extract()
