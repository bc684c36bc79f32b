"""Tools from an MCP server, through the official client.

The client lives on a thread of its own, so one connection serves any loop, or none.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import json
import math
import os
import tempfile
import threading
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

from fanout.host import result_of, ungrouped
from fanout.records.errors import InputError, describe
from fanout.records.settings import Effect
from fanout.records.text import counted, printable, storable
from fanout.tools.definitions import Tool, snake_case
from fanout.tools.observations import ToolError, ToolResult
from fanout.tools.schemas import as_parameters, binder
from merge import Coverage, Gap

if TYPE_CHECKING:
    from mcp import Client, types


class McpServer:
    """An MCP server, to list among a run's `tools`: a command as a list of words, or a URL.

    A run starts it and ends it. `with server:` keeps it up between runs, and gives its tools.

    Each tool is irreversible, whatever the server says of it, unless `effects` names it. `only`
    picks tools, and `prefix` goes before their names. A command gets `env` and little of your own
    environment; a URL gets `token` as a bearer token. `timeout` and `limit` are as in `@tool`.
    """

    def __init__(
        self,
        server: Sequence[str | os.PathLike[str]] | str,
        *,
        effects: Mapping[str, Effect] | None = None,
        only: Sequence[str] | None = None,
        prefix: str = "",
        env: Mapping[str, str] | None = None,
        token: str | None = None,
        timeout: float = 60,
        limit: int = 8000,
    ) -> None:
        if not server or (isinstance(server, str) and not server.startswith(("http:", "https:"))):
            raise InputError('give an MCP server as a URL, or as a list like ["python", "x.py"]')
        if importlib.util.find_spec("mcp") is None:
            raise InputError("MCP needs its client; install the extra, fanout-llm[mcp]")
        self._server = server if isinstance(server, str) else [os.fspath(word) for word in server]
        self._effects = {snake_case(name): effect for name, effect in (effects or {}).items()}
        names = [only] if isinstance(only, str) else only
        self._only = None if names is None else {snake_case(name) for name in names}
        self._prefix = prefix
        self._env = dict(env or {})
        self._token = token
        self._timeout = timeout
        self._limit = limit
        self._lock = threading.Lock()
        self._users = 0
        self._open = contextlib.ExitStack()
        self._connection: tuple[BlockingPortal, Client] | None = None
        self._tools: list[Tool] = []

    def __enter__(self) -> list[Tool]:
        with self._lock:
            if not self._users:
                with contextlib.ExitStack() as opened:
                    self._tools = self._tools_from(self._start(opened))
                    self._open = opened.pop_all()
            self._users += 1
            return list(self._tools)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                # A broken connection is raised again on closing; its calls have already said so.
                with contextlib.suppress(Exception):
                    self._open.close()

    def _start(self, opened: contextlib.ExitStack) -> list[types.Tool]:
        log = opened.enter_context(tempfile.TemporaryFile("a+", errors="replace"))  # noqa: SIM115
        portal = opened.enter_context(start_blocking_portal())
        try:
            with ungrouped():
                connecting = portal.wrap_async_context_manager(self._connect(log))
                client, listed = connecting.__enter__()
        except Exception as error:
            log.seek(0)
            last_words = self._redacted(log.read().strip().rpartition("\n")[2])[:300]
            cause = printable(last_words or self._redacted(describe(error)))
            raise InputError(
                f"the MCP server did not start ({cause}); check its command or URL"
            ) from None
        opened.callback(connecting.__exit__, None, None, None)
        opened.callback(setattr, self, "_connection", None)
        self._connection = portal, client
        return listed

    @contextlib.asynccontextmanager
    async def _connect(self, log: IO[str]) -> AsyncIterator[tuple[Client, list[types.Tool]]]:
        with anyio.fail_after(None) as scope:
            client = self._client(log)
            scope.deadline = anyio.current_time() + self._timeout
            async with client:
                listed = await _list_tools(client)
                scope.deadline = math.inf
                yield client, listed

    def _client(self, log: Any) -> Client:
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.oauth import BearerAuth

        if isinstance(self._server, str):
            auth = None if self._token is None else BearerAuth(self._token)
            return Client(self._server, auth=auth, keep_open_on_network_error=True)
        command, *args = self._server
        parameters = StdioServerParameters(command=command, args=args, env=self._env)
        return Client(stdio_client(parameters, log))

    def _tools_from(self, listed: Sequence[types.Tool]) -> list[Tool]:
        names = [snake_case(each.name) for each in listed]
        if unknown := {*self._effects, *(self._only or ())} - set(names):
            raise InputError(
                f"the MCP server has no tool {min(unknown)}; choose from {', '.join(names)}"
            )
        return [
            Tool(
                name=snake_case(f"{self._prefix} {name}"),
                description=storable((each.description or "").strip() or name),
                parameters=as_parameters(each.input_schema),
                effect=self._effects.get(name, "irreversible"),
                function=functools.partial(self._call, each.name),
                bind=binder(each.input_schema),
                timeout=self._timeout,
                limit=self._limit,
            )
            for name, each in zip(names, listed, strict=True)
            if self._only is None or name in self._only
        ]

    async def _call(self, name: str, /, **arguments: Any) -> Any:
        if self._connection is None:
            raise ToolError("Its MCP server is not running.")
        portal, client = self._connection
        try:
            result = await result_of(portal.start_task_soon(client.call_tool, name, arguments))
        except Exception as error:
            cause = self._redacted(describe(error))
            raise ToolError(
                f"Its MCP server failed ({cause}). It may still have taken effect."
            ) from None
        text = "\n".join(map(_text_of, result.content))
        if result.is_error:
            raise ToolError(self._redacted(text) or "Its MCP server reported an error.")
        data = result.structured_content
        if not text or data is None or _repeats(data, result.content):
            value = text or data
        else:
            value = f"{text}\n{json.dumps(data, ensure_ascii=False)}"
        unseen = Counter(block.type for block in result.content if _words_of(block) is None)
        gaps = [
            Gap(f"{kind} content from {name}", f"{counted(count, 'item')} cannot be shown as text")
            for kind, count in unseen.items()
        ]
        return ToolResult(value, coverage=Coverage(not_checked=gaps)) if gaps else value

    def _redacted(self, text: str) -> str:
        """Without the secrets that the server was given. A URL may hold one too."""
        address = [self._server] if isinstance(self._server, str) else []
        for secret in (*address, *self._env.values(), self._token or ""):
            if len(secret) >= 8:
                text = text.replace(secret, "[hidden]")
        return text


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    followed: set[str | None] = set()
    cursor = None
    # Only no cursor ends the list. An empty one is valid, but some servers end on it for ever.
    while cursor not in followed:
        followed.add(cursor)
        page = await client.list_tools(cursor=cursor)
        tools |= {each.name: each for each in page.tools}
        cursor = page.next_cursor
    return list(tools.values())


def _repeats(data: Any, blocks: Sequence[types.ContentBlock]) -> bool:
    """Whether the text says it all. Servers often send one value both ways."""
    texts = [_text_of(block) for block in blocks]
    values = [_json_or_text(text) for text in texts]
    # The SDK wraps what is no object, and gives each item of a list a block of its own.
    wrapped = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    return data in values or wrapped in (*texts, *values, texts, values)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _text_of(block: types.ContentBlock) -> str:
    words = _words_of(block)
    return f"[{block.type} content, which cannot be shown]" if words is None else words


def _words_of(block: types.ContentBlock) -> str | None:
    content = block.resource if block.type == "resource" else block
    if block.type == "resource_link":
        return f"[a link to {block.uri}]"
    return getattr(content, "text", None)
