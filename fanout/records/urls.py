"""URLs that turn up where something else was meant, and may hold a password."""

from __future__ import annotations

import os
import re

# A `Path` keeps only one of the slashes. A scheme of one letter would be a Windows drive.
_URL = re.compile(r"[A-Za-z][\w+.:-]{1,40}:/")
_LOGIN = re.compile(r"(?<=\w:/)(/?)[^\s/:]{0,200}:\S{0,2000}@|(?<=\w://)[^\s/]{1,2000}@")
_PARAMETER = re.compile(r"([?&;](?!api-version=)[\w.-]+=)[^\s&;'\"]+")
_WITH_QUERY = re.compile(r"\w:/\S+")


def is_url(path: object) -> bool:
    """Whether this is a URL and not a file's name. A file that exists is a file."""
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    return isinstance(name, str) and bool(_URL.match(name)) and not os.path.lexists(name)


def without_secrets(text: str) -> str:
    """The text with the logins and parameters of its URLs hidden."""
    text = _LOGIN.sub(r"\1[hidden]@", text)
    return _WITH_QUERY.sub(lambda url: _PARAMETER.sub(r"\1[hidden]", url[0]), text)
