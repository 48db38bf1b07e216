"""Chat completions: OpenAI's first API, which most other servers imitate."""

import re
from collections.abc import Iterator
from typing import Any

from blackboard.llm.apis import base
from blackboard.llm.apis.base import Api, Json, Stream, count, text_of
from blackboard.team.model import End, Reply

_COMPLETE = {"", "stop", "eos", "eos_token", "end_turn", "stop_sequence"}
_COMPLETE |= {"tool_calls", "function_call", "tool_use"}
_CUT_OFF = {"length", "max_tokens", "model_length"}
_FILTERED = re.compile("content_filter|refusal|safety|recitation|prohibited|blocklist|sensitive")
_BROKEN_OFF = {"error", "insufficient_system_resource", "network_error", "abort"}
# The fields that arrive piece by piece. Servers repeat the others.
_TEXTS = {"content", "refusal", "reasoning", "reasoning_content", "arguments", "text", "summary"}


def finish_reason(body: Json) -> str:
    return str(body["choices"][0].get("finish_reason") or "")


def is_from_ollama(body: Json) -> bool:
    return body.get("system_fingerprint") == "fp_ollama"


class ChatCompletions(Api):
    path = "/chat/completions"
    cap_fields = "max_tokens", "max_completion_tokens"

    def conversation(self, request: Json) -> tuple[str, list[Json]]:
        return base.without_instructions(request["messages"])

    def reply(self, body: Json) -> Reply:
        message, reason = body["choices"][0]["message"], finish_reason(body).lower()
        text, end = text_of(message.get("content")), _end(reason)
        if message.get("refusal"):
            text, end = str(message["refusal"]), "refused"
        if calls := message.get("tool_calls"):
            functions = [each.get("function") or each["custom"] for each in calls]
            text = base.with_calls(text, [(f["name"], f.get("arguments", "")) for f in functions])
        usage = body.get("usage")
        sent, received = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        total = count(usage, "total_tokens")
        if sent and total and total - sent > (received or 0):
            received = total - sent  # some servers charge for thinking, but count it only here
        return Reply(
            text,
            end,
            sent,
            received,
            base.served_by(body),
            count(usage, "prompt_tokens_details", "cached_tokens") or 0,
            cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens") or 0,
            body=body,
        )

    def stream(self) -> Stream:
        return _ChatStream()

    def events(self, body: Json, request: Json) -> Iterator[Json]:
        head = {name: value for name, value in body.items() if name not in ("choices", "usage")}
        head["object"] = "chat.completion.chunk"
        for index, choice in enumerate(body["choices"]):
            delta = {"role": "assistant"} | choice["message"]
            if calls := delta.get("tool_calls"):
                delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
            start = {"index": index, "delta": {"role": "assistant"}, "finish_reason": None}
            rest = {name: value for name, value in choice.items() if name != "message"}
            yield head | {"choices": [start]}
            yield head | {"choices": [start | {"delta": delta}]}
            yield head | {"choices": [rest | {"index": index, "delta": {}}]}
        if body.get("usage") and (request.get("stream_options") or {}).get("include_usage"):
            yield head | {"choices": [], "usage": body["usage"]}


def _end(reason: str) -> End:
    if reason in _COMPLETE:
        return "complete"
    if reason in _CUT_OFF:
        return "cut_off"
    return "refused" if _FILTERED.search(reason) else "stopped"


def failure(body: Json) -> object:
    """Return why the server broke a reply off, if it did."""
    choice = body["choices"][0]
    is_broken = choice.get("finish_reason") in _BROKEN_OFF
    return (choice.get("error") or choice["finish_reason"]) if is_broken else None


class _ChatStream(Stream):
    def __init__(self) -> None:
        self._body: Json = {}
        self._choices: dict[int, Json] = {}
        self._text: base.Pieces | None = None  # of the first choice, once it has begun

    def add(self, event: Json) -> None:
        if self._text and len(parts := event.get("choices") or []) == 1 and not event.get("usage"):
            get = parts[0].get
            is_plain = not (get("finish_reason") or get("index") or get("logprobs"))
            if (
                is_plain
                and len(delta := get("delta") or {}) == 1
                and type(delta.get("content")) is str
            ):
                return self._text.append(delta["content"])  # nearly every event is just this
        for part in event.pop("choices", None) or ():
            index = part.get("index") or 0
            if index not in self._choices:
                message = {"role": "assistant", "content": None}
                self._choices[index] = {"index": index, "message": message, "finish_reason": None}
            choice = self._choices[index]
            _merge(choice["message"], part.pop("delta", None) or part.pop("message", None) or {})
            _merge(choice, part)
        for name, value in event.items():
            if value:  # Azure's first event has empty names, and usage is null until the last
                self._body[name] = value
        if self._text is None and 0 in self._choices:
            self._text = self._choices[0]["message"]["content"] or None

    def whole(self, is_done: bool) -> Json | None:
        choices = base.joined([self._choices[index] for index in sorted(self._choices)])
        if not choices or not (is_done or all(each["finish_reason"] for each in choices)):
            return None
        for choice in choices:
            if usage := choice.pop("usage", None):  # where Moonshot has it
                self._body.setdefault("usage", usage)
            for call in choice["message"].get("tool_calls") or ():
                call.pop("index", None)
        if usage := (self._body.get("x_groq") or {}).get("usage"):
            self._body.setdefault("usage", usage)
        self._body.pop("obfuscation", None)  # random padding
        return self._body | {"object": "chat.completion", "choices": choices}


def _merge(whole: Json, delta: Json) -> None:
    for name, value in delta.items():
        if type(value) is str and name in _TEXTS:
            base.append(whole, name, value)
        elif not value:
            whole.setdefault(name, value)
        elif type(value) is dict:
            whole[name] = whole.get(name) or {}
            _merge(whole[name], value)
        elif type(value) is not list:
            whole[name] = value
        elif name == "content" and "role" in whole:  # Mistral's parts, of which some are thinking
            base.append(whole, name, text_of(value))
        else:
            whole[name] = whole.get(name) or []
            for item in value:
                _merge_item(whole[name], item, is_call=name == "tool_calls")


def _merge_item(items: list[Any], item: Any, is_call: bool) -> None:
    """Gemini numbers no tool call, or all of them 0, so another id starts another item."""
    if not (is_call or (isinstance(item, dict) and "index" in item)):
        items.append(item)
        return
    for earlier in reversed(items):
        if all(_fits(earlier.get(name), item.get(name)) for name in ("index", "id", "type")):
            return _merge(earlier, item)
    items.append({})
    _merge(items[-1], item)


def _fits(earlier: object, later: object) -> bool:
    return earlier in (None, "") or later in (None, "", earlier)


CHAT = ChatCompletions()
