"""Reads another SDK's request as a call to a model, and makes the response that it gets."""

import base64
import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import to_json

from blackboard.errors import UsageError
from blackboard.llm import cut_prompts
from blackboard.llm.apis.base import MALFORMED, Api, Json, count, text_of
from blackboard.llm.apis.body_reader import BodyReader, parsed
from blackboard.llm.apis.chat import CHAT, is_from_ollama
from blackboard.llm.apis.embeddings import EMBEDDINGS
from blackboard.llm.apis.messages import MESSAGES
from blackboard.llm.apis.responses import RESPONSES
from blackboard.llm.caller import Caller, Request
from blackboard.llm.choice import Models
from blackboard.llm.endpoint import Target
from blackboard.llm.server import OpenAIModel
from blackboard.llm.server_errors import Response, ServerError
from blackboard.llm.sizes import FRAMING_TOKENS, file_tokens
from blackboard.team import content
from blackboard.team.files import MAX_FILE_BYTES
from blackboard.team.model import Reply

_APIS = CHAT, RESPONSES, MESSAGES, EMBEDDINGS
_FREE = "/count_tokens", "/input_tokens"
_OF_THE_CONNECTION = {
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "accept-encoding",
}
_DATA_URL = re.compile(r"data:([\w.+/-]{1,200});base64,")
_CREDENTIALS = {"authorization", "authorization_token", "headers", "api_key"}  # of remote tools
_ABOUT_STREAM_OPTIONS = re.compile(r"stream_options|include_usage")


@dataclasses.dataclass
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes
    timeout: float | None


async def answer(http: HttpRequest, caller: Caller, models: Models) -> Response:
    """Raises `ServerError` for an error, with the server's response if there was one."""
    parts = urlsplit(http.url)
    origin, path = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", parts.path.rstrip("/")
    url = f"{origin}{parts.path}?{parts.query}".removesuffix("?")
    headers = {k: v for k, v in http.headers.items() if k.lower() not in _OF_THE_CONNECTION}
    if http.method == "GET" or path.endswith(_FREE):
        send = models.on_server(origin, "")._endpoint.connection.send
        return await send(
            http.method, url, headers, http.body or None, http.timeout, BodyReader(None)
        )
    api = next((api for api in _APIS if path.endswith(api.path)), None)
    if api is None or http.method != "POST":
        raise UsageError(
            f"ctx.http cannot count the cost of {http.method} {path:.200}. It takes chat "
            "completions, Responses, Anthropic's Messages and embeddings. For anything else, "
            "use a client of your own within ctx.call."
        )
    try:
        body = parsed(http.body)
        name = content.storable(body.get("model") or path.split("/")[-1 - api.path.count("/")])
        model = models.on_server(origin + path.removesuffix(api.path.removeprefix("/v1")), name)
        call = _SdkCall(Target(api, url, headers, http.timeout), body, model)
        request = call.request(caller)
    except MALFORMED as error:
        if isinstance(error, UsageError):
            raise
        raise UsageError(f"ctx.http cannot read this request to {path:.200}.") from None
    reply = await caller.call(request)
    assert reply.body
    return _response(api, body, reply.body)


class _SdkCall:
    def __init__(self, target: Target, body: Json, model: OpenAIModel) -> None:
        if body.get("background"):
            raise UsageError("ctx.http cannot count the cost of a response in the background.")
        self._target, self._body, self._model = target, body, model
        self._choices = count(body, "n") or 1
        self._files: dict[str, bytes] = {}
        self._file_tokens = 0

    def request(self, caller: Caller) -> Request:
        api, model = self._target.api, self._model
        shown = self._for_the_record(self._body, "")
        system, messages = api.conversation(shown)
        first = next((each for each in messages if each.get("role") == "user"), {})
        data = {"system": system, "user": text_of(first.get("content")), "request": shown}
        stored = content.of_json(caller.secrets.hide(data, with_urls=False, then=content.storable))
        cap = api.cap(self._body) if api.cap_fields else 0
        return Request(
            model,
            hashlib.sha256(model.url.encode()).hexdigest()[:8],
            content.with_files(stored, self._files),
            len(to_json(shown)) + self._file_tokens + FRAMING_TOKENS,
            cap and cap * self._choices,
            self._send,
            lambda reply: reply.end == "complete",
            self._send_longer,
            (system, data["user"]),
            len(messages) > 1,
            api.operation,
            "anthropic" if api is MESSAGES else "openai",
        )

    def _for_the_record(self, data: Any, within: str) -> Any:
        """Return it without credentials, and with each file's hash in place of its bytes."""
        if isinstance(data, list):
            return [self._for_the_record(each, within) for each in data]
        if isinstance(data, str) and (found := _DATA_URL.match(data)):
            return self._file(found[1], data[found.end() :]) or data
        if not isinstance(data, dict):
            return data
        if data.get("type") == "base64" or within == "input_audio":
            return data | {
                "data": self._file(str(data.get("media_type")), data["data"]) or data["data"]
            }
        is_server = within in ("tools", "mcp_servers")
        return {
            name: "***" if is_server and name in _CREDENTIALS else self._for_the_record(each, name)
            for name, each in data.items()
        }

    def _file(self, media_type: str, encoded: str) -> str | None:
        try:
            data = base64.b64decode(encoded, validate=True)
        except ValueError:
            return None
        if len(data) > MAX_FILE_BYTES:
            raise UsageError(f"A file in a request is over {MAX_FILE_BYTES // 10**6} MB.")
        sha256 = hashlib.sha256(data).hexdigest()
        self._files[sha256] = data
        self._file_tokens += file_tokens(media_type, len(data))
        return f"({media_type}, sha256 {sha256})"

    async def _send(self, cap: int | None) -> Reply:
        api, model = self._target.api, self._model
        # Only a chat completion says that it is Ollama's.
        is_ollama = api in (RESPONSES, MESSAGES) and (await model._find_traits()).is_ollama
        reply = await self._post(self._body, cap and max(1, cap // self._choices))
        is_ollama = is_ollama or is_from_ollama(reply.body or {})
        return dataclasses.replace(reply, may_be_cut=model._may_be_cut(reply, 0, is_ollama))

    async def _send_longer(self) -> Reply:
        is_responses = self._target.api is RESPONSES
        field, kind = ("input", "input_text") if is_responses else ("messages", "text")
        given = self._body.get(field) or ""
        listed = [{"role": "user", "content": given}] if isinstance(given, str) else given
        messages: list[Json] = [dict(each) for each in listed]
        first = next((each for each in messages if each.get("role") == "user"), messages[0])
        if isinstance(said := first.get("content") or "", list):
            first["content"] = [*said, {"type": kind, "text": cut_prompts.PADDING}]
        else:
            first["content"] = said + cut_prompts.PADDING
        return await self._post(self._body | {field: messages}, cut_prompts.PROBE_TOKENS)

    async def _post(self, body: Json, cap: int | None) -> Reply:
        """A streamed chat completion has no counts of tokens unless they are asked for."""
        post, options = self._model._post, body.get("stream_options") or {}
        if self._target.api is CHAT and body.get("stream") and not options.get("include_usage"):
            try:
                counted = body | {"stream_options": options | {"include_usage": True}}
                return await post(self._target, counted, cap)
            except ServerError as error:
                if error.status not in (400, 422) or not _ABOUT_STREAM_OPTIONS.search(error.detail):
                    raise
        return await post(self._target, body, cap)


def _response(api: Api, request: Json, body: Json) -> Response:
    """Made from the whole body, so that the SDK gets the same the first time and in a replay."""
    if not request.get("stream"):
        return Response(200, {"content-type": "application/json"}, json.dumps(body).encode())
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in api.events(body, request)
    ]
    lines += ["data: [DONE]\n\n"] if api is CHAT else []
    return Response(200, {"content-type": "text/event-stream"}, "".join(lines).encode())
