"""Reads a value out of what a model wrote."""

import functools
import json
import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, PydanticUserError, RootModel, ValidationError, create_model

from blackboard.errors import UsageError, WiringError, invalid_fields
from blackboard.team.artifact import schema_of
from blackboard.team.content import M, of_value, read_value
from blackboard.team.files import AtHand

# Some servers leave out the opening tag, because it is part of their prompt.
_THOUGHTS = re.compile(
    r"\A\s*(?:<think>.*?(?:</think>|\Z)|[^\s{`].*?</think>(?=\n| *[{`]))", re.DOTALL
)
_OBJECT_START = re.compile(r'\{\s*["}]')
_FENCE = re.compile(r"\A```\w*\n|\n?```\Z")
_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks inside strings
_MOST_OBJECTS = 100


class UnreadableError(Exception):
    """Says what is wrong with a reply, in words that the model can act on."""


class ReplyType:
    """What is asked for. Servers want an object, so any type but text goes in one, as `value`."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        self.name = kind.__name__ if isinstance(kind, type) else re.sub(r"\w+\.", "", str(kind))
        self._is_model = isinstance(kind, type) and issubclass(kind, BaseModel)
        try:
            if isinstance(kind, str):  # pydantic would take it for a type's name
                raise TypeError
            self._model: Any = kind if self._is_model else create_model("Value", value=(kind, ...))
            self.schema = {} if kind is str else schema_of(self._model)
        except (PydanticUserError, WiringError, TypeError):
            if self._is_model:
                raise
            raise UsageError(
                "ctx.ask takes a type as its first argument, such as a pydantic model, str or "
                f"list[str], not {kind!r:.80}."
            ) from None
        if self.schema and not self._is_model:
            self.schema = self.schema | {"title": self.name}
        self.schema_text = json.dumps(self.schema, ensure_ascii=False)

    def read(self, reply: str, files: AtHand) -> Any:
        """`files` are those that the value may refer to."""
        text = _THOUGHTS.sub("", reply, count=1).strip()
        if not text:
            raise UnreadableError("it was empty")
        if self.kind is str:
            return text
        if self._is_model:
            return _read(self._model, text, files)
        with suppress(ValueError, RecursionError):  # the value alone will do
            bare = _DECODER.decode(_FENCE.sub("", text).strip())
            if not (isinstance(bare, dict) and bare.keys() == {"value"}):
                text = json.dumps({"value": bare})
        return _read(self._model, text, files).value


# By its text too: `Literal[1]` equals `Literal[True]`, and `int | str` equals `str | int`.
_cached = functools.lru_cache(maxsize=256)(lambda kind, text: ReplyType(kind))


def reply_type(kind: Any) -> ReplyType:
    try:
        return _cached(kind, "" if isinstance(kind, type) else repr(kind))
    except TypeError:  # it has no hash
        return ReplyType(kind)


def _read(kind: type[M], text: str, files: AtHand) -> M:
    values: dict[bytes, M] = {}
    problem = "it holds no JSON object"
    for candidate in _candidates(kind, text):
        try:
            value = read_value(kind, json.dumps(candidate).encode(), files)
            values[of_value(value).sha256] = value
        except ValidationError as error:
            problem = invalid_fields(error)
        except UsageError as error:
            problem = str(error)
    if len(values) != 1:
        raise UnreadableError("it holds more than one answer" if values else problem)
    return values.popitem()[1]


def _candidates(kind: type[M], text: str) -> list[object]:
    """The outermost JSON values in the text, whatever prose and fences surround them."""
    is_root = issubclass(kind, RootModel)
    start_of = re.compile(r"[\[{]") if is_root else _OBJECT_START
    found: list[object] = []
    position = 0
    while start := start_of.search(text, position):
        try:
            candidate, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            # Looking further could take a part of a broken answer for the whole.
            raise UnreadableError(f"its JSON is broken: {error}") from None
        found.append(candidate)
        if len(found) > _MOST_OBJECTS:
            raise UnreadableError("it holds more than one answer")
    if is_root or not kind.model_fields:
        return found
    # Where every field has a default, any object would pass, even the schema said back.
    answers = [each for each in found if isinstance(each, dict) and each.keys() & kind.model_fields]
    if found and not answers:
        raise UnreadableError(f"it has none of the fields {', '.join(kind.model_fields)}")
    return list(answers)
