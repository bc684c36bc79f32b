"""The parts of an Office file, and the links between them."""

from __future__ import annotations

import posixpath
from functools import cached_property

from fanout.documents.trees import Element
from fanout.documents.zips import Zip, resolve


class Part:
    def __init__(self, archive: Zip, name: str = "") -> None:
        """The part with no name is the file itself, which links to the main one."""
        self.archive, self.name = archive, name

    @cached_property
    def root(self) -> Element:
        return self.archive.xml(self.name)

    def read(self) -> bytes:
        return self.archive.read(self.name)

    def related(self, *kinds: str) -> list[Part]:
        found = (self.target(id) for id, (kind, _) in self._links.items() if kind in kinds)
        return [part for part in found if part]

    def first(self, kind: str) -> Part | None:
        return next(iter(self.related(kind)), None)

    def target(self, id: str | None) -> Part | None:
        name = resolve(self.name, self._links[id][1]) if id in self._links else ""
        return Part(self.archive, name) if name and name in self.archive else None

    def address(self, id: str | None) -> str:
        """Where a link leads, if that is outside the file."""
        kind, address = self._links.get(id or "", ("", ""))
        return address if kind == "hyperlink" else ""

    @cached_property
    def _links(self) -> dict[str, tuple[str, str]]:
        folder, file = posixpath.split(self.name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        return {
            link.get("Id", ""): (link.get("Type", "").rpartition("/")[2], link.get("Target", ""))
            for link in (self.archive.xml(listing) if listing in self.archive else ())
        }


def reference(element: Element | None, attribute: str = "id") -> str:
    """The id of the link that an element follows. A slide has a plain `id` as well."""
    items = element.items() if element is not None else ()
    return next((str(text) for key, text in items if str(key).endswith(f"}}{attribute}")), "")
