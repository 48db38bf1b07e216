"""A run's ledger: its hash chain of entries, and the state and schedule that they add up to.

An entry is one commit to the run. It holds every event of that commit, so the run is consistent
after each entry. Events name content by a salted hash. The salts and the real hashes are kept
beside the entry, outside the chain, where they can be erased.
"""

import functools
import operator
import os
from collections.abc import Collection, Iterable, Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from blackboard.engine import events, reducers
from blackboard.engine.events import Event, content_fields
from blackboard.engine.records import ReferenceRecord
from blackboard.engine.reducers import Moment
from blackboard.engine.scheduler import Schedule
from blackboard.engine.state import ContentStore, State
from blackboard.errors import NotFoundError, StorageError
from blackboard.team.content import Content
from blackboard.team.wiring import Wiring

if TYPE_CHECKING:
    from blackboard.engine.tree import Tree

_SALT = 16
LINK_BYTES = _SALT + 32

# The hash of some content, and whether a person wrote it into the run.
Use = tuple[bytes, bool]


_Body: Any = msgspec.defstruct(
    "Body",
    [("at", int), ("events", list[functools.reduce(operator.or_, events.all_types())])],  # type: ignore[misc]
    gc=False,
)


class _Time(msgspec.Struct):
    at: int


_decode_time = msgspec.json.Decoder(_Time).decode
_encode = msgspec.json.Encoder(enc_hook=events.plain).encode
_decode = msgspec.json.Decoder(_Body, strict=False).decode


class Entry(NamedTuple):
    number: int
    body: str
    hash: bytes
    links: bytes  # a salt and a SHA-256 for each piece of content that the body names

    def read(self) -> tuple[list[Event], Moment]:
        try:
            body = _decode(self.body)
        except msgspec.DecodeError as error:
            raise StorageError(
                f"Entry {self.number} of a ledger cannot be read: {error}."
            ) from None
        links = {sha256(link).hexdigest(): link[_SALT:] for link in self._each_link()}
        return body.events, Moment(body.at, links)

    @property
    def at(self) -> int:
        return _decode_time(self.body).at

    def uses(self) -> list[Use]:
        recorded, moment = self.read()
        return _uses(recorded, moment.links)

    def without(self, hashes: Collection[bytes]) -> "Entry":
        kept = (link for link in self._each_link() if link[_SALT:] not in hashes)
        return self._replace(links=b"".join(kept))

    def lacking(self) -> list[str]:
        """Return the salted hashes that it has no link for."""
        recorded, moment = self.read()
        named = (getattr(part, field) for part, field, _ in content_fields(recorded))
        return [salted for salted in named if salted not in moment.links]

    def _each_link(self) -> Iterator[bytes]:
        for start in range(0, len(self.links), LINK_BYTES):
            yield self.links[start : start + LINK_BYTES]


def _uses(recorded: list[Event], links: dict[str, bytes]) -> list[Use]:
    given = {event.content for event in recorded if type(event) is events.Wrote}
    return [(content, salted in given) for salted, content in links.items()]


class Ledger:
    """Replays stored entries, and collects the events of the next one."""

    def __init__(self, run_id: str, state: State) -> None:
        self.run_id = run_id
        self.state = state
        self.number = 0  # of entries
        self.hash = run_id.encode()
        self.changed_at = 0  # the time of the last entry that was replayed
        self.snapshot_size = 0  # the state's size at its last snapshot
        self.moment = Moment(0, {})  # of the entry being made
        self.pending: list[Event] = []  # its events
        self.tree: Tree | None = None  # while a change is applied, if it has or may get relatives
        self._links: list[bytes] = []
        self._contents: list[Content] = []
        self._schedule: Schedule | None = None
        self._former: tuple[State, ...] = ()  # whose records a reader or a job may still hold
        self._is_evaluated = False  # whether the schedule has seen all that was replayed
        self._is_settled = True  # whether all that follows from the pending events is recorded

    @classmethod
    def load(cls, run_id: str, entries: list[Entry], store: ContentStore) -> "Ledger":
        ledger = cls(run_id, State(first_wiring(run_id, entries, store), store))
        ledger.catch_up(entries)
        return ledger

    def reload(self, entries: list[Entry]) -> None:
        """Replay from the start, so that no hash of erased content stays in the state."""
        fresh = self.load(self.run_id, entries, self.state.store)
        vars(self).update(vars(fresh), _former=(*self._former, self.state))

    def catch_up(self, entries: Iterable[Entry]) -> None:
        """Apply entries that were committed elsewhere."""
        state, apply = self.state, reducers.apply
        for entry in entries:
            check_entry(self.run_id, self.number + 1, self.hash, entry)
            recorded, moment = entry.read()
            for event in recorded:
                apply(state, event, moment)
            self.number, self.hash, self.changed_at = entry.number, entry.hash, moment.at
            self._is_evaluated = False

    @property
    def now(self) -> int:
        """The time of the entry being made, in milliseconds since 1970."""
        return self.moment.at

    @property
    def schedule(self) -> Schedule:
        """Worked out on first use, since reading a value does not need it."""
        if not self._is_evaluated:
            self.settle() if not self._is_settled else self._evaluate()
        assert self._schedule
        return self._schedule

    def _evaluate(self) -> list[Event]:
        if self._schedule is None or self._schedule.wiring is not self.state.wiring:
            self._schedule = Schedule(self.state)
        self._is_evaluated = True
        return self._schedule.evaluate()

    def reference(self, kind: events.ReferenceKind, ref: str) -> ReferenceRecord:
        """Return a reference to it as of its last entry, or to one of its versions."""
        place = self.run_id, self.state.opened_at, self.number, self.hash.hex()
        return ReferenceRecord(kind, *place, ref)

    def link(self, content: Content) -> str:
        """Add content to the entry, and return the salted hash by which an event names it."""
        link = os.urandom(_SALT) + content.sha256
        salted = sha256(link).hexdigest()
        self._links.append(link)
        self._contents.append(content)
        self.moment.links[salted] = content.sha256
        return salted

    def attach(self, content: Content) -> tuple[events.Attachment, ...]:
        """Add the files of a value or a prompt to the entry."""
        return tuple([events.Attachment(self.link(file)) for file in content.files])

    def record(self, event: Event, *, follows: bool = True) -> None:
        """Apply an event. `follows` is whether the wake rules may make anything of it."""
        self.pending.append(event)
        reducers.apply(self.state, event, self.moment)
        if follows:
            self._is_settled = False

    def settle(self) -> Schedule:
        """Record whatever the wake rules make of the events so far."""
        while not self._is_settled:
            self._is_settled = True
            for event in self._evaluate():
                self.record(event)
        return self.schedule

    def close(self) -> tuple[Entry, list[Content], list[Use]]:
        """End the entry, and return it with its content, to be stored."""
        self.settle()
        moment, recorded = self.moment, self.pending
        entry = _next_entry(self.number, self.hash, moment.at, recorded, b"".join(self._links))
        closed = entry, self._contents, _uses(recorded, moment.links)
        self.number, self.hash = entry.number, entry.hash
        self.pending, self._links, self._contents, moment.links = [], [], [], {}
        return closed


def _next_entry(count: int, head: bytes, at: int, recorded: list[Event], links: bytes) -> Entry:
    body = _encode(_Body(at, recorded))
    _decode(body)  # types are checked only here, and an unreadable entry would end the run
    return Entry(count + 1, body.decode(), sha256(head + body).digest(), links)


def first_wiring(run_id: str, entries: list[Entry], store: ContentStore) -> Wiring:
    check_entry(run_id, 1, run_id.encode(), entries[0] if entries else None)
    (first, *_), moment = entries[0].read()
    if isinstance(first, events.Pruned):
        raise NotFoundError(f"Run {run_id} was pruned by {first.by}.")
    if not isinstance(first, events.Opened):
        raise StorageError(f"The ledger of run {run_id} does not start with the run's opening.")
    return store.wiring(moment.content(first.wiring))


def entry_after(ledger_id: str, last: Entry | None, at: int, event: Event) -> Entry:
    """Return the next entry of a ledger that names no content, such as a group's."""
    count, head = (last.number, last.hash) if last else (0, ledger_id.encode())
    return _next_entry(count, head, at, [event], b"")


def rechained(run_id: str, entries: Iterable[Entry]) -> list[Entry]:
    """Return the same entries as the start of another run's ledger."""
    previous = run_id.encode()
    return [entry._replace(hash=(previous := _chain(previous, entry.body))) for entry in entries]


def _chain(previous: bytes, body: str) -> bytes:
    return sha256(previous + body.encode()).digest()


def check_entry(run_id: str, number: int, previous: bytes, entry: Entry | None) -> None:
    if entry is None or entry.number != number or entry.hash != _chain(previous, entry.body):
        raise StorageError(f"Entry {number} in the ledger of run {run_id} is missing or altered.")
