"""A server's URL, with what may be secret in it kept apart from what may be shown."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from fanout.records.errors import InputError

_PUBLIC_PARAMETERS = {"api-version"}
_DATED = re.compile(r"\d{4}-\d\d-\d\d")
_AZURE_ROOT = re.compile(r"(?P<base>.+/openai)(?:/v1|/deployments/(?P<deployment>[^/]+))?")


@dataclass(frozen=True, slots=True)
class Address:
    root: str
    query: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    login: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str, usual_path: str = "") -> Address:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or " " in url.strip() or not url.strip().isprintable():
            # The URL is not repeated: one that cannot be parsed cannot be cleaned of a password.
            raise InputError("the base URL is not valid; write it like http://127.0.0.1:8080/v1")
        path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
        if usual_path.startswith(f"{path}/"):
            path = usual_path
        login, _, host = parts.netloc.rpartition("@")
        query = tuple(parse_qsl(parts.query, keep_blank_values=True))
        return cls(f"{parts.scheme}://{host}{path}", query, unquote(login) or None)

    @property
    def dated_version(self) -> str | None:
        version = dict(self.query).get("api-version", "")
        return version if _DATED.match(version) else None

    @property
    def deployment(self) -> str | None:
        parts = _AZURE_ROOT.fullmatch(self.root)
        return parts["deployment"] if parts else None

    def azure_url(self, path: str, model: str) -> str:
        """The route of Azure's SDK: in the dated API, only chat completions name a deployment."""
        parts = _AZURE_ROOT.fullmatch(self.root)
        if parts is None or not (parts["deployment"] or self.dated_version):
            return self.root + path
        if path == "/chat/completions":
            deployment = parts["deployment"] or quote(model, safe="")
            return f"{parts['base']}/deployments/{deployment}{path}"
        return parts["base"] + ("" if self.dated_version else "/v1") + path

    @property
    def public(self) -> str:
        query = urlencode([pair for pair in self.query if pair[0] in _PUBLIC_PARAMETERS])
        return f"{self.root}?{query}" if query else self.root

    @property
    def secrets(self) -> tuple[str, ...]:
        values = [value for name, value in self.query if name not in _PUBLIC_PARAMETERS]
        return (*values, *(self.login or "").split(":", 1))

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.root).hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"
