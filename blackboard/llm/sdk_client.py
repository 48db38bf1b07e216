"""`ctx.http`: an httpx client whose requests go to the job, which sends and records them."""

from collections.abc import Awaitable, Callable

import httpx2

from blackboard.llm.sdk_calls import HttpRequest
from blackboard.llm.sdk_errors import ERROR
from blackboard.llm.server_errors import Response, ServerError

_TIMEOUT = httpx2.Timeout(600, connect=5)
_OF_THE_BYTES = {"content-length", "content-encoding", "transfer-encoding", "set-cookie"}


def async_client(send: Callable[[HttpRequest], Awaitable[Response]]) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_AsyncTransport(send), timeout=_TIMEOUT, trust_env=False)


def blocking_client(send: Callable[[HttpRequest], Response]) -> httpx2.Client:
    return httpx2.Client(transport=_Transport(send), timeout=_TIMEOUT, trust_env=False)


class _AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self, send: Callable[[HttpRequest], Awaitable[Response]]) -> None:
        self._send = send

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return _response(await self._send(_plain(request, await request.aread())))
        except ServerError as error:
            return _failed(request, error)


class _Transport(httpx2.BaseTransport):
    def __init__(self, send: Callable[[HttpRequest], Response]) -> None:
        self._send = send

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return _response(self._send(_plain(request, request.read())))
        except ServerError as error:
            return _failed(request, error)


def _plain(request: httpx2.Request, body: bytes) -> HttpRequest:
    timeout = request.extensions.get("timeout", {}).get("read")
    return HttpRequest(request.method, str(request.url), request.headers, body, timeout)


def _response(response: Response) -> httpx2.Response:
    headers = {
        k: v for k, v in response.headers.items() if k.lower() not in _OF_THE_BYTES and v.isascii()
    }
    return httpx2.Response(
        response.status, headers=headers, stream=httpx2.ByteStream(response.body)
    )


def _failed(request: httpx2.Request, error: ServerError) -> httpx2.Response:
    """The SDK gets the server's own error, so that the role can catch what it would anywhere."""
    if error.response is None:
        kind = httpx2.ReadError if error.may_be_charged else httpx2.ConnectError
        raise kind(str(error), request=request) from error
    response = _response(error.response)
    response.headers["x-should-retry"] = "false"  # the job is retried instead, on record
    response.extensions[ERROR] = error
    return response
