"""OpenAI's Responses API."""

from collections.abc import Iterator

from blackboard.llm.apis import base
from blackboard.llm.apis.base import Api, Json, Stream, count, text_of
from blackboard.team.model import End, Reply

_ENDS: dict[str, End] = {"max_output_tokens": "cut_off", "content_filter": "refused"}
_LAST_EVENTS = "response.completed", "response.incomplete", "response.failed"
# By an item's type: the field that is streamed, and the name of its events.
_STREAMED_FIELDS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
# The same for the parts of an item.
_STREAMED_PARTS = {
    "output_text": ("text", "output_text"),
    "refusal": ("refusal", "refusal"),
    "reasoning_text": ("text", "reasoning_text"),
    "summary_text": ("text", "reasoning_summary_text"),
}
_PART_EVENTS = {"summary": "reasoning_summary_part", "content": "content_part"}


class Responses(Api):
    path = "/responses"
    cap_fields = ("max_output_tokens",)

    def conversation(self, request: Json) -> tuple[str, list[Json]]:
        given = request.get("input") or []
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        first = {"role": "system", "content": request.get("instructions")}
        return base.without_instructions([first, *messages] if first["content"] else messages)

    def reply(self, body: Json) -> Reply:
        items, usage = body["output"], body.get("usage")
        parts = [part for each in items if each["type"] == "message" for part in each["content"]]
        calls = [(each["name"], each["arguments"]) for each in items if "arguments" in each]
        text = base.with_calls(text_of(parts), calls)
        end: End = "complete"
        if body.get("status") == "incomplete":
            end = _ENDS.get((body.get("incomplete_details") or {}).get("reason", ""), "stopped")
        if refusals := [part["refusal"] for part in parts if part.get("refusal")]:
            text, end = " ".join(refusals), "refused"
        return Reply(
            text,
            end,
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            base.served_by(body),
            count(usage, "input_tokens_details", "cached_tokens") or 0,
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens") or 0,
            body=body,
        )

    def stream(self) -> Stream:
        return _ResponseStream()

    def events(self, body: Json, request: Json) -> Iterator[Json]:
        begun: Json = {"response": body | {"status": "in_progress", "output": [], "usage": None}}
        events = [("created", begun), ("in_progress", begun)]
        for index, item in enumerate(body["output"]):
            events += [(name, {"output_index": index} | e) for name, e in _item_events(item)]
        last = "incomplete" if body.get("status") == "incomplete" else "completed"
        for number, (name, event) in enumerate([*events, (last, {"response": body})]):
            yield {"type": f"response.{name}", "sequence_number": number} | event


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    lists = {name: item[name] for name in _PART_EVENTS if isinstance(item.get(name), list)}
    empty: Json = item | {name: [] for name in lists}
    about = {"item_id": item.get("id")}
    field, events = _STREAMED_FIELDS.get(item["type"], ("", ""))
    yield "output_item.added", {"item": empty | {field: ""} if field else empty}
    if field:
        yield from _text_events(events, field, item[field], about | {"name": item["name"]})
    for name, parts in lists.items():
        for index, part in enumerate(parts):
            yield from _part_events(_PART_EVENTS[name], part, about | {f"{name}_index": index})
    yield "output_item.done", {"item": item}


def _part_events(name: str, part: Json, about: Json) -> Iterator[tuple[str, Json]]:
    field, events = _STREAMED_PARTS.get(part["type"], ("", ""))
    notes = part.get("annotations") or []
    empty: Json = part | ({field: ""} if field else {}) | ({"annotations": []} if notes else {})
    yield f"{name}.added", about | {"part": empty}
    for index, note in enumerate(notes):
        yield (
            "output_text.annotation.added",
            about | {"annotation_index": index, "annotation": note},
        )
    if field:
        yield from _text_events(events, field, part[field], about | {"logprobs": []})
    yield f"{name}.done", about | {"part": part}


def _text_events(name: str, field: str, text: str, about: Json) -> Iterator[tuple[str, Json]]:
    yield f"{name}.delta", about | {"delta": text}
    yield f"{name}.done", about | {field: text}


class _ResponseStream(Stream):
    def __init__(self) -> None:
        self._items: list[Json] = []
        self._body: Json | None = None

    def add(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self._items.append(event["item"])
        elif event.get("type") in _LAST_EVENTS:  # some servers do not repeat the items in it
            self._body = event["response"] | {
                "output": event["response"].get("output") or self._items
            }

    def whole(self, is_done: bool) -> Json | None:
        return self._body


RESPONSES = Responses()
