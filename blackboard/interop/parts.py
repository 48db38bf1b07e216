"""Values as the parts of an A2A message, and back."""

import json
from collections.abc import Iterable
from typing import Any

from a2a.types import Part
from google.protobuf.json_format import MessageToDict, ParseDict

from blackboard.text.prose import as_text, main_text, titled

JSON, TEXT = "application/json", "text/plain"

_EXACT = 2**53


def of(data: Any) -> list[Part]:
    """The value, and before it its text, if it is one."""
    return [Part(text=titled(data), media_type=TEXT)] * bool(main_text(data)) + [_data(data)]


def of_inputs(inputs: dict[str, Any]) -> list[Part]:
    """By name, and before that as text, for an agent that reads nothing else."""
    given = {name: value for name, value in inputs.items() if value is not None}
    text = as_text(*given.values()) if len(given) == 1 else as_text(given)
    return [Part(text=text, media_type=TEXT), _data(given)]


def _data(data: Any) -> Part:
    if _has_large_integer(data):  # a data part would round it
        return Part(text=json.dumps(data, ensure_ascii=False), media_type=JSON)
    return ParseDict({"data": data, "mediaType": JSON}, Part())


def _has_large_integer(data: Any) -> bool:
    if isinstance(data, dict | list):
        return any(map(_has_large_integer, data.values() if isinstance(data, dict) else data))
    return isinstance(data, int) and abs(data) > _EXACT


def read(parts: Iterable[Part]) -> tuple[str, list[Any]]:
    """Their text, and their values. Raises `ValueError` for a file."""
    texts, values = [], []
    for part in parts:
        if part.HasField("data"):
            values.append(_with_integers(MessageToDict(part.data)))
        elif not part.HasField("text"):
            raise ValueError("only text and data are taken, and no files")
        elif part.media_type == JSON:
            values.append(json.loads(part.text))
        else:
            texts.append(part.text)
    return "\n".join(texts), values


def _with_integers(data: Any) -> Any:
    """Protobuf has only floats."""
    if isinstance(data, dict):
        return {name: _with_integers(each) for name, each in data.items()}
    if isinstance(data, list):
        return list(map(_with_integers, data))
    is_whole = isinstance(data, float) and data.is_integer() and abs(data) <= _EXACT
    return int(data) if is_whole else data
