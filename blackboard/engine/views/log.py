"""A ledger's events as plain data, with their texts in place of the hashes."""

from collections.abc import Callable
from typing import Any

import msgspec

from blackboard.engine.events import content_fields
from blackboard.engine.ledger import Entry
from blackboard.engine.views.version import time_of

# An event's stored fields, with `entry`, the number of its entry, and `at`, a datetime.
LogEvent = dict[str, Any]


class EntryReader:
    def __init__(self, entry: Entry) -> None:
        self._number = entry.number
        self._events, self._moment = entry.read()
        places = content_fields(self._events)
        self._texts = [
            (part, field, self._moment.content(getattr(part, field)))
            for part, field, kind in places
            if kind == "text"
        ]

    def hashes(self) -> list[bytes]:
        return [sha256 for _, _, sha256 in self._texts]

    def log_events(self, text_of: Callable[[bytes], object]) -> list[LogEvent]:
        for part, field, sha256 in self._texts:
            setattr(part, field, msgspec.Raw(msgspec.json.encode(text_of(sha256))))
        when = {"entry": self._number, "at": time_of(self._moment.at)}
        return [when | event for event in msgspec.json.decode(msgspec.json.encode(self._events))]
