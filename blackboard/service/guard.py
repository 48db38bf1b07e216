"""The one guard before every HTTP server: who may reach it, and what a browser may do with it."""

import hmac
import ipaddress
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 20_000_000

Refusal = tuple[int, str]

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def host_of(host_and_port: str) -> str:
    try:
        return "" if "@" in host_and_port else urlsplit(f"//{host_and_port}").hostname or ""
    except ValueError:
        return ""


def bearer_of(request: Request) -> str | None:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret if scheme.lower() == "bearer" else None


class Guard:
    """For programs. With no token, it refuses what a web page could make a browser send."""

    def __init__(self, app: ASGIApp, token: str = "", open_paths: Collection[str] = ()) -> None:
        self._app, self._token, self._open_paths = app, token, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send) if scope["type"] == "lifespan" else None

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", self.caching(request))
                if message["status"] == 401:
                    headers["WWW-Authenticate"] = "Bearer"
            await send(message)

        request = Request(scope)
        answer = (
            self.check_sender(request) or self._check_form(request) or await self.sign_in(request)
        )
        if isinstance(answer, tuple):
            answer = self.refuse(request, *answer)
        await (answer or self._app)(scope, receive, send_guarded)

    def _check_form(self, request: Request) -> Refusal | None:
        length, most = request.headers.get("content-length", "0"), self.most_bytes(request)
        if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            return 400, "An address cannot hold a NUL character."
        if "transfer-encoding" in request.headers:
            return 411, "A request must state its length."
        if not length.isdecimal() or int(length) > most:
            return 413, f"A request may have {most // 10**6} MB."
        return None

    # What the dashboard does otherwise

    def check_sender(self, request: Request) -> Refusal | None:
        is_local = is_loopback(host_of(request.headers.get("host", "")))
        if self._token or (is_local and "origin" not in request.headers):
            return None
        return 403, "Without a token, this server answers only programs on its own machine."

    async def sign_in(self, request: Request) -> Refusal | Response | None:
        if not self._token or request.scope["path"] in self._open_paths:
            return None
        is_right = hmac.compare_digest((bearer_of(request) or "").encode(), self._token.encode())
        return None if is_right else (401, "A bearer token is needed.")

    def most_bytes(self, request: Request) -> int:
        return MAX_REQUEST_BYTES

    def caching(self, request: Request) -> str:
        return "no-store"

    def refuse(self, request: Request, status: int, message: str) -> Response:
        return PlainTextResponse(message, status)
