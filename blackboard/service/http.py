"""Serves an application over HTTP, with a worker beside it."""

import asyncio
import logging
import os
import socket
from collections.abc import Collection, Coroutine
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from blackboard import Board, Team, UsageError
from blackboard.service.guard import is_loopback

SHORTEST_TOKEN = 16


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


def _is_news(record: logging.LogRecord) -> bool:
    """What is still open when the server stops is cut, and that is no fault."""
    is_cut = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    said = record.getMessage().rstrip()
    return not (is_cut or "graceful shutdown" in said or said.endswith("CancelledError"))


async def over_http(app: ASGIApp, bound: socket.socket, root_path: str = "") -> None:
    settings = uvicorn.Config(
        app, root_path=root_path, log_level="error", ws="none", timeout_graceful_shutdown=1
    )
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
