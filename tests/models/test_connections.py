"""Proxies, TLS, compression and keep-alive, against small servers on loopback."""

import gzip
import json
import socket
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
import openai
import pytest
import trio
import trio.testing
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fanout.models import Model, connect, resolve
from fanout.models.wire import head_of
from fanout.records.messages import Failure, Fault, Message, Request

HELLO = Request((Message("user", "Hello"),), 50)
BODY = json.dumps({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}).encode()


def ok(body=BODY, headers=b""):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n%s\r\n%s" % (len(body), headers, body)


async def read_until(stream, end):
    data = b""
    while not data.endswith(end):
        more = await stream.receive_some()
        if not more:
            raise trio.BrokenResourceError
        data += more
    return data


@pytest.fixture
def serve(nursery):
    """Start a server that answers every request with these bytes. It can be a proxy too."""

    async def start(answer, *, tls=None, hang_up=False):
        connections = []

        async def handle(stream):
            requests = []
            connections.append(requests)
            try:
                if tls and await stream.socket.recv(1, socket.MSG_PEEK) == b"C":
                    requests.append(await read_until(stream, b"\r\n\r\n"))
                    await stream.send_all(b"HTTP/1.1 200 OK\r\n\r\n")
                if tls:
                    stream = trio.SSLStream(stream, tls, server_side=True, https_compatible=True)
                while not (hang_up and requests):
                    requests.append(await read_until(stream, b"50}"))
                    await stream.send_all(answer)
            except (trio.BrokenResourceError, OSError):
                pass

        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        await nursery.start(trio.serve_listeners, handle, listeners)
        return f"127.0.0.1:{listeners[0].socket.getsockname()[1]}", connections

    return start


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    signed = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return str(path), context


async def test_tls_trusts_only_the_named_issuer_for_the_named_host(
    serve, ask, certificate, monkeypatch
):
    path, context = certificate
    address, _ = await serve(ok(), tls=context)
    untrusted = await ask(base_url=f"https://{address}", cap=50)
    assert untrusted == Failure(Fault.FATAL, untrusted.message)
    assert "SSL_CERT_FILE" in untrusted.message

    monkeypatch.setenv("SSL_CERT_FILE", path)
    assert (await ask(base_url=f"https://{address}", cap=50)).message.text == "Hi"
    other_name = address.replace("127.0.0.1", "localhost")
    assert (await ask(base_url=f"https://{other_name}", cap=50)).fault is Fault.FATAL


async def test_a_proxy_is_used_unless_no_proxy_names_the_host(serve, ask, provider, monkeypatch):
    address, connections = await serve(ok())
    monkeypatch.setenv("HTTP_PROXY", f"http://{address}")
    assert (await ask(cap=50)).message.text == "Hi"
    assert connections[0][0].startswith(f"POST {provider.url}/chat/completions ".encode())

    monkeypatch.setenv("NO_PROXY", "localhost,127.0.0.1")
    await ask(cap=50)
    assert (len(connections), provider.requests) == (1, 1)


async def test_https_is_tunnelled_and_the_proxy_sees_no_key(
    serve, ask, provider, certificate, monkeypatch
):
    path, context = certificate
    address, connections = await serve(ok(), tls=context)
    monkeypatch.setenv("HTTPS_PROXY", address)
    monkeypatch.setenv("SSL_CERT_FILE", path)
    reply = await ask(base_url=provider.url.replace("http", "https"), api_key="secret", cap=50)
    tunnel, inside = connections[0]
    assert (reply.message.text, tunnel[:7]) == ("Hi", b"CONNECT")
    assert (b"secret" in tunnel, b"secret" in inside) == (False, True)


async def test_replies_are_read_however_they_are_framed(serve, ask):
    chunked = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)
    for answer in [
        ok(gzip.compress(BODY), b"Content-Encoding: gzip\r\n"),
        b"HTTP/1.1 100 Continue\r\n\r\n" + ok(),
        b"HTTP/1.1 200 OK\r\n" + chunked,
        b"HTTP/1.0 200 OK\r\n\r\n" + BODY,
        b"HTTP/1.1 200\nContent-Length: %d\n\n%s" % (len(BODY), BODY),
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n" + chunked,
        b"HTTP/1.1 200 OK\r\n" + chunked[:-2] + b"Content-Encoding: gzip\r\n\r\n",
        ok(BODY, b"X-Folded: a\r\n b\r\nX-Name: caf\xe9\r\n"),
    ]:
        address, connections = await serve(answer, hang_up=True)
        reply = await ask(base_url=f"http://{address}/v1?api-version=1", cap=50)
        assert reply.message.text == "Hi"
        assert connections[0][0].startswith(b"POST /v1/chat/completions?api-version=1 ")


async def test_a_damaged_reply_may_have_been_billed(serve, ask):
    for answer in [
        ok()[:-5],
        b"not HTTP\r\n\r\n",
        ok(BODY, b"Content-Encoding: gzip\r\n"),
        ok(BODY + b" ")[:-1],
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(BODY), BODY),
        ok(BODY, b"X-Long: %s\r\n" % (b"a" * 300_000)),
    ]:
        address, _ = await serve(answer, hang_up=True)
        got = await ask(base_url=f"http://{address}", cap=50)
        assert got == Failure(Fault.TRANSIENT, got.message, maybe_billed=True)


@pytest.mark.parametrize(("hang_up", "opened"), [(False, 1), (True, 3)])
async def test_a_connection_is_kept_until_the_server_hangs_up(serve, open_sender, hang_up, opened):
    address, connections = await serve(ok(), hang_up=hang_up)
    async with open_sender(base_url=f"http://{address}") as sender:
        for _ in range(3):
            assert (await sender.send(HELLO, 30)).message.text == "Hi"
            await trio.testing.wait_all_tasks_blocked()
    assert len(connections) == opened


@pytest.mark.parametrize(
    "answer",
    [ok() + ok(b"{}"), ok() + b"junk", ok(BODY, b"Connection: close\r\n")],
    ids=["a second reply", "junk", "asked to close"],
)
async def test_a_connection_in_doubt_is_not_used_again(serve, open_sender, answer):
    address, connections = await serve(answer)
    async with open_sender(base_url=f"http://{address}") as sender:
        for _ in range(2):
            assert (await sender.send(HELLO, 30)).message.text == "Hi"
    assert len(connections) == 2


def test_a_header_cannot_add_another():
    with pytest.raises(ValueError, match="control character"):
        head_of(httpx.URL("http://127.0.0.1/"), [(b"OpenAI-Project", b"a\r\nX-Other: b")])


async def test_a_users_client_that_cannot_connect_is_not_billed():
    async def call(function):
        return await function()

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        async with openai.AsyncOpenAI(base_url=url, api_key="k") as client:
            model = Model("m", client=client, price="1,2", context_window=8000)
            got = await connect(resolve(model), call).send(HELLO, 30)
    assert got == Failure(Fault.UNREACHABLE, got.message)


@pytest.mark.parametrize(
    ("status", "fault", "maybe_billed"),
    [
        (429, Fault.RATE_LIMITED, False),
        (500, Fault.TRANSIENT, False),
        (400, Fault.TRANSIENT, False),
        (502, Fault.TRANSIENT, True),
    ],
)
async def test_an_error_whose_body_is_cut_is_judged_by_its_status(
    serve, ask, status, fault, maybe_billed
):
    head = b"HTTP/1.1 %d No\r\nRetry-After: 7\r\nContent-Length: 99\r\n\r\n" % status
    address, _ = await serve(head + b'{"error": {', hang_up=True)
    got = await ask(base_url=f"http://{address}", cap=50)
    assert got == Failure(fault, got.message, maybe_billed, retry_after=7)
    assert got.status == status


async def test_a_cut_error_is_void_through_a_users_client_too(serve):
    address, _ = await serve(b"HTTP/1.1 500 No\r\nContent-Length: 99\r\n\r\n{", hang_up=True)
    async with openai.AsyncOpenAI(base_url=f"http://{address}", api_key="k") as client:
        endpoint = resolve(Model("m", client=client, price="1,2", context_window=8000))
        got = await connect(endpoint, lambda function: function()).send(HELLO, 30)
    assert (got.fault, got.maybe_billed, got.status) == (Fault.TRANSIENT, False, 500)
