"""XML, parsed safely and looked up without namespaces, which differ between a format's dialects."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element


def parse(data: bytes) -> Element:
    parser = etree.XMLParser(
        resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(data, parser)
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def child(element: Element | None, path: str) -> Element | None:
    """The first element at a path such as "pPr/pStyle". The empty path is the element itself."""
    for step in path.split("/") if path else ():
        if element is None or not len(element):
            return None
        element = next(element.iterchildren(f"{{*}}{step}"), None)
    return element


def value(element: Element | None, path: str, attribute: str = "val") -> str | None:
    found = child(element, path) if path else element
    for key, text in found.items() if found is not None else ():
        if key == attribute or str(key).endswith(f"}}{attribute}"):
            return str(text)
    return None


def attributes(element: Element | None) -> dict[str, str]:
    items = element.items() if element is not None else ()
    return {str(key).rpartition("}")[2]: str(text) for key, text in items}


def integer(text: str | None, default: int) -> int:
    try:
        return int(text or "")
    except ValueError:
        return default


def outermost(element: Element, names: Container[str], skip: Container[str]) -> Iterator[Element]:
    """The elements with these names, through whatever wraps them but those to `skip`."""
    for each in element:
        kind = name(each)
        if kind in names:
            yield each
        elif kind not in skip:
            yield from outermost(each, names, skip)


def words(element: Element | None) -> str:
    return "" if element is None else "".join(map(str, element.itertext()))
