"""A run's ledger: its hash chain of entries, and the state and schedule that they add up to.

An entry is one commit to the run. It holds every event of that commit, so the run is consistent
after each entry. Events name content by a salted hash; the salts and the real hashes are kept
beside the entry, outside the chain, where they can be erased.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from pydantic_core import from_json

from blackboard.engine import reducers
from blackboard.engine.events import Event, Moment, content_fields
from blackboard.engine.scheduler import Schedule
from blackboard.engine.state import ContentStore, State
from blackboard.errors import NotFoundError, StorageError
from blackboard.team.content import Content
from blackboard.team.wiring import Wiring

# The one event, and the status, that stay of a run: the audit can tell it from one deleted.
PRUNED = "pruned"

_SALT = 16
LINK_BYTES = _SALT + 32
_encode = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), sort_keys=True, check_circular=False
).encode


# The hash of some content, and whether a person wrote it into the run.
Use = tuple[bytes, bool]


class Entry(NamedTuple):
    number: int
    body: str
    hash: bytes
    links: bytes  # a salt and a SHA-256 for each piece of content that the body names

    def read(self) -> tuple[list[Event], Moment]:
        body = from_json(self.body)
        links = {_salted(link): link[_SALT:] for link in self._each_link()}
        return body["events"], Moment(body["at"], links)

    def uses(self) -> list[Use]:
        events, moment = self.read()
        return _uses(events, moment.links)

    def without(self, hashes: Collection[bytes]) -> "Entry":
        kept = (link for link in self._each_link() if link[_SALT:] not in hashes)
        return self._replace(links=b"".join(kept))

    def lacking(self) -> list[str]:
        """The salted hashes that it has no link for."""
        events, moment = self.read()
        named = (part[field] for event in events for part, field in content_fields(event))
        return [salted for salted in named if salted not in moment.links]

    def _each_link(self) -> Iterator[bytes]:
        return (
            self.links[start : start + LINK_BYTES]
            for start in range(0, len(self.links), LINK_BYTES)
        )


def _uses(events: list[Event], links: Mapping[str, bytes]) -> list[Use]:
    given = {event["content"] for event in events if event["event"] == "wrote"}
    return [(sha256, salted in given) for salted, sha256 in links.items()]


def _salted(link: bytes) -> str:
    return hashlib.sha256(link).hexdigest()


class Ledger:
    def __init__(self, run_id: str, wiring: Wiring, store: ContentStore) -> None:
        self.run_id = run_id
        self.state = State(wiring, store)
        self.schedule = Schedule(self.state)
        self.number = 0
        self.hash = run_id.encode()
        self.now = 0  # the time of the entry being made, in milliseconds since 1970
        self.changed_at = 0  # of the last entry that was folded in
        self._begin()

    @classmethod
    def load(cls, run_id: str, entries: list[Entry], store: ContentStore) -> "Ledger":
        ledger = cls(run_id, first_wiring(run_id, entries, store), store)
        ledger.catch_up(entries)
        return ledger

    def reload(self, entries: list[Entry]) -> None:
        """After an erasure, so that no hash of the erased content stays in its state."""
        vars(self).update(vars(self.load(self.run_id, entries, self.state.store)), now=self.now)

    def catch_up(self, entries: Iterable[Entry]) -> None:
        """Folds in entries that were committed elsewhere."""
        for entry in entries:
            check_entry(self.run_id, self.number + 1, self.hash, entry)
            recorded, moment = entry.read()
            for event in recorded:
                reducers.apply(self.state, event, moment)
            self.number, self.hash, self.changed_at = entry.number, entry.hash, moment.at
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
        reducers.apply(self.state, event, Moment(self.now, self._salted))
        if follows:
            self._settled = False

    def settle(self) -> Schedule:
        """Records whatever the wake rules make of the events so far."""
        while not self._settled:
            self._settled = True
            for event in self._evaluate():
                self.record(event)
        return self.schedule

    def close(self) -> tuple[Entry, list[Content], list[Use]]:
        """Ends the entry, and gives it to be stored with its content."""
        self.settle()
        body = _encode({"at": self.now, "events": self._events})
        self.number += 1
        self.hash = _chain(self.hash, body)
        entry = Entry(self.number, body, self.hash, b"".join(self._links))
        closed = entry, self._contents, _uses(self._events, self._salted)
        self._begin()
        return closed


def first_wiring(run_id: str, entries: list[Entry], store: ContentStore) -> Wiring:
    check_entry(run_id, 1, run_id.encode(), entries[0] if entries else None)
    (first, *_), moment = entries[0].read()
    if first["event"] == PRUNED:
        raise NotFoundError(f"Run {run_id} was pruned by {first['by']}.")
    return store.wiring(moment.content(first, "wiring"))


def entry_after(ledger_id: str, last: Entry | None, at: int, event: Event) -> Entry:
    """For a ledger that is no run's and names no content, such as that of a group's limits."""
    body = _encode({"at": at, "events": [event]})
    number, previous = (last.number, last.hash) if last else (0, ledger_id.encode())
    return Entry(number + 1, body, _chain(previous, body), b"")


def rechained(run_id: str, entries: Iterable[Entry]) -> list[Entry]:
    """The same entries, as the start of another run's ledger."""
    previous = run_id.encode()
    return [entry._replace(hash=(previous := _chain(previous, entry.body))) for entry in entries]


def _chain(previous: bytes, body: str) -> bytes:
    return hashlib.sha256(previous + body.encode()).digest()


def check_entry(run_id: str, number: int, previous: bytes, entry: Entry | None) -> None:
    if entry is None or entry.number != number or entry.hash != _chain(previous, entry.body):
        raise StorageError(f"Entry {number} in the ledger of run {run_id} is missing or altered.")
