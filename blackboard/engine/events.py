"""An event, and how it names what it is about."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from blackboard.engine.records import Inputs, VerdictRecord

Event = dict[str, Any]

# Stands for the hash of content whose link is gone.
ERASED = b"erased"
ERASED_TEXT = "(erased)"

_CONTENT_FIELDS = (
    "wiring", "content", "reason", "error", "traceback", "prompt", "reply", "question", "schema",
    "answer", "note", "arguments", "result",
)  # fmt: skip


class Moment(NamedTuple):
    """What an event needs of its entry: the time, and the content behind each salted hash."""

    at: int
    links: Mapping[str, bytes]

    def content(self, event: Event, field: str) -> bytes:
        return self.links.get(event[field], ERASED) if field in event else b""


def content_fields(event: Event) -> Iterator[tuple[Event, str]]:
    """Where an event names content: the part of it, and the field."""
    parts = event.get("outputs", ()), event.get("verdicts", ()), event.get("challenges", ())
    for part in (event, *(each for some in parts for each in some)):
        yield from ((part, field) for field in _CONTENT_FIELDS if field in part)


def name_inputs(inputs: Inputs) -> list[list[str]]:
    return [[version.ref for version in versions] for versions in inputs]


def name_verdicts(verdicts: Iterable[VerdictRecord]) -> list[list[str | int]]:
    return [[verdict.version.ref, verdict.index] for verdict in verdicts]
