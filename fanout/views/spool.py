"""A report's long lists, kept in a temporary file and loaded as they are read.

They are not read back from the journal, because a report must stay as it was made, after its run
is resumed or deleted and after the journal is gone.
"""

from __future__ import annotations

import marshal
import operator
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, starmap
from typing import Any, TypeVar, overload

from fanout.records.errors import FanoutError

T = TypeVar("T")

# What an item is made from: text, numbers and None, which are quick to store.
Cells = tuple[Any, ...]

IN_MEMORY = 4 * 2**20  # bytes, as stored
_PAGE = 64  # items, which are written and loaded together


def spooled(make: Callable[..., T], items: Iterable[Cells]) -> Sequence[T]:
    """What `make` makes of each item's cells: a plain list, unless that would be large."""
    rest = iter(items)
    kept: list[Cells] = []
    size = 0
    for page in _pages(rest):
        kept += page
        size += len(marshal.dumps(page))
        if size > IN_MEMORY:
            return Spool(make, chain(kept, rest))
    return list(starmap(make, kept))


def _pages(items: Iterator[Cells]) -> Iterator[list[Cells]]:
    return iter(lambda: list(islice(items, _PAGE)), [])


class Spool(Sequence[T]):
    """It compares, adds, copies and pickles as a list would. Its file has no name."""

    def __init__(self, make: Callable[..., T], items: Iterable[Cells]) -> None:
        self._make = make
        self._ends, self._length = array("q", [0]), 0
        self._lock = threading.Lock()
        self._last: tuple[int, list[T]] = (-1, [])
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this does)
            weakref.finalize(self, self._file.close)
            for page in _pages(iter(items)):
                self._ends.append(self._ends[-1] + self._file.write(marshal.dumps(page)))
                self._length += len(page)
            self._file.flush()
        except OSError as error:
            raise FanoutError(
                f"the report does not fit the temporary folder ({error.strerror}); the run is in "
                "the journal, so set TMPDIR to a larger one and ask for its report again"
            ) from None

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        chosen = range(self._length)[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        number, place = divmod(chosen, _PAGE)
        return self._page(number)[place]

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(map(self._page, range(len(self._ends) - 1)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | Spool):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: Iterable[T]) -> list[T]:
        return [*self, *other]

    def __radd__(self, other: Iterable[T]) -> list[T]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    def __repr__(self) -> str:
        return f"<{self._length:,} items, loaded as they are read>"

    def _page(self, number: int) -> list[T]:
        with self._lock:
            if self._last[0] != number:
                start, end = self._ends[number : number + 2]
                self._file.seek(start)
                page = marshal.loads(self._file.read(end - start))
                self._last = number, list(starmap(self._make, page))
            return self._last[1]
