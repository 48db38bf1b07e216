"""A model on any OpenAI-compatible server."""

from __future__ import annotations

import asyncio
import base64
import dataclasses
import hashlib
import os
import re
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urljoin, urlsplit

from pydantic_core import to_json

from blackboard.errors import ModelError, UsageError
from blackboard.llm import chat_request, cut_prompts
from blackboard.llm.apis import chat
from blackboard.llm.apis.base import Json
from blackboard.llm.apis.body_reader import BodyReader, parsed
from blackboard.llm.endpoint import Endpoint, Target, is_about_the_cap
from blackboard.llm.server_errors import ServerError
from blackboard.llm.traits import Traits, find_traits
from blackboard.team.artifact import is_number
from blackboard.team.files import PICTURES
from blackboard.team.model import Model, Prompt, Reply

_OPENAI = "https://api.openai.com/v1"
_INQUIRY = 10  # seconds to wait for a list of models
_NO_ROOM = "Could not finish the message because max_tokens"
_OWN_FIELDS = {"model", "messages", "tools", "response_format"}
_ABOUT_TOOLS = {"tool_choice", "parallel_tool_calls"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class ToolsRefusedError(ModelError):
    """The server takes no native tools, or not these."""


class _Address(NamedTuple):
    base: str  # without any secret
    query: dict[str, str]
    login: str  # as an `Authorization` header, if the URL has one


class OpenAIModel(Model):
    """A model on any OpenAI-compatible server. Its replies are streamed.

    Args:
        name: The model's name on that server.
        base_url: By default `OPENAI_BASE_URL`, else OpenAI's. It may have a query.
        api_key: By default `OPENAI_API_KEY`, which is sent only to the default server.
        timeout: Seconds for which the server may be silent, before or within a reply.
        options: Sent with each request as they are. `max_tokens` and `temperature` default to
            `BLACKBOARD_MAX_TOKENS` and `BLACKBOARD_TEMPERATURE`, and are otherwise left to the
            server. `extra_body`, `extra_headers` and `extra_query` are as in OpenAI's SDK.
            `stream=False` and `native_tools=False` turn those off.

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
        self._given: dict[str, Any] = {
            "base_url": base_url,
            "api_key": api_key,
            "timeout": timeout,
            **options,
        }
        shared_url = os.environ.get("OPENAI_BASE_URL", "").strip()
        address = _address(base_url or shared_url or _OPENAI)
        self.url = address.base
        # The key in the environment is for the server in the environment, and goes to no other.
        is_shared = not base_url or _base_of(base_url) == _base_of(shared_url or _OPENAI)
        key = (api_key or (os.environ.get("OPENAI_API_KEY", "") if is_shared else "")).strip()
        if not key and not (base_url or shared_url):
            raise UsageError(
                f"The model {name} needs a server. For OpenAI, set OPENAI_API_KEY. For another "
                "server, set OPENAI_BASE_URL (for Ollama, http://localhost:11434/v1)."
            )
        if not (key.isascii() and key.isprintable()):
            raise UsageError("OPENAI_API_KEY holds characters that no key has. Set it again.")
        if timeout is not None and not (is_number(timeout) and 0 < timeout < 1e9):
            raise UsageError(f"A model's timeout is a positive number of seconds, not {timeout!r}.")
        headers = _headers(address, key, is_shared, _taken_dict(options, "extra_headers"))
        query = address.query | _taken_dict(options, "extra_query")
        self._query = f"?{urlencode(query)}" if query else ""
        self._target = Target(chat.CHAT, self.url + chat.CHAT.path + self._query, headers, timeout)
        options |= _taken_dict(options, "extra_body")
        self._has_native_tools = options.pop("native_tools", True)
        self._first_form = chat_request.Form(bool(options.pop("stream", True)))
        self._counts: Literal["in a stream", "without a stream", "never"] = "in a stream"
        self._options = _checked(options)
        self.max_tokens = chat.CHAT.cap(options)
        setup = ascii([self.url, sorted(options.items())])
        self.setup = hashlib.sha256(setup.encode()).hexdigest()[:8]
        self._endpoint = Endpoint(name, self.url)
        self._forms: dict[object, chat_request.Form | None] = {}  # that the server has taken
        self._traits: dict[asyncio.AbstractEventLoop, asyncio.Task[Traits]] = {}

    def __repr__(self) -> str:
        return f"<OpenAIModel {self.name}>"

    async def window(self) -> int | None:
        """Return the context window in tokens, or `None` if it cannot be found out.

        Raises:
            ModelError: The server cannot be reached.
        """
        return (await self._find_traits()).window

    async def takes_tools(self, prompt: Prompt) -> bool:
        """Return whether to offer these tools natively: unless the server has refused them.

        Args:
            prompt: A request with `tools`.
        """
        if not (self._has_native_tools and self._forms.get(_kind_of(prompt), True)):
            return False
        return (await self._find_traits()).takes_tools

    async def _find_traits(self) -> Traits:
        if (loop := asyncio.get_running_loop()) not in self._traits:
            self._traits[loop] = loop.create_task(find_traits(self.name, self.url, self._inquire))
        try:
            return await asyncio.shield(self._traits[loop])
        except ModelError:
            self._traits.pop(loop, None)  # so that the job's next attempt asks again
            raise

    async def _inquire(self, path: str, body: dict[str, Any] | None) -> Any:
        url, headers = urljoin(f"{self.url}/", path) + self._query, self._target.headers
        method, timeout = ("POST", self._target.timeout) if body else ("GET", _INQUIRY)
        try:
            response = await self._endpoint.connection.send(
                method, url, headers, to_json(body) if body else None, timeout, BodyReader(None)
            )
            return parsed(response.body) if response.status == 200 else None
        except (ValueError, RecursionError):
            return None
        except ServerError as error:
            if error.may_be_charged:  # it is there, but does not answer this
                return None
            raise

    async def aclose(self) -> None:
        """Close its connections on the running event loop. It may be used again later."""
        if finding := self._traits.pop(asyncio.get_running_loop(), None):
            finding.cancel()
        await self._endpoint.connection.aclose()

    async def complete(self, prompt: Prompt) -> Reply:
        """Ask for one chat completion, and return the reply.

        It asks for a stream in a JSON Schema format first, and for less if the server refuses that.

        Args:
            prompt: The request.

        Raises:
            ModelError: The server cannot be reached, timed out or answered with an error.
        """
        pictures = [file.name for file in prompt.files if file.media_type in PICTURES]
        if pictures and not (await self._find_traits()).takes_pictures:
            raise ModelError(f"{self.name} has no vision, so it is unable to read {pictures[0]}.")
        kind = _kind_of(prompt)
        form = self._forms.get(kind) or self._first_form
        while True:
            gives_way = form.streams and self._counts == "without a stream"
            sent = form._replace(streams=False) if gives_way else form
            request = {"model": self.name} | self._options | chat_request.build(prompt, sent)
            if not prompt.tools:  # servers refuse these alone
                request = {k: v for k, v in request.items() if k not in _ABOUT_TOOLS}
            try:
                reply = await self._post(self._target, request, prompt.max_tokens)
                break
            except ServerError as error:
                if _NO_ROOM in error.detail:  # a reasoning model that was still thinking
                    return Reply("", "cut_off")
                if gives_way and (error.may_be_charged or "stream" in error.detail):
                    self._counts = "never"  # it needs the stream more than the counts
                    if not error.may_be_charged:
                        continue
                form = self._plainer(prompt, form, error)
        if form.streams and reply.output_tokens is None and self._counts != "never":
            self._counts = "never" if gives_way else "without a stream"
        self._forms[kind] = form
        assert reply.body
        size = 0 if prompt.files else len(prompt.system) + len(prompt.user)
        may_be_cut = self._may_be_cut(reply, size, chat.is_from_ollama(reply.body))
        is_plain = reply.end != "stopped" and not reply.body["choices"][0]["message"].get(
            "tool_calls"
        )
        return dataclasses.replace(
            reply, may_be_cut=may_be_cut, body=None if is_plain else reply.body
        )

    async def _post(self, target: Target, request: Json, cap: int | None) -> Reply:
        # Ollama ignores a cap under its newer name.
        if request.get("max_completion_tokens") and (await self._find_traits()).is_ollama:
            request = dict(request)
            request["max_tokens"] = request.pop("max_completion_tokens")
        return await self._endpoint.post(target, request, cap)

    def _may_be_cut(self, reply: Reply, characters: int, is_ollama: bool) -> bool:
        tokens = reply.input_tokens or 0
        if not is_ollama:
            return cut_prompts.is_suspicious(tokens, characters)
        if cut_prompts.is_round(tokens):  # it may have been started again, with another window
            self._traits.pop(asyncio.get_running_loop(), None)
        return tokens >= cut_prompts.FEWEST_TOKENS

    def _plainer(
        self, prompt: Prompt, form: chat_request.Form, error: ServerError
    ) -> chat_request.Form:
        """Return the next form to try after this error, or raise."""
        if chat_request.is_about_files(prompt, error):
            names = ", ".join(file.name for file in prompt.files[:3])
            raise ModelError(f"{str(error).rstrip('.')}. The model may be unable to read {names}.")
        if error.is_incurable or is_about_the_cap(error) or not chat_request.may_help(error):
            raise error
        if plainer := chat_request.plainer(prompt, form, error.detail):
            return plainer
        if prompt.tools:
            self._forms[_kind_of(prompt)] = None
            raise ToolsRefusedError(str(error))
        raise error


def with_options(model: OpenAIModel, options: dict[str, Any]) -> OpenAIModel:
    """Return a copy in which these options replace its own."""
    given, options = dict(model._given), dict(options)
    for name in "extra_body", "extra_headers", "extra_query":
        own = {key: value for key, value in _taken_dict(given, name).items() if key not in options}
        given[name] = own | _taken_dict(options, name)
    return OpenAIModel(model.name, **given | options)


def _kind_of(prompt: Prompt) -> tuple[object, ...]:
    """A server may take one schema, and refuse another."""
    return prompt.schema.get("title"), *(tool["function"]["name"] for tool in prompt.tools)


def _base_of(url: str) -> str:
    return url.partition("?")[0].rstrip("/").removesuffix(chat.CHAT.path)


def _address(url: str) -> _Address:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"\s", url):
        raise UsageError("OPENAI_BASE_URL must start with http:// or https://, and name a server.")
    login, _, host = parts.netloc.rpartition("@")
    basic = login and f"Basic {base64.b64encode(unquote(login).encode()).decode()}"
    base = _base_of(f"{parts.scheme}://{host}{parts.path}")
    return _Address(base, dict(parse_qsl(parts.query)), basic)


def _headers(address: _Address, key: str, is_shared: bool, extra: dict[str, Any]) -> dict[str, str]:
    headers = {"content-type": "application/json", "authorization": f"Bearer {key or 'none'}"}
    if key and (urlsplit(address.base).hostname or "").endswith(".azure.com"):
        headers["api-key"] = key
    if is_shared:
        headers["openai-organization"] = os.environ.get("OPENAI_ORG_ID", "")
        headers["openai-project"] = os.environ.get("OPENAI_PROJECT_ID", "")
        lines = (
            line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
        )
        headers |= {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    if address.login:
        headers["authorization"] = address.login
    headers |= {str(name).lower(): value for name, value in extra.items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or (value and not str(value).isprintable()):
            raise UsageError(f"The header {name!r:.40} holds characters that no header may have.")
    return {name: str(value) for name, value in headers.items() if value}


def _taken_dict(options: dict[str, Any], name: str) -> dict[str, Any]:
    value = options.pop(name, None) or {}
    if not isinstance(value, dict):
        raise UsageError(f'{name} must be a dict, such as {{"name": "value"}}.')
    return value


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    """Add the environment's, and refuse what cannot be sent."""
    for option, number in ("max_tokens", int), ("temperature", float):
        variable = f"BLACKBOARD_{option.upper()}"
        is_given = option in options or (number is int and "max_completion_tokens" in options)
        if not is_given and (setting := os.environ.get(variable, "").strip()):
            try:
                options[option] = number(setting)
            except ValueError:
                raise UsageError(f"{variable} must be a number, not {setting!r}.") from None
    for name in chat.CHAT.cap_fields:
        if options.get(name) is not None and not (type(options[name]) is int and options[name] > 0):
            raise UsageError(f"{name} is a whole number above 0, not {options[name]!r}.")
    if taken := options.keys() & _OWN_FIELDS:
        raise UsageError(f"{min(taken)} cannot be a model's option: ctx.ask sets it.")
    try:
        to_json(options)
    except ValueError as error:
        raise UsageError(f"A model's options must be plain data: {error}") from None
    return options
