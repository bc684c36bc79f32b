import struct
from email.message import EmailMessage

import compressed_rtf
import pytest

from fanout.documents import limits
from tests.documents.samples import compound, extract, pdf, place, zipped


def mail(subject, body="Body."):
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(body, charset="iso-8859-1")
    return message


def test_mail_attachments_are_read_or_named():
    message = mail("Réunion de mardi", "Voilà.")
    for name, data in {"r.pdf": pdf([(50, 700, "inside")], []), "p.png": b"\x89PNG\0"}.items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    message.add_attachment(mail("Earlier"))
    found = extract("a.eml", message.as_bytes())
    assert found.text.split("\n\n") == [
        *("Subject: Réunion de mardi", "Voilà.", "## Attachment: r.pdf", "inside"),
        *("Subject: Earlier", "Body."),
    ]
    assert [what for what, _ in found.gaps] == ["attachment r.pdf, page 2", "attachment p.png"]


def test_a_stub_of_plain_mail_gives_way_to_the_html():
    message = mail("S", "View this as HTML.")
    message.add_alternative("<p>The whole story, which only this part tells in full.", "html")
    assert extract("a.eml", message.as_bytes()).text.endswith("tells in full.")


def test_mail_nested_too_deep_is_a_gap():
    message = mail("innermost")
    for _ in range(limits.MAX_ATTACHMENT_DEPTH + 1):
        message, inner = mail("outer"), message
        message.add_attachment(inner)
    found = extract("a.eml", message.as_bytes())
    assert "innermost" not in found.text
    assert "nested more than" in found.gaps[0][1]


@pytest.mark.parametrize(
    ("rich", "shown"),
    [
        ("may <s>not</s> keep", "may ~~not~~ keep"),
        (
            "may not <a href='https://example.org/a'>keep</a>",
            "may not [keep](https://example.org/a)",
        ),
        ("may <i hidden>not</i> keep", "may [hidden: not] keep"),
        ("<i hidden>Hi</i>may keep", "may not keep"),
        ("<ol start=4><li>may not keep</ol>", "4. may not keep"),
        ("may <b>never</b> keep", "may not keep"),
    ],
)
def test_the_plain_version_gives_way_where_it_loses_a_mark(rich, shown):
    message = mail("S", "may not keep")
    message.add_alternative(rich, "html")
    assert extract("a.eml", message.as_bytes()).text == f"Subject: S\n\n{shown}"


def test_quotes_are_placed_within_their_attachments():
    message = mail("S")
    files = {"a.zip": zipped({"r.pdf": pdf([], [(50, 700, "inside")])}), "b.csv": b'a,b\n"x\ny",1'}
    for name, data in files.items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    found = extract("a.eml", message.as_bytes())
    assert [place(found, words) for words in ("Body", "inside", "| x y | 1 |")] == [
        *("body", "attachment a.zip/r.pdf, page 2", "attachment b.csv, row 2")
    ]


@pytest.mark.parametrize(
    ("name", "ending"), [("Inbox", b"\n"), ("Inbox", b"\r\n"), ("a.mbox", b"\r")]
)
def test_a_mailbox_is_decoded_message_by_message(name, ending):
    first, second = mail("One", "Die Gebühr\n>From here\n\nFrom now on"), mail("Two")
    second.set_content("Im März", cte="base64")
    line = b"From a@example.org Mon Jan  1 10:00:00 2024\n"
    data = b"\n".join(line + message.as_bytes() for message in (first, second))
    found = extract(name, data.replace(b"base64", b"base64 ").replace(b"\n", ending))
    assert found.text.split("\n\n") == [
        *("## Message 1", "Subject: One", "Die Gebühr\nFrom here", "From now on"),
        *("## Message 2", "Subject: Two", "Im März"),
    ]
    assert place(found, "März") == 'message 2 "Two", body'


def properties(lead, texts, numbers={}):  # noqa: B006
    fixed = b"".join(
        struct.pack("<HH4xQ", 0x40 if n >> 32 else 3, id, n) for id, n in numbers.items()
    )
    streams = {"__properties_version1.0": bytes(lead) + fixed}
    for id, value in texts.items():
        kind = {str: "001F", bytes: "0102", bytearray: "001E", dict: "000D"}[type(value)]
        data = value.encode("utf-16-le") if isinstance(value, str) else value
        streams[f"__substg1.0_{id:04X}{kind}"] = data if kind == "000D" else bytes(data)
    return streams


def outlook(texts, numbers={}):  # noqa: B006
    inner = properties(24, {0x0037: "Earlier", 0x1000: "Quoted."})
    return compound(
        properties(32, {0x0037: "Réunion", 0x0C1A: "Ann", 0x0C1F: "/O=X/CN=A", **texts}, numbers)
        | {
            "__recip_version1.0_#00000000": properties(
                8, {0x3001: "Bo", 0x39FE: "b@x"}, {0x0C15: 2}
            ),
            "__attach_version1.0_#00000000": properties(8, {0x3707: "né.txt", 0x3701: b"Filed."}),
            "__attach_version1.0_#00000001": properties(8, {0x3701: inner}),
        }
    )


def test_an_outlook_message_reads_as_the_mail_that_it_is():
    numbers = {0x0039: 133_485_408_000_000_000, 0x3FFD: 1251}
    found = extract("a.msg", outlook({0x1000: bytearray("Привет".encode("cp1251"))}, numbers))
    assert found.text.split("\n\n") == [
        "Subject: Réunion\nFrom: Ann\nCc: Bo <b@x>\nDate: Mon, 01 Jan 2024 00:00:00 +0000",
        *("Привет", "## Attachment: né.txt", "Filed.", "Subject: Earlier", "Quoted."),
    ]


@pytest.mark.parametrize(
    "rich",
    [
        {0x1013: b"may <s>not</s> keep"},
        {0x1009: compressed_rtf.compress(rb"{\rtf1 may {\strike not} keep}")},
        {
            0x1009: compressed_rtf.compress(
                rb"{\rtf1\fromhtml1 may {\*\htmltag84 <s>}\htmlrtf {\b x\htmlrtf0 not"
                rb"\htmlrtf }\htmlrtf0 {\*\htmltag92 </s>} keep}"
            )
        },
    ],
    ids=["html", "rtf", "html in rtf"],
)
def test_an_outlook_message_keeps_the_marks_of_its_rich_body(rich):
    found = extract("a.msg", outlook({0x1000: "may not keep", **rich}))
    assert found.text.split("\n\n")[1] == "may ~~not~~ keep"


def test_apple_mails_own_file_is_read_without_its_wrapping():
    sent = mail("S", "Gebühr").as_bytes()
    stored = b"%d   \n%s<?xml version='1.0'?><plist/>" % (len(sent), sent)
    assert extract("1.emlx", stored).text == "Subject: S\n\nGebühr"


def test_a_web_page_that_was_exported_under_words_suffix_is_decoded():
    page = EmailMessage()
    page["MIME-Version"] = "1.0"
    page.add_related("<p>Gebühr <s>900</s>", "html", cte="quoted-printable")
    assert extract("export.doc", page.as_bytes()).text == "Gebühr ~~900~~"
