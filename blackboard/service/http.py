"""What the servers share: who may reach them, and a worker beside them."""

import asyncio
import hmac
import ipaddress
import logging
import os
import socket
from collections.abc import Collection, Coroutine
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from blackboard import Board, Team, UsageError

MAX_REQUEST_BYTES = 20_000_000
SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def token_for(host: str) -> str:
    token = os.environ.get("BLACKBOARD_TOKEN", "").strip()
    if not (token or is_loopback(host)) or 0 < len(token) < SHORTEST_TOKEN:
        raise UsageError(
            f"Set BLACKBOARD_TOKEN to a secret of {SHORTEST_TOKEN} characters or more. Only on "
            "loopback can a server do without one."
        )
    return token


def listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}.") from None
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound


def address(bound: socket.socket) -> str:
    host, port, *_ = bound.getsockname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def host_of(host_and_port: str) -> str:
    try:
        return "" if "@" in host_and_port else urlsplit(f"//{host_and_port}").hostname or ""
    except ValueError:
        return ""


def oversize(headers: Headers, most: int) -> tuple[int, str] | None:
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers:
        return 411, "A request must state its length."
    if not length.isdecimal() or int(length) > most:
        return 413, f"A request may have {most // 10**6} MB."
    return None


def guarded(app: ASGIApp, token: str, open_paths: Collection[str] = ()) -> ASGIApp:
    """With no token, it refuses what a web page could make the user's browser send."""

    def refusal(path: str, headers: Headers) -> tuple[int, str] | None:
        if not token:
            if "origin" in headers or not is_loopback(host_of(headers.get("host", ""))):
                return 403, "Without a token, this server answers only programs on its own machine."
        elif path not in open_paths:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode(), token.encode()
            ):
                return 401, "A bearer token is needed."
        return oversize(headers, MAX_REQUEST_BYTES)

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refused := refusal(scope["path"], Headers(scope=scope))):
            challenge = {"WWW-Authenticate": "Bearer"} if refused[0] == 401 else {}
            return await PlainTextResponse(refused[1], refused[0], challenge)(scope, receive, send)
        await app(scope, receive, send)

    return guard


def _is_news(record: logging.LogRecord) -> bool:
    """What is still open when the server stops is cut, and that is no fault."""
    is_cut = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    said = record.getMessage().rstrip()
    return not (is_cut or "graceful shutdown" in said or said.endswith("CancelledError"))


async def over_http(app: ASGIApp, bound: socket.socket) -> None:
    settings = uvicorn.Config(app, log_level="error", ws="none", timeout_graceful_shutdown=1)
    logging.getLogger("uvicorn.error").addFilter(_is_news)
    await uvicorn.Server(settings).serve([bound])


def with_worker(
    server: Coroutine[Any, Any, None], board: Board, teams: Collection[Team], concurrency: int
) -> None:
    """Until either ends. The worker has a thread and a loop of its own, so that no role holds up a
    reply. When the server stops, the jobs under way are handed back.
    """
    if not teams:
        return asyncio.run(server)
    loop = asyncio.new_event_loop()
    work = loop.create_task(board.awork(*teams, until_idle=False, concurrency=concurrency))

    def drive() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([work]))

    async def serve() -> None:
        tasks = asyncio.create_task(server), asyncio.create_task(asyncio.to_thread(drive))
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            (work if work.done() else ended.pop()).result()
        finally:
            with suppress(RuntimeError):  # its loop has ended
                loop.call_soon_threadsafe(work.cancel)

    asyncio.run(serve())
