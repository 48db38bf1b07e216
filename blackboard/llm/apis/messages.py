"""Anthropic's Messages API."""

import json
from collections.abc import Iterator

from blackboard.llm.apis import base
from blackboard.llm.apis.base import Api, Json, Stream, count, text_of
from blackboard.team.model import End, Reply

_ENDS: dict[str, End] = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use", "pause_turn"), "complete"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "cut_off"),
    "refusal": "refused",
}
_STREAMED = "text", "thinking", "signature"  # the fields of a block that arrive as deltas
_AT_THE_END = "stop_reason", "stop_sequence", "stop_details", "container"


class Messages(Api):
    path = "/v1/messages"
    cap_fields = ("max_tokens",)

    def conversation(self, request: Json) -> tuple[str, list[Json]]:
        return text_of(request.get("system")), request["messages"]

    def reply(self, body: Json) -> Reply:
        blocks, usage = body["content"], body.get("usage")
        calls = [(b["name"], _dumped(b["input"])) for b in blocks if "input" in b and "name" in b]
        read = count(usage, "cache_read_input_tokens") or 0
        written = count(usage, "cache_creation_input_tokens") or 0
        fresh = count(usage, "input_tokens")  # unlike OpenAI's, without those of the cache
        return Reply(
            base.with_calls(text_of(blocks), calls),
            _ENDS.get(body.get("stop_reason") or "end_turn", "stopped"),
            None if fresh is None else fresh + read + written,
            count(usage, "output_tokens"),
            base.served_by(body),
            read,
            cache_write_tokens=written,
            hour_cache_write_tokens=count(usage, "cache_creation", "ephemeral_1h_input_tokens")
            or 0,
            body=body,
        )

    def stream(self) -> Stream:
        return _MessageStream()

    def events(self, body: Json, request: Json) -> Iterator[Json]:
        usage = body.get("usage") or {}
        ending = {name: body[name] for name in _AT_THE_END if name in body}
        begun: Json = {"content": [], "usage": usage | {"output_tokens": 0}} | dict.fromkeys(ending)
        yield {"type": "message_start", "message": body | begun}
        for index, block in enumerate(body["content"]):
            empty, deltas = _as_deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}


def _dumped(data: object) -> str:
    return json.dumps(data, ensure_ascii=False)


def _as_deltas(block: Json) -> tuple[Json, list[Json]]:
    empty, deltas = dict(block), list[Json]()
    for citation in block.get("citations") or ():
        empty["citations"] = []
        deltas.append({"type": "citations_delta", "citation": citation})
    for name in _STREAMED:
        if block.get(name):
            empty[name] = ""
            deltas.append({"type": f"{name}_delta", name: block[name]})
    if "input" in block:
        empty["input"] = {}
        deltas.append({"type": "input_json_delta", "partial_json": _dumped(block["input"])})
    return empty, deltas


class _MessageStream(Stream):
    def __init__(self) -> None:
        self._body: Json = {}
        self._blocks: dict[int, Json] = {}
        self._has_stopped = False

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._body = event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                self._add_delta(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                counts = {
                    name: n for name, n in (event.get("usage") or {}).items() if n is not None
                }
                self._body |= event["delta"] | {"usage": (self._body.get("usage") or {}) | counts}
            case "message_stop":
                self._has_stopped = True

    def _add_delta(self, block: Json, delta: Json) -> None:
        for name, value in delta.items():
            if name == "citation":
                block["citations"] = [*(block.get("citations") or ()), value]
            elif name != "type" and isinstance(value, str):
                base.append(block, name, value)

    def whole(self, is_done: bool) -> Json | None:
        if not self._has_stopped:
            return None
        blocks = base.joined([self._blocks[index] for index in sorted(self._blocks)])
        for block in blocks:
            try:
                if arguments := block.pop("partial_json", ""):
                    block["input"] = json.loads(arguments)
            except ValueError:
                if self._body.get("stop_reason") != "max_tokens":
                    raise
        return self._body | {"content": blocks}


MESSAGES = Messages()
