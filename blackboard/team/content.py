"""Content: the one canonical form of a value, and the hash that it is stored under."""

import dataclasses
import functools
import hashlib
import json
import math
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from blackboard.errors import UsageError, invalid_fields
from blackboard.team.files import AtHand, File, as_reference

MAX_BYTES = 64_000_000
MAX_DEPTH = 100

M = TypeVar("M", bound=BaseModel)


class Content(NamedTuple):
    sha256: bytes
    data: bytes
    files: tuple["Content", ...] = ()  # that it refers to, each as its own bytes


def with_files(content: Content, files: Mapping[str, bytes]) -> Content:
    """`files` are by their hashes in hex."""
    if not files:
        return content
    return content._replace(files=tuple(Content(bytes.fromhex(h), d) for h, d in files.items()))


def of_json(value: object) -> Content:
    """Content for plain JSON data, whose dicts keep their order."""
    data = to_json(value)
    if len(data) > MAX_BYTES:
        raise UsageError(f"it takes {len(data):,} bytes, and the limit is {MAX_BYTES:,}")
    return Content(hashlib.sha256(data).digest(), data)


def storable(text: str) -> str:
    """Free text with any lone surrogate escaped: a reason or an error must never be lost."""
    return text.encode(errors="backslashreplace").decode()


def of_text(text: str) -> Content:
    return of_json(storable(text))


def of_value(value: BaseModel) -> Content:
    """The canonical form of a value. One that would not read back equal is refused."""
    kind, files = type(value), AtHand()
    try:
        plain = kind.__pydantic_serializer__.to_python(
            value, mode="json", by_alias=False, round_trip=True, warnings=False, context=files
        )
        content = of_json(_ordered(value, plain, 0))
        again = read_value(kind, content.data, files)
    except ValidationError as error:
        problem = _unstorable(value, "", 0) or invalid_fields(error)
    except (ValueError, TypeError) as error:
        problem = _unstorable(value, "", 0) or str(error)
    else:
        is_same = (
            vars(again) == vars(value) and again.__pydantic_extra__ == value.__pydantic_extra__
        )
        changed = [] if is_same else _changed_fields(value, again)
        if not changed:
            return with_files(content, files)
        problem = _unstorable(value, "", 0) or f"{changed[0]} would not read back equal from JSON"
    raise UsageError(f"This {kind.__name__} cannot be stored: {problem}.")


def is_immutable(value: BaseModel) -> bool:
    """Frozen, and with no list or dict in it."""
    try:
        return bool(value.model_config.get("frozen")) and isinstance(hash(value), int)
    except TypeError:
        return False


_shared: dict[int, Content] = {}


def of_shared(value: BaseModel) -> Content:
    """For a value that many runs may be given. One that cannot change is put in form once."""
    if not is_immutable(value):
        return of_value(value)
    if id(value) not in _shared:
        _shared[id(value)] = of_value(value)
        weakref.finalize(value, _shared.pop, id(value), None)
    return _shared[id(value)]


def read_value(kind: type[M], data: bytes, files: AtHand | None = None) -> M:
    validate = kind.__pydantic_validator__.validate_json
    value: M = validate(data, by_alias=False, by_name=True, context=files or None)
    return value


def read_plain(kind: type[M], fields: object) -> M:
    """From data as JSON would have it, but for any `File` in it."""
    files = AtHand()
    text = json.dumps(fields, ensure_ascii=False, default=functools.partial(as_reference, files))
    # In an ASCII locale, Python holds the UTF-8 bytes of an argument as surrogates.
    return read_value(kind, text.encode(errors="surrogateescape"), files)


def _ordered(value: Any, plain: Any, depth: int) -> Any:
    """Sort fields and sets in `plain`. Only `value` can tell them from dicts and lists."""
    if type(plain) not in (dict, list):
        if type(plain) is float and not math.isfinite(plain):
            raise ValueError("JSON has no NaN or infinity")
        return plain
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    depth += 1
    if getattr(type(value), "__pydantic_root_model__", False):
        return _ordered(value.root, plain, depth)
    if isinstance(plain, dict):
        if hasattr(type(value), "__pydantic_validator__") or dataclasses.is_dataclass(value):
            return {k: _ordered(getattr(value, k, None), plain[k], depth) for k in sorted(plain)}
        if isinstance(value, Mapping) and len(value) == len(plain):
            pairs = zip(value.values(), plain.items(), strict=True)
            return {k: _ordered(item, dumped, depth) for item, (k, dumped) in pairs}
    elif isinstance(value, list | tuple | set | frozenset) and len(value) == len(plain):
        items = [_ordered(item, dumped, depth) for item, dumped in zip(value, plain, strict=True)]
        return sorted(items, key=to_json) if isinstance(value, set | frozenset) else items
    return plain


def _changed_fields(value: BaseModel, again: BaseModel) -> list[str]:
    return [name for name, item in value if item != getattr(again, name, None)]


def _unstorable(value: Any, path: str, depth: int) -> str | None:
    """Names the first field that JSON cannot hold."""
    if depth > MAX_DEPTH:
        return f"{path.partition('.')[0]} is nested more than {MAX_DEPTH} deep"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{path} is {value}"
    if isinstance(value, File):
        return None if value._data is not None else f"{path} refers to a file that is not at hand"
    if isinstance(value, str):
        return None if storable(value) == value else f"{path} holds a lone surrogate"
    parts: list[tuple[Any, Any]] = []
    if isinstance(value, BaseModel):
        parts = list(value)
    elif isinstance(value, Mapping):
        parts = [*value.items(), *(("(key)", key) for key in value)]
    elif isinstance(value, list | tuple | set | frozenset):
        parts = list(enumerate(value))
    else:
        try:
            to_json(value, bytes_mode="hex")
        except ValueError:
            return f"{path} is of the type {type(value).__name__}, which JSON cannot hold"
    for name, part in parts:
        where = storable(f"{path}.{name}" if path else str(name))
        if problem := _unstorable(part, where, depth + 1):
            return problem
    return None
