"""HTTP to one model server, on aiohttp, which takes a quarter of httpx's time for a request."""

from __future__ import annotations

import asyncio
import importlib
import socket
import urllib.request
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from blackboard.errors import ModelError
from blackboard.llm.apis.body_reader import BodyReader
from blackboard.llm.server_errors import Response, unanswered, unreached

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

MAX_RESPONSE_BYTES = 256_000_000  # a stream takes some 300 bytes for each token
_CONNECT_SECONDS = 10
_IDLE_SECONDS = 4  # many servers close an idle connection after 5, perhaps just as it is reused
_KEEPALIVE_SECONDS = 30  # a NAT drops a connection that is silent for a minute
_CLOSING_SECONDS = 1  # for the end of a response whose stream has said its last


class Connection:
    """A pool for each event loop. `url` is shown in errors, so it must hold no secret."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._sessions: dict[asyncio.AbstractEventLoop, ClientSession] = {}

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: float | None,
        reader: BodyReader,
    ) -> Response:
        """`timeout` is for silence. The body goes to `reader` if the status says success."""
        loop = asyncio.get_running_loop()
        session = self._sessions.get(loop) or await self._open(loop)
        import aiohttp

        try:
            async with (
                asyncio.timeout(timeout) as silence,
                session.request(method, url, headers=headers, data=body) as response,
            ):
                reader = reader if response.status < 300 else BodyReader(None)
                await self._read(response, reader, silence, timeout)
        except (aiohttp.ClientError, OSError) as error:
            if not reader.has_ended:
                raise self._failure(error) from None
        return Response(response.status, response.headers, bytes(reader.unread))

    async def _read(
        self,
        response: ClientResponse,
        reader: BodyReader,
        silence: asyncio.Timeout,
        timeout: float | None,
    ) -> None:
        clock, size = asyncio.get_running_loop().time, 0
        while chunk := await response.content.readany():
            if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
                error = unanswered(f"{self.url} sent over {MAX_RESPONSE_BYTES // 10**6} MB.")
                error.retry_after = None
                raise error
            if reader.feed(chunk) and not response.content.at_eof():
                seconds = _CLOSING_SECONDS if reader.has_ended else timeout
                silence.reschedule(seconds and clock() + seconds)

    def _failure(self, error: Exception) -> ModelError:
        import aiohttp

        why = str(getattr(error, "os_error", "") or type(error).__name__)
        if isinstance(error, aiohttp.ClientSSLError):
            return unreached(self.url, str(error), is_transient=False)
        if isinstance(error, aiohttp.InvalidURL | aiohttp.TooManyRedirects):
            return unreached(self.url, why, is_transient=False)
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return unreached(self.url, f"the proxy answered {error.status}")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return unreached(self.url, why)
        if isinstance(error, TimeoutError):
            return unanswered(f"{self.url} timed out: it was silent for too long.")
        return unanswered(f"{self.url} broke off the connection: {why}")

    async def _open(self, loop: asyncio.AbstractEventLoop) -> ClientSession:
        # Imports and certificates take a while, which other jobs on this loop should not wait for.
        proxy, options = await asyncio.to_thread(self._settings)
        import aiohttp

        if loop not in self._sessions:
            is_socks = proxy.lower().startswith("socks")
            if is_socks:
                from blackboard.llm.socks import SocksConnector

                connector = SocksConnector.through(proxy, **options)
            else:
                connector = aiohttp.TCPConnector(**options)
            self._sessions[loop] = aiohttp.ClientSession(
                connector=connector,
                proxy=None if is_socks else proxy or None,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            )
        return self._sessions[loop]

    def _settings(self) -> tuple[str, dict[str, Any]]:
        """Return the environment's proxy for this server, and the options of its pool."""
        importlib.import_module("aiohttp")
        parts, proxies = urlsplit(self.url), urllib.request.getproxies()
        proxy = proxies.get(parts.scheme) or proxies.get("all") or ""
        if proxy and urllib.request.proxy_bypass(parts.netloc):
            proxy = ""
        options = {"limit": 0, "keepalive_timeout": _IDLE_SECONDS, "socket_factory": _socket}
        if parts.scheme == "https":
            import httpx2

            options["ssl"] = httpx2.create_ssl_context()  # trusts what the SDKs trust
        return (proxy if not proxy or "://" in proxy else f"http://{proxy}"), options

    async def aclose(self) -> None:
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()


def _socket(address: tuple[Any, ...]) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in "TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL":  # each system has some of them
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE_SECONDS)
    return made
