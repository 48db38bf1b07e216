"""A model on any OpenAI-compatible server."""

from __future__ import annotations

import asyncio
import dataclasses
import hashlib
import importlib
import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from blackboard.errors import ModelError, UnansweredError, UsageError
from blackboard.llm import schema, window
from blackboard.team.model import Model, Prompt, Reply
from blackboard.text.secrets import redact

if TYPE_CHECKING:
    import openai

_OPENAI = "https://api.openai.com/v1"
_INQUIRY = 10  # seconds to wait for a list of models
_FORMATS = ("json_schema", "json_object", "text")
_ABOUT_FORMAT = re.compile(r"response_format|schema|grammar|json|for format", re.IGNORECASE)
_INCURABLE = re.compile(
    r"context.(length|size|window)|too long|maximum context|content.(exists.risk|filter|policy)"
    r"|inappropriate|data_?inspection|api.key|model.{0,40}(not.(found|exist))",
    re.IGNORECASE,
)
# These come as 429, though no wait cures them.
_OVER_QUOTA = re.compile(
    r"insufficient_quota|credit_balance|spend_limit|billing_not_active|Request too large"
)
_NO_ROOM = "Could not finish the message because max_tokens"
_PART_OF_A_KEY = re.compile(r"[\w-]*(\*{3}|\bsk-)[\w*.-]*")
_BROKEN_OFF = ("error", "insufficient_system_resource")
_ENDS = {"length": "cut_off", "content_filter": "refused", "refusal": "refused"}


class OpenAIModel(Model):
    """A model on any OpenAI-compatible server.

    Args:
        name: The model's name on that server.
        base_url: By default `OPENAI_BASE_URL`, else OpenAI's.
        api_key: By default `OPENAI_API_KEY`, which is sent only to the default server.
        timeout: Seconds for one request.
        options: Sent with each request as they are. `max_tokens` and `temperature` default to
            `BLACKBOARD_MAX_TOKENS` and `BLACKBOARD_TEMPERATURE`, and are otherwise left to the
            server.

    Raises:
        UsageError: There is neither a key nor a URL, or a setting is invalid.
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
        self.url = base_url or shared_url or _OPENAI
        # The key in the environment is for the server in the environment, and goes to no other.
        self._is_shared = self.url.rstrip("/") == (shared_url or _OPENAI).rstrip("/")
        shared_key = os.environ.get("OPENAI_API_KEY", "") if self._is_shared else ""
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
        self._window: dict[asyncio.AbstractEventLoop, asyncio.Task[int | None]] = {}

    def __repr__(self) -> str:
        return f"<OpenAIModel {self.name}>"

    async def window(self) -> int | None:
        """Return the context window in tokens, or `None` if it cannot be found out.

        Raises:
            ModelError: The server cannot be reached.
        """
        if (loop := asyncio.get_running_loop()) not in self._window:
            self._window[loop] = loop.create_task(window.find(self.name, self.url, self._inquire))
        try:
            return await asyncio.shield(self._window[loop])
        except ModelError:
            self._window.pop(loop, None)  # so that the job's next attempt asks again
            raise

    async def _inquire(self, path: str, body: dict[str, Any] | None) -> Any:
        client = await self._client()
        import openai

        url = urljoin(f"{self.url.rstrip('/')}/", path)
        sent = client.post(url, cast_to=str, body=body) if body else client.get(url, cast_to=str)
        try:
            return json.loads(await asyncio.wait_for(sent, self._timeout if body else _INQUIRY))
        except (openai.APIStatusError, ValueError, TimeoutError):
            return None
        except openai.APIConnectionError as error:
            if isinstance(failure := self._unreached(error), UnansweredError):
                return None
            raise failure from None

    async def aclose(self) -> None:
        """Close its connections on the running event loop. It may be used again later."""
        if finding := self._window.pop(asyncio.get_running_loop(), None):
            finding.cancel()
        if client := self._clients.pop(asyncio.get_running_loop(), None):
            await client.close()

    async def complete(self, prompt: Prompt) -> Reply:
        """Ask for one chat completion, and return the reply.

        It asks for a JSON Schema format first, and for plainer ones if the server refuses that.

        Args:
            prompt: The request.

        Raises:
            ModelError: The server cannot be reached, timed out or answered with an error.
        """
        title = str(prompt.schema.get("title"))
        step = self._formats.get(title, 0)
        options = self._options | ({"max_tokens": prompt.max_tokens} if prompt.max_tokens else {})
        while True:
            try:
                reply = await self._request(prompt, _FORMATS[step], options)
            except _FormatError:
                step += 1
                if step == len(_FORMATS):
                    raise
            else:
                self._formats[title] = step
                return reply

    async def _request(self, prompt: Prompt, form: str, options: dict[str, Any]) -> Reply:
        client = await self._client()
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
        elif form == "json_object" and prompt.schema.get("type") != "array":
            request["response_format"] = {"type": form}
        try:
            # The SDK's timeout is for each read, and busy servers send blank lines meanwhile.
            async with asyncio.timeout(self._timeout):
                text = await client.post("/chat/completions", cast_to=str, body=request)
        except TimeoutError:
            raise UnansweredError(self._hide(f"{self.url} timed out."), retry_after=0) from None
        except openai.APIStatusError as error:
            detail = _detail(error.body) or error.message
            if _NO_ROOM in detail:  # a reasoning model that was still thinking at the limit
                return Reply("", "cut_off")
            if "max_tokens" in request and "max_completion_tokens" in detail:
                self._limit_name = "max_completion_tokens"
                return await self._request(prompt, form, options)
            raise self._refusal(error, detail) from None
        except openai.APIConnectionError as error:
            raise self._unreached(error) from None
        try:
            body: dict[str, Any] = json.loads(text)
            body["choices"][0]["message"].get("content")
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"{self.url} did not answer with a chat completion: {text[:300]}"
            raise ModelError(self._hide(message), retry_after=0) from None
        choice = body["choices"][0]
        if (finish := choice.get("finish_reason")) in _BROKEN_OFF:
            message = f"{self.url} broke off its reply: {_detail(choice.get('error')) or finish}"
            raise UnansweredError(self._hide(message)[:1000], retry_after=0)
        reply = _reply(body)
        return dataclasses.replace(reply, may_be_cut=_may_be_cut(prompt, reply, body))

    def _unreached(self, error: openai.APIConnectionError) -> ModelError:
        import httpx2

        unsent = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError
        kind = ModelError if isinstance(error.__cause__, unsent) else UnansweredError
        why = str(error.__cause__ or "") or type(error.__cause__).__name__
        return kind(self._hide(f"{self.url} cannot be reached: {why}"), retry_after=0)

    def _refusal(self, error: openai.APIStatusError, detail: str) -> ModelError:
        status, said = error.status_code, f"{detail} {error.code} {error.type}"
        if status == 401:  # it quotes parts of the key
            return ModelError(self._hide(f"{self.url} answered 401. Check OPENAI_API_KEY."))
        shown = _PART_OF_A_KEY.sub("***", self._hide(detail)[:1000])
        message = self._hide(f"{self.url} answered {status} for {self.name}: {shown}")
        # Local servers answer 500 to a request that is at fault, so there the words decide.
        is_busy = status in (408, 409, 429) or status > 500
        if _OVER_QUOTA.search(said) or (not is_busy and _INCURABLE.search(said)):
            return ModelError(message)
        if status in (400, 422) or (status == 500 and _ABOUT_FORMAT.search(detail)):
            return _FormatError(message, retry_after=0 if status == 500 else None)
        is_transient = is_busy or status == 500
        return ModelError(
            message, retry_after=_wait(error.response.headers) if is_transient else None
        )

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
                    default_headers=None if self._is_shared else self._own_headers(module.omit),
                    timeout=module.Timeout(None, connect=10),
                    max_retries=0,  # the job is retried instead, on record
                )
        return self._clients[loop]

    def _own_headers(self, omit: openai.Omit) -> dict[str, str | openai.Omit]:
        """The SDK would send any server the environment's account and headers, which hold keys."""
        lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        names = [line.partition(":")[0].strip() for line in lines]
        names += ["OpenAI-Organization", "OpenAI-Project"]
        left_out = {name: omit for name in names if name.lower() not in ("", "authorization")}
        return {**left_out, "Authorization": f"Bearer {self._api_key or 'none'}"}


class _FormatError(ModelError):
    """A refusal that a plainer request may cure."""


def _detail(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("message") or body.get("error")):
        body = inner
    return str(body or "")


def _wait(headers: Mapping[str, str]) -> float:
    """Seconds, from Azure's milliseconds or from a `Retry-After` that is a number or a date."""
    after = headers.get("retry-after", "")
    for text, unit in (headers.get("retry-after-ms", ""), 1000), (after, 1):
        with suppress(ValueError):
            return max(0, float(text) / unit)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(after).timestamp() - time.time())
    return 0


def _reply(body: dict[str, Any]) -> Reply:
    choice = body["choices"][0]
    message, finish = choice["message"], choice.get("finish_reason")
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(str(part.get("text", "")) for part in text if isinstance(part, dict))
    # An unknown reason is not taken for an end.
    ended = finish in (None, "", "stop", "eos", "end_turn", "stop_sequence")
    end: Any = "complete" if ended else _ENDS.get(str(finish), "cut_off")
    if message.get("refusal"):
        text, end = message["refusal"], "refused"
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    counts = [usage.get(f"{name}_tokens") for name in ("prompt", "completion", "total")]
    details = usage.get("prompt_tokens_details")
    counts.append(details.get("cached_tokens") if isinstance(details, dict) else None)
    sent, received, total, cached = (
        n if type(n) is int and 0 <= n < 1e12 else None for n in counts
    )
    if sent and total and total - sent > (received or 0):
        received = total - sent  # some servers charge for thinking, but count it only in the total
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
