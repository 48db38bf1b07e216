"""Who may reach the dashboard: browsers as well as programs, each with a token of its own."""

import asyncio
import re
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from blackboard import StorageError, UsageError
from blackboard.service.guard import (
    MAX_REQUEST_BYTES,
    Guard,
    Refusal,
    bearer_of,
    host_of,
    is_loopback,
)
from blackboard.web import mounting, session
from blackboard.web.app_state import Scopes
from blackboard.web.pages import MAX_UPLOAD_BYTES, refusal


class DashboardGuard(Guard):
    def __init__(self, app: ASGIApp, scopes: Scopes, url: str | None) -> None:
        super().__init__(app)
        self._scopes, self._tokens = scopes, scopes.tokens
        self._origin = self._host = ""
        if url:
            scheme, _, rest = url.lower().rstrip("/").partition("://")
            self._host = host_of(rest)
            if scheme not in ("http", "https") or not self._host or set(rest) & set("/?#@"):
                raise UsageError(
                    "The dashboard's URL is http:// or https:// and a host, no more. "
                    "Its path is where it is mounted, or the server's root path."
                )
            self._origin = f"{scheme}://{rest.removesuffix(':443' if scheme == 'https' else ':80')}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        root, below = mounting.split(scope)
        key, path = session.split(below)
        # A host application's state and path parameters could be mistaken for ours.
        own = {"state": {"session_key": key, "path": path}, "path_params": {}}
        with mounting.under(root):
            inner = {**scope, **own, "root_path": root, "path": root + path}
            await super().__call__(inner, receive, send)

    def check_sender(self, request: Request) -> Refusal | None:
        host = host_of(request.headers.get("host", ""))
        if not (is_loopback(host) or (host and host == self._host)):
            return 421, "The dashboard does not answer under this name."
        if self._is_cross_site(request):
            return 403, "Another site may not send requests to the dashboard."
        return None

    async def sign_in(self, request: Request) -> Refusal | Response | None:
        try:
            return None if _is_static(request) else await asyncio.to_thread(self._sign_in, request)
        except StorageError:
            return 503, "The board cannot be reached at present."

    def most_bytes(self, request: Request) -> int:
        is_upload = request.headers.get("content-type", "").startswith("multipart/form-data")
        return MAX_UPLOAD_BYTES if is_upload else MAX_REQUEST_BYTES

    def caching(self, request: Request) -> str:
        return "no-cache" if _is_static(request) else "no-store"

    def refuse(self, request: Request, status: int, message: str) -> Response:
        return refusal(request, status, message)

    def _is_cross_site(self, request: Request) -> bool:
        """Another port of this machine is another site, though browsers share cookies with it."""
        headers, is_reading = request.headers, request.method in ("GET", "HEAD")
        if "origin" in headers:
            return headers["origin"] not in (f"http://{headers['host']}", self._origin or None)
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            is_link = is_reading and headers.get("sec-fetch-dest") == "document"
            return not is_link or request.state.path.startswith("/api/")
        return not is_reading and "cookie" in headers and "authorization" not in headers

    def _sign_in(self, request: Request) -> Refusal | Response | None:
        """Notes the token for the application, or answers in its place."""
        path, key = request.state.path, request.state.session_key
        if request.method == "POST" and path == "/sign-out":
            (answer := Response(status_code=204)).delete_cookie(session.COOKIE, session.path(key))
            return answer
        if (secret := bearer_of(request)) is None:
            secret = session.secret_of(key, request.cookies.get(session.COOKIE, ""))
        is_link = request.method == "GET" and "token" in request.query_params
        if is_link := is_link and not path.startswith("/api/"):
            secret = request.query_params["token"].rpartition("token=")[2].strip()
        if not (token := self._tokens.check(secret) if secret else None):
            said = "That token is unknown, or has ended." if secret else "A token is needed."
            return 401, said
        if not is_link:
            request.state.token, request.state.secret = token, secret
            request.state.app = self._scopes.of(token)
            return None
        rest = urlencode(
            [each for each in request.query_params.multi_items() if each[0] != "token"]
        )
        key, cookie = session.begin(secret)
        where = f"{session.path(key)}{quote(path.lstrip('/'))}?{rest}".rstrip("?")
        answer, is_secure = RedirectResponse(where, 303), self._origin.startswith("https:")
        age = round((token.ends_at - token.created_at).total_seconds())
        answer.set_cookie(
            session.COOKIE, cookie, age, path=session.path(key), httponly=True, secure=is_secure
        )
        for name, value in request.cookies.items():  # earlier releases put the token itself in one
            if re.fullmatch(r"blackboard_\d+", name) and self._tokens.check(value):
                answer.delete_cookie(name)
        return answer


def _is_static(request: Request) -> bool:
    return bool(request.state.path.startswith("/static/"))
