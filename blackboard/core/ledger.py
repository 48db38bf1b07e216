"""A run's ledger: its hash chain of entries, and the state and schedule that they add up to.

An entry is one commit to the run. It holds every event of that commit, so the run is consistent
after each entry. Events name content by a salted hash; the salts and the real hashes are kept
beside the entry, outside the chain, where they can be erased.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pydantic_core import from_json

from blackboard.core import fold
from blackboard.core.content import Content
from blackboard.core.errors import StorageError
from blackboard.core.events import Event, Moment
from blackboard.core.rules import Schedule
from blackboard.core.state import State
from blackboard.core.wiring import Wiring

_SALT = 16
_LINK = _SALT + 32
_encode = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), sort_keys=True, check_circular=False
).encode


class Entry(NamedTuple):
    number: int
    body: str
    hash: bytes
    links: bytes  # a salt and a SHA-256 for each piece of content that the body names

    def read(self) -> tuple[list[Event], Moment]:
        body = from_json(self.body)
        links = (self.links[start : start + _LINK] for start in range(0, len(self.links), _LINK))
        return body["events"], Moment(body["at"], {_salted(link): link[_SALT:] for link in links})

    def hashes(self) -> list[bytes]:
        """Of the content that it names."""
        return list(self.read()[1].links.values())


def _salted(link: bytes) -> str:
    return hashlib.sha256(link).hexdigest()


class Ledger:
    def __init__(self, run_id: str, wiring: Wiring, wiring_of: Callable[[bytes], Wiring]) -> None:
        self.run_id = run_id
        self.state = State(wiring, wiring_of)
        self.schedule = Schedule(self.state)
        self.number = 0
        self.hash = run_id.encode()
        self.now = 0  # the time of the entry being made, in milliseconds since 1970
        self._begin()

    @classmethod
    def load(
        cls, run_id: str, entries: list[Entry], wiring_of: Callable[[bytes], Wiring]
    ) -> "Ledger":
        _check(run_id, 1, run_id.encode(), entries[0] if entries else None)
        (opened, *_), moment = entries[0].read()
        ledger = cls(run_id, wiring_of(moment.content(opened, "wiring")), wiring_of)
        ledger.catch_up(entries)
        return ledger

    def catch_up(self, entries: Iterable[Entry]) -> None:
        """Folds in entries that were committed elsewhere."""
        for entry in entries:
            _check(self.run_id, self.number + 1, self.hash, entry)
            recorded, moment = entry.read()
            for event in recorded:
                fold.apply(self.state, event, moment)
            self.number, self.hash = entry.number, entry.hash
        self._evaluate()

    def _evaluate(self) -> list[Event]:
        if self.schedule.wiring is not self.state.wiring:
            self.schedule = Schedule(self.state)
        return self.schedule.evaluate()

    def _begin(self) -> None:
        self._events: list[Event] = []
        self._links: list[bytes] = []
        self._contents: list[Content] = []
        self._salted: dict[str, bytes] = {}
        self._settled = True

    @property
    def changed(self) -> bool:
        return bool(self._events)

    def link(self, content: Content) -> str:
        """Adds content to the entry. Returns the salted hash by which an event names it."""
        link = os.urandom(_SALT) + content.sha256
        salted = _salted(link)
        self._links.append(link)
        self._contents.append(content)
        self._salted[salted] = content.sha256
        return salted

    def record(self, event: Event, *, follows: bool = True) -> None:
        """`follows` is whether anything may follow from it by the wake rules."""
        self._events.append(event)
        fold.apply(self.state, event, Moment(self.now, self._salted))
        if follows:
            self._settled = False

    def settle(self) -> Schedule:
        """Records whatever the wake rules make of the events so far."""
        while not self._settled:
            self._settled = True
            for event in self._evaluate():
                self.record(event)
        return self.schedule

    def close(self) -> tuple[Entry, list[Content]]:
        """Ends the entry, and gives it to be stored with its content."""
        self.settle()
        body = _encode({"at": self.now, "events": self._events})
        self.number += 1
        self.hash = _chain(self.hash, body)
        closed = Entry(self.number, body, self.hash, b"".join(self._links)), self._contents
        self._begin()
        return closed


def rechained(run_id: str, entries: Iterable[Entry]) -> list[Entry]:
    """The same entries, as the start of another run's ledger."""
    previous = run_id.encode()
    return [entry._replace(hash=(previous := _chain(previous, entry.body))) for entry in entries]


def _chain(previous: bytes, body: str) -> bytes:
    return hashlib.sha256(previous + body.encode()).digest()


def _check(run_id: str, number: int, previous: bytes, entry: Entry | None) -> None:
    if entry is None or entry.number != number or entry.hash != _chain(previous, entry.body):
        raise StorageError(f"Entry {number} in the ledger of run {run_id} is missing or altered.")
