"""E-books: the pages of the spine in order, each under its name in the table of contents."""

from __future__ import annotations

import re
from functools import partial

from fanout.documents.context import ReadContext
from fanout.documents.extracts import Builder, Extracted, Unreadable, line
from fanout.documents.formats import html
from fanout.documents.trees import Element, child, value, words
from fanout.documents.zips import Zip, resolve

_LOCKS = "META-INF/encryption.xml"
# XHTML may close any element at once, which HTML would take for an opening.
_CLOSED_AT_ONCE = re.compile(r"<(?!br\b|hr\b|img\b|link\b|meta\b)([\w:]+)(\s[^<>]*?)?/>")


def read(data: bytes, context: ReadContext) -> Extracted:
    archive = Zip(data)
    main = value(archive.xml("META-INF/container.xml"), "rootfiles/rootfile", "full-path") or ""
    book = archive.xml(main)
    items = {item.get("id"): item for item in book.iterfind("{*}manifest/{*}item")}
    paths = {id: resolve(main, item.get("href", "")) for id, item in items.items()}
    spine = [paths.get(each.get("idref"), "") for each in book.iterfind("{*}spine/{*}itemref")]
    _check_unlocked(archive, spine)
    titles = _titles(archive, [paths[id] for id, item in items.items() if _is_contents(item)])
    built, place = Builder(), ""
    about = (words(e) for tag in ("title", "creator") for e in book.iterfind(f"*/{{*}}{tag}"))
    built.add("\n".join(map(line, about)), "title")
    for number, path in enumerate(spine, 1):
        # A long chapter is stored as several files, and only the first is listed.
        listed = f'chapter "{titles[path]}"' if path in titles else place
        place = listed if titles else f"chapter {number}"
        try:
            markup = _CLOSED_AT_ONCE.sub(r"<\1\2></\1>", html.decoded(archive.read(path)))
        except (KeyError, Unreadable):
            built.gaps.append((place or path, "damaged or missing; get the book again"))
            continue
        load = partial(_beside, archive, path)
        page = html.render(markup, context, load=load, counted=False, whole_page=False)
        built.include(page, place or "front matter")
    return built.extract()


def _check_unlocked(archive: Zip, spine: list[str]) -> None:
    """Fonts are scrambled in ordinary books too."""
    listed = archive.xml(_LOCKS).iter("{*}CipherReference") if _LOCKS in archive else ()
    if {resolve("", each.get("URI", "")) for each in listed} & set(spine):
        raise Unreadable("locked by copy protection (DRM); give a copy without it")


def _is_contents(item: Element) -> bool:
    return "nav" in item.get("properties", "").split() or "ncx" in item.get("media-type", "")


def _titles(archive: Zip, contents: list[str]) -> dict[str, str]:
    titles: dict[str, str] = {}
    for path in contents:
        try:
            root = archive.xml(path)
        except (KeyError, SyntaxError):  # then chapters are counted instead
            continue
        links = [
            (a.get("href", ""), a)
            for nav in root.findall(".//{*}nav")[:1]
            for a in nav.iter("{*}a")
        ]
        points = [
            (value(p, "content", "src") or "", child(p, "navLabel"))
            for p in root.iter("{*}navPoint")
        ]
        for address, title in (*links, *points):
            titles.setdefault(resolve(path, address), line(words(title))[:80])
    return titles


def _beside(archive: Zip, page: str, address: str) -> bytes:
    member = resolve(page, address)
    return archive.read(member) if member in archive else b""
