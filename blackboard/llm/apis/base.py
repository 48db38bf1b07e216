"""What the APIs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from blackboard.team.model import Reply

Json = dict[str, Any]

_LARGEST_COUNT = 10**12


class Stream(ABC):
    """Puts the events of a stream together."""

    @abstractmethod
    def add(self, event: Json) -> None: ...

    @abstractmethod
    def whole(self, is_done: bool) -> Json | None:
        """Return the body that a request with no stream would get, or `None` if it broke off.

        `is_done` is whether the stream ended with `[DONE]`.
        """


class Api(ABC):
    """A body of the wrong shape makes its methods raise one of `MALFORMED`."""

    path: str  # the end of the URL
    operation = "chat"  # as OpenTelemetry names it
    cap_fields: tuple[str, ...]  # that limit the reply's tokens. The first is used if none is given

    @abstractmethod
    def conversation(self, request: Json) -> tuple[str, list[Json]]:
        """Return the instructions, and the other messages."""

    @abstractmethod
    def reply(self, body: Json) -> Reply: ...

    @abstractmethod
    def stream(self) -> Stream: ...

    @abstractmethod
    def events(self, body: Json, request: Json) -> Iterator[Json]:
        """Yield a stream that adds up to this body."""

    def cap(self, request: Json) -> int | None:
        return next(filter(None, (count(request, name) for name in self.cap_fields)), None)


MALFORMED = ValueError, LookupError, TypeError, AttributeError, RecursionError


class Pieces(list[str]):
    """A text that is still arriving. Adding to a string each time would take quadratic time."""


def append(whole: Json, name: str, piece: str) -> None:
    pieces = whole.get(name)
    if type(pieces) is not Pieces:
        pieces = whole[name] = Pieces([pieces] if isinstance(pieces, str) else [])
    pieces.append(piece)


def joined(data: Any) -> Any:
    if type(data) is Pieces:
        return "".join(data)
    if type(data) is dict:
        return {name: joined(each) for name, each in data.items()}
    return [joined(each) for each in data] if type(data) is list else data


def count(data: object, *path: str) -> int | None:
    """Return the count of tokens at this path, or `None` if there is no plausible one."""
    for name in path:
        data = data.get(name) if isinstance(data, dict) else None
    return data if type(data) is int and 0 <= data < _LARGEST_COUNT else None


def text_of(content: object) -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    if not isinstance(content, list):
        return str(content or "")
    return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))


def without_instructions(messages: list[Json]) -> tuple[str, list[Json]]:
    """Return the text of the system messages, and the other messages."""
    roles = "system", "developer"
    texts = [text_of(each.get("content")) for each in messages if each.get("role") in roles]
    return "\n\n".join(texts), [each for each in messages if each.get("role") not in roles]


def with_calls(text: str, calls: list[tuple[Any, Any]]) -> str:
    """Return a reply's text for the record, with a line for each tool's name and arguments."""
    return "\n".join(filter(None, [text, *(f"{name}({arguments})" for name, arguments in calls)]))


def served_by(body: Json) -> str | None:
    return body["model"] if isinstance(body.get("model"), str) else None
