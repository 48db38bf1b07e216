"""The tools of an MCP server, for `ctx.ask`."""

from __future__ import annotations

import asyncio
import importlib
import json
import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any

from blackboard import BlackboardError, UsageError
from blackboard.interop.extras import require
from blackboard.team import schemas
from blackboard.team.content import MAX_BYTES
from blackboard.team.tools import Tool
from blackboard.text.secrets import redact

if TYPE_CHECKING:
    from httpx2 import Response
    from mcp import Client


class _Http:
    """The status of one connection's last request, which the SDK's errors leave out."""

    status = 0

    async def note(self, response: Response) -> None:
        if response.request.method == "POST":
            self.status = response.status_code


class McpServer:
    """Tools of an MCP server, for `ctx.ask(tools=...)`. It is connected for each `ctx.ask`.

    Args:
        server: A URL, or a command as a list of words.
        tools: The names of those that the role gets. No others are shown or callable.
        approval: Those among them whose every call waits for a person.
        env: For a command, which otherwise gets only the path, the home folder and the like.
        token: For a URL, sent as a bearer token.
        timeout: Seconds, to connect and for each call.

    Raises:
        UsageError: The extra `mcp` is not installed, or `server`, `tools` or `approval` is invalid.
    """

    def __init__(
        self,
        server: str | Sequence[str],
        *,
        tools: Collection[str],
        approval: Collection[str] = (),
        env: Mapping[str, str] | None = None,
        token: str | None = None,
        timeout: float = 120,
    ) -> None:
        require("mcp")
        if isinstance(tools, str) or isinstance(approval, str) or not set(approval) <= set(tools):
            raise UsageError("tools= and approval= are lists of names, the second among the first.")
        if not server or (
            isinstance(server, str) and not server.startswith(("http://", "https://"))
        ):
            raise UsageError("An MCP server is a URL, or a command as a list of words.")
        self._server, self._names, self._approval = server, list(tools), set(approval)
        self._env, self._token, self._timeout = dict(env or {}), token, timeout
        self._secrets = {**self._env, "TOKEN": token or ""}
        # A command's arguments and a URL's query may hold keys.
        shown = server.partition("?")[0] if isinstance(server, str) else shlex.quote(str(server[0]))
        self._name = redact(shown, {})

    def __repr__(self) -> str:
        return f"<McpServer {self._name}>"

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[list[Tool]]:
        """Return an async context manager that connects, and gives the tools for `ctx.call`.

        Raises:
            BlackboardError: The server cannot be started, or refuses the token.
            ConnectionError: It cannot be reached.
            TimeoutError: It did not answer in time.
        """
        # In a task of its own, since the SDK wraps or cancels whatever runs within its block.
        await asyncio.to_thread(importlib.import_module, "mcp")
        ready: asyncio.Future[list[Tool]] = asyncio.get_running_loop().create_future()
        done = asyncio.Event()
        holder = asyncio.create_task(self._hold(ready, done))
        try:
            await asyncio.wait([ready], timeout=self._timeout)
            if not ready.done():
                raise TimeoutError(f"The MCP server {self._name} did not answer.")
            yield ready.result()
        finally:
            done.set()
            if not ready.done():
                holder.cancel()
            await asyncio.wait([holder])

    async def _hold(self, ready: asyncio.Future[list[Tool]], done: asyncio.Event) -> None:
        http = _Http()
        try:
            async with AsyncExitStack() as stack:
                client = await self._client(stack, http)
                ready.set_result(await self._tools(client, http))
                await done.wait()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, FileNotFoundError | PermissionError):
                error = BlackboardError(f"The MCP server {self._name} cannot be started.")
            elif http.status in (401, 403):
                said = f"The MCP server {self._name} answered {http.status}. Check its token."
                error = BlackboardError(said)
            if not ready.done():
                is_ours = isinstance(error, BlackboardError)
                ready.set_exception(error if is_ours else self._lost(error))

    def _lost(self, error: BaseException) -> ConnectionError:
        return ConnectionError(
            self._hidden(f"The MCP server {self._name} cannot be reached: {error}")
        )

    def _hidden(self, text: str) -> str:
        return redact(text, self._secrets)

    async def _client(self, stack: AsyncExitStack, http: _Http) -> Client:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if isinstance(self._server, str):
            headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
            sender = httpx2.AsyncClient(headers=headers, timeout=self._timeout)
            sender.event_hooks["response"].append(http.note)
            await stack.enter_async_context(sender)
            transport = streamable_http_client(
                self._server, http_client=sender, max_sse_event_size=MAX_BYTES
            )
        else:
            command, *arguments = map(os.fspath, self._server)
            process = StdioServerParameters(command=command, args=arguments, env=self._env)
            # What it logs is not ours to print: it may hold keys, or steer the terminal.
            transport = stdio_client(process, stack.enter_context(open(os.devnull, "w")))  # noqa: SIM115
        return await stack.enter_async_context(
            Client(transport, read_timeout_seconds=self._timeout)
        )

    async def _tools(self, client: Client, http: _Http) -> list[Tool]:
        offered, cursor = dict[str, Any](), None
        for _ in range(100):
            page = await client.list_tools(cursor=cursor)
            offered |= {each.name: each for each in page.tools}
            if not (cursor := page.next_cursor):
                break
        if lacking := [name for name in self._names if name not in offered]:
            has = ", ".join(offered)[:1000]
            raise UsageError(
                f"The MCP server {self._name} has no tool {lacking[0]}. It has: {has}."
            )
        return [self._tool(client, http, offered[name]) for name in self._names]

    def _tool(self, client: Client, http: _Http, offered: Any) -> Tool:
        def prepare(arguments: dict[str, Any]) -> Callable[[str], Awaitable[Any]]:
            if _can_be_checked(offered.input_schema):
                schemas.check(arguments, offered.input_schema, f"the arguments of {offered.name}")
            return lambda _: self._call(client, http, offered.name, arguments)

        about = offered.description or "", offered.input_schema
        return Tool(offered.name, *about, prepare, approval=offered.name in self._approval)

    async def _call(self, client: Client, http: _Http, name: str, arguments: dict[str, Any]) -> Any:
        from mcp.shared import exceptions as faults

        lost = faults.ConnectionClosedError, faults.RequestTimeoutError, faults.SessionNotFoundError
        try:
            result = await client.call_tool(name, arguments)
        except faults.MCPError as error:
            if isinstance(error, lost) or http.status in (408, 429, 502, 503, 504):
                raise self._lost(error) from None
            raise BlackboardError(self._hidden(str(error))) from None
        lines = list(map(_as_text, result.content))
        has_text = any(each.type == "text" for each in result.content)
        if result.structured_content is not None and not has_text:
            lines.append(json.dumps(result.structured_content, ensure_ascii=False))
        if result.is_error:
            raise BlackboardError(self._hidden("\n".join(lines)))
        return redact("\n".join(lines), self._secrets, with_urls=False)


def _can_be_checked(schema: dict[str, Any]) -> bool:
    """Servers also write older drafts, and JavaScript's patterns. They check those themselves."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError:
        return False
    return True


def _as_text(block: Any) -> str:
    inner = getattr(block, "resource", block)
    kind = f"{block.type} {getattr(inner, 'uri', '')}".strip()
    return getattr(inner, "text", f"({kind})")
