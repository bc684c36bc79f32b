"""The way to a server, worked out once for all connections: proxy, trust and credentials."""

from __future__ import annotations

import base64
import os
import ssl
import urllib.request
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import httpx

from fanout.models.endpoint import Endpoint
from fanout.models.wire import KEEP_ALIVE, Transport

_ANTHROPIC_VERSION = "2023-06-01"


@dataclass(frozen=True, slots=True)
class Route:
    proxy: str | None = field(repr=False)
    tls: ssl.SSLContext
    credentials: dict[str, str] = field(repr=False)

    @classmethod
    def to(cls, endpoint: Endpoint) -> Route:
        root = endpoint.address.root
        return cls(_proxy(root), _tls(root), _credentials(endpoint))

    def transport(self, library: ModuleType) -> Any:
        """A transport of one connection, for httpx or for the SDK's httpx2."""
        if self.proxy is None:
            return Transport(library, self.tls)
        limits = library.Limits(max_keepalive_connections=1, keepalive_expiry=KEEP_ALIVE)
        return library.AsyncHTTPTransport(verify=self.tls, proxy=self.proxy, limits=limits)


def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or any(map(urllib.request.proxy_bypass, (parts.netloc, parts.hostname or ""))):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _tls(url: str) -> ssl.SSLContext:
    if url.startswith("http://"):
        # Never used, and loading certificates takes as long as a hundred calls.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = httpx.create_ssl_context()
    if not (os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")):
        context.load_default_certs()
    return context


def _credentials(endpoint: Endpoint) -> dict[str, str]:
    headers = {}
    if endpoint.key:
        headers["Authorization"] = f"Bearer {endpoint.key}"
        if endpoint.dialect.key_header:
            headers[endpoint.dialect.key_header] = endpoint.key
    if endpoint.api == "messages":
        headers["anthropic-version"] = _ANTHROPIC_VERSION
        if endpoint.key:
            # Anthropic takes a bearer for an OAuth token. Its imitators take one or the other.
            if endpoint.dialect.messages:
                del headers["Authorization"]
            headers["x-api-key"] = endpoint.key
    for header, variable in endpoint.dialect.scope:
        if value := os.environ.get(variable, "").strip():
            headers[header] = value
    if login := endpoint.address.login:
        pair = login if ":" in login else f"{login}:"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    return headers
