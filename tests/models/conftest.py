import json
import os
from contextlib import aclosing

import pytest

from fanout.models import Model, connect, resolve
from fanout.records.messages import Message, Request
from fanout.testing import Provider


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch):
    for name in os.environ.keys() - {"FANOUT_JOURNAL"}:
        ours = name.startswith(("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "FANOUT_", "SSL_CERT_"))
        if ours or name.upper().endswith(("_API_KEY", "_PROXY")):
            monkeypatch.delenv(name)


@pytest.fixture(params=["httpx", "openai"])
def sender(request):
    return request.param


@pytest.fixture
def provider():
    with Provider() as serving:
        yield serving


@pytest.fixture
def open_sender(provider, sender):
    """A sender of each kind in turn, to the test provider unless told otherwise."""

    def opened(name="test", **settings):
        usual = {"base_url": provider.url, "price": "1,2", "context_window": 8000, "sender": sender}
        return aclosing(connect(resolve(Model(name, **usual | settings)), None))

    return opened


@pytest.fixture
def ask(open_sender):
    """Send one request: some text, or a whole history."""

    async def send(*history, tools=(), cap=100, timeout=30, schema=None, shared=0, **settings):
        messages = [Message("user", m) if isinstance(m, str) else m for m in history or ["Hello"]]
        async with open_sender(**settings) as opened:
            return await opened.send(Request(tuple(messages), cap, tools, schema, shared), timeout)

    return send


@pytest.fixture
def recorded(shared_data):
    """The exchanges of one conversation that was recorded from a real provider."""

    def exchanges(provider, tag):
        lines = (shared_data / "responses/exchanges.jsonl").read_text(encoding="utf-8").splitlines()
        rows = map(json.loads, lines)
        return next(r["exchanges"] for r in rows if (r["provider"], r["tag"]) == (provider, tag))

    return exchanges
