"""An event, and how it names what it is about."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from blackboard.core.records import Inputs, VerdictRecord

Event = dict[str, Any]


class Moment(NamedTuple):
    """What an event needs of its entry: the time, and the content behind each salted hash."""

    at: int
    links: Mapping[str, bytes]

    def content(self, event: Event, field: str) -> bytes:
        return self.links.get(event.get(field, ""), b"")


def name_inputs(inputs: Inputs) -> list[list[str]]:
    return [[version.ref for version in versions] for versions in inputs]


def name_verdicts(verdicts: Iterable[VerdictRecord]) -> list[list[str | int]]:
    return [[verdict.version.ref, verdict.index] for verdict in verdicts]
