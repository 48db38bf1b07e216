"""Who may reach the dashboard, and what a browser may do with its answers."""

import asyncio
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blackboard import StorageError, UsageError
from blackboard.service.http import MAX_REQUEST_BYTES, host_of, is_loopback, oversize
from blackboard.store.tokens import Tokens
from blackboard.web.pages import MAX_UPLOAD_BYTES, refusal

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


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens, url: str | None) -> None:
        self._app, self._tokens = app, tokens
        self._origin = self._host = ""
        if url:
            scheme, _, rest = url.lower().rstrip("/").partition("://")
            self._host = host_of(rest)
            if scheme not in ("http", "https") or not self._host or set(rest) & set("/?#@"):
                raise UsageError("The dashboard's URL is http:// or https:// and a host, no more.")
            self._origin = f"{scheme}://{rest.removesuffix(':443' if scheme == 'https' else ':80')}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send) if scope["type"] == "lifespan" else None
        is_static = scope["path"].startswith("/static/")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"Cache-Control": "no-cache" if is_static else "no-store"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        request = Request(scope)
        answer = self._turn_away(request)
        if not (answer or is_static):
            try:
                answer = await asyncio.to_thread(self._sign_in, request)
            except StorageError:
                answer = refusal(request, 503, "The board cannot be reached at present.")
        await (answer or self._app)(scope, receive, send_guarded)

    def _turn_away(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = host_of(headers.get("host", ""))
        if not (is_loopback(host) or (host and host == self._host)):
            return refusal(request, 421, "The dashboard does not answer under this name.")
        if self._is_cross_site(request):
            return refusal(request, 403, "Another site may not send requests to the dashboard.")
        if "\0" in path or b"%00" in request.scope["query_string"]:
            return refusal(request, 400, "An address cannot hold a NUL character.")
        is_upload = headers.get("content-type", "").startswith("multipart/form-data")
        if found := oversize(headers, MAX_UPLOAD_BYTES if is_upload else MAX_REQUEST_BYTES):
            return refusal(request, *found)
        return None

    def _is_cross_site(self, request: Request) -> bool:
        """Another port of this machine is another site, though browsers share cookies with it."""
        headers, is_reading = request.headers, request.method in ("GET", "HEAD")
        if "origin" in headers:
            return headers["origin"] not in (f"http://{headers['host']}", self._origin or None)
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            is_link = is_reading and headers.get("sec-fetch-dest") == "document"
            return not is_link or request.scope["path"].startswith("/api/")
        return not is_reading and "cookie" in headers and "authorization" not in headers

    def _sign_in(self, request: Request) -> Response | None:
        """Notes the token for the application, or answers in its place."""
        path, cookie = request.scope["path"], _cookie_name(request)
        if request.method == "POST" and path == "/sign-out":
            (answer := Response(status_code=204)).delete_cookie(cookie)
            return answer
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        secret = bearer if scheme.lower() == "bearer" else request.cookies.get(cookie, "")
        is_link = request.method == "GET" and "token" in request.query_params
        if is_link := is_link and not path.startswith("/api/"):
            secret = request.query_params["token"].rpartition("token=")[2].strip()
        if not (token := self._tokens.check(secret) if secret else None):
            said = "That token is unknown, or has ended." if secret else "A token is needed."
            return refusal(request, 401, said)
        if not is_link:
            request.state.token, request.state.secret = token, secret
            return None
        rest = urlencode(
            [each for each in request.query_params.multi_items() if each[0] != "token"]
        )
        answer = RedirectResponse(f"/{quote(path.lstrip('/'))}?{rest}".rstrip("?"), 303)
        is_secure = self._origin.startswith("https:")
        age = round((token.ends_at - token.created_at).total_seconds())
        answer.set_cookie(cookie, secret, age, httponly=True, secure=is_secure, samesite="lax")
        return answer


def _cookie_name(request: Request) -> str:
    """By port, so that two dashboards on one machine do not sign each other out."""
    try:
        return f"blackboard_{urlsplit('//' + request.headers['host']).port or 0}"
    except ValueError:
        return "blackboard_0"
