"""A model on any OpenAI-compatible server."""

from __future__ import annotations

import asyncio
import dataclasses
import hashlib
import importlib
import json
import os
import re
from typing import TYPE_CHECKING, Any

from blackboard.core.errors import ModelError, UnansweredError, UsageError
from blackboard.core.model import Model, Prompt, Reply
from blackboard.core.secrets import redact
from blackboard.llm import schema

if TYPE_CHECKING:
    import openai

_FORMATS = ("json_schema", "json_object", "text")
_ABOUT_FORMAT = re.compile(r"response_format|schema|grammar|json|for format", re.IGNORECASE)
_INCURABLE = re.compile(
    r"context.(length|size|window)|too long|maximum context|content.(exists.risk|filter|policy)"
    r"|inappropriate|data_?inspection|api.key|model.{0,40}(not.(found|exist))|insufficient_quota",
    re.IGNORECASE,
)
_ENDS = {"length": "cut_off", "content_filter": "refused", "refusal": "refused"}


class OpenAIModel(Model):
    """`base_url` and `api_key` default to `OPENAI_BASE_URL` and `OPENAI_API_KEY`.

    Options are sent as they are. `max_tokens` and `temperature` default to `BLACKBOARD_MAX_TOKENS`
    and `BLACKBOARD_TEMPERATURE`, and are otherwise left to the server.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 600,
        **options: Any,
    ) -> None:
        self.name = name
        shared_url = os.environ.get("OPENAI_BASE_URL", "").strip()
        self.url = base_url or shared_url or "https://api.openai.com/v1"
        # The key in the environment is for the server in the environment, and goes to no other.
        shared_key = os.environ.get("OPENAI_API_KEY", "") if base_url in (None, shared_url) else ""
        self._api_key = (api_key or shared_key).strip()
        if not self._api_key and not (base_url or shared_url):
            raise UsageError(
                f"The model {name} needs a server. For OpenAI, set OPENAI_API_KEY. For another "
                "server, set OPENAI_BASE_URL (for Ollama, http://localhost:11434/v1)."
            )
        if not re.match(r"https?://[^\s/]", self.url):
            raise UsageError("OPENAI_BASE_URL must start with http:// or https://.")
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise UsageError("OPENAI_API_KEY holds characters that no key has. Set it again.")
        for option, number in ("max_tokens", int), ("temperature", float):
            variable = f"BLACKBOARD_{option.upper()}"
            if setting := os.environ.get(variable, "").strip():
                try:
                    options.setdefault(option, number(setting))
                except ValueError:
                    raise UsageError(f"{variable} must be a number, not {setting!r}.") from None
        self._limit_name = "max_tokens"
        if "max_completion_tokens" in options:
            self._limit_name = "max_completion_tokens"
            options["max_tokens"] = options.pop(self._limit_name)
        self._options = options
        self.max_tokens = options.get("max_tokens")
        setup = ascii([redact(self.url, {}), sorted(options.items())])
        self.setup = hashlib.sha256(setup.encode()).hexdigest()[:8]
        self._timeout = timeout
        self._formats: dict[str, int] = {}  # by schema: the first of _FORMATS that the server takes
        self._clients: dict[asyncio.AbstractEventLoop, openai.AsyncOpenAI] = {}

    def __repr__(self) -> str:
        return f"<OpenAIModel {self.name}>"

    async def aclose(self) -> None:
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.close()

    async def complete(self, prompt: Prompt) -> Reply:
        title = str(prompt.schema.get("title"))
        step = self._formats.get(title, 0)
        options = self._options | ({"max_tokens": prompt.max_tokens} if prompt.max_tokens else {})
        while True:
            try:
                body = await self._request(prompt, _FORMATS[step], options)
                break
            except _FormatError:
                step += 1
                if step == len(_FORMATS):
                    raise
        self._formats[title] = step
        reply = _reply(body)
        return dataclasses.replace(reply, may_be_cut=_may_be_cut(prompt, reply, body))

    async def _request(self, prompt: Prompt, form: str, options: dict[str, Any]) -> dict[str, Any]:
        client = await self._client()
        import httpx2
        import openai

        limit_name = self._limit_name
        request = {limit_name if name == "max_tokens" else name: v for name, v in options.items()}
        request["model"] = self.name
        request["messages"] = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ]
        if form == "json_schema":
            plain, strict = schema.plain(prompt.schema)
            described = {"name": "reply", "schema": plain, "strict": strict}
            request["response_format"] = {"type": form, "json_schema": described}
        elif form == "json_object":
            request["response_format"] = {"type": form}
        try:
            text = await client.post("/chat/completions", cast_to=str, body=request)
        except openai.APIStatusError as error:
            detail = _detail(error.body) or error.message
            if "max_tokens" in request and "max_completion_tokens" in detail:
                self._limit_name = "max_completion_tokens"
                return await self._request(prompt, form, options)
            raise self._refusal(error, detail) from None
        except openai.APIConnectionError as error:
            what = "timed out" if isinstance(error, openai.APITimeoutError) else "cannot be reached"
            unsent = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            kind = ModelError if unsent else UnansweredError
            raise kind(self._hide(f"{self.url} {what}."), retry_after=0) from None
        try:
            body: dict[str, Any] = json.loads(text)
            body["choices"][0]["message"].get("content")
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"{self.url} did not answer with a chat completion: {text[:300]}"
            raise ModelError(self._hide(message), retry_after=0) from None
        return body

    def _refusal(self, error: openai.APIStatusError, detail: str) -> ModelError:
        status = error.status_code
        message = self._hide(f"{self.url} answered {status} for {self.name}: {detail}")[:1000]
        if status in (401, 403):  # these quote parts of the key
            return ModelError(self._hide(f"{self.url} answered {status}. Check OPENAI_API_KEY."))
        if _INCURABLE.search(f"{detail} {error.code}") and (
            status != 429 or "quota" in str(error.code)
        ):
            return ModelError(message)
        if status in (400, 422) or (status >= 500 and _ABOUT_FORMAT.search(detail)):
            return _FormatError(message, retry_after=0 if status >= 500 else None)
        if status in (408, 409, 429) or status >= 500:
            wait = error.response.headers.get("retry-after", "")
            return ModelError(message, retry_after=float(wait) if wait.isdecimal() else 0)
        return ModelError(message)

    def _hide(self, text: str) -> str:
        return redact(text, {"KEY": self._api_key})

    async def _client(self) -> openai.AsyncOpenAI:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            # The import takes most of a second, which other jobs on this loop should not wait for.
            module = await asyncio.to_thread(importlib.import_module, "openai")
            if loop not in self._clients:
                self._clients[loop] = module.AsyncOpenAI(
                    base_url=self.url,
                    api_key=self._api_key or "none",
                    timeout=module.Timeout(self._timeout, connect=10),
                    max_retries=0,  # the job is retried instead, on record
                )
        return self._clients[loop]


class _FormatError(ModelError):
    """A refusal that a plainer request may cure."""


def _detail(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("message") or body.get("error")):
        body = inner
    return str(body or "")


def _reply(body: dict[str, Any]) -> Reply:
    choice = body["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(str(part.get("text", "")) for part in text if isinstance(part, dict))
    # An unknown reason, such as DeepSeek's for running out of resources, is not taken for an end.
    ended = finish in (None, "", "stop", "eos", "end_turn", "stop_sequence")
    end: Any = "complete" if ended else _ENDS.get(str(finish), "cut_off")
    if message.get("refusal"):
        text, end = message["refusal"], "refused"
    usage = body.get("usage") if isinstance(body.get("usage"), dict) else None
    counts = [(usage or {}).get(name) for name in ("prompt_tokens", "completion_tokens")]
    details = (usage or {}).get("prompt_tokens_details")
    counts.append(details.get("cached_tokens") if isinstance(details, dict) else None)
    sent, received, cached = (n if type(n) is int and 0 <= n < 10**12 else None for n in counts)
    served_by = body.get("model") if isinstance(body.get("model"), str) else None
    return Reply(str(text), end, sent, received, served_by, cached or 0)


def _may_be_cut(prompt: Prompt, reply: Reply, body: dict[str, Any]) -> bool:
    """Servers that cut in silence report a count at, or at half of, their window."""
    tokens = reply.input_tokens or 0
    characters = len(prompt.system) + len(prompt.user)
    if not 250 <= tokens < len(prompt.system.encode()) + len(prompt.user.encode()):
        return False
    is_ollama = body.get("system_fingerprint") == "fp_ollama"
    return is_ollama or (tokens + 2) % 512 <= 4 or characters > 8 * tokens
