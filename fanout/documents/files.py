"""Finding the files under the paths that a user gives, and naming each one."""

from __future__ import annotations

import os
import stat
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fanout.documents import limits
from fanout.documents.extracts import Unreadable
from fanout.records.errors import InputError
from fanout.records.spelling import option

_HIDDEN_PREFIXES = (".", "~$")
_SYSTEM_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx", "$recycle.bin", "icon\r"})


@dataclass(frozen=True, slots=True)
class File:
    """A file on disk, or content under a name whose extension gives their format.

    Paths are kept as text, since a `Path` takes several times the memory.
    """

    name: str
    path: str | None = None
    data: bytes | str | None = None

    def load(self) -> bytes:
        """The file's bytes, or `Unreadable`. Never waits on a pipe or a device."""
        if self.path is None or self.data is not None:
            data = self.data or b""
            check_size(len(data))
            return data.encode("utf-8", "replace") if isinstance(data, str) else data
        path = Path(self.path)
        try:
            status = path.stat()
            if stat.S_ISDIR(status.st_mode):
                os.scandir(path).close()
                raise Unreadable(
                    f"a folder nested more than {limits.MAX_FOLDER_DEPTH} deep; give its own path"
                )
            if not stat.S_ISREG(status.st_mode):
                raise Unreadable("a pipe, socket or device; send its text to standard input")
            check_size(status.st_size)
            return path.read_bytes()
        except PermissionError:
            raise Unreadable("permission denied; make it readable, or exclude it") from None
        except OSError as error:
            if os.path.islink(path):  # noqa: PTH114 (Path.is_symlink can raise)
                raise Unreadable("a broken link; mend it or remove it") from None
            raise Unreadable(f"could not be opened ({error.strerror}); check the file") from None


def check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise Unreadable(f"larger than {limits.MAX_FILE_BYTES // limits.MB} MB; split the file")


@dataclass(frozen=True, slots=True)
class Listing:
    files: list[File]
    skipped: int = 0
    """Hidden and lock files. A hidden folder counts as one."""
    filtered: int = 0
    """Left out by a pattern. An excluded folder counts as one."""


def find(
    paths: Sequence[str | Path], *, include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Listing:
    """List the files at and under `paths`, sorted by name.

    Patterns are those of .gitignore, in any case, relative to the folder given. What cannot be
    read is listed too, so that reading it names the cause.
    """
    walk = _Walk(_matcher(include, empty=True), _matcher(exclude, empty=False))
    for root in sorted(map(_root, paths)):
        walk.add(root)
    if not walk.found:
        raise InputError(_nothing_found(paths, walk))
    named = zip(_names(walk.found), walk.found, strict=True)
    files = sorted((File(name, path) for name, (path, _) in named), key=lambda file: file.name)
    return Listing(files, walk.skipped, walk.filtered)


def _root(given: str | Path) -> Path:
    expanded = given if os.path.lexists(given) else os.path.expanduser(given)  # noqa: PTH111
    if not os.path.lexists(expanded):
        raise InputError(f"no such file or folder: {str(given)!r}; check the path")
    path = Path(expanded).absolute()
    # A link keeps the name that it was given by.
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def _matcher(patterns: Sequence[str], *, empty: bool) -> Callable[[str], bool]:
    if not patterns:
        return lambda _: empty
    from pathspec import GitIgnoreSpec

    listed = [patterns] if isinstance(patterns, str) else patterns
    try:
        spec = GitIgnoreSpec.from_lines(p.lower().removeprefix("./") for p in listed)
    except ValueError as error:
        raise InputError(f"{error}; write patterns as in .gitignore, such as '*.pdf'") from None
    return lambda name: spec.match_file(name.lower())


class _Walk:
    def __init__(self, included: Callable[[str], bool], excluded: Callable[[str], bool]) -> None:
        self.found: list[tuple[str, int]] = []  # with the number of its parts that name it
        self.skipped = self.filtered = 0
        self._included, self._excluded = included, excluded
        self._folders: set[str] = set()
        self._files: set[str] = set()

    def add(self, root: Path) -> None:
        if not os.path.isdir(root):  # noqa: PTH112 (Path.is_dir can raise)
            self._file(str(root), str(root), root.name)
            return
        # Links wait until last, so that a folder is named by its real place where it has one.
        folders, links = deque([(str(root), "")]), deque[tuple[str, str]]()
        while folders or links:
            folder, prefix = (folders or links).popleft()
            real = os.path.realpath(folder)
            if real in self._folders or (prefix and root.resolve().is_relative_to(real)):
                continue
            self._folders.add(real)
            entries = _entries(folder) if prefix.count("/") <= limits.MAX_FOLDER_DEPTH else None
            if entries is None:
                self._keep(folder, real, max(1, prefix.count("/")))
            for entry in entries or ():
                name = prefix + entry.name
                if is_hidden(entry.name):
                    self.skipped += 1
                elif not _is_folder(entry):
                    self._file(entry.path, real + os.sep + entry.name, name)
                elif self._excluded(name + "/"):
                    self.filtered += 1
                else:
                    queue = links if entry.is_symlink() else folders
                    queue.append((entry.path, name + "/"))

    def _file(self, path: str, place: str, name: str) -> None:
        if self._included(name) and not self._excluded(name):
            self._keep(path, place, name.count("/") + 1)
        else:
            self.filtered += 1

    def _keep(self, path: str, place: str, parts: int) -> None:
        if place in self._files:
            return
        if len(self.found) >= limits.MAX_TASKS:
            raise InputError(
                f"more than {limits.MAX_TASKS:,} files; "
                f"give a smaller folder, or use {option('include')}"
            )
        self._files.add(place)
        self.found.append((path, parts))


def _entries(folder: str) -> list[os.DirEntry[str]] | None:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_PREFIXES) or name.lower() in _SYSTEM_NAMES


def _names(found: Sequence[tuple[str, int]]) -> list[str]:
    """The shortest tail of each path, from the folder given on, that no other file has."""
    lengths = [parts for _, parts in found]
    names = [_tail(path, parts) for path, parts in found]
    while True:
        counts = Counter(names)
        clashing = [i for i, name in enumerate(names) if counts[name] > 1]
        if not clashing:
            return names
        for i in clashing:
            path = found[i][0]
            lengths[i] += 1
            # Whole paths clash only where one spells out the other's undecodable bytes.
            whole = lengths[i] > path.count(os.sep) + 1
            names[i] = _tail(path, lengths[i]) + (f" ({i})" if whole else "")


def _tail(path: str, parts: int) -> str:
    tail = "/".join(path.split(os.sep)[-parts:])  # noqa: PTH206 (a Path is too slow)
    return os.fsencode(tail).decode("utf-8", "backslashreplace")


def _nothing_found(paths: Sequence[str | Path], walk: _Walk) -> str:
    where = ", ".join(repr(str(path)) for path in paths[:3]) or "the paths given"
    if walk.filtered:
        patterns = f"{option('include')} and {option('exclude')}"
        return f"the patterns leave no file in {where}; check {patterns}"
    if walk.skipped:
        return f"only hidden or lock files in {where}; give such a file by its own path"
    return f"no files in {where}; give a folder that holds documents"
