"""`fanout metrics`"""

from __future__ import annotations

import argparse
import gzip
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fanout.cli.output import say
from fanout.records.errors import InputError
from fanout.records.text import line

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIEnvironment

    from fanout.views.metrics import Metrics

_TEXT = "text/plain; version=0.0.4; charset=utf-8"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    text = "serve them until stopped, on 127.0.0.1 unless a host is given"
    add("--serve", metavar="[HOST:]PORT", type=_address, help=text)
    add("--textfile", metavar="FILE", type=Path, help="replace this file, for the node exporter")
    text = "make this tag a label of the spend; values after the first 100 are shown as (other)"
    parser.add_argument("--label", metavar="TAG", action="append", default=[], help=text)
    text = "a journal; repeat it for several (default: FANOUT_JOURNAL, else in your data folder)"
    parser.add_argument("--journal", metavar="FILE", action="append", help=text)


def main(args: argparse.Namespace) -> int:
    from fanout.journal.totals import read_totals
    from fanout.views.metrics import Metrics

    metrics = Metrics(args.journal, labels=args.label)
    for path in metrics.journals:
        if read_totals(path) is None:  # and a file that is no journal is refused here
            say(line(f"note: there is no journal at {path} yet, so its metrics are empty"))
    if args.serve:
        _serve(metrics, *args.serve)
    elif args.textfile:
        _write(metrics, args.textfile.expanduser())
    else:
        sys.stdout.buffer.write(metrics.text().encode())
    return 0


def _serve(metrics: Metrics, host: str, port: int) -> None:
    from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server

    registry = CollectorRegistry()
    registry.register(metrics)
    general = make_wsgi_app(registry)

    def answer(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        """A plain scrape takes the quick way, and the library sees to any other request."""
        asked = request["REQUEST_METHOD"], request["PATH_INFO"], request["QUERY_STRING"]
        if asked != ("GET", "/metrics", ""):
            return list(general(request, start))
        body, headers = metrics.text().encode(), [("Content-Type", _TEXT)]
        if "gzip" in request.get("HTTP_ACCEPT_ENCODING", ""):
            body = gzip.compress(body, compresslevel=1)
            headers.append(("Content-Encoding", "gzip"))
        start("200 OK", headers)
        return [body]

    try:
        server, thread = start_http_server(port, host.strip("[]"), registry)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host}:{port} ({error}); choose another") from error
    server.set_app(answer)
    with server:
        try:
            say(f"Serving metrics at http://{host}:{server.server_port}/metrics")
            thread.join()
        finally:
            server.shutdown()


def _write(metrics: Metrics, path: Path) -> None:
    from fanout.views.files import replacing

    if path.resolve() in metrics.journals:
        raise InputError(f"{path} is the journal itself; give --textfile a name like fanout.prom")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file; give --textfile a name like fanout.prom")
    with replacing(path) as file:
        file.write(metrics.text())


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not re.fullmatch("[0-9]{1,5}", port) or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port like 9464 or 127.0.0.1:9464")
    return host or "127.0.0.1", int(port)
