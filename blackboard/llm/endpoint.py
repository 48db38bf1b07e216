"""One model on one server. `ctx.ask` and `ctx.http` both send through this."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pydantic_core import to_json

from blackboard.llm.apis import chat
from blackboard.llm.apis.base import MALFORMED, Api, Json
from blackboard.llm.apis.body_reader import BodyReader
from blackboard.llm.connection import Connection
from blackboard.llm.server_errors import ServerError, broken_off, detail_of, refusal, unanswered
from blackboard.team.model import Reply

_ABOUT_THE_CAP = re.compile(
    r"max.(new.|completion.|output.)?tokens|in the completion|output tokens", re.I
)
_TOO_LARGE = re.compile(r"too (large|high)|exceed|at most|maximum|range|less than|<=", re.I)
# The cap counts against a limit of tokens a minute, or against the account's credit.
_MORE_THAN_ALLOWED = re.compile(r"Request too large|can only afford")
_SMALLEST_HALVED_CAP = 1024
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)
_SHORTEST_SECRET = 6


class Target(NamedTuple):
    api: Api
    url: str
    headers: Mapping[str, str]
    timeout: float | None


def is_about_the_cap(error: ServerError) -> bool:
    return error.status in (400, 413, 422) and bool(_ABOUT_THE_CAP.search(error.detail))


class Endpoint:
    def __init__(self, model: str, url: str) -> None:
        self.connection = Connection(url)
        self._model, self._url = model, url
        self._renamed: dict[str, str] = {}  # a field for the cap, and the one that it wants instead

    async def post(self, target: Target, request: Json, cap: int | None) -> Reply:
        """Send a request, with a budget's `cap` on the reply. That is never a cause of failure."""
        fields = target.api.cap_fields
        own = target.api.cap(request)
        given = next((name for name in fields if request.get(name)), fields[0] if fields else "")
        request = {name: value for name, value in request.items() if name not in fields}
        while True:
            field, limit = self._renamed.get(given, given), cap or own
            try:
                return await self._post(target, request | {field: limit} if limit else request)
            except ServerError as error:
                is_ours = cap is not None and not own
                if is_about_the_cap(error) and _TOO_LARGE.search(error.detail) and is_ours:
                    cap = None  # the server's own limit is lower
                elif cap and cap > _SMALLEST_HALVED_CAP and _MORE_THAN_ALLOWED.search(error.detail):
                    cap //= 2
                elif limit and field == "max_tokens" and _wants_other_name(error):
                    self._renamed[given] = "max_completion_tokens"
                else:
                    raise _without_secrets(error, target.headers) from None

    async def _post(self, target: Target, request: Json) -> Reply:
        api, url, headers, timeout = target
        reader = BodyReader(api)
        try:
            response = await self.connection.send(
                "POST", url, headers, to_json(request), timeout, reader
            )
            if response.status >= 300:
                raise refusal(self._url, self._model, response)
            if (body := reader.body()) is None:
                raise unanswered(f"{self._url} broke off its reply: the stream ended too soon.")
            if cause := body.get("error") or (api is chat.CHAT and chat.failure(body)):
                raise broken_off(self._url, self._model, cause)
            return api.reply(body)
        except MALFORMED:
            start = detail_of(reader.unread[:300].decode(errors="replace"))
            message = f"{self._url} did not answer as {api.path} should: {start}"
            raise ServerError(message.removesuffix(": "), retry_after=0) from None


def _wants_other_name(error: ServerError) -> bool:
    return "max_completion_tokens" in error.detail and not _TOO_LARGE.search(error.detail)


def _without_secrets(error: ServerError, headers: Mapping[str, str]) -> ServerError:
    """A server may quote a key that no variable of the environment holds."""
    for name, value in headers.items():
        secret = value.rpartition(" ")[2]
        if _SECRET_HEADER.search(name) and len(secret) >= _SHORTEST_SECRET:
            error.args = (str(error).replace(secret, "***"),)
    return error
