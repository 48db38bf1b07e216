"""Reads a value out of what a model wrote."""

import json
import re

from pydantic import RootModel, ValidationError

from blackboard.errors import UsageError, invalid_fields
from blackboard.team.content import M, of_value, read_value

# Some servers leave out the opening tag, because it is part of their prompt.
_THOUGHTS = re.compile(
    r"\A\s*(?:<think>.*?(?:</think>|\Z)|[^\s{`].*?</think>(?=\n| *[{`]))", re.DOTALL
)
_OBJECT_START = re.compile(r'\{\s*["}]')
_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks inside strings
_MOST_OBJECTS = 100


class UnreadableError(Exception):
    """Says what is wrong with a reply, in words that the model can act on."""


def read(kind: type[M], reply: str) -> M:
    text = _THOUGHTS.sub("", reply, count=1).strip()
    if not text:
        raise UnreadableError("it was empty")
    values: dict[bytes, M] = {}
    problem = "it holds no JSON object"
    for candidate in _candidates(kind, text):
        try:
            value = read_value(kind, json.dumps(candidate).encode())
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
